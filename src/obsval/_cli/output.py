"""The flags that every analysis takes, and how its result leaves the program."""

import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from obsval._errors import InputError, with_flags
from obsval._files import PathLike, check_output
from obsval._printable import printable

if TYPE_CHECKING:
    from obsval._results.result import Result

COMMON = Group("Common options", sort_key=0)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Output:
    json: Annotated[bool, Parameter(negative=(), show_default=False, group=COMMON)] = False
    """Print one JSON object instead of text."""
    report: Annotated[Path | None, Parameter(group=COMMON)] = None
    """Also write a self-contained HTML report to this file."""
    scheduler: Annotated[str | None, Parameter(group="Running")] = None
    """Resample on the Dask cluster at this address, such as tcp://127.0.0.1:8786, instead."""

    def check(self, path: Path | None = None, inputs: Sequence[PathLike] = ()) -> None:
        """Before any long work, refuse a report, or a second output at `path`, that cannot be written."""
        files = [check_output(one, inputs).resolve() for one in (path, self.report) if one is not None]
        if len(set(files)) < len(files) and not files[0].is_char_device():
            raise InputError(f"{path} is named for two outputs. Give each its own file.")

    def show(
        self, result: "Result", also: tuple[Path, Callable[[Path], None]] | None = None, details: bool = False
    ) -> None:
        """Print the result; `also` is another file, and how to write it."""
        if self.report is not None:
            check_output(self.report, result.inputs)
        if also is not None:
            path, write = also
            write(path)
        if self.report is not None:
            result.report(self.report, command=shlex.join(["obsval", *sys.argv[1:]]))
        for path in filter(None, [also and also[0], self.report]):
            tell(f"Wrote {path}.")
        for warning in result.warnings:
            tell(f"Warning: {warning}")
        if self.json:
            print(result.to_json(), flush=True)
        else:
            told: Any = replace(result, notes=())
            print(with_flags(told.details() if details else str(told)), flush=True)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class LocalOutput(Output):
    """For a command that has no work to share out. It still accepts a scheduler, as it always has."""

    scheduler: Annotated[str | None, Parameter(show=False)] = None


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def with_scheduler(command: Callable[..., None]) -> Callable[..., None]:
    """The command, run on the cluster that its --scheduler names."""

    @wraps(command)
    def run(*arguments: Any, **flags: Any) -> None:
        address = flags.get("output", Output()).scheduler
        if address is None:
            return command(*arguments, **flags)
        from obsval._resampling.parallel import cluster

        with cluster(address):
            return command(*arguments, **flags)

    return run
