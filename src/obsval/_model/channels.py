"""Several signals, places, and signals that are recorded alongside. A coordinate is one of them at one time."""

from dataclasses import dataclass

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats
from obsval._model.names import find_name


@dataclass(frozen=True)
class Channels:
    """Either `signals`, which one reading takes together, or `places`, of which it takes one. None for a lone signal.

    Coordinates run through the times of the first channel, then those of the second, with `alongside` last.
    """

    signals: tuple[str, ...] = ()
    places: tuple[str, ...] = ()
    alongside: tuple[str, ...] = ()

    @property
    def readable(self) -> tuple[str, ...]:
        return self.signals + self.places

    @property
    def names(self) -> tuple[str, ...]:
        return self.readable + self.alongside

    def __len__(self) -> int:
        return len(self.names)

    def find(self, text: str) -> str | None:
        """The readable channel of that name."""
        return find_name(text, self.readable)

    def named(self, text: str) -> str:
        if (name := self.find(text)) is None:
            kind = "place" if self.places else "signal"
            offered = (
                f"Choose among {', '.join(self.readable[:50])}."
                if self
                else "The source has one signal and no places."
            )
            raise InputError(f'There is no {kind} "{text.strip()}". {offered}')
        return name

    def mix(self, name: str | None) -> Floats:
        """The weights that give one channel, or without a name the mean over the readable ones."""
        chosen = np.array([one == name if name else one in self.readable for one in self.names], dtype=float)
        return chosen / chosen.sum()
