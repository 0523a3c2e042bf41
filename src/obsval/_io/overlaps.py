"""Episodes of one unit that list the same time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from obsval._errors import InputError
from obsval._model import Records, run_starts

_ROUNDING = 1e-14


def without_overlaps(records: Records, locate: Callable[[int], str], notes: list[str]) -> Records:
    """Time that two episodes agree on counts once, and an episode wholly inside a longer one interrupts it."""
    if not len(records.time):
        return records
    end = records.end
    reached = pd.Series(end).groupby(records.unit).cummax().to_numpy()
    holder = np.maximum.accumulate(np.where(end == reached, np.arange(len(end)), 0))[:-1]
    before = np.where(records.continues, reached[:-1], -np.inf)
    overlap = np.minimum(before, end[1:]) - records.time[1:] > _ROUNDING * np.abs(end[1:])
    labels = np.nan_to_num(records.value, nan=np.inf)
    is_mixed = np.isin(records.unit, records.unit[1:][overlap & (labels[1:] != labels[holder])])
    result = records.clipped(np.where(is_mixed, np.inf, np.append(-np.inf, before)), np.inf)
    inner: list[int] = []
    for unit in np.unique(records.unit[is_mixed]):
        own = records.take(np.arange(*np.searchsorted(records.unit, [unit, unit + 1])))
        own = own.take(np.lexsort((-own.length, own.time)))
        inner += _inner_rows(own, locate)
        result = result.joined(_uppermost(own))
    if inner:
        notes.append(
            f"{locate(min(inner))}: episodes that lie inside a longer one interrupt it ({len(inner):,}). "
            "To keep only one kind of row, pass `where=`."
        )
    return result.in_order()


def _inner_rows(records: Records, locate: Callable[[int], str]) -> list[int]:
    """The rows inside an episode of another value, for one unit's episodes by start, the longer first."""
    starts = records.time.tolist()
    ends = records.end.tolist()
    labels = np.nan_to_num(records.value, nan=np.inf).tolist()
    inner = []
    running: list[int] = []
    for at, (start, end) in enumerate(zip(starts, ends, strict=True)):
        slack = _ROUNDING * abs(start)
        running = [other for other in running if ends[other] > start + slack]
        unlike = [other for other in running if labels[other] != labels[at]]
        for other in unlike:
            if end > ends[other] + slack or (start, end) == (starts[other], ends[other]):
                raise InputError(
                    f"{locate(records.row[at])} overlaps {locate(records.row[other])}, which has another value. "
                    "Correct their times; if they are of different units, pass `unit=`; to keep one kind of row, "
                    "`where=`."
                )
        if unlike:
            inner.append(int(records.row[at]))
        running.append(at)
    return inner


def _uppermost(records: Records) -> Records:
    """One unit's episodes, each laid over those before it."""
    edges = np.unique(np.append(records.time, records.end))
    owners = np.full(len(edges), -1)
    for at, (low, high) in enumerate(np.searchsorted(edges, np.column_stack([records.time, records.end]))):
        owners[low:high] = at
    firsts = run_starts(owners)
    starts = edges[firsts[:-1]]
    ends = edges[firsts[1:]]
    owners = owners[firsts[:-1]]
    listed = (owners >= 0) & (ends - starts > _ROUNDING * np.abs(starts))
    return replace(records.take(owners[listed]), time=starts[listed], length=(ends - starts)[listed])
