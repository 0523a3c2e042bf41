"""What a protocol would have read, where there are several channels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from obsval._errors import InputError
from obsval._model import Action, Average, Channels, Floats, Indices, Mean, Target
from obsval._pilot.pilot import Pilot
from obsval._procedure.device import Device, read_rows
from obsval._procedure.tape import Tape


def device_on(pilot: Pilot, target: Target, pilot_noise: float = 0.0, seed: int = 0) -> Device:
    if not pilot.parts:
        return Device.on(pilot, target, pilot_noise, seed)
    if pilot.setup.layout.reading == "record":
        raise InputError("`reading='record'` takes one signal at one place. Use `reading='bin'`.")
    parts = {name: Device.on(part, part.parse("mean")) for name, part in pilot.parts.items()}
    return ChannelDevice(target, pilot_noise, seed, next(iter(parts.values())).tape, parts=parts)


@dataclass(frozen=True, eq=False)
class ChannelDevice(Device):
    parts: dict[str, Device] = field(default_factory=dict)

    def signal(self, pilot: Pilot) -> Floats:
        return np.hstack([part.readings() for part in pilot.parts.values()])

    def tape_for(self, action: Action) -> Tape:
        return self.parts[action.place or self.grid.channels.names[0]].tape_for(action)

    def plain(self, readings: Floats, ids: Indices, actions: Sequence[Action]) -> Floats:
        """From the target's own channels. A positive mean takes the ratio to the first signal alongside."""
        grid, target, paid = self.grid, self.target, self.grid.numbers(actions, paid=True)
        own = [at for at, one in enumerate(paid) if target.scope.channel in (None, one.place)]
        if not own:
            return np.full(len(readings), np.nan)
        taken, values = [paid[at] for at in own], readings[:, own]
        plain = super().plain(values, ids, taken)
        if not (grid.channels.alongside and isinstance(target, Average) and isinstance(target.g, Mean)):
            return plain
        reference = readings[:, len(paid) : len(paid) + grid.size]
        rows = replace(grid, channels=Channels()).rows([replace(one, place=None) for one in taken])
        beside = np.where(np.isnan(values), np.nan, read_rows(reference, rows))
        whole = read_rows(reference, target.scope.weights[None])[:, 0]
        above, below = (
            Device.plain(self, np.where(np.isnan(beside), np.nan, one), ids, taken)
            for one in (values, beside)
        )
        is_positive = (
            (below > 0) & ~np.isnan(whole) & ~(reference < 0).any(axis=1) & ~(values < 0).any(axis=1)
        )
        return np.where(is_positive, whole * above / np.where(is_positive, below, 1.0), plain)
