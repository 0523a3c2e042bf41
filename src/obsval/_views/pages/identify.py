"""The two witnesses and the range, as a figure."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from obsval._model.objective import split_covariance
from obsval._studies.identify.result import Identification, Range

_BLUE, _GREY, _ORANGE = "#1f5fa8", "#b8bec6", "#d9730d"


def figure(result: Identification) -> Figure:
    rows: list[tuple[str, Range]] = [
        (f"{alternative.name}, {found.assume}" if alternative.ladder else alternative.name, found)
        for alternative in result.alternatives
        for found in alternative.ladder or (alternative,)
    ]
    height = 1.3 + 0.35 * len(rows)
    canvas = Figure(figsize=(8, height + 3.6 * bool(result.witnesses)), layout="constrained")
    if not result.witnesses:
        _draw_ranges(canvas.subplots(), result, rows)
        return canvas
    places = canvas.add_gridspec(2, 1, height_ratios=[3.6, height])
    top, bottom = canvas.add_subfigure(places[0]), canvas.add_subfigure(places[1])
    panels = top.subplots(1, 2, sharey=True)
    for axes, witness, end in zip(panels, result.witnesses, ("Lowest", "Highest"), strict=True):
        image = axes.imshow(split_covariance(witness.covariance)[0], cmap="RdBu_r", vmin=-1, vmax=1)
        axes.set_title(f"{end} value found: {witness.value:.3f}", fontsize=10)
        ticks = np.unique(np.linspace(0, len(result.times) - 1, 4).round().astype(int))
        labels = [result._timeline.axis.label(time) for time in result.times[ticks]]
        axes.set_xticks(ticks, labels)
        axes.set_yticks(ticks, labels)
    top.colorbar(image, ax=panels, label="Correlation")
    top.suptitle("Two models that fit the realised data equally well", fontsize=11)
    _draw_ranges(bottom.subplots(), result, rows)
    return canvas


def _draw_ranges(axes: Axes, result: Identification, rows: list[tuple[str, Range]]) -> None:
    at_fit = "" if result.units is None else " at fit"
    for place, (_, found) in enumerate(rows):
        if found.low is None or found.high is None:
            axes.text(0.5, place, found.verdict, ha="center", va="center")
            continue
        if found.interval:
            axes.plot(found.interval, [place] * 2, "|-", color=_ORANGE, markersize=12, label="95% interval")
        bounds = np.array([found.low_bound, found.high_bound])
        axes.plot(
            bounds, [place] * 2, color=_GREY, linewidth=9, solid_capstyle="butt", label=f"proven{at_fit}"
        )
        axes.plot(
            [found.low, found.high], [place] * 2, "o-", color=_BLUE, markersize=5, label=f"attained{at_fit}"
        )
    axes.set_yticks(range(len(rows)), [name[:40] for name, _ in rows], parse_math=False)
    axes.set(xlim=(-0.02, 1.02), ylim=(len(rows) - 0.5, -0.5), xlabel=f"{result.quantity.capitalize()} (R²)")
    axes.spines[["top", "right"]].set_visible(False)
    if keys := {str(line.get_label()): line for line in axes.get_lines()}:
        axes.legend(keys.values(), keys, ncols=3, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1))
