"""Charts along the period: the pilot's profile, the times that protocols read, and the correlation."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from obsval._model import Action, Floats, Grid, State, Thresholds, TimeAverage
from obsval._notation.measures import Measure
from obsval._notation.protocols import Timeline
from obsval._notation.unit_names import time_unit
from obsval._views.drawing import BLUE, GREY, INK, ORANGE, PALE, legend_above, per_cent, shorten

_CLOCK_STEPS = (1 / 60, 1 / 12, 0.25, 0.5, 1, 2, 3, 6, 12, 24, 48, 168, 336, 672)
_DENSE = 300  # times, above which a layer is stored as a picture
_MARKED = 16  # readings, above which lines through the profile would hide it
_PIXELS = 384


def mark_times(axis: Axis, timeline: Timeline, most: int = 8) -> None:
    """Label an axis with round times, as a person writes them."""
    grid = timeline.grid
    kind = timeline.axis.kind
    if kind != "clock":
        is_whole = kind == "number" and not (grid.times % 1).any()
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], integer=is_whole))
        title = Measure(time_unit(timeline.axis)).title("Time")
        axis.set_label_text("Share of the record's length" if kind == "relative" else title)
        return
    is_one_day = grid.length <= 24
    least = grid.length / (most if is_one_day else most - 1)
    step = next((step for step in _CLOCK_STEPS if step >= least), 168 * np.ceil(least / 168))
    ticks = step * np.arange(np.ceil(grid.start / step - 1e-9), np.floor(grid.end / step + 1e-9) + 1)
    if step >= 24 and timeline.axis.calendar:
        ticks = ticks[ticks < grid.end]
        axis.set_ticks(ticks, [timeline.axis.span_label(tick, tick + 24) for tick in ticks])
    elif step >= 24:
        axis.set_ticks(ticks, [f"{tick / 24:zg}d" for tick in ticks])
    else:
        axis.set_ticks(ticks, [timeline.axis.label(tick % 24 if is_one_day else tick) for tick in ticks])
    axis.set_label_text("Time of day" if is_one_day else "Time in the period")


def profile(axes: Axes, grid: Grid, readings: Floats, target: TimeAverage, signal: str) -> None:
    """How readings (m, p) are spread at each time; for a state, how common it is."""
    is_read = ~np.isnan(readings).all(axis=0)
    is_dense = grid.size > _DENSE
    line = {"color": INK, "linewidth": 1.2, "marker": "." if grid.size < 20 else "", "rasterized": is_dense}
    if isinstance(target, State):
        shares = np.full(grid.size, np.nan)
        shares[is_read] = np.nanmean(readings[:, is_read], axis=0)
        axes.fill_between(grid.times, shares, color=PALE, alpha=0.6, linewidth=0, rasterized=is_dense)
        axes.plot(grid.times, shares, **line)  # type: ignore[arg-type]
        axes.set(ylabel=f"Units in {shorten(' or '.join(target.states), 22)}", ylim=(0, None))
        axes.yaxis.set_major_formatter(per_cent)
        return
    levels = np.full((5, grid.size), np.nan)
    levels[:, is_read] = np.nanquantile(readings[:, is_read], [0.05, 0.25, 0.5, 0.75, 0.95], axis=0)
    axes.plot(grid.times, levels[2], label="Median", **line)  # type: ignore[arg-type]
    for low, colour, name, order in ((1, "#c3c9d2", "Middle 50%", 1), (0, "#e7eaee", "Middle 90%", 0.9)):
        band = levels[low], levels[4 - low]
        axes.fill_between(
            grid.times, *band, color=colour, lw=0, label=name, zorder=order, rasterized=is_dense
        )
    for step in target.steps if isinstance(target, Thresholds) else ():
        axes.axhline(step.level, color=ORANGE, linewidth=1, linestyle="--", label="Threshold")
    axes.set_ylabel(shorten(signal))


def mark_readings(axes: Axes, grid: Grid, actions: Sequence[Action]) -> None:
    """Draw a protocol through the profile."""
    points, windows = places(grid, actions if len(actions) <= _MARKED else ())
    for time in points:
        axes.axvline(time, color=BLUE, linewidth=1.3, label="Recommended readings")
    for start, end in windows:
        axes.axvspan(start, end, color=BLUE, alpha=0.22, linewidth=0, label="Recommended readings")
    legend_above(axes)


def schedule(axes: Axes, grid: Grid, protocols: Sequence[Sequence[Action]], chosen: int | None) -> None:
    """One row for each protocol: a dot for a point, and a bar for a window."""
    for row, actions in enumerate(protocols):
        points, windows = places(grid, actions)
        is_few = len(actions) <= _MARKED
        colour = BLUE if chosen in (row, None) else GREY
        size = 6.5 if is_few else 3
        axes.plot(
            points,
            [row] * len(points),
            "o",
            color=colour,
            ms=size,
            mec="white",
            mew=0.5 * is_few,
            clip_on=False,
        )
        bars = [(start, end - start) for start, end in windows]
        axes.broken_barh(bars, (row - 0.22, 0.44), color=colour, linewidth=0.6)
    axes.set_xlim(grid.start, grid.end)


def places(grid: Grid, actions: Sequence[Action]) -> tuple[list[float], list[tuple[float, float]]]:
    """The points and the windows. A window that passes the end of a cyclic period comes in two pieces."""
    points = []
    windows = []
    for action in actions:
        if action.end is not None and action.is_window:
            start, end = action.start, action.end
            if grid.cyclic:
                length = grid.length if end - start >= grid.length else (end - start) % grid.length
                start = grid.start + (start - grid.start) % grid.length
                end = start + length
                if end > grid.end + grid.tolerance:
                    windows.append((grid.start, end - grid.length))
            windows.append((max(start, grid.start), min(end, grid.end)))
        elif grid.binned:
            index = grid.nearest(action.start)
            windows.append((grid.edges[index], grid.edges[index + 1]))
        else:
            points.append(action.start)
    return points, windows


def correlation_map(axes: Axes, timeline: Timeline, correlation: Floats) -> None:
    """The first p coordinates, each as wide as its share of the period."""
    grid = timeline.grid
    pixels = grid.start + (np.arange(_PIXELS) + 0.5) * grid.length / _PIXELS
    shown = np.searchsorted(grid.edges[1:-1], pixels)
    image = axes.imshow(
        correlation[np.ix_(shown, shown)],
        cmap="RdBu_r",
        vmin=-1,
        vmax=1,
        extent=(grid.start, grid.end, grid.end, grid.start),
        interpolation="nearest",
    )
    for axis in (axes.xaxis, axes.yaxis):
        mark_times(axis, timeline, 5)
    bar = axes.inset_axes((1.04, 0, 0.04, 1))
    axes.figure.colorbar(image, cax=bar, label="Correlation", ticks=[-1, -0.5, 0, 0.5, 1])
