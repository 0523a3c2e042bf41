"""Columns of times."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from itertools import takewhile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from obsval._errors import InputError
from obsval._io import calendar
from obsval._io.cells import (
    FILE_STRIDE,
    Locate,
    as_text,
    encode,
    exact_floats,
    first,
    is_blank,
    listing,
    locator,
    matches,
    parse_cells,
    plain_forms,
    replacements,
    to_numbers,
)
from obsval._io.clocks import COMPACT_DATE, span_starts, spell_out, with_colons, without_sas_forms
from obsval._io.source import DAY, HOUR, TimeKind
from obsval._io.tables import find_columns
from obsval._model import Floats, Indices, Mask
from obsval._notation.days import calendar_of
from obsval._notation.times import TimeAxis, duration_seconds
from obsval._options.reading import Layout

_DATE_AND_CLOCK = (
    r"^(?P<date>.*?)(?:(?:[\sT,_@]|\sat\s|\s-\s)*"
    r"(?P<clock>\d{1,4}:\d\d.*|\d\d?\s*[AaPp]\.? ?[Mm]\.?|\d\d?h\d\d)"
    r"|\s(?P<dotted>\d\d?\.\d\d(?:\.\d\d)?))?$"
)
_NUMBER = r"[-+−]?[\d ]*[.,]?\d+([eE][-+]?\d+)?|[\d,]+\.\d+|[\d.]+,\d+"
_DAY_COUNT = re.compile(r"([0-9]{1,5}) ?(?:d ?\+|days?)")
_ENDS_IN_DATE = re.compile(
    r"(?:^| )((?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d)(?:[ T]\d\d:\d\d[\d:.+Z-]*)?$"
)
_EXCEL_ZERO = calendar.day_number(1899, 12, 31)
_ORIGINS = (_EXCEL_ZERO - 1, _EXCEL_ZERO, _EXCEL_ZERO + 1, calendar.day_number(1960, 1, 1), 0)
_DAY_HEADER = re.compile(r"(?i)d|j(?!an)|y(ea)?r?[\W_]?day|tag|ordinal")
_MONTH_HEADER = re.compile(r"(?i)mo.*|mm?|me[sc].*|maand")
_EPOCHS = (3e8, 5e9)  # seconds from 1970 to about 1980 and 2130
_SLICE = 1 << 20
_FORMS = "Write times like 2024-03-25 08:00, 08:00 or 2.5."
_PARTS = ("year", "month", "day", "hour", "min", "sec")


@dataclass(frozen=True)
class Stamps:
    """Times (NaN where empty) of one kind. With `offset`, `time` is UTC and time + offset the local clock."""

    time: Floats
    kind: TimeKind
    offset: Floats | None = None
    unit_seconds: float | None = None
    wraps: bool = False  # bare clock times, whose day only their order tells
    ends_day: bool = False  # the clock reaches 24:00 and never shows 00:00
    zone: tzinfo | None = None  # of a frame's own timestamps
    evidence: Indices | None = None  # of the order of day and month: see `calendar.Dates`
    doubt: str | None = None


def read_stamps(
    frame: pd.DataFrame, names: str, option: str, layout: Layout, series: Indices, notes: list[str]
) -> Stamps:
    """The times in one column, or in several: `date,time` or `year,month,day,hour`."""
    columns = find_columns(frame, names, option)
    files = frame.attrs.get("files", ())
    try:
        parts = [_read_columns(frame, columns, layout)]
    except calendar.MixedOrders:
        if len(files) < 2:
            raise
        # Each file of a folder may show an order of its own.
        parts = [
            _read_columns(rows, columns, layout) for _, rows in frame.groupby(frame.index // FILE_STRIDE)
        ]
    stamps = parts[0] if len(parts) == 1 else _joined(parts, columns[0])
    notes += [part.doubt for part in parts if part.doubt][:1]
    if stamps.evidence is not None and len(files) > 1:
        shown = pd.Series(stamps.evidence).groupby(frame.index // FILE_STRIDE).max()
        if guessed := [files[file] for file in shown.index[shown == 1]]:
            notes.append(
                f"No date in {listing(guessed, 4)} shows whether the day or the month comes first, so the order "
                "of the other files is used. If it is the same, `date_order=` confirms it."
            )
    return in_zone(stamps, layout, series, locator(frame, columns[0]))


def _read_columns(frame: pd.DataFrame, columns: list[str], layout: Layout) -> Stamps:
    if len(columns) > 1:
        return _combine(frame, columns, layout)
    cells = relabelled(frame[columns[0]], layout)
    separator = frame.attrs.get("separator", "")
    return parse_stamps(cells, layout, separator, locator(frame, columns[0]))


def _joined(parts: list[Stamps], column: str) -> Stamps:
    if len({(part.kind, part.offset is None) for part in parts}) > 1:
        raise InputError(f'The files hold different kinds of time in "{column}". Write them alike.')
    offsets = [part.offset for part in parts if part.offset is not None]
    time = np.concatenate([part.time for part in parts])
    return Stamps(time, parts[0].kind, np.concatenate(offsets) if offsets else None)


def relabelled(cells: pd.Series, layout: Layout) -> pd.Series:
    """With the words that `replace=` names, such as Predose, as their times."""
    words = {mark: new for mark, new in replacements(layout).items() if not re.fullmatch(_NUMBER, mark)}
    if not words or cells.dtype.kind in "iufmM":
        return cells
    text = as_text(cells)
    at = pc.index_in(pc.utf8_lower(text), pa.array(words))
    text = pc.coalesce(pa.array(words.values()).take(at), text)
    return pd.Series(pd.arrays.ArrowExtensionArray(text), name=cells.name)


def counted_stamps(counts: Indices, layout: Layout) -> Stamps:
    """The times of consecutive samples, `step=` apart, from `begin=` or from 0."""

    def locate(_: int) -> str:
        return f"`begin={layout.begin!r}`"

    first = parse_stamps(pd.Series([layout.begin or "0"]), Layout(date_order=layout.date_order), "", locate)
    first = in_zone(first, layout, np.zeros(1, dtype=int), locate)
    if np.isnan(first.time[0]):
        raise InputError(f"{locate(0)} is not a time. {_FORMS}")
    seconds = duration_seconds(layout.step or "")
    if first.kind == "number" and (seconds is None or layout.time_unit):
        unit = duration_seconds(layout.time_unit or "")
        return Stamps(
            first.time[0] + counts * TimeAxis(unit_seconds=unit).parse_duration(layout.step or ""), "number"
        )
    if seconds is None:
        raise InputError("With a clock time in `begin=`, `step=` needs a unit, such as 30s or 1h.")
    if first.kind == "number":
        return Stamps(first.time[0] + counts * seconds / HOUR, "number", unit_seconds=HOUR)
    time = first.time[0] + counts * seconds
    if layout.timezone is not None:
        return Stamps(time, "dated", calendar.offsets_at(time, layout.timezone))
    return Stamps(time, first.kind, None if first.offset is None else np.full(len(time), first.offset[0]))


def parse_stamps(cells: pd.Series, layout: Layout, separator: str, locate: Locate) -> Stamps:
    offset: Floats | None
    if pd.api.types.is_datetime64_any_dtype(cells.dtype):
        moments = pd.DatetimeIndex(cells)
        utc = calendar.seconds_of(moments)
        offset = None if moments.tz is None else calendar.seconds_of(moments.tz_localize(None)) - utc
        return Stamps(utc, "dated", offset, zone=moments.tz)
    if pd.api.types.is_timedelta64_dtype(cells.dtype):
        return Stamps(cells.dt.total_seconds().to_numpy(dtype=float) / HOUR, "number", unit_seconds=HOUR)
    if pd.api.types.is_numeric_dtype(cells.dtype) and not _may_be_dates(cells, layout):
        values = exact_floats(cells)
        for position in np.flatnonzero(np.abs(values) > 1e100)[:1]:
            raise InputError(f"{locate(position)} is not a time. {_FORMS}")
        return Stamps(values, "number")
    text = as_text(cells)
    if re.match(r"\d{4}-\d\d-\d\d", text[0].as_py()):
        try:
            return Stamps(
                calendar.seconds_of(pd.DatetimeIndex(text.cast(pa.timestamp("us")).to_numpy())), "dated"
            )
        except pa.ArrowInvalid:
            pass  # Not all of it is plain ISO 8601, and the general way below is only slower.
    codes, distinct = encode(text)
    pa.default_memory_pool().release_unused()
    distinct = plain_forms(distinct) if layout.time_unit else spell_out(plain_forms(distinct))
    sample = distinct[:1000].filter(~is_blank(distinct[:1000]))
    if any(text[:1].isdigit() and duration_seconds(text) for text in sample[:50].to_pylist()):
        return _durations(codes, distinct, locate)
    compact = len(sample) > 0 and layout.time_unit is None and matches(sample, COMPACT_DATE).all()
    if not compact and matches(sample, _NUMBER).sum() * 2 >= len(sample):
        codes, texts, values, words = parse_cells(cells, Layout(decimal=layout.decimal), separator, locate)
        if words.any():
            fix = _label_fix(texts, codes, words)
            raise InputError(f"{locate(first(codes, words))} is not a number, as the other times are. {fix}")
        return Stamps(values[codes], "number")
    if duration_seconds(sample[0].as_py()) is not None:
        return _durations(codes, distinct, locate)
    stamps = _calendar_times(
        without_sas_forms(distinct), layout, lambda index: locate(int(np.argmax(codes == index)))
    )
    offset = None if stamps.offset is None else stamps.offset[codes]
    evidence = None if stamps.evidence is None else stamps.evidence[codes]
    return replace(stamps, time=stamps.time[codes], offset=offset, evidence=evidence)


def _label_fix(texts: pa.Array, codes: Indices, flagged: Mask) -> str:
    label = texts[codes[first(codes, flagged)]].as_py()[:60]
    return f"If it stands for a time, pass `replace={label + '=TIME'!r}`."


def _may_be_dates(cells: pd.Series, layout: Layout) -> bool:
    """Whether numbers have the size of 20240325, or of that with hours, minutes and seconds after it."""
    low, high = cells.min(), cells.max()
    sizes = (1e6,) if layout.time_unit else (1e6, 1e8, 1e10, 1e12)
    return not pd.isna(low) and any(low >= 19 * size and high <= 21 * size for size in sizes)


def _durations(codes: Indices, distinct: pa.Array, locate: Locate) -> Stamps:
    """Times such as 30min and 2h, in hours."""
    texts = [re.sub(r"(?<=\d),(?=\d\d?\b)", ".", text) for text in distinct.to_pylist()]
    # A bare number has the unit that all the others have, and 0 needs none.
    units = {re.sub(r"^[-+\d. ]+", "", text).lower() for text in texts if duration_seconds(text) is not None}
    unit = units.pop() if len({duration_seconds(one) for one in units}) == 1 else ""
    whole = (text + ("h" if text == "0" else unit) if re.fullmatch(_NUMBER, text) else text for text in texts)
    seconds = np.array(list(map(duration_seconds, whole)), float)
    if (bad := np.isnan(seconds) & ~is_blank(distinct)).any():
        fix = _label_fix(distinct, codes, bad)
        raise InputError(f"{locate(first(codes, bad))} is not a duration, as the other times are. {fix}")
    return Stamps(seconds[codes] / HOUR, "number", unit_seconds=HOUR)


def _split(text: pa.Array) -> list[tuple[Indices, pa.Array]]:
    """The encoded dates and clocks, split a slice at a time so that the text is not held twice."""
    dates = []
    clocks = []
    for start in range(0, len(text), _SLICE):
        parts = pc.extract_regex(pc.replace_substring(text.slice(start, _SLICE), "\n", " "), _DATE_AND_CLOCK)
        dates.append(parts.field("date").dictionary_encode())
        clock = pc.binary_join_element_wise(parts.field("clock"), parts.field("dotted"), "")
        clocks.append(clock.dictionary_encode())
    return [encode(pa.chunked_array(slices).unify_dictionaries()) for slices in (dates, clocks)]


def _calendar_times(text: pa.Array, layout: Layout, locate: Locate) -> Stamps:
    """Dates and clocks are parsed apart, since few of either are distinct."""
    blank = is_blank(text)
    (date_codes, dates), (clock_codes, clocks) = _split(text)
    # Midnight is often written as the bare date.
    parsed = np.array([calendar.clock_seconds(clock or "0") for clock in span_starts(clocks.to_pylist())])
    seconds = parsed[clock_codes, 0]
    offset = parsed[clock_codes, 1]
    labels = dates.to_pylist()
    days, evidence, doubt = calendar.parse_dates(
        labels, layout.date_order, lambda at: locate(int(np.argmax(date_codes == at)))
    )
    dated = not np.isnan(days).all()
    is_bare = np.array([not label for label in labels])
    if dated and (is_bare[date_codes] & ~blank).any() and (np.abs(days[~is_bare] - _EXCEL_ZERO) < 60).all():
        # Excel shows a clock time past midnight as one of the first days of 1900.
        dated = False
        days = np.where(is_bare, 0, np.maximum(days - _EXCEL_ZERO, 0))
    elif dated:
        seconds[seconds > DAY] = np.nan
    else:
        counts = (_DAY_COUNT.fullmatch(label) for label in labels)
        days = np.array(
            [float(n[1]) if n else np.nan if label else 0 for n, label in zip(counts, labels, strict=True)]
        )
    time = np.where(blank, np.nan, days[date_codes] * DAY + seconds)
    if (bad := np.isnan(time) & ~blank).any():
        order = f" in the order {layout.date_order}" if layout.date_order else ""
        what = f"a date and time{order}, as the others are" if dated else "a time"
        raise InputError(f"{locate(int(bad.argmax()))} is not {what}. {_FORMS}")
    zoned = ~np.isnan(offset)
    evidence = None if evidence is None else evidence[date_codes]
    if not (dated and zoned.any()):
        wraps = not dated and np.nanmax(time) <= DAY and not np.nanmax(days)
        kind: TimeKind = "dated" if dated else "clock"
        ends_day = _ends_day(seconds[~blank])
        return Stamps(time, kind, wraps=bool(wraps), ends_day=ends_day, evidence=evidence, doubt=doubt)
    if (bare := ~zoned & ~blank).any():
        raise InputError(
            f"{locate(int(bare.argmax()))} has no offset from UTC, as other times have. Give one in "
            "all or none."
        )
    return Stamps(time - offset, "dated", offset, evidence=evidence, doubt=doubt)


def _ends_day(seconds: Floats) -> bool:
    return bool((seconds == DAY).any() and not ((seconds == 0) | (seconds > DAY)).any())


def _combine(frame: pd.DataFrame, columns: list[str], layout: Layout) -> Stamps:
    """A day (a date, its parts or a count) followed by a clock time or by hour, minute and second."""
    ranks = [next((i for i, part in enumerate(_PARTS) if c.lower().startswith(part)), -1) for c in columns]
    if -1 not in ranks:
        columns = [column for _, column in sorted(zip(ranks, columns, strict=True))]
    separator = frame.attrs.get("separator", "")
    by_day_of_year = _has_day_of_year(frame, columns)
    parts: list[Stamps] = []
    for column in columns:
        beside_date = len(parts) == len(columns) - 1 and (
            len(parts) == 2 if by_day_of_year else len(parts) == 1 and parts[0].kind == "dated"
        )
        cells = with_colons(frame[column], True) if beside_date else frame[column]
        parts.append(parse_stamps(cells, layout, separator, locator(frame, column)))
    if parts[0].kind == parts[1].kind == "dated":
        parts[:2] = map(_without_origin, parts[:2])
    if parts[0].kind == "clock" and parts[1].kind == "dated":
        parts[:2] = parts[1::-1]
        columns[:2] = columns[1::-1]
    kind: TimeKind = "dated"
    time: Floats
    wraps = min(ranks) == _PARTS.index("hour")
    if wraps:
        kind = "clock"
        time = np.zeros(len(frame))
        used = 0
    elif parts[0].kind == "dated":
        time = parts[0].time + (0 if parts[0].offset is None else parts[0].offset)
        used = 1
    elif by_day_of_year:
        time = _from_day_of_year(frame, columns[:2], layout) * DAY
        used = 2
    elif len(parts) >= 3 and all(part.kind == "number" for part in parts[:3]) and not min(ranks) > 1:
        time = _from_year_month_day(frame, columns[:3], layout) * DAY
        used = 3
    else:
        kind = "clock"
        time = to_numbers(frame, columns[0], layout) * DAY
        used = 1
    if len(parts) - used > 3:
        raise InputError(
            f"`time=` names {len(parts)} columns. Give at most year,month,day,hour,minute,second."
        )
    offset = None
    midnight = time
    for part, column, size, most in zip(
        parts[used:], columns[used:], (HOUR, 60, 1), (24, 60, 60), strict=False
    ):
        amount = part.time if part.kind == "number" else part.time / size
        for position in np.flatnonzero((amount < 0) | (amount > most))[:1]:
            raise InputError(
                f"{locator(frame, column)(position)} is not a time of day or a part of one. "
                "List the columns of `time=` from the date down to the second."
            )
        time = time + amount * size
        if part.kind == "clock" and kind == "dated":
            codes, clocks = encode(as_text(frame[column]))
            zones = np.array([calendar.clock_seconds(clock)[1] for clock in span_starts(clocks.to_pylist())])
            offset = None if np.isnan(zones).all() else zones[codes]
    return Stamps(
        time if offset is None else time - offset,
        kind,
        offset,
        wraps=wraps,
        ends_day=_ends_day(time - midnight),
        evidence=parts[0].evidence,
        doubt=parts[0].doubt,
    )


def _without_origin(stamps: Stamps) -> Stamps:
    """As clock times, if all lie on the day from which Excel, R, SAS or Stata count."""
    days = stamps.time[~np.isnan(stamps.time)] // DAY
    if stamps.offset is not None or not days.size or np.ptp(days) or days[0] not in _ORIGINS:
        return stamps
    return Stamps(stamps.time % DAY, "clock")


def _has_day_of_year(frame: pd.DataFrame, columns: list[str]) -> bool:
    """Whether a column of years is followed by one of days, with none of months."""
    if not _DAY_HEADER.match(columns[1]) or any(map(_MONTH_HEADER.fullmatch, columns[1:3])):
        return False
    return bool(matches(encode(as_text(frame[columns[0]]))[1], r"[12]\d{3}([.,]0*)?").any())


def _from_day_of_year(frame: pd.DataFrame, columns: list[str], layout: Layout) -> Floats:
    """Days from 1970. A year's last step may end on the day after its last, as in flux towers' files."""
    year, day = (to_numbers(frame, column, layout) for column in columns)
    codes, years = pd.factorize(year, use_na_sentinel=False)
    first, following = (
        np.array([calendar.day_number(y + more, 1, 1) for y in years])[codes] for more in (0, 1)
    )
    days = first + day - 1
    is_date = (year >= 1000) & (day >= 1) & (days < following + 1)
    for position in np.flatnonzero(~is_date & ~np.isnan(year + day))[:1]:
        raise InputError(
            f"{locator(frame, columns[1])(position)} is no day of the year {year[position]:g}. "
            "Count the days from 1, with a year of four digits."
        )
    return days


def _from_year_month_day(frame: pd.DataFrame, columns: list[str], layout: Layout) -> Floats:
    year, month, day = (to_numbers(frame, column, layout) for column in columns)
    codes, distinct = pd.factorize((year * 1000 + month) * 1000 + day, use_na_sentinel=False)
    sample = np.empty(len(distinct), dtype=int)
    sample[codes] = np.arange(len(codes))
    parts = zip(year[sample].tolist(), month[sample].tolist(), day[sample].tolist(), strict=True)
    days = np.array([calendar.day_number(*part) for part in parts])[codes]
    for position in np.flatnonzero((np.isnan(days) | (year < 1000)) & ~np.isnan(year + month + day))[:1]:
        raise InputError(
            f"{locator(frame, columns[0])(position)}, month {month[position]:g} and day {day[position]:g} "
            "are not a date. List the columns of `time=` as year,month,day, with a year of four digits."
        )
    return days


def counts_from_1970(stamps: Stamps, layout: Layout) -> bool:
    """Whether plain numbers in `time_unit=` have the size of epoch stamps."""
    seconds = duration_seconds(layout.time_unit or "") or 0.0
    time = stamps.time[~np.isnan(stamps.time)]
    is_plain = stamps.kind == "number" and stamps.unit_seconds is None and time.size > 0
    return is_plain and bool(
        _EPOCHS[0] < np.median(time[:1000]) * seconds and time.max() * seconds < _EPOCHS[1]
    )


def in_zone(stamps: Stamps, layout: Layout, series: Indices, locate: Locate) -> Stamps:
    """On the clock of `timezone=`, where that is given."""
    if (layout.timezone or calendar_of(layout.period)) and counts_from_1970(stamps, layout):
        seconds = duration_seconds(layout.time_unit or "") or 1.0
        stamps = Stamps(np.round(stamps.time * seconds, 3), "dated", np.zeros(len(stamps.time)), seconds)
    if layout.timezone is None:
        return stamps
    if stamps.kind != "dated":
        raise InputError(
            "`timezone=` needs times with dates, and these have none. Leave it out, or for numbers that count "
            "from 1970 pass their unit, such as `time_unit='s'` or `time_unit='ms'`."
        )
    if stamps.offset is not None:
        return replace(stamps, offset=calendar.offsets_at(stamps.time, layout.timezone))
    offset = calendar.offsets_of_clock(stamps.time, layout.timezone, series)
    for position in np.flatnonzero(np.isnan(offset) & ~np.isnan(stamps.time))[:1]:
        raise InputError(
            f"{locate(position)} is a time that the clocks of {layout.timezone} skip. "
            "If the device kept one offset all year, leave out `timezone=`."
        )
    return replace(stamps, time=stamps.time - offset, offset=offset)


def dates_in_names(names: Sequence[str], layout: Layout, notes: list[str]) -> tuple[Floats | None, bool]:
    """In days, if every name ends in a date, as 2024-03-25 and "Dongsi 2024-03-25" do; and whether it is nothing else."""
    found = list(takewhile(bool, map(_ENDS_IN_DATE.search, names)))
    if len(found) < len(names):
        return None, False
    texts = [match[1] for match in found if match]
    try:
        days = calendar.parse_dates(texts, layout.date_order, lambda at: f'The unit "{names[at]}"').days
    except InputError as error:
        notes.append(f"The units' dates do not count for the folds. {error}")
        return None, False
    return (
        (None, False) if np.isnan(days).any() else (days, not any(match.start() for match in found if match))
    )
