"""The size of a two-arm trial whose endpoint is a protocol's plain estimate."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import nctdtr, ndtri, stdtrit

from obsval._estimation.units import regress
from obsval._model import Action, Floats, Mask, Observation, Target, error_variances, plain_estimate
from obsval._resampling.scores import mean_error
from obsval._sources.model import Model
from obsval._validation.trials.effects import ControlArm, Treated

_MOST_SUBJECTS = 10**9


class Endpoint(NamedTuple):
    """The plain estimate in a trial. Variances are averaged over the two arms."""

    variance: float
    adjusted_variance: float  # what the baseline covariates leave of it
    difference: float  # between the arms, counted in the direction of the effect
    slope: float  # of the estimate on the true target, between the control arm's units
    margin: float = 0.0  # the 95% margin of log(adjusted_variance / difference²)


class _Arm(NamedTuple):
    """Arrays of shape (parts, m): the units' shares, true targets, and their estimates' moments over the noise."""

    shares: Floats
    truths: Floats
    means: Floats
    variances: Floats

    def average(self, values: Floats) -> float:
        return float(np.sum(self.shares * values))

    def centred(self, values: Floats) -> Floats:
        return values - self.average(values)

    def variance(self, residuals: Floats) -> float:
        return self.average(residuals**2 + self.variances)

    def influence(self, values: Floats, sampled: Floats) -> Floats:
        """Each unit's influence on the average of the values, where units were sampled with these shares."""
        return np.sum(self.shares * self.centred(values), axis=0) / sampled


def endpoint(
    control: ControlArm, treated: Treated, actions: Sequence[Action], effect: float
) -> Endpoint | None:
    """None where the plain estimate does not move with the effect, or most units lack it."""
    parts = [(control.units, control.shares), *treated.parts]
    estimates = np.array([units.estimates(actions) for units, _ in parts])
    used = _followers(control.units.missed(actions), estimates)
    if used is None:
        return None
    columns = (
        np.array([shares[used] for _, shares in parts]),
        np.array([units.truths[used] for units, _ in parts]),
        estimates[..., used].mean(axis=1),
        estimates[..., used].var(axis=1),
    )
    before, after = (
        _Arm(columns[0][rows] / columns[0][rows].sum(), *(one[rows] for one in columns[1:]))
        for rows in (slice(1), slice(1, None))
    )
    shown = after.average(after.means) - before.average(before.means)
    difference = shown * treated.extension * math.copysign(1, effect)
    if not difference > 1e-9 * abs(effect):
        return None
    if math.isclose(difference, abs(effect)):
        difference = abs(effect)  # without the rounding error

    def pooled(residuals: Sequence[Floats]) -> float:
        first = before.variance(residuals[0])
        second = after.variance(residuals[1])
        # A variance that grows with the effect goes on growing. One that shrinks is not trusted to go on.
        return (first + max(second, first + treated.extension * (second - first))) / 2

    sampled = before.shares[0]
    design = control.design[used]
    centred = [arm.centred(arm.means) for arm in (before, after)]
    residuals = _adjusted((before, after), design)
    variance = pooled(centred)
    adjusted = pooled(residuals)
    if not variance > 1e-18 * effect**2:
        return None  # a reading that is the same in every unit, as one before a dose, says nothing of any
    truths = before.centred(before.truths)
    slope = before.average(centred[0] * truths) / (before.average(truths**2) or math.inf)
    if not control.groupings:
        return Endpoint(variance, adjusted, difference, slope)

    # The change was itself fitted to these units' true targets, which takes out the luck that the two share.
    on_shown = after.influence(after.means, sampled) - before.influence(before.means, sampled)
    on_truth = after.influence(after.truths, sampled) - before.influence(before.truths, sampled)
    on_variance = sum(
        arm.influence(own**2 + arm.variances, sampled)
        for arm, own in zip((before, after), residuals, strict=True)
    )
    influence = on_variance / (2 * adjusted or math.inf) - 2 * (
        on_shown / shown - on_truth * treated.extension / effect
    )
    counts = [len(np.unique(groups[used])) for groups in control.groupings]
    # Where dates are the groups, subjects may still be the scarcer evidence.
    margin = max(
        stdtrit(max(count - 1, 1), 0.975) * mean_error(influence, sampled, groups[used])
        for count, groups in zip(counts, control.groupings, strict=True)
    )
    # The fitted mean and slopes take up some of the pilot's own spread.
    for_mean = 1 / (1 - float(sampled @ sampled))
    freedom = max(*counts, 2) - 1
    for_slopes = freedom / max(freedom - (design.shape[1] - 1), 1)
    return Endpoint(variance * for_mean, adjusted * for_mean * for_slopes, difference, slope, float(margin))


def _followers(missed: Mask, estimates: Floats) -> Mask | None:
    """The size is for a protocol that is followed, so units that lack a reading count only if they are the most."""
    whole = ~missed.any(axis=1)
    used = ~np.isnan(estimates).any(axis=(0, 1)) & (whole | (whole.mean() < 0.5))
    return used if used.mean() >= 0.5 and missed.mean() <= 0.5 else None


def _adjusted(arms: Sequence[_Arm], design: Floats) -> list[Floats]:
    """Each arm's residuals in an analysis of covariance: a mean for each arm, and slopes that they share."""
    is_treated = np.concatenate([np.full(arm.means.size, number) for number, arm in enumerate(arms)])
    regressors = np.column_stack([np.tile(design, (len(is_treated) // len(design), 1)), is_treated])
    means = np.concatenate([arm.means for arm in arms])
    shares = np.concatenate([arm.shares for arm in arms])
    fitted = regressors @ regress(regressors, means.reshape(-1, 1), shares.ravel())
    return np.split(means - fitted.reshape(means.shape), [len(arms[0].means)])


def shifted_mean(model: Model, target: Target, actions: Sequence[Action], effect: float) -> Endpoint | None:
    """The closed form for the mean of a Gaussian model, which every average of readings follows in full."""
    observation = Observation(model.timeline.grid, tuple(actions))
    weights = plain_estimate(target, observation, np.eye(len(actions)))
    if np.isnan(weights).any():
        return None
    loading = weights @ observation.rows * model.marginals.sd
    true = target.scope.weights * model.marginals.sd
    variance = float(loading @ model.correlation @ loading + weights**2 @ error_variances(actions))
    slope = float(loading @ model.correlation @ true / (true @ model.correlation @ true))
    return Endpoint(variance, variance, abs(effect), slope) if variance > 0 else None


def subjects_per_arm(ratio: float, power: float, alpha: float, covariates: int = 0) -> int:
    """The fewest with which Student's two-sided test has this power, where `ratio` is variance / difference².

    Each covariate costs a degree of freedom, and its chance imbalance raises the variance of the difference.
    """
    normal = 2 * float(ndtri(1 - alpha / 2) + ndtri(power)) ** 2 * ratio
    size = max(2 + math.ceil(covariates / 2), math.floor(min(normal, _MOST_SUBJECTS)))
    # The normal approximation falls short by a few at most.
    while size < _MOST_SUBJECTS and ratio > 1e-6:
        freedom = 2 * size - 2 - covariates
        variance = 2 * ratio / size * (1 + covariates / (freedom - 1))
        if not 1 - nctdtr(freedom, 1 / math.sqrt(variance), stdtrit(freedom, 1 - alpha / 2)) < power:
            break
        size += 1
    return size
