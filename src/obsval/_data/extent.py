"""The horizon that whole records span, and how they sample it."""

from dataclasses import dataclass

import numpy as np

from obsval._data.schedule import Schedule
from obsval._model import Floats, Stretches


@dataclass(frozen=True)
class Extent:
    """Episodes have no `step`."""

    start: float
    end: float
    schedule: Schedule | None
    step: float | None
    plan: Floats | None = None  # where lines join the samples, the planned times that they span
    is_scattered: bool = False  # units have a few samples each, at their own times
    read: Schedule | None = None  # the part of the schedule at which some unit has a value

    def recorded(self, is_cyclic: bool) -> Stretches:
        """The time that a whole record stands for."""
        whole = ((self.start, self.end),)
        if self.plan is not None:
            return ((float(self.plan[0]), float(self.plan[-1])),)
        if self.read is None or not self.read.times.size:
            return whole
        if is_cyclic and self.read.fills(self.end - self.start):
            return whole
        starts = self.read.times
        ends = starts + self.read.lengths
        pauses = np.flatnonzero(starts[1:] - ends[:-1] > 1e-6 * self.read.lengths[:-1])
        firsts = starts[np.append(0, pauses + 1)]
        lasts = ends[np.append(pauses, -1)].clip(max=self.end if is_cyclic else np.inf)
        return tuple(zip(firsts.tolist(), lasts.tolist(), strict=True))
