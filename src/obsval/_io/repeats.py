"""Several rows of one series at one time."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from obsval._errors import InputError
from obsval._io.cells import filled_cells, listing, where
from obsval._io.kinds import Kinds, telling_column
from obsval._io.nonmem import has_marks
from obsval._io.series import Series
from obsval._io.source import Source
from obsval._model import Floats, Indices, Records
from obsval._options.reading import Layout

_REPLICATE = re.compile(r"(?i)rep(l.*|eat.*|s?[\W_]*(no|id)?)|dup.*|aliquot|run|well")


def settle_repeats(
    source: Source, layout: Layout, table: pd.DataFrame, notes: list[str], series: Series | None = None
) -> Source:
    """One sample per series and time: repeated rows count once, and replicates as their mean."""
    records = source.records
    repeats = records.continues & (records.time[1:] == records.time[:-1])
    if layout.replicates and source.states:
        raise InputError("`replicates=True` averages numbers, and these values are states. Leave it out.")
    if not repeats.any():
        return source
    firsts = np.flatnonzero(np.concatenate([[True], ~repeats]))
    low, high = np.fmin.reduceat(records.value, firsts), np.fmax.reduceat(records.value, firsts)
    kept = records.take(_best_described(records, firsts, source.table))
    clashes = np.flatnonzero(low < high)
    if not (clashes.size or layout.replicates):
        return replace(source, records=replace(kept, value=low))
    sizes = np.diff(firsts, append=len(records.time))
    pairs = np.array(
        [
            sorted(
                firsts[at] + f(records.value[firsts[at] :][: sizes[at]]) for f in (np.nanargmin, np.nanargmax)
            )
            for at in clashes[:200]
        ],
        dtype=int,
    ).reshape(-1, 2)
    telling = telling_column(series, records.row[pairs], layout) if series and clashes.size else None
    # NONMEM allows two observations at one time. Where most times have two, they are more likely two signals.
    is_allowed = has_marks(table) and len(clashes) < len(firsts) / 10
    if not layout.replicates and (telling or source.states or not is_allowed):
        raise _two_values(source, layout, table, pairs[0], telling)
    means, noise = _replicate_means(records.value, firsts)
    if not layout.replicates:
        notes.append(
            f"{where(table, records.row[pairs[0, 1]])}: a unit has two values at one time, and they count as "
            "their mean." + (f" This happens at {len(clashes):,} times in all." if len(clashes) > 1 else "")
        )
    elif telling and not _REPLICATE.fullmatch(telling.column):
        notes.append(
            f'`replicates=True` averages rows that differ in "{telling.column}" ({listing(telling.labels)}). '
            "If those are different signals, keep one with `where=`."
        )
    return replace(
        source, records=replace(kept, value=means), replicate_noise=noise if layout.replicates else None
    )


def _two_values(
    source: Source, layout: Layout, table: pd.DataFrame, pair: Indices, telling: Kinds | None
) -> InputError:
    records = source.records
    values = [source.states[int(v)] if source.states else f"{v:g}" for v in records.value[pair].tolist()]
    fixes = []
    if telling:
        fixes.append(
            f'The column "{telling.column}" tells them apart ({listing(telling.labels)}). '
            f"Keep {telling.advice(layout)}"
        )
    if not telling or _REPLICATE.fullmatch(telling.column):
        fixes.append("If they are repeated measurements, pass `replicates=True`.")
    if not telling and layout.unit is None and layout.time is not None:
        fixes.append("If the file holds several series, name their column with `unit=`.")
    elif not telling and layout.subject is not None:
        fixes.append("If they are of different subjects, give their units different names.")
    if source.kind == "dated" and records.offset is None:
        fixes.append("If the clocks went back, pass `timezone=`, such as `timezone='Europe/Madrid'`.")
    one, other = (where(table, row) for row in records.row[pair])
    return InputError(
        f'{other}: "{source.names[records.unit[pair[0]]]}" has two different values at one time, '
        f"{values[1]} here and {values[0]} in {one}.\n{' '.join(fixes)} Otherwise remove one."
    )


def _best_described(records: Records, firsts: Indices, facts: pd.DataFrame | None) -> Indices:
    """Of each run of rows, the first that fills the most facts, such as the row of a dose."""
    if facts is None or not facts.shape[1]:
        return firsts
    filled = np.sum([filled_cells(column) for _, column in facts.items()], axis=0)[records.row]
    run = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(filled)))
    return np.lexsort((-filled, run))[firsts]


def _replicate_means(values: Floats, firsts: Indices) -> tuple[Floats, float | None]:
    """Each group's mean, and the pooled variance within groups times the average of 1/size."""
    seen = ~np.isnan(values)
    counts = np.add.reduceat(seen.astype(int), firsts)
    means = np.add.reduceat(np.nan_to_num(values), firsts) / np.where(counts, counts, np.nan)
    squares = np.nansum((values - np.repeat(means, np.diff(firsts, append=len(values)))) ** 2)
    counts = counts[counts > 0]
    freedom = (counts - 1).sum()
    return means, float(squares / freedom * np.mean(1 / counts)) if freedom else None
