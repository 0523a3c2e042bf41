"""Estimates from readings at their own times. The saved processes are conditioned anew on each unit's times."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import scipy  # its submodules load on first use, which keeps predict quick to start

from obsval._errors import InputError
from obsval._model import Action, Floats, Indices, Mask, Observation, plain_estimate
from obsval._model.taken import SingleReadings, TakenObservation, moved
from obsval._protocol.fitted import CalibratedEstimate, Estimate
from obsval._protocol.members import JointMember
from obsval._protocol.training import Readings

# The pilot bore out the model at the planned times only, so other times may at most halve an interval.
_NARROWEST = 0.5
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True, eq=False, kw_only=True)
class TakenReadings(Readings):
    """Readings at each unit's own times, with what the model makes of them. Each new field has the shape (m,)."""

    are_as_taken = True

    modelled: Floats
    added_variance: Floats  # of the error, where the times are worse than planned
    as_read: Floats

    @property
    def seen(self) -> Floats:
        return self.as_read

    def modelled_by(self, predict: Callable[[Floats, Floats], Floats]) -> Floats:
        return self.modelled

    def lost_variance(self, beyond_plan: Callable[[Readings], Floats]) -> Floats:
        return self.added_variance


def why_not(estimate: Estimate) -> str | None:
    """What keeps an estimate from using other times than its protocol's."""
    kinds = {one.kind for one in estimate.predictor.components}
    if estimate.published is not None:
        return "an equation names its own times. Save a protocol at those times in its place"
    if not kinds:
        return (
            "this file was saved by an older version, and holds the model only at the protocol's own times. Run "
            "design or compare again on the pilot, and save the result"
        )
    if "readings" in kinds:
        return (
            "the ridge predictor has weights for the protocol's own times only. Fit it without `predictor=`"
        )
    if kinds & {"examples", "answers"}:
        return (
            "a Python function is estimated from examples at the protocol's own times. Write it as a formula"
        )
    return None


def retimed(calibrated: CalibratedEstimate, on_time: Readings, others: SingleReadings) -> Readings:
    """From the readings that were taken `on_time`, and `others` at any times."""
    estimate = calibrated.estimate
    if (reason := why_not(estimate)) is not None:
        raise InputError(f"The readings cannot be used at their own times: {reason}.")
    count = len(on_time.values)
    starts = np.searchsorted(others.unit, np.arange(count + 1))
    alike: dict[tuple[bytes, bytes], list[int]] = {}
    for unit in range(count):
        own = slice(starts[unit], starts[unit + 1])
        alike.setdefault((others.channel[own].tobytes(), others.time[own].tobytes()), []).append(unit)
    profile = estimate.predictor.components[0].between_times(estimate.observation.grid)[0]
    figures = np.empty((5, count))
    values = on_time.values.copy()
    for units in map(np.array, alike.values()):
        first = others.take(np.arange(starts[units[0]], starts[units[0] + 1]))
        observation = _observation(estimate.observation, first)
        extra = others.value[starts[units, None] + np.arange(len(first.time))]
        figures[:, units] = _figures(estimate, observation, on_time.take(units), extra, profile)
        values[units] = _matched(observation, on_time.take(units), extra, profile)
    modelled, plain, seen, as_planned, as_taken = figures
    centres = estimate.recalibration(modelled, plain, 0.0)
    low, high = calibrated.intervals.interval(centres, np.zeros(count))
    # Where the pilot's errors were larger than the model says, only the model's part of them can shrink.
    whole = np.maximum(np.maximum(as_planned, ((high - low) / (2 * _Z)) ** 2), 1e-300)
    narrowing = np.sqrt(np.clip(1 - (as_planned - as_taken) / whole, _NARROWEST**2, 1))
    matched = replace(
        on_time, values=values, plain=plain, due=_still_due(on_time, values), narrowing=narrowing
    )
    added = np.maximum(as_taken - as_planned, 0)
    return TakenReadings(**vars(matched), modelled=modelled, added_variance=added, as_read=seen)


def _observation(plan: Observation, samples: SingleReadings) -> TakenObservation:
    names = plan.grid.channels.names or (None,)
    pairs = zip(samples.time.tolist(), samples.channel.tolist(), strict=True)
    return TakenObservation(plan.grid, tuple(Action(at, place=names[channel]) for at, channel in pairs), plan)


