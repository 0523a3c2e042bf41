"""How the exact target relates to the same target computed on the grid.

They differ where the record is finer than the grid, and may have little in common where the target is
an outcome that was measured apart.
"""

from dataclasses import dataclass

import numpy as np

from obsval._estimation.units import Units, effective_size, observed_mean, regress, scatter
from obsval._model import Floats, Process, Target

_PENALTIES = np.logspace(-4, 2, 13)


@dataclass(frozen=True)
class Link:
    """Θ = offset + slope · Θ_grid + an error, which leaves the share `unexplained` of Θ's variance."""

    offset: float = 0.0
    slope: float = 1.0
    unexplained: float = 0.0

    def regression(self, process: Process, weights: Floats, variance: float = 0.0) -> "Regression":
        """For Θ_grid = weightsᵀX, where Θ has this variance."""
        slopes = self.slope * process.slopes @ weights
        slopes[0] += self.offset
        # An outcome with no slope at all would give a search nothing to rank.
        return Regression(slopes, (self.slope or 1e-9) * weights, self.unexplained * variance)


@dataclass(frozen=True, eq=False)
class Regression:
    """Θ = design · slopes + loading · (the signal's residual) + an error of variance `error`."""

    slopes: Floats
    loading: Floats
    error: float


def on_grid(target: Target, values: Floats, filled: Floats) -> Floats:
    """Each unit's Θ_grid from its values (m, width); NaN where it has no reading that counts.

    `filled` has the gaps at their conditional means, for a figure that needs whole curves.
    """
    if target.form is None:
        return target.of_paths(np.where(np.isnan(values), filled, values))
    transformed = target.form.g(values)
    total = np.zeros(len(values))
    for sign in (1, -1):
        if (weights := np.maximum(sign * target.form.weights, 0)).any():
            is_read = ~np.isnan(transformed) @ weights > 0
            total += np.where(is_read, sign * weights.sum() * observed_mean(transformed.T, weights), np.nan)
    return total


def fit_link(from_grid: Floats, truths: Floats, units: Units) -> Link:
    """`from_grid` is Θ_grid of each unit, NaN where it has no reading."""
    known = ~np.isnan(from_grid)
    x = from_grid[known]
    y = truths[known]
    weights = units.weights[known]
    if np.abs(x - y).max(initial=0) <= 1e-9 * np.ptp(truths):
        return Link()
    x_mean, y_mean = np.average([x, y], axis=1, weights=weights)
    (xx, xy), (_, yy) = np.cov(x, y, aweights=weights, ddof=0).tolist()
    size = effective_size(weights)
    if not xx * yy > 0 or size <= 2:
        return Link(float(y_mean), 0.0, 1.0)
    raw = xy**2 / (xx * yy)
    explained = max(0.0, 1 - (1 - raw) * (size - 1) / (size - 2))
    slope = xy / xx * explained / max(raw, 1e-300)
    return Link(float(y_mean - slope * x_mean), float(slope), float(1 - explained))


def fit_regression(residuals: Floats, time_weights: Floats, truths: Floats, units: Units) -> Regression:
    """Ridge regression of the target on the whole signal; the covariates and the mean go unpenalised.

    The penalty, and the error, come from leaving one unit out at a time.
    """
    root = np.sqrt(units.shares)
    free = np.column_stack([units.design, residuals @ time_weights])
    basis, sizes, _ = np.linalg.svd(root[:, None] * free / _norms(free), full_matrices=False)
    basis = basis[:, sizes > 1e-9 * sizes[0]]
    signal, target = (
        values - basis @ (basis.T @ values) for values in (root[:, None] * residuals, root * truths)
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
    slopes = regress(free, truths - residuals @ loading, units.weights)
    return Regression(slopes[:-1], loading + slopes[-1] * time_weights, float(errors[best]))


def sample_regression(process: Process, residuals: Floats, truths: Floats, units: Units) -> Regression:
    """The paper's choice for states: the sample covariance of each time with the exact target."""
    slopes = regress(units.design, truths, units.weights)
    joint = scatter(np.column_stack([residuals, truths - units.design @ slopes]), units.weights)
    loading = np.linalg.lstsq(process.covariance, joint[-1, :-1], rcond=1e-12)[0]
    return Regression(slopes, loading, max(float(joint[-1, -1] - loading @ joint[-1, :-1]), 0.0))


def _norms(columns: Floats) -> Floats:
    norms = np.linalg.norm(columns, axis=0)
    return np.where(norms > 0, norms, 1.0)
