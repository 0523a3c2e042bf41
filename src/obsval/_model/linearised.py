"""The value of fixed times for a target whose weights differ from unit to unit, as a load's do with the flow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # its submodules load on first use, which keeps predict quick to start

from obsval._model.arrays import Floats, Indices
from obsval._model.latent import LinearTarget
from obsval._model.objective import Objective
from obsval._model.simulation import Approximate, Scout


@dataclass(frozen=True, eq=False)
class Linearised(Approximate):
    """Θ = what is known alongside + wᵀe, where the residual e has the covariance K and each unit has its own w.

    Readings A then explain tr((A K Aᵀ + R)⁻¹ A K W K Aᵀ) of the tr(K W) that is unknown, where W is the mean of wwᵀ.
    """

    covariance: Floats  # (p, p), K
    weights: Floats  # (n, p), examples of w
    sd: Floats  # (p,), what one unit of e is in the user's units, as a rule
    coordinates: slice  # those of the signal, among all
    width: int
    total: float  # the variance of Θ
    unknown: float  # the share of it that is left before any reading
    reachable: float  # the share of that which is linear in e
    mean: float

    @property
    def variance(self) -> float:
        return self.total

    @cached_property
    def correlation(self) -> Floats:  # type: ignore[override]
        correlation = np.eye(self.width)
        correlation[self.coordinates, self.coordinates] = self.covariance / self.covariance[0, 0]
        return correlation

    @cached_property
    def _moments(self) -> Floats:
        """K W K / tr(K W)."""
        cross = self.weights @ self.covariance
        return cross.T @ cross / max(float(np.sum(cross * self.weights)), 1e-300)

    @cached_property
    def guides(self) -> list[Objective]:
        usual = np.zeros(self.width)
        usual[self.coordinates] = np.sqrt(np.mean(self.weights**2, axis=0))
        sd = np.ones(self.width)
        sd[self.coordinates] = self.sd * np.sqrt(self.covariance[0, 0])
        form = LinearTarget(usual / usual.sum(), np.zeros(self.width), np.ones(self.width))
        return [Objective(self.correlation, form, sd)]

    def scout(self, rows: Floats, noise: Floats) -> Scout:
        own = rows[:, self.coordinates]
        # A reading of another signal gets an error, so that it explains nothing and divides by no zero.
        errors = np.where(own.any(axis=1), noise / np.maximum(own @ self.sd, 1e-100) ** 2, 1.0)
        among = _both_sides(own, self.covariance)
        explained = _both_sides(own, self._moments)

        def values(sets: Indices) -> Floats:
            # A search varies one reading at a time, so those that all the sets share are conditioned on once.
            is_shared = np.bincount(sets.ravel(), minlength=len(rows)) == len(sets)
            shared = np.flatnonzero(is_shared)
            others = sets[~is_shared[sets]].reshape(len(sets), sets.shape[1] - len(shared))
            inverse = np.linalg.inv(among[np.ix_(shared, shared)] + np.diag(errors[shared] + 1e-9))
            inner = explained[np.ix_(shared, shared)]
            cross = among[others[:, :, None], shared]
            slopes = cross @ inverse
            mixed = explained[others[:, :, None], shared] @ slopes.swapaxes(1, 2)
            pairs = others[:, :, None], others[:, None, :]
            ridge = (errors[others] + 1e-9)[:, :, None] * np.eye(others.shape[1])
            left = among[pairs] + ridge - slopes @ cross.swapaxes(1, 2)
            gains = explained[pairs] - mixed - mixed.swapaxes(1, 2) + slopes @ inner @ slopes.swapaxes(1, 2)
            shares = np.sum(inverse * inner) + np.einsum("cdd->c", np.linalg.solve(left, gains))
            return 1 - self.unknown * (1 - self.reachable * shares)

        return values

    def value(self, rows: Floats, noise: Floats) -> float:
        return float(self.scout(rows, noise)(np.arange(len(rows))[None])[0])

    def error(self, rows: Floats, noise: Floats) -> None:
        """Nothing is simulated."""


def _both_sides(rows: Floats, matrix: Floats) -> Floats:
    """rows @ matrix @ rowsᵀ. Most rows read one time."""
    sparse = scipy.sparse.csr_array(rows)
    return np.asarray(sparse @ (sparse @ matrix).T)
