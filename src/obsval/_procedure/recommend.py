"""Choose a protocol from the training units alone, so that a fold can repeat the choice."""

import numpy as np

from obsval._calibration.fit import Calibration
from obsval._calibration.sample import effective_size
from obsval._model import Floats
from obsval._procedure.contest import Entry

# The share of the squared error by which a search flatters itself, per reading and per 1/units: little
# on a smoothed covariance, and far more on the sample's own.
_OPTIMISM_SMOOTH, _OPTIMISM_SAMPLE = 0.125, 12.0
_VETO = 1.5  # standard errors


def lowest_error(entries: list[Entry], losses: Floats, calibration: Calibration) -> int:
    """Among protocols that were fixed beforehand: the lowest training error, and of equals the cheapest.

    `losses` (entries, m) are squared errors over the variance.
    Fitting d slopes to n units flatters a squared error by about 2d/n (Akaike),
    and a smoothed covariance fits them only as far as it follows the sample's.
    """
    sample = calibration.sample
    learner = calibration.settings.learner
    freedom = 1.0 if learner.is_regression else 0.0 if learner.is_plain else _sample_share(calibration)
    sizes = np.array([len(entry.protocol.actions) for entry in entries])
    expected = losses @ sample.weights * np.exp(np.minimum(2 * freedom * sizes / sample.size, 10))
    best = np.flatnonzero(expected <= expected.min() + 1e-9 * sample.weights.sum())
    return int(min(best, key=lambda index: entries[index].protocol.cost))


def _sample_share(calibration: Calibration) -> float:
    return max(signal.sample_share for scale, signal in calibration.signals.items() if scale != "target")


def simple_unless_better(entries: list[Entry], losses: Floats, calibration: Calibration) -> int:
    """Keep the simpler entry unless the model's gain outlasts its optimism and the units do not object."""
    sample = calibration.sample
    if sample.has_few_dates:
        return 0
    # No choice of places is the natural one, as even spacing is of times.
    share = 0.0 if calibration.settings.grid.channels.places else _sample_share(calibration)
    optimism = (_OPTIMISM_SMOOTH + _OPTIMISM_SAMPLE * share) / effective_size(sample.weights)
    choice = 0
    for index, entry in enumerate(entries):
        expected_error = (1 - entry.value) * np.exp(min(optimism * len(entry.protocol.actions), 10))
        gains = np.bincount(sample.groups, sample.weights * (losses[choice] - losses[index]))
        if expected_error < 1 - entries[choice].value - 1e-9 and gains.sum() >= -_VETO * np.linalg.norm(
            gains
        ):
            choice = index
    return choice
