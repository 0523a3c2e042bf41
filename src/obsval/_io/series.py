"""A table, or a folder of them, with the series that each row belongs to."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from obsval._errors import InputError
from obsval._io.cells import FILE_STRIDE, natural, to_names
from obsval._io.censoring import CENSORING_COLUMNS
from obsval._io.conditions import chosen_rows, parse_conditions
from obsval._io.delimited import Placement, key
from obsval._io.limits import MAX_ROWS, MAX_UNITS, check_limit
from obsval._io.nonmem import EVENT_COLUMNS, first_doses, has_resets, occasions
from obsval._io.packed import PACKED, table_name
from obsval._io.stamps import read_stamps
from obsval._io.statistical import STATISTICAL
from obsval._io.tables import (
    FOLDER_TABLES,
    NoRows,
    find_column,
    find_columns,
    has_column,
    has_header,
    read_table,
    stack,
)
from obsval._model import Floats, Indices, Mask
from obsval._options.reading import Layout


@dataclass(frozen=True)
class Series:
    table: pd.DataFrame
    codes: Indices  # each row's series, or -1
    names: tuple[str, ...]
    inputs: tuple[Path, ...]
    reload: Callable[[int], pd.DataFrame]  # a file's table with all its columns
    labels: dict[str, Any] = field(default_factory=dict)  # see `Source`
    facts: dict[str, Any] = field(default_factory=dict)
    counts: Indices | None = None  # each row's place in its series, where there is no column of times
    delays: Floats | None = (
        None  # of each series' first dose after that of its subject, where resets split them
    )

    def chosen(self, layout: Layout, notes: list[str]) -> "Series":
        """With only the rows that `where=` keeps, and the series that `unit=` names."""
        series = self
        if layout.counts_rows:
            series = replace(self, counts=_row_counts(self.named_by(layout.unit), notes))
        keep = chosen_rows(self.table, layout, notes)
        if layout.where:
            counts = None if series.counts is None else series.counts[keep]
            series = replace(self, table=self.table[keep], codes=self.codes[keep], counts=counts)
        series = series.named_by(layout.unit)
        if layout.time is not None and has_resets(self.table):
            # `where=` may leave out the very rows that reset.
            return _split_at_resets(series, self.named_by(layout.unit), keep, layout, notes)
        return series

    def named_by(self, unit: str | None) -> "Series":
        if unit is None:
            return self
        codes, names, labels, facts = unit_names(self.table, unit)
        return replace(self, codes=codes, names=names, labels=labels, facts=facts)


def _split_at_resets(series: Series, whole: Series, keep: Mask, layout: Layout, notes: list[str]) -> Series:
    """A series for each of NONMEM's occasions, named like "12 2". `series` has the rows of `whole` that `keep` marks."""
    occasion = occasions(whole.table, whole.codes)
    if not occasion[keep].any():
        return series
    named = np.flatnonzero(series.codes >= 0)
    pairs = np.column_stack([series.codes, occasion[keep], whole.codes[keep]])[named]
    distinct, inverse = np.unique(pairs, axis=0, return_inverse=True)
    owners, numbers, in_whole = distinct.T
    codes = np.full(len(series.codes), -1, dtype=np.int32)
    codes[named] = inverse.ravel()
    stamps = read_stamps(whole.table, layout.time or "", "time", layout, whole.codes, [])
    delays = None
    if stamps.kind == "number" and layout.since is None:
        doses = first_doses(whole.table, stamps.time, whole.codes, occasion)
        delays = (doses - doses.groupby(level=0).transform("first")).loc[
            list(zip(in_whole, numbers, strict=True))
        ]
    notes.append(
        f"An EVID of 3 or 4 starts a new unit of the same subject, as in NONMEM. "
        f"That makes {np.count_nonzero(numbers):,} of the units."
    )
    subjects = series.facts.get("subject", series.names)
    return replace(
        series,
        codes=codes,
        names=tuple(
            f"{series.names[owner]} {number + 1}" for owner, number in zip(owners, numbers, strict=True)
        ),
        labels={},
        facts={"subject": [subjects[owner] for owner in owners]},
        delays=None if delays is None else delays.to_numpy(),
    )


def _row_counts(series: Series, notes: list[str]) -> Indices:
    """In a file of one column, an empty line is a sample without a value."""
    table = series.table
    counts = pd.Series(series.codes).groupby(series.codes).cumcount().to_numpy()
    if table.shape[1] > 1 or "top" not in table.attrs:
        return counts
    rows = pd.Series(table.index % FILE_STRIDE)
    lines = (rows - rows.groupby(series.codes).transform("min")).to_numpy()
    if empty := int((pd.Series(lines - counts).groupby(series.codes).max()).sum()):
        notes.append(
            f"Empty lines between the values count as missed samples ({empty:,}). If they are not, remove them."
        )
    return lines


