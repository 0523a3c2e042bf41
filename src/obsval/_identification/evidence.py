"""What the realised data say about the covariance K, and what is assumed of it."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from obsval._identification.readings import LatentReadings
from obsval._model import Floats, Mask

Assumption = Literal["nothing", "equal-variance", "stationary", "decreasing", "convex"]
Verdict = Literal["identified", "not identified", "undetermined", "contradicted"]

# Each class of models lies inside the one before it.
ASSUMPTIONS: tuple[Assumption, ...] = get_args(Assumption)
STATIONARY = ASSUMPTIONS[2:]

# Windows alone put no limit on the variance of a single time, and a proof needs one.
VARIANCE_CAP = 100.0


@dataclass(frozen=True, eq=False)
class Region:
    """The moments M with σI ⪯ W (M + offset) Wᵀ ⪯ spread · σI for some σ from `least` to `most`."""

    whitening: Floats  # W
    offset: Floats
    spread: float
    least: float
    most: float


@dataclass(frozen=True, eq=False)
class Evidence:
    """The moments G K Gᵀ, where G stacks the target's loading on the realised rows.

    With `unit_variance`, K is a correlation matrix. With a `region`, the moments are only known to lie
    in it, and `moments` is one of its members.
    """

    loading: Floats
    realised: LatentReadings
    moments: Floats
    assumption: Assumption
    unit_variance: bool
    region: Region | None = None

    @property
    def rows(self) -> Floats:
        return self.realised.joint(self.loading)

    @property
    def size(self) -> int:
        return len(self.loading)

    @property
    def is_stationary(self) -> bool:
        return self.assumption in STATIONARY

    @property
    def frees_variances(self) -> bool:
        return self.assumption == "nothing" and not self.unit_variance

    @property
    def caps_variance(self) -> bool:
        """Whether the common variance is held by VARIANCE_CAP rather than by a reading."""
        return not (self.unit_variance or self.frees_variances or self._points.any())

    @property
    def _points(self) -> Mask:
        return np.count_nonzero(self.rows, axis=1) == 1

    @property
    def variance_limit(self) -> float:
        """No time of a compatible K has a larger variance."""
        if self.unit_variance:
            return 1.0
        if self.frees_variances:
            return np.inf
        variances = np.diag(self.moments)
        if self.region is not None and not self.caps_variance:
            root = np.linalg.inv(self.region.whitening)
            variances = self.region.spread * self.region.most * np.sum(root**2, axis=1)
        variances = variances / np.abs(self.rows).sum(axis=1) ** 2
        return float(VARIANCE_CAP * variances.max() if self.caps_variance else variances[self._points].min())

    def with_readings(self, rows: Floats, covariance: Floats) -> "Evidence":
        """The evidence after further readings of a signal with this covariance."""
        realised = self.realised.plus(rows)
        joint = realised.joint(self.loading)
        return replace(self, realised=realised, moments=joint @ covariance @ joint.T)


@dataclass(frozen=True, eq=False)
class Gap:
    """The largest I(ahead) − I(behind): `attained` under `witness`, and never above `bound`."""

    attained: float
    bound: float
    witness: Floats
