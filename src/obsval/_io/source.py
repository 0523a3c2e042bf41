"""What every reader hands over."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from obsval._model import Channels, Floats, Records

if TYPE_CHECKING:
    import pandas as pd

HOUR = 3600.0
DAY = 86400.0

# Plain numbers; seconds from the first day's midnight; seconds from the start of 1970.
TimeKind = Literal["number", "clock", "dated"]


class Rows(NamedTuple):
    """The index of a frame or an array with a row per series, and each row's series."""

    labels: "pd.Index"
    names: Sequence[str]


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
    untimed: "pd.DataFrame | None" = None  # the `name` of the series and the `row`, of rows with no time
    side_tables: "tuple[pd.DataFrame, ...]" = ()  # with a row per unit or series
    annotated: bool = False  # each series is a file that states its own span and subject
    facts: dict[str, Any] = field(default_factory=dict)  # one value per series, by name
    spans: Floats | None = None  # each series' stated start and end
    events: Floats | None = None  # each series' time zero
    inputs: tuple[Path, ...] = ()
    # For joining results back on a caller's frame:
    labels: dict[str, Any] = field(
        default_factory=dict
    )  # each name as the frame holds it, where that is not text
    rows: Rows | None = None
    zone: Any = None  # of the frame's times
    replicate_noise: float | None = None
    channels: Channels = Channels()  # noqa: RUF009  (it is frozen)
    by_channel: dict[str, Records] = field(default_factory=dict)  # `records` is the mean of the readable ones

    @property
    def has_columns(self) -> bool:
        """Whether the times are those of columns, which every series has."""
        return self.layout in ("wide table", "array")
