"""Each time's map between the latent scale and the user's units: X_j = T_j(Z_j)."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from obsval._model.arrays import Floats, Indices


class Marginals(Protocol):
    """Non-decreasing maps T_j, one per time."""

    @property
    def sd(self) -> Floats:
        """The standard deviation of each time, shape (p,); 0 where it never varies."""

    def from_latent(self, latent: Floats, at: Indices) -> Floats:
        """T_j(z), where `at` gives the j of each entry along the last axis."""

    def cut(self, level: float, inclusive: bool) -> Floats:
        """The c_j with X_j > level (≥ if inclusive) just when Z_j > c_j, shape (p,); may be ±∞."""


@dataclass(frozen=True, eq=False)
class Affine:
    """X_j = mean_j + sd_j Z_j."""

    mean: Floats
    sd: Floats

    @classmethod
    def standard(cls, size: int) -> "Affine":
        return cls(np.zeros(size), np.ones(size))

    def from_latent(self, latent: Floats, at: Indices) -> Floats:
        return self.mean[at].astype(latent.dtype) + self.sd[at].astype(latent.dtype) * latent

    def cut(self, level: Floats | float, inclusive: bool) -> Floats:
        always = self.mean >= level if inclusive else self.mean > level
        fixed = np.where(always, -np.inf, np.inf)
        return np.divide(level - self.mean, self.sd, out=fixed, where=self.sd > 0)
