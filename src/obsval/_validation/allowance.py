"""How early or late each reading may be, before a stated share of the precision is lost."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from obsval._estimation.units import Units, observed_mean
from obsval._model import Action, Actions, Floats, Grid, Indices, Observation, even_indices
from obsval._notation.protocols import Timeline
from obsval._options.analysis import SpaceOptions
from obsval._protocol.fitted import FittedProtocol
from obsval._protocol.training import Readings
from obsval._resampling.parallel import generator, one_thread
from obsval._resampling.scores import mean_error
from obsval._results.fieldwork import LOST_PRECISION, Allowance
from obsval._search.building import Hours
from obsval._search.catalogue import extent_end
from obsval._validation.candidates import Valuation
from obsval._validation.training_fit import TargetData

_STREAM = 12
_MOST_RATIO = 1 / (1 - LOST_PRECISION)  # of the mean squared errors
_SURE = 1.645  # standard errors
_MOST_APART = 12  # more readings than this share one allowance
_MOST_UNITS = 400
_DRAWS = 32
_SHARES_OF_ROOM = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)
_BISECTIONS = 4
_NARROWINGS = (1.0, 0.7, 0.5, 0.3, 0.15)
_DAY = 86400
_ROUND_SECONDS = (0, 1, 2, 5, 10, 15, 30, *(60 * one for one in (1, 2, 3, 5, 10, 15, 20, 30, 45, 60, 90)))


# Squared errors (targets, units), up to a factor, where the readings are so many steps of the grid late. The steps
# need not be whole, so they come with the whole ones that they were rounded to.
SquaredErrors = Callable[[Floats, Indices], Floats]


@one_thread()
def on_pilot(
    targets: Sequence[TargetData], units: Units, seed: int, fitted: FittedProtocol, rules: SpaceOptions
) -> Allowance:
    """Each estimate is left as it is and given readings from other times, so a daily profile shows as its bias."""
    count = len(units.ids)
    used = even_indices(min(_MOST_UNITS, count), count)
    units = units.take(used)

    def errors_at(steps: Floats, whole: Indices) -> Floats:
        found = []
        for own, one in zip(targets, fitted.targets, strict=True):
            truths = own.truths[used]
            errors = one.estimate.predict(_between(own, fitted, steps, whole, used)) - truths
            found.append(errors / truths if one.is_relative else errors)
        return np.array(found)

    none = np.zeros(len(fitted.protocol.actions), dtype=int)
    on_time = errors_at(none.astype(float), none)

    def squared_errors(steps: Floats, whole: Indices) -> Floats:
        """A shift of all estimates counts as a loss, even where it happens to undo a published equation's bias."""
        errors = errors_at(steps, whole)
        uncounted = ((errors - on_time) @ units.shares) ** 2 - (errors**2 - on_time**2) @ units.shares
        return errors**2 + uncounted.clip(0)[:, None]

    ranges = _Ranges(fitted.timeline, fitted.protocol.actions, rules, squared_errors, units, seed)
    return Allowance(*ranges.find(), is_replayed=True)


def _between(
    data: TargetData, fitted: FittedProtocol, steps: Floats, whole: Indices, used: Indices
) -> Readings:
    """The readings at the whole steps, but with the level that the mean profile has between the grid's times.

    So a unit's own ups and downs are taken to be as rough as a random walk, and only the profile to be smooth.
    """

    def read(at: Indices) -> tuple[Observation, Readings]:
        return data.read(_moved(fitted.timeline.grid, fitted.protocol.actions, at))

    observation, readings = read(whole)
    readings = readings.take(used)
    if data.target.is_of_states or readings.worn is not None or (steps == whole).all():
        return readings
    paid = observation.paid
    before = np.floor(steps).astype(int)
    low, high, own = (
        observed_mean(read(at)[1].values[used, :paid], np.ones(len(used)))
        for at in (before, before + 1, whole)
    )
    level = low + np.resize(steps - before, paid) * (high - low)
    values = readings.values.copy()
    if np.nanmin(values[:, :paid], initial=0) >= 0 and own.min() > 0:
        values[:, :paid] *= level / own
    else:
        values[:, :paid] += level - own
    return replace(
        readings, values=values, plain=data.signal.plain(data.target.figure, fitted.observation, values)
    )


