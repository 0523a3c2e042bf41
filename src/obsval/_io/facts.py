"""What is known of each unit: its subject, stratum, covariates, outcome and event time."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from obsval._errors import InputError
from obsval._io.cells import Locate, as_text, encode, is_blank, listing, locator, parse_cells, to_signal
from obsval._io.delimited import key
from obsval._io.source import DAY, Source
from obsval._io.stamps import in_zone, parse_stamps
from obsval._io.tables import NoColumn, find_column, has_column, offered, titles_of
from obsval._model import Floats, Indices, Mask, Records
from obsval._options.reading import Layout


class Links(NamedTuple):
    """Pairs of a unit and one of its rows in a column."""

    unit: Indices
    row: Indices
    locate: Locate


@dataclass(frozen=True)
class FactFinder:
    """Looks a name up in the source's columns, its side tables and what its reader knows, in that order."""

    source: Source
    layout: Layout
    names: tuple[str, ...]
    series: Indices
    records: Records
    duration: Floats | None = None

    def labels(self, name: str, option: str) -> Any:
        """Text per unit, "" where unknown."""
        cells, links = self._find(name, option)
        codes, text = encode(as_text(cells))
        labels = np.array([*text.to_pylist(), ""], dtype=str)
        known = np.where(labels[codes] == "", np.nan, codes)
        return labels[np.nan_to_num(self._per_unit(known, option, links), nan=-1).astype(int)]

    def numbers(self, name: str, option: str) -> Floats:
        cells, links = self._find(name, option)
        return self._per_unit(
            to_signal(cells, self.layout, cells.attrs.get("separator", ""), links.locate, 0)[0], option, links
        )

    def covariate(self, name: str) -> Any:
        """Numbers with NaN where missing; or, where most cells are words, text with "" where missing."""
        cells, links = self._find(name, "covariate")
        if pd.api.types.is_numeric_dtype(cells.dtype):
            return self.numbers(name, "covariate")
        _, _, values, words = parse_cells(cells, self.layout, cells.attrs.get("separator", ""), links.locate)
        if not words.any() or np.isfinite(values).sum() > max(5, 2 * words.sum()):
            return self.numbers(name, "covariate")
        labels = self.labels(name, "covariate")
        text = as_text(pd.Series(labels)).combine_chunks()
        spelling = {label.casefold(): label for label in sorted(set(labels.tolist()), reverse=True)}
        return np.where(
            is_blank(text, self.layout.missing), "", [spelling[label.casefold()] for label in labels]
        )

    def events(self, name: str) -> Floats:
        """The time of `since=` in each series, on the source's own scale."""
        cells, links = self._find(name, "since")
        stamps = parse_stamps(cells, self.layout, cells.attrs.get("separator", ""), links.locate)
        stamps = in_zone(stamps, self.layout, np.arange(len(cells)), links.locate)
        if stamps.kind != self.source.kind or (stamps.offset is None) != (self.records.offset is None):
            raise InputError(
                f'The times in "{name}" (`since=`) are not of the same kind as the readings\'. Write '
                "both alike."
            )
        events = self._per_unit(stamps.time, "since", links)
        if stamps.wraps:
            events += DAY * np.round((self.records.spans(len(events))[:, 0] - events) / DAY)
        return events

    def _find(self, name: str, option: str) -> tuple[pd.Series, Links]:
        """A column, and each unit's rows in it."""
        source = self.source
        everyone = np.arange(len(self.names))
        if source.table is not None and has_column(source.table, name):
            column = find_column(source.table, name)
            listed = self.records.take(self.records.row >= 0)
            if not (
                source.side_tables
                and len(np.unique(listed.unit)) < len(everyone)
                and self._side(name) is not None
            ):
                unit = listed.unit
                row = listed.row
                if source.untimed is not None:
                    # A baseline row speaks for every unit of its series.
                    pairs = (
                        pd.DataFrame({"name": self._owners()}).reset_index(names="unit").merge(source.untimed)
                    )
                    unit = np.append(unit, pairs.unit)
                    row = np.append(row, pairs.row)
                return source.table[column], Links(unit, row, locator(source.table, column))
        if (table := self._side(name)) is not None:
            column = find_column(table, name)
            return table[column], Links(*self._join(table), locator(table, column))
        if (values := {key(known): x for known, x in source.facts.items()}.get(key(name))) is not None:
            return pd.Series(values), Links(everyone, self.series, lambda at: f'{name}[{at}]: "{values[at]}"')
        if key(name) == "duration" and self.duration is not None:
            return pd.Series(self.duration), Links(everyone, everyone, str)
        known_names = [
            *(() if source.table is None else filter(None, titles_of(source.table))),
            *(c for table in source.side_tables for c in table.columns),
            *source.facts,
            "duration",
        ]
        raise NoColumn(
            f'There is no column "{name}". Pass one of {offered(name, list(dict.fromkeys(known_names)))} to `{option}=`, '
            "or supply it with `units_table=`.",
            name,
            known_names,
        )

    def _owners(self) -> list[str]:
        return [self.source.names[index] for index in self.series.tolist()]

    def _side(self, name: str) -> pd.DataFrame | None:
        return next((table for table in self.source.side_tables if has_column(table, name)), None)

    def _join(self, table: pd.DataFrame) -> tuple[Indices, Indices]:
        """Match by the unit column, or else by the column that names the most units or series."""
        owners = self._owners()
        options = []
        unit = self.layout.unit or ""
        texts = [(column, as_text(cells).to_pylist()) for column, cells in table.items()]
        known = [self.names, owners]
        if len(parts := unit.split(",")) > 1 and "subject" in self.source.facts:
            if all(has_column(table, part) for part in parts):
                cells = [as_text(table[find_column(table, part)]).to_pylist() for part in parts]
                texts.insert(0, (unit, list(map(" ".join, zip(*cells, strict=True)))))
            else:
                unit = parts[0]
                known.append([self.source.facts["subject"][index] for index in self.series.tolist()])
        elif "subject" in self.source.facts and not self.source.annotated:
            known.append([self.source.facts["subject"][index] for index in self.series.tolist()])
        for column, text in texts:
            rows = pd.DataFrame({"name": list(map(_plain, text))})
            for names in known:
                pairs = pd.DataFrame({"name": list(map(_plain, names))})
                matched = int(pairs.name.isin(rows.name).sum())
                preferred = bool(matched) and key(column) in (key(unit), "unit")
                options.append(((preferred, matched), pairs, rows))
        (_, matched), pairs, rows = max(options, key=lambda option: option[0])
        if not matched:
            raise InputError(
                f"No column of {table.attrs['files'][0]} names the units, which are "
                f"{listing(dict.fromkeys(owners), 3)}. "
                "Add one. Ids are text, so 007 is not 7."
            )
        joined = pairs.reset_index(names="unit").merge(rows.reset_index(names="row"))
        return joined.unit.to_numpy(), joined.row.to_numpy()

    def _per_unit(self, values: Floats, option: str, links: Links) -> Floats:
        """The one value that each unit's rows hold; NaN if all are empty."""
        unit, row, locate = links
        seen: Mask = ~np.isnan(values[row])
        unit = unit[seen]
        row = row[seen]
        result = np.full(len(self.names), np.nan)
        result[unit[::-1]] = values[row[::-1]]
        for at in np.flatnonzero(result[unit] != values[row])[:1]:
            raise InputError(
                f'{locate(row[at])} differs from another row of "{self.names[unit[at]]}". '
                f"`{option}=` needs a column with one value per unit."
            )
        return result


def _plain(name: str) -> str:
    """A unit's name as a person retypes it: any spacing, and a file's name with or without its suffix."""
    return " ".join(name.split()).removesuffix(".csv").removesuffix(".tsv").removesuffix(".xlsx")


def has_fact(source: Source, name: str) -> bool:
    tables = (*source.side_tables, *([] if source.table is None else [source.table]))
    return any(has_column(table, name) for table in tables) or key(name) in map(key, source.facts)
