"""Columns as numbers, states and names."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from obsval._errors import InputError
from obsval._io.limits import MAX_STATES
from obsval._model import Floats, Indices, Mask
from obsval._notation.numbers import NUMBER, parse_number
from obsval._options.reading import Layout

# The index of stacked tables is the file's place times this, plus the row's number.
FILE_STRIDE = 1 << 32

_NO_VALUE = ("", "na", "n/a", "n.a.", "#n/a", "nan", "nat", "<na>", "null", ".", "-", "--", "–", "—", "?")
_STAGE = "(?i)w|wake|r|rem|n[1-4]|m|mt|movement"
# A value below a laboratory's limit is written with the limit or as a word, and becomes a share of the limit.
_BELOW_NUMBER = r"[<≤]=?\s*[.,]?\d[\d.,eE+-]*"
BELOW_WORD = r"(?i:b\.?l\.?o?q\.?|bql|bdl|blo?d|<\s*(l?lo[qd]|[mr]?dl|[qr]l))"
SHARE_OF_LIMIT = {"half": 0.5, "zero": 0.0, "omit": np.nan}
_DIGITS = r"[-+]?\d[\d.,]*"
_LARGEST = 1e100
_PLAIN = Layout()

Locate = Callable[[int], str]


def listing(names: Iterable[object], most: int = 12) -> str:
    quoted = [f'"{str(name)[:60]}"' for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")


def where(frame: pd.DataFrame, position: int) -> str:
    """The file and row of a position in a table."""
    file, row = divmod(int(frame.index[position]), FILE_STRIDE)
    return f"{frame.attrs.get('files', ('The table',))[file]}, row {row}"


def locator(frame: pd.DataFrame, column: str) -> Locate:
    """The start of a message about one cell."""
    return lambda at: f'{where(frame, at)}: "{str(frame[column].iloc[at])[:60]}" in column "{column}"'


def as_text(cells: pd.Series) -> pa.ChunkedArray:
    """Any column as text, with "" where it is empty."""
    if cells.dtype == pd.ArrowDtype(pa.string()):
        text = pa.chunked_array(pa.array(cells))
        return text.fill_null("") if text.null_count else text
    if isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.categories.dtype.kind == "f":
        cells = cells.astype(cells.dtype.categories.dtype)
    if cells.dtype.kind == "f":
        cells = pd.Series(exact_floats(cells), name=cells.name)
    try:
        codes, distinct = pd.factorize(cells)
    except (TypeError, NotImplementedError) as error:
        raise InputError(f'The column "{cells.name}" holds lists. Give one value per cell.') from error
    labels = [str(int(x)) if isinstance(x, float) and x.is_integer() else str(x).strip() for x in distinct]
    return pa.chunked_array([pa.array([*labels, ""]).take(np.where(codes < 0, len(labels), codes))])


def encode(text: pa.ChunkedArray) -> tuple[Indices, pa.Array]:
    """Each cell's index into the distinct texts, and those texts."""
    coded = text.dictionary_encode().combine_chunks()
    return coded.indices.to_numpy(), coded.dictionary


def plain_forms(text: pa.Array) -> pa.Array:
    """With wide digits and special spaces as plain ones."""
    return text if pc.all(pc.string_is_ascii(text)).as_py() else pc.utf8_normalize(text, "NFKC")


def composed(text: pa.Array) -> list[str]:
    """With each accent spelled one way."""
    return [unicodedata.normalize("NFC", label) for label in text.to_pylist()]


def matches(text: pa.Array, pattern: str) -> Mask:
    return pc.match_substring_regex(text, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def first(codes: Indices, flagged: Mask) -> int:
    """The first position whose distinct text is flagged."""
    return int(np.argmax(flagged[codes]))


def is_blank(text: pa.Array, missing: Sequence[str] = ()) -> Mask:
    spellings = pa.array([*_NO_VALUE, *(mark.strip().lower() for mark in missing)])
    return pc.is_in(pc.utf8_lower(text), spellings).to_numpy(zero_copy_only=False)


def filled_cells(cells: pd.Series) -> Mask:
    codes, text = encode(as_text(cells))
    return ~is_blank(text)[codes]


def natural(name: str) -> tuple[list[Any], str]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]{1,30})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def to_names(cells: pd.Series) -> tuple[Indices, tuple[str, ...]]:
    """Each cell's index (-1 if empty) into the sorted names. They are text: 007 is not 7."""
    codes, distinct = encode(as_text(cells))
    labels = composed(distinct)
    names = sorted(set(labels) - {""}, key=natural)
    place = {name: index for index, name in enumerate(names)}
    return np.array([place.get(label, -1) for label in labels], dtype=np.int32)[codes], tuple(names)


