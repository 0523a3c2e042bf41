"""The proven best protocol: every feasible set is either bounded below the best one, or valued."""

import math
import time
from dataclasses import dataclass

import numpy as np

from obsval._model import Indices, Mask
from obsval._resampling.pace import Pace
from obsval._search.bounds import SetBounds
from obsval._search.constraints import Chosen, Constraints
from obsval._search.criteria import TIE, Criterion
from obsval._search.enumeration import feasible_sets

# Bounding a whole branch costs one exact value of a large set, so small branches are not worth it.
_LARGE_BRANCH = 20_000
# The fine bound costs d³p and an exact value p²: it pays only for few readings.
_MAX_FINE_RANK = 8
_VALUED_AT_ONCE = 32
_REFINED_AT_ONCE = 512


@dataclass(eq=False)
class ExactSearch:
    criterion: Criterion
    rules: Constraints
    best: Chosen
    bounds: SetBounds | None  # None for a comparator, whose sets are all scored
    deadline: float = math.inf
    pace: Pace | None = None

    @property
    def _is_late(self) -> bool:
        return time.monotonic() > self.deadline

    @property
    def _to_beat(self) -> float:
        return self.criterion.score(self.best) + TIE

    def run(self) -> bool:
        """Improve `best`, and say whether it is proven to be the optimum."""
        # A reading never lowers the value, so a set with room for another need not be looked at.
        for sets in feasible_sets(self.rules, maximal=True, keep=self._promising):
            if len(sets):
                self._examine(sets)
                if self.pace:
                    self.pace.at(_share_up_to(sets[-1].tolist(), len(self.rules.costs)))
            if self._is_late:
                return False
        return True

    def _promising(self, prefixes: Indices, additions: Mask) -> Mask:
        """No set of a branch beats its prefix together with everything that could still join it."""
        keep = np.ones(len(prefixes), dtype=bool)
        counts = additions.sum(axis=1)
        places = None if self.rules.readings is None else self.rules.readings - prefixes.shape[1]
        for count in set(counts.tolist()):
            if (2**count if places is None else math.comb(count, places)) < max(_LARGE_BRANCH, count**3 // 8):
                continue
            for at in np.flatnonzero(counts == count):
                if not self._is_late:
                    whole = np.append(prefixes[at], np.flatnonzero(additions[at]))
                    keep[at] = self.criterion.scores(whole[None])[0] > self._to_beat
        return keep

    def _examine(self, sets: Indices) -> None:
        bounds = self.bounds
        high = np.full(len(sets), np.inf) if bounds is None else bounds.rough(sets)
        rank = sets.shape[1] + self.criterion.moments.objective.known_factor.shape[1]
        sets = sets[high > self._to_beat]
        for first in range(0, len(sets), _REFINED_AT_ONCE):
            some = sets[first : first + _REFINED_AT_ONCE]
            if bounds is not None and not bounds.is_linear and rank <= _MAX_FINE_RANK:
                some = some[bounds.fine(some) > self._to_beat]
            for start in range(0, len(some), _VALUED_AT_ONCE):
                self._value(some[start : start + _VALUED_AT_ONCE])
                if self._is_late:
                    return

    def _value(self, sets: Indices) -> None:
        scores = self.criterion.scores(sets)
        self.criterion.evaluated += len(sets)
        if scores.max() > self._to_beat:
            self.best = tuple(sets[(scores >= scores.max() - TIE / 2).argmax()].tolist())


def _share_up_to(chosen: list[int], count: int) -> float:
    """The share of all sets of this size that are listed no later than this one."""
    later = sum(math.comb(count - 1 - index, len(chosen) - place) for place, index in enumerate(chosen))
    return 1 - later / math.comb(count, len(chosen))
