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
    def scopes(self) -> tuple[Scope, ...]:
        """Each part of the period that a unit must have been observed in."""
        return (self.scope,)

    @property
    def has_span(self) -> bool:
        return all(scope.stretches for scope in self.scopes)

    @property
    def grows_with_time(self) -> bool:
        """Whether a longer unit has more of it, as of an area."""
        return False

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
        """Θ of each unit's whole record; NaN where that gives none."""
        return self.formula(self.scope.cut(records), units)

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
        elif grid.rule.lines is not None and self.takes_weights:
            # A lone reading has no length, and must still stand for all.
            lengths = trapezoid_lengths(unit, times[at]) + 1e-12 * grid.length
        elif self.takes_weights and np.ptp(grid.weights) > 1e-9 * grid.weights.max():
            lengths = grid.rule.heights(grid.times, grid.weights)[[grid.nearest(time) for time in times]][at]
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
    def time_form(self) -> Form | None:
        scope = self.scope
        if not scope.is_linear:
            return None
        # A start at 0 takes its share of the time, and adds nothing.
        return Form(
            self.function, scope.weights if scope.at_start is None else scope.areas / scope.line_length
        )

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
        if self.scope.lines is None or records.episodes:
            return super().measure(records, units)
        return np.where(self.scope.is_spanned(records, units), self._of_lines(records, units), np.nan)

    def of_part(self, records: Records, units: int) -> Floats:
        of_samples = super().of_part(records, units)
        if self.scope.lines is None or records.episodes:
            return of_samples
        # A lone reading has no line, and must still stand for all.
        joined = self._of_lines(records, units)
        return np.where(np.isnan(joined), of_samples, joined)

    def _of_lines(self, records: Records, units: int) -> Floats:
        area, length = self.scope.integral(replace(records, value=self.function(records.value)), units)
        means = area / np.where(length > 0, length, np.nan)
        return means.clip(0, 1) if self.is_share else means

    def of_curves(self, paths: Floats) -> Floats:
        if self.scope.is_linear:
            return super().of_curves(paths)
        return self.scope.area_of_curves(paths) / self.scope.line_length

    def limits(self, plain: Floats, is_positive: bool) -> tuple[Floats | float, Floats | float]:
        return super().limits(plain, is_positive and isinstance(self.function, Mean | State))


@dataclass(frozen=True, eq=False)
class Area(Target):
    """The area under the lines that join the samples, in the signal's unit × the axis's."""

    noun = "the area under the curve"
    takes_weights = False
    grows_with_time = True

    @property
    def time_form(self) -> Form | None:
        return Form(Mean(), self.scope.areas) if self.scope.is_linear else None

    def formula(self, records: Records, units: int) -> Floats:
        if records.episodes:
            areas = records.total(records.length * records.value, units)
            return np.where(np.bincount(records.unit, minlength=units), areas, np.nan)
        areas, lengths = self.scope.integral(records, units)
        is_read = (lengths > 0) | (np.bincount(self.scope.cut(records).unit, minlength=units) > 0)
        return np.where(is_read & np.isfinite(areas), areas, np.nan)

    def measure(self, records: Records, units: int) -> Floats:
        areas = self.of_part(records, units)
        return areas if records.episodes else np.where(self.scope.is_spanned(records, units), areas, np.nan)

    def of_part(self, records: Records, units: int) -> Floats:
        # A line may run to a sample outside the span.
        return self.formula(self.scope.cut(records) if records.episodes else records, units)

    def of_curves(self, paths: Floats) -> Floats:
        return super().of_curves(paths) if self.scope.is_linear else self.scope.area_of_curves(paths)


@dataclass(frozen=True, eq=False)
class Total(Area):
    """The area under steps: the mean over the span × its length. So a gap counts at the unit's mean."""

    @property
    def time_form(self) -> Form:
        scope = self.scope
        grid = scope.grid
        weights = scope.weights
        if grid.rule.holds_values and scope.stretches and not grid.is_view:
            weights = scope.overlaps(grid.times, grid.times + grid.weights * Scope(grid).length)
        return Form(Mean(), weights * scope.length / (weights.sum() or 1.0))

    def formula(self, records: Records, units: int) -> Floats:
        return grouped_means(records.unit, records.length, records.value, units) * self.scope.length

    def measure(self, records: Records, units: int) -> Floats:
        scope = self.scope
        return self.formula(
            scope.clipped(records) if scope.grid.rule.holds_values else scope.cut(records), units
        )

    def of_part(self, records: Records, units: int) -> Floats:
        return self.formula(self.scope.cut(records), units)

    def plain(self, times: Floats, readings: Floats, widths: Floats | None = None) -> Floats:
        """Each reading counts by its window's width, or else by the step of its time."""
        grid = self.scope.grid
        if widths is None and not grid.is_view:
            widths = grid.length * self.time_form.weights[[grid.nearest(time) for time in times]]
        return super().plain(times, readings, widths)


@dataclass(frozen=True, eq=False)
class Contrast(Target):
    """The mean over one span, less that over another."""

    first: Average
    second: Average

    @property
    def noun(self) -> str:
        return f"{self.first.words}, less that{self.second.scope.words}"

    @property
    def scopes(self) -> tuple[Scope, ...]:
        return self.first.scope, self.second.scope

    @property
    def time_form(self) -> Form | None:
        first, second = (part.time_form for part in (self.first, self.second))
        return None if first is None or second is None else Form(Mean(), first.weights - second.weights)

    def of_curves(self, paths: Floats) -> Floats:
        return self.first.of_curves(paths) - self.second.of_curves(paths)

    def formula(self, records: Records, units: int) -> Floats:
        return self.first.of_part(records, units) - self.second.of_part(records, units)

    def measure(self, records: Records, units: int) -> Floats:
        return self.first.measure(records, units) - self.second.measure(records, units)

    def limits(self, plain: Floats, is_positive: bool) -> tuple[float, float]:
        return -np.inf, np.inf
