"""The assumed classes of K, each as a convex cone of parameters θ.

θ[0] is the variance that every time has, and no other parameter exceeds it in size.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse
from scipy.linalg import toeplitz

from obsval._errors import InputError
from obsval._identification.evidence import Assumption, Evidence
from obsval._model import Floats

MAX_POOLS = 96
_MAX_POOLS_TIMES_ROWS = 4096


class ModelClass(ABC):
    """θ is a member when inequalities · θ ≥ 0 and every block · θ, read as a square matrix, is ⪰ 0."""

    count: int
    equalities: Floats
    inequalities: Floats
    blocks: list[sparse.csr_array]

    @abstractmethod
    def forms(self, rows: Floats) -> Floats:
        """F, shape (m, m, count), with rows · K · rowsᵀ = F · θ."""

    @abstractmethod
    def matrix(self, parameters: Floats) -> Floats:
        """A K with these parameters."""

    @abstractmethod
    def parameters(self, matrix: Floats) -> Floats:
        """The parameters of a K of this class."""


def model_class(evidence: Evidence, rows: Floats) -> ModelClass:
    """The class of the evidence, in enough detail for the moments of its own rows and of these."""
    if evidence.assumption == "convex":
        return Triangles(evidence.size)
    if evidence.is_stationary:
        return Lags(evidence.size, evidence.assumption)
    return Pools(np.vstack([evidence.rows, rows]))


def is_member(matrix: Floats, assumption: Assumption, tolerance: float = 1e-12) -> bool:
    """Whether a correlation matrix is of the class."""
    if assumption in ("nothing", "equal-variance"):
        return True
    lags = matrix[0]
    is_toeplitz = np.abs(matrix - toeplitz(lags)).max() <= tolerance
    return bool(is_toeplitz and np.all(_shape_conditions(len(lags), assumption) @ lags >= -tolerance))


def typical_member(size: int) -> Floats:
    """A correlation matrix strictly inside every class."""
    return toeplitz(np.exp(-2 * np.arange(size) / size))


def lag_forms(rows: Floats) -> Floats:
    """F, shape (m, m, p), with rows · Toeplitz(ρ) · rowsᵀ = F · ρ."""
    size = rows.shape[1]
    spectra = np.fft.rfft(rows, 2 * size)
    forms = 2 * np.fft.irfft((spectra[:, None] * spectra.conj()).real, 2 * size)[:, :, :size]
    forms[:, :, 0] /= 2
    forms[np.abs(forms) < 1e-15 * np.abs(forms).max(initial=0)] = 0
    return forms


def _shape_conditions(size: int, assumption: Assumption) -> Floats:
    lags = np.eye(size)
    falls = lags[:-1] - lags[1:]
    if assumption == "decreasing":
        return np.vstack([falls, lags[-1:]])
    if assumption == "convex":
        return np.vstack([falls[:-1] - falls[1:], falls[-1:], lags[-1:]])
    return lags[:0]


class Lags(ModelClass):
    """Stationary K; θ holds the covariance at each lag."""

    def __init__(self, size: int, assumption: Assumption) -> None:
        self.count = size
        self.equalities = np.zeros((0, size))
        self.inequalities = _shape_conditions(size, assumption)
        self.blocks = self._halves(size)

    @staticmethod
    def _halves(size: int) -> list[sparse.csr_array]:
        """A Toeplitz matrix acts separately on even and odd sequences, which halves the blocks."""
        blocks = []
        for sign, side in ((1, (size + 1) // 2), (-1, size // 2)):
            row, column = np.indices((side, side)).reshape(2, -1)
            entry = np.tile(np.arange(side**2), 2)
            lag = np.concatenate([np.abs(row - column), size - 1 - row - column])
            blocks.append(sparse.csr_array((np.repeat([1.0, sign], side**2), (entry, lag)), (side**2, size)))
        return [block for block in blocks if block.shape[0]]

    def forms(self, rows: Floats) -> Floats:
        return lag_forms(rows)

    def matrix(self, parameters: Floats) -> Floats:
        return toeplitz(parameters)

    def parameters(self, matrix: Floats) -> Floats:
        return matrix[0].copy()


class Triangles(ModelClass):
    """Stationary K with convex decreasing lags: a constant, plus triangles (1 − k/m)₊ with weights θ[m].

    Every such mixture is ⪰ 0 (Pólya's criterion), so the class needs no block.
    """

    def __init__(self, size: int) -> None:
        self.count = size
        self.blocks = []
        self.equalities = np.zeros((0, size))
        self.inequalities = np.eye(size)
        self.inequalities[0, 1:] = -1
        lags = np.arange(size)
        self._to_lags = np.column_stack([np.ones(size), -np.minimum(lags[:, None] / lags[1:], 1)])

    def forms(self, rows: Floats) -> Floats:
        return lag_forms(rows) @ self._to_lags

    def matrix(self, parameters: Floats) -> Floats:
        return toeplitz(self._to_lags @ parameters)

    def parameters(self, matrix: Floats) -> Floats:
        bends = np.diff(np.append(matrix[0], matrix[0, -1]), 2)
        return np.append(matrix[0, 0], np.arange(1, self.count) * bends)


class Pools(ModelClass):
    """Any K with equal variances, as far as some rows can tell.

    Times that every row weighs in the same proportion matter only through their weighted average, so they
    form one pool. θ[1:] is the upper triangle of the pools' covariance, whatever the size of the grid.
    """

    def __init__(self, rows: Floats) -> None:
        mass = np.abs(rows).sum(axis=0)
        used = np.flatnonzero(mass > 0)
        pool = np.unique(np.round(rows[:, used] / mass[used], 13), axis=1, return_inverse=True)[1].ravel()
        pools = int(pool.max()) + 1
        if pools > MAX_POOLS or pools * len(rows) > _MAX_POOLS_TIMES_ROWS:
            raise InputError(
                f"These {len(rows) - 1} readings tell {pools} times apart, too many for a range without "
                "stationarity. Use a coarser `grid=` or fewer readings, or pass `assume='stationary'`."
            )
        self._averages = np.zeros((pools, len(mass)))
        self._averages[pool, used] = mass[used]
        self._averages /= self._averages.sum(axis=1, keepdims=True)
        self._upper = np.triu_indices(pools)
        self.count = 1 + len(self._upper[0])
        self._place = np.zeros((pools, pools), dtype=int)
        self._place[self._upper] = self._place.T[self._upper] = np.arange(1, self.count)
        entries = (np.ones(pools**2), (np.arange(pools**2), self._place.ravel()))
        self.blocks = [sparse.csr_array(entries, (pools**2, self.count))]
        # An average of times with variance 1 has any variance from `_least` to 1.
        self._least = np.maximum(2 * self._averages.max(axis=1) - 1, 0) ** 2
        common = np.eye(1, self.count)
        own = self.blocks[0][:: pools + 1].toarray()
        single = np.count_nonzero(self._averages, axis=1) == 1
        self.equalities = (common - own)[single]
        self.inequalities = np.vstack(
            [(common - own)[~single], (own - self._least[:, None] * common)[~single]]
        )

    def forms(self, rows: Floats) -> Floats:
        pooled = rows @ (self._averages > 0).T
        first, second = self._upper
        products = pooled[:, None, first] * pooled[None, :, second]
        products = (products + products.transpose(1, 0, 2)) * np.where(first == second, 0.5, 1.0)
        return np.pad(products, ((0, 0), (0, 0), (1, 0)))

    def parameters(self, matrix: Floats) -> Floats:
        return np.append(matrix[0, 0], (self._averages @ matrix @ self._averages.T)[self._upper])

    def matrix(self, parameters: Floats) -> Floats:
        """Each time is a multiple of its pool's average, plus a remainder that averages to 0."""
        pooled = parameters[self._place] / parameters[0]
        size = self._averages.shape[1]
        slopes = np.zeros((size, len(pooled)))
        matrix = np.eye(size)
        for index, (average, least) in enumerate(zip(self._averages, self._least, strict=True)):
            times = np.flatnonzero(average)
            weights = average[times]
            variance = pooled[index, index]
            inner = _correlation_with_average(weights, variance, least)
            if variance > 1e-14:
                slopes[times, index] = inner @ weights / (weights @ inner @ weights)
            matrix[np.ix_(times, times)] = inner - variance * np.outer(*2 * [slopes[times, index]])
        matrix += slopes @ pooled @ slopes.T
        return parameters[0] * (matrix + matrix.T) / 2


def _correlation_with_average(weights: Floats, variance: float, least: float) -> Floats:
    """A correlation matrix under which the weighted average has this variance."""
    size = len(weights)
    if size == 1:
        return np.ones((1, 1))
    base: Floats
    if variance >= weights @ weights:
        base = np.eye(size)
        floor = float(weights @ weights)
    elif np.ptp(weights) < 1e-15:
        base = (size * np.eye(size) - 1) / (size - 1)
        floor = 0.0
    else:
        base = _cancelling(weights)
        floor = least
    share = np.clip((variance - floor) / (1 - floor), 0, 1)
    return share + (1 - share) * base


def _cancelling(weights: Floats) -> Floats:
    """The correlation of least average variance: three bundles of times along the sides of a triangle."""
    median = int(np.searchsorted(np.cumsum(weights), 0.5))
    if weights.max() >= 0.5:
        signs = np.where(np.arange(len(weights)) == weights.argmax(), 1.0, -1.0)
        return np.outer(signs, signs)
    bundle = np.sign(np.arange(len(weights)) - median) + 1
    a, b, c = np.bincount(bundle, weights, 3)
    second = np.exp(1j * np.arccos(np.clip((c**2 - a**2 - b**2) / (2 * a * b), -1, 1)))
    headings = np.array([0, np.angle(second), np.angle(-a - b * second)])[bundle]
    return np.cos(headings[:, None] - headings)
