"""Cutting series into days, weeks or other periods, by the local clock."""

from dataclasses import dataclass, replace

import numpy as np

from obsval._errors import InputError
from obsval._model import Floats, Indices, Records, expand, run_starts
from obsval._notation.times import TimeAxis, duration_seconds
from obsval._options.reading import Layout
from obsval._reading.calendar import offsets_at
from obsval._reading.limits import MAX_UNITS, check_limit
from obsval._reading.source import DAY, HOUR, Source

_FIRST_MONDAY = 4 * DAY
_FIX = "Check `period=`, and look for a mistyped date."


@dataclass(frozen=True)
class Periods:
    names: tuple[str, ...]
    series: Indices
    records: Records  # with times from their period's start
    axis: TimeAxis
    scale: float
    length: float
    dates: Floats
    lost: Floats


def period_origin(layout: Layout) -> float:
    """Seconds from midnight to `period_start=`."""
    return TimeAxis.clock().parse_time(layout.period_start or "0") % 24 * HOUR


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


def cut_periods(source: Source, layout: Layout) -> Periods:
    period = (layout.period or "").strip().lower()
    plain = source.kind == "number"
    if plain and duration_seconds(period) is not None:
        raise InputError(
            f"`period={period!r}` needs times in a known unit, and these are plain numbers. "
            "Pass `time_unit=` (s, min, h or d), or give the period as a number in the data's own unit."
        )
    axis = (
        TimeAxis(unit_seconds=source.unit_seconds) if plain else TimeAxis.clock(period_origin(layout) / HOUR)
    )
    scale = 1.0 if plain else HOUR
    length = axis.parse_duration(period) * scale
    if length <= 0:
        raise InputError(f'`period=` must be longer than 0, not "{period}". Try `period="day"`.')
    origin = axis.parse_time(layout.period_start or "0") if plain else axis.origin * HOUR
    zero = np.full(len(source.names), origin)
    records = source.records if source.events is not None else local_clock(source, layout)
    if source.events is not None:
        layout.refuse(["period_start"], "time from an event")
        zero, axis = source.events, TimeAxis(unit_seconds=axis.unit_seconds)
    elif source.kind == "dated" and period in ("week", "1w"):
        zero += _FIRST_MONDAY
    elif source.kind == "dated" and DAY % length:
        zero += (records.spans(len(zero))[:, 0] - origin) // DAY * DAY
    records = replace(records, time=records.time - zero[records.unit])
    records = records.take(~np.isnan(records.time))
    check_limit(np.abs(records.time).max(initial=0) / length, 10**12, "periods", _FIX)
    index = np.floor(records.time / length + 1e-9)
    if source.episodes:
        counts = np.maximum(np.ceil(records.end / length - 1e-9) - index, 1)
        check_limit((counts - 1).sum(), MAX_UNITS, "periods", _FIX)
        whole, within = expand(counts.astype(int))
        index = index[whole] + within
        order = np.lexsort((index, records.unit[whole]))
        records, index = records.take(whole[order]), index[order]
        start = np.maximum(records.time, index * length)
        records = replace(records, time=start, length=np.minimum(records.end, (index + 1) * length) - start)
    fresh = np.concatenate([[True], ~records.continues | (index[1:] != index[:-1])])[: len(index)]
    check_limit(int(fresh.sum()), MAX_UNITS, "periods", _FIX)
    series, counts = records.unit[fresh], index[fresh]
    unit = np.cumsum(fresh, dtype=np.int32) - 1
    lost = np.zeros(len(series))
    if records.offset is not None and source.events is None:
        firsts = run_starts(unit)
        lost = records.offset[np.append(firsts[1:], len(unit)) - 1] - records.offset[firsts]
    began = zero[series] + counts * length
    if source.kind == "dated" and source.events is None:
        daily = length % DAY == 0
        stamps = np.datetime_as_string(began.astype("datetime64[s]"), unit="D" if daily else "s")
        labels, dates = [stamp.replace("T", " ").removesuffix(":00") for stamp in stamps], began / DAY
    else:
        word = "period" if plain else {DAY: "day", 7 * DAY: "week"}.get(length, "period")
        labels = [f"{word} {count + 1:.0f}" for count in counts]
        dates = began / DAY if source.kind == "dated" else counts
    names = tuple(
        f"{source.names[owner]} {label}" for owner, label in zip(series.tolist(), labels, strict=True)
    )
    if source.kind != "dated" and (np.diff(series) > 0).all():
        names = tuple(source.names[owner] for owner in series.tolist())
    within_period = replace(records, unit=unit, time=np.maximum(records.time - index * length, 0))
    return Periods(names, series, within_period, axis, scale, length, dates, lost)
