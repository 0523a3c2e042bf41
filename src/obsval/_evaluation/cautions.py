"""Warnings about how far a pilot's figures can be trusted."""

from collections.abc import Iterator, Sequence

import numpy as np

from obsval._calibration.sample import effective_size
from obsval._evaluation.study import Aim, Study
from obsval._model import Floats, Mean, State
from obsval._resampling.scores import Scorer
from obsval._results.comparison import Difference, ProtocolScore, TargetScores

_DISAGREEMENT = 0.05
_MANY_MISSED = 0.05
_FEW_CARRIERS = 6
_FEW_GROUPS = 20
# A unit decides a score if it has this share of the squared error, and this many times the others' usual one.
_DECIDING, _OUTLYING, _MOST_NAMED = 0.1, 25, 3
_NOTABLE = 0.02  # a change in R², or in an end of its interval
_FAR = 5  # times the range of the middle 98% of the readings


def cautions(
    study: Study, targets: Sequence[TargetScores], choice: int, leads: Sequence[Difference]
) -> Iterator[str]:
    """`leads` are the differences by which other protocols are ahead of the chosen one."""
    for lead in [lead for lead in leads if lead.distinguishable][:1]:
        yield (
            f"On held-out units {lead.a} does better than the recommended {lead.b}, beyond chance. The "
            "recommendation comes from the rule that the folds scored. To use the other, compare and save it alone."
        )
    yield from _about_gaps(study, [one for one in targets[0].protocols if one.held_out is not None])
    for aim, scores in zip(study.aims, targets, strict=True):
        yield from () if aim.is_certain else _about_units(study, aim)
        yield from _about_values(study, aim)
        yield from _about_readings(aim, scores.protocols)
        yield from (
            f"For {aim.target.name}: " * (len(targets) > 1) + note
            for note in _about_scores(aim, scores.protocols, choice)
        )


