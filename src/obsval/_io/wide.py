"""Wide tables: a row per unit, and a column per time."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from obsval._errors import InputError
from obsval._io.cells import as_text, exact_floats, listing, to_names, to_signal, where
from obsval._io.clocks import with_colons
from obsval._io.conditions import chosen_rows, parse_conditions
from obsval._io.frames import row_names
from obsval._io.limits import MAX_ROWS, MAX_UNITS, check_limit
from obsval._io.repeats import settle_repeats
from obsval._io.samples import facts_of, require_complete
from obsval._io.series import fact_names, paths_among, unit_names
from obsval._io.source import DAY, Rows, Source
from obsval._io.stamps import Stamps, in_zone, parse_stamps, relabelled
from obsval._io.tables import find_column, find_columns, is_named
from obsval._model import Floats, Records
from obsval._options.reading import Layout

_NUMBERED = re.compile(r"([^\W\d][^\d]*?)[ _]?([0-9][0-9.:,]*(?: ?(?:s|min|h|hr|d))?)")


def read_wide(file: Any, table: pd.DataFrame, layout: Layout, notes: list[str]) -> Source:
    """`table` is the content of `file`."""
    named = {find_column(table, name) for name in fact_names(layout) if is_named(table, name)}
    unit, *others = table.columns[:1] if layout.unit is None else find_columns(table, layout.unit, "unit")
    keep = chosen_rows(table, layout, notes)
    tested = {find_column(table, condition.column) for condition in parse_conditions(layout)}
    named |= {*others, *(column for column in tested if not _is_time(column, list(table.columns), layout))}
    is_frame = isinstance(file, pd.DataFrame)
    facts = {}
    if is_frame:
        named |= set(table.columns[: table.shape[1] - file.shape[1]])  # the levels of its index
    if layout.unit is None and is_frame and file.index.nlevels > 1:
        table = table.assign(**{(unit := "\0"): row_names(file.index).to_numpy()})
        facts = _subjects(file.index)
    elif layout.unit is None and _starts_with_time(list(table.columns), layout):
        if not is_frame:
            raise InputError(
                f'{table.attrs["files"][0]}: the first header, "{unit}", is a time or a number. A '
                "wide table needs "
                "a row of headers, and a first column that names the units. Add them, or pass `unit=`."
            )
        table = table.copy(deep=False)
        table.insert(0, unit := "\0", file.index.astype(str))
    table = table if keep.all() else table[keep]
    places = [index for index, column in enumerate(table.columns) if column != unit and column not in named]
    headers = [table.columns[index] for index in places]
    stamps = _wide_times(headers, table, layout)
    if (np.diff(stamps.time) < 0).any() and (np.diff(stamps.time) > 0).any():
        notes.append(
            f"The headers ({listing(headers, 4)}) are not in order, so they are sorted. Check that they are the times."
        )
    check_limit(len(table), MAX_UNITS, "units", "For a long table, pass `unit=`, `time=` and `value=`.")
    check_limit(len(table) * len(places), MAX_ROWS, "cells", "Keep fewer units or times.")
    labels = table.iloc[:, list(table.columns).index(unit)]
    codes, names = to_names(labels)
    if others:
        codes, names, _, known = unit_names(table, layout.unit or "")
        facts = dict(zip(names, known["subject"], strict=True))
    row_codes = np.full(len(keep), -1)
    row_codes[keep] = codes
    count = len(table)
    body = table.iloc[:, places]
    if all(map(pd.api.types.is_numeric_dtype, body.dtypes)):
        cells = pd.Series(np.concatenate([exact_floats(column) for _, column in body.items()]))
    else:
        chunks = [chunk for _, column in body.items() for chunk in as_text(column).chunks]
        cells = pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array(chunks, pa.string())))

    def locate(at: int) -> str:
        return f'{where(table, at % count)}: "{str(cells.iloc[at])[:60]}" in column "{headers[at // count]}"'

    values, states = to_signal(cells, layout, table.attrs["separator"], locate)
    values = values.reshape(len(places), count).T
    require_complete(table, ~np.isnan(values).all(axis=1), {"unit": codes < 0})
    rows = np.repeat(np.arange(count, dtype=np.int32), len(places))
    offset = None if stamps.offset is None else np.tile(stamps.offset, count)
    records = Records(
        codes[rows], np.tile(stamps.time, count), np.zeros(len(rows)), values.ravel(), rows, offset
    )
    source = Source(
        layout="wide table",
        names=names,
        records=records.take(records.unit >= 0).in_order(),
        kind=stamps.kind,
        unit_seconds=stamps.unit_seconds,
        states=states,
        table=facts_of(table, layout),
        inputs=paths_among(file),
        rows=Rows(file.index, np.array([*names, ""], dtype=object)[row_codes].tolist()) if is_frame else None,
        facts={"subject": [facts[name] for name in names]} if facts else {},
    )
    return settle_repeats(source, layout, table, notes)


def _subjects(index: pd.Index) -> dict[str, str]:
    """Under an index such as (station, date), the level that is no date names each row's subject."""
    dated = [level for level in range(index.nlevels) if index.get_level_values(level).dtype.kind == "M"]
    if len(dated) != 1:
        return {}
    return dict(zip(row_names(index), row_names(index.droplevel(dated)), strict=True))


