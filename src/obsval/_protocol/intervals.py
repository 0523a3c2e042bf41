"""A 95% interval for each unit's target, from held-out errors."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal

import numpy as np
import scipy  # its submodules load on first use, which keeps predict quick to start

from obsval._estimation.units import Units, effective_size
from obsval._model import Floats, Indices
from obsval._resampling.agreement import is_skewed

_LEVEL = 0.95
_PRIOR_UNITS = 3.0


@dataclass(frozen=True, eq=False)
class ConformalIntervals:
    """The interval's half-width at some estimates; in between it is interpolated.

    On the `log` scale both are logarithms, so errors are relative. A `binary` target is 0 or 1. Its last width is
    for units that missed a reading, which the pilot's errors do not speak for: only their own probability rules out.
    """

    estimates: Floats
    widths: Floats
    scale: Literal["plain", "log", "binary"] = "plain"

    @classmethod
    def fit(
        cls, estimates: Floats, lost: Floats, truths: Floats, units: Units, is_share: bool
    ) -> "ConformalIntervals":
        """From estimates (rows, m) by predictors that had not seen these units, on the scale that suits the target."""
        if is_share and np.isin(truths, (0, 1)).all():
            shares = np.broadcast_to(units.shares, estimates.shape).ravel()
            level = min(_LEVEL * (1 + 1 / units.size), 1.0)
            width = np.quantile(
                np.abs(estimates - truths).ravel(), level, weights=shares, method="inverted_cdf"
            )
            width = np.clip(width, 0.5, 1 - 1e-9)
            return cls(np.arange(2.0), np.array([width, max(width, _LEVEL)]), "binary")
        scale: Literal["plain", "log"] = "plain"
        if not is_share and is_skewed(truths) and estimates.min() > 0:
            scale = "log"
            lost = lost / estimates**2
            estimates = np.log(estimates)
            truths = np.log(truths)
        own = cls.from_errors(estimates, estimates - truths, lost, units.weights, units.groups)
        if units.dates is None or not units.has_few_dates:
            return replace(own, scale=scale)
        return cls(
            own.estimates, np.maximum(own.widths, _across_dates(estimates - truths, units.dates)), scale
        )

    def interval(
        self, estimates: Floats, lost_variance: Floats, narrowing: Floats | float = 1.0
    ) -> tuple[Floats, Floats]:
        if self.scale == "binary":
            # It reaches to each outcome that cannot be ruled out.
            widths = np.where(lost_variance > 0, self.widths[-1], self.widths[0])
            return np.where(estimates <= widths, 0.0, estimates), np.where(
                1 - estimates <= widths, 1.0, estimates
            )
        if self.scale == "plain":
            margins = narrowing * self.half_widths(estimates, lost_variance)
            return estimates - margins, estimates + margins
        sizes = self.sizes(estimates)
        factors = np.exp(np.minimum(self.half_widths(np.log(sizes), lost_variance / sizes**2), 20))
        sizes = narrowing * sizes
        return estimates - sizes * (1 - 1 / factors), estimates + sizes * (factors - 1)

    def sizes(self, estimates: Floats) -> Floats:
        """What errors on the log scale are in proportion to. Far below the pilot's estimates, they stop shrinking."""
        return np.maximum(estimates, np.exp(self.estimates[0]) / 2)

    @property
    def usual_width(self) -> float:
        """In the target's units."""
        return float(
            np.mean(np.expm1(self.widths) * np.exp(self.estimates) if self.scale == "log" else self.widths)
        )

    @classmethod
    def from_errors(
        cls, estimates: Floats, errors: Floats, lost: Floats, weights: Floats, groups: Indices
    ) -> "ConformalIntervals":
        """A conformal quantile of the errors, each scaled by the usual error at its estimate.

        The first three are (splits, m), from units that the predictor had not seen. `lost` is the
        variance that a unit's missed readings added, which is taken out here.
        """
        shares = np.broadcast_to(weights / weights.sum() / len(errors), errors.shape).ravel()
        squared = shares @ errors.ravel() ** 2
        if not squared > 0:
            return cls(np.zeros(1), np.zeros(1))
        complete = max(float(squared - shares @ lost.ravel()), 0.25 * float(squared))
        sizes = np.abs(errors) * np.sqrt(complete / (complete + lost))
        independent = independent_errors(sizes.mean(axis=0), weights, groups)
        estimates = estimates.ravel()
        sizes = sizes.ravel()
        knots, local = usual_sizes(estimates, sizes, shares, independent)
        scores = sizes / np.interp(estimates, knots, local)
        level = _LEVEL * (1 + 1 / independent)
        factor = np.quantile(scores, min(level, 1.0), weights=shares, method="inverted_cdf")
        if level > 0.99:  # too few errors for the largest to mark the 95% point
            factor = max(
                factor, scipy.special.stdtrit(independent - 1, (1 + _LEVEL) / 2) * np.sqrt(shares @ scores**2)
            )
        return cls(knots, factor * local)

    def half_widths(self, estimates: Floats, lost_variance: Floats) -> Floats:
        own = np.interp(estimates, self.estimates, self.widths)
        # With readings missed, the estimate no longer says that this is one of the easy units.
        own = np.where(lost_variance > 0, np.maximum(own, self.widths.mean()), own)
        return np.sqrt(own**2 + NormalDist().inv_cdf((1 + _LEVEL) / 2) ** 2 * lost_variance)


def usual_sizes(
    estimates: Floats, sizes: Floats, shares: Floats, independent: float
) -> tuple[Floats, Floats]:
    """Some estimates, and the mean size of the errors near each, pulled toward the mean of all."""
    count = int(np.clip(np.sqrt(independent) / 2, 2, 8))
    knots = np.unique(np.quantile(estimates, np.linspace(0.02, 0.98, count)))
    nearness = np.array([np.interp(estimates, knots, row) for row in np.eye(len(knots))])
    prior = _PRIOR_UNITS / independent
    return knots, ((nearness * shares) @ sizes + prior * (shares @ sizes)) / (nearness @ shares + prior)


def _across_dates(errors: Floats, dates: Indices) -> float:
    """The half-width for a unit on a new date, from the variance between dates and within them, by Satterthwaite."""
    dates = np.unique(dates, return_inverse=True)[1]
    counts = np.bincount(dates)
    means = np.array([np.bincount(dates, row) / counts for row in errors])
    between = float(np.mean(means**2))
    within = float(np.mean((errors - means[:, dates]) ** 2))
    freedom = (between + within) ** 2 / max(
        between**2 / (len(counts) - 1) + within**2 / max(len(dates) - len(counts), 1), 1e-300
    )
    return float(scipy.special.stdtrit(max(freedom, 1), (1 + _LEVEL) / 2) * np.sqrt(between + within))


def independent_errors(sizes: Floats, weights: Floats, groups: Indices) -> float:
    """How many independent errors these are worth: all of them, unless their size goes with the group."""
    departures = weights * (sizes - np.average(sizes, weights=weights))
    between = float(np.sum(np.bincount(groups, departures) ** 2))
    units = effective_size(weights)
    return max(
        units * min(float(departures @ departures) / max(between, 1e-300), 1.0),
        min(units, groups.max() + 1),
        2,
    )
