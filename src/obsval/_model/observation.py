"""What a protocol reads, as a model sees it. It knows no target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from obsval._model.actions import Action, error_variances
from obsval._model.arrays import Floats, Indices, Mask
from obsval._model.grid import Grid
from obsval._model.records import row_means

Actions = tuple[Action, ...]


@dataclass(frozen=True, eq=False)
class Observation:
    """A protocol gives d numbers: its own `readings`, one for each signal of each action, then all that is alongside."""

    follows_units: ClassVar[bool] = False  # its times differ from unit to unit

    grid: Grid
    actions: Actions

    @cached_property
    def readings(self) -> Actions:
        """The protocol's own readings, each with its channel as the place."""
        return readings_of(self.grid, self.actions)

    @property
    def paid(self) -> int:
        """How many of the numbers are the protocol's own."""
        return len(self.readings)

    @cached_property
    def alongside(self) -> Indices:
        """The coordinates that are known at no cost."""
        return np.arange(self.grid.readable_width, self.grid.width)

    @cached_property
    def paid_rows(self) -> Floats:
        return self.grid.rows(self.readings)

    @property
    def time_rows(self) -> Floats:
        """The times that each of the protocol's own readings averages, whatever its channel; shape (paid, p)."""
        return self.paid_rows.reshape(self.paid, self.grid.width // self.grid.size, self.grid.size).sum(
            axis=1
        )

    @cached_property
    def rows(self) -> Floats:
        """The matrix A, shape (d, width)."""
        return np.vstack([self.paid_rows, self.alongside[:, None] == np.arange(self.grid.width)])

    @property
    def errors(self) -> Floats:
        """The error variances (paid,) that the protocol states."""
        return error_variances(self.readings)

    @cached_property
    def coordinates(self) -> Indices:
        """A coordinate that each number reads, shape (d,). It tells the number's channel."""
        return np.concatenate([self.paid_rows.argmax(axis=1), self.alongside])

    @property
    def channels(self) -> Indices:
        """Each number's channel, shape (d,)."""
        return self.coordinates // self.grid.size

    def learned(self, values: Floats, shares: Floats) -> Actions:
        """The actions, with whatever they learn from the whole records (m, width) of units with these shares."""
        return self.actions

    def due(self, values: Floats) -> Mask:
        """Which of its own readings (m, paid) the protocol asks of the units with these numbers (m, d)."""
        return np.ones((len(values), self.paid), dtype=bool)

    def comparable(self, values: Floats) -> Floats:
        """From the numbers (m, d), the `comparable_readings`, by which one unit can be set against others."""
        return values[:, : self.paid]

    @property
    def comparable_readings(self) -> Actions:
        return self.readings

    def levels_alongside(self, values: Floats) -> Floats:
        """Each unit's mean of each signal alongside (m, signals), from rows that end with those signals.

        It is NaN where under half was recorded, since one season says little of the whole.
        """
        size = self.grid.size
        by_signal = np.repeat(np.eye(len(self.alongside) // size), size, axis=1) / size
        return row_means(values[:, values.shape[1] - len(self.alongside) :], by_signal, 0.5)

    def between_variances(self, roughness: Callable[[], Floats]) -> Floats | float:
        """What the numbers (d,) vary by beyond their rows, where each coordinate has this `Process.roughness`."""
        return 0.0

    def with_alongside(self, noise: Floats) -> Floats:
        """The variances (paid,) of the protocol's own readings, and 0 for each number alongside."""
        return np.pad(noise, (0, len(self.alongside)))


def readings_of(grid: Grid, actions: Sequence[Action]) -> Actions:
    """An action reads every signal. These are the actions of the first signal, then those of the second."""
    signals = grid.channels.signals
    actions = [action.at_its_time() for action in actions]
    if not signals:
        return tuple(actions)
    return tuple(replace(action, place=name) for name in signals for action in actions)
