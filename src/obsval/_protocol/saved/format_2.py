"""Format 2, which holds no process: only its joint law with the protocol's own readings, for each member."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from obsval._model import BoxCox, Conditional, Floats, Indices, Observation, Target, Transform
from obsval._protocol.fitted import CalibratedEstimate, Estimate, FittedProtocol
from obsval._protocol.members import (
    ExampleMember,
    LinearMember,
    Member,
    PointwiseMember,
    SeriesMember,
    SimulatedMember,
)
from obsval._protocol.predictor import Predictor, Specialist
from obsval._protocol.recalibration import Recalibration
from obsval._protocol.saved.fields import (
    Array,
    OptionalArray,
    SavedIntervals,
    SavedProtocol,
    SavedTarget,
    SavedUsual,
    Shapes,
    Strict,
)
from obsval._protocol.saved.former import FormerScopes, as_saved, outdated


class SavedLaw(Strict):
    """With `weights`, the hidden values are the whole record. Without, the one hidden value is the estimate."""

    scale: Literal["raw", "target"] | BoxCox
    reading_slopes: Array
    reading_covariance: Array
    cross: Array
    slopes: Array
    variances: Array
    weights: OptionalArray

    def parts(self, target: Target) -> tuple[Conditional, Callable[[Floats], Floats], Transform]:
        grid = target.scope.grid
        law = Conditional(
            self.reading_slopes, self.reading_covariance, self.cross, self.slopes, self.variances
        )
        power = self.scale if isinstance(self.scale, BoxCox) else None
        transform = Transform((power,) * (grid.width // grid.size), grid.size)
        return law, target.g if self.scale == "target" else transform, transform

    def build(self, target: Target) -> Member:
        law, to_scale, transform = self.parts(target)
        if self.weights is not None:
            return SeriesMember(law, to_scale, transform, self.weights)
        return (LinearMember if self.scale == "raw" else PointwiseMember)(law, to_scale)

    def shapes(self, d: int, q: int, width: int) -> Shapes:
        hidden = 1 if self.weights is None else width
        yield self.reading_slopes, (1 + q, d)
        yield self.reading_covariance, (d, d)
        yield self.cross, (d, hidden)
        yield self.slopes, (1 + q, hidden)
        yield self.variances, (hidden,)
        if self.weights is not None:
            yield self.weights, (width,)


@dataclass(frozen=True, eq=False, kw_only=True)
class _ScaledMember(SimulatedMember):
    """Each unit has a scale of its own, which follows Student's t with this `freedom`, and which its readings update."""

    freedom: float

    def _scaled(self, unknown: Floats, scores: Floats) -> Floats:
        squares = (self.freedom - 2 + (scores**2).sum(axis=1)) / (self.freedom - 2 + scores.shape[1])
        return np.sqrt(squares)[:, None, None] * unknown


