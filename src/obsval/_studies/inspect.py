"""What was understood of a source."""

from dataclasses import dataclass
from typing import Any

from obsval._errors import InputError
from obsval._model.arrays import Floats
from obsval._notation.targets import TargetLike, parse_target
from obsval._pilot.pilot import Pilot
from obsval._studies.result import Result
from obsval._studies.sources import open_source


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Inspection(Result):
    """A pilot, with each unit's target if one was named."""

    _view = "inspect"

    pilot: Pilot
    target: str | None = None
    targets: Floats | None = None


def inspect(source: Any, *, target: TargetLike | None = None, **flags: Any) -> Inspection:
    """Show how a source is read: its layout, units, span, step and coverage, and what was left out."""
    pilot = open_source(source, **flags)
    if not isinstance(pilot, Pilot):
        raise InputError("inspect shows how data were read, and a model has none. Give a file or a folder.")
    return Inspection(
        pilot=pilot,
        target=None if target is None else parse_target(target).name,
        targets=None if target is None else pilot.targets(target),
        warnings=pilot._warnings_for(target),
        _inputs=pilot._inputs,
    )
