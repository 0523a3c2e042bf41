"""Reading new units as a pilot was read, onto its grid."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from attrs import asdict, evolve

from obsval._data.assemble import assemble
from obsval._data.build import on_saved_grid
from obsval._data.cohort import Cohort
from obsval._data.horizon import inside_saved
from obsval._data.pilot import Pilot
from obsval._data.saved_filters import about_conditions, about_coverage, about_skipped_lines, refusal
from obsval._data.setup import Setup
from obsval._data.survey import on_plan
from obsval._errors import InputError
from obsval._io.conditions import NoRowLeft
from obsval._io.facts import has_fact
from obsval._io.frames import adopt
from obsval._io.limits import enough_memory
from obsval._io.load import for_wide, is_array, load
from obsval._io.series import is_folder, is_path
from obsval._io.short_names import by_full_names
from obsval._io.workbooks import WORKBOOKS
from obsval._notation.days import calendar_of
from obsval._notation.times import TimeAxis, duration_seconds, parse_clock
from obsval._notation.unit_names import check_same_units
from obsval._options.reading import Layout, ReadOptions


@enough_memory()
def read_new(given: Any, saved: Setup, typed: ReadOptions, dense: bool = False) -> Pilot:
    """With the pilot's options, but for those `typed`. Only `dense` units have subjects and targets."""
    if isinstance(given, Pilot):
        typed.refuse(typed.given(ReadOptions), "a Pilot, which is already made")
        given = given.with_partial_units() if dense else given
        return on_saved_grid(_on_saved_axis(given, saved, dense), saved, dense)
    _check_unchanged(saved, typed, dense)
    return by_full_names(partial(_read, given, saved, dense), typed)


def _read(given: Any, saved: Setup, dense: bool, typed: ReadOptions) -> Pilot:
    check_same_units(saved.layout, typed, saved.timeline.grid.channels)
    notes: list[str] = []
    given, typed = adopt(given, typed, notes)
    inherited = evolve(saved.layout, stratify=None)
    if not dense:
        inherited = evolve(inherited, subject=None, outcome=None, min_coverage=None)
    if typed.period or typed.wrap:
        inherited = evolve(inherited, **{"wrap" if typed.period else "period": None})
    options = _adapted(
        given, ReadOptions(**asdict(inherited, recurse=False) | typed.given(ReadOptions)), typed
    )
    timeline = saved.timeline
    placing = saved
    if is_array(given) and options.times is None and np.shape(given)[1:] == (timeline.grid.size,):
        # The columns are the grid's own times, so there is nothing to cut or to align.
        options = evolve(
            options,
            times=timeline.grid.times,
            wrap=None,
            period=None,
            period_start=None,
            relative=None,
            close_gaps=None,
        )
        saved = replace(saved, sampling=replace(saved.sampling, reach=None))
        placing = replace(saved, timeline=replace(timeline, axis=TimeAxis()))
    try:
        source, layout = load(given, options, notes, typed)
    except NoRowLeft as error:
        raise error if typed.where else refusal(error, options) from None
    if typed.subject is None and layout.subject is not None and not has_fact(source, layout.subject):
        notes.append(
            f'There is no column "{layout.subject}", so each series is a subject of its own. `subject=` names one.'
        )
        layout = evolve(layout, subject=None)
    notes += about_skipped_lines(layout, typed)
    cohort = assemble(source, layout, notes, placing, dense)
    if not typed.where and any(layout.where):
        cohort = replace(
            cohort, notes=(*about_conditions(given, options, typed, placing, cohort), *cohort.notes)
        )
    units = on_saved_grid(cohort, saved, dense)
    return replace(units, notes=(*units.notes, *about_coverage(units, typed)))


