"""The recommended protocol, made ready to be saved."""

import math
from dataclasses import replace

import numpy as np

from obsval._calibration.intervals import Margins
from obsval._evaluation.study import Study, Trial
from obsval._procedure.fitted import FittedProtocol
from obsval._procedure.promise import Likeness, Promise
from obsval._resampling.agreement import HeldOut
from obsval._resampling.scores import mean_error


def ready(study: Study, trial: Trial, number: int, expected: HeldOut | None) -> FittedProtocol:
    """For the target of this `number`: with intervals from its held-out errors, and what it remembers of the pilot."""
    aim, validation, choice = study.aims[number], trial.validations[number], trial.selection.choice
    sample, fitted = aim.sample, trial.selection.recommended(number)
    estimates, lost, design = (
        validation.estimates[choice],
        validation.lost[choice],
        (sample.weights, sample.groups),
    )
    margins, errors = Margins.fit(estimates, lost, sample, aim.is_share), estimates - sample.targets
    fitted = replace(
        fitted,
        margins=margins,
        likeness=Likeness.of(fitted.paid(aim.task.device.read(sample, fitted.protocol.actions)), *design),
    )
    if expected is None:
        return fitted
    low, high = margins.interval(estimates, lost)
    covered = ((low <= sample.targets) & (sample.targets <= high)).mean(axis=0)
    by_date = (
        0.0
        if sample.dates is None
        else np.bincount(sample.dates, errors.mean(axis=0)) / np.bincount(sample.dates)
    )
    level_error = float(np.mean([mean_error(row, *design) for row in errors]))
    promise = Promise(
        r2=expected.r2,
        rmse=expected.rmse,
        # The level is uncertain by the pilot's own sampling error. A bias that the folds show beyond that is one.
        bias_error=math.hypot(level_error, min(abs(expected.bias), level_error)),
        mse_error=float(np.mean([mean_error(row**2, *design) for row in errors]))
        / max(expected.rmse**2, 1e-300),
        coverage_error=max(mean_error(covered, *design), math.sqrt(0.05 * 0.95 / sample.size)),
        by_date=study.independence.by_date,
        by_subject=study.options.weighting == "subject",
        pilot_noise=aim.task.settings.pilot_noise,
        date_error=float(np.sqrt(np.mean(np.square(by_date)))),
    )
    return replace(fitted, promise=promise)
