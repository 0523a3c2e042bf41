"""A short pilot's days as a sample for the fit: how long its stretches are, and which of them are independent."""

from dataclasses import dataclass, replace

import numpy as np

from obsval._data.short_pilot import ShortPilot
from obsval._errors import InputError
from obsval._estimation.day_fit import DaySample
from obsval._model import Floats, Indices, Target
from obsval._model.day_law import WEEK
from obsval._validation.horizon.trend import settled

FEWEST_GROUPS = 5
_FEWEST_DAYS = 3
_MOST_DAYS = 366  # the fit's cost grows as the cube of this
_REACHED = 0.25  # of the units must reach a lag, for it to count as seen
_TOGETHER = 0.15  # the correlation of two units' departures on one date, above which they are not independent


@dataclass(frozen=True, eq=False)
class Stretches:
    """The units' records in stretches of one length. A unit that is longer than most gives several."""

    owners: Indices
    firsts: Indices  # each one's first day in its unit
    days: int

    @classmethod
    def of(cls, values: Floats) -> "Stretches":
        held = [np.flatnonzero(row) for row in np.sum(~np.isnan(values), axis=2)]
        spans = [own[-1] - own[0] + 1 for own in held if len(own) > 1]
        days = min(int(np.quantile(spans or [1], 1 - _REACHED, method="lower")), _MOST_DAYS)
        starts = []
        for unit, own in enumerate(held):
            left = own
            while len(left):
                starts.append((unit, left[0]))
                left = left[left >= left[0] + days]
        owners, firsts = np.array(starts, dtype=int).reshape(-1, 2).T
        return cls(owners, firsts, days)

    def cut(self, values: Floats) -> Floats:
        """From (units, days held, S) to (stretches, days, S)."""
        padded = np.pad(values, ((0, 0), (0, self.days), (0, 0)), constant_values=np.nan)
        return padded[self.owners[:, None], self.firsts[:, None] + np.arange(self.days)]


def day_sample(short: ShortPilot, target: Target, notes: list[str]) -> tuple[DaySample, Stretches]:
    day_grid = short.day_grid
    cohort = short.pilot.cohort
    values = short.by_day(target)
    stretches = Stretches.of(values)
    noun = "days" if day_grid.is_calendar_day else "steps"
    if stretches.days < _FEWEST_DAYS:
        raise InputError(
            f"A horizon beyond the pilot needs records of at least {_FEWEST_DAYS} {noun}, to show how one follows "
            f"another, and most of these have {stretches.days}. Check `unit=`, which should name the person or the site."
        )
    values = stretches.cut(values)
    mix = target.loading.reshape(-1, day_grid.slots).sum(axis=0)
    if np.mean(~np.isnan(values), axis=(0, 1))[mix > 0].min() < 0.05:
        raise InputError(
            "The pilot has next to no values at some times of day. Give the target the span that was recorded, such "
            "as mean@08:00..22:00, or use fewer bins."
        )
    weekdays = (short.first_weekdays[stretches.owners] + stretches.firsts) % WEEK
    starts = short.first_weekdays if short.first_weekday is None else np.array([short.first_weekday])
    subjects = np.unique(cohort.subjects[stretches.owners], return_inverse=True)[1]
    sample = DaySample(
        values=values,
        groups=subjects,
        first_weekdays=weekdays,
        starts=np.bincount(starts, minlength=WEEK) / len(starts),
        has_weeks=day_grid.has_weeks,
        has_dates=cohort.is_dated and day_grid.is_calendar_day,
        mix=mix,
    )
    daily = sample.daily
    usable = np.count_nonzero(np.sum(~np.isnan(daily), axis=1) > 1)
    if usable < FEWEST_GROUPS:
        raise InputError(
            f"Too few units: the pilot has {usable} with two whole {noun} or more, and this needs at least "
            f"{FEWEST_GROUPS}. Add units, or cut a long series into short ones with `period=`."
        )
    if not sample.within_sd > 1e-9 * np.nanmax(np.abs(daily)):
        raise InputError(
            f"No unit's {target.name} differs between its {noun}, so the pilot shows no error. Choose a target "
            "that varies."
        )
    dates = short.first_days[stretches.owners] + stretches.firsts
    sample = replace(sample, groups=_groups(sample, dates, notes))
    begins_record = np.diff(stretches.owners, prepend=-1) > 0
    return settled(
        sample, begins_record, target, short.pilot.setup.measure(target, target.is_share), notes
    ), stretches


def _groups(sample: DaySample, dates: Indices, notes: list[str]) -> Indices:
    """Subjects; or runs of dates, where units move together; or the stretches themselves, where subjects are few."""
    if sample.has_dates and _correlation_by_date(sample, dates) > _TOGETHER:
        runs = np.unique((dates - dates.min()) // sample.days, return_inverse=True)[1]
        if runs.max() + 1 >= FEWEST_GROUPS:
            notes.append(
                "Units of the same dates move together, so they are not independent. The ranges that are given for the "
                "errors therefore count runs of dates as the evidence, and not units."
            )
            return runs
        notes.append(
            "The units share their dates and move together, so the pilot shows the ups and downs of just one period. "
            "Do not rely on the errors or their ranges: the true errors may be much larger. Add other periods."
        )
    if sample.group_count >= FEWEST_GROUPS:
        return sample.groups
    notes.append(
        "The pilot has few subjects, so stretches of their records stand for units. The figures hold for these "
        "subjects, and others may differ more."
    )
    return np.arange(len(dates))


def _correlation_by_date(sample: DaySample, dates: Indices) -> float:
    """Between two units' departures from their own means on one date; 0 where few dates are shared."""
    is_seen = ~np.isnan(sample.daily)
    own = sample.departures[is_seen]
    if sample.days >= WEEK and np.ptp(dates) >= WEEK:  # a weekly pattern is no event of one date
        weekday = sample.weekdays[is_seen]
        own = own - (np.bincount(weekday, own) / np.maximum(np.bincount(weekday), 1))[weekday]
    date = np.unique((dates[:, None] + np.arange(sample.days))[is_seen], return_inverse=True)[1]
    counts = np.bincount(date)
    pairs = counts @ (counts - 1)
    if pairs < 2 * len(own):
        return 0.0
    return float((np.sum(np.bincount(date, own) ** 2) - own @ own) / pairs / np.mean(own**2))
