"""The saved form of a fitted protocol: JSON with a format version. A release opens every earlier format."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from obsval import __version__
from obsval._calibration.intervals import Margins
from obsval._calibration.predictor import Member, Predictor, Specialist
from obsval._calibration.warp import Warp
from obsval._errors import InputError
from obsval._files import PathLike
from obsval._model import Action, Function, Grid, Protocol, TimeAverage
from obsval._notation.protocols import Timeline
from obsval._notation.targets import parse_target
from obsval._notation.times import TimeAxis
from obsval._options.reading import Layout
from obsval._pilot.setup import Sampling, Setup
from obsval._pilot.weights import Weights
from obsval._procedure.covariates import Covariate
from obsval._procedure.fitted import FittedProtocol
from obsval._procedure.promise import Likeness, Promise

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


class _Grid(_Strict):
    times: Vector = Field(min_length=1)
    weights: Vector
    start: float
    end: float
    cyclic: bool
    binned: bool


class _Member(_Strict):
    scale: Literal["raw", "target"] | Warp
    reading_slopes: Matrix
    reading_covariance: Matrix
    cross: Matrix
    slopes: Matrix
    variances: Vector
    weights: Vector | None


class _Predictor(_Strict):
    members: list[_Member] = Field(min_length=1)
    shares: Vector
    offset: float
    is_share: bool
    usual_covariates: Vector
    explained: float
    specialists: list["_Specialist"]

    def shapes(self, d: int, q: int) -> Iterator[tuple[Any, tuple[int, ...]]]:
        """Each array with the shape that d readings and q covariate columns call for."""
        yield from ((self.shares, (len(self.members),)), (self.usual_covariates, (q,)))
        for member in self.members:
            k = 1 if member.weights is None else len(member.weights)
            yield from ((member.reading_slopes, (1 + q, d)), (member.reading_covariance, (d, d)))
            yield from ((member.cross, (d, k)), (member.slopes, (1 + q, k)), (member.variances, (k,)))
        for specialist in self.specialists:
            yield self.usual_covariates[specialist.column : specialist.column + 1], (1,)
            yield from specialist.predictor.shapes(d, q)

    def build(self, target: TimeAverage) -> Predictor:
        members = tuple(Member(**_arrays(member)) for member in self.members)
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


class _Format1(_Strict):
    """The fields that its migration reads."""

    layout: dict[str, Any]
    grid: _Grid


class _Weights(_Strict):
    changes: Vector
    heights: Vector


class _Likeness(_Strict):
    mean: Vector
    sd: Vector
    error: Vector


class _File(_Strict):
    format: Literal[2]
    obsval: str
    name: str
    target: str
    actions: list[_Action] = Field(min_length=1)
    axis: TimeAxis
    layout: dict[str, Any]
    sampling: Sampling
    weights: _Weights | None
    covariates: list[Covariate]
    signal_range: tuple[float, float]
    function: Vector | None  # a Python target, as its values at even steps over the signal's range
    grid: _Grid
    predictor: _Predictor
    margins: _Margins
    promise: Promise | None
    likeness: _Likeness | None

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        d, q = len(self.actions), sum(len(covariate.columns) for covariate in self.covariates)
        expected: list[tuple[Any, tuple[int, ...]]] = [
            (self.grid.weights, (len(self.grid.times),)),
            (self.margins.widths, (len(self.margins.estimates),)),
            *self.predictor.shapes(d, q),
        ]
        if self.weights is not None:
            expected.append((self.weights.heights, (len(self.weights.changes) + 1,)))
        expected += [(values, (2 * d + 1,)) for _, values in self.likeness or ()]
        if any(np.shape(values) != shape for values, shape in expected):
            raise ValueError("its predictor does not match its readings")
        return self


def dumps(fitted: FittedProtocol) -> str:
    target = fitted.predictor.target
    assert fitted.margins is not None
    steps = np.linspace(*fitted.signal_range, _FUNCTION_POINTS)
    fields = {
        "format": FORMAT,
        "obsval": __version__,
        "name": fitted.protocol.name,
        "target": target.name,
        "actions": [{"label": fitted.timeline.label(one), **asdict(one)} for one in fitted.protocol.actions],
        "axis": asdict(fitted.timeline.axis),
        "layout": fitted.setup.layout.given(Layout),
        "sampling": asdict(fitted.setup.sampling),
        "weights": fitted.setup.weights and asdict(fitted.setup.weights),
        "covariates": [asdict(covariate) for covariate in fitted.covariates],
        "signal_range": fitted.signal_range,
        "function": target(steps) if isinstance(target, Function) else None,
        "grid": asdict(fitted.timeline.grid),
        "predictor": _predictor_fields(fitted.predictor),
        "margins": asdict(fitted.margins),
        "promise": fitted.promise and asdict(fitted.promise),
        "likeness": fitted.likeness and asdict(fitted.likeness),
    }
    plain = json.dumps(fields, default=lambda array: array.tolist())
    return _File.model_validate_json(plain).model_dump_json(indent=1) + "\n"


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
    if saved.function is None:
        target = parse_target(saved.target)
    else:
        steps = np.linspace(*saved.signal_range, len(saved.function))
        target = Function(saved.target, partial(np.interp, xp=steps, fp=saved.function), is_rough=True)
    weights = None if saved.weights is None else Weights(**_arrays(saved.weights))
    try:
        layout = Layout(**saved.layout)
    except TypeError as error:
        raise InputError(f"The saved protocol's layout is damaged: {error}. Save it again.") from error
    return FittedProtocol(
        Protocol(saved.name, tuple(Action(**one.model_dump(exclude={"label"})) for one in saved.actions)),
        Setup(Timeline(Grid(**_arrays(saved.grid)), saved.axis), layout, saved.sampling, weights),
        saved.predictor.build(target),
        tuple(saved.covariates),
        saved.signal_range,
        Margins(**_arrays(saved.margins)),
        saved.promise,
        None if saved.likeness is None else Likeness(**_arrays(saved.likeness)),
    )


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
    """Format 1 holds no promise, keeps the sampling among the options, and has the target's weights only on the grid."""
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
        "promise": None,
        "likeness": None,
    }
