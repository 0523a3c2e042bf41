"""A target written on the latent scale: Θ = Σ ω_j g_j(Z_j), with C_jk(r) = Cov(g_j(U), g_k(W))."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from obsval._model.arrays import Floats, Indices

_PAIRS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class LatentTarget(ABC):
    weights: Floats  # ω, shape (n,); may hold zeros

    @abstractmethod
    def coefficients(self, terms: int) -> Floats:
        """h_jn = E[g_j(U) He_n(U)]/√n! for n = 1 … terms, shape (n, terms)."""

    @abstractmethod
    def covariance(self, j: Indices, k: Indices, r: Floats) -> Floats:
        """C_jk(r) for three vectors of equal length, exact up to |r| = 1."""

    @abstractmethod
    def expected(self, mean: Floats, variance: Floats) -> Floats:
        """Σ ω_j E g_j(Z_j) for Z_j ~ N(mean[:, j], variance[j]); mean is (m, n), the result (m,)."""

    @cached_property
    def variances(self) -> Floats:
        """Var g_j(Z_j), shape (n,)."""
        index = np.arange(len(self.weights))
        return self.covariance(index, index, np.ones(len(index)))

    def total(self, matrix: Floats) -> float:
        """Σ_jk ω_j ω_k C_jk(matrix_jk) for a symmetric matrix: V at K, and F at Q."""
        active = np.flatnonzero((self.weights > 0) & (self.variances > 0))
        rows_at_once = max(1, _PAIRS_AT_ONCE // max(1, len(active)))
        total = 0.0
        for first in range(0, len(active), rows_at_once):
            rows = active[first : first + rows_at_once]
            row, column = np.nonzero(rows[:, None] <= active[None, :])
            j, k = rows[row], active[column]
            shares = self.weights[j] * self.weights[k] * np.where(j == k, 1.0, 2.0)
            total += float(shares @ self.covariance(j, k, np.clip(matrix[j, k], -1, 1)))
        return total

    def explained(self, factor: Floats) -> float:
        """F for Q = factor · factorᵀ."""
        return self.total(factor @ factor.T)


@dataclass(frozen=True, eq=False)
class LinearTarget(LatentTarget):
    """g_j(z) = offset_j + slope_j z."""

    offsets: Floats
    slopes: Floats

    @cached_property
    def loading(self) -> Floats:
        """Θ − EΘ = loadingᵀZ."""
        return self.weights * self.slopes

    def coefficients(self, terms: int) -> Floats:
        return self.slopes[:, None] * (np.arange(terms) == 0)

    def covariance(self, j: Indices, k: Indices, r: Floats) -> Floats:
        return self.slopes[j] * self.slopes[k] * r

    def expected(self, mean: Floats, variance: Floats) -> Floats:
        return self.weights @ self.offsets + mean @ self.loading

    def total(self, matrix: Floats) -> float:
        return float(self.loading @ matrix @ self.loading)

    def explained(self, factor: Floats) -> float:
        return float(np.sum((self.loading @ factor) ** 2))
