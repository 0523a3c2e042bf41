"""A few readings and the target of each unit: a sparse table as it stands, or a dense pilot thinned."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from attrs import evolve

from obsval._api.identify.case import MAX_READINGS, form_of, is_even
from obsval._api.identify.timing import NoSharedTimes, Samples, shared_readings
from obsval._data.build import on_own_grid
from obsval._data.pilot import Pilot
from obsval._data.read import read_cohort
from obsval._data.weights import read_weights
from obsval._errors import InputError
from obsval._model import Action, Floats, Grid, Target
from obsval._notation.protocols import Timeline
from obsval._notation.targets import parse_target
from obsval._options.reading import ReadOptions
from obsval._options.requests import IdentifyRequest
from obsval._options.values import TargetLike
from obsval._sources.opening import open_pilot
from obsval._sources.protocols import open_protocol
from obsval._validation.usable import is_scattered

DEFAULT_TIMES = 48
# Episodes are read on this many bins, from which their ends are recovered.
_EPISODE_BINS = 1440
# A window of a dense pilot counts as read when this share of its times is.
_WINDOW_COVERAGE = 0.8


@dataclass(frozen=True, eq=False)
class SparseTable:
    """`readings` (m, d) belong to `actions`. `errors` (1 + d, 1 + d) is Cov(errors of Θ and Y)."""

    pilot: Pilot
    timeline: Timeline
    target: Target
    actions: tuple[Action, ...]
    readings: Floats
    errors: Floats
    noise: float
    warnings: list[str]


def open_table(asked: IdentifyRequest, target: TargetLike) -> SparseTable | Pilot:
    """The table; or, where the units have no times in common, the pilot on the grid that its target is over."""
    source = asked.source
    realised = asked.realised
    noise = asked.pilot_noise
    is_read = isinstance(source, Pilot)
    if (source.cohort.outcome if is_read else asked.outcome) is None:
        if realised is None:
            # A dense pilot is no answer either, so the message below serves all that cannot be read as it stands.
            if (is_read or asked.min_coverage is not None) and is_scattered(
                pilot := _checked(open_pilot(source, asked))
            ):
                return pilot
            raise InputError(
                "identify needs to know what the data at hand are. For a sparse table, pass `outcome=` with the "
                "column of each unit's target. For a dense pilot, pass `realised=` with the readings to keep. "
                "For a few readings at scattered times, pass `min_coverage=0`."
            )
        asked.refuse(["horizon"], "a dense pilot")
        return _thinned(_checked(open_pilot(source, asked)), target, realised, noise)
    # For a sparse table, these describe the grid that its outcome averages over, and not its own times.
    own = evolve(asked.only(ReadOptions), grid=None, weights=None, reading=None)
    cohort = open_pilot(source, own).cohort if is_read else read_cohort(source, own)

    def on_grid(size: int | None, reading: Any = None, weights: Any = None) -> Pilot:
        layout = evolve(cohort.layout, grid=size, reading=reading)
        return _checked(on_own_grid(replace(cohort, layout=layout), weights))

    if realised is not None and asked.horizon is None:
        pilot = _checked(source) if is_read else on_grid(_EPISODE_BINS if cohort.episodes else None)
        if _is_dense(pilot, target, asked.grid):
            is_as_asked = is_read and not asked.given(ReadOptions)
            return _thinned(
                pilot if is_as_asked else on_grid(asked.grid, asked.reading, asked.weights),
                target,
                realised,
                noise,
            )
    if cohort.self_anchored and cohort.axis.kind == "relative":
        raise InputError(
            "A few readings do not show where a unit's record starts and ends, which `relative=True` needs. "
            "Pass `records='FILE'` with each unit's start and end."
        )
    # Samples are placed by their own times, so their pilot needs no grid.
    pilot = on_grid(_EPISODE_BINS) if cohort.episodes else on_grid(1, "bin")
    timeline = _full_timeline(pilot, asked)
    parsed = parse_target(target, timeline, asked.weights is not None)
    form_of(parsed)
    if cohort.episodes:
        return _sparse(
            pilot, timeline, parsed, *_own_windows(pilot, pilot.readings(parsed)), [], realised, noise
        )
    try:
        times, values, notes = shared_readings(Samples.of(pilot, parsed), timeline, realised is None)
    except NoSharedTimes as error:
        if realised is not None:
            raise
        return replace(
            pilot,
            setup=replace(pilot.setup, timeline=timeline),
            is_new=True,
            notes=(*pilot.notes, error.found),
        )
    return _sparse(
        pilot, timeline, parsed, [Action(time) for time in times.tolist()], values, notes, realised, noise
    )


def _checked(pilot: Pilot) -> Pilot:
    pilot.setup.layout.refuse(("covariate", "stratify"), "identify")
    if pilot.parts:
        raise InputError(
            "identify takes one signal at one place: its proofs order the coordinates by time alone. Run it for "
            "each, or use compare on a dense pilot."
        )
    return pilot


def _is_dense(pilot: Pilot, target: TargetLike, wanted: int | None) -> bool:
    """Whether the pilot's own times fill the horizon that its outcome averages."""
    grid = pilot.timeline.grid
    if grid.size < max(wanted or 0, 2) or not is_even(grid.times):
        return False
    read = np.unique(pilot.gridded.cell % grid.size).size
    samples = read if pilot.cohort.episodes else pilot.setup.sampling.samples or read
    if read * (grid.times[1] - grid.times[0]) <= 0.9 * grid.length or samples < grid.size / 2:
        return False
    if grid.size >= (wanted or DEFAULT_TIMES):
        return True
    # A few evenly spaced times are the whole record only if the outcome is their average.
    outcome = pilot.targets(target)
    own = replace(pilot, cohort=replace(pilot.cohort, outcome=None)).targets(target)
    return bool(np.var(outcome - own) <= 0.01 * np.var(outcome))


