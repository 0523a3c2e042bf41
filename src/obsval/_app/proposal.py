"""A first guess at a table's columns and period. The page shows it in the controls, where it can be changed."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

import obsval

_ROWS = 5000  # that are looked at, spread over the table
_DATE = r"\d{1,4}[-/.](?:\d{1,2}|[A-Za-z]{3})[-/.]\d{2,4}.*"
_CLOCK = r"\d{1,3}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[AaPp][Mm])?"
_NUMBER = r"[-+<>]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
_TIME_HEADER = re.compile(
    rf"{_DATE}|{_CLOCK}|(?:day|week|visit|[tdhx])?[ _]?[\d.]+ ?(?:s|min|h|d)?", re.IGNORECASE
)
# A clock time that a statistics package or a spreadsheet has put on its day zero.
_DATED_CLOCK = rf"(?:1960-01-01|1970-01-01|1900-01-01|1899-12-3[01])[ T]{_CLOCK}"
_TIME_WORDS = r"time|timestamp|datetime|date|hours?|minutes?|days?|weeks?|visit|t|tad|\w*tptnum|[an][rf]rlt"
_VALUE_WORDS = r"dv|value|conc|concentration|\w\wstresn|aval"
_UNIT_WORDS = (
    "id|u?subjid|subject|patient|person|participant|animal|record|series|unit|station|site|case|night"
)
_NEVER_VALUES = "no|row|index|year|month|day|doy|hour|minute|evid|mdv|amt|cmt|occ|age|sex|dose"
_PARTS = ("year", "month", "day", "doy", "hour", "minute")
_ENOUGH_UNITS = 10
_DAY = 1440  # minutes
_BIN_MINUTES = (2, 10, 20, 30)


def under_header(
    table: pd.DataFrame, read: Callable[[int], pd.DataFrame]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table and its option `skip`, where a title was taken for the header and the next line names the time."""
    names = list(map(str, table.columns))
    if _named(names, _TIME_WORDS) or not len(table) or table.index.dtype.kind != "i":
        return table, {}
    first = int(table.index[0])  # the file's row
    for skip in range(max(first - 2, 1), first):
        with suppress(obsval.InputError):
            lower = read(skip)
            if _named(list(map(str, lower.columns)), "date|time|timestamp|datetime"):
                return lower, {"skip": skip}
    return table, {}


