"""A first day that stands out, and a trend that all units share. Neither belongs to a pattern that carries on."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from obsval._estimation.day_fit import DaySample
from obsval._model import Floats, Mask, Target
from obsval._model.day_law import WEEK, WEEKEND
from obsval._notation.measures import Measure

_LEVEL = 0.01
_MATERIAL = 0.2  # standard deviations of a unit's days
_FEWEST_TO_DROP = 5  # days, of which the first can be spared


def settled(
    sample: DaySample, begins_record: Mask, target: Target, measure: Measure, notes: list[str]
) -> DaySample:
    """Warn of either, and leave out a first day that is clearly no weekly pattern. `begins_record` has shape (m,)."""
    day = np.broadcast_to(np.arange(sample.days), sample.daily.shape)
    is_first = (day == 0) & begins_record[:, None]
    columns = [is_first, day / (sample.days - 1)]
    # In one week from one weekday, a trend and a weekly pattern are the same thing.
    is_apart = (
        not sample.has_weeks
        or sample.days > WEEK + 2
        or np.bincount(sample.first_weekdays).max() < 0.7 * len(day)
    )
    if sample.has_weeks and is_apart:
        columns += [sample.weekdays == weekday for weekday in range(1, WEEK)]
    elif sample.has_dates:
        columns.append(WEEKEND[sample.weekdays])
    slopes, influence = sample.regressed(np.stack(columns, axis=2))
    first, trend = np.where(_is_clear(slopes, influence, sample), slopes, 0.0)[:2]
    doubt = "" if is_apart else " It may also be a weekly pattern, and is carried on as one."
    if trend:
        notes.append(
            f"The pilot has a trend: over its length, {target.words} {'rises' if trend > 0 else 'falls'} by "
            f"{measure.difference(abs(trend))} on average.{doubt} If the trend goes on, the errors of a run of days "
            "will be larger than these. Days that are spread over the horizon suffer far less."
        )
    if not first:
        return sample
    said = (
        f"The pilot has a first-day effect: on the first day, {target.words} is {'higher' if first > 0 else 'lower'} "
        f"than on the others by {measure.difference(abs(first))}.{doubt}"
    )
    if not is_apart or sample.days < _FEWEST_TO_DROP:
        notes.append(
            f"{said} If it comes from starting the record, leave that day out of the pilot and of the study."
        )
        return sample
    notes.append(
        f"{said} That day is left out of the fit, so the errors are for a study that discards it too."
    )
    return replace(sample, values=np.where(is_first[:, :, None], np.nan, sample.values))


def _is_clear(slopes: Floats, influence: Floats, sample: DaySample) -> Mask:
    freedom = sample.group_count - 1
    errors = np.sqrt(np.sum(influence**2, axis=0) * sample.group_count / freedom)
    p_values = 2 * stdtr(freedom, -np.abs(slopes) / np.maximum(errors, 1e-300))
    return (p_values < _LEVEL) & (np.abs(slopes) > _MATERIAL * sample.within_sd)
