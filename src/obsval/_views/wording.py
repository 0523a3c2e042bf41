"""The sentences and number formats that the text and the report of a comparison share."""

import math

from obsval._model import Channels
from obsval._notation.measures import Measure
from obsval._notation.unit_names import known_units
from obsval._results.comparison import (
    SEARCHED,
    Comparison,
    Design,
    HeldOut,
    OnModel,
    ProtocolScore,
    Rate,
    TargetScores,
)
from obsval._views import leads
from obsval._views.layout import listing, plural, r2, short_listing
from obsval._views.pacing import instruction

# An error is given with its upper limit if that is over a fifth higher.
_ROUGH_ERROR = math.log(1.2)
_SHORT = 1.1  # times the error that was asked for


def r2_interval(scores: HeldOut) -> str:
    return f"{r2(scores.r2)} ({r2(scores.low)} to {r2(scores.high)})"


def error(scores: HeldOut, target: TargetScores) -> str:
    """The RMSE for a cell; for a skewed target, as a share of the true value."""
    return target.measure.error_cell(scores.rmse, scores.relative_rmse)


def error_size(scores: HeldOut, target: TargetScores) -> str:
    """The same with its unit, for a sentence."""
    return target.measure.error(scores.rmse, scores.relative_rmse)


def limits(scores: HeldOut, measure: Measure, in_words: bool = False) -> str:
    """The limits of agreement, for a cell or for a sentence."""
    low, high = zip(scores.limits_of_agreement, scores.relative_limits or (None, None), strict=True)
    last = measure.error if in_words else measure.error_cell
    first = measure.error_cell(*low, scores.rmse)
    return f"{first.rstrip('%') if in_words and measure.is_share else first} to {last(*high, scores.rmse)}"


def rate(found: Rate) -> str:
    """Over several splits or starts, a count is an average."""
    return f"{found.share:.0%} ({found.low:.0%} to {found.high:.0%}), {round(found.found, 1):g} of {found.units:,}"


def targets_words(result: Comparison) -> str:
    return listing([one.words for one in result.targets])


def source_sentence(result: Comparison) -> str:
    study = result.basis
    times = plural(result.timeline.grid.size, "time")
    times += f" of {channels_words(channels)}" if (channels := result.timeline.grid.channels) else ""
    if study.overview is None:
        assert isinstance(study, OnModel)
        return f"Model: {study.name}, on {times}. Target: {targets_words(result)}."
    pilot = study.overview
    subjects = (
        "" if result.subjects == result.units else f" of {plural(len(set(pilot.cohort.subjects)), 'subject')}"
    )
    reasons = sorted({one.reason for one in pilot.cohort.left_out})
    why = "; ".join(reasons) if len(reasons) < 3 else f"such as {': '.join(pilot.cohort.left_out[0])}"
    left_out = f"{len(pilot.cohort.left_out):,} left out ({why})" if reasons else "none left out"
    sentences = [f"Pilot: {plural(len(pilot.cohort.names), 'unit')}{subjects}, on {times}; {left_out}."]
    if result.on_pilot and result.on_pilot.pilot_noise:
        sentences.append(f"Its readings have an error variance of {result.on_pilot.pilot_noise:.4g}.")
    basis = "" if result.on_pilot else " under the model"
    targets = [
        f"{one.words}, on average {one.measure.amount(one.target_mean)}{basis}" for one in result.targets
    ]
    sentences.append(f"{'Targets' if targets[1:] else 'Target'}: {'; '.join(targets)}.")
    return " ".join(sentences)


def method_sentence(result: Comparison) -> str:
    meaning = "R² is the share of the target's variation between units that the readings predict."
    study = result.on_pilot
    if result.first.is_certain:
        return "The model value is the share of units in which the event is seen, if it is as likely at other times."
    if study is None:
        return f"{meaning} These values hold only as far as the model does.{_about_values(result)}"
    folds = (
        "subjects and dates" if study.is_crossed else "runs of dates" if study.by_date else "whole subjects"
    )
    return (
        f"{meaning} Held-out figures come from {folds} that were left out of all fitting and searching; the "
        "model value is the R² if the fitted model were exact. The error is the RMSE, "
        f"{result.first.measure.error_words}.{_about_values(result)}"
    )


def _about_values(result: Comparison) -> str:
    said = ""
    if any(one.simulation_error for one in result.protocols):
        said += " Model values are simulated, and shown with their standard error."
    if any(one.starts > 1 for one in result.protocols):
        said += " A template is scored over all its starting positions; the table lists one."
    return said


