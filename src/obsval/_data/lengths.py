"""The real length of a period: a short month, a leap year, a day on which the clocks change."""

from collections.abc import Sequence

import numpy as np

from obsval._data.units import UnitRecords
from obsval._io.calendar import offsets_at
from obsval._io.source import DAY, HOUR, Source
from obsval._model import Floats, Indices
from obsval._notation.days import MONTH_STARTS
from obsval._options.reading import Layout


def odd_stretches(source: Source, layout: Layout, units: UnitRecords) -> Floats:
    """(units, k, 3): a start and an end on the axis, and −1 if a unit lacks those hours or 1 if it has them twice."""
    if source.kind != "dated" or source.events is not None or units.dates is None or units.cycle is None:
        return np.zeros((len(units.names), 0, 3))
    began = 24 * units.dates
    hours = np.full(len(began), units.cycle)
    odd: list[Sequence[Floats]] = []
    first_day = np.floor(units.dates + 1e-9).astype(np.int64).astype("datetime64[D]")
    if units.axis.calendar == "month":
        hours = 24 * _days_in(first_day.astype("datetime64[M]"), np.timedelta64(1, "M"))
        odd.append(np.broadcast_arrays(hours, units.cycle, -1.0))
    elif units.axis.calendar == "year":
        years_to_february = np.timedelta64(int(units.axis.first_day >= MONTH_STARTS[2]), "Y")
        days = _days_in(first_day.astype("datetime64[Y]") + years_to_february, np.timedelta64(1, "Y"))
        start = 24.0 * ((MONTH_STARTS[2] - 1 - units.axis.first_day) % 365)
        odd.append(np.broadcast_arrays(start, start + 24, days - 365))
    for series, start, shift in _clock_changes(source, layout, began.min(), (began + hours).max()):
        is_own = (start >= began) & (start < began + hours) & np.isin(units.series, series)
        if is_own.any():
            odd.append([start - began, start - began + abs(shift), -np.sign(shift) * is_own])
    return np.array(odd, dtype=float).reshape(len(odd), 3, len(began)).transpose(2, 0, 1)


def _days_in(periods: np.ndarray, one: np.timedelta64) -> Floats:
    return np.asarray((periods + one).astype("datetime64[D]") - periods.astype("datetime64[D]"), dtype=float)


def _clock_changes(
    source: Source, layout: Layout, first: float, last: float
) -> list[tuple[Indices, float, float]]:
    """For each change: the series that have it, where its hours begin on the local clock, and the shift in hours."""
    records = source.records
    if records.offset is None:
        return []
    if layout.timezone is not None:
        days = np.arange(first // 24 - 1, last // 24 + 2) * DAY
        changing = days[:-1][np.diff(offsets_at(days, layout.timezone)) != 0]
        times = np.unique(changing[:, None] + np.arange(0, DAY + 1, HOUR / 4))
        offsets = offsets_at(times, layout.timezone) if times.size else times
        owners = None
        is_next = np.ones(max(len(times) - 1, 0), dtype=bool)
    else:
        # Without a zone, only two samples within about a day show when the clocks changed.
        times = records.time
        offsets = records.offset
        owners = records.unit
        is_next = records.continues & (np.diff(times) <= DAY + HOUR)
    at = np.flatnonzero(is_next & (np.diff(offsets) != 0))
    shift = offsets[at + 1] - offsets[at]
    after = times[at + 1] + offsets[at + 1]
    went_back = after <= times[at] + offsets[at]
    changes = np.column_stack([np.where(went_back, after, after - np.abs(shift)), shift]) / HOUR
    everyone = np.arange(len(source.names))
    return [
        (everyone if owners is None else owners[at][(changes == change).all(axis=1)], change[0], change[1])
        for change in np.unique(changes, axis=0)
    ]
