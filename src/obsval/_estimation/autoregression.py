"""Time-varying autoregressions.

Each time is regressed on means of blocks of earlier times, with the moments pooled over its
neighbours. The fits differ in their blocks, their order and the width of the pooling, up to stationary.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import scipy
from scipy.special import softmax

from obsval._estimation.structured import TEMPER, StructuredFit, neighbours, penalty
from obsval._model import Floats, Indices

_BANDWIDTHS = (1 / 64, 1 / 20, 1 / 7, np.inf)  # shares of the grid
_JITTER = 1e-9


def autoregressions(covariance: Floats, size: float) -> Iterator[StructuredFit]:
    """Fits to the sample covariance (p, p) of `size` units, whose variances are about 1."""
    for lags in _lag_blocks(len(covariance)):
        yield from _fit(covariance, size, lags)


@dataclass(frozen=True, eq=False)
class _LagBlocks:
    """Block b holds the lags edges[b] … edges[b + 1] − 1; block 0 is the time itself."""

    p: int
    edges: Indices
    allows_partial: bool  # whether a block that reaches back past the first time is still used

    @cached_property
    def bounds(self) -> Indices:
        return np.maximum(np.arange(self.p)[:, None] + 1 - self.edges, 0)

    @cached_property
    def averaging(self) -> Floats:
        """1/(the block's size) at each time, and 0 for a block that is not used; shape (p, blocks)."""
        sizes = -np.diff(self.bounds, axis=1)
        return (sizes >= (1 if self.allows_partial else np.diff(self.edges))) / np.maximum(sizes, 1)

    def moments(self, covariance: Floats) -> Floats:
        """The covariance of each time's block means, shape (p, blocks, blocks)."""
        sums = np.pad(covariance.cumsum(axis=0).cumsum(axis=1), (1, 0))
        corners = sums[self.bounds[:, :, None], self.bounds[:, None, :]]
        return (
            np.diff(np.diff(corners, axis=1), axis=2) * self.averaging[:, :, None] * self.averaging[:, None]
        )


@cache
def _lag_blocks(p: int) -> tuple[_LagBlocks, ...]:
    """Blocks that widen with the lag, for rhythms and long memory; two lags and all the rest, for a trait."""
    widening = [0, 1, 2]
    while widening[-1] < p:
        widening.append(max(widening[-1] + 1, round(1.25 * widening[-1])))
    return _LagBlocks(p, np.array(widening), False), _LagBlocks(p, np.array([0, 1, 2, 3, max(p, 4)]), True)


@dataclass(frozen=True, eq=False)
class _Fit:
    lags: _LagBlocks
    coefficients: Floats  # (p, blocks − 1)
    innovations: Floats  # (p,), variances

    def covariance(self) -> Floats:
        times = np.arange(self.lags.p)
        per_time = np.pad(-self.coefficients * self.lags.averaging[:, 1:], ((0, 0), (1, 1)))
        block = np.searchsorted(self.lags.edges, times, side="right") - 1
        lower = np.take_along_axis(per_time, block[np.maximum(times[:, None] - times, 0)], axis=1)
        scale = np.diag(np.sqrt(self.innovations))
        root = scipy.linalg.solve_triangular(lower, scale, lower=True, unit_diagonal=True, check_finite=False)
        return root @ root.T


def _fit(covariance: Floats, size: float, lags: _LagBlocks) -> Iterator[StructuredFit]:
    """For each bandwidth, the best order's penalised log-likelihood and the fit averaged over orders."""
    own = lags.moments(covariance)
    used = lags.averaging > 0
    p, blocks = used.shape
    count = used.sum(axis=1)
    parameters = np.minimum(np.arange(1, blocks + 1), count[:, None])
    for bandwidth in _BANDWIDTHS:
        # A time borrows only from times that have all of its blocks, so the pooled moments stay definite.
        pooling = neighbours(p, bandwidth) * (count >= count[:, None])
        pooling /= pooling.sum(axis=1, keepdims=True)
        pooled = (pooling @ own.reshape(p, -1)).reshape(own.shape) * (used[:, :, None] & used[:, None])
        filters, innovations = _nested_regressions(pooled)
        errors = np.einsum("job,job->jo", filters @ own, filters)
        self_share = np.diag(pooling)[:, None]
        small_sample = size / np.maximum(size - (parameters + 1) * self_share, 0.5)
        scores = -size / 2 * (np.log(innovations) + errors / innovations).sum(axis=0)
        scores -= penalty(size) * (parameters * self_share * small_sample).sum(axis=0)
        orders = softmax(TEMPER * scores)
        yield StructuredFit(
            scores.max(), _Fit(lags, -(orders @ filters)[:, 1:], innovations @ orders).covariance
        )


def _nested_regressions(moments: Floats) -> tuple[Floats, Floats]:
    """Regress block 0 on blocks 1 … order, for every time and order at once.

    Returns the filters (time, order, block) that give the residuals, and those residuals' variances.
    """
    p, blocks, _ = moments.shape
    lower = np.linalg.cholesky(moments[:, 1:, 1:] + _JITTER * np.eye(blocks - 1))
    inverse = np.zeros_like(lower)
    for row in range(blocks - 1):
        inverse[:, row, :row] = -(lower[:, row, None, :row] @ inverse[:, :row, :row])[:, 0]
        inverse[:, row, row] = 1
        inverse[:, row] /= lower[:, row, row, None]
    partial = inverse @ moments[:, 1:, :1]
    filters = np.zeros((p, blocks, blocks))
    filters[:, :, 0] = 1
    filters[:, 1:, 1:] = -(partial * inverse).cumsum(axis=1)
    explained = np.pad((partial[:, :, 0] ** 2).cumsum(axis=1), ((0, 0), (1, 0)))
    return filters, np.maximum(moments[:, :1, 0] - explained, _JITTER)
