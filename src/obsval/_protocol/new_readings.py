"""What a protocol reads of new units."""

from dataclasses import replace
from typing import Any

import numpy as np

from obsval._data.new_units import read_new
from obsval._data.pilot import Pilot
from obsval._data.setup import Setup
from obsval._data.signal import Signal, signal_of
from obsval._errors import InputError
from obsval._model import Floats, Mask, Observation, row_means
from obsval._options.reading import ReadOptions
from obsval._protocol.covariates import encode
from obsval._protocol.doubts import some_units
from obsval._protocol.fitted import CalibratedEstimate, FittedProtocol
from obsval._protocol.own_start import moved_to_protocol
from obsval._protocol.training import Readings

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
    units: Pilot,
    fitted: FittedProtocol,
    calibrated: CalibratedEstimate,
    within: str | None = None,
    noise_seed: int | None = None,
) -> tuple[Readings, list[str]]:
    """The readings for one of the targets, and warnings. With a seed, noise beyond the pilot's is added."""
    observation = fitted.observation
    paid = observation.paid
    target = calibrated.target
    signal = signal_of(units, target, noise_seed or 0)
    if units.is_on_grid and fitted.setup.layout.reading != "record":
        signal = replace(signal, raw=())
    values = signal.observe(observation, least=0.0)
    notes = []
    if within is not None and (moved := _take_nearest(values, signal, fitted, within)).any():
        notes.append(
            f"In {some_units(moved, units)}, a reading comes from another time within {within}. The intervals do not "
            "allow for that."
        )
    if np.isnan(values[:, :paid]).all():
        raise InputError(
            f"No unit has a reading at the protocol's times, {fitted.timeline.spell(observation.actions)}. "
            + (
                "Check the times."
                if within
                else "Check the times, or pass `within=` to accept readings that are a little early or late."
            )
        )
    if noise_seed is not None and calibrated.promise is not None:
        noisy = replace(signal, noise=calibrated.promise.pilot_noise)
        if noisy.added_noise(observation).any():
            values = noisy.with_noise(values, observation)
            notes.append(
                "The protocol's readings are noisier than the pilot's, so that noise was added to these too."
            )
    is_partial = _partial(signal, units, observation)
    if is_partial.any():
        widened = "The interval is as wide as if it had been missed."
        notes.append(
            f"In {some_units(is_partial, units)}, a window was observed for under half its length, and what is there "
            f"counts as its average. {widened if calibrated.usual else 'The intervals do not allow for that.'} "
            "If one value stands for longer, pass `step=`."
        )
    is_alone = _without_alongside(values, observation)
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


def _take_nearest(values: Floats, signal: Signal, fitted: FittedProtocol, within: str) -> Mask:
    """Fill missed point readings in place, using no reading twice; return which."""
    grid = signal.grid
    readings = fitted.observation.readings
    limit = fitted.timeline.axis.parse_duration(within) + grid.tolerance
    distances = np.abs(np.array([reading.start for reading in readings])[:, None] - grid.times)
    missed = np.isnan(values)
    for column, reading in enumerate(readings):
        order = np.argsort(distances[column], kind="stable")
        rivals = np.where([[one.place == reading.place] for one in readings], distances, np.inf)
        for index in order[distances[column, order] <= limit]:
            if not reading.is_window and rivals[:, index].argmin() == column:
                near = signal.values[:, grid.first_of(reading) + index]
                values[:, column] = np.where(np.isnan(values[:, column]), near, values[:, column])
    return missed & ~np.isnan(values)
