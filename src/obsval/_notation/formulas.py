"""From a formula's tree to its target. What has a class of its own, with exact values, becomes that class."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from math import isfinite

from obsval._errors import InputError
from obsval._model import (
    Area,
    Average,
    Contrast,
    Event,
    Extreme,
    Mean,
    Quantile,
    Scope,
    Spread,
    State,
    Target,
    Thresholds,
    Total,
    WindowExtreme,
)
from obsval._model.decision import CombinedDecision, Decision
from obsval._model.expressions import (
    COMPARISONS,
    LOGICAL,
    Expression,
    Operation,
    evaluate,
    in_words,
    is_condition,
    terms,
)
from obsval._model.formulas import Combined, Derived, Moving, Variable, all_terms
from obsval._model.names import find_name
from obsval._model.sample_figures import ValueAt
from obsval._notation.averages import known_average
from obsval._notation.numbers import parse_number
from obsval._notation.scopes import Scopes
from obsval._notation.syntax import Node, error_at

_AT_EACH_TIME = ("log", "log10", "exp", "sqrt", "abs", "logistic")
_OVER_TIME = ("mean", "auc", "max", "min", "sd", "cv", "quantile", "any")
_MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">="}
# A decision takes a margin within 1e-12 of 0 as 0. With this much less, a margin of 0 is a no.
_STRICTLY = 2e-12


class _PlacedError(InputError):
    """It already points at its place."""


@dataclass(frozen=True)
class Compiler:
    scopes: Scopes
    name: str
    text: str = ""  # in which a fault has a place; none for a short form
    _typed: dict[float, str] = field(default_factory=dict)

    def target(self, tree: Node) -> Target:
        if tree.kind == "contrast":
            return self._contrast(tree.text)
        if tree.kind == "call" and tree.text == "any":
            with self._at(tree):
                if (event := self._event(*self._argument(tree, ""))) is not None:
                    return self._checked(event)
        expression = self.expression(tree)
        if _varies(expression):
            raise InputError(
                f'"{self.name}" has a value at each time, and a target is one number for a unit. Put its signals '
                "inside a figure, such as mean(x) or max(x), or name a time, as in x@2."
            )
        if not is_condition(expression):
            return self._checked(self._combined(expression))
        return self._checked(self._decision(expression, in_words(expression)))

    def _decision(self, condition: Expression, said: str) -> Decision:
        match condition:
            case Operation("not", (inner,)):
                other = self._decision(inner, said)
                return replace(other, inclusive=not other.inclusive, sign=-other.sign)
            case Operation(name, (side, float(level))) if name in COMPARISONS:
                figure = self._combined(side)
                sign = 1.0 if ">" in name else -1.0
                return Decision(self.name, figure.scope, figure, "=" in name, level, sign, said)
        margin, inclusive = _margin(condition)
        figure = self._combined(margin)
        kind = Decision if margin.name == "+" else CombinedDecision
        return kind(self.name, figure.scope, figure, inclusive, said=said)

    def _checked(self, target: Target) -> Target:
        if not target.like_coordinates[target.own_coordinates].any():
            raise InputError(
                f'"{self.name}" uses only what is recorded alongside, and so needs no readings. Name a signal of '
                "`value=` in it."
            )
        return target

    def _combined(self, expression: Expression) -> Target:
        if isinstance(expression, Target):
            return expression
        figures: list[Target] = sorted(terms(expression), key=lambda one: _is_alongside(one.scope))
        if not figures:
            raise InputError(
                f'"{self.name}" names no signal, so it is the same for every unit. {self._signals}'
            )
        self._check_kinds([bool(figure.states) for figure in figures])
        scope = figures[0].scope
        if any(figure.scope.stretches != scope.stretches for figure in figures):
            scope = Scope(scope.grid, channel=scope.channel)
        return Combined(self.name, scope, expression)

    def _check_kinds(self, are_states: list[bool]) -> None:
        if any(are_states) and not all(are_states):
            raise InputError(
                "A formula takes its signal either as states, with `in`, or as numbers, and not as both."
            )

    def _contrast(self, spans: str) -> Target:
        first, second = (
            Average("mean", scope, Mean(), self.scopes.is_weighted)
            for scope in self.scopes.of_contrast(*map(str.strip, spans.split(",")))
        )
        return Contrast(self.name, self.scopes.whole, _less(first, second))

    @contextmanager
    def _at(self, node: Node) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if isinstance(error, _PlacedError) or not self.text:
                raise
            raise _PlacedError(*error_at(self.text, node.place, error.args[0]).args) from None

    def expression(self, node: Node, span: str = "") -> Expression:
        """`span` is that of the figure around it, which a figure inside takes unless it has its own."""
        with self._at(node):
            match node.kind:
                case "number":
                    number = parse_number(node.text, "the formula")
                    self._typed.setdefault(number, node.text)
                    return number
                case "name" | "own":
                    return self._variable(node)
                case "states":
                    states = tuple(state.strip() for state in node.text.split(","))
                    if not all(states):
                        raise InputError("A state's name is missing. Write it like x in (AFIB, AFL).")
                    return _in_states(self._variable(node.arguments[0]), states)
                case "at":
                    return self._value_at(self._variable(node.arguments[0]), node.text)
                case "moving":
                    return self._moving(node, span)
                case "span":
                    raise InputError("A span belongs to a figure over time, as in mean(log(x) @ 2..6).")
                case "call":
                    return self._call(node, span)
            return self._operation(node.kind, [self.expression(one, span) for one in node.arguments])

    def _operation(self, name: str, arguments: list[Expression]) -> Expression:
        if name in LOGICAL and not all(map(_is_true_or_false, arguments)):
            raise InputError(f'"{name}" needs what is true or false, such as x > 180, and not a number.')
        if name == "or":
            states = [one for one in arguments if isinstance(one, Variable)]
            if len(states) == len(arguments):
                return _in_states(
                    states[0], tuple(name for one in states if one.state for name in one.state.states)
                )
        if name in COMPARISONS and isinstance(arguments[0], float):
            name = _MIRRORED[name]
            arguments.reverse()
        operation = Operation(name, tuple(arguments))
        if name == "not" and isinstance(only := arguments[0], Variable) and only.state:
            return replace(operation, said=f"{only.label} is not {' or '.join(only.state.states)}")
        if name in COMPARISONS + LOGICAL or not all(isinstance(one, float) for one in arguments):
            return operation
        if not isfinite(number := float(evaluate(operation, float))):
            raise InputError("This gives no finite number.")
        return number

    @property
    def _signals(self) -> str:
        scopes = self.scopes
        channels = scopes.timeline.grid.channels
        names = [*channels.names[:50]] or [name for name in scopes.names or () if name][:1]
        if len(channels.signals) <= 1 and "x" not in names:
            names.append("x")
        written = (name if name.isidentifier() else f"[{name}]" for name in names)
        return f"A formula can use {', '.join(written)}."

    def _variable(self, node: Node) -> Variable:
        scopes = self.scopes
        channels = scopes.timeline.grid.channels
        if node.kind == "own":
            return Variable(scopes.channel, scopes.channel or "x")
        typed = node.text
        if (found := find_name(typed, channels.names)) is not None:
            return Variable(found, found)
        is_own = scopes.names is None or any(find_name(typed, [name]) for name in ("x", *scopes.names))
        if is_own and not channels:
            return Variable(None, typed)
        if scopes.channel is None and len(channels.signals) == 1 and typed.casefold() == "x":
            return Variable(channels.signals[0], channels.signals[0])
        if is_own and (channels.places or (scopes.channel and typed.casefold() == "x")):
            return Variable(scopes.channel, scopes.channel or f"the places' mean {typed}")
        raise InputError(f'There is no signal "{typed}". {self._signals}')

    def _value_at(self, variable: Variable, when: str) -> Target:
        grid = self.scopes.timeline.grid
        axis = self.scopes.timeline.axis
        if axis.as_span(when) != when:
            raise InputError(
                f"{when} holds many times. Add a time of day, or write mean(x @ {when}..{when})."
            )
        time = axis.parse_time(when)
        is_sampled = bool(grid.recorded) and not grid.is_view
        first, last = grid.times[[0, -1]] if is_sampled else (grid.start, grid.end)
        if not first - grid.tolerance <= time <= last + grid.tolerance:
            raise InputError(
                f"The time {when} is outside the data, which run from {axis.label(first)} to {axis.label(last)}."
            )
        value = ValueAt(self.name, Scope(grid, channel=variable.channel), time, f"at {when}")
        near = list(map(axis.label, grid.times[value.time_form.weights > 0]))
        if grid.is_view or abs(grid.times[grid.nearest(time)] - time) <= grid.tolerance:
            return value
        how = f"on the line from {near[0]} to {near[1]}" if len(near) > 1 else f"taken at {near[0]}"
        return replace(value, when=f"at {when} ({how})")

    def _moving(self, node: Node, span: str) -> Moving:
        series = self.expression(node.arguments[0], span)
        if not _varies(series):
            raise InputError("moving needs a signal, as in moving(x, 8h).")
        grid = self.scopes.timeline.grid
        width = self.scopes.timeline.axis.parse_duration(node.text)
        longest = max(
            (end - start for start, end in self.scopes.of_samples(span).stretches), default=grid.length
        )
        if not 0 < width <= longest + grid.tolerance:
            raise InputError(
                f'The window of the target "{self.name}" must be above 0, and fit inside the period or its span.'
            )
        return Moving(series, width, node.text)

    def _call(self, node: Node, span: str) -> Expression:
        kind = node.text
        if kind in _AT_EACH_TIME or (kind in ("max", "min") and len(node.arguments) > 1):
            if kind in _AT_EACH_TIME and len(node.arguments) > 1:
                raise InputError(f"{kind} takes one argument.")
            return self._operation(kind, [self.expression(one, span) for one in node.arguments])
        if kind not in (*_OVER_TIME, *Target.by_keyword):
            raise InputError(
                f'There is no function "{kind}". Over time there are {", ".join([*_OVER_TIME, *Target.by_keyword])}; '
                f"and at each time {', '.join(_AT_EACH_TIME)} and moving."
            )
        series, span = self._argument(node, span)
        if kind == "any":
            return self._ever(series, span)
        share = self.expression(node.arguments[1]) if kind == "quantile" else 0.0
        if not isinstance(share, float) or not 0 <= share <= 1:
            raise InputError(
                f'The share in the target "{self.name}" must be from 0 to 1, such as quantile:0.95.'
            )
        return self._figure(kind, series, span, share)

    def _argument(self, call: Node, span: str) -> tuple[Expression, str]:
        """The series of a figure, and its span."""
        if len(call.arguments) != (2 if call.text == "quantile" else 1):
            example = "a share, as in quantile(x, 0.95)" if call.text == "quantile" else "nothing else"
            raise InputError(f"{call.text} takes a series and {example}.")
        first = call.arguments[0]
        if first.kind == "span":
            span = first.text
            if self.text:
                with self._at(first):
                    self.scopes.timeline.axis.parse_span(span)
            first = first.arguments[0]
        series = self.expression(first, span)
        if not _varies(series):
            raise InputError(
                f"{call.text} needs a signal that has a value at each time, as in {call.text}(x)."
            )
        if call.text == "any" and not _is_true_or_false(series):
            raise InputError("any needs what is true or false, as in any(x > 180).")
        return series, span

    def _said(self, number: float) -> str:
        return self._typed.get(number, in_words(number))

    def _event(self, series: Expression, span: str) -> Event | None:
        condition = known_average(series, self._said)
        if not isinstance(condition, Thresholds | State):
            return None
        return Event(self.name, self._scopes_of(series).of_extreme(span), condition)

    def _ever(self, series: Expression, span: str) -> Operation:
        """As a comparison of an extreme, which then gives a decision its margin."""
        match series:
            case Operation(name, (inner, float(level))) if name in COMPARISONS:
                figure = self._figure("max" if ">" in name else "min", inner, span)
            case _:
                margin, inclusive = _margin(series)
                figure = self._figure("max", margin, span)
                name = ">=" if inclusive else ">"
                level = 0.0
        return Operation(name, (figure, level), said=f"at some time{figure.scope.words} {in_words(series)}")

    def _scopes_of(self, series: Expression) -> Scopes:
        """Of the first signal that protocols read."""
        alongside = self.scopes.timeline.grid.channels.alongside
        channels = [term.channel for term in all_terms(series) if isinstance(term, Variable)]
        return replace(self.scopes, channel=min(channels, key=lambda channel: channel in alongside))

    def _figure(self, kind: str, series: Expression, span: str, share: float = 0.0) -> Target:
        scopes = self._scopes_of(series)
        name = self.name
        sign = -1.0 if kind == "min" else 1.0
        figure: Target
        match kind, series:
            case "mean", _ if (g := known_average(series, self._said)) is not None:
                return Average(name, scopes.of_average(span, g), g, scopes.is_weighted)
            case "mean", _:
                figure = Average(
                    name, scopes.of_series(span, _is_true_or_false(series)), Mean(), scopes.is_weighted
                )
            case "auc", _:
                scope = scopes.of_area(span)
                figure = Total(name, scope) if scope.lines is None else Area(name, scope)
            case "max" | "min", Moving(inner, width, label):
                figure = WindowExtreme(name, scopes.of_samples(span), sign, width, label)
                series = inner
            case "max" | "min", _:
                figure = Extreme(name, scopes.of_extreme(span), sign)
            case "sd" | "cv", _:
                figure = Spread(name, scopes.of_samples(span), kind == "cv")
            case "quantile", _:
                figure = Quantile(name, scopes.of_samples(span), share)
            case _:
                named = Target.by_keyword[kind]
                if named.needs_order:
                    scopes.check_order(span, kind)
                figure = named(name, scopes.of_extreme(span) if named.holds_end else scopes.of_samples(span))
        _ = figure.time_form  # it refuses a span that cannot give the figure
        if isinstance(series, Variable) and series.state is None:
            return figure
        self._check_kinds(
            [
                bool(term.state if isinstance(term, Variable) else term.states)
                for term in all_terms(series)
                if not isinstance(term, Moving)
            ]
        )
        reduction = replace(figure, scope=self._after_windows(figure.scope, series))
        return Derived(name, figure.scope, series, reduction, known_average(series, self._said))

    def _after_windows(self, scope: Scope, series: Expression) -> Scope:
        """The part of the span in which each moving mean has its whole window."""
        grid = scope.grid
        step = 0.0 if grid.rule.lines else grid.record_step or grid.length / grid.size

        def lag(expression: Expression) -> float:
            windows = (term for term in terms(expression) if isinstance(term, Moving))
            return max((max(one.width - step, 0.0) + lag(one.series) for one in windows), default=0.0)

        if not (wait := lag(series)):
            return scope
        first = (
            max(scope.recorded[0][0], grid.times[0] if not grid.is_view else -float("inf"))
            if scope.recorded
            else 0
        )
        stretches = tuple((max(start, first) + wait, end) for start, end in scope.recorded)
        stretches = tuple((start, end) for start, end in stretches if start <= end)
        later = replace(scope, stretches=stretches, closed=scope.closed or not scope.stretches, at_start=None)
        if not stretches or not later.weights.any():
            raise InputError("The moving mean's window leaves no time in the span. Shorten it.")
        return later


def _is_alongside(scope: Scope) -> bool:
    return scope.channel in scope.grid.channels.alongside


def _varies(expression: Expression) -> bool:
    """Whether it has a value at each time."""
    return any(isinstance(term, Variable | Moving) for term in terms(expression))


def _is_true_or_false(expression: Expression) -> bool:
    return is_condition(expression) or (isinstance(expression, Variable) and expression.state is not None)


def _in_states(variable: Variable, states: tuple[str, ...]) -> Variable:
    return replace(variable, state=State(f"state:{','.join(states)}", states))


def _less(left: Expression, right: Expression) -> Operation:
    return Operation("+", (left, -right if isinstance(right, float) else Operation("neg", (right,))))


def _margin(condition: Expression) -> tuple[Operation, bool]:
    """What is above 0 where the condition holds, and whether it also holds at 0."""
    if not isinstance(condition, Operation):  # a state
        return _less(condition, 0.5), True
    if condition.name in COMPARISONS:
        left, right = condition.arguments
        return _less(left, right) if ">" in condition.name else _less(right, left), "=" in condition.name
    margins = [_margin(one) for one in condition.arguments]
    if condition.name == "not":
        return Operation("neg", (margins[0][0],)), not margins[0][1]
    inclusive = any(own for _, own in margins)
    alike = tuple(margin if own == inclusive else _less(margin, _STRICTLY) for margin, own in margins)
    return Operation("min" if condition.name == "and" else "max", alike), inclusive
