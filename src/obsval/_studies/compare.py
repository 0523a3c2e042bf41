"""What given protocols are worth."""

import os
from dataclasses import replace
from datetime import time, timedelta
from numbers import Real
from pathlib import Path
from typing import Any

from obsval._errors import InputError
from obsval._evaluation.on_model import model_objective, on_model
from obsval._model import Action
from obsval._notation.targets import parse_target
from obsval._options.analysis import ScoreOptions
from obsval._options.declare import takes
from obsval._options.requests import CompareRequest
from obsval._procedure.contest import Contest
from obsval._results.comparison import Comparison, OnModel
from obsval._sources.model import Model
from obsval._sources.opening import open_source
from obsval._sources.protocols import is_file, open_protocols

MAX_PROTOCOLS = 200


@takes(CompareRequest)
def compare(asked: CompareRequest) -> Comparison:
    """Value protocols on a pilot or a model, and say which differences are real."""
    target, options, wanted = parse_target(asked.target), asked.only(ScoreOptions), _wanted(asked)
    source = open_source(asked.source, asked)
    if isinstance(source, Model):
        objective = model_objective(source, target, options)
        protocols, warnings = open_protocols(wanted, source.timeline, options.noise or 0.0)
        entries = Contest(source.timeline.grid, protocols).entries(objective)
        result = on_model(Comparison, OnModel(source, target), options, entries, warnings)
    else:
        # These load slowly, and a model needs none of them.
        from obsval._evaluation.on_pilot import on_pilot
        from obsval._evaluation.resolution import resolve_fixed
        from obsval._evaluation.study import Study

        study = Study.prepare(source, target, options)
        protocols, warnings = open_protocols(wanted, source.timeline, study.noise)
        warnings += [
            f"Only the times of {os.fspath(file)} are used here: its predictor is refitted to these data, which hides "
            "any bias that the saved one has. To score the saved predictor as it is, use check."
            for file in filter(is_file, wanted)
        ]
        trial = study.run(Contest(source.timeline.grid, protocols))
        resolution = resolve_fixed(study, trial.contest) if options.resamples else None
        result = on_pilot(Comparison, study, trial, warnings, resolution)
    return replace(result, inputs=result.inputs + tuple(map(Path, filter(is_file, wanted))))


def _wanted(asked: CompareRequest) -> list[Any]:
    given = asked.protocols if asked.protocol is None else asked.protocol
    wanted: list[Any] = [given] if isinstance(given, str | os.PathLike) else list(given)
    if wanted and all(
        isinstance(one, Real | Action | timedelta | time) for one in wanted
    ):  # the readings of one protocol
        wanted = [wanted]
    if not 1 <= len(wanted) <= MAX_PROTOCOLS:
        raise InputError(
            f"Give from 1 to {MAX_PROTOCOLS} protocols, such as `protocols='even:4'`; got {len(wanted)}."
        )
    return wanted