def influential(study: Study, aim: Aim, scorer: Scorer, estimates: Floats) -> list[str]:
    """Names the few units, if any, that decide a score: far more in error than the rest, and enough to move it."""
    losses = aim.sample.weights * ((estimates - aim.sample.targets) ** 2).mean(axis=0)
    order = np.argsort(-losses, kind="stable")
    for count in range(min(_MOST_NAMED, len(losses) // 10), 0, -1):
        worst, rest = order[:count], np.sort(order[count:])
        if losses[worst].min() > max(_OUTLYING * losses[rest].mean(), _DECIDING * losses.sum()) and np.ptp(
            aim.sample.targets[rest]
        ):
            break
    else:
        return []
    names = [study.pilot.units[at] for at in worst]
    both = np.array([scorer.r2(estimates), scorer.of(rest).r2(estimates[:, rest])])
    if np.ptp(both, axis=0).max() < _NOTABLE:
        return []
    before, after = ("{:.3f} ({:.3f} to {:.3f})".format(*one) for one in both)
    return [
        f"{losses[worst].sum() / losses.sum():.0%} of the squared error for {aim.target.name} comes from "
        f"{', '.join(names)}. Without {'it' if count == 1 else 'them'} the same estimates score an R² of {after}, "
        f"not {before}, and a search may choose otherwise. Nothing was dropped. If a record is faulty, as with a "
        f"stuck sensor, pass `leave_out={names[0]!r}`{' and so on' * (count > 1)}."
    ]


def _about_readings(aim: Aim, protocols: Sequence[ProtocolScore]) -> Iterator[str]:
    device, grid = aim.task.device, aim.task.device.grid
    widths = [end - start for one in protocols for start, end in map(grid.extent, one.actions) if end > start]
    is_linear = aim.target.form is not None and isinstance(aim.target.g, Mean)
    is_state = isinstance(aim.target.g, State)
    if (
        widths
        and max(widths) > 1.5 * grid.record_step
        and not (is_linear or is_state or device.keeps_records)
    ):
        yield (
            f"A window or a bin is read as its mean, which hides what {aim.target.name} depends on inside it. "
            "If the device records all the while, as a worn sensor does, pass `reading='record'`."
        )
    if widths and min(widths) < 0.5 * grid.record_step:
        yield (
            "A window is shorter than the time between the pilot's samples, so one sample stands for it. The scores "
            "are those of such a sample."
        )
    if any(device.is_quieter_than_pilot(protocol.actions) for protocol in protocols):
        yield (
            "Future readings are less noisy than the pilot's. The model values allow for that, but the "
            "held-out scores and the predictor describe the pilot's device."
        )


def _about_scores(aim: Aim, protocols: Sequence[ProtocolScore], choice: int) -> Iterator[str]:
    apart = [
        f"{protocol.name} ({protocol.model_value:.2f} against {scores.r2:.2f})"
        for protocol in protocols
        if (scores := protocol.held_out) is not None
        and abs(protocol.model_value - scores.r2) > _DISAGREEMENT
        and not scores.low <= protocol.model_value <= scores.high
    ]
    if apart:
        which = (
            "Plan on the lower figure." if aim.task.settings.pilot_noise else "Plan on the held-out figure."
        )
        yield f"The model value and the held-out R² disagree for {', '.join(apart)}. {which}"
    scores = protocols[choice].held_out
    if (
        scores is not None
        and scores.within_subject_r2 is not None
        and scores.within_subject_r2 < scores.r2 - 0.15
    ):
        yield (
            f"Much of the R² of {scores.r2:.2f} comes from telling subjects apart. For changes within one "
            f"subject it is {scores.within_subject_r2:.2f}."
        )


def _about_units(study: Study, aim: Aim) -> Iterator[str]:
    sample, pilot, by_date = aim.sample, study.pilot, study.independence.by_date
    groups = int(sample.groups.max()) + 1
    spread = np.bincount(
        sample.groups, sample.weights * (sample.targets - sample.shares @ sample.targets) ** 2
    )
    if not by_date and groups < _FEW_GROUPS:
        yield f"With only {groups} subjects, the scores and even their intervals are rough."
    elif not by_date and effective_size(spread) < _FEW_CARRIERS:
        yield (
            "Very few subjects carry most of the target's variation, so the scores and their intervals hang on "
            f"them. The most extreme unit is {pilot.units[np.abs(sample.targets - np.median(sample.targets)).argmax()]}."
        )
    if aim.target.scope.is_network and pilot.cohort.outcome is None:
        absent = np.any(
            [pilot.parts[name].cohort.coverage == 0 for name in pilot.timeline.grid.channels.places], axis=0
        )
        if absent.any():
            yield (
                f"In {absent.sum():,} of the units a place has no reading, and the target is of the other places. "
                "`min_coverage=1` leaves such units out."
            )
    incomplete = np.isnan(sample.covariates).any(axis=1).sum()
    if incomplete:
        yield f"A covariate is missing in {incomplete} of the units; the training units' average stands in for it."


def _about_values(study: Study, aim: Aim) -> Iterator[str]:
    timeline = study.pilot.timeline
    readings = study.pilot.readings(aim.target) if study.pilot.parts else aim.sample.values
    low, high = np.nanquantile(readings, [0.01, 0.99])
    beyond = np.abs(np.nan_to_num(readings - (low + high) / 2))
    unit, time = divmod(int(beyond.argmax()), beyond.shape[1])
    if beyond[unit, time] > _FAR * (high - low) > 0:
        yield (
            f"The reading {readings[unit, time]:g} of {study.pilot.units[unit]} at "
            f"{timeline.axis.label(timeline.grid.times[time])} is far from all others, and may sway the result. "
            f"If it is a code for no value, pass `missing={readings[unit, time]:g}`."
        )
    if aim.task.settings.pilot_noise and not (
        (aim.target.form and isinstance(aim.target.g, Mean)) or aim.task.settings.has_outcome
    ):
        yield (
            "The pilot's noise is part of each unit's recorded target, and for this target it does not average out. "
            "Held-out scores and estimates are for the target as the pilot's device would record it; only the model "
            "values are for the signal without noise."
        )


def _about_gaps(study: Study, protocols: Sequence[ProtocolScore]) -> Iterator[str]:
    sample, grid = study.first.sample, study.pilot.timeline.grid
    seen = (~np.isnan(sample.values)).astype(np.float32)
    if seen.all():
        return
    counted = study.first.target.scope.on_coordinates(grid.weights) > 0
    never = (seen.T @ seen == 0)[np.ix_(counted, counted)]
    if never.any():
        yield (
            f"{never.mean():.1%} of the pairs of times were never observed in the same unit. Their correlation, "
            "and so each model value, comes from an assumption: that they behave like other pairs as far apart."
        )
    missed = max((study.first.task.device.missed(sample, one.actions) for one in protocols), default=0)
    if missed > _MANY_MISSED:
        yield (
            f"The pilot lacks up to {missed:.0%} of a protocol's readings. Held-out scores use the readings "
            "that are there, so they understate a protocol that is followed in full."
        )
    coverage = float(study.pilot.cohort.coverage.mean())
    if coverage < 0.85 and study.pilot.cohort.outcome is None:
        yield (
            f"Units are observed for {coverage:.0%} of the time on average. Each target comes from the observed "
            "part alone, so the held-out scores are for that part; `outcome=` gives an exact target."
        )
