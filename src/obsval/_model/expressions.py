"""The arithmetic of a formula, as a tree. Its leaves are numbers and `Term`s, whose values the caller supplies."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from obsval._model.arrays import Floats

Interval = tuple[float, float]
ANY_NUMBER: Interval = (-math.inf, math.inf)


class Term(ABC):
    """A signal or a figure."""

    @property
    @abstractmethod
    def words(self) -> str: ...

    @property
    def ends_openly(self) -> bool:
        """Whether arithmetic that follows its words could be read as part of them, as after "above 180"."""
        return False


@dataclass(frozen=True)
class Operation:
    """A row of `OPERATORS` on its arguments. One that takes two is applied from the left to any number of them."""

    name: str
    arguments: tuple["Expression", ...]
    said: str = ""  # its words, where those of its parts would be hard to follow


Expression = float | Term | Operation


class Operator(NamedTuple):
    function: Callable[..., Any]
    words: str  # between two arguments, or before one
    bounds: Callable[..., Interval]  # of the result, from those of the arguments


def _product(left: Interval, right: Interval) -> Interval:
    corners = [a * b if a and b else 0.0 for a in left for b in right]
    return min(corners), max(corners)


def _reciprocal(low: float, high: float) -> Interval:
    if low < 0 < high:
        return ANY_NUMBER
    return (1 / high if high else -math.inf), (1 / low if low else math.inf)


def _absolute(interval: Interval) -> Interval:
    low, high = interval
    return max(low, -high, 0.0), max(-low, high)


def _power(base: Interval, exponent: Interval) -> Interval:
    is_fixed = exponent[0] == exponent[1]
    if is_fixed and exponent[0] % 2 == 0:
        base = _absolute(base)
    if base[0] < 0 and not (is_fixed and exponent[0] % 1):
        return ANY_NUMBER
    corners = np.power.outer(np.maximum(base, 0.0), exponent)
    return float(corners.min()), float(corners.max())


def _rising(function: Callable[..., Any], words: str, least: float = -math.inf) -> Operator:
    """For a function that never falls in any argument, and is defined from `least` on."""

    def bounds(*intervals: Interval) -> Interval:
        low, high = function(*np.maximum(intervals, least))
        return float(low), float(high)

    return Operator(function, words, bounds)


def _comparison(function: Callable[..., Any], words: str) -> Operator:
    def compare(left: Floats, right: Floats) -> Floats:
        return np.where(np.isnan(left) | np.isnan(right), np.nan, function(left, right))

    return Operator(compare, words, lambda left, right: (0.0, 1.0))


OPERATORS = {
    "+": Operator(np.add, "plus", lambda a, b: (a[0] + b[0], a[1] + b[1])),
    "neg": Operator(np.negative, "minus", lambda a: (-a[1], -a[0])),
    "*": Operator(np.multiply, "times", _product),
    "/": Operator(np.divide, "divided by", lambda a, b: _product(a, _reciprocal(*b))),
    "^": Operator(np.power, "to the power", _power),
    ">": _comparison(np.greater, "is above"),
    ">=": _comparison(np.greater_equal, "is at least"),
    "<": _comparison(np.less, "is below"),
    "<=": _comparison(np.less_equal, "is at most"),
    "and": _rising(np.minimum, "and"),
    "or": _rising(np.maximum, "or"),
    "not": Operator(lambda a: 1 - a, "it is not so that", lambda a: (0.0, 1.0)),
    "min": _rising(np.minimum, "or, if lower,"),
    "max": _rising(np.maximum, "or, if higher,"),
    "log": _rising(np.log, "the natural logarithm of", 0.0),
    "log10": _rising(np.log10, "the logarithm to base 10 of", 0.0),
    "exp": _rising(np.exp, "the exponential of"),
    "sqrt": _rising(np.sqrt, "the square root of", 0.0),
    "abs": Operator(np.abs, "the absolute value of", _absolute),
    "logistic": _rising(lambda a: 1 / (1 + np.exp(-a)), "the logistic function of"),
}
COMPARISONS = (">", ">=", "<", "<=")
LOGICAL = ("and", "or", "not")


def _applied(function: Callable[..., Any], arguments: list[Any]) -> Any:
    with np.errstate(all="ignore"):
        return function(*arguments) if len(arguments) == 1 else reduce(function, arguments)


def evaluate(expression: Expression, value_of: Callable[[Any], Any]) -> Any:
    """With the arrays that `value_of` gives for the terms. True is 1, and what is not defined is NaN."""
    if isinstance(expression, Operation):
        arguments = [evaluate(one, value_of) for one in expression.arguments]
        return _applied(OPERATORS[expression.name].function, arguments)
    return value_of(expression) if isinstance(expression, Term) else expression


def bounds(expression: Expression, bounds_of: Callable[[Any], Interval]) -> Interval:
    """What the expression cannot pass, by interval arithmetic."""
    if not isinstance(expression, Operation):
        return bounds_of(expression) if isinstance(expression, Term) else (expression, expression)
    arguments = [bounds(one, bounds_of) for one in expression.arguments]
    low, high = _applied(OPERATORS[expression.name].bounds, arguments)
    return (low, high) if low <= high and low < math.inf and high > -math.inf else ANY_NUMBER


def parts(expression: Expression) -> Iterator[Expression]:
    """The expression and all that it holds, from the left."""
    yield expression
    for argument in expression.arguments if isinstance(expression, Operation) else ():
        yield from parts(argument)


def terms(expression: Expression) -> list[Any]:
    return list(dict.fromkeys(part for part in parts(expression) if isinstance(part, Term)))


def with_terms(expression: Expression, change: Callable[[Any], Expression]) -> Expression:
    if isinstance(expression, Operation):
        return replace(expression, arguments=tuple(with_terms(one, change) for one in expression.arguments))
    return change(expression) if isinstance(expression, Term) else expression


def with_ties(expression: Expression, tie: float) -> Expression:
    """With sides of a comparison that differ by less than `tie` taken as equal."""
    if not isinstance(expression, Operation):
        return expression
    arguments = [with_ties(one, tie) for one in expression.arguments]
    if expression.name in COMPARISONS:
        arguments[1] = Operation("+", (arguments[1], tie if expression.name in (">", "<=") else -tie))
    return replace(expression, arguments=tuple(arguments))


def is_condition(expression: Expression) -> bool:
    return isinstance(expression, Operation) and expression.name in COMPARISONS + LOGICAL


def is_delicate(expression: Expression) -> bool:
    """Whether some values leave it undefined, or make it explode."""
    for part in parts(expression):
        match part:
            case Operation("/", (_, *divisors)) if not all(isinstance(one, float) for one in divisors):
                return True
            case Operation("^", (_, power)) if power not in (1.0, 2.0, 3.0):
                return True
            case Operation("log" | "log10" | "sqrt" | "exp"):
                return True
    return False


class LinearSum(NamedTuple):
    constant: float
    factors: dict[Any, float]  # of each term

    def times(self, factor: float) -> "LinearSum":
        return LinearSum(factor * self.constant, {term: factor * own for term, own in self.factors.items()})

    def plus(self, other: "LinearSum") -> "LinearSum":
        both = {term: self.factors.get(term, 0.0) + own for term, own in other.factors.items()}
        return LinearSum(self.constant + other.constant, self.factors | both)


def as_linear(expression: Expression) -> LinearSum | None:
    """The expression as a constant plus multiples of its terms, if it is that."""
    if isinstance(expression, Term):
        return LinearSum(0.0, {expression: 1.0})
    if not isinstance(expression, Operation):
        return LinearSum(expression, {})
    sums = [one for one in map(as_linear, expression.arguments) if one is not None]
    if len(sums) < len(expression.arguments):
        return None
    varying = [one for one in sums if one.factors]
    scale = math.prod(one.constant for one in sums if not one.factors)
    match expression.name:
        case "+":
            return reduce(LinearSum.plus, sums)
        case "neg":
            return sums[0].times(-1.0)
        case "not":
            return LinearSum(1.0, {}).plus(sums[0].times(-1.0))
        case "*" if len(varying) == 1:
            return varying[0].times(scale)
        case "/" if varying == sums[:1] and scale:
            return varying[0].times(1 / scale)
    return None


def in_words(expression: Expression) -> str:
    """Brackets show what belongs together, so that a slip in precedence can be seen."""
    if not isinstance(expression, Operation):
        return expression.words if isinstance(expression, Term) else f"{expression:.12g}"
    if expression.said:
        return expression.said
    name = expression.name
    first, *others = expression.arguments
    if not others:
        return f"{OPERATORS[name].words} {bracketed(first)}"
    if name == "*" and (words := _multiple(expression.arguments)):
        return words
    words = _operand(first, name)
    for other in others:
        if name == "+" and isinstance(other, Operation) and other.name == "neg":
            words += f" minus {_operand(other.arguments[0], name)}"
        elif name == "+" and isinstance(other, float) and other < 0:
            words += f" minus {in_words(-other)}"
        else:
            words += f" {OPERATORS[name].words} {_operand(other, name)}"
    return words


def _multiple(factors: tuple[Expression, ...]) -> str:
    """With its number first, a multiple of a figure needs no brackets, since nothing follows the figure's words."""
    match factors:
        case (Term() as term, float(number)) | (float(number), Term() as term) if term.ends_openly:
            return f"{in_words(number)} times {term.words}"
    return ""


def _operand(expression: Expression, of: str) -> str:
    is_clause = of in LOGICAL and isinstance(expression, Operation) and expression.name in COMPARISONS
    if isinstance(expression, Term) and expression.ends_openly and of not in COMPARISONS + LOGICAL:
        return f"({expression.words})"
    return in_words(expression) if is_clause else bracketed(expression)


def bracketed(expression: Expression) -> str:
    return f"({in_words(expression)})" if isinstance(expression, Operation) else in_words(expression)
