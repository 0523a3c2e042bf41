"""A mistyped year among the dates of episodes, which would stretch a record over all the time between."""

import numpy as np

from obsval._errors import InputError
from obsval._io.cells import where
from obsval._io.source import DAY, Source
from obsval._model import run_starts

_SUSPECT = 300 * DAY
_REFUSED = 10 * 365 * DAY


def check_strays(source: Source, notes: list[str]) -> None:
    """Name two dates of a unit that are ten times as far apart as the rest of it, and as a usual episode."""
    records = source.records
    unit = np.tile(records.unit, 2)
    time = np.append(records.time, records.end)
    row = np.tile(records.row, 2)
    lengths = records.length
    if source.spans is not None:
        unit = np.append(unit, np.repeat(np.arange(len(source.spans)), 2))
        time = np.append(time, source.spans)
        row = np.append(row, np.full(source.spans.size, -1))
        lengths = np.diff(source.spans)[:, 0]
    if not len(time) or np.ptp(time) < _SUSPECT:
        return
    order = np.lexsort((time, unit))
    unit = unit[order]
    time = time[order]
    row = row[order]
    firsts = run_starts(unit)
    spans = np.repeat(np.maximum.reduceat(time, firsts) - time[firsts], np.diff(firsts, append=len(time)))[1:]
    gaps = np.where(unit[1:] == unit[:-1], np.diff(time), 0)
    usual = np.quantile(lengths, 0.5, method="lower")
    gaps[gaps < np.maximum(10 * np.maximum(spans - gaps, usual), _SUSPECT)] = 0
    if not gaps.any():
        return
    at = int(gaps.argmax())
    odd = at + int(abs(time[at + 1] - np.median(time)) > abs(time[at] - np.median(time)))
    place = "`records=`" if row[odd] < 0 or source.table is None else where(source.table, int(row[odd]))
    early, late = np.datetime_as_string(time[at : at + 2].astype("datetime64[s]"), unit="D")
    text = (
        f'{place}: the dates of "{source.names[unit[at]]}" jump from {early} to {late}. '
        "If a year is mistyped, correct it."
    )
    if gaps[at] > _REFUSED:
        raise InputError(f"{text} Otherwise give the two parts different names.")
    notes.append(text)
