"""Targets as users write them, placed on a timeline."""

import inspect
from contextlib import suppress
from dataclasses import replace

from obsval._errors import InputError
from obsval._model import (
    Area,
    AtStart,
    Average,
    Contrast,
    Event,
    Extreme,
    Mean,
    Quantile,
    RecordFunction,
    Spread,
    State,
    Target,
    Thresholds,
    Total,
    WindowExtreme,
)
from obsval._notation.averages import parse_average
from obsval._notation.numbers import parse_number
from obsval._notation.protocols import Timeline
from obsval._notation.scopes import Scopes
from obsval._options.values import TargetLike


def parse_target(
    given: TargetLike | Target, timeline: Timeline, is_weighted: bool = False, at_start: AtStart | None = None
) -> Target:
    """`is_weighted` says that the user gave weights, and `at_start` is the option of that name."""
    return target_in(Scopes(timeline, is_weighted, at_start), given)


def names_span(given: object) -> bool:
    """Whether a target, or each of several, is written with a span."""
    if isinstance(given, list | tuple):
        return bool(given) and all(map(names_span, given))
    return isinstance(given, str) and ".." in given


def target_in(scopes: Scopes, given: TargetLike | Target) -> Target:
    if isinstance(given, Target):
        return given
    channels = scopes.timeline.grid.channels
    name, has_name, rest = ("", "", "") if callable(given) or not channels else str(given).partition("=")
    if len(channels.signals) > 1 and not has_name:
        raise InputError(
            f"There are several signals, so each target names its own, such as `target='{channels.signals[0]}=mean'`."
        )
    if has_name:
        scopes = replace(scopes, channel=channels.named(name))
        target = _from_text(rest.strip(), scopes)
        target = replace(target, name=f"{scopes.channel}={target.name}")
    elif not callable(given):
        target = _from_text(str(given), scopes)
    elif _arguments(given) == 2:
        target = RecordFunction(f"function:{getattr(given, '__name__', 'unnamed')}", scopes.whole, given)
    else:
        g = parse_average(given)
        target = Average(g.name, scopes.whole, g, scopes.is_weighted)
    if scopes.is_weighted and not target.takes_weights:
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


def _from_text(text: str, scopes: Scopes) -> Target:
    timeline = scopes.timeline
    # A state's name may hold an @, but not a span after it.
    body, span = (
        (part.strip() for part in text.rsplit("@", 1)) if ".." in text.partition("@")[2] else (text, "")
    )
    suffix = f"@{span}" if span else ""
    kind, _, rest = (part.strip() for part in body.partition(":"))
    kind = kind.lower()
    sign = -1.0 if kind == "min" else 1.0
    name = kind + (f":{rest}" if rest else "") + suffix
    match kind, rest:
        case "auc", "":
            scope = scopes.of_area(span)
            return Total(name, scope) if scope.lines is None else Area(name, scope)
        case "max" | "min", "":
            return Extreme(name, scopes.of_extreme(span), sign)
        case "max" | "min", _:
            scope = scopes.of_samples(span)
            width = timeline.axis.parse_duration(rest)
            longest = max((end - start for start, end in scope.stretches), default=timeline.grid.length)
            if not 0 < width <= longest + timeline.grid.tolerance:
                raise InputError(
                    f'The window of the target "{text}" must be above 0, and fit inside the period or its span.'
                )
            return WindowExtreme(name, scope, sign, width, rest)
        case "sd" | "cv", "":
            return Spread(name, scopes.of_samples(span), kind == "cv")
        case "quantile", _:
            share = parse_number(rest.removesuffix("%"), f'the target "{text}"') / (
                100 if rest.endswith("%") else 1
            )
            if not 0 <= share <= 1:
                raise InputError(
                    f'The share in the target "{text}" must be from 0 to 1, such as quantile:0.95.'
                )
            return Quantile(name, scopes.of_samples(span), share)
        case "any", _:
            condition = parse_average(rest) if rest else None
            if not isinstance(condition, Thresholds | State):
                raise InputError(
                    f'"{text}" needs a threshold or a state, such as any:above:180 or any:state:AFIB.'
                )
            return Event(f"any:{condition.name}{suffix}", scopes.of_extreme(span), condition)
        case "contrast", _:
            if rest.count(",") != 1 or span:
                raise InputError(
                    f'"{text}" needs two spans and no other, such as contrast:06:00..22:00,22:00..06:00.'
                )
            first, second = (
                Average("mean", scope, Mean(), scopes.is_weighted)
                for scope in scopes.of_contrast(*map(str.strip, rest.split(",")))
            )
            return Contrast(name, scopes.whole, first, second)
        case _, "" if kind in Target.by_keyword:
            return Target.by_keyword[kind](name, scopes.of_samples(span))
    g = parse_average(body)
    return Average(g.name + suffix, scopes.of_average(span, g), g, scopes.is_weighted)
