"""A pilot: timed records, and their view on a grid."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from obsval._errors import InputError, with_flags
from obsval._model import Floats, Records, State, Target, grouped_means
from obsval._notation.protocols import Timeline
from obsval._notation.targets import parse_target
from obsval._options.values import TargetLike
from obsval._pilot.cohort import Cohort, LeftOut
from obsval._pilot.setup import Setup
from obsval._reading.limits import MAX_STATES

if TYPE_CHECKING:
    from obsval._pilot.gridding import Gridded


@dataclass(frozen=True, eq=False, repr=False)
class Pilot:
    """m units on a grid of p times. Make one with `obsval.read`."""

    cohort: Cohort
    setup: Setup
    gridded: "Gridded"
    notes: tuple[str, ...]  # the warnings, naming options as Python does
    is_new: bool = False  # units on a saved grid, in which the target's state need not occur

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

    @property
    def timeline(self) -> Timeline:
        return self.setup.timeline

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.cohort.inputs

    @property
    def weighted(self) -> Records:
        """The records, each with the weight that it has in a target as its length."""
        weights, cohort = self.setup.weights, self.cohort
        return cohort.records if weights is None else weights.applied(cohort.records, cohort.episodes)

    def readings(self, target: TargetLike = "mean") -> Floats:
        """The signal on the grid, shape (m, p), NaN where missing. For a state, its indicator or fraction."""
        view, shape = self.gridded, (len(self.units), len(self.times))
        values = self.signal_for(parse_target(target))(view.value)
        return grouped_means(view.cell, view.weight, values, shape[0] * shape[1]).reshape(shape)

    def targets(self, target: TargetLike) -> Floats:
        """Each unit's target, shape (m,): from its whole record, or else its outcome."""
        parsed, records = parse_target(target), self.weighted
        signal = self.signal_for(parsed)
        if self.cohort.outcome is not None:
            return self.cohort.outcome.copy()
        return parsed.measure(replace(records, value=signal(records.value)), len(self.units))

    def signal_for(self, target: Target) -> Callable[[Floats], Floats]:
        """What turns stored values into the signal that the target is of."""
        if isinstance(target, State):
            codes = self._codes(target)
            return lambda values: np.isin(values, codes).astype(float)
        if self.cohort.states is not None:
            raise InputError(
                f'The target "{target.name}" needs numbers, but "{self.cohort.signal}" holds the states '
                f"{_some(self.cohort.states)}. Use a target such as state:{self.cohort.states[-1]}, or turn the words "
                "into numbers with `replace='WORD=NUMBER'` and `missing='WORD'`."
            )
        return lambda values: values

    def notes_for(self, target: TargetLike | None) -> tuple[str, ...]:
        """The warnings, and one for each of the target's states that never occurs and may be mistyped."""
        parsed = None if target is None else parse_target(target)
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
