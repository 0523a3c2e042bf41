"""The Gaussian model that a pilot suggests."""

from dataclasses import replace
from typing import Any

import numpy as np

from obsval._errors import InputError
from obsval._model.marginals import Affine
from obsval._model.objective import split_covariance
from obsval._model.targets import Mean
from obsval._resampling.parallel import one_thread
from obsval._studies.evaluation.options import Options
from obsval._studies.evaluation.study import Study
from obsval._studies.model import Model
from obsval._studies.sources import open_source


def calibrate(
    source: Any, *, estimator: str = "auto", pilot_noise: float | None = None, **flags: Any
) -> Model:
    """Fit each time's mean and standard deviation, and their correlation, to a pilot.

    The model's values have not been checked on held-out units; `compare` and `design` do that.
    """
    pilot = open_source(source, **flags)
    if isinstance(pilot, Model):
        raise InputError("calibrate needs a pilot, not a model.")
    study = Study.prepare(pilot, Mean(), Options(estimator=estimator, pilot_noise=pilot_noise))
    sample, settings = replace(study.sample, covariates=np.empty((len(pilot.units), 0))), study.settings
    with one_thread():
        signal = settings.estimator.fit(sample.readings, sample, settings.pilot_noise, settings.weights)
    correlation, sd = split_covariance(signal.covariance)
    name = f"a model fitted to {len(pilot.units)} units"
    return Model(correlation, pilot._timeline, Affine(signal.slopes[0], sd), name, pilot._inputs)
