"""The units' raw records, from which a window is read as the device would really read it."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from obsval._model import (
    Floats,
    Grid,
    Indices,
    Records,
    Target,
    expand,
    grouped_means,
)


@dataclass(frozen=True, eq=False)
class RawRecords:
    """`records` hold one channel's signal, in order."""

    records: Records
    units: int
    grid: Grid
    summary: Target | None = None  # what a window is reduced to, if not its mean

    @cached_property
    def _stride(self) -> float:
        """Longer than all times, so that unit · stride + time puts all records on one increasing scale."""
        return 4 * (float(np.abs(self.records.end).max(initial=0)) + abs(self.grid.start) + self.grid.length)

    @cached_property
    def _keys(self) -> tuple[Floats, Floats]:
        offsets = self.records.unit * self._stride
        return offsets + self.records.time, offsets + self.records.end

    def _places(self, keys: Floats, time: float) -> Indices:
        return np.searchsorted(keys, np.arange(self.units) * self._stride + time)

    def cut(self, start: float, end: float) -> Records:
        """What lies from `start` up to `end`, which may pass the end of a cyclic period."""
        grid = self.grid
        shifts = [
            shift
            for shift in (0, -grid.length, grid.length)
            if start + shift < grid.end and end + shift > grid.start
        ]
        parts = [self._between(start + shift, end + shift) for shift in (shifts if grid.cyclic else [0.0])]
        return reduce(Records.joined, parts).in_order()

    def _between(self, start: float, end: float) -> Records:
        starts, ends = self._keys
        # The keys round off, so a few more are taken, and then chosen by their own times.
        slack = self.grid.record_step + 1e-12 * self.units * self._stride + self.grid.tolerance
        first = self._places(np.maximum.accumulate(ends) if self.records.episodes else starts, start - slack)
        unit, within = expand(np.maximum(self._places(starts, end + slack) - first, 0))
        near = self.records.take(first[unit] + within)
        if near.episodes:
            part = near.clipped(start, end)
            return part.take(part.length > self.grid.tolerance)
        times = near.time + self.grid.tolerance
        inside = (times >= start) & (
            (times < end) | (end >= self.grid.end and not self.grid.cyclic) & (near.time <= end)
        )
        if end - start < 1.5 * self.grid.record_step:
            # A window between two samples is read as the nearest of them.
            distance = np.where(
                np.isin(near.unit, near.unit[inside]), np.inf, np.abs(near.time - (start + end) / 2)
            )
            order = np.lexsort((-near.time, distance, near.unit))
            nearest = order[np.unique(near.unit[order], return_index=True)[1]]
            inside[nearest[distance[nearest] <= 0.6 * self.grid.record_step]] = True
        part = near.take(inside)
        return replace(part, length=np.minimum(part.length, end - start))

    def read(self, start: float, end: float) -> tuple[Floats, Floats]:
        """Each unit's mean over the window, or its `summary` of it; and the share of the window that was observed."""
        part = self.cut(start, end)
        values = (
            grouped_means(part.unit, part.length, part.value, self.units)
            if self.summary is None
            else self.summary.formula(part, self.units)
        )
        return values, part.total(part.length, self.units) / self._width(start, end)

    def observed(self, start: float, end: float, longest: float) -> Floats:
        """The share of the window that was observed, where no sample stands for more than `longest`."""
        part = self.cut(start, end)
        return part.total(np.minimum(part.length, longest), self.units) / self._width(start, end)

    def _width(self, start: float, end: float) -> float:
        grid = self.grid
        return max(
            end - start if grid.cyclic else min(end, grid.end) - max(start, grid.start), grid.tolerance
        )
