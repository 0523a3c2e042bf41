"""What every format of a saved protocol holds: the readings, how to read new units, and each target's name."""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, model_validator

from obsval._data.setup import Sampling, Setup
from obsval._data.weights import Weights
from obsval._errors import InputError
from obsval._model import (
    RULES,
    Action,
    Average,
    Channels,
    Floats,
    Function,
    Grid,
    Protocol,
    RecordFunction,
    Target,
)
from obsval._model.paced import PacedAction, observation_of, pace_of
from obsval._notation.protocols import Timeline
from obsval._notation.scopes import Scopes
from obsval._notation.targets import target_in
from obsval._notation.times import TimeAxis
from obsval._options.reading import Layout
from obsval._protocol.covariates import Covariate
from obsval._protocol.intervals import ConformalIntervals
from obsval._protocol.promise import Promise
from obsval._protocol.usual import UsualReadings

_LISTED = 64  # a longer array is written as bytes, at half the size


def _read_array(given: Any) -> Floats:
    try:
        if isinstance(given, dict):
            kind = np.dtype({"float64": "<f8", "float32": "<f4"}[given["type"]])
            array = np.frombuffer(base64.b64decode(given["base64"]), kind).reshape(given["shape"])
        else:
            array = given if isinstance(given, np.ndarray) else np.array(given, dtype=float)
    except (KeyError, TypeError) as error:
        raise ValueError("an array of numbers is expected") from error
    if not array.ndim or not np.isfinite(array).all():
        raise ValueError("an array of finite numbers is expected")
    return array


def _write_array(array: Floats) -> Any:
    if array.size <= _LISTED:
        return array.tolist()
    content = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return {"type": array.dtype.name, "shape": array.shape, "base64": base64.b64encode(content).decode()}


Array = Annotated[Any, PlainValidator(_read_array), PlainSerializer(_write_array)]
if TYPE_CHECKING:
    OptionalArray = Any
else:
    OptionalArray = Array | None
# Each array with the shape that it must have.
Shapes = Iterator[tuple[Any, tuple[int, ...]]]


class Strict(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, from_attributes=True)


class SavedPace(Strict):
    signal: str
    count: int = Field(ge=1)
    every: float = Field(gt=0)
    gap: float = Field(ge=0)
    barred: tuple[int, ...]


class SavedAction(Strict):
    label: str
    start: float
    end: float | None
    repeats: int
    noise: float
    cost: float
    place: str | None = None
    pace: SavedPace | None = None

    def build(self) -> Action:
        fields = self.model_dump(exclude={"label", "pace"})
        return Action(**fields) if self.pace is None else PacedAction(**fields, **dict(self.pace))


class SavedGrid(Strict):
    times: Array
    weights: Array
    start: float
    end: float
    cyclic: bool
    binned: bool
    is_view: bool = False
    record_step: float = 0.0
    channels: Channels = Channels()
    rule: Literal["even", "periodic", "step", "equal", "trapezoid", "log-down"] = "even"
    recorded: tuple[tuple[float, float], ...] = ()
    sampled: tuple[float, float] | None = None

    def build(self) -> Grid:
        fields: dict[str, Any] = dict(self) | {"rule": RULES[self.rule]}
        return Grid(**fields)

    @model_validator(mode="after")
    def _is_a_grid(self) -> Self:
        has_weights = self.times.ndim == 1 and self.times.size and self.weights.shape == self.times.shape
        if not (has_weights and self.end > self.start and (np.diff(self.times) > 0).all()):
            raise ValueError("its grid is no grid")
        if not self.weights.min() >= 0 < self.weights.max():
            raise ValueError("its grid is no grid")
        return self


class SavedWeights(Strict):
    changes: Array
    heights: Array


class SavedIntervals(Strict):
    estimates: Array
    widths: Array
    scale: Literal["plain", "log", "binary"] = "plain"

    def build(self) -> ConformalIntervals:
        return ConformalIntervals(**dict(self))

    @model_validator(mode="after")
    def _has_widths(self) -> Self:
        if not (
            self.widths.shape == (max(self.estimates.size, 1),) == self.estimates.shape
            and self.widths.min() >= 0
        ):
            raise ValueError("its intervals need widths of 0 or more, one for each estimate")
        return self


class SavedUsual(Strict):
    mean: Array
    sd: Array
    error: Array
    fences: Array | None = None
    alongside: Array | None = None

    def build(self) -> UsualReadings:
        return UsualReadings(**dict(self))

    def shapes(self, paid: int) -> Shapes:
        yield from ((one, (2 * paid + 1,)) for one in (self.mean, self.sd, self.error))
        if self.fences is not None:
            yield self.fences, (2, paid + 1)


