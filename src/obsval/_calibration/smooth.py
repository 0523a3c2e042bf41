"""A covariance for small pilots: the average of structured fits, each positive definite by construction."""

import numpy as np
from scipy.special import softmax

from obsval._calibration.autoregression import autoregressions
from obsval._calibration.candidate import TEMPER, neighbours, penalty
from obsval._calibration.resolution import FINEST, fit_coarsely
from obsval._calibration.stationary import kernel_mixtures
from obsval._model import Floats

# Each family is fitted with one variance for all times, and with a smooth profile of variances.
_VARIANCE_BANDWIDTHS = (np.inf, 1 / 24)
_FAMILIES = (autoregressions, kernel_mixtures)
_SLIGHT = 0.01


def smooth_covariance(covariance: Floats, size: float) -> Floats:
    """The smoothed form of a sample covariance (p, p) of `size` independent units."""
    p = len(covariance)
    if p > FINEST:
        return fit_coarsely(covariance, lambda coarse: smooth_covariance(coarse, size))
    covariance = covariance + 1e-9 * np.trace(covariance) / p * np.eye(p)
    fits = []
    for bandwidth in _VARIANCE_BANDWIDTHS:
        pooling = neighbours(p, bandwidth)
        sd = np.sqrt(pooling @ np.diag(covariance) / pooling.sum(axis=1))
        charge = size * np.log(sd).sum() + penalty(size) * (1 / pooling.sum(axis=1)).sum()
        scaled = covariance / np.outer(sd, sd)
        fits += [(fit.score - charge, sd, fit) for family in _FAMILIES for fit in family(scaled, size)]
    weights = softmax(TEMPER * np.array([score for score, _, _ in fits]))
    total = np.zeros((p, p))
    for weight, (_, sd, fit) in zip(weights, fits, strict=True):
        if weight > _SLIGHT:
            total += weight * np.outer(sd, sd) * fit.covariance()
    return total / weights[weights > _SLIGHT].sum()
