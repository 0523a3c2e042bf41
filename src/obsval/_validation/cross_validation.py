"""Do everything again inside each fold, and pool what it estimates for the units left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from obsval._errors import InputError
from obsval._estimation.units import Units
from obsval._model import Actions, Floats, Indices
from obsval._resampling.parallel import run_all
from obsval._validation.candidates import Candidates
from obsval._validation.recommend import select
from obsval._validation.training_fit import Estimating, PilotData, TargetData, TargetFit


@dataclass(frozen=True, eq=False)
class Fold:
    split: int
    held_out: Indices
    training: Indices
    fits: list[TargetFit | None] | None = None  # where the study keeps them


def folds_of(numbers: Indices) -> list[Fold]:
    """From each unit's fold in each split, shape (splits, m)."""
    return [
        Fold(split, np.flatnonzero(row == number), np.flatnonzero(row != number))
        for split, row in enumerate(numbers)
        for number in np.unique(row)
    ]


class Replay(NamedTuple):
    """For one target. Each array has a row for each split and start, and a column for each unit."""

    estimates: Floats
    plain: Floats  # NaN where the readings give none
    lost: Floats  # the variance that missed readings add
    modelled: Floats  # the estimates before their recalibration


@dataclass(frozen=True, eq=False)
class FoldOutcome:
    replays: dict[Actions, Floats]  # (targets, the fields of a Replay, held-out units)
    searched: tuple[Actions, ...] = ()  # what each search found
    choice: int = 0  # among the fixed protocols and then the searched ones
    expected_r2: float = 0.0


@dataclass(frozen=True, eq=False)
class CrossValidation:
    folds: list[Fold]
    outcomes: list[FoldOutcome]
    units: int

    @classmethod
    def run(
        cls, data: PilotData, folds: list[Fold], candidates: Candidates, also: Sequence[Actions], jobs: int
    ) -> "CrossValidation":
        """The protocols in `also` are scored as they stand, beside the candidates."""
        outcomes = run_all(
            partial(_run_fold, data, candidates, also),
            folds,
            # Sending kept fits to another core takes longer than scoring a fixed protocol on them.
            jobs=1 if folds[0].fits is not None and candidates.space is None else jobs,
            label="Scoring on held-out units",
            way_out="`splits=1`, a coarser `grid=` or fewer targets are quicker.",
        )
        return cls(folds, outcomes, len(data.units.ids))

    def pooled(self, target: int, starts_of: Callable[[int], Sequence[Actions]]) -> Replay:
        """Of the protocol whose starts are `starts_of(fold)`. Where a fold has fewer starts, some are repeated."""
        starts = [starts_of(number) for number in range(len(self.folds))]
        most = max(map(len, starts))
        pooled = np.empty((len(Replay._fields), self.folds[-1].split + 1, most, self.units))
        for fold, outcome, own in zip(self.folds, self.outcomes, starts, strict=True):
            for row in range(most):
                pooled[:, fold.split, row, fold.held_out] = outcome.replays[own[row * len(own) // most]][
                    target
                ]
        return Replay(*pooled.reshape(len(pooled), -1, self.units))

    def fixed(self, target: int, *starts: Actions) -> Replay:
        return self.pooled(target, lambda _: starts)


def fit_fold(data: PilotData, fold: Fold) -> list[TargetFit | None]:
    return fold.fits or data.fit(data.units.take(fold.training))


def _run_fold(data: PilotData, candidates: Candidates, also: Sequence[Actions], fold: Fold) -> FoldOutcome:
    fits = fit_fold(data, fold)
    estimating = cache(TargetFit.estimate)
    # Where no target can be valued, the first protocol stands in for a searched one.
    searched = tuple(candidates.fixed[0].actions for _ in candidates.criteria)
    choice = 0
    expected_r2 = 0.0
    if searched and (valued := [fit for fit in fits if fit is not None and has_values(fit)]):
        entries, choice, expected_r2 = select(valued, replace(candidates, searches_alone=False), estimating)
        searched = tuple(one.protocol.actions for one in entries[len(candidates.fixed) :])
    wanted = {*also, *searched, *(start for one in candidates.fixed for start in candidates.starts(one))}
    training = data.units.take(fold.training)
    replays = {
        actions: np.array(
            [
                _replay(fit, actions, fold.held_out, estimating)
                if fit is not None
                else _without_a_model(
                    one, actions, fold.held_out, training, data.settings.predictor == "plain"
                )
                for one, fit in zip(data.targets, fits, strict=True)
            ]
        )
        for actions in wanted
    }
    return FoldOutcome(replays, searched, choice, expected_r2)


def has_values(fit: TargetFit) -> bool:
    """Whether the target varies under the fitted model."""
    try:
        return fit.method.objective.variance > 0
    except InputError:
        return False


def _replay(fit: TargetFit, actions: Actions, held_out: Indices, estimating: Estimating) -> Replay:
    estimate = estimating(fit, actions)[0]
    readings = fit.read(actions)[1].take(held_out)
    modelled = estimate.modelled(readings)
    lost = estimate.predictor.lost_variance(readings)
    plain = estimate.target.of_figures(readings.plain)
    return Replay(estimate.finished(modelled, replace(readings, lost=lost)), plain, lost, modelled)


def _without_a_model(
    data: TargetData, actions: Actions, held_out: Indices, training: Units, is_plain: bool
) -> Replay:
    """Training units that never vary can only teach their mean."""
    plain = data.target.of_figures(data.read(data.learned(actions, training))[1].plain[held_out])
    usual = np.full(len(held_out), training.shares @ data.truths[training.ids])
    return Replay(np.where(is_plain & ~np.isnan(plain), plain, usual), plain, 0 * usual, usual)
