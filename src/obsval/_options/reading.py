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
    """The column that names each unit or series, or several, of which the first is the subject.

    Names are text, so 007 is not 7. Names that end in a date give the units their dates. Wherever a column is named,
    a number that matches no header is its position, from 1, and a unit in brackets at the header's end may be left out
    if only one column then fits.
    """
    time: str | None = field(default=None, converter=columns)
    """The column of times, or several: date,time or year,month,day,hour. Without it, a table is wide.

    Year,DoY,Hour works too, with the day of the year. A wide table has the unit in its first column, and its other
    headers are times such as 2.5, 08:00, 30min, day3 or dates, which are sorted unless they run across midnight.
    Clock times without dates start a new day at each step back.
    """
    value: str | None = field(default=None, converter=columns)
    """The column of readings or states; or several signals that one visit reads, such as SBP,DBP.

    A wide table of several signals has headers such as SBP_0 and DBP_0. Channels × times may be up to 4,096. Several
    signals, places and signals alongside must be numbers, not states or episodes, and do not go with `relative=True`,
    `reading='record'`, `jitter=` or identify, whose proofs order readings by time alone.
    """
    measured_in: tuple[str, ...] = field(default=None, converter=marks)
    """The readings' unit of measure, such as mg/dL, or one signal's, such as flow=m³/s. It labels the figures, and
    nothing is converted. Default: what a header such as "Glucose (mg/dL)" gives.

    Where a target's unit does not follow from its signals', as with a factor in its formula, state it as in target=kg.
    """
    place: str | None = field(default=None, converter=columns)
    """The column that names each row's place, where a unit holds several.

    Places are sorted by name, and a folder with a file per place is one series. A place counts in a unit if it covers
    70% of it, and a unit needs 70% of its places; `min_coverage=` sets both. A mean or an area is the average of the
    counted places' own. Any other target, and every plain estimate, first averages the places that have a value at
    each time. The command check needs all the pilot's places, and predict only those that it reads.
    """
    place_columns: str | None = field(default=None, converter=columns)
    """The columns that each hold one place's readings, such as A,B,C.

    Without `time=`, each row is a unit. It is named by the first column, or by a later column of dates if the first
    holds readings, row numbers or repeats.
    """
    alongside: tuple[str, ...] = field(default=None, converter=marks)
    """The column of a signal that is recorded all the time at no cost, in the study too.

    It may have gaps and a rate of its own. With `place=`, its values on the rows of one time are averaged. For a
    positive mean, the plain estimate takes the ratio to the first such signal. A prediction warns if the signal is
    missing at a reading, or for over 5% of the period.
    """
    start: str | None = field(default=None, converter=columns)
    """The column with each episode's start."""
    end: str | None = field(default=None, converter=columns)
    """The column with each episode's end.

    It may also be a column of lengths with the unit in its header, such as Duration (s). An episode that lies wholly
    inside a longer one interrupts it, as a short waking does a sleep stage. Episodes that overlap in any other way
    must have the same value.
    """
    sheet: str | None = field(default=None, converter=columns)
    """The sheet of an Excel file, by name or number."""
    where: tuple[str, ...] = field(default=None, converter=marks)
    """Keep the rows where this holds, such as DVID=cp, stage=N2,N3, kind!=InBed or Validity>0.

    If it is given several times, all must hold. A saved protocol applies it to new units too, and an empty text
    lifts that.
    """
    skip: Annotated[int | None, Must("0 or more", lambda x: x >= 0)] = None
    """The number of lines above the table. Default: found from the header.

    A table ends where another begins after an empty row. Rows of units or formats, closing totals, and untimed values
    above the first sample are skipped with a warning.
    """
    no_header: bool | None = None
    """The table has no header. Name its columns by position, from 1."""
    begin: str | None = field(default=None, converter=text)
    """With `step=` and no `time=`: the time of the first row. Default: 0."""
    period: str | None = field(default=None, converter=text)
    """Cut each series into units: day, week, month, year or a duration.

    Each series is then a subject. A duration such as 10d counts from the series' first day. Periods follow the file's
    offsets, or `timezone=`. A day of 25 hours and a leap year count in full; 29 February lies on the 28th and moves
    no later day. A period of two days or more that is over twice as long as every series is refused. With
    `min_coverage=0` that is only a warning, and the target is of the recorded part.
    """
    period_start: str | None = field(default=None, converter=text)
    """Where a period begins, such as 04:00, Sun or 10-01. Default: midnight, Monday, 1 January."""
    wrap: Literal["day"] | None = None
    """day: each series is one unit, folded onto the clock, such as 24 hours from 09:20."""
    relative: bool | None = None
    """Map each unit's own span to 0 ... 1.

    New units then need whole records, or `records=`.
    """
    close_gaps: bool | None = None
    """With `relative=True`, remove unobserved time first."""
    since: str | None = field(default=None, converter=columns)
    """Count time from the event in this column, such as a dose."""
    otherwise: str | None = field(default=None, converter=text)
    """The state of time that no episode lists. Default: missing."""
    grid: int | None = None
    """The number of equal bins. Default: the data's own times.

    Where units share no times, the default is bins of one step. Episodes get 96 bins. Scattered samples get their
    lattice if it has at most 96 times, and otherwise 48 bins. The times of bins are their middles, such as 08:07:30.
    """
    reading: Literal["point", "bin", "record"] | None = None
    """point (default): the value nearest a bin's middle; bin: the bin's average; record: all that is in the bin.

    Of two values that are equally near, the later is read. An empty bin is missing, unless it lies within a regular
    sample's step. A protocol's window is read from the raw record however coarse the grid is, and gives its mean, or
    with record all that the device recorded in it.
    """
    subject: Any = field(default=None, converter=per_unit)
    """The column that groups units which are not independent.

    Like `stratify=`, `covariate=`, `outcome=` and `since=`, it has one value per unit, which may stand on any of its
    rows, in `records=` or in `units_table=`.
    """
    stratify: Any = field(default=None, converter=per_unit)
    """The column of groups to balance over folds."""
    covariate: Any = field(default=None, converter=covariates)
    """A column that is known for free, or duration.

    The word duration stands for each unit's observed length. A pilot may have one covariate column for every four
    units. For trial-size, a covariate is a baseline to adjust for, and a missing value counts as the average.
    """
    outcome: Any = field(default=None, converter=per_unit)
    """The column with each unit's exact target.

    Then `target=` says what that column is thought to be, and `min_coverage=` is 0 by default.
    """
    min_coverage: Annotated[float | None, Must("a share from 0 to 1, such as 0.7", lambda x: 0 <= x <= 1)] = (
        None
    )
    """The observed share below which a unit is left out. Default: 0.7.

    Coverage is the observed share of the target's span, or else of the period or of the times that units share. On a
    plan it is the share of the planned samples, and under `rule='equal'` the share of the grid's bins that hold one.
    Pass 0 to admit units with a few scattered samples, for an answer that rests on a model.
    """
    missing: tuple[str, ...] = field(default=None, converter=marks)
    """Another spelling of "no value", such as -200.

    Empty cells, NA, NaN, null and a lone point, dash or question mark are always missing, and so is an absent row.
    """
    replace: tuple[str, ...] = field(default=None, converter=marks)
    """A number for a device's mark, such as HI=401.

    It also maps a header such as Predose, or a sleep stage. Among plain numbers, one with a marker after it, such as
    724 M or 12*, is read as the number, with a warning.
    """
    below_limit: Literal["half", "zero", "omit"] | None = None
    """half, zero or omit: what becomes of a value such as <0.02, or one that a CENS or BLQ column marks.

    Each value has its own limit, which only half needs. For a word such as BLQ or <LLOQ, the limit is in a column
    LLOQ, LOQ or LOD. A value is also marked by 1 or Y in a column CENS or BLQ, or by < in a column remark or
    qualifier, even where its MDV is 1. Its limit is then in a column of limits, or is the value itself. Without this
    option, such a marked value stands, with a warning, and a cell that is no number is an error. A CENS of -1 marks a
    value above the limit, which stands, with a warning.
    """
    replicates: bool | None = None
    """Several values at one time are repeated measurements: use their mean.

    Their spread gives the pilot's error variance. Samples that are uploaded again within seconds count once without
    this.
    """
    decimal: Literal["point", "comma"] | None = field(default=None, converter=_decimal_mark)
    """point or comma, where the numbers leave it open."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """dmy, mdy or ymd, where the dates leave it open."""
    timezone: str | None = field(default=None, converter=text)
    """The zone of the local clock, such as Europe/Madrid.

    The hour that comes twice in autumn is told apart by the order of the rows, or in a sorted file by the series'
    step. With `time_unit=`, plain numbers count from 1970.
    """
    time_unit: str | None = field(default=None, converter=text)
    """What a plain number of time counts: s, min, h, d or a duration."""
    stamp: Literal["start", "end"] | None = None
    """start (default) or end: which end of its step a time marks."""
    step: str | None = field(default=None, converter=text)
    """The longest time that one sample stands for. Default: found from the data.

    By default, an interval of over 1.5 steps is a gap, before which a sample stands for one step, and irregular
    samples stand for up to 3 median intervals. A device may change its rate: four equal long intervals in a row, or
    twelve unequal ones, are a rate, unless lost samples explain them. For a logger that writes only when its value
    changes, pass `period=` and a step as long as a value may last. The value then holds past midnight and counts for
    both days.
    """
    rule: Literal["step", "trapezoid", "log-down", "equal"] | None = None
    """step, trapezoid, log-down or equal: how time between samples counts. Default: trapezoid for an uneven plan.

    Units share a plan if three in four samples lie near times that a quarter of the units or more have. A sample of a
    plan is inside a span if its planned time is, and a missed inner sample is bridged. Samples that follow no plan
    and are under 12 to a unit are scattered, and each stands for its own bin. The rule log-down applies to areas,
    means and contrasts. Under equal, without shared times or `grid=`, the grid has a bin for each day, or in a
    shorter unit for each sample. In a period, the area over a span of named days, or over one that reaches the
    period's end, is always of steps.
    """
    at_start: Literal["zero", "back"] | None = None
    """zero or back: the value where a span begins before the first sample; back extends the first two on a log scale.

    It applies to an area, and to a mean of samples that lines join. With it, an area without a span runs from time 0.
    Unless the first two samples are both above 0, back takes the first itself. Under back, as under
    `rule='log-down'`, an area is no weighted sum of the readings, so its model values are simulated and no equation
    is printed.
    """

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
    """The target's weights over time: a table with the columns time and weight.

    A weight holds until the next row's time.
    """
    times: Iterable[Any] | None = field(default=None, metadata={"flag": None})
    """The time of each column of an array. Default: 0, 1, 2 and so on."""


@frozen(kw_only=True, slots=False)
class SourceOptions(ReadOptions):
    """Data, or a model in their place."""

    title = "Longer horizons and assumed models"

    model: Any = None
    """An assumed model instead of data, such as ou:tau=1. Needs `horizon=` and `grid=`.

    The signal is standard normal, at the times (j + ½) · horizon/grid. At a lag u, ou:tau=1 has the correlation
    exp(−u/τ), matern:tau=1 has (1 + 2u/τ) exp(−2u/τ), and periodic:tau=5,period=2 has exp(−u/τ) cos(2πu/period). The
    kernel varying:tau=0.5,slope=0.35 has exp(−u/√(τ(s)τ(t))) with τ(t) = tau + slope · t, and is refused if that is
    no correlation. Any kernel takes a lasting share, so that ou:tau=2,trait=0.2 is 0.2 + 0.8 times the kernel.
    0.5*ou:tau=0.5+0.5*matern:tau=6 is a weighted average.
    """
    horizon: float | str | None = field(default=None, converter=_length)
    """The period of interest, such as 90d, where the pilot's records are shorter; or the length of a model's period.

    With data, write it like 90d, 13w or 1y; where the times are plain numbers, as a number of those. The target is a
    mean or a share of time over that long, from each unit's first day, and the pilot needs three days of a unit or more.
    `period=` and `grid=` then only set the length of a bin, and the periods of one series are joined. Without `grid=`,
    `reading='record'` and `reading='bin'` read whole days, and single readings keep the data's own times of day, at
    most hourly and at most 4,096 in all. An error to reach is that of the plain average.

    In the JSON, each protocol's `plain_error` has that average's `rmse`, its range from `low` to `high`, and
    `spearman_brown`, the figure for independent days. `horizon` has the `assumption`, the `longer_pilot` that would halve
    the range, the `weekend` verdict, and `by_days`: errors and reliabilities for 1, 2, 3 and more days.
    """
    covariance: TableLike | Iterable[Iterable[float]] | None = None
    """A known correlation matrix instead of data: p rows of p numbers.

    Its times are 0, 1, 2 and so on.
    """
