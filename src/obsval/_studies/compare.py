"""What given protocols are worth."""

import os
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from obsval._errors import InputError
from obsval._files import PathLike
from obsval._model.actions import Action, Protocol
from obsval._model.targets import Target
from obsval._notation.protocols import ProtocolLike, Timeline
from obsval._notation.targets import TargetLike, parse_target
from obsval._pilot.pilot import Pilot
from obsval._procedure.contest import Contest
from obsval._studies.comparison import Comparison
from obsval._studies.evaluation.on_model import on_model
from obsval._studies.evaluation.options import Options
from obsval._studies.model import Model
from obsval._studies.protocols import is_file, open_protocol
from obsval._studies.sources import open_source

MAX_PROTOCOLS = 200


def compare(
    source: Any = None,
    *,
    target: TargetLike,
    protocols: str | Sequence[ProtocolLike | PathLike] = (),
    **options: Any,
) -> Comparison:
    """Value protocols on a pilot or a model, and say which differences are real.

    `source` is a Pilot, a Model, a path, a DataFrame or an array. A protocol is text such as "even:4",
    a list of times or Actions, or a saved file. The other keywords are the command's flags, with
    underscores: `noise`, `estimator`, `seed` and so on, and those of `obsval.read`.
    """
    parsed, settings = parse_target(target), Options.take(options)
    protocols = options.pop("protocol", protocols)  # the flag's own name
    wanted: list[Any] = [protocols] if isinstance(protocols, str | os.PathLike) else list(protocols)
    if wanted and all(isinstance(one, Real | Action) for one in wanted):  # the readings of one protocol
        wanted = [wanted]
    if not 1 <= len(wanted) <= MAX_PROTOCOLS:
        raise InputError(
            f"Give from 1 to {MAX_PROTOCOLS} protocols, such as --protocol even:4; got {len(wanted)}."
        )
    opened = open_source(source, **options)
    files = tuple(Path(one) for one in wanted if isinstance(one, str | os.PathLike) and is_file(one))
    if isinstance(opened, Model):
        settings.refuse_for_model()
        contest, warnings = _contest(wanted, opened._timeline, settings.noise or 0.0)
        entries = contest.entries(opened._objective(parsed, settings.predictor == "linear"))
        result = Comparison(**on_model(opened, parsed, entries, settings), warnings=tuple(warnings))
    else:
        result = _compare_on_pilot(opened, parsed, wanted, settings)
    return replace(result, _inputs=result._inputs + files)


def _compare_on_pilot(pilot: Pilot, target: Target, wanted: list[Any], options: Options) -> Comparison:
    from obsval._studies.evaluation.on_pilot import on_pilot
    from obsval._studies.evaluation.resolution import resolve_fixed
    from obsval._studies.evaluation.study import Study
    from obsval._studies.evaluation.validation import calibrate_all, folds_of, validate

    study = Study.prepare(pilot, target, options)
    contest, warnings = _contest(wanted, pilot._timeline, study.noise)
    calibration = calibrate_all(study)
    validation = validate(study, calibration, contest, folds_of(study))
    resolution = resolve_fixed(study, calibration, contest) if options.resamples else None
    return Comparison(**on_pilot(study, calibration, contest, validation, warnings), resolution=resolution)


def _contest(wanted: list[Any], timeline: Timeline, noise: float) -> tuple[Contest, list[str]]:
    protocols: dict[str, Protocol] = {}
    warnings: list[str] = []
    for one in wanted:
        protocol, moves = open_protocol(one, timeline, noise)
        if not protocol.actions:
            raise InputError("A protocol needs at least one reading.")
        name, copy = protocol.name, 1
        while protocols.get(name, protocol).actions != protocol.actions:
            copy += 1
            name = f"{protocol.name} ({copy})"
        protocols[name] = replace(protocol, name=name)
        warnings += moves
    return Contest(timeline.grid, tuple(protocols.values())), warnings
