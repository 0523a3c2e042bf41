"""A pilot: whole records, their view on a grid, and what is known of each unit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats, Indices
from obsval._model.targets import State, Target
from obsval._notation.protocols import Timeline
from obsval._notation.targets import TargetLike, parse_target
from obsval._pilot.layout import Layout
from obsval._pilot.limits import MAX_STATES


class LeftOut(NamedTuple):
    unit: str
    reason: str


@dataclass(frozen=True, eq=False)
class Tally:
    """Weighted values in groups: a unit's whole record, or what one reading sees of it."""

    group: Indices
    weight: Floats
    value: Floats

    def means(self, transform: Callable[[Floats], Floats], groups: int) -> Floats:
        """The weighted mean of the transformed values in each group; NaN in a group with no weight."""
        values = transform(self.value)
        # Averaging the differences from one member keeps a constant exact, which thresholds rely on.
        member = np.zeros(groups)
        member[self.group] = values
        total = np.bincount(self.group, self.weight, groups)
        spread = np.bincount(self.group, self.weight * (values - member[self.group]), groups)
        return member + np.divide(spread, total, out=np.full(groups, np.nan), where=total > 0)


@dataclass(frozen=True)
class Summary:
    """What was understood of a source, in words."""

    layout: str = "array"
    entries: int = 0
    episodes: bool = False
    span: str = ""
    step: str | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pilot:
    """m units on a grid of p times. Make one with `obsval.read`."""

    units: tuple[str, ...]
    subjects: tuple[str, ...]
    left_out: tuple[LeftOut, ...] = ()
    warnings: tuple[str, ...] = ()
    _timeline: Timeline
    _whole: Tally  # grouped by unit
    _gridded: Tally  # grouped by unit · p + time
    _states: tuple[str, ...] | None
    _coverage: Floats
    _covariates: dict[str, Any] = field(default_factory=dict)
    _strata: Any = None
    _outcome: Floats | None = None
    _dates: Floats | None = None
    _dated: bool = False
    _signal: str
    _layout: Layout
    _inputs: tuple[Path, ...] = ()
    _replicate_noise: float | None = None
    _summary: Summary = Summary()
    _is_new: bool = False  # units to predict, in which the target's state need not occur

    def __repr__(self) -> str:
        counts = f"{len(self.units)} units of {len(set(self.subjects))} subjects, {len(self.times)} times"
        return f"Pilot({self._signal}: {counts}, {len(self.left_out)} left out)"

    @property
    def times(self) -> Floats:
        return self._timeline.grid.times

    @property
    def _has_outcome(self) -> bool:
        return self._outcome is not None

    def readings(self, target: TargetLike = "mean") -> Floats:
        """The signal on the grid, shape (m, p), NaN where missing. For a state, its indicator or fraction."""
        shape = len(self.units), len(self.times)
        return self._gridded.means(self._signal_for(parse_target(target)), shape[0] * shape[1]).reshape(shape)

    def targets(self, target: TargetLike) -> Floats:
        """Each unit's target, shape (m,): the weighted mean over its observed time, or its outcome."""
        parsed = parse_target(target)
        signal = self._signal_for(parsed)
        if self._outcome is not None:
            return self._outcome.copy()

        def transform(values: Floats) -> Floats:
            result = parsed(signal(values))
            if not np.isfinite(result).all():
                raise InputError(
                    f"The target {parsed.name} is not finite at {values[~np.isfinite(result)][0]:g}. "
                    "Give a function that is defined for all the data."
                )
            return result

        means = self._whole.means(transform, len(self.units))
        return means.clip(0, 1) if parsed.is_share else means

    def _signal_for(self, target: Target) -> Callable[[Floats], Floats]:
        if isinstance(target, State):
            codes = self._codes(target)
            return lambda values: np.isin(values, codes).astype(float)
        if self._states is not None:
            raise InputError(
                f'The target "{target.name}" needs numbers, but "{self._signal}" holds the states '
                f"{_some(self._states)}. Use a target such as state:{self._states[-1]}, or turn the words "
                "into numbers with --replace WORD=NUMBER and --missing WORD."
            )
        return lambda values: values

    def _warnings_for(self, target: TargetLike | None) -> tuple[str, ...]:
        """The warnings, and one for each of the target's states that never occurs and may be mistyped."""
        parsed = None if target is None else parse_target(target)
        if not isinstance(parsed, State) or self._is_new:
            return self.warnings
        names = self._present(parsed)[1]
        known = {name.casefold() for name in names}
        return self.warnings + tuple(
            f'The state {state} never occurs in "{self._signal}", which holds {_some(names)}. '
            "Check its spelling in --target."
            for state in parsed.states
            if state.casefold() not in known
        )

    def _present(self, target: State) -> tuple[Floats, list[str]]:
        """The stored values that occur, and their names as states."""
        present = np.unique(self._whole.value)
        if self._states is not None:
            return present, [self._states[int(code)] for code in present]
        if len(present) > MAX_STATES or (present % 1).any():
            raise InputError(
                f'The target "{target.name}" needs states or whole-number codes, but "{self._signal}" holds '
                "measurements. Use a target such as mean or above:LEVEL."
            )
        return present, [f"{code:.0f}" for code in present]

    def _codes(self, target: State) -> list[float]:
        """The stored values that mean one of the target's states."""
        present, names = self._present(target)
        wanted = {state.casefold() for state in target.states}
        codes = [float(code) for code, name in zip(present, names, strict=True) if name.casefold() in wanted]
        if not codes and not (self._is_new and (self._states or any(name.isdigit() for name in wanted))):
            raise InputError(
                f'The state {" or ".join(target.states)} never occurs in "{self._signal}". '
                f"Choose among {_some(names)}."
            )
        return codes


def _some(names: tuple[str, ...] | list[str]) -> str:
    return ", ".join(name[:40] for name in names[:20]) + (", …" if len(names) > 20 else "")
