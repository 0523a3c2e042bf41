"""A comparison or a design as the methods paragraph of a paper."""

from collections.abc import Iterator

import numpy as np

from obsval._resampling.folds import FOLDS
from obsval._results.comparison import SEARCHED, Comparison, Design, OnModel, TargetScores
from obsval._results.evidence import OnPilot
from obsval._views import wording
from obsval._views.layout import listing, plural, r2
from obsval._views.pacing import total

_MOST_NAMED = 8
_PREDICTORS = {
    "auto": "a predictor that was derived from this model and calibrated on the pilot's true values",
    "bayes": "its conditional mean under this model",
    "linear": "the best linear predictor",
    "ridge": "ridge regression",
    "plain": "its own formula, with nothing fitted",
}
_SEARCHES = {
    "forward": "forward selection",
    "swap": "forward selection followed by exchanges",
    "exact": "an exact search where that was possible, and otherwise by exchanges",
}
_CONSTRAINTS = {
    "allow": "lay within {}",
    "forbid": "avoided {}",
    "include": "included {}",
    "min_gap": "were at least {} apart",
    "count": "met the counts {}",
    "slide": "kept the pattern {}",
    "candidates": "were among those of {}",
}


def paragraph(result: Comparison, model: str = "", readings: str = "") -> str:
    """The data, the target, the model, the search, the validation and the result.

    `model` and `readings` replace the usual words for the model with its validation, and for the recommended times.
    """
    parts = [
        *_data(result),
        _target(result),
        model or _model(result),
        *(_search(result) if isinstance(result, Design) else [_compared(result)]),
        "" if model else _validation(result),
        _chosen(result, readings),
        *(_outcome(result, target) for target in result.targets),
    ]
    return " ".join(filter(None, parts))


def _data(result: Comparison) -> Iterator[str]:
    pilot = result.basis.overview
    if pilot is None:
        yield "No data were used."
        return
    cohort = pilot.cohort
    channels = result.timeline.grid.channels
    name = listing(channels.signals) if channels.signals else cohort.layout.value or cohort.signal
    signal = "the signal" if name == "value" else name
    unit = pilot.unit if len(channels.signals) < 2 and pilot.unit not in signal else ""
    signal += f" (in {unit})" if unit else ""
    if channels.places:
        signal += f" at {plural(len(channels.places), 'place')}"
    if channels.alongside:
        signal += f", with {listing(channels.alongside)} alongside"
    each = f", each of one {cohort.layout.period}," if (cohort.layout.period or "").isalpha() else ""
    subjects = len(set(cohort.subjects))
    grid = result.timeline.grid
    source = f"from {plural(subjects, 'subject')}" if subjects > 1 else "from one series"
    sampled = (
        "as episodes" if cohort.summary.step is None else f"at a usual interval of {cohort.summary.step}"
    )
    if cohort.is_irregular or (
        not grid.is_view and grid.size > 2 and np.ptp(np.diff(grid.times)) > 1e3 * grid.tolerance
    ):
        sampled = "at uneven intervals"
    yield (
        f"The pilot data were {plural(len(cohort.names), 'record')}{each} {source}. They held {signal}"
        f", recorded {sampled}."
    )
    if cohort.left_out:
        reasons = sorted({one.reason for one in cohort.left_out})
        why = f" ({'; '.join(reasons)})" if len(reasons) < 3 else ", for the reasons that the report lists"
        yield f"A further {len(cohort.left_out):,} had been excluded{why}."


def _target(result: Comparison) -> str:
    pilot = result.on_pilot
    each = [
        one.words
        + ("" if result.basis.overview is None else f", which averaged {one.measure.amount(one.target_mean)}")
        for one in result.targets
    ]
    sentence = f"The target was {each[0]}" if len(each) == 1 else f"The targets were {'; '.join(each)}"
    is_computed = pilot is not None and pilot.overview.cohort.outcome is None
    return f"{sentence}. True values came from each whole record." if is_computed else f"{sentence}."


