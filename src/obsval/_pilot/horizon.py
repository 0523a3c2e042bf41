"""Units inside a horizon: a pilot's own, or a saved one."""

from dataclasses import replace
from typing import Any

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats
from obsval._notation.protocols import Timeline
from obsval._pilot.gridding import choose_grid, find_horizon, within
from obsval._pilot.layout import Layout
from obsval._pilot.records import Source
from obsval._pilot.remarks import sampling_warnings
from obsval._pilot.steps import Schedule, Steps, find_schedule
from obsval._pilot.units import Units


def observed_time(units: Units) -> Floats:
    records = units.records
    return records.total(np.where(np.isnan(records.value), 0, records.length), len(units.names))


def _inside(units: Units, start: float, end: float, episodes: bool, notes: list[str]) -> Units:
    records, outside = within(units.records, start, end, episodes)
    if outside:
        label = units.axis.label
        notes.append(
            f"Values outside the times from {label(start)} to {label(end)} are not used ({outside:,})."
        )
    return replace(units, records=records)


def survey(
    source: Source, units: Units, steps: Steps | None, layout: Layout, notes: list[str]
) -> tuple[Units, Timeline, bool, Floats]:
    """A pilot's units inside their horizon, its timeline, whether that is of equal bins, and the coverage."""
    keep_all = source.annotated or layout.outcome is not None
    start, end = find_horizon(units, source.episodes, keep_all, bool(steps and steps.longest))
    if end - start <= 1e-12 * abs(end):
        raise InputError("The times span no length. Check the times, and --step.")
    units = _inside(units, start, end, source.episodes, notes)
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
                "The records differ in length, so late times are missing in some. --relative aligns them."
            )
    notes += sampling_warnings(source, units, steps, schedule, end - start, layout)
    grid, bins = choose_grid(units, (start, end), schedule, steps, layout, notes)
    coverage = np.nan_to_num(observed_time(units) / np.maximum(expected - units.lost, 1e-9 * grid.length))
    return units, Timeline(grid, units.axis), bins, coverage


def fit_onto(source: Source, units: Units, layout: Layout, onto: Timeline, notes: list[str]) -> Units:
    """New units inside the saved horizon."""
    grid, records = onto.grid, units.records
    if units.axis.kind != onto.axis.kind:
        raise InputError(
            f"The protocol has {onto.axis.kind} times, but these flags give {units.axis.kind} times. "
            "Read the new data with the pilot's --period or --relative."
        )
    if units.self_anchored:
        seen = records.take(~np.isnan(records.value))
        counts = np.bincount(seen.unit, minlength=len(units.names))
        sparse = (
            observed_time(units) < grid.length / 2
            if source.episodes
            else counts < min(grid.size, layout.samples or np.inf) / 2
        )
        if sparse[counts > 0].mean() > 0.5:
            raise InputError(
                "The protocol's times count from each record's start, and these look like a few "
                "readings rather than "
                "whole records. Pass --records FILE with each unit's start and end."
            )
    # A reading taken a little before the first time or after the last still belongs to it.
    slack = 0.0 if source.episodes or grid.cyclic else grid.length / grid.size / 2
    return _inside(
        units,
        min(grid.start, grid.times[0] - slack),
        max(grid.end, grid.times[-1] + slack),
        source.episodes,
        notes,
    )
