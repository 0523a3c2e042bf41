"""The grid of a horizon that is longer than the pilot's records: so many days, each with the same times of day."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from obsval._data.cohort import Cohort
from obsval._errors import InputError
from obsval._io.source import DAY
from obsval._model import MAX_GRID, RULES, Floats, Grid
from obsval._notation.times import TimeAxis
from obsval._options.values import Time

_MOST_SLOTS = 96
_USUAL_SLOTS = (24, 12, 8, 6, 4, 3, 2, 1)
_SELDOM = 0.25  # a time of day that is read this much less often than another is no part of the day
_NEAR = 0.03  # a length within this share of a whole number of days is that number
_LEAST_HORIZON = 3  # days, or steps


class HorizonAxis(TimeAxis):
    """Days count from the horizon's first, whichever weekday that is."""

    def parse_time(self, text: Time) -> float:
        _refuse_weekday(str(text))
        return super().parse_time(text)

    def is_whole_day(self, text: str) -> bool:
        _refuse_weekday(text)
        return super().is_whole_day(text)


def _refuse_weekday(text: str) -> None:
    if re.match("mon|tue|wed|thu|fri|sat|sun", text.strip().lower()):
        raise InputError(
            f'"{text}" names a day of the week, and a horizon has many of those. Count days from its start: '
            "0d is the first, and 5d+08:00 the morning of the sixth."
        )


@dataclass(frozen=True, eq=False)
class DayGrid:
    """Where the times have no days, or are more than a day apart, a "day" is one step."""

    grid: Grid
    slots: int  # the times of one day
    day: float  # its length on the axis
    is_calendar_day: bool
    has_weeks: bool

    @property
    def days(self) -> int:
        return self.grid.size // self.slots

    @classmethod
    def of(cls, cohort: Cohort, horizon: float, width: float | None, notes: list[str]) -> "DayGrid":
        """`horizon` and the `width` of a bin that was asked for are lengths on the cohort's axis."""
        seconds = cohort.axis.unit_seconds
        calendar_day = None if seconds is None else DAY / seconds
        layout = cohort.layout
        is_binned = layout.reading in ("bin", "record")
        step = _usual_step(cohort)
        if calendar_day is None or horizon < 2 * calendar_day:
            day = width or step
            offsets = None if width else _one_time(cohort, day)
            slots = 1
        elif (width or step) > 0.75 * calendar_day:
            day = calendar_day * _whole(max((width or step) / calendar_day, 1.0), is_asked=width is not None)
            offsets = None if width and width > 1.5 * step else _one_time(cohort, day)
            slots = 1
        else:
            day = calendar_day
            room = max(int(MAX_GRID * day / horizon), 1)
            offsets = None if width or is_binned else _times_of_day(cohort, day, room, notes)
            slots = _whole(day / (width or day), is_asked=True) if offsets is None else len(offsets)
        days = round(horizon / day)
        _check_size(days, slots, cohort.axis.duration_label(day))
        if abs(days * day - horizon) > 1e-6 * horizon:
            label = cohort.axis.duration_label
            notes.append(
                f"The horizon is taken as {days} steps of {label(day)}, which make {label(days * day)}."
            )
        is_view = offsets is None or cohort.episodes or day / slots > 1.5 * step
        start = _start(cohort, offsets, day, step)
        if offsets is None:
            offsets = start + (np.arange(slots) + 0.5) * day / slots
        times = (day * np.arange(days)[:, None] + offsets).ravel()
        is_even = np.allclose(np.diff(times), day / slots)
        grid = Grid(
            times,
            np.full(len(times), 1 / len(times)),
            start,
            start + days * day,
            binned=is_binned,
            is_view=is_view,
            record_step=0.0 if cohort.episodes else step,
            rule=RULES["equal" if layout.rule == "equal" or not is_even else "step"],
        )
        is_calendar_day = calendar_day is not None and math.isclose(day, calendar_day)
        # Whole numbers of no stated unit are most often days. If they are not, the fit finds no weekly pattern.
        return cls(grid, slots, day, is_calendar_day, is_calendar_day or (seconds is None and day == 1))


