"""The present format: the processes, and for each target how its estimate is made from them and was calibrated."""

from dataclasses import asdict, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from obsval import __version__
from obsval._errors import InputError
from obsval._model import Function, Process, Target, Transform
from obsval._model.gauge import Gauge
from obsval._model.paced import observation_of
from obsval._notation.scopes import Scopes
from obsval._protocol.fitted import CalibratedEstimate, Estimate, FittedProtocol
from obsval._protocol.link import Regression
from obsval._protocol.members import AnyComponent, Component
from obsval._protocol.predictor import Predictor, Specialist
from obsval._protocol.probability import PlainAnswer, Probability
from obsval._protocol.recalibration import Recalibration
from obsval._protocol.saved.dependent import SavedDependent, gauge_shapes
from obsval._protocol.saved.fields import (
    Array,
    OptionalArray,
    SavedIntervals,
    SavedProtocol,
    SavedTarget,
    SavedUsual,
    Shapes,
    Strict,
    digest,
)
from obsval._protocol.saved.packing import PackedCovariance, WholeCovariance, pack

_FUNCTION_POINTS = 4001
# For all the covariances and the vectors beside them. As text they take a third more, and a file stays under 2 MB.
_MOST_BYTES = 1_250_000
_VECTORS = 4  # about so many go with each process


class _Process(Strict):
    slopes: Array
    covariance: WholeCovariance | PackedCovariance
    transform: Transform
    stretch: Array | None
    noise: float = Field(ge=0)

    def build(self, times: int) -> Process:
        fields: dict[str, Any] = dict(self) | {"covariance": self.covariance.build(times)}
        return Process(**fields)

    def shapes(self, q: int, size: int, times: int) -> Shapes:
        yield self.slopes, (1 + q, size)
        yield range(self.covariance.size), (size,)
        if self.stretch is not None or self.transform.channels:
            yield self.stretch, (size,)
            yield range(len(self.transform.channels) * self.transform.times), (size,)
            yield range(self.transform.times), (times,)


class _Regression(Strict):
    slopes: Array
    loading: Array


class _Component(Strict):
    kind: Literal["linear", "pointwise", "readings", "series", "simulation", "examples", "answers"]
    process: NonNegativeInt  # its place in the file's list
    regression: _Regression | None
    table: OptionalArray
    seed: NonNegativeInt

    def build(self, processes: list[Process]) -> Component:
        regression = None if self.regression is None else Regression(**dict(self.regression), error=0.0)
        return Component(self.kind, processes[self.process], regression, self.table, self.seed)


