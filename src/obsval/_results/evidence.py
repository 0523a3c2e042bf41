"""What the figures of a comparison rest on: a pilot's held-out units, or a model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from obsval._data.overview import Overview
from obsval._model import Floats, Indices
from obsval._protocol.fitted import FittedProtocol
from obsval._resampling.agreement import HeldOut


@dataclass(frozen=True, eq=False)
class OnPilot:
    view: ClassVar[str] = "comparison"  # see Result

    overview: Overview
    truths: Floats  # each unit's first target
    folds: Indices
    by_date: bool
    is_crossed: bool
    pilot_noise: float
    noise: float  # of a future reading
    fitted: FittedProtocol


@dataclass(frozen=True, eq=False)
class OnModel:
    view: ClassVar[str] = "comparison"

    name: str
    overview: Overview | None  # of the data that the model was fitted to
    fit: Callable[[], FittedProtocol]

    @cached_property
    def fitted(self) -> FittedProtocol:
        """Its intervals take a simulation, so it is made on first use."""
        return self.fit()


@dataclass(frozen=True, eq=False)
class Alongside:
    """The scores of the recommended times, held fixed, with the signals that are recorded alongside and `without`."""

    signals: tuple[str, ...]
    held_out: HeldOut
    without: HeldOut
