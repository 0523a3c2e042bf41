"""Whether the readings, taken at face value, run high or low."""

import numpy as np

from obsval._estimation.units import Units
from obsval._model import Floats
from obsval._resampling.scores import mean_statistic
from obsval._results.fieldwork import PlainBias
from obsval._validation.training_fit import TargetData

# A bias is worth a word from this share of the target's standard deviation, or of a positive target's mean.
_OF_SPREAD = 0.25
_OF_MEAN = 0.1


def plain_bias(data: TargetData, plain: Floats, units: Units) -> PlainBias | None:
    """From plain estimates (rows, m), with NaN where there is none. None unless it is notable and beyond chance."""
    truths = data.truths
    is_read = ~np.isnan(plain).any(axis=0)
    groups = len(np.unique(units.groups[is_read]))
    if data.outcome is not None or data.target.is_yes_or_no(truths) or is_read.mean() < 0.5 or groups < 2:
        return None
    errors = plain.mean(axis=0) - truths
    notable = min(_OF_SPREAD * truths.std(), _OF_MEAN * truths.mean() if truths.min() >= 0 else np.inf)
    if data.is_relative:
        errors /= truths
        notable /= truths.mean()
    bias = mean_statistic(errors, units.weights, units.groups)
    return PlainBias(bias.value, *bias.interval) if abs(bias.value) > max(notable, bias.margin) else None
