"""The search where values are simulated, or are those of several targets: swaps from good starts."""

import time
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from obsval._model import Approximate, Floats
from obsval._search.constraints import Chosen
from obsval._search.criteria import TIE
from obsval._search.space import Space

# A swap tries this many evenly spread candidates, and then those around the best of them.
_COARSE = 24
_CLIMBS = 3
_FEW_READINGS = 8  # with more, one start is climbed and the summit is not polished

Score = Callable[[Chosen], float]


def climb(
    worth: Approximate, space: Space, starts: Sequence[Chosen], deadline: float, sweeps: int
) -> tuple[Chosen, int]:
    """The best protocol found from these feasible starts, and how many were valued."""

    def scorer(measure: Callable[[Floats, Floats], float]) -> Score:
        return lambda chosen: measure(space.rows[list(chosen)], space.noise[list(chosen)])

    rough, closer = cache(scorer(worth.rough)), cache(scorer(worth.closer))
    ranked = sorted(dict.fromkeys([*starts, *space.listed]), key=rough, reverse=True)
    is_few = len(ranked[0]) <= _FEW_READINGS
    finalists = list(dict.fromkeys([*ranked[:_CLIMBS], *starts]))
    if space.is_open and sweeps:
        origins = list(filter(space.rules.are_met, ranked))[: _CLIMBS if is_few else 1]
        finalists += [_ascend(rough, space, origin, deadline, sweeps) for origin in origins]
    best = max(finalists, key=closer)
    if space.is_open and sweeps and is_few and space.rules.are_met(best):
        best = _ascend(closer, space, best, deadline, 1, only_beside=True)
    return best, rough.cache_info().currsize


def _ascend(
    score: Score, space: Space, chosen: Chosen, deadline: float, sweeps: int, only_beside: bool = False
) -> Chosen:
    rules = space.rules
    for _ in range(sweeps):
        before = chosen
        for reading in before:
            if time.monotonic() > deadline:
                return chosen
            allowed = np.flatnonzero(rules.replacements(np.array([chosen]))[0, chosen.index(reading)])
            rest = [index for index in chosen if index != reading]
            chosen = _best_added(score, rest, allowed, int(np.searchsorted(allowed, reading)), only_beside)
        # A cheaper reading may have left room for another.
        while (allowed := np.flatnonzero(rules.additions_to(chosen))).size:
            fuller = _best_added(score, list(chosen), allowed, 0, False)
            if score(fuller) <= score(chosen) + TIE:
                break
            chosen = fuller
        if chosen == before:
            break
    return chosen


def _best_added(score: Score, rest: list[int], allowed: np.ndarray, place: int, only_beside: bool) -> Chosen:
    """The rest with the best of the allowed candidates. `place` among them is kept unless another is better."""

    def added(at: int) -> Chosen:
        return tuple(sorted([*rest, int(allowed[at])]))

    def best_of(places: range, kept: int) -> int:
        best = max((at for at in places if 0 <= at < len(allowed)), key=lambda at: score(added(at)))
        return best if score(added(best)) > score(added(kept)) + TIE else kept

    # An odd stride does not fall in step with variants that alternate at each time.
    stride = len(allowed) // _COARSE | 1
    if only_beside:
        step = max(stride // 2, 1)
        return added(best_of(range(place - step, place + step + 1, step), place))
    place = best_of(range(stride // 2, len(allowed), stride), place)
    return added(best_of(range(place - stride + 1, place + stride, max(stride // 6, 1)), place))
