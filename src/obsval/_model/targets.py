"""A target maps a unit's record to one number. Here is what all share, and those with exact values."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats
from obsval._model.averages import Mean, State, TimeAverage
from obsval._model.records import Records, grouped_means, held_means, trapezoid_lengths
from obsval._model.scope import Scope


class Form(NamedTuple):
    """Θ = Σ weights_j g(X_j) on the grid. The weights need not be positive, nor sum to 1."""

    g: TimeAverage
    weights: Floats


@dataclass(frozen=True, eq=False)
class Target(ABC):
    name: str  # as the user writes it
    scope: Scope

    @property
    @abstractmethod
    def noun(self) -> str:
        """Such as "the share of time above 180"."""

    @property
    def words(self) -> str:
        scope = self.scope
        of = (
            " of the mean over the places"
            if scope.is_network
            else f" {'at' if scope.grid.channels.places else 'of'} {scope.channel}" * bool(scope.channel)
        )
        return self.noun + of.replace("of the mean ", "", int(self.noun == "the mean")) + scope.words

    @property
    def is_share(self) -> bool:
        """Whether Θ lies between 0 and 1."""
        return False

    @property
    def g(self) -> TimeAverage:
        """The threshold or the state that the target is about, or else the signal itself."""
        return Mean()

    @property
    def time_form(self) -> Form | None:
        """Θ as a sum over the times of its own signal, if it is one."""
        return None

    @cached_property
    def form(self) -> Form | None:
        """The same over all coordinates. None where protocols have no exact value, and are simulated."""
        own = self.time_form
        if own is None or (self.scope.is_network and not isinstance(own.g, Mean)):
            return None
        return Form(own.g, self.scope.on_coordinates(own.weights))

    @property
    def takes_weights(self) -> bool:
        return True

    def is_certain(self, truths: Floats) -> bool:
        """Whether it is an event that happens in every unit, so that only its detection can be scored."""
        return False

    @abstractmethod
    def formula(self, records: Records, units: int) -> Floats:
        """Θ of each unit from whatever these records hold, which are in order and in scope; NaN with none."""

    def measure(self, records: Records, units: int) -> Floats:
        """Θ of each unit's whole record; NaN where that lacks too much of the span."""
        part = self.scope.cut(records)
        return np.where(self.scope.is_covered(part, units), self.formula(part, units), np.nan)

    def of_part(self, records: Records, units: int) -> Floats:
        """The plain estimate from some of each unit's record."""
        return self.formula(self.scope.cut(records), units)

    def plain(self, times: Floats, readings: Floats, widths: Floats | None = None) -> Floats:
        """The plain estimate (m,) from readings (m, d) with NaN where missed. Windows count by their widths."""
        if self.scope.is_network:
            times, readings, widths = _over_places(times, readings, widths)
        grid, order = self.scope.grid, np.argsort(times, kind="stable")
        unit, column = np.nonzero(~np.isnan(readings[:, order]))
        at = order[column]
        lengths: Floats = np.ones(len(unit))
        if widths is not None and np.ptp(widths) > grid.tolerance:
            lengths = widths[at]
        elif grid.trapezoid and self.takes_weights:
            # A lone reading has no length, and must still stand for all.
            lengths = trapezoid_lengths(unit, times[at]) + 1e-12 * grid.length
        elif self.takes_weights and np.ptp(grid.weights) > 1e-9 * grid.weights.max():
            # The user's weights count, but for the mere length of a time's step.
            steps = np.minimum(np.diff(grid.times, append=np.inf), np.diff(grid.times, prepend=-np.inf))
            lengths = (grid.weights / steps)[[grid.nearest(time) for time in times]][at]
        return self.of_part(Records(unit, times[at], lengths, readings[unit, at], at), len(readings))

    def of_paths(self, paths: Floats) -> Floats:
        """Θ from the values (..., width) of all coordinates."""
        return self.of_curves(self.scope.gathered(paths))

    def of_curves(self, paths: Floats) -> Floats:
        """Θ of whole curves (..., p) of its own signal."""
        assert self.time_form is not None
        return self.time_form.g(paths) @ self.time_form.weights

    def limits(self, plain: Floats, is_positive: bool) -> tuple[Floats | float, Floats | float]:
        """What Θ cannot pass, given the plain estimate from exact readings and whether the signal is never negative."""
        return (0.0, 1.0) if self.is_share else (0.0 if is_positive else -np.inf, np.inf)


