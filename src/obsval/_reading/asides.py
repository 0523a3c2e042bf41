"""Rows that stand in a table but are no samples: units, totals, a device's settings and its events."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from obsval._model import Indices, Mask
from obsval._reading.cells import listing, where

_UNIT = re.compile(
    r"(?!#?n/a$)(?:[\[(].+[\])]|.*[a-zµμ] ?/ ?[a-zµμ].*|%.*|°.*|deg.*|.*m-3|pp[bmt]v?|bpm|mm ?hg|[hk]?pa"
    r"|[kmµμun]?g|[cm]m|m?s|sec(ond)?s?|min(ute)?s?|h|hrs?|hours?|days?|years?|hh:mm.*|yyyy.*)"
)
_NUMERIC = re.compile(r"[-+−<>]? ?[.,]?\d")
_SUMMARY = re.compile(
    r"(grand )?totals?|sum|((geo|arith)[a-z]*\.? ?)?mean|average|avg|median|sd|st(d|d?\.? ?dev)\.?"
    r"|standard deviation|minimum|maximum|summe|gesamt|mittelwert|moyenne|promedio|gemiddelde|totale|totaal"
)
# These could be a unit's name, so they count only beside one of the above.
_STATISTIC = re.compile(r"n|num|count|min|max|sem?|%? ?cv ?(%|\(%\))?|range|iqr|q[13]|var(iance)?")
_MOST_SUMMARIES = 20


def without_units(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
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
