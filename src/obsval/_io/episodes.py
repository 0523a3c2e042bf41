"""Tables of episodes, and the records that they lie in."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from obsval._errors import InputError
from obsval._io.cells import listing, natural, where
from obsval._io.durations import is_duration, read_durations
from obsval._io.overlaps import without_overlaps
from obsval._io.samples import read_signal, require_complete, source_of, unwrap
from obsval._io.series import Series, paths_among, unit_names
from obsval._io.source import DAY, Source
from obsval._io.stamps import Stamps, read_stamps
from obsval._io.tables import find_column, has_column, read_table
from obsval._model import Floats, Indices, Records
from obsval._notation.numbers import parse_number
from obsval._options.reading import Layout

_KINDS = {"number": "plain numbers", "clock": "clock times without dates", "dated": "dates"}


def _read_ends(
    table: pd.DataFrame, names: tuple[str, str], layout: Layout, codes: Indices, notes: list[str]
) -> tuple[Stamps, Floats]:
    """Starts and lengths. A bare clock time before its start is on the next day."""
    start = read_stamps(table, names[0], "start", layout, codes, notes)
    if is_duration(table, names[1], start, layout):
        length = read_durations(table, find_column(table, names[1], "end"), start, names[0], layout)
    else:
        length = _time_between(table, names, start, read_stamps(table, names[1], "end", layout, codes, []))
    for position in np.flatnonzero(length < 0)[:1]:
        raise InputError(
            f"{where(table, position)} ends before it starts. Check the row, and `start=` and `end=`."
        )
    return start, length


def _time_between(table: pd.DataFrame, names: tuple[str, str], start: Stamps, end: Stamps) -> Floats:
    if start.kind == "dated" and end.wraps:
        return (end.time - start.time - (0 if start.offset is None else start.offset)) % DAY
    if start.kind != end.kind or (start.offset is None) != (end.offset is None):
        raise InputError(
            f'In {table.attrs["files"][0]}, "{names[0]}" and "{names[1]}" are not the same kind of time. '
            "Write both alike."
        )
    length = end.time - start.time
    return np.where(length < 0, length + DAY, length) if start.wraps and end.wraps else length


def read_episodes(series: Series, layout: Layout, notes: list[str]) -> Source:
    table = series.table
    codes = series.codes
    start, length = _read_ends(table, (layout.start or "", layout.end or ""), layout, codes, notes)
    signal, values, states = read_signal(table, layout)
    require_complete(table, ~np.isnan(values), {"start or end": np.isnan(length), "unit": codes < 0})
    records = Records(codes, start.time, length, values, np.arange(len(table), dtype=np.int32), start.offset)
    records = records.take((length > 0) & (codes >= 0))
    if (instant := (length == 0) & ~np.isnan(values)).any():
        notes.append(
            f"{where(table, int(instant.argmax()))}: episodes that end when they start count for no time "
            f"({instant.sum():,}). If one lasts a whole day, give the times dates."
        )
    if start.wraps:
        records = unwrap(records, lambda row: where(table, row), notes)
    records = without_overlaps(records.in_order(), lambda row: where(table, row), notes)
    source = source_of(series, table, records, start, np.isnan(length), layout)
    return replace(source, layout="episodes", episodes=True, signal=signal, states=states)


def with_records(source: Source, file: Any, layout: Layout, notes: list[str]) -> Source:
    """The source with each series' stated start and end, and with the series that list nothing."""
    table = read_table(file, expected=[name for name in (layout.unit, layout.start, layout.end) if name])
    unit, first, last = _record_columns(table, layout)
    codes, listed, _, listed_facts = unit_names(table, unit)
    start, length = _read_ends(table, (first, last), layout, codes, notes)
    require_complete(table, codes >= 0, {"start or end": np.isnan(length)})
    if start.kind != source.kind or (start.offset is None) != (source.records.offset is None):
        raise InputError(
            f"The times of `records=` are {_KINDS[start.kind]}, and the source's are {_KINDS[source.kind]}. "
            "Write both alike, with offsets from UTC in both or neither."
        )
    if start.kind == "number" and start.unit_seconds and source.unit_seconds:
        scale = start.unit_seconds / source.unit_seconds
        start = replace(start, time=start.time * scale)
        length = length * scale
    if layout.where and layout.otherwise and (absent := sorted(set(listed) - set(source.names), key=natural)):
        notes.append(
            f"`where=` does not apply to `records=`, so {listing(absent, 4)} count as {layout.otherwise} "
            "throughout. To leave them out, remove them from the records."
        )
    if start.wraps:
        length = np.where(length == 0, DAY, length)
    if unknown := sorted(set(source.names) - set(listed), key=natural):
        raise InputError(f"`records=` has no row for {listing(unknown)}. Add each unit's start and end.")
    rows = np.flatnonzero(codes >= 0)
    given = np.column_stack([start.time, start.time + length])[rows]
    spans = np.empty((len(listed), 2))
    spans[codes[rows]] = given
    for position in rows[(spans[codes[rows]] != given).any(axis=1) | (length[rows] == 0)][:1]:
        raise InputError(f"{where(table, position)}: give each unit one start, and one end after it.")
    place = {name: index for index, name in enumerate(listed)}
    moved = np.array([place[name] for name in source.names], dtype=np.int32)
    records = replace(source.records, unit=moved[source.records.unit]).in_order()
    if source.kind == "clock":
        # Bare clock times count days from the first row, which may come after the record's first midnight.
        early = records.spans(len(listed))[:, 0] < spans[:, 0]
        records = replace(records, time=records.time + DAY * early[records.unit])
    low, high = spans[records.unit].T
    # An episode whose end is not known lasts to the end of its record.
    records = replace(records, length=np.where(np.isinf(records.length), high - records.time, records.length))
    outside = (records.time < low) | (records.end > high + 1e-12 * np.abs(high))
    if (count := int((outside & ~np.isnan(records.value)).sum())) > 0:
        order = " Clock times without dates must be listed in order." if source.kind == "clock" else ""
        notes.append(
            f"What lies outside its unit's record in `records=` is not used ({count:,} rows).{order}"
        )
    facts = {name: dict(zip(source.names, values, strict=True)) for name, values in source.facts.items()}
    return replace(
        source,
        names=listed,
        records=records.clipped(low, high) if source.episodes else records.take(~outside),
        spans=spans,
        facts={name: [known.get(unit) for unit in listed] for name, known in facts.items()} | listed_facts,
        side_tables=(*source.side_tables, table),
        inputs=source.inputs + paths_among(file),
    )


