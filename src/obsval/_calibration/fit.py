"""From a sample to the model that values protocols and predicts the target."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from obsval._calibration.likening import Likening
from obsval._calibration.link import Link, Regression, fit_link, fit_regression
from obsval._calibration.objectives import (
    bayes_objective,
    best_linear,
    detection_in_pilot,
    linear_objective,
    simulated_objective,
)
from obsval._calibration.sample import Sample, observed_mean, regress, scatter
from obsval._calibration.signal import Estimator, Signal
from obsval._calibration.subgroups import subgroups
from obsval._calibration.warp import Scale, fit_warp
from obsval._errors import InputError
from obsval._model import (
    Affine,
    Average,
    Event,
    Floats,
    Function,
    Grid,
    Mean,
    Objective,
    State,
    Target,
    TimeAverage,
    Worth,
    as_read,
    reciprocal,
)

if TYPE_CHECKING:
    from obsval._calibration.learners import Learner


@dataclass(frozen=True, eq=False)
class Settings:
    """`target` is the target as the model sees it: a function of the signal on the grid."""

    target: Target
    estimator: Estimator
    learner: "Learner"
    pilot_noise: float = 0.0
    has_outcome: bool = False
    seeks_detection: bool = False
    seed: int = 0
    keeps_records: bool = False

    @property
    def g(self) -> TimeAverage:
        return self.target.g if self.target.form else Mean()

    @property
    def weights(self) -> Floats:
        return self.target.form.weights if self.target.form else self.target.scope.support

    @property
    def grid(self) -> Grid:
        return self.target.scope.grid


@dataclass(frozen=True, eq=False)
class Calibration:
    """`signals` holds the raw scale first; `regression` is set where the target is linear in it."""

    settings: Settings
    sample: Sample
    objective: Worth
    signals: dict[Scale, Signal]
    link: Link
    regression: Regression | None
    subgroups: tuple["Subgroup", ...] = ()
    likening: Likening | None = None  # what the readings go through before the signals describe them

    @cached_property
    def worth(self) -> Worth:
        """The objective as a search sees it: with a row for each reading, and what is alongside known."""
        grid = self.settings.grid
        return (
            as_read(self.objective, grid, np.isnan(self.sample.values).mean(axis=0) < 0.5)
            if grid.channels
            else self.objective
        )


@dataclass(frozen=True, eq=False)
class Subgroup:
    """The units whose covariate in `column` has this value, with a model of their own."""

    column: int
    value: float
    share: float
    calibration: Calibration


def calibrate(sample: Sample, settings: Settings) -> Calibration:
    grid, form = settings.grid, settings.target.form
    channels, is_linear = grid.channels, settings.learner.is_linear or (form and isinstance(form.g, Mean))
    if is_linear or len(channels.signals) + len(channels.alongside) + bool(channels.places) < 2:
        return _with_subgroups(sample, settings)
    likening = Likening.fit(
        sample.values, channels.mix(None) if channels.places else settings.target.scope.mix
    )
    likened = replace(sample, values=likening(sample.values, np.arange(grid.width) // grid.size))
    return replace(_with_subgroups(likened, settings), sample=sample, likening=likening)


def _with_subgroups(sample: Sample, settings: Settings) -> Calibration:
    if isinstance(settings.target, Average):
        settings = replace(
            settings,
            target=replace(settings.target, function=_within_range(settings.target.function, sample.values)),
        )
    pooled, parts = _calibrate(sample, settings), []
    if settings.estimator.refines and settings.learner.blends:
        for column, value, share in subgroups(pooled.signals["raw"].residuals, sample):
            side = sample.take(np.flatnonzero(sample.covariates[:, column] == value))
            with suppress(InputError):  # a side whose target never varies is left to the pooled model
                parts.append(Subgroup(column, value, share, _calibrate(side, settings)))
    return replace(pooled, subgroups=tuple(parts))


def _calibrate(sample: Sample, settings: Settings) -> Calibration:
    target, estimator, learner = settings.g, settings.estimator, settings.learner
    transformed = target(sample.values)
    is_figure = settings.target.form is None
    loading = settings.weights * _slopes(sample, transformed)
    raw = estimator.fit(sample.values, sample, settings.pilot_noise, loading)
    signals: dict[Scale, Signal] = {"raw": raw}

    if settings.target.is_certain(sample.targets):
        always = Regression(np.eye(len(raw.slopes))[0], np.zeros(len(loading)), 0.0)
        return Calibration(
            settings, sample, detection_in_pilot(sample, settings.target, raw), signals, Link(), always
        )
    link = fit_link(_on_grid(sample, settings, transformed, raw), sample)
    if settings.keeps_records and not settings.has_outcome:
        link = replace(link, unexplained=0.0)  # what the summaries miss of the target, the kept records hold
    regression = _regression(sample, settings, raw, link)
    if isinstance(settings.target, Event) and isinstance(settings.target.g, State):
        return Calibration(
            settings, sample, detection_in_pilot(sample, settings.target, raw), signals, link, regression
        )
    if regression is not None and not learner.is_plain:
        return Calibration(
            settings, sample, linear_objective(sample, raw, regression), signals, link, regression
        )

    warp = (
        fit_warp(sample.values)
        if estimator.refines and not learner.is_linear and not isinstance(target, State)
        else None
    )
    if warp is not None:
        warped = warp(sample.values)
        noise = settings.pilot_noise * np.nanvar(warped) / np.nanvar(sample.values)
        signals[warp] = estimator.fit(warped, sample, float(noise), loading)
    if is_figure or learner.is_plain:
        objective = simulated_objective(
            sample, settings, raw, None if warp is None else (warp, signals[warp]), link
        )
        return Calibration(settings, sample, objective, signals, link, regression)
    if estimator.refines and learner.blends:
        signals["target"] = estimator.fit(transformed, sample, 0.0, settings.weights)
    exact = bayes_objective(
        sample,
        target,
        settings.weights,
        signals["raw"],
        None if warp is None else (warp, signals[warp]),
        link,
    )
    if learner.is_linear:
        regression = best_linear(exact, raw, link)
        exact = exact.linearised()
    return Calibration(settings, sample, exact, signals, link, regression)


def known_calibration(sample: Sample, settings: Settings, objective: Worth, marginals: Affine) -> Calibration:
    """An assumed Gaussian model in the place of a fitted one; the sample is drawn from it."""
    covariance = objective.correlation * np.outer(marginals.sd, marginals.sd)
    raw, regression = Signal(marginals.mean[None], covariance, 0.0, sample.values - marginals.mean, 0.0), None
    if isinstance(objective, Objective) and (isinstance(settings.g, Mean) or settings.learner.is_linear):
        regression = best_linear(objective, raw, Link())
    elif settings.learner.is_linear:
        regression = fit_regression(raw.residuals, settings.weights, sample)
    return Calibration(settings, sample, objective, {"raw": raw}, Link(), regression)


def _within_range(target: TimeAverage, readings: Floats) -> TimeAverage:
    """A user's function, such as a logarithm, need not be defined where the signal never goes."""
    if not isinstance(target, Function):
        return target
    clipped = partial(_clipped, target, np.nanmin(readings), np.nanmax(readings))
    return replace(target, function=clipped, is_rough=True)


