"""A table that holds several signals, places or signals alongside, as one source with records for each."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from attrs import evolve

from obsval._errors import InputError
from obsval._io.cells import to_names
from obsval._io.conditions import with_known_conditions
from obsval._io.kinds import mixture_warnings
from obsval._io.limits import check_limit
from obsval._io.samples import facts_of, read_long, require_complete
from obsval._io.series import Series, fact_names, is_path, load_series, paths_among, placement
from obsval._io.source import Rows, Source
from obsval._io.stamps import dates_in_names
from obsval._io.tables import find_column, find_columns, has_column, is_named, read_table
from obsval._io.wide import read_wide
from obsval._model import Channels, Indices, Records, grouped_means, run_starts
from obsval._options.reading import Layout, ReadOptions

_MOST_CHANNELS = 500


class _Part(NamedTuple):
    name: str
    columns: dict[str, str]  # the table's column for each time of a wide table, or under "" the only one
    rows: Indices | None = None  # where it has only some of the rows


def read_channels(given: Any, options: ReadOptions, notes: list[str], typed: Layout | None) -> Source:
    """New units, for which some options are `typed`, may lack the channels that their protocol does not read."""
    is_new = typed is not None
    options.refuse(["start", "relative", "begin", "no_header"], "several signals, places or `alongside=`")
    if options.place_columns and (options.place or options.value):
        raise InputError(
            "`place_columns=` names the columns of the readings. Leave out `place=` and `value=`."
        )
    if not (options.value or options.place_columns):
        raise InputError("Pass `value=` with the column of the readings.")
    series = None
    if options.time is None:
        table = read_table(
            given,
            expected=[options.unit] if options.unit else [],
            sheet=options.sheet,
            notes=notes,
            place=placement(options),
        )
    else:
        wanted = filter(None, [options.value, options.place, options.place_columns, *options.alongside])
        loading = evolve(options, value=None, covariate=(*options.covariate, *wanted))
        series = load_series(
            given, loading, paths_among(options.records, options.units_table, options.weights), notes, False
        )
        options = with_known_conditions(series.table, options, typed, notes)
        series = series.chosen(options, notes)
        table = series.table
    own = list(_parts(table, options.value or options.place_columns or "", options, is_new))
    free = [part for names in options.alongside for part in _parts(table, names, options, is_new)]
    if options.place:
        own = _by_place(table, own, options.place)
        series = series and (series if options.unit else _as_one(series, own, given))
    if not own:
        raise InputError(
            f"The data hold none of {options.value or options.place_columns}. Check the headers."
        )
    has_places = bool(options.place or options.place_columns)
    # Sorted, so that the order in which they are named changes nothing.
    own = sorted(own, key=lambda part: part.name.casefold())
    names = tuple(part.name for part in own)
    channels = Channels(() if has_places else names, names * has_places, tuple(part.name for part in free))
    check_limit(len(channels), _MOST_CHANNELS, "places and signals", "Check `place=`.")
    if len({name.casefold() for name in channels.names}) < len(channels):
        raise InputError(
            f"A signal or place is named twice among {', '.join(channels.names[:50])}. Give each once, in one spelling."
        )
    # With a row for each place, a signal alongside is repeated on the rows of one time.
    layouts = [options] * len(own) + [
        evolve(options, replicates=bool(options.place) or options.replicates)
    ] * len(free)
    units, facts = _naming_columns(table, [*own, *free], options) if series is None else ([], [])
    sources = [
        _wide(given, table, part, units, facts, layout, notes)
        if series is None
        else _long(series, part, layout, notes)
        for part, layout in zip([*own, *free], layouts, strict=True)
    ]
    if series is not None:
        notes += mixture_warnings(series, sources[0], options)
    if len(sources) == 1 and not has_places and not is_new:
        return sources[0]
    return replace(
        _joined(sources, channels),
        table=facts_of(table, options),
        inputs=series.inputs if series else paths_among(given),
    )


def _parts(table: pd.DataFrame, names: str, options: Layout, is_new: bool) -> Iterator[_Part]:
    for name in map(str.strip, [names] if has_column(table, names) else names.split(",")):
        # Headers such as SBP_0 and SBP_30 give a signal and its times.
        matches = (
            re.fullmatch(rf"{re.escape(name)}(?:[_ .@]|(?=\d))(.*\d.*)", str(one), re.IGNORECASE)
            for one in table.columns
        )
        timed = {match[1]: match[0] for match in matches if match and options.time is None}
        if timed and not has_column(table, name):
            yield _Part(name, timed)
        elif is_named(table, name) or not is_new:
            column = find_column(table, name, "place_columns" if options.place_columns else "value")
            yield _Part(column, {"": column})


def _by_place(table: pd.DataFrame, signals: list[_Part], place: str) -> list[_Part]:
    if len(signals) != 1:
        raise InputError("With `place=`, give one column as `value=`.")
    (codes, names) = to_names(table[find_column(table, place, "place")])
    columns = signals[0].columns
    require_complete(
        table, table[list(columns.values())].notna().any(axis=1).to_numpy(), {"place": codes < 0}
    )
    check_limit(len(names), _MOST_CHANNELS, "places", "Check `place=`.")
    return [_Part(name, columns, np.flatnonzero(codes == code)) for code, name in enumerate(names)]


def _as_one(series: Series, places: list[_Part], given: Any) -> Series:
    """A folder with a file for each place is one series."""
    if len(series.names) == 1 or any(len(np.unique(series.codes[part.rows])) > 1 for part in places):
        return series
    return replace(series, codes=np.zeros_like(series.codes), names=(Path(given).resolve().name,))


def _long(series: Series, part: _Part, layout: ReadOptions, notes: list[str]) -> Source:
    if part.rows is not None:
        series = replace(series, table=series.table.iloc[part.rows], codes=series.codes[part.rows])
    return _on_all_rows(read_long(series, evolve(layout, value=part.columns[""]), notes), part)


def _wide(
    given: Any,
    table: pd.DataFrame,
    part: _Part,
    units: list[str],
    facts: list[str],
    layout: ReadOptions,
    notes: list[str],
) -> Source:
    """A column without a time is the unit's one time, 0."""
    own = table[list(dict.fromkeys([*units, *facts, *part.columns.values()]))].rename(
        columns={column: time or "0" for time, column in part.columns.items()}
    )
    if not units:
        own.insert(0, "row", np.arange(len(own)))
    own.attrs = {name: value for name, value in table.attrs.items() if name != "titles"}
    is_whole = part.rows is None and not is_path(given)
    source = read_wide(
        None,
        own if part.rows is None else own.iloc[part.rows],
        evolve(layout, value=None, unit=layout.unit or str(own.columns[0])),
        notes,
    )
    if is_whole and layout.unit is None:
        codes, names = to_names(own.iloc[:, 0])
        source = replace(source, rows=Rows(given.index, np.array([*names, ""], dtype=object)[codes].tolist()))
    return _on_all_rows(source, part)


