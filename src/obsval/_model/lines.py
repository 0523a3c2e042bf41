"""The curve between two samples, and before the first."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from obsval._model.arrays import Floats
from obsval._model.records import Records, run_starts

AtStart = Literal["zero", "back"]


@dataclass(frozen=True)
class Lines:
    """Straight lines, whose area is the trapezoid rule."""

    is_linear = True  # the area is a weighted sum of the values

    def value(self, left: Floats, right: Floats, share: Floats) -> Floats:
        """The curve's value after this share of the time between two samples."""
        return left + (right - left) * share

    def mean(self, left: Floats, right: Floats) -> Floats:
        """The curve's mean between two samples."""
        return (left + right) / 2

    def area(
        self, left: Floats, right: Floats, times: tuple[Floats, Floats], span: tuple[Floats, Floats]
    ) -> Floats:
        """Of the part of each interval that lies in the span. `times` holds the intervals' starts and ends."""
        start, end = times
        apart = np.where(end > start, end - start, 1.0)
        low, high = (np.clip(one, start, end) for one in span)
        first, last = (self.value(left, right, (one - start) / apart) for one in (low, high))
        return (high - low) * self.mean(first, last)


@dataclass(frozen=True)
class LogDown(Lines):
    """An exponential where the signal falls and stays above 0, and a straight line elsewhere."""

    is_linear = False

    def value(self, left: Floats, right: Floats, share: Floats) -> Floats:
        fall = _log_fall(left, right)
        return np.where(fall > 0, left * np.exp(-fall * share), super().value(left, right, share))

    def area(
        self, left: Floats, right: Floats, times: tuple[Floats, Floats], span: tuple[Floats, Floats]
    ) -> Floats:
        # The whole interval decides: a part of a line that falls to 0 is still a line.
        curved = super().area(left, right, times, span)
        return np.where(_log_fall(left, right) > 0, curved, STRAIGHT.area(left, right, times, span))

    def mean(self, left: Floats, right: Floats) -> Floats:
        """The logarithmic mean, (a − b) / log(a / b), where it falls."""
        fall = _log_fall(left, right)
        return np.where(fall > 0, (left - right) / np.where(fall > 0, fall, 1.0), super().mean(left, right))


STRAIGHT = Lines()


def _log_fall(left: Floats, right: Floats) -> Floats:
    """log(left / right) where the signal falls and stays above 0, and 0 elsewhere."""
    falls = (right > 0) & (left > right)
    return np.log1p(np.where(falls, left - right, 0.0) / np.where(falls, right, 1.0))


def value_before(at_start: AtStart, first: Floats, second: Floats, intervals: Floats) -> Floats:
    """The value so many intervals before the first of two samples. Without two above 0, the first is held."""
    if at_start == "zero":
        return np.zeros_like(first)
    has_logs = (first > 0) & (second > 0)
    ratio = np.where(has_logs, first, 1.0) / np.where(has_logs, second, 1.0)
    with np.errstate(over="ignore"):
        return first * ratio**intervals


def begun_at(records: Records, start: float, at_start: AtStart) -> Records:
    """Samples in order, with one more at `start` for each unit whose first comes later.

    To go `back`, a sample up to the start that is lower than the next is left out: it was taken before the dose.
    """
    if at_start == "back":
        rises = np.append(records.continues & (np.diff(records.value) > 0), False)[: len(records.value)]
        is_predose = rises & (np.minimum(records.time, records.planned_time) <= start)
        had_predose = np.isin(records.unit, records.unit[is_predose])
        records = records.take(~(is_predose | (had_predose & (records.time <= start))))
    firsts = run_starts(records.unit)
    firsts = firsts[records.time[firsts] > start]
    first = records.take(firsts)
    second = records.take(firsts + np.append(records.continues, False)[firsts])
    apart = second.time - first.time
    intervals = np.divide(first.time - start, apart, out=np.zeros(len(apart)), where=apart > 0)
    value = value_before(at_start, first.value, second.value, intervals)
    added = replace(first, time=np.full(len(firsts), start), value=value)
    return added.joined(records).in_order()
