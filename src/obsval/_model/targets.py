"""A target maps a unit's record to one number. Here is what all share, and those with exact values."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats, Indices, Mask
from obsval._model.averages import Mean, State, TimeAverage
from obsval._model.dimensions import Dimension, KnownUnits
from obsval._model.expressions import ANY_NUMBER, Interval, Term
from obsval._model.grid import Grid
from obsval._model.records import Records, grouped_means, held_means, trapezoid_lengths
from obsval._model.scope import Scope


class Form(NamedTuple):
    """Θ = offset + Σ weights_j g(X_j) on the grid. The weights need not be positive, nor sum to 1."""

    g: TimeAverage
    weights: Floats
    offset: float = 0.0


Limits = tuple[Floats | float, Floats | float]


class WholeRecords(Protocol):
    """The records of m units, in all their channels."""

    def figure(self, target: "Target") -> Floats:
        """A figure of one signal, shape (m,); NaN for a unit that has too little of it."""

    def samples(self, target: "Target") -> Records:
        """The signal that such a figure is of, in order."""

    def figure_of(self, target: "Target", series: Records) -> Floats:
        """The figure of a series that was computed from such samples."""


@dataclass(frozen=True, eq=False)
class Target(Term):
    """Only `formula` is required. The defaults are safe: no limits, no exact values, and so simulation.

    A subclass with a `keyword` can be asked for by that name, alone or in a formula.
    """

    by_keyword: ClassVar[dict[str, type["Target"]]] = {}

    is_binary: ClassVar[bool] = False  # it is 0 or 1, and its estimate is a probability
    is_detectable: ClassVar[bool] = False  # it is 1 as soon as one reading shows it
    has_jumps: ClassVar[bool] = True  # rounding in the signal may change it by much, as at a threshold
    needs_code: ClassVar[bool] = False  # only a user's Python function can compute it
    holds_end: ClassVar[bool] = False  # its span holds its end, also in clock times
    needs_order: ClassVar[bool] = False  # so its span cannot pass the period's end, and go on from the start
    is_spread: ClassVar[bool] = False  # it is about the distances from the unit's mean
    of_condition: ClassVar[str] = ""  # its noun for a series that is true or false

    name: str  # as the user writes it
    scope: Scope

    def __init_subclass__(cls, keyword: str | None = None) -> None:
        if keyword is not None:
            Target.by_keyword[keyword] = cls

    @property
    def noun(self) -> str:
        """Such as "the share of time above 180"."""
        return f"the {self.name.partition('@')[0]}"

    @property
    def words(self) -> str:
        scope = self.scope
        whose = ""
        if scope.is_network:
            whose = " over the places" if self.noun == "the mean" else " of the mean over the places"
        elif scope.channel:
            whose = f" {'at' if scope.grid.channels.places else 'of'} {scope.channel}"
        return self.noun + whose + scope.words

    @property
    def powers(self) -> tuple[int, int] | None:
        """Of its signal's unit of measure and of time, which make its own unit; None where that is unclear."""
        return None

    def dimension(self, known: KnownUnits) -> Dimension:
        return known.figure({} if self.is_of_states else known.of(self.scope.channel), self.powers)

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
    def holds_total(self) -> bool:
        """Whether a unit's real length enters it, also where scaling the readings cannot show that."""
        return self.grows_with_time

    @property
    def is_share(self) -> bool:
        """Whether Θ lies between 0 and 1."""
        return False

    @property
    def g(self) -> TimeAverage:
        """The threshold or the state that the target is about, or else the signal itself."""
        return Mean()

    @property
    def states(self) -> tuple[State, ...]:
        """The sets of states that it is about. Its signal is the indicator of the first."""
        return (self.g,) if isinstance(self.g, State) else ()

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
    def offset(self) -> float:
        """The constant of its form, which the mathematics of a protocol's value leaves out."""
        return 0.0 if self.form is None else self.form.offset

    @property
    def is_linear(self) -> bool:
        return self.form is not None and isinstance(self.form.g, Mean)

    @property
    def is_of_states(self) -> bool:
        """Whether its signal is the indicator of some states, which no Gaussian model describes."""
        return isinstance(self.g, State)

    @property
    def support(self) -> Floats:
        """Each coordinate's share of the target's times and channels."""
        return self.scope.on_coordinates(self.scope.weights)

    @property
    def loading(self) -> Floats:
        """The weights of its form; or without one, of a mean that is somewhat like it."""
        return self.support if self.form is None else self.form.weights

    @property
    def mix(self) -> Floats:
        """Each channel's share in it."""
        return self.scope.mix

    @cached_property
    def own_coordinates(self) -> Mask:
        """Those of the channels that it is of."""
        return np.repeat(self.mix > 0, self.scope.grid.size)

    @property
    def uses_alongside(self) -> bool:
        channels = self.scope.grid.channels
        return bool(channels.alongside and self.mix[len(channels.readable) :].any())

    @property
    def like_coordinates(self) -> Mask:
        """Those of them that can be read, with the other places, since they hold the same signal."""
        grid = self.scope.grid
        is_readable = np.arange(grid.width) < grid.readable_width
        return is_readable if grid.channels.places else is_readable & self.own_coordinates

    @property
    def takes_weights(self) -> bool:
        return True

    @property
    def is_mean(self) -> bool:
        """Whether it is the mean of one signal, or of a state's indicator."""
        return False

    @property
    def figure(self) -> "Target":
        """What is estimated on the way to Θ. That is Θ itself, but for a decision on a continuous figure."""
        return self

    def of_figures(self, figures: Floats) -> Floats:
        """Θ from values of that figure."""
        return figures

    @property
    def is_order_statistic(self) -> bool:
        """Whether it is one of its signal's values, chosen by rank, so that Θ(T(X)) = T(Θ(X)) for any increasing T."""
        return False

    @property
    def needs_positive(self) -> bool:
        """Whether it is defined only for a signal that is never negative."""
        return False

    @property
    def shifted(self) -> Scope | None:
        """The times at which a treatment is taken to move the signal, unless it does so at all times."""
        return None

    def is_certain(self, truths: Floats) -> bool:
        """Whether it is an event that happens in every unit, so that only its detection can be scored."""
        return self.is_detectable and bool((truths == 1).all())

    def is_yes_or_no(self, truths: Floats) -> bool:
        """Whether its estimate is the probability of a 1. Of a Python function, only its values tell."""
        return (self.is_binary or self.needs_code) and bool(np.isin(truths, (0, 1)).all())

    def stays_a_share(self, truths: Floats) -> bool:
        """An outcome column may hold a share in per cent, or something else altogether."""
        return bool(self.is_share and truths.min() >= 0 and truths.max() <= 1) or self.is_yes_or_no(truths)

    def on(self, grid: Grid) -> Self:
        """The same target on a grid of the same times, with other signals alongside."""
        return replace(self, scope=replace(self.scope, grid=grid))

    def firm(self, spread: float) -> Self:
        """See `TimeAverage.firm`."""
        return self

    def within(self, values: Floats) -> Self:
        """See `TimeAverage.within`."""
        return self

    @property
    def is_delicate(self) -> bool:
        """Whether a model's curves must be kept near the values that were seen, as for a logarithm."""
        return False

    @property
    def kept_ranges(self) -> Floats | None:
        """Each channel's lowest and highest value (2, channels), if `within` kept them."""
        return None

    def in_ranges(self, ranges: Floats) -> Self:
        """As `within` left it, from its `kept_ranges`."""
        return self

    @property
    def needs_only_means(self) -> bool:
        """Whether the mean of each stretch of record tells as much of it as the whole stretch does."""
        return False

    @property
    def summary(self) -> "Target":
        """What a stretch of a kept record is reduced to for the model: its mean, or the target's own figure of it."""
        return Average("mean", Scope(self.scope.grid), Mean()) if self.needs_only_means else self

    @property
    def of_summaries(self) -> "Target":
        """The target as a function of those summaries on the grid; for a figure such as sd, only roughly."""
        if self.needs_only_means:
            return self
        return Average(self.name, self.scope, State(self.name) if self.is_share else Mean())

    @abstractmethod
    def formula(self, records: Records, units: int) -> Floats:
        """Θ of each unit from whatever these records hold, which are in order and in scope; NaN with none."""

    def of_record(self, whole: WholeRecords) -> Floats:
        """Each unit's true Θ, shape (m,); NaN where it has none."""
        return whole.figure(self)

    def measure(self, records: Records, units: int) -> Floats:
        """Θ of each unit's whole record; NaN where that gives none."""
        return self.formula(self.scope.cut(records), units)

    def of_part(self, records: Records, units: int) -> Floats:
        """The plain estimate from some of each unit's record."""
        return self.formula(self.scope.cut(records), units)

    def of_readings(self, times: Floats, channels: Indices, readings: Floats, widths: Floats) -> Floats:
        """The plain estimate (m,) from readings (m, d) of these channels, with NaN where missed. A point's width is 0."""
        own = self.scope.mix[channels] > 0
        if not own.any():
            return np.full(len(readings), np.nan)
        return self.plain(times[own], readings[:, own], widths[own] if widths[own].min() > 0 else None)

    def plain(self, times: Floats, readings: Floats, widths: Floats | None = None) -> Floats:
        """The same from readings of its own signal. Windows count by their widths."""
        if self.scope.is_network:
            times, readings, widths = _over_places(times, readings, widths)
        grid = self.scope.grid
        order = np.argsort(times, kind="stable")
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
        curves = self.scope.gathered(paths)
        return self.despite_gaps(curves) if self.uses_alongside else self.of_curves(curves)

    def despite_gaps(self, curves: Floats) -> Floats:
        """`of_curves` where some values are NaN. They count as gaps in a record do."""
        is_gap = np.isnan(curves)
        if not is_gap.any():
            return self.of_curves(curves)
        form = self.time_form
        if form is None or form.weights.min() < 0:
            figures = self.plain(self.scope.grid.times, curves.reshape(-1, curves.shape[-1]))
            return figures.reshape(curves.shape[:-1])
        seen = ~is_gap @ form.weights / form.weights.sum()
        return np.where(is_gap, 0.0, form.g(curves)) @ form.weights / np.where(seen > 0, seen, np.nan)

    def of_curves(self, paths: Floats) -> Floats:
        """Θ of whole curves (..., p) of its own signal."""
        if self.time_form is not None:
            return self.time_form.g(paths) @ self.time_form.weights
        inside = np.flatnonzero(self.scope.weights > 0)
        curves = paths.reshape(-1, paths.shape[-1])[:, inside]
        unit, column = np.divmod(np.arange(curves.size), len(inside))
        at = inside[column]
        lengths = self.scope.weights[at] * self.scope.length
        records = Records(unit, self.scope.grid.times[at], lengths, curves.ravel(), at)
        return self.formula(records, len(curves)).reshape(paths.shape[:-1])

    def bounds(self, low: float, high: float) -> Interval:
        """What Θ cannot pass, if its signal never passes these."""
        return (0.0, 1.0) if self.is_share else ANY_NUMBER

    @property
    def beyond_plain(self) -> int:
        """1 if Θ is never below its plain estimate from exact readings, −1 if never above it, and else 0."""
        return 0

    def limits(self, plain: Floats, is_positive: Mask) -> Limits:
        """What each unit's Θ cannot pass, given its plain estimate from exact readings, which may be NaN.

        `is_positive` says for each unit whether the signal is never negative.
        """
        low, high = (
            positive if positive == anyhow else np.where(is_positive, positive, anyhow)
            for positive, anyhow in zip(self.bounds(0.0, np.inf), self.bounds(*ANY_NUMBER), strict=True)
        )
        if self.beyond_plain > 0:
            return np.fmax(plain, low), high
        return low, (np.fmin(plain, high) if self.beyond_plain else high)


