"""Whether a saved protocol still holds."""

import numpy as np

from obsval._errors import InputError
from obsval._evaluation.new_readings import cautions, independent, open_saved, take_readings, unlike_pilot
from obsval._evaluation.verdict import failures
from obsval._model import Floats, Indices
from obsval._options.analysis import AgreementOptions
from obsval._options.declare import takes
from obsval._options.requests import CheckRequest
from obsval._pilot.new_units import read_new
from obsval._procedure.covariates import encode
from obsval._procedure.device import Device
from obsval._resampling.folds import FOLDS, time_blocks
from obsval._resampling.scores import Estimate, Scorer, mean_error
from obsval._results.check import Check

_FEW_GROUPS = 20


@takes(CheckRequest)
def check(asked: CheckRequest) -> Check:
    """Score a saved protocol on whole records of new units, with its predictor and intervals as they were saved."""
    fitted, files = open_saved(asked.protocol)
    units, target = read_new(asked.dense, fitted.setup, asked, dense=True), fitted.predictor.target
    targets, (weights, groups, subjects) = units.targets(target), independent(units, fitted)
    if (
        groups.max() + 1 < FOLDS
        and units.cohort.dates is not None
        and len(np.unique(units.cohort.dates)) >= FOLDS
    ):
        groups = time_blocks(units.cohort.dates)
    _check_enough(targets, groups)
    count = int(groups.max()) + 1
    taken, notes = take_readings(units.readings(target), fitted, None)
    notes += unlike_pilot(taken, units, fitted)
    notes += [
        f"With only {count} independent subjects or runs of dates, only a large failure would show."
    ] * (count < _FEW_GROUPS)
    covariates = encode(fitted.covariates, units.cohort.covariates, len(taken))
    notes += cautions(taken, covariates, fitted)
    if fitted.promise is not None:
        device = Device(fitted.timeline.grid, fitted.promise.pilot_noise, asked.seed)
        noisier = device.with_noise(taken, fitted.protocol.actions, np.arange(len(taken)))
        if not np.array_equal(noisier, taken, equal_nan=True):
            notes.append(
                "The protocol's readings are noisier than the pilot's, so that noise was added to these too."
            )
        taken = noisier
    options = asked.only(AgreementOptions)
    held_out, covered = fitted.score(
        taken, covariates, Scorer(targets, weights, groups, subjects, options, is_frozen=True)
    )
    errors = held_out.estimates[0] - targets
    errors[np.abs(errors) <= 1e-9 * np.ptp(targets)] = 0  # rounding is no bias
    margin = Estimate(held_out.bias, mean_error(errors, weights, groups), count - 1).margin
    return Check(
        units=len(targets),
        subjects=int(subjects.max()) + 1,
        left_out=units.left_out,
        target=target.name,
        target_mean=float(targets.mean()),
        held_out=held_out,
        coverage=float(np.average(covered, weights=weights)),
        promised=fitted.promise,
        failures=failures(errors, covered, weights, groups, fitted.promise),
        bias_interval=(held_out.bias - margin, held_out.bias + margin),
        targets=targets,
        index=units.cohort.index,
        fitted=fitted,
        options=options,
        notes=(*units.notes, *notes),
        seed=asked.seed,
        inputs=units.inputs + files,
    )


def _check_enough(targets: Floats, groups: Indices) -> None:
    if (count := len(np.unique(groups))) < FOLDS:
        raise InputError(
            f"Too few units: check needs {FOLDS} subjects or dates, and these data have {count}."
        )
    if np.ptp(targets) <= 1e-12 * np.abs(targets).max():
        raise InputError(
            f"The target is {targets[0]:.6g} for every unit here, so it has no R². "
            "Check that the units of measurement are the pilot's."
        )
