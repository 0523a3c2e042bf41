"""Whether a saved protocol still holds."""

from dataclasses import replace

import numpy as np

from obsval._errors import InputError
from obsval._evaluation.amounts import cutoff_of, tolerance_of
from obsval._evaluation.new_readings import independent, open_saved, take, unlike_pilot
from obsval._evaluation.usable import with_targets
from obsval._evaluation.verdict import judge
from obsval._model import Floats, RecordFunction
from obsval._options.analysis import AgreementOptions
from obsval._options.declare import takes
from obsval._options.requests import CheckRequest
from obsval._pilot.new_units import read_new
from obsval._procedure.fitted import FittedProtocol
from obsval._resampling.folds import FOLDS, time_blocks
from obsval._resampling.scores import Scorer
from obsval._results.check import Check, TargetCheck

_FEW_GROUPS = 20


@takes(CheckRequest)
def check(asked: CheckRequest) -> Check:
    """Score a saved protocol on whole records of new units, with its predictor and intervals as they were saved."""
    fitted, files = open_saved(asked.protocol)
    everyone = [_with_function(one, asked) for one in (fitted, *fitted.others)]
    units = read_new(asked.dense, fitted.setup, asked, dense=True)
    units, truths = with_targets(units, [one.target for one in everyone], (), FOLDS)
    weights, groups, subjects = independent(units, fitted)
    dates, notes = units.cohort.dates, []
    if groups.max() + 1 < FOLDS:
        groups = subjects if dates is None or subjects.max() + 1 >= FOLDS else time_blocks(dates)
    if (count := int(groups.max()) + 1) < FOLDS:
        raise InputError(
            f"Too few units: check needs {FOLDS} subjects or dates, and these data have {count}."
        )
    # Where units of one date move together, a few dates show little, however many units they hold.
    periods = (
        len(np.unique(dates)) if dates is not None and fitted.promise and fitted.promise.date_error else None
    )
    if (least := min(count, periods or count)) < _FEW_GROUPS:
        notes.append(f"With only {least} independent subjects or periods, only a large failure would show.")
    verdicts: list[TargetCheck] = []
    for one, truth in zip(everyone, truths, strict=True):
        _check_varies(truth)
        taken, more = take(units, one, noise_seed=asked.seed)
        notes += [*more, *unlike_pilot(taken.readings, units, one)]
        is_share = one.predictor.is_share
        scorer = Scorer(
            truth,
            weights,
            groups,
            subjects,
            is_frozen=True,
            tolerance=tolerance_of(asked.tolerance, truth, is_share, not verdicts),
            cutoff=None if verdicts else cutoff_of(asked.cutoff, is_share),
        )
        verdicts.append(
            judge(one, taken, scorer, periods if periods and periods < FOLDS else None, 0.05 / len(everyone))
        )
    return Check(
        units=len(units.units),
        subjects=int(subjects.max()) + 1,
        left_out=units.left_out,
        targets=tuple(verdicts),
        index=units.cohort.index,
        options=asked.only(AgreementOptions),
        notes=tuple(dict.fromkeys((*units.notes, *notes))),
        seed=asked.seed,
        inputs=units.inputs + files,
    )


def _with_function(fitted: FittedProtocol, asked: CheckRequest) -> FittedProtocol:
    target = fitted.target
    if not isinstance(target, RecordFunction) or target.function is not None:
        return fitted
    return replace(fitted, target=replace(target, function=asked.target))


def _check_varies(truth: Floats) -> None:
    if np.ptp(truth) <= 1e-12 * np.abs(truth).max():
        raise InputError(
            f"The target is {truth[0]:.6g} for every unit here, so it has no R². "
            "Check that the units of measurement are the pilot's."
        )
