"""Text tables: finding the separator and the header, and splitting the rest into columns of text."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bs4.dammit import UnicodeDammit
from pyarrow import csv as arrow_csv

from obsval._errors import InputError
from obsval._model import Indices
from obsval._notation.numbers import NUMBER
from obsval._reading.limits import MAX_ROWS, check_limit

Rows = Sequence[Sequence[str]]

HEAD_ROWS = 60
_HEAD_BYTES = 1 << 21
_BLOCK = 1 << 24
# Commas come after these two, since they also stand inside numbers.
_SEPARATORS = "\t;,| "


def key(name: object) -> str:
    """A column's name without case, spaces or underscores."""
    return re.sub(r"[\s_\ufeff]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_comment(row: Sequence[str], width: int) -> bool:
    """Whether a row's leading # starts a remark, and is no header `#` or name such as `#12`."""
    if not row or not row[0].startswith("#"):
        return False
    return len(row) != width if row[0] == "#" else filled(row) == 1 or not re.fullmatch(r"#[\w-]+", row[0])


def find_header(rows: Rows, expected: Sequence[str]) -> tuple[int, int]:
    """How many expected names the header holds, and its index. Titles above it fill fewer cells."""
    wanted = {key(part) for name in expected for part in (name, *name.split(","))} - {""}
    hits = []
    for row in rows if wanted else ():
        hits.append(len(wanted.intersection(map(key, row))))
        if hits[-1] >= sum(len(name.split(",")) for name in expected):
            break
    if max(hits, default=0):
        return max(hits), hits.index(max(hits))
    width = next((len(row) for row in reversed(rows) if filled(row)), 0)
    counts = [0 if _is_comment(row, width) else filled(row) for row in rows]
    usual = float(np.median([count for count in counts if count][-20:] or [0]))
    # The header of a wide table may leave its first cell empty.
    needed = [usual - (usual > 2 and bool(row) and not row[0].strip()) for row in rows]
    return 0, next((index for index, count in enumerate(counts) if count and count >= needed[index]), 0)


def load_text(path: Path) -> bytes:
    """The file as UTF-8."""
    if path.stat().st_size > MAX_ROWS:
        with path.open("rb") as stream:
            lines = sum(block.count(b"\n") for block in iter(lambda: stream.read(_BLOCK), b""))
        check_limit(lines - 1, MAX_ROWS, f"rows in {path.name}", "Keep fewer units, or thin the samples.")
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path.name} is not a text table. Save it as CSV (UTF-8), Excel or Parquet.")
    return text.rstrip("\x1a").encode()


def split_rows(text: str, separator: str, limit: int | None = None) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return list(islice(reader, limit))


def sniff(data: bytes, expected: Sequence[str]) -> tuple[str, list[list[str]]]:
    """The separator, and the first rows as it splits them."""
    head = data[:_HEAD_BYTES].decode(errors="ignore")
    head = "".join(islice(io.StringIO(head, newline=""), 2 * HEAD_ROWS))
    options = []
    for separator in (mark for mark in _SEPARATORS if mark in head or mark == ","):
        try:
            rows = split_rows(head, separator, HEAD_ROWS)
        except csv.Error:
            continue  # A long row is one huge cell to the wrong separator.
        hits, header = find_header(rows, expected)
        if hits >= max(len(expected), 2):
            return separator, rows
        widths = [len(row) for row in rows[header:] if filled(row)] or [0]
        alike = widths.count(widths[0]) / len(widths)
        split = widths[0] > 1 and (separator != " " or _is_spaced(rows[header:]))
        options.append(((hits, split, alike > 0.8, len(widths) > len(rows) / 2), separator, rows))
    if not options:
        raise csv.Error("a cell is too long, or a quote is not closed")
    return max(options, key=lambda option: option[0])[1:]


def _is_spaced(rows: Rows) -> bool:
    """Whether spaces separate the columns, and do not merely stand inside names or dates."""
    return any(re.fullmatch(NUMBER, cell) for row in rows[-3:] for cell in row)


