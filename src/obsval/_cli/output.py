"""The flags that every analysis takes, and how its result leaves the program."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from obsval._files import check_output

if TYPE_CHECKING:
    from obsval._studies.result import Result


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    json: Annotated[bool, Parameter(negative=())] = False
    """Print one JSON object instead of text."""
    report: Path | None = None
    """Also write a self-contained HTML report to this file."""
    seed: int = 0
    """The same seed gives the same result."""
    jobs: int = 1
    """How many cores to use; -1 for all."""

    def __post_init__(self) -> None:
        if self.report is not None:
            check_output(self.report)

    def show(self, result: "Result") -> None:
        if self.report is not None:
            result.report(self.report, command=shlex.join(["obsval", *sys.argv[1:]]))
        for warning in result.warnings:
            print(f"Warning: {warning}", file=sys.stderr)
        print(result.to_json() if self.json else result._text())
