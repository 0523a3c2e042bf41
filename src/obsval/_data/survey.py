"""Which rule a pilot's times get: the trapezoid for an uneven plan, one bin each if scattered, or else steps."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from obsval._data.cohort import Cohort
from obsval._data.extent import Extent
from obsval._data.horizon import find_horizon, inside, observed_time
from obsval._data.remarks import partial_cover, step_warnings
from obsval._data.schedule import Schedule
from obsval._data.setup import Sampling
from obsval._data.shared_times import (
    distinct_times,
    find_plan,
    find_ticks,
    is_uneven,
    nearest,
    small_lattice,
)
from obsval._data.steps import WHOLE, Steps, alike, sampled
from obsval._data.trapezoid import Trapezoids, in_reach, trapezoids
from obsval._data.units import UnitRecords
from obsval._errors import InputError
from obsval._io.source import Source
from obsval._model import RULES, Floats, Mask, Records, Rule
from obsval._notation.times import TimeAxis
from obsval._notation.unit_names import time_unit
from obsval._options.reading import Layout

SCATTERED_BINS = 48
_HELD_BINS = 24  # at least


@dataclass(frozen=True)
class Survey:
    records: Records  # inside the horizon, with the time that each stands for
    extent: Extent
    coverage: Floats
    faults: Any = None  # for each unit why it has no target, or ""


def survey(
    source: Source,
    units: UnitRecords,
    steps: Steps | None,
    layout: Layout,
    saved: Sampling | None,
    notes: list[str],
) -> Survey:
    """Whole records inside their horizon. New units get the rule of the `saved` pilot."""
    if steps is None:
        return _episodes(source, units, layout, notes)
    if units.episodes:
        found = _episodes(source, units, layout, notes)
        # How long a value may be held says little of how fast it changes.
        step = min(
            steps.usual / float(np.median(units.scale)), (found.extent.end - found.extent.start) / _HELD_BINS
        )
        return replace(found, extent=replace(found.extent, step=step))
    units = replace(units, records=units.records.take(sampled(source, units.records)))
    step = steps.usual / float(np.nanmedian(units.scale))
    if saved is not None and saved.plan is not None:
        kept = np.array(saved.plan)
        return _by_trapezoids(units, kept if len(kept) > 2 else None, kept, step, layout, notes)
    rule = layout.rule or ("step" if layout.step is not None else saved.rule if saved else None)
    samples = units.records
    cycle = units.cycle
    times, counts = distinct_times(samples)
    is_table = source.has_columns and counts.min() == len(units.names)
    plan: Floats | None = times if is_table else find_plan(samples, times, counts)
    if rule == "equal":
        return _counted_once(units, plan, layout, notes)
    is_joined = rule is not None and RULES[rule].lines is not None
    # Lines that were asked for need no plan: they join the visits of units that begin and end together.
    is_settled = layout.step is not None or (is_joined and plan is None and _share_ends(units))
    if not is_settled and _is_scattered(units, times if is_table else None, plan, steps):
        lattice = times if is_table else small_lattice(times, counts, units.horizon)
        return _scattered(units, lattice, is_table, notes)
    is_plan = plan is not None and is_uneven(plan, source.kind != "number", cycle)
    if cycle is not None and not is_table and len(units.names) == 1 and len(times) >= WHOLE:
        is_plan = False  # one period of a device, with gaps that no other period fills
    if not (is_plan or is_table or steps.longest or (is_joined and plan is None and not steps.is_steady)):
        plan = _device_times(units, plan, times, counts, step, steps)
    if is_joined or (is_plan and rule is None):
        return _by_trapezoids(units, plan, _spanned(units, plan), step, layout, notes)
    found = _by_steps(units, plan, is_plan, steps, step, layout, notes)
    if layout.outcome is None and not is_plan:
        notes += step_warnings(source, steps, found.extent.schedule is not None, layout)
    return found


def rule_of(layout: Layout, extent: Extent, is_episodes: bool) -> Rule:
    """The rule that was asked for, or else the one that the survey found."""
    if extent.plan is not None:
        return RULES[layout.rule or "trapezoid"]
    if layout.rule == "equal" and not is_episodes:
        return RULES["equal"]
    if layout.rule == "step":
        return RULES["step"]
    if layout.period or layout.wrap:
        return RULES["step" if is_episodes else "periodic"]
    return RULES["even"]


def _share_ends(units: UnitRecords) -> bool:
    """Whether most units have several samples, of which the first and the last are near the usual ones."""
    seen = units.records.take(~np.isnan(units.records.value))
    ends = replace(seen, length=np.zeros(len(seen.time))).spans(len(units.names))
    usual = np.nanmedian(ends, axis=0)
    is_near = np.abs(ends - usual).max(axis=1) < np.ptp(usual) / 20
    return bool(np.mean(is_near & (_sizes(units) > 2)) > 0.75)


def _counted_once(units: UnitRecords, times: Floats | None, layout: Layout, notes: list[str]) -> Survey:
    """Every sample has one length. Coverage is left to the grid, whose bins it counts."""
    samples = units.records.take(~np.isnan(units.records.value))
    start, end = units.horizon or (float(samples.time.min()), float(samples.time.max()))
    if units.horizon is None and units.axis.kind == "clock":
        start = 24 * (start // 24)
        end = 24 * (end // 24 + 1)
    if end <= start:
        raise InputError("The times span no length. Check them.")
    samples = inside(replace(units, records=samples), start, end, notes)
    sizes = _sizes(units)
    has_days = units.axis.kind == "clock" and end - start >= 48
    usual = round((end - start) / 24) if has_days else int(np.median(sizes[sizes > 0]))
    step = (end - start) / (layout.grid or (usual if times is None else len(times)))
    schedule = None if times is None else Schedule(times, np.full(len(times), step))
    return Survey(
        with_one_length(samples, step), Extent(start, end, schedule, step), np.ones(len(units.names))
    )


def with_one_length(samples: Records, length: float) -> Records:
    return replace(samples, length=np.full(len(samples.time), length))


def _sizes(units: UnitRecords) -> Any:
    records = units.records
    return np.bincount(records.unit[~np.isnan(records.value)], minlength=len(units.names))


def _coverage(units: UnitRecords, expected: Any, length: float) -> Floats:
    return np.nan_to_num(observed_time(units) / np.maximum(expected - units.lost, 1e-9 * length))


def _episodes(source: Source, units: UnitRecords, layout: Layout, notes: list[str]) -> Survey:
    start, end = find_horizon(units, keep_all=source.annotated or layout.outcome is not None)
    units = replace(units, records=inside(units, start, end, notes))
    expected: Any = end - start
    if source.annotated and units.horizon is None:
        expected = np.diff(units.records.spans(len(units.names)))[:, 0]
        if np.nanmin(expected) < 0.9 * (end - start):
            notes.append(
                "The records differ in length, so late times are missing in some. `relative=True` aligns them."
            )
    return Survey(units.records, Extent(start, end, None, None), _coverage(units, expected, end - start))


def _device_times(
    units: UnitRecords, plan: Floats | None, times: Floats, counts: Any, step: float, steps: Steps
) -> Floats | None:
    """The times of regular samples, given the even plan that they follow, if any."""
    apart = np.diff(times)
    if not apart.size:
        return times
    if alike(apart, apart[0]).all():
        # Units may take turns, as on odd and even days. On the clock, that is one device whose clock was changed.
        takes_turns = units.cycle is None and units.axis.kind != "clock" and apart[0] >= step / 5
        if takes_turns or apart[0] > 0.75 * step:
            return times
    # The last time of a period may be the next one's first, come early.
    if plan is not None and len(plan) > 1 and plan[0] + (units.cycle or np.inf) - plan[-1] > step / 2:
        holds_all = np.abs(times - plan[nearest(plan, times)]).max() <= step / 2
        if not steps.is_steady or (holds_all and np.diff(plan).min() > step / 10):
            return plan
    return find_ticks(units.records, times, counts, step, units.cycle)


def _by_steps(
    units: UnitRecords,
    times: Floats | None,
    is_plan: bool,
    steps: Steps,
    step: float,
    layout: Layout,
    notes: list[str],
) -> Survey:
    start, end = find_horizon(
        units, layout.outcome is not None, is_irregular=bool(steps.longest) and times is None
    )
    if is_plan and times is not None and units.horizon is None:
        start, end = min(start, times[0]), max(end, times[-1])
    samples = inside(units, start, end, notes)
    if times is not None:
        times = times[(times >= start - step / 2) & (times <= end + step / 2)]
    if times is None or not times.size:
        units = replace(units, records=samples)
        coverage = _coverage(units, end - start, end - start)
        if not steps.is_steady:
            coverage = _capped(coverage, _sizes(units), _sizes(units) < WHOLE)
        return Survey(samples, Extent(start, end, None, step), coverage)
    schedule = Schedule.of_steps(times, has_pauses=not is_plan, cycle=units.cycle)
    if layout.step is None:
        samples = replace(samples, length=schedule.lengths_of(samples, steps.is_steady and not is_plan))
        if units.horizon is None and (start, end) != (0, 24):
            start, end = schedule.horizon(centred=units.axis.kind != "clock")
    units = replace(units, records=samples)
    ever = np.bincount(nearest(times, samples.time), ~np.isnan(samples.value), len(times)) > 0
    longest = np.inf if layout.step is None else samples.length.max()
    expected = min(np.minimum(schedule.lengths[ever], longest).sum(), end - start)
    if layout.outcome is None:
        notes += partial_cover(schedule, end - start, units.axis, layout)
    # Days that a short month lacks are expected only as far as other months have them.
    coverage = _coverage(replace(units, lost=units.lost * expected / (end - start)), expected, end - start)
    read = Schedule(times[ever], schedule.lengths[ever])
    return Survey(samples, Extent(start, end, schedule, step, read=read), coverage)


def _capped(coverage: Floats, sizes: Any, is_thin: Mask) -> Floats:
    """A few samples at a unit's own times cover under half of it, however they are spread."""
    return np.where(is_thin, np.minimum(coverage, sizes / (2 * WHOLE)), coverage)