def _model(result: Comparison) -> str:
    study = result.basis
    options = result.options
    times = plural(result.timeline.grid.size, "time")
    if isinstance(study, OnModel):
        best = {"linear": "best linear", "plain": "plain"}.get(options.predictor, "best")
        return (
            f"The signal was taken to follow the Gaussian model {study.name}, on {times}. A protocol's value was the "
            f"R² of the {best} predictor of the target from its readings.{_noise(options.noise or 0)}"
        )
    covariance = (
        "a plug-in estimate of the covariance"
        if options.estimator == "plug-in"
        else "a regularised covariance"
    )
    if result.timeline.grid.size == 1:
        law = f"The readings were modelled as jointly Gaussian, with {covariance}."
    elif study.overview.shown.is_of_states:
        law = f"The indicator of the state was modelled on {times} by its mean at each time and {covariance}."
    else:
        law = f"The signal was modelled on {times} as a Gaussian process with a mean for each time and {covariance}"
        law += (
            "." if options.estimator == "plug-in" else ", after a power transform where that fitted better."
        )
    kinds = {one.kind for one in study.fitted.first.estimate.predictor.components}
    if "dependent" in kinds:
        regression = (
            f"a regression on the time and on the present and recent values of "
            f"{listing(result.timeline.grid.channels.alongside)}, with a residual that was correlated in time."
        )
        is_alone = kinds == {"dependent"}
        law = f"The signal was modelled on {times} by" if is_alone else f"{law} That was averaged with"
        law += f" {regression}"
    covariates = [one.name for one in study.fitted.covariates]
    known = f" and from {listing(covariates)}" if covariates else ""
    return (
        f"{law} The target was estimated from the readings{known} by {_PREDICTORS[options.predictor]}."
        f"{_noise(study.noise)}"
    )


def _noise(variance: float) -> str:
    return f" A reading was taken to have an error variance of {variance:.4g}." if variance else ""


def _compared(result: Comparison) -> str:
    names = [one.name for one in result.protocols]
    if len(names) == 1:
        return f"The protocol {names[0]} was evaluated."
    if len(names) > _MOST_NAMED:
        return f"In all, {len(names)} protocols were compared."
    return f"The protocols {listing(names)} were compared."


def _search(result: Design) -> Iterator[str]:
    search = result.search
    options = search.options
    aim = "R²" if options.criterion == "target" else f"{options.criterion} criterion"
    aim += " on average over the targets" if result.targets[1:] else ""
    size = plural(len(result[SEARCHED].actions), "reading")
    if result.reach is not None:
        size += ", the fewest that met the goal,"
    elif search.budget is not None:
        size += f" within a budget of {search.budget:g}"
    how = f"for the best {aim} under the model, by {_SEARCHES[options.search]}"
    rules = [
        words.format(", ".join(map(str, given)) if isinstance(given, list | tuple) else given)
        for name, words in _CONSTRAINTS.items()
        if (given := getattr(search.constraints, name))
    ]
    if (pace := result[result.recommended].pace) is not None:
        yield (
            f"The protocol {result.recommended} took a reading each time the running sum of {pace.signal} had grown by "
            "a fixed amount, which was learned from the pilot's records."
        )
        if rules:
            yield f"Its readings {listing(rules)}, and one that fell due at another time waited."
        others = [one.name for one in result.protocols if one.name not in (SEARCHED, result.recommended)]
        rivals = [*others, f"a protocol of {size} at fixed times that were chosen {how}"]
        yield f"It was compared with {listing(rivals)}."
        return
    yield f"A protocol of {size} was chosen {how}."
    if rules:
        yield f"Its readings {listing(rules)}."
    if result.proven_optimal:
        yield "It was proven optimal under the model."
    if templates := [one.name for one in result.protocols if one.name != SEARCHED]:
        yield f"It was compared with {listing(templates)}."


