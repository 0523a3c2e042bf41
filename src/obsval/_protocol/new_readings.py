"""What a protocol reads of new units."""

from dataclasses import replace
from typing import Any

import numpy as np

from obsval._data.new_units import read_new
from obsval._data.pilot import Pilot
from obsval._data.setup import Setup
from obsval._data.signal import Signal, signal_of
from obsval._data.single_readings import single_readings
from obsval._errors import InputError
from obsval._model import Floats, Indices, Mask, Observation, row_means
from obsval._model.taken import SingleReadings
from obsval._options.reading import ReadOptions
from obsval._protocol.as_taken import carried, retimed, why_not
from obsval._protocol.covariates import encode
from obsval._protocol.doubts import gaps_alongside, gaps_in_truth, off_time, outside_range, some_units
from obsval._protocol.fitted import CalibratedEstimate, FittedProtocol
from obsval._protocol.own_start import moved_to_protocol
from obsval._protocol.training import Readings
from obsval._protocol.unrecorded import with_unrecorded

_MOST_TAKEN = 1000  # of one unit
_SLOWER = 6  # times the pilot's step, for which one new sample may stand


def read_units(source: Any, setup: Setup, observation: Observation, typed: ReadOptions) -> Pilot:
    """An array may have a column for each time of the grid, or just one for each reading."""
    grid = observation.grid
    is_per_reading = isinstance(source, np.ndarray) and source.shape[1:] == (observation.paid,) != (
        grid.size,
    )
    if is_per_reading and typed.times is None and not grid.channels:
        if setup.layout.reading == "record":
            raise InputError(
                "With `reading='record'`, a reading is a stretch of record and not one number. Give the records."
            )
        on_grid = np.full((len(source), grid.size), np.nan)
        for action, column in zip(observation.actions, source.T, strict=True):
            on_grid[:, grid.support(action)] = column[:, None]
        source = on_grid
    units = read_new(source, setup, typed)
    return moved_to_protocol(units, observation) if setup.sampling.is_stationary else units


def take(
    units: Pilot, fitted: FittedProtocol, calibrated: CalibratedEstimate, within: str | None, as_taken: bool
) -> tuple[Readings, list[str]]:
    """The readings that were taken for one of the targets, and warnings."""
    readings, notes = _taken(units, fitted, calibrated, within, as_taken)
    return with_unrecorded(calibrated, readings), [*notes, *gaps_alongside(units, calibrated, readings)]


def _taken(
    units: Pilot, fitted: FittedProtocol, calibrated: CalibratedEstimate, within: str | None, as_taken: bool
) -> tuple[Readings, list[str]]:
    observation = fitted.observation
    signal = _signal(units, fitted, calibrated, 0)
    values = signal.observe(observation, least=0.0)
    if as_taken or observation.follows_units:
        if within is not None:
            raise InputError("`within=` has no use where every reading counts at its own time. Leave it out.")
        return _as_taken(units, fitted, calibrated, signal, values)
    on_time = values.copy()
    notes = [
        f"{note} `as_taken=True` uses its own time."
        for note in off_time(units, fitted.timeline, fitted.protocol.actions)
    ]
    shifts = np.zeros((len(values), observation.paid), dtype=int)
    if within is not None:
        shifts = _take_nearest(values, signal, fitted, within)
    _check_some(values, fitted, if_late(fitted, within, as_taken))
    opening = f"In {some_units(shifts != 0, units)}, a reading comes from another time within {within}."
    if shifts.any() and observation.alongside.size and why_not(calibrated.estimate) is None:
        readings, remarks = _readings(units, fitted, calibrated, signal, on_time)
        unit, column = np.nonzero(shifts)
        channel, index = np.divmod(observation.coordinates[column] + shifts[unit, column], signal.grid.size)
        late = SingleReadings(unit, channel, signal.grid.times[index], values[unit, column])
        notes += [f"{opening} It is used at that time, with what was alongside then.", *remarks]
        return retimed(calibrated, readings, late), notes
    if shifts.any():
        notes.append(
            f"{opening} It counts as on time, and the intervals do not allow for that; `as_taken=True` does."
        )
        if observation.alongside.size:
            values = carried(calibrated.estimate, values, shifts)
    readings, remarks = _readings(units, fitted, calibrated, signal, values)
    return readings, notes + remarks