@one_thread()
def under_model(
    valuations: Sequence[Valuation], seed: int, fitted: FittedProtocol, rules: SpaceOptions
) -> Allowance:
    actions = fitted.protocol.actions

    @cache
    def unexplained(moved: Actions) -> Floats:
        return np.array([[max(1 - one.value(moved), 0.0)] for one in valuations])

    def squared_errors(steps: Floats, whole: Indices) -> Floats:
        return unexplained(_moved(fitted.timeline.grid, actions, whole))

    ranges = _Ranges(fitted.timeline, actions, rules, squared_errors, Units.independent(1), seed)
    return Allowance(*ranges.find(), is_replayed=False)


def _moved(grid: Grid, actions: Actions, steps: Indices) -> Actions:
    """Each by its own number of the grid's steps. It stops at the period's ends."""
    moved = []
    for action, step in zip(actions, steps.tolist(), strict=True):
        index = grid.nearest(action.start)
        by = float(grid.times[min(max(index + step, 0), grid.size - 1)] - grid.times[index])
        there = _delayed(action, by)
        moved.append(there if grid.support(there).size else action)
    return tuple(moved)


def _delayed(action: Action, by: float) -> Action:
    return replace(action, start=action.start + by, end=None if action.end is None else action.end + by)


def _within_hours(hours: Hours, action: Action, sign: int) -> float:
    """How far the reading can go in that direction before it leaves the allowed times or meets a forbidden one."""
    spans = [*hours.allowed.values(), *hours.forbidden.values()]
    edges = np.array([edge for span in spans for stretch in span.stretches for edge in stretch])
    ends = [action.start, extent_end(action, hours.timeline)]
    little = 3 * hours.timeline.grid.tolerance
    stops = sign * np.subtract.outer(edges[np.isfinite(edges)], ends)
    for stop in np.unique(stops[stops > -little]).tolist():
        at, beyond = hours.admit([_delayed(action, sign * by) for by in (stop, stop + little)])
        if not (at and beyond):
            return float(stop if at else stop - little)
    return math.inf


