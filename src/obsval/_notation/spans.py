"""Parts of the period, as the constraints name them: 07:00..22:00, or 22:00..06:00 across midnight."""

import math
import re
from dataclasses import dataclass

import numpy as np

from obsval._errors import InputError
from obsval._model import Floats, Mask
from obsval._notation.protocols import Timeline
from obsval._notation.times import parse_clock

_COUNTS = re.compile(r"([0-9]{1,6})|([0-9]{1,6})?\s*\.\.\s*([0-9]{1,6})?")


@dataclass(frozen=True)
class Span:
    """The union of some stretches of time (start, end), in order and apart."""

    stretches: tuple[tuple[float, float], ...]
    tolerance: float

    @classmethod
    def union(cls, spans: list["Span"]) -> "Span":
        merged: list[tuple[float, float]] = []
        for start, end in sorted(stretch for span in spans for stretch in span.stretches):
            if merged and start <= merged[-1][1] + spans[0].tolerance:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            else:
                merged.append((start, end))
        return cls(tuple(merged), spans[0].tolerance)

    @property
    def _ends(self) -> Floats:
        return np.array(self.stretches).T[:, :, None]

    def holds(self, starts: Floats, ends: Floats) -> Mask:
        """Whether each reading from start to end lies inside, both ends included."""
        low, high = self._ends
        return ((starts >= low - self.tolerance) & (ends <= high + self.tolerance)).any(axis=0)

    def meets(self, starts: Floats, ends: Floats) -> Mask:
        """Whether each reading touches the span. A window does not hold its own end."""
        low, high = self._ends
        last = np.maximum(starts, ends - 2 * self.tolerance)
        return ((starts <= high + self.tolerance) & (last >= low - self.tolerance)).any(axis=0)

    def counts(self, times: Floats) -> Mask:
        """Whether each time lies inside, the end left out: adjacent spans then share no time."""
        low, high = self._ends
        return ((times >= low - self.tolerance) & (times < high - self.tolerance)).any(axis=0)


def parse_spans(text: str | float, timeline: Timeline) -> list[Span]:
    """A span or a single time. In a period of several days, times of day give one span for each day."""
    grid = timeline.grid
    axis = timeline.axis
    written = timeline.axis.as_span(str(text))
    start, end = axis.parse_span(written) if ".." in written else (axis.parse_time(written),) * 2
    is_daily = all(parse_clock(part) is not None and "+" not in part for part in written.split(".."))
    if ".." in written and start == end and axis.origin and is_daily:
        end += 24  # 04:00..04:00 is the whole of a day that starts at 04:00
    days = range(math.ceil(grid.length / 24 - 1e-9) if is_daily else 1)
    if end < start:
        end += 24 if is_daily else grid.length
    stretches = [(start + 24 * day, end + 24 * day) for day in days]
    if ".." not in written:
        stretches = [
            (grid.times[grid.nearest(at)],) * 2 if at <= grid.end else (at, at) for at, _ in stretches
        ]
    # A stretch that passes the end of the period goes on from its start.
    wraps = grid.cyclic or is_daily or axis.parse_time(written.split("..")[-1]) < start
    turn = 24 * len(days) if is_daily and not grid.cyclic else grid.length
    shifts = (-turn, 0.0, turn) if wraps else (0.0,)
    return [Span(tuple((low + by, high + by) for by in shifts), grid.tolerance) for low, high in stretches]


def parse_quota(text: str, timeline: Timeline) -> tuple[list[Span], int, float]:
    """The spans, and the fewest and most readings in each, of 06:00..12:00=2, =1..2, =1.. or =..2."""
    span, _, counts = (part.strip() for part in text.partition("="))
    span = f"{span}..{span}" if timeline.axis.is_whole_day(span) else span
    match = _COUNTS.fullmatch(counts)
    if match is None or not any(match.groups()) or ".." not in span:
        raise InputError(
            f"`count={text!r}` is not a span with a count. Write it like 06:00..12:00=2 for exactly 2, "
            "=1..2 for 1 or 2, =1.. for at least 1, or =..2 for at most 2."
        )
    low, high = int(match[1] or match[2] or 0), float(match[1] or match[3] or math.inf)
    if low > high:
        raise InputError(f"`count={text!r}` asks for at least {low} and at most {high:g}. Swap the two.")
    return parse_spans(span, timeline), low, high
