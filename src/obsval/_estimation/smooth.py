"""A covariance for small pilots: the average of structured fits, each positive definite by construction."""

import numpy as np
from scipy.special import softmax

from obsval._estimation.autoregression import autoregressions
from obsval._estimation.fine_grids import FINEST, fit_coarsely
from obsval._estimation.stationary import kernel_mixtures
from obsval._estimation.structured import TEMPER
from obsval._model import Floats

_FAMILIES = (autoregressions, kernel_mixtures)
_SLIGHT = 0.01


def smooth_covariance(covariance: Floats, size: float) -> Floats:
    """The smoothed form of a sample covariance (p, p) of `size` independent units."""
    p = len(covariance)
    if p > FINEST:
        return fit_coarsely(covariance, lambda coarse: smooth_covariance(coarse, size))
    variance = np.trace(covariance) / p
    fits = [fit for family in _FAMILIES for fit in family(covariance / variance + 1e-9 * np.eye(p), size)]
    weights = softmax(TEMPER * np.array([fit.score for fit in fits]))
    total = np.zeros((p, p))
    for weight, fit in zip(weights, fits, strict=True):
        if weight > _SLIGHT:
            total += weight * fit.covariance()
    return variance * total / weights[weights > _SLIGHT].sum()
