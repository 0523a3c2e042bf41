"""From a source to a pilot: units, their coverage, the grid and the facts."""

from dataclasses import replace
from typing import Any

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats, Mask
from obsval._notation.protocols import Timeline
from obsval._pilot.facts import Facts
from obsval._pilot.gridding import read_grid
from obsval._pilot.horizon import fit_onto, observed_time, survey
from obsval._pilot.layout import Layout
from obsval._pilot.limits import MAX_READINGS, check_limit
from obsval._pilot.load import load, settle_steps, settle_time_unit
from obsval._pilot.pilot import LeftOut, Pilot, Tally
from obsval._pilot.records import HOUR, Records, Source
from obsval._pilot.remarks import describe, left_out_warning, suspect_codes, unknown_covariates
from obsval._pilot.units import Units, make_units
from obsval._pilot.weights import Weights, read_weights

MIN_COVERAGE = 0.7


def build(given: Any, layout: Layout, extras: dict[str, Any], onto: Timeline | None = None) -> Pilot:
    """With `onto`, the units are new ones, read on that timeline and kept whatever their coverage."""
    notes: list[str] = []
    source, steps = settle_steps(settle_time_unit(load(given, layout, extras, notes), layout, onto), layout)
    units = make_units(source, layout, steps.usual if steps else 0.0, onto, notes)
    if np.isnan(units.records.value).all():
        raise InputError("No unit has both values and a start. Check --since and --records.")
    summary = describe(source, steps)
    notes += suspect_codes(source)
    source = replace(source, records=source.records.take(np.zeros(0, dtype=int)))
    if onto is None:
        units, timeline, bins, coverage = survey(source, units, steps, layout, notes)
    else:
        units, timeline, bins = fit_onto(source, units, layout, onto, notes), onto, layout.grid is not None
        coverage = observed_time(units) / onto.grid.length
    weights = _weights(extras.get("weights"), timeline, onto is not None)
    if weights is not None and onto is None:
        timeline = replace(timeline, grid=weights.on_grid(timeline.grid, bins))
    known = _known(source, units, layout)
    records = units.records.take(~np.isnan(units.records.value))
    names, dates = units.names, units.dates
    del units
    whole = _whole(records, weights, source.episodes)
    reasons = _reasons(whole, coverage, known, layout, onto is not None)
    keep = reasons == ""
    left_out = tuple(LeftOut(names[index], reasons[index]) for index in np.flatnonzero(~keep).tolist())
    if not keep.any():
        raise InputError(
            " ".join(["No unit can be used.", left_out_warning(left_out, len(names), layout), *notes])
        )
    if left_out:
        notes.append(left_out_warning(left_out, len(names), layout))
        place = (np.cumsum(keep) - 1).astype(np.int32)
        records = records.take(keep[records.unit])
        records = replace(records, unit=place[records.unit])
        whole = _whole(records, weights, source.episodes)
    count = int(keep.sum())
    notes += unknown_covariates({name: values[keep] for name, values in known["covariates"].items()})
    check_limit(count * timeline.grid.size, MAX_READINGS, "units × times", "Pass a smaller --grid.")
    whole_records = onto is None or (layout.relative and extras.get("records") is None)
    reach = np.inf if whole_records and bins and not (steps and steps.longest) else layout.reach or 0.0
    gridded, reach, far = read_grid(records, timeline.grid, count, source.episodes, reach)
    if onto is None:
        layout = replace(
            layout,
            reach=reach or None,
            usual_step=steps.usual if steps else None,
            samples=int(np.median(np.bincount(records.unit))),
        )
        timeline = _without_unread(timeline, gridded, layout, notes)
        if far > len(gridded.group) / 100:
            notes.append(f"{far:,} readings fall in a gap, and take the nearest value in their bin.")
        if reach > 1.5 * timeline.grid.length / timeline.grid.size:
            notes.append(
                "The grid is finer than some of the sampling, so neighbouring readings repeat a sample."
            )
    return Pilot(
        units=tuple(name for name, kept in zip(names, keep, strict=True) if kept),
        subjects=tuple(known["subject"][keep].tolist()),
        left_out=left_out,
        warnings=tuple(dict.fromkeys(notes)),
        _timeline=timeline,
        _whole=whole,
        _gridded=gridded,
        _states=source.states,
        _coverage=coverage[keep].clip(0, 1),
        _covariates={name: values[keep] for name, values in known["covariates"].items()},
        _strata=None if layout.stratify is None else known["stratify"][keep],
        _outcome=None if layout.outcome is None else known["outcome"][keep],
        _dates=None if dates is None else dates[keep],
        _dated=dates is not None and source.kind == "dated",
        _signal=source.signal,
        _layout=layout,
        _inputs=source.inputs,
        _replicate_noise=source.replicate_noise,
        _summary=summary,
        _is_new=onto is not None,
    )


