"""Cutting series into days, weeks, months, years or other periods, by the local clock."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from obsval._errors import InputError
from obsval._io.calendar import offsets_at
from obsval._io.limits import MAX_UNITS, check_limit
from obsval._io.source import DAY, HOUR, Source
from obsval._model import Floats, Indices, Mask, Records, expand, run_starts
from obsval._notation.days import DAYS_IN, MONTH_STARTS, Calendar, calendar_of
from obsval._notation.protocols import Timeline
from obsval._notation.times import TimeAxis, duration_seconds
from obsval._options.reading import Layout

_FIRST_MONDAY = 4 * DAY
OWN_START = "counts from each series' first day"
_FIX = "Check `period=`, and look for a mistyped date."


@dataclass(frozen=True)
class Periods:
    names: tuple[str, ...]
    series: Indices
    records: Records  # with times from their period's start
    axis: TimeAxis
    scale: float
    length: float
    dates: Floats | None
    lost: Floats


def period_origin(layout: Layout) -> float:
    """Seconds from midnight to `period_start=`."""
    return TimeAxis.clock().parse_time(layout.period_start or "0") % 24 * HOUR


def _calendar_axis(calendar: Calendar, start: str | None) -> TimeAxis:
    """With the period's first day and hour, from 04:00, Sun, 10-01 or "10-01 09:00"."""
    plain = replace(TimeAxis.clock(), calendar=calendar)
    day, hours = divmod(plain.parse_time(start or "0"), 24)
    if calendar == "month" and day:
        raise InputError(
            "A month starts on its first day. Give `period_start=` a time of day, such as 09:00."
        )
    is_named = plain.names_day((start or "").strip())
    return replace(plain, origin=hours, first_day=int(day) if is_named else 0)


def local_clock(source: Source, layout: Layout) -> Records:
    """The records with the times that the local clock showed."""
    records = source.records
    if records.offset is None or not len(records.time):
        return records
    if source.episodes and layout.timezone is not None:
        first = records.time.min() // DAY * DAY
        days = np.arange(first, records.end.max() + DAY, DAY)
        changing = days[:-1][np.diff(offsets_at(days, layout.timezone)) != 0]
        records = records.split(np.unique(changing[:, None] + np.arange(0, DAY + 1, HOUR / 4)))
        records = replace(records, offset=offsets_at(records.time, layout.timezone))
    return replace(records, time=records.time + records.offset).in_order()  # type: ignore[operator]


def wrap_days(source: Source, layout: Layout, notes: list[str]) -> Periods:
    """Each series' first 24 hours, at their times of day."""
    if source.kind == "number":
        raise InputError("`wrap=` needs times of day, and these are plain numbers. Pass `time_unit=`.")
    count = len(source.names)
    origin = period_origin(layout)
    records = local_clock(source, layout)
    seen = ~np.isnan(records.value)
    last = records.take(seen).spans(count)[records.unit, 0] + DAY
    late = seen & ((records.end if source.episodes else records.time + 1e-3) > last)
    if late.any():
        notes.append(
            f"`wrap=` uses each series' first 24 hours, and not the values after them ({late.sum():,}). "
            "`period='day'` makes a unit of each day."
        )
    length = np.where(seen, np.minimum(records.length, last - records.time), records.length)
    records = replace(records, time=records.time - origin, length=length).take(~seen | (length > 1e-3))
    if source.episodes:
        records = _split_periods(records, DAY)[0]
    folded = replace(records, time=records.time % DAY).in_order()
    axis = TimeAxis.clock(origin / HOUR)
    return Periods(source.names, np.arange(count), folded, axis, HOUR, DAY, None, np.zeros(count))


def _split_periods(records: Records, length: float) -> tuple[Records, Floats]:
    """Episodes divided where a period ends, and each part's period."""
    index = np.floor(records.time / length + 1e-9)
    counts = np.maximum(np.ceil(records.end / length - 1e-9) - index, 1)
    check_limit((counts - 1).sum(), MAX_UNITS, "periods", _FIX)
    whole, within = expand(counts.astype(int))
    index = index[whole] + within
    order = np.lexsort((index, records.unit[whole]))
    records = records.take(whole[order])
    index = index[order]
    start = np.maximum(records.time, index * length)
    return replace(records, time=start, length=np.minimum(records.end, (index + 1) * length) - start), index


def _units_of(records: Records, index: Floats) -> tuple[Records, Indices, Mask, Floats]:
    """Records by unit; each unit's series, first record, and the time that a change of the clocks takes."""
    fresh = np.concatenate([[True], ~records.continues | (index[1:] != index[:-1])])[: len(index)]
    check_limit(int(fresh.sum()), MAX_UNITS, "periods", _FIX)
    unit = np.cumsum(fresh, dtype=np.int32) - 1
    lost = np.zeros(int(fresh.sum()))
    if records.offset is not None:
        firsts = run_starts(unit)
        lost = records.offset[np.append(firsts[1:], len(unit)) - 1] - records.offset[firsts]
    return replace(records, unit=unit), records.unit[fresh], fresh, lost


