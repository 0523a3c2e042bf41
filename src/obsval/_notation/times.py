"""Times and durations, to and from the way users write them."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from obsval._errors import InputError
from obsval._notation.days import DAYS_IN, Calendar, day_name, parse_day
from obsval._notation.numbers import NUMBER, parse_number
from obsval._options.values import Time, typed

_SECONDS = {
    "ms": 0.001,
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
    **dict.fromkeys(("w", "week", "weeks"), 604800.0),
}
_SECOND = 1 / 3600
_DURATION = re.compile(rf"({NUMBER})?\s*([a-z]+)")
_CLOCK = re.compile(r"(?:([0-9]{1,5})d\s*\+\s*)?([0-9]{1,2})(?::([0-9]{2})(?::([0-9]{2}))?)?\s*([ap]m)?")


@dataclass(frozen=True)
class TimeAxis:
    """What the numbers on a grid mean.

    `number`: the data's own unit, which lasts `unit_seconds` where that is known.
    `clock`: hours from the period's start, which is `origin` hours after midnight.
    `relative`: from 0 to 1 over each unit's own span.

    A clock axis with a `calendar` names its days, from `first_day` on. Where its grid has one reading a day or
    fewer, `daily_at` is the hour of the day that a day's name stands for.
    """

    kind: Literal["number", "clock", "relative"] = "number"
    origin: float = 0.0
    unit_seconds: float | None = None
    calendar: Calendar | None = None
    first_day: int = 0
    daily_at: float | None = None

    @classmethod
    def clock(cls, origin: float = 0.0) -> "TimeAxis":
        return cls("clock", origin, 3600.0)

    def parse_time(self, text: Time) -> float:
        """A time on this axis, from `2.5`, `08:00`, `8pm`, `1d+08:00`, `90min`, `Mon` or `03-15 08:00`."""
        written = typed(text).strip()
        if self.calendar is None:
            parse_day(written, None)  # refuses the name of a day
        elif (named := parse_day(written, self.calendar)) is not None:
            days = named[0] - self.first_day
            clock_time = parse_clock(named[1])
            if named[1] and (clock_time is None or clock_time[0]):
                raise InputError(f'"{written}" is not a day and a time. Write it like {self.label(8)}.')
            hours = (self.daily_at or 0.0) if clock_time is None else clock_time[1] - self.origin
            return (24 * days + hours) % (24 * DAYS_IN[self.calendar])
        clock = parse_clock(written)
        if clock is None:
            return self._parse_amount(written, "time", "2.5 or 08:00")
        if self.kind != "clock":
            raise InputError(
                f'"{written}" is a clock time, but the times of this source are plain numbers. '
                "Give a number, or read dated records with `period='day'`."
            )
        day, hours = clock
        # 24:00 is the end of a day that starts at midnight, not its start.
        return 24 * day + (hours if self.origin == 0 else (hours - self.origin) % 24)

    def parse_duration(self, text: Time) -> float:
        """A length on this axis, from `15min`, `2h` or a bare number in the axis's unit."""
        length = self._parse_amount(typed(text).strip(), "duration", "90s, 15min, 2h or 3d")
        if length < 0:
            raise InputError(f'The duration "{text}" is negative. Give a length of 0 or more.')
        return length

    def parse_span(self, text: str) -> tuple[float, float]:
        """The two ends of `07:00..22:00`. The end comes first where the span crosses the period's end."""
        ends = text.split("..")
        if len(ends) != 2:
            raise InputError(f'"{text}" is not a span of time. Write it like 07:00..22:00 or 2..5.')
        start, end = map(self.parse_time, ends)
        if self.is_whole_day(ends[0]):
            start -= start % 24
        if self.is_whole_day(ends[1]):
            end += 24 - _SECOND - end % 24  # Mon..Fri holds all of Friday, and nothing of Saturday
        return start, end

    def names_day(self, text: str) -> bool:
        return parse_day(text, self.calendar) is not None

    def is_whole_day(self, text: str) -> bool:
        """Whether the text names a day, without a time of day."""
        named = parse_day(text, self.calendar)
        return named is not None and not named[1]

    def as_span(self, text: str) -> str:
        """A day that holds several times of the grid as the span of that day, and other text as it is."""
        return f"{text}..{text}" if self.daily_at is None and self.is_whole_day(text) else text

    def counts_like(self, other: "TimeAxis") -> bool:
        """Whether a number is the same time on both. Saved files of weeks may lack the calendar."""
        calendars = {self.calendar or "week", other.calendar or "week"}
        mine, theirs = ((axis.kind, axis.origin, axis.first_day) for axis in (self, other))
        return mine == theirs and len(calendars) == 1

    def _parse_amount(self, written: str, what: str, examples: str) -> float:
        if re.fullmatch(NUMBER, written.replace("−", "-")):
            return parse_number(written, f"a {what}")
        seconds = duration_seconds(written)
        if seconds is None:
            raise InputError(f'"{written}" is not a {what}. Write it like {examples}.')
        if self.unit_seconds is None:
            raise InputError(
                f'"{written}" needs times in a known unit, and those of this source are plain numbers. '
                "Give a bare number in the data's own unit."
            )
        return seconds / self.unit_seconds

    def label(self, time: float) -> str:
        """The time as a person writes it; `parse_time` reads it back."""
        if self.kind == "relative":
            # Four decimals tell the bins of the finest grid apart.
            return f"{time:.4f}".removesuffix("0")
        if self.kind == "number":
            return f"{time:.10g}" if abs(time) >= 1e3 else f"{time:g}"
        if self.calendar is not None:
            return self._dated_label(time, self.calendar)
        day, within = divmod(round(time * 3600), 86400)
        minutes, seconds = divmod((within + round(self.origin * 3600)) % 86400, 60)
        clock = f"{minutes // 60:02d}:{minutes % 60:02d}" + (f":{seconds:02d}" if seconds else "")
        return f"{day}d+{clock}" if day else clock

    def _dated_label(self, time: float, calendar: Calendar) -> str:
        if self.daily_at is not None:
            day = min(math.floor((time - self.daily_at) / 24 + 0.5 + 1e-9), DAYS_IN[calendar] - 1)
            return day_name(max(day, 0) + self.first_day, calendar)
        # No grid of a week has times less than two minutes apart.
        day, minutes = divmod(round((time + self.origin) * 60), 1440)
        return f"{day_name(day + self.first_day, calendar)} {minutes // 60:02d}:{minutes % 60:02d}"

    def span_label(self, start: float, end: float) -> str:
        """A span as `parse_span` reads it back. Whole days are named from the first to the last."""
        is_whole = start % 24 == 0 and -end % 24 <= 2 * _SECOND
        if self.calendar is None or (self.daily_at is None and not is_whole):
            return f"{self.label(start)}..{self.label(end)}"
        first, after = (math.ceil((time - (self.daily_at or 0.0)) / 24 - 1e-9) for time in (start, end))
        days = (day_name(day + self.first_day, self.calendar) for day in (first, after - 1))
        return "..".join(dict.fromkeys(days))

    def duration_label(self, length: float) -> str:
        if self.unit_seconds is None:
            return f"{length:.4g}"
        seconds = length * self.unit_seconds
        name = next((unit for unit in ("d", "h", "min") if seconds >= 2 * _SECONDS[unit]), "s")
        name = {3600: "h", 86400: "d", 60: "min"}.get(round(seconds), name)
        return f"{seconds / _SECONDS[name]:.4g}{name}"


def parse_clock(text: str) -> tuple[int, float] | None:
    """The day and the hours after midnight of a clock time, or None if the text is not written as one."""
    match = _CLOCK.fullmatch(text.strip().lower())
    if match is None or (match[3] is None and match[5] is None):
        return None
    day, hour, minute, second = (int(part or 0) for part in match.groups()[:4])
    valid = (
        minute < 60
        and second < 60
        and (1 <= hour <= 12 if match[5] else (hour, minute, second) <= (24, 0, 0))
    )
    if not valid:
        raise InputError(f'"{text}" is not a time of day. Write it like 08:00, or 1d+08:00 for the next day.')
    if match[5]:
        hour = hour % 12 + (12 if match[5] == "pm" else 0)
    return day, hour + minute / 60 + second / 3600


def duration_seconds(text: str) -> float | None:
    """The seconds in `15min`, `2h` or `day`, or None if the text is not written as a duration."""
    match = _DURATION.fullmatch(text.strip().lower())
    if match is None or match[2] not in _SECONDS:
        return None
    return parse_number(match[1] or "1", f'"{text}"') * _SECONDS[match[2]]
