"""Targets that are made of others: a figure of an expression of the signals, and arithmetic on figures."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from obsval._errors import InputError
from obsval._model import expressions
from obsval._model.arrays import Floats, Indices, Mask
from obsval._model.averages import TIE, Mean, Pointwise, State, TimeAverage, in_range
from obsval._model.dimensions import Dimension, KnownUnits, dimension_of
from obsval._model.expressions import (
    ANY_NUMBER,
    Expression,
    Interval,
    Operation,
    Term,
    as_linear,
    evaluate,
    terms,
)
from obsval._model.grid import Grid
from obsval._model.joining import at_common_times, interpolated, moving_records, trailing_means
from obsval._model.lines import begun_at
from obsval._model.records import Records, row_means
from obsval._model.scope import Scope
from obsval._model.targets import Average, Form, Target, WholeRecords


@dataclass(frozen=True)
class Variable(Term):
    """A channel's value at each time; with a `state`, whether it is in that. None is as in `Scope.channel`."""

    channel: str | None
    label: str = field(compare=False)
    state: State | None = None

    @property
    def words(self) -> str:
        return self.label if self.state is None else f"{self.label} is {' or '.join(self.state.states)}"


@dataclass(frozen=True)
class Moving(Term):
    """At each time, the mean of a series over the window that ends with it."""

    series: Expression
    width: float
    label: str

    @property
    def words(self) -> str:
        return f"the moving mean over {self.label} of {expressions.bracketed(self.series)}"


def all_terms(expression: Expression) -> list[Any]:
    """With those inside a moving mean."""
    own = terms(expression)
    inner = [term for one in own if isinstance(one, Moving) for term in all_terms(one.series)]
    return list(dict.fromkeys(own + inner))


def _is_of_two_signals(expression: Expression) -> bool:
    """Whether it is their sum, difference, product or ratio, and nothing more."""
    match expression:
        case Operation("+" | "*" | "/", (Variable(), Variable() | Operation("neg", (Variable(),)))):
            return True
    return False


def _finite(figures: Floats) -> Floats:
    return np.where(np.isfinite(figures), figures, np.nan)


