"""Turn a protocol's readings into an estimate of the target, whichever of them were taken."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from obsval._calibration.sample import design_matrix
from obsval._calibration.warp import Scale, Warp, WarpedMarginals, on_scale
from obsval._model import Affine, Floats, Indices, Marginals, Mask, Target, Thresholds, TimeAverage, whitener

if TYPE_CHECKING:
    from obsval._calibration.simulating import Curves, Examples

ROUNDING = 1e-10  # a variance below this share of another is none


@dataclass(frozen=True, eq=False)
class Member:
    """A Gaussian model, on one scale, of d readings and k hidden values.

    With `weights` the hidden values are the signal at each time, and the estimate is the Bayes
    predictor Σ ω_j E[g(X_j) | readings]. Without, the one hidden value is the estimate.
    """

    scale: Scale
    reading_slopes: Floats  # (1 + q, d)
    reading_covariance: Floats  # (d, d)
    cross: Floats  # (d, k)
    slopes: Floats  # (1 + q, k)
    variances: Floats  # (k,)
    weights: Floats | None = None

    def predict(self, target: Target, readings: Floats, design: Floats) -> Floats:
        estimates, expected = np.empty(len(readings)), self._expectation(target.g)
        for units, taken in patterns(readings):
            means, white, _ = self.conditioned(target.g, readings[units], design[units], taken)
            left = self.variances - ((white.T @ self.cross[taken]) ** 2).sum(axis=0)
            estimates[units] = expected(means, np.where(left > ROUNDING * self.variances, left, 0.0))
        return estimates

    @property
    def spread(self) -> float:
        """About one standard deviation of the hidden values, in the signal's own units."""
        ends = self.slopes[0].mean() + np.sqrt(self.variances.max()) * np.array([-1.0, 1.0])
        return float(np.ptp(self.scale.inverse(ends) if isinstance(self.scale, Warp) else ends) / 2)

    def conditioned(
        self, g: TimeAverage, readings: Floats, design: Floats, taken: Mask
    ) -> tuple[Floats, Floats, Floats]:
        """The hidden values' means (m, k) given the readings that were taken, their whitener, and those whitened."""
        white = self._whitener(taken)
        scores = (on_scale(self.scale, g, readings) - design @ self.reading_slopes)[:, taken] @ white
        return design @ self.slopes + scores @ (white.T @ self.cross[taken]), white, scores

    def _whitener(self, taken: Mask) -> Floats:
        return whitener(self.reading_covariance[np.ix_(taken, taken)])

    def _expectation(self, target: TimeAverage) -> Callable[[Floats, Floats], Floats]:
        if self.weights is None:
            return lambda means, _: means[:, 0]
        # One common scale for all times, so that g is expanded once.
        profile, ones = self.slopes[0], np.ones(len(self.weights))
        centre, spread = profile.mean(), float(np.sqrt(self.variances.max()) + np.ptp(profile) / 4) or 1.0
        marginals: Marginals = Affine(centre * ones, spread * ones)
        if isinstance(self.scale, Warp):
            reach = np.ptp(self.scale.inverse(centre + spread * np.array([-1.0, 1.0]))) / 2
            marginals = WarpedMarginals(self.scale, Affine(centre * ones, spread * ones), reach * ones)
        if isinstance(target, Thresholds):
            target = target.firm(self.spread)
        latent = target.latent(self.weights, marginals)
        return lambda means, variances: latent.expected((means - centre) / spread, variances / spread**2)

    def explained(self, taken: Mask) -> float:
        """The variance that these readings explain of the hidden values' weighted mean."""
        cross = self.cross[:, 0] if self.weights is None else self.cross @ self.weights
        return float(np.sum((cross[taken] @ self._whitener(taken)) ** 2))


@dataclass(frozen=True, eq=False)
class Predictor:
    """offset + Σ shares · the members' estimates, kept within 0 to 1 where the target is a share."""

    target: Target
    members: tuple["Member | Curves | Examples", ...]
    shares: Floats
    offset: float
    is_share: bool
    usual_covariates: Floats
    explained: float  # the variance of the estimates that the readings bring
    specialists: tuple["Specialist", ...] = ()

    def member_estimates(self, readings: Floats, covariates: Floats) -> Floats:
        design = design_matrix(covariates, self.usual_covariates)
        return np.array(
            [self._bounded(member.predict(self.target, readings, design)) for member in self.members]
        )

    def predict(self, readings: Floats, covariates: Floats) -> Floats:
        """Estimates (m,) from readings (m, d) and covariates (m, q), either with NaN where missing."""
        return self.combine(self.member_estimates(readings, covariates), readings, covariates)

    def combine(self, member_estimates: Floats, readings: Floats, covariates: Floats) -> Floats:
        estimates = self._bounded(self.offset + self.shares @ member_estimates)
        for one in self.specialists:
            side = covariates[:, one.column] == one.value
            estimates[side] += one.share * (
                one.predictor.predict(readings[side], covariates[side]) - estimates[side]
            )
        return estimates

    def _bounded(self, estimates: Floats) -> Floats:
        return np.clip(estimates, 0, 1) if self.is_share else estimates

    def lost_variance(self, readings: Floats) -> Floats:
        """What each unit's missed readings add to the variance of its error, shape (m,)."""
        first, lost = self.members[0], np.zeros(len(readings))
        whole = first.explained(np.ones(readings.shape[1], dtype=bool))
        for units, taken in patterns(readings):
            if whole > 0 and not taken.all():
                lost[units] = self.explained * max(1 - first.explained(taken) / whole, 0.0)
        return lost

    def equation(self) -> tuple[float, Floats, Floats] | None:
        """The intercept and the slopes on the readings and on the covariates, if the estimate is linear."""
        member = self.members[0]
        if not isinstance(member, Member) or len(self.members) > 1 or self.specialists:
            return None
        if member.weights is not None or member.scale != "raw":
            return None
        white = whitener(member.reading_covariance)
        on_readings = self.shares[0] * white @ (member.cross[:, 0] @ white)
        intercept, *rest = self.shares[0] * member.slopes[:, 0] - member.reading_slopes @ on_readings
        on_covariates = np.array(rest)
        return (
            float(self.offset + intercept - on_covariates @ self.usual_covariates),
            on_readings,
            on_covariates,
        )


@dataclass(frozen=True, eq=False)
class Specialist:
    """A predictor that gives `share` of the estimate for units whose covariate in `column` has this value."""

    column: int
    value: float
    share: float
    predictor: Predictor


def patterns(readings: Floats) -> Iterator[tuple[Indices, Mask]]:
    """The units that have the same readings, and which those are."""
    taken = ~np.isnan(readings)
    if taken.all():
        yield np.arange(len(readings)), np.ones(readings.shape[1], dtype=bool)
        return
    distinct, which = np.unique(taken, axis=0, return_inverse=True)
    for number, pattern in enumerate(distinct):
        yield np.flatnonzero(which.ravel() == number), pattern