def read_delimited(
    path: Path, expected: Sequence[str], choose: Callable[[list[str]], list[int]], notes: list[str]
) -> tuple[list[str], list[pa.ChunkedArray], Indices, str]:
    """The names and cells of the columns that `choose` picks, each row's number, and the separator."""
    data = load_text(path)
    separator, head = sniff(data, expected)
    if not any(map(filled, head)):
        return [], [], np.zeros(0, dtype=int), separator
    top = find_header(head, expected)[1]
    header = [cell.strip() for cell in head[top]]
    chosen = choose(header)
    widths = Counter(len(row) for row in head[top + 1 :] if filled(row) and not filled(row[len(header) :]))
    width = max(len(header), widths.most_common(1)[0][0] if widths else 0)
    wanted = [*chosen, *range(len(header), width)]
    # Arrow cannot skip the spaces before a quote, nor runs of spaces.
    numbers: Indices
    if separator == " " or f'{separator} "'.encode() in data[:_HEAD_BYTES]:
        odd = dict(enumerate(split_rows(data.decode(), separator)[top + 1 :], top + 2))
        columns, numbers = [pa.chunked_array([], pa.string()) for _ in wanted], np.zeros(0, dtype=np.int64)
    else:
        columns, numbers, odd = _read_regular(data, separator, top, width, wanted)
    last = max([int(numbers[-1]) if len(numbers) else 0, *odd])
    if data.count(b'"') % 2 and data.count(b"\n") > last:
        raise InputError(
            f"{path.name}, row {last} or one above it opens a quote that is not closed. Remove it."
        )
    for column in columns[len(chosen) :]:
        for position in np.flatnonzero(pc.utf8_trim_whitespace(column).to_numpy() != "")[:1]:
            raise _too_long(path, int(numbers[position]), len(header))
    columns = columns[: len(chosen)]
    odd = _usable(odd, path, len(header), int(numbers[-1]) if len(numbers) else 0, notes)
    if odd:
        numbers = np.concatenate([numbers, list(odd)])
        order = np.argsort(numbers)
        extra = ([row[index] if index < len(row) else "" for row in odd.values()] for index in chosen)
        columns = [
            pa.chunked_array([*column.chunks, pa.array(cells, pa.string())]).take(order)
            for column, cells in zip(columns, extra, strict=True)
        ]
        numbers = numbers[order]
    return [header[index] for index in chosen], columns, numbers, separator


def _read_regular(
    data: bytes, separator: str, top: int, width: int, wanted: list[int]
) -> tuple[list[pa.ChunkedArray], Indices, dict[int, list[str]]]:
    """The rows below the header that have `width` cells, their numbers, and the other rows by number."""
    odd: dict[int, list[str]] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd[row.number] = (split_rows(row.text, separator) or [[]])[0]
        return "skip"

    names = [str(index) for index in range(width)]
    table = arrow_csv.read_csv(
        pa.py_buffer(data),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=min(_BLOCK, len(data) + 1)),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), include_columns=[names[i] for i in wanted]
        ),
    )
    numbers = np.delete(np.arange(1, table.num_rows + len(odd) + 1), np.array(list(odd), dtype=int) - 1)
    below = int(np.searchsorted(numbers, top + 2))
    return table.slice(below).columns, numbers[below:], {n: row for n, row in odd.items() if n > top + 1}


def _usable(odd: dict[int, list[str]], path: Path, width: int, last: int, notes: list[str]) -> dict:
    """The rows of another length that hold data: not blank lines, comments or a closing remark."""
    kept = {}
    for number, row in odd.items():
        if not filled(row) or _is_comment(row, width):
            continue
        if filled(row[width:]):
            raise _too_long(path, number, width)
        if len(row) == 1 < width and number > last > 0:
            notes.append(f'{path.name}, row {number}: "{row[0][:60]}" is no row of the table and is skipped.')
        else:
            kept[number] = row
    return kept


def _too_long(path: Path, number: int, width: int) -> InputError:
    return InputError(
        f"{path.name}, row {number} has more cells than the header's {width}. "
        "Name every column, and put quotes around cells that hold the separator, such as decimal commas."
    )
