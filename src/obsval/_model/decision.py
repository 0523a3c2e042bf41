"""A yes or no about a unit, which rests on a continuous figure."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from obsval._model.arrays import Floats, Indices, Mask
from obsval._model.averages import State, TimeAverage
from obsval._model.grid import Grid
from obsval._model.records import Records
from obsval._model.scope import Scope
from obsval._model.targets import Limits, Target, WholeRecords

# Seven readings of ten make a share of 0.7 only to within rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Cut:
    """Yes above a level, or with a `sign` of −1 below it; and at it, if `inclusive`."""

    level: float
    sign: float
    inclusive: bool

    def distances(self, values: Floats) -> Floats:
        """How far each value lies on the side of yes."""
        return self.sign * (values - self.level)

    def answers(self, values: Floats) -> Floats:
        """1 or 0 for each value; NaN stays NaN."""
        slack = _ROUNDING * (abs(self.level) or 1.0)
        distances = self.distances(values)
        return np.where(
            np.isnan(values), np.nan, distances >= -slack if self.inclusive else distances > slack
        )


@dataclass(frozen=True, eq=False)
class Decision(Target):
    """1 where the `margin` is beyond a `Cut`, and else 0.

    For `a >= 5` the margin is a and the level 5, so that a keeps its exact form and its limits. For `a >= b` the
    margin is a − b.
    """

    margin: Target
    inclusive: bool
    level: float = 0.0
    sign: float = 1.0
    said: str = ""  # the condition in words
    is_binary = True
    is_share = True

    @property
    def noun(self) -> str:
        return f"whether {self.said or self.name}"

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

    @property
    def cut(self) -> Cut:
        return Cut(self.level, self.sign, self.inclusive)

    @property
    def figure(self) -> Target:
        return self.margin

    def of_figures(self, figures: Floats) -> Floats:
        return self.cut.answers(figures)

    @property
    def summary(self) -> Target:
        return self.margin.summary

    @property
    def of_summaries(self) -> Target:
        return replace(self, margin=self.margin.of_summaries)

    @property
    def support(self) -> Floats:
        return self.margin.support

    @property
    def mix(self) -> Floats:
        return self.margin.mix

    @property
    def states(self) -> tuple[State, ...]:
        return self.margin.states

    @property
    def shifted(self) -> Scope | None:
        return self.margin.shifted

    @property
    def kept_ranges(self) -> Floats | None:
        return self.margin.kept_ranges

    def in_ranges(self, ranges: Floats) -> Self:
        return replace(self, margin=self.margin.in_ranges(ranges))

    def of_record(self, whole: WholeRecords) -> Floats:
        return self.cut.answers(self.margin.of_record(whole))

    def limits(self, plain: Floats, is_positive: Mask) -> Limits:
        """`plain` is the margin's. A peak that a reading has already shown settles the answer."""
        ends = self.margin.limits(plain, is_positive)
        first, second = (self.cut.answers(np.asarray(end)) for end in ends)
        return np.minimum(first, second), np.maximum(first, second)

    def on(self, grid: Grid) -> Self:
        return replace(super().on(grid), margin=self.margin.on(grid))

    def firm(self, spread: float) -> Self:
        return replace(self, margin=self.margin.firm(spread))

    def within(self, values: Floats) -> Self:
        return replace(self, margin=self.margin.within(values))

    def formula(self, records: Records, units: int) -> Floats:
        return self.cut.answers(self.margin.formula(records, units))

    def measure(self, records: Records, units: int) -> Floats:
        return self.cut.answers(self.margin.measure(records, units))

    def of_part(self, records: Records, units: int) -> Floats:
        return self.cut.answers(self.margin.of_part(records, units))

    def of_readings(self, times: Floats, channels: Indices, readings: Floats, widths: Floats) -> Floats:
        return self.cut.answers(self.margin.of_readings(times, channels, readings, widths))

    def plain(self, times: Floats, readings: Floats, widths: Floats | None = None) -> Floats:
        return self.cut.answers(self.margin.plain(times, readings, widths))

    def of_paths(self, paths: Floats) -> Floats:
        return self.cut.answers(self.margin.of_paths(paths))

    def of_curves(self, paths: Floats) -> Floats:
        return self.cut.answers(self.margin.of_curves(paths))


class CombinedDecision(Decision):
    """Comparisons joined by `and`, whose margin is the least of theirs, or by `or`, the greatest.

    Those may have different units, and then the margin's mean says little of its sign. So the answer itself is simulated.
    """

    @property
    def figure(self) -> Target:
        return self

    def of_figures(self, figures: Floats) -> Floats:
        return figures

    def limits(self, plain: Floats, is_positive: Mask) -> Limits:
        return 0.0, 1.0
