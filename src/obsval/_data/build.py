"""From a cohort to a pilot, on a grid of its own or on a saved one. Nothing here reads a source."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from attrs import evolve

from obsval._data.assemble import assemble
from obsval._data.cohort import Cohort
from obsval._data.coverage import filled_share, relative_lengths
from obsval._data.gridding import Gridded, choose_grid, read_grid, with_named_days
from obsval._data.pilot import MIN_COVERAGE, Pilot
from obsval._data.remarks import fewer_times_advice, left_out_warning, unknown_covariates
from obsval._data.setup import Sampling, Setup
from obsval._data.shared_times import nearest
from obsval._data.steps import WHOLE
from obsval._data.trapezoid import plan_reach
from obsval._data.weights import Weights, read_weights
from obsval._errors import InputError
from obsval._io.limits import MAX_READINGS, check_limit
from obsval._model import MAX_GRID, Channels, Grid, Scope
from obsval._notation.protocols import Timeline


def on_own_grid(cohort: Cohort, weighing: Any = None, has_span: bool = False) -> Pilot:
    """On the grid that the cohort's layout asks for. `weighing` is the option `weights`.

    If the targets are known to have a span, it is no error that no unit is whole.
    """
    assert cohort.extent is not None
    notes = list(cohort.notes)
    layout = cohort.layout
    extent = cohort.extent
    grid, bins = choose_grid(extent, cohort.axis, layout, notes)
    grid = replace(grid, rule=cohort.rule, recorded=extent.recorded(grid.cyclic), sampled=_sampled(cohort))
    cohort = replace(cohort, axis=with_named_days(cohort.axis, grid, extent))
    weights = None if weighing is None else read_weights(weighing, Timeline(grid, cohort.axis))
    grid = grid if weights is None else weights.on_grid(grid, bins)
    cohort = _with_bins_counted(cohort, grid)
    everyone = replace(cohort, notes=tuple(notes))
    cohort = _whole_units(cohort, weights, grid.size, notes, has_span)
    dropped = notes[len(everyone.notes) :]
    spreads = bins and cohort.rule.weighs_by_time and not (cohort.is_irregular or extent.is_scattered)
    limit = np.inf if spreads else 0.0
    plan = None if extent.plan is None else tuple(extent.plan.tolist())
    gridded = _read(cohort, grid, limit, plan)
    read = np.bincount(gridded.cell % grid.size, minlength=grid.size) > 0
    if not read.all() and layout.outcome is None and not extent.is_scattered:
        is_joined = grid.rule.lines is not None
        notes.append(
            f"No unit has a reading at {np.count_nonzero(~read):,} of the {grid.size:,} times, so the target "
            + ("joins the samples on either side." if is_joined else "leaves them out.")
        )
        kept = read * (grid.passed_on(grid.weights, read) if is_joined else grid.weights)
        grid = grid.with_weights(kept) if kept.any() else grid
    if gridded.far > len(gridded.cell) / 100 and not extent.is_scattered and (bins or plan is None):
        notes.append(f"{gridded.far:,} readings fall in a gap, and take the nearest value in their bin.")
    if gridded.reach > 1.5 * grid.length / grid.size:
        notes.append("The grid is finer than some of the sampling, so neighbouring readings repeat a sample.")
    samples = np.bincount(cohort.records.unit)
    filled = filled_share(gridded, grid, len(cohort.names), grid.weights)
    sampling = Sampling(
        reach=gridded.reach or None,
        samples=int(np.median(samples)),
        usual_step=cohort.step,
        filled=float(np.median(filled)),
        rule=cohort.rule.option,
        plan=plan,
        is_held=cohort.episodes and cohort.step is not None,
    )
    if cohort.source is not None:
        grid = replace(grid, channels=cohort.source.channels)
        advice = fewer_times_advice(layout, cohort.axis, grid.length)
        check_limit(grid.width, MAX_GRID, "places or signals × times", advice)
    setup = Setup(Timeline(grid, cohort.axis), layout, sampling, weights, has_span)
    pilot = _with_channels(_pilot(cohort, setup, gridded, notes), True)
    lengths = (pilot.parts[name].cohort.records.length for name in grid.channels.alongside)
    steps = tuple(float(np.quantile(one, 0.95)) if one.size else 0.0 for one in lengths)
    pilot = replace(pilot, setup=replace(setup, sampling=replace(sampling, steps_alongside=steps)))
    everyone = replace(everyone, notes=tuple(note for note in notes if note not in dropped))
    return _with_reserve(pilot, everyone, limit)


def _sampled(cohort: Cohort) -> tuple[float, float] | None:
    """The times of a whole record's first and last sample: those that a quarter of the units reach."""
    assert cohort.extent is not None
    if (plan := cohort.extent.plan) is not None:
        return float(plan[0]), float(plan[-1])
    if cohort.episodes or cohort.extent.is_scattered:
        return None
    records = cohort.records
    ends = replace(records, length=np.broadcast_to(0.0, records.time.shape)).spans(len(cohort.names))
    if (read := cohort.extent.read) is None:
        first, last = np.nanmedian(ends, axis=0)
        return float(first), float(last)
    first = np.nanquantile(ends[:, 0], 0.25, method="lower")
    last = np.nanquantile(ends[:, 1], 0.75, method="higher")
    first, last = read.times[nearest(read.times, np.array([first, last]))]
    return float(first), float(last)