@dataclass(frozen=True)
class _Ranges:
    timeline: Timeline
    actions: Actions
    rules: SpaceOptions  # of the search, which early and late readings must keep too
    squared_errors: SquaredErrors
    units: Units
    seed: int

    def find(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """How far each reading can go alone; then all are narrowed until they can go there together."""
        count = len(self.actions)
        groups = np.eye(count) if count <= _MOST_APART else np.ones((1, count))
        alone = np.array(
            [
                sum(self._reach(sign, group * room) for group in groups)
                for sign, room in zip((-1, 1), self._room(), strict=True)
            ]
        )
        for narrowing in _NARROWINGS:
            earlier, later = (tuple(map(self._rounded_down, side)) for side in narrowing * alone)
            if self._hold_together(np.array(earlier), np.array(later)):
                return earlier, later
        return (0.0,) * count, (0.0,) * count

    def _room(self) -> Floats:
        """(2, readings): each keeps the rules and the period, and goes at most halfway to the next at its place."""
        grid = self.timeline.grid
        starts, ends = np.transpose([grid.extent(action) for action in self.actions])
        first, last = np.where(ends > starts, [[grid.start], [grid.end]], grid.times[[0, -1], None])
        places = np.array([action.place or "" for action in self.actions])
        follows = (places[:, None] == places) & (starts[:, None] < starts)
        gaps = np.where(follows, (starts - ends[:, None]) / 2, np.inf)
        room = np.minimum([starts - first, last - ends], [gaps.min(axis=0), gaps.min(axis=1)])
        hours = Hours.parse(self.timeline, self.rules.allow or [], self.rules.forbid or [])
        room = np.minimum(
            room, [[_within_hours(hours, one, sign) for one in self.actions] for sign in (-1, 1)]
        )
        if least := self.timeline.axis.parse_duration(self.rules.min_gap or 0):
            ahead = starts - starts[:, None]
            ahead = ahead % grid.length if grid.cyclic else ahead
            spare = np.where(ahead > 0, (ahead - (ends - starts)[:, None] - least) / 2, np.inf)
            room = np.minimum(room, [spare.min(axis=0), spare.min(axis=1)])
        return room.clip(0, grid.length / len(np.unique(starts)) / 2)

    @cached_property
    def _indices(self) -> Indices:
        return np.array([self.timeline.grid.nearest(action.start) for action in self.actions])

    @cached_property
    def _on_time(self) -> Floats:
        none = np.zeros(len(self.actions), dtype=int)
        return self.squared_errors(none.astype(float), none) + 1e-100

    def _keeps_precision(self, squared: Floats) -> bool:
        """For every target, at the upper limit of the loss, lest a wide range owe itself to the pilot's luck."""
        units = self.units
        for own, on_time in zip(squared, self._on_time, strict=True):
            usual = units.shares @ on_time
            ratio = units.shares @ own / usual
            if (
                ratio + _SURE * mean_error((own - ratio * on_time) / usual, units.weights, units.groups)
                > _MOST_RATIO
            ):
                return False
        return True

    def _steps(self, delays: Floats) -> Floats:
        times = self.timeline.grid.times
        places = np.interp(times[self._indices] + delays, times, np.arange(len(times)))
        return places.round(9) - self._indices

    def _holds_at(self, delays: Floats) -> bool:
        """Between two times of the grid, either stands in, with a chance that grows as it comes nearer."""
        steps = self._steps(delays)
        before = np.floor(steps).astype(int)
        squared = self.squared_errors(steps, before)
        if (is_between := steps > before).any():
            chance = (steps - before)[is_between].mean()
            squared = (1 - chance) * squared + chance * self.squared_errors(steps, before + is_between)
        return self._keeps_precision(squared)

    def _reach(self, sign: int, room: Floats) -> Floats:
        """The longest delays in this direction, within each reading's `room`, with every probe on the way fine."""
        fine = 0.0
        for probe in room.max() * np.array(_SHARES_OF_ROOM):
            if probe and not self._holds_at(sign * np.minimum(probe, room)):
                for _ in range(_BISECTIONS):
                    middle = (fine + probe) / 2
                    fine, probe = (
                        (middle, probe) if self._holds_at(sign * np.minimum(middle, room)) else (fine, middle)
                    )
                break
            fine = probe
        return np.minimum(fine, room)

    def _hold_together(self, earlier: Floats, later: Floats) -> bool:
        """Where each reading falls anywhere in its range."""
        random = generator(self.seed, _STREAM)
        # One draw in each of equal slices, for every reading: far steadier than plain draws.
        slices = random.permuted(np.tile(np.arange(_DRAWS), (2, len(earlier), 1)), axis=2).transpose(0, 2, 1)
        where, rounding = (slices + random.random(slices.shape)) / _DRAWS
        steps = self._steps(where * (earlier + later) - earlier)
        squared = list(map(self.squared_errors, steps, np.floor(steps + rounding).astype(int)))
        return self._keeps_precision(np.mean(squared, axis=0))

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
            return round(digit * math.floor(length / digit), 12) if length > 2 * grid.tolerance else 0.0
        seconds = length * unit
        if seconds < 60 <= step * unit:
            return 0.0
        whole = _DAY if seconds >= 2 * _DAY else 3600
        return max(seconds // whole * whole, *(one for one in _ROUND_SECONDS if one <= seconds)) / unit
