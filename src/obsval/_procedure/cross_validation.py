"""Refit a procedure inside every fold, and pool what it estimates for the units left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from obsval._calibration.fit import Calibration, Settings, calibrate
from obsval._calibration.sample import Sample
from obsval._errors import InputError
from obsval._model import Floats, Indices, Protocol
from obsval._procedure.contest import Contest
from obsval._procedure.procedure import Procedure, Task
from obsval._resampling.parallel import run_all


@dataclass(frozen=True, eq=False)
class Fold:
    split: int
    held_out: Indices
    training: Indices
    calibrations: list[Calibration] | None = None  # kept where several procedures share them


@dataclass(frozen=True, eq=False)
class FoldOutcome:
    replays: Floats  # (3, targets, entries, starts, held-out units): estimates, plain ones, lost variance
    choice: int = 0
    expected_r2: float = 0.0  # the lowest over the targets
    searched: Protocol | None = None


@dataclass(frozen=True, eq=False)
class Validation:
    """For one target. Each entry has a row for each split and start, and a column for each unit."""

    estimates: Floats
    plain: Floats  # NaN where the readings give none
    lost: Floats  # the variance that missed readings add
    chosen: Floats  # the estimates of each fold's own recommendation
    chosen_plain: Floats


def folds_of(numbers: Indices) -> list[Fold]:
    """From each unit's fold in each split, shape (splits, m)."""
    return [
        Fold(split, np.flatnonzero(row == number), np.flatnonzero(row != number))
        for split, row in enumerate(numbers)
        for number in np.unique(row)
    ]


def calibrate_part(sample: Sample, settings: Settings) -> Calibration | None:
    """None if the target does not vary in this part of the pilot, as a rare one may not."""
    if np.ptp(sample.targets) == 0 and not settings.target.is_certain(sample.targets):
        return None
    try:
        calibration = calibrate(sample, settings)
        _ = calibration.worth.variance
    except InputError:
        return None
    return calibration


def calibrate_fold(tasks: Sequence[Task], samples: Sequence[Sample], fold: Fold) -> list[Calibration] | None:
    parts = [
        calibrate_part(sample.take(fold.training), task.settings)
        for task, sample in zip(tasks, samples, strict=True)
    ]
    return None if None in parts else [part for part in parts if part is not None]


def cross_validate(
    procedure: Procedure, samples: Sequence[Sample], folds: list[Fold], jobs: int
) -> list[FoldOutcome]:
    """`samples` holds the same units for each of the procedure's tasks."""
    return run_all(
        partial(_run_fold, procedure, samples),
        folds,
        jobs=jobs,
        label="Scoring on held-out units",
        way_out="`splits=1`, a coarser `grid=` or fewer targets are quicker.",
    )


def pool(
    outcomes: Sequence[FoldOutcome], folds: list[Fold], contest: Contest, targets: int, units: int
) -> list[Validation]:
    starts, splits = len(contest.starts(contest.fixed[0])), folds[-1].split + 1
    replays = np.empty((3, targets, contest.size + 1, splits, starts, units))
    for fold, outcome in zip(folds, outcomes, strict=True):
        split = replays[:, :, :, fold.split]
        split[:, :, :-1, :, fold.held_out] = outcome.replays
        split[:, :, -1:, :, fold.held_out] = outcome.replays[:, :, outcome.choice, None]
    return [
        Validation(estimates[:-1], plain[:-1], lost[:-1], estimates[-1], plain[-1])
        for estimates, plain, lost in replays.reshape(3, targets, -1, splits * starts, units).swapaxes(0, 1)
    ]


def _run_fold(procedure: Procedure, samples: Sequence[Sample], fold: Fold) -> FoldOutcome:
    calibrations = fold.calibrations or calibrate_fold(procedure.tasks, samples, fold)
    if calibrations is None:
        return _without_a_model(procedure, samples, fold)
    selection, replays = procedure.fit(calibrations), []
    for task, sample, fitted in zip(procedure.tasks, samples, selection.fitted, strict=True):
        held_out, replayed = sample.take(fold.held_out), {}
        for actions, one in fitted.items():
            taken = task.take(held_out, actions)
            replayed[actions] = one.predict(taken), taken.plain, one.predictor.lost_variance(taken.readings)
        replays.append(
            [
                [replayed[start] for start in selection.contest.starts(entry.protocol)]
                for entry in selection.entries
            ]
        )
    return FoldOutcome(
        np.moveaxis(np.array(replays), 3, 0),
        selection.choice,
        min(selection.expected_r2),
        selection.entries[-1].protocol,
    )


def _without_a_model(procedure: Procedure, samples: Sequence[Sample], fold: Fold) -> FoldOutcome:
    """Training units that never vary can only teach their mean. The first protocol stands in for a searched one."""
    contest, replays = procedure.contest, []
    protocols = [*contest.fixed, *contest.fixed[:1] * (contest.size - len(contest.fixed))]
    for task, sample in zip(procedure.tasks, samples, strict=True):
        training, held_out = sample.take(fold.training), sample.take(fold.held_out)
        plain = np.array(
            [[task.take(held_out, start).plain for start in contest.starts(one)] for one in protocols]
        )
        usual = np.full_like(plain, training.shares @ training.targets)
        replays.append(
            [
                np.where(np.isnan(plain), usual, plain) if task.settings.learner.is_plain else usual,
                plain,
                0 * usual,
            ]
        )
    return FoldOutcome(np.swapaxes(replays, 0, 1))
