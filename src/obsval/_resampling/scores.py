"""Held-out R² and its differences, with intervals for the procedure's expected value on new groups."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy  # its submodules load on first use, which keeps predict quick to start

from obsval._model import Floats, Indices, Mask
from obsval._resampling.agreement import (
    DecisionScores,
    HeldOut,
    Rate,
    limits_of_agreement,
    weighted_mean,
    within_subject_r2,
)
from obsval._resampling.decisions import decision_scores

_UPPER = 0.975
# Folds share their training units, so their errors move together and a jackknife of the errors falls
# short, by a share that shrinks as 1/groups. Splits share them too, so the spread between splits is a
# part of what refitting adds. These allowances come from simulation; the benchmark checks them on other cases.
_SHARED_BY_R2 = 6.0
_SHARED_BY_DIFFERENCE = 2.0
_REFITTING = 0.25
_SHARED_IF_ERRATIC = 20.0
_REFITTING_IF_ERRATIC = 4.0


@dataclass(frozen=True)
class Statistic:
    value: float
    error: float  # standard error
    freedom: float

    @property
    def margin(self) -> float:
        return float(scipy.special.stdtrit(self.freedom, _UPPER) * self.error)

    @property
    def interval(self) -> tuple[float, float]:
        return self.value - self.margin, self.value + self.margin

    @property
    def p_value(self) -> float:
        if not self.error > 0:
            return 1.0
        return float(2 * scipy.special.stdtr(self.freedom, -abs(self.value) / self.error))


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores held-out predictions of shape (repeats, m), one row per split of the same units."""

    targets: Floats
    weights: Floats
    groups: Indices
    subjects: Indices
    is_erratic: bool = False  # the predictor is tuned by small inner folds, and jumps between fits
    is_frozen: bool = False  # one predictor that saw none of these units, so nothing is refitted
    tolerance: Floats | float | None = None  # in the target's units, for all units or for each
    cutoff: float | None = None
    certainty: float | None = None  # where the targets are yes or no, and the predictions their probabilities
    splits: int | None = None  # where there are more rows, a split has one for each start of the protocol
    also_by: Indices | None = None  # a second grouping, across the first, within which units are alike too

    def _losses(self, predictions: Floats) -> Floats:
        """Each unit's part of 1 − R², shape (splits, m)."""
        squared = (np.atleast_2d(predictions) - self.targets) ** 2
        return (
            self.weights
            * squared.reshape(self.splits or len(squared), -1, len(self.targets)).mean(axis=1)
            / self._spread.sum()
        )

    @cached_property
    def _spread(self) -> Floats:
        if not np.ptp(self.targets):  # an event that always happens: "R²" is then the share that is seen
            return self.weights
        return self.weights * (self.targets - np.average(self.targets, weights=self.weights)) ** 2

    def r2(self, predictions: Floats) -> tuple[float, float, float]:
        """The pooled R² and its 95% interval, which is symmetric in log(1 − R²)."""
        unexplained = self._ratio(self._losses(predictions), _SHARED_BY_R2)
        if not unexplained.value > 0:
            return 1.0, 1.0, 1.0
        factor = np.exp(min(unexplained.margin / unexplained.value, 20))
        return (
            1 - unexplained.value,
            float(1 - unexplained.value * factor),
            float(1 - unexplained.value / factor),
        )

    def held_out(self, estimates: Floats, calls: Floats | None = None) -> HeldOut:
        """`calls` are what the cut-off is applied to, where that is not the estimates."""
        targets = self.targets
        weights = self.weights
        tolerance = self.tolerance
        cutoff = self.cutoff
        errors = estimates - targets
        centred = targets - np.average(targets, weights=weights)
        relative = errors / targets if targets.min() > 0 else None
        positives = negatives = None
        if cutoff is not None:
            called = (estimates if calls is None else calls) > cutoff
            positives = self.rate(called, targets > cutoff)
            negatives = self.rate(~called, targets <= cutoff)
        r2, low, high = self.r2(estimates)
        return HeldOut(
            r2=r2,
            low=low,
            high=high,
            rmse=float(np.sqrt(weighted_mean(errors**2, weights))),
            bias=weighted_mean(errors, weights),
            limits_of_agreement=limits_of_agreement(errors, weights),
            within_subject_r2=within_subject_r2(estimates, targets, weights, self.subjects),
            within_tolerance=None
            if tolerance is None
            else weighted_mean(np.abs(errors) <= tolerance, weights),
            sensitivity=None if positives is None else positives.share,
            specificity=None if negatives is None else negatives.share,
            slope=weighted_mean(estimates * centred, weights) / weighted_mean(centred**2, weights),
            relative_bias=None if relative is None else weighted_mean(relative, weights),
            relative_rmse=None if relative is None else float(np.sqrt(weighted_mean(relative**2, weights))),
            relative_limits=None if relative is None else limits_of_agreement(relative, weights),
            positives=positives,
            negatives=negatives,
            estimates=estimates,
            decision=self.decision(estimates),
        )

    def decision(self, chances: Floats) -> DecisionScores | None:
        if self.certainty is None:
            return None
        return decision_scores(chances, self.targets, self.weights, self.certainty, self.rate)

    def of(self, units: Indices) -> "Scorer":
        """For the R² of some of the units."""

        def renumbered(groups: Indices) -> Indices:
            return np.unique(groups[units], return_inverse=True)[1]

        also_by = None if self.also_by is None else renumbered(self.also_by)
        return replace(
            self,
            targets=self.targets[units],
            weights=self.weights[units],
            groups=renumbered(self.groups),
            also_by=also_by,
        )

    def calls(self, estimates: Floats, plain: Floats) -> Floats | None:
        """The plain estimates, where fitted ones would be above the cut-off whatever the readings showed.

        A fitted estimate is shrunk toward the mean, so with a cut-off of 0 it would "detect" every unit.
        """
        if self.cutoff is None or not (self.cutoff <= self.targets.min() or (estimates > self.cutoff).all()):
            return None
        return np.nan_to_num(plain, nan=-np.inf)

    def rate(self, called: Mask, among: Mask) -> Rate | None:
        """The share of the units in `among` that were called (rows, m); None with no such unit.

        `among` may differ between the rows, and the counts are then averages over them.
        """
        if not among.any():
            return None
        called, among = np.broadcast_arrays(called, among)
        used = among.any(axis=0)
        presence = among[:, used].mean(axis=0)
        hits = (called & among)[:, used].mean(axis=0) / presence
        weights = self.weights[used] * presence
        groups = self.groups[used]
        share = float(np.average(hits, weights=weights))
        error = mean_error(hits, weights, groups)
        # As many independent units as would give this error: no more than there are, and no fewer than the groups.
        units = float(presence.sum())
        count = min(len(np.unique(groups)), units)
        size = float(np.clip(share * (1 - share) / error**2, count, units)) if error > 1e-12 else count
        found = Rate.of(hits * presence, min(share, 1.0), size)
        return replace(found, units=max(round(units), math.ceil(found.found - 1e-9), 1))

    def difference(self, first: Floats, second: Floats) -> Statistic:
        """The R² of the first predictions less that of the second, paired by group."""
        return self._ratio(self._losses(second) - self._losses(first), _SHARED_BY_DIFFERENCE)

    def relative_difference(self, first: Floats, second: Floats) -> Statistic:
        """The log of the second predictions' mean squared relative error over the first's, for targets above 0.

        As a ratio, it shows a lead even where the errors of the worse predictions are themselves very uncertain.
        """
        own, other = (self._losses(one) / self.targets**2 + 1e-300 for one in (first, second))
        own_total, other_total = (float(one.sum(axis=1).mean()) for one in (own, other))
        spread = self._ratio(other / other_total - own / own_total, _SHARED_BY_R2)
        return replace(spread, value=math.log(other_total) - math.log(own_total))

    def _ratio(self, losses: Floats, shared: float) -> Statistic:
        one = self._grouped_ratio(losses, shared, self.groups)
        if self.also_by is None:
            return one
        other = self._grouped_ratio(losses, shared, self.also_by)
        variances = np.array([one.error, other.error]) ** 2
        freedom = variances.sum() ** 2 / max(variances**2 @ [1 / one.freedom, 1 / other.freedom], 1e-300)
        return Statistic(one.value, float(np.sqrt(variances.sum())), max(float(freedom), 1.0))

    def _grouped_ratio(self, losses: Floats, shared: float, groups: Indices) -> Statistic:
        """The mean over repeats of the summed losses, which are already divided by the total spread.

        The error has two parts: the groups that were drawn (a jackknife of each split's ratio, never of
        their smoother average), and the refitting, which shows between the splits.
        """
        losses = np.array([np.bincount(groups, row) for row in losses])
        repeats, count = losses.shape
        share = np.bincount(groups, self._spread) / self._spread.sum()
        totals = losses.sum(axis=1, keepdims=True)
        influence = (losses - totals * share) / np.maximum(1 - share, 1 / count)
        squares = ((influence - influence.mean(axis=1, keepdims=True)) ** 2).mean(axis=0)
        shared += _SHARED_IF_ERRATIC * self.is_erratic
        variance = squares.sum() * (count - 1) / count * (1 if self.is_frozen else 1 + shared / count)
        if repeats > 1:
            variance += (_REFITTING_IF_ERRATIC if self.is_erratic else _REFITTING) * np.var(totals, ddof=1)
        # Satterthwaite: a variance that rests on a few extreme groups is itself uncertain.
        freedom = 2 * squares.sum() ** 2 / max(count * squares.var(), 1e-300)
        return Statistic(
            float(totals.mean()), float(np.sqrt(variance)), float(np.clip(freedom, 3, count - 1))
        )


def mean_error(values: Floats, weights: Floats, groups: Indices) -> float:
    """The standard error of the weighted mean of the values that are not NaN, where groups are independent."""
    seen = ~np.isnan(values)
    count = len(np.unique(groups[seen]))
    if count < 2:
        return 0.0
    shares = weights[seen] / weights[seen].sum()
    sums = np.bincount(groups[seen], shares * (values[seen] - shares @ values[seen]))
    return float(np.sqrt(sums @ sums * count / (count - 1)))


def mean_statistic(values: Floats, weights: Floats, groups: Indices) -> Statistic:
    """That mean itself, with its standard error and one degree of freedom less than it has groups."""
    seen = ~np.isnan(values)
    mean = float(np.average(values[seen], weights=weights[seen]))
    freedom = max(len(np.unique(groups[seen])) - 1, 1)
    return Statistic(mean, mean_error(values, weights, groups), freedom)


def holm(p_values: list[float], level: float = 0.05) -> list[bool]:
    """Which differences are real, with the chance of any false one held to `level`."""
    real = [False] * len(p_values)
    for rank, index in enumerate(np.argsort(p_values)):
        if p_values[index] > level / (len(p_values) - rank):
            break
        real[index] = True
    return real
