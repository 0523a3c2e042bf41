"""From a few days of each unit to the law of a longer horizon."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from obsval._estimation.persistence import DAILY, LEVEL, Persistence
from obsval._estimation.variogram import Variogram, pair_shares
from obsval._model import Floats, Indices, reciprocal, row_means
from obsval._model.day_law import WEEK, DayLaw, positive_part

_DRAWS = 600
_SELDOM_WEEKLY = 0.12
_ONE_START = 0.75
_WHOLE_DAY = 0.7  # of its readings give a day its mean
# A skewed sample that lacks its rare large values understates both its variance and how uncertain that is. So the
# bootstrap's error in the logarithm of the variance is widened by this much of its square, upward.
_SKEW = 0.7
# No signal is quite stationary: a variance is this much in doubt, on the log scale, however large the pilot.
_UNSTEADY = 0.14


@dataclass(frozen=True, eq=False)
class DaySample:
    """m stretches of up to L days."""

    values: Floats  # (m, L, S), NaN where missing
    groups: Indices  # (m,); those of different groups are independent
    first_weekdays: Indices  # (m,), from Monday; without dates, from the pilot's first day
    starts: Floats  # (7,), the share of future horizons that begin on each weekday
    has_weeks: bool
    has_dates: bool
    mix: Floats  # (S,), each time of day's share of the daily mean

    @property
    def days(self) -> int:
        return int(self.values.shape[1])

    @property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def has_one_start(self) -> bool:
        """Whether all horizons begin on one weekday, but for a few records that lack their first day."""
        return bool(self.starts.max() > _ONE_START)

    @cached_property
    def unit_profiles(self) -> Floats:
        """Shape (m, S)."""
        return seen_mean(self.values, axis=1)

    @cached_property
    def daily(self) -> Floats:
        """Each day's mean (m, L). A reading that is missing counts as usual for the unit at that time of day."""
        usual = np.nan_to_num(seen_mean(self.unit_profiles, axis=0))
        levels = usual @ self.mix + row_means(self.unit_profiles - usual, self.mix[None], 0.0)
        departures = (self.values - self.unit_profiles[:, None]).reshape(-1, len(self.mix))
        return levels + row_means(departures, self.mix[None], _WHOLE_DAY).reshape(self.values.shape[:2])

    @property
    def weekdays(self) -> Indices:
        """Shape (m, L)."""
        return (self.first_weekdays[:, None] + np.arange(self.days)) % WEEK

    @cached_property
    def departures(self) -> Floats:
        """Of the daily means from their unit's mean; shape (m, L)."""
        return self.daily - seen_mean(self.daily, axis=1)[:, None]

    @property
    def within_sd(self) -> float:
        return float(np.sqrt(np.nanmean(self.departures**2)))

    def regressed(self, regressors: Floats) -> tuple[Floats, Floats]:
        """The slopes (k,) of the daily means on regressors (m, L, k) within units, and each group's influence (G, k)."""
        design = np.where(np.isnan(self.daily)[:, :, None], np.nan, regressors)
        design = np.nan_to_num(design - seen_mean(design, axis=1)[:, None])
        departures = np.nan_to_num(self.departures)
        inverse = np.linalg.pinv(np.einsum("mlj,mlk->jk", design, design), rcond=1e-9)
        slopes = inverse @ np.einsum("mlk,ml->k", design, departures)
        return slopes, self.by_group(np.einsum("mlk,ml->mk", design, departures - design @ slopes)) @ inverse

    def by_group(self, amounts: Floats) -> Floats:
        """The sums (G, ...) of amounts (m, ...)."""
        sums = np.zeros((self.group_count, *amounts.shape[1:]))
        np.add.at(sums, self.groups, amounts)
        return sums


@dataclass(frozen=True, eq=False)
class DayFit:
    law: DayLaw
    independent: DayLaw  # what Spearman–Brown assumes: a level for each unit, and independent days around it
    persistence: Persistence
    sizes: Floats  # (N,), each version's variance within a unit, over the best estimate's
    size_variance_of_days: float  # the variance of their logarithms, if all units were alike and Gaussian
    sample: DaySample

    @classmethod
    def of(cls, sample: DaySample, horizon: int, random: np.random.Generator) -> "DayFit":
        # The Bayesian bootstrap, which leaves no draw without some day or time of day.
        resamples = np.vstack(
            [np.ones(sample.group_count), random.exponential(size=(_DRAWS, sample.group_count))]
        )
        effects = _weekday_effects(sample, resamples)
        daily = sample.daily - effects[0][sample.weekdays]
        weekdays = sample.first_weekdays if sample.has_dates and sample.has_weeks else None
        variogram = Variogram.of(daily - np.nanmean(daily), sample.groups, weekdays, sample.has_weeks)
        persistence = Persistence.fit(variogram, horizon, _weekly_chance(sample, effects), _DRAWS, random)
        shares = pair_shares(variogram.cells)
        within = float(shares @ variogram.values)
        size_variance = float(np.sum((variogram.influence @ shares / within) ** 2))
        errors = np.sqrt(size_variance) * random.standard_t(sample.group_count - 1, _DRAWS)
        errors += _SKEW * np.minimum(np.maximum(errors, 0) ** 2, 2.0)
        errors += _UNSTEADY * random.standard_normal(_DRAWS)
        sizes = np.exp(np.append(0.0, errors))
        variances = persistence.variances * within * sizes[:, None]
        profile, swing, level, own, rest = _times_of_day(sample, resamples)
        law = DayLaw(
            correlations=persistence.correlations[:, :horizon],
            is_lasting=persistence.is_lasting,
            variances=variances[:, :-1],
            weekday_effects=effects,
            weekend_variance=variances[:, -1],
            starts=sample.starts,
            has_dates=sample.has_dates,
            profile=profile,
            swing=swing,
            level=level,
            own=own,
            rest=rest,
        )
        of_days = shares @ variogram.cells.sampling_covariance(persistence.lag_covariances) @ shares
        return cls(law, _with_independent_days(law, sample.daily), persistence, sizes, float(of_days), sample)


