"""What a saved protocol remembers of its pilot: the scores that it promised, and what its readings were like."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from obsval._calibration.sample import observed_mean
from obsval._model import Floats, Indices
from obsval._resampling.scores import mean_error

# A shift draws a warning if it is beyond chance at this level, and also this many standard deviations.
_LEVEL, _MATERIAL = 0.01, 0.25
_FEWEST_GROUPS = 5


@dataclass(frozen=True)
class Promise:
    """The scores to expect on new units. The standard errors say how far the pilot left them uncertain."""

    r2: float
    rmse: float
    bias_error: float = 0.0  # of the predictor's level, in the target's units
    mse_error: float = 0.0  # of log(rmse²)
    coverage_error: float = 0.0  # of the share that the intervals cover
    by_date: bool = False
    by_subject: bool = True  # each subject has the same weight
    pilot_noise: float = 0.0
    date_error: float = 0.0  # the standard deviation of one date's bias, where units of a date move together


@dataclass(frozen=True, eq=False)
class Likeness:
    """The pilot's mean of each of `_traits`, their standard deviations, and the means' standard errors."""

    mean: Floats
    sd: Floats
    error: Floats

    @classmethod
    def of(cls, readings: Floats, weights: Floats, groups: Indices) -> "Likeness":
        usual = observed_mean(readings, weights)
        return cls._of_traits(_traits(readings, usual), weights, groups)

    @classmethod
    def _of_traits(cls, traits: Floats, weights: Floats, groups: Indices) -> "Likeness":
        mean = observed_mean(traits, weights)
        sd = np.sqrt(observed_mean((traits - mean) ** 2, weights))
        errors = [mean_error(column, weights, groups) for column in traits.T]
        return cls(mean, sd, np.array(errors))

    def unlike(self, readings: Floats, weights: Floats, groups: Indices, labels: list[str]) -> str | None:
        """How new readings (m, d) differ most clearly from the pilot's, in words; None if they are alike."""
        count, traits = readings.shape[1], _traits(readings, self.mean[: readings.shape[1]])
        seen = np.array([len(np.unique(groups[~np.isnan(column)])) for column in traits.T])
        new = self._of_traits(traits, weights, groups)
        # A few groups that happen to agree must not pass for precise ones.
        error = np.hypot(self.error, np.maximum(new.error, self.sd / np.sqrt(np.maximum(seen, 1))))
        shift = np.abs(new.mean - self.mean)
        is_clear = (seen >= _FEWEST_GROUPS) & (
            shift > NormalDist().inv_cdf(1 - _LEVEL / 2 / len(shift)) * error
        )
        is_clear &= shift > _MATERIAL * self.sd + 1e-9 * np.abs(self.mean[:count]).max()
        if not is_clear.any():
            return None
        at = int(np.argmax(np.where(is_clear, shift / np.maximum(self.sd, 1e-300), 0)))
        figures = f"{new.mean[at]:.4g} on average, and was {self.mean[at]:.4g} in the pilot"
        if at < count:
            return f"the reading at {labels[at]} is {figures}"
        if at < 2 * count:
            return f"the reading at {labels[at - count]}, less the unit's mean reading, is {figures}"
        return f"a unit's distance from the pilot's usual level is {figures}"


def _traits(readings: Floats, usual: Floats) -> Floats:
    """Each reading, its departure from the unit's mean reading, and how far that mean is from the usual; (m, 2d + 1)."""
    level = readings.mean(axis=1, keepdims=True)
    return np.hstack([readings, readings - level, np.abs(level - usual.mean())])
