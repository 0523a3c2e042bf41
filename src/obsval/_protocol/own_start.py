"""New units that hold only their days of wear, under a protocol whose horizon may begin on any day."""

from dataclasses import replace

import numpy as np

from obsval._data.build import on_saved_grid
from obsval._data.pilot import Pilot
from obsval._io.source import DAY
from obsval._model import Floats, Indices, Observation
from obsval._protocol.doubts import some_units


def moved_to_protocol(units: Pilot, observation: Observation) -> Pilot:
    """A unit's first day is taken as the protocol's first, if it ends too soon and so gains readings."""
    grid = observation.grid
    cohort = units.cohort
    step = grid.length / grid.size
    day = max(DAY / (units.timeline.axis.unit_seconds or np.inf), step)
    day = day if grid.length >= 2 * day else step
    firsts, ends = cohort.records.spans(len(cohort.names)).T
    first_read, last_read = grid.times[np.sort(np.nonzero(observation.paid_rows)[1])[[0, -1]]]
    own_day, protocol_day = ((one - grid.start + grid.tolerance) // day for one in (firsts, first_read))
    shifts = np.where(ends <= last_read, day * (protocol_day - own_day), 0.0)

    def moved(by: Floats, notes: list[str]) -> Pilot:
        records = replace(cohort.records, time=cohort.records.time + by[cohort.records.unit])
        inside = replace(cohort, records=records.take(records.time < grid.end), notes=(*units.notes, *notes))
        return on_saved_grid(inside, units.setup, dense=False)

    gains = _readings_held(moved(shifts, []), observation) > _readings_held(units, observation)
    note = (
        f"In {some_units(gains[:, None], units)}, the first day of the record is taken as the protocol's first day. "
        "The estimate is for the horizon that lies around those days as it does around the protocol's."
    )
    return moved(shifts * gains, [note] if gains.any() else [])


def _readings_held(units: Pilot, observation: Observation) -> Indices:
    """How many of the times that the protocol reads each unit has a value for."""
    unit, time = np.divmod(np.unique(units.gridded.cell), observation.grid.size)
    return np.bincount(unit[np.isin(time, np.nonzero(observation.paid_rows)[1])], minlength=len(units.units))
