"""The value of a protocol that can only see an event or miss it."""

from dataclasses import dataclass

import numpy as np

from obsval._model.arrays import Floats
from obsval._model.latent import LinearTarget
from obsval._model.objective import Objective
from obsval._model.simulation import Approximate, Simulated


@dataclass(frozen=True, eq=False)
class Detection(Approximate):
    """From example units in which the event happens: the share of each time that it fills, shape (n, p)."""

    correlation: Floats
    examples: Floats
    shares: Floats  # of the examples; they sum to 1
    prevalence: float

    @classmethod
    def of(cls, simulated: Simulated) -> "Detection":
        draws = simulated.searching
        target = simulated.target
        _ = simulated.variance  # refuses an event that always or never happens
        paths = simulated.paths(draws, np.arange(len(simulated.correlation)))
        examples = target.g(paths[draws.truth > 0]) * (target.support > 0)
        return cls(
            simulated.correlation, examples, np.ones(len(examples)) / len(examples), float(draws.truth.mean())
        )

    @property
    def variance(self) -> float:
        return self.prevalence * (1 - self.prevalence) or 1.0

    @property
    def guides(self) -> list[Objective]:
        usual = self.shares @ self.examples
        sd = np.sqrt(usual * (1 - usual) + 1e-9)
        return [Objective(self.correlation, LinearTarget(np.ones(len(sd)) / len(sd), 0 * sd, sd), sd)]

    def seen(self, rows: Floats, noise: Floats) -> float:
        """The share of the examples in whose readings the event shows. A noisy reading is a strip of its bin."""
        used = np.flatnonzero(rows.any(axis=0))
        filled = self.examples[:, used] @ rows[:, used].T
        return float(1 - self.shares @ np.prod(1 - np.where(noise > 0, filled, filled > 0), axis=1))

    def value(self, rows: Floats, noise: Floats) -> float:
        """The R² of an estimate that is 1 where the event is seen, and else its chance of having been missed.

        Where it happens in every unit there is no R², and the value is the share that is seen.
        """
        seen = self.seen(rows, noise)
        if self.prevalence == 1:
            return seen
        return (1 - self.prevalence) * seen / max(1 - self.prevalence * seen, 1e-12)

    def error(self, rows: Floats, noise: Floats) -> float:
        value = self.value(rows, noise)
        return float(np.sqrt(value * (1 - value) / len(self.examples)))
