"""Choose a protocol from the training units alone, so that a fold can repeat the choice."""

import numpy as np

from obsval._calibration.fit import Calibration
from obsval._calibration.sample import effective_size
from obsval._model.arrays import Floats
from obsval._procedure.contest import Entry

# The share of the squared error by which a search flatters itself, per reading and per 1/units: little
# on a smoothed covariance, and far more on the sample's own.
_OPTIMISM_SMOOTH, _OPTIMISM_SAMPLE = 0.125, 12.0
_VETO = 1.5  # standard errors


def lowest_error(errors: Floats, weights: Floats) -> int:
    """Among protocols that were fixed beforehand, training errors (entries, m) are a fair guide."""
    return int(np.argmin(errors**2 @ weights))


def simple_unless_better(entries: list[Entry], errors: Floats, calibration: Calibration) -> int:
    """Keep the simpler entry unless the model's gain outlasts its optimism and the units do not object."""
    sample = calibration.sample
    raw_share = max(signal.sample_share for scale, signal in calibration.signals.items() if scale != "target")
    optimism = (_OPTIMISM_SMOOTH + _OPTIMISM_SAMPLE * raw_share) / effective_size(sample.weights)
    choice = 0
    for index, entry in enumerate(entries):
        expected_error = (1 - entry.value) * np.exp(min(optimism * len(entry.protocol.actions), 10))
        gains = np.bincount(sample.groups, sample.weights * (errors[choice] ** 2 - errors[index] ** 2))
        if expected_error < 1 - entries[choice].value - 1e-9 and gains.sum() >= -_VETO * np.linalg.norm(
            gains
        ):
            choice = index
    return choice
