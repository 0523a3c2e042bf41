"""Units inside a horizon: a pilot's own, or a saved one."""

from dataclasses import replace

import numpy as np

from obsval._data.cohort import Cohort
from obsval._data.setup import Setup
from obsval._data.trapezoid import plan_reach
from obsval._data.units import UnitRecords
from obsval._errors import InputError
from obsval._model import Floats, Records


def find_horizon(units: UnitRecords, keep_all: bool, is_irregular: bool = False) -> tuple[float, float]:
    """From the earliest start to the latest end; without `keep_all`, not as far as a stray time."""
    if units.horizon is not None:
        return units.horizon
    records = units.records
    if is_irregular:
        # Their steps are long and mean little at the ends.
        records = replace(records, length=np.full(len(records.time), records.length.min()))
    if not units.episodes and units.axis.kind != "clock":
        records = replace(records, time=records.time - records.length / 2)
    spans = records.spans(len(units.names))
    start, end = np.nanmedian(spans, axis=0)
    reach = np.inf if keep_all else 2 * (end - start)
    usual = (records.time >= start - reach) & (records.end <= end + reach)
    if not (usual & ~np.isnan(records.value)).any():
        usual[:] = True
    start, end = float(records.time[usual].min()), float(records.end[usual].max())
    if end - start <= 1e-12 * abs(end):
        raise InputError("The times span no length. Check the times, and `step=`.")
    if units.axis.kind == "clock" and 0 <= start < 1 and abs(end - 24) < 1 and units.records.time.max() < 24:
        return 0.0, 24.0
    return start, end


def observed_time(units: UnitRecords | Cohort) -> Floats:
    records = units.records
    return records.total(np.where(np.isnan(records.value), 0, records.length), len(units.names))


def inside(units: UnitRecords | Cohort, start: float, end: float, notes: list[str]) -> Records:
    """What lies in the horizon."""
    records = units.records
    slack = 1e-9 * (end - start)
    outside = (records.time < start - slack) | (
        (records.end if units.episodes else records.time) > end + slack
    )
    if count := np.count_nonzero(outside & ~np.isnan(records.value)):
        label = units.axis.label
        notes.append(
            f"Values outside the times from {label(start)} to {label(end)} are not used ({count:,})."
        )
    return records.clipped(start, end) if units.episodes and outside.any() else records.take(~outside)


def inside_saved(units: UnitRecords | Cohort, saved: Setup, notes: list[str], dense: bool) -> Records:
    """New units' records inside the saved horizon."""
    grid = saved.timeline.grid
    axis = saved.timeline.axis
    records = units.records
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
    if saved.sampling.plan is not None:
        # The trapezoid rule cuts whole records itself, and may need a sample beyond the span for that.
        low, high = plan_reach(np.array(saved.sampling.plan))
        return records if dense else inside(units, min(low, grid.start), max(high, grid.end), notes)
    has_steps = grid.rule.weighs_by_time and not units.episodes
    if dense and has_steps and grid.end > grid.times[-1] + grid.tolerance:
        # A sample at the very end begins the step after the target's last.
        return inside(units, grid.start, grid.end - 4 * grid.tolerance, notes)
    # A reading taken a little before the first time or after the last still belongs to it.
    slack = 0.0 if units.episodes or grid.cyclic else grid.length / grid.size / 2
    return inside(units, min(grid.start, grid.times[0] - slack), max(grid.end, grid.times[-1] + slack), notes)
