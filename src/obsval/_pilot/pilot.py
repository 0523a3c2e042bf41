"""A pilot: timed records, and their view on a grid."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from obsval._errors import InputError, with_flags
from obsval._model import Floats, Mask, Records, State, Target, grouped_means
from obsval._notation.protocols import Timeline
from obsval._notation.targets import parse_target
from obsval._options.values import TargetLike
from obsval._pilot.cohort import Cohort, LeftOut
from obsval._pilot.setup import Setup
from obsval._reading.limits import MAX_STATES

if TYPE_CHECKING:
    from obsval._pilot.gridding import Gridded


MIN_COVERAGE = 0.7
_HANDFUL, _FEW, _SCANT_COVERAGE = 8, 12, 1 / 3


@dataclass(frozen=True, eq=False, repr=False)
class Pilot:
    """m units on a grid of p times. Make one with `obsval.read`."""

    cohort: Cohort
    setup: Setup
    gridded: "Gridded"
    notes: tuple[str, ...]  # the warnings, naming options as Python does
    is_new: bool = False  # units on a saved grid, in which the target's state need not occur
    parts: dict[str, "Pilot"] = field(default_factory=dict)  # each channel, on the same units and times

    def __repr__(self) -> str:
        counts = f"{len(self.units)} units of {len(set(self.subjects))} subjects, {len(self.times)} times"
        return f"Pilot({self.cohort.signal}: {counts}, {len(self.left_out)} left out)"

    @property
    def units(self) -> tuple[str, ...]:
        return self.cohort.names

    @cached_property
    def subjects(self) -> tuple[str, ...]:
        return tuple(self.cohort.subjects.tolist())

    @property
    def left_out(self) -> tuple[LeftOut, ...]:
        return self.cohort.left_out

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(map(with_flags, self.notes))

    @property
    def times(self) -> Floats:
        return self.timeline.grid.times

    @cached_property
    def timeline(self) -> Timeline:
        cohort, timeline = self.cohort, self.setup.timeline
        if self.is_new:
            return timeline
        grid = replace(
            timeline.grid,
            is_view=cohort.episodes or cohort.layout.grid is not None,
            record_step=0.0 if cohort.episodes else float(np.median(cohort.records.length)),
            trapezoid=cohort.is_trapezoid,
        )
        return replace(timeline, grid=grid)

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.cohort.inputs

    @property
    def weighted(self) -> Records:
        """The records, each with the weight that it has in a target as its length."""
        weights, cohort = self.setup.weights, self.cohort
        return cohort.records if weights is None else weights.applied(cohort.records, cohort.episodes)

    def readings(self, target: "TargetLike | Target" = "mean") -> Floats:
        """The signal on the grid, shape (m, p), NaN where missing. For a state, its indicator or fraction."""
        if self.parts and (channel := self.parse(target).scope.channel) is not None:
            return self.parts[channel].readings()
        view, shape = self.gridded, (len(self.units), len(self.times))
        values = self.signal_for(self.parse(target))(view.value)
        return grouped_means(view.cell, view.weight, values, shape[0] * shape[1]).reshape(shape)

    def targets(self, target: "TargetLike | Target") -> Floats:
        """Each unit's target, shape (m,): from its whole record, or else its outcome. NaN where it has none."""
        parsed = self.parse(target)
        records = self.of_signal(self.weighted, parsed)
        if self.cohort.outcome is not None:
            return self.cohort.outcome.copy()
        if self.parts:
            return self._of_channels(parsed, records)
        return np.where(self.is_of_handfuls & self.handfuls, np.nan, parsed.measure(records, len(self.units)))

    def _of_channels(self, target: Target, mean: Records) -> Floats:
        """`mean` holds the mean over the channels at each time."""
        parts = [part for part, share in zip(self.parts.values(), target.scope.mix, strict=True) if share]
        counted = self._counted(target)
        if target.form is not None or len(parts) == 1:
            each = np.where(
                counted, [target.measure(part.weighted, len(self.units)) for part in parts], np.nan
            )
            counts = np.sum(~np.isnan(each), axis=0)
            truths = np.nansum(each, axis=0) / np.where(counts, counts, np.nan)
        elif len(mean.time) > 1.5 * max(len(part.cohort.records.time) for part in parts):
            raise InputError(
                f"The places are read at different moments, so their mean at each is unknown, and {target.name} "
                f"with it. Round the times, or name a place, as in `target='{parts[0].cohort.signal}={target.name}'`."
            )
        else:
            truths = target.measure(mean, len(self.units))
        return np.where(counted.mean(axis=0) >= self._least_coverage - 1e-9, truths, np.nan)

    @property
    def _least_coverage(self) -> float:
        return MIN_COVERAGE if self.setup.layout.min_coverage is None else self.setup.layout.min_coverage

    def _counted(self, target: Target) -> Mask:
        """Whether each of the target's channels covers enough of each unit, shape (channels, m)."""
        coverage = np.array([part.cohort.coverage for part in self.parts.values()])[target.scope.mix > 0]
        return (coverage > 0) & (coverage >= self._least_coverage - 1e-9)

    def lacking_places(self, target: Target) -> dict[int, list[str]]:
        """By unit, the places of a network's target that are absent from it, or cover too little of it, if any are."""
        if not target.scope.is_network or self.cohort.outcome is not None:
            return {}
        places, lacks = np.array(self.timeline.grid.channels.places), ~self._counted(target).T
        return {at: places[lacks[at]].tolist() for at in np.flatnonzero(lacks.any(axis=1)).tolist()}

    def without_alongside(self) -> "Pilot":
        grid = self.timeline.grid
        channels = replace(grid.channels, alongside=())
        setup = replace(self.setup, timeline=replace(self.timeline, grid=replace(grid, channels=channels)))
        return replace(self, setup=setup, parts={name: self.parts[name] for name in channels.names})

    def parse(self, target: "TargetLike | Target") -> Target:
        return parse_target(
            target, self.timeline, self.setup.weights is not None, self.setup.layout.min_coverage
        )

    def of_signal(self, records: Records, target: Target) -> Records:
        return replace(records, value=self.signal_for(target)(records.value), episodes=self.cohort.episodes)

    @property
    def is_on_grid(self) -> bool:
        """Whether the source was an array of the grid's own values, with no finer record behind them."""
        records = self.cohort.records
        return self.cohort.summary.layout == "array" and bool(np.isin(records.time, self.times).all())

    @property
    def handfuls(self) -> Mask:
        """The units that hold too few samples, over too little of the period, to have a target."""
        cohort = self.cohort
        sizes, is_scattered = (
            np.bincount(cohort.records.unit, minlength=len(self.units)),
            bool(cohort.extent and cohort.extent.is_scattered),
        )
        is_scant = (sizes < _FEW) & (cohort.coverage < _SCANT_COVERAGE)
        return (is_scant | (is_scattered & (sizes <= _HANDFUL))) & (not cohort.episodes)

    @property
    def is_of_handfuls(self) -> bool:
        return bool(self.handfuls.mean() > 0.5)

    def as_points(self) -> "Pilot":
        """For scattered readings: the grid stands for the whole period, of which no finer record exists."""
        grid = replace(self.timeline.grid, is_view=False, record_step=0.0)
        if self.setup.weights is None and not grid.weights.all():
            grid = grid.with_weights(np.diff(grid.edges))
        return replace(
            self, setup=replace(self.setup, timeline=replace(self.timeline, grid=grid)), is_new=True
        )

    def without(self, reasons: Any) -> "Pilot":
        """On the same grid, without the units that have a reason, which is "" for the others."""
        keep, (unit, time) = reasons == "", np.divmod(self.gridded.cell, len(self.times))
        cells, own = (np.cumsum(keep) - 1)[unit] * len(self.times) + time, keep[unit]
        view = replace(
            self.gridded, cell=cells[own], weight=self.gridded.weight[own], value=self.gridded.value[own]
        )
        parts = {name: part.without(reasons) for name, part in self.parts.items()}
        return replace(self, cohort=self.cohort.without(reasons), gridded=view, parts=parts)

    def signal_for(self, target: Target) -> Callable[[Floats], Floats]:
        """What turns stored values into the signal that the target is of."""
        if isinstance(target.g, State) and self.parts:
            raise InputError(
                "With several signals or places, a target is of numbers. Use one such as above:0 in place of a state."
            )
        if isinstance(target.g, State):
            codes = self._codes(target.g)
            return lambda values: np.isin(values, codes).astype(float)
        if self.cohort.states is not None:
            raise InputError(
                f'The target "{target.name}" needs numbers, but "{self.cohort.signal}" holds the states '
                f"{_some(self.cohort.states)}. Use a target such as state:{self.cohort.states[-1]}, or turn the words "
                "into numbers with `replace='WORD=NUMBER'` and `missing='WORD'`."
            )
        return lambda values: values

    def notes_for(self, target: "TargetLike | Target | None") -> tuple[str, ...]:
        """The warnings, and one for each of the target's states that never occurs and may be mistyped."""
        parsed = None if target is None else self.parse(target).g
        if not isinstance(parsed, State) or self.is_new:
            return self.notes
        names = self._present(parsed)[1]
        known = {name.casefold() for name in names}
        return self.notes + tuple(
            f'The state {state} never occurs in "{self.cohort.signal}", which holds {_some(names)}. '
            "Check its spelling in `target=`."
            for state in parsed.states
            if state.casefold() not in known
        )

    def _present(self, target: State) -> tuple[Floats, list[str]]:
        """The stored values that occur, and their names as states."""
        present = np.unique(self.cohort.records.value)
        if self.cohort.states is not None:
            return present, [self.cohort.states[int(code)] for code in present]
        if len(present) > MAX_STATES or (present % 1).any():
            raise InputError(
                f'The target "{target.name}" needs states or whole-number codes, but "{self.cohort.signal}" holds '
                "measurements. Use a target such as mean or above:LEVEL."
            )
        return present, [f"{code:.0f}" for code in present]

    def _codes(self, target: State) -> list[float]:
        """The stored values that mean one of the target's states."""
        present, names = self._present(target)
        wanted = {state.casefold() for state in target.states}
        codes = [float(code) for code, name in zip(present, names, strict=True) if name.casefold() in wanted]
        if not codes and not (self.is_new and (self.cohort.states or any(name.isdigit() for name in wanted))):
            raise InputError(
                f'The state {" or ".join(target.states)} never occurs in "{self.cohort.signal}". '
                f"Choose among {_some(names)}."
            )
        return codes


def _some(names: tuple[str, ...] | list[str]) -> str:
    return ", ".join(name[:40] for name in names[:20]) + (", …" if len(names) > 20 else "")
