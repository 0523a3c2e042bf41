"""Charts of R²: by protocol, and against the number of readings."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from obsval._results.comparison import CurvePoint, Design, HeldOut, ProtocolScore
from obsval._views.drawing import BLUE, GREY, INK, ORANGE, legend_above

_LOWEST = -1.0  # an interval may reach far below this, and then runs off the chart
_HELD_OUT = "Held-out R², with its 95% interval"


def by_protocol(axes: Axes, protocols: Sequence[ProtocolScore], chosen: int) -> None:
    """One row for each protocol."""
    for row, one in sorted(enumerate(protocols), key=lambda pair: pair[0] != chosen):
        colour = BLUE if row == chosen else GREY
        scores = one.held_out
        if scores is None:
            axes.barh(row, one.model_value, 0.5, color=colour)
            if one.model_interval is not None:
                axes.plot(
                    one.model_interval,
                    [row, row],
                    color=INK,
                    linewidth=1.2,
                    label="95% interval of the model value",
                )
            continue
        axes.plot([scores.low, scores.high], [row, row], color=colour, linewidth=2)
        axes.plot(scores.r2, row, "o-", color=colour, linewidth=2, label=_HELD_OUT)
        axes.plot(one.model_value, row, "|", color=ORANGE, ms=13, mew=1.6, label="Model value")
    scored = [one.held_out for one in protocols if one.held_out is not None]
    axes.set(xlim=(_floor(scored), 1.01), xlabel="R²" if scored else "Model value (R²)")
    axes.grid(axis="x")
    legend_above(axes)


def by_budget(axes: Axes, result: Design) -> None:
    """The curve of model values, and the held-out scores that there are."""
    curve = result.search.curve
    searched = result.protocols[-1]
    counts = [point.readings for point in curve]
    axes.plot(counts, [point.model_value for point in curve], ".-", color=ORANGE, label="Model value")
    asked = [CurvePoint(len(searched.actions), searched.model_value, searched.held_out)]
    points = asked if result.reach is None else curve
    scored = [(point.readings, point.held_out) for point in points if point.held_out is not None]
    for count, scores in scored:
        axes.plot([count, count], [scores.low, scores.high], color=BLUE, linewidth=2)
        axes.plot(count, scores.r2, "o-", color=BLUE, markersize=5, linewidth=2, label=_HELD_OUT)
    if result.reach is not None and result.reach.measure == "r2":
        axes.axhline(result.reach.goal, color=INK, linewidth=0.8, linestyle="--", label="Goal")
    axes.set(xlabel="Readings", ylabel="R²", ylim=(_floor([scores for _, scores in scored]), 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 4, 5, 10]))
    axes.grid(axis="y")
    legend_above(axes)


def _floor(scored: Sequence[HeldOut]) -> float:
    return max(_LOWEST, min([0.0, *(scores.low - 0.03 for scores in scored)]))
