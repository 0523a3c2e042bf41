"""Dates, clock times and zones as files spell them."""

import re
from collections.abc import Callable
from datetime import date, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
from dateutil import parser

from obsval._errors import InputError
from obsval._io.source import DAY, HOUR
from obsval._model import Floats, Indices, Mask

_NUMERIC_DATE = re.compile(r"(?:[^\W\d]+\.?,? +)?([0-9]{1,4})([-/. ]) ?([0-9]{1,2})\2 ?([0-9]{1,4})\.?")
_SHORT_DATE = re.compile(r"[0-9]{2}([-/.])[0-9]{1,2}\1[0-9]{2}")
_COMPACT_DATE = re.compile(r"((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})")
_CLOCK = re.compile(
    r"([0-9]{1,4})(?:[:.h]([0-5][0-9])(?:[:.]([0-5][0-9](?:[.,][0-9]+)?))?)?\s*(?:([ap])\.? ?m\.?|h|uhr)?"
    r"\s*(z|utc|gmt)?\s*(?:([+-])([01]?[0-9])(?::?([0-5][0-9]))?)?"
)
_EPOCH = date(1970, 1, 1)


def clock_seconds(text: str) -> tuple[float, float]:
    """Seconds after midnight and the offset from UTC, each NaN where the text gives none."""
    match = _CLOCK.fullmatch(text.lower())
    if match is None or (match[4] and not 1 <= int(match[1]) <= 12):
        return np.nan, np.nan
    hour = int(match[1]) % 12 + 12 * (match[4] == "p") if match[4] else int(match[1])
    seconds = hour * HOUR + int(match[2] or 0) * 60 + float((match[3] or "0").replace(",", "."))
    if match[6]:
        return seconds, int(f"{match[6]}1") * (int(match[7]) * HOUR + int(match[8] or 0) * 60)
    return seconds, 0.0 if match[5] else np.nan


def day_number(year: float, month: float, day: float) -> float:
    """Days from the start of 1970, or NaN if there is no such date."""
    try:
        whole = year % 1 == month % 1 == day % 1 == 0
        return float((date(int(year), int(month), int(day)) - _EPOCH).days) if whole else np.nan
    except (ValueError, OverflowError):
        return np.nan


class MixedOrders(InputError):
    """Some dates have the day first, and others the month."""


class Dates(NamedTuple):
    days: Floats  # NaN for what is no date
    evidence: Indices | None = None  # 1 where a date could be read in both orders, 2 where it shows the order
    doubt: str | None = None


def parse_dates(texts: list[str], order: str | None, locate: Callable[[int], str]) -> Dates:
    """Day numbers. One order of day and month must fit them all."""
    if order:
        return Dates(np.array([_parse_date(text, order) for text in texts]))
    day_first, month_first = (np.array([_parse_date(text, way) for text in texts]) for way in ("dmy", "mdy"))
    only_day = np.isnan(month_first) & ~np.isnan(day_first)
    only_month = np.isnan(day_first) & ~np.isnan(month_first)
    days = month_first if only_month.any() else day_first
    doubt = _year_first_doubt(texts, days, locate)
    if only_day.any() and only_month.any():
        raise MixedOrders(
            f"{locate(int(only_day.argmax()))} has the day first, but {locate(int(only_month.argmax()))} "
            "has the month first. Write all dates one way, such as 2024-03-25."
        )
    unclear = np.abs(day_first - month_first) > 0
    if unclear.any() and not (only_day.any() or only_month.any()):
        raise InputError(
            f"{locate(int(unclear.argmax()))} is ambiguous: no date in the file shows whether the day or the "
            "month comes first. Pass `date_order='dmy'` (day first) or `date_order='mdy'` (month first)"
            + (", or `date_order='ymd'` (year first)." if doubt else ".")
        )
    return Dates(
        days, (unclear + 2 * (only_day | only_month)).astype(np.int8) if unclear.any() else None, doubt
    )


def _year_first_doubt(texts: list[str], days: Floats, locate: Callable[[int], str]) -> str | None:
    """A warning where dates such as 24-03-11 could have the year first; an error where that fits them better."""
    short = [at for at, text in enumerate(texts) if _SHORT_DATE.fullmatch(text)]
    other = np.array([_parse_date(texts[at], "ymd") for at in short])
    if not short or np.isnan(other).any():
        return None
    if np.isnan(days[short]).any() or np.ptp(other) < np.ptp(days[short]):
        raise InputError(
            f"{locate(short[0])} may have the year first or last. Pass `date_order='ymd'` (year first), "
            "`date_order='dmy'` or `date_order='mdy'`."
        )
    read = np.datetime64(int(days[short[0]]), "D")
    return f"{locate(short[0])} is read as {read}. If the year comes first, pass `date_order='ymd'`."


