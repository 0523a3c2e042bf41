"""What is doubtful about the readings of new units."""

from collections.abc import Iterator

import numpy as np

from obsval._data.pilot import Pilot
from obsval._errors import InputError
from obsval._model import Actions, Floats, Indices, Mask, Target
from obsval._model.paced import pace_of
from obsval._model.taken import SingleReadings
from obsval._notation.protocols import Timeline
from obsval._protocol.fitted import CalibratedEstimate, FittedProtocol
from obsval._protocol.promise import Promise
from obsval._protocol.training import Readings
from obsval._protocol.unrecorded import is_pacer, missing_shares, too_little
from obsval._resampling.folds import FOLDS, time_blocks

# How far beyond the pilot's range a value may lie without remark, as a share of that range.
_SLACK = 0.05
_GAPS_ALONGSIDE = 0.05  # of the period
_OFF_TIME = 0.25  # of the gap to the next planned time
_MOST_NAMED = 5
_FAR_COVARIATE = 1.5  # times its range in the pilot, from the middle of that


def doubts(
    units: Pilot,
    fitted: FittedProtocol,
    calibrated: CalibratedEstimate,
    readings: Readings,
    advice: str = "",
) -> Iterator[str]:
    """`advice` says what to do about a missed reading."""
    yield from _about_channels(units, fitted)
    yield from _about_gaps(units, fitted, readings, advice)
    if (stands_in := calibrated.estimate.stands_in(readings)).any():
        yield (
            f"In {some_units(stands_in[:, None], units)}, the equation lacks a value or is not defined. The estimate "
            "there is not the equation's: it was fitted to the pilot, and uses the readings that the unit has."
        )
    names = fitted.timeline.grid.channels.alongside
    for name, strange in zip(names, _strange_alongside(calibrated, readings).T, strict=True):
        if strange.any():
            yield (
                f"In {some_units(strange[:, None], units)}, the mean of {name} is far from that of every unit of the "
                "pilot. Do not rely on those estimates or their intervals, and check its unit of measurement."
            )
    if (strange := _strange_readings(fitted, calibrated, readings)).any():
        what = "readings or covariates" if fitted.covariates else "readings"
        yield (
            f"The {what} of {some_units(strange[:, None], units)} are far from those of every unit of the pilot. "
            "Do not rely on those estimates or their intervals, and check the readings."
        )
    yield from _about_ranges(units, fitted, calibrated, readings)


def strangers(fitted: FittedProtocol, calibrated: CalibratedEstimate, readings: Readings) -> Mask:
    """Whether each unit is unlike the pilot's."""
    return _strange_readings(fitted, calibrated, readings) | _strange_alongside(calibrated, readings).any(
        axis=1
    )


def _strange_alongside(calibrated: CalibratedEstimate, readings: Readings) -> Mask:
    """Shape (m, signals)."""
    estimate = calibrated.estimate
    levels = estimate.observation.levels_alongside(readings.values)
    if calibrated.usual is None:
        return np.zeros(levels.shape, dtype=bool)
    return calibrated.usual.strange_levels(levels)


def _strange_readings(fitted: FittedProtocol, calibrated: CalibratedEstimate, readings: Readings) -> Mask:
    is_strange = np.zeros(len(readings.values), dtype=bool)
    if calibrated.usual is not None:
        is_strange |= calibrated.usual.strangers(fitted.observation.comparable(readings.values))
    for _, values, (low, high) in _numeric_covariates(fitted, readings):
        is_strange |= np.abs(values[:, 0] - (low + high) / 2) > _FAR_COVARIATE * (high - low)
    return is_strange


def _numeric_covariates(
    fitted: FittedProtocol, readings: Readings
) -> list[tuple[str, Floats, tuple[float, float]]]:
    """Each one's name, its values (m, 1), and its range in the pilot."""
    columns = [covariate for covariate in fitted.covariates for _ in covariate.columns]
    return [(one.name, readings.covariates[:, [at]], one.span) for at, one in enumerate(columns) if one.span]


