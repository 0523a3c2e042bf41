"""Whether new data contradict what a protocol promised."""

import math

import numpy as np

from obsval._model import Floats, Indices, Mask
from obsval._procedure.promise import Promise
from obsval._resampling.scores import Estimate, holm, mean_error

NOMINAL = 0.95


def failures(
    errors: Floats, covered: Mask, weights: Floats, groups: Indices, promise: Promise | None
) -> tuple[str, ...]:
    """Which of bias, error and coverage fail, with a 5% chance that any does for units like the pilot's.

    Each test allows for the sampling error of the pilot too, which would otherwise fail every protocol on enough data.
    """
    shares, freedom = weights / weights.sum(), len(np.unique(groups)) - 1
    squared, pilot = float(shares @ errors**2), promise or Promise(0.0, 0.0)

    def chance(shortfall: float, own_error: float, pilot_error: float, sides: int = 1) -> float:
        p_value = Estimate(shortfall, math.hypot(own_error, pilot_error), freedom).p_value
        return p_value if sides == 2 else p_value / 2 if shortfall > 0 else 1.0

    size = 1 / float(shares @ shares)
    coverage_error = max(
        mean_error(covered.astype(float), weights, groups), math.sqrt(NOMINAL * (1 - NOMINAL) / size)
    )
    p_values = {
        "bias": chance(
            float(shares @ errors),
            max(mean_error(errors, weights, groups), 1e-300),
            pilot.bias_error,
            sides=2,
        ),
        "coverage": chance(NOMINAL - float(shares @ covered), coverage_error, pilot.coverage_error),
    }
    if promise is not None and squared > 0:
        excess = math.log(squared / max(promise.rmse**2, 1e-300))
        p_values["error"] = chance(
            excess, max(mean_error(errors**2, weights, groups) / squared, 1e-300), promise.mse_error
        )
    failed = {name for name, fails in zip(p_values, holm(list(p_values.values())), strict=True) if fails}
    return tuple(name for name in ("bias", "error", "coverage") if name in failed)