class _Simulating(Strict):
    """`draws` of curves and their readings, or else a `table` of readings and their target."""

    model: SavedLaw
    draws: OptionalArray = None
    freedom: float = Field(default=3, gt=2)
    table: OptionalArray = None

    def build(self, target: Target) -> Member:
        law, to_scale, transform = self.model.parts(target)
        if self.table is not None:
            return ExampleMember(law, to_scale, transform, self.model.weights, self.table)
        return _ScaledMember(law, to_scale, transform, self.model.weights, self.draws, freedom=self.freedom)

    def shapes(self, d: int, q: int, width: int) -> Shapes:
        rows, columns = (self.draws, width + d) if self.table is None else (self.table, d + 1)
        yield rows, (max(np.size(rows) // columns, 1), columns)
        yield self.model.weights, (width,)
        yield from self.model.shapes(d, q, width)


class SavedPredictor(Strict):
    members: list[SavedLaw | _Simulating] = Field(min_length=1)
    shares: Array
    offset: float
    is_share: bool
    usual_covariates: Array
    explained: float
    specialists: list["_FormerSpecialist"]

    def build(self, target: Target) -> Predictor:
        fields: dict[str, Any] = dict(self) | {
            "members": tuple(one.build(target) for one in self.members),
            "specialists": tuple(
                Specialist(one.column, one.value, one.share, one.predictor.build(target))
                for one in self.specialists
            ),
        }
        return Predictor(target=target, components=(), **fields)

    def shapes(self, d: int, q: int, width: int) -> Shapes:
        yield self.shares, (len(self.members),)
        yield self.usual_covariates, (q,)
        for member in self.members:
            yield from member.shapes(d, q, width)
        for specialist in self.specialists:
            yield self.usual_covariates[specialist.column : specialist.column + 1], (1,)
            yield from specialist.predictor.shapes(d, q, width)


class _FormerSpecialist(Strict):
    column: NonNegativeInt
    value: float
    share: float
    predictor: SavedPredictor


class _QuantileMap(Strict):
    """Each channel's quantiles, and those of the target's own signal that they are mapped onto."""

    quantiles: Array
    onto: Array

    def __call__(self, values: Floats, channels: Indices) -> Floats:
        mapped = values.copy()
        for channel in np.flatnonzero((self.quantiles != self.onto).any(axis=1)):
            knots, tie = np.unique(self.quantiles[channel], return_inverse=True)
            own = values[:, channels == channel]
            moved = np.interp(own, knots, np.bincount(tie, self.onto[channel]) / np.bincount(tie))
            mapped[:, channels == channel] = np.where(np.isnan(own), np.nan, moved)
        return mapped


@dataclass(frozen=True, eq=False, kw_only=True)
class _MappedPredictor(Predictor):
    """Its members take the readings after a quantile map."""

    mapping: Callable[[Floats], Floats]

    def predict(self, readings: Floats, covariates: Floats) -> Floats:
        return super().predict(self.mapping(readings), covariates)

    def equation(self) -> None:
        return None


class _FormerTarget(SavedTarget):
    predictor: SavedPredictor
    finish: Recalibration = Recalibration()
    margins: SavedIntervals
    likeness: SavedUsual | None = None
    likening: _QuantileMap | None = None


class Format2(SavedProtocol):
    format: Literal[2]
    targets: list[_FormerTarget] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _with_rule(cls, content: Any) -> Any:
        """It only says whether the trapezoid rule holds."""
        if (
            isinstance(content, dict)
            and isinstance(grid := content.get("grid"), dict)
            and grid.get("trapezoid")
        ):
            return content | {"grid": grid | {"rule": "trapezoid"}}
        return content

    @model_validator(mode="after")
    def _predictors_fit(self) -> Self:
        def shapes() -> Shapes:
            for one in self.targets:
                yield from one.predictor.shapes(*self.sizes)
                yield from one.likeness.shapes(self.paid) if one.likeness else ()
                for _, rows in one.likening or ():
                    yield rows, (len(self.grid.channels), one.likening.onto.shape[-1] if one.likening else 0)

        self.check_predictors(shapes(), ((one, one.predictor.shares) for one in self.targets))
        return self

    def build(self) -> FittedProtocol:
        setup = self.setup()
        observation = Observation(setup.timeline.grid, self.protocol.actions)
        scopes = FormerScopes(setup.timeline, setup.weights is not None, setup.layout.at_start)
        targets = []
        for one in self.targets:
            target = as_saved(one.parsed(scopes))
            predictor = one.predictor.build(
                target.of_summaries if setup.layout.reading == "record" else target
            )
            if one.likening is not None:
                mapping = partial(one.likening, channels=observation.channels)
                predictor = _MappedPredictor(**vars(predictor), mapping=mapping)
            noise = observation.with_alongside(observation.errors)
            estimate = Estimate(
                target,
                observation,
                noise,
                predictor,
                one.finish,
                one.signal_range,
                one.is_exact,
                setup.layout.outcome,
            )
            usual = None if one.likeness is None else one.likeness.build()
            targets.append(CalibratedEstimate(estimate, one.margins.build(), one.promise, usual))
        parsed = [one.target for one in targets]
        setup = replace(setup, has_span=all(one.has_span for one in parsed), outdated=outdated(parsed, setup))
        return FittedProtocol(self.protocol, setup, tuple(self.covariates), tuple(targets))
