"""A paced protocol in one unit of the pilot."""

import numpy as np
from matplotlib.figure import Figure

from obsval._model.dimensions import KnownUnits
from obsval._notation.protocols import Timeline
from obsval._results.pacing import Pacing
from obsval._views.charts.time import mark_times
from obsval._views.drawing import BLUE, INK, PALE, Canvas, shorten


def example(pace: Pacing, timeline: Timeline, known: KnownUnits) -> Figure:
    """Above, the signal that sets the pace. Below, its running sum, with a line at each total that is due a reading."""
    times = timeline.grid.times
    running = np.nancumsum(pace.example_values)
    unit = f" ({known.signals[pace.signal]})" if known.signals.get(pace.signal) else ""
    canvas = Canvas(3.6)
    top, bottom = canvas.subplots(2, sharex=True)
    for axes, values in ((top, pace.example_values), (bottom, running)):
        axes.plot(times, values, color=INK, linewidth=1.1)
        axes.plot(
            times[pace.example_readings], values[pace.example_readings], "o", color=BLUE, ms=6, mec="white"
        )
        axes.set_ylim(0, None)
        axes.yaxis.set_major_formatter("{x:,.10g}")
    bottom.grid(visible=False)
    totals = np.arange(pace.every / 2, running[-1], pace.every)
    bottom.hlines(totals, timeline.grid.start, timeline.grid.end, color=PALE, linewidth=0.6, zorder=0)
    bottom.set(xlim=(timeline.grid.start, timeline.grid.end), ylabel=f"Running sum{unit}")
    top.set_ylabel(shorten(pace.signal) + unit * (unit not in pace.signal))
    mark_times(bottom.xaxis, timeline)
    return canvas
