"""What the page needs to draw a pilot's profile: the curves, and the marks on the axis of time."""

import calendar
import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from obsval._app import internals

if TYPE_CHECKING:
    from obsval._data.overview import Overview
    from obsval._notation.protocols import Timeline

_MOST_POINTS = 400
_CURVES = 14
_MOST_TICKS = 9
_PROBES = 1000  # about one for each pixel
_CLOCK_STEPS = (1 / 60, 1 / 12, 0.25, 0.5, 1, 2, 3, 6, 12, 24, 48, 96, 168, 336, 720, 1440, 8760)  # hours


def profile(overview: "Overview") -> dict[str, Any]:
    """The units' 10th, 25th, 50th, 75th and 90th percentile at each time, and some of their own curves.

    For a state there is one line: the share of the units that are in it.
    """
    stride = math.ceil(overview.timeline.grid.size / _MOST_POINTS)
    readings = overview.profile[:, ::stride]
    is_state = overview.states is not None
    with warnings.catch_warnings(action="ignore"):  # of times that no unit has
        lines = (
            [np.nanmean(readings, axis=0)]
            if is_state
            else np.nanpercentile(readings, [10, 25, 50, 75, 90], axis=0)
        )
    return {
        "signal": f"Share of units in {' or '.join(getattr(overview.shown.g, 'states', ()))}"
        if is_state
        else overview.signal_title.replace(f"{overview.unit} ({overview.unit})", overview.unit),
        "is_state": is_state,
        "times": overview.timeline.grid.times[::stride].tolist(),
        "lines": _listed(lines),
        "curves": [] if is_state else _listed(readings[:: math.ceil(len(readings) / _CURVES)]),
    }


def _listed(rows: Any) -> list[list[float | None]]:
    return [[float(f"{value:.5g}") if math.isfinite(value) else None for value in row] for row in rows]


def axis(timeline: "Timeline") -> dict[str, Any]:
    grid = timeline.grid
    start = min(grid.start, grid.times[0])
    end = max(grid.end, grid.times[-1])
    if timeline.axis.daily_at is not None:  # a day's reading is drawn in its middle
        start = grid.times[0] - 12
        end = grid.times[-1] + 12
    ticks = [
        (float(time), label) for time, label in _ticks(timeline) if start <= time <= end + grid.tolerance
    ]
    return {"start": float(start), "end": float(end if end > start else start + 1), "ticks": ticks}


def closed(timeline: "Timeline", options: dict[str, Any], place: str | None) -> list[list[float]]:
    """The stretches in which nothing may be read. They end at the limits that were given, not at the grid's."""
    ends = axis(timeline)
    times = np.union1d(np.linspace(ends["start"], ends["end"], _PROBES), timeline.grid.times)
    is_closed = ~internals.admitted(timeline, options, times, place)
    turns = np.flatnonzero(np.diff(is_closed, prepend=False, append=False)).reshape(-1, 2)
    return [[float(times[first]), float(times[after - 1])] for first, after in turns]


def hints(timeline: "Timeline") -> dict[str, Any]:
    """For the examples under the controls: times spread over the period like a day's hours, and a short duration."""
    grid = timeline.grid
    clock = timeline.axis
    if clock.kind == "clock" and grid.length == 24:
        return {"times": None, "place": next(iter(grid.channels.places), None), "duration": None}
    twelfth = max(grid.length / 12, np.diff(grid.times).min() if grid.size > 1 else 0)
    if clock.kind == "clock":
        duration = clock.duration_label(next((one for one in _CLOCK_STEPS if one >= twelfth), twelfth))
    else:
        duration = clock.duration_label(float(f"{twelfth:.1g}"))
    return {
        "times": [clock.label(grid.times[hour * grid.size // 24]) for hour in range(24)],
        "place": next(iter(grid.channels.places), None),
        "duration": duration,
    }


def _ticks(timeline: "Timeline") -> list[tuple[float, str]]:
    grid = timeline.grid
    clock = timeline.axis
    if clock.kind != "clock":
        locator = MaxNLocator(_MOST_TICKS, steps=[1, 2, 5, 10], integer=bool((grid.times % 1 == 0).all()))
        return [(time, f"{time:g}") for time in locator.tick_values(grid.start, grid.end)]
    if clock.calendar == "year":
        return [(clock.parse_time(f"{month:02d}-01"), calendar.month_abbr[month]) for month in range(1, 13)]
    step = next(
        (step for step in _CLOCK_STEPS if grid.length / step <= _MOST_TICKS), grid.length / _MOST_TICKS
    )
    first = math.ceil(grid.start / step) * step
    times = np.arange(first, grid.end + grid.tolerance, step)
    if step < 24:
        return [(time, clock.label(time % 24)) for time in times]
    times = times[times < grid.end] + (clock.daily_at or 0.0)
    if clock.calendar is None:
        return [(time, f"{time // 24:.0f}d") for time in times]
    return [(time, clock.label(time).partition(" ")[0]) for time in times]
