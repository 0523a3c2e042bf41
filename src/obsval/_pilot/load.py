"""Choosing a reader, and settling the source's times."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from obsval._errors import InputError
from obsval._notation.protocols import Timeline
from obsval._notation.times import TimeAxis, duration_seconds
from obsval._pilot.annotations import SUFFIXES, read_annotations
from obsval._pilot.arrays import read_array
from obsval._pilot.episodes import fill_gaps, read_episodes, with_records
from obsval._pilot.facts import Facts
from obsval._pilot.layout import Layout
from obsval._pilot.records import HOUR, Source
from obsval._pilot.samples import read_long
from obsval._pilot.series import is_folder, is_path, load_series, paths_among
from obsval._pilot.steps import Steps, find_steps
from obsval._pilot.tables import read_table
from obsval._pilot.wide import read_wide

_LATEST = 1e12  # seconds


def is_table(source: Any) -> bool:
    return isinstance(source, pd.DataFrame) or (is_path(source) and not is_annotations(source))


def is_annotations(source: Any) -> bool:
    return is_folder(source) or (is_path(source) and Path(source).suffix.lower() in SUFFIXES)


def load(given: Any, layout: Layout, extras: dict[str, Any], notes: list[str]) -> Source:
    """`extras` holds what a layout cannot: records, units_table, weights, times and arrays of facts."""
    records, units_table = extras.get("records"), extras.get("units_table")
    if not (is_path(given) or isinstance(given, pd.DataFrame)):
        source = read_array(given, extras.get("times"), layout)
    elif extras.get("times") is not None:
        raise InputError("times= applies to arrays. For a table, name the column with time=.")
    elif layout.time is not None or layout.start is not None:
        others = paths_among(records, units_table, extras.get("weights"))
        reader = read_long if layout.time is not None else read_episodes
        source = reader(load_series(given, layout, others, notes), layout, notes)
    elif is_annotations(given):
        source = read_annotations(Path(given), layout)
    else:
        source = read_wide(given, layout, notes)
    # Arrow keeps the freed text for reuse, which nothing from here on needs.
    pa.default_memory_pool().release_unused()
    if source.episodes:
        layout.refuse(["replicates", "stamp", "step"], "episodes")
    else:
        layout.refuse(["otherwise"], "samples, only to episodes")
    source = _with_arrays(source, extras.get("facts", {}))
    if records is not None:
        source = with_records(source, records, layout, notes)
    if layout.otherwise is not None:
        source = fill_gaps(source, layout.otherwise, notes)
    if np.isnan(source.records.value).all():
        raise InputError(f'"{source.signal}" holds no values. Check --value, --missing and the file.')
    if units_table is not None:
        table = read_table(units_table, notes=notes)
        source = replace(source, side_tables=(table, *source.side_tables))
    if layout.since is not None:
        everyone = np.arange(len(source.names))
        source = replace(
            source, events=Facts(source, layout, source.names, everyone, source.records).events(layout.since)
        )
    return replace(source, inputs=source.inputs + paths_among(units_table, extras.get("weights")))


def _with_arrays(source: Source, arrays: dict[str, Any]) -> Source:
    if arrays and source.layout != "array":
        raise InputError(f"For a table, give {next(iter(arrays))} as the name of a column, not as an array.")
    for name, values in arrays.items():
        if values.shape != (len(source.names),):
            raise InputError(
                f"Expected {len(source.names)} values of {name}, one per unit, but got shape {values.shape}."
            )
    return replace(source, facts=source.facts | arrays)


def settle_time_unit(source: Source, layout: Layout, onto: Timeline | None) -> Source:
    """Plain numbers in a known unit become clock times where a period or the saved protocol needs those."""
    seconds, zero = source.unit_seconds, 0.0
    if layout.time_unit is not None:
        if source.kind != "number" or seconds is not None:
            layout.refuse(["time_unit"], "times that are not plain numbers")
        seconds = duration_seconds(layout.time_unit)
        if seconds is None or seconds <= 0:
            raise InputError(
                f'"{layout.time_unit}" is not a unit of time. Pass --time-unit s, min, h, d or 30s.'
            )
    if source.kind != "number":
        return source
    onto_clock = onto is not None and onto.axis.kind == "clock"
    if onto is not None and seconds is None:
        seconds, zero = onto.axis.unit_seconds, onto.axis.origin * HOUR
    if seconds is None or not (onto_clock or duration_seconds(layout.period or "") is not None):
        return replace(source, unit_seconds=seconds)

    def convert(times: Any, start: float = zero) -> Any:
        return None if times is None else np.round(times * seconds + start, 3)

    records = replace(
        source.records, time=convert(source.records.time), length=convert(source.records.length, 0.0)
    )
    return replace(
        source, kind="clock", records=records, spans=convert(source.spans), events=convert(source.events)
    )


def settle_steps(source: Source, layout: Layout) -> tuple[Source, Steps | None]:
    """Samples with the length that each stands for, and with times that mark its start."""
    if source.kind != "number" and np.abs(source.records.time).max() > _LATEST:
        raise InputError("Some times lie over 30,000 years away. Check them, --time and --time-unit.")
    if source.episodes:
        return source, None
    given = layout.usual_step if layout.stamp == "end" else None
    if layout.step is not None:
        plain = source.kind == "number"
        axis = TimeAxis(unit_seconds=source.unit_seconds if plain else HOUR)
        given = axis.parse_duration(layout.step) * (1 if plain else HOUR)
        if given <= 0:
            raise InputError("--step must be longer than 0. Give the time between samples, such as 15min.")
    steps = find_steps(source.records, len(source.names), given, layout.stamp == "end")
    records = replace(source.records, length=steps.lengths)
    if layout.stamp == "end":
        records = replace(records, time=records.time - steps.lengths)
    return replace(source, records=records), replace(steps, lengths=np.zeros(0))
