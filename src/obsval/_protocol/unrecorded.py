"""What the gaps in a new unit's signals alongside do to its estimate."""

from dataclasses import replace

import numpy as np

from obsval._model import Floats, Mask, Observation, plain_estimate
from obsval._model.alongside import used_alongside
from obsval._model.gauge import DRAWS, Completions
from obsval._model.paced import pace_of
from obsval._protocol.fitted import CalibratedEstimate, Estimate
from obsval._protocol.training import Readings

_MOST_MISSING = 0.5
_MOST_ENTRIES = 1 << 20  # of the completed numbers that are held at once
_THINNING = 10  # what missed readings add varies little between draws, and costs much


def missing_shares(estimate: Estimate, readings: Readings) -> Floats:
    """For how much of the target's time each unit lacks each signal alongside; shape (m, signals)."""
    observation = estimate.observation
    size = observation.grid.size
    times = estimate.target.support.reshape(-1, size).sum(axis=0)
    gaps = np.isnan(readings.values[:, observation.paid :])
    return gaps.reshape(len(gaps), len(observation.alongside) // size, size) @ times / times.sum()


def is_pacer(observation: Observation) -> Mask:
    """Whether each signal alongside says when readings are due."""
    pace = pace_of(observation.actions)
    return np.array(
        [pace and pace.signal == name for name in observation.grid.channels.alongside], dtype=bool
    )


def too_little(estimate: Estimate, readings: Readings) -> Mask:
    """Whether each unit lacks most of each signal alongside that is in the target or sets the pace; (m, signals)."""
    shares = missing_shares(estimate, readings)
    if not shares.size:
        return shares > 0
    is_needed = used_alongside(estimate.target) | is_pacer(estimate.observation)
    return is_needed & (shares > _MOST_MISSING + 1e-9)


def with_unrecorded(calibrated: CalibratedEstimate, readings: Readings) -> Readings:
    """With what the gaps add to each squared error: how far the estimate would move, had they been recorded."""
    estimate = calibrated.estimate
    observation = estimate.observation
    has_gaps = np.isnan(readings.values[:, observation.paid :]).any(axis=1)
    if not calibrated.gauges or not has_gaps.any():
        return readings
    completions = Completions(calibrated.gauges, observation.grid)
    units = np.flatnonzero(has_gaps & ~too_little(estimate, readings).any(axis=1))
    unrecorded = np.zeros(len(readings.values))
    step = max(_MOST_ENTRIES // (DRAWS * readings.values.shape[1]), 1)
    for some in (units[first : first + step] for first in range(0, len(units), step)):
        own = Readings(readings.values[some], readings.plain[some], readings.covariates[some])
        unrecorded[some] = _added(calibrated, own, completions)
    return replace(readings, unrecorded=unrecorded)


def _added(calibrated: CalibratedEstimate, own: Readings, completions: Completions) -> Floats:
    estimate = calibrated.estimate
    observation = estimate.observation
    paid = observation.paid
    count = len(own.values)
    whole = own.take(np.repeat(np.arange(count), DRAWS))
    whole.values[:, paid:] = np.vstack([completions.of(row) for row in own.values[:, paid:]])
    drawn = _figures(estimate, whole).reshape(count, -1)
    centres = _figures(estimate, own)[:, None]
    # A paced protocol would have asked for further readings in the gaps.
    lost, counted = (
        estimate.predictor.lost_variance(replace(one, due=observation.due(one.values)))
        for one in (whole.take(np.arange(0, count * DRAWS, _THINNING)), own)
    )
    lost = lost.reshape(count, -1)
    moves: Floats = drawn - centres
    if calibrated.intervals.scale == "log":  # the interval takes a variance as relative to the estimate
        drawn, centres = map(calibrated.intervals.sizes, (drawn, centres))
        moves = np.log(drawn / centres) * centres
        lost = lost * (centres / drawn[:, ::_THINNING]) ** 2
    # This takes the place of what a joint law has already counted for the gaps.
    return np.mean(moves**2, axis=1) + lost.mean(axis=1) - counted


def _figures(estimate: Estimate, readings: Readings) -> Floats:
    """The estimates, on the scale of the predictor's variances."""
    modelled = estimate.modelled(readings)
    if estimate.target.is_binary:
        return modelled
    if estimate.recalibration.on_plain:
        plain = plain_estimate(estimate.target.figure, estimate.observation, readings.values)
        readings = replace(readings, plain=plain)
    return estimate.recalibrated(modelled, readings)
