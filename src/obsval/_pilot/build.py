"""From a cohort to a pilot, on a grid of its own or on a saved one. Nothing here reads a source."""

from dataclasses import replace
from typing import Any

import numpy as np
from attrs import evolve

from obsval._errors import InputError
from obsval._model import MAX_GRID, Channels, Floats, Grid
from obsval._notation.protocols import Timeline
from obsval._pilot.assemble import assemble
from obsval._pilot.cohort import Cohort
from obsval._pilot.gridding import Gridded, choose_grid, read_grid, with_named_days
from obsval._pilot.pilot import MIN_COVERAGE, Pilot
from obsval._pilot.remarks import left_out_warning, suspect_codes, unknown_covariates
from obsval._pilot.setup import Sampling, Setup
from obsval._pilot.steps import WHOLE
from obsval._pilot.trapezoid import plan_reach
from obsval._pilot.weights import Weights, read_weights
from obsval._reading.limits import MAX_READINGS, check_limit


def on_own_grid(cohort: Cohort, weighing: Any = None) -> Pilot:
    """On the grid that the cohort's layout asks for. `weighing` is the option `weights`."""
    assert cohort.extent is not None
    notes, layout, extent = list(cohort.notes), cohort.layout, cohort.extent
    grid, bins = choose_grid(extent, cohort.axis, layout, notes)
    cohort = replace(cohort, axis=with_named_days(cohort.axis, grid, extent))
    weights = None if weighing is None else read_weights(weighing, Timeline(grid, cohort.axis))
    grid = grid if weights is None else weights.on_grid(grid, bins)
    cohort = _usable(cohort, _reasons(cohort, weights), grid.size, notes)
    limit = np.inf if bins and not (cohort.is_irregular or extent.is_scattered) else 0.0
    plan = None if extent.plan is None else tuple(extent.plan.tolist())
    gridded = _read(cohort, grid, limit, plan)
    read = np.bincount(gridded.cell % grid.size, minlength=grid.size) > 0
    if not read.all() and layout.outcome is None and not extent.is_scattered:
        notes.append(
            f"No unit has a reading at {np.count_nonzero(~read):,} of the {grid.size:,} times, so the "
            "target leaves them out."
        )
        grid = grid.with_weights(grid.weights * read) if grid.weights @ read else grid
    if gridded.far > len(gridded.cell) / 100 and not extent.is_scattered and (bins or plan is None):
        notes.append(f"{gridded.far:,} readings fall in a gap, and take the nearest value in their bin.")
    if gridded.reach > 1.5 * grid.length / grid.size:
        notes.append("The grid is finer than some of the sampling, so neighbouring readings repeat a sample.")
    samples, filled = np.bincount(cohort.records.unit), _filled(gridded, grid, len(cohort.names))
    sampling = Sampling(
        reach=gridded.reach or None,
        samples=int(np.median(samples)),
        usual_step=cohort.step,
        filled=float(np.median(filled)),
        rule="trapezoid" if cohort.is_trapezoid else "step",
        plan=plan,
    )
    if cohort.source is not None:
        grid = replace(grid, channels=cohort.source.channels)
        check_limit(grid.width, MAX_GRID, "places or signals × times", "Pass a smaller `grid=`.")
    return _with_channels(
        _pilot(cohort, Setup(Timeline(grid, cohort.axis), layout, sampling, weights), gridded, notes), True
    )


def on_saved_grid(cohort: Cohort, saved: Setup, dense: bool) -> Pilot:
    """New units. All that hold a value are kept, unless they must be `dense` enough to have a target."""
    notes, grid = list(cohort.notes), saved.timeline.grid
    # Whole records in relative time each have a step of their own.
    is_stretched = cohort.self_anchored and cohort.axis.kind == "relative" and saved.layout.grid is not None
    limit = np.inf if is_stretched and not cohort.is_irregular else saved.sampling.reach or 0.0
    reasons = np.where(np.bincount(cohort.records.unit, minlength=len(cohort.names)), "", "no values").astype(
        object
    )
    cohort = _usable(cohort, reasons, grid.size, notes)
    gridded = _read(cohort, grid, limit, saved.sampling.plan)
    if dense and saved.sampling.plan is None:
        # A few readings a day cover their own times in full, but not the pilot's.
        filled = _filled(gridded, grid, len(cohort.names)) / max(saved.sampling.filled, 1e-9)
        cohort = replace(cohort, coverage=np.minimum(cohort.coverage, filled))
    if dense:
        cohort = _usable(cohort, _reasons(cohort, saved.weights), grid.size, notes)
        gridded = _read(cohort, grid, limit, saved.sampling.plan)
    return _with_channels(replace(_pilot(cohort, saved, gridded, notes), is_new=True), dense)


