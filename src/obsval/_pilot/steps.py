"""How long each sample stands for, and the times that units share."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from obsval._errors import InputError
from obsval._model import Floats, Indices, Mask, Records, run_starts
from obsval._notation.times import TimeAxis
from obsval._options.reading import Layout
from obsval._pilot.nominal import nominal_times
from obsval._reading.source import HOUR, Source

# This many equal intervals in a row are a sampling rate; fewer long ones are gaps.
_RUN = 5
_LATEST = 1e12  # seconds
_LATE = 1.5
_IRREGULAR = 3.0
_CLOCK_MARKS = (1, 1 / 4, 1 / 12, 1 / 60, 1 / 3600)


@dataclass(frozen=True)
class Steps:
    lengths: Floats
    usual: float
    regular: bool
    slowest: float = 0.0  # the longest rate, where rates differ
    longest: float = 0.0  # the limit on a step, where there is no rate


def _alike(one: Floats, other: Floats) -> Mask:
    return np.abs(one - other) <= 0.1 * other


def find_steps(records: Records, series: int, given: float | None, backward: bool) -> Steps:
    """Each sample stands for the time to the next (or from the one before), unless that is a gap."""
    apart = np.where(records.continues, np.diff(records.time), np.nan)
    edge = [np.nan]
    ahead = np.concatenate([edge, apart] if backward else [apart, edge])[: len(records.time)]
    if given is not None:
        return Steps(np.fmin(ahead, given), given, True)
    known = int(np.count_nonzero(records.continues))
    if not known:
        return Steps(np.ones(len(ahead)), 1.0, False)
    sizes = np.diff(np.flatnonzero(np.concatenate([[True], ~_alike(ahead[1:], ahead[:-1]), [True]])))
    steady = np.repeat(sizes >= _RUN, sizes)
    median = float(np.nanmedian(apart))
    del apart, sizes
    if np.count_nonzero(steady) < known / 10:
        # Jitter, and rows absent from a lattice, still leave most intervals near a multiple of the shortest.
        finest = float(np.nanquantile(ahead, 0.1, method="lower"))
        near = ahead[(ahead >= finest) & (ahead <= _LATE * finest) | _alike(ahead, np.array(finest))]
        step = float(np.median(near))
        if np.count_nonzero(np.abs(ahead / step - np.round(ahead / step)) < 0.15) > 0.9 * known:
            return Steps(np.where(ahead <= _LATE * step, ahead, step), step, False)
        return Steps(
            np.where(np.isnan(ahead), median, np.minimum(ahead, _IRREGULAR * median)),
            median,
            False,
            longest=_IRREGULAR * median,
        )
    usual, own = _rates(records.unit[steady], ahead[steady], np.bincount(records.unit, minlength=series))
    rate = own[records.unit]
    # Where a rate changes or ends, the sample before or after tells the step.
    beside = np.where(np.roll(steady, -1 if backward else 1), np.roll(ahead, -1 if backward else 1), rate)
    lengths = np.where(steady | (ahead <= _LATE * np.maximum(rate, beside)), ahead, beside)
    fastest, slowest = ahead[steady].min(), ahead[steady].max()
    return Steps(lengths, usual, True, float(slowest) if slowest > _LATE * fastest else 0.0)


def _rates(unit: Indices, intervals: Floats, samples: Indices) -> tuple[float, Floats]:
    """The rate that holds for most of the time, overall and in each series that keeps one."""
    firsts = np.union1d(run_starts(intervals), run_starts(unit))
    runs = pd.DataFrame(
        {"unit": unit[firsts], "rate": intervals[firsts], "time": np.add.reduceat(intervals, firsts)}
    )
    runs = runs.sort_values("rate")
    usual = float(runs.rate[runs.time.cumsum() >= runs.time.sum() / 2].iloc[0])
    by_unit = runs.groupby("unit").time
    middle = runs[by_unit.cumsum() >= by_unit.transform("sum") / 2].groupby("unit").rate.first()
    own = np.full(len(samples), usual)
    own[middle.index] = middle
    return usual, np.where(np.bincount(unit, minlength=len(samples)) >= samples / 4, own, usual)


@dataclass(frozen=True)
class Schedule:
    """Times at which the units are sampled, and the time that each stands for."""

    times: Floats
    lengths: Floats
    fill: float  # the share of units and times that has a row
    gaps: int = 0
    trapezoid: bool = False

    @property
    def is_even(self) -> bool:
        return bool(_alike(self.lengths, self.lengths[:1]).all())

    def horizon(self, centred: bool) -> tuple[float, float]:
        """From the first step to the last. A sample lies at its step's start, or else in its middle."""
        first, last = (0.0, 0.0) if self.trapezoid else self.lengths[[0, -1]].tolist()
        before, after = (first / 2, last / 2) if centred else (0.0, last)
        return float(self.times[0] - before), float(self.times[-1] + after)

    def place(self, times: Floats) -> Indices:
        return np.searchsorted((self.times[1:] + self.times[:-1]) / 2, times)


def find_schedule(records: Records, units: int, clock: bool, cycle: float | None) -> Schedule | None:
    """The times that units share, exactly or but for jitter; None where each keeps its own."""
    shared = _shared_times(records, units, clock, cycle)
    if shared is None:
        shared = nominal_times(records)
    return None if shared is None else _with_lengths(shared, len(records.time) / (units * len(shared)), cycle)


