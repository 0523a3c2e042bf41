"""A trial's size as a figure and a page."""

from matplotlib.figure import Figure

from obsval._results.trial_size import TrialSize
from obsval._views.drawing import BLUE, GREY, Canvas, name_rows, styled
from obsval._views.page import Page, Plot, Section
from obsval._views.trial_size import advice, assumption, meaning, sizes


@styled()
def figure(result: TrialSize) -> Figure:
    names = [one.name for one in result.protocols]
    colours = [BLUE if name == result.cheapest else GREY for name in names]
    canvas = Canvas(0.9 + 0.3 * len(names))
    subjects, costs = canvas.subplots(1, 2, sharey=True)
    subjects.barh(
        range(len(names)), [one.subjects_per_arm or 0 for one in result.protocols], 0.5, color=colours
    )
    costs.barh(range(len(names)), [one.cost or 0 for one in result.protocols], 0.5, color=colours)
    subjects.set_xlabel("Subjects per arm")
    costs.set_xlabel("Cost of both arms")
    name_rows(subjects, names, names.index(result.cheapest))
    return canvas


def page(result: TrialSize) -> Page:
    plot = Plot("Subjects and cost", lambda: figure(result), "Blue is the cheapest protocol.")
    return Page(
        title="More subjects, or more readings of each?",
        answer=[advice(result), meaning(result), assumption(result)],
        sections=[Section("What each protocol needs", [plot, sizes(result)])],
        methods=(
            "The source's units stood for the control arm, and the same units under the assumed change for the treated "
            "arm. Each protocol was replayed on both, which gave the difference in its plain estimate, and that "
            "estimate's variance after any covariates. The sizes are the least at which Student's test has the power, "
            "by the noncentral t distribution."
        ),
    )
