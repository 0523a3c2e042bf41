"""The flags that every analysis takes, and how its result leaves the program."""

import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from obsval._errors import InputError, with_flags
from obsval._files import check_output

if TYPE_CHECKING:
    from obsval._results.result import Result


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    json: Annotated[bool, Parameter(negative=())] = False
    """Print one JSON object instead of text."""
    report: Path | None = None
    """Also write a self-contained HTML report to this file."""
    scheduler: str | None = None
    """Resample on the Dask cluster at this address, such as tcp://127.0.0.1:8786, instead."""

    def __post_init__(self) -> None:
        if self.report is not None:
            check_output(self.report)

    def check_beside(self, path: Path | None) -> None:
        """Refuse a second output that cannot be written, before any long work."""
        if path is not None and check_output(path).resolve() == (self.report and self.report.resolve()):
            raise InputError(f"{path} is named for two outputs. Give each its own file.")

    def show(self, result: "Result", also: tuple[Path, Callable[[Path], None]] | None = None) -> None:
        """Print the result; `also` is another file, and how to write it."""
        if self.report is not None:
            check_output(self.report, result.inputs)
        if also is not None:
            path, write = also
            write(path)
        if self.report is not None:
            result.report(self.report, command=shlex.join(["obsval", *sys.argv[1:]]))
        for path in filter(None, [also and also[0], self.report]):
            print(f"Wrote {path}.", file=sys.stderr)
        for warning in result.warnings:
            print(f"Warning: {warning}", file=sys.stderr)
        print(result.to_json() if self.json else with_flags(str(replace(result, notes=()))), flush=True)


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
