"""The fewest readings that reach an R², or come within an error."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from obsval._errors import InputError
from obsval._evaluation.amounts import check_share
from obsval._evaluation.basis import Modelled
from obsval._options.values import Amount
from obsval._procedure.contest import Contest, Entry
from obsval._resampling.agreement import HeldOut
from obsval._resampling.pace import Pace
from obsval._resampling.parallel import run_all
from obsval._results.comparison import CurvePoint, Reach

if TYPE_CHECKING:
    from obsval._evaluation.study import Study, Trial

MOST_READINGS = 128
MOST_COUNTS = 26  # that are tried on the way
_SETTING_UP = 4  # the work that any count takes, in readings
_WAY_OUT = "It looks to need many readings. Ask for less, or try one number with `readings=`."
# Counts beyond the answer, as multiples of it, that show what more readings would bring.
_BEYOND = (1.25, 1.5, 2.0)

Curve = tuple[CurvePoint, ...]


@dataclass(frozen=True)
class Goal:
    """An R² to reach, or an error not to pass. Every target must meet it."""

    amount: Amount
    is_error: bool

    def measure(self, is_share: bool) -> str:
        return (
            "r2"
            if not self.is_error
            else "relative_rmse"
            if self.amount.is_percent and not is_share
            else "rmse"
        )

    def as_r2(self, r2: float, rmse: float, relative_rmse: float | None, is_share: bool) -> float:
        """The R² that meets the goal, for a target whose error at this `r2` is as given."""
        if not self.is_error:
            return self.amount.value
        check_share("reach_error", self.amount, is_share)
        error = rmse if self.measure(is_share) == "rmse" else relative_rmse
        if error is None:
            raise InputError(
                "A percentage in `reach_error=` needs a target that is always above 0. Give it in the target's units."
            )
        return 1 - (1 - r2) * (self.amount.value / error) ** 2 if error else 1.0

    def needs(self, scores: HeldOut, is_share: bool) -> float:
        return self.as_r2(scores.r2, scores.rmse, scores.relative_rmse, is_share)


def fewest(score: Callable[[int], tuple[float, float] | None], smallest: Contest, goal: Goal) -> int:
    """The smallest count whose R² is what the goal needs, by growing steps and then bisection.

    `score` gives that R² and the one needed, or None for a count that is too large to be feasible.
    """
    assert smallest.space is not None
    scores: dict[int, float] = {}
    first, most = len(smallest.fixed[0].actions), min(len(smallest.space.actions), MOST_READINGS)
    low, high, count, pace = first - 1, MOST_READINGS + 1, first, Pace("Reaching this goal", _WAY_OUT)
    while low + 1 < high:
        began, found = time.monotonic(), score(count)
        if found is not None:
            scores[count] = found[0] - found[1]
        low, high = (count, high) if scores.get(count, 0) < 0 else (low, count)
        if found is not None and high > MOST_READINGS:
            pace.foresee((time.monotonic() - began) * _work_ahead(count, *found, most))
        count = _after(count) if high > MOST_READINGS else (low + high) // 2
    if high not in scores:
        best = max(scores, key=scores.__getitem__)
        raise InputError(
            f"No protocol of up to {max(scores)} readings reaches {'an error' if goal.is_error else 'an R²'} of "
            f"{goal.amount}; the best was {-scores[best]:.3f} short in R², with {best}. Ask for less, or allow "
            "better readings."
        )
    return high


def _after(count: int) -> int:
    return min(count + max(1, count // 3), MOST_READINGS)


def _work_ahead(count: int, r2: float, needed: float, most: int) -> float:
    """As a multiple of the work on this count, if the squared error falls as 1/count and the work grows with it."""
    likely, work, tried = min(count * (1 - r2) / max(1 - needed, 1e-9), most), 0.0, count
    while tried < likely:
        tried = _after(tried)
        work += (_SETTING_UP + tried) / (_SETTING_UP + count)
    return work


def _furthest_behind(scores: Iterable[tuple[float, float]]) -> tuple[float, float]:
    return min(scores, key=lambda pair: pair[0] - pair[1])


def reach_on_model(basis: Modelled, smallest: Contest, goal: Goal) -> tuple[list[Entry], Reach, Curve]:
    objectives, needs = basis.objectives, []
    for target in basis.targets:
        mean, sd = basis.moments(target)
        needs.append(goal.as_r2(0.0, sd, sd / mean if mean > 0 else None, target.is_share))
    tried: dict[int, list[Entry]] = {}

    def score(count: int) -> tuple[float, float] | None:
        if (sized := smallest.resized(count)) is None:
            return None
        tried[count] = sized.entries(objectives)
        return _furthest_behind(
            zip(max(tried[count], key=lambda entry: entry.value).values, needs, strict=True)
        )

    needed = fewest(score, smallest, goal)
    curve = (CurvePoint(count, max(entry.value for entry in tried[count]), None) for count in sorted(tried))
    surely = needed if basis.scattered is None else None
    return (
        tried[needed],
        Reach(goal.amount.value, needed, surely, goal.measure(basis.targets[0].is_share)),
        tuple(curve),
    )


def reach_on_pilot(study: "Study", smallest: Contest, goal: Goal) -> tuple["Trial", Reach, Curve]:
    from obsval._procedure.cross_validation import calibrate_fold  # a model needs no estimator

    fit = partial(calibrate_fold, [aim.task for aim in study.aims], [aim.sample for aim in study.aims])
    fitted = run_all(fit, study.folds, jobs=study.options.jobs, label="Fitting the folds")
    folds = [replace(fold, calibrations=one) for fold, one in zip(study.folds, fitted, strict=True)]
    tried: dict[int, Trial] = {}

    @cache
    def scores(count: int) -> list[tuple[HeldOut, float]]:
        """For each target, with the R² that the goal needs of it."""
        found = [
            aim.scorer.held_out(one.chosen)
            for aim, one in zip(study.aims, tried[count].validations, strict=True)
        ]
        return [(one, goal.needs(one, aim.is_share)) for aim, one in zip(study.aims, found, strict=True)]

    def score(count: int) -> tuple[float, float] | None:
        if (sized := smallest.resized(count)) is None:
            return None
        tried[count] = tried.get(count) or study.run(sized, folds)
        return _furthest_behind((one.r2, needs) for one, needs in scores(count))

    needed = fewest(score, smallest, goal)
    for factor in _BEYOND:
        score(int(np.ceil(factor * needed)))
    trials = dict(sorted(tried.items()))
    if goal.is_error:  # a relative error is noisy, so a lucky dip must not count
        short = max(
            (count for count in trials if any(one.r2 < needs for one, needs in scores(count))), default=0
        )
        needed = next((count for count in trials if count > short), needed)
    curve = tuple(
        CurvePoint(count, one.selection.entries[one.selection.choice].values[0], scores(count)[0][0])
        for count, one in trials.items()
    )
    surely = next((count for count in trials if all(one.low >= needs for one, needs in scores(count))), None)
    # The score of following the advice lets each fold pick the number too, from its training units alone.
    least, everyone = min(needs for _, needs in scores(needed)), list(trials.values())
    validations = [replace(one, chosen=one.chosen.copy()) for one in trials[needed].validations]
    for number, fold in enumerate(folds):
        enough = next((one for one in everyone if one.outcomes[number].expected_r2 >= least), everyone[-1])
        for own, theirs in zip(validations, enough.validations, strict=True):
            own.chosen[fold.split, fold.held_out] = theirs.chosen[fold.split, fold.held_out]
    reach = Reach(goal.amount.value, needed, surely, goal.measure(study.first.is_share))
    return replace(trials[needed], validations=validations), reach, curve
