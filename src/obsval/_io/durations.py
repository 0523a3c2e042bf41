"""Episodes that state how long they last instead of when they end."""

import re

import pandas as pd

from obsval._errors import InputError
from obsval._io.cells import as_text, is_blank, locator, matches
from obsval._io.stamps import Stamps, counts_from_1970, parse_stamps
from obsval._io.tables import find_column, has_column
from obsval._model import Floats
from obsval._notation.times import duration_seconds
from obsval._options.reading import Layout

_SPELLINGS = {"secs": "s", "msec": "ms", "millis": "ms", "milliseconds": "ms"}


def is_duration(table: pd.DataFrame, name: str, start: Stamps, layout: Layout) -> bool:
    """Whether a column gives lengths: by its header, or since it holds numbers where the starts are on a clock."""
    if not has_column(table, name):
        return False
    column = find_column(table, name)
    if {"dur", "duration", "durée", "duración", "length", "dauer"}.intersection(_words(column)):
        return True
    if start.kind == "number":
        return column.lower() in ("seconds", "minutes", "hours", "days")
    head = table[column].dropna().iloc[:50]
    if head.empty:
        return False
    try:
        ends = parse_stamps(head, layout, table.attrs.get("separator", ""), str)
    except InputError:
        return False  # The whole column is read as ends, and its error then names the row.
    return ends.kind == "number" and not counts_from_1970(ends, layout)


def _words(name: str) -> list[str]:
    """The words of a header such as `Duration (min)`, `onset_s` or `durationInSeconds`."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _stated_unit(name: str) -> float | None:
    """The seconds in the last unit of time that a header names."""
    words = (_SPELLINGS.get(word, word) for word in reversed(_words(name)))
    return next(filter(None, map(duration_seconds, words)), None)


def read_durations(
    table: pd.DataFrame, column: str, start: Stamps, start_name: str, layout: Layout
) -> Floats:
    """The lengths, in the unit of the starts."""
    locate = locator(table, column)
    lengths = parse_stamps(table[column], layout, table.attrs.get("separator", ""), locate)
    own = (lengths.unit_seconds or _stated_unit(column)) if lengths.kind == "number" else 1.0
    wanted = (start.unit_seconds or _stated_unit(start_name)) if start.kind == "number" else 1.0
    if wanted is None and own is not None and layout.time_unit:
        wanted = duration_seconds(layout.time_unit)
    if own is None and start.kind != "number" and layout.time_unit:
        own = duration_seconds(layout.time_unit)
    if lengths.kind != "number":
        text = as_text(table[column]).combine_chunks()
        # 02:30 may be hours or minutes.
        unclear = ~(matches(text, r".*\d:\d\d:\d\d([.,]\d+)?") | is_blank(text)) | (lengths.kind == "dated")
        if unclear.any():
            raise InputError(f"{locate(int(unclear.argmax()))} is no clear duration. Write it like 00:02:30.")
    if own is None and wanted is None:
        return lengths.time
    if not (own and wanted):
        bare = start_name if own else column
        raise InputError(
            f'The column "{bare}" does not say which unit of time it counts. '
            f'Put that in its header, such as "{bare} (s)" or "{bare} (min)".'
        )
    return lengths.time * own / wanted
