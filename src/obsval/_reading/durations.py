"""Episodes that state how long they last instead of when they end."""

import re

import pandas as pd

from obsval._errors import InputError
from obsval._model import Floats
from obsval._notation.times import duration_seconds
from obsval._options.reading import Layout
from obsval._reading.cells import as_text, is_blank, locator, matches
from obsval._reading.stamps import Stamps, parse_stamps


def is_duration(name: str) -> bool:
    return re.search(r"(?<![a-z])(dur(ation|ée|ación)?|length|dauer)(?![a-z])", name.lower()) is not None


def _stated_unit(name: str) -> float | None:
    """The seconds in the unit that ends a header, as in `Duration (min)` or `onset_s`."""
    words = re.findall(r"[^\W\d_]+", name)
    return duration_seconds(words[-1]) if len(words) > 1 else None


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
