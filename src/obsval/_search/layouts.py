"""Simple protocols, bent as little as the constraints demand."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from obsval._model import Action, Floats, Grid, Indices, Mask, block_indices, even_indices, turns
from obsval._search.completion import build_up
from obsval._search.constraints import Chosen, Constraints
from obsval._search.enumeration import most_readings


@dataclass(frozen=True, eq=False)
class Layouts:
    grid: Grid
    actions: tuple[Action, ...]
    times: Floats
    rules: Constraints

    @cached_property
    def _plainness(self) -> Indices:
        """Each candidate's rank by cost, then width, then repeats: 0 is the plainest."""
        widths = [abs((action.end or 0.0) - action.start) * action.is_window for action in self.actions]
        repeats = [action.repeats for action in self.actions]
        return np.argsort(np.lexsort(np.array([repeats, widths, self.rules.costs])))

    @cached_property
    def _stops(self) -> Indices:
        """The plainest candidate of each time, in order. On a circle they begin after the longest break."""
        order = np.lexsort((self._plainness, self.times))
        stops = order[np.unique(self.times[order], return_index=True)[1]]
        breaks = np.diff(self.times[stops], prepend=self.times[stops[-1]] - self.grid.length)
        if self.grid.cyclic and breaks.max() > 1.5 * breaks[0]:
            return np.roll(stops, -breaks.argmax())
        return stops

    @cached_property
    def _places(self) -> list[str]:
        return sorted({action.place or "" for action in self.actions})

    def templates(self) -> dict[str, Chosen]:
        """Even spacing, and a block where one is feasible. With places, even spacing that goes from place to place."""
        even = self._even()
        if self.grid.channels.places:
            return {f"spread:{len(even)}": even}
        found = {"even": (even, even_indices), "block": (self._block(len(even)), block_indices)}
        named = {}
        for kind, (chosen, indices) in found.items():
            if chosen is not None:
                is_exact = chosen == self._points(indices(len(chosen), self.grid.size))
                named[f"{kind}:{len(chosen)}" + ("" if is_exact else " (adapted)")] = chosen
        return named

    def phases(self, count: int) -> list[Chosen]:
        """A block and even spacing in the early, middle and late parts, where they are feasible."""
        length = max(count, -(-len(self._stops) // 3))
        spare = len(self._stops) - length
        if spare < 0:
            return []
        layouts = (
            tuple(sorted(self._stops[first + indices(count, length)].tolist()))
            for first in (0, spare // 2, spare)
            for indices in (block_indices, even_indices)
        )
        return [chosen for chosen in layouts if self.rules.are_met(chosen)]

    def coarse(self, count: int) -> Mask:
        """The candidates at max(8, 2 · count) evenly spread times, and at those that quotas need."""
        bins = min(max(8, 2 * count), len(self._stops))
        usable = np.isin(self.times, self.times[self._stops[even_indices(bins, len(self._stops))]])
        for quota in self.rules.quotas:
            if (usable & quota.members).sum() < quota.low:
                members = np.flatnonzero(quota.members)
                usable[members[even_indices(quota.low, len(members))]] = True
        return usable

    @cached_property
    def _point_at(self) -> dict[float, int]:
        order = np.argsort(-self._plainness).tolist()
        is_plain = [not action.is_window and action.repeats == 1 for action in self.actions]
        return {self.actions[at].start: at for at in order if is_plain[at]}

    def _points(self, indices: Indices) -> Chosen:
        """Single readings at these times of the grid; empty if one is no candidate."""
        found = [self._point_at.get(time, -1) for time in self.grid.times[indices].tolist()]
        return () if -1 in found else tuple(sorted(found))

    def _even(self) -> Chosen:
        count = self.rules.readings or min(most_readings(self.rules), len(self._stops) * len(self._places))
        while True:
            exact = self._points(even_indices(count, self.grid.size))
            if self.rules.are_met(exact) and not self.grid.channels.places:
                return exact
            chosen = self._near(self.times[self._stops[even_indices(count, len(self._stops))]])
            if len(chosen) >= count:
                return chosen
            count = (count + len(chosen)) // 2

    def _near(self, wanted: Floats) -> Chosen:
        """A feasible protocol with a reading close to each wanted time, serving the quotas first."""
        distances = np.abs(wanted[:, None] - self.times)
        if self.grid.cyclic:
            distances = np.minimum(distances, self.grid.length - distances)
        distances += self.grid.tolerance * self._plainness / len(self.times)
        if len(places := self._places) > 1:
            distances += (
                2
                * self.grid.tolerance
                * (
                    np.array(places)[turns(len(wanted), len(places)), None]
                    != [one.place for one in self.actions]
                )
            )
        members = self.rules.membership

        def pick(chosen: Chosen, allowed: Mask) -> int | None:
            if len(chosen) >= len(wanted):
                return None
            unserved = np.ones(len(wanted), dtype=bool)
            for reading in chosen:
                unserved[np.where(unserved, distances[:, reading], np.inf).argmin()] = False
            lacking = members[list(chosen)].sum(axis=0) < self.rules.lows
            if lacking.any():
                scarcest = np.where(lacking, allowed @ members, np.inf).argmin()
                needed = allowed & (members[:, scarcest] > 0)
                if needed.any():
                    return int(np.where(needed, distances[unserved].min(axis=0), np.inf).argmin())
            return int(np.where(allowed, distances[unserved.argmax()], np.inf).argmin())

        return tuple(sorted(build_up(self.rules, pick)))

    def _block(self, count: int) -> Chosen | None:
        if count <= self.grid.size:
            exact = self._points(block_indices(count, self.grid.size))
            if self.rules.are_met(exact):
                return exact
        spare = len(self._stops) - count
        steps = np.diff(self.times[self._stops]) % self.grid.length
        # A block does not jump over times that are ruled out.
        jumps = np.append(0, np.cumsum(steps > 1.75 * np.median(steps))) if steps.size else np.zeros(1)
        for first in sorted(range(spare + 1), key=lambda first: abs(first - spare // 2)):
            chosen = tuple(sorted(self._stops[first : first + count].tolist()))
            if jumps[first] == jumps[first + count - 1] and self.rules.are_met(chosen):
                return chosen
        return None
