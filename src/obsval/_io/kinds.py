"""A column that splits a unit's samples into different series, such as specimens, devices or endpoints.

A column with up to 30 labels does so if it has a standard name for what was measured, such as DVID, and changes within a
unit. It also does if its labels take turns, and either its header speaks of a device or the values jump three times as
far between labels as within one; or if one label keeps its own step, of under three hours, while others come between.
A sensor that replaces another splits nothing. In a folder, the first 20 files are checked.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from obsval._io.cells import FILE_STRIDE, as_text, encode, is_blank, listing
from obsval._io.censoring import CENSORING_COLUMNS
from obsval._io.conditions import parse_conditions
from obsval._io.delimited import key
from obsval._io.series import Series, fact_names
from obsval._io.source import HOUR, Source
from obsval._io.tables import titles_of
from obsval._model import Floats, Indices, Records
from obsval._options.reading import Layout

_MOST_KINDS = 30
_MOST_FILES = 20  # of a folder, since each is read again
_HEAD = 2000
_LEAST_RETURNS = 4
# The standard names of NONMEM, Monolix and CDISC for what was measured, and in what.
_MEASURAND = re.compile(
    r"dvid|cmt|ytype|(pc|pp|lb|vs)(spec|test|testcd)|param(cd|eter)?|specimen|matrix|analyte|endpoint"
)
_DEVICE = re.compile(r".*(device|sensor|transmitter|serial|source|instrument|logger).*")
_OF_TIME = re.compile(r".*(time|tpt|hour|minute|day|date|visit).*|ta[df]d?")


class Kinds(NamedTuple):
    """A column, and some of what it holds."""

    column: str
    labels: list[str]

    def advice(self, layout: Layout) -> str:
        units = self.column if layout.unit is None else f"{layout.unit},{self.column}"
        return (
            f"one kind with `where={self.column + '=' + self.labels[0]!r}`, "
            f"or make each a unit with `unit={units!r}`."
        )


def _columns_of_kinds(
    series: Series, rows: Indices, layout: Layout
) -> Iterator[tuple[str, Indices, list[str]]]:
    """Each column with few labels, in one file's `rows`: its name, their indices (-1 if empty), and the labels."""
    files, numbers = np.divmod(series.table.index.to_numpy()[rows], FILE_STRIDE)
    whole = series.reload(int(files[0]))
    at = whole.index.get_indexer(numbers)
    used = _columns_named(whole, [layout.value, layout.time, layout.unit])
    for column, cells in whole.items():
        if not column or column in used or (at < 0).any() or not pd.api.types.is_scalar(cells.iloc[0]):
            continue
        if len(encode(as_text(cells.iloc[:_HEAD]))[1]) > _MOST_KINDS:
            continue
        codes, text = encode(as_text(cells))
        if 1 < len(text) <= min(_MOST_KINDS, len(whole) / 2):
            yield str(column), np.where(is_blank(text)[codes], -1, codes)[at], text.to_pylist()


def _columns_named(table: pd.DataFrame, names: list[str | None]) -> set[str]:
    parts = {key(part) for name in names if name for part in (name, *name.split(","))}
    titles = enumerate(titles_of(table), 1)
    return {title for place, title in titles if key(title) in parts or str(place) in parts}


def telling_column(series: Series, pairs: Indices, layout: Layout) -> Kinds | None:
    """The column that differs in the most pairs of rows, shape (pairs, 2), if it does in over half of them."""
    files = series.table.index.to_numpy()[pairs] // FILE_STRIDE
    if files[0, 0] != files[0, 1]:
        return None
    pairs = pairs[(files == files[0, 0]).all(axis=1)]
    found = []
    for column, codes, labels in _columns_of_kinds(series, pairs.ravel(), layout):
        both = codes.reshape(-1, 2)
        differs = both[:, 0] != both[:, 1]
        is_standard = bool(_MEASURAND.fullmatch(key(column)))
        if differs.mean() > (0 if is_standard else 0.5):
            shown = [labels[code] if code >= 0 else "" for code in both[differs.argmax()]]
            found.append(((is_standard, differs.mean(), -len(labels)), Kinds(column, shown)))
    return max(found, key=lambda one: one[0])[1] if found else None


def mixture_warnings(series: Series, source: Source, layout: Layout) -> list[str]:
    """A warning that names the first column by which a unit's samples are several series."""
    table = series.table
    chosen = [condition.column for condition in parse_conditions(layout) if condition.sign in ("=", "==")]
    settled: list[str | None] = [layout.place_columns, *layout.alongside]
    settled += [layout.value, layout.time, layout.unit, layout.place, *fact_names(layout), *CENSORING_COLUMNS]
    others = set(filter(None, titles_of(table))) - _columns_named(table, [*settled, *chosen])
    others = {name for name in others if not _OF_TIME.fullmatch(key(name))}
    if not others:
        return []
    seen = source.records.take(~np.isnan(source.records.value))
    files = table.index.to_numpy()[seen.row] // FILE_STRIDE
    for file in pd.unique(files)[:_MOST_FILES]:
        records = seen.take(files == file)
        for column, codes, labels in _columns_of_kinds(series, records.row, layout):
            known = records.take(codes >= 0)
            kinds = codes[codes >= 0]
            if column in others and _splits(column, known, kinds, source.kind != "number"):
                found = Kinds(column, [labels[code] for code in pd.Series(kinds).value_counts().index])
                return [
                    f'The column "{column}" splits a unit\'s samples ({listing(found.labels, 4)}), and they are read '
                    f"as one series. If they are different ones, keep {found.advice(layout)}"
                ]
    return []


def _splits(column: str, records: Records, kinds: Indices, in_seconds: bool) -> bool:
    """Whether the kinds are series that run side by side, and are no labels on one series, as the weather is."""
    switches = records.continues & (kinds[1:] != kinds[:-1])
    if not switches.any() or _MEASURAND.fullmatch(key(column)):
        return bool(switches.any())
    # Pairs of successive samples of one unit and kind. In a return, another kind comes between them.
    order = np.lexsort((kinds, records.unit))
    is_pair = (np.diff(records.unit[order]) == 0) & (np.diff(kinds[order]) == 0)
    earlier = order[:-1][is_pair]
    later = order[1:][is_pair]
    is_return = later - earlier > 1
    if is_return.sum() < _LEAST_RETURNS:
        return False
    if _DEVICE.fullmatch(key(column)):
        return True
    intervals = np.diff(records.time)[records.continues]
    is_one_clock = _share_near(intervals, float(np.median(intervals))) > 0.9
    if is_one_clock and switches.sum() < 0.9 * records.continues.sum():
        return False
    # The values jump between kinds, and are smooth within each. Two standard errors allow for short records.
    within = np.abs(records.value[later] - records.value[earlier])
    usual = max(within.mean() + 2 * within.std() / np.sqrt(within.size), np.median(within[is_return]))
    if np.abs(np.diff(records.value))[switches].mean() > 3 * usual:
        return True
    # Or the most frequent kind keeps its own step while others come between. Morning and evening do so too, but slowly.
    is_main = kinds[later] == np.bincount(kinds).argmax()
    if not in_seconds or is_one_clock or (is_main & is_return).sum() < _LEAST_RETURNS:
        return False
    steps = (records.time[later] - records.time[earlier])[is_main]
    step = float(np.median(steps))
    return bool(step < 3 * HOUR and _share_near(steps[is_return[is_main]], step) > 0.8)


def _share_near(intervals: Floats, step: float) -> float:
    return float(np.mean(np.abs(intervals - step) <= step / 10))
