"""Held-out estimates against the truth."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from obsval._model import Floats
from obsval._notation.measures import Measure
from obsval._results.comparison import HeldOut
from obsval._views.drawing import BLUE, GREY, INK, ORANGE, Canvas, legend_above, per_cent, shorten

_DENSE = 250  # units, above which the dots are stored as a picture
_WIDE = (
    10  # the ratio of the highest value to the lowest, from which relative errors are drawn on a log scale
)


def both(targets: Floats, scores: HeldOut, measure: Measure) -> Figure:
    canvas = Canvas(3.2)
    left, right = canvas.subplots(1, 2)
    scale = 100 if measure.is_share else 1
    truth = scale * targets
    estimates = scale * scores.estimates[0]
    _against_truth(left, truth, estimates)
    _bland_altman(right, truth, estimates, scores, measure)
    unit = "%" if measure.is_share else measure.unit
    left.set(xlabel=_titled("True value", unit), ylabel=_titled("Estimate", unit))
    right.set_xlabel(_titled("Mean of estimate and true value", unit))
    if measure.is_relative and estimates.min() > 0 and truth.max() > _WIDE * truth.min():
        left.set(xscale="log", yscale="log")
        right.set_xscale("log")
        for axis in (left.xaxis, left.yaxis, right.xaxis):
            axis.set_major_locator(LogLocator(subs=(1, 3) if truth.max() < 1e3 * truth.min() else (1,)))
            axis.set_major_formatter("{x:,.10g}")
            axis.set_minor_formatter(NullFormatter())
    return canvas


def _titled(name: str, unit: str) -> str:
    """A long unit has a line of its own, since each plot has half the page's width."""
    space = " " if len(name + unit) < 40 else "\n"
    return f"{name}{space}({shorten(unit)})" if unit else name


def _against_truth(axes: Axes, truth: Floats, estimates: Floats) -> None:
    _dots(axes, truth, estimates)
    ends = [min(truth.min(), estimates.min()), max(truth.max(), estimates.max())]
    axes.plot(ends, ends, color=GREY, linewidth=0.9, label="Perfect agreement")
    legend_above(axes)


def _bland_altman(axes: Axes, truth: Floats, estimates: Floats, scores: HeldOut, measure: Measure) -> None:
    errors = estimates - truth
    if measure.is_relative and scores.relative_bias is not None and scores.relative_limits is not None:
        errors = errors / truth
        bias = scores.relative_bias
        limits = list(scores.relative_limits)
        axes.set_ylabel("(Estimate − true) / true")
        axes.yaxis.set_major_formatter(per_cent)
    else:
        scale = 100 if measure.is_share else 1
        bias = scale * scores.bias
        limits = [scale * limit for limit in scores.limits_of_agreement]
        axes.set_ylabel(_titled("Estimate − true", measure.difference_unit))
    _dots(axes, (truth + estimates) / 2, errors)
    axes.axhline(bias, color=INK, linewidth=0.9, label="Bias")
    for limit in limits:
        axes.axhline(limit, color=ORANGE, linewidth=1, linestyle="--", label="Limits of agreement")
    legend_above(axes)


def _dots(axes: Axes, across: Floats, up: Floats) -> None:
    is_dense = len(up) > _DENSE
    size, alpha = (2.5, 0.35) if is_dense else (4, 0.6)
    axes.plot(across, up, "o", color=BLUE, markersize=size, mew=0, alpha=alpha, rasterized=is_dense)
