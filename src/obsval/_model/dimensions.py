"""The unit of measure of a formula, from those of its signals. Where that is unclear, there is none."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from obsval._model.expressions import Expression, Operation, Term, as_linear, is_condition

# The power of each unit, such as {"mg/L": 1, "h": 1}. A pure number has no entry, and None is an unknown unit.
Dimension = dict[str, float] | None

_TEMPERATURES = {"K", "°C", "°F", "degC", "degF"}


@dataclass(frozen=True)
class KnownUnits:
    """By channel, where None is a lone signal or the mean over places. An empty text is an unknown unit."""

    signals: Mapping[str | None, str]
    time: str = ""
    target: str = ""  # as the user states it, for a target whose unit does not follow from these

    def of(self, channel: str | None) -> Dimension:
        unit = self.signals.get(channel)
        return {unit: 1.0} if unit else None

    def figure(self, series: Dimension, powers: tuple[int, int] | None) -> Dimension:
        """Of a figure that has these powers of its series' unit and of time."""
        if powers is None:
            return None
        time = {self.time: 1.0} if self.time else None
        return product((series, powers[0]), (time, powers[1]))


def product(*factors: tuple[Dimension, float]) -> Dimension:
    """Of these dimensions, each to its power."""
    powers: dict[str, float] = {}
    for dimension, exponent in factors:
        if dimension is None and exponent:
            return None
        for unit, power in (dimension or {}).items():
            powers[unit] = powers.get(unit, 0.0) + power * exponent
    return {unit: power for unit, power in powers.items() if power}


def dimension_of(expression: Expression, of_term: Callable[[Any], Dimension]) -> Dimension:
    """A number that multiplies a figure may convert it, as in x / 18, so the result has no known unit."""
    if isinstance(expression, Term):
        return of_term(expression)
    if not isinstance(expression, Operation):
        return None
    if is_condition(expression):
        return {}
    if (linear := as_linear(expression)) is not None:
        factors = linear.factors.values()
        keeps_size = all(abs(factor) == 1 for factor in factors) or math.isclose(sum(factors), 1)
        return _shared(list(map(of_term, linear.factors)), bool(linear.constant)) if keeps_size else None
    first, *others = (dimension_of(one, of_term) for one in expression.arguments)
    match expression:
        case Operation("+" | "min" | "max" | "neg" | "abs", arguments):
            varying = [
                own
                for own, one in zip([first, *others], arguments, strict=True)
                if not isinstance(one, float)
            ]
            return _shared(varying, len(varying) < len(arguments))
        case Operation("*"):
            return product((first, 1), *((one, 1) for one in others))
        case Operation("/"):
            return product((first, 1), *((one, -1) for one in others))
        case Operation("^", (_, float(exponent))):
            return product((first, exponent))
        case Operation("sqrt"):
            return product((first, 0.5))
    return None


def _shared(dimensions: list[Dimension], has_constant: bool) -> Dimension:
    """Of a sum. A constant may change the scale of a temperature, as in x - 273.15."""
    first = dimensions[0] if dimensions else None
    if any(one != first for one in dimensions) or (has_constant and _TEMPERATURES & set(first or ())):
        return None
    return first


def spelled(dimension: Dimension) -> str:
    """Such as "mg/L × h" or "mmHg per d"; empty for a pure number, an unknown unit or a power that is not whole."""
    if not dimension or any(power % 1 for power in dimension.values()):
        return ""
    above = [_raised(unit, power) for unit, power in dimension.items() if power > 0]
    below = [f"per {_raised(unit, -power)}" for unit, power in dimension.items() if power < 0]
    return " ".join([" × ".join(above), *below]).strip()


def _raised(unit: str, power: float) -> str:
    if power == 1:
        return unit
    exponent = {2: "²", 3: "³"}.get(int(power), f"^{power:g}")
    return (unit if unit.isalpha() else f"({unit})") + exponent
