"""Figures that rest on the samples themselves and their order: sums, slopes, single times and the time of the peak."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats
from obsval._model.averages import Mean
from obsval._model.expressions import Interval
from obsval._model.figures import Figure, highest
from obsval._model.joining import interpolated
from obsval._model.records import Records, grouped_means, run_starts
from obsval._model.scope import Scope
from obsval._model.targets import Form, Target, total_bounds

# Samples further apart than this many steps have a gap between them.
_GAP = 1.5


@dataclass(frozen=True, eq=False)
class Sum(Target, keyword="sum"):
    """The sum of the samples: their mean times the number that a whole record has. So a gap counts at that mean."""

    noun = "the sum of the samples"
    powers = (1, 0)
    of_condition = "the number of samples at which"
    takes_weights = False
    grows_with_time = True
    needs_only_means = True
    has_jumps = False

    @cached_property
    def _count(self) -> int:
        grid = self.scope.grid
        if not grid.is_view:
            return int(np.count_nonzero(self.scope.weights))
        if not grid.record_step:
            raise InputError("Episodes have no samples to sum. For the time that they last, use auc.")
        first = grid.start if grid.sampled is None else grid.sampled[0]
        first -= (first - grid.start + grid.tolerance) // grid.record_step * grid.record_step
        times = np.arange(first, grid.end + grid.tolerance, grid.record_step)
        is_recorded = Scope(grid, Scope(grid).recorded, closed=grid.rule.lines is not None).holds(times)
        return int(np.count_nonzero(self.scope.holds(times) & is_recorded))

    @property
    def time_form(self) -> Form:
        weights = self.scope.weights
        return Form(Mean(), self._count * weights if self.scope.grid.is_view else (weights > 0) * 1.0)

    def bounds(self, low: float, high: float) -> Interval:
        return total_bounds(low, high, self._count, self.scope.grid)

    def formula(self, records: Records, units: int) -> Floats:
        return self._count * grouped_means(records.unit, np.ones(len(records.unit)), records.value, units)

    def measure(self, records: Records, units: int) -> Floats:
        grid = self.scope.grid
        sums = super().measure(records, units)
        if not grid.is_view:
            return sums
        # Units of a finer record may differ in their number of samples.
        part = self.scope.cut(records)
        counts = part.total(np.ones(len(part.unit)), units)
        if not grid.rule.weighs_by_time:
            counts = np.maximum(counts, self._count)
        elif grid.rule.lines is None:
            observed = np.maximum(part.total(part.length, units), grid.tolerance)
            counts = np.round(counts * self._count * grid.record_step / observed)
        return sums * counts / self._count


@dataclass(frozen=True, eq=False)
class Slope(Figure, keyword="slope"):
    """Of the least-squares line through the samples, in the signal's unit per unit of the axis."""

    noun = "the slope"
    powers = (1, -1)
    takes_weights = False
    needs_only_means = True
    needs_order = True
    has_jumps = False

    @property
    def time_form(self) -> Form:
        grid = self.scope.grid
        weights = self.scope.weights if grid.is_view else (self.scope.weights > 0) * 1.0
        if np.count_nonzero(weights) < 2:
            raise InputError(
                f"A slope needs two times or more, and the span of {self.name} holds one. Widen it."
            )
        centred = grid.times - np.average(grid.times, weights=weights)
        return Form(Mean(), weights * centred / (weights @ centred**2))

    def formula(self, records: Records, units: int) -> Floats:
        weights = records.length if records.episodes else np.ones(len(records.unit))
        lengths = records.length if records.episodes else 0.0

        def mean(values: Floats) -> Floats:
            return grouped_means(records.unit, weights, values, units)

        middles = records.time + lengths / 2
        centred = middles - mean(middles)[records.unit]
        spread = mean(centred**2 + lengths**2 / 12)
        cross = mean(centred * (records.value - mean(records.value)[records.unit]))
        return cross / np.where(spread > 0, spread, np.nan)


@dataclass(frozen=True, eq=False)
class First(Figure, keyword="first"):
    place: ClassVar[int] = 0
    noun = "the first value"
    powers = (1, 0)
    takes_weights = False
    needs_only_means = True
    needs_order = True
    has_jumps = False

    @property
    def time_form(self) -> Form:
        weights = self.scope.weights
        return Form(Mean(), (np.arange(len(weights)) == np.flatnonzero(weights)[self.place]) * 1.0)

    def bounds(self, low: float, high: float) -> Interval:
        return low, high

    def formula(self, records: Records, units: int) -> Floats:
        # The last of each unit comes just before the first of the next.
        at = run_starts(records.unit) + self.place
        values = np.full(units, np.nan)
        values[records.unit[at]] = records.value[at]
        return values


class Last(First, keyword="last"):
    place = -1
    noun = "the last value"


