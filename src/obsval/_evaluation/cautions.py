"""Warnings about how far a pilot's figures can be trusted."""

from collections.abc import Iterator, Sequence

import numpy as np

from obsval._calibration.sample import effective_size
from obsval._evaluation.study import Study
from obsval._model import Mean
from obsval._resampling.folds import FOLDS
from obsval._results.comparison import Difference, ProtocolScore

_DISAGREEMENT = 0.05
_MANY_MISSED = 0.05
_FEW_CARRIERS = 6
_FEW_GROUPS = 20
_FAR = 5  # times the range of the middle 98% of the readings


def cautions(
    study: Study, protocols: Sequence[ProtocolScore], choice: int, leads: Sequence[Difference]
) -> Iterator[str]:
    """`leads` are the differences by which other protocols are ahead of the chosen one."""
    for lead in [lead for lead in leads if lead.distinguishable][:1]:
        yield (
            f"On held-out units {lead.a} does better than the recommended {lead.b}, beyond chance. The "
            "recommendation comes from the rule that the folds scored. To use the other, compare and save it alone."
        )
    yield from _about_units(study)
    yield from _about_values(study)
    yield from _about_gaps(study, protocols)
    if any(study.device.is_quieter_than_pilot(protocol.actions) for protocol in protocols):
        yield (
            "Future readings are less noisy than the pilot's. The model values allow for that, but the "
            "held-out scores and the predictor describe the pilot's device."
        )
    apart = [
        f"{protocol.name} ({protocol.model_value:.2f} against {scores.r2:.2f})"
        for protocol in protocols
        if (scores := protocol.held_out) is not None
        and abs(protocol.model_value - scores.r2) > _DISAGREEMENT
        and not scores.low <= protocol.model_value <= scores.high
    ]
    if apart:
        which = "Plan on the lower figure." if study.settings.pilot_noise else "Plan on the held-out figure."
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


def _about_units(study: Study) -> Iterator[str]:
    sample, pilot, subjects = study.sample, study.pilot, int(study.subjects.max()) + 1
    spread = np.bincount(
        sample.groups, sample.weights * (sample.targets - sample.shares @ sample.targets) ** 2
    )
    if not study.by_date and study.groups < _FEW_GROUPS:
        yield f"With only {study.groups} subjects, the scores and even their intervals are rough."
    elif not study.by_date and effective_size(spread) < _FEW_CARRIERS:
        yield (
            "Very few subjects carry most of the target's variation, so the scores and their intervals hang on "
            f"them. The most extreme unit is {pilot.units[np.abs(sample.targets - np.median(sample.targets)).argmax()]}."
        )
    dates = (
        len(np.unique(pilot.cohort.dates)) if pilot.cohort.is_dated and pilot.cohort.dates is not None else 0
    )
    if study.by_date and subjects > 1 and not pilot.cohort.is_one_series:
        yield f"Folds are runs of dates, so the scores are for new dates of these {subjects} series, not for new series."
    elif dates >= FOLDS and len(pilot.units) > 0.8 * subjects * dates and subjects > 1:
        yield (
            "The series share their dates. If the date links them, as it does one city's stations, "
            "pass `folds_by='date'`."
        )
    incomplete = np.isnan(sample.covariates).any(axis=1).sum()
    if incomplete:
        yield f"A covariate is missing in {incomplete} of the units; the training units' average stands in for it."


def _about_values(study: Study) -> Iterator[str]:
    readings, timeline = study.sample.values, study.pilot.timeline
    low, high = np.nanquantile(readings, [0.01, 0.99])
    beyond = np.abs(np.nan_to_num(readings - (low + high) / 2))
    unit, time = divmod(int(beyond.argmax()), beyond.shape[1])
    if beyond[unit, time] > _FAR * (high - low) > 0:
        yield (
            f"The reading {readings[unit, time]:g} of {study.pilot.units[unit]} at "
            f"{timeline.axis.label(timeline.grid.times[time])} is far from all others, and may sway the result. "
            f"If it is a code for no value, pass `missing={readings[unit, time]:g}`."
        )
    if study.settings.pilot_noise and not (
        isinstance(study.settings.target, Mean) or study.settings.has_outcome
    ):
        yield (
            "The pilot's noise is part of each unit's recorded target, and for this target it does not average out. "
            "Held-out scores and estimates are for the target as the pilot's device would record it; only the model "
            "values are for the signal without noise."
        )


def _about_gaps(study: Study, protocols: Sequence[ProtocolScore]) -> Iterator[str]:
    sample, grid = study.sample, study.pilot.timeline.grid
    seen = (~np.isnan(sample.values)).astype(np.float32)
    if seen.all():
        return
    counted = grid.weights > 0
    never = (seen.T @ seen == 0)[np.ix_(counted, counted)]
    if never.any():
        yield (
            f"{never.mean():.1%} of the pairs of times were never observed in the same unit. Their correlation, "
            "and so each model value, comes from an assumption: that they behave like other pairs as far apart."
        )
    missed = max(np.isnan(study.device.read(sample, one.actions)).mean() for one in protocols if one.actions)
    if missed > _MANY_MISSED:
        yield (
            f"The pilot lacks up to {missed:.0%} of a protocol's readings. Held-out scores use the readings "
            "that are there, so they understate a protocol that is followed in full."
        )
    coverage = float(study.pilot.cohort.coverage.mean())
    if coverage < 0.85 and not study.settings.has_outcome:
        yield (
            f"Units are observed for {coverage:.0%} of the time on average. Each target comes from the observed "
            "part alone, so the held-out scores are for that part; `outcome=` gives an exact target."
        )
