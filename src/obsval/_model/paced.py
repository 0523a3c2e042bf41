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
_TRIED = 16  # paces in each round of a search
_ROUNDS = 3


@dataclass(frozen=True, kw_only=True)
class PacedAction(Action):
    """A whole protocol. Reading k is due once the running sum of the `signal`'s samples reaches (k − ½) · `every`.

    It is taken at the next time that is not `barred` and is at least `gap` after the last. Readings that wait for the
    same time are one. Until it is learned, `every` is None, and will be an average unit's total over `count`. Where
    readings may have to wait, it will be that at which an average unit takes `count` of them, or just under.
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
        if self.pace.gap or self.pace.barred:
            every = _every_despite_waits(
                self.pace, self.grid, pacer.astype(float).tobytes(), shares.tobytes()
            )
        else:
            every = float(shares @ pacer.sum(axis=1)) / self.pace.count
        return (replace(self.pace, every=every),)

    def due(self, values: Floats) -> Mask:
        assert self.pace.every is not None
        due = _due(self.pace, self.grid, self._pacer(values), np.array([self.pace.every]))[0]
        return np.tile(due, self.paid // self.grid.size)

    def comparable(self, values: Floats) -> Floats:
        """Each signal's mean reading, since no two units are read at the same times.

        Where most of those that were due are there, further ones are left out: they would come at lower flows.
        """
        readings = values[:, : self.paid]
        due = self.due(values)
        is_punctual = (due & ~np.isnan(readings)).sum(axis=1) > due.sum(axis=1) / 2
        return row_means(np.where(is_punctual[:, None] & ~due, np.nan, readings), self._by_signal, 0.0)

    @property
    def comparable_readings(self) -> Actions:
        return readings_of(self.grid, [Action(self.grid.start, self.grid.end)])

    @property
    def _by_signal(self) -> Floats:
        size = self.grid.size
        return np.repeat(np.eye(self.paid // size), size, axis=1) / size


def _due(pace: PacedAction, grid: Grid, pacer: Floats, everys: Floats) -> Mask:
    """When units with these samples (m, p) are read, at each of n values of `every`; shape (n, m, p)."""
    running = np.maximum.accumulate(pacer.cumsum(axis=1), axis=1)
    due = np.zeros((len(everys), *pacer.shape), dtype=bool)
    paid = np.zeros(due.shape[:2])
    free_from = np.full(paid.shape, -np.inf)
    for index in np.delete(np.arange(grid.size), pace.barred):
        time = grid.times[index]
        owed = np.floor(running[:, index] / everys[:, None] + 0.5 + _ROUNDING)
        now = (owed > paid) & (time >= free_from)
        due[..., index] = now
        np.copyto(paid, owed, where=now)
        free_from[now] = time + pace.gap - grid.tolerance
    return due


@lru_cache(maxsize=8)
def _every_despite_waits(pace: PacedAction, grid: Grid, samples: bytes, weights: bytes) -> float:
    """The longest `every` that gives an average unit the most readings within the count. A fit asks many times."""
    shares = np.frombuffer(weights)
    pacer = np.frombuffer(samples).reshape(len(shares), -1)
    total = float(shares @ pacer.sum(axis=1))
    # At the first, no unit is read. At the second, readings are due at almost every time.
    longest = 3 * float(pacer.sum(axis=1).max())
    shortest = total / grid.size / 100
    for _ in range(_ROUNDS):
        everys = np.geomspace(longest, shortest, _TRIED + 1)
        counts = _due(pace, grid, pacer, everys).sum(axis=2) @ shares
        is_over = counts > pace.count + _ROUNDING
        if not is_over.any():
            return float(everys[counts.argmax()])
        longest, shortest = everys[is_over.argmax() - 1 :][:2].tolist()
    return longest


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
