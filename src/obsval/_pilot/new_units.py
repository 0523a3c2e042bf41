"""Reading new units as a pilot was read, onto its grid."""

from dataclasses import replace
from typing import Any

import numpy as np
from attrs import asdict, evolve

from obsval._errors import InputError
from obsval._notation.times import TimeAxis, duration_seconds, parse_clock
from obsval._options.reading import Layout, ReadOptions
from obsval._pilot.assemble import assemble
from obsval._pilot.build import on_saved_grid
from obsval._pilot.pilot import Pilot
from obsval._pilot.setup import Setup
from obsval._reading.limits import enough_memory
from obsval._reading.load import for_wide, is_array, load
from obsval._reading.series import is_folder, is_path
from obsval._reading.workbooks import WORKBOOKS


@enough_memory()
def read_new(given: Any, saved: Setup, typed: ReadOptions) -> Pilot:
    """With the pilot's options, but for those `typed`. No subject, stratum or outcome is needed."""
    _check_unchanged(saved, typed)
    inherited = evolve(saved.layout, subject=None, stratify=None, outcome=None, min_coverage=None)
    options = _adapted(
        given, ReadOptions(**asdict(inherited, recurse=False) | typed.given(ReadOptions)), typed
    )
    timeline, placing = saved.timeline, saved
    if is_array(given) and options.times is None and np.shape(given)[1:] == (timeline.grid.size,):
        # The columns are the grid's own times, so there is nothing to cut or to align.
        options = evolve(
            options, times=timeline.grid.times, period=None, period_start=None, relative=None, close_gaps=None
        )
        saved = replace(saved, sampling=replace(saved.sampling, reach=None))
        placing = replace(saved, timeline=replace(timeline, axis=TimeAxis()))
    notes: list[str] = []
    cohort = assemble(*load(given, options, notes, typed), notes, placing, dense=False)
    return on_saved_grid(cohort, saved)


def _adapted(given: Any, options: ReadOptions, typed: Layout) -> ReadOptions:
    """Without the saved options that do not fit this kind of source."""
    unfit: tuple[str, ...] = ()
    if is_array(given):
        options, unfit = for_wide(options, typed), ("since",)
    elif typed.time is not None:
        unfit = ("start", "end", "otherwise") * (options.start is not None)
    elif typed.start is not None:
        unfit = ("time", "stamp", "step", "replicates")
    if not (is_folder(given) or (is_path(given) and str(given).lower().endswith(WORKBOOKS))):
        unfit += ("sheet",)
    return evolve(options, **dict.fromkeys(set(unfit) - set(typed.given(Layout))))


def _check_unchanged(saved: Setup, typed: ReadOptions) -> None:
    """Another grid, period or start would read other times than the protocol's."""
    grid, axis, start = saved.timeline.grid, saved.timeline.axis, typed.period_start
    clock, seconds = parse_clock(start or ""), duration_seconds(typed.period or "")
    is_clock = axis.kind == "clock"
    same = {
        "grid": typed.grid in (None, grid.size),
        "reading": typed.reading in (None, "bin" if grid.binned else "point"),
        "weights": typed.weights is None,
        "min_coverage": typed.min_coverage is None,
        "period": not (seconds and is_clock and grid.cyclic)
        or abs(seconds / 3600 - grid.length) <= grid.tolerance,
        "period_start": start in (None, saved.layout.period_start)
        or (is_clock and clock is not None and abs(clock[1] % 24 - axis.origin) <= 1e-9),
    }
    for name in (name for name, is_same in same.items() if not is_same):
        raise InputError(f"`{name}=` cannot change for new units: the saved protocol fixes it. Leave it out.")