def _spanned(units: UnitRecords, times: Floats | None) -> Floats:
    """The planned times from the first to the last at which a quarter of the units have a value."""
    seen = units.records.take(~np.isnan(units.records.value))
    if times is None:
        plan = np.nanmedian(replace(seen, length=np.zeros(len(seen.time))).spans(len(units.names)), axis=0)
    else:
        seen = seen.take(in_reach(seen.time, times))
        counts = np.bincount(nearest(times, seen.time), minlength=len(times))
        held = np.flatnonzero(counts >= counts.max() / 4)
        plan = times[held[0] : held[-1] + 1]
    if plan[-1] <= plan[0]:
        raise InputError("Joining samples by lines needs values at two times or more. Pass `rule='step'`.")
    return plan


def _faults(found: Trapezoids, plan: Floats, axis: TimeAxis) -> Any:
    texts = [f"no value at the start, {axis.label(plan[0])}", f"no value at the end, {axis.label(plan[-1])}"]
    return np.select([found.lacks == "start", found.lacks == "end"], texts, "")


def on_plan(cohort: Cohort, plan: Floats) -> Cohort:
    """A cohort with the trapezoid weights of another pilot's plan."""
    found = trapezoids(cohort.records, plan, len(cohort.names))
    return replace(
        cohort,
        records=replace(cohort.records, length=found.lengths, planned=found.planned_times),
        coverage=np.minimum(cohort.coverage, found.planned / len(plan)),
        faults=_faults(found, plan, cohort.axis),
    )