def replay(
    units: Pilot, fitted: FittedProtocol, calibrated: CalibratedEstimate, seed: int
) -> tuple[Readings, list[str]]:
    """What the protocol would have read of whole records, with any noise beyond the pilot's; and warnings."""
    observation = fitted.observation
    signal = _signal(units, fitted, calibrated, seed)
    values, due = signal.replay(calibrated.target, observation, signal.observe(observation, least=0.0))
    _check_some(values, fitted, "")
    notes = list(off_time(units, fitted.timeline, fitted.protocol.actions))
    if calibrated.promise is not None:
        noisy = replace(signal, noise=calibrated.promise.pilot_noise)
        if noisy.added_noise(observation).any():
            values = noisy.with_noise(values, observation)
            notes.append(
                "The protocol's readings are noisier than the pilot's, so that noise was added to these too."
            )
    readings, remarks = _readings(units, fitted, calibrated, signal, values)
    readings = replace(readings, due=due)
    if calibrated.target.uses_alongside:  # the true values have the same gaps
        return readings, [*notes, *remarks, *gaps_in_truth(units, calibrated, signal.values)]
    notes += [*remarks, *gaps_alongside(units, calibrated, readings, is_scored=True)]
    return with_unrecorded(calibrated, readings), notes


def _signal(units: Pilot, fitted: FittedProtocol, calibrated: CalibratedEstimate, seed: int) -> Signal:
    signal = signal_of(units, calibrated.target, seed)
    return replace(signal, raw=()) if units.is_on_grid and fitted.setup.layout.reading != "record" else signal


def if_late(fitted: FittedProtocol, within: str | None, as_taken: bool) -> str:
    """How predict could use readings that are early or late, unless it already does."""
    grid = fitted.timeline.grid
    if within or as_taken or fitted.observation.follows_units or grid.size == 1:
        return ""
    step = float(np.diff(grid.times).min())
    example = fitted.timeline.axis.duration_label(step * max(round(grid.length / 48 / step), 1))
    return f"For readings that were only early or late, pass `as_taken=True`, or `within=`, such as `within={example!r}`."


def _check_some(values: Floats, fitted: FittedProtocol, advice: str) -> None:
    observation = fitted.observation
    if np.isnan(values[:, : observation.paid]).all():
        times = fitted.timeline.spell(observation.actions)
        raise InputError(
            f"No unit has a reading at the protocol's times, {times}. Check the times. {advice}".rstrip()
        )


def _as_taken(
    units: Pilot, fitted: FittedProtocol, calibrated: CalibratedEstimate, signal: Signal, numbers: Floats
) -> tuple[Readings, list[str]]:
    observation = fitted.observation
    grid = observation.grid
    if fitted.setup.layout.reading == "record" or any(one.is_window for one in observation.readings):
        raise InputError(
            "`as_taken=True` is for readings at single times, and this protocol reads whole windows. Leave it out."
        )
    samples = single_readings(units, signal, calibrated.target)
    if not len(samples.unit):
        raise InputError("These data hold no reading of the protocol's signal. Check its name and its times.")
    if (most := np.bincount(samples.unit).max()) > max(_MOST_TAKEN, grid.readable_width):
        raise InputError(
            f"A unit has {most:,} readings, and at most {max(_MOST_TAKEN, grid.readable_width):,} can be used at their "
            "own times. To score the protocol on whole records, use check."
        )
    values = numbers.copy()
    values[:, : observation.paid] = np.nan
    is_other = np.ones(len(samples.unit), dtype=bool)
    for column, reading in enumerate(observation.readings):
        is_there = is_other & (np.abs(samples.time - reading.start) <= grid.tolerance)
        there = np.flatnonzero(is_there & (samples.channel == observation.channels[column]))
        there = there[np.unique(samples.unit[there], return_index=True)[1]]
        values[samples.unit[there], column] = samples.value[there]
        is_other[there] = False
    readings, notes = _readings(units, fitted, calibrated, signal, values)
    readings = replace(readings, due=observation.due(values))
    notes += outside_range(units, calibrated, samples)
    return retimed(calibrated, readings, samples.take(is_other)), notes


