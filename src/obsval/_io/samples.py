"""Long tables: a row per sample."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from obsval._errors import InputError
from obsval._io.asides import find_settings
from obsval._io.cells import listing, locator, to_signal, where, without_markers
from obsval._io.censoring import censored_rows, substituted, worded_rows
from obsval._io.delimited import named
from obsval._io.nonmem import other_events
from obsval._io.repeats import settle_repeats
from obsval._io.series import Series, fact_names
from obsval._io.source import DAY, HOUR, Source
from obsval._io.stamps import Stamps, counted_stamps, counts_from_1970, read_stamps
from obsval._io.tables import find_column, has_column, titles_of
from obsval._model import Floats, Records, run_starts
from obsval._options.reading import Layout


def read_signal(table: pd.DataFrame, layout: Layout) -> tuple[str, Floats, tuple[str, ...] | None]:
    if layout.value is None:
        raise InputError(
            f"Pass `value=` with the column of the readings: one of {listing(table.columns, 100)}."
        )
    column = find_column(table, layout.value, "value")
    return column, *to_signal(table[column], layout, table.attrs["separator"], locator(table, column))


def _read_values(
    table: pd.DataFrame, layout: Layout, notes: list[str]
) -> tuple[str, Floats, tuple[str, ...] | None]:
    """As `read_signal`, with no value in the rows of doses. They still give facts, such as a dose's time."""
    if layout.value is None:
        return read_signal(table, layout)
    column = find_column(table, layout.value, "value")
    worded = worded_rows(table, layout)
    censored = censored_rows(table, layout, notes)
    is_other = other_events(table, layout, censored, notes)
    table = table.copy(deep=False)
    if (is_other | worded).any():
        table[column] = table[column].mask(is_other | worded)
    table[column] = without_markers(table[column], layout, locator(table, column), notes)
    signal, values, states = read_signal(table, layout)
    return (
        signal,
        values if states else substituted(table, values, (censored | worded) & ~is_other, layout),
        states,
    )


def facts_of(table: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Only the columns that are still needed, so that the others' memory is freed."""
    wanted = {find_column(table, name) for name in fact_names(layout) if has_column(table, name)}
    return table.loc[:, [column in wanted for column in table.columns]].copy(deep=False)


def source_of(
    series: Series, table: pd.DataFrame, records: Records, stamps: Stamps, timeless: Any, layout: Layout
) -> Source:
    """As samples of numbers in a long table. The reader fills in what is its own."""
    return Source(
        layout="long table" if len(series.inputs) < 2 else "folder of tables",
        names=series.names,
        records=records,
        kind=stamps.kind,
        unit_seconds=stamps.unit_seconds,
        table=facts_of(table, layout),
        inputs=series.inputs,
        labels=series.labels,
        facts=series.facts,
        untimed=_untimed_rows(series, timeless, layout),
        zone=stamps.zone,
    )


def _untimed_rows(series: Series, timeless: Any, layout: Layout) -> pd.DataFrame | None:
    """The rows of a series that have no time, such as a baseline's, where facts are wanted."""
    rows: Any = np.flatnonzero(timeless & (series.codes >= 0)) if fact_names(layout) else []
    if not len(rows):
        return None
    return pd.DataFrame({"name": [series.names[code] for code in series.codes[rows].tolist()], "row": rows})


def require_complete(table: pd.DataFrame, used: Any, gaps: dict[str, Any]) -> None:
    for what, absent in gaps.items():
        for position in np.flatnonzero(used & absent)[:1]:
            raise InputError(
                f"{where(table, position)} has a value but no {what}. Fill it in, or remove the row."
            )


def _check_header(table: pd.DataFrame, layout: Layout) -> None:
    """A first row of data must not be taken for the header, as it can be where columns are named by position."""
    if layout.no_header or "top" not in table.attrs or not (layout.value or "").isdecimal():
        return
    titles = [title for title in titles_of(table) if title]
    numeric = sum(title.lstrip("-")[:1].isdigit() for title in titles)
    if numeric == len(titles) or (
        numeric and layout.value not in titles and not named([layout.time or "", layout.unit or ""])
    ):
        raise InputError(
            f"The header of {table.attrs['files'][0]} ({listing(titles, 4)}) looks like a row of data. "
            "If there is no header, pass `no_header=True`."
        )


def read_long(series: Series, layout: Layout, notes: list[str]) -> Source:
    table = series.table
    codes = series.codes
    _check_header(table, layout)
    if series.counts is None:
        stamps = read_stamps(table, layout.time or "", "time", layout, codes, notes)
    else:
        stamps = counted_stamps(series.counts, layout)
    if series.delays is not None:
        stamps = replace(stamps, time=np.round(stamps.time - series.delays[codes], 9))
    signal, values, states = _read_values(table, layout, notes)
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
            "If each marks the end of its step, pass `stamp='end'`."
        )
    if (
        layout.period is not None
        and layout.timezone is None
        and stamps.offset is not None
        and not np.nansum(np.abs(stamps.offset))
    ):
        notes.append("The times are in UTC, and so are the periods. For local ones, pass `timezone=`.")
    is_epoch = stamps.kind == "number" and layout.time_unit is not None and counts_from_1970(stamps, layout)
    if is_epoch and layout.period is not None:
        notes.append(
            "If the times count from 1970, the periods are those of UTC. For local ones, pass `timezone=`."
        )
    if stamps.wraps:
        records = unwrap(records, lambda row: where(table, row), notes)
    source = source_of(series, table, records.in_order(), stamps, timeless, layout)
    return settle_repeats(replace(source, signal=signal, states=states), layout, table, notes, series)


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
