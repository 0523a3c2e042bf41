"""The Gaussian model that a pilot suggests."""

from dataclasses import replace

import numpy as np

from obsval._errors import InputError
from obsval._estimation.signal_fit import SignalFit
from obsval._model import Affine, split_covariance
from obsval._options.analysis import ScoreOptions
from obsval._options.declare import takes
from obsval._options.requests import CalibrateRequest
from obsval._resampling.parallel import one_thread
from obsval._sources.model import Model
from obsval._sources.opening import open_pilot
from obsval._sources.scattered import ScatteredModel
from obsval._validation.prepared import PreparedPilot
from obsval._validation.usable import is_scattered


@takes(CalibrateRequest)
def calibrate(asked: CalibrateRequest) -> Model:
    """Fit each time's mean and standard deviation, and their correlation, to a pilot.

    The model's values have not been checked on held-out units; `compare` and `design` do that.
    """
    pilot = open_pilot(asked.source, asked)
    if pilot.parts:
        raise InputError("A Model is of one signal at one place. Use compare or design for several.")
    if is_scattered(pilot):
        return ScatteredModel.fit(pilot.as_points(), [pilot.parse("mean")], 0, 1).model
    options = ScoreOptions(estimator=asked.estimator, pilot_noise=asked.pilot_noise)
    data = PreparedPilot(pilot, [pilot.parse("mean")], options).data
    mean = data.targets[0]
    units = replace(data.units, covariates=np.empty((len(mean.truths), 0)))
    with one_thread():
        fit = SignalFit(mean.signal.grid, mean.signal.values, units, data.estimator, mean.signal.noise)
        process = fit.process(mean.target.loading)
    correlation, sd = split_covariance(process.covariance)
    name = f"a model fitted to {len(pilot.units)} units"
    return Model(
        correlation,
        replace(pilot.timeline, grid=replace(pilot.timeline.grid, is_view=False)),
        Affine(process.slopes[0], sd),
        name,
        pilot.inputs,
    )
