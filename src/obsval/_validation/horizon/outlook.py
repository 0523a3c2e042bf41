"""The practical questions about a horizon: how many days, in a run or spread, with a weekend, and from what pilot."""

from collections.abc import Sequence

import numpy as np

from obsval._estimation.day_fit import DayFit
from obsval._model import Action, Floats, Indices, block_indices, error_variances, even_indices
from obsval._model.day_law import WEEKEND, DayLaw
from obsval._results.horizon import ByDays, LongerPilot, Outlook, Weekend
from obsval._validation.horizon.errors import Accuracy, HorizonTarget, band

_MOST_DAYS = 90
_LAYOUTS = {"first": lambda count, _: np.arange(count), "middle": block_indices, "spread": even_indices}
_MATERIAL = 1.05  # a ratio of two errors
_SATURDAY = 5
_LONGER = (1.5, 2, 2.5, 3, 4, 6, 8)  # times the pilot's length
_LONGEST_PILOT = 120  # days
_LARGER = (1, 2, 3, 4, 6)  # times its subjects


def outlook(owner: HorizonTarget, starts: Sequence[Sequence[Action]]) -> Outlook:
    """`starts` are those of the recommended protocol."""
    law = owner.law
    wear = _Wear(owner, starts[0])
    counts = range(1, min(law.days, _MOST_DAYS) + 1)
    layouts = []
    for name, place in _LAYOUTS.items():
        found = wear.accuracy([place(count, law.days) for count in counts], law)
        layouts.append(ByDays(name, band(np.sqrt(found.squared_error)), band(found.reliability)))
    independent = wear.accuracy([np.arange(count) for count in counts], owner.fit.independent)
    covariances = law.lag_covariances
    plain = owner.plain(starts, law)
    return Outlook(
        layouts=tuple(layouts),
        independent_rmse=np.sqrt(independent.squared_error[:, 0]),
        independent_reliability=independent.reliability[:, 0],
        correlation=band((covariances / covariances[:, :1]).T),
        observed_correlation=_observed_correlation(owner.fit.sample.daily),
        weekend=_weekend(wear),
        longer_pilot=None if plain is None else _longer_pilot(owner.fit, plain.squared_error.mean(axis=0)),
    )


class _Wear:
    """Whole days, each read at the times of day at which a protocol reads any."""

    def __init__(self, owner: HorizonTarget, actions: Sequence[Action]) -> None:
        law = owner.law
        self.owner = owner
        weights = owner.plain_weights(actions)
        read = (owner.weights if weights is None else weights @ owner.rows(actions)).reshape(
            law.days, law.slots
        )
        is_read = read.any(axis=0)
        self.days_read = int(np.count_nonzero(read.any(axis=1)))
        mix = owner.fit.sample.mix
        pattern = is_read / is_read.sum()
        self.patterns = np.array([mix] if np.allclose(pattern, mix) else [pattern, mix])
        self.noise = float(error_variances(actions).mean() / is_read.sum())

    def accuracy(self, chosen: Sequence[Indices], law: DayLaw) -> Accuracy:
        """Of the plain estimate from each choice of days."""
        count = len(chosen)
        estimates = np.zeros((count, len(self.patterns), law.days))
        for row, days in zip(estimates, chosen, strict=True):
            row[0, days] = 1 / len(days)
        target = np.zeros_like(estimates[:1])
        target[0, -1] = self.owner.weights.reshape(law.days, -1).sum(axis=1)
        means, variances = law.moments_of_patterns(
            np.vstack([estimates - target, estimates, target]), self.patterns
        )
        noise = self.noise / np.array([[len(days)] for days in chosen])
        return Accuracy.of(means, variances, noise)


def _observed_correlation(daily: Floats) -> Floats:
    """1 − γ(h) over the variance, from the pairs of days that the pilot has."""
    halves = [np.zeros(1)] + [(daily[:, lag:] - daily[:, :-lag]) ** 2 / 2 for lag in range(1, daily.shape[1])]
    means = [np.nansum(one) / (np.count_nonzero(~np.isnan(one)) or np.nan) for one in halves]
    return 1 - np.array(means) / np.nanvar(daily)


def _weekend(wear: _Wear) -> Weekend | None:
    """A run that ends on a Friday, against the same run a day later; each in the middle of the horizon."""
    law = wear.owner.law
    sample = wear.owner.fit.sample
    by_weekday = np.bincount(sample.weekdays[~np.isnan(sample.daily)], minlength=len(WEEKEND))
    if not (sample.has_dates and sample.has_weeks and by_weekday.all() and law.days >= 2 * len(WEEKEND)):
        return None
    days = int(np.clip(wear.days_read, 3, 4))
    run = block_indices(days, law.days)
    without, with_one = (
        np.sqrt(wear.accuracy([run], law.from_weekday((last - run[-1]) % len(WEEKEND))).squared_error[0])
        for last in (_SATURDAY - 1, _SATURDAY)
    )
    ratio = band(without / with_one)
    is_needed = None
    if ratio.best > _MATERIAL and ratio.low > 1:
        is_needed = True
    elif ratio.best <= _MATERIAL and ratio.high < _MATERIAL**2:
        is_needed = False
    effects = law.weekday_effects[0]
    difference = float(effects[WEEKEND].mean() - effects[~WEEKEND].mean())
    return Weekend(difference, days, float(without[0]), float(with_one[0]), is_needed)


def _longer_pilot(fit: DayFit, squared_errors: Floats) -> LongerPilot | None:
    """The shortest with the fewest subjects that would leave a quarter of the variance of the error's logarithm.

    More days narrow the variogram's shape, and the part of its size that is the luck of the days. The rest of the
    size, and a unit's own daily profile, take more subjects.
    """
    sample = fit.sample
    if not squared_errors.min() > 1e-12 * fit.law.variances[0].sum():
        return None
    figures = np.log(squared_errors[1:] / fit.sizes[1:])
    size_variance = float(np.var(np.log(fit.sizes[1:])))
    wanted = (figures.var() + size_variance) / 4
    of_days = min(fit.size_variance_of_days, size_variance)
    longest = min(fit.law.days, max(_LONGEST_PILOT, sample.days))
    lengths = sorted({min(round(factor * sample.days), longest) for factor in _LONGER})
    prospects = [fit.persistence.prospect(figures, days) for days in lengths]
    for factor in _LARGER:
        for days, left_by in zip(lengths, prospects, strict=True):
            of_size = (size_variance - of_days + of_days * sample.days / days) / factor
            if left_by(factor * len(sample.values), factor) + of_size <= wanted:
                return LongerPilot(days, factor * sample.group_count)
    return None
