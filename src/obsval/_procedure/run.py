"""The whole procedure on one set of training units: search, fit the predictors, recommend."""

from dataclasses import dataclass

import numpy as np

from obsval._calibration.fit import Calibration
from obsval._calibration.predictor import Predictor
from obsval._calibration.sample import Sample
from obsval._calibration.stacking import fit_predictor
from obsval._model.actions import Action
from obsval._model.arrays import Floats
from obsval._procedure.contest import Contest, Entry
from obsval._procedure.readings import Device
from obsval._procedure.recommend import lowest_error, simple_unless_better


@dataclass(frozen=True, eq=False)
class Plan:
    entries: list[Entry]
    predictors: list[Predictor]
    choice: int
    training_r2: Floats

    def predict(self, device: Device, units: Sample) -> tuple[Floats, Floats]:
        """Each entry's estimates for these units, and the variance lost to missed readings; both (entries, m)."""
        readings = [device.read(units, entry.protocol.actions) for entry in self.entries]
        pairs = list(zip(self.predictors, readings, strict=True))
        estimates = [predictor.predict(taken, units.covariates) for predictor, taken in pairs]
        return np.array(estimates), np.array([predictor.lost_variance(taken) for predictor, taken in pairs])


def make_plan(calibration: Calibration, contest: Contest, device: Device) -> Plan:
    sample = calibration.sample
    entries = contest.entries(calibration.objective)
    fitted = {
        actions: fit_protocol(calibration, device, actions)
        for actions in dict.fromkeys(entry.protocol.actions for entry in entries)
    }
    predictors = [fitted[entry.protocol.actions][0] for entry in entries]
    errors = np.array([fitted[entry.protocol.actions][1] for entry in entries])
    if contest.space is None:
        choice = lowest_error(errors, sample.weights)
    else:
        choice = simple_unless_better(entries, errors, calibration)
    spread = sample.shares @ (sample.targets - sample.shares @ sample.targets) ** 2
    return Plan(entries, predictors, choice, 1 - errors**2 @ sample.shares / max(float(spread), 1e-300))


def fit_protocol(
    calibration: Calibration, device: Device, actions: tuple[Action, ...]
) -> tuple[Predictor, Floats]:
    """A protocol's predictor and its errors on the training units."""
    sample = calibration.sample
    readings = device.read(sample, actions)
    predictor, estimates = fit_predictor(
        calibration, device.grid.rows(actions), device.noise(actions), readings
    )
    return predictor, estimates - sample.targets