def _named(source: Source, series: Indices, labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(
        f"{source.names[owner]} {label}" for owner, label in zip(series.tolist(), labels, strict=True)
    )


def _cut_calendar(source: Source, layout: Layout, calendar: Calendar) -> Periods:
    """Months of 31 days, of which some lack the last; or years of 365, with 29 February on the day before."""
    if source.kind != "dated" or source.events is not None:
        raise InputError(
            f"`period={calendar!r}` needs times with dates, and no `since=`. Give a duration such as 30d."
        )
    axis = _calendar_axis(calendar, layout.period_start)
    records = local_clock(source, layout)
    records = replace(records, time=records.time - axis.origin * HOUR)
    if source.episodes:
        records = _split_periods(records, DAY)[0]
    day, within = np.divmod(records.time, DAY)
    dates = day.astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    place = (dates - months).astype(int)
    index = months.astype(int)
    is_leap_day = np.zeros(len(day), dtype=bool)
    if calendar == "year":
        is_leap_day = (index % 12 == 1) & (place == 28)
        years, place = np.divmod(
            np.array(MONTH_STARTS)[index % 12] + place - is_leap_day - axis.first_day, 365
        )
        index = index // 12 + years
    records, series, fresh, lost = _units_of(records, index)
    records = replace(records, time=place * DAY + within)
    if is_leap_day.any():
        # The grid reads the later of two samples at one time, which must be that of the 28th.
        records = records.take(np.lexsort((~is_leap_day, records.time, records.unit)))
    first_month = int(np.searchsorted(MONTH_STARTS, axis.first_day, side="right")) - 1
    span = 12 if calendar == "year" else 1
    began, ended = (
        ((index[fresh] + later) * span + first_month).astype("datetime64[M]").astype("datetime64[D]")
        + np.timedelta64(axis.first_day - MONTH_STARTS[first_month], "D")
        for later in (0, 1)
    )
    length = DAYS_IN[calendar] * DAY
    shown: Any = "D" if axis.first_day else calendar[0].upper()
    names = _named(source, series, np.datetime_as_string(began, unit=shown))
    lost += length - (ended - began).astype(float) * DAY
    return Periods(names, series, records, axis, HOUR, length, began.astype(float) + axis.origin / 24, lost)


def _first_days(source: Source, records: Records, origin: float) -> Floats:
    """The day on which each series starts, in seconds."""
    count = len(source.names)
    firsts = records.spans(count)[:, 0]
    if source.spans is not None:
        firsts = source.spans[:, 0] + np.nan_to_num(firsts - source.records.spans(count)[:, 0])
    return (firsts - origin) // DAY * DAY


def _own_start_warning(period: str, length: float, days: Floats, is_new: bool) -> list[str]:
    said = f"`period={period!r}` {OWN_START}"
    if is_new:
        return [
            f"{said}. If a series holds only some of its days, they are read as the wrong ones: pass `records=` "
            "with each start, or design with `period='month'` or `period='year'`."
        ]
    if length >= 28 * DAY and (len(np.unique(days[~np.isnan(days)] % length)) > 1 or length >= 360 * DAY):
        return [f"{said}, not by the calendar. For that, pass `period='month'` or `period='year'`."]
    return []


def cut_periods(source: Source, layout: Layout, onto: Timeline | None, notes: list[str]) -> Periods:
    period = (layout.period or "").strip().lower()
    calendar = calendar_of(layout.period)
    if calendar in ("month", "year"):
        return _cut_calendar(source, layout, calendar)
    plain = source.kind == "number"
    is_dated = source.kind == "dated" and source.events is None
    if plain and duration_seconds(period) is not None:
        raise InputError(
            f"`period={period!r}` needs times in a known unit, and these are plain numbers. "
            "Pass `time_unit=` (s, min, h or d), or give the period as a number in the data's own unit."
        )
    if plain:
        axis = TimeAxis(unit_seconds=source.unit_seconds)
    elif is_dated and calendar:
        axis = _calendar_axis(calendar, layout.period_start)
    else:
        axis = TimeAxis.clock(period_origin(layout) / HOUR)
    scale = 1.0 if plain else HOUR
    length = axis.parse_duration("week" if calendar else period) * scale
    if length <= 0:
        raise InputError(f'`period=` must be longer than 0, not "{period}". Try `period="day"`.')
    origin = axis.parse_time(layout.period_start or "0") if plain else axis.origin * HOUR
    zero = np.full(len(source.names), origin)
    if source.events is not None:
        layout.refuse(["period_start"], "time from an event")
        records = replace(source.records, offset=None)
        zero = source.events
        axis = TimeAxis(unit_seconds=axis.unit_seconds)
    else:
        records = local_clock(source, layout)
    if is_dated and calendar:
        zero += _FIRST_MONDAY + axis.first_day * DAY
    elif is_dated and DAY % length:
        zero += (days := _first_days(source, records, origin))
        # A horizon beyond the pilot is no cycle, and may begin on any day.
        if source.spans is None and length > DAY and (onto is None or onto.grid.cyclic):
            notes += _own_start_warning(period, length, days, onto is not None)
    records = replace(records, time=records.time - zero[records.unit])
    records = records.take(~np.isnan(records.time))
    check_limit(np.abs(records.time).max(initial=0) / length, 10**12, "periods", _FIX)
    if source.episodes:
        records, index = _split_periods(records, length)
    else:
        index = np.floor(records.time / length + 1e-9)
    records, series, fresh, lost = _units_of(records, index)
    counts = index[fresh]
    began = zero[series] + counts * length
    if is_dated:
        daily = length % DAY == 0
        stamps = np.datetime_as_string(began.astype("datetime64[s]"), unit="D" if daily else "s")
        labels = [stamp.replace("T", " ").removesuffix(":00") for stamp in stamps]
    else:
        word = "period" if plain else {DAY: "day", 7 * DAY: "week"}.get(length, "period")
        labels = [f"{word} {count + 1:.0f}" for count in counts]
    names = _named(source, series, labels)
    if source.kind != "dated" and (np.diff(series) > 0).all():
        names = tuple(source.names[owner] for owner in series.tolist())
    records = replace(records, time=np.maximum(records.time - index * length, 0))
    dates = began / DAY if source.kind == "dated" else counts
    return Periods(names, series, records, axis, scale, length, dates, lost)