def _full_timeline(pilot: Pilot, asked: IdentifyRequest) -> Timeline:
    """The grid over which the outcome averages, most of which was never read."""
    own = pilot.timeline.grid
    axis = pilot.timeline.axis
    horizon = axis.parse_duration(asked.horizon) if isinstance(asked.horizon, str) else asked.horizon
    cyclic = own.cyclic
    if horizon is not None:
        cyclic = cyclic and math.isclose(horizon, own.length)
    elif cyclic or axis.kind == "relative":
        horizon = own.length
    elif axis.kind == "clock" and own.times[-1] < 24:
        horizon = 24.0
        cyclic = True
    else:
        raise InputError(
            "A sparse table does not say what period its outcome averages. Pass `horizon=` with its length, "
            "counted from time 0, and `grid=`: for instance `horizon=24` `grid=48`. For clock times, pass "
            "`period='day'`, with `period_start=` if the readings cross midnight."
        )
    grid = Grid.midpoints(DEFAULT_TIMES if asked.grid is None else asked.grid, 0.0, horizon, cyclic=cyclic)
    timeline = Timeline(replace(grid, binned=asked.reading == "bin"), axis)
    if asked.weights is None:
        return timeline
    return replace(timeline, grid=read_weights(asked.weights, timeline).on_grid(timeline.grid, bins=True))


def _own_windows(pilot: Pilot, values: Floats) -> tuple[list[Action], Floats]:
    """The episodes' windows, each a run of equal columns; and one column for each."""
    grid = pilot.timeline.grid
    read = np.isfinite(values).sum(axis=0) > 0
    same = ((values[:, 1:] == values[:, :-1]) | (np.isnan(values[:, 1:]) & np.isnan(values[:, :-1]))).all(
        axis=0
    )
    cuts = np.flatnonzero(np.concatenate([[True], ~same, [True]]))
    runs = [(first, last) for first, last in pairwise(cuts) if read[first]]
    windows = [Action(*np.round(grid.edges[[first, last]], 9).tolist()) for first, last in runs]
    return windows, values[:, [first for first, _ in runs]]


