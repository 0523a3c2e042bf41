"""Long and wide tables."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from obsval._errors import InputError
from obsval._model.arrays import Floats, Indices
from obsval._pilot.asides import find_settings, without_events
from obsval._pilot.cells import as_text, filled_cells, listing, locator, to_names, to_signal, where
from obsval._pilot.clocks import with_colons
from obsval._pilot.delimited import key
from obsval._pilot.layout import Layout
from obsval._pilot.limits import MAX_ROWS, MAX_UNITS, check_limit
from obsval._pilot.records import DAY, HOUR, Records, Source, run_starts
from obsval._pilot.series import Series, fact_names, paths_among
from obsval._pilot.stamps import Stamps, in_zone, parse_stamps, read_stamps
from obsval._pilot.tables import find_column, has_column, read_table

_NUMBERED = re.compile(r"([^\W\d][^\d]*?)[ _]?([0-9][0-9.:,]*(?: ?(?:s|min|h|hr|d))?)")


def read_signal(table: pd.DataFrame, layout: Layout) -> tuple[str, Floats, tuple[str, ...] | None]:
    if layout.value is None:
        raise InputError(
            f"Pass --value with the column of the readings: one of {listing(table.columns, 30)}."
        )
    column = find_column(table, layout.value, "--value")
    return column, *to_signal(table[column], layout, table.attrs["separator"], locator(table, column))


def facts_of(table: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Only the columns that are still needed, so that the others' memory is freed."""
    wanted = set(map(key, fact_names(layout)))
    return table.loc[:, [key(column) in wanted for column in table.columns]].copy(deep=False)


def require_complete(table: pd.DataFrame, used: Any, gaps: dict[str, Any]) -> None:
    for what, absent in gaps.items():
        for position in np.flatnonzero(used & absent)[:1]:
            raise InputError(
                f"{where(table, position)} has a value but no {what}. Fill it in, or remove the row."
            )


def read_long(series: Series, layout: Layout, notes: list[str]) -> Source:
    table, codes = series.table, series.codes
    stamps = read_stamps(table, layout.time or "", "--time", layout, codes)
    signal, values, states = read_signal(table, layout)
    timeless = np.isnan(stamps.time)
    settings = find_settings(codes, timeless) & ~np.isnan(values)
    require_complete(table, ~np.isnan(values) & ~settings, {"time": timeless, "unit": codes < 0})
    if settings.any():
        notes.append(
            f"{where(table, int(settings.argmax()))}: values without a time above the first sample, such as "
            f"a device's alarm levels, are skipped ({settings.sum():,})."
        )
    rows = np.arange(len(table), dtype=np.int32)
    records = Records(codes, stamps.time, np.broadcast_to(0.0, len(table)), values, rows, stamps.offset)
    records = records.take(~timeless & (codes >= 0))
    if layout.period is not None and layout.stamp is None and stamps.ends_day:
        notes.append(
            "The times run up to 24:00, which counts as the next day's start. "
            "If each marks the end of its step, pass --stamp end."
        )
    if (
        layout.period is not None
        and layout.timezone is None
        and stamps.offset is not None
        and not np.nansum(np.abs(stamps.offset))
    ):
        notes.append("The times are in UTC, and so are the periods. For local ones, pass --timezone.")
    if stamps.wraps:
        records = unwrap(records, lambda row: where(table, row), notes)
    source = Source(
        layout="long table" if len(series.inputs) < 2 else "folder of tables",
        names=series.names,
        records=records.in_order(),
        kind=stamps.kind,
        unit_seconds=stamps.unit_seconds,
        signal=signal,
        states=states,
        table=facts_of(table, layout),
        inputs=series.inputs,
    )
    source = _settle_repeats(source, layout, table)
    return replace(source, records=without_events(source.records, facts_of(table, layout)))


def unwrap(records: Records, locate: Callable[[int], str], notes: list[str]) -> Records:
    """Bare clock times in the file's order: each step back starts a new day."""
    records = records.take(np.argsort(records.unit, kind="stable"))
    steps = np.diff(records.time)
    back = (steps < 0) & records.continues
    forward = steps[(steps > 0) & records.continues]
    odd = np.flatnonzero(back & (steps > -3 * HOUR))
    if odd.size and forward.size and -steps[odd[0]] < 24 * np.median(forward) < DAY / 2 + 1:
        notes.append(
            f"{locate(int(records.row[odd[0] + 1]))}: the clock goes back a little, which starts a new day. "
            "If the rows are out of order or repeated, give the times dates."
        )
    elif back.sum() > 3 * max(forward.size, 1):
        notes.append(
            "The clock goes back at nearly every row, and each time starts a new day. "
            "If the newest row comes first, reverse the rows or give the times dates."
        )
    days = np.concatenate([[0], np.cumsum(back)])[: len(records.time)]
    firsts = run_starts(records.unit)
    days -= np.repeat(days[firsts], np.diff(firsts, append=len(days)))
    return replace(records, time=records.time + days * DAY)


