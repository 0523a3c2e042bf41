"""Shared times, and the time that each stands for."""

from dataclasses import dataclass

import numpy as np

from obsval._data.shared_times import nearest
from obsval._data.steps import LATE, alike
from obsval._model import Floats, Records


@dataclass(frozen=True)
class Schedule:
    times: Floats
    lengths: Floats
    gaps: int = 0
    trapezoid: bool = False

    @classmethod
    def of_trapezoids(cls, times: Floats, span: tuple[float, float]) -> "Schedule":
        """Each time in the span stands for the time halfway to its neighbours."""
        halves = np.concatenate([[0], np.diff(times.clip(*span)) / 2, [0]])
        return cls(times, halves[1:] + halves[:-1], trapezoid=True)

    @classmethod
    def of_steps(cls, times: Floats, has_pauses: bool, cycle: float | None = None) -> "Schedule":
        """Each stands for the time to the next. A pause is an interval far longer than both its neighbours."""
        apart = np.diff(times)
        if len(apart) < 2:
            return cls(times, np.full(len(times), apart[0] if apart.size else 1.0))
        before = np.append(apart[1], apart[:-1])
        after = np.append(apart[1:], apart[-2])
        if cycle is not None and alike(times[:1] + cycle - times[-1], apart[-1]).all():
            after[-1] = apart[-1]
        gap = has_pauses & (apart > LATE * np.maximum(before, after))
        lengths = np.where(gap, before, apart)
        return cls(times, np.append(lengths, lengths[-1]), gaps=int(gap.sum()))

    def fills(self, length: float) -> bool:
        """Whether the steps cover a period of this length, but for a little at its ends."""
        has_pause = (np.diff(self.times) > LATE * self.lengths[:-1]).any() and not self.trapezoid
        return bool(self.lengths.sum() >= (0.995 if has_pause else 0.95) * length)

    def horizon(self, centred: bool) -> tuple[float, float]:
        """From the first step to the last. A sample lies at its step's start, or else in its middle."""
        first, last = (0.0, 0.0) if self.trapezoid else self.lengths[[0, -1]].tolist()
        before, after = (first / 2, last / 2) if centred else (0.0, last)
        return float(self.times[0] - before), float(self.times[-1] + after)

    def lengths_of(self, samples: Records, is_steady: bool) -> Floats:
        """That of each sample's own time here, so that being late changes no weight.

        A steady device keeps its own steps where it runs faster or slower than the schedule.
        """
        place = nearest(self.times, samples.time)
        planned = self.lengths[place]
        shares = np.append(samples.continues & (np.diff(place) == 0), False)
        if not is_steady:
            cell = np.cumsum(~np.roll(shares, 1)) - 1
            return planned / np.bincount(cell)[cell]
        is_own = shares | np.roll(shares, 1) | np.roll(shares, -1) | (samples.length > LATE * planned)
        return np.where(is_own | np.isclose(samples.length, planned, 1e-9, 0), samples.length, planned)