def _by_trapezoids(
    units: UnitRecords, times: Floats | None, plan: Floats, step: float, layout: Layout, notes: list[str]
) -> Survey:
    """`times` are the shared ones, if any, and `plan` those of them in the span."""
    samples = units.records.take(~np.isnan(units.records.value))
    label = units.axis.label
    found = trapezoids(samples, plan, len(units.names))
    span = float(plan[0]), float(plan[-1])
    schedule = None if times is None else Schedule.of_trapezoids(times, span)
    start, end = units.horizon or (span if schedule is None else schedule.horizon(centred=False))
    coverage: Floats = found.planned / len(plan)
    if len(plan) <= 2 and times is None:
        coverage = np.ones(len(units.names))  # with no plan to miss, lines cover all between the ends
    elif len(plan) <= 2:
        coverage = _coverage(units, span[1] - span[0], end - start)
    faults = _faults(found, plan, units.axis)
    if layout.outcome is None:
        planned = f"{label(span[0])} to {label(span[1])}"
        planned += f" {time_unit(units.axis)}".rstrip() if units.axis.kind == "number" else ""
        if layout.rule is None:
            notes.append(
                f"The sample times, which run from {planned}, are uneven. So areas and averages join the samples "
                "by straight lines (the trapezoid rule). To hold each value until the next instead, pass `rule='step'`."
            )
        if (missed := (len(plan) - found.planned)[faults == ""]).any():
            line = "curve" if layout.rule == "log-down" else "straight line"
            notes.append(
                f"In {np.count_nonzero(missed):,} of the {len(units.names):,} units, planned samples are missing "
                f"({missed.sum():,.0f} in all). Each gap is bridged by a {line} between the samples on either side."
            )
        if beyond := np.count_nonzero((found.lengths == 0) & ~in_reach(samples.time, plan)):
            notes.append(
                f"Most units were sampled from {planned}. The samples outside that time ({beyond:,} in all) count "
                "in no area or average, since too few units have any there."
            )
        notes += (
            partial_cover(schedule, end - start, units.axis, layout) if schedule and units.horizon else []
        )
    extent = Extent(start, end, schedule, step, plan=plan)
    return Survey(
        replace(samples, length=found.lengths, planned=found.planned_times), extent, coverage, faults
    )


