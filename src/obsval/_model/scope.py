"""The part of the period that a target is of, in a unit's record and on the grid."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from obsval._model.arrays import Floats, Mask
from obsval._model.grid import Grid, Stretches
from obsval._model.lines import AtStart, Lines, begun_at, value_before
from obsval._model.records import Records

# Without a plan, a unit reaches an end if it comes this close, as a share of the span: half an hour in a day.
_NEAR_END = 1 / 48
# A Gaussian curve strays close to 0, from where a line on the log scale would go back without bound.
_MOST_BACK = 10.0
_ALL_TIME = ((-np.inf, np.inf),)


@dataclass(frozen=True, eq=False)
class Scope:
    grid: Grid
    stretches: Stretches = ()  # in order and apart; none for the whole period
    words: str = ""  # which times it holds, such as " from 2 to 3 (both included)"
    channel: str | None = None  # None for a lone signal, and for the mean over places
    closed: bool = False  # a stretch holds its end, as well as its start
    lines: Lines | None = None  # what joins the samples; None where each counts by its own length
    at_start: AtStart | None = None  # where the lines begin, if that is before a unit's first sample

    @cached_property
    def mix(self) -> Floats:
        """The target's signal as a mixture of the channels."""
        return self.grid.channels.mix(self.channel) if self.grid.channels else np.ones(1)

    @cached_property
    def is_network(self) -> bool:
        return self.mix.max() < 1

    def on_coordinates(self, weights: Floats) -> Floats:
        return np.kron(self.mix, weights)

    def gathered(self, paths: Floats) -> Floats:
        """The target's signal (..., p) from the values of all coordinates."""
        if not self.grid.channels:
            return paths
        by_channel = paths.reshape(*paths.shape[:-1], -1, self.grid.size)
        return by_channel[..., self.mix > 0, :].mean(axis=-2)

    def holds(self, times: Floats) -> Mask:
        slack = self.grid.tolerance
        last = slack if self.closed else -slack
        inside = ((times >= start - slack) & (times <= end + last) for start, end in self._stretches)
        return reduce(np.logical_or, inside)

    def overlaps(self, starts: Floats, ends: Floats) -> Floats:
        """How much of each interval lies in the stretches."""
        return np.sum([ends.clip(*one) - starts.clip(*one) for one in self._stretches], axis=0)

    @property
    def _stretches(self) -> Stretches:
        return self.stretches or _ALL_TIME

    @cached_property
    def recorded(self) -> Stretches:
        """The parts of the stretches that the pilot's samples stand for."""
        parts = (
            (max(start, first), min(end, last))
            for start, end in self._stretches
            for first, last in self.grid.recorded or ((self.grid.start, self.grid.end),)
        )
        return tuple((start, end) for start, end in parts if end > start)

    @property
    def length(self) -> float:
        return sum(end - start for start, end in self.recorded)

    def cut(self, records: Records) -> Records:
        """The records in the stretches. A sample is inside if the time that it was planned for is."""
        if not self.stretches:
            return records
        return self.clipped(records) if records.episodes else records.take(self.holds(records.planned_time))

    def clipped(self, records: Records) -> Records:
        """The part of each episode, or of each sample's step, that lies in the stretches."""
        return reduce(Records.joined, (records.clipped(*one) for one in self._stretches)).in_order()

    @cached_property
    def weights(self) -> Floats:
        """Each time's share of the target's time; all 0 if the stretches hold none."""
        grid = self.grid
        if not self.stretches:
            return grid.weights
        if self.lines is not None:
            weights = self.areas
        elif grid.is_view:
            weights = grid.weights * self.overlaps(grid.edges[:-1], grid.edges[1:]) / np.diff(grid.edges)
        else:
            weights = grid.weights * self.holds(grid.times)
        return weights / (weights.sum() or 1.0)

    # The rest is for a target that joins its samples by lines.

    @property
    def is_linear(self) -> bool:
        """Whether the area under the lines is a weighted sum of the values."""
        return self.lines is None or (self.lines.is_linear and self.at_start != "back")

    @property
    def sampled(self) -> tuple[float, float]:
        """The first and the last time in the span between which the pilot has samples."""
        grid = self.grid
        first, last = grid.sampled or ((grid.start, grid.end) if grid.is_view else grid.times[[0, -1]])
        if self.stretches and grid.rule.lines is not None and not grid.is_view:
            # A span may ask for times of the grid that few units have.
            first = min(first, grid.times[0])
            last = max(last, grid.times[-1])
        return float(max(first, self._stretches[0][0])), float(min(last, self._stretches[-1][1]))

    @property
    def ends(self) -> tuple[float, float]:
        """Where the lines begin and end."""
        first, last = self.sampled
        return (first if self.at_start is None else self.stretches[0][0]), last

    @property
    def line_length(self) -> float:
        """The time that the lines cover."""
        start, end = np.array(self.ends)
        return float(self.overlaps(start, end))

    def integral(self, records: Records, units: int) -> tuple[Floats, Floats]:
        """The area under each unit's lines within the span, and the time that they cover; shapes (units,)."""
        assert self.lines is not None
        spans = [np.tile(one, (units, 1)) for one in self.stretches] or [self._planned_span(records, units)]
        if self.at_start is not None:
            records = begun_at(records, self.stretches[0][0], self.at_start)
        at = np.flatnonzero(records.continues)
        unit = records.unit[at]
        times = records.time[at], records.time[at + 1]
        area = np.zeros(units)
        length = np.zeros(units)
        for span in spans:
            low, high = span[unit].T
            pieces = self.lines.area(records.value[at], records.value[at + 1], times, (low, high))
            area += np.bincount(unit, pieces, units)
            length += np.bincount(unit, high.clip(*times) - low.clip(*times), units)
        return area, length

    def _planned_span(self, records: Records, units: int) -> Floats:
        """(units, 2): when each unit's samples for a plan's two ends were really taken. Without a plan, all time."""
        if records.planned is None:
            return np.tile(_ALL_TIME[0], (units, 1))
        span = np.tile(self.sampled, (units, 1))
        for side, end in enumerate(self.sampled):
            at = records.planned == end
            span[records.unit[at], side] = records.time[at]
        return span

    def is_spanned(self, records: Records, units: int) -> Mask:
        """Whether each unit has a sample at or beyond each end of the span."""
        grid = self.grid
        actual, planned = (
            replace(records, time=times, length=np.zeros(len(times))).spans(units)
            for times in (records.time, records.planned_time)
        )
        first, last = self.sampled
        if grid.sampled is None and not np.isnan(actual).all():
            first, last = np.nanmedian(actual, axis=0).clip(self._stretches[0][0], self._stretches[-1][1])
        slack = grid.tolerance + (_NEAR_END * (last - first) if records.planned is None else 0.0)
        later = grid.times[grid.times > first + grid.tolerance]
        if self.at_start is not None and first <= self.stretches[0][0] + grid.tolerance and later.size:
            first = later[0]  # the start's value stands in for a sample that was missed there
        begins = np.fmin(actual[:, 0], planned[:, 0]) <= first + slack
        return begins & (np.fmax(actual[:, 1], planned[:, 1]) >= last - slack)

    @cached_property
    def areas(self) -> Floats:
        """The weights that give the area under straight lines from the values on the grid, starting from 0."""
        grid = self.grid
        first, last = self.sampled
        if grid.binned or grid.is_view or grid.size == 1:
            edges = grid.edges if grid.sampled is None else grid.edges.clip(first, last)
            areas = self.overlaps(edges[:-1], edges[1:])
        else:
            times = grid.times
            areas = np.zeros(grid.size)
            for stretch in self.stretches or ((first, last),):
                ends = times.clip(*stretch)
                # The integral over part of an interval is its length times the line's value at its middle.
                lengths = np.diff(ends)
                place = ((ends[1:] + ends[:-1]) / 2 - times[:-1]) / np.diff(times)
                areas += np.append(lengths * (1 - place), 0) + np.append(0, lengths * place)
        areas[grid.nearest(first)] += (first - self.ends[0]) / 2
        return grid.passed_on(areas, grid.weights > 0)

    def area_of_curves(self, paths: Floats) -> Floats:
        """The area under the lines through whole curves (..., p) on the grid."""
        assert self.lines is not None
        is_used = (self.grid.weights > 0) | (self.areas > 0)
        times = self.grid.times[is_used]
        paths = paths[..., is_used]
        start, end = self.ends
        first = self.sampled[0]
        if self.at_start == "back" and times[0] <= start < times[1] and len(times) > 2:
            intervals = (times[1] - times[0]) / (times[2] - times[1])
            before = np.minimum(
                value_before("back", paths[..., 1], paths[..., 2], intervals), _MOST_BACK * paths[..., 1]
            )
            # As in a record, a first value below the next is from before the dose.
            paths[..., 0] = np.where(paths[..., 0] < paths[..., 1], before, paths[..., 0])
        # Bins' middles lie inside the span's ends, up to which their values are held.
        knots = np.concatenate([[min(first, times[0])], times, [max(end, times[-1])]])
        values = np.concatenate([paths[..., :1], paths, paths[..., -1:]], axis=-1)
        if self.at_start is not None and start < first and len(times) > 1:
            at = min(int(np.abs(times - first).argmin()), len(times) - 2)
            own = paths[..., at : at + 1]
            intervals = (times[at] - start) / (times[at + 1] - times[at])
            before = value_before(self.at_start, own, paths[..., at + 1 : at + 2], intervals)
            knots = np.append(start, knots[at + 1 :])
            values = np.concatenate(
                [np.minimum(before, _MOST_BACK * np.abs(own)), values[..., at + 1 :]], axis=-1
            )
        pieces = (
            self.lines.area(values[..., :-1], values[..., 1:], (knots[:-1], knots[1:]), tuple(np.array(span)))
            for span in self.stretches or ((start, end),)
        )
        return reduce(np.add, pieces).sum(axis=-1)
