"""The target's weights over time."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from obsval._errors import InputError
from obsval._model import Floats, Grid, Records
from obsval._notation.protocols import Timeline


@dataclass(frozen=True)
class Weights:
    """A step function: heights[0] before changes[0], and heights[i + 1] from changes[i] on."""

    changes: Floats
    heights: Floats

    @classmethod
    def per_time(cls, grid: Grid, heights: Floats) -> "Weights":
        return cls(grid.edges[1:-1] - grid.tolerance, heights)

    def at(self, times: Floats) -> Floats:
        return self.heights[np.searchsorted(self.changes, times, side="right")]

    def applied(self, records: Records, episodes: bool) -> Records:
        """The records with each length times its weight."""
        records = records.split(self.changes) if episodes else records
        return replace(records, length=records.length * self.at(records.time))

    def on_grid(self, grid: Grid, bins: bool) -> Grid:
        """The grid's weights times the mean height over each bin, or the height at each time."""
        heights = self.at(grid.times)
        if bins:
            knots = np.union1d(grid.edges, self.changes.clip(grid.start, grid.end))
            widths = np.diff(knots)
            area = np.concatenate(
                [[0], np.cumsum(np.where(widths > 2 * grid.tolerance, widths, 0) * self.at(knots[:-1]))]
            )
            heights = np.diff(np.interp(grid.edges, knots, area))
        return grid.with_weights(grid.weights * heights)


def read_weights(source: Any, timeline: Timeline) -> Weights:
    """From one weight per time of the grid, or from a table whose weights hold until the next row's time."""
    grid = timeline.grid
    if not (isinstance(source, str | os.PathLike) or hasattr(source, "columns")):
        try:
            values = np.asarray(source, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError("Give weights as a file, a DataFrame or one number per time.") from error
        return Weights.per_time(grid, grid.with_weights(values).weights / grid.weights)
    times, heights = _read_rows(source, timeline)
    if len(times) == grid.size and [grid.nearest(time) for time in times] == list(range(grid.size)):
        return Weights.per_time(grid, heights)
    if times[0] > grid.end or times[-1] < grid.start or (times[0] > grid.edges[1] and not grid.cyclic):
        label = timeline.axis.label
        raise InputError(
            f"The weights start at {label(times[0])}, but the times run from {label(grid.times[0])} to "
            f"{label(grid.times[-1])}. Give a weight from the first time on."
        )
    if not np.ptp(heights) and times[0] > grid.edges[1]:
        raise InputError(
            "Each weight holds until the next row's time. Add a row with 0 where the weight ends."
        )
    return Weights(
        times - grid.tolerance, np.concatenate([heights[-1:] if grid.cyclic else heights[:1], heights])
    )


def _read_rows(source: Any, timeline: Timeline) -> tuple[Floats, Floats]:
    from obsval._io.cells import as_text, where
    from obsval._io.tables import find_column, read_table, to_numbers

    table = read_table(source, expected=("time", "weight"))
    heights = to_numbers(table, find_column(table, "weight"))
    listed: dict[float, float] = {}
    for position, text in enumerate(as_text(table[find_column(table, "time")]).to_pylist()):
        try:
            time = timeline.axis.parse_time(text.replace(",", "."))
            if not heights[position] >= 0 or listed.setdefault(time, heights[position]) != heights[position]:
                raise InputError("Give each time one weight, of 0 or more.")
        except InputError as error:
            raise InputError(f"{where(table, position)}: {error}") from error
    times = np.array(sorted(listed))
    return times, np.array([listed[time] for time in times])