def _parse_date(text: str, order: str) -> float:
    if match := _COMPACT_DATE.fullmatch(text):
        return day_number(*map(int, match.groups()))
    if match := _NUMERIC_DATE.fullmatch(text):
        parts = dict(zip("ymd" if len(match[1]) == 4 else order, match.group(1, 3, 4), strict=True))
        year = int(parts["y"])
        if len(parts["y"]) == 2:
            year += 2000 if year < 69 else 1900
        # A word in front may be the weekday; a month's name is left to dateutil.
        return day_number(year, int(parts["m"]), int(parts["d"])) if year >= 1000 else np.nan
    if len(text) > 40 or not re.search("[A-Za-z]{3}", text):
        return np.nan
    try:
        # Two defaults give the same date only if the text holds all three parts.
        one, other = (
            parser.parse(text, default=datetime(2000 + i, i, i), ignoretz=True, yearfirst=order == "ymd")
            for i in (1, 3)
        )
    except (ValueError, ArithmeticError):
        return np.nan
    return day_number(one.year, one.month, one.day) if one == other else np.nan


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError(f'"{name}" is not a time zone. Name one like `timezone="Europe/Madrid"`.') from error


def seconds_of(moments: pd.DatetimeIndex) -> Floats:
    """Seconds from the start of 1970; NaN where missing."""
    ticks = np.timedelta64(1, "s") / np.timedelta64(1, moments.unit)
    if moments.unit != "ns":  # only counts of nanoseconds are too long for a float
        return np.where(moments.isna(), np.nan, moments.asi8 / ticks)
    whole, part = np.divmod(moments.asi8, int(ticks))
    return np.where(moments.isna(), np.nan, whole + part / ticks)


def _moments(seconds: Floats) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.floor(np.nan_to_num(seconds)).astype(np.int64).astype("datetime64[s]"))


def offsets_at(utc: Floats, name: str) -> Floats:
    """The zone's offset at each moment."""
    moments = _moments(utc)
    local = moments.tz_localize("UTC").tz_convert(zone(name)).tz_localize(None)
    return seconds_of(local) - seconds_of(moments)


def offsets_of_clock(local: Floats, name: str, series: Indices) -> Floats:
    """The zone's offset at each local time; NaN in the hour that the clocks skip.

    In the hour that comes twice, a series' repeat of a time has the second offset, and so has a time that
    follows a step back. Where sorting has shuffled the two hours together, the first keeps the series' step.
    """
    moments = _moments(local)
    early, late = (
        seconds_of(moments)
        - seconds_of(
            moments.tz_localize(zone(name), ambiguous=np.full(len(local), summer), nonexistent="NaT")
        )
        for summer in (True, False)
    )
    twice = np.flatnonzero(np.abs(early - late) > 0)
    if twice.size:
        steps = np.diff(local)[series[1:] == series[:-1]]
        twice = twice[::-1] if (steps < 0).sum() > (steps > 0).sum() else twice
        times = pd.Series(local[twice])
        night = [series[twice], local[twice] // DAY]
        again = (times.groupby(night).diff() <= 0).groupby(night).cummax().to_numpy()
        same = times.groupby([series[twice], local[twice]])
        again = np.where(same.transform("size") > 1, same.cumcount() % 2 == 1, again)
        for (owner, _), at in times.groupby(night).indices.items():
            shuffled = _second_pass(local[twice[at]], local[series == owner])
            if shuffled is not None:
                again[at] = shuffled
        early[twice] = np.where(again, np.minimum(early, late)[twice], np.maximum(early, late)[twice])
    return early


def _second_pass(times: Floats, every: Floats) -> Mask | None:
    """Which of the sorted `times` of a repeated hour are of its second pass; None unless they are too dense for one.

    `every` holds all the times of their series.
    """
    gaps = np.diff(times)
    if (gaps < 0).any() or not gaps.any():
        return None
    distinct = np.unique(every[~np.isnan(every)])
    step = np.median(np.diff(distinct))
    if gaps[gaps > 0].min() > 0.6 * step:
        return None
    earlier = distinct[distinct < times[0]]
    last = earlier[-1] if earlier.size else times[0] - step
    again = np.ones(len(times), dtype=bool)
    while (later := np.flatnonzero(times > last + step / 2)).size:
        nearest = later[np.abs(times[later] - last - step).argmin()]
        again[nearest] = False
        last = times[nearest]
    return again
