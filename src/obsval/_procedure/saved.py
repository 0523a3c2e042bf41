"""The saved form of a fitted protocol: JSON with a format version. A release opens every earlier format."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from obsval import __version__
from obsval._calibration.predictor import Predictor
from obsval._errors import InputError
from obsval._files import PathLike
from obsval._model import (
    Action,
    Function,
    Protocol,
    RecordFunction,
)
from obsval._notation.protocols import Timeline
from obsval._notation.scopes import Scopes
from obsval._options.reading import Layout
from obsval._pilot.setup import Setup
from obsval._pilot.weights import Weights
from obsval._procedure.fitted import FittedProtocol
from obsval._procedure.former import FormerScopes, outdated
from obsval._procedure.migration import from_format_1
from obsval._procedure.schema import SavedFile, SavedGrid, arrays_of, digest

FORMAT = 2
_MAX_BYTES = 1 << 30
_FUNCTION_POINTS = 4001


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
        "grid": SavedGrid.fields_of(fitted.timeline.grid, is_former=bool(setup.outdated)),
        "targets": [_estimate_fields(one) for one in (fitted, *fitted.others)],
    }
    plain = json.dumps(fields, default=lambda array: array.tolist())
    return SavedFile.model_validate_json(plain).model_dump_json(indent=1) + "\n"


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
        "fitted_for": digest(target.name, map(asdict, fitted.protocol.actions), fitted.predictor.shares),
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
    weights = None if saved.weights is None else Weights(**arrays_of(saved.weights))
    setup = Setup(Timeline(saved.grid.build(), saved.axis), layout, saved.sampling, weights)
    protocol = Protocol(
        saved.name, tuple(Action(**one.model_dump(exclude={"label"})) for one in saved.actions)
    )
    scopes = (FormerScopes if saved.grid.rule is None else Scopes)(
        setup.timeline, weights is not None, layout.at_start
    )
    targets = [one.target_in(scopes) for one in saved.targets]
    setup = replace(
        setup,
        has_span=all(target.has_span for target in targets),
        outdated=outdated(targets, setup) if saved.grid.rule is None else (),
    )
    first, *others = (
        one.build(target, protocol, setup, tuple(saved.covariates))
        for one, target in zip(saved.targets, targets, strict=True)
    )
    return replace(first, others=tuple(others))


def _parse(path: Path) -> SavedFile:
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
        return SavedFile.model_validate(from_format_1(content) if version == 1 else content)
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in [".".join(map(str, first["loc"]))] if part)
        cause = where + first["msg"].removeprefix("Value error, ")
        raise InputError(f"{path} is not a saved protocol, or is damaged ({cause}). {fix}") from error