def _naming_columns(
    table: pd.DataFrame, parts: list[_Part], layout: ReadOptions
) -> tuple[list[str], list[str]]:
    """The columns of a wide table that name its units, and those of their facts."""
    layout.refuse(["where"], "a wide table with several signals or places")
    facts = [find_column(table, name) for name in fact_names(layout) if is_named(table, name)]
    taken = {
        *facts,
        *(column for one in parts for column in one.columns.values()),
        layout.place and find_column(table, layout.place),
    }
    units = (
        _unit_column(table, taken, layout)
        if layout.unit is None
        else find_columns(table, layout.unit, "unit")
    )
    if layout.place and not units:
        raise InputError(
            "Pass `unit=` with the column that says which rows are one unit, or `time=` with `period=`."
        )
    return units, facts


def _unit_column(table: pd.DataFrame, taken: set[Any], layout: Layout) -> list[str]:
    """The first column, unless it holds readings, row numbers or repeats, and a later one holds dates."""
    free = [one for one in table.columns if one not in taken]
    for column in free:
        codes, names = to_names(table[column])
        is_telling = bool(layout.place) or len(names) == np.count_nonzero(codes >= 0)
        if names and is_telling and dates_in_names(names, layout, [])[1]:
            return [column]
        if column == table.columns[0] and is_telling and not _is_row_number(table[column], names):
            break
    return [one for one in table.columns[:1] if one in free]


def _is_row_number(column: pd.Series, names: Sequence[str]) -> bool:
    return list(names) in ([str(row + first) for row in range(len(column))] for first in (0, 1))


def _on_all_rows(source: Source, part: _Part) -> Source:
    if source.states is not None:
        raise InputError(
            f'"{part.name}" holds words, such as {source.states[0]}, and must hold numbers. See `replace=` and '
            "`missing=`."
        )
    if part.rows is None:
        return source
    return replace(source, records=replace(source.records, row=part.rows[source.records.row]), untimed=None)


def _joined(sources: list[Source], channels: Channels) -> Source:
    """On the series of them all. Its own records are the readable channels' mean at each time."""
    names = pd.Index(list(dict.fromkeys(name for source in sources for name in source.names)))
    parts = [
        replace(one.records, unit=names.get_indexer(one.names).astype(np.int32)[one.records.unit]).in_order()
        for one in sources
    ]
    every = reduce(Records.joined, parts[: len(channels.readable)]).in_order()
    moment = np.cumsum(np.append(True, ~every.continues | (np.diff(every.time) != 0))) - 1
    seen = ~np.isnan(every.value)
    firsts = run_starts(moment)
    means = grouped_means(moment[seen], np.ones(seen.sum()), every.value[seen], len(firsts))
    facts = {
        name: pd.Series(
            {unit: fact for one in sources for unit, fact in zip(one.names, one.facts[name], strict=True)}
        )[names].tolist()
        for name in sources[0].facts
    }
    return replace(
        sources[0],
        names=tuple(names),
        records=replace(every.take(firsts), value=means),
        facts=facts,
        signal="value" if channels.places else ", ".join(channels.signals),
        replicate_noise=None,
        channels=channels,
        by_channel=dict(zip(channels.names, parts, strict=True)),
    )