def _readings(
    units: Pilot, fitted: FittedProtocol, calibrated: CalibratedEstimate, signal: Signal, values: Floats
) -> tuple[Readings, list[str]]:
    """The protocol's numbers (m, d) with all else that an estimate needs, and warnings."""
    observation = fitted.observation
    target = calibrated.target
    notes = []
    is_partial = _partial(signal, units, observation)
    if is_partial.any():
        widened = "The interval is as wide as if it had been missed."
        notes.append(
            f"In {some_units(is_partial, units)}, a window was observed for under half its length, and what is there "
            f"counts as its average. {widened if calibrated.usual else 'The intervals do not allow for that.'} "
            "If one value stands for longer, pass `step=`."
        )
    is_alone = _without_alongside(values, observation) & (not calibrated.gauges)  # which allow for it
    if is_alone.any():
        notes.append(
            f"In {some_units(is_alone, units)}, {observation.grid.channels.alongside[0]} is missing at the time of a "
            "reading, which then says less. The interval is as wide as if that reading had been missed."
        )
    readings = Readings(
        values,
        signal.plain(target.figure, observation, values),
        encode(fitted.covariates, units.cohort.covariates, len(values)),
        np.pad(is_partial | is_alone, ((0, 0), (0, len(observation.alongside)))),
        signal.worn(target, observation),
    )
    return readings, notes


def _partial(signal: Signal, units: Pilot, observation: Observation) -> Mask:
    """Which windows and bins (m, paid) were observed, but for under half their length."""
    grid = observation.grid
    # Among a few readings, each would seem to stand for the long time until the next.
    is_stated = units.cohort.episodes or units.cohort.layout.step or not grid.record_step
    longest = np.inf if is_stated else _SLOWER * grid.record_step
    partial = np.zeros((len(units.units), observation.paid), dtype=bool)
    for column, reading in enumerate(observation.readings):
        if reading.is_window or (grid.binned and grid.is_view):
            share = signal.observed_share(reading, longest)
            partial[:, column] = (share > 0) & (share < 0.5 - 1e-9)
    return partial


def _without_alongside(values: Floats, observation: Observation) -> Mask:
    """Which of the protocol's own readings (m, paid) were taken while the first signal alongside was not."""
    own, alongside = np.split(values, [observation.paid], axis=1)
    if not alongside.size:
        return np.zeros(own.shape, dtype=bool)
    return ~np.isnan(own) & np.isnan(row_means(alongside[:, : observation.grid.size], observation.time_rows))


def _take_nearest(values: Floats, signal: Signal, fitted: FittedProtocol, within: str) -> Indices:
    """Fill missed point readings in place, using no reading twice; return by how many steps each is late."""
    grid = signal.grid
    readings = fitted.observation.readings
    limit = fitted.timeline.axis.parse_duration(within) + grid.tolerance
    distances = np.abs(np.array([reading.start for reading in readings])[:, None] - grid.times)
    shifts = np.zeros((len(values), len(readings)), dtype=int)
    for column, reading in enumerate(readings):
        order = np.argsort(distances[column], kind="stable")
        rivals = np.where([[one.place == reading.place] for one in readings], distances, np.inf)
        for index in order[distances[column, order] <= limit]:
            if not reading.is_window and rivals[:, index].argmin() == column:
                near = signal.values[:, grid.first_of(reading) + index]
                is_filled = np.isnan(values[:, column]) & ~np.isnan(near)
                values[is_filled, column] = near[is_filled]
                shifts[is_filled, column] = index - grid.nearest(reading.start)
    return shifts
