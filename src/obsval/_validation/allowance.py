"""How early or late each reading may be, before a stated share of the precision is lost."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from obsval._model import Action, Actions, Floats, Indices, even_indices
from obsval._notation.protocols import Timeline
from obsval._protocol.fitted import FittedProtocol
from obsval._resampling.parallel import generator, one_thread
from obsval._results.fieldwork import LOST_PRECISION, Allowance
from obsval._validation.candidates import Valuation
from obsval._validation.training_fit import TargetData

_STREAM = 12
_MOST_RATIO = 1 / (1 - LOST_PRECISION)  # of the mean squared errors
_MOST_APART = 12  # more readings than this share one allowance
_MOST_UNITS = 400
_DRAWS = 24
_NARROWINGS = (1.0, 0.7, 0.5, 0.3, 0.15)
_DAY = 86400
_ROUND_SECONDS = (0, 1, 2, 5, 10, 15, 30, *(60 * one for one in (1, 2, 3, 5, 10, 15, 20, 30, 45, 60, 90)))


@one_thread()
def on_pilot(targets: Sequence[TargetData], weights: Floats, seed: int, fitted: FittedProtocol) -> Allowance:
    """Each estimate is left as it is and given readings from other times, so a daily profile shows as its bias."""
    used = even_indices(min(_MOST_UNITS, len(weights)), len(weights))

    def squared_errors(actions: Actions) -> Floats:
        found = []
        for data, one in zip(targets, fitted.targets, strict=True):
            truths = data.truths[used]
            errors = one.estimate.predict(data.read(actions)[1].take(used)) - truths
            found.append(weights[used] @ (errors / truths if one.is_relative else errors) ** 2)
        return np.array(found)

    ranges = _Ranges(fitted.timeline, fitted.protocol.actions, cache(squared_errors), seed)
    return Allowance(*ranges.find(), is_replayed=True)


@one_thread()
def under_model(valuations: Sequence[Valuation], seed: int, fitted: FittedProtocol) -> Allowance:
    def squared_errors(moved: Actions) -> Floats:
        return np.array([1 - one.value(moved) for one in valuations])

    ranges = _Ranges(fitted.timeline, fitted.protocol.actions, cache(squared_errors), seed)
    return Allowance(*ranges.find(), is_replayed=False)


@dataclass(frozen=True)
class _Ranges:
    timeline: Timeline
    actions: Actions
    squared_errors: Callable[[Actions], Floats]  # of each target, up to a factor
    seed: int

    def find(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """How far each reading can go alone; then all are narrowed until they can go there together."""
        count = len(self.actions)
        groups = np.eye(count, dtype=int) if count <= _MOST_APART else np.ones((1, count), dtype=int)
        alone = np.array([sum(group * self._reach(group, sign) for group in groups) for sign in (-1, 1)])
        alone = np.minimum(alone, self._room)
        for narrowing in _NARROWINGS:
            earlier, later = (tuple(map(self._rounded_down, side)) for side in narrowing * alone)
            if self._together(np.array(earlier), np.array(later)) <= _MOST_RATIO:
                return earlier, later
        return (0.0,) * count, (0.0,) * count

    @cached_property
    def _indices(self) -> Indices:
        return np.array([self.timeline.grid.nearest(action.start) for action in self.actions])

    @cached_property
    def _room(self) -> Floats:
        """(2, readings): each stays inside the period, and goes no more than halfway to the next at its place."""
        grid = self.timeline.grid
        starts, ends = np.transpose([grid.extent(action) for action in self.actions])
        first, last = np.where(ends > starts, [[grid.start], [grid.end]], grid.times[[0, -1], None])
        places = np.array([action.place or "" for action in self.actions])
        follows = (places[:, None] == places) & (starts[:, None] < starts)
        gaps = np.where(follows, (starts - ends[:, None]) / 2, np.inf)
        return np.minimum([starts - first, last - ends], [gaps.min(axis=0), gaps.min(axis=1)]).clip(0)

    def _shifts(self, steps: Indices) -> Floats:
        """The lengths of time by which so many steps of the grid move the readings."""
        times = self.timeline.grid.times
        return times[np.clip(self._indices + steps, 0, len(times) - 1)] - times[self._indices]

    def _ratios(self, steps: Indices) -> Floats:
        """Each target's mean squared error with the readings moved, over that with all on time."""
        moved = tuple(map(self._moved, self.actions, self._shifts(steps).tolist()))
        return (self.squared_errors(moved) + 1e-12) / (self.squared_errors(self.actions) + 1e-12)

    def _moved(self, action: Action, by: float) -> Action:
        moved = replace(action, start=action.start + by, end=None if action.end is None else action.end + by)
        return moved if self.timeline.grid.support(moved).size else action

    def _reach(self, group: Indices, sign: int) -> float:
        """Between two times of the grid, the loss is taken to grow in a straight line."""
        room = float((group * self._room[int(sign > 0)]).max())
        distance = 0.0
        ratio = 1.0
        steps = 1
        while distance < room:
            further = float(np.abs(self._shifts(sign * steps * group)).max())
            if further <= distance:
                break
            worse = max(ratio, float(self._ratios(sign * steps * group).max()))
            if worse > _MOST_RATIO:
                return float(np.interp(_MOST_RATIO, (ratio, worse), (distance, further)))
            distance = further
            ratio = worse
            steps += 1 + steps // 3
        return distance

    def _together(self, earlier: Floats, later: Floats) -> float:
        """The worst target's ratio, where each reading falls anywhere in its range."""
        times = self.timeline.grid.times
        random = generator(self.seed, _STREAM)
        # One draw in each of equal slices. Rounding at random lets a range below the grid's step still count.
        slices = random.permuted(np.tile(np.arange(_DRAWS), (2, len(earlier), 1)), axis=2).transpose(0, 2, 1)
        where, rounding = (slices + random.random(slices.shape)) / _DRAWS
        taken = times[self._indices] - earlier + where * (earlier + later)
        steps = (
            np.floor(np.interp(taken, times, np.arange(len(times))) + rounding).astype(int) - self._indices
        )
        return float(np.mean([self._ratios(row) for row in steps], axis=0).max())

    def _rounded_down(self, length: float) -> float:
        """To what a person would say; and to whole steps where the times are days or are counted."""
        grid = self.timeline.grid
        unit = self.timeline.axis.unit_seconds
        length += grid.tolerance
        step = float(np.diff(grid.times).min())
        if (unit and step * unit >= _DAY - 1) or (not unit and (np.diff(grid.times) == 1).all()):
            return step * math.floor(length / step)
        if not unit:
            digit = 10 ** math.floor(math.log10(length))
            return digit * math.floor(length / digit) if length > 2 * grid.tolerance else 0.0
        seconds = length * unit
        whole = _DAY if seconds >= 2 * _DAY else 3600
        return max(seconds // whole * whole, *(one for one in _ROUND_SECONDS if one <= seconds)) / unit
