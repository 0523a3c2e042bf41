"""How an option is declared: as a typed attribute of a group, with a docstring.

That one declaration gives the keyword, its check, the command's flag, and its entry in `help` and in the manual's
reference. The docstring's first paragraph is the flag's help. Further paragraphs hold the rules that few users need.
"""

import ast
import inspect
import sys
import textwrap
from collections.abc import Callable, Collection, Iterable, Iterator
from difflib import get_close_matches
from functools import cache, update_wrapper
from itertools import pairwise
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, ParamSpec, TypeVar, get_args, get_origin

import attrs

from obsval._errors import InputError
from obsval._options.values import native

Keywords = ParamSpec("Keywords")
Group = TypeVar("Group", bound="Options")
Outcome = TypeVar("Outcome")


class UnknownKeyword(InputError, TypeError):
    """Also a TypeError, which is what Python raises for one."""


class Must(NamedTuple):
    """In `Annotated`: a condition on a number, and the words that complete "must be"."""

    words: str
    holds: Callable[[Any], bool]


@attrs.frozen(slots=False)
class Options:
    """A group of options. Numbers, switches and choices are checked against their annotations."""

    # A command's help leaves these out, as they are of no use to it. They are accepted, since a release did so.
    unlisted: ClassVar[tuple[str, ...]] = ()

    def __attrs_post_init__(self) -> None:
        for field in attrs.fields(type(self)):
            if (value := getattr(self, field.name)) is not None:
                object.__setattr__(self, field.name, _checked(field, value))

    def only(self, group: type[Group]) -> Group:
        """The part that one of the inherited groups declares."""
        return group(**{name: getattr(self, name) for name in attrs.fields_dict(group)})

    def given(self, group: type["Options"]) -> dict[str, Any]:
        """The options of that group that differ from their defaults."""
        return {
            field.name: value
            for field in attrs.fields(group)
            if not _is_default(value := getattr(self, field.name), field.default)
        }

    def refuse(self, names: Iterable[str], source: str) -> None:
        """Raise if any of these options is set: none is ever ignored."""
        given = self.given(type(self))
        for name in names:
            if name in given and given[name] is not False:
                raise InputError(f"`{name}=` does not apply to {source}. Leave it out.")


def _is_default(value: Any, default: Any) -> bool:
    if default is None:
        return value is None or (isinstance(value, tuple) and not value)
    is_array = getattr(value, "ndim", 0) > 0
    return bool(default is not attrs.NOTHING and not is_array and value == default)


def kind_of(annotation: Any) -> Any:
    """The annotation without its conditions and without None."""
    annotation = _bare(annotation)
    kinds = get_args(annotation)
    return kinds[0] if kinds[1:] == (type(None),) else annotation


def is_repeatable(field: "attrs.Attribute[Any]") -> bool:
    """Whether the option takes a list. A flag with a name of its own is the singular of one."""
    has_own_flag = bool(field.metadata.get("flag"))
    return has_own_flag or get_origin(kind_of(field.type)) in (tuple, list) or field.name == "covariate"


def _checked(field: "attrs.Attribute[Any]", value: Any) -> Any:
    kind = kind_of(field.type)
    if kind is bool:
        return bool(value)
    if get_origin(kind) is Literal:
        choice = str(value).strip().lower().replace("_", "-").replace(" ", "-")
        if choice not in get_args(kind):
            raise InputError(f'`{field.name}=` is one of {", ".join(get_args(kind))}, not "{value}".')
        return choice
    if kind not in (int, float):
        return value
    number: Any = native(value)
    rules = [
        Must("a whole number" if kind is int else "a number", lambda x: isinstance(x, Real)),
        Must("a whole number", lambda x: kind is float or x % 1 == 0),
        *getattr(field.type, "__metadata__", ()),
    ]
    for rule in rules:
        if not rule.holds(number):
            raise InputError(f"`{field.name}=` must be {rule.words}, not {number!r}.")
    return kind(number)


