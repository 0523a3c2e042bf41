"""The one place that asks what kind a target is: it chooses the method, and tunes it on the training units."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from obsval._errors import InputError
from obsval._estimation.units import observed_mean
from obsval._model import Decision, Floats, LinearlySimulated, PlainlySimulated, Process, Target, reciprocal
from obsval._protocol import recalibration
from obsval._protocol.alignment import alignment
from obsval._protocol.deciding import OF_OUTCOMES, Deciding
from obsval._protocol.dependence import known_alongside, method_with_alongside
from obsval._protocol.events import detection_in_pilot
from obsval._protocol.link import Link, Regression, fit_link, fit_regression, on_grid, sample_regression
from obsval._protocol.members import pointwise
from obsval._protocol.methods import (
    BestLinear,
    ByExample,
    Episodic,
    LinearMethod,
    Method,
    Paired,
    Ridge,
    SeriesMethod,
    SideMethod,
    SimulationMethod,
)

if TYPE_CHECKING:
    from obsval._estimation.signal_fit import SignalFit


@dataclass(frozen=True)
class Settings:
    predictor: str = "auto"  # the option
    seed: int = 0
    has_outcome: bool = False  # the true values were measured apart, and may follow the signal in another way
    keeps_records: bool = False  # what the grid's summaries miss of the target, the readings still hold


def known_method(target: Target, process: Process, settings: Settings, draws: int) -> Method:
    """Under a process that is taken as true, which needs no blend to hedge it. `draws` is for a simulation."""
    simulation = _simulation(target)(target=target, processes=(process,), seed=settings.seed, draws=draws)
    if isinstance(target, Decision) and target.figure is not target:
        deciding = Deciding.of(target, known_method(target.figure, process, settings, draws), simulation)
        return deciding.plainly() if settings.predictor == "plain" else deciding
    method: Method
    if target.form is None:
        method = simulation
        if settings.predictor == "linear":
            return _as_asked(replace(simulation, valued_by=LinearlySimulated), simulation, "ridge")
    elif settings.predictor == "linear" or (target.is_linear and process.transform.is_identity):
        method = BestLinear(target=target, processes=(process,), link=Link(target.offset))
    else:
        method = SeriesMethod(target=target, processes=(process,), link=Link(target.offset))
    return _as_asked(method, simulation, settings.predictor)


def fitted_method(target: Target, fit: "SignalFit", truths: Floats, settings: Settings) -> Method:
    """For a target of the fit's signal, whose figure's true values for its units are `truths`."""
    if isinstance(target, Decision) and target.figure is not target:
        return _deciding(target.within(fit.values), fit, truths, settings)
    target = target.within(fit.values)

    def joint(some: "SignalFit", own: Floats) -> Method:
        return _Tuning(target, some, own, settings).method()

    if settings.predictor == "auto" and not (fit.is_papers or settings.has_outcome):
        method = method_with_alongside(target, fit, truths, joint, settings.seed)
    else:
        method = joint(fit, truths)
    sides = []
    for side in fit.sides if settings.predictor == "auto" and method.processes else ():
        with suppress(InputError):  # a side whose target never varies is left to the pooled model
            own = _Tuning(method.target, side.fit, truths[side.members], settings).method()
            _ = own.objective.variance
            sides.append(SideMethod(side.column, side.value, side.share, side.members, own))
    return replace(method, sides=tuple(sides))


def _deciding(decision: Decision, fit: "SignalFit", figures: Floats, settings: Settings) -> Method:
    estimating = fitted_method(decision.figure, fit, figures, settings)
    simulating = replace(
        _Tuning(decision.figure, fit, figures, settings).simulation(), alongside=estimating.alongside
    )
    cut = OF_OUTCOMES if settings.has_outcome else decision.cut
    share_of_yes = float(np.clip(fit.units.shares @ cut.answers(figures), 0.01, 0.99))
    deciding = Deciding.of(decision, estimating, simulating, share_of_yes, cut)
    return deciding.plainly(cut) if settings.predictor == "plain" else deciding


class _Tuning:
    def __init__(self, target: Target, fit: "SignalFit", truths: Floats, settings: Settings) -> None:
        self.target = target
        self.fit = fit
        self.truths = truths
        self.settings = settings
        self.loading = target.loading * self._slopes()
        self.raw = fit.process(self.loading)
        filled = fit.units.design @ self.raw.slopes + fit.residuals
        self.link = fit_link(on_grid(target, fit.values, filled), truths, fit.units)
        if settings.keeps_records and not settings.has_outcome:
            self.link = replace(self.link, unexplained=0.0)

    def method(self) -> Method:
        fit = self.fit
        predictor = self.settings.predictor
        alongside = known_alongside(fit)
        method = replace(self._own_method(), recalibrator=self._recalibrator(), alongside=alongside)
        if predictor != "plain" or isinstance(method, Episodic):
            return _as_asked(method, method, predictor)
        return _as_asked(method, replace(self.simulation(), alongside=alongside), predictor)

    def _own_method(self) -> Method:
        target = self.target
        fit = self.fit
        raw = self.raw
        if target.is_certain(self.truths):
            always = Regression(np.eye(len(raw.slopes))[0], np.zeros(raw.size), 0.0)
            return self._episodic(always)
        if (regression := self._regression()) is not None:
            if target.is_of_states and target.is_detectable:
                return self._episodic(regression)
            return LinearMethod(target=target, processes=(raw,), regression=regression)
        if target.form is None:
            return self.simulation()
        if self.settings.predictor == "linear":
            return BestLinear(target=target, processes=(raw,), link=self.link, shift=self._shift(raw))
        processes = self._processes()
        series = SeriesMethod(
            target=target, processes=processes, link=self.link, shift=self._shift(processes[-1])
        )
        if self.settings.predictor != "auto" or fit.is_papers:
            return series
        own_scale = fit.of(pointwise(target, fit.values, target.own_coordinates))
        return replace(series, blends=True, pointwise=own_scale.process(target.loading))

    def _episodic(self, regression: Regression) -> Episodic:
        examples = detection_in_pilot(self.target, self.raw, self.fit.values, self.truths, self.fit.units)
        return Episodic(target=self.target, processes=(self.raw,), regression=regression, examples=examples)

    def simulation(self) -> SimulationMethod:
        processes = self._processes()
        return _simulation(self.target)(
            target=self.target,
            processes=processes,
            link=self.link,
            shift=self._shift(processes[-1]),
            blends=self.settings.predictor == "auto",
            seed=self.settings.seed,
        )

    def _regression(self) -> Regression | None:
        """The target as a linear function of the signal, where that describes it best."""
        target = self.target
        fit = self.fit
        truths = self.truths
        variance = float(np.cov(truths, aweights=fit.units.weights))
        if target.is_of_states and target.form is not None and fit.is_papers:
            return sample_regression(self.raw, fit.residuals, truths, fit.units)
        if target.form is None and (target.is_of_states or self.settings.predictor == "linear"):
            return fit_regression(fit.residuals, target.loading, truths, fit.units)
        if self.settings.has_outcome:
            free = fit_regression(fit.residuals, target.loading, truths, fit.units)
            if free.error < 0.9 * self.link.unexplained * variance:
                return free
        return self.link.regression(self.raw, target.loading, variance) if target.is_linear else None

    def _recalibrator(self) -> recalibration.Recalibrator:
        target = self.target
        if target.is_of_states and target.is_detectable:
            return partial(recalibration.of_event, has_slope=False)
        if self.settings.predictor != "auto":
            return recalibration.as_modelled
        if target.is_detectable:
            return recalibration.of_event
        if target.is_yes_or_no(self.truths):
            return recalibration.of_answer
        if target.needs_code:
            return recalibration.of_function
        if target.form is None and not target.grows_with_time:
            return recalibration.of_figure
        if self.settings.has_outcome and self.fit.units.has_few_dates:
            return recalibration.of_outcome
        return recalibration.of_area if target.grows_with_time else recalibration.of_average

    def _processes(self) -> tuple[Process, ...]:
        transformed = None if self.target.is_of_states else self.fit.transformed_process(self.loading)
        return (self.raw,) if transformed is None else (self.raw, transformed)

    def _shift(self, process: Process) -> Floats | float:
        if self.fit.is_papers:
            return 0.0
        return alignment(self.target, process.marginals(), self.fit.values, self.fit.units)

    def _slopes(self) -> Floats | float:
        """The slope of g(X_j) on X_j at each time."""
        if self.target.form is None or self.target.is_linear:
            return 1.0
        values = self.fit.values
        weights = self.fit.units.weights
        centred = values - observed_mean(values, weights)
        cross = observed_mean(centred * self.target.g(values), weights)
        return cross * reciprocal(observed_mean(centred**2, weights))


def _simulation(target: Target) -> type[SimulationMethod]:
    return ByExample if target.needs_code else SimulationMethod


def _as_asked(method: Method, plainly: Method, predictor: str) -> Method:
    """With the predictor that the user named in place of the method's own. `plainly` can value a plain estimate."""
    if predictor == "ridge":
        recalibrator = method.recalibrator
        return Ridge(
            target=method.target, processes=method.processes, recalibrator=recalibrator, valuing=method
        )
    if predictor != "plain":
        return method
    return Paired(
        target=method.target,
        processes=plainly.processes,
        link=method.link,
        recalibrator=recalibration.as_read,
        valuing=replace(plainly, valued_by=PlainlySimulated)
        if isinstance(plainly, SimulationMethod)
        else plainly,
        estimating=method,
    )
