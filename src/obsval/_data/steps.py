"""The step rule: a sample stands for the time to the next, unless that is a gap."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from obsval._errors import InputError
from obsval._io.source import HOUR, Source
from obsval._model import Floats, Indices, Mask, Records, grouped_means, run_starts
from obsval._notation.times import TimeAxis
from obsval._options.reading import Layout

WHOLE = 12  # fewer samples at a unit's own times are no record of it
LATE = 1.5  # in steps: a longer interval is a gap
_IRREGULAR = 3.0  # the same, in median intervals, where there is no step
_RUN = 4  # this many equal intervals are a rate
_OWN = 48  # a series with this many intervals shows its own step
_LATEST = 1e12  # seconds


@dataclass(frozen=True)
class Steps:
    usual: float  # the step that holds for most of the time
    is_steady: bool  # a device keeps the time: most intervals come in runs of equal ones
    slowest: float = 0.0  # the longest step, where rates differ
    longest: float = 0.0  # the limit on a step, where samples are irregular


class _Rates(NamedTuple):
    """For each group of intervals."""

    step: Floats  # the commonest interval if they are regular, or else the median
    is_regular: Mask  # most are near a multiple of the commonest
    repeats: Floats  # how many are the commonest


def alike(one: Floats, other: Floats | float) -> Mask:
    return np.abs(one - other) <= 0.1 * other


def _rates(group: Indices, interval: Floats, count: Indices) -> _Rates:
    """`count` says how often each interval occurs. Groups are numbered from 0, and none is empty."""
    key = group * 2000.0 + np.log(interval)
    order = np.argsort(key)
    key = key[order]
    group = group[order]
    interval = interval[order]
    count = count[order]
    below = np.concatenate([[0], np.cumsum(count)])

    def median(low: Indices, high: Indices) -> Floats:
        return interval[np.searchsorted(below, (below[low] + below[high]) / 2) - 1]

    firsts = run_starts(group)
    low, high = np.searchsorted(key, key - 0.1), np.searchsorted(key, key + 0.1)
    near = below[high] - below[low]
    tops = np.flatnonzero(near == np.maximum.reduceat(near, firsts)[group])
    tops = tops[run_starts(group[tops])]
    commonest = median(low[tops], high[tops])
    ratio = interval / commonest[group]
    on_step = np.abs(ratio - np.maximum(np.round(ratio), 1)) <= 0.2
    is_regular = np.bincount(group, count * on_step) >= 0.7 * np.bincount(group, count)
    middle = median(firsts, np.append(firsts[1:], len(group)))
    return _Rates(np.where(is_regular, commonest, middle), is_regular, near[tops])


def _series_rates(unit: Indices, interval: Floats, count: Indices) -> tuple[Floats, Mask]:
    """The step beside each interval, and whether it is regular. A short series takes that of all."""
    overall = _rates(np.zeros(len(unit), dtype=int), interval, count)
    step = np.full(len(unit), overall.step[0])
    is_regular = np.full(len(unit), overall.is_regular[0])
    long = np.bincount(unit, count) >= _OWN
    if (at := long[unit]).any():
        group = (np.cumsum(long) - 1)[unit[at]]
        own = _rates(group, interval[at], count[at])
        step[at] = own.step[group]
        is_regular[at] = own.is_regular[group]
    return step, is_regular


def _slow_rates(
    unit: Indices, interval: Floats, count: Indices, is_long: Mask
) -> tuple[Indices, Floats, Mask]:
    """The long intervals that are a slower rate and no gaps; their step; and whether it is regular."""
    at = np.flatnonzero(is_long)
    begins = (np.diff(at, prepend=-2) > 1) | (np.diff(unit[at], prepend=-1) != 0)
    stretch = np.cumsum(begins) - 1
    size = np.bincount(stretch, count[at])
    rates = _rates(stretch, interval[at], count[at])
    is_even = (rates.repeats >= _RUN) & (rates.repeats >= size / 2)
    is_rate = is_even | (size >= WHOLE)
    # Samples that are lost at random also leave long intervals in a row: k of them with probability lost^k.
    lost = min(len(size) / max(count[~is_long].sum(), 1), 1.0)
    if (size[is_rate] - _RUN + 1).sum() < count.sum() * (10 * lost**_RUN + 0.01) + 10:
        # Losses also come in bursts, so a short or uneven stretch must be a fair part of its series.
        share = size / np.bincount(unit, count)[unit[at[begins]]]
        is_rate &= (count.sum() * lost**size < 1e-3) & ((rates.repeats >= WHOLE) | (share >= 0.01))
    is_rate |= (size == np.bincount(unit, count)[unit[at[begins]]]) & (rates.repeats == size) & (size >= _RUN)
    step = rates.step
    is_regular = rates.is_regular
    if (known := is_rate & is_even).any():
        # A night with missed readings keeps the rate that other nights show.
        night = float(np.median(step[known]))
        shows = np.bincount(stretch, count[at] * alike(interval[at], night))
        same = (shows >= 2) & (size >= _RUN) & (~is_rate | (step > LATE * night)) & (size < WHOLE)
        step = np.where(same, night, step)
        is_regular = is_regular | same
        is_rate = is_rate | same
    kept = is_rate[stretch]
    return at[kept], step[stretch[kept]], is_regular[stretch[kept]]


def find_steps(unit: Indices, time: Floats) -> tuple[Floats, Steps]:
    """The length of each sample, for times that increase within each unit."""
    continues = unit[1:] == unit[:-1]
    if not continues.any():
        return np.ones(len(time)), Steps(1.0, False)
    # Runs of equal intervals are handled once, which leaves little of a device's millions.
    apart = np.where(continues, np.diff(time), 0.0)
    firsts = run_starts(apart)
    sizes = np.diff(firsts, append=len(apart))
    inner = apart[firsts] > 0
    owner = unit[firsts[inner]]
    interval = apart[firsts[inner]]
    count = sizes[inner]
    del apart
    step, is_regular = _series_rates(owner, interval, count)
    fastest = step.copy()
    is_long = interval > np.where(is_regular, 1.25, _IRREGULAR) * step
    if is_long.any():
        at, step[at], is_regular[at] = _slow_rates(owner, interval, count, is_long)
    # A late reading leaves a long interval and a short one, which together are two steps.
    is_late = (count == 1) & alike(interval + np.append(interval[1:], np.inf), 2 * step)
    regular = np.where((interval <= LATE * step) | is_late, interval, step)
    length = np.where(is_regular, regular, np.minimum(interval, _IRREGULAR * step))

    order = np.argsort(step, kind="stable")
    spent = np.cumsum((length * count)[order])
    middle = order[np.searchsorted(spent, spent[-1] / 2)]
    usual = float(step[middle])
    runs = np.add.reduceat(count, np.flatnonzero(np.append(True, ~_goes_on(owner, interval, step))))
    fastest = np.where(count >= _RUN, np.minimum(interval, fastest), fastest)
    steps = Steps(
        usual,
        is_steady=bool(runs[runs >= _RUN].sum() >= count.sum() / 2 and is_regular[middle]),
        slowest=float(step.max()) if is_regular[middle] and step.max() > LATE * fastest.min() else 0.0,
        longest=0.0 if is_regular[middle] else _IRREGULAR * usual,
    )
    # A series' last sample stands for the step before it.
    by_run = np.full(len(firsts), usual)
    before = np.full(len(firsts), usual)
    by_run[inner] = length
    before[inner] = np.where(count >= _RUN, length, step)
    lengths = np.append(np.repeat(by_run, sizes), usual)
    closing = inner & ~np.append(inner[1:], False)
    lengths[(firsts + sizes)[closing]] = before[closing]
    return lengths, steps


def _goes_on(unit: Indices, interval: Floats, step: Floats) -> Mask:
    """Whether each interval is the same as the one before, but for jitter or a late reading."""
    on_step = np.abs(interval - step) <= 0.2 * step
    return (unit[1:] == unit[:-1]) & (alike(interval[1:], interval[:-1]) | (on_step[1:] & on_step[:-1]))


def _without_repeats(source: Source, notes: list[str]) -> Records:
    """Samples seconds apart, between intervals ten times as long or of minutes, are one reading uploaded again."""
    records = source.records
    at = np.flatnonzero(~np.isnan(records.value))
    seen = records if len(at) == len(records.time) else records.take(at)
    apart = np.where(seen.continues, np.diff(seen.time), np.nan)
    if not (close := np.flatnonzero(apart < 60)).size:
        return records
    close = close[np.bincount(seen.unit)[seen.unit[close]] >= WHOLE]
    # The longest of the three intervals on each side. A series' end has only one side.
    padded = np.pad(apart, 3, constant_values=np.nan)
    before, after = (np.fmax.reduce([padded[close + 3 + way * k] for k in (1, 2, 3)]) for way in (-1, 1))
    again = close[np.fmin(before, after) >= np.clip(10 * apart[close], 30, 200)] + 1
    if not again.size:
        return records
    is_first = np.ones(len(at), dtype=bool)
    is_first[again] = False
    value = records.value.copy()
    if source.states is None:
        reading = np.cumsum(is_first) - 1
        value[at[is_first]] = grouped_means(reading, np.ones(len(at)), seen.value, int(is_first.sum()))
    value[at[again]] = np.nan
    how = "the first counts" if source.states else "their mean counts"
    notes.append(f"{len(again):,} samples follow another within seconds, as repeated uploads do; {how} once.")
    return replace(records, value=value)


def sampled(source: Source, records: Records) -> Mask:
    """What shows the sampling: every column of a wide table, and only the rows with a value of a long one."""
    return np.ones(len(records.time), dtype=bool) if source.has_columns else ~np.isnan(records.value)


def settle_steps(
    source: Source, layout: Layout, usual: float | None, notes: list[str]
) -> tuple[Source, Steps | None]:
    """Samples with the length that each stands for, and with times that mark its start.

    `usual` is the pilot's step, where these are new units.
    """
    if source.kind != "number" and np.abs(source.records.time).max() > _LATEST:
        raise InputError("Some times lie over 30,000 years away. Check them, `time=` and `time_unit=`.")
    if source.episodes:
        return source, None
    is_backward = layout.stamp == "end"
    given = usual if is_backward else None
    if layout.step is not None:
        given = _given_step(source, layout.step)
    takes_all = layout.step is not None or layout.rule == "equal"
    is_stream = source.kind == "dated" and not source.has_columns and not takes_all
    records = _without_repeats(source, notes) if is_stream else source.records
    shown = sampled(source, records)
    samples = records.take(shown)
    unit, time = (samples.unit[::-1], -samples.time[::-1]) if is_backward else (samples.unit, samples.time)
    if given is None:
        lengths, steps = find_steps(unit, time)
    else:
        ahead = np.append(np.where(unit[1:] == unit[:-1], np.diff(time), given), given)
        lengths = np.minimum(ahead, given)
        steps = Steps(given, True)
    length = np.full(len(shown), steps.usual)
    length[shown] = lengths[::-1] if is_backward else lengths
    records = replace(records, length=length)
    if is_backward:
        records = replace(records, time=records.time - length).in_order()
    return replace(source, records=records), steps


def _given_step(source: Source, step: str) -> float:
    plain = source.kind == "number"
    axis = TimeAxis(unit_seconds=source.unit_seconds if plain else HOUR)
    given = axis.parse_duration(step) * (1 if plain else HOUR)
    if given <= 0:
        raise InputError("`step=` must be longer than 0. Give the time between samples, such as 15min.")
    return given
