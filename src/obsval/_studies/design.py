"""The best protocol within a budget."""

import os
from dataclasses import replace
from pathlib import Path

from obsval._candidates.space import build_space
from obsval._errors import InputError
from obsval._evaluation.on_model import model_objective, on_model
from obsval._evaluation.reach import MOST_READINGS, reach_on_model, reach_on_pilot
from obsval._model import TimeAverage
from obsval._notation.protocols import Timeline
from obsval._notation.targets import parse_target
from obsval._options.analysis import ScoreOptions, SearchOptions
from obsval._options.declare import takes
from obsval._options.requests import DesignRequest
from obsval._pilot.pilot import Pilot
from obsval._procedure.contest import Contest
from obsval._results.comparison import Design, OnModel, Search
from obsval._sources.model import Model
from obsval._sources.opening import open_source


@takes(DesignRequest)
def design(asked: DesignRequest) -> Design:
    """Search for the best protocol, score the search on held-out units, and recommend what to use.

    Give one of `readings`, `budget` and `reach`.
    """
    target, sizes = parse_target(asked.target), (asked.readings, asked.budget, asked.reach)
    if sum(size is not None for size in sizes) != 1 and (asked.slide is None or asked.reach):
        raise InputError(
            "Give exactly one of `readings=` (how many), `budget=` (their total cost) and `reach=` (the R² to reach)."
        )
    source = open_source(asked.source, asked)
    result = (
        _on_model(source, target, asked) if isinstance(source, Model) else _on_pilot(source, target, asked)
    )
    catalogue = (Path(asked.catalogue),) if isinstance(asked.catalogue, str | os.PathLike) else ()
    return replace(result, inputs=result.inputs + catalogue)


def _contest(timeline: Timeline, asked: DesignRequest, noise: float) -> tuple[Contest, list[str]]:
    """At the size asked for. With a goal to reach, at the fewest readings that the constraints allow."""
    errors, may_need_more = [], asked.include or asked.count
    for count in (
        [asked.readings] if asked.reach is None else range(1, MOST_READINGS + 1 if may_need_more else 2)
    ):
        try:
            space, warnings = build_space(timeline, asked, noise, count, asked.budget)
            return Contest.over(space, asked.only(SearchOptions)), warnings
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _on_model(model: Model, target: TimeAverage, asked: DesignRequest) -> Design:
    options = asked.only(ScoreOptions)
    objective = model_objective(model, target, options)
    contest, warnings = _contest(model.timeline, asked, options.noise or 0.0)
    entries, reach, curve = (
        reach_on_model(objective, contest, asked.reach)
        if asked.reach
        else (contest.entries(objective), None, ())
    )
    assert entries[-1].found is not None
    search = Search(contest, entries[-1].found, (), reach, curve)
    return on_model(Design, OnModel(model, target), options, entries, warnings, search)


def _on_pilot(pilot: Pilot, target: TimeAverage, asked: DesignRequest) -> Design:
    # These load slowly, and a model needs none of them.
    from obsval._evaluation.on_pilot import on_pilot
    from obsval._evaluation.resolution import resolve_space, stability
    from obsval._evaluation.study import Study

    study = Study.prepare(pilot, target, asked.only(ScoreOptions))
    contest, warnings = _contest(pilot.timeline, asked, study.noise)
    trial, reach, curve = (
        reach_on_pilot(study, contest, asked.reach) if asked.reach else (study.run(contest), None, ())
    )
    resolution, others = None, [one.searched for one in trial.validation.outcomes if one.searched is not None]
    if asked.resamples:
        resolution, others = resolve_space(study, trial.contest)
    searched = trial.selection.entries[-1]
    assert searched.found is not None
    search = Search(
        trial.contest, searched.found, stability(searched.protocol, others, pilot.timeline), reach, curve
    )
    return on_pilot(Design, study, trial, warnings, resolution, search)
