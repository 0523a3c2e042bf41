"""Warnings about how far a pilot's figures can be trusted."""

from collections.abc import Iterator, Sequence

import numpy as np

from obsval._estimation.units import effective_size
from obsval._model import Floats
from obsval._protocol.fitted import CalibratedEstimate, FittedProtocol
from obsval._protocol.published import EquationActions
from obsval._resampling.scores import Scorer
from obsval._results.comparison import Difference, ProtocolScore, TargetScores
from obsval._sources.scattered import ASSUMPTIONS
from obsval._validation.cross_validation import Replay
from obsval._validation.prepared import PreparedPilot
from obsval._validation.training_fit import TargetData

_DISAGREEMENT = 0.05
_MANY_MISSED = 0.05
_FEW_CARRIERS = 6
_FEW_GROUPS = 20
# A unit decides a score if it has this share of the squared error, and this many times the others' usual one.
_DECIDING = 0.1
_OUTLYING = 25
_MOST_NAMED = 3
_NOTABLE = 0.02  # a change in R², or in an end of its interval
_FAR = 5  # times the range of the middle 98% of the readings
_NEARLY_THE_TARGET = 0.95


def cautions(
    study: PreparedPilot,
    targets: Sequence[TargetScores],
    choice: int,
    leads: Sequence[Difference],
    replays: Sequence[Replay],
    fitted: FittedProtocol,
) -> Iterator[str]:
    """`replays` are the recommended protocol's, and `leads` the differences by which others are ahead of it."""
    for lead in [lead for lead in leads if lead.distinguishable][:1]:
        yield (
            f"On held-out units {lead.a} does better than the recommended {lead.b}, beyond chance. The "
            "recommendation was made without those units, so that they could score it fairly. To use "
            f"{lead.a} instead, give it alone to compare, and save that result."
        )
    yield from _about_gaps(study, targets[0].protocols)
    for number, (data, scores) in enumerate(zip(study.data.targets, targets, strict=True)):
        yield from _about_values(study, data)
        yield from _about_readings(study, data, scores.protocols)
        if data.is_certain:
            yield (
                f"{data.target.name} happens in every unit of the pilot, so there is nothing to predict and no R². "
                "In their place, a protocol's model value is the share of units in which its readings see the event."
            )
            continue
        yield from _about_units(study, data)
        opening = f"For {data.target.name}: " if len(targets) > 1 else ""
        yield from (opening + note for note in _about_scores(data, scores, choice))
        if scores.expected is not None:
            yield from _about_influence(study, data, study.scorers[number], replays[number].estimates)
        yield from _about_estimates(study.scorers[number], replays[number], fitted.targets[number])


def _about_estimates(scorer: Scorer, replay: Replay, fitted: CalibratedEstimate) -> Iterator[str]:
    if scorer.calls(replay.estimates, replay.plain) is not None:
        yield (
            f"A fitted estimate is above the cut-off of {scorer.cutoff:g} even where the readings show nothing, "
            "since it is shrunk toward the mean. Sensitivity and specificity are therefore those of the plain "
            "estimate: what the readings really show."
        )
    if fitted.without_code is not None and fitted.without_code.promise is not None:
        yield (
            f"The estimate of {fitted.target.name} applies your Python function to the readings. A saved file holds no "
            f"code, so its estimates have an R² of only {fitted.without_code.promise.r2:.2f}. Pass this "
            "result itself to predict."
        )