def _is_time(header: str, headers: list[str], layout: Layout) -> bool:
    return _starts_with_time([header, *headers[1:]], layout)


def _starts_with_time(headers: list[str], layout: Layout) -> bool:
    """Whether the first header is a time like the others, so that no column names the units."""
    first, last = _NUMBERED.fullmatch(headers[0]), _NUMBERED.fullmatch(headers[len(headers) // 2])
    if first and last:
        return first[1] == last[1]
    try:
        stamps = parse_stamps(pd.Series(headers[:1]), layout, "", str)
    except InputError:
        return False
    return any(map(str.isdigit, headers[0])) and bool(np.isfinite(stamps.time).all())


def _wide_times(headers: list[str], table: pd.DataFrame, layout: Layout) -> Stamps:
    file = table.attrs["files"][0]
    advice = (
        "Without `time=`, the first column is the unit and the other headers are times. For a long table pass "
        "`unit=`, `time=` and `value=`; name other columns with `subject=`, `covariate=` or `outcome=`."
    )
    if not headers:
        raise InputError(f"{file} has no columns of times. {advice}")

    def locate(at: int) -> str:
        return f'{file}: the header "{headers[at][:60]}"'

    try:
        return header_times(
            _time_texts(relabelled(pd.Series(headers), layout).tolist()),
            layout,
            table.attrs["separator"],
            locate,
        )
    except InputError as error:
        raise InputError(f"{error}\n{advice} The columns are {listing(table.columns)}.") from error


def _time_texts(headers: list[str]) -> pd.Series:
    numbered = [match for header in headers if (match := _NUMBERED.fullmatch(header))]
    # Headers such as day1, day2 or t_0, t_5 share a word before the time.
    shared = len({match[1].lower() for match in numbered}) == 1 and len(numbered) > len(headers) / 2
    times = [match[2] if shared and (match := _NUMBERED.fullmatch(h)) else h for h in headers]
    return with_colons(pd.Series(times), False)


def times_in_headers(headers: list[str]) -> list[str] | None:
    """The headers as an array's `times`, or None if they are no times."""
    texts = _time_texts(headers)
    try:
        header_times(texts, Layout(), "", str)
    except InputError:
        return None
    return texts.tolist()


def header_times(cells: pd.Series, layout: Layout, separator: str, locate: Callable[[int], str]) -> Stamps:
    """The times of a row of columns."""
    stamps = parse_stamps(cells, layout, separator, locate)
    for position in np.flatnonzero(np.isnan(stamps.time))[:1]:
        raise InputError(f"{locate(position)} is not a time.")
    stamps = in_zone(stamps, layout, np.zeros(len(cells), dtype=int), locate)
    if stamps.wraps and _cross_midnight(stamps.time, cells.astype(str).tolist()):
        days = np.concatenate([[0], np.cumsum(np.diff(stamps.time) < 0)])
        return replace(stamps, time=stamps.time + days * DAY)
    return stamps


def _cross_midnight(times: Floats, texts: list[str]) -> bool:
    """Whether clock times run on into the next day, and are not merely out of order."""
    steps = np.diff(times)
    if len(np.unique(times)) < len(times):
        return True  # a time that comes again is on another day
    if np.count_nonzero(steps < 0) != 1 or times[-1] > times[0]:
        return False
    # 10:00, 11:00, 8:00, 9:00 goes back once too, but it is sorted as text and would skip most of a day.
    return texts != sorted(texts) or steps.min() + DAY <= max(steps.max(), times[0] - times[-1])
