"""A 95% interval for each unit's target, from held-out errors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from obsval._model.arrays import Floats

_LEVEL = 0.95
_PRIOR_UNITS = 3.0


@dataclass(frozen=True, eq=False)
class Margins:
    """The interval's half-width at some estimates; in between it is interpolated."""

    estimates: Floats
    widths: Floats

    @classmethod
    def from_errors(cls, estimates: Floats, errors: Floats, weights: Floats, groups: int) -> "Margins":
        """A conformal quantile of the errors, each scaled by the usual error at its estimate.

        `estimates` and `errors` are (repeats, m), from units that the predictor had not seen.
        """
        shares = np.broadcast_to(weights / weights.sum() / len(errors), errors.shape).ravel()
        estimates, sizes = estimates.ravel(), np.abs(errors).ravel()
        count = int(np.clip(np.sqrt(groups) / 2, 2, 8))
        knots = np.unique(np.quantile(estimates, np.linspace(0.02, 0.98, count)))
        nearness = np.array([np.interp(estimates, knots, row) for row in np.eye(len(knots))])
        prior, usual = _PRIOR_UNITS / groups, shares @ sizes
        if not usual > 0:
            return cls(knots, np.zeros(len(knots)))
        local = ((nearness * shares) @ sizes + prior * usual) / (nearness @ shares + prior)
        scores = sizes / (local @ nearness)
        level = _LEVEL * (1 + 1 / groups)
        factor = np.quantile(scores, min(level, 1.0), weights=shares, method="inverted_cdf")
        if level > 0.99:  # too few groups for their largest error to mark the 95% point
            factor = max(factor, stdtrit(groups - 1, (1 + _LEVEL) / 2) * np.sqrt(shares @ scores**2))
        return cls(knots, factor * local)

    def half_widths(self, estimates: Floats, lost_variance: Floats) -> Floats:
        own = np.interp(estimates, self.estimates, self.widths)
        # With readings missed, the estimate no longer says that this is one of the easy units.
        own = np.where(lost_variance > 0, np.maximum(own, self.widths.mean()), own)
        return np.sqrt(own**2 + ndtri((1 + _LEVEL) / 2) ** 2 * lost_variance)
