"""Averages over time as users write them."""

from collections.abc import Callable
from typing import Any

from obsval._errors import InputError
from obsval._model import Function, Logistic, Mean, State, Step, Thresholds, TimeAverage
from obsval._notation.numbers import parse_number

_FORMS = (
    "mean, above:180, below:70, between:70:180, outside:70:180, state:AFIB, logistic:SLOPE[:CENTRE], auc, max, min, "
    "max:8h, quantile:0.95, sd, cv, any:above:180 or contrast:SPAN,SPAN; and @22:00..06:00 for a span only"
)


def parse_average(target: str | Callable[[Any], Any]) -> TimeAverage:
    if callable(target):
        return Function(f"function:{getattr(target, '__name__', 'unnamed')}", target)
    kind, _, rest = str(target).partition(":")
    kind = kind.strip().lower()
    parts = [part.strip() for part in rest.split("," if kind == "state" else ":")] if rest else []
    if kind == "state" and parts and all(parts):
        return State(f"state:{','.join(parts)}", tuple(parts))
    name = ":".join([kind, *parts])
    is_numeric = kind in ("above", "below", "between", "outside", "logistic")
    numbers = [parse_number(part, f'the target "{target}"') for part in parts] if is_numeric else []
    match kind, numbers:
        case "mean", _ if not parts:
            return Mean()
        case "above", [level]:
            return Thresholds(name, 0.0, (Step(level, False, 1.0),), f"above {parts[0]}")
        case "below", [level]:
            return Thresholds(name, 1.0, (Step(level, True, -1.0),), f"below {parts[0]}")
        case "between" | "outside", [low, high]:
            if low > high:
                raise InputError(f'In the target "{target}" the lower level must come first.')
            sign = 1.0 if kind == "between" else -1.0
            where = f"{kind} {parts[0]} {'and' if kind == 'between' else 'to'} {parts[1]}"
            return Thresholds(name, (1 - sign) / 2, (Step(low, True, sign), Step(high, False, -sign)), where)
        case "logistic", [slope]:
            return Logistic(name, slope, 0.0)
        case "logistic", [slope, centre]:
            return Logistic(name, slope, centre)
    raise InputError(f'"{target}" is not a target. Use {_FORMS}.')
