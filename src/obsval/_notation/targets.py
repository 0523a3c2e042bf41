"""Targets as users write them, placed on a timeline."""

import inspect
from contextlib import suppress
from dataclasses import replace

from obsval._errors import InputError
from obsval._model import (
    Area,
    Average,
    Contrast,
    Event,
    Extreme,
    Mean,
    Quantile,
    RecordFunction,
    Scope,
    Spread,
    State,
    Target,
    Thresholds,
    WindowExtreme,
)
from obsval._notation.averages import parse_average
from obsval._notation.numbers import parse_number
from obsval._notation.protocols import Timeline
from obsval._notation.spans import Span, parse_spans
from obsval._options.values import TargetLike


def parse_target(
    given: TargetLike | Target, timeline: Timeline, is_weighted: bool = False, least: float | None = None
) -> Target:
    """`is_weighted` says that the user gave weights, and `least` is the option min_coverage."""
    if isinstance(given, Target):
        return given
    whole = Scope(timeline.grid) if least is None else Scope(timeline.grid, least=least)
    channels = timeline.grid.channels
    name, has_name, rest = ("", "", "") if callable(given) or not channels else str(given).partition("=")
    if len(channels.signals) > 1 and not has_name:
        raise InputError(
            f"There are several signals, so each target names its own, such as `target='{channels.signals[0]}=mean'`."
        )
    if has_name:
        whole = replace(whole, channel=channels.named(name))
        target = _from_text(rest.strip(), whole, timeline, is_weighted)
        target = replace(target, name=f"{whole.channel}={target.name}")
    elif not callable(given):
        target = _from_text(str(given), whole, timeline, is_weighted)
    elif _arguments(given) == 2:
        target = RecordFunction(f"function:{getattr(given, '__name__', 'unnamed')}", whole, given)
    else:
        g = parse_average(given)
        target = Average(g.name, whole, g, is_weighted)
    if is_weighted and not target.takes_weights:
        raise InputError(
            f"`weights=` does not apply to the target {target.name}. For a part of the period, write it like auc@0..12."
        )
    return target


def _arguments(function: object) -> int:
    """How many a function needs."""
    with suppress(TypeError, ValueError):  # some of NumPy's have no signature
        parameters = inspect.signature(function).parameters.values()  # type: ignore[arg-type]
        return sum(one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD for one in parameters)
    return 1


def _from_text(text: str, whole: Scope, timeline: Timeline, is_weighted: bool) -> Target:
    # A state's name may hold an @, but not a span after it.
    body, span = (
        (part.strip() for part in text.rsplit("@", 1)) if ".." in text.partition("@")[2] else (text, "")
    )
    scope, suffix = (_scope(span, whole, timeline), f"@{span}") if span else (whole, "")
    kind, _, rest = (part.strip() for part in body.partition(":"))
    kind, sign = kind.lower(), -1.0 if kind.lower() == "min" else 1.0
    name = kind + (f":{rest}" if rest else "") + suffix
    match kind, rest:
        case "auc", "":
            return Area(name, scope)
        case "max" | "min", "":
            return Extreme(name, scope, sign)
        case "max" | "min", _:
            width = timeline.axis.parse_duration(rest)
            longest = max((end - start for start, end in scope.stretches), default=timeline.grid.length)
            if not 0 < width <= longest + timeline.grid.tolerance:
                raise InputError(
                    f'The window of the target "{text}" must be above 0, and fit inside the period or its span.'
                )
            return WindowExtreme(name, scope, sign, width, rest)
        case "sd" | "cv", "":
            return Spread(name, scope, kind == "cv")
        case "quantile", _:
            share = parse_number(rest.removesuffix("%"), f'the target "{text}"') / (
                100 if rest.endswith("%") else 1
            )
            if not 0 <= share <= 1:
                raise InputError(
                    f'The share in the target "{text}" must be from 0 to 1, such as quantile:0.95.'
                )
            return Quantile(name, scope, share)
        case "any", _:
            condition = parse_average(rest) if rest else None
            if not isinstance(condition, Thresholds | State):
                raise InputError(
                    f'"{text}" needs a threshold or a state, such as any:above:180 or any:state:AFIB.'
                )
            return Event(f"any:{condition.name}{suffix}", scope, condition)
        case "contrast", _:
            if rest.count(",") != 1 or span:
                raise InputError(
                    f'"{text}" needs two spans and no other, such as contrast:06:00..22:00,22:00..06:00.'
                )
            first, second = (
                Average("mean", _scope(part.strip(), whole, timeline), Mean(), is_weighted)
                for part in rest.split(",")
            )
            return Contrast(name, whole, first, second)
    g = parse_average(body)
    return Average(g.name + suffix, scope, g, is_weighted)


def _scope(text: str, whole: Scope, timeline: Timeline) -> Scope:
    grid, axis = timeline.grid, timeline.axis
    start, end = axis.parse_span(text)
    stretches = Span.union(parse_spans(text, timeline)).stretches
    inside = tuple(
        (low, high) for low, high in stretches if high > grid.start and low < grid.end and high > low
    )
    scope = Scope(
        grid, inside, " from {} to {}".format(*map(str.strip, text.split(".."))), whole.least, whole.channel
    )
    horizon = (
        f"The times of this source run from {axis.label(grid.times[0])} to {axis.label(grid.times[-1])}."
    )
    if not inside or not scope.weights.any():
        raise InputError(f"The target's span {text} holds no time of the data. {horizon}")
    # A span may begin at a dose that has no sample, but a figure to 48 h must not come from 24.
    if not grid.cyclic and start < end and end > grid.end + grid.length / 20:
        raise InputError(f"The target's span {text} goes beyond the data. {horizon}")
    return scope
