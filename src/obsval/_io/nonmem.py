"""NONMEM's layout: comments, doses and resets among the rows of readings."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from obsval._io.cells import as_text, encode, parse_numbers
from obsval._io.conditions import parse_conditions
from obsval._io.delimited import key
from obsval._io.tables import find_column, has_column
from obsval._model import Floats, Indices, Mask
from obsval._options.reading import Layout

MARKS = ("EVID", "MDV")
EVENT_COLUMNS = (*MARKS, "AMT")


def _amounts(table: pd.DataFrame, name: str) -> Floats:
    """A column's numbers, with 0 for any other cell and where there is no such column."""
    if not has_column(table, name):
        return np.zeros(len(table))
    codes, text = encode(as_text(table[find_column(table, name)]))
    return np.nan_to_num(np.fmin(parse_numbers(text, "point"), parse_numbers(text, "comma")))[codes]


def _free(table: pd.DataFrame, layout: Layout, names: Iterable[str]) -> list[str]:
    """Those of the columns that are there, unless the user reads them or chooses rows by them."""
    taken = {key(name) for name in (layout.value, *(one.column for one in parse_conditions(layout)))}
    return [name for name in names if has_column(table, name) and key(name) not in taken]


def has_marks(table: pd.DataFrame) -> bool:
    return any(has_column(table, name) for name in MARKS)


def other_events(table: pd.DataFrame, layout: Layout, censored: Mask, notes: list[str]) -> Mask:
    """The rows that are no readings. MDV does not count in those that are `censored`, since it often marks them."""
    is_other = np.zeros(len(table), dtype=bool)
    if has_marks(table):
        names = _free(table, layout, MARKS)
        if "MDV" in names:
            is_other |= (_amounts(table, "MDV") != 0) & ~(censored & (_amounts(table, "AMT") <= 0))
        if "EVID" in names:
            is_other |= _amounts(table, "EVID") != 0
        rule = f"{' or '.join(names)} is not 0"
    elif _free(table, layout, ["AMT"]):
        is_other = _amounts(table, "AMT") > 0
        is_other &= not is_other.all()  # An amount on every row describes the subject.
        rule = "AMT is above 0"
    if is_other.any():
        notes.append(
            f"Rows whose {rule} are no readings, as in NONMEM. "
            f"That applies to {is_other.sum():,} of the {len(table):,} rows."
        )
    return is_other


def has_resets(table: pd.DataFrame) -> bool:
    return has_column(table, "EVID") and bool(np.isin(_amounts(table, "EVID"), (3, 4)).any())


def occasions(table: pd.DataFrame, series: Indices) -> Indices:
    """Each row's occasion in its series, from 0. The next begins at an EVID of 3 or 4 between readings."""
    events = _amounts(table, "EVID")
    readings = pd.Series(events == 0).groupby(series).cumsum()
    resets = np.flatnonzero(np.isin(events, (3, 4)))
    before = readings.iloc[resets]
    begins = np.zeros(len(table), dtype=np.int32)
    follows_readings = before > before.groupby(series[resets]).shift(fill_value=0)
    begins[resets] = follows_readings & (before < readings.groupby(series).transform("max").iloc[resets])
    return pd.Series(begins).groupby(series).cumsum().to_numpy()


def first_doses(table: pd.DataFrame, times: Floats, series: Indices, occasion: Indices) -> pd.Series:
    """The time of the first dose, or else of the reset, by series and occasion. It is 0 where there is neither."""
    events = _amounts(table, "EVID")
    doses, resets = (
        pd.Series(np.where(np.isin(events, kinds), times, np.nan)).groupby([series, occasion]).first()
        for kinds in ((1, 4), (3,))
    )
    return doses.fillna(resets).fillna(0)
