"""Loggers that write a value only when it changes. With `step=` and a period, such values are episodes."""

from dataclasses import replace

import numpy as np

from obsval._data.setup import Sampling
from obsval._data.shared_times import distinct_times, find_plan
from obsval._data.steps import LATE, WHOLE, find_steps
from obsval._data.units import UnitRecords, make_units
from obsval._io.source import Source
from obsval._model import run_starts
from obsval._notation.protocols import Timeline
from obsval._options.reading import Layout

_LONG = 3  # in median intervals
_LONG_SHARE = 0.2  # of the time: more than a device spends in gaps
_MOMENT = 1e-6  # of the step


def is_held(source: Source, units: UnitRecords, layout: Layout, saved: Sampling | None) -> bool:
    """Whether `step=` bridges intervals that follow neither a device's rate nor a plan."""
    if (
        layout.step is None
        or units.cycle is None
        or source.episodes
        or source.has_columns
        or layout.stamp == "end"
    ):
        return False
    if saved is not None:
        # A few readings of new units are spot values, although the pilot was a logger's.
        size = np.median(np.bincount(units.records.unit))
        return saved.is_held and bool(size >= (saved.samples or WHOLE) / 2)
    samples = source.records.take(~np.isnan(source.records.value))
    if not samples.continues.any():
        return False
    usual = np.median(np.diff(samples.time)[samples.continues])
    if samples.length.max() <= LATE * usual:
        return False
    is_often_long = samples.length[samples.length > _LONG * usual].sum() >= _LONG_SHARE * samples.length.sum()
    if not is_often_long and find_steps(samples.unit, samples.time)[1].is_steady:
        return False
    seen = units.records.take(~np.isnan(units.records.value))
    return len(units.names) == 1 or find_plan(seen, *distinct_times(seen)) is None


def held_units(source: Source, layout: Layout, step: float, onto: Timeline | None) -> UnitRecords:
    """Each value counts in every period that it lasts into. A series' last value opens no further period."""
    records = source.records.take(~np.isnan(source.records.value))
    length = np.where(np.append(records.continues, False), records.length, _MOMENT * step)
    units = make_units(
        replace(source, records=replace(records, length=length), episodes=True), layout, 0.0, onto, []
    )
    assert units.cycle is not None
    parts = units.records
    lasts = np.append(run_starts(units.series[parts.unit])[1:], len(parts.unit)) - 1
    length = parts.length.copy()
    if layout.wrap is None:
        length[lasts] = np.minimum(step / float(np.median(units.scale)), units.cycle - parts.time[lasts])
    return replace(units, records=replace(parts, length=length))
