"""How the exact target relates to the same target computed on the grid.

They differ where the record is finer than the grid, and may have little in common where the target is
an outcome that was measured apart.
"""

from dataclasses import dataclass

import numpy as np

from obsval._calibration.sample import Sample, effective_size, regress
from obsval._model import Floats

_PENALTIES = np.logspace(-4, 2, 13)


@dataclass(frozen=True)
class Link:
    """Θ = offset + slope · Θ_grid + an error, which leaves the share `unexplained` of Θ's variance."""

    offset: float = 0.0
    slope: float = 1.0
    unexplained: float = 0.0


@dataclass(frozen=True, eq=False)
class Regression:
    """Θ = design · slopes + loading · (the signal's residual) + an error of variance `error`."""

    slopes: Floats
    loading: Floats
    error: float


def fit_link(on_grid: Floats, sample: Sample) -> Link:
    """`on_grid` is Θ_grid of each unit, NaN where it has no reading."""
    known = ~np.isnan(on_grid)
    x, y, weights = on_grid[known], sample.targets[known], sample.weights[known]
    if np.abs(x - y).max(initial=0) <= 1e-9 * np.ptp(sample.targets):
        return Link()
    x_mean, y_mean = np.average(x, weights=weights), np.average(y, weights=weights)
    (xx, xy), (_, yy) = np.cov(x, y, aweights=weights, ddof=0).tolist()
    size = effective_size(weights)
    if not xx * yy > 0 or size <= 2:
        return Link(float(y_mean), 0.0, 1.0)
    raw = xy**2 / (xx * yy)
    explained = max(0.0, 1 - (1 - raw) * (size - 1) / (size - 2))
    slope = xy / xx * explained / max(raw, 1e-300)
    return Link(float(y_mean - slope * x_mean), float(slope), float(1 - explained))


def fit_regression(residuals: Floats, time_weights: Floats, sample: Sample) -> Regression:
    """Ridge regression of the target on the whole signal; the covariates and the mean go unpenalised.

    The penalty, and the error, come from leaving one unit out at a time.
    """
    root = np.sqrt(sample.shares)
    free = np.column_stack([sample.design, residuals @ time_weights])
    basis, sizes, _ = np.linalg.svd(root[:, None] * free / _norms(free), full_matrices=False)
    basis = basis[:, sizes > 1e-9 * sizes[0]]
    signal, target = (
        values - basis @ (basis.T @ values) for values in (root[:, None] * residuals, root * sample.targets)
    )
    left, singular, right = np.linalg.svd(signal, full_matrices=False)
    penalties = _PENALTIES[:, None] * (float(singular @ singular) or 1.0)
    kept = singular**2 / (singular**2 + penalties)
    leverage = (basis**2).sum(axis=1) + kept @ (left**2).T
    errors = (((target - (kept * (target @ left)) @ left.T) / np.maximum(1 - leverage, 1e-6)) ** 2).sum(
        axis=1
    )
    best = int(errors.argmin())
    loading = (singular / (singular**2 + penalties[best]) * (target @ left)) @ right
    slopes = regress(free, sample.targets - residuals @ loading, sample.weights)
    return Regression(slopes[:-1], loading + slopes[-1] * time_weights, float(errors[best]))


def _norms(columns: Floats) -> Floats:
    norms = np.linalg.norm(columns, axis=0)
    return np.where(norms > 0, norms, 1.0)
