"""The result of `inspect`."""

from dataclasses import dataclass

from obsval._model import Floats
from obsval._pilot.overview import Overview
from obsval._pilot.pilot import Pilot
from obsval._results.result import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Inspection(Result):
    """A pilot, with each unit's target if one was named."""

    view = "inspect"

    pilot: Pilot
    overview: Overview
    target: str | None
    targets: Floats | None
