"""A protocol's predictor under an assumed model."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from obsval._calibration.fit import Settings, known_calibration
from obsval._calibration.intervals import Margins
from obsval._calibration.learners import LEARNERS
from obsval._calibration.sample import Sample
from obsval._calibration.signal import PlugIn
from obsval._model import Protocol, TimeAverage
from obsval._options.analysis import FitOptions
from obsval._pilot.setup import Setup
from obsval._procedure.contest import Contest
from obsval._procedure.device import Device
from obsval._procedure.fitted import FittedProtocol
from obsval._procedure.procedure import Procedure
from obsval._procedure.promise import Likeness, Promise

if TYPE_CHECKING:
    from obsval._sources.model import Model

_SIMULATED_UNITS = 4000


def fit_on_model(
    model: "Model", target: TimeAverage, protocol: Protocol, options: FitOptions
) -> FittedProtocol:
    """The model's own predictor, with intervals from its errors on simulated units."""
    grid, units, ones = model.timeline.grid, np.arange(_SIMULATED_UNITS), np.ones(_SIMULATED_UNITS)
    values = model.simulate(_SIMULATED_UNITS, seed=options.seed)
    sample = Sample(values, target(values) @ grid.weights, np.empty((len(units), 0)), ones, units, units)
    # A model that is known needs no blend to hedge it.
    settings = Settings(target, grid.weights, PlugIn(), LEARNERS[options.predictor.replace("auto", "bayes")])
    procedure = Procedure(
        settings, Contest(grid, (protocol,)), Device(grid, 0.0, options.seed), Setup(model.timeline)
    )
    calibration = known_calibration(sample, settings, model.objective(target), model.marginals.mean)
    fitted = procedure.fit(sample, calibration).recommended
    estimates, lost = np.array(procedure.replay(fitted, sample))[:, None]
    errors = estimates - sample.targets
    r2 = procedure.contest.value(model.objective(target, settings.learner.is_linear), protocol)
    return replace(
        fitted,
        margins=Margins.from_errors(estimates, errors, lost, ones, units),
        promise=Promise(r2, math.sqrt(model.objective(target).variance * (1 - r2))),
        likeness=Likeness.of(procedure.device.read(sample, protocol.actions), ones, units),
    )
