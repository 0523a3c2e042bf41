"""Rows that stand in a table but are no samples: comments, units, formats, totals and a device's settings."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from obsval._io.cells import as_text, encode, is_blank, listing, matches, where
from obsval._io.delimited import key
from obsval._model import Indices, Mask

_UNIT = re.compile(
    r"(?!#?n/a$)(?:[\[(].+[\])]|.*[a-zµμ] ?/ ?[a-zµμ].*|%.*|°.*|deg.*|.*m-3|pp[bmt]v?|bpm|mm ?hg|[hk]?pa"
    r"|[kmµμun]?g|[cm]m|m?s|sec(ond)?s?|min(ute)?s?|h|hrs?|hours?|days?|years?|hh:mm.*|yyyy.*)"
)
# The widths and types of USGS tables, a logger's kinds of sample, and ruled lines.
_FORMAT = re.compile(r"(?:\d{1,3}[sdn]|smp|avg|tot|std|:?[-=]{3,}:?)?")
_NUMERIC = re.compile(r"[-+−<>]? ?[.,]?\d")
_SUMMARY = re.compile(
    r"(grand )?totals?|sum|((geo|arith)[a-z]*\.? ?)?mean|average|avg|median|sd|st(d|d?\.? ?dev)\.?"
    r"|standard deviation|minimum|maximum|summe|gesamt|mittelwert|moyenne|promedio|gemiddelde|totale|totaal"
)
# These could be a unit's name, so they count only beside one of the above.
_STATISTIC = re.compile(r"n|num|count|min|max|sem?|%? ?cv ?(%|\(%\))?|range|iqr|q[13]|var(iance)?")
_MOST_SUMMARIES = 20


def is_nonmem(header: Iterable[str]) -> bool:
    return not {"dv", "amt", "evid", "mdv"}.isdisjoint(map(key, header))


def without_comments(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Without NONMEM's comments: rows with C or # at the start of a column C, or else of the first column.

    NONMEM's data are numbers. Where the first column holds names, C01 is a name too.
    """
    if not is_nonmem(frame.columns):
        return frame
    own = [at for at, name in enumerate(frame.columns) if key(name) == "c"]
    codes, text = encode(as_text(frame.iloc[:, own[0] if own else 0]))
    marked = matches(text, r"(?s)[Cc#].*")
    is_comment = marked[codes]
    has_names = not own and not (marked | is_blank(text) | matches(text, r"[-+]?[\d.,]+")).all()
    if has_names or is_comment.all() or not is_comment.any():
        return frame
    notes.append(
        f"{where(frame, int(is_comment.argmax()))}: rows that start with C or # are comments, as in NONMEM, "
        f"and are skipped ({is_comment.sum():,})."
    )
    return frame[~is_comment]


def without_units(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Without the rows of formats and of units below the header, and below each repeat of it."""
    body = _without_format(_without_unit_row(_without_format(frame, notes), notes), notes)
    for at in range(len(frame) - len(body)):
        is_repeat = np.ones(len(body), dtype=bool)
        for (_, cells), aside in zip(body.items(), frame.iloc[at], strict=True):
            is_repeat &= pc.equal(as_text(cells), aside).to_numpy()
        body = body[~is_repeat] if is_repeat.any() and not is_repeat.all() else body
    return body


def _without_format(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    top = [cell.lower() for cell in frame.iloc[0].tolist()]
    # 5s and 20d alone could be durations, so a number's format must be among them.
    is_format = all(map(_FORMAT.fullmatch, top)) and any(
        cell[-1:] not in "sd" or cell == "std" for cell in top
    )
    if not is_format or len(frame) < 2:
        return frame
    notes.append(
        f"{where(frame, 0)} gives the columns' formats ({listing(filter(None, top), 4)}) and is skipped."
    )
    return frame.iloc[1:]


def _without_unit_row(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Without a first row that holds no number or time, and has a unit such as mg/dL above numbers."""
    top = frame.iloc[0].tolist()
    if any(map(_NUMERIC.match, top)):
        return frame
    for index, cell in enumerate(top):
        if _UNIT.fullmatch(cell[:40].lower()) and any(map(_NUMERIC.match, frame.iloc[1:50, index])):
            units = listing(dict.fromkeys(filter(None, top)), 4)
            notes.append(f"{where(frame, 0)} gives the columns' units ({units}) and is skipped.")
            return frame.iloc[1:]
    return frame


def without_summary(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Without the closing rows that a spreadsheet's user adds, such as a total."""
    labels = pa.array(frame.iloc[:, 0])
    words: list[str] = []
    for label in labels[max(len(labels) - _MOST_SUMMARIES, 1) :].to_pylist()[::-1]:
        word = label[:40].lower().rstrip(":")
        known = _SUMMARY.fullmatch(word) or _STATISTIC.fullmatch(word)
        if not known or pc.sum(pc.equal(labels, label)).as_py() > 1:
            break
        words.append(word)
    paired = {"min", "max"} <= set(words)
    while words and words[-1] in ("min", "max") and not paired:
        words.pop()
    if not (paired or any(map(_SUMMARY.fullmatch, words))):
        return frame
    closing = listing(labels[-len(words) :].to_pylist())
    notes.append(f"{where(frame, -len(words))}: the closing summary ({closing}) is skipped.")
    return frame.iloc[: -len(words)]


def find_settings(series: Indices, untimed: Mask) -> Mask:
    """The rows without a time above a series' first sample, where a device lists its alarm levels."""
    settings = np.zeros(len(series), dtype=bool)
    if not untimed.any():
        return settings
    owners, firsts = np.unique(series[~untimed], return_index=True)
    begins = np.zeros(series.max() + 2, dtype=int)
    begins[owners] = np.flatnonzero(~untimed)[firsts]
    rows = np.flatnonzero(untimed)
    settings[rows] = rows < begins[series[rows]]
    return settings