def _validation(result: Comparison) -> str:
    study = result.on_pilot
    if study is None:
        return "" if result.basis.overview is None else "No protocol could be replayed on the data."
    refitted = (
        "The model, the search and the predictor"
        if isinstance(result, Design)
        else "The model and the predictor"
    )
    repeats = {1: "", 2: ", repeated twice"}.get(len(study.folds), f", repeated {len(study.folds)} times")
    verdicts = (
        " Differences between protocols were tested with Holm's correction." if result.differences else ""
    )
    return (
        f"Performance was assessed by {FOLDS}-fold cross-validation{repeats}, with folds of {_folds(study)}. "
        f"{refitted} saw only the training records of each fold. R² was pooled over the held-out records, with the "
        f"same weight for each {'subject' if result.options.weighting == 'subject' else 'record'}, and its 95% "
        f"confidence interval (CI) came from a jackknife over {'blocks of dates' if study.by_date else 'subjects'}, "
        f"widened for refitting.{verdicts}"
    )


def _folds(study: OnPilot) -> str:
    if study.is_crossed:
        return "consecutive dates, crossed with folds of subjects"
    return "consecutive dates" if study.by_date else "whole subjects"


def _chosen(result: Comparison, readings: str) -> str:
    chosen = result[result.recommended]
    if chosen.pace is not None:
        every = total(chosen.pace.every, chosen.pace, result.basis.fitted.setup.known_units)
        return (
            f"The protocol {chosen.name} was recommended, with a reading each time the running sum of "
            f"{chosen.pace.signal} had grown by {every}, and {chosen.pace.average:.1f} readings "
            "on average."
        )
    if chosen.starts > 1:
        return f"The protocol {chosen.name} was recommended, at any start."
    name = "The searched protocol" if chosen.name == SEARCHED else f"The protocol {chosen.name}"
    return f"{name} was recommended, with readings at {readings or _times(result)}."


def _times(result: Comparison) -> str:
    """All of them, or a rule that gives them."""
    chosen = result[result.recommended]
    axis = result.timeline.axis
    unit = wording.times_unit(result) + (" (month-day)" if axis.calendar == "year" else "")
    steps = np.diff([one.start for one in chosen.actions])
    is_plain = not any(one.is_window or one.place or one.repeats > 1 for one in chosen.actions)
    if len(steps) >= _MOST_NAMED and is_plain and np.ptp(steps) <= result.timeline.grid.tolerance:
        ends = f"{chosen.labels[0]} to {chosen.labels[-1]}{unit}"
        return f"{len(chosen.labels)} equally spaced times from {ends}, {axis.duration_label(steps[0])} apart"
    return listing(chosen.labels) + unit


def _outcome(result: Comparison, target: TargetScores) -> str:
    chosen = target.named(result.recommended)
    opening = f"For {target.target}, its" if result.targets[1:] else "Its"
    if target.is_certain and chosen.detection is not None:
        return f"{opening} readings showed the event in {wording.rate(chosen.detection)} records."
    scores = target.expected
    measure = target.measure
    if scores is None:
        sentence = f"{opening} R² under the model was {wording.model_value(chosen)}"
        if (plain := chosen.plain_error) is not None:
            ends = " to ".join(measure.number(end, plain.rmse) for end in (plain.low, plain.high))
            sentence += f", and the plain average's RMSE was {measure.difference(plain.rmse)} (range {ends})"
        return f"{sentence}."
    sentence = f"{opening} held-out R² was {r2(scores.r2)} (95% CI {r2(scores.low)} to {r2(scores.high)})"
    if (decision := scores.decision) is not None:
        wrong = decision.wrong_if_decided
        sentence += (
            f". At a certainty of {decision.certainty:.0%} it decided {1 - decision.undecided.share:.0%}"
        )
        if wrong is None:
            return f"{sentence} of the records."
        return (
            f"{sentence} of the records, and {wrong.share:.1%} of those wrongly (95% CI {wrong.low:.1%} to "
            f"{wrong.high:.1%})."
        )
    of_truth = " of the true value" if target.is_relative else ""
    return (
        f"{sentence}, with a root mean squared error of {wording.error_size(scores, target)}{of_truth} and 95% limits "
        f"of agreement of {wording.limits(scores, measure, in_words=True)}."
    )
