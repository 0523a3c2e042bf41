"""The flags that say what to read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

# Marks such as -200 or "-" are values, not flags.
Marks = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True, json_list=False)]


@Parameter(name="*", group="Source")
@dataclass(frozen=True, kw_only=True)
class SourceFlags:
    unit: str | None = None
    """The column that names each unit or series."""
    time: str | None = None
    """The column of times, or several: date,time or year,month,day,hour. Without it, a table is wide."""
    value: str | None = None
    """The column of readings or states."""
    start: str | None = None
    """The column with each episode's start."""
    end: str | None = None
    """The column with each episode's end."""
    sheet: str | None = None
    """The sheet of an Excel file, by name or number."""
    period: str | None = None
    """Cut each series into units: day, week or a duration."""
    period_start: str | None = None
    """Where a period begins, such as 04:00 (default midnight)."""
    relative: bool | None = None
    """Map each unit's own span to 0 ... 1."""
    close_gaps: bool | None = None
    """With --relative, remove unobserved time first."""
    since: str | None = None
    """Count time from the event in this column, such as a dose."""
    records: Path | None = None
    """A table with each unit's start and end."""
    otherwise: str | None = None
    """The state of time that no episode lists (default: missing)."""
    grid: int | None = None
    """The number of equal bins (default: the data's own times)."""
    reading: str | None = None
    """point (default): the value nearest a bin's middle; bin: the bin's average."""
    subject: str | None = None
    """The column that groups units which are not independent."""
    stratify: str | None = None
    """The column of groups to balance over folds."""
    covariate: list[str] | None = None
    """A column that is known for free, or duration. Repeatable."""
    outcome: str | None = None
    """The column with each unit's exact target."""
    units_table: Path | None = None
    """A second table, with a row per unit or series, that holds such columns."""
    min_coverage: float | None = None
    """The observed share below which a unit is left out (default 0.7)."""
    weights: Path | None = None
    """The target's weights over time: a table with the columns time and weight."""
    missing: Marks = None
    """Another spelling of "no value", such as -200. Repeatable."""
    replace: Marks = None
    """A number for a device's mark, such as HI=401. Repeatable."""
    replicates: bool | None = None
    """Several values at one time are repeated measurements: use their mean."""
    decimal: str | None = None
    """point or comma, where the numbers leave it open."""
    date_order: str | None = None
    """dmy, mdy or ymd, where the dates leave it open."""
    timezone: str | None = None
    """The zone of the local clock, such as Europe/Madrid."""
    time_unit: str | None = None
    """What a plain number of time counts: s, min, h, d or a duration."""
    stamp: str | None = None
    """start (default) or end: which end of its step a time marks."""
    step: str | None = None
    """The longest time that one sample stands for (default: found from the data)."""
    model: str | None = None
    """An assumed model instead of data, such as ou:tau=1. Needs --horizon and --grid."""
    horizon: float | None = None
    """The length of a model's period."""
    covariance: Path | None = None
    """A known correlation matrix instead of data: p rows of p numbers."""
