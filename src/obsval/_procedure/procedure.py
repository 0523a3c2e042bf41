"""All that is learned from a set of training units: the model, the search, the predictors and the choice."""

from dataclasses import dataclass

import numpy as np

from obsval._calibration.fit import Calibration, Settings, calibrate
from obsval._calibration.learners import fit_predictor
from obsval._calibration.sample import Sample
from obsval._model import Floats
from obsval._pilot.setup import Setup
from obsval._procedure.contest import Contest, Entry
from obsval._procedure.covariates import Covariate
from obsval._procedure.device import Device
from obsval._procedure.fitted import FittedProtocol
from obsval._procedure.recommend import lowest_error, simple_unless_better
from obsval._resampling.parallel import one_thread


@dataclass(frozen=True, eq=False)
class Selection:
    """Each entry of a contest with its predictor, and which of them to use."""

    entries: list[Entry]
    fitted: list[FittedProtocol]
    choice: int
    expected_r2: float  # of the choice, as the training units judge it

    @property
    def recommended(self) -> FittedProtocol:
        return self.fitted[self.choice]


@dataclass(frozen=True, eq=False)
class Procedure:
    settings: Settings
    contest: Contest
    device: Device
    setup: Setup
    covariates: tuple[Covariate, ...] = ()

    @one_thread()
    def fit(self, sample: Sample, calibration: Calibration | None = None) -> Selection:
        """`calibration` is the sample's own, where several procedures share it."""
        calibration = calibration or calibrate(sample, self.settings)
        entries, device = self.contest.entries(calibration.objective), self.device
        fits = {
            actions: fit_predictor(
                calibration, device.grid.rows(actions), device.noise(actions), device.read(sample, actions)
            )
            for actions in dict.fromkeys(entry.protocol.actions for entry in entries)
        }
        span = (float(np.nanmin(sample.values)), float(np.nanmax(sample.values)))
        fitted = [
            FittedProtocol(entry.protocol, self.setup, fits[entry.protocol.actions][0], self.covariates, span)
            for entry in entries
        ]
        errors = np.array([fits[entry.protocol.actions][1] for entry in entries]) - sample.targets
        choose = lowest_error if self.contest.space is None else simple_unless_better
        choice = choose(entries, errors, calibration)
        spread = sample.shares @ (sample.targets - sample.shares @ sample.targets) ** 2
        own_r2 = 1 - float(errors[choice] ** 2 @ sample.shares) / max(float(spread), 1e-300)
        return Selection(entries, fitted, choice, min(own_r2, entries[choice].value))

    def replay(self, fitted: FittedProtocol, units: Sample) -> tuple[Floats, Floats]:
        """A protocol's estimates for these units, and the variance that missed readings add; both (m,)."""
        readings = self.device.read(units, fitted.protocol.actions)
        return fitted.predictor.predict(readings, units.covariates), fitted.predictor.lost_variance(readings)
