"""Forward selection, and swaps that improve a protocol."""

import math
import time
from dataclasses import dataclass, field

import numpy as np

from obsval._model.arrays import Mask
from obsval._search.completion import build_up
from obsval._search.constraints import Chosen, Constraints
from obsval._search.criteria import TIE, Criterion, Linear, exchange


@dataclass(eq=False)
class LocalSearch:
    criterion: Criterion
    rules: Constraints
    deadline: float = math.inf
    _summits: dict[Chosen, Chosen] = field(default_factory=dict)
    _takers: dict[Chosen, int] = field(default_factory=dict)

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self.deadline

    def forward(self, start: Chosen = (), *, per_cost: bool | None = None, avoid: Chosen = ()) -> Chosen:
        """Add the best candidate that leads to no dead end, until none fits. `avoid` are not tried first."""
        criterion = self.criterion
        by_cost = self.rules.budget is not None and (criterion.per_cost if per_cost is None else per_cost)
        posteriors = {start: criterion.moments.given(start)}

        def pick(chosen: Chosen, allowed: Mask) -> int:
            if chosen not in posteriors:
                posteriors[chosen] = posteriors[chosen[:-1]].add(chosen[-1])
                if chosen[:-1] != start:
                    del posteriors[chosen[:-1]]
            if avoid and chosen == start and allowed.sum() > allowed[list(avoid)].sum():
                allowed[list(avoid)] = False
            return criterion.best(posteriors[chosen], allowed, per_cost=by_cost)

        return tuple(sorted(build_up(self.rules, pick, start)))

    def steepest(self, chosen: Chosen, max_swaps: float = math.inf) -> Chosen:
        """Make the best of all exchanges while one helps, at most `max_swaps` times."""
        path = [chosen]
        while len(path) <= max_swaps and not self.is_late:
            swapped = self.criterion.best_swap(path[-1], self.rules.replacements(path[-1]))
            if swapped in path:
                break
            path.append(self._topped_up(swapped))
        # Rounding can mislead a swap among nearly redundant readings.
        return max(reversed(path), key=self.criterion.score)

    def _topped_up(self, chosen: Chosen) -> Chosen:
        """A swap can free enough of the budget for another reading."""
        return self.forward(chosen) if self.rules.budget is not None else chosen

    def climb(self, chosen: Chosen) -> Chosen:
        """A protocol at least as good, which no single exchange improves."""
        if chosen not in self._summits:
            start = self._topped_up(chosen)
            summit = self.steepest(start) if isinstance(self.criterion, Linear) else self._by_place(start)
            self._summits[chosen] = self._summits[summit] = summit
        return self._summits[chosen]

    def _by_place(self, chosen: Chosen) -> Chosen:
        """Give each place in turn to its best taker. This needs gains alone, and so few exact sums."""
        seen, place, settled = {chosen}, 0, 0
        posterior, allowed = self.criterion.moments.given(chosen), self.rules.replacements(chosen)
        while settled < len(chosen) and chosen not in self._summits and not self.is_late:
            place %= len(chosen)
            rest = chosen[:place] + chosen[place + 1 :]
            if rest not in self._takers:
                self._takers[rest] = self.criterion.best(
                    posterior.without(place), allowed[place], holder=chosen[place]
                )
            swapped = exchange(chosen, place, self._takers[rest])
            place, settled = place + 1, settled + 1
            if swapped not in seen:
                chosen, settled = self._topped_up(swapped), 0
                seen |= {swapped, chosen}
                posterior, allowed = self.criterion.moments.given(chosen), self.rules.replacements(chosen)
        return self._summits.get(chosen, chosen)

    def climb_best(self, origins: list[Chosen]) -> Chosen:
        return self.climb(self.best_of(origins))

    def explore(self, origins: list[Chosen]) -> Chosen:
        """Climb from each origin, then leave the best summit by moves of several readings at once."""
        if self.rules.budget is not None:
            origins = [*origins, self.forward(per_cost=not self.criterion.per_cost)]
        return self.best_of([self.climb(origin) for origin in origins])

    def best_of(self, protocols: list[Chosen]) -> Chosen:
        """The first of the best."""
        if len(set(protocols)) == 1:
            return protocols[0]
        scores = np.array([self.criterion.score(chosen) for chosen in protocols])
        return protocols[int((scores >= scores.max() - TIE).argmax())]