def parse_numbers(text: pa.Array, decimal: str) -> Floats:
    """NaN where a text is no number with that decimal mark."""
    mark, group = (",", ".") if decimal == "comma" else (".", ",")
    text = pc.replace_substring(plain_forms(text), "−", "-")
    groups = f"[{group} '’]"
    grouped = matches(text, rf"[+-]?[1-9]\d{{0,2}}({groups}\d{{3}})+([{mark}]\d*)?")
    if grouped.any():
        text = pc.if_else(grouped, pc.replace_substring_regex(text, groups, ""), text)
    valid = matches(text, NUMBER.replace(r"\.", f"[{mark}]"))
    values = pc.if_else(valid, pc.replace_substring(text, mark, "."), "nan").cast(pa.float64()).to_numpy()
    return np.where(np.abs(values) <= _LARGEST, values, np.nan)


def _numbers(text: pa.Array, codes: Indices, separator: str, decimal: str | None, locate: Locate) -> Floats:
    """The distinct texts as numbers, with the decimal mark that they or the flag settle."""
    point = parse_numbers(text, decimal or "point")
    has_commas = pc.any(pc.match_substring(text, ",")).as_py()
    if decimal or not (has_commas or separator == ";"):
        return point
    comma = parse_numbers(text, "comma")
    only_point = np.isnan(comma) & ~np.isnan(point)
    only_comma = np.isnan(point) & ~np.isnan(comma)
    unclear = np.abs(point - comma) > 0
    if only_point.any() and only_comma.any() and not unclear.any():
        return np.where(only_comma, comma, point)
    if only_point.any() != only_comma.any() or not unclear.any():
        return comma if only_comma.any() else point
    # Thousands come with smaller whole numbers beside them; three decimals in every cell do not.
    if separator == ";" and not (point == comma).any() and not only_point.any():
        return comma if has_commas else point
    raise InputError(
        f"{locate(first(codes, unclear))} may hold decimals or thousands. "
        "Pass `decimal='comma'` or `decimal='point'`, whichever marks the decimals."
    )


def replacements(layout: Layout) -> dict[str, str]:
    pairs = [item.rpartition("=") for item in layout.replace]
    for item, (mark, _, value) in zip(layout.replace, pairs, strict=True):
        if not mark.strip() or not value.strip():
            raise InputError(f'"{item}" is not a replacement. Write it like `replace="HI=401"`.')
    return {mark.strip().lower(): value.strip() for mark, _, value in pairs}


def _is_number(text: str) -> bool:
    return re.fullmatch(NUMBER, text.strip()) is not None


def _recoded(values: Floats, layout: Layout) -> Floats:
    """With the numbers that `missing=` and `replace=` name changed, however they are spelled."""
    changes = dict.fromkeys((mark.replace(",", ".") for mark in layout.missing), "") | replacements(layout)
    result = values
    for old, new in changes.items():
        if _is_number(old):
            result = np.where(
                values == float(old), parse_number(new, "`replace=`") if new else np.nan, result
            )
    return result


def parse_cells(
    cells: pd.Series, layout: Layout, separator: str, locate: Locate
) -> tuple[Indices, pa.Array, Floats, Mask]:
    """Each cell's index into the distinct texts; those texts; their numbers; and which are words."""
    codes, text = encode(as_text(cells))
    values = _numbers(text, codes, separator, layout.decimal, locate)
    lower = pc.utf8_lower(text)
    for mark, new in replacements(layout).items():
        hit = pc.equal(lower, mark).to_numpy(zero_copy_only=False)
        if not (_is_number(mark) and _is_number(new)):
            text = pc.if_else(hit, new, text)
            values = np.where(hit, float(new) if _is_number(new) else np.nan, values)
    blank = is_blank(text, layout.missing)
    return codes, text, np.where(blank, np.nan, values), np.isnan(values) & ~blank


def exact_floats(cells: pd.Series) -> Floats:
    """Numbers in double precision, NaN where missing.

    A narrower float goes by way of its shortest decimal, so that a stored 3.9 is on the threshold 3.9, not beside it.
    """
    stored = getattr(cells.dtype, "numpy_dtype", getattr(cells.dtype, "subtype", cells.dtype))
    if stored == np.float16:
        return cells.to_numpy(dtype=np.float16, na_value=np.nan).astype(str).astype(float)
    if stored == np.float32:
        return (
            pa.array(cells.to_numpy(dtype=np.float32, na_value=np.nan))
            .cast(pa.string())
            .cast(pa.float64())
            .to_numpy()
        )
    return cells.to_numpy(dtype=float, na_value=np.nan)


def _typed_numbers(cells: pd.Series, locate: Locate) -> Floats | None:
    if not pd.api.types.is_numeric_dtype(cells.dtype) or pd.api.types.is_complex_dtype(cells.dtype):
        return None
    values = exact_floats(cells)
    for position in np.flatnonzero(np.abs(values) > _LARGEST)[:1]:
        raise InputError(f"{locate(position)} is not a finite number. Correct it, or leave it empty.")
    return values


