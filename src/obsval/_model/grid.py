"""The times that stand for the horizon, and what an action reads of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from obsval._errors import InputError
from obsval._model.actions import Action
from obsval._model.arrays import Floats, Indices, Mask
from obsval._model.channels import Channels
from obsval._model.rules import Even, Rule

MAX_GRID = 4096

Stretches = tuple[tuple[float, float], ...]  # starts and ends, in order and apart


@dataclass(frozen=True, eq=False)
class Grid:
    """p increasing times in the horizon [start, end], with target weights that sum to 1."""

    times: Floats
    weights: Floats
    start: float
    end: float
    cyclic: bool = False  # a day or a week: a window may pass the end and go on from the start
    binned: bool = False  # a reading is the average of its bin, not the value at its middle
    is_view: bool = False  # the records are finer than the grid, and a window is read from them
    record_step: float = 0.0  # the usual time between those records' samples; 0 for episodes
    rule: Rule = Even()  # noqa: RUF009  (it is frozen)
    channels: Channels = Channels()  # noqa: RUF009  (it is frozen)
    recorded: Stretches = ()  # the time that a pilot's samples stand for, where that is known
    sampled: tuple[float, float] | None = None  # the times of a whole record's first and last sample

    @classmethod
    def midpoints(cls, size: int, start: float, end: float, *, cyclic: bool = False) -> "Grid":
        """The middles of `size` equal bins."""
        check_size(size)
        if not 0 < end - start < math.inf:
            raise InputError(f"The horizon must have a length above 0, not {end - start}.")
        times = start + (np.arange(size) + 0.5) * (end - start) / size
        return cls(times, np.full(size, 1 / size), start, end, cyclic)

    @classmethod
    def indices(cls, size: int) -> "Grid":
        """The times 0 … size − 1."""
        return cls.midpoints(size, -0.5, size - 0.5)

    @property
    def size(self) -> int:
        return len(self.times)

    @property
    def width(self) -> int:
        """The number of coordinates: channels × times."""
        return self.size * max(len(self.channels), 1)

    @property
    def readable_width(self) -> int:
        """The number of coordinates that a protocol may read. Those alongside come after them."""
        return self.width - self.size * len(self.channels.alongside)

    def first_of(self, action: Action) -> int:
        """Where the coordinates of the action's channel begin."""
        return 0 if action.place is None else self.size * self.channels.names.index(action.place)

    @property
    def length(self) -> float:
        return self.end - self.start

    @property
    def edges(self) -> Floats:
        """Where each time's share of the horizon begins and ends, shape (p + 1,)."""
        return np.concatenate([[self.start], (self.times[1:] + self.times[:-1]) / 2, [self.end]])

    @property
    def tolerance(self) -> float:
        """Times closer than this are the same: decimal times are not exact in binary."""
        return 1e-9 * self.length

    def with_weights(self, weights: ArrayLike) -> "Grid":
        values = np.asarray(weights, dtype=float)
        if values.shape != (self.size,):
            raise InputError(f"Expected {self.size} weights, one per time, but got shape {values.shape}.")
        if not np.isfinite(values).all() or values.min() < 0 or values.sum() <= 0:
            raise InputError("Weights must be numbers of 0 or more, and at least one must be above 0.")
        return replace(self, weights=values / values.sum())

    def passed_on(self, weights: Floats, is_read: Mask) -> Floats:
        """The weights where a line bridges the times that are never read: each gives its own to its neighbours."""
        read = np.flatnonzero(is_read)
        inner = np.flatnonzero(~is_read)
        inner = inner[(inner > read.min(initial=self.size)) & (inner < read.max(initial=0))]
        place = np.searchsorted(read, inner)
        before = read[place - 1]
        after = read[place]
        later = (self.times[inner] - self.times[before]) / (self.times[after] - self.times[before])
        passed = weights.copy()
        passed[inner] = 0
        np.add.at(passed, before, weights[inner] * (1 - later))
        np.add.at(passed, after, weights[inner] * later)
        return passed

    def nearest(self, time: float) -> int:
        """The index of the nearest time; a tie goes to the later."""
        after = int(np.searchsorted(self.times, time))
        if after in (0, self.size):
            return min(after, self.size - 1)
        middle = (self.times[after - 1] + self.times[after]) / 2
        return after if time >= middle - self.tolerance else after - 1

    def support(self, action: Action) -> Indices:
        """The indices that an action averages. A window holds its start but not its end."""
        if action.end is None or not action.is_window:
            return np.array([self.nearest(action.start)])
        times = self.times + self.tolerance
        if self.cyclic and action.end - action.start < self.length:
            inside = (times - action.start) % self.length < (action.end - action.start) % self.length
        elif self.cyclic:
            inside = np.ones(self.size, dtype=bool)
        else:
            inside = (times >= action.start) & (times < action.end)
        if self.is_view and not inside.any():
            return np.array([self.nearest(self.centre(action))])
        return np.flatnonzero(inside)

    def extent(self, action: Action) -> tuple[float, float]:
        """What an action reads: its window, its bin, or one moment. A window may end beyond a cyclic period."""
        if action.end is not None and action.is_window:
            return action.start, action.end + self.length * (action.end < action.start)
        index = self.nearest(action.start)
        return (
            (float(self.edges[index]), float(self.edges[index + 1]))
            if self.binned
            else (action.start, action.start)
        )

    def centre(self, action: Action) -> float:
        middle = sum(self.extent(action)) / 2 if action.is_window else action.start
        return middle - self.length if self.cyclic and middle >= self.end else middle

    def rows(self, actions: Sequence[Action]) -> Floats:
        """The matrix A, shape (d, width): each row sums to 1."""
        rows = np.zeros((len(actions), self.width))
        for row, action in zip(rows, actions, strict=True):
            support = self.support(action)
            if not support.size:
                raise InputError(
                    f"The window from {action.start:g} to {action.end:g} holds no time of the grid. "
                    "Widen it, or use a finer `grid=`."
                )
            row[self.first_of(action) + support] = 1 / support.size
        return rows

    def point(self, index: int) -> Action:
        return Action(float(self.times[index]))


def check_size(size: int) -> None:
    if not 1 <= size <= MAX_GRID:
        raise InputError(
            f"A grid has from 1 to {MAX_GRID} times, not {size}. Pass `grid=`, such as `grid=96`."
        )


def even_indices(count: int, size: int) -> Indices:
    """The centres of `count` equal parts: ⌊(i + ½)p / count⌋."""
    return (2 * np.arange(count) + 1) * size // (2 * count)


def block_indices(count: int, size: int) -> Indices:
    """`count` adjacent indices in the centre."""
    return (size - count) // 2 + np.arange(count)


def turns(count: int, places: int) -> Indices:
    """The place of each of `count` readings that are spread over all places."""
    return even_indices(count, places) if count < places else np.arange(count) % places