def _over_places(
    times: Floats, readings: Floats, widths: Floats | None
) -> tuple[Floats, Floats, Floats | None]:
    """The readings of one moment as their mean, which is the signal that a network's target is of."""
    moments, firsts = np.unique(times, return_index=True)
    means = held_means(readings, moments[:, None] == times)
    return moments, means, None if widths is None else widths[firsts]


@dataclass(frozen=True, eq=False)
class Average(Target):
    """The average of g(X) over time."""

    function: TimeAverage
    is_weighted: bool = False

    @property
    def noun(self) -> str:
        return self.function.words.replace("the ", "the weighted ", int(self.is_weighted))

    @property
    def is_share(self) -> bool:
        return self.function.is_share

    @property
    def g(self) -> TimeAverage:
        return self.function

    @property
    def time_form(self) -> Form:
        return Form(self.function, self.scope.weights)

    def formula(self, records: Records, units: int) -> Floats:
        values = self.function(records.value)
        if not np.isfinite(values).all():
            raise InputError(
                f"The target {self.name} is not finite at {records.value[~np.isfinite(values)][0]:g}. "
                "Give a function that is defined for all the data."
            )
        means = grouped_means(records.unit, records.length, values, units)
        return means.clip(0, 1) if self.is_share else means

    def measure(self, records: Records, units: int) -> Floats:
        if not (self.scope.stretches and self.scope.grid.trapezoid) or records.episodes or self.is_weighted:
            return super().measure(records, units)
        part = self.scope.bridged(replace(records, value=self.function(records.value)))
        return np.where(
            self.scope.is_spanned(part, units),
            grouped_means(part.unit, part.length, part.value, units),
            np.nan,
        )

    def limits(self, plain: Floats, is_positive: bool) -> tuple[Floats | float, Floats | float]:
        return super().limits(plain, is_positive and isinstance(self.function, Mean | State))


@dataclass(frozen=True, eq=False)
class Area(Target):
    """The trapezoid integral, from the first sample in the span to the last."""

    noun = "the area under the curve"
    takes_weights = False

    @property
    def time_form(self) -> Form:
        return Form(Mean(), self.scope.areas)

    def formula(self, records: Records, units: int) -> Floats:
        return np.where(
            np.bincount(records.unit, minlength=units),
            records.total(records.length * records.value, units),
            np.nan,
        )

    def measure(self, records: Records, units: int) -> Floats:
        if records.episodes:
            return super().measure(records, units)
        # Samples beyond a plan's span have no length, and only serve a span that asks for them.
        part = self.scope.bridged(records if self.scope.stretches else records.take(records.length > 0))
        return np.where(self.scope.is_spanned(part, units), self.formula(part, units), np.nan)

    def of_part(self, records: Records, units: int) -> Floats:
        return self.formula(
            self.scope.cut(records) if records.episodes else self.scope.bridged(records), units
        )


@dataclass(frozen=True, eq=False)
class Contrast(Target):
    """The mean over one span, less that over another."""

    first: Average
    second: Average

    @property
    def noun(self) -> str:
        return f"{self.first.words}, less that{self.second.scope.words}"

    @property
    def time_form(self) -> Form:
        return Form(Mean(), self.first.time_form.weights - self.second.time_form.weights)

    def formula(self, records: Records, units: int) -> Floats:
        return self.first.of_part(records, units) - self.second.of_part(records, units)

    def measure(self, records: Records, units: int) -> Floats:
        return self.first.measure(records, units) - self.second.measure(records, units)

    def limits(self, plain: Floats, is_positive: bool) -> tuple[float, float]:
        return -np.inf, np.inf
