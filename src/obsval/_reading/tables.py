"""The one place that opens a table: CSV and its relatives, Excel, Parquet or a DataFrame."""

import csv
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from obsval._errors import InputError
from obsval._reading.asides import without_summary, without_units
from obsval._reading.cells import FILE_STRIDE, listing, to_numbers
from obsval._reading.delimited import (
    HEAD_ROWS,
    find_header,
    key,
    load_text,
    read_delimited,
    sniff,
)
from obsval._reading.frames import as_pandas
from obsval._reading.limits import MAX_BYTES, MAX_ROWS, check_limit
from obsval._reading.workbooks import WORKBOOKS, sheet_rows

__all__ = ["find_column", "read_table", "to_numbers"]

_PARQUET = (".parquet", ".pq")
FOLDER_TABLES = (".csv", ".tsv", *WORKBOOKS, *_PARQUET)


class NoRows(InputError):
    """A table without data."""


def read_table(
    source: Any,
    *,
    expected: Sequence[str] = (),
    sheet: str | None = None,
    only: Sequence[str] | None = None,
    notes: list[str] | None = None,
) -> pd.DataFrame:
    """The table, indexed by row number, without title rows, empty rows and repeats of the header.

    Cells of text files and workbooks are text ("" where empty); see `to_numbers`. The `expected` names help
    to find the header. With `only`, other columns are not loaded, provided that the expected ones are there.
    """

    titles: list[str] = []
    notes = [] if notes is None else notes

    def choose(header: list[str]) -> list[int]:
        titles.extend(filter(None, header))
        present = set(map(key, header))
        found = all(key(name) in present or set(map(key, name.split(","))) <= present for name in expected)
        wanted = {key(part) for name in only or () for part in (name, *name.split(","))}
        return [i for i, name in enumerate(header) if only is None or not found or key(name) in wanted]

    if isinstance(source := as_pandas(source), pd.DataFrame):
        return _titled(frame := _from_frame(source, "The table"), list(frame.columns))
    path = existing_file(source)
    if sheet is not None and path.suffix.lower() not in WORKBOOKS:
        raise InputError(f"`sheet=` applies to Excel files, and {path.name} is not one. Leave it out.")
    with opening(path):
        if path.suffix.lower() in _PARQUET:
            return _titled(_from_parquet(path, choose), titles)
        if path.suffix.lower() in WORKBOOKS:
            rows, separator = sheet_rows(path, sheet, expected), ""
            top = find_header(rows[:HEAD_ROWS], expected)[1]
            chosen = choose(rows[top])
            header = [rows[top][index].strip() for index in chosen]
            columns = [pa.chunked_array([[row[i] for row in rows[top + 1 :]]], pa.string()) for i in chosen]
            numbers: Any = np.arange(top + 2, len(rows) + 1)
        else:
            header, columns, numbers, separator = read_delimited(path, expected, choose, notes)
    frame = _from_text(header, columns, numbers, path.name, separator)
    return _titled(without_summary(without_units(frame, notes), notes), titles)


def has_header(path: Path, expected: Sequence[str]) -> bool:
    """Whether a text file is a table with these columns."""
    try:
        with opening(existing_file(path)):
            return find_header(sniff(load_text(path), expected)[1], expected)[0] >= len(expected)
    except InputError:
        return False


def _titled(frame: pd.DataFrame, titles: list[str]) -> pd.DataFrame:
    """With the names of all the file's columns, loaded or not, for messages."""
    frame.attrs["header"] = tuple(titles[:40])
    return frame


def existing_file(source: Any) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected the name of a file or a DataFrame, not {type(source).__name__}.")
    path = Path(source)
    with opening(path):
        if not path.is_file():
            problem = "is not a file" if path.exists() else "does not exist"
            raise InputError(f"{path} {problem}. Check the name and the folder.")
        check_limit(path.stat().st_size, MAX_BYTES, f"bytes in {path.name}", "Keep only the columns in use.")
    return path


@contextmanager
def opening(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the file.") from error
    except (pa.ArrowInvalid, csv.Error) as error:
        raise InputError(f"{path.name} is not a readable table ({error}). Check its format.") from error


def _from_text(
    header: list[str], columns: list[pa.ChunkedArray], numbers: Any, name: str, separator: str
) -> pd.DataFrame:
    columns = [pc.utf8_trim_whitespace(column) for column in columns]
    blank, repeat = np.ones((2, len(numbers)), dtype=bool)
    kept = []
    for title, column in zip(header, columns, strict=True):
        empty = pc.equal(column, "").to_numpy()
        blank &= empty
        if repeat.any():
            repeat &= pc.equal(column, title).to_numpy()
        if title or not empty.all():
            kept.append((title, column))
    frame = pd.DataFrame(
        {index: pd.arrays.ArrowExtensionArray(column) for index, (_, column) in enumerate(kept)},
        index=numbers,
    )
    frame.columns = [title for title, _ in kept]
    return _named(frame[~(blank | repeat)] if (blank | repeat).any() else frame, name, separator)


def _named(frame: pd.DataFrame, name: str, separator: str = "") -> pd.DataFrame:
    if frame.empty:
        raise NoRows(f"{name} has no rows of data. Give a table with a header and rows below it.")
    frame.attrs = {"files": (name,), "separator": separator}
    return frame


def _from_frame(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    check_limit(len(frame), MAX_ROWS, "rows", "Keep fewer units, or thin the samples.")
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(allow_duplicates=True, drop=set(frame.index.names) <= set(frame.columns))
    frame = frame.set_axis([str(column).strip() for column in frame.columns], axis=1)
    return _named(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), name)


def _from_parquet(path: Path, choose: Callable[[list[str]], list[int]]) -> pd.DataFrame:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        check_limit(file.metadata.num_rows, MAX_ROWS, f"rows in {path.name}", "Keep fewer units.")
        names = file.schema_arrow.names
        return _from_frame(file.read([names[index] for index in choose(names)]).to_pandas(), path.name)


def has_column(frame: pd.DataFrame, name: str) -> bool:
    return key(name) in map(key, frame.columns)


def find_column(frame: pd.DataFrame, name: str, option: str | None = None) -> str:
    """The column of that name, whatever its letter case and spaces. `option` is the one that named it."""
    names = list(frame.columns)
    matches = [c for c in names if c == name] or [c for c in names if key(c) == key(name)]
    file = frame.attrs.get("files", ("The table",))[0]
    if len(matches) > 1:
        raise InputError(f'{file} has {len(matches)} columns named "{name}". Rename all but one.')
    if not matches:
        fix = f"Pass one of them to `{option}=`." if option else "Add or rename one."
        raise InputError(f'{file} has no column "{name}". Its columns are {listing(names, 30)}. {fix}')
    return matches[0]


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Tables with the same columns as one, whose index tells both the file and the row."""
    if len({tuple(map(str, frame.dtypes)) for frame in frames}) > 1:
        frames = [frame.astype("string") for frame in frames]
    whole = pd.concat(frames)
    whole.index = whole.index + np.repeat(np.arange(len(frames)), list(map(len, frames))) * FILE_STRIDE
    whole.attrs = frames[0].attrs | {"files": tuple(frame.attrs["files"][0] for frame in frames)}
    return whole
