"""The paper's figures, drawn from our runs, and a page of them."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from obsval._results.reproduction import Experiment, Panel, Reproduction
from obsval._views.drawing import BLUE, GREY, INK, ORANGE, Canvas, styled
from obsval._views.page import Page, Plot, Section
from obsval._views.reproduction import METHOD, panel_cells, row_cells, verdict
from obsval._views.tables import Table

# No two series share both a colour and a marker.
_LOOKS = tuple(zip((GREY, BLUE, ORANGE, INK) * 2, "so^DvP*X", strict=True))
_PANEL_HEIGHT = 2.5


def figure(result: Reproduction) -> Figure:
    return _draw([panel for experiment in result.experiments for panel in experiment.panels])


@styled()
def _draw(panels: Sequence[Panel]) -> Figure:
    canvas = Canvas(_PANEL_HEIGHT * len(panels))
    for axes, panel in zip(canvas.subplots(len(panels), squeeze=False)[:, 0], panels, strict=True):
        _draw_panel(axes, panel)
    return canvas


def _draw_panel(axes: Axes, panel: Panel) -> None:
    is_named = isinstance(panel.x[0], str)
    x = np.arange(len(panel.x)) if is_named else np.array(panel.x)
    shifts = np.linspace(-0.25, 0.25, len(panel.series)) * is_named
    for (name, values), shift, (colour, marker) in zip(panel.series.items(), shifts, cycle(_LOOKS)):
        look = {"color": colour, "marker": marker, "markersize": 4.5, "linewidth": 0 if is_named else 1}
        axes.plot(x + shift, values, label=name, **look)  # type: ignore[arg-type]
    if "y" in panel.log:
        axes.set_yscale("log", nonpositive="mask")
    if "x" in panel.log:
        axes.set_xscale("log")
    if is_named or "x" in panel.log:
        axes.set_xticks(x, panel_cells(panel)[0][1:])
        axes.xaxis.set_minor_locator(NullLocator())
    axes.set_title(panel.title, loc="left")
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
    axes.grid(axis="y")
    axes.legend(loc="center left", bbox_to_anchor=(1.01, 0.5))


def _section(experiment: Experiment) -> Section:
    plot = Plot(f"The {experiment.name} experiment, from this run", partial(_draw, experiment.panels))
    return Section(experiment.name, [Table("", *row_cells(experiment)), *experiment.notes, plot])


def page(result: Reproduction) -> Page:
    numbers = [
        Table(f"{panel.title} ({panel.y_label})", *panel_cells(panel))
        for experiment in result.experiments
        for panel in experiment.panels
    ]
    return Page(
        title="The paper, reproduced",
        answer=verdict(result),
        sections=[_section(experiment) for experiment in result.experiments],
        details=[Section("The numbers behind the figures", numbers)],
        methods=METHOD,
    )
