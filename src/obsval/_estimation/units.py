"""Some units of a pilot, with their weights, groups and covariates; and weighted moments over them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from obsval._model import Floats, Indices

_FEW_DATES = 8


@dataclass(frozen=True, eq=False)
class Units:
    covariates: Floats  # (m, q), NaN where missing
    weights: Floats  # (m,), the same total for each subject
    groups: Indices  # (m,), units of different groups are independent
    ids: Indices  # (m,), each unit's place in the whole pilot
    dates: Indices | None = None  # (m,), where units of one date move together
    date_correlation: float = 0.0  # of two units of one date

    @classmethod
    def independent(cls, count: int) -> "Units":
        """With equal weights and no covariates."""
        ids = np.arange(count)
        return cls(np.empty((count, 0)), np.ones(count), ids, ids)

    def take(self, units: Indices) -> "Units":
        return Units(
            self.covariates[units],
            self.weights[units],
            self.groups[units],
            self.ids[units],
            None if self.dates is None else self.dates[units],
            self.date_correlation,
        )

    def resample(self, counts: Indices) -> "Units":
        """Each group `counts[group]` times over, as weights: copies must not pass for new evidence."""
        times = counts[self.groups]
        return replace(self, weights=self.weights * times).take(np.flatnonzero(times))

    @property
    def size(self) -> float:
        """How many independent units these are worth."""
        per_date = 1.0 if self.dates is None else len(self.dates) / len(np.unique(self.dates))
        return effective_size(self.weights) / (1 + (per_date - 1) * self.date_correlation)

    @property
    def has_few_dates(self) -> bool:
        """Whether the units move together, over too few dates to tell a pattern from those dates' own luck."""
        return self.dates is not None and len(np.unique(self.dates)) < _FEW_DATES

    @property
    def shares(self) -> Floats:
        return self.weights / self.weights.sum()

    @cached_property
    def design(self) -> Floats:
        """An intercept and the covariates, shape (m, 1 + q)."""
        return design_matrix(self.covariates, self.usual_covariates)

    @property
    def usual_covariates(self) -> Floats:
        return observed_mean(self.covariates, self.weights)


def design_matrix(covariates: Floats, usual: Floats) -> Floats:
    """Ones, then each covariate less its usual value, which also stands in for a missing one."""
    return np.column_stack([np.ones(len(covariates)), np.nan_to_num(covariates - usual)])


def observed_mean(values: Floats, weights: Floats) -> Floats:
    """The weighted mean of each column's observed entries; 0 where it has none."""
    total = weights @ ~np.isnan(values)
    return weights @ np.nan_to_num(values) / np.where(total > 0, total, 1.0)


def effective_size(weights: Floats | Indices) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def regress(design: Floats, values: Floats, weights: Floats) -> Floats:
    """Weighted least-squares coefficients; a column that repeats others gets no weight of its own."""
    root = np.sqrt(weights)[:, None]
    size = np.linalg.norm(root * design, axis=0)
    # A covariate that is constant in this fold is left as rounding error by its centring.
    size[np.ptp(design, axis=0) == 0] = np.inf
    size[0] = np.linalg.norm(root)
    return (np.linalg.pinv(root * design / size, rcond=1e-8) * root.T / size[:, None]) @ values


def scatter(residuals: Floats, weights: Floats) -> Floats:
    """The weighted covariance of centred rows, corrected for their estimated mean."""
    shares = weights / weights.sum()
    return (residuals.T * (shares / (1 - shares @ shares))) @ residuals
