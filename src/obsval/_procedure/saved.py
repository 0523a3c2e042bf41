"""The saved form of a fitted protocol: JSON with a format version. A release opens every earlier format."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from obsval import __version__
from obsval._calibration.finish import Finish
from obsval._calibration.intervals import Margins
from obsval._calibration.likening import Likening
from obsval._calibration.predictor import Member, Predictor, Specialist
from obsval._calibration.simulating import Curves, Examples
from obsval._calibration.warp import Warp
from obsval._errors import InputError
from obsval._files import PathLike
from obsval._model import (
    Action,
    Average,
    Channels,
    Function,
    Grid,
    Protocol,
    RecordFunction,
    Scope,
    Target,
)
from obsval._notation.averages import parse_average
from obsval._notation.protocols import Timeline
from obsval._notation.targets import parse_target
from obsval._notation.times import TimeAxis
from obsval._options.reading import Layout
from obsval._pilot.setup import Sampling, Setup
from obsval._pilot.weights import Weights
from obsval._procedure.covariates import Covariate
from obsval._procedure.fitted import FittedProtocol
from obsval._procedure.promise import Likeness, Promise
from obsval._procedure.tape import pooled

FORMAT = 2
_MAX_BYTES = 1 << 30
_FUNCTION_POINTS = 4001

Vector = list[float]
Matrix = list[list[float]]


class _Strict(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Action(_Strict):
    label: str
    start: float
    end: float | None
    repeats: int
    noise: float
    cost: float
    place: str | None = None


class _Grid(_Strict):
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


class _Member(_Strict):
    scale: Literal["raw", "target"] | Warp
    reading_slopes: Matrix
    reading_covariance: Matrix
    cross: Matrix
    slopes: Matrix
    variances: Vector
    weights: Vector | None


class _Simulating(_Strict):
    """`draws` of curves and their readings, or else a `table` of readings and their target."""

    model: _Member
    draws: Matrix | None = None
    freedom: float = Field(default=3, gt=2)
    table: Matrix | None = None

    def build(self) -> Curves | Examples:
        model = Member(**_arrays(self.model))
        return (
            Curves(model, np.array(self.draws), self.freedom)
            if self.table is None
            else Examples(model, np.array(self.table))
        )


class _Predictor(_Strict):
    members: list[_Member | _Simulating] = Field(min_length=1)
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
            one.build() if isinstance(one, _Simulating) else Member(**_arrays(one)) for one in self.members
        )
        specialists = tuple(
            Specialist(one.column, one.value, one.share, one.predictor.build(target))
            for one in self.specialists
        )
        return Predictor(target, members, **_arrays(self, "members", "specialists"), specialists=specialists)


class _Specialist(_Strict):
    column: int = Field(ge=0)
    value: float
    share: float
    predictor: _Predictor


class _Margins(_Strict):
    estimates: Vector = Field(min_length=1)
    widths: Vector
    scale: Literal["plain", "log", "binary"] = "plain"


class _Format1(_Strict):
    """The fields that its migration reads."""

    target: str
    layout: dict[str, Any]
    grid: _Grid
    function: Vector | None
    predictor: _Predictor

    @model_validator(mode="after")
    def _target_fits(self) -> Self:
        """It has no digest of its target, so only a change of kind shows. One threshold passes for another."""
        if self.function is not None:
            fits = self.target.startswith("function:")
        else:
            is_share = parse_average(self.target).is_share  # the only targets that there were
            members = [
                one for one in self.predictor.members if isinstance(one, _Member) and one.weights is None
            ]
            levels = [level for one in members for row in one.slopes[:1] for level in row]
            # Ridge regression is not kept within 0 to 1, but its level is the pilot's mean.
            seems_share = self.predictor.is_share or all(-1 <= level <= 2 for level in levels)
            fits = (
                (seems_share or bool(self.layout.get("outcome"))) if is_share else not self.predictor.is_share
            )
        if not fits:
            raise ValueError("its predictor was fitted for another target")
        return self


class _Weights(_Strict):
    changes: Vector
    heights: Vector


class _Likeness(_Strict):
    mean: Vector
    sd: Vector
    error: Vector


class _Likening(_Strict):
    quantiles: Matrix
    onto: Matrix


class _Estimate(_Strict):
    """What is saved for each target."""

    target: str
    fitted_for: str  # a digest of the target, as the predictor is wrong for any other
    signal_range: tuple[float, float]
    function: Vector | None  # a Python function of one value, at even steps over the signal's range
    predictor: _Predictor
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

    def build(self, protocol: Protocol, setup: Setup, covariates: tuple[Covariate, ...]) -> FittedProtocol:
        timeline, is_weighted = setup.timeline, setup.weights is not None
        target: Target
        if self.function is not None:
            steps = np.linspace(*self.signal_range, len(self.function))
            g = Function(self.target, partial(np.interp, xp=steps, fp=self.function), is_rough=True)
            target = Average(self.target, Scope(timeline.grid), g, is_weighted)
        elif self.target.startswith("function:"):
            target = RecordFunction(self.target, Scope(timeline.grid), None)
        else:
            target = parse_target(self.target, timeline, is_weighted, setup.layout.min_coverage)
        predictor = self.predictor.build(pooled(target) if setup.layout.reading == "record" else target)
        likeness = None if self.likeness is None else Likeness(**_arrays(self.likeness))
        margins = Margins(**_arrays(self.margins))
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
            None if self.likening is None else Likening(**_arrays(self.likening)),
        )


class _File(_Strict):
    format: Literal[2]
    obsval: str
    name: str
    actions: list[_Action] = Field(min_length=1)
    axis: TimeAxis
    layout: dict[str, Any]
    sampling: Sampling
    weights: _Weights | None
    covariates: list[Covariate]
    grid: _Grid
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
        if any(one.fitted_for != _digest(one.target) for one in self.targets):
            raise ValueError("its predictor was fitted for another target")
        grid, slack = self.grid, (self.grid.end - self.grid.start) / p
        if not (slack > 0 and (np.diff(grid.times) > 0).all() and min(grid.weights) >= 0 < max(grid.weights)):
            raise ValueError("its grid is no grid")
        if any(
            not grid.start - slack <= max(one.start, one.end or one.start)
            or min(one.start, one.end or one.start) > grid.end + slack
            for one in self.actions
        ):
            raise ValueError("a reading lies outside its period")
        return self


def dumps(fitted: FittedProtocol) -> str:
    setup = fitted.setup
    fields = {
        "format": FORMAT,
        "obsval": __version__,
        "name": fitted.protocol.name,
        "actions": [{"label": fitted.timeline.label(one), **asdict(one)} for one in fitted.protocol.actions],
        "axis": asdict(fitted.timeline.axis),
        "layout": setup.layout.given(Layout),
        "sampling": asdict(setup.sampling),
        "weights": setup.weights and asdict(setup.weights),
        "covariates": [asdict(covariate) for covariate in fitted.covariates],
        "grid": asdict(fitted.timeline.grid),
        "targets": [_estimate_fields(one) for one in (fitted, *fitted.others)],
    }
    plain = json.dumps(fields, default=lambda array: array.tolist())
    return _File.model_validate_json(plain).model_dump_json(indent=1) + "\n"


def _estimate_fields(fitted: FittedProtocol) -> dict[str, Any]:
    target, needs_plain = fitted.target, fitted.finish.on_plain or fitted.setup.layout.reading == "record"
    if needs_plain and (
        isinstance(target, RecordFunction)
        or (isinstance(target.g, Function) and fitted.setup.layout.reading == "record")
    ):
        raise InputError(
            f"The estimate of {target.name} needs the function itself, and a saved file holds no code. "
            "Pass this result to predict, or leave out `predictor='plain'` and `reading='record'`."
        )
    assert fitted.margins is not None
    return {
        "target": target.name,
        "fitted_for": _digest(target.name),
        "signal_range": fitted.signal_range,
        "function": target.g(np.linspace(*fitted.signal_range, _FUNCTION_POINTS))
        if isinstance(target.g, Function)
        else None,
        "predictor": _predictor_fields(fitted.predictor),
        "finish": asdict(fitted.finish),
        "is_exact": fitted.is_exact,
        "margins": asdict(fitted.margins),
        "promise": fitted.promise and asdict(fitted.promise),
        "likening": fitted.likening and asdict(fitted.likening),
        "likeness": fitted.likeness and asdict(fitted.likeness),
    }


def _digest(target: str) -> str:
    return hashlib.sha256(ascii(target).encode()).hexdigest()[:16]


def _predictor_fields(predictor: Predictor) -> dict[str, Any]:
    specialists = [
        vars(one) | {"predictor": _predictor_fields(one.predictor)} for one in predictor.specialists
    ]
    return vars(predictor) | {
        "target": None,
        "members": list(map(asdict, predictor.members)),
        "specialists": specialists,
    }


def load(path: PathLike) -> FittedProtocol:
    saved = _parse(Path(path))
    try:
        layout = Layout(**saved.layout)
    except TypeError as error:
        raise InputError(f"The saved protocol's layout is damaged: {error}. Save it again.") from error
    weights = None if saved.weights is None else Weights(**_arrays(saved.weights))
    setup = Setup(Timeline(Grid(**_arrays(saved.grid)), saved.axis), layout, saved.sampling, weights)
    protocol = Protocol(
        saved.name, tuple(Action(**one.model_dump(exclude={"label"})) for one in saved.actions)
    )
    first, *others = (one.build(protocol, setup, tuple(saved.covariates)) for one in saved.targets)
    return replace(first, others=tuple(others))


def _arrays(model: BaseModel, *skipped: str) -> dict[str, Any]:
    return {
        name: np.array(value) if isinstance(value, list) else value
        for name, value in model
        if name not in skipped
    }


def _parse(path: Path) -> _File:
    fix = "Give a file that `save()` of design or compare wrote."
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is far too large to be a saved protocol. {fix}")
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot open the saved protocol {path}: {error.strerror}. {fix}") from error
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is not a saved protocol: it is not JSON. {fix}") from error
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path} has format {version}, from a later release of obsval. Upgrade obsval to open it."
        )
    try:
        return _File.model_validate(_from_format_1(content) if version == 1 else content)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(
            f"{path} is not a saved protocol, or is damaged ({where}: {first['msg']}). {fix}"
        ) from error


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has one target and no promise. It keeps the sampling among the options, and weights only on the grid."""
    old = _Format1.model_validate(content)
    sampling = {name: old.layout.pop(name, None) for name in ("reach", "samples", "usual_step")}
    grid, weights = Grid(**_arrays(old.grid)), None
    if grid.size > 1 and grid.weights.shape == grid.times.shape:
        apart = np.diff(grid.times)
        steps = np.minimum(np.append(apart, apart[-1]), np.append(apart[0], apart))
        halves = (np.append(apart, 0) + np.append(0, apart)) / 2
        # Weights that are just each time's step, or its part of a trapezoid, come from the records themselves.
        if not any(np.allclose(grid.weights, own / own.sum()) for own in (steps, halves)):
            steps = halves if grid.end == grid.times[-1] else steps
            weights = {
                name: list(part)
                for name, part in asdict(Weights.per_time(grid, grid.weights / steps)).items()
            }
    return content | {
        "format": 2,
        "layout": old.layout,
        "sampling": sampling,
        "weights": weights,
        "targets": [content | {"fitted_for": _digest(old.target)}],
    }
