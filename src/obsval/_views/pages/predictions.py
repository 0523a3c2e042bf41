"""Predictions as a figure and a page."""

import numpy as np
from matplotlib.figure import Figure

from obsval._results.predictions import Predictions
from obsval._views.drawing import BLUE, ORANGE, Canvas, legend_above, name_rows, per_cent, styled
from obsval._views.layout import plural
from obsval._views.page import Page, Plot, Section
from obsval._views.pages import equation
from obsval._views.predictions import cells, decided, expected, heading
from obsval._views.tables import Table

_NAMED = 30  # units
_LISTED = 1000


@styled()
def figure(result: Predictions) -> Figure:
    estimates, lows, highs = np.array([(one.estimate, one.low, one.high) for one in result.predictions]).T
    count = len(estimates)
    places = np.arange(len(estimates))
    canvas = Canvas(0.9 + 0.22 * count if count <= _NAMED else 3)
    axes = canvas.subplots()
    certainty = result.certainty if result.fitted.first.is_yes_or_no else None
    if certainty is not None:
        band = axes.axvspan if count <= _NAMED else axes.axhspan
        band(1 - certainty, certainty, color=ORANGE, alpha=0.12, linewidth=0, label="Measure more")
    if count <= _NAMED:
        if certainty is None:
            axes.hlines(places, lows, highs, color=BLUE, alpha=0.4, linewidth=3, label="95% interval")
        axes.plot(estimates, places, "o", color=BLUE, markersize=5, label="Estimate")
        name_rows(axes, [one.unit for one in result.predictions])
    else:
        order = np.argsort(estimates, kind="stable")
        ends = lows[order], highs[order]
        if certainty is None:
            axes.vlines(places + 1, *ends, color="#b5cbe4", label="95% interval", rasterized=True)
        axes.plot(places + 1, estimates[order], ".", color=BLUE, ms=3, label="Estimate", rasterized=True)
        axes.set_xlabel("Units, in the order of their estimates")
    values = axes.xaxis if count <= _NAMED else axes.yaxis
    values.set_label_text(
        result.fitted.measure(result.fitted.first).title("Estimate")
        if certainty is None
        else "Probability of yes"
    )
    if result.fitted.first.estimate.is_share:
        values.set_major_formatter(per_cent)
    legend_above(axes)
    return canvas


def page(result: Predictions) -> Page:
    header, rows = cells(result)
    estimates = [one.estimate for one in result.predictions]
    lowest, highest = rows[int(np.nanargmin(estimates))], rows[int(np.nanargmax(estimates))]
    caption = "For units like the pilot's, about 19 intervals in 20 hold the true value."
    after = result.fitted.measure(result.fitted.first).after
    summary = ""
    if result.fitted.first.is_yes_or_no:
        caption = "A unit inside the shaded band is not decided."
    elif len(rows) == 1:
        summary = (
            f"For {lowest[0]} the estimate is {after(lowest[1])}, with a 95% interval of {after(lowest[2])}."
        )
    else:
        count = int(np.isfinite(estimates).sum())
        summary = f"The estimates for {plural(count, 'unit')} run from {lowest[1]} to {after(highest[1])}."
    note = f"The first {_LISTED:,} of {len(rows):,}; `to_csv()` writes all." if len(rows) > _LISTED else ""
    table = Table("", header, rows[:_LISTED], note)
    is_short = len(rows) <= _NAMED
    plot = Plot("Each unit's estimate", lambda: figure(result), caption)
    return Page(
        title="Estimates for new units",
        answer=[*filter(None, [summary]), *decided(result), " ".join([heading(result), *expected(result)])],
        sections=[Section("The estimates", [plot, table if is_short else None])],
        details=[equation.section(result.fitted), Section("Each unit", [None if is_short else table])],
        methods=(
            "The protocol's predictor was applied as it was saved, with no further fitting. The intervals "
            "come from its errors when it was made, and are wider for a unit that missed a reading."
        ),
    )
