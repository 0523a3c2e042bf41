"""Logistic regression with a Gaussian prior."""

import numpy as np
import scipy  # its submodules load on first use, which keeps predict quick to start

from obsval._model import Floats

_MOST_STEPS = 60


def logistic_slopes(design: Floats, answers: Floats, weights: Floats, prior: Floats, pull: Floats) -> Floats:
    """The slopes (k,) that maximise the weighted log likelihood less ½ Σ pull · (slopes − prior)², by Newton's steps."""
    slopes = prior.copy()
    for _ in range(_MOST_STEPS):
        chances = scipy.special.expit(design @ slopes)
        curvature = (design.T * (weights * chances * (1 - chances))) @ design + np.diag(pull)
        gradient = design.T @ (weights * (answers - chances)) - pull * (slopes - prior)
        step = np.linalg.solve(curvature, gradient)
        slopes += step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-10:
            break
    return slopes
