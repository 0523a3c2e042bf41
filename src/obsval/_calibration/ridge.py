"""The paper's predictor: ridge regression on standardised readings, with unpenalised covariates."""

import numpy as np

from obsval._calibration.predictor import Member
from obsval._calibration.sample import Sample, observed_mean, regress
from obsval._model import Floats

_PENALTIES = np.logspace(-6, 2, 25)
_FOLDS = 3


def ridge(readings: Floats, sample: Sample) -> Member:
    """Minimise the mean squared error plus a penalty, chosen by three folds of whole groups."""
    filled = np.where(np.isnan(readings), observed_mean(readings, sample.weights), readings)
    values, design = np.column_stack([filled, sample.targets]), sample.design
    groups = sample.groups if np.ptp(sample.groups) else sample.ids  # one date alone cannot be split
    fold = np.unique(groups, return_inverse=True)[1] % _FOLDS
    errors = np.zeros(len(_PENALTIES))
    for held_out in (fold == number for number in np.unique(fold)):
        slopes, moments, variances = _moments(values[~held_out], design[~held_out], sample.weights[~held_out])
        unit = 1 / np.sqrt(variances)
        spectrum, vectors = np.linalg.eigh(moments[:-1, :-1] * np.outer(unit, unit))
        paths = ((moments[:-1, -1] * unit) @ vectors / (spectrum + _PENALTIES[:, None])) @ vectors.T * unit
        left = values[held_out] - design[held_out] @ slopes
        errors += (paths @ left[:, :-1].T - left[:, -1]) ** 2 @ sample.weights[held_out]
    slopes, moments, variances = _moments(values, design, sample.weights)
    covariance = moments[:-1, :-1] + _PENALTIES[errors.argmin()] * np.diag(variances)
    return Member("raw", slopes[:, :-1], covariance, moments[:-1, -1:], slopes[:, -1:], moments[-1, -1:])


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
