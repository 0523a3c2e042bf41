"""The search for the best protocol of a space."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from obsval._errors import InputError
from obsval._model import Objective
from obsval._model.latent import LinearTarget
from obsval._resampling.pace import Pace
from obsval._resampling.parallel import is_inside_task
from obsval._search.bounds import SetBounds
from obsval._search.climb import climb
from obsval._search.constraints import Chosen
from obsval._search.criteria import TIE, Criterion
from obsval._search.enumeration import feasible_sets, most_readings, most_sets
from obsval._search.exact import ExactSearch
from obsval._search.joint import Goal, Joint
from obsval._search.local import LocalSearch
from obsval._search.many import make_criterion, scores, values
from obsval._search.space import Space

# Exact search of so few sets costs no more than swaps do.
_FEW_SETS = 3000
_FEW_ENTRIES = 20_000_000
_MAX_EXACT_CANDIDATES = 4096
_MAX_UNTIMED_SETS = 10**9
_MAX_JOINT_SETS = 300_000
_VALUED_AT_ONCE = 1024
_THINNED = 72
_SWEEPS = 3
_WAY_OUT = (
    "`time_limit=60` gives the best protocol found in a minute, and `search='swap'` nearly always finds the same one "
    "in seconds."
)


@dataclass(frozen=True)
class Found:
    chosen: Chosen  # in order of time
    value: float  # the target's, whatever the criterion
    proven_optimal: bool
    upper_bound: float | None  # no protocol of the space has a higher value
    evaluated: int  # how often a set was weighed; those that only a scout or a set bound saw do not count
    is_cut_short: bool = False  # by the time limit


def search(
    goal: Objective | Joint,
    space: Space,
    *,
    method: str = "swap",
    criterion: str = "target",
    max_swaps: int | None = None,
    time_limit: float | None = None,
    starts: Sequence[Chosen] = (),
    repeats: int = 1,
    may_thin: bool = False,
) -> Found:
    """The best protocol that `method` finds for `criterion`, the same on every run without a time limit.

    Swaps start from the forward pick and the templates. `max_swaps` gives the paper's search instead: at most so
    many best swaps from the forward pick alone. `time_limit` is in seconds; the forward pick is always finished.
    `starts` are further protocols to swap from, where values are approximate. The analysis makes `repeats` such searches.
    `may_thin` lets swaps on a fine grid weigh a nonlinear target at fewer times; the value found is still exact.
    """
    joint = goal if isinstance(goal, Joint) else Joint((Goal(goal, space),))
    if may_thin and (method, criterion, max_swaps) == ("swap", "target", None):
        thin = Joint(tuple(_thinned(one, space) for one in joint.goals))
        if thin.goals != joint.goals:
            rough = search(thin, space, time_limit=time_limit, starts=starts)
            finalists = [rough.chosen, *filter(space.rules.are_met, space.templates().values())]
            exact = joint.values(finalists)
            return replace(rough, chosen=finalists[exact.argmax()], value=float(exact.max()))
    pace = None if time_limit or is_inside_task() else Pace("Exact search", _WAY_OUT, repeats)
    first, *others = joint.goals
    if others or first.signals > 1 or not isinstance(first.objective, Objective):
        return _search_approximately(joint, space, method, criterion, max_swaps, time_limit, starts, pace)
    return _search_exact_values(
        first.objective, first.readings, method, criterion, max_swaps, time_limit, pace
    )


def _search_exact_values(
    objective: Objective,
    space: Space,
    method: str,
    criterion: str,
    max_swaps: int | None,
    time_limit: float | None,
    pace: Pace | None,
) -> Found:
    if method == "exact":
        _check_exact(space, time_limit)
    scorer = make_criterion(objective, space, criterion)
    local = LocalSearch(scorer, space.rules, time.monotonic() + (time_limit or math.inf))
    found = []
    is_proven = True
    if space.listed:
        listed = scores(scorer, space.listed)
        scorer.evaluated += len(listed)
        found.append(space.listed[int((listed >= listed.max() - TIE).argmax())])
    if space.is_open:
        best = local.forward()
        is_proven = False
        is_free = method != "forward" and max_swaps is None
        is_exact = method == "exact" or (is_free and _is_small(objective, space))
        if is_free:
            others = [tuple(sorted(start)) for start in (*space.templates().values(), *found)]
            origins = [best, *filter(space.rules.are_met, others)]
            is_brief = is_exact and method != "exact"
            best = local.improve(origins) if is_brief else local.explore(origins, space.scattered)
        elif method != "forward" and max_swaps:
            best = local.steepest([best], max_swaps)[0]
        if is_exact:
            bounds = SetBounds(scorer.moments) if criterion == "target" else None
            proof = ExactSearch(scorer, space.rules, best, bounds, local.deadline, pace)
            is_proven = proof.run()
            best = proof.best
        found.append(best)
    chosen = local.best_of(found)
    is_late = not is_proven and time.monotonic() > local.deadline
    if criterion != "target":
        return Found(
            chosen, float(values(objective, space, [chosen])[0]), False, None, scorer.evaluated, is_late
        )
    value = min(max(scorer.score(chosen), 0.0), 1.0)
    ceiling = value if is_proven else max(value, _ceiling(scorer, space)) if method == "exact" else None
    return Found(
        chosen, value, ceiling is not None and ceiling <= value + TIE, ceiling, scorer.evaluated, is_late
    )


def _search_approximately(
    joint: Joint,
    space: Space,
    method: str,
    criterion: str,
    max_swaps: int | None,
    time_limit: float | None,
    starts: Sequence[Chosen],
    pace: Pace | None,
) -> Found:
    deadline = time.monotonic() + (time_limit or math.inf)
    # The best protocols of the single targets are better starts than any that a guide would give.
    guided = list(starts) or [
        search(guide, readings, method="forward", criterion=criterion).chosen
        for goal in joint.goals
        for guide, readings in goal.guides(space)
    ]
    chosen = guided[0]
    evaluated = 0
    is_proven = False
    is_exact = criterion == "target" and all(goal.is_exact for goal in joint.goals)
    if is_exact and method == "exact" and not space.size_exceeds(_MAX_JOINT_SETS):
        chosen, evaluated, is_proven = _value_all(joint, space, deadline, pace)
        guided.append(chosen)
    if criterion == "target" and not is_proven:
        sweeps = 0 if method == "forward" else _SWEEPS if max_swaps is None else min(max_swaps, _SWEEPS)
        chosen, climbed = climb(joint, space, [*space.templates().values(), *guided], deadline, sweeps)
        evaluated += climbed
    is_late = not is_proven and time.monotonic() > deadline
    value = float(joint.values([chosen])[0])
    return Found(chosen, value, is_proven, value if is_proven else None, evaluated, is_late)


def _value_all(joint: Joint, space: Space, deadline: float, pace: Pace | None) -> tuple[Chosen, int, bool]:
    """The set with the highest value, how many were valued before the deadline, and whether that was all."""
    sets = [
        *space.listed,
        *(tuple(one) for batch in feasible_sets(space.rules, maximal=True) for one in batch.tolist()),
    ]
    found: list[float] = []
    while len(found) < len(sets) and not (found and time.monotonic() > deadline):
        found += joint.values(sets[len(found) : len(found) + _VALUED_AT_ONCE]).tolist()
        if pace:
            pace.at(len(found) / len(sets))
    return sets[int(np.argmax(found))], len(found), len(found) == len(sets)


def _thinned(goal: Goal, space: Space) -> Goal:
    """The goal itself where thinning would save nothing, or cost a proof."""
    objective = goal.objective
    if not isinstance(objective, Objective) or isinstance(objective.target, LinearTarget):
        return goal
    # Many readings tell apart the times within a run.
    is_fine = len(objective.target.active) > 2 * _THINNED and most_readings(space.rules) <= _THINNED // 8
    if not is_fine or not space.is_open or _is_small(objective, space):
        return goal
    return replace(goal, objective=objective.thinned(_THINNED))


def _is_small(objective: Objective, space: Space) -> bool:
    return most_sets(space.rules) <= min(_FEW_SETS, _FEW_ENTRIES // len(objective.correlation) ** 2)


def _ceiling(scorer: Criterion, space: Space) -> float:
    everything = float(scorer.scores(np.flatnonzero(space.rules.usable)[None])[0])
    return min(1.0, everything, SetBounds(scorer.moments).relaxed(space.rules, everything))


def _check_exact(space: Space, time_limit: float | None) -> None:
    if space.rules.usable.sum() > _MAX_EXACT_CANDIDATES:
        raise InputError(
            f"Exact search takes at most {_MAX_EXACT_CANDIDATES:,} candidates. "
            "Offer fewer with `candidates=`, or use `search='swap'`."
        )
    if time_limit is None and space.size_exceeds(_MAX_UNTIMED_SETS):
        raise InputError(
            f"Exact search would face more than {_MAX_UNTIMED_SETS:,} protocols. Give a `time_limit=`, to get "
            "the best one found and a proven gap; or offer fewer `candidates=`; or use `search='swap'`."
        )
