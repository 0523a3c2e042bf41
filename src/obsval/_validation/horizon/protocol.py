"""A protocol for a horizon, ready for new units: the law's own linear predictor, with intervals like the pilot's days."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from obsval._data.short_pilot import ShortPilot
from obsval._estimation.day_fit import DaySample, seen_mean
from obsval._model import Action, Floats, Observation, Process, row_means
from obsval._model.day_law import WEEK
from obsval._protocol.fitted import CalibratedEstimate, Estimate
from obsval._protocol.intervals import ConformalIntervals
from obsval._protocol.link import Link
from obsval._protocol.members import Component
from obsval._protocol.predictor import Predictor
from obsval._protocol.promise import Promise
from obsval._protocol.recalibration import Recalibration
from obsval._protocol.usual import UsualReadings
from obsval._validation.horizon.errors import HorizonTarget
from obsval._validation.horizon.sample import Stretches

_LEAST_WIDTH = 1.6  # times the RMSE
_COVERAGE_ERROR = (
    0.15  # what intervals lose of their coverage, for each unit of the squared error's logarithm
)


def calibrated(
    owner: HorizonTarget, short: ShortPilot, stretches: Stretches, actions: Sequence[Action]
) -> CalibratedEstimate:
    if not owner.fit.sample.has_one_start:  # a new unit's weekdays are then unknown to its predictor
        owner = replace(owner, fit=replace(owner.fit, law=replace(owner.law, starts=np.full(WEEK, 1 / WEEK))))
    target = owner.target
    law = owner.law
    pilot = short.pilot
    observation = Observation(owner.grid, tuple(actions))
    keeps_records = pilot.setup.layout.reading == "record"
    modelled = target.of_summaries if keeps_records else target
    process = Process(law.mean[None], law.covariance())
    component = Component(
        "linear" if modelled.is_linear else "pointwise", process, Link().regression(process, owner.weights)
    )
    weights, r2 = owner.best_weights(actions)
    predictor = Predictor(
        target=modelled,
        components=(component,),
        members=(component.member(modelled, observation, observation.errors),),
        shares=np.ones(1),
        offset=0.0,
        is_share=target.is_share,
        usual_covariates=np.zeros(0),
        explained=r2 * owner.variance,
    )
    # What a new unit's readings hold: the target's own figure of a record, or else values of the signal.
    read = stretches.cut(short.by_day(target if keeps_records or target.is_linear else pilot.parse("mean")))
    plain_weights = owner.plain_weights(actions) if owner.is_plain else None
    estimate = Estimate(
        target,
        observation,
        observation.errors,
        predictor,
        Recalibration() if plain_weights is None else Recalibration(0.0, 0.0, 1.0),
        (float(np.nanmin(read)), float(np.nanmax(read))),
        is_exact=not observation.errors.any(),
        outcome=None,
    )
    accuracy = owner.accuracy([actions], [weights if plain_weights is None else plain_weights], law)
    bias = 0.0 if plain_weights is None else float(accuracy.bias[0, 0])
    squared_errors = accuracy.error_variance[0] + bias**2
    sample = owner.fit.sample
    spread = float(np.std(np.log(np.maximum(squared_errors[1:], 1e-300))))
    promise = Promise(
        r2=max(1 - float(squared_errors[0]) / owner.variance, 0.0),
        rmse=math.sqrt(squared_errors[0]),
        bias=bias,
        bias_error=math.sqrt(squared_errors[1:].mean() / sample.group_count),
        mse_error=spread,
        coverage_error=_COVERAGE_ERROR * spread,
        groups=sample.group_count,
    )
    usual = _usual(np.where(np.isnan(sample.values), np.nan, read), sample, observation)
    return CalibratedEstimate(
        estimate, _intervals(owner, r2, float(squared_errors[1:].mean())), promise, usual
    )


def _intervals(owner: HorizonTarget, r2: float, squared_error: float) -> ConformalIntervals:
    """Each half of a unit's days predicts the other, which shows how errors grow with the estimate, and their shape.

    Their size is the mean squared error over all that the pilot leaves open, so the intervals allow for that too.
    """
    sample = owner.fit.sample
    is_seen = ~np.isnan(sample.daily)
    is_used = is_seen.sum(axis=1) > 1
    is_early = 2 * is_seen.cumsum(axis=1) <= is_seen.sum(axis=1)[:, None]
    halves = np.array(
        [seen_mean(np.where(one, sample.daily, np.nan), axis=1)[is_used] for one in (is_early, ~is_early)]
    )
    halves -= halves.mean()
    variance = max(float(halves.var()), 1e-300)
    errors = halves * np.mean(halves[0] * halves[1]) / variance - halves[::-1]
    errors *= math.sqrt(squared_error / max(float(np.mean(errors**2)), 1e-300))
    estimates = owner.mean + halves * math.sqrt(r2 * owner.variance / variance)
    groups = np.unique(sample.groups[is_used], return_inverse=True)[1]
    found = ConformalIntervals.from_errors(
        estimates, errors, np.zeros(errors.shape), np.ones(len(groups)), groups
    )
    # A calm week does not show what the rest of the horizon may hold, so no interval is far below the usual one.
    return replace(found, widths=np.maximum(found.widths, _LEAST_WIDTH * math.sqrt(squared_error)))


def _usual(values: Floats, sample: DaySample, observation: Observation) -> UsualReadings:
    """What the protocol would read if each unit's days (m, L, S) were repeated, in whole weeks if they can be.

    Any day of the pilot may fall on any reading, unless all horizons begin on one weekday.
    """
    _, days, slots = values.shape
    cycle = days - days % WEEK or days
    day, slot = np.divmod(np.arange(observation.grid.size), slots)
    rows = np.zeros((cycle * slots, observation.paid))
    np.add.at(rows, day % cycle * slots + slot, observation.paid_rows.T)
    filled = np.where(np.isnan(values), seen_mean(values, axis=1)[:, None], values)[:, :cycle]
    turns = [
        row_means(np.roll(filled, turn, axis=1).reshape(len(values), -1), rows.T)
        for turn in range(min(cycle, WEEK))
    ]
    anywhere = UsualReadings.of(
        np.vstack(turns), np.ones(len(turns) * len(values)), np.tile(sample.groups, len(turns))
    )
    if not sample.has_one_start:
        return anywhere
    return replace(UsualReadings.of(turns[0], np.ones(len(values)), sample.groups), fences=anywhere.fences)
