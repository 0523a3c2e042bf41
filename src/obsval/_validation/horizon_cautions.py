"""What in a short pilot speaks against carrying it on over the horizon."""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtr

from obsval._data.short_pilot import ShortPilot
from obsval._estimation.day_fit import DaySample, seen_mean
from obsval._model import Floats
from obsval._model.day_law import WEEK
from obsval._validation.horizon_errors import HorizonTarget

_LEVEL = 0.01
_MATERIAL = 0.2  # standard deviations of a unit's days
_FEW_GROUPS = 15
_MOSTLY_USED = 0.8
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def about_reading(short: ShortPilot) -> Iterator[str]:
    pilot = short.pilot
    day_grid = short.day_grid
    if pilot.timeline.axis.unit_seconds is None and not day_grid.has_weeks:
        yield "The times have no unit, so no daily or weekly pattern is carried on. If they have one, pass `time_unit=`."
    if short.thin_bins:
        yield (
            f"Of the pilot's bins, {short.thin_bins:,} hold too little record and count as missing. A lower "
            "`min_coverage=` admits them."
        )
    is_picked = len(pilot.gridded.cell) < _MOSTLY_USED * len(pilot.cohort.records.time)
    if is_picked and not day_grid.grid.binned:
        yield (
            "A reading is the one value that is nearest to its time, and the values in between are not used. For "
            "whole days of wear, pass `reading='record'`."
        )


def about_fit(owner: HorizonTarget) -> Iterator[str]:
    sample = owner.fit.sample
    law = owner.law
    if sample.group_count < _FEW_GROUPS:
        yield f"With only {sample.group_count} independent subjects or periods, the ranges themselves are rough."
    if sample.days >= law.days:
        yield (
            "The pilot's records are as long as the horizon. With `period=` in place of `horizon=`, they give "
            "held-out scores."
        )
    is_weekly = np.ptp(law.weekday_effects[0]) > _MATERIAL * _within_sd(sample)
    if sample.has_dates and is_weekly and sample.starts.max() > 0.9:
        yield (
            f"The horizon is taken to begin on a {_WEEKDAYS[int(sample.starts.argmax())]}, as in the pilot. Weekdays "
            "differ, so a few days that begin on another may have another error."
        )
    if (
        sample.has_weeks
        and sample.has_dates
        and len(np.unique(sample.weekdays[~np.isnan(sample.daily)])) < WEEK
    ):
        yield (
            "The pilot lacks some days of the week. They are taken to be like the others, which may understate "
            "the errors."
        )
    yield from _about_drift(owner)


def _within_sd(sample: DaySample) -> float:
    return float(np.sqrt(np.nanmean((sample.daily - seen_mean(sample.daily, axis=1)[:, None]) ** 2)))


def _about_drift(owner: HorizonTarget) -> Iterator[str]:
    """A first day that stands out, and a slope that all units share, from one regression within units."""
    sample = owner.fit.sample
    day = np.broadcast_to(np.arange(sample.days), sample.daily.shape)
    columns = [day == 0, day / (sample.days - 1)]
    # In one week from one weekday, a trend and a weekly pattern are the same thing.
    is_apart = sample.days > WEEK + 2 or np.bincount(sample.first_weekdays).max() < 0.7 * len(day)
    if sample.has_weeks and is_apart:
        columns += [sample.weekdays == weekday for weekday in range(1, WEEK)]
    elif sample.has_weeks and sample.has_dates:
        columns.append(sample.weekdays >= 5)
    (first, slope), (first_p, slope_p) = (one[:2] for one in _within_units(sample, np.stack(columns, axis=2)))
    least = _MATERIAL * _within_sd(sample)
    name = owner.target.words
    doubt = (
        ""
        if is_apart or not sample.has_weeks
        else " It may also be a weekly pattern, and is carried on as one."
    )
    if first_p < _LEVEL and abs(first) > least:
        yield (
            f"On the pilot's first day, {name} is {'higher' if first > 0 else 'lower'} than on the others by "
            f"{_amount(first, owner)}, as when people react to a new device.{doubt} The errors do not allow for a "
            "first-day effect: if it is one, leave that day out of the pilot and of the study."
        )
    if slope_p < _LEVEL and abs(slope) > least:
        yield (
            f"The pilot has a trend: over its length, {name} {'rises' if slope > 0 else 'falls'} by "
            f"{_amount(slope, owner)} on average.{doubt} If the trend goes on, the errors of a run of days will be "
            "larger than these. Days that are spread over the horizon are safe from it."
        )


def _amount(value: float, owner: HorizonTarget) -> str:
    return (
        f"{100 * abs(value):.2g} percentage points"
        if owner.target.is_share
        else f"{float(f'{abs(value):.3g}'):,g}"
    )


def _within_units(sample: DaySample, regressors: Floats) -> tuple[Floats, Floats]:
    """The slopes of the daily means on regressors (m, L, k), and their p-values over independent groups."""
    design = np.where(np.isnan(sample.daily)[:, :, None], np.nan, regressors)
    design = np.nan_to_num(design - seen_mean(design, axis=1)[:, None])
    departures = np.nan_to_num(sample.daily - seen_mean(sample.daily, axis=1)[:, None])
    inverse = np.linalg.pinv(np.einsum("mlj,mlk->jk", design, design), rcond=1e-9)
    slopes = inverse @ np.einsum("mlk,ml->k", design, departures)
    influence = sample.by_group(np.einsum("mlk,ml->mk", design, departures - design @ slopes)) @ inverse
    freedom = sample.group_count - 1
    errors = np.sqrt(np.sum(influence**2, axis=0) * sample.group_count / freedom)
    return slopes, 2 * stdtr(freedom, -np.abs(slopes) / np.maximum(errors, 1e-300))
