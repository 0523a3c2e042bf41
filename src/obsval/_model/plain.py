"""The plain estimate: a target's own formula on what a protocol read, with nothing fitted."""

import numpy as np

from obsval._model.arrays import Floats
from obsval._model.observation import Observation
from obsval._model.records import row_means
from obsval._model.targets import Target


def plain_estimate(target: Target, observation: Observation, values: Floats) -> Floats:
    """From the numbers (m, d), which are NaN where missed; shape (m,), NaN where they give nothing.

    A formula that names a signal alongside takes all of that, and lines through the readings. A positive mean takes
    the ratio to the first signal alongside.
    """
    if target.uses_alongside:
        return _of_readings(target, observation, values)
    own = values[:, : observation.paid]
    plain = _of_readings(target, observation, own)
    if not (observation.grid.channels.alongside and target.is_mean):
        return plain
    size = observation.grid.size
    reference = values[:, observation.paid :][:, :size]
    beside = np.where(np.isnan(own), np.nan, row_means(reference, observation.time_rows))
    whole = row_means(reference, target.scope.weights[None])[:, 0]
    above = _of_readings(target, observation, np.where(np.isnan(beside), np.nan, own))
    below = _of_readings(target, observation, beside)
    is_own = target.scope.mix[observation.channels[: observation.paid]] > 0
    is_positive = (below > 0) & ~np.isnan(whole) & ~(np.hstack([reference, own[:, is_own]]) < 0).any(axis=1)
    return np.where(is_positive, whole * above / np.where(is_positive, below, 1.0), plain)


def _of_readings(target: Target, observation: Observation, values: Floats) -> Floats:
    """From the protocol's own numbers, and any that follow them."""
    grid = observation.grid
    times = np.array([grid.centre(reading) for reading in observation.readings])
    widths = np.array([np.diff(grid.extent(reading))[0] for reading in observation.readings])
    free = observation.alongside[: values.shape[1] - observation.paid]
    times = np.append(times, grid.times[free % grid.size])
    widths = np.append(widths, np.zeros(len(free)))
    return target.of_readings(times, observation.channels[: len(times)], values, widths)
