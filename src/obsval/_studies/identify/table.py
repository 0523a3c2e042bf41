"""A few readings and the target of each unit: a sparse table as it stands, or a dense pilot thinned."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from obsval._errors import InputError
from obsval._model.actions import Action
from obsval._model.arrays import Floats
from obsval._model.grid import Grid
from obsval._model.targets import Target
from obsval._notation.protocols import Timeline
from obsval._pilot.pilot import Pilot
from obsval._pilot.weights import read_weights
from obsval._studies.compare import open_protocol
from obsval._studies.identify.case import MAX_READINGS, is_even
from obsval._studies.identify.timing import Samples, shared_readings
from obsval._studies.sources import open_source

DEFAULT_TIMES = 48
# Episodes are read on this many bins, from which their ends are recovered.
_EPISODE_BINS = 1440
# A window of a dense pilot counts as read when this share of its times is.
_WINDOW_COVERAGE = 0.8


@dataclass(frozen=True, eq=False)
class Table:
    """`readings` (m, d) belong to `actions`. `errors` (1 + d, 1 + d) is Cov(errors of Θ and Y)."""

    pilot: Pilot
    timeline: Timeline
    actions: tuple[Action, ...]
    readings: Floats
    errors: Floats
    noise: float
    warnings: list[str]


def open_table(
    source: Any, target: Target, realised: Any, noise: float | None, flags: dict[str, Any]
) -> Table:
    is_read = isinstance(source, Pilot)
    if not (source._has_outcome if is_read else "outcome" in flags):
        if realised is None:
            raise InputError(
                "identify needs to know what the data at hand are. For a sparse table, pass --outcome with the "
                "column of each unit's target. For a dense pilot, pass --realised with the readings to keep."
            )
        return _thinned(_pilot(source, flags), target, realised, noise)
    rest = {
        name: value for name, value in flags.items() if name not in ("horizon", "grid", "weights", "reading")
    }
    is_episodes = source._summary.episodes if is_read else "start" in flags
    if is_episodes and not is_read:
        rest["grid"] = _EPISODE_BINS
    if realised is not None and "horizon" not in flags:
        pilot = _pilot(source, rest)
        if _is_dense(pilot, target, flags.get("grid")):
            return _thinned(pilot if rest == flags else _pilot(source, flags), target, realised, noise)
    _check_own_times(source, flags, is_episodes)
    # Samples are placed by their own times, so their pilot needs no grid.
    pilot = _pilot(source, rest if is_read or is_episodes else rest | {"grid": 1, "reading": "bin"})
    timeline = _full_timeline(pilot, flags)
    if is_read or is_episodes:
        return _sparse(pilot, timeline, *_own_actions(pilot, pilot.readings(target)), [], realised, noise)
    times, values, notes = shared_readings(
        Samples.of(source, pilot, target, flags), timeline, realised is None
    )
    return _sparse(pilot, timeline, [Action(time) for time in times.tolist()], values, notes, realised, noise)


def _check_own_times(source: Any, flags: dict[str, Any], is_episodes: bool) -> None:
    if flags.get("relative") and "records" not in flags:
        raise InputError(
            "A few readings do not show where a unit's record starts and ends, which --relative needs. "
            "Pass --records FILE with each unit's start and end."
        )
    if isinstance(source, Pilot) and not is_episodes and (source._layout.time or source._layout.grid):
        raise InputError(
            "This Pilot is on a grid, and no longer knows when its few readings were taken. "
            "Pass the table itself to identify, with the keywords that you gave to read."
        )


def _pilot(source: Any, flags: dict[str, Any]) -> Pilot:
    pilot = open_source(source, **flags)
    assert isinstance(pilot, Pilot)
    pilot._layout.refuse(("covariate", "stratify"), "identify")
    return pilot


def _is_dense(pilot: Pilot, target: Target, wanted: int | None) -> bool:
    """Whether the pilot's own times fill the horizon that its outcome averages."""
    grid = pilot._timeline.grid
    if grid.size < max(wanted or 0, 2) or not is_even(grid.times):
        return False
    read = np.unique(pilot._gridded.group % grid.size).size
    samples = read if pilot._summary.episodes else pilot._layout.samples or read
    if read * (grid.times[1] - grid.times[0]) <= 0.9 * grid.length or samples < grid.size / 2:
        return False
    if grid.size >= (wanted or DEFAULT_TIMES):
        return True
    # A few evenly spaced times are the whole record only if the outcome is their average.
    outcome, own = pilot.targets(target), replace(pilot, _outcome=None).targets(target)
    return bool(np.var(outcome - own) <= 0.01 * np.var(outcome))


