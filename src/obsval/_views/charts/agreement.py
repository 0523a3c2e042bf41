"""Held-out estimates against the truth."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from obsval._model import Floats
from obsval._results.comparison import HeldOut
from obsval._views.drawing import BLUE, GREY, INK, ORANGE, Canvas, legend_above

_DENSE = 250  # units, above which the dots are stored as a picture


def both(targets: Floats, scores: HeldOut, is_share: bool) -> Figure:
    canvas = Canvas(3.2)
    for axes, draw in zip(canvas.subplots(1, 2), (_against_truth, _bland_altman), strict=True):
        draw(axes, targets, scores, is_share)
    return canvas


def _against_truth(axes: Axes, targets: Floats, scores: HeldOut, is_share: bool) -> None:
    scale, unit = (100, " (%)") if is_share else (1, "")
    truth, estimates = scale * targets, scale * scores.estimates[0]
    _dots(axes, truth, estimates)
    ends = [min(truth.min(), estimates.min()), max(truth.max(), estimates.max())]
    axes.plot(ends, ends, color=GREY, linewidth=0.9, label="Perfect agreement")
    axes.set(xlabel=f"True value{unit}", ylabel=f"Estimate{unit}")
    legend_above(axes)


def _bland_altman(axes: Axes, targets: Floats, scores: HeldOut, is_share: bool) -> None:
    scale, unit, error_unit = (100, " (%)", " (percentage points)") if is_share else (1, "", "")
    truth, estimates = scale * targets, scale * scores.estimates[0]
    _dots(axes, (truth + estimates) / 2, estimates - truth)
    axes.axhline(scale * scores.bias, color=INK, linewidth=0.9, label="Bias")
    for limit in scores.limits_of_agreement:
        axes.axhline(scale * limit, color=ORANGE, linewidth=1, linestyle="--", label="Limits of agreement")
    axes.set(xlabel=f"Mean of estimate and true value{unit}", ylabel=f"Estimate − true{error_unit}")
    legend_above(axes)


def _dots(axes: Axes, across: Floats, up: Floats) -> None:
    is_dense = len(up) > _DENSE
    size, alpha = (2.5, 0.35) if is_dense else (4, 0.6)
    axes.plot(across, up, "o", color=BLUE, markersize=size, mew=0, alpha=alpha, rasterized=is_dense)
