"""What in a short pilot speaks against carrying it on over the horizon."""

from collections.abc import Iterator

import numpy as np

from obsval._data.short_pilot import ShortPilot
from obsval._model.day_law import WEEK
from obsval._validation.horizon.errors import HorizonTarget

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
        yield (
            f"The pilot holds only {sample.group_count} independent subjects, or runs of dates where its units move "
            "together. With so few, the ranges that are given for the errors are themselves rough."
        )
    if sample.days >= law.days:
        yield (
            "The pilot's records are as long as the horizon. With `period=` in place of `horizon=`, they give "
            "held-out scores."
        )
    is_weekly = np.ptp(law.weekday_effects[0]) > _MATERIAL * sample.within_sd
    if sample.has_dates and is_weekly and sample.has_one_start:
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
