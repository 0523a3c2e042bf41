"""A yes or no about a unit, which rests on a continuous figure."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from obsval._model.arrays import Floats, Indices
from obsval._model.averages import TimeAverage
from obsval._model.grid import Grid
from obsval._model.records import Records
from obsval._model.scope import Scope
from obsval._model.targets import Target

# Seven readings of ten make a share of 0.7 only to within rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Decision(Target):
    """1 where the `margin` is above 0, or at 0 if `inclusive`, and else 0. For a ≥ b the margin is a − b."""

    margin: Target
    inclusive: bool
    is_binary = True
    is_share = True

    @property
    def noun(self) -> str:
        return f"whether {self.name}"

    @property
    def words(self) -> str:
        return self.noun

    @property
    def scopes(self) -> tuple[Scope, ...]:
        return self.margin.scopes

    @property
    def grows_with_time(self) -> bool:
        return self.margin.grows_with_time

    @property
    def takes_weights(self) -> bool:
        return self.margin.takes_weights

    @property
    def g(self) -> TimeAverage:
        return self.margin.g

    def of_margins(self, margins: Floats) -> Floats:
        """1 or 0 for each margin; NaN where it is not known."""
        is_yes = margins >= -_ROUNDING if self.inclusive else margins > _ROUNDING
        return np.where(np.isnan(margins), np.nan, is_yes)

    def on(self, grid: Grid) -> Self:
        return replace(super().on(grid), margin=self.margin.on(grid))

    def firm(self, spread: float) -> Self:
        return replace(self, margin=self.margin.firm(spread))

    def within(self, values: Floats) -> Self:
        return replace(self, margin=self.margin.within(values))

    def formula(self, records: Records, units: int) -> Floats:
        return self.of_margins(self.margin.formula(records, units))

    def measure(self, records: Records, units: int) -> Floats:
        return self.of_margins(self.margin.measure(records, units))

    def of_part(self, records: Records, units: int) -> Floats:
        return self.of_margins(self.margin.of_part(records, units))

    def of_readings(self, times: Floats, channels: Indices, readings: Floats, widths: Floats) -> Floats:
        return self.of_margins(self.margin.of_readings(times, channels, readings, widths))

    def plain(self, times: Floats, readings: Floats, widths: Floats | None = None) -> Floats:
        return self.of_margins(self.margin.plain(times, readings, widths))

    def of_paths(self, paths: Floats) -> Floats:
        return self.of_margins(self.margin.of_paths(paths))

    def of_curves(self, paths: Floats) -> Floats:
        return self.of_margins(self.margin.of_curves(paths))
