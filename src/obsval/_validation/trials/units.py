"""The units that stand for one arm of a trial: a pilot's, or draws from a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from obsval._data.pilot import Pilot
from obsval._data.signal import Signal, signal_of
from obsval._model import Action, Average, Floats, Indices, Mask, Mean, Observation, Target
from obsval._sources.model import Model

# New values from the old ones, and from the unit and the time of each. The three broadcast together.
Edit = Callable[[Floats, Indices, Floats], Floats]

# Draws only stand in for integrals here, so they are always the same ones, and enough for an error near 1%.
_FIXED_SEED = 0
_NOISY_ESTIMATES = 40_000
_MOST_ENTRIES = 4_000_000


@dataclass(frozen=True, eq=False)
class TrialUnits(ABC):
    """m units with whole records."""

    target: Target

    @abstractmethod
    def measure(self, target: Target) -> Floats:
        """Each unit's figure from its whole record, shape (m,)."""

    @abstractmethod
    def edited(self, edit: Edit) -> "TrialUnits":
        """The same units with other values of the target's own signal."""

    @property
    @abstractmethod
    def signal(self) -> Floats:
        """All values of the target's own signal, in no order."""

    @property
    @abstractmethod
    def recorded(self) -> Signal: ...

    @cached_property
    def truths(self) -> Floats:
        return self.measure(self.target)

    @cached_property
    def levels(self) -> Floats:
        """Each unit's mean over the target's span."""
        means = self.measure(Average("mean", self.target.scope, Mean()))
        return np.where(np.isnan(means), self.signal.mean(), means)

    def missed(self, actions: Sequence[Action]) -> Mask:
        """Which of a protocol's own readings each unit lacks, shape (m, d)."""
        observation = Observation(self.recorded.grid, tuple(actions))
        return np.isnan(self.recorded.observe(observation)[:, : observation.paid])

    def estimates(self, actions: Sequence[Action]) -> Floats:
        """The plain estimates (draws, m), with a row for each draw of the noise that the records do not hold."""
        observation = Observation(self.recorded.grid, tuple(actions))
        readings = self.recorded.observe(observation)
        count, width = readings.shape
        excess = observation.with_alongside(self.recorded.added_noise(observation))
        noisy = readings + np.sqrt(excess) * _errors(count, width) if excess.any() else readings[None]
        return self.recorded.plain(self.target, observation, noisy.reshape(-1, width)).reshape(-1, count)


def _errors(count: int, width: int) -> Floats:
    """Standard normal errors (draws, count, width). Opposite pairs leave them uncorrelated with the signal."""
    pairs = max(1, min(_NOISY_ESTIMATES, _MOST_ENTRIES // width) // (2 * count))
    half = np.random.default_rng([_FIXED_SEED, 1]).standard_normal((pairs, count, width))
    half /= np.sqrt(np.mean(half**2, axis=(0, 1)))
    return np.concatenate([half, -half])


@dataclass(frozen=True, eq=False)
class RecordedUnits(TrialUnits):
    pilot: Pilot
    pilot_noise: float

    def measure(self, target: Target) -> Floats:
        return self.pilot.targets(target)

    def edited(self, edit: Edit) -> "RecordedUnits":
        own = {name: _edited(self.pilot.parts[name], edit) for name in self._own_channels}
        return replace(self, pilot=replace(_edited(self.pilot, edit), parts=self.pilot.parts | own))

    @property
    def _own_channels(self) -> list[str]:
        return [name for name, share in zip(self.pilot.parts, self.target.scope.mix, strict=False) if share]

    @cached_property
    def signal(self) -> Floats:
        parts = [self.pilot.parts[name] for name in self._own_channels] or [self.pilot]
        return np.concatenate([part.signal_for(self.target)(part.cohort.records.value) for part in parts])

    @cached_property
    def recorded(self) -> Signal:
        return replace(signal_of(self.pilot, self.target), noise=self.pilot_noise)


def _edited(pilot: Pilot, edit: Edit) -> Pilot:
    records = pilot.cohort.records
    times: Floats
    if pilot.cohort.episodes:
        # An edit may depend on the time, and one episode may last through many of the grid's.
        records = records.split(pilot.timeline.grid.edges[1:-1])
        times = records.time + 0.5 * records.length
    else:
        times = records.time
    records = replace(records, value=edit(records.value, records.unit, times))
    unit, column = np.divmod(pilot.gridded.cell, len(pilot.times))
    gridded = replace(pilot.gridded, value=edit(pilot.gridded.value, unit, pilot.times[column]))
    return replace(pilot, cohort=replace(pilot.cohort, records=records), gridded=gridded)


@dataclass(frozen=True, eq=False)
class SimulatedUnits(TrialUnits):
    paths: Floats  # (m, p)

    @classmethod
    def of(cls, model: Model, target: Target) -> "SimulatedUnits":
        count = int(np.clip(_MOST_ENTRIES // len(model.times), 2000, 50_000))
        paths = model.simulate(count, seed=_FIXED_SEED)
        return cls(target, paths[~np.isnan(target.of_paths(paths))])

    def measure(self, target: Target) -> Floats:
        return target.of_paths(self.paths)

    def edited(self, edit: Edit) -> "SimulatedUnits":
        unit = np.arange(len(self.paths))[:, None]
        return replace(self, paths=edit(self.paths, unit, self.target.scope.grid.times))

    @property
    def signal(self) -> Floats:
        return self.paths.ravel()

    @cached_property
    def recorded(self) -> Signal:
        return Signal(self.target.scope.grid, self.paths)
