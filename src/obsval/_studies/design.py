"""The best protocol within a budget."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from obsval._candidates.space import build_space
from obsval._errors import InputError
from obsval._evaluation.basis import Modelled, open_basis
from obsval._evaluation.on_model import on_model
from obsval._evaluation.reach import MOST_COUNTS, MOST_READINGS, Goal, reach_on_model, reach_on_pilot
from obsval._model import Objective
from obsval._notation.protocols import Timeline
from obsval._options.analysis import ScoreOptions, SearchOptions
from obsval._options.declare import takes
from obsval._options.idle import idle_in_fit, idle_in_search
from obsval._options.requests import DesignRequest
from obsval._options.values import Amount
from obsval._procedure.contest import Contest
from obsval._results.comparison import Design, Search

if TYPE_CHECKING:
    from obsval._evaluation.study import Study


@takes(DesignRequest)
def design(asked: DesignRequest) -> Design:
    """Search for the best protocol, score the search on held-out units, and recommend what to use.

    Give one of `readings`, `budget`, `reach` and `reach_error`. With several targets, one protocol serves them all.
    """
    sizes = (asked.readings, asked.budget, asked.reach, asked.reach_error)
    goal = (
        Goal(asked.reach_error, True)
        if asked.reach_error
        else Goal(Amount(asked.reach), False)
        if asked.reach
        else None
    )
    if sum(size is not None for size in sizes) != 1 and (asked.slide is None or goal):
        raise InputError(
            "Give exactly one of `readings=` (how many), `budget=` (their total cost), `reach=` (the R² to reach) and "
            "`reach_error=` (the error to come within)."
        )
    if goal and not goal.amount.value > 0:
        raise InputError(f"`reach_error=` must be above 0, not {goal.amount}.")
    basis = open_basis(
        asked.source, asked.target, asked, asked.only(ScoreOptions), asked.criterion == "detection"
    )
    if basis.timeline.grid.channels and asked.criterion not in ("target", "detection"):
        raise InputError(
            "With several signals or places, only the target can be sought. Leave out `criterion=`."
        )
    contest, notes = _contest(basis.timeline, asked, basis.noise, goal)
    if asked.time_limit:  # resamples get half of it
        contest = contest.repeated((MOST_COUNTS if goal else 1) * (2 if asked.resamples else 1))
    result = (
        _on_model(basis, contest, goal, notes)
        if isinstance(basis, Modelled)
        else _on_pilot(basis, contest, goal, notes)
    )
    catalogue = (Path(asked.catalogue),) if isinstance(asked.catalogue, str | os.PathLike) else ()
    is_exhaustive = result.proven_optimal or (
        isinstance(result.objective, Objective) and not asked.time_limit
    )
    idle = idle_in_fit(asked, isinstance(basis, Modelled)) + idle_in_search(asked, is_exhaustive)
    return replace(result, inputs=result.inputs + catalogue, notes=result.notes + idle)


def _contest(
    timeline: Timeline, asked: DesignRequest, noise: float, goal: Goal | None
) -> tuple[Contest, list[str]]:
    """At the size asked for. With a goal to reach, at the fewest readings that the constraints allow."""
    errors, may_need_more = [], asked.include or asked.count
    for count in [asked.readings] if goal is None else range(1, MOST_READINGS + 1 if may_need_more else 2):
        try:
            space, warnings = build_space(timeline, asked, noise, count, asked.budget)
            return Contest.over(space, asked.only(SearchOptions)), warnings
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _on_model(basis: Modelled, contest: Contest, goal: Goal | None, notes: list[str]) -> Design:
    entries, reach, curve = (
        reach_on_model(basis, contest, goal) if goal else (contest.entries(basis.objectives), None, ())
    )
    assert entries[-1].found is not None
    return on_model(
        Design, basis, contest, entries, notes, Search(contest, entries[-1].found, (), reach, curve)
    )


def _on_pilot(study: "Study", contest: Contest, goal: Goal | None, notes: list[str]) -> Design:
    # These load slowly, and a model needs none of them.
    from obsval._evaluation.on_pilot import on_pilot
    from obsval._evaluation.resolution import resolve_space, stability

    trial, reach, curve = reach_on_pilot(study, contest, goal) if goal else (study.run(contest), None, ())
    resolution, others = None, [one.searched for one in trial.outcomes if one.searched is not None]
    if study.options.resamples:
        resolution, others = resolve_space(study, trial.contest)
    searched = trial.selection.entries[-1]
    assert searched.found is not None
    search = Search(
        trial.contest, searched.found, stability(searched.protocol, others, study.timeline), reach, curve
    )
    return on_pilot(Design, study, trial, notes, resolution, search)
