"""The signal that some targets are of, as a pilot recorded it, and what a protocol would have read of it."""

import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from obsval._data.pilot import Pilot
from obsval._data.weights import Weights
from obsval._data.windows import RawRecords
from obsval._model import (
    Action,
    Actions,
    Floats,
    Grid,
    Indices,
    Mask,
    Observation,
    Records,
    Target,
    even_indices,
    plain_estimate,
    row_means,
)
from obsval._model.alongside import counted
from obsval._model.paced import observation_of
from obsval._resampling.parallel import generator

_NOISE_STREAM = 1
_HALF = 0.5  # of a window must have been observed
_EXAMPLE_WINDOWS = 6


@dataclass(frozen=True, eq=False)
class Signal:
    """m units' values on the coordinates, with each channel's `raw` records where those are finer than the grid."""

    grid: Grid
    values: Floats  # (m, width), NaN where missing
    raw: tuple[RawRecords, ...] = ()
    noise: float = 0.0  # the error variance of the values
    seed: int = 0
    _windows: dict[tuple[int, float, float], tuple[Floats, Floats]] = field(default_factory=dict, init=False)

    def modelled(self, target: Target) -> Target:
        """The target as a function of `values`."""
        return target

    def is_same(self, other: "Signal") -> bool:
        return type(other) is Signal and np.array_equal(self.values, other.values, equal_nan=True)

    def observe(self, observation: Observation, least: float = _HALF) -> Floats:
        """The numbers (m, d) as they were recorded. One is missing if under `least` of its window was observed."""
        readings = row_means(self.values, observation.paid_rows, least)
        for column, reading in enumerate(observation.readings):
            if self.raw and reading.is_window:
                own, observed = self._window(reading)
                readings[:, column] = np.where(observed >= least - 1e-9, own, np.nan)
        return np.hstack([readings, self.values[:, observation.alongside]])

    def read(self, observation: Observation) -> Floats:
        """The same, with whatever noise the protocol's readings have beyond the records' own."""
        return self.with_noise(self.observe(observation), observation)

    def replay(self, target: Target, observation: Observation, numbers: Floats) -> tuple[Floats, Mask]:
        """Of whole records' numbers (m, d), those that the protocol gives for this target; and which were due."""
        due = observation.due(numbers)
        own = np.where(due, numbers[:, : observation.paid], np.nan)
        return np.hstack([own, counted(target, self.values)[:, observation.alongside]]), due

    def own_noise(self, observation: Observation) -> Floats:
        """The error variances (paid,) that the records bring."""
        return self.noise * (observation.paid_rows**2).sum(axis=1)

    def added_noise(self, observation: Observation) -> Floats:
        """Noise can be added to the records, but not taken away."""
        return np.maximum(observation.errors - self.own_noise(observation), 0)

    def is_noisier_than(self, actions: Actions) -> bool:
        observation = observation_of(self.grid, actions)
        return bool((observation.errors < self.own_noise(observation) * (1 - 1e-9)).any())

    def with_noise(self, readings: Floats, observation: Observation) -> Floats:
        """A unit's error at a reading is the same in every protocol and fold."""
        added = self.added_noise(observation)
        if not added.any():
            return readings
        readings = readings.copy()
        seen: Counter[int] = Counter()
        for column, excess in enumerate(added):
            key = zlib.crc32(np.flatnonzero(observation.paid_rows[column]).astype("<i8").tobytes())
            seen[key] += 1
            if excess > 0:
                random = generator(self.seed, _NOISE_STREAM, key, seen[key])
                readings[:, column] += np.sqrt(excess) * random.standard_normal(len(readings))
        return readings

    def plain(self, target: Target, observation: Observation, readings: Floats) -> Floats:
        """The target's own formula on what was read, shape (m,); NaN where that gives nothing."""
        return plain_estimate(target, observation, readings)

    def worn(self, target: Target, observation: Observation) -> Floats | None:
        """The share of the target's time of which each unit's whole record was kept, if any was."""
        return None

    def observed_share(self, reading: Action, longest: float) -> Floats:
        """How much of a window or a bin each unit recorded, where no sample stands for more than `longest`."""
        if not self.raw:
            return ~np.isnan(self.values) @ self.grid.rows([reading])[0]
        return self.raw[self._channel(reading)].observed(*self.grid.extent(reading), longest)

    def discretisation(self, readings: Iterable[Action], units: Indices) -> Floats:
        """The variance by which each reading departs from its view on the grid, as these units show it.

        A strip of 30 seconds is a noisy reading of its six-hour bin, and the model must know how noisy. Windows that
        differ only by whole steps of the grid share one figure, so that a search cannot chase its sampling error.
        """
        shapes = [self._shape(reading) if self.raw and reading.is_window else None for reading in readings]
        variances = {shape: self._departure(shape, units) for shape in set(shapes) if shape is not None}
        return np.array([0.0 if shape is None else variances[shape] for shape in shapes])

    def _shape(self, window: Action) -> Action:
        """The window, moved to the grid's first step."""
        start, end = self.grid.extent(window)
        step = self.grid.length / self.grid.size
        first = self.grid.start + step * (round((start - self.grid.start) / step, 6) % 1)
        return Action(round(first, 9), round(first + float(f"{end - start:.6g}"), 9), place=window.place)

    def _departure(self, shape: Action, units: Indices) -> float:
        grid = self.grid
        start, end = grid.extent(shape)
        step = grid.length / grid.size
        places = max(int((grid.end - end) / step + 1e-6), 0) + 1
        shifts = step * even_indices(min(_EXAMPLE_WINDOWS, places), places)
        windows = [replace(shape, start=start + shift, end=end + shift) for shift in shifts]
        real = np.column_stack(
            [np.where(share >= _HALF, own, np.nan) for own, share in map(self._window, windows)]
        )
        real = real[units]
        viewed = row_means(self.values[units], replace(grid, is_view=True).rows(windows))
        seen = ~np.isnan(real - viewed)
        if seen.sum() <= 2:
            return 0.0
        (own, shared), _ = np.cov(real[seen], viewed[seen])
        return float(own - shared) if own - shared > 1e-3 * own else 0.0

    def _channel(self, reading: Action) -> int:
        return self.grid.first_of(reading) // self.grid.size

    def _window(self, reading: Action) -> tuple[Floats, Floats]:
        key = (self._channel(reading), *self.grid.extent(reading))
        if key not in self._windows:
            self._windows[key] = self.raw[key[0]].read(*key[1:])
        return self._windows[key]