def _sparse(
    pilot: Pilot,
    timeline: Timeline,
    target: Target,
    own: list[Action],
    values: Floats,
    notes: list[str],
    realised: Any,
    noise: float | None,
) -> SparseTable:
    noise = (pilot.cohort.replicate_noise or 0.0) if noise is None else noise
    if len(own) > MAX_READINGS and realised is None:
        raise InputError(
            f"The table has {len(own):,} different times, and identify takes at most {MAX_READINGS}. Units must "
            "share their times: round them, or pass `realised=` with the readings to keep."
        )
    protocol, warnings = timeline.parse_protocol(own, noise)
    if realised is not None:
        placed = protocol.actions
        protocol, warnings = open_protocol(realised, timeline, noise)
        values = values[:, [_column(timeline, placed, action) for action in protocol.actions]]
    warnings = [_moved(timeline, own)] if warnings and realised is None else warnings
    rows = timeline.grid.rows(protocol.actions)
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    if counts.max() > 1:
        shared = timeline.axis.label(timeline.grid.times[distinct[counts.argmax()].argmax()])
        raise InputError(f"Two of the table's times fall on the grid's time {shared}. Pass a finer `grid=`.")
    errors = np.diag([0.0, *(action.error_variance for action in protocol.actions)])
    return SparseTable(pilot, timeline, target, protocol.actions, values, errors, noise, notes + warnings)


def _moved(timeline: Timeline, own: list[Action]) -> str:
    asked, read = (", ".join(map(timeline.label, actions)) for actions in (own, map(timeline.place, own)))
    return f"The table's times ({asked}) stand for the grid's {read}. A finer `grid=` moves them less."


def _column(timeline: Timeline, own: tuple[Action, ...], action: Action) -> int:
    """Which of the table's times an action of `realised=` describes."""
    grid = timeline.grid
    inside = [
        index for index, time in enumerate(own) if np.isin(grid.support(time), grid.support(action)).all()
    ]
    if len(inside) != 1:
        raise InputError(
            f"{timeline.label(action)} in `realised=` matches {len(inside)} of the table's times "
            f"({timeline.spell(own)}). Each must match one: give the time, or a window that holds it."
        )
    return inside[0]


def _thinned(pilot: Pilot, target: TargetLike, realised: Any, noise: float | None) -> SparseTable:
    noise = (pilot.cohort.replicate_noise or 0.0) if noise is None else noise
    timeline = pilot.timeline
    parsed = pilot.parse(target)
    values = pilot.readings(target)
    protocol, warnings = open_protocol(realised, timeline, 0.0)
    # A pilot holds each reading once, however often the protocol repeats it.
    actions = tuple(dict.fromkeys(Action(action.start, action.end, noise=0.0) for action in protocol.actions))
    grid = timeline.grid
    rows = grid.rows(actions)
    if pilot.cohort.outcome is None and np.count_nonzero(rows) == len(rows) == grid.size:
        warnings.append(
            "`realised=` keeps every time of the data, so the target is computed from these readings alone. "
            "If a column holds each unit's target, pass `outcome=`."
        )
    covered = ~np.isnan(values) @ rows.T
    readings = np.nan_to_num(values) @ rows.T / np.where(covered >= _WINDOW_COVERAGE, covered, np.nan)
    # A target that is computed from the record shares the readings' errors.
    loading = form_of(parsed).weights * (pilot.cohort.outcome is None)
    errors = noise * np.vstack([loading, rows]) @ np.vstack([loading, rows]).T
    if not grid.binned:
        share = min(1.0, grid.size / (pilot.setup.sampling.samples or grid.size))
        errors[0] *= share
        errors[1:, 0] *= share
    return SparseTable(pilot, timeline, parsed, actions, readings, errors, noise, warnings)
