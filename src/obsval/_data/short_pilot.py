"""A pilot whose records are shorter than the horizon: each series from its own first day, on the horizon's grid."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from attrs import evolve

from obsval._data.assemble import assemble
from obsval._data.build import on_saved_grid
from obsval._data.cohort import Cohort
from obsval._data.day_grid import DayGrid, horizon_axis
from obsval._data.periods import OWN_START
from obsval._data.pilot import MIN_COVERAGE, Pilot
from obsval._data.setup import Sampling, Setup
from obsval._errors import InputError
from obsval._io.frames import adopt
from obsval._io.limits import enough_memory
from obsval._io.load import load
from obsval._io.source import DAY, Source
from obsval._model import Floats, Indices, Mask, Target, grouped_means
from obsval._model.day_law import WEEK
from obsval._notation.days import DAYS_IN, calendar_of, parse_day
from obsval._notation.numbers import NUMBER
from obsval._notation.protocols import Timeline
from obsval._notation.times import TimeAxis, duration_seconds
from obsval._options.reading import Layout, ReadOptions

_FEW_UNITS = 10
_THURSDAY = 3  # the weekday of 1 January 1970


@dataclass(frozen=True, eq=False)
class ShortPilot:
    pilot: Pilot  # on the horizon's grid, of which each unit holds the first days
    day_grid: DayGrid
    first_days: Indices  # (m,), of each unit: its date in days since 1970, or without dates its number
    first_weekday: int | None  # where `period=` starts every horizon on one

    @cached_property
    def first_weekdays(self) -> Indices:
        return (self.first_days + _THURSDAY * self.pilot.cohort.is_dated) % WEEK

    def keeping(self, pilot: Pilot) -> "ShortPilot":
        """With only the units of this part of its pilot."""
        return replace(self, pilot=pilot, first_days=self.first_days[np.isin(self.pilot.units, pilot.units)])

    def by_day(self, target: Target) -> Floats:
        """g of the signal, whose mean the target is; shape (m, days held, S), NaN where missing."""
        pilot = self.pilot
        view = pilot.gridded
        unit, time = np.divmod(view.cell, len(pilot.times))
        slots = self.day_grid.slots
        size = (int(time.max()) // slots + 1) * slots
        cells = unit * size + time
        count = len(pilot.units) * size
        values = grouped_means(cells, view.weight, target.g(pilot.signal_for(target)(view.value)), count)
        values[self._is_thin(np.bincount(cells, view.weight, count).astype(float))] = np.nan
        return values.reshape(len(pilot.units), -1, slots)

    @property
    def thin_bins(self) -> int:
        """How many bins hold some record, but too little to count."""
        view = self.pilot.gridded
        return int(np.count_nonzero(self._is_thin(np.bincount(view.cell, view.weight).astype(float))))

    def _is_thin(self, observed: Floats) -> Mask:
        """Against a well-worn bin, since a device may be taken off at night. In a diary, any entry counts."""
        layout = self.pilot.setup.layout
        least = MIN_COVERAGE if layout.min_coverage is None else layout.min_coverage
        if not self.day_grid.grid.binned or layout.rule == "equal":
            least = 0.0
        return (observed > 0) & (observed < (least - 1e-9) * np.quantile(observed[observed > 0], 0.75))


@enough_memory()
def read_short(given: Any, options: ReadOptions, horizon: float | str) -> ShortPilot:
    """`period=` and `grid=` set the length of a bin. The periods of one series are joined, to show longer lags."""
    if isinstance(given, Pilot):
        options.refuse(options.given(ReadOptions), "a Pilot, which is already made")
        cohort = given.with_partial_units().cohort
        asked = cohort.layout
        if given.setup.weights is not None:
            raise InputError("`weights=` does not apply to a horizon beyond the pilot. Leave it out.")
        length = _length(horizon, cohort.axis)
        whole = _with_period(asked, length, cohort.axis, cohort.axis.kind == "clock" or bool(asked.period))
    else:
        notes: list[str] = []
        given, options = adopt(given, options.only(ReadOptions), notes)
        source, asked = load(given, options, notes)
        cohort, whole, length = _joined(source, asked, horizon, notes)
    if cohort.source is not None or cohort.axis.kind == "relative":
        what = "Relative time" if cohort.source is None else "A further signal or place"
        raise InputError(
            f"{what} does not apply to a horizon beyond the pilot. Give one signal, in real time."
        )
    notes = [note for note in cohort.notes if OWN_START not in note]
    day_grid = DayGrid.of(cohort, length, _bin_width(cohort, asked), notes)
    cohort, first_days = _from_first_day(cohort, day_grid, notes)
    grid = day_grid.grid
    sampling = Sampling(usual_step=cohort.step, rule=grid.rule.option, is_stationary=True)
    layout = evolve(whole, grid=grid.size if grid.is_view else None)
    setup = Setup(Timeline(grid, horizon_axis(cohort.axis)), layout, sampling)
    cohort = replace(cohort, notes=tuple(notes), coverage=np.ones(len(cohort.names)))
    pilot = on_saved_grid(cohort, setup, dense=False)
    kept = np.isin(cohort.names, pilot.units)
    is_weekly = cohort.is_dated and calendar_of(asked.period) == "week"
    return ShortPilot(pilot, day_grid, first_days[kept], _period_start(asked)[0] if is_weekly else None)


def _joined(
    source: Source, asked: Layout, horizon: float | str, notes: list[str]
) -> tuple[Cohort, Layout, float]:
    """The units, the layout that reads a whole horizon, and the horizon's length on their axis."""
    seconds = source.unit_seconds or duration_seconds(asked.time_unit or "")
    is_clock = source.kind != "number" or (
        seconds is not None and duration_seconds(asked.period or "") is not None
    )
    axis = TimeAxis.clock() if is_clock else TimeAxis(unit_seconds=seconds)
    # A plain number counts as the data's own numbers do, even where a period turns those into clock times.
    if is_clock and source.kind == "number" and seconds and not isinstance(horizon, str):
        horizon = f"{horizon * seconds:.15g}s"
    elif source.kind == "dated" and not isinstance(horizon, str):
        raise InputError(
            f"The times are dates, so `horizon=` needs its unit, such as `horizon='{horizon:g}d'`."
        )
    length = _length(horizon, axis)
    whole = _with_period(asked, length, axis, is_clock or bool(asked.period))
    cohort = assemble(source, whole, list(notes), None, dense=False)
    if (
        len(cohort.names) < _FEW_UNITS
        and asked.period is not None
        and len(set(cohort.subjects)) < _FEW_UNITS // 2
    ):
        # One long series makes too few horizons, so its periods stand for units.
        cohort = assemble(source, asked, list(notes), None, dense=False)
    return cohort, whole, length


