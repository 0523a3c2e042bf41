"""One value for a space's protocols over several targets: the mean of their R², whose best has the least total loss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from obsval._model import AnyObjective, Floats, Indices, Objective, Scout
from obsval._search.constraints import Chosen
from obsval._search.many import make_criterion, values
from obsval._search.space import Space


@dataclass(frozen=True, eq=False)
class Goal:
    """One target's objective over a space. A candidate reads every signal, so `readings` has it once for each."""

    objective: AnyObjective
    readings: Space
    signals: int = 1

    @property
    def is_exact(self) -> bool:
        return isinstance(self.objective, Objective)

    def _of_all_signals(self, sets: Indices) -> Indices:
        """From sets of candidates (c, d) to sets of their readings (c, signals · d)."""
        count = len(self.readings.actions) // self.signals
        return np.hstack([sets + signal * count for signal in range(self.signals)]).astype(int)

    def values(self, protocols: Sequence[Chosen]) -> Floats:
        sets = [self._of_all_signals(np.array([chosen]))[0].tolist() for chosen in protocols]
        return values(self.objective, self.readings, sets)

    def closer(self, chosen: Chosen) -> float:
        own = self._of_all_signals(np.array([chosen]))[0]
        value = self.objective.value if isinstance(self.objective, Objective) else self.objective.closer
        return value(self.readings.rows[own], self.readings.noise[own])

    def rough(self, sets: Indices) -> Floats:
        return self._scout(self._of_all_signals(sets))

    @cached_property
    def _scout(self) -> Scout:
        if isinstance(self.objective, Objective):
            return make_criterion(self.objective.linearised(), self.readings).scores
        return self.objective.scout(self.readings.rows, self.readings.noise)

    def guides(self, space: Space) -> list[tuple[Objective, Space]]:
        """Exact objectives that favour similar protocols, each over the candidates' readings of one signal."""
        objectives = [self.objective] if isinstance(self.objective, Objective) else self.objective.guides
        if self.signals == 1:
            return [(objective, self.readings) for objective in objectives]
        count = len(space.actions)
        scores = np.split(self._scout(np.arange(self.signals * count)[:, None]), self.signals)
        first = count * int(np.argmax([signal.max() for signal in scores]))
        own = slice(first, first + count)
        extra = np.broadcast_to(self.readings.discretisation, self.signals * count)[own]
        most_telling = replace(space, actions=self.readings.actions[own], discretisation=extra)
        return [(objective, most_telling) for objective in objectives]


@dataclass(frozen=True, eq=False)
class Joint:
    """`rough` and `closer` are as in `Approximate`."""

    goals: tuple[Goal, ...]

    def values(self, protocols: Sequence[Chosen]) -> Floats:
        return np.mean([goal.values(protocols) for goal in self.goals], axis=0)

    def closer(self, chosen: Chosen) -> float:
        return float(np.mean([goal.closer(chosen) for goal in self.goals]))

    def rough(self, sets: Indices) -> Floats:
        return np.mean([goal.rough(sets) for goal in self.goals], axis=0)
