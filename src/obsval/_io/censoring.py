"""Values below a laboratory's limit, where a column of their own marks them or gives the limit."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from obsval._errors import InputError
from obsval._io.cells import (
    BELOW_WORD,
    SHARE_OF_LIMIT,
    as_text,
    encode,
    matches,
    replacements,
    to_numbers,
    where,
)
from obsval._io.tables import find_column, has_column
from obsval._model import Floats, Mask
from obsval._options.reading import Layout

_FLAGS = ("CENS", "censored", "BLQ", "BQL", "BLOQ", "BLQFL")
_REMARKS = ("remark", "remark_cd", "qualifier", "flag")  # These mark other things too, so only < counts.
_LIMITS = ("LLOQ", "LOQ", "PCLLOQ", "LOD")
CENSORING_COLUMNS = (*_FLAGS, *_REMARKS, *_LIMITS)
_YES = rf"(?i)1([.,]0*)?|y|yes|t|true|left|<|{BELOW_WORD}"
_ABOVE = r"(?i)-1([.,]0*)?|right|>"
_OMITTED = (
    "With `below_limit='omit'`, the units with the lowest values have gaps, and may be left out for them. Figures are "
    "then those of the higher units, and estimates for low units may be far too high. `below_limit='half'` keeps them."
)


def _present(table: pd.DataFrame, names: tuple[str, ...], layout: Layout) -> list[str]:
    signal = find_column(table, layout.value or "", "value")
    columns = [find_column(table, name) for name in names if has_column(table, name)]
    return [column for column in columns if column != signal]


def _holds(cells: pd.Series, pattern: str, but: tuple[str, ...] = ()) -> Mask:
    codes, text = encode(as_text(cells))
    is_excepted = np.isin(pc.utf8_lower(text).to_numpy(zero_copy_only=False), but) if but else False
    return (matches(text, pattern) & ~np.asarray(is_excepted))[codes]


def censored_rows(table: pd.DataFrame, layout: Layout, notes: list[str]) -> Mask:
    """The rows that `below_limit=` changes. Without that option there are none, and a warning names it."""
    censored = np.zeros(len(table), dtype=bool)
    if layout.value is None or layout.value in layout.alongside:
        return censored
    if layout.below_limit == "omit" and _OMITTED not in notes:
        notes.append(_OMITTED)
    flags = _present(table, _FLAGS, layout)
    for column in flags + _present(table, _REMARKS, layout):
        marked = _holds(table[column], _YES if column in flags else "<")
        censored |= marked
        if marked.any() and layout.below_limit is None:
            notes.append(
                f'The column "{column}" marks {marked.sum():,} values as below the limit, and they are read as they '
                "stand. Pass `below_limit='half'`, `below_limit='zero'` or `below_limit='omit'`."
            )
        if (above := _holds(table[column], _ABOVE if column in flags else ">")).any():
            notes.append(
                f'The column "{column}" marks {above.sum():,} values as above the limit. They are read as they stand.'
            )
    return censored & (layout.below_limit is not None)


def worded_rows(table: pd.DataFrame, layout: Layout) -> Mask:
    """The rows with a word such as BLQ for a value, where `below_limit=` applies and a column gives the limits."""
    if layout.below_limit is None or layout.value is None or not _present(table, _LIMITS, layout):
        return np.zeros(len(table), dtype=bool)
    own = (*replacements(layout), *(mark.strip().lower() for mark in layout.missing))
    return _holds(table[find_column(table, layout.value, "value")], BELOW_WORD, own)


def substituted(table: pd.DataFrame, values: Floats, censored: Mask, layout: Layout) -> Floats:
    """With a share of the limit in the `censored` rows. The limit is in a column such as LLOQ, or else is the value."""
    if not censored.any():
        return values
    share = SHARE_OF_LIMIT[layout.below_limit or ""]
    if layout.below_limit != "half":
        return np.where(censored, share, values)
    # A value written as <0.02 is halved already.
    is_halved = _holds(table[find_column(table, layout.value or "", "value")], r"[<≤].*\d")
    limits = np.where(is_halved, values / share, values)
    for column in _present(table, _LIMITS, layout)[:1]:
        stated = to_numbers(table, column, layout)
        limits = np.where(np.isnan(stated) | is_halved, limits, stated)
    for position in np.flatnonzero(censored & (np.isnan(limits) | (limits == 0)))[:1]:
        raise InputError(
            f"{where(table, position)} is marked as below the limit, but gives no limit to halve. "
            "Put the limit in place of the value, or in a column LLOQ."
        )
    return np.where(censored, share * limits, values)
