"""The size of a two-arm trial whose endpoint is a protocol's plain estimate."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import nctdtr, ndtri, stdtrit

from obsval._evaluation.basis import Modelled
from obsval._model import Affine, Average, Contrast, Floats, Indices, Mean, Protocol, Target, error_variances
from obsval._notation.protocols import Timeline
from obsval._options.requests import TrialSizeRequest
from obsval._procedure.assumed import simulated_sample
from obsval._procedure.device import Device
from obsval._resampling.scores import mean_error
from obsval._results.trial_size import Arm

if TYPE_CHECKING:
    from obsval._evaluation.study import Study

_SIMULATED_ENTRIES = 4_000_000
_MOST_SUBJECTS = 10**9


class Endpoint(NamedTuple):
    variance: float
    slope: float  # the difference in the plain estimate that a true difference of 1 brings
    margin: float = 0.0  # the 95% margin of log(variance / slope²)


def endpoint_on_pilot(study: "Study", protocol: Protocol) -> Endpoint | None:
    aim = study.first
    taken, sample = aim.task.take(aim.sample, protocol.actions), aim.sample
    # The size is for a protocol that is followed, so units that lack a reading count only if they are the most.
    missed = np.isnan(taken.readings[:, : len(aim.task.device.grid.numbers(protocol.actions, paid=True))])
    whole = missed.sum(axis=1) == 0
    used = np.flatnonzero(~np.isnan(taken.plain) & (whole | (whole.mean() < 0.5)))
    if len(used) < len(whole) / 2 or missed.mean() > 0.5:
        return None
    is_own = study.pilot.cohort.outcome is None
    return _endpoint(
        aim.target,
        taken.plain[used],
        sample.targets[used],
        sample.weights[used],
        [sample.groups[used], study.independence.subjects[used]],
        is_own,
    )


def endpoint_on_model(basis: Modelled, protocol: Protocol) -> Endpoint | None:
    model, target, actions = basis.model, basis.targets[0], protocol.actions
    device, count = Device(target, 0.0, basis.options.seed), len(actions)
    if isinstance(target, Average) and isinstance(target.g, Mean) and isinstance(model.marginals, Affine):
        weights = device.plain(np.eye(count), np.arange(count), actions)
        loading = weights @ device.grid.rows(actions) * model.marginals.sd
        variance = float(loading @ model.correlation @ loading + weights**2 @ error_variances(actions))
        return Endpoint(variance, 1.0) if variance > 0 else None
    sample = simulated_sample(
        model, target, basis.options.seed, int(np.clip(_SIMULATED_ENTRIES // len(model.times), 2000, 100_000))
    )
    plain = device.plain(device.read(sample, actions), sample.ids, actions)
    used = ~np.isnan(plain)
    return (
        _endpoint(
            target, plain[used], sample.targets[used], sample.weights[used], [sample.groups[used]], True
        )
        if used.mean() > 0.5
        else None
    )


def _endpoint(
    target: Target, plain: Floats, truth: Floats, weights: Floats, groupings: list[Indices], is_own: bool
) -> Endpoint | None:
    shares = weights / weights.sum()
    own, true = plain - shares @ plain, truth - shares @ truth
    variance, shared, spread = (float(shares @ one) for one in (own**2, own * true, true**2))
    if not (variance > 1e-18 * spread > 0):
        return None
    # A change that is alike at all times moves any average of readings by as much. A peak or a spread shows only in part.
    is_unbiased = is_own and isinstance(target, Average | Contrast)
    if not (is_unbiased or shared > 0):
        return None
    influence = own**2 / variance - (0 if is_unbiased else 2 * (own * true / shared - true**2 / spread))
    # Where dates are the groups, subjects may still be the scarcer evidence.
    margin = max(
        stdtrit(max(len(np.unique(groups)) - 1, 1), 0.975) * mean_error(influence, weights, groups)
        for groups in groupings
    )
    return Endpoint(
        variance / (1 - float(shares @ shares)), 1.0 if is_unbiased else shared / spread, float(margin)
    )


def arm(
    protocol: Protocol, timeline: Timeline, endpoint: Endpoint | None, effect: float, asked: TrialSizeRequest
) -> Arm:
    labels = tuple(map(timeline.label, protocol.actions))
    if endpoint is None:
        return Arm(protocol.name, labels)
    ratio, factor = endpoint.variance / (effect * endpoint.slope) ** 2, math.exp(min(endpoint.margin, 20))
    size, low, high = (
        subjects_per_arm(ratio * by, asked.power, asked.alpha) for by in (1, 1 / factor, factor)
    )
    cost = 2 * size * (asked.subject_cost + protocol.cost)
    return Arm(
        protocol.name, labels, math.sqrt(endpoint.variance), effect * endpoint.slope, size, low, high, cost
    )


def subjects_per_arm(ratio: float, power: float, alpha: float) -> int:
    """The fewest with which Student's two-sided test has this power, where `ratio` is variance / difference²."""
    size = max(
        2, math.floor(min(2 * float(ndtri(1 - alpha / 2) + ndtri(power)) ** 2 * ratio, _MOST_SUBJECTS))
    )
    # The normal approximation falls short by a few at most.
    while (
        size < _MOST_SUBJECTS
        and 1 - nctdtr(2 * size - 2, math.sqrt(size / 2 / ratio), stdtrit(2 * size - 2, 1 - alpha / 2))
        < power
    ):
        size += 1
    return size
