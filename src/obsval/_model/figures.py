"""Targets that are no average over time: peaks, quantiles, spread, events and a user's own function."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats, Indices
from obsval._model.averages import State, Thresholds, TimeAverage
from obsval._model.expressions import Interval
from obsval._model.joining import WINDOW_COVERAGE
from obsval._model.records import Records, grouped_means, held_means, run_starts
from obsval._model.targets import Target


def highest(unit: Indices, values: Floats, units: int) -> Floats:
    found = np.full(units, np.nan)
    np.fmax.at(found, unit, values)
    return found


@dataclass(frozen=True, eq=False)
class Figure(Target):
    @cached_property
    def _inside(self) -> Indices | slice:
        inside = self.scope.weights > 0
        return slice(None) if inside.all() else np.flatnonzero(inside)

    @property
    def _shares(self) -> Floats:
        return self.scope.weights[self._inside]


@dataclass(frozen=True, eq=False)
class Extreme(Figure):
    powers = (1, 0)
    has_jumps = False

    sign: float  # 1 for the highest, -1 for the lowest

    @property
    def is_order_statistic(self) -> bool:
        return not self.scope.is_network

    @property
    def noun(self) -> str:
        return "the highest value" if self.sign > 0 else "the lowest value"

    def formula(self, records: Records, units: int) -> Floats:
        records = records.take(records.length > 0)
        return self.sign * highest(records.unit, self.sign * records.value, units)

    def of_curves(self, paths: Floats) -> Floats:
        return (np.max if self.sign > 0 else np.min)(paths[..., self._inside], axis=-1)

    def bounds(self, low: float, high: float) -> Interval:
        return low, high

    @property
    def beyond_plain(self) -> int:
        return int(self.sign)

    @property
    def of_summaries(self) -> Target:
        return self


@dataclass(frozen=True, eq=False)
class WindowExtreme(Figure):
    """The highest or lowest mean over a window of this width that lies inside the unit and its span."""

    sign: float
    width: float
    label: str
    powers = (1, 0)
    takes_weights = False
    has_jumps = False

    @property
    def needs_only_means(self) -> bool:
        return self.width > self.scope.grid.length / self.scope.grid.size / 2

    def bounds(self, low: float, high: float) -> Interval:
        return low, high

    @property
    def noun(self) -> str:
        return f"the {'highest' if self.sign > 0 else 'lowest'} mean over {self.label}"

    def formula(self, records: Records, units: int) -> Floats:
        """On the signal as steps, or under the trapezoid rule as lines. The best window starts or ends at a change."""
        result = np.full(units, np.nan)
        slack = self.scope.grid.tolerance
        records = records.take(records.length > 0)
        firsts = run_starts(records.unit)
        for own in np.split(np.arange(len(records.unit)), firsts[1:]) if len(firsts) else ():
            time = records.time[own]
            value = records.value[own]
            if self.scope.grid.rule.lines is not None and not records.episodes:
                fine = np.linspace(time[0], time[-1], 2001)
                time, value, length = (
                    fine[:-1],
                    np.interp((fine[1:] + fine[:-1]) / 2, time, value),
                    np.diff(fine),
                )
            else:
                length = np.minimum(records.length[own], np.diff(time, append=np.inf))
            knots = np.column_stack([time, time + length]).ravel()
            area, seen = (
                np.repeat(np.cumsum(np.append(0, part)), 2)[1:-1] for part in (length * value, length)
            )
            starts = self._inside_unit(
                np.concatenate([time, time + length - self.width]), knots[0], knots[-1]
            )
            area, seen = (
                np.interp(starts + self.width, knots, one) - np.interp(starts, knots, one)
                for one in (area, seen)
            )
            if (counts := seen >= WINDOW_COVERAGE * self.width - slack).any():
                result[records.unit[own[0]]] = self.sign * np.max(self.sign * area[counts] / seen[counts])
        return result

    def _inside_unit(self, starts: Floats, first: float, last: float) -> Floats:
        """The starts of windows that stay in the period and the span, though a record may begin late or end early."""
        scope = self.scope
        slack = scope.grid.tolerance
        if scope.grid.recorded and scope.recorded:
            first = min(first, scope.recorded[0][0])
            last = max(last, scope.recorded[-1][1])
        return starts[(starts >= first - slack) & (starts + self.width <= last + slack)]

    def plain(self, times: Floats, readings: Floats, widths: Floats | None = None) -> Floats:
        """The best mean of the readings that one such window holds."""
        held = (times >= times[:, None]) & (times < times[:, None] + self.width) & self.scope.holds(times)
        return self.sign * np.fmax.reduce(self.sign * held_means(readings, held), axis=1)

    @cached_property
    def _windows(self) -> Floats:
        """The weights (windows, p) of each window on the grid."""
        grid = self.scope.grid
        steps = np.diff(grid.times)
        edges = (
            grid.edges
            if grid.rule.lines is not None or not steps.size
            else np.append(grid.times, grid.times[-1] + steps[-1])
        )
        starts = np.unique(np.round(np.concatenate([edges, edges - self.width]), 9))
        overlaps = np.diff(np.clip(edges, starts[:, None], starts[:, None] + self.width)) * (
            self.scope.weights > 0
        )
        totals = overlaps.sum(axis=1)
        whole = totals >= totals.max() * (1 - 1e-6)
        return overlaps[whole] / totals[whole, None]

    def of_curves(self, paths: Floats) -> Floats:
        return (np.max if self.sign > 0 else np.min)(paths @ self._windows.T.astype(paths.dtype), axis=-1)


@dataclass(frozen=True, eq=False)
class Quantile(Figure):
    """The lowest value at or below which this share of the time is spent."""

    powers = (1, 0)
    has_jumps = False

    share: float

    @property
    def is_order_statistic(self) -> bool:
        return not self.scope.is_network

    def bounds(self, low: float, high: float) -> Interval:
        return low, high

    @property
    def noun(self) -> str:
        return f"the {self.share:g} quantile"

    def formula(self, records: Records, units: int) -> Floats:
        records = records.take(records.length > 0)
        records = records.take(np.lexsort((records.value, records.unit)))
        totals = records.total(records.length, units)
        # Each unit's shares add up to 1, which keeps the running sum exact enough over many units.
        spent = np.cumsum(records.length / totals[records.unit]) - (np.cumsum(totals > 0) - 1)[records.unit]
        enough = spent >= self.share - 1e-9
        return -highest(records.unit[enough], -records.value[enough], units)

    def of_curves(self, paths: Floats) -> Floats:
        paths = paths[..., self._inside]
        shares = self._shares
        if np.ptp(shares) <= 1e-9 * shares.max():
            return np.sort(paths, axis=-1)[..., max(int(np.ceil(self.share * len(shares) - 1e-9)) - 1, 0)]
        order = np.argsort(paths, axis=-1)
        place = (np.cumsum(shares[order], axis=-1) >= self.share - 1e-9).argmax(axis=-1)[..., None]
        return np.take_along_axis(paths, np.take_along_axis(order, place, axis=-1), axis=-1)[..., 0]


@dataclass(frozen=True, eq=False)
class Spread(Figure):
    """The standard deviation over time; if `is_relative`, over the mean."""

    has_jumps = False
    is_spread = True

    is_relative: bool

    @property
    def powers(self) -> tuple[int, int]:
        return (0, 0) if self.is_relative else (1, 0)

    @property
    def needs_positive(self) -> bool:
        return self.is_relative

    @property
    def noun(self) -> str:
        return "the coefficient of variation" if self.is_relative else "the standard deviation"

    def formula(self, records: Records, units: int) -> Floats:
        mean = grouped_means(records.unit, records.length, records.value, units)
        sd = np.sqrt(
            grouped_means(
                records.unit, records.length, (records.value - mean[records.unit]) ** 2, units
            ).clip(0)
        )
        return sd / np.where(mean > 0, mean, np.nan) if self.is_relative else sd

    def measure(self, records: Records, units: int) -> Floats:
        if self.is_relative and (records.value < 0).any():
            raise InputError(
                f"cv needs a signal that is never negative, and this one reaches {np.nanmin(records.value):g}. Use sd."
            )
        return super().measure(records, units)

    def of_curves(self, paths: Floats) -> Floats:
        paths = paths[..., self._inside]
        shares = self._shares.astype(paths.dtype)
        # A Gaussian model strays below 0, where the signal of a cv cannot go.
        paths = np.maximum(paths, 0) if self.is_relative else paths
        mean = paths @ shares
        sd = np.sqrt(np.square(paths - mean[..., None]) @ shares)
        return sd / np.maximum(mean, 1e-30) if self.is_relative else sd

    def bounds(self, low: float, high: float) -> Interval:
        return 0.0, np.inf


@dataclass(frozen=True, eq=False)
class Event(Figure):
    """1 if the signal is ever beyond a threshold or in a state, and else 0."""

    condition: Thresholds | State
    is_share = True
    is_binary = True
    is_detectable = True
    powers = (0, 0)

    @property
    def noun(self) -> str:
        return self.condition.words.replace("the share of time", "whether it is ever")

    @property
    def g(self) -> TimeAverage:
        return self.condition

    def firm(self, spread: float) -> Self:
        return replace(self, condition=self.condition.firm(spread))

    @property
    def of_summaries(self) -> Target:
        return replace(self, condition=State(self.name))

    def formula(self, records: Records, units: int) -> Floats:
        records = records.take(records.length > 0)
        return highest(records.unit, (self.condition(records.value) > 0).astype(float), units)

    def of_curves(self, paths: Floats) -> Floats:
        return (self.condition(paths[..., self._inside]) > 0).any(axis=-1).astype(float)

    @property
    def beyond_plain(self) -> int:
        return 1


@dataclass(frozen=True, eq=False)
class RecordFunction(Figure):
    """A user's function of a unit's times and values. A saved file does not hold it, and then it is None."""

    function: Callable[[Floats, Floats], Any] | None
    needs_code = True
    takes_weights = False

    @property
    def noun(self) -> str:
        return self.name

    def _of_one(self, times: Floats, values: Floats) -> float:
        if self.function is None:
            raise InputError(
                f"A saved file holds no code, so it cannot compute {self.name}. In Python, pass it as `target=`."
            )
        try:
            with np.errstate(all="ignore"):
                result = np.asarray(self.function(times.copy(), values.astype(float)), dtype=float).item()
        except (TypeError, ValueError, ArithmeticError, IndexError) as error:
            raise InputError(
                f"The target function failed: {error}. It must turn a unit's times and values into one number."
            ) from error
        return result if np.isfinite(result) else np.nan

    def formula(self, records: Records, units: int) -> Floats:
        result = np.full(units, np.nan)
        firsts = run_starts(records.unit)
        for first, last in zip(firsts, [*firsts[1:], len(records.unit)], strict=False):
            result[records.unit[first]] = self._of_one(records.time[first:last], records.value[first:last])
        return result

    def of_part(self, records: Records, units: int) -> Floats:
        try:
            with warnings.catch_warnings(action="ignore"):
                return super().of_part(records, units)
        except InputError:  # it may need more values than a protocol has
            return np.full(units, np.nan)

    def of_curves(self, paths: Floats) -> Floats:
        times = self.scope.grid.times[self._inside]
        return np.apply_along_axis(lambda path: self._of_one(times, path), -1, paths[..., self._inside])
