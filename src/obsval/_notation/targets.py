"""Targets as users give them, placed on a timeline: a formula, a short form of one, or a Python function."""

import inspect
import re
from contextlib import suppress
from dataclasses import replace

from obsval._errors import InputError
from obsval._model import AtStart, Average, Function, Grid, RecordFunction, Target, TimeAverage
from obsval._notation.formulas import Compiler
from obsval._notation.protocols import Timeline
from obsval._notation.scopes import Scopes
from obsval._notation.short_forms import expand, not_a_target
from obsval._notation.syntax import parse_formula
from obsval._notation.times import TimeAxis
from obsval._options.values import TargetLike


def parse_target(
    given: TargetLike | Target,
    timeline: Timeline,
    is_weighted: bool = False,
    at_start: AtStart | None = None,
    names: tuple[str, ...] | None = (),
) -> Target:
    """`is_weighted` says that the user gave weights, and `at_start` is the option. For `names`, see `Scopes`."""
    return target_in(Scopes(timeline, is_weighted, at_start, names=names), given)


def parse_average(given: TargetLike) -> TimeAverage:
    """The g of an average over all time, which needs no timeline."""
    return parse_target(given, Timeline(Grid.indices(2), TimeAxis())).g


def names_span(given: object) -> bool:
    """Whether a target, or each of several, is written with a span or a time."""
    if isinstance(given, list | tuple):
        return bool(given) and all(map(names_span, given))
    return isinstance(given, str) and (".." in given or "@" in given)


def target_in(scopes: Scopes, given: TargetLike | Target) -> Target:
    if isinstance(given, Target):
        return given
    if not callable(given):
        target = _from_text(str(given), scopes)
    else:
        _check_named(scopes)
        name = f"function:{getattr(given, '__name__', 'unnamed')}"
        if _arguments(given) == 2:
            target = RecordFunction(name, scopes.whole, given)
        else:
            target = Average(name, scopes.whole, Function(name, given), scopes.is_weighted)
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


def _check_named(scopes: Scopes) -> None:
    signals = scopes.timeline.grid.channels.signals
    if len(signals) > 1 and scopes.channel is None:
        raise InputError(
            f"There are several signals, so each target names its own, such as `target='{signals[0]}=mean'`."
        )


def _from_text(text: str, scopes: Scopes) -> Target:
    channels = scopes.timeline.grid.channels
    prefix = ""
    name, has_name, rest = text.partition("=")
    if channels and has_name and (channels.find(name) or not re.search(r"[(<>@]", name)):
        scopes = replace(scopes, channel=channels.named(name))
        prefix = f"{scopes.channel}="
        text = rest
    if (short := expand(text)) is not None:
        _check_named(scopes)
        return Compiler(scopes, prefix + short[0]).target(short[1])
    text = re.sub(r"\s", " ", text).strip()
    signals = (*channels.names, *(scopes.names or ()))
    word = re.fullmatch(r"(\w*) *(:.*|@[^()]*\.\.[^()]*)?", text)
    if word and word[1].casefold() not in ("x", *map(str.casefold, signals)):
        raise not_a_target(text)
    tree = parse_formula(text, scopes.timeline.axis.calendar == "year", signals)
    return Compiler(scopes, prefix + text, text).target(tree)
