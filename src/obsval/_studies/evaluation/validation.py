"""Rerun the whole procedure inside every fold, and pool what it predicts for the units left out."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from obsval._calibration.fit import Calibration, Settings, calibrate
from obsval._calibration.sample import Sample
from obsval._errors import InputError
from obsval._model.actions import Protocol
from obsval._model.arrays import Floats, Indices
from obsval._procedure.contest import Contest
from obsval._procedure.readings import Device
from obsval._procedure.run import Plan, make_plan
from obsval._resampling.parallel import one_thread, run_all
from obsval._studies.evaluation.study import Study


@dataclass(frozen=True, eq=False)
class Fold:
    split: int
    held_out: Indices
    training: Indices
    calibration: Calibration | None = None  # kept where several contests share it


@dataclass(frozen=True, eq=False)
class FoldOutcome:
    predictions: Floats  # (entries, held-out units), or one row for all
    lost: Floats | float  # the variance that missed readings add to each
    choice: int
    expected_r2: float  # of the choice, as its training units judge it
    last: Protocol | None  # the last entry: what the search found


@dataclass(frozen=True, eq=False)
class Validation:
    plan: Plan  # from all units
    predictions: Floats  # (entries, splits, m)
    lost: Floats
    chosen: Floats  # (splits, m), by each fold's own recommendation
    outcomes: list[FoldOutcome]


def folds_of(study: Study) -> list[Fold]:
    return [
        Fold(split, np.flatnonzero(row == number), np.flatnonzero(row != number))
        for split, row in enumerate(study.folds)
        for number in np.unique(row)
    ]


def calibrate_all(study: Study) -> Calibration:
    with one_thread():
        return calibrate(study.sample, study.settings)


def calibrate_part(sample: Sample, settings: Settings) -> Calibration | None:
    """None if the target does not vary in this part of the pilot, as a rare one may not."""
    if np.ptp(sample.targets) == 0:
        return None
    try:
        calibration = calibrate(sample, settings)
        _ = calibration.objective.variance
    except InputError:
        return None
    return calibration


def validate(study: Study, calibration: Calibration, contest: Contest, folds: list[Fold]) -> Validation:
    with one_thread():
        plan = make_plan(calibration, contest, study.device)
    work = partial(_run_fold, study.sample, study.settings, contest, study.device)
    outcomes = run_all(work, folds, jobs=study.options.jobs, label="Scoring on held-out units")
    predictions = np.empty((len(plan.entries), *study.folds.shape))
    lost, chosen = np.empty_like(predictions), np.empty(study.folds.shape)
    for fold, outcome in zip(folds, outcomes, strict=True):
        predictions[:, fold.split, fold.held_out] = outcome.predictions
        lost[:, fold.split, fold.held_out] = outcome.lost
        chosen[fold.split, fold.held_out] = outcome.predictions[outcome.choice]
    return Validation(plan, predictions, lost, chosen, outcomes)


def _run_fold(
    sample: Sample, settings: Settings, contest: Contest, device: Device, fold: Fold
) -> FoldOutcome:
    training = sample.take(fold.training)
    calibration = fold.calibration or calibrate_part(training, settings)
    if calibration is None:
        return FoldOutcome(
            np.full((1, len(fold.held_out)), training.shares @ training.targets), 0.0, 0, 0.0, None
        )
    plan = make_plan(calibration, contest, device)
    expected_r2 = min(float(plan.training_r2[plan.choice]), plan.entries[plan.choice].value)
    predictions, lost = plan.predict(device, sample.take(fold.held_out))
    return FoldOutcome(predictions, lost, plan.choice, expected_r2, plan.entries[-1].protocol)
