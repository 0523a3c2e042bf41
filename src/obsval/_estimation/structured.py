"""A structured fit to a sample covariance, with the score by which fits are weighed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from obsval._model import Floats

# No fit is the true model, so their likelihoods are trusted less than in full.
TEMPER = 0.2


class StructuredFit(NamedTuple):
    score: float  # the Gaussian log-likelihood, less the penalty for each parameter
    covariance: Callable[[], Floats]  # built only if the fit gets any weight


def penalty(size: float) -> float:
    """The Bayesian information criterion's price of a parameter, and no less than Akaike's."""
    return max(np.log(size), 2.0) / 2


def neighbours(p: int, bandwidth: float) -> Floats:
    """Gaussian weights (p, p) of each time's neighbours; the bandwidth is a share of the grid."""
    lags = np.arange(p)
    return np.exp(-((lags / (bandwidth * p)) ** 2) / 2)[np.abs(lags[:, None] - lags)]