@dataclass(frozen=True, eq=False)
class PeakTime(Figure, keyword="tmax"):
    """When the highest value first occurs, as a number on the axis."""

    noun = "the time of the highest value"
    powers = (0, 1)
    takes_weights = False
    needs_only_means = True
    holds_end = True

    def bounds(self, low: float, high: float) -> Interval:
        grid = self.scope.grid
        stretches = self.scope.stretches or ((grid.start, grid.end),)
        # A sample of a plan may have been taken a little outside it.
        slack = 0.0 if grid.cyclic else grid.length / grid.size
        first = max(stretches[0][0], grid.start)
        return max(first - slack, min(first, 0.0)), min(stretches[-1][1], grid.end) + slack

    def formula(self, records: Records, units: int) -> Floats:
        peaks = records.take(records.value == highest(records.unit, records.value, units)[records.unit])
        return -highest(peaks.unit, -peaks.time, units)

    def of_curves(self, paths: Floats) -> Floats:
        return self.scope.grid.times[self._inside][paths[..., self._inside].argmax(axis=-1)]


@dataclass(frozen=True, eq=False)
class IncrementalArea(Figure, keyword="iauc"):
    """The area between the first sample's level and the lines that join the samples, where they lie above it."""

    noun = "the area above the first value"
    powers = (1, 1)
    takes_weights = False
    needs_only_means = True
    needs_order = True
    holds_end = True
    has_jumps = False

    def bounds(self, low: float, high: float) -> Interval:
        return 0.0, np.inf

    def formula(self, records: Records, units: int) -> Floats:
        first = First(self.name, self.scope).formula(records, units)
        rises = records.value - first[records.unit]
        if records.episodes:
            return 0 * first + records.total(records.length * rises.clip(0), units)
        areas = self._areas(records.time, records.planned_time, rises) * records.continues
        return 0 * first + np.bincount(records.unit[1:], areas, units)

    def measure(self, records: Records, units: int) -> Floats:
        areas = super().measure(records, units)
        if records.episodes:
            return areas
        # The samples of the span must reach both its ends, since the first sets the level.
        return np.where(self.scope.is_spanned(records, units), areas, np.nan)

    def of_curves(self, paths: Floats) -> Floats:
        paths = paths[..., self._inside]
        times = self.scope.grid.times[self._inside]
        return self._areas(times, times, paths - paths[..., :1]).sum(axis=-1)

    def _areas(self, times: Floats, planned: Floats, rises: Floats) -> Floats:
        """Above 0, between each two neighbours (..., n − 1). A line that crosses 0 leaves a triangle."""
        above = rises.clip(0)
        above = above[..., 1:] + above[..., :-1]
        sizes = np.abs(rises[..., 1:]) + np.abs(rises[..., :-1])
        is_inside = self.scope.holds((planned[1:] + planned[:-1]) / 2)
        return is_inside * np.diff(times) * above**2 / np.where(sizes > 0, 2 * sizes, 1.0)


@dataclass(frozen=True, eq=False)
class ValueAt(Target):
    """The sample at one time, or else the line between its neighbours. A plan's sample counts at its planned time."""

    time: float
    when: str  # such as "at 08:00"
    powers = (1, 0)
    takes_weights = False
    needs_only_means = True
    has_jumps = False

    @property
    def noun(self) -> str:
        return "the value"

    @property
    def words(self) -> str:
        return f"{super().words} {self.when}"

    @property
    def scopes(self) -> tuple[Scope, ...]:
        return ()

    @cached_property
    def time_form(self) -> Form:
        times = self.scope.grid.times
        place = np.interp(self.time, times, np.arange(len(times))).round(7)
        return Form(Mean(), (1 - np.abs(np.arange(len(times)) - place)).clip(0))

    @property
    def support(self) -> Floats:
        return self.scope.on_coordinates(self.time_form.weights)

    def bounds(self, low: float, high: float) -> Interval:
        return low, high

    def plain(self, times: Floats, readings: Floats, widths: Floats | None = None) -> Floats:
        return interpolated(times, readings, np.array([self.time]))[:, 0]

    def formula(self, records: Records, units: int) -> Floats:
        return self._on_line(records, units, np.inf, np.inf)

    def measure(self, records: Records, units: int) -> Floats:
        grid = self.scope.grid
        if records.episodes:
            return self.formula(records.clipped(self.time, self.time + grid.tolerance), units)
        records = replace(records, time=records.planned_time)
        if records.planned is None:
            step = grid.record_step or grid.length / grid.size
            return self._on_line(records, units, _GAP * step, step * (1 - 1e-6))
        near = grid.times[self.time_form.weights > 0]
        return self._on_line(records, units, float(np.ptp(near)) + grid.tolerance, grid.tolerance)

    def _on_line(self, records: Records, units: int, widest: float, reach: float) -> Floats:
        """Between two samples at most `widest` apart; or else the nearest sample, if it lies within `reach`."""
        distances = []
        values = []
        for sign in (-1, 1):
            apart = sign * (records.time - self.time)
            side = replace(records, length=apart).take(apart >= -self.scope.grid.tolerance)
            distances.append(-highest(side.unit, -side.length, units))
            side = side.take(side.length == distances[-1][side.unit])
            values.append(highest(side.unit, side.value, units))
        before, after = np.nan_to_num(distances, nan=np.inf).clip(0)
        apart = before + after
        is_between = np.isfinite(apart) & (apart <= widest) & (apart > 0)
        share = np.divide(before, apart, out=np.zeros(units), where=is_between)
        nearest = np.where(np.minimum(before, after) <= reach, np.where(before <= after, *values), np.nan)
        return np.where(is_between, values[0] + share * (values[1] - values[0]), nearest)
