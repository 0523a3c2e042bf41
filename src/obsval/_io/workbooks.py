"""Spreadsheets as rows of text."""

import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from obsval._errors import InputError
from obsval._io.cells import listing
from obsval._io.delimited import LONG_HEAD_ROWS, filled, find_header, key

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


def sheet_rows(path: Path, sheet: str | None, expected: Sequence[str]) -> list[list[str]]:
    """The named sheet, or else the only one that holds data or the expected columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            wanted = [name for name in names if sheet is None or key(name) == key(sheet)]
            if sheet is not None and not wanted and sheet.isdecimal() and 1 <= int(sheet) <= len(names):
                wanted = [names[int(sheet) - 1]]
            cells = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in wanted}
    except CalamineError as error:
        raise InputError(f"{path.name} is not a readable workbook ({error}). Save it again.") from error
    if not wanted:
        raise InputError(f'{path.name} has no sheet "{sheet}". Pass `sheet=` with one of {listing(names)}.')
    sheets = {name: [list(map(_cell_text, row)) for row in rows] for name, rows in cells.items()}
    hits = {
        n: find_header(rows[:LONG_HEAD_ROWS], expected)[0]
        for n, rows in sheets.items()
        if any(map(filled, rows))
    }
    best = [name for name in hits if hits[name] == max(hits.values())]
    if not best:
        return [[]]
    if len(best) > 1:
        raise InputError(
            f"{path.name} has several sheets of data. Pass `sheet=` with one of {listing(best)}."
        )
    return sheets[best[0]]


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    # A workbook holds times as fractions of a day, which miss the second by a little.
    if isinstance(cell, datetime.datetime):
        return str(pd.Timestamp(cell).round("10ms"))
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(datetime.date.min, cell) - datetime.datetime.min
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(round(cell.total_seconds(), 2), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:05.2f}".removesuffix(".00")
    return str(cell)
