"""A paced protocol as an instruction that a technician or an autosampler can follow."""

from typing import Any

import numpy as np

from obsval._model.dimensions import KnownUnits
from obsval._notation.days import day_in_words
from obsval._notation.protocols import Timeline, rounded
from obsval._notation.times import TimeAxis
from obsval._results.pacing import Pacing
from obsval._views.layout import listing, plural

_MOST_STRETCHES = 7


def instruction(pace: Pacing, timeline: Timeline, known: KnownUnits) -> str:
    """Whole sentences: what to add up, when to read, when to wait, and how many readings to expect."""
    unit = timeline.axis.calendar or "unit"
    steps = np.diff(timeline.grid.times)
    is_regular = timeline.axis.kind == "clock" and steps.size and np.ptp(steps) <= timeline.grid.tolerance
    often = f", one for every {_length(float(steps[0]), timeline)}," if is_regular else ""
    sentences = [
        f"Add up the values of {signal_title(pace, known)}{often} from the start of each {unit}{_start(timeline)}.",
        f"Take a reading when the sum reaches {total(pace.every / 2, pace, known)}, and another each time it "
        f"has grown by a further {total(pace.every, pace, known)}.",
    ]
    if pace.barred:
        sentences.append(
            f"Read only {_allowed(pace, timeline)}. If a reading falls due at another time, wait for the next of these."
        )
    if pace.gap:
        sentences.append(
            f"Wait until at least {timeline.axis.duration_label(pace.gap)} after the last reading."
        )
    sentences += [
        "If two fall due together, one reading serves for both.",
        f"In the pilot that took from {pace.fewest} to {plural(pace.most, 'reading')} in one {unit}, and "
        f"{pace.average:.1f} on average.",
    ]
    return " ".join(sentences)


def signal_title(pace: Pacing, known: KnownUnits) -> str:
    unit = known.signals.get(pace.signal, "")
    return f"{pace.signal} ({unit})" if unit not in pace.signal else pace.signal


def total(amount: float, pace: Pacing, known: KnownUnits) -> str:
    """A sum of the signal's samples, which is in their own unit."""
    return f"{rounded(amount)} {known.signals.get(pace.signal, '')}".rstrip()


def _start(timeline: Timeline) -> str:
    axis = timeline.axis
    if axis.kind != "clock":
        return ""
    day = "" if axis.calendar is None else f" on {day_in_words(axis.first_day, axis.calendar)}"
    hour = f" at {TimeAxis.clock(axis.origin).label(0)}" if axis.origin or not day else ""
    return f",{day}{hour}"


def _allowed(pace: Pacing, timeline: Timeline) -> str:
    """The stretches of allowed times, if they are few."""
    allowed = np.delete(np.arange(timeline.grid.size), pace.barred)
    runs = np.split(allowed, np.flatnonzero(np.diff(allowed) > 1) + 1)
    if len(runs) > _MOST_STRETCHES:
        return "at the times that the design allowed"
    ends = ([timeline.axis.label(time) for time in timeline.grid.times[run[[0, -1]]]] for run in runs)
    return listing([f"at {first}" if first == last else f"from {first} to {last}" for first, last in ends])


def _length(length: float, timeline: Timeline) -> str:
    label = timeline.axis.duration_label(length)
    return (
        label
        if timeline.axis.kind != "clock"
        else {"1d": "day", "24h": "day", "1h": "hour"}.get(label, label)
    )


def as_dict(pace: Pacing | None) -> dict[str, Any] | None:
    if pace is None:
        return None
    return {name: getattr(pace, name) for name in ("signal", "every", "fewest", "most", "gap")}
