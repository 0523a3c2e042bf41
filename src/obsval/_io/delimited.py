"""Text tables: finding the separator and the header, and splitting the rest into columns of text."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bs4.dammit import UnicodeDammit
from pyarrow import csv as arrow_csv

from obsval._errors import InputError
from obsval._io.limits import MAX_BYTES, MAX_ROWS, check_limit
from obsval._io.packed import PACKED, unpacked
from obsval._io.sections import LOOKAHEAD, begins_table, second_table_warning
from obsval._model import Indices
from obsval._model.names import shortened
from obsval._notation.numbers import NUMBER

Rows = Sequence[Sequence[str]]

HEAD_ROWS = 60
LONG_HEAD_ROWS = 50_000
_HEAD_BYTES = 1 << 21
_BLOCK = 1 << 24
# Commas come after these two, since they also stand inside numbers.
_SEPARATORS = "\t;,| "


class Placement(NamedTuple):
    """What the user says of where a table lies in its file."""

    skip: int = 0
    has_header: bool = True
    decimal: str | None = None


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


def named(expected: Sequence[str]) -> list[str]:
    """Without positions, which a row of data may hold as well as a header."""
    parts = (",".join(part for part in name.split(",") if not part.strip().isdecimal()) for name in expected)
    return [name for name in parts if name]


def positions(rows: Rows) -> list[str]:
    """The header of a table that has none."""
    width = max((len(row) for row in rows[:HEAD_ROWS] if filled(row)), default=0)
    return [str(index + 1) for index in range(width)]


def find_header(rows: Rows, expected: Sequence[str]) -> tuple[int, int]:
    """How many expected names the header holds, and its index. Titles above it fill fewer cells."""
    expected = named(expected)
    wanted = {key(part) for name in expected for part in (name, *name.split(","))} - {""}
    hits = []
    for row in rows if wanted else ():
        whole = wanted.intersection(map(key, row))
        short = wanted.intersection(key(name) for cell in row for name in shortened(cell.strip()))
        hits.append((len(whole | short), len(whole)))
        if len(whole) >= sum(len(name.split(",")) for name in expected):
            break
    if (most := max(hits, default=(0, 0)))[0]:
        return most[0], hits.index(most)
    width = next((len(row) for row in reversed(rows) if filled(row)), 0)
    counts = [0 if _is_comment(row, width) else filled(row) for row in rows]
    # However many titles there are, they do not count towards the width of a usual row.
    widest = max(counts, default=0)
    begins = next((index for index, count in enumerate(counts) if count > widest / 2), 0)
    usual = float(np.median([count for count in counts[begins : begins + HEAD_ROWS] if count][-20:] or [0]))
    usual = max(usual, widest / 2) if widest > 4 else usual
    # The header of a wide table may leave its first cell empty.
    needed = [usual - (usual > 2 and bool(row) and not row[0].strip()) for row in rows]
    return 0, next((index for index, count in enumerate(counts) if count and count >= needed[index]), 0)


def _unpack(path: Path) -> bytes:
    """The bytes, counted first without holding them."""
    is_packed = path.suffix.lower() in PACKED
    with unpacked(path) if is_packed else path.open("rb") as stream:
        _check_size(stream, path)
    with unpacked(path) if is_packed else path.open("rb") as stream:
        return stream.read()


def _check_size(stream: IO[bytes], path: Path) -> None:
    size = lines = 0
    while block := stream.read(1 << 20):
        size += len(block)
        lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        check_limit(size, MAX_BYTES, f"bytes in {path.name}", "Keep only the columns in use.")
        check_limit(lines - 1, MAX_ROWS, f"rows in {path.name}", "Keep fewer units, or thin the samples.")


def without_lines(data: bytes, count: int) -> bytes:
    """Without the first lines."""
    if not count:
        return data
    end = next(islice(re.finditer(rb"\r*\n|\r", data), count - 1, None), None)
    return data[end.end() :] if end else b""


def _has_indent(data: bytes, separator: str) -> bool:
    """Whether any line starts as an empty row would. This is far quicker than a search for one."""
    starts = np.zeros(256, dtype=bool)
    text = np.frombuffer(data, np.uint8)
    starts[list(f" \r\n{separator}".encode())] = True
    blocks = (text[at : at + (1 << 20) + 1] for at in range(0, len(text), 1 << 20))
    return any(starts[block[np.flatnonzero(block[:-1] == ord("\n")) + 1]].any() for block in blocks)


def load_text(path: Path) -> bytes:
    """The file as UTF-8."""
    text = UnicodeDammit(_unpack(path), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path.name} is not a text table. Save it as CSV (UTF-8), Excel or Parquet.")
    return text.rstrip("\x1a").encode()


def split_rows(text: str, separator: str, limit: int | None = None) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return list(islice(reader, limit))


def sniff(data: bytes, expected: Sequence[str], separators: str = _SEPARATORS) -> tuple[str, list[list[str]]]:
    """The separator, and the first rows as it splits them: many, unless the header is among the first few."""
    expected = named(expected)
    if expected:
        separator, rows = _sniff(data, expected, separators, HEAD_ROWS)
        hits, top = find_header(rows, expected)
        if hits >= len(expected) and top < HEAD_ROWS / 2:
            return separator, rows
    return _sniff(data, expected, separators, LONG_HEAD_ROWS)


def _sniff(data: bytes, expected: Sequence[str], separators: str, most: int) -> tuple[str, list[list[str]]]:
    head = data[:_HEAD_BYTES].decode(errors="ignore")
    lines = list(islice(io.StringIO(head, newline=""), 2 * most))
    head = "".join(lines[:-1] if len(data) > _HEAD_BYTES and len(lines) > 2 else lines)
    options = []
    for separator in (mark for mark in separators if mark in head or mark == separators[2]):
        try:
            rows = split_rows(head, separator, most)
        except csv.Error:
            continue  # A long row is one huge cell to the wrong separator.
        hits, header = find_header(rows, expected)
        if hits >= max(len(expected), 2):
            return separator, rows[: header + HEAD_ROWS]
        rows = rows[: header + HEAD_ROWS]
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


def _first_table(
    data: bytes, separator: str, header: list[str], head: Rows, top: int
) -> tuple[bytes, int | None]:
    """The text down to where another table begins, and the number of that row."""
    if not _has_indent(data, separator):
        return data, None
    mark = re.escape(separator).encode()
    numbers = re.compile(rb'(?:^|%b)[ "]*[-+]?[.,]?\d' % mark)
    lines = re.compile(rb"(?:[^\n]*\n?){%d}" % LOOKAHEAD)
    above = re.match(rb"(?:[^\n]*\n){%d}" % (top + 1), data)
    usual = max(
        (len(numbers.findall(separator.join(row).encode())) for row in head[top + 1 :][:1]), default=0
    )
    first = header[0].encode()
    for gap in re.compile(
        rb"\n[ \r%b]*\n[ \r\n%b]*?(?=[^\n]*[^ \r\n%b])(?<=\n)([^\n]*)" % ((mark,) * 3)
    ).finditer(data, above.end() if above else len(data)):
        if len(numbers.findall(gap[1])) >= usual > 0 and not (
            first and gap[1].lstrip(b'"').startswith(first)
        ):
            continue
        row = data.count(b"\n", 0, gap.start()) + 1 if gap.start() < _HEAD_BYTES else len(head)
        below = lines.match(data, gap.start(1))
        assert below is not None
        if begins_table(header, head[top + 1 : row], split_rows(below[0].decode(), separator)):
            return data[: gap.start() + 1], data.count(b"\n", 0, gap.start(1)) + 1
    return data, None


def read_delimited(
    path: Path,
    expected: Sequence[str],
    choose: Callable[[list[str]], list[int]],
    notes: list[str],
    place: Placement,
) -> tuple[list[str], list[pa.ChunkedArray], Indices, str]:
    """The names and cells of the columns that `choose` picks, each row's number, and the separator."""
    data = without_lines(load_text(path), place.skip)
    skip = place.skip
    is_bare = not place.has_header
    separator, head = sniff(
        data, expected, _SEPARATORS.replace(",", "") if is_bare and place.decimal == "comma" else _SEPARATORS
    )
    if not any(map(filled, head)):
        return [], [], np.zeros(0, dtype=int), separator
    top = -1 if is_bare else find_header(head, expected)[1]
    header = positions(head) if is_bare else [cell.strip() for cell in head[top]]
    is_paired = is_bare and separator == "," and len(header) == 2
    if (
        is_paired
        and place.decimal is None
        and all(cell.lstrip("-").isdecimal() for row in head for cell in row)
    ):
        notes.append(
            f"{path.name} is read as two columns. If its commas mark decimals, pass `decimal='comma'`."
        )
    chosen = choose(header)
    data, other = _first_table(data, separator, header, head, top)
    if other is not None:
        notes.append(second_table_warning(path.name, other + skip))
        head = head[: other - 1]
    widths = Counter(len(row) for row in head[top + 1 :] if filled(row) and not filled(row[len(header) :]))
    width = max(len(header), widths.most_common(1)[0][0] if widths else 0)
    wanted = [*chosen, *range(len(header), width)]
    # Arrow cannot skip the spaces before a quote, nor runs of spaces.
    numbers: Indices
    if separator == " " or f'{separator} "'.encode() in data[:_HEAD_BYTES]:
        odd = dict(enumerate(split_rows(data.decode(), separator)[top + 1 :], top + 2))
        columns = [pa.chunked_array([], pa.string()) for _ in wanted]
        numbers = np.zeros(0, dtype=np.int64)
    else:
        columns, numbers, odd = _read_regular(data, separator, top, width, wanted)
    numbers = numbers + skip
    odd = {number + skip: row for number, row in odd.items()}
    last = max([int(numbers[-1]) if len(numbers) else 0, *odd])
    if b'"' in data and data.count(b'"') % 2 and data.count(b"\n") + skip > last:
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
