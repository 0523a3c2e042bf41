"""A check as a figure and a page."""

from matplotlib.figure import Figure

from obsval._results.check import Check
from obsval._views.charts import agreement, decisions
from obsval._views.check import decided, figures, heading, measure, verdict
from obsval._views.drawing import styled
from obsval._views.page import Page, Plot, Section, lead_first
from obsval._views.pages import equation


@styled()
def figure(result: Check) -> Figure:
    if result.decision is not None:
        return decisions.both(result.decision)
    return agreement.both(result.first.truths, result.held_out, measure(result, result.first))


def page(result: Check) -> Page:
    title = "Estimates against true values"
    caption = "Each dot is a new unit. On the right is the Bland–Altman plot."
    if result.decision is not None:
        title = decisions.TITLE
        caption = decisions.CAPTION
    return Page(
        title="Whether the saved protocol holds here",
        subtitle=heading(result),
        answer=[*lead_first(verdict(result)), *decided(result)],
        sections=[
            Section(
                "How close the estimates come",
                [*figures(result), Plot(title, lambda: figure(result), caption)],
            )
        ],
        details=[equation.section(result.protocol)],
        methods=(
            "The saved predictor was applied to the protocol's readings of each new unit, and set against the target "
            "from its whole record. Bias, squared error and coverage were tested over independent subjects or runs of "
            "dates, allowing for the pilot's own sampling error, with Holm's correction at 5%."
        ),
    )
