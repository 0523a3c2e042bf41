"""The variogram γ(h) = ½ E(X_{t+h} − X_t)² of a daily series at the lags that a pilot shows, with its sampling error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from obsval._model import Floats, Indices
from obsval._model.day_law import WEEK, WEEKEND

_SINGLE_LAGS = 7  # longer lags are pooled
_POOLED = 1.35  # the ratio between the ends of such a pool
# In a pilot longer than this, the lags alone tell a weekend from a drift.
_SHORT_PILOT = 28


@dataclass(frozen=True, eq=False)
class Cells:
    """Pairs of days in C classes: by their lag, and by whether just one of the two is at a weekend.

    `pairs` (P, L, L) counts the pairs that were observed in the `units` (P,) of each kind, and `cell` gives their
    classes. Its diagonal is a last class, for the variance. Where weekends count, a kind is a first weekday.
    """

    pairs: Floats
    units: Floats
    cell: Indices
    straddles: Floats  # (P, L, L), the chance that just one day of the pair is at a weekend

    @classmethod
    def of(cls, pairs: Floats, units: Floats, first_weekdays: Indices | None, has_weeks: bool) -> "Cells":
        lags = lag_matrix(pairs.shape[1])
        pools = np.ceil(np.log(np.maximum(lags / _SINGLE_LAGS, 1)) / np.log(_POOLED)).astype(int)
        keys = 4 * (np.minimum(lags, _SINGLE_LAGS) + pools) + 2 * (has_weeks & (lags % WEEK == 0))
        weekends = WEEKEND[(np.arange(WEEK)[:, None] + np.arange(len(lags))) % WEEK]
        differ = weekends[:, :, None] != weekends[:, None]
        straddles = differ.mean(axis=0)[None] if first_weekdays is None else differ[first_weekdays]
        keys = np.where(lags == 0, keys.max() + 2, keys + (straddles == 1))
        held = np.unique(keys[pairs > 0])
        return cls(pairs, units, np.searchsorted(held, keys), straddles.astype(float))

    @classmethod
    def complete(cls, days: int, units: int, has_weeks: bool) -> "Cells":
        """Those of a pilot without gaps."""
        return cls.of(np.full((1, days, days), float(units)), np.array([float(units)]), None, has_weeks)

    @property
    def days(self) -> int:
        return int(self.pairs.shape[1])

    @cached_property
    def counts(self) -> Floats:
        """Shape (C + 1,). A pair counts in both orders."""
        return np.bincount(self.cell.ravel(), self.pairs.ravel()).astype(float)

    def expected(self, correlations: Floats) -> Floats:
        """What each class shows (C + 1, B + 1) of B components of variance 1, and of a unit's own weekend effect."""
        size = len(self.counts)
        places = self.cell * self.days + lag_matrix(self.days)
        by_lag = np.bincount(places.ravel(), self.pairs.ravel(), size * self.days).reshape(size, -1)
        weekend = np.bincount(self.cell.ravel(), (self.pairs * self.straddles).ravel()) / 2
        table = (
            np.column_stack([by_lag @ (1 - correlations[:, : self.days]).T, weekend]) / self.counts[:, None]
        )
        table[-1] = np.append(np.ones(len(correlations)), WEEKEND.var())
        return table

    def sampling_covariance(self, lag_covariances: Floats) -> Floats:
        """Of the classes' means, for Gaussian units: each mean is a quadratic form xᵀAx, and Cov = 2 tr(AKBK)."""
        covariance = lag_covariances[lag_matrix(self.days)]
        day = np.arange(self.days)
        total = np.zeros((len(self.counts), len(self.counts)))
        for pairs, units, cell in zip(self.pairs, self.units, self.cell, strict=True):
            shares = (cell == np.arange(len(self.counts))[:, None, None]) * pairs / self.counts[:, None, None]
            forms = -shares
            forms[:, day, day] = shares.sum(axis=2)
            products = forms @ covariance
            flipped = np.swapaxes(products, 1, 2).reshape(len(forms), -1)
            total += 2 * products.reshape(len(forms), -1) @ flipped.T / units
        return total


@dataclass(frozen=True, eq=False)
class Variogram:
    cells: Cells
    values: (
        Floats  # (C + 1,), each class's mean of ½(difference)², and then the variance of one day over units
    )
    influence: Floats  # (G, C + 1), of each independent group on those values

    @classmethod
    def of(
        cls, daily: Floats, groups: Indices, first_weekdays: Indices | None, has_weeks: bool
    ) -> "Variogram":
        """From centred values (m, L), with NaN where missing. `first_weekdays` (m,) is None without dates."""
        days = daily.shape[1]
        is_seen = ~np.isnan(daily)
        weekdays = None
        kind = np.zeros(len(daily), dtype=int)
        if first_weekdays is not None and days <= _SHORT_PILOT:
            weekdays, kind = np.unique(first_weekdays, return_inverse=True)
        members = [is_seen[kind == one].astype(float) for one in range(kind.max() + 1)]
        pairs = np.array([seen.T @ seen for seen in members])
        cells = Cells.of(pairs, np.bincount(kind).astype(float), weekdays, has_weeks)
        shape = (int(groups.max()) + 1, len(cells.counts))
        sums = np.zeros(shape[0] * shape[1])
        counts = np.zeros(len(sums))
        for lag in range(days):
            squares = (daily[:, lag:] - daily[:, :-lag]) ** 2 / 2 if lag else daily**2
            places = groups[:, None] * shape[1] + np.diagonal(cells.cell, lag, 1, 2)[kind]
            is_known = ~np.isnan(squares)
            sums += np.bincount(places[is_known], squares[is_known], len(sums))
            counts += np.bincount(places[is_known], minlength=len(sums))
        totals = counts.reshape(shape).sum(axis=0)
        values = sums.reshape(shape).sum(axis=0) / totals
        influence = (sums.reshape(shape) - values * counts.reshape(shape)) / totals
        # The mean that was taken out holds some of the variance between the groups.
        values[-1] += np.sum(np.bincount(groups, np.nansum(daily, axis=1)) ** 2) / totals[-1] ** 2
        return cls(cells, values, influence * np.sqrt(shape[0] / (shape[0] - 1)))


def pair_shares(cells: Cells) -> Floats:
    """The weights (C + 1,) that make the classes' means into the variance within a unit."""
    return np.append(cells.counts[:-1], 0) / cells.counts[:-1].sum()


def lag_matrix(days: int) -> Indices:
    return np.abs(np.arange(days)[:, None] - np.arange(days))
