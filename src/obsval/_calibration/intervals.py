"""A 95% interval for each unit's target, from held-out errors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from obsval._calibration.sample import effective_size
from obsval._model import Floats, Indices

_LEVEL = 0.95
_PRIOR_UNITS = 3.0


@dataclass(frozen=True, eq=False)
class Margins:
    """The interval's half-width at some estimates; in between it is interpolated."""

    estimates: Floats
    widths: Floats

    @classmethod
    def from_errors(
        cls, estimates: Floats, errors: Floats, lost: Floats, weights: Floats, groups: Indices
    ) -> "Margins":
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
        independent = _independent_errors(sizes.mean(axis=0), weights, groups)
        estimates, sizes = estimates.ravel(), sizes.ravel()
        knots = np.unique(
            np.quantile(estimates, np.linspace(0.02, 0.98, int(np.clip(np.sqrt(independent) / 2, 2, 8))))
        )
        nearness = np.array([np.interp(estimates, knots, row) for row in np.eye(len(knots))])
        prior = _PRIOR_UNITS / independent
        local = ((nearness * shares) @ sizes + prior * (shares @ sizes)) / (nearness @ shares + prior)
        scores = sizes / (local @ nearness)
        level = _LEVEL * (1 + 1 / independent)
        factor = np.quantile(scores, min(level, 1.0), weights=shares, method="inverted_cdf")
        if level > 0.99:  # too few errors for the largest to mark the 95% point
            factor = max(factor, stdtrit(independent - 1, (1 + _LEVEL) / 2) * np.sqrt(shares @ scores**2))
        return cls(knots, factor * local)

    def half_widths(self, estimates: Floats, lost_variance: Floats) -> Floats:
        own = np.interp(estimates, self.estimates, self.widths)
        # With readings missed, the estimate no longer says that this is one of the easy units.
        own = np.where(lost_variance > 0, np.maximum(own, self.widths.mean()), own)
        return np.sqrt(own**2 + ndtri((1 + _LEVEL) / 2) ** 2 * lost_variance)


def _independent_errors(sizes: Floats, weights: Floats, groups: Indices) -> float:
    """How many independent errors these are worth: all of them, unless their size goes with the group."""
    departures = weights * (sizes - np.average(sizes, weights=weights))
    between = float(np.sum(np.bincount(groups, departures) ** 2))
    units = effective_size(weights)
    return max(
        units * min(float(departures @ departures) / max(between, 1e-300), 1.0),
        min(units, groups.max() + 1),
        2,
    )
