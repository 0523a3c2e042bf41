"""Held-out R² and its differences, with intervals for the procedure's expected value on new groups."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import stdtr, stdtrit

from obsval._model import Floats, Indices
from obsval._options.analysis import AgreementOptions
from obsval._resampling.agreement import (
    HeldOut,
    hit_rate,
    limits_of_agreement,
    weighted_mean,
    within_subject_r2,
)

_UPPER = 0.975
# Folds share their training units, so their errors move together and a jackknife of the errors falls
# short, by a share that shrinks as 1/groups. Splits share them too, so the spread between splits is a
# part of what refitting adds. These allowances come from simulation; the benchmark checks them on other cases.
_SHARED_BY_R2, _SHARED_BY_DIFFERENCE, _REFITTING = 6.0, 2.0, 0.25
_SHARED_IF_ERRATIC, _REFITTING_IF_ERRATIC = 20.0, 4.0


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float  # standard error
    freedom: float

    @property
    def margin(self) -> float:
        return float(stdtrit(self.freedom, _UPPER) * self.error)

    @property
    def p_value(self) -> float:
        if not self.error > 0:
            return 1.0
        return float(2 * stdtr(self.freedom, -abs(self.value) / self.error))


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores held-out predictions of shape (repeats, m), one row per split of the same units."""

    targets: Floats
    weights: Floats
    groups: Indices
    subjects: Indices
    options: AgreementOptions = field(default_factory=AgreementOptions)
    is_erratic: bool = False  # the predictor is tuned by small inner folds, and jumps between fits
    is_frozen: bool = False  # one predictor that saw none of these units, so nothing is refitted

    def _by_group(self, errors: Floats) -> Floats:
        return np.array([np.bincount(self.groups, self.weights * row**2) for row in np.atleast_2d(errors)])

    @cached_property
    def _spread(self) -> Floats:
        return self._by_group(self.targets - np.average(self.targets, weights=self.weights))[0]

    def _losses(self, predictions: Floats) -> Floats:
        """Each group's part of 1 − R², shape (repeats, groups)."""
        return self._by_group(predictions - self.targets) / self._spread.sum()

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

    def held_out(self, estimates: Floats) -> HeldOut:
        targets, weights, tolerance, cutoff = (
            self.targets,
            self.weights,
            self.options.tolerance,
            self.options.cutoff,
        )
        errors = estimates - targets
        return HeldOut(
            *self.r2(estimates),
            rmse=float(np.sqrt(weighted_mean(errors**2, weights))),
            bias=weighted_mean(errors, weights),
            limits_of_agreement=limits_of_agreement(errors, weights),
            within_subject_r2=within_subject_r2(estimates, targets, weights, self.subjects),
            within_tolerance=None
            if tolerance is None
            else weighted_mean(np.abs(errors) <= tolerance, weights),
            sensitivity=None if cutoff is None else hit_rate(estimates > cutoff, targets > cutoff, weights),
            specificity=None if cutoff is None else hit_rate(estimates <= cutoff, targets <= cutoff, weights),
            estimates=estimates,
        )

    def difference(self, first: Floats, second: Floats) -> Estimate:
        """The R² of the first predictions less that of the second, paired by group."""
        return self._ratio(self._losses(second) - self._losses(first), _SHARED_BY_DIFFERENCE)

    def _ratio(self, losses: Floats, shared: float) -> Estimate:
        """The mean over repeats of the summed losses, which are already divided by the total spread.

        The error has two parts: the groups that were drawn (a jackknife of each split's ratio, never of
        their smoother average), and the refitting, which shows between the splits.
        """
        repeats, count = losses.shape
        share = self._spread / self._spread.sum()
        totals = losses.sum(axis=1, keepdims=True)
        influence = (losses - totals * share) / np.maximum(1 - share, 1 / count)
        squares = ((influence - influence.mean(axis=1, keepdims=True)) ** 2).mean(axis=0)
        shared += _SHARED_IF_ERRATIC * self.is_erratic
        variance = squares.sum() * (count - 1) / count * (1 if self.is_frozen else 1 + shared / count)
        if repeats > 1:
            variance += (_REFITTING_IF_ERRATIC if self.is_erratic else _REFITTING) * np.var(totals, ddof=1)
        # Satterthwaite: a variance that rests on a few extreme groups is itself uncertain.
        freedom = 2 * squares.sum() ** 2 / max(count * squares.var(), 1e-300)
        return Estimate(float(totals.mean()), float(np.sqrt(variance)), float(np.clip(freedom, 3, count - 1)))


def mean_error(values: Floats, weights: Floats, groups: Indices) -> float:
    """The standard error of the weighted mean of the values that are not NaN, where groups are independent."""
    seen = ~np.isnan(values)
    count = len(np.unique(groups[seen]))
    if count < 2:
        return 0.0
    shares = weights[seen] / weights[seen].sum()
    sums = np.bincount(groups[seen], shares * (values[seen] - shares @ values[seen]))
    return float(np.sqrt(sums @ sums * count / (count - 1)))


def holm(p_values: list[float], level: float = 0.05) -> list[bool]:
    """Which differences are real, with the chance of any false one held to `level`."""
    real = [False] * len(p_values)
    for rank, index in enumerate(np.argsort(p_values)):
        if p_values[index] > level / (len(p_values) - rank):
            break
        real[index] = True
    return real
