"""A trial's endpoint over a horizon beyond the pilot."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from obsval._estimation.day_fit import DaySample, seen_mean
from obsval._model import Action, Floats, row_means
from obsval._validation.horizon.errors import band
from obsval._validation.horizon.study import HorizonStudy
from obsval._validation.trials.effects import ControlArm, Part, Treated
from obsval._validation.trials.power import Endpoint
from obsval._validation.trials.units import RecordedUnits


def control_arm(study: HorizonStudy) -> ControlArm:
    """The pilot's own short records, on which a treatment can be tried."""
    units = RecordedUnits(study.targets[0], study.short.pilot, 0.0)
    if np.isnan(units.truths).any():
        units = replace(units, pilot=units.pilot.without(np.where(np.isnan(units.truths), "no target", "")))
    ones = np.ones((len(units.truths), 1))
    return ControlArm(units, ones[:, 0] / len(ones), ones)


def horizon_endpoint(
    study: HorizonStudy, control: ControlArm, treated: Treated, actions: Sequence[Action], effect: float
) -> Endpoint | None:
    """The control arm's variance is the law's. The pilot's days show how much of the effect the protocol's times of
    day see, and by what factor the treatment changes the variance of so many days' mean.
    """
    owner = study.owners[0]
    weights = owner.plain_weights(actions)
    if weights is None:
        return None
    accuracy = owner.accuracy([actions], [weights], owner.law)
    read = (weights @ owner.rows(actions)).reshape(owner.law.days, -1)
    days = 1 / float(np.sum(read.sum(axis=1) ** 2))
    before = _HorizonArm(study, [Part(control.units, control.shares)], read.sum(axis=0), days)
    after = _HorizonArm(study, treated.parts, read.sum(axis=0), days)
    moved = after.true_mean - before.true_mean
    seen = (after.mean - before.mean) / moved if moved else 0.0
    variance = band(accuracy.variance[0])
    if not (seen > 1e-9 and variance.low > 0 and before.variance > 0):
        return None
    growth = after.variance / before.variance
    # A variance that grows with the effect goes on growing. One that shrinks is not trusted to go on.
    pooled = float(variance.best) * (1 + max(growth, 1 + treated.extension * (growth - 1))) / 2
    influence = (
        after.influence - before.influence - seen * (after.true_influence - before.true_influence)
    ) / moved
    subjects = np.unique(before.subjects, return_inverse=True)[1]
    of_seen = stdtrit(max(subjects.max(), 1), 0.975) * np.linalg.norm(np.bincount(subjects, influence)) / seen
    margin = math.hypot(
        math.log(max(variance.high / variance.best, variance.best / variance.low)), 2 * of_seen
    )
    covariance = (accuracy.variance + accuracy.target_variance - accuracy.error_variance)[0, 0] / 2
    difference = abs(effect) * (1.0 if math.isclose(seen, 1) else seen)
    return Endpoint(pooled, pooled, difference, float(covariance / owner.variance), margin)


class _HorizonArm:
    """The pilot's units under one treatment, read at the times of day in `pattern` (S,) on so many `days`."""

    def __init__(self, study: HorizonStudy, parts: Sequence[Part], pattern: Floats, days: float) -> None:
        owner = study.owners[0]
        means = []
        truths = []
        scatters = []
        for part in parts:
            assert isinstance(part.units, RecordedUnits)
            self.subjects = part.units.pilot.cohort.subjects
            values = replace(study.short, pilot=part.units.pilot).by_day(owner.target)
            sample: DaySample = replace(owner.fit.sample, values=values, mix=pattern)
            counts = np.sum(~np.isnan(sample.daily), axis=1)
            own = row_means(sample.unit_profiles, pattern[None], 0.0)[:, 0]
            within = np.nan_to_num(seen_mean((sample.daily - own[:, None]) ** 2, axis=1))
            within *= counts / np.maximum(counts - 1, 1)
            means.append(own)
            truths.append(row_means(sample.unit_profiles, owner.fit.sample.mix[None], 0.0)[:, 0])
            # A unit's own mean already holds the luck of its own days.
            scatters.append(within * np.maximum(1 / days - 1 / np.maximum(counts, 1), 0))
        shares = np.array([part.shares for part in parts]) * ~np.isnan(np.add(means, truths))
        shares /= shares.sum()
        estimates = np.nan_to_num(means)
        targets = np.nan_to_num(truths)
        self.mean = float(np.sum(shares * estimates))
        self.true_mean = float(np.sum(shares * targets))
        self.variance = float(np.sum(shares * ((estimates - self.mean) ** 2 + scatters)))
        self.influence = np.sum(shares * (estimates - self.mean), axis=0)
        self.true_influence = np.sum(shares * (targets - self.true_mean), axis=0)
