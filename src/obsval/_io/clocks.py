"""Times of day that look like something else: 08.30, 0830, 2024032508 and 08:00-09:00."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from obsval._io.calendar import clock_seconds
from obsval._io.cells import as_text, encode, is_blank, matches
from obsval._io.source import DAY, HOUR

COMPACT_DATE = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_COMPACT_STAMP = rf"({COMPACT_DATE})[T _]?([01]\d|2[0-4])([0-5]\d)?([0-5]\d)?"
_SAS_DATE = r"(\d\d?)([A-Za-z]{3})(\d{4}|\d\d)(?::|\b)"
_HOUR = r"(?:[01]?\d|2[0-4])"
_SPAN = re.compile(r"(\d\d?:\d\d(?::\d\d)?) ?[-–] ?(\d\d?:\d\d(?::\d\d)?)")


def with_colons(cells: pd.Series, beside_date: bool) -> pd.Series:
    """08.30 and 0830 as 08:30, where a leading zero or the date in the column before shows a clock."""
    codes, distinct = encode(as_text(cells))
    text = distinct.filter(~is_blank(distinct))
    if not len(text):
        return cells
    padded = matches(text, r"0\d.+").any()
    if matches(text, rf"{_HOUR}\.[0-5]\d" + (r"(\.[0-5]\d)?" if beside_date else "")).all():
        # Quarters and halves may well be decimal hours.
        if not (padded or beside_date) or matches(text, r"\d+\.(00|25|50)").all():
            return cells
        clocks = pc.replace_substring(distinct, ".", ":")
    elif matches(text, rf"{_HOUR}?[0-5]\d|\d").all() and matches(text, r"0?[1-9]\d\d\d?").any():
        if not (beside_date or (padded and matches(text, r"\d{4}").all())):
            return cells
        four = pc.if_else(is_blank(distinct), "", pc.utf8_lpad(distinct, 4, "0"))
        clocks = pc.replace_substring_regex(four, r"^(\d\d)", r"\1:")
    else:
        return cells
    return pd.Series(pd.arrays.ArrowExtensionArray(clocks.take(codes)), name=cells.name)


def spell_out(text: pa.Array) -> pa.Array:
    """2024032508, with or without minutes and seconds, as 20240325 08:00:00."""
    if not (matches(text[:1], _COMPACT_STAMP) | is_blank(text[:1])).all():
        return text
    blank = is_blank(text)
    if not (matches(text, _COMPACT_STAMP) | blank).all():
        return text
    full = pc.utf8_rpad(pc.replace_substring_regex(text, r"\D", ""), 14, "0")
    return pc.if_else(blank, "", pc.replace_substring_regex(full, r"(\d{8})(..)(..)(..)", r"\1 \2:\3:\4"))


def without_sas_forms(text: pa.Array) -> pa.Array:
    """13MAR2024:08:00:00 as 13 MAR 2024 08:00:00."""
    if not matches(text[:20], _SAS_DATE + ".*").any():
        return text
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(text, f"^{_SAS_DATE}", r"\1 \2 \3 "))


def span_starts(clocks: list[str]) -> list[str]:
    """08:00-09:00 as 08:00, where all are spans of one short length and so hold no offset from UTC."""
    spans = [_SPAN.fullmatch(clock) for clock in clocks if clock]
    if len(spans) < 2 or not all(spans):
        return clocks
    lengths = {(clock_seconds(span[2])[0] - clock_seconds(span[1])[0]) % DAY for span in spans if span}
    if len(lengths) > 1 or not 0 < lengths.pop() <= 3 * HOUR:
        return clocks
    return [_SPAN.sub(r"\1", clock) for clock in clocks]
