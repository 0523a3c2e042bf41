"""Forward selection, and swaps that improve a protocol."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from obsval._model import Mask
from obsval._search.completion import build_up
from obsval._search.constraints import Chosen, Constraints
from obsval._search.criteria import TIE, Criterion, Linear, exchange
from obsval._search.posterior import Posterior

# How many summits each linear guide suggests, and how many of the best starts the scout climbs from.
_SUGGESTIONS = 4
_SCOUTED = 4
_SCOUTED_READINGS = 20


@dataclass(eq=False)
class LocalSearch:
    criterion: Criterion
    rules: Constraints
    deadline: float = math.inf
    _takers: dict[Chosen, int] = field(default_factory=dict)

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self.deadline

    def forward(self, start: Chosen = (), *, per_cost: bool | None = None) -> Chosen:
        """Add the best candidate that leads to no dead end, until none fits."""
        criterion = self.criterion
        by_cost = self.rules.budget is not None and (criterion.per_cost if per_cost is None else per_cost)
        posteriors: dict[Chosen, Posterior] = {}

        def pick(chosen: Chosen, allowed: Mask) -> int:
            if chosen not in posteriors:
                before = posteriors.pop(chosen[:-1], None)
                posteriors[chosen] = before.add(chosen[-1]) if before else criterion.moments.given(chosen)
            return criterion.best(posteriors[chosen], allowed, per_cost=by_cost)

        return tuple(sorted(build_up(self.rules, pick, start)))

    def steepest(self, starts: Sequence[Chosen], max_swaps: float = math.inf) -> list[Chosen]:
        """From each start, make the best of all exchanges while one helps, at most `max_swaps` times."""
        paths = [[start] for start in starts]
        moving = paths
        while moving := [path for path in moving if len(path) <= max_swaps and not self.is_late]:
            still_moving = []
            for size in sorted({len(path[-1]) for path in moving}):
                alike = [path for path in moving if len(path[-1]) == size]
                sets = np.array([path[-1] for path in alike])
                swaps = self.criterion.best_swaps(sets, self.rules.replacements(sets))
                still_moving += [
                    (path, one) for path, one in zip(alike, swaps, strict=True) if one not in path
                ]
            moving = [path for path, _ in still_moving]
            for path, swapped in still_moving:
                path.append(self._topped_up(swapped))
        # Rounding can mislead a swap among nearly redundant readings.
        return [max(reversed(path), key=self.criterion.score) for path in paths]

    def _topped_up(self, chosen: Chosen) -> Chosen:
        """A swap can free enough of the budget for another reading."""
        return self.forward(chosen) if self.rules.budget is not None else chosen

    def climb(self, starts: Sequence[Chosen]) -> list[Chosen]:
        """The distinct summits: protocols that no single exchange improves."""
        starts = [self._topped_up(start) for start in dict.fromkeys(starts)]
        if isinstance(self.criterion, Linear):
            return list(dict.fromkeys(self.steepest(starts)))
        return list(dict.fromkeys(map(self._by_place, starts)))

    def _by_place(self, chosen: Chosen) -> Chosen:
        """Give each place in turn to its best taker. This needs gains alone, and so few exact sums."""
        seen = {chosen}
        place = 0
        while not self.is_late:
            posterior = self.criterion.moments.given(chosen)
            allowed = self.rules.replacements(np.array([chosen]))[0]
            for _ in chosen:
                place %= len(chosen)
                rest = chosen[:place] + chosen[place + 1 :]
                if rest not in self._takers and not self.is_late:
                    self._takers[rest] = self.criterion.best(
                        posterior.without(place), allowed[place], holder=chosen[place]
                    )
                swapped = exchange(chosen, place, self._takers.get(rest, chosen[place]))
                place += 1
                if swapped not in seen:
                    chosen = self._topped_up(swapped)
                    seen |= {swapped, chosen}
                    break
            else:
                break
        return chosen

    def improve(self, origins: Sequence[Chosen]) -> Chosen:
        """Climb from the best origin only."""
        return self.climb([self.best_of(origins)])[0]

    def explore(self, origins: Sequence[Chosen], scattered: Sequence[Chosen]) -> Chosen:
        """Climb from many starts by cheap criteria, and finish the best summit with the true one."""
        criterion = self.criterion
        starts = [*origins]
        if self.rules.has_trades:
            # Gain per cost can spend the budget on many weak readings where one dear one is better.
            starts.append(self.forward(per_cost=not criterion.per_cost))
        if criterion.scout is criterion:
            return self.best_of(self.climb([*starts, *scattered]))
        for guide in criterion.linear_guides:
            guided = LocalSearch(guide, self.rules, self.deadline)
            starts += guided.ranked(guided.climb([*starts, *scattered]))[:_SUGGESTIONS]
        ranked = self.ranked(starts)
        # With more readings, climbs cost more and summits differ less.
        scouted = min(_SCOUTED, max(1, _SCOUTED_READINGS // len(ranked[0])))
        summits = LocalSearch(criterion.scout, self.rules, self.deadline).climb(ranked[:scouted])
        return self.improve([ranked[0], *summits])

    def ranked(self, protocols: Sequence[Chosen]) -> list[Chosen]:
        return sorted(dict.fromkeys(protocols), key=lambda chosen: -round(self.criterion.score(chosen) / TIE))

    def best_of(self, protocols: Sequence[Chosen]) -> Chosen:
        """The first of the best."""
        if len(set(protocols)) == 1:
            return protocols[0]
        scores = np.array([self.criterion.score(chosen) for chosen in protocols])
        return protocols[int((scores >= scores.max() - TIE).argmax())]