@dataclass(frozen=True, eq=False)
class Formula(Target):
    """Its `scope` is of the first signal that it names and a protocol can read."""

    expression: Expression
    ranges: Floats | None = field(default=None, kw_only=True)

    @cached_property
    def figures(self) -> list[Target]:
        """The figures that the expression holds."""
        return [term for term in all_terms(self.expression) if isinstance(term, Target)]

    @cached_property
    def _parts(self) -> list[Target]:
        """Targets that between them read all that this one reads."""
        return self.figures

    @property
    def noun(self) -> str:
        return expressions.in_words(self.expression)

    @property
    def words(self) -> str:
        return self.noun

    def dimension(self, known: KnownUnits) -> Dimension:
        def of_term(term: Any) -> Dimension:
            if isinstance(term, Variable):
                return known.of(term.channel) if term.state is None else {}
            return dimension_of(term.series, of_term) if isinstance(term, Moving) else term.dimension(known)

        return dimension_of(self.expression, of_term)

    @cached_property
    def scopes(self) -> tuple[Scope, ...]:
        return tuple(scope for part in self._parts for scope in part.scopes)

    @cached_property
    def mix(self) -> Floats:
        return np.mean([part.mix for part in self._parts], axis=0)

    @cached_property
    def support(self) -> Floats:
        return np.mean([part.support for part in self._parts], axis=0)

    @cached_property
    def states(self) -> tuple[State, ...]:
        return tuple(dict.fromkeys(state for part in self._parts for state in part.states))

    @property
    def g(self) -> TimeAverage:
        if self.states:
            return self.states[0]
        return Mean() if self.form is None else self.form.g

    @cached_property
    def takes_weights(self) -> bool:
        return all(part.takes_weights for part in self._parts)

    @property
    def needs_only_means(self) -> bool:
        return True

    @property
    def holds_total(self) -> bool:
        return any(figure.holds_total for figure in self.figures)

    @cached_property
    def is_share(self) -> bool:
        low, high = self.bounds(*ANY_NUMBER)
        return low >= 0 and high == 1

    @cached_property
    def is_delicate(self) -> bool:
        inner = [term.series for term in all_terms(self.expression) if isinstance(term, Moving)]
        is_own = any(map(expressions.is_delicate, [self.expression, *inner]))
        return is_own or any(figure.is_delicate for figure in self.figures)

    def with_figures(self, change: Callable[[Target], Target]) -> Self:
        def changed(term: Term) -> Expression:
            if isinstance(term, Moving):
                return replace(term, series=expressions.with_terms(term.series, changed))
            return figures.get(term, term)

        figures: dict[Term, Target] = {figure: change(figure) for figure in self.figures}
        return replace(self, expression=expressions.with_terms(self.expression, changed))

    def on(self, grid: Grid) -> Self:
        return super().on(grid).with_figures(lambda figure: figure.on(grid))

    def firm(self, spread: float) -> Self:
        return self.with_figures(lambda figure: figure.firm(spread))

    def within(self, values: Floats) -> Self:
        by_channel = np.where(self.support > 0, values, np.nan).reshape(len(values), len(self.mix), -1)
        lows = np.fmin.reduce(by_channel, axis=(0, 2))
        highs = np.fmax.reduce(by_channel, axis=(0, 2))
        return self.in_ranges(np.nan_to_num([lows, highs]))

    @property
    def kept_ranges(self) -> Floats | None:
        return self.ranges

    def in_ranges(self, ranges: Floats) -> Self:
        return replace(self, ranges=ranges)

    def _linear_form(self, forms: list[tuple[float, Form | None]], offset: float) -> Form | None:
        """Σ factor × form + offset, if that is a form."""
        known = [(factor, form) for factor, form in forms if form is not None]
        if len(known) < len(forms) or len(self.states) > 1:
            return None
        g = known[0][1].g
        if any(form.g != g for _, form in known):
            return None
        if not isinstance(g, Mean) and np.count_nonzero(self.mix) > 1:
            return None
        weights = np.sum([factor * form.weights for factor, form in known], axis=0)
        return Form(g, weights, offset + sum(factor * form.offset for factor, form in known))

    def of_paths(self, paths: Floats) -> Floats:
        if len(self.states) > 1:  # the model's signal shows only the first
            return np.full(paths.shape[:-1], np.nan)
        with np.errstate(all="ignore"):
            if self.ranges is None or not self.is_delicate:
                return _finite(self._of_paths(paths))
            grid = self.scope.grid
            low, high = np.repeat(self.ranges, grid.size, axis=1)
            # What is alongside is known, and does not stray.
            low[grid.readable_width :] = -np.inf
            high[grid.readable_width :] = np.inf
            flat = paths.reshape(-1, grid.width)
            return _finite(in_range(self._of_paths, flat, low, high)).reshape(paths.shape[:-1])

    def of_curves(self, paths: Floats) -> Floats:
        return self.of_paths(np.tile(paths, len(self.mix)))

    def of_record(self, whole: WholeRecords) -> Floats:
        with np.errstate(all="ignore"):
            return _finite(self._of_record(whole))

    def of_readings(self, times: Floats, channels: Indices, readings: Floats, widths: Floats) -> Floats:
        if len(self.states) > 1:
            return np.full(len(readings), np.nan)
        with np.errstate(all="ignore"):
            return _finite(self._of_readings(times, channels, readings, widths))

    def plain(self, times: Floats, readings: Floats, widths: Floats | None = None) -> Floats:
        channels = np.full(len(times), self.scope.mix.argmax())
        return self.of_readings(times, channels, readings, np.zeros(len(times)) if widths is None else widths)

    def formula(self, records: Records, units: int) -> Floats:
        if len(self.states) > 1:
            return np.full(units, np.nan)
        return self.of_record(_OfOneSignal(records, units, is_whole=False))

    def of_part(self, records: Records, units: int) -> Floats:
        return self.formula(records, units)

    def measure(self, records: Records, units: int) -> Floats:
        return self.of_record(_OfOneSignal(records, units, is_whole=True))

    @abstractmethod
    def _of_paths(self, paths: Floats) -> Floats: ...

    @abstractmethod
    def _of_record(self, whole: WholeRecords) -> Floats: ...

    @abstractmethod
    def _of_readings(self, times: Floats, channels: Indices, readings: Floats, widths: Floats) -> Floats: ...


