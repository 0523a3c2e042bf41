"""Whether new data contradict what a protocol promised."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from obsval._model import Floats, Indices, Mask
from obsval._protocol.fitted import CalibratedEstimate
from obsval._protocol.promise import Promise
from obsval._protocol.training import Readings
from obsval._resampling.scores import Scorer, Statistic, holm, mean_error, mean_statistic
from obsval._results.check import TargetCheck

NOMINAL = 0.95


def judge(
    fitted: CalibratedEstimate, readings: Readings, scorer: Scorer, few_dates: int | None, level: float
) -> TargetCheck:
    """`few_dates` is their number, where the units move together over too few to judge by their own spread."""
    truths = scorer.targets
    estimates, low, high = fitted.predict_interval(readings)
    rounding = 1e-9 * np.ptp(truths)
    covered = (low - rounding <= truths) & (truths <= high + rounding)
    held_out = scorer.held_out(
        estimates[None], scorer.calls(estimates[None], fitted.target.of_figures(readings.plain)[None])
    )
    errors = np.where(np.abs(estimates - truths) > rounding, estimates - truths, 0.0)
    bias_interval = mean_statistic(errors, scorer.weights, scorer.groups).interval
    relative_bias_interval = None
    promise = fitted.promise
    promised_bias = fitted.promised_bias
    if promise is not None and fitted.is_relative and truths.min() > 0:
        errors = errors / truths
        relative_bias_interval = mean_statistic(errors, scorer.weights, scorer.groups).interval
        promise = promise.in_shares()
        promised_bias = promise.bias
    if promise is not None and few_dates:
        promise = _over_few_dates(promise, few_dates)
    p_values = _p_values(errors, covered, scorer.weights, scorer.groups, promise, promised_bias)
    if (decision := held_out.decision) is not None and (wrong := decision.wrong_if_decided) is not None:
        allowed = 1 - decision.certainty
        error = math.sqrt(allowed * (1 - allowed) / min(wrong.units, scorer.groups.max() + 1))
        p_values["decisions"] = NormalDist().cdf((allowed - wrong.share) / error)
    is_failed = holm(list(p_values.values()), level)
    return TargetCheck(
        fitted=fitted,
        truths=truths,
        held_out=held_out,
        coverage=float(np.average(covered, weights=scorer.weights)),
        failures=tuple(name for name, fails in zip(p_values, is_failed, strict=True) if fails),
        bias_interval=bias_interval,
        relative_bias_interval=relative_bias_interval,
    )


def _over_few_dates(promise: Promise, dates: int) -> Promise:
    """One period's squared error varies as a χ² with one degree of freedom, and it may miss every interval at once."""
    shared = min(promise.date_error / promise.rmse, 1) ** 2
    return replace(
        promise,
        bias_error=math.hypot(promise.bias_error, promise.date_error / math.sqrt(dates)),
        mse_error=math.hypot(promise.mse_error, math.sqrt(2 / dates) * shared),
        coverage_error=math.hypot(promise.coverage_error, math.sqrt(NOMINAL * (1 - NOMINAL) / dates)),
    )


def _p_values(
    errors: Floats,
    covered: Mask,
    weights: Floats,
    groups: Indices,
    promise: Promise | None,
    bias: float | None,
) -> dict[str, float]:
    """Of the bias, the error and the coverage, as far as they were promised, for units like the pilot's.

    Each test allows for the sampling error of the pilot too, which would otherwise fail every protocol on enough data.
    """
    shares = weights / weights.sum()
    count = len(np.unique(groups))
    pilot = promise or Promise(0.0, 0.0)

    def two_sided(shortfall: float, own_error: float, pilot_error: float) -> float:
        # A pilot that happened to hold no extreme unit understates its own uncertainty. The new units show that.
        if pilot.groups:
            pilot_error = max(pilot_error, own_error * math.sqrt(count / pilot.groups))
        freedom = min(count, pilot.groups or count) - 1
        return Statistic(shortfall, math.hypot(max(own_error, 1e-300), pilot_error), freedom).p_value

    def one_sided(shortfall: float, own_error: float, pilot_error: float) -> float:
        return two_sided(shortfall, own_error, pilot_error) / 2 if shortfall > 0 else 1.0

    p_values = {}
    if bias is not None:
        # A bias between the promised one and none is no failure.
        observed = float(shares @ errors)
        beyond = observed - float(np.clip(observed, min(bias, 0), max(bias, 0)))
        p_values["bias"] = two_sided(beyond, mean_error(errors, weights, groups), pilot.bias_error)
    if promise is not None and (squared := float(shares @ errors**2)) > 0:
        excess = math.log(squared / max(promise.rmse**2, 1e-300))
        p_values["error"] = one_sided(
            excess, mean_error(errors**2, weights, groups) / squared, promise.mse_error
        )
    binomial = math.sqrt(NOMINAL * (1 - NOMINAL) * float(shares @ shares))
    coverage_error = max(mean_error(covered.astype(float), weights, groups), binomial)
    p_values["coverage"] = one_sided(NOMINAL - float(shares @ covered), coverage_error, pilot.coverage_error)
    return p_values
