"""The fewest readings that reach an R²."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from obsval._errors import InputError
from obsval._model import Objective
from obsval._procedure.contest import Contest, Entry
from obsval._resampling.parallel import run_all
from obsval._results.comparison import CurvePoint, Reach

if TYPE_CHECKING:
    from obsval._evaluation.study import Study, Trial

MOST_READINGS = 128
# Counts beyond the answer, as multiples of it, that show what more readings would bring.
_BEYOND = (1.25, 1.5, 2.0)

Curve = tuple[CurvePoint, ...]


def fewest(score: Callable[[int], float | None], first: int, goal: float) -> int:
    """The smallest count whose score reaches the goal, by growing steps and then bisection.

    `score` is None for a count that is too large to be feasible.
    """
    scores: dict[int, float] = {}
    low, high, count = first - 1, MOST_READINGS + 1, first
    while low + 1 < high:
        value = score(count)
        if value is not None:
            scores[count] = value
        low, high = (count, high) if value is not None and value < goal else (low, count)
        growing = high > MOST_READINGS
        count = min(count + max(1, count // 3), MOST_READINGS) if growing else (low + high) // 2
    if high not in scores:
        best = max(scores, key=scores.__getitem__)
        raise InputError(
            f"No protocol of up to {max(scores)} readings reaches an R² of {goal:g}; the best was "
            f"{scores[best]:.3f}, with {best}. Lower `reach=`, or allow better readings."
        )
    return high


def reach_on_model(objective: Objective, smallest: Contest, goal: float) -> tuple[list[Entry], Reach, Curve]:
    tried: dict[int, list[Entry]] = {}

    def score(count: int) -> float | None:
        if (sized := smallest.resized(count)) is None:
            return None
        tried[count] = sized.entries(objective)
        return max(entry.value for entry in tried[count])

    needed = fewest(score, len(smallest.fixed[0].actions), goal)
    curve = (CurvePoint(count, max(entry.value for entry in tried[count]), None) for count in sorted(tried))
    return tried[needed], Reach(goal, needed, needed), tuple(curve)


def reach_on_pilot(study: "Study", smallest: Contest, goal: float) -> tuple["Trial", Reach, Curve]:
    from obsval._procedure.cross_validation import calibrate_part, folds_of  # a model needs no estimator

    folds = folds_of(study.folds)
    parts = [study.sample.take(fold.training) for fold in folds]
    fit = partial(calibrate_part, settings=study.settings)
    fitted = run_all(fit, parts, jobs=study.options.jobs, label="Fitting the folds")
    folds = [replace(fold, calibration=one) for fold, one in zip(folds, fitted, strict=True)]
    tried: dict[int, Trial] = {}

    def score(count: int) -> float | None:
        if (sized := smallest.resized(count)) is None:
            return None
        tried[count] = tried.get(count) or study.run(sized, folds)
        return study.scorer.r2(tried[count].validation.chosen)[0]

    needed = fewest(score, len(smallest.fixed[0].actions), goal)
    for factor in _BEYOND:
        score(int(np.ceil(factor * needed)))
    trials = dict(sorted(tried.items()))
    curve = tuple(
        CurvePoint(
            count,
            one.selection.entries[one.selection.choice].value,
            study.scorer.held_out(one.validation.chosen),
        )
        for count, one in trials.items()
    )
    sure = (point.readings for point in curve if point.held_out is not None and point.held_out.low >= goal)
    # The score of following the advice lets each fold pick the number too, from its training units alone.
    validations = [one.validation for one in trials.values()]
    chosen = validations[-1].chosen.copy()
    for number, fold in enumerate(folds):
        enough = next(
            (one for one in validations if one.outcomes[number].expected_r2 >= goal), validations[-1]
        )
        chosen[fold.split, fold.held_out] = enough.chosen[fold.split, fold.held_out]
    trial = replace(trials[needed], validation=replace(trials[needed].validation, chosen=chosen))
    return trial, Reach(goal, needed, next(sure, None)), curve