@dataclass(frozen=True)
class _OfOneSignal:
    """Records that stand for every signal of a formula."""

    records: Records
    units: int
    is_whole: bool

    def figure(self, target: Target) -> Floats:
        return self.figure_of(target, self.records)

    def samples(self, target: Target) -> Records:
        return self.records

    def figure_of(self, target: Target, series: Records) -> Floats:
        return (target.measure if self.is_whole else target.of_part)(series, self.units)


@dataclass(frozen=True, eq=False)
class Combined(Formula):
    """Arithmetic on figures."""

    @cached_property
    def _sum(self) -> expressions.LinearSum | None:
        return as_linear(self.expression)

    @cached_property
    def form(self) -> Form | None:
        if self._sum is None:
            return None
        figures = self._sum.factors.items()
        if self.ranges is not None:
            ranges = self.ranges
            figures = {figure.in_ranges(ranges): factor for figure, factor in figures}.items()
        return self._linear_form([(factor, figure.form) for figure, factor in figures], self._sum.constant)

    @cached_property
    def grows_with_time(self) -> bool:
        """Only then does a unit's real length multiply the whole figure, as it does its readings."""
        if self._sum is None or self._sum.constant:
            return False
        return all(
            one.grows_with_time and one.scope.stretches == self.scope.stretches for one in self.figures
        )

    @property
    def shifted(self) -> Scope | None:
        first = self.figures[0].scope
        return (
            first
            if first.stretches and any(one.stretches != first.stretches for one in self.scopes)
            else None
        )

    def bounds(self, low: float, high: float) -> Interval:
        return expressions.bounds(self.expression, lambda figure: figure.bounds(low, high))

    @cached_property
    def beyond_plain(self) -> int:
        if self._sum is None:
            return 0
        sides = {figure.beyond_plain * int(np.sign(factor)) for figure, factor in self._sum.factors.items()}
        return sides.pop() if len(sides) == 1 else 0

    def _of_paths(self, paths: Floats) -> Floats:
        return np.asarray(evaluate(self.expression, lambda figure: figure.of_paths(paths).astype(float)))

    def _of_record(self, whole: WholeRecords) -> Floats:
        return np.asarray(evaluate(self.expression, lambda figure: figure.of_record(whole)))

    def _of_readings(self, times: Floats, channels: Indices, readings: Floats, widths: Floats) -> Floats:
        return np.asarray(
            evaluate(self.expression, lambda one: one.of_readings(times, channels, readings, widths))
        )


class Contrast(Combined):
    """The mean over one span, less that over another. Places count as they do in any one mean."""

    @property
    def noun(self) -> str:
        first, second = self.figures
        return f"{first.words}, less that{second.scope.words}"

    @property
    def support(self) -> Floats:
        return self.scope.on_coordinates(self.scope.weights)

    def of_record(self, whole: WholeRecords) -> Floats:
        return whole.figure(self)

    def formula(self, records: Records, units: int) -> Floats:
        return super().of_record(_OfOneSignal(records, units, is_whole=False))

    def measure(self, records: Records, units: int) -> Floats:
        return super().of_record(_OfOneSignal(records, units, is_whole=True))


