"""Signals at common times, and their moving means."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from obsval._model.arrays import Floats
from obsval._model.grid import Grid
from obsval._model.process import patterns
from obsval._model.records import Records, run_starts, trapezoid_lengths

# A window's mean counts if this share of it was observed, as in air-quality rules.
WINDOW_COVERAGE = 0.75


def at_common_times(signals: Sequence[Records], grid: Grid) -> list[Records]:
    """Records in order, each at every time at which one has a sample and all have a value.

    Between its samples a signal has the value that the grid's rule gives it: on a line, held for its step, or none.
    """
    first = signals[0]
    if all(_has_times_of(first, one) for one in signals[1:]):
        lengths = reduce(np.minimum, (one.length for one in signals)) if first.episodes else first.length
        return [replace(first, value=one.value, length=lengths) for one in signals]
    if not all(len(one.unit) for one in signals):
        return [first.take(np.zeros(0, dtype=int))] * len(signals)
    moments = np.unique(np.concatenate([one.time for one in signals]))
    keys = [one.unit * len(moments) + np.searchsorted(moments, one.time) for one in signals]
    common = np.unique(np.concatenate(keys))
    unit, moment = np.divmod(common, len(moments))
    time = moments[moment]
    has_lines = grid.rule.lines is not None and not first.episodes
    end = np.append(np.where(unit[1:] == unit[:-1], time[1:], np.inf), np.inf)
    is_known = np.ones(len(common), dtype=bool)
    planned = time
    values = []
    for one, own in zip(signals[::-1], keys[::-1], strict=True):
        at = np.maximum(np.searchsorted(own, common, side="right") - 1, 0)
        is_sample = own[at] == common
        is_later = (own[at] < common) & (one.unit[at] == unit)
        value = one.value[at]
        if has_lines:
            after = np.minimum(at + 1, len(own) - 1)
            is_later &= (after > at) & (one.unit[after] == unit)
            share = (time - one.time[at]) / np.where(is_later, one.time[after] - one.time[at], np.inf)
            value = np.where(is_later, value + share * (one.value[after] - value), value)
        else:
            is_later &= (one.end[at] > time + grid.tolerance) & grid.rule.weighs_by_time
        is_known &= is_sample | is_later
        end = np.minimum(end, one.end[at])
        planned = planned if one.planned is None else np.where(is_sample, one.planned[at], planned)
        values.append(value)
    joined = Records(unit, time, end - time, time, np.full(len(unit), -1), episodes=first.episodes)
    joined = replace(joined, planned=None if first.planned is None else planned).take(is_known)
    if has_lines:
        joined = replace(joined, length=trapezoid_lengths(joined.unit, joined.time))
    elif not grid.rule.weighs_by_time:
        joined = replace(joined, length=np.full(len(joined.unit), first.length[0]))
    return [replace(joined, value=value[is_known]) for value in values[::-1]]


def _has_times_of(first: Records, other: Records) -> bool:
    return np.array_equal(first.time, other.time) and np.array_equal(first.unit, other.unit)


def interpolated(times: Floats, readings: Floats, onto: Floats) -> Floats:
    """Lines through the readings (m, d), which are NaN where missed, at other times. The end values are held."""
    moments, which = np.unique(times, return_inverse=True)
    curves = np.full((len(readings), len(onto)), np.nan)
    for units, taken in patterns(readings):
        if taken.any():
            own, place, counts = np.unique(which[taken], return_inverse=True, return_counts=True)
            shares = np.array([np.interp(onto, moments[own], row) for row in np.eye(len(own))])
            curves[units] = readings[np.ix_(units, taken)] @ (shares / counts[:, None])[place]
    return curves


def trailing_means(times: Floats, lengths: Floats | None, values: Floats, width: float) -> Floats:
    """The mean of the values (..., n) over the window that ends with each; NaN where too little of it was observed.

    A value holds for its length. Without `lengths`, lines join the values.
    """
    steps = np.diff(times, append=times[-1]) if lengths is None else lengths
    rises = np.diff(values, append=values[..., -1:]) if lengths is None else None

    def integral(amounts: Floats, rises: Floats | None, ends: Floats) -> Floats:
        whole = steps * (amounts if rises is None else amounts + rises / 2)
        at = np.maximum(np.searchsorted(times, ends, side="right") - 1, 0)
        part = np.clip(ends - times[at], 0, steps[at])
        height = amounts[..., at]
        if rises is not None:
            height = height + rises[..., at] * part / np.where(steps[at] > 0, 2 * steps[at], 1.0)
        return (np.cumsum(whole, axis=-1) - whole)[..., at] + part * height

    ends = times if lengths is None else times + lengths
    ones = np.ones(len(times))
    seen = integral(ones, None, ends) - integral(ones, None, ends - width)
    area = integral(values, rises, ends) - integral(values, rises, ends - width)
    return area / np.where(seen >= WINDOW_COVERAGE * width * (1 - 1e-9), seen, np.nan)


def moving_records(records: Records, width: float, has_lines: bool) -> Records:
    """The same for each unit's samples. Those whose window was not observed go."""
    means = np.empty(len(records.unit))
    is_seen = np.empty(len(records.unit), dtype=bool)
    runs = np.split(np.arange(len(means)), run_starts(records.unit))[1:]
    for own in runs:
        times = records.time[own]
        lengths = None if has_lines else np.minimum(records.length[own], np.diff(times, append=np.inf))
        means[own], ones = trailing_means(
            times, lengths, np.stack([records.value[own], np.ones(len(own))]), width
        )
        is_seen[own] = ~np.isnan(ones)
    return replace(records, value=means).take(is_seen)
