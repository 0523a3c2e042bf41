"""The rows that `where=` keeps."""

import operator
import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from attrs import evolve

from obsval._errors import InputError
from obsval._io.calendar import offsets_at
from obsval._io.cells import as_text, encode, listing, locator, parse_cells, parse_numbers
from obsval._io.stamps import parse_stamps
from obsval._io.tables import find_column, has_column
from obsval._model import Mask
from obsval._options.reading import Layout, ReadOptions

_CONDITION = re.compile(r"(.+?)\s*(!=|>=|<=|==?|>|<)\s*(.*)", re.DOTALL)
_ORDERS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


class NoRowLeft(InputError):
    """The conditions hold in no row."""


class Condition(NamedTuple):
    column: str
    sign: str
    value: str
    text: str


def parse_conditions(layout: Layout) -> list[Condition]:
    conditions = []
    for text in filter(None, layout.where):  # an empty one lifts those of a saved protocol
        match = _CONDITION.fullmatch(text.strip())
        if match is None:
            raise InputError(
                f'"{text}" is not a condition. Write `where=` like DVID=cp, stage=N2,N3, kind!=InBed or Validity>0.'
            )
        conditions.append(Condition(match[1], match[2], match[3], text))
    return conditions


def with_known_conditions(
    table: pd.DataFrame, options: ReadOptions, typed: Layout | None, notes: list[str]
) -> ReadOptions:
    """New units need not have the columns by which the pilot's rows were chosen."""
    if typed is None or typed.where:
        return options
    unknown = [one.text for one in parse_conditions(options) if not has_column(table, one.column)]
    notes += [
        f"The pilot's `where={text!r}` is not applied, since there is no such column." for text in unknown
    ]
    return evolve(options, where=[text for text in options.where if text not in unknown])


def chosen_rows(table: pd.DataFrame, layout: Layout, notes: list[str]) -> Mask:
    """The rows in which every condition holds."""
    keep = np.ones(len(table), dtype=bool)
    for condition in parse_conditions(layout):
        column = find_column(table, condition.column, "where")
        if condition.sign in _ORDERS:
            keep &= _in_order(table, column, condition, layout)
        else:
            keep &= _is_among(table, column, condition, layout, notes) != (condition.sign == "!=")
        if not keep.any():
            held = listing(encode(as_text(table[column]))[1][:1000].to_pylist())
            raise NoRowLeft(
                f'No row is left after `where={condition.text!r}`. The column "{column}" holds {held}.'
            )
    return keep


def _is_among(
    table: pd.DataFrame, column: str, condition: Condition, layout: Layout, notes: list[str]
) -> Mask:
    """Text is compared without regard to case. 1.0 is 1, unless the column also holds the text as given."""
    codes, text = encode(as_text(table[column]))
    labels = np.array([_plain(label) for label in text.to_pylist()], dtype=object)
    numbers = parse_numbers(text, layout.decimal or "point")
    if layout.decimal is None and table.attrs.get("separator") == ";":
        numbers = np.where(np.isnan(numbers), parse_numbers(text, "comma"), numbers)
    is_name = np.array([re.match(r"0\d", label) is not None for label in labels])  # 007 is not 7
    whole = _plain(condition.value)
    found = np.zeros(len(labels), dtype=bool)
    for value in [whole] if whole in labels else [part.strip() for part in whole.split(",")]:
        hit = labels == value
        hit = hit if hit.any() else labels == value.strip("\"'")
        if not re.match(r"0\d", value):
            hit |= (numbers == parse_numbers(pa.array([value]), "point")[0]) & ~is_name
        if not hit.any():
            notes.append(
                f'`where=`: the column "{column}" never holds "{value}". It holds {listing(text[:1000].to_pylist())}.'
            )
        found |= hit
    wanted = {_letters(label) for label in labels[found & np.isnan(numbers)]} - {""}
    if close := [label for label in labels[~found] if _letters(label) in wanted]:
        notes.append(
            f"`where={condition.text!r}` does not match {listing(close, 4)}. If it should, list those too."
        )
    return found[codes]


def _plain(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold()


def _letters(label: str) -> str:
    return re.sub(r"[\W_]", "", label)


def _in_order(table: pd.DataFrame, column: str, condition: Condition, layout: Layout) -> Mask:
    """Numbers, or times by the local clock. An empty cell is neither above nor below."""
    spelling = Layout(
        decimal=layout.decimal, date_order=layout.date_order, missing=layout.missing, replace=layout.replace
    )
    separator = table.attrs.get("separator", "")
    locate = locator(table, column)
    said = f"`where={condition.text!r}`"
    bound = parse_stamps(
        pd.Series([condition.value]), Layout(date_order=layout.date_order), "", lambda _: said
    )
    if np.isnan(bound.time[0]):
        raise InputError(f"{said} needs a number or a time after {condition.sign}.")
    if bound.kind == "number" and bound.unit_seconds is None:
        codes, _, values, words = parse_cells(table[column], spelling, separator, locate)
        if not words.any():
            return _ORDERS[condition.sign](values, bound.time[0])[codes]
    cells = parse_stamps(table[column], spelling, separator, locate)
    if (cells.kind, cells.unit_seconds) != (bound.kind, bound.unit_seconds):
        raise InputError(
            f'{said} compares "{column}" with another kind of value. Write it as the column does.'
        )
    if bound.offset is not None or cells.offset is None:
        return _ORDERS[condition.sign](cells.time, bound.time[0])
    offset = cells.offset if layout.timezone is None else offsets_at(cells.time, layout.timezone)
    return _ORDERS[condition.sign](cells.time + offset, bound.time[0])