def propose(table: pd.DataFrame, is_folder: bool) -> dict[str, str]:
    """The options `unit`, `time`, `value`, `start` and `end`. A wide table needs none."""
    names = [name for name in table.columns if name and list(table.columns).count(name) == 1]
    if sum(bool(_TIME_HEADER.fullmatch(name)) for name in names) > max(2, len(names) / 2):
        return {}
    cells = table[names].iloc[:: max(1, len(table) // _ROWS)].astype("string").fillna("")
    starts = _named(names, "start|onset|begin")
    ends = _named(names, "end|stop|duration") or _named(names, "length|seconds|minutes")
    is_episodes = bool(starts and ends)
    when = [starts[0], ends[0]] if is_episodes else _time_columns(cells)
    others = [name for name in names if name not in when]
    unit = [] if is_folder else _unit_columns(cells[others])
    others = [name for name in others if name not in unit]
    when = when or _repeated_times(table[others].head(_ROWS), unit)
    others = [name for name in others if name not in when]
    values = _named(others, _VALUE_WORDS) or [
        name
        for name in others
        if _is_measurement(cells[name]) and not re.fullmatch(_NEVER_VALUES, name.lower())
    ]
    if is_episodes:
        values = [name for name in others if not _mostly(cells[name], _NUMBER)] or values
    proposal = {"unit": ",".join(unit), "value": next(iter(values or others[-1:]), "")}
    proposal |= {"start": when[0], "end": when[1]} if is_episodes else {"time": ",".join(when)}
    return {name: columns for name, columns in proposal.items() if columns}


def propose_period(table: pd.DataFrame, options: dict[str, str], read: Callable[..., obsval.Pilot]) -> str:
    """For dates or clock times: the shortest period that holds several readings, and of which there are enough.

    Failing that, it is the one that gives the most units.
    """
    when = [name for name in options.get("time", "").split(",") if name]
    cells = table.head(_ROWS).astype("string").fillna("")
    has_clock = "hour" in map(str.lower, when[1:]) or any(
        _mostly(cells[name], rf"(?:.*[ T])?{_CLOCK}.*") for name in when
    )
    has_dates = len(when) > 2 or any(_mostly(cells[name], _DATE) for name in when)
    periods = ["day"] if has_clock else []
    if has_dates:
        periods += ["week", "month", "year"] if "unit" in options else ["year", "month", "week"]
    if periods and "unit" in options:
        periods.append("")
    # What becomes of values below a limit is the user's choice, and has no bearing on the period.
    has_limits = "value" in options and cells[options["value"]].str.startswith("<").any()
    units = dict.fromkeys(periods, 0)
    for period in periods:
        with suppress(obsval.InputError):
            pilot = read(period=period or None, below_limit="half" if has_limits else None)
            units[period] = len(pilot.units) if len(pilot.times) > 2 and len(pilot.units) > 1 else 0
            if units[period] >= _ENOUGH_UNITS:
                return period
    return max(units, key=units.__getitem__, default="")


def propose_grid(pilot: obsval.Pilot) -> dict[str, int]:
    """Where a day's times have seconds, such as 07:02:30: the finest bins whose middles are whole minutes."""
    minutes = 60 * np.asarray(pilot.times)
    step = round(_DAY / len(minutes), 6)
    widths = [width for width in _BIN_MINUTES if width >= step >= 1]
    has_seconds = not np.allclose(minutes, minutes.round(), rtol=0, atol=1e-3)
    return {"grid": _DAY // widths[0]} if has_seconds and widths else {}


def _named(names: list[str], words: str) -> list[str]:
    """The headers that have one of these words, such as "id" in PatientID or patient_id."""
    spaced = {name: re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower() for name in names}
    return [name for name in names if re.search(rf"\b(?:{words})\b", spaced[name])]


def _mostly(cells: pd.Series, pattern: str) -> bool:
    filled = cells[~cells.isin(["", "NA", "NaN", "."])]
    return bool(len(filled)) and filled.str.fullmatch(pattern).mean() > 0.8


def _time_columns(cells: pd.DataFrame) -> list[str]:
    names = list(cells.columns)
    parts = [name for part in _PARTS for name in names if name.lower() == part]
    if len(parts) >= 3:
        return parts
    dates = [name for name in names if _mostly(cells[name], _DATE)]
    clocks = [name for name in names if _mostly(cells[name], f"{_CLOCK}|{_DATED_CLOCK}")]
    dates = [name for name in dates if name not in clocks]
    finest = sorted(dates, key=lambda name: -cells[name].nunique())[:1]
    if finest and _mostly(cells[finest[0]], r".*\d:\d\d.*"):
        return finest
    return finest + clocks[:1] or _named(names, _TIME_WORDS)[:1]


def _repeated_times(rows: pd.DataFrame, unit: list[str]) -> list[str]:
    """Where no header says so: the first column of numbers that mostly rise from row to row, and that units share."""
    for name in rows.columns if unit else []:
        numbers = pd.to_numeric(rows[name], errors="coerce")
        if 2 < numbers.nunique() <= len(rows) / 2 and (numbers.diff() > 0).mean() > 0.6:
            return [name]
    return []


def _unit_columns(cells: pd.DataFrame) -> list[str]:
    """A column whose few names each come many times; with NONMEM's occasions, if there are any."""
    repeated = [name for name in cells.columns if 1 < cells[name].nunique() <= len(cells) / 2]
    in_runs = [
        name
        for name in repeated
        if not _mostly(cells[name], _NUMBER)
        and (cells[name] != cells[name].shift()).sum() <= 1.5 * cells[name].nunique()
    ]
    unit = (_named(repeated, _UNIT_WORDS) or in_runs)[:1]
    return unit + [name for name in repeated if unit and name.upper() == "OCC"]


def _is_measurement(cells: pd.Series) -> bool:
    """Numbers that vary, and that do not just count the rows."""
    if not _mostly(cells, _NUMBER) or cells.nunique() < 3:
        return False
    steps = np.diff(pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan))
    return not (steps == steps[0]).all()