def placement(layout: Layout) -> Placement:
    return Placement(layout.skip or 0, not layout.no_header, layout.decimal)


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
    optional += [*EVENT_COLUMNS, *CENSORING_COLUMNS] if layout.time is not None else []
    expected = list(needed.values())
    tested = [one.column for one in parse_conditions(layout)]
    optional += tested
    place = placement(layout)

    def load(file: Any, is_whole: bool = False) -> pd.DataFrame:
        only = None if is_whole or layout.counts_rows or not layout.value else [*expected, *optional]
        said = [] if is_whole else notes
        return read_table(file, expected=expected, only=only, sheet=layout.sheet, notes=said, place=place)

    if is_folder(source):
        return _load_folder(Path(source), load, needed, optional, others, notes, layout)
    table = load(source)
    name = table_name(Path(source)) if is_path(source) else "series"
    codes = np.zeros(len(table), dtype=np.int32)
    return Series(table, codes, (name,), paths_among(source), lambda _: load(source, True))


def unit_names(
    table: pd.DataFrame, unit: str
) -> tuple[Indices, tuple[str, ...], dict[str, Any], dict[str, Any]]:
    """Each row's index (-1 if it has none) into the names; each name as the table holds it; and the subjects.

    Several columns give names such as "12 2", and the first of them is the subject.
    """
    columns = [table[column] for column in find_columns(table, unit, "unit")]
    parts = [to_names(column) for column in columns]
    codes, names = parts[0]
    for more, endings in parts[1:]:
        pairs = np.where((codes < 0) | (more < 0), -1, codes * np.int64(len(endings)) + more)
        distinct, codes = np.unique(np.append(pairs, -1), return_inverse=True)
        codes = (codes[:-1] - 1).astype(np.int32)
        names = tuple(
            f"{names[pair // len(endings)]} {endings[pair % len(endings)]}" for pair in distinct[1:].tolist()
        )
    check_limit(len(names), MAX_UNITS, "units", "Check that `unit=` names the right column.")
    if len(set(names)) < len(names):
        raise InputError(f"The columns {unit} give different units the same name. Join them into one column.")
    example = np.zeros(len(names) + 1, dtype=int)
    example[codes] = np.arange(len(codes))
    held = [column.iloc[example[:-1]] for column in columns]
    if len(columns) == 1:
        return codes, names, dict(zip(names, held[0], strict=True)), {}
    subjects = [parts[0][1][code] for code in parts[0][0][example[:-1]].tolist()]
    return codes, names, dict(zip(names, zip(*held, strict=True), strict=True)), {"subject": subjects}


def _tables_in(folder: Path, expected: list[str], skip: int) -> list[Path]:
    """A .txt file may be an export or a description of the data, and a packed file a copy of a table."""
    plain = files_in(folder, (*FOLDER_TABLES, ".txt"))
    names = {file.stem for file in plain}
    others = [
        file
        for file in files_in(folder, (*PACKED, *STATISTICAL))
        if table_name(file) not in names
        and (file.suffix.lower() in STATISTICAL or Path(file.stem).suffix.lower() in (".csv", ".tsv"))
    ]
    files = [file for file in plain if file.suffix.lower() != ".txt" or has_header(file, expected, skip)]
    return sorted(files + others, key=lambda file: natural(table_name(file)))


def _load_folder(
    folder: Path,
    load: Any,
    needed: dict[str, str],
    facts: list[str],
    others: tuple[Path, ...],
    notes: list[str],
    layout: Layout,
) -> Series:
    files = _tables_in(folder, list(needed.values()), layout.skip or 0)
    if not files:
        raise InputError(
            f"{folder} holds no .csv, .tsv, .xlsx or .parquet files. Name the folder that holds the tables."
        )
    side = {path.resolve() for path in others}
    frames: dict[str, pd.DataFrame] = {}
    loaded: list[Path] = []
    refusal: InputError | None = None
    inner = (path.parent.name for path in folder.glob("[!.]*/*") if path.suffix.lower() in FOLDER_TABLES)
    skipped = [f"{name} (a folder)" for name in sorted(set(inner))]
    rows = 0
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
        if (stem := table_name(file)) in frames:
            raise InputError(f'{folder} holds two tables named "{stem}". Remove or rename one.')
        optional = [
            part for name in facts for part in ([name] if has_column(table, name) else name.split(","))
        ]
        taken = set(map(key, columns))
        columns |= {
            name: find_column(table, name)
            for name in {key(name): name for name in optional if key(name) not in taken}.values()
            if has_column(table, name)
        }
        if layout.counts_rows and table.shape[1] > 1:
            # It is no file of one column.
            table = table.assign(**{"\0": ""})
            columns = columns | {"\0": "\0"}
        loaded.append(file)
        if list(columns.values()) != list(table.columns):
            table = table[list(columns.values())]
        table.columns = list(columns)
        frames[stem] = table
        rows += len(table)
        check_limit(rows, MAX_ROWS, f"rows in {folder.name}", "Keep fewer files.")
    if not frames:
        raise refusal or InputError(f"{folder} holds no table of readings. Check the folder.")
    if skipped:
        notes.append(
            f"Skipped in {folder.name}: {', '.join(skipped[:10])}{', …' if len(skipped) > 10 else ''}."
        )
    codes = np.repeat(np.arange(len(frames), dtype=np.int32), list(map(len, frames.values())))
    for condition in parse_conditions(layout):
        if any(has_column(table, condition.column) for table in frames.values()):
            for table in frames.values():
                find_column(table, condition.column, "where")
    whole = stack(list(frames.values()))
    return Series(whole, codes, tuple(frames), tuple(files), lambda file: load(loaded[file], True))