def _with_bins_counted(cohort: Cohort, grid: Grid) -> Cohort:
    """Where each sample counts once, coverage is the share of the grid's bins that hold one."""
    if grid.rule.weighs_by_time:
        return cohort
    units = len(cohort.names)
    filled = filled_share(_read(cohort, grid, 0.0, None), grid, units, np.ones(grid.size))
    return replace(cohort, coverage=np.minimum(filled / relative_lengths(cohort.odd, Scope(grid)), 1.0))


def _whole_units(
    cohort: Cohort, weights: Weights | None, times: int, notes: list[str], has_span: bool
) -> Cohort:
    """Those with a whole record. If there are none, the others may still serve a span."""
    reasons = _reasons(cohort, weights)
    if has_span and (reasons != "").all() and cohort.outcome is None:
        return _partial_units(cohort, weights, times, notes)
    return _usable(cohort, reasons, times, notes)


def _partial_units(cohort: Cohort, weights: Weights | None, times: int, notes: list[str]) -> Cohort:
    """All units with a subject and a value. Those that are not whole keep the reason as their fault."""
    reasons = _reasons(cohort, weights)
    is_empty = np.bincount(cohort.records.unit, minlength=len(reasons)) == 0
    unfit = np.select([is_empty, cohort.subjects == ""], ["no values", "no subject"], "").astype(object)
    return _usable(replace(cohort, faults=reasons), unfit, times, notes)


def _with_reserve(pilot: Pilot, everyone: Cohort, reach: float) -> Pilot:
    """With the means to bring back the units that were left out, should a target's span not need what they lack."""
    if len(everyone.names) == len(pilot.units) or everyone.outcome is not None:
        return pilot
    setup = replace(pilot.setup, timeline=pilot.timeline)
    return replace(pilot, reserve=partial(_of_partial_units, everyone, setup, reach, pilot.is_new))


def _of_partial_units(cohort: Cohort, setup: Setup, reach: float, is_new: bool) -> Pilot:
    notes = list(cohort.notes)
    grid = setup.timeline.grid
    cohort = _partial_units(cohort, setup.weights, grid.size, notes)
    pilot = _pilot(cohort, setup, _read(cohort, grid, reach, setup.sampling.plan), notes)
    return _with_channels(replace(pilot, is_new=is_new), True)


