"""What is doubtful about the readings of new units."""

from collections.abc import Iterator

import numpy as np

from obsval._data.pilot import Pilot
from obsval._model import Actions, Floats, Indices, Mask
from obsval._model.paced import pace_of
from obsval._model.taken import SingleReadings
from obsval._notation.protocols import Timeline
from obsval._protocol.fitted import CalibratedEstimate, FittedProtocol
from obsval._protocol.promise import Promise
from obsval._protocol.training import Readings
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
    within: str | None = None,
) -> Iterator[str]:
    yield from _about_channels(units, fitted, readings.values)
    yield from _about_gaps(units, fitted, readings, within)
    if (stands_in := calibrated.estimate.stands_in(readings)).any():
        yield (
            f"In {some_units(stands_in[:, None], units)}, the equation lacks a value or is not defined. The estimate "
            "there is not the equation's: it was fitted to the pilot, and uses the readings that the unit has."
        )
    if (strange := strangers(fitted, calibrated, readings)).any():
        what = "readings or covariates" if fitted.covariates else "readings"
        yield (
            f"The {what} of {some_units(strange[:, None], units)} are far from those of every unit of the pilot. "
            "Do not rely on those estimates or their intervals, and check the readings."
        )
    yield from _about_ranges(units, fitted, calibrated, readings)


def strangers(fitted: FittedProtocol, calibrated: CalibratedEstimate, readings: Readings) -> Mask:
    """Whether each unit is unlike the pilot's."""
    is_strange = np.zeros(len(readings.values), dtype=bool)
    if calibrated.usual is not None:
        is_strange |= calibrated.usual.strangers(fitted.observation.comparable(readings.values)).any(axis=1)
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
                "bias the estimate; `as_taken=True` uses its own time."
            )


def _about_channels(units: Pilot, fitted: FittedProtocol, values: Floats) -> Iterator[str]:
    observation = fitted.observation
    alongside = observation.grid.channels.alongside
    for name in dict.fromkeys([*(one.place for one in observation.readings), *alongside]):
        if name is not None and not len(units.parts[name].cohort.records.time):
            yield f'These data hold no values of "{name}", which the protocol reads. Check its name.'
    gaps = np.isnan(values[:, observation.paid :]).reshape(len(values), len(alongside), observation.grid.size)
    for name, shares in zip(alongside, gaps.mean(axis=2).T, strict=True):
        if (lacks := shares > _GAPS_ALONGSIDE).any():
            yield (
                f"In {some_units(lacks[:, None], units)}, {name} is missing for up to {shares.max():.0%} of the "
                "period. If that part is unlike the rest, the estimate may be off by more than its interval allows."
            )


def _about_gaps(
    units: Pilot, fitted: FittedProtocol, readings: Readings, within: str | None
) -> Iterator[str]:
    timeline = fitted.timeline
    paid = fitted.observation.paid
    missed = readings.missed(paid)
    if missed.any():
        advice = ""
        if timeline.grid.size > 1 and within is None and readings.retimed is None:
            example = timeline.axis.duration_label(timeline.grid.length / 48)
            advice = f" If it was only early or late, pass `as_taken=True`, or `within=`, such as `within={example!r}`."
        effect = "so the interval is wider" if readings.retimed is None else "which the interval allows for"
        yield f"In {some_units(missed, units)}, a reading was missed, {effect}.{advice}"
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
    spans = [("a reading", estimate.own(readings.values), estimate.signal_range)]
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
    return _outside(units, "a reading", extremes, calibrated.estimate.signal_range)


def _outside(units: Pilot, what: str, values: Floats, span: tuple[float, float]) -> Iterator[str]:
    low, high = span
    if (strange := np.abs(values - (low + high) / 2) > (0.5 + _SLACK) * (high - low)).any():
        yield (
            f"In {some_units(strange, units)}, {what} is outside the pilot's range of {low:.4g} to {high:.4g}. Check "
            "that the units of measurement are the same; such estimates are extrapolations."
        )
