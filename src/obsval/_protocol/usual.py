"""What the pilot's readings were like, so that new ones which are unlike them can be named."""

from dataclasses import dataclass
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
_FAR = 5.0  # standard deviations, for a file that holds no fences


@dataclass(frozen=True, eq=False)
class UsualReadings:
    """The pilot's mean of each of `_traits`, their standard deviations, and the means' standard errors.

    `fences` (2, d + 1) are the lowest and highest that each reading, and their mean, may be in a unit like the pilot's.
    """

    mean: Floats
    sd: Floats
    error: Floats
    fences: Floats | None = None

    @classmethod
    def of(cls, readings: Floats, weights: Floats, groups: Indices) -> "UsualReadings":
        traits = _traits(readings, observed_mean(readings, weights))
        fences = np.transpose([_fences(column[~np.isnan(column)]) for column in _with_level(readings).T])
        return cls(*_summary(traits, weights, groups), fences)

    def strangers(self, readings: Floats) -> Mask:
        """Whether each unit's readings (m, d), and their mean, are beyond the fences; shape (m, d + 1)."""
        count = readings.shape[1]
        if self.fences is None:
            far = np.abs(readings - self.mean[:count]) > _FAR * self.sd[:count] + 1e-9 * np.abs(
                self.mean[:count]
            )
            return np.pad(far, ((0, 0), (0, 1)))
        values = _with_level(readings)
        return (values < self.fences[0]) | (values > self.fences[1])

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


def _with_level(readings: Floats) -> Floats:
    return np.column_stack([readings, readings.mean(axis=1)])


def _fences(values: Floats) -> tuple[float, float]:
    """Twice as far from the median as the most extreme unit; on a log scale where all values are above 0."""
    if len(np.unique(values)) < _FEWEST_GROUPS:  # a state, or a reading that the pilot seldom has
        return -1e300, 1e300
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