def _usual_step(cohort: Cohort) -> float:
    """Between a unit's samples. Episodes have none, and are read hourly, or in a hundred parts."""
    records = cohort.records
    if cohort.episodes:
        seconds = cohort.axis.unit_seconds
        return 3600 / seconds if seconds else float(records.end.max() - records.time.min()) / 100
    apart = np.diff(records.time)[records.continues]
    if not (apart > 0).any():
        raise InputError(
            "No unit has values at two times, so nothing shows how its days differ. Check `unit=` and `time=`."
        )
    # Gaps only lengthen steps, so a low quantile is the step itself.
    return float(f"{np.quantile(apart[apart > 0], 0.3, method='lower'):.9g}")


def _whole(ratio: float, is_asked: bool) -> int:
    if is_asked and abs(ratio - round(ratio)) > _NEAR * ratio:
        raise InputError(
            "With `horizon=`, a bin is a whole number of days, or a day is a whole number of bins. Give the bins of "
            "one day, such as `period='day'` `grid=24`."
        )
    return round(ratio)


def _start(cohort: Cohort, offsets: Floats | None, day: float, step: float) -> float:
    """A period starts at 0. Plain numbers start half a step before the first."""
    if cohort.layout.period is not None or cohort.axis.kind == "clock":
        return 0.0
    return float(cohort.records.time.min()) - (0.0 if cohort.episodes else min(step, day) / 2)


def _first(cohort: Cohort) -> float:
    return (
        0.0
        if cohort.layout.period is not None or cohort.axis.kind == "clock"
        else float(cohort.records.time.min())
    )


def _one_time(cohort: Cohort, day: float) -> Floats | None:
    """The first time of a grid with one a step; None where the samples come at all times of the step."""
    if cohort.episodes:
        return None
    first = _first(cohort)
    low, middle, high = np.quantile((cohort.records.time - first + 1e-9 * day) % day, [0.02, 0.5, 0.98])
    is_planned = max(middle - low, high - middle) < day / 4
    return np.array([round(first + middle - 1e-9 * day, 9)]) if is_planned else None


def _times_of_day(cohort: Cohort, day: float, room: int, notes: list[str]) -> Floats:
    """A diary's usual times, or even ones for a device. At most `room` fit into the grid."""
    records = cohort.records
    first = _first(cohort)
    date, clock = np.divmod(records.time - first + 1e-9 * day, day)
    _, owner, counts = np.unique(
        records.unit * (date.max() + 1) + date, return_inverse=True, return_counts=True
    )
    usual = np.inf if cohort.episodes else int(np.quantile(counts, 0.75, method="higher"))
    if usual <= min(room, _USUAL_SLOTS[0]):
        times = np.median(clock[counts[owner] == usual].reshape(-1, int(usual)), axis=0)
        # Readings that are repeated within minutes are one time of day.
        times = times[np.diff(times, prepend=-np.inf) > day / 60]
        return first + np.round(times / day * 1440) * day / 1440
    count = next(one for one in _USUAL_SLOTS if one <= room)
    if count < _USUAL_SLOTS[0]:
        notes.append(
            f"A grid has at most {MAX_GRID:,} times, so this horizon has one every {24 // count} hours, and a reading "
            "is moved to the nearest. For whole days of wear, pass `reading='record'`."
        )
    held = np.bincount(np.round(clock / day * count).astype(int) % count, minlength=count)
    is_read = cohort.episodes | (held >= _SELDOM * held.max())
    return first + np.flatnonzero(is_read) * day / count


def _check_size(days: int, slots: int, step: str) -> None:
    if days < _LEAST_HORIZON:
        raise InputError(
            f"`horizon=` must hold at least {_LEAST_HORIZON} steps of {step}. A plain number counts in the unit of the "
            "times, which is hours for dates; for days, write it like `horizon='90d'`."
        )
    if days * slots > MAX_GRID or slots > _MOST_SLOTS:
        most = min(MAX_GRID // days, _MOST_SLOTS)
        fix = (
            f"Pass `period='day'` and a `grid=` of at most {most}."
            if most
            else "Give a shorter one, or fewer bins."
        )
        raise InputError(
            f"The horizon would have {days * slots:,} times, and a grid has at most {MAX_GRID:,}, with at most "
            f"{_MOST_SLOTS} in a day. {fix}"
        )


def horizon_axis(axis: TimeAxis) -> TimeAxis:
    return HorizonAxis(**vars(replace(axis, calendar=None, first_day=0, daily_at=None)))
