"""The trapezoid rule, on each unit's actual times, over the span of a plan."""

from typing import Any, NamedTuple

import numpy as np

from obsval._data.shared_times import nearest, planned_times
from obsval._model import Floats, Mask, Records, run_starts


class Trapezoids(NamedTuple):
    lengths: Floats  # of each sample: Σ length × value is the area under the unit's curve
    lacks: Any  # for each unit "start", "end" or ""
    planned: Floats  # how many of the planned times each unit has
    planned_times: Floats  # of each sample


def plan_reach(plan: Floats) -> tuple[float, float]:
    """The earliest and the latest time that count as the plan's ends."""
    before, after = _slack(plan, 1 / 3)
    return float(plan[0] - before), float(plan[-1] + after)


def _slack(plan: Floats, share: float) -> Floats:
    """At each end: a tenth of the span, or a share of the interval beside it if that is more."""
    return np.maximum(np.ptp(plan) / 10, np.diff(plan)[[0, -1]] * share * (len(plan) > 2))


def in_reach(times: Floats, plan: Floats) -> Mask:
    low, high = plan_reach(plan)
    return (times >= low) & (times <= high)


def trapezoids(samples: Records, plan: Floats, units: int) -> Trapezoids:
    """A unit's span runs between its samples at the plan's two ends, whenever those were really taken.

    Where it has none there but one beyond, the curve is cut at the planned time.
    """
    unit = samples.unit
    time = samples.time
    place = nearest(plan, time)
    inside = in_reach(time, plan)
    is_complete = np.bincount(unit[inside], minlength=units) >= len(plan)
    ends = np.tile(plan[[0, -1]], (units, 1))
    meant = planned_times(samples, plan)
    meant = np.where(np.isin(meant, plan[[0, -1]]), time, meant)  # the ends have more slack, below
    for side, at in enumerate((0, len(plan) - 1)):
        away = np.abs(time - plan[at])
        fits = np.flatnonzero(
            inside
            & ((away <= _slack(plan, 1 / 4)[side]) | (time > plan[at] if side else time < plan[at]))
            & ((place == at) | is_complete[unit])
        )
        fits = fits[np.lexsort((away[fits], place[fits] != at, unit[fits]))]
        best = fits[run_starts(unit[fits])]
        ends[unit[best], side] = time[best]
        meant[best] = plan[at]
    low, high = ends[unit[1:]].T
    left = time[:-1].clip(low, high)
    right = time[1:].clip(low, high)
    width = np.where(samples.continues, right - left, 0)
    apart = np.diff(time)
    # The mean of a straight line over a part of an interval is its value in the middle of that part.
    later = np.divide((left + right) / 2 - time[:-1], apart, out=np.zeros(len(apart)), where=width > 0)
    lengths = np.append(width * (1 - later), 0) + np.append(0, width * later)
    first, last = np.full(units, np.inf), np.full(units, -np.inf)
    np.minimum.at(first, unit, time)
    np.maximum.at(last, unit, time)
    lacks = np.select([last < ends[:, 1], first > ends[:, 0]], ["end", "start"], "")
    fresh = inside & np.append(True, ~samples.continues | (np.diff(place) != 0) | ~inside[:-1])
    planned = np.where(is_complete, len(plan), np.bincount(unit[fresh], minlength=units))
    return Trapezoids(lengths, lacks, planned.astype(float), meant)