@dataclass(frozen=True, eq=False)
class WornSignal(Signal):
    """A reading is all that the device recorded in its window. The model sees the target's summary of that."""

    weights: Weights | None = None

    def modelled(self, target: Target) -> Target:
        return target.of_summaries

    def is_same(self, other: Signal) -> bool:
        return False

    def plain(self, target: Target, observation: Observation, readings: Floats) -> Floats:
        if not observation.actions:
            return np.full(len(readings), np.nan)
        kept = reduce(Records.joined, (self.raw[0].cut(*one) for one in _stretches(observation))).in_order()
        if self.weights is not None:
            kept = self.weights.applied(kept, kept.episodes)
        return target.of_part(kept, len(readings))

    def worn(self, target: Target, observation: Observation) -> Floats | None:
        if self.weights is not None or target.scope.stretches:  # the target does not count all time alike
            return None
        longest = self.grid.record_step or np.inf
        times = np.zeros(len(self.values))
        for start, end in _stretches(observation):
            times += self.raw[0].observed(start, end, longest) * (end - start)
        return np.minimum(times / self.grid.length, 1.0)


def signal_of(pilot: Pilot, target: Target, seed: int = 0) -> Signal:
    """The pilot's numbers; or for a target of states, their indicator."""
    grid = pilot.timeline.grid
    channels = [pilot.parts[name] for name in grid.channels.names] or [pilot]
    is_worn = pilot.setup.layout.reading == "record"
    raw = tuple(
        RawRecords(channel.of_signal(channel.cohort.records, target).in_order(), len(pilot.units), grid)
        for channel in channels
        if grid.is_view or is_worn
    )
    if not is_worn:
        return Signal(grid, pilot.values(target), raw, seed=seed)
    summarised = replace(raw[0], summary=target.summary)
    values = np.column_stack([summarised.read(*grid.extent(grid.point(at)))[0] for at in range(grid.size)])
    return WornSignal(grid, values, (summarised,), seed=seed, weights=pilot.setup.weights)


def _stretches(observation: Observation) -> list[tuple[float, float]]:
    """The windows, with those that overlap merged."""
    merged: list[tuple[float, float]] = []
    for start, end in sorted(map(observation.grid.extent, observation.actions)):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
