"""The figures of a horizon beyond the pilot."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from obsval._views.drawing import BLUE, GREY, INK, ORANGE, Canvas, legend_above, per_cent
from obsval._views.horizon_words import LAYOUTS, HorizonWords

_SHOWN_DAYS = 28  # at least


def errors(words: HorizonWords) -> Figure:
    outlook = words.basis.outlook
    advised = len(words.chosen.actions) if words.is_daily else 0
    shown = min(max(_SHOWN_DAYS, 2 * advised), len(outlook.independent_rmse))
    days = np.arange(1, shown + 1)
    canvas = Canvas(3.0)
    axes = canvas.subplots()
    first, middle, spread = outlook.layouts
    for one, colour in ((first, ORANGE), (spread, BLUE)):
        axes.fill_between(
            days, one.rmse.low[:shown], one.rmse.high[:shown], color=colour, alpha=0.15, linewidth=0
        )
        axes.plot(days, one.rmse.best[:shown], color=colour, label=LAYOUTS[one.layout])
    axes.plot(days, middle.rmse.best[:shown], color=ORANGE, linestyle=":", label=LAYOUTS[middle.layout])
    axes.plot(days, outlook.independent_rmse[:shown], color=GREY, linestyle="--", label="Spearman–Brown")
    axes.set(
        xlabel=f"{words.noun.capitalize()}s that are read",
        ylabel=words.result.first.measure.error_title("Error"),
        xlim=(1, shown),
        ylim=(0, None),
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if words.result.is_share:
        axes.yaxis.set_major_formatter(per_cent)
    axes.grid(axis="y")
    legend_above(axes)
    return canvas


def correlation(words: HorizonWords) -> Figure:
    basis = words.basis
    best, low, high = (one[1:] for one in basis.outlook.correlation)
    observed = basis.outlook.observed_correlation[1 : basis.days]
    lags = np.arange(1, basis.days)
    canvas = Canvas(2.7)
    axes = canvas.subplots()
    if basis.pilot_days < basis.days:
        axes.axvspan(
            basis.pilot_days - 0.5, basis.days, color="#f0f1f3", linewidth=0, label="Beyond the pilot"
        )
    axes.fill_between(lags, low, high, color=BLUE, alpha=0.18, linewidth=0, label="Range")
    axes.plot(lags, best, color=BLUE, label="Best estimate")
    axes.plot(lags[: len(observed)], observed, "o", color=INK, markersize=3, label="In the pilot")
    lowest = min(0.0, float(low.min()), float(np.nanmin(observed)))
    axes.set(
        xlabel=f"{words.noun.capitalize()}s apart",
        ylabel="Correlation",
        xlim=(0, basis.days),
        ylim=(lowest, 1),
    )
    legend_above(axes)
    return canvas