def shifted(
    units: Pilot, fitted: FittedProtocol, calibrated: CalibratedEstimate, readings: Readings
) -> list[str]:
    """A sentence, if the units as a whole differ from the pilot's."""
    if calibrated.usual is None:
        return []
    weights, groups, _ = independent(units, fitted)
    labels = list(map(fitted.timeline.label, fitted.observation.comparable_readings))
    how = calibrated.usual.shift(fitted.observation.comparable(readings.values), weights, groups, labels)
    return [f"These readings are unlike the pilot's: {how}."] if how else []


def independent(units: Pilot, fitted: FittedProtocol) -> tuple[Floats, Indices, Indices]:
    """New units' weights, independent groups and subjects, counted as the pilot's were."""
    subjects = np.unique(units.cohort.subjects, return_inverse=True)[1]
    dates = units.cohort.dates
    promise = fitted.first.promise or Promise(0.0, 0.0, by_date=subjects.max() + 1 < FOLDS)
    weights = 1 / np.bincount(subjects)[subjects] if promise.by_subject else np.ones(len(subjects))
    if dates is not None and (promise.by_date or units.cohort.is_one_series):
        return weights, time_blocks(dates), subjects
    return weights, subjects, subjects


def some_units(flagged: Mask, units: Pilot) -> str:
    """Those for which any column (m, k) is flagged, with the first few by name."""
    if len(flagged) == 1:
        return "this unit"
    names = [units.units[at] for at in np.flatnonzero(flagged.any(axis=1))]
    listed = ", ".join(names[:_MOST_NAMED]) + (" and more" if names[_MOST_NAMED:] else "")
    return f"{len(names):,} of {len(flagged):,} units ({listed})"


def off_time(units: Pilot, timeline: Timeline, actions: Actions) -> Iterator[str]:
    """On an uneven plan, a sample counts for the nearest planned time, which may be far off."""
    grid = timeline.grid
    if grid.rule.lines is None or grid.is_view or grid.size < 2:
        return
    records = units.cohort.records
    nearest = np.searchsorted(grid.edges[1:-1], records.time + grid.tolerance, side="right")
    for action in (one for one in actions if not (one.is_window or pace_of([one]))):
        index = grid.nearest(action.start)
        off = np.full(len(units.units), np.nan)
        np.fmin.at(off, records.unit[nearest == index], np.abs(records.time - action.start)[nearest == index])
        if (is_far := off > _OFF_TIME * np.abs(np.delete(grid.times, index) - action.start).min()).any():
            yield (
                f"In {some_units(is_far[:, None], units)}, the sample for {timeline.label(action)} is up to "
                f"{timeline.axis.duration_label(np.nanmax(off))} early or late. It counts as on time, which may "
                "bias the estimate."
            )


def _about_channels(units: Pilot, fitted: FittedProtocol) -> Iterator[str]:
    observation = fitted.observation
    alongside = observation.grid.channels.alongside
    for name in dict.fromkeys([*(one.place for one in observation.readings), *alongside]):
        if name is not None and not len(units.parts[name].cohort.records.time):
            yield f'These data hold no values of "{name}", which the protocol reads. Check its name.'


def gaps_alongside(
    units: Pilot, calibrated: CalibratedEstimate, readings: Readings, is_scored: bool = False
) -> Iterator[str]:
    """Units that `is_scored` all have an estimate. Otherwise it is an error if none has."""
    estimate = calibrated.estimate
    observation = estimate.observation
    shares = missing_shares(estimate, readings)
    is_lacking = too_little(estimate, readings) & (not is_scored)
    is_estimated = ~is_lacking.any(axis=1)
    span = "target's time" if estimate.target.has_span else "period"
    refusals = []
    for name, own, lacks, paces in zip(
        observation.grid.channels.alongside, shares.T, is_lacking.T, is_pacer(observation), strict=True
    ):
        if lacks.any():
            low, high = (f"{share:.0%}" for share in (own[lacks].min(), own[lacks].max()))
            why = (
                "is part of the target" if estimate.target.uses_alongside else "says which readings were due"
            )
            refusals.append(
                f"There is no estimate for {some_units(lacks[:, None], units)}, since {name} is missing for "
                f"{low if low == high else f'{low} to {high}'} of the {span}, and {why}. Give its whole record, also "
                f'for the times without a reading, in a column named "{name}".'
            )
        if (has_gaps := is_estimated & (own > _GAPS_ALONGSIDE)).any():
            yield (
                f"In {some_units(has_gaps[:, None], units)}, {name} is missing for up to {own[has_gaps].max():.0%} "
                f"of the {span}{', so the readings that were due are not known' if paces else ''}. The interval allows "
                "for that, unless the gaps have to do with its value, as when a gauge fails in a flood."
            )
    if not is_estimated.any():
        raise InputError(" ".join(refusals))
    yield from refusals


