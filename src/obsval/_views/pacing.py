"""A paced protocol as an instruction that a technician or an autosampler can follow."""

from typing import Any

import numpy as np

from obsval._notation.protocols import Timeline, rounded
from obsval._results.pacing import Pacing
from obsval._views.layout import plural


def instruction(pace: Pacing, timeline: Timeline) -> str:
    """Whole sentences: what to add up, when to read, when to wait, and how many readings to expect."""
    unit = timeline.axis.calendar or "unit"
    steps = np.diff(timeline.grid.times)
    is_regular = timeline.axis.kind == "clock" and steps.size and np.ptp(steps) <= timeline.grid.tolerance
    often = f", one for every {_length(float(steps[0]), timeline)}," if is_regular else ""
    sentences = [
        f"Add up the values of {pace.signal}{often} from the start of each {unit}.",
        f"Take a reading when the sum reaches {rounded(pace.every / 2)}, and another each time it has grown by a "
        f"further {rounded(pace.every)}.",
    ]
    if pace.barred:
        sentences.append("If one falls due at a time that is not allowed, wait for the next time that is.")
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
