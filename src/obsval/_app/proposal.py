"""A first guess at a table's columns and period. The page shows it in the controls, where it can be changed."""

import re
from collections.abc import Callable
from contextlib import suppress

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
_TIME_WORDS = "time|timestamp|datetime|hours?|minutes?|days?|weeks?|visit|t|tad"
_UNIT_WORDS = "id|u?subjid|subject|patient|person|participant|animal|record|series|unit|station|site|case"
_NEVER_VALUES = "no|row|index|year|month|day|hour|minute|evid|mdv|amt|cmt|occ|age|sex|dose"
_ENOUGH_UNITS = 10


def propose(table: pd.DataFrame, is_folder: bool) -> dict[str, str]:
    """The options `unit`, `time`, `value`, `start` and `end`. A wide table needs none."""
    names = [name for name in table.columns if name and list(table.columns).count(name) == 1]
    if sum(bool(_TIME_HEADER.fullmatch(name)) for name in names) > max(2, len(names) / 2):
        return {}
    cells = table[names].iloc[:: max(1, len(table) // _ROWS)].astype("string").fillna("")
    starts = _named(names, "start|onset|begin")
    ends = _named(names, "end|stop|duration")
    is_episodes = bool(starts and ends)
    when = [starts[0], ends[0]] if is_episodes else _time_columns(cells)
    others = [name for name in names if name not in when]
    unit = [] if is_folder else _unit_columns(cells[others])
    others = [name for name in others if name not in unit]
    values = _named(others, "dv|value|conc|concentration") or [
        name
        for name in others
        if _is_measurement(cells[name]) and not re.fullmatch(_NEVER_VALUES, name.lower())
    ]
    if is_episodes:
        values = [name for name in others if not _mostly(cells[name], _NUMBER)] or values
    proposal = {"unit": ",".join(unit), "value": next(iter(values or others[-1:]), "")}
    proposal |= {"start": when[0], "end": when[1]} if is_episodes else {"time": ",".join(when)}
    return {name: columns for name, columns in proposal.items() if columns}


def propose_period(table: pd.DataFrame, options: dict[str, str], read: Callable[[str], obsval.Pilot]) -> str:
    """For dates or clock times: the shortest period that holds several readings, and of which there are enough."""
    when = [name for name in options.get("time", "").split(",") if name]
    cells = table[when].head(_ROWS).astype("string").fillna("")
    has_clock = len(when) > 3 or any(_mostly(cells[name], rf"(?:.*[ T])?{_CLOCK}.*") for name in when)
    has_dates = len(when) > 2 or any(_mostly(cells[name], _DATE) for name in when)
    periods = ["day"] if has_clock else []
    if has_dates:
        periods += ["week", "month", "year"] if "unit" in options else ["year", "month", "week"]
    for period in periods:
        with suppress(obsval.InputError):
            pilot = read(period)
            if len(pilot.times) > 2 and len(pilot.units) >= _ENOUGH_UNITS:
                return period
    return periods[0] if periods else ""


def _named(names: list[str], words: str) -> list[str]:
    """The headers that have one of these words, such as "id" in PatientID or patient_id."""
    spaced = {name: re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower() for name in names}
    return [name for name in names if re.search(rf"\b(?:{words})\b", spaced[name])]


def _mostly(cells: pd.Series, pattern: str) -> bool:
    filled = cells[~cells.isin(["", "NA", "NaN", "."])]
    return bool(len(filled)) and filled.str.fullmatch(pattern).mean() > 0.8


def _time_columns(cells: pd.DataFrame) -> list[str]:
    names = list(cells.columns)
    parts = [
        name for part in ("year", "month", "day", "hour", "minute") for name in names if name.lower() == part
    ]
    if len(parts) >= 3:
        return parts
    dates = [name for name in names if _mostly(cells[name], _DATE)]
    clocks = [name for name in names if _mostly(cells[name], _CLOCK)]
    finest = sorted(dates, key=lambda name: -cells[name].nunique())[:1]
    if finest and _mostly(cells[finest[0]], r".*\d:\d\d.*"):
        return finest
    return finest + clocks[:1] or _named(names, _TIME_WORDS)[:1]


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
