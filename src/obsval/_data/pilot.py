"""A pilot: timed records, and their view on a grid."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from obsval._data.cohort import Cohort, LeftOut
from obsval._data.coverage import relative_lengths, span_coverage
from obsval._data.gridding import Gridded
from obsval._data.setup import Setup
from obsval._data.shared_times import planned_times
from obsval._data.span_notes import about_span
from obsval._errors import InputError, with_flags
from obsval._io.limits import MAX_STATES
from obsval._model import Floats, Mask, Records, State, Target, grouped_means
from obsval._notation.protocols import Timeline
from obsval._notation.scopes import Scopes
from obsval._notation.targets import target_in
from obsval._options.values import TargetLike

MIN_COVERAGE = 0.7
_HANDFUL = 8
_FEW = 12
_SCANT_COVERAGE = 1 / 3


@dataclass(frozen=True, eq=False, repr=False)
class Pilot:
    """m units on a grid of p times. Make one with `obsval.read`.

    Attributes
    ----------
    units, subjects, times
        The names of the units and of their subjects, and the times of the grid.
    left_out, warnings
        The units that lack too much of the period, and what was noticed in reading. An analysis whose target has a
        span brings back the units that cover that span.
    """

    cohort: Cohort
    setup: Setup
    gridded: Gridded
    notes: tuple[str, ...]  # the warnings, naming options as Python does
    is_new: bool = False  # units on a saved grid, in which the target's state need not occur
    parts: dict[str, "Pilot"] = field(default_factory=dict)  # each channel, on the same units and times
    reserve: Callable[[], "Pilot"] | None = None  # see with_partial_units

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
        cohort = self.cohort
        timeline = self.setup.timeline
        if self.is_new:
            return timeline
        grid = replace(
            timeline.grid,
            is_view=cohort.episodes or cohort.layout.grid is not None,
            record_step=0.0 if cohort.episodes else float(np.median(cohort.records.length)),
        )
        return replace(timeline, grid=grid)

    @property
    def inputs(self) -> tuple[Path, ...]:
        return self.cohort.inputs

    @property
    def weighted(self) -> Records:
        """The records, each with the weight that it has in a target as its length."""
        weights = self.setup.weights
        cohort = self.cohort
        return cohort.records if weights is None else weights.applied(cohort.records, cohort.episodes)

    def with_partial_units(self) -> "Pilot":
        """With the units that were left out for lacking a part of the period, which a span may not need."""
        return self if self.reserve is None else self.reserve()

    def readings(self, target: "TargetLike | Target" = "mean") -> Floats:
        """The signal on the grid, shape (m, p), NaN where missing. For a state, its indicator or fraction.

        For an area, a unit's values are multiplied by its real length over the period's, such as 28/31 in February.
        """
        parsed = self.parse(target)
        if self.parts and parsed.scope.channel is not None:
            return self.parts[parsed.scope.channel].readings() * self.scales(parsed)[:, None]
        view = self.gridded
        shape = len(self.units), len(self.times)
        means = grouped_means(
            view.cell, view.weight, self.signal_for(parsed)(view.value), shape[0] * shape[1]
        )
        means = means.reshape(shape)
        return means * self.scales(parsed)[:, None] if parsed.grows_with_time else means

    def values(self, target: Target) -> Floats:
        """The same on all the coordinates, shape (m, width)."""
        if not self.parts:
            return self.readings(target)
        channels = [self.parts[name].readings() for name in self.timeline.grid.channels.names]
        return np.hstack(channels) * self.scales(target)[:, None]

    def scales(self, target: Target) -> Floats:
        """For an area, each unit's real length over that of the period on the grid, and else 1; shape (m,).

        With its values scaled so, a short month is a usual one to the model and to the plain estimate.
        """
        if not target.grows_with_time:
            return np.ones(len(self.units))
        return relative_lengths(self.cohort.odd, target.scope)

    def targets(self, target: "TargetLike | Target") -> Floats:
        """Each unit's target, shape (m,): from its whole record, or else its outcome. NaN where it has none."""
        parsed = self.parse(target)
        if self.cohort.outcome is None:
            return parsed.of_record(self)
        self.signal_for(parsed)  # it must suit the data, even so
        return self.cohort.outcome.copy()

    def figure(self, target: Target) -> Floats:
        """See `WholeRecords`, for this and the next two."""
        records = self.of_signal(self.weighted, target)
        if self.parts:
            return self._of_channels(target, records)
        is_usable = self.covers(target) & ~(self.is_of_handfuls & self.handfuls)
        return np.where(is_usable, target.measure(records, len(self.units)), np.nan)

    def samples(self, target: Target) -> Records:
        if target.scope.is_network:
            self._check_moments(target)
        part = self._part_of(target)
        records = part.cohort.records
        return part.as_planned(replace(records, value=self.signal_for(target)(records.value)))

    def figure_of(self, target: Target, series: Records) -> Floats:
        count = len(self.units)
        part = self._part_of(target)
        own, joined = (target.scope.cut(one) for one in (part.as_planned(part.cohort.records), series))
        # Each signal may cover enough of a unit, and all of them together still too little.
        kept = joined.total(joined.length, count) / np.maximum(own.total(own.length, count), 1e-300)
        is_thin = (
            (kept > 0) & (kept < 1 - 1e-9) & (kept * part.coverage_of(target) < self._least_coverage - 1e-9)
        )
        if self.setup.weights is not None:
            series = self.setup.weights.applied(series, series.episodes)
        return np.where(is_thin, np.nan, target.measure(series, count) * self.scales(target))

    def _part_of(self, target: Target) -> "Pilot":
        """The pilot of the target's own channel. That of all places holds their mean."""
        if not self.parts or target.scope.is_network:
            return self
        return self.parts[self.timeline.grid.channels.names[target.scope.mix.argmax()]]

    def covers(self, target: Target) -> Mask:
        """Whether each unit was observed for enough of the target's spans, or else of the whole period."""
        if not target.has_span:
            return np.asarray(self.cohort.faults == "")
        coverage = self.coverage_of(target)
        return (coverage > 0) & (coverage >= self._least_coverage - 1e-9)

    def coverage_of(self, target: Target) -> Floats:
        """Each unit's observed share of the target's span, or the least of several; shape (m,)."""
        cohort = self.cohort
        if not target.has_span:
            return cohort.coverage
        records = self.as_planned(cohort.records)
        shares = [
            span_coverage(cohort, records, self.gridded, self.setup.sampling, scope, self.is_new)
            for scope in target.scopes
        ]
        return np.min([np.ones(len(self.units)), *shares], axis=0).clip(0)

    def as_planned(self, records: Records) -> Records:
        """An even plan's samples with their planned times. A device on the clock has none."""
        cohort = self.cohort
        records = replace(records, episodes=cohort.episodes)
        schedule = cohort.extent.schedule if cohort.extent else None
        if records.planned is not None or schedule is None or cohort.axis.kind == "clock":
            return records
        return replace(records, planned=planned_times(records, schedule.times))

    def _of_channels(self, target: Target, mean: Records) -> Floats:
        """`mean` holds the mean over the channels at each time."""
        parts = [part for part, share in zip(self.parts.values(), target.scope.mix, strict=True) if share]
        counted = self._counted(target)
        if target.form is not None or target.grows_with_time or len(parts) == 1:
            own = [target.measure(part.of_signal(part.weighted, target), len(self.units)) for part in parts]
            each = np.where(counted, own, np.nan)
            counts = np.sum(~np.isnan(each), axis=0)
            truths = np.nansum(each, axis=0) / np.where(counts, counts, np.nan)
        else:
            self._check_moments(target)
            truths = target.measure(mean, len(self.units))
        return np.where(counted.mean(axis=0) >= self._least_coverage - 1e-9, truths, np.nan)

    def _check_moments(self, target: Target) -> None:
        places = [self.parts[name] for name in self.timeline.grid.channels.places]
        if len(self.cohort.records.time) > 1.5 * max(len(part.cohort.records.time) for part in places):
            raise InputError(
                f"The places are read at different moments, so their mean at each is unknown, and {target.name} "
                f"with it. Round the times, or name a place, as in `target='{places[0].cohort.signal}={target.name}'`."
            )

    @property
    def _least_coverage(self) -> float:
        return MIN_COVERAGE if self.setup.layout.min_coverage is None else self.setup.layout.min_coverage

    def _counted(self, target: Target) -> Mask:
        """Whether each of the target's channels covers enough of each unit, shape (channels, m)."""
        coverage = np.array([part.coverage_of(target) for part in self.parts.values()])[target.scope.mix > 0]
        return (coverage > 0) & (coverage >= self._least_coverage - 1e-9)

    def lacking_places(self, target: Target) -> dict[int, list[str]]:
        """By unit, the places of a network's target that are absent from it, or cover too little of it, if any are."""
        if not target.scope.is_network or self.cohort.outcome is not None:
            return {}
        places = np.array(self.timeline.grid.channels.places)
        lacks = ~self._counted(target).T
        return {at: places[lacks[at]].tolist() for at in np.flatnonzero(lacks.any(axis=1)).tolist()}

    def without_alongside(self) -> "Pilot":
        grid = self.timeline.grid
        channels = replace(grid.channels, alongside=())
        setup = replace(self.setup, timeline=replace(self.timeline, grid=replace(grid, channels=channels)))
        return replace(
            self, setup=setup, parts={name: self.parts[name] for name in channels.names}, reserve=None
        )

    @property
    def scopes(self) -> Scopes:
        setup = self.setup
        names = (self.cohort.signal, setup.layout.value or "")
        return Scopes(self.timeline, setup.weights is not None, setup.layout.at_start, names=names)

    def parse(self, target: "TargetLike | Target") -> Target:
        return target_in(self.scopes, target)

    def of_signal(self, records: Records, target: Target) -> Records:
        values = self.signal_for(target)(records.value)
        if target.grows_with_time:
            values = values * self.scales(target)[records.unit]
        records = replace(records, value=values, episodes=self.cohort.episodes)
        return self.as_planned(records) if target.has_span else records

    @property
    def is_on_grid(self) -> bool:
        """Whether the source was an array of the grid's own values, with no finer record behind them."""
        records = self.cohort.records
        return self.cohort.summary.layout == "array" and bool(np.isin(records.time, self.times).all())

    @property
    def handfuls(self) -> Mask:
        """The units that hold too few samples, over too little of the period, to have a target."""
        cohort = self.cohort
        sizes = np.bincount(cohort.records.unit, minlength=len(self.units))
        is_scattered = bool(cohort.extent and cohort.extent.is_scattered)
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
        keep = reasons == ""
        (unit, time) = np.divmod(self.gridded.cell, len(self.times))
        cells = (np.cumsum(keep) - 1)[unit] * len(self.times) + time
        own = keep[unit]
        view = replace(
            self.gridded, cell=cells[own], weight=self.gridded.weight[own], value=self.gridded.value[own]
        )
        parts = {name: part.without(reasons) for name, part in self.parts.items()}
        return replace(self, cohort=self.cohort.without(reasons), gridded=view, parts=parts, reserve=None)

    def signal_for(self, target: Target) -> Callable[[Floats], Floats]:
        """What turns stored values into the signal that the target is of."""
        if target.states and self.parts:
            raise InputError(
                "With several signals or places, a target is of numbers. Use one such as above:0 in place of a state."
            )
        if target.states:
            codes = self._codes(target.states[0])
            return lambda values: np.isin(values, codes).astype(float)
        if self.cohort.states is not None:
            raise InputError(
                f'The target "{target.name}" needs numbers, but "{self.cohort.signal}" holds the states '
                f"{_some(self.cohort.states)}. Use a target such as state:{self.cohort.states[-1]}, or turn the words "
                "into numbers with `replace='WORD=NUMBER'` and `missing='WORD'`."
            )
        return lambda values: values

    def notes_for(self, target: "TargetLike | Target | None") -> tuple[str, ...]:
        """The warnings, with those about this target: its span, and any state that never occurs."""
        if target is None or self.is_new:
            return self.notes
        whole = self.parse(target)
        notes = self.notes
        if self.cohort.outcome is None:
            notes += tuple(
                about_span(whole, self.cohort.axis, self.setup.layout.at_start, self.scales(whole))
            )
            lengths = relative_lengths(self.cohort.odd, whole.scope)
            if whole.figure.holds_total and not whole.grows_with_time and np.ptp(lengths) > 0.05:
                notes += (
                    f"The units differ in length by up to {np.ptp(lengths):.0%}. The true value of {whole.name} covers "
                    "each one's real length, but an estimate does not know it, and is too high for the short ones. "
                    "A mean in place of the total avoids that.",
                )
        if not whole.states:
            return notes
        first, *others = whole.states
        if others:
            notes += (
                f"{whole.name} is about several sets of states. Its true value uses them all, but an estimate uses "
                f"only whether each reading is {' or '.join(first.states)}.",
            )
        names = self._present(first)[1]
        known = {name.casefold() for name in names}
        return notes + tuple(
            f'The state {state} never occurs in "{self.cohort.signal}", which holds {_some(names)}. '
            "Check its spelling in `target=`."
            for one in whole.states
            for state in one.states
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
