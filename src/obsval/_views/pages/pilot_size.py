"""A pilot's size as a figure and a page."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from obsval._resampling.folds import MIN_UNITS
from obsval._results.pilot_size import POWER, PilotSize
from obsval._views.drawing import BLUE, GREY, INK, ORANGE, Canvas, legend_above, styled
from obsval._views.page import Page, Plot, Section
from obsval._views.pilot_size import advice, meaning
from obsval._views.tables import Table


def _sizes(result: PilotSize) -> list[int]:
    """The present and the needed size, and half and twice the needed one."""
    needed = result.subjects_needed
    return sorted({result.subjects_now or needed, max(needed // 2, MIN_UNITS), needed, 2 * needed})


@styled()
def figure(result: PilotSize) -> Figure:
    sizes = _sizes(result)
    needed = result.subjects_needed
    now = result.subjects_now
    counts = np.unique(np.geomspace(sizes[0], sizes[-1], 80).round())
    canvas = Canvas(3)
    axes = canvas.subplots()
    axes.plot(counts, [result.resolution_at(int(count)) for count in counts], color=GREY)
    axes.axhline(result.resolution, color=INK, linewidth=0.8, linestyle="--", label="The gap to resolve")
    if now is not None:
        axes.plot(now, result.resolution_at(now), "s", color=ORANGE, label=f"This pilot: {now:,}")
    axes.plot(needed, result.resolution_at(needed), "o", color=BLUE, label=f"Needed: {needed:,}")
    if sizes[-1] > 20 * sizes[0]:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if sizes[-1] < 1000 * sizes[0] else (1,)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.set(xlabel=f"{result.noun.capitalize()}s", ylabel="Smallest gap in R² resolved", ylim=(0, None))
    axes.grid(axis="y")
    legend_above(axes)
    return canvas


def page(result: PilotSize) -> Page:
    rows = [[f"{size:,}", f"{result.resolution_at(size):.3g}"] for size in _sizes(result)]
    caption = f"To halve the gap takes about four times as many {result.noun}s."
    source = "units simulated from the model" if result.subjects_now is None else "the pilot"
    return Page(
        title="How large a pilot is needed",
        answer=[advice(result), meaning(result)],
        sections=[
            Section(
                "What each size resolves",
                [
                    Plot("The gap against the pilot's size", lambda: figure(result), caption),
                    Table("", [f"{result.noun.capitalize()}s", "Gap in R² resolved"], rows),
                ],
            )
        ],
        methods=(
            f"The better of some simple and random protocols were scored on held-out units of {source}. The standard "
            "error of the difference between two of them was taken from the noisier pairs, and scaled by the "
            f"square root of the size, for a two-sided test at 5% with a power of {POWER:.0%}."
        ),
    )
