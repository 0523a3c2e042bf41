"""New units' readings one by one, each at the time when it was taken."""

import numpy as np

from obsval._data.pilot import Pilot
from obsval._data.signal import Signal
from obsval._model import Target
from obsval._model.taken import SingleReadings

_DAY = 24.0


def single_readings(units: Pilot, signal: Signal, target: Target) -> SingleReadings:
    """Of every channel that a protocol may read. Bins and episodes have no moment, and are read on the grid."""
    grid = signal.grid
    if grid.binned or units.cohort.episodes or units.is_on_grid:
        unit, coordinate = np.nonzero(~np.isnan(signal.values[:, : grid.readable_width]))
        channel, index = np.divmod(coordinate, grid.size)
        return SingleReadings(unit, channel, grid.times[index], signal.values[unit, coordinate])
    parts = [units.parts[name] for name in grid.channels.readable] or [units]
    records = [part.of_signal(part.cohort.records, target) for part in parts]
    samples = SingleReadings(
        np.concatenate([one.unit for one in records]),
        np.repeat(np.arange(len(records)), [len(one.unit) for one in records]),
        np.concatenate([one.time for one in records]),
        np.concatenate([one.value for one in records]),
    )
    axis = units.timeline.axis
    if axis.daily_at is not None:  # each of the pilot's values stands for its date, whatever the hour
        samples = samples._replace(
            time=np.floor((samples.time + grid.tolerance) / _DAY) * _DAY + axis.daily_at
        )
    samples = samples.take(~np.isnan(samples.value))
    return samples.take(np.lexsort((samples.time, samples.channel, samples.unit)))
