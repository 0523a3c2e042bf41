"""What every reader hands over."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from obsval._model import Floats, Records

if TYPE_CHECKING:
    import pandas as pd

HOUR = 3600.0
DAY = 86400.0

# Plain numbers; seconds from the first day's midnight; seconds from the start of 1970.
TimeKind = Literal["number", "clock", "dated"]


@dataclass(frozen=True, kw_only=True)
class Source:
    """What a reader understood, before time is cut into units and put on a grid."""

    layout: str
    names: tuple[str, ...]  # of the series
    records: Records
    episodes: bool = False
    kind: TimeKind = "number"
    unit_seconds: float | None = None
    signal: str = "value"
    states: tuple[str, ...] | None = None
    table: "pd.DataFrame | None" = None  # the columns that flags name, by `records.row`
    side_tables: "tuple[pd.DataFrame, ...]" = ()  # with a row per unit or series
    annotated: bool = False  # each series is a file that states its own span and subject
    facts: dict[str, Any] = field(default_factory=dict)  # one value per series, by name
    spans: Floats | None = None  # each series' stated start and end
    events: Floats | None = None  # each series' time zero
    inputs: tuple[Path, ...] = ()
    replicate_noise: float | None = None
