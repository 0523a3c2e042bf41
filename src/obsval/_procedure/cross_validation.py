"""Refit a procedure inside every fold, and pool what it estimates for the units left out."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from obsval._calibration.fit import Calibration, Settings, calibrate
from obsval._calibration.sample import Sample
from obsval._errors import InputError
from obsval._model import Floats, Indices, Protocol
from obsval._procedure.procedure import Procedure
from obsval._resampling.parallel import run_all


@dataclass(frozen=True, eq=False)
class Fold:
    split: int
    held_out: Indices
    training: Indices
    calibration: Calibration | None = None  # kept where several procedures share it


@dataclass(frozen=True, eq=False)
class FoldOutcome:
    estimates: Floats  # (entries, held-out units), or one row for all
    lost: Floats | float = 0.0  # the variance that missed readings add to each
    choice: int = 0
    expected_r2: float = 0.0
    searched: Protocol | None = None


@dataclass(frozen=True, eq=False)
class Validation:
    estimates: Floats  # (entries, splits, m)
    lost: Floats
    chosen: Floats  # (splits, m), by each fold's own recommendation
    outcomes: list[FoldOutcome]


def folds_of(numbers: Indices) -> list[Fold]:
    """From each unit's fold in each split, shape (splits, m)."""
    return [
        Fold(split, np.flatnonzero(row == number), np.flatnonzero(row != number))
        for split, row in enumerate(numbers)
        for number in np.unique(row)
    ]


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


def cross_validate(procedure: Procedure, sample: Sample, folds: list[Fold], jobs: int) -> Validation:
    outcomes = run_all(
        partial(_run_fold, procedure, sample), folds, jobs=jobs, label="Scoring on held-out units"
    )
    estimates = np.empty((procedure.contest.size, folds[-1].split + 1, len(sample.targets)))
    lost, chosen = np.empty_like(estimates), np.empty(estimates.shape[1:])
    for fold, outcome in zip(folds, outcomes, strict=True):
        estimates[:, fold.split, fold.held_out] = outcome.estimates
        lost[:, fold.split, fold.held_out] = outcome.lost
        chosen[fold.split, fold.held_out] = outcome.estimates[outcome.choice]
    return Validation(estimates, lost, chosen, outcomes)


def _run_fold(procedure: Procedure, sample: Sample, fold: Fold) -> FoldOutcome:
    training, held_out = sample.take(fold.training), sample.take(fold.held_out)
    calibration = fold.calibration or calibrate_part(training, procedure.settings)
    if calibration is None:
        return FoldOutcome(np.full((1, len(fold.held_out)), training.shares @ training.targets))
    selection = procedure.fit(training, calibration)
    estimates, lost = np.array([procedure.replay(one, held_out) for one in selection.fitted]).transpose(
        1, 0, 2
    )
    return FoldOutcome(
        estimates, lost, selection.choice, selection.expected_r2, selection.entries[-1].protocol
    )