def seen_mean(values: Floats, axis: int) -> Floats:
    """The mean of the values that are not NaN; NaN where there are none."""
    counts = np.sum(~np.isnan(values), axis=axis)
    return np.nansum(values, axis=axis) / np.where(counts, counts, np.nan)


def variance_components(daily: Floats) -> tuple[float, float]:
    """The variances between units and within them, by the one-way analysis of variance of values (m, L)."""
    daily = daily[~np.isnan(daily).all(axis=1)]
    counts = np.sum(~np.isnan(daily), axis=1)
    means = seen_mean(daily, axis=1)
    within = np.nansum((daily - means[:, None]) ** 2) / np.sum(counts - 1)
    among = counts @ (means - np.nanmean(daily)) ** 2 / (len(daily) - 1)
    usual_count = (counts.sum() - counts @ counts / counts.sum()) / (len(daily) - 1)
    return max(float((among - within) / usual_count), 0.0), float(within)


def _with_independent_days(law: DayLaw, daily: Floats) -> DayLaw:
    variances = np.zeros((1, 2))
    variances[0, [LEVEL, DAILY]] = variance_components(daily)
    return replace(
        law,
        correlations=law.correlations[:2],
        is_lasting=law.is_lasting[:2],
        variances=variances,
        weekday_effects=np.zeros((1, WEEK)),
        weekend_variance=np.zeros(1),
        **{name: getattr(law, name)[:1] for name in ("profile", "swing", "level", "own", "rest")},
    )


def _weekday_effects(sample: DaySample, resamples: Floats) -> Floats:
    """From differences within units, for each resample (N, 7); shrunk by James and Stein's rule."""
    if not sample.has_weeks:
        return np.zeros((len(resamples), WEEK))
    effects, influence = sample.regressed(np.eye(WEEK)[sample.weekdays])
    kept = max(1 - float(np.sum(influence**2)) / max(float(effects @ effects), 1e-300), 0.0)
    # A pattern that does not show may still be there, so the draws keep half of their spread.
    return kept * effects + np.sqrt(max(kept, 0.25)) * (resamples - 1) @ influence


def _weekly_chance(sample: DaySample, effects: Floats) -> float:
    """Units more likely have weekly patterns of their own where they clearly share one."""
    if not sample.has_weeks:
        return 0.0
    return 0.5 if np.sum(effects[0] ** 2) > 2 * np.sum(effects[1:].var(axis=0)) else _SELDOM_WEEKLY


def _times_of_day(sample: DaySample, resamples: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """`profile`, `swing`, `level`, `own` and `rest` of a `DayLaw`, for each resample."""

    def pooled(sums: Floats, counts: Floats) -> Floats:
        totals, numbers = (np.tensordot(resamples, sample.by_group(one), 1) for one in (sums, counts))
        return totals * reciprocal(numbers)

    counts = np.sum(~np.isnan(sample.values), axis=1).astype(float)
    profile = pooled(np.nansum(sample.values, axis=1), counts)
    departures = sample.values - sample.unit_profiles[:, None]
    is_seen = (~np.isnan(departures) & (counts > 1)[:, None]).astype(float)
    departures = np.nan_to_num(departures) * np.sqrt(counts / np.maximum(counts - 1, 1))[:, None]
    within = pooled(np.swapaxes(departures, 1, 2) @ departures, np.swapaxes(is_seen, 1, 2) @ is_seen)
    # Units count by their days, as they do in the variogram.
    roots = np.sqrt(counts)
    means = np.nan_to_num(sample.unit_profiles - profile[0]) * roots
    pairs = roots[:, :, None] * roots[:, None]
    among = pooled(means[:, :, None] * means[:, None], pairs) * sample.group_count / (sample.group_count - 1)
    between = among - within * pooled((pairs > 0).astype(float), pairs)
    swing, rest = _apart_from_mean(within, within, sample.mix)
    level, own = _apart_from_mean(among, between, sample.mix)
    rest[0] = positive_part(rest[0])
    return profile, swing, level, own, rest


def _apart_from_mean(spread: Floats, covariance: Floats, mix: Floats) -> tuple[Floats, Floats]:
    """The slopes (N, S) of the times of day on the daily mean under `spread`, and the `covariance` that they leave."""
    cross = spread @ mix
    variance = cross @ mix
    slopes = np.where(variance[:, None] > 0, cross * reciprocal(variance)[:, None], 1.0)
    residual = np.eye(len(mix)) - slopes[:, :, None] * mix
    return slopes, residual @ covariance @ np.swapaxes(residual, 1, 2)