class Documented(NamedTuple):
    field: "attrs.Attribute[Any]"
    group: str
    help: str
    details: str


def documented(options: Any) -> Iterator[Documented]:
    """The options that have a docstring. One without is only kept for callers of an earlier release."""
    fields = attrs.fields_dict(options)
    # A function's own arguments come first, the inherited among them before the rest.
    own = [group for group in options.__mro__[:-2] if "title" not in vars(group)]
    for group in (*reversed(own), *options.__mro__[:-2]):
        for name, text in _docstrings(group.__module__).get(group.__name__, {}).items():
            if name in fields:
                summary, _, details = text.partition("\n\n")
                title = vars(group).get("title", "Main options")
                yield Documented(
                    fields.pop(name), title, " ".join(summary.split()), " ".join(details.split())
                )


@cache
def _docstrings(module: str) -> dict[str, dict[str, str]]:
    """By class and attribute. Python keeps no attribute's docstring, so they come from the source."""
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module]))
    except OSError:
        return {}
    return {
        group.name: {
            ast.unparse(line.target): str(below.value.value)
            for line, below in pairwise(group.body)
            if isinstance(line, ast.AnnAssign)
            and isinstance(below, ast.Expr)
            and isinstance(below.value, ast.Constant)
        }
        for group in tree.body
        if isinstance(group, ast.ClassDef)
    }


def takes(
    options: Callable[Keywords, Group], prepared: Collection[str] = ()
) -> Callable[[Callable[[Group], Outcome]], Callable[Keywords, Outcome]]:
    """Give a function of one `options` object that class's own arguments, for callers and type checkers.

    `prepared` names the keywords that a study has fixed.
    """
    signature = inspect.signature(options)

    def decorate(function: Callable[[Group], Outcome]) -> Callable[Keywords, Outcome]:
        def call(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Outcome:
            for name, value in list(keywords.items()):
                known = signature.parameters.get(name)
                keywords[name] = native(value)
                if _is_unset(keywords[name], known):
                    del keywords[name]
                elif known is None and name in prepared:
                    raise UnknownKeyword(
                        f"`{name}=` is fixed for a prepared study. Pass it to obsval.prepare."
                    )
                elif known is None:
                    raise _unknown(name, function.__name__.lstrip("_"), signature.parameters)
            return function(options(*arguments, **keywords))

        update_wrapper(call, function)
        call.__doc__ = f"{inspect.getdoc(function)}\n{_help(options)}"
        parameters = [one.replace(annotation=_bare(one.annotation)) for one in signature.parameters.values()]
        vars(call)["__signature__"] = inspect.signature(function).replace(parameters=parameters)
        return call

    return decorate


def _is_unset(value: Any, parameter: inspect.Parameter | None) -> bool:
    """None stands for the default. So does False, unless the option is a switch."""
    if parameter is not None and parameter.default is parameter.empty:
        return False
    return value is None or (
        value is False and (parameter is None or kind_of(parameter.annotation) is not bool)
    )


def _bare(annotation: Any) -> Any:
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation


def _help(options: Any) -> str:
    lines = []
    title = ""
    for field, group, summary, details in documented(options):
        text = f"{summary} {details}"
        if group != title:
            lines += ["", title := group, "-" * len(group)]
        lines += [field.name, textwrap.fill(text, 100, initial_indent="    ", subsequent_indent="    ")]
    return "\n".join(lines)


def _unknown(name: str, function: str, known: Iterable[str]) -> UnknownKeyword:
    if name in ("save", "report"):
        return UnknownKeyword(f"In Python, {name} is a method of the result: call result.{name}(path).")
    close = get_close_matches(name, list(known), 1)
    fix = f"Did you mean `{close[0]}=`?" if close else f"help(obsval.{function}) lists them."
    return UnknownKeyword(f"{function} has no keyword `{name}=`. {fix}")