def to_numbers(frame: pd.DataFrame, column: str, layout: Layout = _PLAIN) -> Floats:
    """A column as numbers, NaN where empty. Any other text is an error that names its row."""
    locate = locator(frame, column)
    if (typed := _typed_numbers(frame[column], locate)) is not None:
        return typed
    marks = Layout(decimal=layout.decimal)
    codes, _, values, words = parse_cells(frame[column], marks, frame.attrs.get("separator", ""), locate)
    if words.any():
        raise InputError(f"{locate(first(codes, words))} is not a number. Correct it, or leave it empty.")
    return values[codes]


def without_markers(cells: pd.Series, layout: Layout, locate: Locate, notes: list[str]) -> pd.Series:
    """724 M as 724, in a column of mostly plain numbers. A K is no marker, since it may stand for thousands."""
    if not pd.api.types.is_string_dtype(cells.dtype):
        return cells
    codes, text = encode(as_text(cells))
    marked = matches(text, rf"{_DIGITS}(\s+[A-JL-Z]|\s*[M*])")
    if not marked.any():
        return cells
    marked &= ~is_blank(text, (*layout.missing, *replacements(layout)))
    count = np.count_nonzero(marked[codes])
    if not 0 < count < np.count_nonzero(matches(text, _DIGITS)[codes]):
        return cells
    notes.append(
        f"{locate(first(codes, marked))} is read as the number alone, as are all with such a marker ({count:,})."
    )
    bare = pc.if_else(marked, pc.replace_substring_regex(text, r"\s*[A-Z*]$", ""), text)
    return pd.Series(pd.arrays.ArrowExtensionArray(bare.take(codes)), index=cells.index, name=cells.name)


def _substitutes(
    text: pa.Array, codes: Indices, below: Mask, layout: Layout, separator: str, locate: Locate
) -> Floats:
    """What `below_limit=` makes of each distinct text that is `below` a limit."""
    share = SHARE_OF_LIMIT[layout.below_limit or ""]
    if layout.below_limit != "half":
        return np.full(len(text), share)
    limits = _numbers(pc.utf8_ltrim(text, "<≤= "), codes, separator, layout.decimal, locate)
    if (unknown := below & np.isnan(limits)).any():
        position = first(codes, unknown)
        mark = text[codes[position]].as_py()
        raise InputError(
            f"{locate(position)} gives no limit to halve. Write it like <0.02, or pass `replace={mark + '=NUMBER'!r}`."
        )
    return share * limits


def to_signal(
    cells: pd.Series, layout: Layout, separator: str, locate: Locate, most_states: float = MAX_STATES
) -> tuple[Floats, tuple[str, ...] | None]:
    """Numbers and None, or indices into the states and those states. NaN is missing."""
    numeric = all(map(_is_number, replacements(layout).values()))
    if numeric and (typed := _typed_numbers(cells, locate)) is not None:
        return _recoded(typed, layout), None
    codes, text, values, words = parse_cells(cells, layout, separator, locate)
    below = words & matches(text, f"{_BELOW_NUMBER}|{BELOW_WORD}")
    if layout.below_limit is not None and below.any():
        substitutes = _substitutes(text, codes, below, layout, separator, locate)
        if not (words & ~below).any():
            return np.where(below, substitutes, _recoded(values, layout) if numeric else values)[codes], None
        values = np.where(below, substitutes, values)
        words = words & ~below
    if not words.any():
        return (_recoded(values, layout) if numeric else values)[codes], None
    # Sleep stages mix digits with letters (W, 1, 2, 3, R); other words among numbers are marks.
    stages = np.isin(values[~np.isnan(values)], np.arange(6)).all() and matches(text, _STAGE)[words].all()
    if not (np.isnan(values).all() or stages) or words.sum() > most_states:
        position = first(codes, words)
        mark = text[codes[position]].as_py()[:60]
        if below[codes[position]]:
            raise InputError(
                f"{locate(position)} is below a limit. Say what becomes of such values with "
                "`below_limit='half'`, `below_limit='zero'` or `below_limit='omit'`, or give this one a number "
                f"with `replace={mark + '=NUMBER'!r}`."
            )
        raise InputError(
            f"{locate(position)} is not a number.\nIf it marks the device's limit, pass "
            f"`replace={mark + '=NUMBER'!r}`; if it means no value, `missing={mark!r}`."
        )
    labels = [
        label if known else None
        for label, known in zip(composed(text), words | ~np.isnan(values), strict=True)
    ]
    spelling = {label.casefold(): label for label in sorted(filter(None, labels), reverse=True)}
    place = {name: index for index, name in enumerate(sorted(spelling, key=natural))}
    indices = np.array(
        [np.nan if label is None else place[label.casefold()] for label in labels], dtype=float
    )
    return indices[codes], tuple(spelling[name] for name in place)
