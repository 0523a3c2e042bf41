"""Readings at the times when they were really taken, which may lie between the times of the grid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy  # its submodules load on first use, which keeps predict quick to start

from obsval._model.arrays import Floats, Indices, Mask
from obsval._model.observation import Actions, Observation


class SingleReadings(NamedTuple):
    """Single readings, in order of unit, channel and time."""

    unit: Indices
    channel: Indices
    time: Floats
    value: Floats

    def take(self, chosen: Indices | Mask) -> "SingleReadings":
        return SingleReadings(self.unit[chosen], self.channel[chosen], self.time[chosen], self.value[chosen])


@dataclass(frozen=True, eq=False)
class TakenObservation(Observation):
    """The readings of a `plan`, then `actions` of one channel each, then all that is alongside.

    One at the share a of the way from a time of the grid to the next reads (1 − a) X_j + a X_(j+1), and a Brownian
    bridge between them, which is as rough as the signal is about those times.
    """

    plan: Observation

    @cached_property
    def readings(self) -> Actions:
        return self.plan.readings + self.actions

    @cached_property
    def _times(self) -> Floats:
        return np.array([action.start for action in self.actions])

    @cached_property
    def _lines(self) -> Floats:
        """The rows (actions, width) that interpolate. Beyond the grid's ends they read the end."""
        grid = self.grid
        position = np.interp(self._times, grid.times, np.arange(grid.size))
        position = np.where(np.abs(position - position.round()) < 1e-6, position.round(), position)
        nearness = np.maximum(1 - np.abs(position[:, None] - np.arange(grid.size)), 0)
        rows = np.zeros((len(self.actions), grid.width))
        for row, action, own in zip(rows, self.actions, nearness, strict=True):
            row[grid.first_of(action) :][: grid.size] = own
        return rows

    @cached_property
    def paid_rows(self) -> Floats:
        return np.vstack([self.plan.paid_rows, self._lines])

    def between_variances(self, roughness: Callable[[], Floats]) -> Floats:
        """A bridge at the distances u and v from its ends has the variance rate · uv / (u + v)."""
        times = self.grid.times
        steps = np.diff(times) if len(times) > 2 else np.full(2, self.grid.length)
        spans = np.pad(steps[1:] * steps[:-1] / (steps[1:] + steps[:-1]), 1, mode="edge")[: len(times)]
        rates = self._lines @ (roughness() / np.tile(spans, self.grid.width // len(times)))
        ends = np.concatenate([[-np.inf], times, [np.inf]])
        after = np.searchsorted(ends, self._times)
        distances = np.maximum([self._times - ends[after - 1], ends[after] - self._times], 1e-100)
        own = rates / (1 / distances).sum(axis=0)
        return np.pad(own, (self.plan.paid, len(self.alongside)))

    def straightened(self, values: Floats, profile: Floats) -> Floats:
        """The actions' values (m, actions), less what the mean `profile` (width,) bends away from the line."""
        grid = self.grid
        if grid.size < 3:
            return values
        curves = scipy.interpolate.pchip_interpolate(
            grid.times, profile.reshape(-1, grid.size), self._times.clip(*grid.times[[0, -1]]), axis=1
        )
        smooth = curves[self.channels[self.plan.paid : self.paid], np.arange(len(self.actions))]
        return moved(values, smooth, self._lines @ profile)


def moved(values: Floats, usual: Floats, other: Floats) -> Floats:
    """Values where the mean is `usual`, as they would be where it is `other`: in proportion, if both are well above 0."""
    is_positive = np.minimum(usual, other) > np.abs(usual - other) / 4
    return np.where(is_positive, values * other / np.where(is_positive, usual, 1.0), values + other - usual)