def on_saved_grid(cohort: Cohort, saved: Setup, dense: bool) -> Pilot:
    """New units. All that hold a value are kept, unless they must be `dense` enough to have a target."""
    notes = [*saved.outdated, *cohort.notes]
    grid = saved.timeline.grid
    # Whole records in relative time each have a step of their own.
    is_stretched = cohort.self_anchored and cohort.axis.kind == "relative" and saved.layout.grid is not None
    limit = np.inf if is_stretched and not cohort.is_irregular else saved.sampling.reach or 0.0
    reasons = np.where(np.bincount(cohort.records.unit, minlength=len(cohort.names)), "", "no values").astype(
        object
    )
    cohort = _usable(cohort, reasons, grid.size, notes)
    gridded = _read(cohort, grid, limit, saved.sampling.plan)
    if not dense:
        return _with_channels(replace(_pilot(cohort, saved, gridded, notes), is_new=True), False)
    cohort = _with_bins_counted(cohort, grid)
    if saved.sampling.plan is None and grid.rule.weighs_by_time:
        # A few readings a day cover their own times in full, but not the pilot's.
        filled = filled_share(gridded, grid, len(cohort.names), grid.weights) / max(
            saved.sampling.filled, 1e-9
        )
        cohort = replace(cohort, coverage=np.minimum(cohort.coverage, filled))
    everyone = replace(cohort, notes=tuple(notes))
    cohort = _whole_units(cohort, saved.weights, grid.size, notes, saved.has_span)
    gridded = _read(cohort, grid, limit, saved.sampling.plan)
    pilot = _with_channels(replace(_pilot(cohort, saved, gridded, notes), is_new=True), True)
    return _with_reserve(pilot, everyone, limit)


def _with_channels(pilot: Pilot, dense: bool) -> Pilot:
    """Each channel is read as new units are, onto the pilot's own grid and units."""
    channels = pilot.timeline.grid.channels
    source = pilot.cohort.source
    cohort = pilot.cohort
    if not channels:
        return pilot
    if source is None:
        raise InputError(
            f"The protocol needs {', '.join(channels.names[:20])}. Read these data as the pilot was read."
        )
    timeline = replace(pilot.timeline, grid=replace(pilot.timeline.grid, channels=Channels()))
    held = {name.casefold(): one for name, one in source.by_channel.items()}
    parts = {}
    notes = list(pilot.notes)
    absent: list[str] = []
    # Among a few rows, each would seem to stand for the long time until the next.
    is_sparse = not dense and cohort.layout.step is None
    steps = (
        dict(zip(channels.alongside, pilot.setup.sampling.steps_alongside, strict=False)) if is_sparse else {}
    )
    for name in channels.names:
        is_free = name in channels.alongside
        records = held.get(name.casefold())
        # A signal alongside has a rate of its own.
        setup = replace(
            pilot.setup,
            timeline=timeline,
            sampling=Sampling(reach=steps.get(name, np.inf)) if is_free else pilot.setup.sampling,
        )
        own = None
        if records is not None and not np.isnan(records.value).all():
            alone = replace(source, records=records, signal=name, channels=Channels(), by_channel={})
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
    count = len(pilot.units)
    size = len(pilot.times)
    numbers = {unit: at for at, unit in enumerate(pilot.units)}
    place = np.array([numbers.get(unit, -1) for unit in own.units]) if own else np.full(count, -1)
    own = own or pilot
    records = own.cohort.records
    (unit, time) = np.divmod(own.gridded.cell, size)
    records = replace(records, unit=place[records.unit]).take(place[records.unit] >= 0).in_order()
    kept = place[unit] >= 0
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


def _pilot(cohort: Cohort, setup: Setup, gridded: Gridded, notes: list[str]) -> Pilot:
    return Pilot(
        cohort, setup, gridded, tuple(dict.fromkeys([*notes, *unknown_covariates(cohort.covariates)]))
    )


def _usable(cohort: Cohort, reasons: Any, times: int, notes: list[str]) -> Cohort:
    kept = cohort.without(reasons)
    if left_out := kept.left_out[len(cohort.left_out) :]:
        extent = cohort.extent
        sizes = np.bincount(cohort.records.unit, minlength=len(reasons))[reasons != ""]
        is_thin = extent is not None and (
            extent.is_scattered
            or (
                cohort.is_irregular
                and extent.schedule is None
                and bool(((sizes > 0) & (sizes < WHOLE)).any())
            )
        )
        has_steps = cohort.rule.lines is None and not cohort.episodes
        warning = left_out_warning(left_out, len(cohort.names), cohort.layout, is_thin, has_steps)
        if not kept.names:
            raise InputError(" ".join(["No unit can be used.", warning, *notes]))
        notes.append(warning)
    check_limit(
        len(kept.names) * times,
        MAX_READINGS,
        "units × times",
        fewer_times_advice(cohort.layout, cohort.axis, 0.0),
    )
    return kept


def _reasons(cohort: Cohort, weights: Weights | None) -> Any:
    """Why each unit is left out; "" if it is kept."""
    count = len(cohort.names)
    least = cohort.layout.min_coverage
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