def is_unreliable(result: Comparison) -> bool:
    return all(one.held_out is not None and one.held_out.low <= 0 for one in result.protocols)


def advice(result: Comparison) -> str:
    """What to do, and how sure that is."""
    chosen = result[result.recommended]
    when = f"{plural(len(chosen.labels), 'reading')}, at {listing(chosen.labels)}{times_unit(result)}"
    when = "at any start" if chosen.starts > 1 else when
    name = "the searched protocol" if chosen.name == SEARCHED else chosen.name
    when = when if chosen.pace is None else f"readings that follow {chosen.pace.signal}"
    if is_unreliable(result):
        sentences = [
            "Do not rely on these readings yet: this pilot does not show that they predict the target.",
            f"If you must choose, use {name}: {when}.",
        ]
    else:
        sentences = [
            f"Use {name}: take {'its readings ' if chosen.starts > 1 else ''}{when}.",
            _about_times(result),
        ]
    if chosen.pace is not None:
        sentences.append(instruction(chosen.pace, result.timeline, result.basis.fitted.setup.known_units))
    if len(result.protocols) > 1:
        sentences += [f"It is recommended because {result.recommendation.reason}.", *leads.sentences(result)]
    sentences += [_expectation(result, number) for number in range(len(result.targets))]
    sentences += [
        _about_baseline(result),
        _about_alongside(result),
        closed_places(result),
        plain_biases(result),
    ]
    return " ".join(filter(None, sentences))


def times_unit(result: Comparison) -> str:
    """What follows a list of times that are plain numbers."""
    pilot = result.basis.overview
    if pilot is None or result.timeline.axis.kind != "number" or result.timeline.grid.size == 1:
        return ""
    unit = known_units(pilot.cohort.layout, result.timeline).time
    if unit[:1].isdigit():
        return f" (in steps of {unit})"
    return f" {unit}".rstrip()


def _about_times(result: Comparison) -> str:
    timeline = result.timeline
    layout = None if result.on_pilot is None else result.on_pilot.overview.cohort.layout
    if layout is None or timeline.axis.kind != "clock":
        return ""
    chosen = result[result.recommended]
    if (
        layout.grid is None
        or timeline.grid.binned
        or chosen.starts > 1
        or all(one.is_window for one in chosen.actions)
    ):
        return ""
    half = timeline.axis.duration_label(timeline.grid.length / timeline.grid.size / 2)
    return f"These are the middles of bins: a reading within {half} counts."


def _about_baseline(result: Comparison) -> str:
    if (baseline := result.first.baseline) is None:
        return ""
    sentence = (
        f"With no reading at all, {listing(baseline.known)} alone would give an R² of {r2(baseline.held_out.r2)}, so "
        f"the readings add {r2(baseline.added)} ({r2(baseline.low)} to {r2(baseline.high)})."
    )
    if not baseline.is_clear:
        return f"{sentence} This pilot does not show that they are worth taking."
    if baseline.low > 0:
        return sentence
    return f"{sentence} The error without them, {error_size(baseline.held_out, result.first)}, is larger beyond chance."


def _about_alongside(result: Comparison) -> str:
    if (found := result.alongside) is None:
        return ""
    without, own = (
        f"an R² of {r2(one.r2)} and an error of {error_size(one, result.first)}"
        for one in (found.without, found.held_out)
    )
    return f"Without {listing(found.signals)} alongside, the same readings have {without}; with it, {own}."


def channels_words(channels: Channels) -> str:
    parts = [
        plural(len(channels.places), "place") + f" ({short_listing(channels.places)})"
        if channels.places
        else listing(channels.signals)
    ]
    return ", with ".join(
        parts + ([f"{listing(channels.alongside)} alongside"] if channels.alongside else [])
    )


