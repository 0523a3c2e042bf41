"""The planned times behind actual ones, where the plan is uneven, as in a pharmacokinetic study."""

import numpy as np

from obsval._model import Floats, Records

_MARKS = (100, 10, 1, 1 / 2, 1 / 4, 1 / 10, 1 / 12, 1 / 20, 1 / 60, 1 / 100, 1 / 1000)


def nominal_times(records: Records) -> Floats | None:
    """The usual time of each unit's first, second, … sample, if nearly all samples lie close to one.

    A delay that is small beside a late interval may exceed an early one, so no single tolerance will do.
    """
    counts = np.bincount(records.unit)
    size = int(np.bincount(counts[counts > 0]).argmax()) if counts.any() else 0
    whole = counts == size
    if size < 4 or whole.sum() < max(4, np.count_nonzero(counts) / 3):
        return None
    low, times, high = np.quantile(
        records.time[whole[records.unit]].reshape(-1, size), [0.2, 0.5, 0.8], axis=0
    )
    apart = np.diff(times)
    if apart.min() <= 0 or apart.max() < 3 * apart.min():
        return None
    place = np.searchsorted(times[1:] - apart / 2, records.time)
    room = np.minimum(np.append(apart, np.inf), np.append(np.inf, apart)) / 4
    close = np.abs(records.time - times[place]) <= room[place]
    if close.mean() < 0.9 or (records.continues & (np.diff(place) == 0)).mean() > 0.02:
        return None
    roundest = times
    for mark in reversed(_MARKS):
        rounded = np.round(times / mark) * mark
        fits = (low <= rounded) & (rounded <= high) & (np.abs(rounded - times) <= room)
        roundest = np.where(fits, rounded, roundest)
    return roundest
