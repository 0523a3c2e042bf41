"""The ROC curve and the calibration plot of a yes or no."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from obsval._resampling.agreement import DecisionScores
from obsval._views.drawing import BLUE, GREY, ORANGE, Canvas, legend_above, per_cent

TITLE = "The ROC curve and the calibration plot"
CAPTION = (
    "On the left, a curve nearer the top left corner tells yes from no better. On the right, units are grouped by "
    "their probability, and each bar is a 95% interval. Where a bar crosses the diagonal, the probabilities can be "
    "taken at face value."
)


def both(scores: DecisionScores) -> Figure:
    canvas = Canvas(3.4)
    for axes, draw in zip(canvas.subplots(1, 2), (_roc, _calibration), strict=True):
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.9)
        draw(axes, scores)
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
        axes.xaxis.set_major_formatter(per_cent)
        axes.yaxis.set_major_formatter(per_cent)
        legend_above(axes)
    return canvas


def _roc(axes: Axes, scores: DecisionScores) -> None:
    axes.set(xlabel="Noes called yes (1 − specificity)", ylabel="Yeses called yes (sensitivity)")
    if scores.roc is None or scores.sensitivity is None or scores.specificity is None:
        return
    axes.plot(*scores.roc, color=BLUE, label=f"ROC curve, area {scores.roc_auc:.3f}")
    half = (1 - scores.specificity.share, scores.sensitivity.share)
    axes.plot(*half, "o", color=ORANGE, markersize=5, label="At one half")


def _calibration(axes: Axes, scores: DecisionScores) -> None:
    chances, shares, lows, highs = np.transpose(
        [(chance, yeses.share, yeses.low, yeses.high) for chance, yeses in scores.calibration]
    )
    axes.vlines(chances, lows, highs, color=BLUE, alpha=0.4, linewidth=3)
    axes.plot(chances, shares, "o", color=BLUE, markersize=5, label="Units of like probability")
    axes.set(xlabel="Probability of yes", ylabel="Share that are truly yes")
