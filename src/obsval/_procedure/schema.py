"""The fields of a saved protocol in the present format, their checks, and the objects that they stand for."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, model_validator

from obsval._calibration.finish import Finish
from obsval._calibration.intervals import Margins
from obsval._calibration.likening import Likening
from obsval._calibration.predictor import Member, Predictor, Specialist
from obsval._calibration.simulating import Curves, Examples
from obsval._calibration.warp import Warp
from obsval._model import (
    RULES,
    Average,
    Channels,
    Function,
    Grid,
    Protocol,
    RecordFunction,
    Target,
)
from obsval._notation.scopes import Scopes
from obsval._notation.targets import target_in
from obsval._notation.times import TimeAxis
from obsval._pilot.setup import Sampling, Setup
from obsval._procedure.covariates import Covariate
from obsval._procedure.fitted import FittedProtocol
from obsval._procedure.former import as_saved
from obsval._procedure.promise import Likeness, Promise
from obsval._procedure.tape import pooled

Vector = list[float]
Matrix = list[list[float]]


class Strict(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class SavedAction(Strict):
    label: str
    start: float
    end: float | None
    repeats: int
    noise: float
    cost: float
    place: str | None = None


class SavedGrid(Strict):
    times: Vector = Field(min_length=1)
    weights: Vector
    start: float
    end: float
    cyclic: bool
    binned: bool
    is_view: bool = False
    record_step: float = 0.0
    trapezoid: bool = False
    channels: Channels = Channels()
    # A file without a rule is from a release whose spans and areas were others.
    rule: Literal["even", "periodic", "step", "equal", "trapezoid", "log-down"] | None = None
    recorded: tuple[tuple[float, float], ...] = ()
    sampled: tuple[float, float] | None = None

    @staticmethod
    def fields_of(grid: Grid, is_former: bool) -> dict[str, Any]:
        return asdict(grid) | {"trapezoid": grid.trapezoid, "rule": None if is_former else grid.rule.name}

    def build(self) -> Grid:
        rule = RULES[self.rule or ("trapezoid" if self.trapezoid else "even")]
        return Grid(**arrays_of(self, "trapezoid", "rule"), rule=rule)


class SavedMember(Strict):
    scale: Literal["raw", "target"] | Warp
    reading_slopes: Matrix
    reading_covariance: Matrix
    cross: Matrix
    slopes: Matrix
    variances: Vector
    weights: Vector | None


class _Simulating(Strict):
    """`draws` of curves and their readings, or else a `table` of readings and their target."""

    model: SavedMember
    draws: Matrix | None = None
    freedom: float = Field(default=3, gt=2)
    table: Matrix | None = None

    def build(self) -> Curves | Examples:
        model = Member(**arrays_of(self.model))
        return (
            Curves(model, np.array(self.draws), self.freedom)
            if self.table is None
            else Examples(model, np.array(self.table))
        )


class SavedPredictor(Strict):
    members: list[SavedMember | _Simulating] = Field(min_length=1)
    shares: Vector
    offset: float
    is_share: bool
    usual_covariates: Vector
    explained: float
    specialists: list["_Specialist"]

    def shapes(self, d: int, q: int, p: int) -> Iterator[tuple[Any, tuple[int, ...]]]:
        """Each array with the shape that d readings, q covariate columns and p times call for."""
        yield from ((self.shares, (len(self.members),)), (self.usual_covariates, (q,)))
        for one in self.members:
            if isinstance(one, _Simulating):
                rows, width = (one.draws or [], p + d) if one.table is None else (one.table, d + 1)
                yield rows, (max(len(rows), 1), width)
            member = one.model if isinstance(one, _Simulating) else one
            k = 1 if member.weights is None else p
            yield from ((member.reading_slopes, (1 + q, d)), (member.reading_covariance, (d, d)))
            yield from ((member.cross, (d, k)), (member.slopes, (1 + q, k)), (member.variances, (k,)))
            yield member.weights or [0.0], (k,)
        for specialist in self.specialists:
            yield self.usual_covariates[specialist.column : specialist.column + 1], (1,)
            yield from specialist.predictor.shapes(d, q, p)

    def build(self, target: Target) -> Predictor:
        members = tuple(
            one.build() if isinstance(one, _Simulating) else Member(**arrays_of(one)) for one in self.members
        )
        specialists = tuple(
            Specialist(one.column, one.value, one.share, one.predictor.build(target))
            for one in self.specialists
        )
        return Predictor(
            target, members, **arrays_of(self, "members", "specialists"), specialists=specialists
        )


class _Specialist(Strict):
    column: int = Field(ge=0)
    value: float
    share: float
    predictor: SavedPredictor


class _Margins(Strict):
    estimates: Vector = Field(min_length=1)
    widths: list[NonNegativeFloat]
    scale: Literal["plain", "log", "binary"] = "plain"


class _Weights(Strict):
    changes: Vector
    heights: Vector


class _Likeness(Strict):
    mean: Vector
    sd: Vector
    error: Vector


class _Likening(Strict):
    quantiles: Matrix
    onto: Matrix


class _Estimate(Strict):
    """What is saved for each target."""

    target: str
    fitted_for: str  # see digest
    signal_range: tuple[float, float]
    function: Vector | None  # a Python function of one value, at even steps over the signal's range
    predictor: SavedPredictor
    finish: Finish = Finish()
    is_exact: bool = False
    margins: _Margins
    promise: Promise | None = None
    likeness: _Likeness | None = None
    likening: _Likening | None = None

    def shapes(self, paid: int, d: int, q: int, p: int) -> Iterator[tuple[Any, tuple[int, ...]]]:
        yield self.margins.widths, (len(self.margins.estimates),)
        yield from ((values, (2 * paid + 1,)) for _, values in self.likeness or ())
        yield from self.predictor.shapes(d, q, p)

    def target_in(self, scopes: Scopes) -> Target:
        if self.function is not None:
            steps = np.linspace(*self.signal_range, len(self.function))
            g = Function(self.target, partial(np.interp, xp=steps, fp=self.function), is_rough=True)
            return Average(self.target, scopes.whole, g, scopes.is_weighted)
        if self.target.startswith("function:"):
            return RecordFunction(self.target, scopes.whole, None)
        return as_saved(target_in(scopes, self.target), scopes)

    def build(
        self, target: Target, protocol: Protocol, setup: Setup, covariates: tuple[Covariate, ...]
    ) -> FittedProtocol:
        predictor = self.predictor.build(pooled(target) if setup.layout.reading == "record" else target)
        likeness = None if self.likeness is None else Likeness(**arrays_of(self.likeness))
        margins = Margins(**arrays_of(self.margins))
        return FittedProtocol(
            protocol,
            setup,
            target,
            predictor,
            covariates,
            self.signal_range,
            self.finish,
            self.is_exact,
            margins,
            self.promise,
            likeness,
            None if self.likening is None else Likening(**arrays_of(self.likening)),
        )


class SavedFile(Strict):
    format: Literal[2]
    obsval: str
    name: str
    actions: list[SavedAction] = Field(min_length=1)
    axis: TimeAxis
    layout: dict[str, Any]
    sampling: Sampling
    weights: _Weights | None
    covariates: list[Covariate]
    grid: SavedGrid
    targets: list[_Estimate] = Field(min_length=1)

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        d, q, p = (
            len(self.actions),
            sum(len(covariate.columns) for covariate in self.covariates),
            len(self.grid.times),
        )
        channels = self.grid.channels
        if any(one.place not in (channels.places or [None]) for one in self.actions):
            raise ValueError("a reading is at an unknown place")
        paid = d * max(len(channels.signals), 1)
        sizes = paid, paid + p * len(channels.alongside), q, p * max(len(channels), 1)
        expected = [
            (self.grid.weights, (p,)),
            *(pair for one in self.targets for pair in one.shapes(*sizes)),
            *(
                (rows, (len(channels), len(one.likening.onto[0])))
                for one in self.targets
                if one.likening
                for _, rows in one.likening
            ),
        ]
        if self.weights is not None:
            expected.append((self.weights.heights, (len(self.weights.changes) + 1,)))
        if any(np.shape(values) != shape for values, shape in expected):
            raise ValueError("its predictor does not match its readings")
        grid, slack = self.grid, (self.grid.end - self.grid.start) / p
        if not (slack > 0 and (np.diff(grid.times) > 0).all() and min(grid.weights) >= 0 < max(grid.weights)):
            raise ValueError("its grid is no grid")
        if any(
            not grid.start - slack <= max(one.start, one.end or one.start)
            or min(one.start, one.end or one.start) > grid.end + slack
            for one in self.actions
        ):
            raise ValueError("a reading lies outside its period")
        readings = [one.model_dump() for one in self.actions]
        if any(one.fitted_for != digest(one.target, readings, one.predictor.shares) for one in self.targets):
            raise ValueError("its predictor was fitted for another target or other times, or was edited")
        if self.axis.unit_seconds is not None and self.axis.unit_seconds <= 0:
            raise ValueError("its unit of time is no length")
        return self


def digest(target: str, readings: Iterable[dict[str, Any]], shares: Iterable[float]) -> str:
    """Of what an edit by hand would put out of step with the predictor."""
    times = [(float(one["start"]), one["end"] and float(one["end"]), one.get("place")) for one in readings]
    return hashlib.sha256(ascii((target, times, list(map(float, shares)))).encode()).hexdigest()[:16]


def arrays_of(model: BaseModel, *skipped: str) -> dict[str, Any]:
    return {
        name: np.array(value) if isinstance(value, list) else value
        for name, value in model
        if name not in skipped
    }
