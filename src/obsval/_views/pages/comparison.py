"""A comparison or a design as a figure and a page."""

from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure

from obsval._results.comparison import Comparison, Design
from obsval._views import decisions, methods, published, timing, wording
from obsval._views.charts import comparison as charts
from obsval._views.charts import decisions as decision_charts
from obsval._views.charts import pacing
from obsval._views.drawing import styled
from obsval._views.page import Block, Facts, Page, Plot, Section, lead_first
from obsval._views.pages import equation
from obsval._views.sheet import sheet
from obsval._views.tables import Table, tables

_NOT_LINEAR = (
    "The predictor is not linear, so it has no short equation. To apply it, write it with `save()` and "
    "give that file to predict."
)


@styled()
def figure(result: Comparison) -> Figure:
    return charts.overview(result)


def page(result: Comparison) -> Page:
    protocols, *others = tables(result)
    paragraphs = [*published.answers(result), wording.advice(result), *decisions.answers(result)]
    answer = [*lead_first(paragraphs[0]), *paragraphs[1:]]
    worth: list[Block] = [
        Plot("The R² of each protocol", partial(charts.values, result), "Further right is better."),
        protocols._replace(title="", note=wording.method_sentence(result)),
    ]
    worth.append(decisions.about_cutoff(result))
    if isinstance(result, Design):
        answer.append(wording.reach_sentence(result))
        worth.append(wording.search_sentence(result))
    name = "value" if result.on_pilot is None else result.on_pilot.overview.cohort.signal
    signal = "" if name == "value" else f" {name}"
    grid = result.timeline.grid
    asked = "When" if not grid.channels.places else "Where and when" if grid.size > 1 else "Where"
    return Page(
        title=f"{asked} to measure{signal}, to estimate {wording.targets_words(result)}",
        subtitle=wording.source_sentence(result),
        answer=answer,
        sections=[
            Section("The readings", [_places(result), _paced(result), _times(result)]),
            Section("What each protocol is worth", worth),
            Section("How well the readings decide", list(_decided(result))),
        ],
        details=_details(result, others),
        methods=methods.paragraph(result),
        sheet=partial(sheet, result),
    )


def _details(result: Comparison, others: list[Table]) -> Iterator[Section]:
    yield Section("What more readings would bring", [_budget(result)])
    yield Section("How close the estimates come", [_errors(result)])
    if result[result.recommended].starts == 1:
        can_be_linear = result.options.predictor != "linear" and not result.timeline.grid.channels.alongside
        advice = " For an equation, pass `predictor='linear'`." if can_be_linear else ""
        yield equation.section(result.basis.fitted, _NOT_LINEAR + advice)
    yield Section("The figures in detail", others)
    timings = [block for one in result.protocols if one.timing for block in timing.blocks(one.timing)]
    yield Section("Early, late and missed readings", timings)
    yield Section("Which times move together", [_correlation(result)])
    yield from _pilot(result)


def _places(result: Comparison) -> Plot | None:
    if not result.timeline.grid.channels.places:
        return None
    return Plot(
        "Places against time",
        partial(charts.places, result),
        "Where and when the recommended protocol reads.",
    )


def _paced(result: Comparison) -> Plot | None:
    """The recommended protocol if it is paced, and else the first that is."""
    paced = [one for one in (result[result.recommended], *result.protocols) if one.pace is not None]
    if not paced or (pace := paced[0].pace) is None:
        return None
    caption = (
        f"This is where {paced[0].name} would have read in {pace.example}. A dot is a reading, and each pale line is "
        "a sum at which one falls due. Other units have other times, so the next chart shows none for it."
    )
    draw = partial(pacing.example, pace, result.timeline, result.basis.fitted.setup.known_units)
    return Plot("A paced protocol in one unit", draw, caption)


def _times(result: Comparison) -> Plot:
    study = result.on_pilot
    caption = "A dot is a reading, and a bar a window. Blue is the recommended protocol."
    if len(result.protocols) > charts.MOST_PROTOCOLS:
        caption += f" Only the best {charts.MOST_PROTOCOLS} protocols are drawn."
    if study is None:
        return Plot("The times that each protocol reads", partial(charts.times, result), caption)
    is_state = study.overview.shown.is_of_states
    shown = "The share of units in the state" if is_state else "The spread of the units' readings"
    caption = f"{shown} at each time, and below it what each protocol reads. {caption}"
    return Plot("The chosen times on the pilot's profile", partial(charts.times, result), caption)


def _budget(result: Comparison) -> Plot | None:
    if not isinstance(result, Design) or not result.search.curve:
        return None
    caption = "The model value of the protocol found for each number of readings."
    if result.search.is_thinned:
        caption = "The model value of the searched readings, thinned evenly. A new search may do better."
    if result.on_pilot is not None:
        caption += " Model values tend to flatter a search: plan on held-out scores."
        caption += " `reach=` gives those for other numbers too." if result.reach is None else ""
    return Plot("Value against budget", partial(charts.budget, result), caption)


def _decided(result: Comparison) -> Iterator[Plot]:
    for target in result.targets:
        for one in target.protocols:
            if one.name == result.recommended and one.decision is not None:
                caption = f"The protocol “{one.name}” decides {target.target}. {decision_charts.CAPTION}"
                yield Plot(decision_charts.TITLE, partial(decision_charts.both, one.decision), caption)


def _errors(result: Comparison) -> Plot | None:
    chosen = result[result.recommended]
    if chosen.held_out is None or chosen.decision is not None:
        return None
    caption = (
        f"Each dot is a unit, estimated under the protocol “{result.recommended}” without its own fold, in the "
        "first split. On the right is the Bland–Altman plot; its lines are from all splits."
    )
    return Plot("Estimates against true values", partial(charts.errors, result), caption)


def _correlation(result: Comparison) -> Plot:
    which = "assumed" if result.basis.overview is None else "fitted"
    caption = "Times that are strongly correlated say much the same, so one reading can stand for them all."
    return Plot(f"The {which} correlation between times", partial(charts.correlation, result), caption)


def _pilot(result: Comparison) -> list[Section]:
    if (pilot := result.basis.overview) is None:
        return []
    # These need pandas, which a model's report does without.
    from obsval._views.inspect import facts
    from obsval._views.pages.inspect import left_out

    return [Section("The pilot", [Facts(facts(pilot))]), left_out(pilot)]
