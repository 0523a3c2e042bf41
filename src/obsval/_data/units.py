"""Series into units on one axis of time: periods, relative time, or time since a start."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from obsval._data.periods import cut_periods, local_clock, period_origin, wrap_days
from obsval._errors import InputError
from obsval._io.source import DAY, HOUR, Source
from obsval._model import Floats, Indices, Records, run_starts
from obsval._notation.protocols import Timeline
from obsval._notation.times import TimeAxis, duration_seconds
from obsval._options.reading import Layout


@dataclass(frozen=True, kw_only=True)
class UnitRecords:
    """Records whose times and lengths are on the axis."""

    names: tuple[str, ...]
    series: Indices
    records: Records
    axis: TimeAxis
    episodes: bool
    scale: Floats | float = 1.0  # the source's time in one unit of the axis
    horizon: tuple[float, float] | None = None
    dates: Floats | None = None
    lost: Floats | float = 0.0  # the time that a change of the clocks takes from each unit
    self_anchored: bool = False  # time counts from the unit's first entry
    cycle: float | None = None  # the length of the period, where time goes round


def make_units(
    source: Source, layout: Layout, step: float, onto: Timeline | None, notes: list[str]
) -> UnitRecords:
    count = len(source.names)
    if layout.period is not None or layout.wrap is not None:
        periods = (
            wrap_days(source, layout, notes) if layout.wrap else cut_periods(source, layout, onto, notes)
        )
        return UnitRecords(
            names=periods.names,
            series=periods.series,
            records=_rescaled(periods.records, 0.0, periods.scale),
            axis=periods.axis,
            episodes=source.episodes,
            scale=periods.scale,
            horizon=(0.0, periods.length / periods.scale),
            cycle=periods.length / periods.scale,
            dates=periods.dates,
            lost=periods.lost / periods.scale,
        )
    whole = UnitRecords(
        names=source.names,
        series=np.arange(count),
        records=source.records,
        axis=TimeAxis(unit_seconds=source.unit_seconds),
        episodes=source.episodes,
    )
    if layout.relative or layout.since:
        layout.refuse(["period_start"], "relative time" if layout.relative else "time from an event")
    if layout.period_start is not None and source.kind == "number":
        raise InputError("`period_start=` needs `period=`. Pass both.")
    if layout.relative:
        return _relative(whole, source, bool(layout.close_gaps))
    if source.kind == "number":
        return (
            whole
            if source.events is None
            else replace(whole, records=_rescaled(source.records, source.events, 1.0))
        )
    if source.kind == "dated" and not source.annotated:
        whole = replace(whole, dates=np.nan_to_num(source.records.spans(count)[:, 0] // (24 * HOUR)))
    zero = source.events
    if zero is None and (onto is None or onto.axis.kind == "clock"):
        on_clock = _on_clock(whole, source, layout, 0.0 if source.episodes else step, onto)
        if on_clock is not None:
            return on_clock
        notes.append(
            "The units start at different times of day, so time is in hours from each one's start. "
            "For clock times pass `period='day'`; for time from an event, `since=`."
        )
    if zero is None:
        zero = (source.records.spans(count) if source.spans is None else source.spans)[:, 0]
    return replace(
        whole,
        records=_rescaled(source.records, zero, HOUR),
        axis=TimeAxis(unit_seconds=HOUR),
        scale=HOUR,
        self_anchored=source.events is None and source.spans is None,
    )


def _rescaled(records: Records, zero: Floats | float, scale: Floats | float) -> Records:
    """(time − zero)/scale, where either may have a value per unit."""
    zero, scale = (x[records.unit] if isinstance(x, np.ndarray) else x for x in (zero, scale))
    moved = replace(records, time=(records.time - zero) / scale, length=records.length / scale, offset=None)
    return moved.take(~np.isnan(moved.time))


def _relative(whole: UnitRecords, source: Source, close_gaps: bool) -> UnitRecords:
    records = source.records
    count = len(source.names)
    spans = source.spans
    seen = records.take(~np.isnan(records.value))
    if close_gaps:
        end = np.cumsum(seen.length)
        firsts = run_starts(seen.unit)
        end -= np.repeat((end - seen.length)[firsts], np.diff(firsts, append=len(end)))
        records = replace(seen, time=end - seen.length * (1.0 if source.episodes else 0.5))
        spans = np.column_stack([np.zeros(count), seen.total(seen.length, count)])
    elif spans is None:
        # A sample lies in the middle of its step, so that p even samples are at (j + ½)/p.
        spans = (seen if source.episodes else replace(seen, time=seen.time - seen.length / 2)).spans(count)
    scale = np.where(spans[:, 1] > spans[:, 0], spans[:, 1] - spans[:, 0], np.nan)
    records = _rescaled(records, spans[:, 0], scale)
    return replace(
        whole,
        records=records.take(~np.isnan(records.value) | ((records.time >= 0) & (records.time <= 1))),
        axis=TimeAxis("relative"),
        scale=scale,
        horizon=(0.0, 1.0),
        self_anchored=source.spans is None,
    )


def _on_clock(
    whole: UnitRecords, source: Source, layout: Layout, step: float, onto: Timeline | None
) -> UnitRecords | None:
    """Hours from the start of each unit's first day, if the units begin at about the same time of day."""
    records = local_clock(source, layout)
    spans = records.spans(len(source.names))
    if source.spans is not None:
        shift = np.nan_to_num(spans - source.records.spans(len(source.names)))[:, :1]
        spans = source.spans + shift
    firsts = spans[:, 0][~np.isnan(spans[:, 0])]
    origin = period_origin(layout) if onto is None else onto.axis.origin * HOUR
    if onto is not None:
        begin = onto.grid.start * HOUR
        length = onto.grid.length * HOUR
    elif layout.period_start is not None:
        begin = 0.0
        length = DAY
    else:
        length = float(np.nanmedian(spans[:, 1] - spans[:, 0]))
        hours = (firsts % DAY // HOUR).astype(int)
        usual = float(np.median(firsts[hours == np.bincount(hours).argmax()] % DAY))
        away = (firsts - usual + DAY / 2) % DAY - DAY / 2
        near = np.abs(away) <= max(HOUR, min(step, 3 * HOUR))
        if source.kind == "dated" and near.mean() < 0.7:
            return None
        begin = (usual + away[near].min()) % DAY
        if near.mean() < 0.7 and records.time.max() < DAY:
            # Times of one day, scattered over it.
            begin = 0.0
            length = DAY
    # A unit's day is the one on which its first entry comes soonest after the usual beginning.
    zero = (spans[:, 0] - origin - begin + max(DAY - length, 0) / 2 + 1e-3) // DAY * DAY + origin
    long = source.kind == "dated" and length > 1.01 * DAY
    if long and onto is None:
        days, counts = np.unique(zero, return_counts=True)
        if counts.max() > len(firsts) / 2:
            late = zero - days[counts.argmax()]
            zero = np.where((late > 0) & (late < length / 2), days[counts.argmax()], zero)
    return replace(
        whole,
        records=_rescaled(records, zero, HOUR),
        axis=TimeAxis.clock(origin / HOUR),
        scale=HOUR,
        self_anchored=long and source.spans is None,
    )


def settle_time_unit(source: Source, layout: Layout, onto: Timeline | None) -> Source:
    """Plain numbers in a known unit become clock times where a period or the saved protocol needs those."""
    seconds = source.unit_seconds
    zero = 0.0
    if layout.time_unit is not None:
        if source.kind == "dated" and (seconds is not None or onto is not None):
            return replace(source, unit_seconds=None)  # stamps that count from 1970, or the pilot's did
        if source.kind != "number" or seconds is not None:
            layout.refuse(["time_unit"], "times that are not plain numbers")
        seconds = duration_seconds(layout.time_unit)
        if seconds is None or seconds <= 0:
            raise InputError(
                f'"{layout.time_unit}" is not a unit of time. Set `time_unit=` to s, min, h, d or 30s.'
            )
    if source.kind != "number":
        return source
    onto_clock = onto is not None and onto.axis.kind == "clock"
    if onto is not None and seconds is None:
        seconds = onto.axis.unit_seconds
        zero = onto.axis.origin * HOUR
    if seconds is None or not (
        onto_clock or layout.wrap or duration_seconds(layout.period or "") is not None
    ):
        return replace(source, unit_seconds=seconds)

    def convert(times: Any, start: float = zero) -> Any:
        return None if times is None else np.round(times * seconds + start, 3)

    records = replace(
        source.records, time=convert(source.records.time), length=convert(source.records.length, 0.0)
    )
    return replace(
        source, kind="clock", records=records, spans=convert(source.spans), events=convert(source.events)
    )
