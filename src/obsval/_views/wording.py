"""The sentences and number formats that the text and the report of a comparison share."""

import math

from obsval._procedure.contest import SEARCHED
from obsval._results.comparison import Comparison, Design, HeldOut, OnModel
from obsval._views.layout import plural

_LISTED = 8


def r2(value: float) -> str:
    """Three decimals, unless they would round a high value up to 1."""
    return f"{value:.4f}" if 0.9995 <= value < 0.99995 else f"{value:z.3f}"


def r2_interval(scores: HeldOut) -> str:
    return f"{r2(scores.r2)} ({r2(scores.low)} to {r2(scores.high)})"


def amount(value: float, is_share: bool, scale: float | None = None) -> str:
    """A target or an error: a share in per cent, anything else to three digits of `scale`."""
    if is_share:
        return f"{100 * value:z.{1 if abs(scale or value) >= 0.005 else 2}f}%"
    size = abs(scale or value) or 1.0
    return f"{value:z,.{max(0, 2 - math.floor(math.log10(size)))}f}" if 1e-5 < size < 1e12 else f"{value:.3g}"


def listing(items: tuple[str, ...] | list[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def short_listing(labels: tuple[str, ...], most: int = _LISTED) -> str:
    return ", ".join(labels if len(labels) <= most else (*labels[: most - 2], "…", labels[-1]))


def source_sentence(result: Comparison) -> str:
    study, times = result.basis, plural(result.timeline.grid.size, "time")
    if isinstance(study, OnModel):
        return f"Model: {study.model.name}, on {times}. Target: {result.target_words}."
    pilot = study.overview
    subjects = (
        "" if result.subjects == result.units else f" of {plural(len(set(pilot.cohort.subjects)), 'subject')}"
    )
    reasons = sorted({one.reason for one in pilot.cohort.left_out})
    why = "; ".join(reasons) if len(reasons) < 3 else f"such as {': '.join(pilot.cohort.left_out[0])}"
    left_out = f"{len(pilot.cohort.left_out):,} left out ({why})" if reasons else "none left out"
    noise = study.pilot_noise
    return (
        f"Pilot: {plural(len(pilot.cohort.names), 'unit')}{subjects}, on {times}; {left_out}. "
        + (f"Its readings have an error variance of {noise:.4g}. " if noise else "")
        + f"Target: {result.target_words}, on average {amount(result.target_mean, result.is_share)}."
    )


def method_sentence(result: Comparison) -> str:
    meaning = "R² is the share of the target's variation between units that the readings predict."
    study = result.on_pilot
    if study is None:
        return f"{meaning} These values hold only as far as the model does."
    folds = "runs of dates" if study.by_date else "whole subjects"
    return (
        f"{meaning} Held-out figures come from {folds} that were left out of all fitting and searching; the "
        "model value is a ceiling under the fitted model. The error is the RMSE"
        + (", in percentage points." if result.is_share else ", in the data's units.")
    )


def advice(result: Comparison) -> str:
    """What to do, and how sure that is."""
    chosen = result[result.recommended]
    when = f"{plural(len(chosen.labels), 'reading')}, at {listing(chosen.labels)}"
    name = "the searched protocol" if chosen.name == SEARCHED else chosen.name
    if all(one.held_out is not None and one.held_out.low <= 0 for one in result.protocols):
        sentences = [
            "Do not rely on these readings yet: this pilot does not show that they predict the target.",
            f"If you must choose, use {name}: {when}.",
        ]
    else:
        sentences = [f"Use {name}: take {when}.", _about_times(result)]
    if len(result.protocols) > 1:
        sentences += [f"It is recommended because {result.recommendation.reason}.", _resolved(result)]
    return " ".join(filter(None, [*sentences, _expectation(result)]))


def _about_times(result: Comparison) -> str:
    timeline, layout = (
        result.timeline,
        None if result.on_pilot is None else result.on_pilot.overview.cohort.layout,
    )
    if layout is None or timeline.axis.kind != "clock":
        return ""
    week = "Times count from Monday, so 1d+ is Tuesday. " if (layout.period or "").lower() == "week" else ""
    if layout.grid is None or timeline.grid.binned:
        return week.strip()
    half = timeline.axis.duration_label(timeline.grid.length / timeline.grid.size / 2)
    return f"{week}These are the middles of bins: a reading within {half} counts."


def _expectation(result: Comparison) -> str:
    chosen, choosing = result[result.recommended], result.recommendation.held_out
    if chosen.held_out is None or choosing is None:
        return f"Under the model its R² is {r2(chosen.model_value)}."
    scores = min(chosen.held_out, choosing, key=lambda one: one.r2)
    error = amount(scores.rmse, result.is_share).replace("%", " percentage points")
    sentence = f"On new units, expect an R² of {r2_interval(scores)} and an error of about {error}."
    if r2(scores.r2) == r2(chosen.held_out.r2):
        return sentence
    return f"{sentence} That is below its score in the table, because parts of the pilot would have chosen otherwise."


def _resolved(result: Comparison) -> str:
    if result.on_pilot is None:
        return ""
    chosen = result[result.recommended]
    beaten = {d.b for d in result.differences if d.a == chosen.name and d.distinguishable}
    rivals = [one.name for one in result.protocols if set(one.actions) != set(chosen.actions)]
    if undecided := [name for name in rivals if name not in beaten]:
        return f"This pilot cannot tell it from {listing(undecided)}; pilot-size says what that would take."
    return f"Its lead over {listing(rivals)} is beyond chance." if rivals else ""


def search_sentence(result: Design) -> str:
    model = "the model" if result.on_pilot is None else "the fitted model"
    if result.proven_optimal:
        return f"The searched protocol is proven to be the best under {model}."
    if result.upper_bound is not None:
        return (
            f"The search is not proven optimal; under {model}, no protocol exceeds {r2(result.upper_bound)}."
        )
    return ""


def reach_sentence(result: Design) -> str:
    reach = result.reach
    if reach is None:
        return ""
    sentence = f"An R² of {reach.goal:g} takes {plural(reach.readings, 'reading')}."
    if reach.surely == reach.readings:
        return sentence
    surely = f"more than {result.curve[-1].readings}" if reach.surely is None else str(reach.surely)
    return f"{sentence} For its whole 95% interval to reach {reach.goal:g}, it takes {surely}."
