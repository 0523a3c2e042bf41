"""The result of `inspect`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from obsval._data.overview import Overview
from obsval._data.pilot import Pilot
from obsval._model import Floats
from obsval._results.result import Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Inspection(Result):
    """A pilot, with each unit's target if one was named."""

    view = "inspect"

    pilot: Pilot
    overview: Overview
    target: str | None
    targets: Floats | None

    def per_unit(self) -> "pd.DataFrame":
        """The table of `to_frame` on the caller's own index."""
        return self.overview.cohort.index.table(self.to_frame().to_dict("series"))
