"""Units inside a horizon: a pilot's own, or a saved one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from obsval._errors import InputError
from obsval._model import Floats, Records
from obsval._options.reading import Layout
from obsval._pilot.cohort import Cohort
from obsval._pilot.remarks import sampling_warnings
from obsval._pilot.setup import Setup
from obsval._pilot.steps import Schedule, Steps, find_schedule
from obsval._pilot.units import Units
from obsval._reading.source import Source


@dataclass(frozen=True)
class Extent:
    """The horizon that whole records span, and how they sample it. Episodes have no `step`."""

    start: float
    end: float
    schedule: Schedule | None
    step: float | None


def _find_horizon(units: Units, keep_all: bool, irregular: bool) -> tuple[float, float]:
    """From the earliest start to the latest end; without `keep_all`, not as far as a stray time."""
    if units.horizon is not None:
        return units.horizon
    records = units.records
    if irregular:
        # Their steps are long and mean little at the ends.
        records = replace(records, length=np.full(len(records.time), records.length.min()))
    if not units.episodes and units.axis.kind != "clock":
        records = replace(records, time=records.time - records.length / 2)
    spans = records.spans(len(units.names))
    start, end = np.nanmedian(spans, axis=0)
    reach = np.inf if keep_all else 2 * (end - start)
    inside = (records.time >= start - reach) & (records.end <= end + reach)
    if not (inside & ~np.isnan(records.value)).any():
        inside[:] = True
    start, end = float(records.time[inside].min()), float(records.end[inside].max())
    if units.axis.kind == "clock" and 0 <= start < 1 and abs(end - 24) < 1 and units.records.time.max() < 24:
        return 0.0, 24.0
    return start, end


def observed_time(units: Units | Cohort) -> Floats:
    records = units.records
    return records.total(np.where(np.isnan(records.value), 0, records.length), len(units.names))


def _inside(units: Units | Cohort, start: float, end: float, notes: list[str]) -> Records:
    """What lies in the horizon."""
    records, slack = units.records, 1e-9 * (end - start)
    outside = (records.time < start - slack) | (
        (records.end if units.episodes else records.time) > end + slack
    )
    if count := np.count_nonzero(outside & ~np.isnan(records.value)):
        label = units.axis.label
        notes.append(
            f"Values outside the times from {label(start)} to {label(end)} are not used ({count:,})."
        )
    return records.clipped(start, end) if units.episodes and outside.any() else records.take(~outside)


def survey(
    source: Source, units: Units, steps: Steps | None, layout: Layout, notes: list[str]
) -> tuple[Units, Extent, Floats]:
    """Whole records inside their own horizon, with the time that each sample stands for; and their coverage."""
    keep_all = source.annotated or layout.outcome is not None
    start, end = _find_horizon(units, keep_all, bool(steps and steps.longest))
    if end - start <= 1e-12 * abs(end):
        raise InputError("The times span no length. Check the times, and `step=`.")
    units = replace(units, records=_inside(units, start, end, notes))
    expected: Any = end - start
    schedule: Schedule | None = None
    if steps is not None:
        cycle = None if layout.period is None else end
        schedule = find_schedule(units.records, len(units.names), units.axis.kind == "clock", cycle)
    if schedule is not None and steps is not None:
        place = schedule.place(units.records.time)
        if layout.step is None and (not steps.regular or (schedule.fill >= 0.7 and not schedule.is_even)):
            lengths = schedule.lengths[place]
            if steps.regular and not schedule.trapezoid:
                # A unit that keeps a slower rate than the others has no gaps on that account.
                lengths = np.maximum(lengths, units.records.length)
            units = replace(units, records=replace(units.records, length=lengths))
            if units.horizon is None and (start, end) != (0, 24):
                start, end = schedule.horizon(centred=units.axis.kind != "clock")
        ever = np.bincount(place, ~np.isnan(units.records.value), len(schedule.times)) > 0
        longest = np.inf if layout.step is None else units.records.length.max()
        expected = min(np.minimum(schedule.lengths[ever], longest).sum(), end - start)
    if source.annotated and units.horizon is None:
        expected = np.diff(units.records.spans(len(units.names)))[:, 0]
        if np.nanmin(expected) < 0.9 * (end - start):
            notes.append(
                "The records differ in length, so late times are missing in some. `relative=True` aligns them."
            )
    notes += sampling_warnings(source, units, steps, schedule, end - start, layout)
    step = None if steps is None else steps.usual / float(np.nanmedian(units.scale))
    coverage = np.nan_to_num(observed_time(units) / np.maximum(expected - units.lost, 1e-9 * (end - start)))
    return units, Extent(start, end, schedule, step), coverage


def inside_saved(units: Units | Cohort, saved: Setup, notes: list[str], dense: bool) -> Records:
    """New units' records inside the saved horizon."""
    grid, axis, records = saved.timeline.grid, saved.timeline.axis, units.records
    if units.axis.kind != axis.kind:
        raise InputError(
            f"The protocol has {axis.kind} times, but these options give {units.axis.kind} times. "
            "Read the new data with the pilot's `period=` or `relative=True`."
        )
    if units.self_anchored:
        seen = records.take(~np.isnan(records.value))
        counts = np.bincount(seen.unit, minlength=len(units.names))
        sparse = (
            observed_time(units) < grid.length / 2
            if units.episodes
            else counts < min(grid.size, saved.sampling.samples or np.inf) / 2
        )
        if sparse[counts > 0].mean() > 0.5:
            raise InputError(
                "The protocol's times count from each record's start, and these look like a few "
                "readings rather than "
                "whole records. Pass `records='FILE'` with each unit's start and end."
            )
    if dense and not units.episodes and grid.end > grid.times[-1] + grid.tolerance:
        # A sample at the very end begins the step after the target's last.
        return _inside(units, grid.start, grid.end - 4 * grid.tolerance, notes)
    # A reading taken a little before the first time or after the last still belongs to it.
    slack = 0.0 if units.episodes or grid.cyclic else grid.length / grid.size / 2
    return _inside(
        units, min(grid.start, grid.times[0] - slack), max(grid.end, grid.times[-1] + slack), notes
    )
