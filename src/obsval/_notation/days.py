"""The days of a week, a month or a year by name: Mon, 15th and 03-15."""

import re
from bisect import bisect_right
from typing import Literal

from obsval._errors import InputError

Calendar = Literal["week", "month", "year"]

DAYS_IN = {"week": 7, "month": 31, "year": 365}
MONTH_STARTS = (0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365)  # in a year without 29 February
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_PERIODS: dict[str, Calendar] = {
    **dict.fromkeys(("week", "1w"), "week"),
    **dict.fromkeys(("month", "1month", "monthly"), "month"),
    **dict.fromkeys(("year", "1year", "yearly", "1y"), "year"),
}
_DAY = re.compile(
    r"(?:(?P<week>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)|(?P<month>[0-9]{1,2})(?:st|nd|rd|th)"
    r"|(?P<year>[0-9]{1,2}-[0-9]{1,2}))(?:[\s+]+(?P<clock>.+))?"
)


def calendar_of(period: str | None) -> Calendar | None:
    """The calendar period that `period=` names, or None for a duration."""
    written = (period or "").replace(" ", "")
    # The frequencies of pandas, of which MS would otherwise be milliseconds.
    if re.fullmatch(r"[0-9]*(MS|ME?|[YAQ][SE]?(-[A-Z]{3})?)|ms", written):
        raise InputError(
            f"\"{period}\" is not a period. Pass `period='month'`, `period='year'`, or a duration such as 90min."
        )
    return _PERIODS.get(written.lower())


def parse_day(text: str, calendar: Calendar | None) -> tuple[int, str] | None:
    """The day, from 0 on Monday, the 1st or 1 January, and the time of day after it; None if it names no day."""
    match = _DAY.fullmatch(text.strip().lower())
    if match is None:
        return None
    kind = next(name for name in DAYS_IN if match[name])
    if kind != calendar:
        raise InputError(
            f'"{text}" is a day of a {kind}. It needs dated records read with `period={kind!r}`.'
        )
    if kind == "week":
        day = next((at for at, name in enumerate(_WEEKDAYS) if name.lower().startswith(match[kind])), -1)
    elif kind == "month":
        day = int(match[kind]) - 1
    else:
        month, date = map(int, match[kind].split("-"))
        is_date = 1 <= month <= 12 and 1 <= date <= MONTH_STARTS[month] - MONTH_STARTS[month - 1]
        day = MONTH_STARTS[month - 1] + date - 1 if is_date else -1
    if not 0 <= day < DAYS_IN[kind]:
        raise InputError(f'"{text}" is not a day of every {kind}. Write it like {day_name(2, calendar)}.')
    return day, match["clock"] or ""


def day_in_words(day: int, calendar: Calendar) -> str:
    """Monday, the 15th or 1 October."""
    name = day_name(day, calendar)
    if calendar == "year":
        month, date = map(int, name.split("-"))
        return f"{date} {_MONTHS[month - 1]}"
    return _WEEKDAYS[day % 7] if calendar == "week" else f"the {name}"


def day_name(day: int, calendar: Calendar) -> str:
    day %= DAYS_IN[calendar]
    if calendar == "week":
        return _WEEKDAYS[day][:3]
    if calendar == "month":
        return f"{day + 1}" + {0: "st", 1: "nd", 2: "rd"}.get(day % 20 if day < 30 else 0, "th")
    month = bisect_right(MONTH_STARTS, day)
    return f"{month:02d}-{day - MONTH_STARTS[month - 1] + 1:02d}"