def _is_scattered(units: UnitRecords, columns: Floats | None, plan: Floats | None, steps: Steps) -> bool:
    """Whether most samples are of units that have only a few, each at its own times."""
    sizes = _sizes(units)
    if sizes[sizes < WHOLE].sum() <= sizes.sum() / 2:
        return False
    if columns is not None:
        return bool(sizes[sizes > 0].mean() < len(columns) / 2)
    return plan is None and not steps.is_steady


def _scattered(units: UnitRecords, lattice: Floats | None, is_table: bool, notes: list[str]) -> Survey:
    """The whole period is the horizon, and a sample of a thin unit stands for its own bin."""
    samples = units.records
    sizes = _sizes(units)
    horizon = units.horizon
    low, high = float(samples.time.min()), float(samples.time.max())
    if horizon is None and units.axis.kind == "clock" and low >= 0 and high < 24 and not is_table:
        horizon = (0.0, 24.0)
        lattice = small_lattice(*distinct_times(samples), horizon)
    schedule = None
    if lattice is not None and is_uneven(lattice, False, None):
        schedule = Schedule.of_trapezoids(lattice, (lattice[0], lattice[-1]))
    elif lattice is not None:
        schedule = Schedule.of_steps(lattice, has_pauses=True)
    start, end = horizon or (schedule.horizon(units.axis.kind != "clock") if schedule else (low, high))
    if end <= start:
        raise InputError("The times span no length. Check the times, and `step=`.")
    samples = inside(units, start, end, notes)
    step = (end - start) / SCATTERED_BINS
    width = step if schedule is None else schedule.lengths[nearest(schedule.times, samples.time)]
    is_thin = sizes < WHOLE
    samples = replace(samples, length=np.where(is_thin[samples.unit] | is_table, width, samples.length))
    coverage = _coverage(replace(units, records=samples), end - start, end - start)
    if not is_table:
        coverage = _capped(coverage, sizes, is_thin & (sizes < (WHOLE if lattice is None else len(lattice))))
    return Survey(samples, Extent(start, end, schedule, step, is_scattered=True), coverage)
