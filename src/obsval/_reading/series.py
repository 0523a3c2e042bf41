"""A table, or a folder of them, with the series that each row belongs to."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from obsval._errors import InputError
from obsval._model import Indices
from obsval._options.reading import Layout
from obsval._reading.cells import natural, to_names
from obsval._reading.limits import MAX_ROWS, MAX_UNITS, check_limit
from obsval._reading.tables import (
    FOLDER_TABLES,
    NoRows,
    find_column,
    has_column,
    has_header,
    read_table,
    stack,
)


@dataclass(frozen=True)
class Series:
    table: pd.DataFrame
    codes: Indices  # each row's series, or -1
    names: tuple[str, ...]
    inputs: tuple[Path, ...]
    labels: dict[str, Any] = field(default_factory=dict)  # see `Source`


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def is_folder(source: Any) -> bool:
    return is_path(source) and os.path.isdir(source)  # noqa: PTH112 (Path.is_dir raises on a long name)


def paths_among(*sources: Any) -> tuple[Path, ...]:
    return tuple(Path(source) for source in sources if is_path(source))


def files_in(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """In natural order, without hidden files and the lock files of spreadsheets."""
    try:
        files = [path for path in folder.iterdir() if path.suffix.lower() in suffixes and path.is_file()]
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}. Check the folder.") from error
    return sorted((p for p in files if not p.name.startswith((".", "~$"))), key=lambda p: natural(p.stem))


def fact_names(layout: Layout) -> list[str]:
    """The columns that describe a unit rather than a time."""
    names = (layout.subject, layout.stratify, layout.outcome, layout.since, *layout.covariate)
    return [name for name in names if name is not None]


def load_series(
    source: Any, layout: Layout, others: tuple[Path, ...], notes: list[str], may_lack_unit: bool
) -> Series:
    """A long or an episode table, with a series per file. `others` are side tables, which a folder may hold too."""
    flags = {name: getattr(layout, name) for name in ("unit", "time", "start", "end", "value")}
    needed = {name: column for name, column in flags.items() if column is not None}
    optional = fact_names(layout) + ([needed.pop("unit")] if may_lack_unit and layout.unit else [])
    expected = list(needed.values())

    def load(file: Any) -> pd.DataFrame:
        only = [*expected, *optional] if layout.value else None
        return read_table(file, expected=expected, only=only, sheet=layout.sheet, notes=notes)

    if is_folder(source):
        return _load_folder(Path(source), load, needed, optional, others, notes)
    table, name = load(source), Path(source).stem if is_path(source) else "series"
    return Series(table, np.zeros(len(table), dtype=np.int32), (name,), paths_among(source))


def named_by(series: Series, unit: str | None) -> Series:
    """With a series for each name in the column `unit`, if there is one."""
    if unit is None:
        return series
    column = series.table[find_column(series.table, unit, "unit")]
    codes, names = to_names(column)
    check_limit(len(names), MAX_UNITS, "units", "Check that `unit=` names the right column.")
    example = np.zeros(len(names) + 1, dtype=int)
    example[codes] = np.arange(len(codes))
    return Series(
        series.table, codes, names, series.inputs, dict(zip(names, column.iloc[example[:-1]], strict=True))
    )


def _load_folder(
    folder: Path,
    load: Any,
    needed: dict[str, str],
    facts: list[str],
    others: tuple[Path, ...],
    notes: list[str],
) -> Series:
    # A .txt file may be an export or a description of the data.
    files = [
        file
        for file in files_in(folder, (*FOLDER_TABLES, ".txt"))
        if file.suffix.lower() != ".txt" or has_header(file, list(needed.values()))
    ]
    if not files:
        raise InputError(
            f"{folder} holds no .csv, .tsv, .xlsx or .parquet files. Name the folder that holds the tables."
        )
    side = {path.resolve() for path in others}
    frames: dict[str, pd.DataFrame] = {}
    refusal: InputError | None = None
    inner = (path.parent.name for path in folder.glob("[!.]*/*") if path.suffix.lower() in FOLDER_TABLES)
    skipped, rows = [f"{name} (a folder)" for name in sorted(set(inner))], 0
    for file in (file for file in files if not side or file.resolve() not in side):
        try:
            table = load(file)
        except NoRows as error:
            skipped.append(f"{file.name} (no rows)")
            refusal = refusal or error
            continue
        parts = {
            part: name
            for name, column in needed.items()
            for part in ([column] if has_column(table, column) else column.split(","))
        }
        try:
            columns = {part: find_column(table, part, name) for part, name in parts.items()}
        except InputError as error:
            if any(has_column(table, part) for part, name in parts.items() if name != "unit"):
                raise
            skipped.append(f"{file.name} (other columns)")
            refusal = error
            continue
        if file.stem in frames:
            raise InputError(f'{folder} holds two tables named "{file.stem}". Remove or rename one.')
        columns |= {name: find_column(table, name) for name in facts if has_column(table, name)}
        if list(columns.values()) != list(table.columns):
            table = table[list(columns.values())]
        table.columns = list(columns)
        frames[file.stem] = table
        rows += len(table)
        check_limit(rows, MAX_ROWS, f"rows in {folder.name}", "Keep fewer files.")
    if not frames:
        raise refusal or InputError(f"{folder} holds no table of readings. Check the folder.")
    if skipped:
        notes.append(f"Skipped in {folder.name}: {', '.join(skipped[:10])}{', …' * (len(skipped) > 10)}.")
    codes = np.repeat(np.arange(len(frames), dtype=np.int32), list(map(len, frames.values())))
    return Series(stack(list(frames.values())), codes, tuple(frames), tuple(files))
