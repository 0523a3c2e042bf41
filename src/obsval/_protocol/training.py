"""What a protocol read of some units, and with their targets, all that its predictor may learn from."""

from dataclasses import dataclass, replace

import numpy as np

from obsval._estimation.units import Units
from obsval._model import Floats, Indices, Mask, Observation


@dataclass(frozen=True, eq=False)
class Readings:
    """Of m units. Each array has NaN where something is missing."""

    values: Floats  # (m, d), the numbers of an `Observation`
    plain: Floats  # (m,), the formula of the target's figure on them
    covariates: Floats  # (m, q)
    is_partial: Mask | None = None  # (m, d): averages over too little of their window
    worn: Floats | None = None  # (m,): the share of the period whose record was kept
    lost: Floats | float = 0.0  # (m,): the variance that missed readings add, once there is a predictor

    def take(self, units: Indices) -> "Readings":
        return replace(self, **{name: part[units] for name, part in vars(self).items() if np.ndim(part)})


@dataclass(frozen=True, eq=False)
class Training:
    units: Units
    truths: Floats  # (m,), of the target's figure
    observation: Observation
    readings: Readings
    noise: Floats  # (d,), each number's error variance under the model, with its discretisation variance
    is_exact: bool  # the readings are values of the very record that the target is of

    def take(self, units: Indices) -> "Training":
        return replace(
            self, units=self.units.take(units), truths=self.truths[units], readings=self.readings.take(units)
        )
