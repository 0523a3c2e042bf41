"""Heavy tails: a few units or moments would dominate a covariance, and it shows less than it seems to."""

import numpy as np

from obsval._model import Floats, reciprocal

_MOST = 0.8  # keeps the weight of a flat unit within five times the usual
_STEPS = 64
_FEWEST = 5.0


def robust_weights(residuals: Floats) -> Floats:
    """A weight per unit, inverse to the variance of its steps, as far as that differs beyond chance.

    Gaussian units get about equal weights. `residuals` is (m, p), with NaN where missing.
    """
    m, p = residuals.shape
    steps = np.diff(residuals[:, :: max(1, p // _STEPS)], axis=1)
    seen = ~np.isnan(steps)
    steps = np.nan_to_num(steps)
    spread = (steps**2).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
    if not spread.any():
        return np.ones(m)
    steps = steps * reciprocal(np.sqrt(spread + 0.1 * spread.mean()))
    counts = np.maximum(seen.sum(axis=1), 1)
    roughness = (steps**2).sum(axis=1) / counts
    roughness = np.where(seen.any(axis=1), roughness / roughness[seen.any(axis=1)].mean(), 1.0)
    # Were the units Gaussian, roughness would vary by 2 tr(C²)/tr(C)², with C the steps' covariance.
    directions = steps * reciprocal(np.linalg.norm(steps, axis=1))[:, None]
    shape = directions.T @ directions
    moving = np.trace(shape)
    chance = 2 * max((np.sum(shape**2) - moving) / max(moving * (moving - 1), 1), np.mean(1 / counts))
    real = _MOST * max(0.0, 1 - 1.5 * chance / max(roughness.var(), 1e-12))
    return 1 / (1 - real + real * roughness)


def gaussian_size(centred: Floats, weights: Floats, size: float) -> float:
    """How many Gaussian units would pin a variance down as well: size · 2/(kurtosis − 1)."""
    shares = weights / weights.sum()
    squares = centred**2
    variances = shares @ squares
    kurtosis = (shares @ squares**2).sum() / max(float(variances @ variances), 1e-300)
    return max(size / max(float(kurtosis - 1) / 2, 1.0), min(size, _FEWEST))