def _on_saved_axis(pilot: Pilot, saved: Setup, dense: bool) -> Cohort:
    """A Pilot's own records, if their times count as the protocol's do."""
    cohort = pilot.cohort
    theirs = saved.timeline
    ours = pilot.timeline
    units = {theirs.axis.unit_seconds, ours.axis.unit_seconds} - {None}
    is_cut_alike = saved.layout.period is None or (
        _period(saved.layout) == _period(cohort.layout)
        if cohort.layout.period
        else ours.grid.length <= theirs.grid.length + theirs.grid.tolerance
    )
    if not theirs.axis.counts_like(ours.axis) or len(units) > 1 or not is_cut_alike:
        raise InputError(
            "This Pilot counts time in another way than the protocol does. Read it with the same `period=`, "
            "`period_start=` and `relative=`, or pass its data in its place."
        )
    if dense and saved.layout.outcome is not None and cohort.outcome is None:
        raise InputError(
            f"The protocol estimates an outcome. Read the Pilot with `outcome={saved.layout.outcome!r}`."
        )
    notes = list(cohort.notes)
    records = inside_saved(cohort, saved, notes, dense)
    if dense and saved.sampling.plan is not None and not cohort.episodes:
        cohort = on_plan(cohort, np.array(saved.sampling.plan))
        records = cohort.records
    elif dense and saved.sampling.rule not in (None, cohort.rule.option) and not cohort.episodes:
        rule = saved.sampling.rule
        raise InputError(f"The protocol's target follows another rule. Read the Pilot with `rule={rule!r}`.")
    outcome = None if saved.layout.outcome is None else cohort.outcome
    return replace(cohort, records=records, outcome=outcome, rule=theirs.grid.rule, notes=tuple(notes))


def _period(layout: Layout) -> object:
    """The same for day and 24h. A week is not 7d, since it starts on Monday."""
    period = (layout.period or "").strip().lower()
    return calendar_of(layout.period) or duration_seconds(period) or period


def _adapted(given: Any, options: ReadOptions, typed: Layout) -> ReadOptions:
    """Without the saved options that do not fit this kind of source."""
    unfit: tuple[str, ...] = ()
    if is_array(given):
        options = for_wide(options, typed)
        unfit = ("since",)
    elif typed.time is not None:
        unfit = ("start", "end", "otherwise") if options.start is not None else ()
    elif typed.start is not None:
        unfit = ("time", "stamp", "step", "replicates", "rule", "at_start", "begin")
    if not (is_folder(given) or (is_path(given) and str(given).lower().endswith(WORKBOOKS))):
        unfit += ("sheet",)
    return evolve(options, **dict.fromkeys(set(unfit) - set(typed.given(Layout))))


def _check_unchanged(saved: Setup, typed: ReadOptions, dense: bool) -> None:
    """Another grid, period or start would read other times than the protocol's."""
    grid = saved.timeline.grid
    axis = saved.timeline.axis
    start = typed.period_start
    clock = parse_clock(start or "")
    seconds = duration_seconds(typed.period or "")
    is_clock = axis.kind == "clock"
    same = {
        "grid": typed.grid in (None, grid.size),
        "reading": typed.reading in (None, saved.layout.reading or "point"),
        "rule": typed.rule in (None, saved.sampling.rule or typed.rule),
        "at_start": typed.at_start in (None, saved.layout.at_start),
        "weights": typed.weights is None,
        "min_coverage": dense or typed.min_coverage is None,
        "period": _period(typed) == _period(saved.layout)
        if typed.period and {axis.calendar, calendar_of(typed.period)} & {"month", "year"}
        else not (seconds and is_clock and grid.cyclic)
        or abs(seconds / 3600 - grid.length) <= grid.tolerance,
        "period_start": start in (None, saved.layout.period_start)
        or (
            is_clock and not axis.first_day and clock is not None and abs(clock[1] % 24 - axis.origin) <= 1e-9
        ),
    }
    for name in (name for name, is_same in same.items() if not is_same):
        raise InputError(f"`{name}=` cannot change for new units: the saved protocol fixes it. Leave it out.")
