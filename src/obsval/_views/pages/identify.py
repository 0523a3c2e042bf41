"""The two witnesses and the range, as a figure."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from obsval._model import split_covariance
from obsval._results.identification import Identification, Range
from obsval._views.drawing import Canvas, styled
from obsval._views.identify import choice_caveats, choice_sentences, named_ranges, range_cells, sentences
from obsval._views.layout import plural
from obsval._views.page import Page, Plot, Section
from obsval._views.tables import Table

_BLUE = "#1f5fa8"
_GREY = "#b8bec6"
_ORANGE = "#d9730d"


@styled()
def figure(result: Identification) -> Figure:
    rows = named_ranges(result)
    height = 1.3 + 0.35 * len(rows)
    canvas = Canvas(height + 3.6 * bool(result.witnesses), 8)
    if not result.witnesses:
        _draw_ranges(canvas.subplots(), result, rows)
        return canvas
    places = canvas.add_gridspec(2, 1, height_ratios=[3.6, height])
    top = canvas.add_subfigure(places[0])
    bottom = canvas.add_subfigure(places[1])
    panels = top.subplots(1, 2, sharey=True)
    for axes, witness, end in zip(panels, result.witnesses, ("Lowest", "Highest"), strict=True):
        image = axes.imshow(split_covariance(witness.covariance)[0], cmap="RdBu_r", vmin=-1, vmax=1)
        axes.set_title(f"{end} value found: {witness.value:.3f}", fontsize=10)
        ticks = np.unique(np.linspace(0, len(result.times) - 1, 4).round().astype(int))
        labels = [result.timeline.axis.label(time) for time in result.times[ticks]]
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


_ANSWERS = {
    "identified": "Under the stated assumptions, enough data of this kind determine what {} is worth.",
    "not identified": "These data cannot determine what {} is worth, however many units they hold.",
    "undetermined": "It is not settled whether these data determine what {} is worth.",
    "contradicted": "No model fits both these data and the assumption, so nothing follows about {}.",
}


def page(result: Identification) -> Page:
    source = "a model" if result.units is None else plural(result.units, "unit")
    caption = "Both ends of the attained range fit the data, and no value outside the proven range does."
    if result.units is not None:
        caption = "Plan on the 95% interval: the ranges at the fit leave out sampling error."
    if result.witnesses:
        caption += f" Above are the witnesses for {result.name}: the models at the two ends of its range."
    return Page(
        title="What the data say about a protocol that was never run",
        subtitle=(
            f"Data: {result.data_words}, from {source}, on {plural(len(result.times), 'time')}. "
            f"Target: {result.target_words}. Assuming: {result.assume}."
        ),
        answer=[
            _ANSWERS[result.verdict].format(result.name),
            *(" ".join(sentences(result, alternative)) for alternative in result.alternatives),
        ],
        sections=[
            Section(
                "The range of values",
                [
                    Table("", *range_cells("Alternative", named_ranges(result))),
                    Plot("The range", lambda: figure(result), caption),
                ],
            ),
            Section(
                "Which alternative to choose",
                [*choice_sentences(result.choice), *choice_caveats(result)] if result.choice else [],
            ),
            Section("What was assumed", result.assumptions),
        ],
        methods=(
            f"A protocol's {result.quantity} is the R² with which its readings predict the target. It is identified "
            "if it is the same under every model that fits the data and the assumption. The ends that are "
            "attained belong to two such models, the witnesses; no such model lies outside the proven range."
        ),
    )
