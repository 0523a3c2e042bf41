"""Whether new data contradict what a protocol promised."""

import math
from dataclasses import replace

import numpy as np

from obsval._model import Floats, Indices, Mask
from obsval._procedure.fitted import FittedProtocol, Taken
from obsval._procedure.promise import Promise
from obsval._resampling.scores import Estimate, Scorer, holm, mean_error
from obsval._results.check import TargetCheck

NOMINAL = 0.95


def judge(
    fitted: FittedProtocol, taken: Taken, scorer: Scorer, few_dates: int | None, level: float
) -> TargetCheck:
    """`few_dates` is their number, where the units move together over too few to judge by their own spread."""
    held_out, covered = fitted.score(taken, scorer)
    errors, design = held_out.estimates[0] - scorer.targets, (scorer.weights, scorer.groups)
    errors[np.abs(errors) <= 1e-9 * np.ptp(scorer.targets)] = 0  # rounding is no bias
    margin = Estimate(held_out.bias, mean_error(errors, *design), int(scorer.groups.max())).margin
    promise = fitted.promise
    if promise is not None and few_dates:
        # One period's squared error varies as a χ² with one degree of freedom, and it may miss every interval at once.
        promise = replace(
            promise,
            bias_error=math.hypot(promise.bias_error, promise.date_error / math.sqrt(few_dates)),
            mse_error=math.hypot(
                promise.mse_error, math.sqrt(2 / few_dates) * min(promise.date_error / promise.rmse, 1) ** 2
            ),
            coverage_error=math.hypot(promise.coverage_error, math.sqrt(NOMINAL * (1 - NOMINAL) / few_dates)),
        )
    return TargetCheck(
        fitted=fitted,
        truths=scorer.targets,
        held_out=held_out,
        coverage=float(np.average(covered, weights=scorer.weights)),
        failures=_failures(errors, covered, *design, promise, level),
        bias_interval=(held_out.bias - margin, held_out.bias + margin),
    )


def _failures(
    errors: Floats, covered: Mask, weights: Floats, groups: Indices, promise: Promise | None, level: float
) -> tuple[str, ...]:
    """Which of bias, error and coverage fail, with the chance `level` that any does for units like the pilot's.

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
    failed = {
        name for name, fails in zip(p_values, holm(list(p_values.values()), level), strict=True) if fails
    }
    return tuple(name for name in ("bias", "error", "coverage") if name in failed)
