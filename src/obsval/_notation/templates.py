"""The protocols that people ask for by name."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from obsval._errors import InputError
from obsval._model import Action, Grid, block_indices, even_indices, turns
from obsval._notation.numbers import parse_count
from obsval._notation.times import TimeAxis


def window_from(grid: Grid, start: float, width: float) -> Action:
    """The window of that width which begins with the first time of the grid from `start` on.

    It begins at the edge of that time's bin, or at the time itself where the period starts with a sample.
    """
    first = min(int(np.searchsorted(grid.times, start - grid.tolerance)), grid.size - 1)
    lead = min(grid.times[0] - grid.start, grid.times[first] - grid.edges[first])
    begin = float(grid.times[first] - (lead if width > lead + 2 * grid.tolerance else width / 2))
    return Action(begin, begin + width)


def fits(grid: Grid, window: Action) -> bool:
    """Whether the whole window lies in the period. The last sample stands for one step."""
    end = grid.start + (grid.times[-1] - grid.times[0]) * grid.size / max(grid.size - 1, 1)
    return (window.end or 0.0) <= max(end, grid.end) + grid.tolerance


def count_of_times(text: str, where: str, grid: Grid) -> int:
    return _within_grid(parse_count(text, where), where, grid)


def _within_grid(count: int, where: str, grid: Grid) -> int:
    if count > grid.size:
        raise InputError(
            f"{where[0].upper()}{where[1:]} asks for {count} readings, but there are only {grid.size} times. "
            "Ask for fewer, or use a finer `grid=`."
        )
    return count


def _length(text: str, where: str, grid: Grid, axis: TimeAxis) -> float:
    length = axis.parse_duration(text)
    if not grid.tolerance < length <= grid.length + grid.tolerance:
        raise InputError(
            f'"{text}" in {where} must be above 0 and no longer than the period, '
            f"which lasts {axis.duration_label(grid.length)}."
        )
    return length


def _even(text: str, where: str, grid: Grid, axis: TimeAxis) -> list[Action]:
    """even:4, the centres of 4 equal parts."""
    return [grid.point(index) for index in even_indices(count_of_times(text, where, grid), grid.size)]


def _spread(text: str, where: str, grid: Grid, axis: TimeAxis) -> list[Action]:
    """spread:4, even spacing that is spread over the places too."""
    places = grid.channels.places
    count = parse_count(text, where)
    if not 0 < count <= grid.size * len(places):
        raise InputError(
            f"{where[0].upper()}{where[1:]} needs a source with places, and no more readings than they have."
        )
    pairs = zip(even_indices(count, grid.size), turns(count, len(places)), strict=True)
    return [replace(grid.point(index), place=places[turn]) for index, turn in pairs]


def _block(text: str, where: str, grid: Grid, axis: TimeAxis) -> list[Action]:
    """block:4, four adjacent readings in the centre; block:2h, as many as last 2 hours."""
    if text.lstrip("+-").isdigit():
        count = count_of_times(text, where, grid)
    else:
        count = max(1, round(_length(text, where, grid, axis) * grid.size / grid.length))
    return [grid.point(index) for index in block_indices(count, grid.size)]


def _windows(text: str, where: str, grid: Grid, axis: TimeAxis) -> list[Action]:
    """windows:4x15min, four evenly spread averages over 15 minutes."""
    number, times, length = text.lower().replace("×", "x").partition("x")
    if not times:
        raise InputError(f"Give {where} a count and a length, like windows:4x15min.")
    count = count_of_times(number, where, grid)
    width = _length(length, where, grid, axis)
    if count * width > grid.length + grid.tolerance:
        raise InputError(f"The windows of {where} would overlap. Ask for fewer or shorter ones.")
    centres = grid.start + (np.arange(count) + 0.5) * grid.length / count
    return [window_from(grid, centre - width / 2, width) for centre in centres]


def _every(text: str, where: str, grid: Grid, axis: TimeAxis) -> list[Action]:
    """every:6h, a reading every 6 hours from the first time; every:3d:1d, the average of one day in 3."""
    interval, has_length, length = text.partition(":")
    step = _length(interval, where, grid, axis)
    count = math.floor((grid.times[-1] - grid.times[0] + grid.tolerance) / step) + 1
    starts = grid.times[0] + step * np.arange(_within_grid(count, where, grid))
    if not has_length:
        return [grid.point(grid.nearest(start)) for start in starts]
    width = _length(length, where, grid, axis)
    if width > step + grid.tolerance:
        raise InputError(f"The windows of {where} would overlap. Put the interval first, like every:3d:1d.")
    windows = [window_from(grid, start, width) for start in starts]
    return [window for window in windows if fits(grid, window)]


TEMPLATES: dict[str, Callable[[str, str, Grid, TimeAxis], list[Action]]] = {
    "even": _even,
    "spread": _spread,
    "block": _block,
    "windows": _windows,
    "every": _every,
}
