"""One value for several targets: the mean of their R², whose best protocol has the least total loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from obsval._model.arrays import Floats
from obsval._model.objective import Objective
from obsval._model.simulation import Approximate

Worth = Objective | Approximate


@dataclass(frozen=True, eq=False)
class Joint(Approximate):
    correlation: Floats
    parts: tuple[Worth, ...]

    @property
    def is_exact(self) -> bool:
        return all(isinstance(part, Objective) or part.is_exact for part in self.parts)

    @property
    def variance(self) -> float:
        return 1.0

    @property
    def guides(self) -> list[Objective]:
        return [part if isinstance(part, Objective) else part.guides[0] for part in self.parts]

    @cached_property
    def _quick(self) -> list[Worth]:
        return [part.linearised() if isinstance(part, Objective) else part for part in self.parts]

    def value(self, rows: Floats, noise: Floats) -> float:
        return float(np.mean([part.value(rows, noise) for part in self.parts]))

    def rough(self, rows: Floats, noise: Floats) -> float:
        return float(
            np.mean(
                [(one.value if isinstance(one, Objective) else one.rough)(rows, noise) for one in self._quick]
            )
        )

    def closer(self, rows: Floats, noise: Floats) -> float:
        return float(
            np.mean(
                [(one.value if isinstance(one, Objective) else one.closer)(rows, noise) for one in self.parts]
            )
        )


def joint(parts: Sequence[Worth]) -> Worth:
    return parts[0] if len(parts) == 1 else Joint(parts[0].correlation, tuple(parts))
