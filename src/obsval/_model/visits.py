"""What a search sees where a reading takes several signals, or others are known alongside."""

from dataclasses import dataclass, replace

import numpy as np

from obsval._model.arrays import Floats, Mask
from obsval._model.grid import Grid
from obsval._model.latent import LinearTarget
from obsval._model.objective import Objective
from obsval._model.simulation import Approximate, Simulated


@dataclass(frozen=True, eq=False)
class Visits(Approximate):
    """Each row reads the first signal, and stands for the same reading of every signal."""

    inner: Objective | Approximate
    grid: Grid
    correlation: Floats

    @property
    def variance(self) -> float:
        return self.inner.variance

    @property
    def guides(self) -> list[Objective]:
        return [self.inner] if isinstance(self.inner, Objective) else self.inner.guides

    @property
    def is_exact(self) -> bool:
        return isinstance(self.inner, Objective)

    def _all(self, rows: Floats, noise: Floats) -> tuple[Floats, Floats]:
        count = len(self.grid.channels.signals)
        return np.vstack([np.roll(rows, at * self.grid.size, axis=1) for at in range(count)]), np.tile(
            noise, count
        )

    def value(self, rows: Floats, noise: Floats) -> float:
        return self.inner.value(*self._all(rows, noise))

    def error(self, rows: Floats, noise: Floats) -> float | None:
        return None if isinstance(self.inner, Objective) else self.inner.error(*self._all(rows, noise))

    def rough(self, rows: Floats, noise: Floats) -> float:
        return (
            self.value(rows, noise)
            if isinstance(self.inner, Objective)
            else self.inner.rough(*self._all(rows, noise))
        )

    def closer(self, rows: Floats, noise: Floats) -> float:
        return (
            self.value(rows, noise)
            if isinstance(self.inner, Objective)
            else self.inner.closer(*self._all(rows, noise))
        )


def as_read(worth: Objective | Approximate, grid: Grid, is_recorded: Mask) -> Objective | Approximate:
    """`is_recorded` marks the coordinates that units usually have. Those alongside are known before any reading."""
    free = np.flatnonzero(is_recorded & (np.arange(grid.width) >= grid.size * len(grid.channels.readable)))
    if grid.channels.alongside and isinstance(worth, Objective | Simulated):
        ones = np.ones(len(worth.correlation))
        latent = Objective(worth.correlation, LinearTarget(ones, ones, ones), ones[: grid.width], worth.known)
        worth = replace(worth, known=latent.factor(np.eye(grid.width)[free], np.zeros(len(free))))
    return Visits(worth, grid, worth.correlation) if len(grid.channels.signals) > 1 else worth
