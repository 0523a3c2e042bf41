"""The search for the best protocol of a space."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from obsval._errors import InputError
from obsval._model.objective import Objective
from obsval._search.constraints import Chosen
from obsval._search.enumeration import feasible_sets
from obsval._search.local import LocalSearch
from obsval._search.many import make_criterion, scores, values
from obsval._search.space import Space

METHODS = ("forward", "swap", "exact")


@dataclass(frozen=True)
class Found:
    chosen: Chosen
    value: float
    proven_optimal: bool
    upper_bound: float | None
    evaluated: int


def search(
    objective: Objective,
    space: Space,
    *,
    method: str = "swap",
    criterion: str = "target",
    starts: Sequence[Sequence[int]] = (),
    max_swaps: int | None = None,
    time_limit: float | None = None,
    effort: str = "full",
) -> Found:
    if method not in METHODS:
        raise InputError(f'"{method}" is not a search. Use one of {", ".join(METHODS)}.')
    scorer = make_criterion(objective, space, criterion)
    local = LocalSearch(scorer, space.rules, time.monotonic() + (time_limit or math.inf))
    found = [space.listed[int(scores(scorer, space.listed).argmax())]] if space.listed else []
    if space.is_open:
        found.append(local.forward())
        if max_swaps is not None:
            found.append(local.steepest(found[-1], max_swaps))
        elif method != "forward":
            origins = [found[-1], *space.templates().values(), *(tuple(sorted(s)) for s in starts)]
            found += [local.climb(start) for start in origins if space.rules.are_met(start)]
        if method == "exact":
            batches = (sets for sets in feasible_sets(space.rules) if len(sets))
            found += [tuple(sets[scorer.scores(sets).argmax()].tolist()) for sets in batches]
    chosen = local.best_of(found)
    value = float(values(objective, space, [chosen])[0])
    proven = criterion == "target" and (method == "exact" or not space.is_open)
    return Found(chosen, value, proven, value if proven else None, scorer.evaluated)