def _with_channels(pilot: Pilot, dense: bool) -> Pilot:
    """Each channel is read as new units are, onto the pilot's own grid and units."""
    channels, source, cohort = pilot.timeline.grid.channels, pilot.cohort.source, pilot.cohort
    if not channels:
        return pilot
    if source is None:
        raise InputError(
            f"The protocol needs {', '.join(channels.names[:20])}. Read these data as the pilot was read."
        )
    timeline = replace(pilot.timeline, grid=replace(pilot.timeline.grid, channels=Channels()))
    held, parts, notes = (
        {name.casefold(): one for name, one in source.by_channel.items()},
        {},
        list(pilot.notes),
    )
    absent: list[str] = []
    for name in channels.names:
        is_free, records = name in channels.alongside, held.get(name.casefold())
        # A signal alongside has a rate of its own.
        setup = replace(
            pilot.setup,
            timeline=timeline,
            sampling=Sampling(reach=np.inf) if is_free else pilot.setup.sampling,
        )
        own = None
        if records is not None and not np.isnan(records.value).all():
            alone = replace(source, records=records, signal=name, channels=Channels(), by_channel={})
            notes += suspect_codes(alone)
            layout = evolve(cohort.layout, subject=None, stratify=None, outcome=None, covariate=())
            own = on_saved_grid(assemble(alone, layout, [], setup, dense and not is_free), setup, False)
        elif not pilot.is_new:
            raise InputError(f'"{name}" holds no values. Leave it out, with `where=` if it is a place.')
        elif dense and name in channels.places:
            raise InputError(
                f'These data hold no values of "{name}". Whole records need every place of the pilot, or the target '
                "would be another."
            )
        else:
            absent.append(name)
        parts[name] = _on_units_of(pilot, own, setup, name)
    if set(absent) >= set(channels.readable):
        raise InputError(
            f"The protocol reads {', '.join(channels.readable[:20])}, and these data hold none of them. Use the pilot's "
            "names."
        )
    known = {name.casefold() for name in channels.names}
    if others := [name for name in source.channels.places if name.casefold() not in known]:
        notes.append(f"The pilot did not have {', '.join(others[:20])}, so those values are not used.")
    return replace(pilot, parts=parts, notes=tuple(dict.fromkeys(notes)))


def _on_units_of(pilot: Pilot, own: Pilot | None, setup: Setup, name: str) -> Pilot:
    """One channel, with the pilot's units in the pilot's order. None is a channel that no unit has."""
    count, size, numbers = (
        len(pilot.units),
        len(pilot.times),
        {unit: at for at, unit in enumerate(pilot.units)},
    )
    place = np.array([numbers.get(unit, -1) for unit in own.units]) if own else np.full(count, -1)
    own = own or pilot
    records, (unit, time) = own.cohort.records, np.divmod(own.gridded.cell, size)
    records, kept = (
        replace(records, unit=place[records.unit]).take(place[records.unit] >= 0).in_order(),
        place[unit] >= 0,
    )
    gridded = Gridded((place[unit] * size + time)[kept], own.gridded.weight[kept], own.gridded.value[kept])
    coverage = np.bincount(place + 1, own.cohort.coverage * (own.cohort.faults == ""), count + 1)[1:].astype(
        float
    )
    cohort = replace(pilot.cohort, records=records, coverage=coverage, signal=name, source=None)
    return Pilot(cohort, setup, gridded, (), is_new=True)


def _read(cohort: Cohort, grid: Grid, reach: float, plan: tuple[float, ...] | None) -> Gridded:
    """Samples that the trapezoid rule keeps beyond the grid are no readings of its first or last time."""
    records = cohort.records
    if plan is not None:
        low, high = plan_reach(np.array(plan))
        records = records.take((records.time >= min(low, grid.start)) & (records.time <= max(high, grid.end)))
    return read_grid(records, grid, len(cohort.names), cohort.episodes, reach)


def _filled(gridded: Gridded, grid: Grid, units: int) -> Floats:
    """The share of the grid's weight at which each unit has a reading."""
    return (
        np.bincount(gridded.cell, minlength=units * grid.size).reshape(units, -1).astype(bool) @ grid.weights
    )


def _pilot(cohort: Cohort, setup: Setup, gridded: Gridded, notes: list[str]) -> Pilot:
    return Pilot(
        cohort, setup, gridded, tuple(dict.fromkeys([*notes, *unknown_covariates(cohort.covariates)]))
    )


def _usable(cohort: Cohort, reasons: Any, times: int, notes: list[str]) -> Cohort:
    kept = cohort.without(reasons)
    if left_out := kept.left_out[len(cohort.left_out) :]:
        extent, sizes = cohort.extent, np.bincount(cohort.records.unit, minlength=len(reasons))[reasons != ""]
        is_thin = extent is not None and (
            extent.is_scattered
            or (
                cohort.is_irregular
                and extent.schedule is None
                and bool(((sizes > 0) & (sizes < WHOLE)).any())
            )
        )
        warning = left_out_warning(left_out, len(cohort.names), cohort.layout, is_thin)
        if not kept.names:
            raise InputError(" ".join(["No unit can be used.", warning, *notes]))
        notes.append(warning)
    check_limit(len(kept.names) * times, MAX_READINGS, "units × times", "Pass a smaller `grid=`.")
    return kept


def _reasons(cohort: Cohort, weights: Weights | None) -> Any:
    """Why each unit is left out; "" if it is kept."""
    count, least = len(cohort.names), cohort.layout.min_coverage
    reasons = np.full(count, "", dtype=object)
    if cohort.outcome is None:
        weighted = cohort.records if weights is None else weights.applied(cohort.records, cohort.episodes)
        reasons[weighted.total(weighted.length, count) <= 0] = "no values at times with weight"
        reasons[cohort.faults != ""] = cohort.faults[cohort.faults != ""]
    else:
        reasons[np.isnan(cohort.outcome)] = "no outcome"
    reasons[cohort.subjects == ""] = "no subject"
    least = least if least is not None else MIN_COVERAGE if cohort.outcome is None else 0.0
    for index in np.flatnonzero(cohort.coverage < least - 1e-9):
        reasons[index] = (
            f"coverage {np.floor(100 * cohort.coverage[index] + 1e-7):.0f}%, below {100 * least:g}%"
        )
    reasons[np.bincount(cohort.records.unit, minlength=count) == 0] = "no values"
    return reasons