def _settle_repeats(source: Source, layout: Layout, table: pd.DataFrame) -> Source:
    """One sample per series and time: repeated rows count once, and replicates as their mean."""
    records = source.records
    repeats = records.continues & (records.time[1:] == records.time[:-1])
    if layout.replicates and source.states:
        raise InputError("--replicates averages numbers, and these values are states. Leave it out.")
    if not repeats.any():
        return source
    firsts = np.flatnonzero(np.concatenate([[True], ~repeats]))
    low, high = np.fmin.reduceat(records.value, firsts), np.fmax.reduceat(records.value, firsts)
    kept = records.take(_best_described(records, firsts, facts_of(table, layout)))
    if layout.replicates:
        means, noise = _replicate_means(records.value, firsts)
        return replace(source, records=replace(kept, value=means), replicate_noise=noise)
    for group in np.flatnonzero(low < high)[:1]:
        start = firsts[group]
        one, other = sorted(start + int(np.argmax(records.value[start:] == v[group])) for v in (low, high))
        values = [
            source.states[int(v)] if source.states else f"{v:g}" for v in records.value[[one, other]].tolist()
        ]
        fixes = ["If they are repeated measurements, pass --replicates."]
        if layout.unit is None and layout.time is not None:
            fixes.append("If the file holds several series, name their column with --unit.")
        elif layout.subject is not None:
            fixes.append("If they are of different subjects, give their units different names.")
        if source.kind == "dated" and records.offset is None:
            fixes.append("If the clocks went back, pass --timezone, such as --timezone Europe/Madrid.")
        raise InputError(
            f'{where(table, records.row[other])}: "{source.names[records.unit[one]]}" has two '
            "different values at "
            f"one time, {values[1]} here and {values[0]} in {where(table, records.row[one])}.\n"
            f"{' '.join(fixes)} Otherwise remove one."
        )
    return replace(source, records=replace(kept, value=low))


def _best_described(records: Records, firsts: Indices, facts: pd.DataFrame) -> Indices:
    """Of each run of rows, the first that fills the most facts, such as the row of a dose."""
    if not facts.shape[1]:
        return firsts
    filled = np.sum([filled_cells(column) for _, column in facts.items()], axis=0)[records.row]
    run = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(filled)))
    return np.lexsort((-filled, run))[firsts]


def _replicate_means(values: Floats, firsts: Indices) -> tuple[Floats, float | None]:
    """Each group's mean, and the pooled variance within groups times the average of 1/size."""
    seen = ~np.isnan(values)
    counts = np.add.reduceat(seen.astype(int), firsts)
    means = np.add.reduceat(np.nan_to_num(values), firsts) / np.where(counts, counts, np.nan)
    squares = np.nansum((values - np.repeat(means, np.diff(firsts, append=len(values)))) ** 2)
    counts = counts[counts > 0]
    freedom = (counts - 1).sum()
    return means, float(squares / freedom * np.mean(1 / counts)) if freedom else None


def read_wide(file: Any, layout: Layout, notes: list[str]) -> Source:
    layout.refuse(["value"], "a wide table (for a long one, pass --time too)")
    table = read_table(file, expected=[layout.unit] if layout.unit else [], sheet=layout.sheet, notes=notes)
    named = {find_column(table, name) for name in fact_names(layout) if has_column(table, name)}
    unit = table.columns[0] if layout.unit is None else find_column(table, layout.unit, "--unit")
    if layout.unit is None and _starts_with_time(list(table.columns), layout):
        if not isinstance(file, pd.DataFrame):
            raise InputError(
                f'{table.attrs["files"][0]}: the first header, "{unit}", is a time or a number. A '
                "wide table needs "
                "a row of headers, and a first column that names the units. Add them, or pass --unit."
            )
        table.insert(0, unit := "\0", file.index.astype(str))
    places = [index for index, column in enumerate(table.columns) if column != unit and column not in named]
    headers = [table.columns[index] for index in places]
    stamps = _wide_times(headers, table, layout)
    if (np.diff(stamps.time) < 0).any() and (np.diff(stamps.time) > 0).any():
        notes.append(f"The headers ({listing(headers, 4)}) are not in order. Check that they are the times.")
    check_limit(len(table), MAX_UNITS, "units", "For a long table, pass --unit, --time and --value.")
    check_limit(len(table) * len(places), MAX_ROWS, "cells", "Keep fewer units or times.")
    labels = table.iloc[:, list(table.columns).index(unit)]
    codes, names = to_names(labels)
    count = len(table)
    body = table.iloc[:, places]
    if all(map(pd.api.types.is_numeric_dtype, body.dtypes)):
        cells = pd.Series(body.to_numpy(dtype=float, na_value=np.nan).ravel(order="F"))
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
    )
    return _settle_repeats(source, layout, table)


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
        "Without --time, the first column is the unit and the other headers are times. For a long table pass "
        "--unit, --time and --value; name other columns with --subject, --covariate or --outcome."
    )
    if not headers:
        raise InputError(f"{file} has no columns of times. {advice}")
    numbered = [match for header in headers if (match := _NUMBERED.fullmatch(header))]
    # Headers such as day1, day2 or t_0, t_5 share a word before the time.
    shared = len({match[1].lower() for match in numbered}) == 1 and len(numbered) > len(headers) / 2
    times = [match[2] if shared and (match := _NUMBERED.fullmatch(h)) else h for h in headers]

    def locate(at: int) -> str:
        return f'{file}: the header "{headers[at][:60]}"'

    try:
        return header_times(with_colons(pd.Series(times), False), layout, table.attrs["separator"], locate)
    except InputError as error:
        raise InputError(f"{error}\n{advice} The columns are {listing(table.columns)}.") from error


def header_times(cells: pd.Series, layout: Layout, separator: str, locate: Callable[[int], str]) -> Stamps:
    """The times of a row of columns."""
    stamps = parse_stamps(cells, layout, separator, locate)
    for position in np.flatnonzero(np.isnan(stamps.time))[:1]:
        raise InputError(f"{locate(position)} is not a time.")
    stamps = in_zone(stamps, layout, np.zeros(len(cells), dtype=int), locate)
    if stamps.wraps:
        days = np.concatenate([[0], np.cumsum(np.diff(stamps.time) < 0)])
        return replace(stamps, time=stamps.time + days * DAY)
    return stamps
