"""What a protocol read of some units, and with their targets, all that its predictor may learn from."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from obsval._estimation.units import Units
from obsval._model import Floats, Indices, Mask, Observation


class Retimed(NamedTuple):
    """What the model makes of readings at each unit's own times. Each has the shape (m,)."""

    modelled: Floats
    lost: Floats  # the variance that those times add to the error
    narrowing: Floats  # or the factor, at most 1, by which they shrink it
    seen: Floats  # the target's own formula on them


@dataclass(frozen=True, eq=False)
class Readings:
    """Of m units. Each array has NaN where something is missing."""

    values: Floats  # (m, d), the numbers of an `Observation`
    plain: Floats  # (m,), the formula of the target's figure on them
    covariates: Floats  # (m, q)
    is_partial: Mask | None = None  # (m, d): averages over too little of their window
    worn: Floats | None = None  # (m,): the share of the period whose record was kept
    lost: Floats | float = 0.0  # (m,): the variance that missed readings add, once there is a predictor
    due: Mask | None = None  # (m, paid): the readings that the protocol asked for; by default all
    retimed: Retimed | None = None  # where the readings were taken at other times than those of `values`
    unrecorded: Floats | float = 0.0  # (m,): what gaps in the signals alongside add to the squared error

    @property
    def planned(self) -> Mask:
        """The same for all the numbers, shape (m, d)."""
        planned = np.ones(self.values.shape, dtype=bool)
        if self.due is not None:
            planned[:, : self.due.shape[1]] = self.due
        return planned

    def missed(self, paid: int) -> Mask:
        """Which of the protocol's own readings (m, paid) were due and not taken."""
        return (np.isnan(self.values) & self.planned)[:, :paid]

    def take(self, units: Indices) -> "Readings":
        parts: dict[str, Any] = {
            name: part[units] for name, part in vars(self).items() if isinstance(part, np.ndarray)
        }
        retimed = self.retimed and Retimed(*(part[units] for part in self.retimed))
        return replace(self, **parts, retimed=retimed)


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
