"""The options that say what to read."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from attrs import field, frozen

from obsval._errors import InputError
from obsval._options.declare import Must, Options
from obsval._options.values import TableLike, columns, covariates, marks, per_unit, text


def _decimal_mark(mark: Literal["point", "comma", ".", ","] | None) -> Any:
    return {".": "point", ",": "comma"}.get(str(mark), mark)


def _length(given: Any) -> float | str | None:
    """A plain number, or else a duration as it was written."""
    written = text(given)
    try:
        return None if written is None else float(written)
    except ValueError:
        return written


@frozen(kw_only=True, slots=False)
class Layout(Options):
    """How a source is read. A saved protocol keeps these, and reads new units in the same way."""

    title = "Reading"

    unit: str | None = field(default=None, converter=columns)
    """The column that names each unit or series, or several, of which the first is the subject."""
    time: str | None = field(default=None, converter=columns)
    """The column of times, or several: date,time or year,month,day,hour. Without it, a table is wide."""
    value: str | None = field(default=None, converter=columns)
    """The column of readings or states; or several signals that one visit reads, such as SBP,DBP."""
    measured_in: tuple[str, ...] = field(default=None, converter=marks)
    """The readings' unit of measure, such as mg/dL, or one signal's, such as flow=m³/s. It labels the figures, and
    nothing is converted. Default: what a header such as "Glucose (mg/dL)" gives."""
    place: str | None = field(default=None, converter=columns)
    """The column that names each row's place, where a unit holds several."""
    place_columns: str | None = field(default=None, converter=columns)
    """The columns that each hold one place's readings, such as A,B,C."""
    alongside: tuple[str, ...] = field(default=None, converter=marks)
    """The column of a signal that is recorded all the time at no cost, in the study too."""
    start: str | None = field(default=None, converter=columns)
    """The column with each episode's start."""
    end: str | None = field(default=None, converter=columns)
    """The column with each episode's end."""
    sheet: str | None = field(default=None, converter=columns)
    """The sheet of an Excel file, by name or number."""
    where: tuple[str, ...] = field(default=None, converter=marks)
    """Keep the rows where this holds, such as DVID=cp, stage=N2,N3, kind!=InBed or Validity>0."""
    skip: Annotated[int | None, Must("0 or more", lambda x: x >= 0)] = None
    """The number of lines above the table. Default: found from the header."""
    no_header: bool | None = None
    """The table has no header. Name its columns by position, from 1."""
    begin: str | None = field(default=None, converter=text)
    """With `step=` and no `time=`: the time of the first row. Default: 0."""
    period: str | None = field(default=None, converter=text)
    """Cut each series into units: day, week, month, year or a duration."""
    period_start: str | None = field(default=None, converter=text)
    """Where a period begins, such as 04:00, Sun or 10-01. Default: midnight, Monday, 1 January."""
    wrap: Literal["day"] | None = None
    """day: each series is one unit, folded onto the clock, such as 24 hours from 09:20."""
    relative: bool | None = None
    """Map each unit's own span to 0 ... 1."""
    close_gaps: bool | None = None
    """With `relative=True`, remove unobserved time first."""
    since: str | None = field(default=None, converter=columns)
    """Count time from the event in this column, such as a dose."""
    otherwise: str | None = field(default=None, converter=text)
    """The state of time that no episode lists. Default: missing."""
    grid: int | None = None
    """The number of equal bins. Default: the data's own times."""
    reading: Literal["point", "bin", "record"] | None = None
    """point (default): the value nearest a bin's middle; bin: the bin's average; record: all that is in the bin."""
    subject: Any = field(default=None, converter=per_unit)
    """The column that groups units which are not independent."""
    stratify: Any = field(default=None, converter=per_unit)
    """The column of groups to balance over folds."""
    covariate: Any = field(default=None, converter=covariates)
    """A column that is known for free, or duration."""
    outcome: Any = field(default=None, converter=per_unit)
    """The column with each unit's exact target."""
    min_coverage: Annotated[float | None, Must("a share from 0 to 1, such as 0.7", lambda x: 0 <= x <= 1)] = (
        None
    )
    """The observed share below which a unit is left out. Default: 0.7."""
    missing: tuple[str, ...] = field(default=None, converter=marks)
    """Another spelling of "no value", such as -200."""
    replace: tuple[str, ...] = field(default=None, converter=marks)
    """A number for a device's mark, such as HI=401."""
    below_limit: Literal["half", "zero", "omit"] | None = None
    """half, zero or omit: what becomes of a value such as <0.02, or one that a CENS or BLQ column marks."""
    replicates: bool | None = None
    """Several values at one time are repeated measurements: use their mean."""
    decimal: Literal["point", "comma"] | None = field(default=None, converter=_decimal_mark)
    """point or comma, where the numbers leave it open."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """dmy, mdy or ymd, where the dates leave it open."""
    timezone: str | None = field(default=None, converter=text)
    """The zone of the local clock, such as Europe/Madrid."""
    time_unit: str | None = field(default=None, converter=text)
    """What a plain number of time counts: s, min, h, d or a duration."""
    stamp: Literal["start", "end"] | None = None
    """start (default) or end: which end of its step a time marks."""
    step: str | None = field(default=None, converter=text)
    """The longest time that one sample stands for. Default: found from the data."""
    rule: Literal["step", "trapezoid", "log-down", "equal"] | None = None
    """step, trapezoid, log-down or equal: how time between samples counts. Default: trapezoid for an uneven plan."""
    at_start: Literal["zero", "back"] | None = None
    """zero or back: the value where a span begins before the first sample; back extends the first two on a log scale."""

    @property
    def may_have_channels(self) -> bool:
        return bool(self.place or self.place_columns or self.alongside or "," in (self.value or ""))

    def check(self) -> None:
        """Refuse options that do not go together."""
        if self.rule in ("trapezoid", "log-down") and self.step:
            raise InputError(f"`rule={self.rule!r}` and `step=` exclude each other. Pass only one.")
        if self.rule in ("log-down", "equal") and self.start:
            raise InputError(
                f"`rule={self.rule!r}` is for samples, and episodes have their own lengths. Leave it out."
            )
        if self.at_start and self.start:
            raise InputError("`at_start=` is for samples. For time that no episode lists, pass `otherwise=`.")
        others = [
            ("wrap", "period"),
            ("wrap", "relative"),
            ("wrap", "since"),
            ("begin", "time"),
            ("begin", "start"),
        ]
        for first, second in (("period", "relative"), ("since", "relative"), ("time", "start"), *others):
            if getattr(self, first) and getattr(self, second):
                raise InputError(f"`{first}=` and `{second}=` exclude each other. Pass only one.")
        for first, second in (
            ("start", "end"),
            ("end", "start"),
            ("close_gaps", "relative"),
            ("begin", "step"),
            ("begin", "value"),
        ):
            if getattr(self, first) and not getattr(self, second):
                raise InputError(f"`{first}=` needs `{second}=`. Pass both.")

    @property
    def counts_rows(self) -> bool:
        """Whether rows are consecutive samples, with no column of times."""
        return self.time is None and self.start is None and None not in (self.value, self.step)


@frozen(kw_only=True, slots=False)
class ReadOptions(Layout):
    """With the further files and arrays that belong to one source."""

    title = "Further tables"

    records: TableLike | None = None
    """A table with each unit's start and end."""
    units_table: TableLike | None = None
    """A table with a row per unit or series, which holds subjects, covariates or outcomes."""
    weights: TableLike | Iterable[float] | None = None
    """The target's weights over time: a table with the columns time and weight."""
    times: Iterable[Any] | None = field(default=None, metadata={"flag": None})
    """The time of each column of an array. Default: 0, 1, 2 and so on."""


@frozen(kw_only=True, slots=False)
class SourceOptions(ReadOptions):
    """Data, or a model in their place."""

    title = "Longer horizons and assumed models"

    model: Any = None
    """An assumed model instead of data, such as ou:tau=1. Needs `horizon=` and `grid=`."""
    horizon: float | str | None = field(default=None, converter=_length)
    """The period of interest, such as 90d, where the pilot's records are shorter; or the length of a model's period."""
    covariance: TableLike | Iterable[Iterable[float]] | None = None
    """A known correlation matrix instead of data: p rows of p numbers."""