def gaps_in_truth(units: Pilot, calibrated: CalibratedEstimate, records: Floats) -> Iterator[str]:
    """For whole `records` (m, width) and a target that uses a signal alongside."""
    target = calibrated.target
    grid = target.scope.grid
    is_gap = (np.isnan(records) & (target.support > 0)).reshape(len(records), -1, grid.size)
    times = target.support.reshape(-1, grid.size).sum(axis=0)
    shares = is_gap @ times / times.sum()
    if (has_gaps := shares > _GAPS_ALONGSIDE).any():
        worst = zip(grid.channels.names, shares.max(axis=0), strict=True)
        gaps = " and ".join(f"up to {share:.0%} of {name}" for name, share in worst if share >= 0.005)
        yield (
            f"In {some_units(has_gaps, units)}, the record lacks {gaps}. The true value rests on the times that have "
            "every signal, so the estimate that is scored here does too. That of predict uses all that is alongside."
        )


def _about_gaps(units: Pilot, fitted: FittedProtocol, readings: Readings, advice: str) -> Iterator[str]:
    paid = fitted.observation.paid
    missed = readings.missed(paid)
    if missed.any():
        effect = "which the interval allows for" if readings.are_as_taken else "so the interval is wider"
        yield f"In {some_units(missed, units)}, a reading was missed, {effect}. {advice}".rstrip()
    if (unread := np.asarray(np.isnan(readings.values[:, :paid]).all(axis=1, keepdims=True))).any():
        yield (
            f"In {some_units(unread, units)}, every reading was missed: the estimate is only what is usual "
            "in the pilot."
        )
    if (unknown := np.isnan(readings.covariates)).any():
        yield (
            f"In {some_units(unknown, units)}, a covariate is missing. The pilot's average stands in, and the "
            "intervals do not allow for that."
        )


def _about_ranges(
    units: Pilot, fitted: FittedProtocol, calibrated: CalibratedEstimate, readings: Readings
) -> Iterator[str]:
    estimate = calibrated.estimate
    spans = [(_a_reading(estimate.target), estimate.own(readings.values), estimate.signal_range)]
    spans += _numeric_covariates(fitted, readings)
    for what, values, span in spans:
        yield from _outside(units, what, values, span)


def outside_range(units: Pilot, calibrated: CalibratedEstimate, samples: SingleReadings) -> Iterator[str]:
    """The same for readings at any times."""
    target = calibrated.target
    own = samples.take(target.like_coordinates[samples.channel * target.scope.grid.size])
    extremes = np.full((len(units.units), 2), np.nan)
    np.fmin.at(extremes[:, 0], own.unit, own.value)
    np.fmax.at(extremes[:, 1], own.unit, own.value)
    return _outside(units, _a_reading(target), extremes, calibrated.estimate.signal_range)


def _a_reading(target: Target) -> str:
    return f"a reading of {target.scope.channel}" if target.scope.channel else "a reading"


def _outside(units: Pilot, what: str, values: Floats, span: tuple[float, float]) -> Iterator[str]:
    low, high = span
    if (strange := np.abs(values - (low + high) / 2) > (0.5 + _SLACK) * (high - low)).any():
        yield (
            f"In {some_units(strange, units)}, {what} is outside the pilot's range of {low:.4g} to {high:.4g}. Check "
            "that the units of measurement are the same; such estimates are extrapolations."
        )
