"""Long tables: a row per sample."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from obsval._errors import InputError
from obsval._model import Floats, Indices, Records, run_starts
from obsval._options.reading import Layout
from obsval._reading.asides import find_settings
from obsval._reading.cells import filled_cells, listing, locator, to_signal, where
from obsval._reading.delimited import key
from obsval._reading.series import Series, fact_names
from obsval._reading.source import DAY, HOUR, Source
from obsval._reading.stamps import read_stamps
from obsval._reading.tables import find_column


def read_signal(table: pd.DataFrame, layout: Layout) -> tuple[str, Floats, tuple[str, ...] | None]:
    if layout.value is None:
        raise InputError(
            f"Pass `value=` with the column of the readings: one of {listing(table.columns, 30)}."
        )
    column = find_column(table, layout.value, "value")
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
    stamps = read_stamps(table, layout.time or "", "time", layout, codes)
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
            "If each marks the end of its step, pass `stamp='end'`."
        )
    if (
        layout.period is not None
        and layout.timezone is None
        and stamps.offset is not None
        and not np.nansum(np.abs(stamps.offset))
    ):
        notes.append("The times are in UTC, and so are the periods. For local ones, pass `timezone=`.")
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
        labels=series.labels,
        zone=stamps.zone,
    )
    return settle_repeats(source, layout, table)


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


def settle_repeats(source: Source, layout: Layout, table: pd.DataFrame) -> Source:
    """One sample per series and time: repeated rows count once, and replicates as their mean."""
    records = source.records
    repeats = records.continues & (records.time[1:] == records.time[:-1])
    if layout.replicates and source.states:
        raise InputError("`replicates=True` averages numbers, and these values are states. Leave it out.")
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
        fixes = ["If they are repeated measurements, pass `replicates=True`."]
        if layout.unit is None and layout.time is not None:
            fixes.append("If the file holds several series, name their column with `unit=`.")
        elif layout.subject is not None:
            fixes.append("If they are of different subjects, give their units different names.")
        if source.kind == "dated" and records.offset is None:
            fixes.append("If the clocks went back, pass `timezone=`, such as `timezone='Europe/Madrid'`.")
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
