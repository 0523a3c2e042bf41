"""When a sparse table's readings were really taken, and which planned time each belongs to."""

from dataclasses import dataclass

import numpy as np

from obsval._api.identify.case import MAX_READINGS
from obsval._data.pilot import Pilot
from obsval._errors import InputError
from obsval._model import Floats, Indices, Target
from obsval._notation.protocols import Timeline

# A reading counts for a time within this share of the period: half an hour in a day.
_REACH = 1 / 48
# A time needs this share of the units, and at most this share of the readings may belong to none.
_FEW = 0.1


class NoSharedTimes(InputError):
    def __init__(self, found: str) -> None:
        fix = (
            "Check `horizon=` and `period_start=`, or put the planned times in the table if the differences do not "
            "matter."
        )
        super().__init__(f"{found} `realised=` needs the same few times in every unit. {fix}")
        self.found = f"{found} So the times are taken as scattered, and the outcome is not used. {fix}"


@dataclass(frozen=True, eq=False)
class Samples:
    """Every reading, with its unit's place in the pilot and its time as the table gives it."""

    unit: Indices
    time: Floats
    value: Floats
    units: int

    @classmethod
    def of(cls, pilot: Pilot, target: Target) -> "Samples":
        records = pilot.cohort.records
        return cls(records.unit, records.time, pilot.signal_for(target)(records.value), len(pilot.units))

    def matched(self, times: Floats, reach: float) -> Indices:
        """Shape (units, times): the position of each unit's nearest reading in reach, or −1."""
        chosen = np.full((self.units, len(times)), -1)
        if len(times):
            column = np.searchsorted((times[1:] + times[:-1]) / 2, self.time)
            distance = np.abs(self.time - times[column])
            order = np.argsort(distance, kind="stable")[: np.count_nonzero(distance <= reach)]
            cells, first = np.unique((self.unit * len(times) + column)[order], return_index=True)
            chosen.flat[cells] = order[first]
        return chosen

    def times_of(self, chosen: Indices) -> Floats:
        return np.where(chosen < 0, np.nan, self.time[chosen])


def shared_readings(samples: Samples, timeline: Timeline, keep_all: bool) -> tuple[Floats, Floats, list[str]]:
    """The times (d,) that units share, the readings (m, d) at them, and warnings.

    Unless the user has chosen the times to keep, `keep_all` refuses to leave out more than a few readings.
    """
    grid = timeline.grid
    axis = timeline.axis
    reach = _REACH * grid.length + grid.tolerance
    chosen = _gather(samples, reach)
    taken = samples.times_of(chosen)
    strays = np.setdiff1d(np.arange(len(samples.time)), chosen)
    warnings = []
    within = axis.duration_label(_REACH * grid.length)
    if len(strays):
        found = (
            f"{len(strays):,} of {len(samples.time):,} readings, such as one at "
            f"{axis.label(samples.time[strays[0]])}, are not within {within} of a time that many units share, "
            "or are a unit's second there."
        )
        if not chosen.size or (keep_all and len(strays) > _FEW * len(samples.time)):
            raise NoSharedTimes(found)
        warnings.append(f"{found} They are left out.")
    first, times, third = np.nanquantile(taken, [0.25, 0.5, 0.75], axis=0)
    # Chance must not decide on which side of a bin's edge a planned time such as 07:00 falls.
    step = grid.length / grid.size
    edge = grid.start + np.round((times - grid.start) / step) * step
    times = np.where((first <= edge) & (edge <= third) & (np.abs(times - edge) < step / 4), edge, times)
    if (scatter := np.nanquantile(np.abs(taken - times), 0.9)) > min(step, reach) / 2 + grid.tolerance:
        warnings.append(
            f"The readings scatter around {', '.join(map(axis.label, times))}: one in ten is at least "
            f"{axis.duration_label(scatter)} away. They are taken as read at those times, so the figures hold "
            "only if the signal changes little in that long."
        )
    return times, np.where(chosen < 0, np.nan, samples.value[chosen]), warnings


def _gather(samples: Samples, reach: float) -> Indices:
    """Match the readings to the times that most units keep exactly, then to each densest stretch of the rest."""
    times, counts = np.unique(samples.time, return_counts=True)
    times = times[counts > samples.units / 2]
    for _ in range(MAX_READINGS + 1):
        # A reading that merely misses its time by a little must not found a new one.
        near = samples.matched(times, 2 * reach)
        rest = np.sort(np.delete(samples.time, near[near >= 0]))
        sizes = np.searchsorted(rest, rest + 2 * reach, side="right") - np.arange(len(rest))
        if sizes.max(initial=0) < _FEW * samples.units:
            break
        stretch = rest[sizes.argmax() :][: sizes.max()]
        times = _medians(samples, samples.matched(np.union1d(times, stretch[len(stretch) // 2]), 2 * reach))
    chosen = samples.matched(times, reach)
    return chosen[:, (chosen >= 0).any(axis=0)]


def _medians(samples: Samples, chosen: Indices) -> Floats:
    return np.array(
        [np.median(samples.time[column[column >= 0]]) for column in chosen.T if column.max() >= 0]
    )