def _weights(given: Any, timeline: Timeline, saved: bool) -> Weights | None:
    grid = timeline.grid
    if saved and grid.size > 1:
        heights = grid.weights / np.gradient(grid.times)
        return Weights.per_time(grid, heights) if np.ptp(heights) > 1e-9 * heights.max() else None
    return None if given is None else read_weights(given, timeline)


def _whole(records: Records, weights: Weights | None, episodes: bool) -> Tally:
    if weights is None:
        return Tally(records.unit, records.length, records.value)
    if episodes:
        records = records.split(weights.changes)
    return Tally(records.unit, records.length * weights.at(records.time), records.value)


def _known(source: Source, units: Units, layout: Layout) -> dict[str, Any]:
    seconds = source.unit_seconds if source.kind == "number" else 1.0
    duration = observed_time(units) * units.scale * (1.0 if seconds is None else seconds / HOUR)
    facts = Facts(source, layout, units.names, units.series, units.records, duration)
    if layout.subject is not None:
        subjects = facts.labels(layout.subject, "--subject")
    else:
        subjects = np.array(source.facts["subject"] if source.annotated else source.names, dtype=str)[
            units.series
        ]
    return {
        "subject": subjects,
        "stratify": None if layout.stratify is None else facts.labels(layout.stratify, "--stratify"),
        "outcome": None if layout.outcome is None else facts.numbers(layout.outcome, "--outcome"),
        "covariates": {name: facts.covariate(name) for name in layout.covariate},
    }


def _reasons(whole: Tally, coverage: Floats, known: dict[str, Any], layout: Layout, new: bool) -> Any:
    """Why each unit is left out; "" if it is kept."""
    reasons = np.full(len(coverage), "", dtype=object)
    if not new:
        least = (
            layout.min_coverage
            if layout.min_coverage is not None
            else 0.0
            if layout.outcome
            else MIN_COVERAGE
        )
        if layout.outcome is None:
            reasons[np.bincount(whole.group, whole.weight, len(coverage)) <= 0] = (
                "no values at times with weight"
            )
        else:
            reasons[np.isnan(known["outcome"])] = "no outcome"
        reasons[known["subject"] == ""] = "no subject"
        for index in np.flatnonzero(coverage < least - 1e-9):
            reasons[index] = f"coverage {np.floor(100 * coverage[index] + 1e-7):.0f}%, below {100 * least:g}%"
    reasons[np.bincount(whole.group, minlength=len(coverage)) == 0] = "no values"
    return reasons


def _without_unread(timeline: Timeline, gridded: Tally, layout: Layout, notes: list[str]) -> Timeline:
    """Times that no unit was observed at are no part of any unit's target."""
    grid = timeline.grid
    read: Mask = np.bincount(gridded.group % grid.size, minlength=grid.size) > 0
    if read.all() or layout.outcome is not None:
        return timeline
    notes.append(
        f"No unit has a reading at {np.count_nonzero(~read):,} of the {grid.size:,} times, so the "
        "target leaves them out."
    )
    weights = grid.weights * read
    return replace(timeline, grid=grid.with_weights(weights)) if weights.any() else timeline
