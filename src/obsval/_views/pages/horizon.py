"""A comparison or a design over a horizon beyond the pilot, as a figure and a page."""

from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure

from obsval._results.comparison import Comparison
from obsval._views import methods, wording
from obsval._views.charts import comparison, horizon
from obsval._views.drawing import styled
from obsval._views.horizon_words import HorizonWords
from obsval._views.page import Page, Plot, Section, lead_first
from obsval._views.sheet import sheet

_METHODS = (
    "The variogram of the daily mean was estimated at the pilot's lags. It was modelled as a sum of positive "
    "components: a level for each unit, a new departure each day, a departure that fades, a slow drift, and a weekly "
    "pattern. Their variances add up to the variance over units. The best estimate is the middle of the posterior "
    "over these variances and their time scales. A range holds 93% of draws from it, of which at least 40% have a "
    "drift, joined with the sampling error of the variance. Times of day keep the pilot's own means and covariances. "
    "No protocol could be replayed on the data."
)


@styled()
def figure(result: Comparison) -> Figure:
    return horizon.errors(HorizonWords(result))


def page(result: Comparison) -> Page:
    words = HorizonWords(result)
    noun = words.noun
    horizon_length = words.days(words.basis.days)
    advice, assumption = words.answer()
    errors = Plot(
        f"Error against {noun}s",
        partial(horizon.errors, words),
        f"The RMSE of the plain average. A band is the range that the pilot leaves. Spearman–Brown takes {noun}s as "
        "independent, and so gives one figure however they are laid out.",
    )
    correlation = Plot(
        "Correlation against lag",
        partial(horizon.correlation, words),
        f"The correlation between two {noun}s of one unit. Dots are the pilot's own. In the grey part the pilot has no "
        "pair, and the band shows what it leaves open.",
    )
    return Page(
        title=f"How many {noun}s it takes to estimate {wording.targets_words(result)} over {horizon_length}",
        subtitle=words.source(),
        answer=[*lead_first(advice), assumption],
        sections=[
            Section("What each protocol is worth", [words.protocols()._replace(title="")]),
            Section(f"How many {noun}s, and which", [errors, words.layouts(), words.weekend()]),
            Section("What the pilot cannot see", [correlation]),
        ],
        details=_details(words),
        methods=methods.paragraph(result, _METHODS, words.readings(words.chosen, len(words.chosen.labels))),
        sheet=partial(sheet, result, words.day_labels(words.chosen), f" over {horizon_length}"),
    )


def _details(words: HorizonWords) -> Iterator[Section]:
    caption = "A dot is a reading, and a bar a window. Blue is the recommended protocol."
    yield Section(
        "The readings",
        [Plot("The times that each protocol reads", partial(comparison.times, words.result), caption)],
    )
    yield Section("The figures in detail", list(words.further_tables()))
