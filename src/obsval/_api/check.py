"""Whether a saved protocol still holds."""

from dataclasses import replace

import numpy as np

from obsval._api.saved import certainties, open_saved
from obsval._data.new_units import read_new
from obsval._data.pilot import Pilot
from obsval._errors import InputError
from obsval._model import Floats, RecordFunction
from obsval._options.analysis import AgreementOptions
from obsval._options.declare import takes
from obsval._options.requests import CheckRequest
from obsval._protocol.doubts import doubts, independent, shifted
from obsval._protocol.fitted import Estimate, FittedProtocol
from obsval._protocol.new_readings import replay
from obsval._resampling.folds import FOLDS, time_blocks
from obsval._resampling.scores import Scorer
from obsval._results.check import Check, TargetCheck
from obsval._validation.amounts import cutoff_of, tolerance_of
from obsval._validation.equations import why_none, with_estimates
from obsval._validation.usable import with_targets
from obsval._validation.verdict import judge

_FEW_GROUPS = 20


@takes(CheckRequest)
def check(asked: CheckRequest) -> Check:
    """Score a saved protocol on whole records of new units, with its predictor and intervals as they were saved."""
    fitted, files = open_saved(asked.protocol)
    fitted = fitted.with_estimates([_with_function(one.estimate, asked) for one in fitted.targets])
    units = read_new(asked.dense, fitted.setup, asked, dense=True)
    units, truths = with_targets(units, [one.target for one in fitted.targets], (), FOLDS)
    if fitted.first.estimate.published:
        units, truths = _with_estimates(units, fitted)
    weights, groups, subjects = independent(units, fitted)
    dates = units.cohort.dates
    if groups.max() + 1 < FOLDS:
        groups = subjects if dates is None or subjects.max() + 1 >= FOLDS else time_blocks(dates)
    if (count := int(groups.max()) + 1) < FOLDS:
        raise InputError(
            f"Too few units: check needs {FOLDS} subjects or dates, and these data have {count}."
        )
    # Where units of one date move together, a few dates show little, however many units they hold.
    promise = fitted.first.promise
    periods = len(np.unique(dates)) if dates is not None and promise and promise.date_error else count
    notes = list(units.notes)
    if (least := min(count, periods)) < _FEW_GROUPS:
        notes.append(_too_few(units, least, np.array_equal(groups, subjects), periods < count))
    verdicts: list[TargetCheck] = []
    for one, truth, certainty in zip(
        fitted.targets, truths, certainties(fitted, asked.certainty), strict=True
    ):
        _check_varies(truth)
        readings, remarks = replay(units, fitted, one, asked.seed)
        notes += [*remarks, *doubts(units, fitted, one, readings), *shifted(units, fitted, one, readings)]
        scorer = Scorer(
            truth,
            weights,
            groups,
            subjects,
            is_frozen=True,
            certainty=certainty,
            tolerance=tolerance_of(asked.tolerance, truth, one.estimate.is_share, not verdicts),
            cutoff=None if verdicts else cutoff_of(asked.cutoff, one.estimate.is_share),
        )
        verdicts.append(
            judge(one, readings, scorer, periods if periods < FOLDS else None, 0.05 / len(truths))
        )
    return Check(
        units=len(units.units),
        subjects=int(subjects.max()) + 1,
        left_out=units.left_out,
        targets=tuple(verdicts),
        protocol=fitted.labelled_like(units.cohort.layout),
        index=units.cohort.index,
        options=asked.only(AgreementOptions),
        notes=tuple(dict.fromkeys(notes)),
        seed=asked.seed,
        inputs=units.inputs + files,
    )


def _too_few(units: Pilot, count: int, are_subjects: bool, are_periods: bool) -> str:
    total = len(units.units)
    if are_periods:
        reason = f"Units of one period move together, and these {total:,} units cover only {count} periods"
    elif are_subjects or count == total:
        reason = f"These data hold only {count} independent {'subjects' if are_subjects else 'periods'}"
    else:
        reason = (
            f"Neighbouring periods may be alike, so the {total:,} units were tested as {count} runs of consecutive "
            "periods"
        )
    return f"{reason}. With so few, this check would show only a large failure of the protocol."


def _with_estimates(units: Pilot, fitted: FittedProtocol) -> tuple[Pilot, list[Floats]]:
    """An equation is scored as it stands, and so only on the units to which it gives a number."""
    readings = replay(units, fitted, fitted.first, 0)[0]
    reasons = why_none(fitted.first.estimate.stands_in(readings), readings)
    return with_targets(with_estimates(units, reasons), [fitted.first.target], (), FOLDS)


def _with_function(estimate: Estimate, asked: CheckRequest) -> Estimate:
    target = estimate.target
    if not isinstance(target, RecordFunction) or target.function is not None:
        return estimate
    return replace(estimate, target=replace(target, function=asked.target))


def _check_varies(truth: Floats) -> None:
    if np.ptp(truth) <= 1e-12 * np.abs(truth).max():
        raise InputError(
            f"The target is {truth[0]:.6g} for every unit here, so it has no R². "
            "Check that the units of measurement are the pilot's."
        )
