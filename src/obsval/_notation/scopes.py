"""Which times a target's span holds, and the words that say so."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from obsval._errors import InputError
from obsval._model import AtStart, Mean, Scope, State, TimeAverage
from obsval._model.lines import STRAIGHT, Lines
from obsval._notation.numbers import NUMBER
from obsval._notation.protocols import Timeline
from obsval._notation.spans import Span, parse_spans


@dataclass(frozen=True)
class Scopes:
    """Makes the scope of each kind of target from its span, which is "" for the whole period."""

    timeline: Timeline
    is_weighted: bool = False
    at_start: AtStart | None = None
    channel: str | None = None
    # What a formula may call the signal, beside x. None allows any name, as in a saved file, which holds a checked one.
    names: tuple[str, ...] | None = None

    @property
    def whole(self) -> Scope:
        return Scope(self.timeline.grid, channel=self.channel)

    def of_samples(self, span: str) -> Scope:
        """For a figure of the samples that the span holds."""
        return self._worded(self._placed(span, self._holds_end(span)), span)

    def of_extreme(self, span: str) -> Scope:
        return self._worded(self._placed(span, closed=True), span)

    def of_average(self, span: str, g: TimeAverage, may_hold_end: bool = True) -> Scope:
        """Where lines join samples, the mean is the area over the length. Other averages take straight lines."""
        lines = self.timeline.grid.rule.lines
        is_mean = type(g) is Mean
        if lines is None:
            return self._worded(self._placed(span, may_hold_end and self._holds_end(span)), span)
        if self.is_weighted and is_mean and not lines.is_linear:
            raise InputError(
                "`weights=` does not apply to a mean under `rule='log-down'`. Pass `rule='trapezoid'`."
            )
        if self.is_weighted or not (span or (is_mean and not lines.is_linear)):
            return self.of_samples(span)  # the samples' own lengths are the trapezoid's weights
        scope = self._placed(span, closed=True)
        return self._worded(self._joined(scope, lines) if is_mean else replace(scope, lines=STRAIGHT), span)

    def of_series(self, span: str, is_condition: bool) -> Scope:
        """For the mean of an expression. A condition counts as a threshold does."""
        return self.of_average(span, State("condition") if is_condition else Mean())

    def check_order(self, span: str, figure: str) -> None:
        """A span such as 22:00..06:00 holds the two ends of one day, and not one night."""
        grid = self.timeline.grid
        if not span or self.timeline.axis.kind != "clock":
            return
        start, end = self.timeline.axis.parse_span(span)
        if end < start and len(self._placed(span, closed=False).stretches) > 1 and grid.cyclic:
            raise InputError(
                f"{figure} needs its times in order, and the span {span} passes the end of the period. Let the period "
                f"begin with the span, such as by `period_start='{_typed_ends(span)[0]}'`."
            )

    def of_contrast(self, first: str, second: str) -> tuple[Scope, Scope]:
        """Where the spans meet, the later has that time."""
        parse = self.timeline.axis.parse_span

        def scope(own: str, other: str) -> Scope:
            start, end = parse(own)
            return self.of_average(own, Mean(), may_hold_end=start == end or end != parse(other)[0])

        return scope(first, second), scope(second, first)

    def of_area(self, span: str) -> Scope:
        """It has `lines` unless the area is that of steps."""
        grid = self.timeline.grid
        scope = self._placed(span, closed=True)
        lines = grid.rule.area_lines(self._is_between_samples(scope))
        if lines is None:
            scope = replace(scope, closed=scope.closed and not grid.cyclic and self._holds_end(span))
            return self._worded_total(scope, span)
        first, last = scope.sampled
        if not span and self.at_start is not None and first >= 0 and self.timeline.axis.kind == "number":
            scope = replace(scope, stretches=((0.0, last),), closed=True)
        return self._worded(self._joined(scope, lines), span)

    def _is_between_samples(self, scope: Scope) -> bool:
        """Whether the span holds its end, and a whole record has samples at or beyond both ends of each stretch."""
        grid = scope.grid
        earliest, latest = self.whole.sampled
        return scope.closed and all(
            any(
                max(first, earliest) - grid.tolerance <= start and end <= min(last, latest) + grid.tolerance
                for first, last in grid.recorded
            )
            for start, end in scope.stretches
        )

    def _joined(self, scope: Scope, lines: Lines) -> Scope:
        """`at_start` is only for a span that begins no later than a whole record does."""
        grid = scope.grid
        begins_early = (
            bool(scope.stretches) and scope.stretches[0][0] <= self.whole.sampled[0] + grid.tolerance
        )
        return replace(scope, lines=lines, at_start=self.at_start if begins_early else None)

    def _holds_end(self, span: str) -> bool:
        """Plain numbers do, and so does any span of samples that lines join."""
        is_number = re.fullmatch(NUMBER, span.rpartition("..")[2].strip()) is not None
        return is_number or self.timeline.axis.kind != "clock" or self.timeline.grid.rule.lines is not None

    def _placed(self, span: str, closed: bool) -> Scope:
        if not span:
            return self.whole
        grid = self.timeline.grid
        axis = self.timeline.axis
        start, end = axis.parse_span(span)
        stretches = Span.union(parse_spans(span, self.timeline)).stretches
        if axis.is_whole_day(span.rpartition("..")[2].strip()):
            # Mon..Fri runs to Friday's last moment, and holds nothing of Saturday.
            stretches = tuple((low, 24.0 * math.ceil(high / 24)) for low, high in stretches)
            closed = False
        inside = tuple(
            (low, high)
            for low, high in stretches
            if (high > grid.start and low < grid.end) or (low == high == start and not grid.is_view)
        )
        scope = replace(self.whole, stretches=inside, closed=closed)
        horizon = (
            f"The times of this source run from {axis.label(grid.times[0])} to {axis.label(grid.times[-1])}."
        )
        # Lines pass through a span that lies between two samples.
        if not inside or not (
            scope.weights.any() or (grid.rule.lines and replace(scope, lines=STRAIGHT).weights.any())
        ):
            raise InputError(f"The target's span {span} holds no time of the data. {horizon}")
        # A span may begin at a dose that has no sample, but a figure to 48 h must not come from 24.
        if not grid.cyclic and start < end and end > grid.end + grid.length / 20:
            raise InputError(f"The target's span {span} goes beyond the data. {horizon}")
        return scope

    def _worded(self, scope: Scope, span: str) -> Scope:
        if span and not scope.weights.any():
            raise InputError(f"The target's span {span} holds too few times of the data. Widen it.")
        if scope.lines is not None:
            return replace(scope, words=self._line_words(scope, span))
        return replace(scope, words=self._sample_words(scope, span) if span else "")

    def _worded_total(self, scope: Scope, span: str) -> Scope:
        grid = scope.grid
        if span and not scope.recorded:
            raise InputError(f"The target's span {span} has no length, and so no area. Widen it.")
        bounds = np.array([grid.start, grid.end] if grid.cyclic else [-np.inf, np.inf])
        wanted = scope.overlaps(*bounds)
        if span and scope.length >= 0.999 * wanted:
            words = " from {} to {}".format(*_typed_ends(span))
        elif grid.cyclic and scope.length >= 0.999 * grid.length:
            words = " over the whole period"
        elif len(scope.recorded) == 1:
            words = " from {} to {}".format(*map(self.timeline.axis.label, scope.recorded[0]))
        else:
            words = f" over the {self.timeline.axis.duration_label(scope.length)} that have samples"
        return replace(scope, words=words)

    def _line_words(self, scope: Scope, span: str) -> str:
        """From where the lines really run."""
        ends = list(map(self.timeline.axis.label, scope.ends))
        if len(scope.stretches) > 1:
            ends = _typed_ends(span)
        elif span:
            is_kept = np.abs(np.subtract(scope.ends, scope.stretches[0])) <= scope.grid.tolerance
            ends = np.where(is_kept, _typed_ends(span), ends).tolist()
        how = {None: "", "zero": " (with a first value of 0)", "back": " (extended back to its start)"}[
            scope.at_start
        ]
        return " from {} to {}".format(*ends) + how

    def _sample_words(self, scope: Scope, span: str) -> str:
        grid = scope.grid
        axis = self.timeline.axis
        start, end = _typed_ends(span)
        words = f" from {start} to {end}"
        held = grid.times[scope.holds(grid.times)]
        if not grid.is_view and len(held) == 1:
            return f"{words} (only {axis.label(held[0])})"
        if not grid.is_view and len(scope.stretches) == 1 and axis.kind == "number":
            is_exact = np.abs(held[[0, -1]] - scope.stretches[0]).max() <= grid.tolerance
            if not is_exact:
                return f"{words} (the times {axis.label(held[0])} to {axis.label(held[-1])})"
        return words + (
            " (both included)" if scope.closed or axis.is_whole_day(end) else f" ({end} left out)"
        )


def _typed_ends(span: str) -> list[str]:
    return [end.strip() for end in span.split("..")]
