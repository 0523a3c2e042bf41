"""The fewest readings that reach a held-out R²."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from obsval._calibration.fit import Calibration
from obsval._procedure.contest import Contest
from obsval._resampling.parallel import run_all
from obsval._studies.comparison import CurvePoint, Reach
from obsval._studies.evaluation.reach import Budgets, curve_of, fewest, resized
from obsval._studies.evaluation.scoring import held_out
from obsval._studies.evaluation.study import Study
from obsval._studies.evaluation.validation import Fold, Validation, calibrate_part, folds_of, validate

# Counts beyond the answer, as multiples of it, that show what more readings would bring.
_BEYOND = (1.25, 1.5, 2.0)


def reach_on_pilot(
    study: Study, calibration: Calibration, budgets: Budgets, goal: float
) -> tuple[Contest, Validation, list[str], dict[str, Any]]:
    first, contest, warnings = budgets.smallest(study.noise)
    folds = folds_of(study)
    parts = [study.sample.take(fold.training) for fold in folds]
    fit = partial(calibrate_part, settings=study.settings)
    fitted = run_all(fit, parts, jobs=study.options.jobs, label="Fitting the folds")
    folds = [replace(fold, calibration=one) for fold, one in zip(folds, fitted, strict=True)]
    tried: dict[int, tuple[Contest, Validation]] = {}

    def score(count: int) -> float | None:
        if (sized := resized(contest, count)) is None:
            return None
        tried[count] = tried.get(count) or (sized, validate(study, calibration, sized, folds))
        return study.scorer.r2(tried[count][1].chosen)[0]

    needed = fewest(score, first, goal)
    for factor in _BEYOND:
        score(int(np.ceil(factor * needed)))
    validations = {count: tried[count][1] for count in sorted(tried)}
    curve = [
        CurvePoint(count, one.plan.entries[one.plan.choice].value, held_out(study, one.chosen))
        for count, one in validations.items()
    ]
    sure = (point.readings for point in curve if point.held_out is not None and point.held_out.low >= goal)
    extras = {"reach": Reach(goal, needed, next(sure, None)), "_make_curve": curve_of(curve)}
    chosen = _by_own_budgets(folds, list(validations.values()), goal)
    return tried[needed][0], replace(validations[needed], chosen=chosen), warnings, extras


def _by_own_budgets(folds: list[Fold], validations: list[Validation], goal: float) -> Any:
    """The predictions when each fold picks the number of readings too, from its training units alone."""
    chosen = validations[-1].chosen.copy()
    for number, fold in enumerate(folds):
        enough = next(
            (one for one in validations if one.outcomes[number].expected_r2 >= goal), validations[-1]
        )
        chosen[fold.split, fold.held_out] = enough.chosen[fold.split, fold.held_out]
    return chosen
