"""The saved form of a fitted protocol: JSON with a format version. Every later release must open format 1."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import attrs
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
from obsval._procedure.covariates import Covariate
from obsval._procedure.fitted import FittedProtocol

FORMAT = 1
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


class _File(_Strict):
    format: Literal[1]
    obsval: str
    name: str
    target: str
    actions: list[_Action] = Field(min_length=1)
    axis: TimeAxis
    layout: dict[str, Any]
    covariates: list[Covariate]
    signal_range: tuple[float, float]
    has_outcome: bool
    function: Vector | None  # a Python target, as its values at even steps over the signal's range
    grid: _Grid
    predictor: _Predictor
    margins: _Margins

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        d, q = len(self.actions), sum(len(covariate.columns) for covariate in self.covariates)
        expected: list[tuple[Any, tuple[int, ...]]] = [
            (self.grid.weights, (len(self.grid.times),)),
            (self.margins.widths, (len(self.margins.estimates),)),
            *self.predictor.shapes(d, q),
        ]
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
        "layout": attrs.asdict(fitted.setup.layout) | asdict(fitted.setup.sampling),
        "covariates": [asdict(covariate) for covariate in fitted.covariates],
        "signal_range": fitted.signal_range,
        "has_outcome": fitted.setup.layout.outcome is not None,
        "function": target(steps) if isinstance(target, Function) else None,
        "grid": asdict(fitted.timeline.grid),
        "predictor": _predictor_fields(fitted.predictor),
        "margins": asdict(fitted.margins),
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
    sampling = Sampling(*(saved.layout.pop(name, None) for name in ("reach", "samples", "usual_step")))
    try:
        layout = Layout(**saved.layout)
    except TypeError as error:
        raise InputError(f"The saved protocol's layout is damaged: {error}. Save it again.") from error
    return FittedProtocol(
        Protocol(saved.name, tuple(Action(**one.model_dump(exclude={"label"})) for one in saved.actions)),
        Setup(Timeline(Grid(**_arrays(saved.grid)), saved.axis), layout, sampling),
        saved.predictor.build(target),
        tuple(saved.covariates),
        saved.signal_range,
        Margins(**_arrays(saved.margins)),
    )


def _arrays(model: BaseModel, *skipped: str) -> dict[str, Any]:
    return {
        name: np.array(value) if isinstance(value, list) else value
        for name, value in model
        if name not in skipped
    }


def _parse(path: Path) -> _File:
    fix = "Give a file that `obsval design --save` wrote."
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
        return _File.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(
            f"{path} is not a saved protocol, or is damaged ({where}: {first['msg']}). {fix}"
        ) from error
