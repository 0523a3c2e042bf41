"""Choosing a grid, and what each of its times reads of a record."""

from dataclasses import dataclass, replace

import numpy as np

from obsval._data.extent import Extent
from obsval._data.remarks import fewer_times_advice
from obsval._errors import InputError
from obsval._model import MAX_GRID, Floats, Grid, Indices, Mask, Records, expand
from obsval._notation.times import TimeAxis
from obsval._options.reading import Layout

DEFAULT_BINS = 96


@dataclass(frozen=True, eq=False)
class Gridded:
    """The weighted values that each cell, numbered unit · p + time, reads of the records."""

    cell: Indices
    weight: Floats
    value: Floats
    far: int = 0  # how many readings lie beside a gap, and so far from their time
    reach: float = 0.0  # the longest step that was spread over several bins


def choose_grid(extent: Extent, axis: TimeAxis, layout: Layout, notes: list[str]) -> tuple[Grid, bool]:
    """The grid, and whether it is of equal bins rather than the data's own times."""
    start = extent.start
    end = extent.end
    schedule = extent.schedule
    step = extent.step
    cyclic = bool(layout.period or layout.wrap) or (axis.kind == "clock" and (start, end) == (0, 24))
    size = DEFAULT_BINS if layout.grid is None else layout.grid
    if layout.grid is None and step is None:
        notes.append(
            f"Episodes have no sample times of their own, so {size} bins are used. `grid=` sets the number."
        )
    if layout.grid is not None or step is None:
        return replace(
            Grid.midpoints(size, start, end, cyclic=cyclic), binned=layout.reading in ("bin", "record")
        ), True
    count = len(schedule.times) if schedule else max(round(min((end - start) / step, 1e15)), 1)
    if count > MAX_GRID:
        raise InputError(
            f"The data have about {count:,} times per unit, and a grid has at most {MAX_GRID:,}. "
            + fewer_times_advice(layout, axis, end - start)
        )
    if schedule is None:
        notes.append(
            f"The units are not sampled at the same times, so the grid is {count:,} equal bins of "
            f"{axis.duration_label((end - start) / count)}. `grid=` sets the number."
        )
        grid = Grid.midpoints(count, start, end, cyclic=cyclic)
    else:
        weights = schedule.lengths / schedule.lengths.sum()
        grid = Grid(
            schedule.times, weights, min(start, schedule.times[0]), max(end, schedule.times[-1]), cyclic
        )
    return replace(grid, binned=layout.reading in ("bin", "record")), schedule is None


def with_named_days(axis: TimeAxis, grid: Grid, extent: Extent) -> TimeAxis:
    """The axis without times of day, where no reading of the grid is of less than a day."""
    apart = np.diff(grid.times).min(initial=grid.length)
    schedule = extent.schedule
    hours = None if schedule is None else np.unique((schedule.times % 24).round(6))
    is_daily = (hours is not None and len(hours) == 1) or (extent.step or 0) > 23
    if axis.calendar is None or apart < 24 - 1e-6 or not (is_daily or grid.binned):
        return axis
    if apart < 24 + 1e-6:
        return replace(axis, daily_at=float(grid.times[0] % 24))
    return replace(axis, daily_at=float(hours[0]) if hours is not None and len(hours) == 1 else 12.0)


def read_grid(records: Records, grid: Grid, units: int, episodes: bool, reach: float) -> Gridded:
    """What the grid's readings see of the records.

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
        view = Gridded(group, records.length, records.value)
    else:
        chosen = _nearest(group, distance, units * grid.size, grid.tolerance)
        far = int(
            np.count_nonzero(distance[chosen] > (grid.tolerance if episodes else 2 * records.length[chosen]))
        )
        view = Gridded(group[chosen], np.ones(len(chosen)), records.value[chosen], far)
    if episodes or grid.size == 1:
        return view
    apart = np.diff(grid.times)
    width = np.maximum(np.append(apart, apart[-1]), np.append(apart[0], apart))
    long = np.minimum(records.length, reach) > width[cell] * (1 + 1e-6)
    if not long.any():
        return view
    empty = np.ones(units * grid.size, dtype=bool)
    empty[view.cell] = False
    records = records.take(long)
    records = replace(records, length=np.minimum(records.length, reach))
    group, value = _spread(records, grid, empty)
    return Gridded(
        np.concatenate([view.cell, group]),
        np.concatenate([view.weight, np.ones(len(group))]),
        np.concatenate([view.value, value]),
        view.far,
        float(records.length.max()),
    )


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
    sample = sample[free]
    cell = cell[free]
    group = group[free]
    chosen = _nearest(group, np.abs(records.time[sample] - grid.times[cell]), len(empty), grid.tolerance)
    return group[chosen], records.value[sample[chosen]]
