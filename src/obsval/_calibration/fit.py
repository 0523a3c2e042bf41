"""From a sample to the model that values protocols and predicts the target."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from obsval._calibration.link import Link, Regression, fit_link, fit_regression
from obsval._calibration.objectives import bayes_objective, best_linear, linear_objective
from obsval._calibration.sample import Sample, observed_mean, regress, scatter
from obsval._calibration.signal import Estimator, Signal
from obsval._calibration.subgroups import subgroups
from obsval._calibration.warp import Warp, fit_warp
from obsval._errors import InputError
from obsval._model import Floats, Function, Mean, Objective, State, TimeAverage, reciprocal

if TYPE_CHECKING:
    from obsval._calibration.learners import Learner

# The signal as it was read, made nearly Gaussian, or turned into the target's own g(X).
Scale = Literal["raw", "target"] | Warp


@dataclass(frozen=True, eq=False)
class Settings:
    target: TimeAverage
    weights: Floats  # ω
    estimator: Estimator
    learner: "Learner"
    pilot_noise: float = 0.0
    has_outcome: bool = False


@dataclass(frozen=True, eq=False)
class Calibration:
    """`signals` holds the raw scale first; `regression` is set where the target is linear in it."""

    settings: Settings
    sample: Sample
    objective: Objective
    signals: dict[Scale, Signal]
    link: Link
    regression: Regression | None
    subgroups: tuple["Subgroup", ...] = ()


@dataclass(frozen=True, eq=False)
class Subgroup:
    """The units whose covariate in `column` has this value, with a model of their own."""

    column: int
    value: float
    share: float
    calibration: Calibration


def on_scale(scale: Scale, target: TimeAverage, values: Floats) -> Floats:
    return scale(values) if isinstance(scale, Warp) else target(values) if scale == "target" else values


def calibrate(sample: Sample, settings: Settings) -> Calibration:
    settings = replace(settings, target=_within_range(settings.target, sample.values))
    pooled, parts = _calibrate(sample, settings), []
    if settings.estimator.refines and settings.learner.blends:
        for column, value, share in subgroups(pooled.signals["raw"].residuals, sample):
            side = sample.take(np.flatnonzero(sample.covariates[:, column] == value))
            with suppress(InputError):  # a side whose target never varies is left to the pooled model
                parts.append(Subgroup(column, value, share, _calibrate(side, settings)))
    return replace(pooled, subgroups=tuple(parts))


def _calibrate(sample: Sample, settings: Settings) -> Calibration:
    target, estimator, learner = settings.target, settings.estimator, settings.learner
    transformed = target(sample.values)
    link = fit_link(observed_mean(transformed.T, settings.weights) + _nan_if_unread(sample, settings), sample)
    loading = settings.weights * _slopes(sample, transformed)
    raw = estimator.fit(sample.values, sample, settings.pilot_noise, loading)
    signals: dict[Scale, Signal] = {"raw": raw}

    regression = _regression(sample, settings, raw, link)
    if regression is not None:
        return Calibration(
            settings, sample, linear_objective(sample, raw, regression), signals, link, regression
        )

    warp = fit_warp(sample.values) if estimator.refines and not learner.is_linear else None
    if warp is not None:
        warped = warp(sample.values)
        noise = settings.pilot_noise * np.nanvar(warped) / np.nanvar(sample.values)
        signals[warp] = estimator.fit(warped, sample, float(noise), loading)
    if estimator.refines and learner.blends:
        signals["target"] = estimator.fit(transformed, sample, 0.0, settings.weights)
    objective = bayes_objective(
        sample,
        target,
        settings.weights,
        signals["raw"],
        None if warp is None else (warp, signals[warp]),
        link,
    )
    if learner.is_linear:
        regression = best_linear(objective, raw, link)
        objective = objective.linearised()
    return Calibration(settings, sample, objective, signals, link, regression)


def known_calibration(sample: Sample, settings: Settings, objective: Objective, mean: Floats) -> Calibration:
    """An assumed Gaussian model in the place of a fitted one; the sample is drawn from it."""
    covariance = objective.correlation * np.outer(objective.sd, objective.sd)
    raw = Signal(mean[None], covariance, 0.0, sample.values - mean, 0.0)
    is_linear = isinstance(settings.target, Mean) or settings.learner.is_linear
    regression = best_linear(objective, raw, Link()) if is_linear else None
    return Calibration(settings, sample, objective, {"raw": raw}, Link(), regression)


def _within_range(target: TimeAverage, readings: Floats) -> TimeAverage:
    """A user's function, such as a logarithm, need not be defined where the signal never goes."""
    if not isinstance(target, Function):
        return target
    clipped = partial(_clipped, target, np.nanmin(readings), np.nanmax(readings))
    return replace(target, function=clipped, is_rough=True)


def _clipped(target: TimeAverage, low: Any, high: Any, values: Any) -> Floats:
    return target(np.clip(values, low, high))


def _nan_if_unread(sample: Sample, settings: Settings) -> Floats:
    return np.where(~np.isnan(sample.values) @ settings.weights > 0, 0.0, np.nan)


def _slopes(sample: Sample, transformed: Floats) -> Floats:
    """The slope of g(X_j) on X_j at each time."""
    centred = sample.values - observed_mean(sample.values, sample.weights)
    cross, variance = (observed_mean(centred * other, sample.weights) for other in (transformed, centred))
    return cross * reciprocal(variance)


def _regression(sample: Sample, settings: Settings, raw: Signal, link: Link) -> Regression | None:
    """The target as a linear function of the signal, where that describes it best."""
    variance = float(np.cov(sample.targets, aweights=sample.weights))
    if not settings.estimator.refines and isinstance(settings.target, State):
        return _sample_regression(sample, raw)
    if settings.has_outcome:
        free = fit_regression(raw.residuals, settings.weights, sample)
        if free.error < 0.9 * link.unexplained * variance:
            return free
    if not isinstance(settings.target, Mean):
        return None
    slopes = link.slope * raw.slopes @ settings.weights
    slopes[0] += link.offset
    # An outcome with no slope at all would give a search nothing to rank.
    return Regression(slopes, (link.slope or 1e-9) * settings.weights, link.unexplained * variance)


def _sample_regression(sample: Sample, raw: Signal) -> Regression:
    """The paper's choice for states: the sample covariance of each time with the exact target."""
    slopes = regress(sample.design, sample.targets, sample.weights)
    joint = scatter(np.column_stack([raw.residuals, sample.targets - sample.design @ slopes]), sample.weights)
    loading = np.linalg.lstsq(raw.covariance, joint[-1, :-1], rcond=1e-12)[0]
    return Regression(slopes, loading, max(float(joint[-1, -1] - loading @ joint[-1, :-1]), 0.0))
