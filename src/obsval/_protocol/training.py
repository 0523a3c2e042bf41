"""What a protocol read of some units, and with their targets, all that its predictor may learn from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from obsval._estimation.units import Units
from obsval._model import Floats, Indices, Mask, Observation


@dataclass(frozen=True, eq=False)
class Readings:
    """Of m units. Each array has NaN where something is missing."""

    are_as_taken: ClassVar[bool] = False

    values: Floats  # (m, d), the numbers of an `Observation`
    plain: Floats  # (m,), the formula of the target's figure on them
    covariates: Floats  # (m, q)
    is_partial: Mask | None = None  # (m, d): averages over too little of their window
    worn: Floats | None = None  # (m,): the share of the period whose record was kept
    lost: Floats | float = 0.0  # (m,): the variance that missed readings add, once there is a predictor
    due: Mask | None = None  # (m, paid): the readings that the protocol asked for; by default all
    narrowing: Floats | float = 1.0  # (m,): the factor by which better times than planned shrink the error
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

    @property
    def seen(self) -> Floats:
        """The target's formula on the very readings that were taken, shape (m,)."""
        return self.plain

    def modelled_by(self, predict: Callable[[Floats, Floats], Floats]) -> Floats:
        return predict(self.values, self.covariates)

    def lost_variance(self, beyond_plan: Callable[["Readings"], Floats]) -> Floats:
        """What each unit's departures from the plan add to the variance of its error, shape (m,)."""
        lost = np.zeros(len(self.values))
        units = np.flatnonzero((np.isnan(self.values) & self.planned).any(axis=1))
        if units.size:
            lost[units] = np.maximum(beyond_plan(self.take(units)), 0.0)
        return lost

    def take(self, units: Indices) -> Self:
        parts: dict[str, Any] = {
            name: part[units] for name, part in vars(self).items() if isinstance(part, np.ndarray)
        }
        return replace(self, **parts)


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
