"""The one place that opens a table: CSV and its relatives, Excel, Parquet, a statistical file or a DataFrame."""

import csv
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from obsval._errors import InputError
from obsval._io.asides import is_nonmem, without_comments, without_summary, without_units
from obsval._io.cells import FILE_STRIDE, listing, to_numbers
from obsval._io.delimited import (
    HEAD_ROWS,
    LONG_HEAD_ROWS,
    Placement,
    filled,
    find_header,
    key,
    load_text,
    named,
    positions,
    read_delimited,
    sniff,
    without_lines,
)
from obsval._io.frames import as_pandas
from obsval._io.limits import MAX_BYTES, MAX_ROWS, check_limit
from obsval._io.sections import LOOKAHEAD, begins_table, second_table_warning
from obsval._io.statistical import STATISTICAL, read_statistical
from obsval._io.workbooks import WORKBOOKS, sheet_rows
from obsval._model.names import lengthened

__all__ = ["find_column", "read_table", "to_numbers"]

_ANYWHERE = Placement()
_MOST_LISTED = 100
_PARQUET = (".parquet", ".pq")
FOLDER_TABLES = (".csv", ".tsv", *WORKBOOKS, *_PARQUET)


class NoRows(InputError):
    """A table without data."""


class NoColumn(InputError):
    """A name that none of these headers has."""

    def __init__(self, message: str, name: str = "", headers: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.name = name
        self.headers = headers


def read_table(
    source: Any,
    *,
    expected: Sequence[str] = (),
    sheet: str | None = None,
    only: Sequence[str] | None = None,
    notes: list[str] | None = None,
    place: Placement = _ANYWHERE,
) -> pd.DataFrame:
    """The table, indexed by row number, without title rows, empty rows and repeats of the header.

    Cells of text files and workbooks are text ("" where empty); see `to_numbers`. The `expected` names help
    to find the header. With `only`, other columns are not loaded, provided that the expected ones are there.
    """

    titles: list[str] = []
    notes = [] if notes is None else notes

    def choose(header: list[str]) -> list[int]:
        titles.extend(header)
        numbers = [str(index + 1) for index in range(len(header))]
        present = {*map(key, header), *numbers}
        found = all(key(name) in present or set(map(key, name.split(","))) <= present for name in expected)
        wanted = {key(part) for name in only or () for part in (name, *name.split(","))}
        if is_nonmem(header):
            wanted |= {"1", "c"}  # These columns mark the comments.
        return [
            index
            for index, name in enumerate(header)
            if only is None or not found or key(name) in wanted or numbers[index] in wanted
        ]

    source = as_pandas(source)
    path = None if isinstance(source, pd.DataFrame) else existing_file(source)
    suffix = "" if path is None else path.suffix.lower()
    if (path is None or suffix in (*_PARQUET, *STATISTICAL)) and (place.skip or not place.has_header):
        raise InputError("`skip=` and `no_header=True` apply to text files and workbooks. Leave them out.")
    if path is None:
        frame = _from_frame(source, "The table")
        return _titled(without_comments(frame, notes), list(frame.columns))
    if sheet is not None and suffix not in WORKBOOKS:
        raise InputError(f"`sheet=` applies to Excel files, and {path.name} is not one. Leave it out.")
    with opening(path):
        if suffix in _PARQUET:
            return _titled(without_comments(_from_parquet(path, choose), notes), titles)
        if suffix in STATISTICAL:
            frame = _from_frame(read_statistical(path), path.name)
            return _titled(without_comments(frame, notes), list(frame.columns))
        if suffix in WORKBOOKS:
            rows = sheet_rows(path, sheet, expected)
            separator = ""
            header, columns, numbers = _from_rows(rows, path.name, expected, choose, notes, place)
        else:
            header, columns, numbers, separator = read_delimited(path, expected, choose, notes, place)
    frame = _from_text(header, columns, numbers, path.name, separator, place.has_header)
    frame.attrs["top"] = int(numbers[0])
    return _titled(without_comments(without_summary(without_units(frame, notes), notes), notes), titles)


def _from_rows(
    rows: list[list[str]],
    name: str,
    expected: Sequence[str],
    choose: Callable[[list[str]], list[int]],
    notes: list[str],
    place: Placement,
) -> tuple[list[str], list[pa.ChunkedArray], Any]:
    """The names and cells of a sheet's chosen columns, and each row's number."""
    rows = rows[place.skip :] or [[]]
    top = find_header(rows[:LONG_HEAD_ROWS], expected)[1] if place.has_header else -1
    header = [cell.strip() for cell in rows[top]] if place.has_header else positions(rows)
    body = rows[top + 1 :]
    first = place.skip + top + 2
    for at in (at for at in range(2, len(body)) if not filled(body[at - 1]) and filled(body[at])):
        if begins_table(header, body[: min(at, HEAD_ROWS)], body[at : at + LOOKAHEAD]):
            notes.append(second_table_warning(name, first + at))
            body = body[:at]
            break
    chosen = choose(header)
    columns = [pa.chunked_array([[row[index] for row in body]], pa.string()) for index in chosen]
    return [header[index] for index in chosen], columns, first + np.arange(len(body))


def has_header(path: Path, expected: Sequence[str], skip: int = 0) -> bool:
    """Whether a text file is a table with these columns."""
    try:
        with opening(existing_file(path)):
            rows = sniff(without_lines(load_text(path), skip), expected)[1]
    except InputError:
        return False
    header, *below = [row for row in rows[find_header(rows, expected)[1] :] if filled(row)] or [[]]
    # A description of the data may list the columns too, but has no rows of numbers below them.
    cells = (cell.strip() for row in below[:5] if len(row) > len(header) / 2 for cell in row)
    if below and not any(re.match(r"[-+]?\d", cell) for cell in cells):
        return False
    present = set(map(key, header))
    return all(key(name) in present or set(map(key, name.split(","))) <= present for name in named(expected))


def _titled(frame: pd.DataFrame, titles: list[str]) -> pd.DataFrame:
    """With the names of all the file's columns, loaded or not: as one text, since pandas copies `attrs` often."""
    frame.attrs["header"] = "\0".join(titles)
    return frame


def titles_of(frame: pd.DataFrame) -> list[str]:
    return frame.attrs.get("header", "").split("\0")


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
    header: list[str],
    columns: list[pa.ChunkedArray],
    numbers: Any,
    name: str,
    separator: str,
    is_titled: bool,
) -> pd.DataFrame:
    columns = [pc.utf8_trim_whitespace(column) for column in columns]
    blank, repeat = np.ones((2, len(numbers)), dtype=bool)
    repeat &= is_titled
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


