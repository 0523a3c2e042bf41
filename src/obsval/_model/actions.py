"""Actions and protocols."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats


@dataclass(frozen=True)
class Action:
    """One reading: the signal at `start`, or its average from `start` up to `end`.

    `noise` is the error variance of a single measurement, in squared data units; None takes the
    study's. The mean of `repeats` measurements has error variance noise / repeats. `place` says where, if there are
    places.
    """

    start: float
    end: float | None = None
    repeats: int = 1
    noise: float | None = None
    cost: float = 1.0
    place: str | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.generic):  # JSON cannot hold NumPy's numbers
                object.__setattr__(self, name, value.item())
        if not math.isfinite(self.start) or not math.isfinite(self.end or 0.0):
            raise InputError("A reading's time must be a finite number.")
        if not 1 <= self.repeats < math.inf or self.repeats != int(self.repeats):
            raise InputError(f"Repeats must be a whole number of at least 1, not {self.repeats}.")
        if self.noise is not None:
            check_noise(self.noise, "A reading's noise")
        if not 0 < self.cost < math.inf:
            raise InputError(f"A reading's cost must be above 0, not {self.cost}.")

    @property
    def is_window(self) -> bool:
        return self.end is not None and self.end != self.start

    @property
    def error_variance(self) -> float:
        return (self.noise or 0.0) / self.repeats

    def at_its_time(self) -> "Action":
        """Itself, for an analysis that needs fixed times. An action that has none raises."""
        return self

    def with_default_noise(self, noise: float) -> "Action":
        return self if self.noise is not None else replace(self, noise=noise)


@dataclass(frozen=True)
class Protocol:
    """A named set of actions."""

    name: str
    actions: tuple[Action, ...]

    @property
    def cost(self) -> float:
        return math.fsum(action.cost for action in self.actions)


def error_variances(actions: Iterable[Action]) -> Floats:
    """The diagonal of R, shape (d,)."""
    return np.array([action.error_variance for action in actions], dtype=float)


def check_noise(variance: float, what: str) -> None:
    if not 0 <= variance < math.inf:
        raise InputError(f"{what} is a variance and must be 0 or more, not {variance}.")
