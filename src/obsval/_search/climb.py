"""The search where values are simulated, or are those of several targets: swaps from good starts."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from obsval._model import Floats, Indices
from obsval._search.constraints import Chosen
from obsval._search.joint import Joint
from obsval._search.space import Space

# A swap tries this many evenly spread candidates, and then those around the best of them.
_COARSE = 24
_CLIMBS = 3
_FEW_READINGS = 8  # with more, one start is climbed and the summit is not polished
_TIE = 1e-6  # above the rounding of simulated values


class _Scores:
    """A measure of sets (c, d) that is asked for each protocol once."""

    def __init__(self, measure: Callable[[Indices], Floats]) -> None:
        self._measure = measure
        self.known: dict[Chosen, float] = {}

    def of_all(self, protocols: Sequence[Chosen]) -> list[float]:
        """For protocols of one size."""
        if new := [chosen for chosen in dict.fromkeys(protocols) if chosen not in self.known]:
            self.known.update(zip(new, self._measure(np.array(new)).tolist(), strict=True))
        return [self.known[chosen] for chosen in protocols]

    def __call__(self, chosen: Chosen) -> float:
        return self.of_all([chosen])[0]


def climb(
    joint: Joint, space: Space, starts: Sequence[Chosen], deadline: float, sweeps: int
) -> tuple[Chosen, int]:
    """The best protocol found from these feasible starts, and how many were valued."""
    rough = _Scores(joint.rough)
    closer = _Scores(lambda sets: np.array([joint.closer(tuple(chosen)) for chosen in sets.tolist()]))
    ranked = sorted(dict.fromkeys([*starts, *space.listed]), key=rough, reverse=True)
    is_few = len(ranked[0]) <= _FEW_READINGS
    finalists = [*ranked[:_CLIMBS], *space.templates().values()]
    if space.is_open and sweeps:
        origins = list(filter(space.rules.are_met, ranked))[: _CLIMBS if is_few else 1]
        finalists += [_ascend(rough, space, origin, deadline, sweeps) for origin in origins]
    best = max(finalists, key=closer)
    if space.is_open and sweeps and is_few and space.rules.are_met(best):
        best = _ascend(closer, space, best, deadline, 1, only_beside=True)
    return best, len(rough.known)


def _ascend(
    score: _Scores, space: Space, chosen: Chosen, deadline: float, sweeps: int, only_beside: bool = False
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
            if score(fuller) <= score(chosen) + _TIE:
                break
            chosen = fuller
        if chosen == before:
            break
    return chosen


def _best_added(score: _Scores, rest: list[int], allowed: Indices, place: int, only_beside: bool) -> Chosen:
    """The rest with the best of the allowed candidates. `place` among them is kept unless another is better."""

    def added(at: int) -> Chosen:
        return tuple(sorted([*rest, int(allowed[at])]))

    def best_of(places: range, kept: int) -> int:
        tried = [kept, *(at for at in places if 0 <= at < len(allowed))]
        scores = np.array(score.of_all([added(at) for at in tried]))
        return tried[int(np.argmax(scores >= scores.max() - _TIE))]

    # An odd stride does not fall in step with variants that alternate at each time.
    stride = len(allowed) // _COARSE | 1
    if only_beside:
        step = max(stride // 2, 1)
        return added(best_of(range(place - step, place + step + 1, step), place))
    place = best_of(range(stride // 2, len(allowed), stride), place)
    return added(best_of(range(place - stride + 1, place + stride, max(stride // 6, 1)), place))