def _matching(frame: pd.DataFrame, name: str) -> list[str]:
    names = list(frame.columns)
    found = [c for c in names if c == name] or [c for c in names if key(c) == key(name)]
    found = found or [c for c in names[:1] if key(c) == "#" + key(name)]  # as in the header #ID,TIME,DV
    if not found and re.fullmatch(r" *[1-9][0-9]{0,5} *", name):
        return [c for c in names if [c] == titles_of(frame)[int(name) - 1 : int(name)]]
    return found


def has_column(frame: pd.DataFrame, name: str) -> bool:
    return bool(_matching(frame, name))


def find_column(frame: pd.DataFrame, name: str, option: str | None = None) -> str:
    """The column of that name, whatever its letter case and spaces, or else at that position.

    `option` is the one that named it.
    """
    matches = _matching(frame, name)
    file = frame.attrs.get("files", ("The table",))[0]
    if len(matches) > 1:
        raise InputError(f'{file} has {len(matches)} columns named "{matches[0]}". Rename all but one.')
    if not matches:
        fix = f"Pass one of them to `{option}=`." if option else "Add or rename one."
        names = [title for title in titles_of(frame) if title] or list(frame.columns)
        raise NoColumn(
            f'{file} has no column "{name}". Its columns are {offered(name, names)}. {fix}', name, names
        )
    return matches[0]


def is_named(frame: pd.DataFrame, name: str) -> bool:
    """Whether the user must mean a column of this table, if only by a name that `by_full_names` has yet to complete."""
    return has_column(frame, name) or bool(lengthened(name, titles_of(frame)))


def find_columns(frame: pd.DataFrame, names: str, option: str) -> list[str]:
    """One column, or several with commas between them. A name that matches whole is not split."""
    return [
        find_column(frame, part, option)
        for part in ([names] if has_column(frame, names) else names.split(","))
    ]


def offered(name: str, names: list[str]) -> str:
    """All the names, or of very many those nearest to one that is not among them."""
    if len(names) <= _MOST_LISTED:
        return listing(names, _MOST_LISTED)
    by_key = {key(one): one for one in names}
    close = [by_key[one] for one in get_close_matches(key(name), by_key, 10, cutoff=0)]
    return f"{len(names):,}, of which the nearest are {listing(close)}"


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Tables with the same columns as one, whose index tells both the file and the row."""
    if len({tuple(map(str, frame.dtypes)) for frame in frames}) > 1:
        frames = [frame.astype("string") for frame in frames]
    whole = pd.concat(frames)
    whole.index = whole.index + np.repeat(np.arange(len(frames)), list(map(len, frames))) * FILE_STRIDE
    whole.attrs = frames[0].attrs | {"files": tuple(frame.attrs["files"][0] for frame in frames)}
    return whole