def _full_timeline(pilot: Pilot, flags: dict[str, Any]) -> Timeline:
    """The grid over which the outcome averages, most of which was never read."""
    own, axis = pilot._timeline.grid, pilot._timeline.axis
    horizon, cyclic = flags.get("horizon"), own.cyclic
    if horizon is not None:
        cyclic = cyclic and math.isclose(horizon, own.length)
    elif cyclic or axis.kind == "relative":
        horizon = own.length
    elif axis.kind == "clock" and own.times[-1] < 24:
        horizon, cyclic = 24.0, True
    else:
        raise InputError(
            "A sparse table does not say what period its outcome averages. Pass --horizon with its length, "
            "counted from time 0, and --grid: for instance --horizon 24 --grid 48. For clock times, pass "
            "--period day, with --period-start if the readings cross midnight."
        )
    size = flags.get("grid", DEFAULT_TIMES)
    # The layout checks both flags.
    binned = replace(pilot._layout, grid=size, reading=flags.get("reading")).reading == "bin"
    timeline = Timeline(replace(Grid.midpoints(size, 0.0, horizon, cyclic=cyclic), binned=binned), axis)
    if "weights" not in flags:
        return timeline
    return replace(timeline, grid=read_weights(flags["weights"], timeline).on_grid(timeline.grid, bins=True))


def _own_actions(pilot: Pilot, values: Floats) -> tuple[list[Action], Floats]:
    """The times that were read, and their columns. For episodes, a run of equal columns is a window."""
    grid = pilot._timeline.grid
    read = np.isfinite(values).sum(axis=0) > 0
    if not pilot._summary.episodes:
        return [grid.point(index) for index in np.flatnonzero(read).tolist()], values[:, read]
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
    own: list[Action],
    values: Floats,
    notes: list[str],
    realised: Any,
    noise: float | None,
) -> Table:
    noise = (pilot._replicate_noise or 0.0) if noise is None else noise
    if len(own) > MAX_READINGS and realised is None:
        raise InputError(
            f"The table has {len(own):,} different times, and identify takes at most {MAX_READINGS}. Units must "
            "share their times: round them, or pass --realised with the readings to keep."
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
        raise InputError(f"Two of the table's times fall on the grid's time {shared}. Pass a finer --grid.")
    errors = np.diag([0.0, *(action.error_variance for action in protocol.actions)])
    return Table(pilot, timeline, protocol.actions, values, errors, noise, notes + warnings)


def _moved(timeline: Timeline, own: list[Action]) -> str:
    asked, read = (", ".join(map(timeline.label, actions)) for actions in (own, map(timeline.place, own)))
    return f"The table's times ({asked}) stand for the grid's {read}. A finer --grid moves them less."


def _column(timeline: Timeline, own: tuple[Action, ...], action: Action) -> int:
    """Which of the table's times an action of --realised describes."""
    grid = timeline.grid
    inside = [
        index for index, time in enumerate(own) if np.isin(grid.support(time), grid.support(action)).all()
    ]
    if len(inside) != 1:
        raise InputError(
            f"{timeline.label(action)} in --realised matches {len(inside)} of the table's times "
            f"({timeline.spell(own)}). Each must match one: give the time, or a window that holds it."
        )
    return inside[0]


def _thinned(pilot: Pilot, target: Target, realised: Any, noise: float | None) -> Table:
    noise = (pilot._replicate_noise or 0.0) if noise is None else noise
    timeline, values = pilot._timeline, pilot.readings(target)
    protocol, warnings = open_protocol(realised, timeline, 0.0)
    # A pilot holds each reading once, however often the protocol repeats it.
    actions = tuple(dict.fromkeys(Action(action.start, action.end, noise=0.0) for action in protocol.actions))
    grid = timeline.grid
    rows = grid.rows(actions)
    if not pilot._has_outcome and np.count_nonzero(rows) == len(rows) == grid.size:
        warnings.append(
            "--realised keeps every time of the data, so the target is computed from these readings alone. "
            "If a column holds each unit's target, pass --outcome."
        )
    covered = ~np.isnan(values) @ rows.T
    readings = np.nan_to_num(values) @ rows.T / np.where(covered >= _WINDOW_COVERAGE, covered, np.nan)
    # A target that is computed from the record shares the readings' errors.
    loading = grid.weights * (not pilot._has_outcome)
    errors = noise * np.vstack([loading, rows]) @ np.vstack([loading, rows]).T
    if not grid.binned:
        share = min(1.0, grid.size / (pilot._layout.samples or grid.size))
        errors[0] *= share
        errors[1:, 0] *= share
    return Table(pilot, timeline, actions, readings, errors, noise, warnings)