def total_bounds(low: float, high: float, size: float, grid: Grid) -> Interval:
    """Of `size` times a mean. A unit may be shorter than the usual period, and a day an hour longer."""
    most = size * (25 / 24 if grid.cyclic else 1.0)
    return min(low * most, 0.0), max(high * most, 0.0)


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
    of_condition = "the share of time when"

    @property
    def noun(self) -> str:
        return self.function.words.replace("the ", "the weighted ", int(self.is_weighted))

    @property
    def powers(self) -> tuple[int, int] | None:
        if self.is_share:
            return 0, 0
        return (1, 0) if isinstance(self.function, Mean) else None

    @property
    def is_share(self) -> bool:
        return self.function.is_share

    @property
    def ends_openly(self) -> bool:
        return not isinstance(self.function, Mean)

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
        if (is_undefined := np.isfinite(records.value) & ~np.isfinite(values)).any():
            raise InputError(
                f"The target {self.name} is not finite at {records.value[is_undefined][0]:g}. "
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

    def bounds(self, low: float, high: float) -> Interval:
        return (low, high) if type(self.function) is Mean else super().bounds(low, high)

    @property
    def is_mean(self) -> bool:
        return isinstance(self.function, Mean)

    def within(self, values: Floats) -> Self:
        return replace(self, function=self.function.within(values[:, self.own_coordinates]))


@dataclass(frozen=True, eq=False)
class Area(Target):
    """The area under the lines that join the samples, in the signal's unit × the axis's."""

    noun = "the area under the curve"
    powers = (1, 1)
    of_condition = "the length of time when"
    takes_weights = False
    grows_with_time = True
    needs_only_means = True
    has_jumps = False

    def bounds(self, low: float, high: float) -> Interval:
        # Lines run to each unit's own samples, so only the sign is sure.
        return (0.0 if low >= 0 else -np.inf), (0.0 if high <= 0 else np.inf)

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

    def bounds(self, low: float, high: float) -> Interval:
        return total_bounds(low, high, self.scope.length, self.scope.grid)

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
