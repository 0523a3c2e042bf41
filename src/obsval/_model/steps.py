"""Targets made of thresholds, in closed form."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import ndtr, owens_t

from obsval._model.arrays import Floats, Indices
from obsval._model.latent import LatentTarget

# The normal tail beyond this underflows to 0, so it serves as infinity.
_FAR = 40.0
# Owen's formula divides by each threshold and by √(1 − r²); this takes the limit at 0.
_TINY = 1e-100


@dataclass(frozen=True, eq=False)
class StepTarget(LatentTarget):
    """g_j(z) = base + Σ_i heights[j, i] · 1{z > cuts[j, i]}."""

    base: float
    cuts: Floats
    heights: Floats

    @cached_property
    def _cuts(self) -> Floats:
        return np.clip(self.cuts, -_FAR, _FAR)

    def coefficients(self, terms: int) -> Floats:
        # h_n = φ(c) He_{n−1}(c)/√n!, by the recurrence of the normalised polynomials.
        cuts = self._cuts
        previous, current = np.zeros_like(cuts), self.heights * np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)
        result = np.empty((len(cuts), terms))
        for n in range(terms):
            result[:, n] = current.sum(axis=1) / np.sqrt(n + 1)
            previous, current = current, (cuts * current - np.sqrt(n) * previous) / np.sqrt(n + 1)
        return result

    def covariance(self, j: Indices, k: Indices, r: Floats) -> Floats:
        total = np.zeros(len(r))
        for first, second in product(range(self.cuts.shape[1]), repeat=2):
            height = self.heights[j, first] * self.heights[k, second]
            total += height * threshold_covariance(self._cuts[j, first], self._cuts[k, second], r)
        return total

    def expected(self, mean: Floats, variance: Floats) -> Floats:
        sd = np.sqrt(np.maximum(variance, _TINY))
        passed = ndtr((mean[:, :, None] - self.cuts) / sd[:, None])
        return self.base + (passed * self.heights).sum(axis=2) @ self.weights


def threshold_covariance(a: Floats, b: Floats, r: Floats) -> Floats:
    """Cov(1{U > a}, 1{W > b}) for standard normals with correlation r."""
    if not a.any() and not b.any():
        return np.arcsin(r) / (2 * np.pi)
    # Mirror both thresholds into the upper tail, where far ones keep their relative accuracy.
    sign = np.where((a < 0) == (b < 0), 1.0, -1.0)
    a, b, r = np.maximum(np.abs(a), _TINY), np.maximum(np.abs(b), _TINY), sign * r
    root = np.maximum(np.sqrt((1 - r) * (1 + r)), _TINY)
    tail_a, tail_b = ndtr(-a), ndtr(-b)
    owen_a = owens_t(a, (b - r * a) / (a * root))
    owen_b = owen_a if np.array_equal(a, b) else owens_t(b, (a - r * b) / (b * root))
    joint = (tail_a + tail_b) / 2 - owen_a - owen_b
    return sign * (r != 0) * (np.clip(joint, 0, np.minimum(tail_a, tail_b)) - tail_a * tail_b)