def _expectation(result: Comparison, number: int) -> str:
    target = result.targets[number]
    chosen = target.named(result.recommended)
    which = f" for {target.target}" if result.targets[1:] else ""
    if target.is_certain and chosen.detection is not None:
        return f"{f'The event {target.target}' if which else 'It'} is seen in {rate(chosen.detection)} units."
    expected = target.expected
    if chosen.held_out is None or expected is None:
        return f"Under the model its R²{which} is {model_value(chosen)}."
    size = error_size(expected, target)
    promise = result.on_pilot.fitted.targets[number].promise if result.on_pilot else None
    if promise is not None and (uncertain := promise.relative or promise).mse_error > _ROUGH_ERROR:
        # The error's logarithm is half that of the squared error, so this is two standard errors above.
        most = uncertain.rmse * math.exp(uncertain.mse_error)
        size += (
            f", or possibly {f'{most:.1%}' if promise.relative else target.measure.number(most).rstrip('%')}"
        )
    opening = "Expect" if number else "On new units, expect"
    sentence = f"{opening} an R²{which} of {r2_interval(expected)} and an error of about {size}."
    if r2(expected.r2) == r2(chosen.held_out.r2) and expected.rmse <= 1.02 * chosen.held_out.rmse:
        return sentence
    return f"{sentence} That is worse than in the table, because {target.why_lower}."


def plain_bias(target: TargetScores, name: str = "") -> str:
    """`name` tells one of several targets."""
    found = target.plain_bias
    if found is None:
        return ""
    measure = target.measure
    size = abs(found.bias)
    low, high = sorted((abs(found.low), abs(found.high)))
    if target.is_relative:
        amount = f"{size:.0%}"
        ends = f"{low:.0%} to {high:.0%}"
    else:
        amount = measure.difference(size)
        ends = " to ".join(measure.number(end, size).rstrip("%") for end in (low, high))
    sentence = (
        f"Taken at face value, with nothing fitted, these readings put {name or 'the target'} {amount} too "
        f"{'high' if found.bias > 0 else 'low'} (95% interval {ends})"
    )
    if target.is_relative or target.is_share or size > 10 * target.target_mean:
        return f"{sentence}."
    return f"{sentence}, which is {size / target.target_mean:.0%} of its average."


def plain_biases(result: Comparison) -> str:
    sentences = [plain_bias(one, one.target if result.targets[1:] else "") for one in result.targets]
    if any(sentences) and result.options.predictor != "plain" and not result.equations:
        sentences.append("Use the fitted estimate, which allows for that.")
    return " ".join(filter(None, sentences))


def closed_places(result: Comparison) -> str:
    closed = sorted(result.closed_places, key=lambda one: one.r2)
    if not closed:
        return ""
    worst = closed[0]
    size = place_measure(result).error(worst.rmse, worst.relative_rmse)
    which = (
        f"Of the {len(closed)} places that are not read, the hardest to estimate is"
        if closed[1:]
        else "The place that is not read is"
    )
    return (
        f"{which} {worst.place}, whose own mean has a held-out R² of {r2(worst.r2)} and an error of {size}."
    )


def place_measure(result: Comparison) -> Measure:
    """Of a place's own mean."""
    pilot = result.basis.overview
    is_relative = all(one.relative_rmse is not None for one in result.closed_places)
    return Measure(pilot.unit if pilot else "", is_relative=is_relative)


def model_value(one: ProtocolScore) -> str:
    if one.model_interval is not None:
        return "{} ({} to {})".format(*map(r2, (one.model_value, *one.model_interval)))
    return r2(one.model_value) + (f" ± {one.simulation_error:.3f}" if one.simulation_error else "")


def search_sentence(result: Design) -> str:
    model = "the model" if result.on_pilot is None else "the fitted model"
    if result.proven_optimal and is_unreliable(result):
        return (
            "No other protocol has a higher model value. That shows only that the search was complete: the model itself "
            "is fitted to this pilot, and the held-out units do not bear it out."
        )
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
    readings = plural(reach.readings, "reading")
    following = result.recommendation.held_out
    if reach.measure == "r2":
        sentence = f"An R² of {reach.goal:g} takes {readings}."
        is_unsure = following is not None and 1 - following.r2 > _SHORT**2 * (1 - reach.goal)
    else:
        is_relative = reach.measure == "relative_rmse"
        goal = f"{100 * reach.goal:.3g}%" if is_relative else result.first.measure.difference(reach.goal)
        sentence = (
            f"A typical error (RMSE) of {goal} or less takes {readings}. Single units can be off by more."
        )
        is_unsure = (getattr(following, reach.measure, None) or 0) > _SHORT * reach.goal
    if is_unsure:
        sentence += " Parts of the pilot fall short with their own choice, so take that as a lower limit."
    if reach.measure != "r2" or reach.surely == reach.readings:
        return sentence
    surely = f"more than {result.search.curve[-1].readings}" if reach.surely is None else str(reach.surely)
    return f"{sentence} For its whole 95% interval to reach {reach.goal:g}, it takes {surely}."
