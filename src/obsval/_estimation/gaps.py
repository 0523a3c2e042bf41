"""Covariances from incomplete units: every observed pair counts."""

import numpy as np
from scipy.linalg import cholesky, lapack

from obsval._estimation.plug_in import floor_eigenvalues
from obsval._estimation.smooth import smooth_covariance
from obsval._estimation.units import effective_size, observed_mean, regress, scatter
from obsval._model import Floats, Mask, reciprocal, split_covariance

_ENTRIES_AT_ONCE = 1 << 22


def complete(
    values: Floats, design: Floats, weights: Floats, like: Floats | None = None
) -> tuple[Floats, Floats | float]:
    """The readings with each gap at its conditional mean, and the covariance that this filling hides.

    This is expectation–maximisation under the smooth model. It starts from the correlation of `like`, the covariance of
    the same signal on another scale, or else from the pairs at each lag. It serves the covariance alone: no target
    and no held-out reading is ever filled in.
    """
    missing = np.isnan(values)
    if not missing.any():
        return values, 0.0
    mean = _across_times(observed_mean(values, weights), (~missing).sum(axis=0) > 0)
    if not np.nanmax(np.abs(values - mean), initial=0) > 1e-12 * np.abs(mean).max():
        return np.where(missing, mean, values), 0.0
    size = observed_size(missing, weights)
    expected = np.broadcast_to(mean, values.shape)
    sd = _spread(values - mean, weights)
    if like is None:
        smooth = smooth_covariance(
            _by_lag((values - mean) * reciprocal(sd), weights) * np.outer(sd, sd), size
        )
    else:
        smooth = split_covariance(like)[0] * np.outer(sd, sd)
    for steps_left in range(round(8 * missing.mean()), -1, -1):
        residuals, hidden = _fill(values - expected, smooth, weights)
        filled = np.where(missing, expected + residuals, values)
        if steps_left:
            expected = design @ regress(design, filled, weights)
            smooth = smooth_covariance(scatter(filled - expected, weights) + hidden, size)
    return filled, hidden


def observed_size(missing: Mask, weights: Floats) -> float:
    """How many complete units the observed pairs are worth."""
    return max(effective_size(weights) * float(np.mean((1 - missing.mean(axis=1)) ** 2)), 2.0)


def _across_times(profile: Floats, known: Mask) -> Floats:
    return (
        np.interp(np.arange(len(profile)), np.flatnonzero(known), profile[known]) if known.any() else profile
    )


def _spread(residuals: Floats, weights: Floats) -> Floats:
    """Each time's standard deviation; that of a time which is seldom seen is interpolated."""
    counts = np.count_nonzero(~np.isnan(residuals), axis=0)
    return np.sqrt(_across_times(observed_mean(residuals**2, weights), counts >= min(3, counts.max())))


def _by_lag(standard: Floats, weights: Floats) -> Floats:
    """A stationary correlation from all pairs at each lag; lags never seen are interpolated."""
    seen = ~np.isnan(standard)
    standard = np.nan_to_num(standard)
    p = standard.shape[1]
    lag = np.abs(np.arange(p)[:, None] - np.arange(p))
    # Dividing by the same pairs' own squares keeps neighbours of a smooth signal close to 1.
    products, squares = (
        np.bincount(lag.ravel(), ((left.T * weights) @ right).ravel())
        for left, right in ((standard, standard), (standard**2, seen))
    )
    correlation = _across_times(products * reciprocal(squares.astype(float)), squares > 0)[lag]
    return floor_eigenvalues(correlation, 1e-4)


def _fill(residuals: Floats, covariance: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The conditional means of the gaps, and the weighted average of their conditional covariances."""
    p = len(covariance)
    precision = _inverse(covariance + 1e-8 * np.trace(covariance) / p * np.eye(p))
    missing = np.isnan(residuals)
    filled = np.nan_to_num(residuals)
    pull = filled @ precision
    counts = missing.sum(axis=1)
    hidden = np.zeros(p * p)
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for units in np.array_split(alike, min(len(alike), 1 + len(alike) * count**2 // _ENTRIES_AT_ONCE)):
            gaps = np.nonzero(missing[units])[1].reshape(len(units), count)
            pairs = gaps[:, :, None] * p + gaps[:, None]
            uncertain = np.linalg.inv(precision.ravel()[pairs])
            filled[units[:, None], gaps] = -(uncertain @ pull[units[:, None], gaps][:, :, None])[:, :, 0]
            np.add.at(hidden, pairs.ravel(), (uncertain * weights[units, None, None]).ravel())
    return filled, hidden.reshape(p, p) / weights.sum()


def _inverse(definite: Floats) -> Floats:
    """By Cholesky's factor, at a third of the cost of a general inverse."""
    lower = np.tril(lapack.dpotri(cholesky(definite, lower=True, check_finite=False), lower=True)[0])
    return lower + np.tril(lower, -1).T
