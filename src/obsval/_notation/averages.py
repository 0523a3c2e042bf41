"""Recognises the series whose averages have methods of their own: the signal, a state, thresholds, a logistic curve."""

from collections.abc import Callable

import numpy as np

from obsval._model import Logistic, Mean, Step, Thresholds, TimeAverage
from obsval._model.expressions import COMPARISONS, LOGICAL, Expression, Operation, evaluate, in_words, terms
from obsval._model.formulas import Variable


def known_average(series: Expression, typed: Callable[[float], str]) -> TimeAverage | None:
    """`typed` gives a number as the user wrote it."""
    match series:
        case Variable(state=state):
            return state or Mean()
        case Operation("logistic", (Operation("*", (float(slope), Variable(state=None))),)):
            return Logistic(f"logistic:{typed(slope)}", slope, 0.0)
        case Operation(
            "logistic",
            (Operation("*", (float(slope), Operation("+", (Variable(state=None), float(shift))))),),
        ):
            return Logistic(f"logistic:{typed(slope)}:{typed(-shift)}", slope, -shift)
    levels = _levels(series)
    return _thresholds(series, sorted(levels), typed) if levels and len(terms(series)) == 1 else None


def _levels(series: Expression) -> set[float] | None:
    """Of a condition that only compares signals with numbers."""
    match series:
        case Operation(name, (Variable(state=None), float(level))) if name in COMPARISONS:
            return {level}
        case Operation(name, arguments) if name in LOGICAL:
            each = [levels for levels in map(_levels, arguments) if levels]
            return set().union(*each) if len(each) == len(arguments) else None
    return None


def _thresholds(series: Expression, levels: list[float], typed: Callable[[float], str]) -> Thresholds | None:
    """The condition changes only at its levels, so its values just below, at and above each give its steps."""
    probes = np.nextafter(
        np.array(levels)[:, None], np.column_stack(np.broadcast_arrays(-np.inf, levels, np.inf))
    )
    values = evaluate(series, lambda signal: probes)
    steps = tuple(
        Step(level, inclusive, height)
        for level, heights in zip(levels, np.diff(values).tolist(), strict=True)
        for inclusive, height in zip((True, False), heights, strict=True)
        if height
    )
    if not steps:
        return None
    base = float(values[0, 0])
    kind, words = {
        (0, False): ("above", "above {}"),
        (1, True): ("below", "below {}"),
        (0, True): ("", "at or above {}"),
        (1, False): ("", "at or below {}"),
        (0, True, False): ("between", "between {} and {}"),
        (1, True, False): ("outside", "outside {} to {}"),
    }.get((int(base), *(step.inclusive for step in steps)), ("", ""))
    shown = [typed(step.level) for step in steps]
    where = words.format(*shown) or f"such that {in_words(series)}"
    return Thresholds(":".join([kind, *shown]) if kind else where, base, steps, where)
