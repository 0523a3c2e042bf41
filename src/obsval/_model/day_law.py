"""The law of a signal over H days of S readings, in a form whose cost grows with H and not with (H · S)².

On day d at the time of day s, the signal is

    profile_s + swing_s · (passing_d + the weekly pattern) + level_s · lasting_d + own_s + rest_ds.

The daily mean follows the two stationary series, `passing` and `lasting`. `own` is the unit's own daily profile, and
`rest` is drawn anew each day. Where the times have no days, a day is one step and S is 1.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from obsval._model.arrays import Floats, Mask

WEEK = 7
WEEKEND = np.arange(WEEK) >= 5  # from Monday
# Row k holds the weekdays of the seven days from weekday k on.
WEEKDAYS_FROM = (np.arange(WEEK)[:, None] + np.arange(WEEK)) % WEEK


@dataclass(frozen=True, eq=False)
class DayLaw:
    """N versions of the law. The first is the best estimate, and the others are draws of what the pilot leaves open."""

    correlations: Floats  # (B, H), of each component of the daily mean at each lag
    is_lasting: Mask  # (B,)
    variances: Floats  # (N, B)
    weekday_effects: Floats  # (N, 7), which all units share
    weekend_variance: Floats  # (N,), of a unit's own difference between weekends and other days
    starts: Floats  # (7,), the share of units whose horizon begins on each weekday
    has_dates: bool  # otherwise the weekdays are only numbered, and any two in a row may be the weekend
    profile: Floats  # (N, S)
    swing: Floats  # (N, S)
    level: Floats  # (N, S)
    own: Floats  # (N, S, S), a covariance; unbiased, and so not always positive
    rest: Floats  # (N, S, S), a covariance

    @property
    def days(self) -> int:
        return int(self.correlations.shape[1])

    @property
    def slots(self) -> int:
        return int(self.profile.shape[1])

    def from_weekday(self, weekday: int) -> "DayLaw":
        return replace(self, starts=np.eye(WEEK)[weekday])

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """The means and the variances (K, N) of K weighted sums of the signal, from their weights (K, H, S)."""
        flat = weights.reshape(-1, self.slots)
        sizes, vectors = np.linalg.eigh(flat.T @ flat)
        patterns = vectors[:, sizes >= 1e-12 * sizes[-1]].T
        return self.moments_of_patterns(np.swapaxes(weights @ patterns.T, 1, 2), patterns)

    def moments_of_patterns(self, by_day: Floats, patterns: Floats) -> tuple[Floats, Floats]:
        """The same, where the weights are Σ_r by_day (K, r, H) × patterns (r, S)."""
        swing = self.swing @ patterns.T
        level = self.level @ patterns.T
        totals = by_day.sum(axis=2)
        variances = np.zeros((len(by_day), len(self.variances)))
        products = self._products(by_day)
        loadings = np.stack([_outer(swing), _outer(level)], axis=1)
        kinds = self.is_lasting.astype(int)
        for some in np.array_split(
            np.arange(len(kinds)), min(len(patterns), len(kinds))
        ):  # to bound the memory
            variances += _paired(
                products[:, some], self.variances[:, some, None, None] * loadings[:, kinds[some]]
            )
        variances += _paired(by_day @ np.swapaxes(by_day, 1, 2), patterns @ self.rest @ patterns.T)
        variances += np.maximum(_paired(_outer(totals), patterns @ self.own @ patterns.T), 0)
        by_weekday = by_day @ np.eye(WEEK)[np.arange(self.days) % WEEK]
        weekly = np.tensordot(swing, by_weekday, (1, 1))
        usual, covariance = self._weekly
        variances += np.einsum("nkw,nkw->kn", weekly @ covariance, weekly)
        means = totals @ patterns @ self.profile.T + (weekly @ usual[:, :, None])[:, :, 0].T
        return means, np.maximum(variances, 0)

    def _products(self, by_day: Floats) -> Floats:
        """uᵀRv for each component's correlation matrix R and each two rows of `by_day`; shape (K, B, r, r)."""
        transforms = np.fft.rfft(by_day, 2 * self.days)
        rows = [
            (transforms * row[:, None].conj()).real @ self._spectra.T for row in np.swapaxes(transforms, 0, 1)
        ]
        return np.transpose(rows, (1, 3, 0, 2))

    @cached_property
    def _spectra(self) -> Floats:
        """Such that uᵀRv = Σ spectrum · û · conj(v̂), for each component's correlation matrix R; shape (B, H + 1)."""
        middle = np.zeros((len(self.correlations), 1))
        spectra = np.fft.rfft(np.hstack([self.correlations, middle, self.correlations[:, :0:-1]])).real
        spectra[:, 1:-1] *= 2
        return spectra / (2 * self.days)

    @cached_property
    def _weekly(self) -> tuple[Floats, Floats]:
        return self._weekly_from(self.starts)

    def _weekly_from(self, starts: Floats) -> tuple[Floats, Floats]:
        """The mean (N, 7) and the covariance (N, 7, 7) of the weekly pattern on the horizon's first seven days."""
        shifted = self.weekday_effects[:, WEEKDAYS_FROM]
        usual = starts @ shifted
        departures = shifted - usual[:, None]
        covariance = np.swapaxes(departures, 1, 2) @ (starts[:, None] * departures)
        weekends = (WEEKEND - WEEKEND.mean())[WEEKDAYS_FROM]
        shares = starts if self.has_dates else np.full(WEEK, 1 / WEEK)
        return usual, covariance + self.weekend_variance[:, None, None] * (weekends.T * shares) @ weekends

    @property
    def lag_covariances(self) -> Floats:
        """Of the daily mean at each lag, whatever the weekday; shape (N, H)."""
        anywhere = self._weekly_from(np.full(WEEK, 1 / WEEK))[1][:, 0]
        return self.variances @ self.correlations + anywhere[:, np.arange(self.days) % WEEK]

    # The rest is of the best estimate alone.

    @cached_property
    def mean(self) -> Floats:
        """Shape (H · S,)."""
        weekly = self._weekly[0][0, np.arange(self.days) % WEEK]
        return (self.profile[0] + np.outer(weekly, self.swing[0])).ravel()

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, Floats]:
        """The covariances (H, H) of the passing and the lasting series, and the positive part (S, S) of `own`."""
        day = np.arange(self.days)
        lags = np.abs(day[:, None] - day)
        passing = (self.variances[0] * ~self.is_lasting) @ self.correlations
        lasting = (self.variances[0] * self.is_lasting) @ self.correlations
        weekly = self._weekly[1][0][np.ix_(day % WEEK, day % WEEK)]
        return passing[lags] + weekly, lasting[lags], positive_part(self.own[0])

    def covariance_of(self, rows: Floats) -> Floats:
        """Between the weighted sums in these rows (d, H · S)."""
        passing, lasting, own = self._parts
        weights = rows.reshape(len(rows), self.days, self.slots)
        swing = weights @ self.swing[0]
        level = weights @ self.level[0]
        totals = weights.sum(axis=1)
        rest = (weights @ self.rest[0]).reshape(rows.shape) @ rows.T
        return swing @ passing @ swing.T + level @ lasting @ level.T + totals @ own @ totals.T + rest

    def covariance(self, days: int | None = None) -> Floats:
        """Between all the times of the first `days`."""
        passing, lasting, own = self._parts
        count = min(days or self.days, self.days)
        series = np.stack(
            [passing[:count, :count], lasting[:count, :count], np.ones((count, count)), np.eye(count)]
        )
        shapes = np.stack([_outer(self.swing[0]), _outer(self.level[0]), own, self.rest[0]])
        blocks = series.transpose(1, 2, 0)[:, None] @ shapes.transpose(1, 0, 2)
        return blocks.reshape(count * self.slots, -1)


def positive_part(matrix: Floats) -> Floats:
    sizes, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(sizes, 0)) @ vectors.T


def _outer(vectors: Floats) -> Floats:
    return vectors[..., :, None] * vectors[..., None, :]


def _paired(first: Floats, second: Floats) -> Floats:
    """The inner products (K, N) of K matrices with N others."""
    return first.reshape(len(first), -1) @ second.reshape(len(second), -1).T