@dataclass(frozen=True, eq=False)
class Derived(Formula):
    """A figure, the `reduction`, of a series that the expression gives at each time."""

    reduction: Target
    ends_openly = True
    function: TimeAverage | None = None  # the expression as a g with a method of its own, such as thresholds

    @cached_property
    def _means(self) -> dict[Variable, Target]:
        """Each signal as the target that stands for it: its mean over the span."""
        return {
            term: Average(self.name, replace(self.scope, channel=term.channel), term.state or Mean())
            for term in all_terms(self.expression)
            if isinstance(term, Variable)
        }

    @cached_property
    def _parts(self) -> list[Target]:
        return [*self._means.values(), *self.figures]

    @cached_property
    def _is_pointwise(self) -> bool:
        """Whether the series at one time follows from the signals at that time."""
        return all(isinstance(term, Variable) for term in terms(self.expression))

    @cached_property
    def _is_of_one_signal(self) -> bool:
        return self._is_pointwise and len(self._means) == 1

    @property
    def noun(self) -> str:
        reduction = self.reduction
        is_state = isinstance(self.expression, Variable) and self.expression.state is not None
        if reduction.of_condition and (is_state or expressions.is_condition(self.expression)):
            return f"{reduction.of_condition} {expressions.in_words(self.expression)}"
        # A signal cannot stand outside a figure, so "the mean of a times b" can be read in only one way.
        is_bare = _is_of_two_signals(self.expression)
        series = (expressions.in_words if is_bare else expressions.bracketed)(self.expression)
        return f"{reduction.noun} of {f'whether {series}' if is_state else series}"

    @property
    def words(self) -> str:
        return self.noun + (f",{self.scope.words}" if self.scope.stretches else self.scope.words)

    def dimension(self, known: KnownUnits) -> Dimension:
        return known.figure(super().dimension(known), self.reduction.powers)

    @cached_property
    def takes_weights(self) -> bool:
        return self.reduction.takes_weights and all(figure.takes_weights for figure in self.figures)

    @cached_property
    def grows_with_time(self) -> bool:
        """Only a multiple of the signals grows as their readings are scaled."""
        linear = as_linear(self.expression)
        is_multiple = self._is_pointwise and linear is not None and not linear.constant
        return self.reduction.grows_with_time and is_multiple

    @property
    def holds_total(self) -> bool:
        return self.reduction.holds_total or super().holds_total

    @property
    def needs_only_means(self) -> bool:
        return not self._is_of_one_signal or self.form is None

    @property
    def summary(self) -> Target:
        whole = Scope(self.scope.grid)
        mean = Average("mean", whole, Mean())
        return mean if self.needs_only_means else replace(self, scope=whole, reduction=mean)

    @property
    def of_summaries(self) -> Target:
        return self if self.needs_only_means else self.reduction

    @cached_property
    def form(self) -> Form | None:
        own = self.reduction.time_form
        if own is None:
            return None
        linear = as_linear(self.expression)
        if linear is None:
            if not self._is_of_one_signal or self.scope.is_network or self.states:
                return None
            held = None if self.ranges is None else tuple(self.ranges[:, self.mix.argmax()].tolist())
            g = self.function or Pointwise(expressions.in_words(self.expression), self.expression, held)
            return Form(g, self.scope.on_coordinates(own.weights))

        def form_of(term: Term) -> Form | None:
            if isinstance(term, Variable):
                return Form(term.state or Mean(), self._means[term].scope.on_coordinates(own.weights))
            return term.form if isinstance(term, Target) and term.is_linear else None

        total = float(own.weights.sum())
        forms = [
            (factor if isinstance(term, Variable) else factor * total, form_of(term))
            for term, factor in linear.factors.items()
        ]
        return self._linear_form(forms, linear.constant * total)

    def bounds(self, low: float, high: float) -> Interval:
        def of_term(term: Any) -> Interval:
            if isinstance(term, Variable):
                return (low, high) if term.state is None else (0.0, 1.0)
            return (
                expressions.bounds(term.series, of_term)
                if isinstance(term, Moving)
                else term.bounds(low, high)
            )

        return self.reduction.bounds(*expressions.bounds(self.expression, of_term))

    @cached_property
    def beyond_plain(self) -> int:
        is_read_whole = self._is_pointwise and not (self.uses_alongside or self.scope.grid.channels.places)
        return self.reduction.beyond_plain if is_read_whole else 0

    def on(self, grid: Grid) -> Self:
        return replace(super().on(grid), reduction=self.reduction.on(grid))

    def firm(self, spread: float) -> Self:
        firm = super().firm(spread)
        return replace(firm, expression=expressions.with_ties(firm.expression, TIE * spread))

    def _of_record(self, whole: WholeRecords) -> Floats:
        figures = {figure: figure.of_record(whole) for figure in self.figures}
        series = self._series(self.expression, whole, figures)
        is_inside = self.reduction.scope.holds(series.planned_time)
        if series.episodes:
            is_inside = self.reduction.scope.overlaps(series.time, series.end) > 0
        truths = whole.figure_of(self.reduction, series.take(np.isfinite(series.value) | is_inside))
        truths[series.unit[is_inside & np.isnan(series.value)]] = np.nan
        for mean in self._means.values():
            truths[np.isnan(whole.figure(mean))] = np.nan
        return truths

    def _series(self, expression: Expression, whole: WholeRecords, figures: dict[Target, Floats]) -> Records:
        """The expression at each time at which all its signals are known."""
        scope = self.scope
        signals: dict[Any, Records] = {}
        for term in terms(expression):
            if isinstance(term, Moving):
                inner = scope.cut(self._series(term.series, whole, figures))
                if inner.episodes:
                    raise InputError(
                        "Of episodes, a moving mean must stand alone in max or min, as in max:1h."
                    )
                signals[term] = moving_records(inner, term.width, scope.grid.rule.lines is not None)
            elif isinstance(term, Variable):
                signals[term] = whole.samples(self._means[term])
                if scope.at_start is not None:
                    signals[term] = begun_at(signals[term], scope.stretches[0][0], scope.at_start)
        # The times and the plan are first of all those of a signal that protocols read.
        order = sorted(signals, key=lambda term: term in self._means and self._means[term].uses_alongside)
        joined = dict(zip(order, at_common_times([signals[term] for term in order], scope.grid), strict=True))
        first = joined[order[0]]
        values = evaluate(
            expression, lambda term: joined[term].value if term in joined else figures[term][first.unit]
        )
        return replace(first, value=values)

    def _curves(self, expression: Expression, value_of: Callable[[Any], Floats]) -> Floats:
        """The expression on the grid, shape (..., p)."""
        grid = self.scope.grid

        def of_term(term: Term) -> Floats:
            if not isinstance(term, Moving):
                return value_of(term)
            inner = np.where(self.scope.weights > 0, self._curves(term.series, value_of), 0.0)
            steps = np.diff(grid.times, append=2 * grid.times[-1] - grid.times[-2:][0])
            return trailing_means(grid.times, None if grid.rule.lines else steps, inner, term.width)

        return np.asarray(evaluate(expression, of_term))

    def _of_paths(self, paths: Floats) -> Floats:
        def value_of(term: Any) -> Floats:
            if isinstance(term, Variable):
                return self._means[term].scope.gathered(paths)
            return np.asarray(term.of_paths(paths)[..., None])

        return self._reduced(value_of)

    def _reduced(self, value_of: Callable[[Any], Floats]) -> Floats:
        """From the signals on the grid, of which those alongside may have gaps."""
        series = self._curves(self.expression, value_of)
        if np.isfinite(series).all():
            return self.reduction.of_curves(series)
        is_gap: Mask = np.zeros(series.shape, dtype=bool)
        for term, mean in self._means.items():
            if mean.uses_alongside:
                is_gap |= np.isnan(value_of(term))
        is_undefined = ~is_gap & np.isnan(series) & (self.reduction.scope.weights > 0)
        series = np.where(self.reduction.scope.weights > 0, series, np.nan_to_num(series, posinf=0, neginf=0))
        return np.where(is_undefined.any(axis=-1), np.nan, self.reduction.despite_gaps(series))

    def _of_readings(self, times: Floats, channels: Indices, readings: Floats, widths: Floats) -> Floats:
        """The series at the readings' times. With a signal alongside or a moving mean, at all times of the grid."""
        grid = self.scope.grid
        owns = {term: mean.mix[channels] > 0 for term, mean in self._means.items()}
        if not all(own.any() for own in owns.values()):
            return np.full(len(readings), np.nan)
        is_on_grid = self.uses_alongside or any(
            isinstance(term, Moving) for term in all_terms(self.expression)
        )
        first = next(iter(owns.values()))
        is_paired = not (is_on_grid or grid.channels.places)
        is_together = is_paired and all(np.array_equal(times[own], times[first]) for own in owns.values())
        onto = grid.times if is_on_grid else np.unique(times[np.any(list(owns.values()), axis=0)])

        def value_of(term: Any) -> Floats:
            if not isinstance(term, Variable):
                return np.asarray(term.of_readings(times, channels, readings, widths)[:, None])
            own = owns[term]
            if is_together or self._means[term].uses_alongside:
                return readings[:, own]
            if is_paired:  # as taken, one signal may have a reading at a time when another has none
                return row_means(readings[:, own], 1.0 * (onto[:, None] == times[own]), 0.0)
            return interpolated(times[own], readings[:, own], onto)

        if is_on_grid:
            return self._reduced(value_of)
        series = evaluate(self.expression, value_of)
        if not is_together:
            return self.reduction.plain(onto, series)
        return self.reduction.plain(times[first], series, widths[first] if widths[first].min() > 0 else None)
