"""What the pilot's readings were like, so that new ones which are unlike them can be named."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from obsval._estimation.units import observed_mean
from obsval._model import Floats, Indices, Mask
from obsval._resampling.scores import mean_error

# A shift draws a warning if it is beyond chance at this level, and also this many standard deviations.
_LEVEL = 0.01
_MATERIAL = 0.25
_FEWEST_GROUPS = 5
_SMALL_PILOT = 40
_BY_CHANCE = 0.1
_NO_FENCE = 1e300
_FAR = 5.0  # standard deviations, for a file that holds no fences


@dataclass(frozen=True, eq=False)
class UsualReadings:
    """The pilot's mean of each of `_traits`, their standard deviations, and the means' standard errors.

    `fences` (2, d + 1) are the lowest and highest that each reading, and their mean, may be in a unit like the pilot's.
    `alongside` (2, signals) are the same for a unit's mean of each signal alongside.
    """

    mean: Floats
    sd: Floats
    error: Floats
    fences: Floats | None = None
    alongside: Floats | None = None

    @classmethod
    def of(cls, readings: Floats, weights: Floats, groups: Indices) -> "UsualReadings":
        usual = observed_mean(readings, weights)
        # With many readings few units lack none, and those few would set the fences of the mean too close.
        levels = np.where(np.isnan(readings), usual, readings).mean(axis=1)
        fences = _all_fences(np.column_stack([readings, levels]))
        return cls(*_summary(_traits(readings, usual), weights, groups), fences)

    def beside(self, levels: Floats) -> "UsualReadings":
        """With the fences of the pilot's means (m, signals) of the signals alongside."""
        return replace(self, alongside=_all_fences(levels)) if levels.size else self

    def strange_levels(self, levels: Floats) -> Mask:
        """Whether each of new units' such means is beyond them."""
        low, high = (-np.inf, np.inf) if self.alongside is None else self.alongside
        return (levels < low) | (levels > high)

    def strangers(self, readings: Floats) -> Mask:
        """Whether each unit's readings (m, d) are beyond the fences; shape (m,).

        Among many readings, chance puts one beyond its own fences. So it takes over a tenth of them, or their mean, or
        one that would be strange at any time.
        """
        count = readings.shape[1]
        if self.fences is None:
            far = np.abs(readings - self.mean[:count]) > _FAR * self.sd[:count] + 1e-9 * np.abs(
                self.mean[:count]
            )
            return np.asarray(far.any(axis=1))
        values = np.column_stack([readings, readings.mean(axis=1)])
        low, high = self.fences
        is_beyond = (values < low) | (values > high)
        is_fenced = high < _NO_FENCE
        is_wild = (values < low[is_fenced].min(initial=np.inf)) | (
            values > high[is_fenced].max(initial=-np.inf)
        )
        is_many = is_beyond[:, :-1].sum(axis=1) > _BY_CHANCE * count
        return np.asarray(is_many | is_beyond[:, -1] | (is_beyond & is_wild).any(axis=1))

    def shift(self, readings: Floats, weights: Floats, groups: Indices, labels: list[str]) -> str | None:
        """How new readings (m, d) as a whole differ most clearly from the pilot's, in words; None if they are alike."""
        count = readings.shape[1]
        traits = _traits(readings, self.mean[:count])
        seen = np.array([len(np.unique(groups[~np.isnan(column)])) for column in traits.T])
        mean, _, own_error = _summary(traits, weights, groups)
        # A few groups that happen to agree must not pass for precise ones.
        error = np.hypot(self.error, np.maximum(own_error, self.sd / np.sqrt(np.maximum(seen, 1))))
        shift = np.abs(mean - self.mean)
        is_clear = (seen >= _FEWEST_GROUPS) & (
            shift > NormalDist().inv_cdf(1 - _LEVEL / 2 / len(shift)) * error
        )
        is_clear &= shift > _MATERIAL * self.sd + 1e-9 * np.abs(self.mean[:count]).max()
        if not is_clear.any():
            return None
        at = int(np.argmax(np.where(is_clear, shift / np.maximum(self.sd, 1e-300), 0)))
        figures = f"{mean[at]:.4g} on average, and was {self.mean[at]:.4g} in the pilot"
        if at < count:
            return f"the reading at {labels[at]} is {figures}"
        if at < 2 * count:
            return f"the reading at {labels[at - count]}, less the unit's mean reading, is {figures}"
        return f"a unit's distance from the pilot's usual level is {figures}"


def _summary(traits: Floats, weights: Floats, groups: Indices) -> tuple[Floats, Floats, Floats]:
    mean = observed_mean(traits, weights)
    sd = np.sqrt(observed_mean((traits - mean) ** 2, weights))
    return mean, sd, np.array([mean_error(column, weights, groups) for column in traits.T])


def _traits(readings: Floats, usual: Floats) -> Floats:
    """Each reading, its departure from the unit's mean reading, and how far that mean is from the usual; (m, 2d + 1)."""
    level = readings.mean(axis=1, keepdims=True)
    return np.hstack([readings, readings - level, np.abs(level - usual.mean())])


def _all_fences(values: Floats) -> Floats:
    return np.transpose([_fences(column[~np.isnan(column)]) for column in values.T])


def _fences(values: Floats) -> tuple[float, float]:
    """Twice as far from the median as the most extreme unit; on a log scale where all values are above 0."""
    if len(np.unique(values)) < _FEWEST_GROUPS:  # a state, or a reading that the pilot seldom has
        return -_NO_FENCE, _NO_FENCE
    is_positive = values.min() > 0
    lowest, median, highest = np.quantile(np.log(values) if is_positive else values, [0, 0.5, 1])
    # One side may be short by chance, or because it ends at a limit.
    least = (highest - lowest) / 4
    # The extremes of a small pilot are less extreme, so it gets wider margins.
    margins = np.maximum([median - lowest, highest - median], least) * np.sqrt(
        max(_SMALL_PILOT / len(values), 1)
    )
    fences = np.array([lowest - margins[0], highest + margins[1]])
    low, high = np.exp(fences) if is_positive else fences
    return float(low), float(high)
