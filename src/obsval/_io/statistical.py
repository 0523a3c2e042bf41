"""The files of Stata, SAS and SPSS."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from obsval._errors import InputError
from obsval._io.source import DAY

_PACKAGES = {".dta": "Stata", ".sas7bdat": "SAS", ".xpt": "SAS", ".sav": "SPSS", ".zsav": "SPSS"}
STATISTICAL = tuple(_PACKAGES)

# A column's format says whether its numbers are times. pyreadstat converts only the formats that it lists, and
# wraps durations at 24 hours. So here are the families: how the format begins, the seconds in one count, and the
# day that it counts from, which a duration lacks. The first that fits holds.
_TIME_FORMATS = {
    "Stata": (
        (r"%-?t[cC](?:[Hh]{2}|[.:_]|MM|SS|s|[ap]m|[AP]M)+$", 0.001, None),
        (r"%-?t[cC]", 0.001, "1960-01-01"),
        (r"%-?t?d", DAY, "1960-01-01"),
    ),
    "SAS": (
        (r"DATETIME|DATEAMPM|MDYAMPM|NLDATM|DT[A-Z]|(?:E|B|IS)8601(?:D[NTXZ]|LX)", 1, "1960-01-01"),
        (r"TIME|TOD|HHMM|HOUR|MMSS|NLTIM|(?:E|B|IS)8601(?:T|LZ)", 1, None),
        (
            r"DATE|DDMMYY|MMDDYY|MMYY|MONYY|YY|JULIAN|WEEKDAT|WORDDAT|NLDATE|(?:E|B|IS)8601DA",
            DAY,
            "1960-01-01",
        ),
    ),
    "SPSS": (
        (r"[AEJS]?DATE|YMDHMS|QYR|MOYR|WKYR", 1, "1582-10-14"),
        (r"[DM]?TIME", 1, None),
    ),
}
_STATA_PERIODS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2, "y": 1}


def read_statistical(path: Path) -> pd.DataFrame:
    """With times as times, and labelled codes as their labels."""
    import pyreadstat

    suffix = path.suffix.lower()
    readers: dict[str, Any] = {
        ".dta": pyreadstat.read_dta,
        ".sas7bdat": pyreadstat.read_sas7bdat,
        ".xpt": pyreadstat.read_xport,
    }
    # A transport file does not count its rows, but it is made of records of 80 bytes.
    if suffix == ".xpt" and path.stat().st_size % 80:
        raise InputError(f"{path.name} is cut short, or is no SAS transport file. Fetch it again.")
    # Nor does it say how its text is encoded, and any bytes are Latin-1.
    encoding = "ISO-8859-1" if suffix == ".xpt" else None
    try:
        frame, meta = readers.get(suffix, pyreadstat.read_sav)(
            str(path), disable_datetime_conversion=True, encoding=encoding
        )
        return pd.DataFrame(
            {name: _as_shown(cells, meta, _PACKAGES[suffix]) for name, cells in frame.items()}
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise InputError(f"Cannot read {path.name} ({error}). Save it again, or export it as CSV.") from error


def _as_shown(cells: pd.Series, meta: Any, package: str) -> pd.Series:
    stored = meta.readstat_variable_types[cells.name]
    if labels := meta.variable_value_labels.get(cells.name):
        return cells.astype(object).map(lambda code: labels.get(code, code))
    if stored == "string":
        return cells
    cells = pd.to_numeric(cells)
    shown = meta.original_variable_types.get(cells.name) or ""
    for pattern, seconds, origin in _TIME_FORMATS[package]:
        if re.match(pattern, shown if package == "Stata" else shown.upper()):
            return _times(cells.astype(float) * seconds, origin)
    if period := re.match(r"%-?t([wmqhy])", shown):
        return _stata_periods(cells.astype(float), period[1])
    return cells.astype(np.float32) if stored == "float" else cells


def _times(seconds: pd.Series, origin: str | None) -> pd.Series:
    """Dates; or without an origin, clock times where all lie within one day, and else durations."""
    elapsed = (seconds.to_numpy() * 1000).round().astype("timedelta64[ms]")
    if origin is None and seconds.max() > 3650 * DAY:
        origin = "1960-01-01"  # A whole date and time, of which the format shows only the clock.
    if origin is not None:
        return pd.Series(np.datetime64(origin, "ms") + elapsed)
    if seconds.min() >= 0 and seconds.max() < DAY:
        return pd.Series(np.datetime64(0, "ms") + elapsed).dt.time
    return pd.Series(elapsed)


def _stata_periods(counts: pd.Series, letter: str) -> pd.Series:
    """The first day of each week, month, quarter, half or year. All but years count from 1960."""
    in_year = _STATA_PERIODS_A_YEAR[letter]
    years, within = np.divmod(counts.to_numpy() - 1960 * (letter == "y"), in_year)
    months = 12 * years + (0 if letter == "w" else within * 12 / in_year)
    days = 7 * within if letter == "w" else 0 * within
    firsts = np.datetime64("1960-01") + months.astype("timedelta64[M]")
    return pd.Series(firsts.astype("datetime64[s]") + days.astype("timedelta64[D]"))