class _Predictor(Strict):
    components: list[Annotated[_Component | SavedDependent, Field(discriminator="kind")]] = Field(
        min_length=1
    )
    shares: Array
    offset: float
    is_share: bool
    usual_covariates: Array
    explained: float
    specialists: list["_Specialist"]

    def build(self, target: Target, processes: list[Process]) -> Predictor:
        """Without its members."""
        fields: dict[str, Any] = dict(self) | {
            "components": tuple(one.build(processes) for one in self.components),
            "specialists": tuple(
                Specialist(one.column, one.value, one.share, one.predictor.build(target, processes))
                for one in self.specialists
            ),
        }
        return Predictor(target=target, members=(), **fields)

    def shapes(self, file: "Format3") -> Shapes:
        d, q, width = file.sizes
        yield self.shares, (len(self.components),)
        yield self.usual_covariates, (q,)
        for one in self.components:
            if isinstance(one, SavedDependent):
                yield from one.shapes(file.grid, q)
                continue
            if one.process >= len(file.processes):
                raise ValueError("its predictor names a process that it does not hold")
            size = d + 1 if one.kind == "readings" else width
            yield from file.processes[one.process].shapes(q, size, file.grid.times.size)
            if one.regression or one.kind in ("linear", "pointwise"):
                yield one.regression and one.regression.slopes, (1 + q,)
                yield one.regression and one.regression.loading, (width,)
            if one.table is not None or one.kind in ("examples", "answers"):
                yield one.table, (np.size(one.table) // (d + 1), d + 1)
        for specialist in self.specialists:
            yield self.usual_covariates[specialist.column : specialist.column + 1], (1,)
            yield from specialist.predictor.shapes(file)


class _Specialist(Strict):
    column: NonNegativeInt
    value: float
    share: float
    predictor: _Predictor


def _of_no_kind(content: Any) -> Any:
    """A damaged probability must not pass for the plain line whose fields it shares."""
    if isinstance(content, dict) and "kind" in content:
        raise ValueError(f"its {content['kind']} is incomplete")
    return content


class _Target(SavedTarget):
    ranges: Array | None = None  # see Target.kept_ranges
    equation: str | None = None  # a published one, which gives the estimates where it can
    noise: Array
    predictor: _Predictor
    recalibration: Probability | PlainAnswer | Annotated[Recalibration, BeforeValidator(_of_no_kind)]
    intervals: SavedIntervals
    usual: SavedUsual
    gauges: tuple[Gauge, ...] = ()


class Format3(SavedProtocol):
    format: Literal[3]
    targets: list[_Target] = Field(min_length=1)
    processes: list[_Process]

    @model_validator(mode="after")
    def _predictors_fit(self) -> Self:
        compared = len(observation_of(self.grid.build(), self.protocol.actions).comparable_readings)

        def shapes() -> Shapes:
            for one in self.targets:
                yield one.noise, (self.sizes[0],)
                yield from one.usual.shapes(compared)
                if one.usual.alongside is not None:
                    yield one.usual.alongside, (2, len(self.grid.channels.alongside))
                yield from gauge_shapes(one.gauges, self.grid)
                yield from one.predictor.shapes(self)

        self.check_predictors(shapes(), ((one, one.predictor.shares) for one in self.targets))
        return self

    def build(self) -> FittedProtocol:
        setup = self.setup()
        grid = setup.timeline.grid
        observation = observation_of(grid, self.protocol.actions)
        processes = [one.build(grid.size) for one in self.processes]
        scopes = Scopes(setup.timeline, setup.weights is not None, setup.layout.at_start)
        targets = []
        for one in self.targets:
            target = one.parsed(scopes)
            modelled = target.of_summaries if setup.layout.reading == "record" else target
            if one.ranges is not None:
                modelled = modelled.in_ranges(one.ranges.reshape(2, grid.width // grid.size))
            modelled = one.recalibration.estimated(modelled)
            predictor = one.predictor.build(modelled, processes).observing(observation, one.noise)
            estimate = Estimate(
                target,
                observation,
                one.noise,
                predictor,
                one.recalibration,
                one.signal_range,
                one.is_exact,
                setup.layout.outcome,
            )
            if one.equation is not None:
                estimate = self._with_equation(estimate, one.equation, scopes)
            targets.append(
                CalibratedEstimate(
                    estimate, one.intervals.build(), one.promise, one.usual.build(), gauges=one.gauges
                )
            )
        setup = replace(setup, has_span=all(one.target.has_span for one in targets))
        return FittedProtocol(self.protocol, setup, tuple(self.covariates), tuple(targets))

    def _with_equation(self, refit: Estimate, text: str, scopes: Scopes) -> Estimate:
        from obsval._protocol.published import PublishedEquation, as_published  # most files need no parser

        actions = PublishedEquation.parse(text, scopes, self.covariates).actions(scopes, 0.0)
        if text != self.name or list(map(scopes.timeline.label, actions)) != [
            one.label for one in self.actions
        ]:
            raise InputError(
                "The saved equation was edited, so its intervals no longer hold. Compare and save it again."
            )
        return as_published(refit, actions)

    @classmethod
    def of(cls, fitted: FittedProtocol) -> "Format3":
        processes = _saved_processes(fitted)
        targets = [_target_fields(one.without_code or one, fitted, list(processes)) for one in fitted.targets]
        header = cls.fields_of(fitted.protocol, fitted.setup, fitted.covariates)
        rest = {"format": 3, "obsval": __version__, "targets": targets, "processes": list(processes.values())}
        return cls.model_validate(header | rest)


def as_stored(fitted: FittedProtocol) -> FittedProtocol:
    """With the covariances that its file would hold, so that both give the same estimates."""
    stored = {
        process: saved.build(fitted.timeline.grid.size) for process, saved in _saved_processes(fitted).items()
    }
    estimates = (one.estimate for one in fitted.targets)
    return fitted.with_estimates(
        [
            replace(one, predictor=one.predictor.observing(one.observation, one.noise, stored.__getitem__))
            for one in estimates
        ]
    )


def _saved_processes(fitted: FittedProtocol) -> dict[Process, _Process]:
    distinct = dict.fromkeys(
        process for one in fitted.targets for process in one.estimate.predictor.processes
    )
    read = np.flatnonzero(fitted.observation.paid_rows.any(axis=0))
    saved = {}
    for process in distinct:
        room = _MOST_BYTES // len(distinct) - 8 * (process.slopes.size + _VECTORS * process.size)
        covariance = pack(process.covariance, fitted.timeline.grid.size, read[read < process.size], room)
        fields = {name: getattr(process, name) for name in _Process.model_fields}
        saved[process] = _Process.model_validate(fields | {"covariance": covariance})
    return saved


def _target_fields(
    calibrated: CalibratedEstimate, fitted: FittedProtocol, processes: list[Process]
) -> dict[str, Any]:
    estimate = calibrated.estimate
    target = estimate.target
    is_function = isinstance(target.g, Function)
    if estimate.needs_code or (
        fitted.setup.layout.reading == "record" and (is_function or target.needs_code)
    ):
        raise InputError(
            f"The estimate of {target.name} needs the function itself, and a saved file holds no code. "
            "Pass this result to predict, or leave out `predictor='plain'` and `reading='record'`."
        )
    return {
        "target": target.name,
        "fitted_for": digest(target.name, map(asdict, fitted.protocol.actions), estimate.predictor.shares),
        "signal_range": estimate.signal_range,
        "function": target.g(np.linspace(*estimate.signal_range, _FUNCTION_POINTS)) if is_function else None,
        "ranges": estimate.predictor.target.kept_ranges,
        "is_exact": estimate.is_exact,
        "promise": calibrated.promise,
        "equation": estimate.published,
        "noise": estimate.noise,
        "predictor": _predictor_fields(estimate.predictor, processes),
        "recalibration": estimate.recalibration,
        "intervals": calibrated.intervals,
        "usual": calibrated.usual,
        "gauges": calibrated.gauges,
    }


def _predictor_fields(predictor: Predictor, processes: list[Process]) -> dict[str, Any]:
    return vars(predictor) | {
        "components": [_component_fields(one, processes) for one in predictor.components],
        "specialists": [
            vars(one) | {"predictor": _predictor_fields(one.predictor, processes)}
            for one in predictor.specialists
        ],
    }


def _component_fields(component: AnyComponent, processes: list[Process]) -> dict[str, Any]:
    """A joint process is named by its place in the file's list."""
    fields = vars(component) | {"kind": component.kind}
    for process in component.processes:
        fields["process"] = processes.index(process)
    return fields
