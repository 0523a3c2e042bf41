"""Choosing a reader. Each file is opened once."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from attrs import evolve

from obsval._errors import InputError
from obsval._io.annotations import SUFFIXES, read_annotations
from obsval._io.arrays import read_array
from obsval._io.channels import read_channels
from obsval._io.conditions import with_known_conditions
from obsval._io.delimited import named
from obsval._io.episodes import fill_gaps, read_episodes, with_records
from obsval._io.facts import FactFinder
from obsval._io.frames import as_pandas, timed_by_index, with_facts
from obsval._io.heaps import heap_warnings
from obsval._io.kinds import mixture_warnings
from obsval._io.samples import read_long
from obsval._io.series import is_folder, is_path, load_series, paths_among, placement
from obsval._io.source import Source
from obsval._io.strays import check_strays
from obsval._io.tables import has_column, has_header, read_table
from obsval._io.wide import read_wide
from obsval._io.workbooks import WORKBOOKS
from obsval._options.reading import Layout, ReadOptions

# These say how one kind of file spells things, and mean nothing for another kind.
_SPELLING = (
    "sheet",
    "time_unit",
    "timezone",
    "stamp",
    "step",
    "replicates",
    "otherwise",
    "decimal",
    "date_order",
    "where",
    "skip",
    "no_header",
    "begin",
)


def is_array(source: Any) -> bool:
    return not (is_path(source) or isinstance(source, pd.DataFrame | pd.Series))


def for_wide(options: ReadOptions, typed: Layout) -> ReadOptions:
    """Saved options without those of a long table, but for what the user `typed`."""
    names = {"unit", "time", "value", "start", "end", *_SPELLING} - set(typed.given(Layout))
    return evolve(options, **dict.fromkeys(names))


def load(
    given: Any, options: ReadOptions, notes: list[str], typed: Layout | None = None
) -> tuple[Source, Layout]:
    """The source, and the layout that it was read with.

    With `typed`, the other options are a saved protocol's, and give way to the shape of these data.
    """
    options.check()
    # The columns of places stand in for `value=`, as the sign of a long table.
    probe = (
        evolve(options, value=options.place_columns) if options.place_columns and options.period else options
    )
    given, probed = timed_by_index(given, probe, typed or options)
    options = probed if probe is options else evolve(probed, value=None)
    options, arrays = _without_arrays(options)
    if isinstance(given, pd.DataFrame):
        given = with_facts(given, arrays, options)
        arrays = {}
    source, options = _read(given, options, notes, typed)
    # Arrow keeps the freed text for reuse, which nothing from here on needs.
    pa.default_memory_pool().release_unused()
    layout = options.only(Layout)
    if source.episodes:
        layout.refuse(["replicates", "stamp", "step", "rule"], "episodes")
    else:
        layout.refuse(["otherwise"], "samples, only to episodes")
    source = _with_arrays(source, arrays)
    if options.records is not None:
        source = with_records(source, options.records, layout, notes)
    if source.episodes and source.kind == "dated":
        check_strays(source, notes)
    if layout.otherwise is not None:
        source = fill_gaps(source, layout.otherwise, notes)
    if np.isnan(source.records.value).all():
        below = [note for note in notes if "`skip=" in note]
        fix = below[0] if below else "Check `value=`, `missing=` and the file."
        raise InputError(f'"{source.signal}" holds no values. {fix}')
    notes += heap_warnings(source)
    if options.units_table is not None:
        source = replace(
            source, side_tables=(read_table(options.units_table, notes=notes), *source.side_tables)
        )
    if layout.since is not None:
        facts = FactFinder(source, layout, source.names, np.arange(len(source.names)), source.records)
        source = replace(source, events=facts.events(layout.since))
    return replace(source, inputs=source.inputs + paths_among(options.units_table, options.weights)), layout


def _read(
    given: Any, options: ReadOptions, notes: list[str], typed: Layout | None
) -> tuple[Source, ReadOptions]:
    if options.may_have_channels:
        if is_array(given):
            raise InputError(
                "Several signals or places need a table whose headers name them, and not an array."
            )
        return read_channels(given, options, notes, typed), options
    if is_array(given):
        return read_array(given, options.times, options), options
    if options.times is not None:
        raise InputError("`times=` applies to arrays. For a table, name the column with `time=`.")
    if typed is not None:
        options = _placed_anew(given, options, typed)
    if options.time is None and options.start is None and not options.counts_rows:
        if is_folder(given) or (is_path(given) and Path(given).suffix.lower() in SUFFIXES):
            return read_annotations(Path(given), options, options.records is not None, notes), options
        options.refuse(
            ["value"], "a wide table (for a long one, pass `time=` too, or `step=` if it has no times)"
        )
        options.refuse(["no_header"], "a wide table, whose headers are its times")
        expected = [options.unit] if options.unit else []
        table = read_table(
            given, expected=expected, sheet=options.sheet, notes=notes, place=placement(options)
        )
        options = with_known_conditions(table, options, typed, notes)
        return read_wide(given, table, options, notes), options
    others = paths_among(options.records, options.units_table, options.weights)
    may_lack_unit = typed is not None and typed.unit is None and is_folder(given)
    series = load_series(given, options, others, notes, may_lack_unit)
    if may_lack_unit and not any(
        has_column(series.table, name) for name in (options.unit or "", (options.unit or "").split(",")[0])
    ):
        options = evolve(options, unit=None)
    when = (options.time or options.start or options.value or "").split(",")[0]
    if typed is not None and not (typed.time or typed.start or typed.value or has_column(series.table, when)):
        # A table without the pilot's column of times may have the times as its headers.
        with suppress(InputError):
            wide = for_wide(options, typed)
            return read_wide(given, series.table, wide, notes), wide
    options = with_known_conditions(series.table, options, typed, notes)
    if typed is not None and options.counts_rows and options.begin != typed.begin:
        raise InputError("These rows have no times, and the pilot's start is not theirs. Pass `begin=`.")
    series = series.chosen(options, notes)
    if options.start is not None:
        return read_episodes(series, options, notes), options
    source = read_long(series, options, notes)
    notes += mixture_warnings(series, source, options)
    return source, options


def _placed_anew(given: Any, options: ReadOptions, typed: Layout) -> ReadOptions:
    """Without the pilot's `skip` and `no_header`, where the new table shows that they do not fit it."""
    names = [name for name in (options.unit, options.time, options.start, options.end, options.value) if name]
    is_text = is_path(given) and not is_folder(given) and not str(given).lower().endswith(WORKBOOKS)
    if not is_path(given) or (options.no_header and named(names)):
        options = evolve(options, skip=typed.skip, no_header=typed.no_header)
    elif (
        options.skip
        and is_text
        and not options.no_header
        and not has_header(Path(given), names, options.skip)
    ):
        options = evolve(options, skip=typed.skip)
    return evolve(options, begin=typed.begin) if options.time or options.start else options


