"""A target written on the latent scale: Θ = Σ ω_j g_j(Z_j), with C_jk(r) = Cov(g_j(U), g_k(W))."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from obsval._model.arrays import Floats, Indices
from obsval._model.curve import Curve, Spline

# Tiles of this many entries stay in the processor's cache.
_TILE = 15_000
# A threshold's C has infinite slope at |r| = 1, so a 1 that rounding has lowered is restored.
_RESTORE = 1 + 1e-14
_SERIES_LENGTHS = (2, 16, 32, 64, 128)
_SERIES_ERROR = 1e-13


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

    @abstractmethod
    def at(self, times: Indices, weights: Floats) -> "LatentTarget":
        """With the g of each of these times, and new weights."""

    @cached_property
    def variances(self) -> Floats:
        """Var g_j(Z_j), shape (n,)."""
        index = np.arange(len(self.weights))
        return self.covariance(index, index, np.ones(len(index)))

    @cached_property
    def active(self) -> Indices:
        """The coordinates that make the target vary."""
        return np.flatnonzero((self.weights > 0) & (self.variances > 0))

    def total(self, matrix: Floats) -> float:
        """Σ_jk ω_j ω_k C_jk(matrix_jk) for a symmetric matrix: V at K, and F at Q."""
        if len(self.active) < len(matrix):
            matrix = matrix[np.ix_(self.active, self.active)]
        return float(
            self._sums(lambda _, rows: matrix[None, rows, rows.start :] * _RESTORE, 1, self.active)[0]
        )

    def explained(self, factor: Floats) -> float:
        """F for Q = factor · factorᵀ."""
        return float(self.totals(factor.T[None])[0])

    def totals(self, factors: Floats, among: Indices | None = None) -> Floats:
        """F for each Q = UUᵀ, from Uᵀ stacked as (m, k, n). `among` limits the sum to some active times."""
        among = self.active if among is None else among
        right = factors.take(among, axis=2)
        left = np.ascontiguousarray(right.transpose(0, 2, 1)) * _RESTORE
        return self._sums(
            lambda some, rows: left[some, rows] @ right[some, :, rows.start :], len(right), among
        )

    def _sums(self, tile: Callable[[slice, slice], Floats], count: int, among: Indices) -> Floats:
        """Add up `count` symmetric matrices. tile(matrices, rows) gives those rows, from the diagonal on."""
        sums = np.zeros(count)
        size = len(among)
        first = 0
        while first < size:
            # Narrow strips skip more of the lower triangle, but cost more calls.
            height = min(size - first, max(_TILE // (count * (size - first)), min(16, _TILE // size + 1)))
            rows, columns = among[first : first + height], among[first:]
            shares = self.weights[columns] * np.where(np.arange(len(columns)) < height, 1.0, 2.0)
            at_once = max(1, _TILE // (height * len(columns)))
            for start in range(0, count, at_once):
                r = tile(slice(start, start + at_once), slice(first, first + height))
                r.clip(-1.0, 1.0, out=r)
                if self.curve is not None:
                    sums[start : start + at_once] += self.curve(r) @ shares @ self.weights[rows]
                else:
                    sums[start : start + at_once] += self._tile_sums(r, rows, columns, shares)
            first += height
        return sums

    def _tile_sums(self, r: Floats, rows: Indices, columns: Indices, shares: Floats) -> Floats:
        """Small entries by the Hermite series, a matrix product per term; the others one by one."""
        coefficients = self.leading_coefficients
        limits = self._series_limits
        size = np.abs(r)
        costs = [
            terms * r.size + self.entry_cost * np.count_nonzero(size > limit)
            for terms, limit in limits.items()
        ]
        terms = _SERIES_LENGTHS[costs.index(min(costs))]
        is_large = size > limits[terms]
        large = np.flatnonzero(is_large & (columns >= rows[:, None]))
        line = large // len(columns)
        j = np.tile(rows, len(r))[line]
        k = columns[large - line * len(columns)]
        exact = self.covariance(j, k, r.take(large)) * self.weights[j] * self.weights[k] * (2 - (j == k))
        r *= ~is_large
        right = coefficients[:terms].take(columns, axis=1) * shares
        power = r.reshape(-1, len(columns)).copy()
        products = np.empty((terms, len(power)))
        flat = r.reshape(power.shape)
        for term in range(terms):
            np.dot(power, right[term], out=products[term])
            power *= flat
        left = coefficients[:terms].take(rows, axis=1) * self.weights[rows]
        series = np.einsum("tmj,tj->m", products.reshape(terms, len(r), -1), left)
        return series + np.bincount(line // len(rows), exact, len(r))

    @property
    def entry_cost(self) -> int:
        """About how many terms of the series take as long as `covariance`, for one entry."""
        return 1

    @cached_property
    def leading_coefficients(self) -> Floats:
        """The first 128 coefficients, one row per term."""
        return np.ascontiguousarray(self.coefficients(max(_SERIES_LENGTHS)).T)

    @cached_property
    def _series_limits(self) -> dict[int, float]:
        """For each length of the series, the largest |r| that it serves."""
        rest = np.maximum(self.variances - np.cumsum(self.leading_coefficients**2, axis=0), 0)
        whole = max(float(self.weights @ np.sqrt(np.maximum(self.variances, 0))), 1e-300)
        shares = np.maximum((np.sqrt(rest) @ self.weights / whole) ** 2, _SERIES_ERROR)
        return {
            terms: float((_SERIES_ERROR / shares[terms - 1]) ** (1 / (terms + 1)))
            for terms in _SERIES_LENGTHS
        }

    @property
    def _is_alike(self) -> bool:
        """Whether every active time has the same g_j."""
        return False

    @cached_property
    def curve(self) -> Curve | None:
        """The one C of all entries, where there is one and a table gives it exactly."""
        if not self.active.size or not self._is_alike:
            return None
        one = self.active[:1]
        spline = Spline(lambda r: self.covariance(one.repeat(len(r)), one.repeat(len(r)), r))
        return spline if spline.is_exact else None

    def taylor(self, j: Indices, k: Indices, r: Floats, terms: int) -> Floats:
        """C_jk⁽ⁿ⁾(r)/n! for n = 1 … terms, stacked on a new first axis; j, k and r broadcast, and |r| < 1.

        This is for g cut off after `taylor_length` Hermite terms, or for all of g where that is None.
        """
        length = self.taylor_length or 1
        coefficients = self.leading_coefficients
        # Horner's rule, repeated: each row accumulates the one before it.
        result = np.zeros((terms + 1, *r.shape))
        for power in range(length, -1, -1):
            for n in range(min(terms, length - power), 0, -1):
                result[n] *= r
                result[n] += result[n - 1]
            if power:
                result[0] *= r
                result[0] += coefficients[power - 1][j] * coefficients[power - 1][k]
        return result[1:]

    @cached_property
    def taylor_length(self) -> int | None:
        """Enough terms to hold nearly all of the variance, but no more than 24."""
        held = np.cumsum(self.leading_coefficients[:24] ** 2, axis=0) @ self.weights
        return min(24, 1 + int(np.count_nonzero(held < (1 - 1e-5) * (self.variances @ self.weights))))


@dataclass(frozen=True, eq=False)
class LinearTarget(LatentTarget):
    """g_j(z) = offset_j + slope_j z."""

    offsets: Floats
    slopes: Floats

    @cached_property
    def loading(self) -> Floats:
        """Θ − EΘ = loadingᵀZ."""
        return self.weights * self.slopes

    def at(self, times: Indices, weights: Floats) -> "LinearTarget":
        return LinearTarget(weights, self.offsets[times], self.slopes[times])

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