def _shared_times(records: Records, units: int, clock: bool, cycle: float | None) -> Floats | None:
    times, counts = np.unique(records.time, return_counts=True)
    apart = np.diff(records.time)[records.continues]
    apart = apart[apart > 0]
    fine = _fine(apart) if apart.size else max(float(np.ptp(times)), 1e-9) / 100
    del apart
    # Times that differ only by rounding are one.
    firsts = np.flatnonzero(np.diff(times, prepend=-np.inf) > 1e-6 * fine)
    times, counts = times[firsts], np.add.reduceat(counts, firsts)
    total = counts.sum()

    def fits(shared: Floats) -> bool:
        return len(shared) == 1 or total >= 0.6 * units * len(shared) or _fine(np.diff(shared)) >= 0.75 * fine

    common = counts >= max(min(2, units), counts.max() / 20)
    between = np.diff(times)
    # Units may also take turns on an even lattice, such as odd and even days.
    if len(times) == 1 or between.min() >= (0.2 if _alike(between, between[:1]).all() else 0.75) * fine:
        shared = times
    elif (
        counts[common].sum() >= 0.9 * total
        and fits(times[common])
        and not _crowded(times[common], counts[common], fine, units)
    ):
        shared = times[common]
    else:
        firsts = np.flatnonzero(np.diff(times, prepend=-np.inf) > fine / 4)
        low, high = times[firsts], np.maximum.reduceat(times, firsts)
        if (high - low).max() > 0.75 * fine:
            return None
        shared = _round_marks(
            np.add.reduceat(times * counts, firsts) / np.add.reduceat(counts, firsts), low, high, clock
        )
        if cycle is not None and len(shared) > 1 and shared[0] + cycle - shared[-1] < fine / 2:
            shared = _round_marks(shared[:-1], np.append(0, low[1:-1]), high[:-1], clock)
        if not fits(shared):
            return None
    return shared


def _fine(intervals: Floats) -> float:
    return float(np.quantile(intervals, 0.1, method="inverted_cdf"))


def _crowded(times: Floats, counts: Indices, fine: float, units: int) -> bool:
    """Whether some neighbours are one time with jitter: close together, and seldom both in one unit."""
    return bool(((np.diff(times) < fine / 4) & (counts[1:] + counts[:-1] <= units)).any())


def _round_marks(centres: Floats, low: Floats, high: Floats, clock: bool) -> Floats:
    """The roundest times that stay among the samples that they stand for."""
    for mark in _CLOCK_MARKS if clock else 10.0 ** np.arange(6, -7, -1):
        rounded = np.round(centres / mark) * mark
        slack = (high - low).max() / 4 + 1e-9 * mark
        is_among = ((rounded >= low - slack) & (rounded <= high + slack)).all()
        # Rounding one time down and the next up would change the gap between them.
        if is_among and np.ptp(rounded - centres) <= 3 * slack and (np.diff(rounded) > 0).all():
            return rounded
    return centres


def _with_lengths(times: Floats, fill: float, cycle: float | None) -> Schedule:
    apart = np.diff(times)
    if not apart.size:
        return Schedule(times, np.ones(1), fill)
    before, after = np.concatenate([apart[:1], apart[:-1]]), np.concatenate([apart[1:], apart[-1:]])
    same = _alike(apart[1:], apart[:-1])
    steady = np.concatenate([[False], same]) | np.concatenate([same, [False]])
    if len(apart) > 1 and steady.mean() < 0.6:
        halves = np.concatenate([[0], apart / 2, [0]])
        return Schedule(times, halves[1:] + halves[:-1], fill, trapezoid=True)
    if len(apart) > 1:
        before[0], after[-1] = apart[1], apart[-2]
    if cycle is not None and _alike(times[:1] + cycle - times[-1], apart[-1:]).all():
        after[-1] = apart[-1]
    gap = apart > _LATE * np.maximum(before, after)
    lengths = np.where(gap, before, apart)
    return Schedule(times, np.append(lengths, lengths[-1]), fill, gaps=int(gap.sum()))


def settle_steps(source: Source, layout: Layout, usual: float | None) -> tuple[Source, Steps | None]:
    """Samples with the length that each stands for, and with times that mark its start.

    `usual` is the pilot's step, where these are new units.
    """
    if source.kind != "number" and np.abs(source.records.time).max() > _LATEST:
        raise InputError("Some times lie over 30,000 years away. Check them, `time=` and `time_unit=`.")
    if source.episodes:
        return source, None
    given = usual if layout.stamp == "end" else None
    if layout.step is not None:
        plain = source.kind == "number"
        axis = TimeAxis(unit_seconds=source.unit_seconds if plain else HOUR)
        given = axis.parse_duration(layout.step) * (1 if plain else HOUR)
        if given <= 0:
            raise InputError("`step=` must be longer than 0. Give the time between samples, such as 15min.")
    steps = find_steps(source.records, len(source.names), given, layout.stamp == "end")
    records = replace(source.records, length=steps.lengths)
    if layout.stamp == "end":
        records = replace(records, time=records.time - steps.lengths)
    return replace(source, records=records), replace(steps, lengths=np.zeros(0))