def _clipped(target: TimeAverage, low: Any, high: Any, values: Any) -> Floats:
    return target(np.clip(values, low, high))


def _on_grid(sample: Sample, settings: Settings, transformed: Floats, raw: Signal) -> Floats:
    """Each unit's target from the grid alone; NaN where it has no reading that counts."""
    if settings.target.form is None:
        return settings.target.of_paths(
            np.where(np.isnan(sample.values), sample.design @ raw.slopes + raw.residuals, sample.values)
        )
    total = np.zeros(len(transformed))
    for sign in (1, -1):
        if (weights := np.maximum(sign * settings.weights, 0)).any():
            is_read = ~np.isnan(transformed) @ weights > 0
            total += np.where(is_read, sign * weights.sum() * observed_mean(transformed.T, weights), np.nan)
    return total


def _slopes(sample: Sample, transformed: Floats) -> Floats:
    """The slope of g(X_j) on X_j at each time."""
    centred = sample.values - observed_mean(sample.values, sample.weights)
    cross, variance = (observed_mean(centred * other, sample.weights) for other in (transformed, centred))
    return cross * reciprocal(variance)


def _regression(sample: Sample, settings: Settings, raw: Signal, link: Link) -> Regression | None:
    """The target as a linear function of the signal, where that describes it best."""
    variance = float(np.cov(sample.targets, aweights=sample.weights))
    if not settings.estimator.refines and isinstance(settings.g, State):
        return _sample_regression(sample, raw)
    if settings.target.form is None and (settings.learner.is_linear or isinstance(settings.target.g, State)):
        return fit_regression(raw.residuals, settings.weights, sample)
    if settings.has_outcome:
        free = fit_regression(raw.residuals, settings.weights, sample)
        if free.error < 0.9 * link.unexplained * variance:
            return free
    if settings.target.form is None or not isinstance(settings.g, Mean):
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