def _length(horizon: float | str, axis: TimeAxis) -> float:
    written = str(horizon).strip().lower()
    if years := re.fullmatch(rf"({NUMBER})?\s*(?:y|yr|years?)", written):
        written = f"{float(years[1] or 1) * DAYS_IN['year']}d"
    if isinstance(horizon, str) and duration_seconds(written) is None:
        raise InputError(f"\"{horizon}\" is not a horizon. Write it like `horizon='90d'`, 13w or 1y.")
    if isinstance(horizon, str) and axis.unit_seconds is None:
        raise InputError(
            f"`horizon={horizon!r}` needs times in a known unit, and these are plain numbers. Pass `time_unit=` (s, "
            "min, h or d), or give the horizon as a number in the data's own unit."
        )
    length = axis.parse_duration(written) if isinstance(horizon, str) else horizon
    if not 0 < length < np.inf:
        raise InputError(f"`horizon=` must be longer than 0, not {horizon}.")
    return length


def _period_start(layout: Layout) -> tuple[int, str | None]:
    """The day and the time of day of `period_start=`."""
    named = parse_day(layout.period_start or "", calendar_of(layout.period))
    return (0, layout.period_start) if named is None else (named[0], named[1] or None)


def _with_period(layout: Layout, length: float, axis: TimeAxis, is_cut: bool) -> Layout:
    if not is_cut:
        return layout
    period = f"{length / 24:.15g}d" if axis.kind == "clock" else f"{length:.15g}"
    return evolve(layout, period=period, period_start=_period_start(layout)[1])


def _bin_width(cohort: Cohort, asked: Layout) -> float | None:
    """That of `grid=` bins in a period, or else in a usual record."""
    if asked.grid is None:
        return None
    if calendar := calendar_of(asked.period):
        return 24 * DAYS_IN[calendar] / asked.grid
    if asked.period is not None:
        return cohort.axis.parse_duration(asked.period) / asked.grid
    length = float(np.nanmedian(np.diff(cohort.records.spans(len(cohort.names)))))
    day = DAY / (cohort.axis.unit_seconds or np.inf)
    return (day * round(length / day) if 0 < 2 * day < length else length) / asked.grid


def _from_first_day(cohort: Cohort, day_grid: DayGrid, notes: list[str]) -> tuple[Cohort, Indices]:
    """Each unit moved by whole days, so that it begins on the horizon's first; and the day on which it did begin."""
    grid = day_grid.grid
    records = cohort.records
    firsts = np.nan_to_num(records.spans(len(cohort.names))[:, 0], nan=grid.start)
    late = np.floor((firsts - grid.start + grid.tolerance) / day_grid.day)
    records = replace(records, time=records.time - day_grid.day * late[records.unit])
    is_beyond = records.time >= grid.end - grid.tolerance
    if is_beyond.any():
        notes.append(f"Values more than the horizon after a unit's first are not used ({is_beyond.sum():,}).")
    if cohort.dates is not None and day_grid.is_calendar_day and cohort.is_dated:
        late += np.floor(cohort.dates + 1e-9)
    elif cohort.dates is not None and not cohort.is_dated:
        late += cohort.dates * round(cohort.axis.parse_duration(cohort.layout.period or 0) / day_grid.day)
    return replace(cohort, records=records.take(~is_beyond)), late.astype(int)
