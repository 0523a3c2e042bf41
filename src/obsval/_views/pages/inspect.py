"""What was understood of a source, as a figure and a page."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from obsval._data.overview import Overview
from obsval._results.inspection import Inspection
from obsval._views.charts import time
from obsval._views.drawing import BLUE, Canvas, legend_above, per_cent, styled
from obsval._views.inspect import facts_with_target
from obsval._views.layout import plural
from obsval._views.page import Facts, Page, Plot, Section
from obsval._views.tables import Table

_LISTED = 30


@styled()
def figure(result: Inspection) -> Figure:
    pilot = result.overview
    readings = pilot.profile
    grid = pilot.timeline.grid
    canvas = Canvas(3.8)
    top, bottom = canvas.subplots(2, sharex=True, height_ratios=[3, 1])
    time.profile(top, grid, readings, pilot.shown.g, pilot.signal_title)
    legend_above(top)
    bottom.stairs((~np.isnan(readings)).mean(axis=0), grid.edges, baseline=None, color=BLUE, linewidth=1.2)
    bottom.set(xlim=(grid.start, grid.end), ylim=(0, 1.08), ylabel="Units read")
    bottom.yaxis.set_major_formatter(per_cent)
    time.mark_times(bottom.xaxis, pilot.timeline)
    return canvas


def _histogram(result: Inspection) -> Figure:
    assert result.targets is not None
    canvas = Canvas(2.2)
    axes = canvas.subplots()
    # Targets that differ only by rounding error cannot be cut into bins.
    axes.hist(result.targets.astype(np.float32).astype(float), bins=20, color=BLUE, edgecolor="white")
    axes.set(xlabel=result.overview.measure.title("Target"), ylabel="Units")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return canvas


def left_out(pilot: Overview) -> Section:
    title = "Data that were left out"
    count = len(pilot.cohort.left_out)
    if not count:
        return Section(title, ["No unit was left out."])
    note = f"The first {_LISTED} of {count:,}; `to_dict()` lists all." if count > _LISTED else ""
    return Section(
        title,
        [
            f"{count:,} of {plural(count + len(pilot.cohort.names), 'unit')} had to be left out.",
            Table("", ["Unit", "Why"], [list(one) for one in pilot.cohort.left_out[:_LISTED]], note),
        ],
    )


def page(result: Inspection) -> Page:
    pilot = result.overview
    units = plural(len(pilot.cohort.names), "unit")
    subjects = plural(len(set(pilot.cohort.subjects)), "subject")
    caption = "Above, the readings at each time. Below, the share of units that have a reading there."
    plots = [Plot("The profile", lambda: figure(result), caption)]
    if result.target is not None:
        what = "the outcome" if pilot.cohort.layout.outcome else pilot.shown.words
        plots.append(Plot("The target", lambda: _histogram(result), f"How {what} varies between units."))
    return Page(
        title="How the data were read",
        answer=[
            f"The source holds {units} of {subjects}, on {plural(pilot.timeline.grid.size, 'time')}.",
            f"{len(pilot.cohort.left_out):,} more had to be left out." if pilot.cohort.left_out else "",
        ],
        sections=[Section("What was understood", [Facts(facts_with_target(result)), *plots])],
        details=[left_out(pilot)],
        methods="Each sample stands for one step of time. A unit's coverage is its observed share of the period.",
    )
