"""Readings that follow a signal alongside: one is due each time a fixed total of it has passed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from obsval._errors import InputError
from obsval._model.actions import Action
from obsval._model.arrays import Floats, Mask
from obsval._model.grid import Grid
from obsval._model.observation import Actions, Observation, readings_of
from obsval._model.records import row_means

_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class PacedAction(Action):
    """A whole protocol. Reading k is due once the running sum of the `signal`'s samples reaches (k − ½) · `every`.

    It is taken at the next time that is not `barred` and is at least `gap` after the last. Readings that wait for the
    same time are one. Until it is learned, `every` is None, and will be an average unit's total over `count`.
    """

    signal: str
    count: int
    every: float | None = None
    gap: float = 0.0
    barred: tuple[int, ...] = ()  # times of the grid, by their indices

    def at_its_time(self) -> Action:
        raise InputError(
            f"A protocol that is paced by {self.signal} has no fixed times, which this analysis needs. "
            "Score it with compare or design, on a pilot that has that signal in `alongside=`."
        )


@dataclass(frozen=True, eq=False)
class PacedObservation(Observation):
    """A number for every time of the grid. Those that were not due in a unit are NaN."""

    follows_units = True

    pace: PacedAction

    @property
    def _always(self) -> Observation:
        return _at_all_times(self.grid, self.pace.repeats, self.pace.noise)

    @cached_property
    def readings(self) -> Actions:
        return self._always.readings

    @cached_property
    def paid_rows(self) -> Floats:
        return self._always.paid_rows

    def _pacer(self, values: Floats) -> Floats:
        """The samples (m, p) of the signal that sets the pace, from rows that end with all that is alongside."""
        names = self.grid.channels.alongside
        first = values.shape[1] - self.grid.size * (len(names) - names.index(self.pace.signal))
        return np.nan_to_num(values[:, first : first + self.grid.size])

    def learned(self, values: Floats, shares: Floats) -> Actions:
        if self.pace.every is not None:
            return self.actions
        pacer = self._pacer(values)
        if pacer.min() < 0 or not pacer.any():
            fault = "sometimes below 0" if pacer.any() else "always 0"
            raise InputError(
                f"{self.pace.signal} cannot pace a protocol, since it is {fault}. "
                "Name a signal that adds up, such as a flow."
            )
        return (replace(self.pace, every=float(shares @ pacer.sum(axis=1)) / self.pace.count),)

    def due(self, values: Floats) -> Mask:
        assert self.pace.every is not None
        running = np.maximum.accumulate(self._pacer(values).cumsum(axis=1), axis=1)
        owed = np.floor(running / self.pace.every + 0.5 + _ROUNDING)
        due = np.zeros(owed.shape, dtype=bool)
        paid = np.zeros(len(owed))
        free_from = np.full(len(owed), -np.inf)
        for index in np.delete(np.arange(self.grid.size), self.pace.barred):
            time = self.grid.times[index]
            now = (owed[:, index] > paid) & (time >= free_from)
            due[:, index] = now
            paid[now] = owed[now, index]
            free_from[now] = time + self.pace.gap - self.grid.tolerance
        return np.tile(due, self.paid // self.grid.size)

    def comparable(self, values: Floats) -> Floats:
        """Each signal's mean reading, since no two units are read at the same times."""
        return row_means(values[:, : self.paid], self._by_signal, 0.0)

    @property
    def comparable_readings(self) -> Actions:
        return readings_of(self.grid, [Action(self.grid.start, self.grid.end)])

    @property
    def _by_signal(self) -> Floats:
        size = self.grid.size
        return np.repeat(np.eye(self.paid // size), size, axis=1) / size


@lru_cache(maxsize=2)
def _at_all_times(grid: Grid, repeats: int, noise: float | None) -> Observation:
    """Each fold has a pace of its own, and they all have these readings."""
    return Observation(grid, tuple(Action(time, None, repeats, noise) for time in grid.times.tolist()))


def observation_of(grid: Grid, actions: Actions) -> Observation:
    """For any protocol: at fixed times, or paced."""
    pace = pace_of(actions)
    return Observation(grid, actions) if pace is None else PacedObservation(grid, actions, pace)


def pace_of(actions: Sequence[Action]) -> PacedAction | None:
    return next((action for action in actions if isinstance(action, PacedAction)), None)
