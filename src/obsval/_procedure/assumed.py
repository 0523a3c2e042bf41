"""A protocol's predictor under a model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from obsval._calibration.fit import Settings, calibrate, known_calibration
from obsval._calibration.intervals import Margins
from obsval._calibration.learners import LEARNERS
from obsval._calibration.sample import Sample
from obsval._calibration.signal import Smoothed
from obsval._model import Affine, Protocol, Target
from obsval._options.analysis import FitOptions
from obsval._pilot.setup import Setup
from obsval._procedure.contest import Contest
from obsval._procedure.device import Device
from obsval._procedure.fitted import FittedProtocol
from obsval._procedure.procedure import Procedure, Task
from obsval._procedure.promise import Likeness, Promise

if TYPE_CHECKING:
    from obsval._sources.model import Model

SIMULATED_UNITS = 4000


def simulated_sample(model: "Model", target: Target, seed: int, count: int = SIMULATED_UNITS) -> Sample:
    values = model.simulate(count, seed=seed)
    targets = target.of_paths(values)
    values, targets = values[~np.isnan(targets)], targets[~np.isnan(targets)]
    units = np.arange(len(targets))
    return Sample(values, targets, np.empty((len(units), 0)), np.ones(len(units)), units, units)


def fit_on_model(
    model: "Model",
    targets: Sequence[Target],
    protocol: Protocol,
    values: Sequence[float],
    options: FitOptions,
    setup: Setup,
) -> FittedProtocol:
    """The model's own predictor for each target, whose R² are `values`, with intervals from simulated units."""
    first, *others = (
        _fit(model, target, protocol, value, options, setup)
        for target, value in zip(targets, values, strict=True)
    )
    return replace(first, others=tuple(others))


def _fit(
    model: "Model", target: Target, protocol: Protocol, r2: float, options: FitOptions, setup: Setup
) -> FittedProtocol:
    sample, objective = (
        simulated_sample(model, target, options.seed),
        model.objective(target, seed=options.seed),
    )
    # A model that is known needs no blend to hedge it.
    settings = Settings(
        target, Smoothed(), LEARNERS[options.predictor.replace("auto", "bayes")], seed=options.seed
    )
    if isinstance(model.marginals, Affine):
        calibration = known_calibration(sample, settings, objective, model.marginals)
    else:
        calibration = calibrate(sample, settings)
    task = Task(settings, Device(target, 0.0, options.seed))
    fitted = (
        Procedure((task,), Contest(model.timeline.grid, (protocol,)), setup).fit([calibration]).recommended()
    )
    taken = task.take(sample, protocol.actions)
    margins = Margins.fit(
        fitted.predict(taken)[None], np.zeros((1, len(sample.targets))), sample, target.is_share
    )
    promise = Promise(r2, math.sqrt(objective.variance * (1 - r2)))
    return replace(
        fitted,
        margins=margins,
        promise=promise,
        likeness=Likeness.of(taken.readings, sample.weights, sample.groups),
    )
