"""The paper's predictor: ridge regression on standardised readings, with unpenalised covariates."""

import numpy as np

from obsval._estimation.units import Units, observed_mean, regress
from obsval._model import Floats, Process

_PENALTIES = np.logspace(-6, 2, 25)
_FOLDS = 3


def ridge(readings: Floats, truths: Floats, units: Units) -> Process:
    """Minimise the mean squared error plus a penalty, chosen by three folds of whole groups.

    The result is the law of the d readings and, last, the target, under which that regression is the best predictor.
    """
    filled = np.where(np.isnan(readings), observed_mean(readings, units.weights), readings)
    values = np.column_stack([filled, truths])
    design = units.design
    groups = units.groups if np.ptp(units.groups) else units.ids  # one date alone cannot be split
    fold = np.unique(groups, return_inverse=True)[1] % _FOLDS
    errors = np.zeros(len(_PENALTIES))
    for held_out in (fold == number for number in np.unique(fold)):
        slopes, moments, variances = _moments(values[~held_out], design[~held_out], units.weights[~held_out])
        unit = 1 / np.sqrt(variances)
        spectrum, vectors = np.linalg.eigh(moments[:-1, :-1] * np.outer(unit, unit))
        paths = ((moments[:-1, -1] * unit) @ vectors / (spectrum + _PENALTIES[:, None])) @ vectors.T * unit
        left = values[held_out] - design[held_out] @ slopes
        errors += (paths @ left[:, :-1].T - left[:, -1]) ** 2 @ units.weights[held_out]
    slopes, moments, variances = _moments(values, design, units.weights)
    return Process(slopes, moments + _PENALTIES[errors.argmin()] * np.diag(np.append(variances, 0)))


def _moments(values: Floats, design: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """The slopes on the design, the residuals' second moments, and each reading's variance (1 if none)."""
    shares = weights / weights.sum()
    slopes = regress(design, values, weights)
    residuals = values - design @ slopes
    variances = shares @ (values - shares @ values)[:, :-1] ** 2
    return (
        slopes,
        (residuals.T * shares) @ residuals,
        np.where(np.ptp(values[:, :-1], axis=0) > 0, variances, 1.0),
    )
