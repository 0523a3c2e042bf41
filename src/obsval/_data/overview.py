"""What there is to show of a pilot, as plain data."""

from dataclasses import dataclass, replace

import numpy as np

from obsval._data.cohort import Cohort
from obsval._data.pilot import Pilot
from obsval._model import Average, Floats, Scope, State, Target
from obsval._notation.measures import Measure
from obsval._notation.protocols import Timeline
from obsval._notation.unit_names import in_header, known_units


@dataclass(frozen=True, eq=False)
class Overview:
    cohort: Cohort  # without its records
    timeline: Timeline
    values: dict[str, float] | None  # low, mean and high; None for states
    states: dict[str, float] | None  # each one's share of all observed time, the largest first
    shown: Target  # the target whose signal `profile` holds
    profile: Floats  # (m, p)

    @property
    def unit(self) -> str:
        """Of measure, of the signal that is shown."""
        return known_units(self.cohort.layout, self.timeline).signals.get(self.shown.scope.channel, "")

    @property
    def signal_title(self) -> str:
        """For an axis. A header that gave the unit holds it already."""
        name = self.cohort.signal
        return f"{name} ({self.unit})" if self.unit and not in_header(name) else name

    @property
    def measure(self) -> Measure:
        """Of the shown target, in the amounts in which it was computed."""
        layout = self.cohort.layout
        return Measure.of(self.shown, known_units(layout, self.timeline), layout.outcome, is_share=False)


def overview(pilot: Pilot, target: Target | None) -> Overview:
    """Without a target, the profile is of the signal itself or of its commonest state."""
    cohort = pilot.cohort
    whole = pilot.weighted
    values = states = None
    if cohort.states is None:
        signals = pilot.timeline.grid.channels.signals
        named_first = pilot.timeline.grid.channels.find((cohort.layout.value or "").partition(",")[0])
        target = target or pilot.parse(f"{named_first or signals[0]}=mean" if signals else "mean")
        if target.scope.channel is not None:
            whole = pilot.parts[target.scope.channel].weighted
            cohort = replace(cohort, signal=target.scope.channel)
        mean = float(np.average(whole.value, weights=whole.length))
        values = {"low": float(whole.value.min()), "mean": mean, "high": float(whole.value.max())}
    else:
        shares = np.bincount(whole.value.astype(int), whole.length, len(cohort.states)) / whole.length.sum()
        states = {
            cohort.states[at]: float(shares[at]) for at in np.argsort(-shares, kind="stable") if shares[at]
        }
        target = target or Average("state", Scope(pilot.timeline.grid), State("state", (next(iter(states)),)))
    scales = np.maximum(pilot.scales(target), 1e-9)[:, None]
    bare = replace(cohort, records=cohort.records.take(np.zeros(0, dtype=int)), source=None)
    return Overview(bare, pilot.timeline, values, states, target, pilot.readings(target) / scales)