def _about_influence(
    study: PreparedPilot, data: TargetData, scorer: Scorer, estimates: Floats
) -> Iterator[str]:
    """Names the few units, if any, that decide a score: far more in error than the rest, and enough to move it."""
    losses = scorer.weights * ((estimates - data.truths) ** 2).mean(axis=0)
    order = np.argsort(-losses, kind="stable")
    for count in range(min(_MOST_NAMED, len(losses) // 10), 0, -1):
        worst = order[:count]
        rest = np.sort(order[count:])
        is_outlying = losses[worst].min() > max(_OUTLYING * losses[rest].mean(), _DECIDING * losses.sum())
        if is_outlying and np.ptp(data.truths[rest]):
            break
    else:
        return
    both = np.array([scorer.r2(estimates), scorer.of(rest).r2(estimates[:, rest])])
    if np.ptp(both, axis=0).max() < _NOTABLE:
        return
    names = [study.pilot.units[at] for at in worst]
    before, after = ("{:.3f} ({:.3f} to {:.3f})".format(*one) for one in both)
    yield (
        f"{losses[worst].sum() / losses.sum():.0%} of the squared error for {data.target.name} comes from "
        f"the unit{'s' if count > 1 else ''} {', '.join(names)}. "
        f"Without {'it' if count == 1 else 'them'} the same estimates score an R² of {after}, "
        f"not {before}, and a search may choose otherwise. Nothing was dropped. If a record is faulty, as with a "
        f"stuck sensor, pass `leave_out={names[0]!r}`{'' if count == 1 else ' and so on'}."
    )


def _about_readings(
    study: PreparedPilot, data: TargetData, protocols: Sequence[ProtocolScore]
) -> Iterator[str]:
    grid = study.timeline.grid
    widths = [end - start for one in protocols for start, end in map(grid.extent, one.actions) if end > start]
    means_suffice = data.target.is_linear or data.target.is_of_states or study.data.settings.keeps_records
    if widths and max(widths) > 1.5 * grid.record_step and not means_suffice:
        yield (
            f"A window or a bin is read as its mean, which hides what {data.target.name} depends on inside it."
            + (
                ""
                if grid.channels
                else " If the device records all the while, as a worn sensor does, pass `reading='record'`."
            )
        )
    if widths and min(widths) < 0.5 * grid.record_step:
        yield (
            "A window is shorter than the time between the pilot's samples, so one sample stands for it. The scores "
            "are those of one such sample, and not of a true average over the window."
        )
    if any(data.signal.is_noisier_than(one.actions) for one in protocols):
        yield (
            "Future readings are less noisy than the pilot's. The model values allow for that. The held-out scores "
            "and the predictor cannot, so they describe readings that are as noisy as the pilot's."
        )


def _about_scores(data: TargetData, target: TargetScores, choice: int) -> Iterator[str]:
    apart = [
        f"{protocol.name} ({protocol.model_value:.2f} against {scores.r2:.2f})"
        for protocol in target.protocols
        if (scores := protocol.held_out) is not None
        and not isinstance(protocol.actions, EquationActions)  # its model value is that of a refit
        and abs(protocol.model_value - scores.r2) > _DISAGREEMENT
        and not scores.low <= protocol.model_value <= scores.high
    ]
    if apart:
        which = "lower" if data.signal.noise else "held-out"
        yield (
            f"The model value and the held-out R² disagree for {', '.join(apart)}. The first is the R² if the fitted "
            f"model were exact, and the second was measured on units left out of the fit. Plan on the {which} figure."
        )
    scores = target.protocols[choice].held_out
    if (
        scores is not None
        and scores.within_subject_r2 is not None
        and scores.within_subject_r2 < scores.r2 - 0.15
    ):
        yield (
            f"Much of the R² of {scores.r2:.2f} comes from telling subjects apart. For changes within one "
            f"subject it is {scores.within_subject_r2:.2f}, which is the figure to plan on if you follow "
            "subjects over time."
        )
    if target.baseline is not None and target.baseline.held_out.r2 > _NEARLY_THE_TARGET:
        yield (
            f"With no reading at all, {' and '.join(target.baseline.known)} gives an R² of "
            f"{target.baseline.held_out.r2:.3f}, so it nearly is the target. Check that it is not computed from the "
            "same measurements, and that it will be there in the study."
        )


def _about_units(study: PreparedPilot, data: TargetData) -> Iterator[str]:
    units = study.data.units
    pilot = study.pilot
    groups = int(units.groups.max()) + 1
    spread = np.bincount(units.groups, units.weights * (data.truths - units.shares @ data.truths) ** 2)
    if not study.independence.by_date and groups < _FEW_GROUPS:
        yield f"With only {groups} subjects in the pilot, the R² and the error are rough, and so are their intervals."
    elif not study.independence.by_date and effective_size(spread) < _FEW_CARRIERS:
        yield (
            "Very few subjects carry most of the target's variation, so the R² and the error hang on "
            f"them. The most extreme unit is {pilot.units[np.abs(data.truths - np.median(data.truths)).argmax()]}."
        )
    if data.target.scope.is_network and data.outcome is None:
        places = pilot.timeline.grid.channels.places
        if (absent := np.any([pilot.parts[name].cohort.coverage == 0 for name in places], axis=0)).any():
            yield (
                f"In {absent.sum():,} of the units a place has no reading, so their true value comes from the other "
                "places. `min_coverage=1` leaves such units out."
            )
    if incomplete := np.isnan(units.covariates).any(axis=1).sum():
        yield f"A covariate is missing in {incomplete} of the units; the average of the other units stands in for it."


def _about_values(study: PreparedPilot, data: TargetData) -> Iterator[str]:
    timeline = study.timeline
    readings = data.signal.values[:, data.target.own_coordinates]
    low, high = np.nanquantile(readings, [0.01, 0.99])
    beyond = np.abs(np.nan_to_num(readings - (low + high) / 2))
    unit, column = divmod(int(beyond.argmax()), beyond.shape[1])
    if beyond[unit, column] > _FAR * (high - low) > 0:
        yield (
            f"The reading {readings[unit, column]:g} of {study.pilot.units[unit]} at "
            f"{timeline.axis.label(timeline.grid.times[column % timeline.grid.size])} is far from all others, and may "
            f"sway the result. If it is a code for no value, pass `missing={readings[unit, column]:g}`."
        )
    if data.signal.noise and not data.target.is_linear and data.outcome is None:
        yield (
            "The pilot's noise is part of each unit's recorded target, and for this target it does not average out. "
            "Held-out scores and estimates are for the target as the pilot's device would record it; only the model "
            "values are for the signal without noise."
        )


def _about_gaps(study: PreparedPilot, protocols: Sequence[ProtocolScore]) -> Iterator[str]:
    data = study.data.targets[0]
    if unscored := [one.name for one in protocols if one.model_interval is not None]:
        yield (
            f"The pilot's units seldom have the readings of {', '.join(unscored)}, so there is no held-out score for "
            f"{'those protocols' if unscored[1:] else 'that protocol'}. {ASSUMPTIONS}"
        )
    if not np.isnan(data.signal.values).any():
        return
    counted = data.target.scope.on_coordinates(study.timeline.grid.weights) > 0
    seen = (~np.isnan(data.signal.values[:, counted])).astype(np.float32)
    if (never := seen.T @ seen == 0).any():
        yield (
            f"{never.mean():.1%} of the pairs of times were never observed in the same unit. Their correlation, "
            "and so each model value, comes from an assumption: that they behave like other pairs as far apart."
        )
    missed = max((data.missed(one.actions) for one in protocols if one.held_out is not None), default=0)
    if missed > _MANY_MISSED:
        yield (
            f"Up to {missed:.0%} of the readings that a protocol asks for are missing in the pilot. The held-out R² "
            "and error come from the readings that are there, so they understate a study that takes every reading."
        )
    coverage = float(study.pilot.cohort.coverage.mean())
    if coverage < 0.85 and data.outcome is None:
        yield (
            f"Units are observed for {coverage:.0%} of the time on average. Each target comes from the observed "
            "part alone, so the held-out scores are for that part. If a column holds each unit's exact "
            "target, name it with `outcome=`."
        )