def _record_columns(table: pd.DataFrame, layout: Layout) -> list[str]:
    """Named as in the source, or by a word in their names, or the only three."""
    found = []
    for word, given in (("unit", layout.unit), ("start", layout.start), ("end", layout.end)):
        alike = [column for column in table.columns if word in column.lower().replace("gender", "")]
        if given is not None and all(has_column(table, part) for part in given.split(",")):
            found.append(given if "," in given else find_column(table, given))
        else:
            found.append(alike[0] if len(alike) == 1 else table.columns[0] if word == "unit" else "")
    if all(found):
        return found
    if len(table.columns) == 3:
        return list(table.columns)
    raise InputError(f"`records=` needs the columns unit, start and end, but has {listing(table.columns)}.")


def fill_gaps(source: Source, state: str, notes: list[str]) -> Source:
    """The source with all time that no episode lists in the given state."""
    records = source.records
    spans = source.spans
    states = source.states
    if spans is None:
        spans = records.spans(len(source.names))
        notes.append(
            "Without `records=`, each unit runs from its first episode to its last, and units with no episode "
            "are unknown. That overstates the share of the listed states."
        )
    if states is None and not np.isnan(records.value).all():
        code = parse_number(state, "`otherwise=` (the episodes' values are numbers)")
    else:
        known = [name.casefold() for name in states or ()]
        states = (*(states or ()), *([] if state.casefold() in known else [state]))
        code = [name.casefold() for name in states].index(state.casefold())
    # A gap runs from a record's start or an episode's end to the next start or the record's end.
    units = np.concatenate([np.arange(len(spans), dtype=np.int32), records.unit])
    starts = np.concatenate([spans[:, 0], records.end])
    ends = np.concatenate([spans[:, 1], records.time])
    by_start = np.lexsort((starts, units))
    by_end = np.lexsort((ends, units))
    length = ends[by_end] - starts[by_start]
    offset = None
    if records.offset is not None:
        nearest = np.searchsorted(records.unit, np.arange(len(spans))).clip(max=len(records.unit) - 1)
        offset = np.concatenate([records.offset[nearest], records.offset])[by_start]
    gaps = Records(
        units[by_start],
        starts[by_start],
        length,
        np.full(len(units), float(code)),
        np.full(len(units), -1),
        offset,
    )
    return replace(source, records=records.joined(gaps.take(length > 0)).in_order(), states=states)