def _without_arrays(options: ReadOptions) -> tuple[ReadOptions, dict[str, Any]]:
    """The options with a name in the place of each array of facts, and those arrays by name."""
    given = {name: getattr(options, name) for name in ("subject", "stratify", "outcome")}
    arrays = {name: values for name, values in given.items() if not isinstance(values, str | None)}
    names: dict[str, Any] = {name: name for name in arrays}
    covariate = as_pandas(options.covariate)
    if isinstance(covariate, Mapping) or hasattr(covariate, "columns"):
        named = {str(name): values for name, values in covariate.items()}
    elif isinstance(covariate, tuple) and all(isinstance(name, str) for name in covariate):
        return evolve(options, **names), arrays
    elif np.ndim(covariate) == 2:
        named = {f"covariate{index}": column for index, column in enumerate(np.asarray(covariate).T, 1)}
    else:
        named = {"covariate1": covariate}
    return evolve(options, covariate=tuple(named), **names), arrays | named


def _with_arrays(source: Source, arrays: dict[str, Any]) -> Source:
    if arrays and source.layout != "array":
        raise InputError(f"For a table, give {next(iter(arrays))} as the name of a column, not as an array.")
    for name, values in arrays.items():
        if np.shape(values) != (len(source.names),):
            raise InputError(
                f"Expected {len(source.names)} values of {name}, one per unit, but got shape {np.shape(values)}."
            )
    return replace(source, facts=source.facts | {name: np.asarray(values) for name, values in arrays.items()})
