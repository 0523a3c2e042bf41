"""The recommended protocol's estimate, with the intervals and the promise that held-out units give it."""

from dataclasses import replace

from obsval._estimation.dependent import fit_gauges
from obsval._protocol.fitted import CalibratedEstimate, Estimate
from obsval._protocol.intervals import ConformalIntervals
from obsval._protocol.promise import Promise
from obsval._protocol.recalibration import Recalibration
from obsval._protocol.usual import UsualReadings
from obsval._resampling.agreement import HeldOut
from obsval._validation.cross_validation import Replay
from obsval._validation.prepared import PreparedPilot


def calibrated(
    study: PreparedPilot, target: int, estimate: Estimate, replay: Replay, expected: HeldOut | None
) -> CalibratedEstimate:
    """For the target of this number. `expected` is None where there is no held-out score."""
    data = study.data.targets[target]
    units = study.data.units
    intervals = ConformalIntervals.fit(replay.estimates, replay.lost, data.truths, units, data.is_share)
    observation, readings = data.read(estimate.observation.actions)
    usual = UsualReadings.of(observation.comparable(readings.values), units.weights, units.groups)
    usual = usual.beside(observation.levels_alongside(data.signal.values))
    gauges = fit_gauges(observation.grid, data.signal.values, units) if estimate.needs_gauges else ()
    if expected is None:
        return CalibratedEstimate(estimate, intervals, None, usual, gauges=gauges)
    low, high = intervals.interval(replay.estimates, replay.lost)
    covered = (low <= data.truths) & (data.truths <= high)
    promise = replace(
        Promise.of(
            expected,
            replay.estimates - data.truths,
            covered,
            units,
            data.truths if data.is_relative else None,
        ),
        by_date=study.independence.by_date,
        by_subject=study.options.weighting == "subject",
        pilot_noise=data.signal.noise,
    )
    without_code = None
    if estimate.needs_code and study.options.predictor != "plain":
        modelled = replay._replace(estimates=replay.modelled)
        scores = study.scorers[target].held_out(replay.modelled)
        without_code = calibrated(
            study, target, replace(estimate, recalibration=Recalibration()), modelled, scores
        )
    return CalibratedEstimate(estimate, intervals, promise, usual, without_code, gauges)
