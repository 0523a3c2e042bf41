"""The command for a function, with a flag for each of its options."""

from collections.abc import Callable, Iterator
from functools import cache
from inspect import Parameter as Argument
from inspect import Signature
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from attrs import NOTHING
from cyclopts import Group, Parameter

import obsval
from obsval._cli.examples import example
from obsval._cli.numbers import whole
from obsval._cli.output import COMMON, LocalOutput, Output
from obsval._errors import with_flags
from obsval._options.declare import documented, is_repeatable, kind_of
from obsval._options.values import Amount, several

# Beside a command's own arguments, these are shown first.
_COMMON_OPTIONS = ("unit", "time", "value", "period", "subject", "grid", "allow")
_FILE_OPTIONS = (
    "records",
    "units_table",
    "weights",
    "covariance",
    "catalogue",
    "protocols",
    "alternatives",
    "realised",
)


class Writes(NamedTuple):
    """A further file that a command can write: its flag, the result's method that writes it, and its help."""

    flag: str
    method: str
    help: str


def command(
    name: str, request: Any, writes: Writes | None = None, has_details: bool = False
) -> Callable[..., None]:
    """The command that calls `obsval.<name>`, whose arguments `request` declares."""

    def run(*files: Any, output: Output = Output(), **flags: Any) -> None:
        path = writes and flags.pop(writes.flag, None)
        details = flags.pop("details", False)
        named = [one for option in _FILE_OPTIONS for one in several(flags.get(option))]
        output.check(path, [*filter(None, files), *named])
        result = getattr(obsval, name)(*files, **flags)
        output.show(result, (path, getattr(result, writes.method)) if writes and path else None, details)

    arguments = list(arguments_of(request))
    if writes:
        hint = Annotated[Path | None, Parameter(help=writes.help, group=COMMON)]
        arguments.append(Argument(writes.flag, Argument.KEYWORD_ONLY, default=None, annotation=hint))
    if has_details:
        switch = Annotated[
            bool, Parameter(show_default=False, help="Print every table, not just the answer.", group=COMMON)
        ]
        arguments.append(Argument("details", Argument.KEYWORD_ONLY, default=False, annotation=switch))
    output = LocalOutput if "jobs" in request.unlisted else Output
    arguments.append(Argument("output", Argument.KEYWORD_ONLY, default=output(), annotation=output))
    vars(run)["__signature__"] = Signature(sorted(arguments, key=lambda argument: argument.kind))
    run.__annotations__ = {argument.name: argument.annotation for argument in arguments}
    run.__name__ = name
    run.__doc__ = f"{request.__doc__}\n\nExample, after obsval demo:\n\n{example(name)}"
    return run


@cache
def _group(title: str) -> Group:
    """The help shows the groups that most people need first."""
    common = ("Reading", "Candidates and constraints")
    return Group(title, sort_key=1 + common.index(title) if title in common else None)


def arguments_of(request: Any) -> Iterator[Argument]:
    for field, group, text, _ in documented(request):
        flag = field.metadata.get("flag", ())
        kind = kind_of(field.type)
        if flag is None:
            continue
        is_list = is_repeatable(field)
        kind = list[str] if is_list else kind if kind in (int, float, bool) else str
        settings = Parameter(
            name=flag,
            alias=field.metadata.get("alias", ()),
            help=with_flags(text.partition(" In Python")[0]) + (" Repeatable." if is_list else ""),
            group=COMMON if group == "Main options" or field.name in _COMMON_OPTIONS else _group(group),
            converter=whole if kind is int else None,
            allow_leading_hyphen=is_list
            or kind_of(field.type) is Amount,  # marks such as -200 are values, not flags
            json_list=False,
            show=field.name not in request.unlisted,
        )
        is_required = field.default is NOTHING or (bool(flag) and not field.metadata.get("is_optional"))
        yield Argument(
            field.name,
            Argument.KEYWORD_ONLY if field.kw_only else Argument.POSITIONAL_ONLY,
            default=Argument.empty if is_required else None,
            annotation=Annotated[kind if is_required else kind | None, settings],
        )