def _figures(
    estimate: Estimate, observation: TakenObservation, on_time: Readings, extra: Floats, profile: Floats
) -> list[Floats]:
    """The model's estimate, the plain one to weigh with it, the plain one as read, and the two variances; each (m,)."""
    plan = observation.plan
    paid = plan.paid
    own, alongside = np.split(on_time.values, [paid], axis=1)
    predictor = estimate.predictor
    readings = on_time
    seen = on_time.plain
    if observation.actions:
        predictor = predictor.observing(observation, _noise(estimate, observation))
        values = np.hstack([own, observation.straightened(extra, profile), alongside])
        due = np.pad(on_time.planned[:, :paid], ((0, 0), (0, extra.shape[1])))
        readings = Readings(values, on_time.plain, on_time.covariates, due=due)
        seen = plain_estimate(estimate.target.figure, observation, np.hstack([own, extra, alongside]))
    modelled = predictor.predict(readings.values, readings.covariates)
    as_planned = predictor.variance_as_planned(readings)
    is_partial = np.zeros(readings.values.shape, dtype=bool)
    if on_time.is_partial is not None:  # for the interval, these count as missed
        is_partial[:, :paid] = on_time.is_partial[:, :paid]
    whole = replace(readings, values=np.where(is_partial, np.nan, readings.values))
    as_taken = as_planned + predictor.variance_beyond_plan(whole)
    plain = seen
    if observation.actions and estimate.completes_plain:
        expected = predictor.expected(readings)[:, :paid]
        filled = np.hstack([np.where(on_time.planned[:, :paid], expected, np.nan), alongside])
        plain = estimate.plain_as_planned(modelled, filled, readings.covariates)
    elif observation.actions and not estimate.recalibration.of_figure.on_model:
        # The plain estimate does not allow for the times, and gains less from them than the model's.
        as_taken = np.maximum(as_taken, as_planned) + np.nan_to_num(seen - modelled) ** 2
    return [modelled, plain, seen, as_planned, as_taken]


def _noise(estimate: Estimate, observation: TakenObservation) -> Floats:
    """Each further reading is as noisy as the planned one that is nearest to it."""
    paid = observation.plan.paid
    nearest = _distances(observation).argmin(axis=0)
    return np.concatenate([estimate.noise[:paid], estimate.noise[nearest], estimate.noise[paid:]])


def _distances(observation: TakenObservation) -> Floats:
    """From each planned reading to each further one, shape (paid, actions). Another channel is very far."""
    paid = observation.plan.paid
    times = np.array([reading.start for reading in observation.readings])
    channels = observation.channels[: observation.paid]
    is_other = channels[:paid, None] != channels[paid:]
    return np.abs(times[:paid, None] - times[paid:]) + 1e3 * observation.grid.length * is_other


def _matched(observation: TakenObservation, on_time: Readings, extra: Floats, profile: Floats) -> Floats:
    """The plan's numbers (m, d), where a further reading stands in for each that is missing, as far as they go.

    They serve only to count what was missed and to set a unit against the pilot's, never for an estimate.
    """
    paid = observation.plan.paid
    values = on_time.values.copy()
    distances = _distances(observation)
    usual = observation.paid_rows @ profile
    for row, own, is_missed in zip(values, extra, on_time.missed(paid), strict=True):
        missed = np.flatnonzero(is_missed)
        if missed.size and own.size:
            planned, taken = scipy.optimize.linear_sum_assignment(distances[missed])
            is_same = observation.channels[missed[planned]] == observation.channels[paid + taken]
            planned = missed[planned][is_same]
            taken = taken[is_same]
            row[planned] = moved(own[taken], usual[paid + taken], usual[planned])
    return values


def _still_due(on_time: Readings, values: Floats) -> Mask:
    """The readings that were due, less one that is missing for each that was taken without being due."""
    due = on_time.planned[:, : (on_time.due if on_time.due is not None else values).shape[1]]
    is_taken = ~np.isnan(values[:, : due.shape[1]])
    spare = (is_taken & ~due).sum(axis=1, keepdims=True)
    return due & (is_taken | ((due & ~is_taken).cumsum(axis=1) > spare))


def carried(estimate: Estimate, values: Floats, shifts: Indices) -> Floats:
    """For a file that holds no process: the numbers (m, d), with late readings carried back to their planned times.

    Each keeps its departure from what is alongside at the time when it was taken, `shifts` (m, paid) steps later.
    """
    observation = estimate.observation
    member = estimate.predictor.members[0]
    if not isinstance(member, JointMember):
        return values
    paid = observation.paid
    size = observation.grid.size
    law = member.law
    is_alongside = np.arange(values.shape[1]) >= paid
    whitening = law.whitener(is_alongside)
    slopes = law.reading_covariance[:paid, paid:] @ whitening @ whitening.T
    values = values.copy()
    for unit, column in zip(*np.nonzero(shifts), strict=True):
        alongside = values[unit, paid:].reshape(-1, size)
        later = alongside[:, (np.arange(size) + shifts[unit, column]).clip(0, size - 1)]
        values[unit, column] += slopes[column] @ np.nan_to_num(alongside - later).ravel()
    return values
