"""Fine grids: structure is fitted to the slow cosines alone, and the fast ones get a smooth spectrum.

The two parts are taken as uncorrelated. The blend with the sample covariance still works on the full grid.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from obsval._model import Floats, Indices

FINEST = 128  # the most times that are fitted directly
_FEWEST_SLOW = 64
_BAND = 0.05  # fast cosines within this share of a frequency pool their variances
_REACH = 1 / 48  # the share of the grid, on each side, over which the fast part's variance is pooled


def fit_coarsely(covariance: Floats, fit: Callable[[Floats], Floats]) -> Floats:
    """Smooth a covariance (p, p) by applying `fit` on a coarse grid, at a cost of order p²."""
    p = len(covariance)
    count = min(max(p // 4, _FEWEST_SLOW), FINEST)
    slow = cosines(p, count)
    coarse = cosines(count, count)
    cross = covariance @ slow
    inner = slow.T @ cross
    spectrum = np.maximum(cosine_variances(covariance), 0) + 1e-9 * np.trace(covariance) / p
    fast = np.arange(count, p)
    total = from_cosine_variances(np.pad(_pool(spectrum[count:], (_BAND * fast).astype(int)), (count, 0)))
    # The fast part is larger at some times than at others, as after meals.
    left = np.diag(covariance) - ((2 * cross - slow @ inner) * slow).sum(axis=1)
    reach = np.full(p, int(_REACH * p))
    sd = np.sqrt(np.maximum(_pool(left, reach) / _pool(np.diag(total), reach), 1e-3))
    total *= sd
    total *= sd[:, None]
    carry = slow @ coarse.T
    total += carry @ fit(coarse @ inner @ coarse.T) @ carry.T
    return total


@lru_cache(maxsize=4)
def cosines(p: int, count: int) -> Floats:
    """The slowest orthonormal cosines on p times, as columns."""
    waves = np.cos(np.pi * np.outer(np.arange(p) + 0.5, np.arange(count)) / p)
    return waves / np.linalg.norm(waves, axis=0)


def cosine_variances(covariance: Floats) -> Floats:
    """The variance of each of the p cosines. A product of two cosines depends only on i − j and i + j + 1."""
    p = len(covariance)
    differences = np.zeros(2 * p)
    sums = np.zeros(2 * p)
    for i, row in enumerate(covariance):
        differences[p - i : 2 * p - i] += row
        sums[i + 1 : i + 1 + p] += row
    variances = np.fft.rfft(np.roll(differences, p) + sums).real[:p] / p
    variances[0] /= 2
    return variances


def from_cosine_variances(variances: Floats) -> Floats:
    """The covariance of independent cosines: a Toeplitz plus a Hankel matrix."""
    p = len(variances)
    lags = np.fft.irfft(variances, 2 * p)
    return sliding_window_view(np.roll(lags, p)[1:], p)[::-1] + sliding_window_view(lags[1:], p)


def _pool(values: Floats, reach: Indices) -> Floats:
    """The mean of each entry and of those within its reach."""
    places = np.arange(len(values))
    sums = np.pad(values.cumsum(), (1, 0))
    first = np.maximum(places - reach, 0)
    end = np.minimum(places + reach + 1, len(values))
    return (sums[end] - sums[first]) / (end - first)
