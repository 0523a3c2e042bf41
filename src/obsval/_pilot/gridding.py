"""Choosing a grid, and what each of its times reads of a record."""

from dataclasses import replace

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats, Indices, Mask
from obsval._model.grid import MAX_GRID, Grid
from obsval._pilot.layout import Layout
from obsval._pilot.pilot import Tally
from obsval._pilot.records import Records, expand
from obsval._pilot.steps import Schedule, Steps
from obsval._pilot.units import Units

DEFAULT_BINS = 96


def find_horizon(units: Units, episodes: bool, keep_all: bool, irregular: bool) -> tuple[float, float]:
    """From the earliest start to the latest end; without `keep_all`, not as far as a stray time."""
    if units.horizon is not None:
        return units.horizon
    records = units.records
    if irregular:
        # Their steps are long and mean little at the ends.
        records = replace(records, length=np.full(len(records.time), records.length.min()))
    if not episodes and units.axis.kind != "clock":
        records = replace(records, time=records.time - records.length / 2)
    spans = records.spans(len(units.names))
    start, end = np.nanmedian(spans, axis=0)
    reach = np.inf if keep_all else 2 * (end - start)
    inside = (records.time >= start - reach) & (records.end <= end + reach)
    if not (inside & ~np.isnan(records.value)).any():
        inside[:] = True
    start, end = float(records.time[inside].min()), float(records.end[inside].max())
    if units.axis.kind == "clock" and 0 <= start < 1 and abs(end - 24) < 1 and units.records.time.max() < 24:
        return 0.0, 24.0
    return start, end


def choose_grid(
    units: Units,
    horizon: tuple[float, float],
    schedule: Schedule | None,
    steps: Steps | None,
    layout: Layout,
    notes: list[str],
) -> tuple[Grid, bool]:
    """The grid, and whether it is of equal bins rather than the data's own times."""
    start, end = horizon
    cyclic = layout.period is not None or (units.axis.kind == "clock" and horizon == (0, 24))
    size = layout.grid or DEFAULT_BINS
    if layout.grid is None and steps is None:
        notes.append(
            f"Episodes have no sample times of their own, so {size} bins are used. --grid sets the number."
        )
    if layout.grid is not None or steps is None:
        return replace(Grid.midpoints(size, start, end, cyclic=cyclic), binned=layout.reading == "bin"), True
    step = steps.usual / float(np.nanmedian(units.scale))
    count = len(schedule.times) if schedule else max(round(min((end - start) / step, 1e15)), 1)
    if count > MAX_GRID:
        raise InputError(
            f"The data have about {count:,} times per unit, and a grid has at most {MAX_GRID:,}. Pass "
            "--grid, such as "
            f"--grid 96{'' if layout.period else ', or cut long series with --period day'}."
        )
    if schedule is None:
        notes.append(
            f"The units are not sampled at the same times, so the grid is {count:,} equal bins of "
            f"{units.axis.duration_label((end - start) / count)}. --grid sets the number."
        )
        grid = Grid.midpoints(count, start, end, cyclic=cyclic)
    else:
        weights = schedule.lengths / schedule.lengths.sum()
        grid = Grid(
            schedule.times, weights, min(start, schedule.times[0]), max(end, schedule.times[-1]), cyclic
        )
    return replace(grid, binned=layout.reading == "bin"), schedule is None


def within(records: Records, start: float, end: float, episodes: bool) -> tuple[Records, int]:
    """What lies in the horizon, and how many values do not, or not wholly."""
    slack = 1e-9 * (end - start)
    outside = (records.time < start - slack) | ((records.end if episodes else records.time) > end + slack)
    count = int(np.count_nonzero(outside & ~np.isnan(records.value)))
    return (records.clipped(start, end) if episodes and outside.any() else records.take(~outside)), count


def read_grid(
    records: Records, grid: Grid, units: int, episodes: bool, reach: float
) -> tuple[Tally, float, int]:
    """What the readings see; the longest step that was spread over bins; and the readings beside gaps.

    A reading is the value in its bin that is nearest its time (the later of two), or the bin's mean. A sample
    whose step is longer than its bin also fills the empty bins of that step, as far as `reach`.
    """
    inner = grid.edges[1:-1]
    if episodes:
        records = records.split(inner)
        records = records.take(records.length > grid.tolerance)
    cell = np.searchsorted(inner, records.time + grid.tolerance, side="right")
    distance = records.time - grid.times[cell]
    distance = np.maximum(distance, -distance - records.length).clip(0) if episodes else np.abs(distance)
    group = records.unit * np.int64(grid.size) + cell
    if grid.binned:
        tally, far = Tally(group, records.length, records.value), 0
    else:
        chosen = _nearest(group, distance, units * grid.size, grid.tolerance)
        far = int(
            np.count_nonzero(distance[chosen] > (grid.tolerance if episodes else 2 * records.length[chosen]))
        )
        tally = Tally(group[chosen], np.ones(len(chosen)), records.value[chosen])
    if episodes or grid.size == 1:
        return tally, 0.0, far
    apart = np.diff(grid.times)
    width = np.maximum(np.append(apart, apart[-1]), np.append(apart[0], apart))
    long = np.minimum(records.length, reach) > width[cell] * (1 + 1e-6)
    if not long.any():
        return tally, 0.0, far
    empty = np.ones(units * grid.size, dtype=bool)
    empty[tally.group] = False
    records = records.take(long)
    records = replace(records, length=np.minimum(records.length, reach))
    group, value = _spread(records, grid, empty)
    parts = zip((tally.group, tally.weight, tally.value), (group, np.ones(len(group)), value), strict=True)
    return Tally(*map(np.concatenate, parts)), float(records.length.max()), far  # type: ignore[arg-type]


def _nearest(group: Indices, distance: Floats, groups: int, tolerance: float) -> Indices:
    """The position of each group's least distance; the last, of several."""
    least = np.full(groups, np.inf)
    np.minimum.at(least, group, distance)
    best = np.flatnonzero(distance <= least[group] + tolerance)
    last = np.full(groups, -1)
    np.maximum.at(last, group[best], best)
    return last[last >= 0]


def _spread(records: Records, grid: Grid, empty: Mask) -> tuple[Indices, Floats]:
    """The empty bins in a sample's step or in the half step before it, and the value nearest each."""
    low = np.searchsorted(grid.times, records.time - records.length / 2 + grid.tolerance)
    high = np.searchsorted(grid.times, records.end - grid.tolerance)
    sample, offset = expand(np.maximum(high - low, 0))
    cell = low[sample] + offset
    group = records.unit[sample] * np.int64(grid.size) + cell
    free = empty[group]
    sample, cell, group = sample[free], cell[free], group[free]
    chosen = _nearest(group, np.abs(records.time[sample] - grid.times[cell]), len(empty), grid.tolerance)
    return group[chosen], records.value[sample[chosen]]