class SavedTarget(Strict):
    target: str
    fitted_for: str  # see digest
    signal_range: tuple[float, float]
    function: Array | None  # a Python function of one value, at even steps over the signal's range
    is_exact: bool = False
    promise: Promise | None = None

    def parsed(self, scopes: Scopes) -> Target:
        if self.function is not None:
            steps = np.linspace(*self.signal_range, self.function.size)
            g = Function(self.target, partial(np.interp, xp=steps, fp=self.function.ravel()), is_rough=True)
            return Average(self.target, scopes.whole, g, scopes.is_weighted)
        if self.target.startswith("function:"):
            return RecordFunction(self.target, scopes.whole, None)
        return target_in(scopes, self.target)


class SavedProtocol(Strict):
    """All but the format's number and its predictors."""

    obsval: str
    name: str
    actions: list[SavedAction] = Field(min_length=1)
    axis: TimeAxis
    layout: dict[str, Any]
    sampling: Sampling
    weights: SavedWeights | None
    covariates: list[Covariate]
    grid: SavedGrid

    @staticmethod
    def fields_of(protocol: Protocol, setup: Setup, covariates: Sequence[Covariate]) -> dict[str, Any]:
        timeline = setup.timeline
        return {
            "name": protocol.name,
            "actions": [
                {"label": timeline.label(one), **asdict(one), "pace": pace_of([one])}
                for one in protocol.actions
            ],
            "axis": timeline.axis,
            "layout": setup.layout.given(Layout),
            "sampling": setup.sampling,
            "weights": setup.weights,
            "covariates": list(covariates),
            "grid": {name: getattr(timeline.grid, name) for name in SavedGrid.model_fields}
            | {"rule": timeline.grid.rule.name},
        }

    @property
    def protocol(self) -> Protocol:
        return Protocol(self.name, tuple(one.build() for one in self.actions))

    def setup(self) -> Setup:
        try:
            layout = Layout(**self.layout)
        except TypeError as error:
            raise InputError(f"The saved protocol's layout is damaged: {error}. Save it again.") from error
        weights = None if self.weights is None else Weights(**dict(self.weights))
        return Setup(Timeline(self.grid.build(), self.axis), layout, self.sampling, weights)

    @property
    def paid(self) -> int:
        return observation_of(self.grid.build(), self.protocol.actions).paid

    @property
    def sizes(self) -> tuple[int, int, int]:
        """How many numbers, covariate columns and coordinates there are."""
        channels = self.grid.channels
        times = self.grid.times.size
        columns = sum(len(covariate.columns) for covariate in self.covariates)
        return self.paid + times * len(channels.alongside), columns, times * max(len(channels), 1)

    def check_predictors(self, shapes: Shapes, shares: Iterable[tuple[SavedTarget, Floats]]) -> None:
        """That they suit the readings, and were fitted for them. `shares` are each target's predictor's."""
        if any(np.shape(values) != shape for values, shape in shapes):
            raise ValueError("its predictor does not match its readings")
        readings = [one.model_dump() for one in self.actions]
        if any(one.fitted_for != digest(one.target, readings, own) for one, own in shares):
            raise ValueError("its predictor was fitted for another target or other times, or was edited")

    @model_validator(mode="after")
    def _readings_fit(self) -> Self:
        grid = self.grid
        slack = (grid.end - grid.start) / grid.times.size
        for pace in (one.pace for one in self.actions if one.pace is not None):
            has_times = all(0 <= index < grid.times.size for index in pace.barred)
            if len(self.actions) > 1 or pace.signal not in grid.channels.alongside or not has_times:
                raise ValueError("its pace does not suit its signals and times")
        for one in self.actions:
            ends = (one.start, one.end or one.start)
            if one.place not in (grid.channels.places or [None]):
                raise ValueError("a reading is at an unknown place")
            if max(ends) < grid.start - slack or min(ends) > grid.end + slack:
                raise ValueError("a reading lies outside its period")
        if self.weights is not None and self.weights.heights.shape != (self.weights.changes.size + 1,):
            raise ValueError("its weights do not match their times")
        if self.axis.unit_seconds is not None and self.axis.unit_seconds <= 0:
            raise ValueError("its unit of time is no length")
        return self


def digest(target: str, readings: Iterable[dict[str, Any]], shares: Iterable[float]) -> str:
    """Of what an edit by hand would put out of step with the predictor."""
    times = [(float(one["start"]), one["end"] and float(one["end"]), one.get("place")) for one in readings]
    return hashlib.sha256(ascii((target, times, list(map(float, shares)))).encode()).hexdigest()[:16]
