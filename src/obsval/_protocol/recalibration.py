"""The last step of an estimate: the model's, weighed against the plain one and set right on the training units."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy  # its submodules load on first use, which keeps predict quick to start

from obsval._estimation.units import Units
from obsval._model import Floats, Target
from obsval._protocol.logistic import logistic_slopes
from obsval._protocol.training import Training
from obsval._resampling.agreement import is_skewed
from obsval._resampling.scores import mean_error

# The plain estimate of an average joins in once its squared error is below this share of the model's.
_PLAIN_WINS = 0.95
# That of a Python function must gain more, since a saved file cannot hold it.
_FUNCTION_WINS = 0.8
_MISLED = 9.0
_LEAST_CHANCE = 0.004  # half of one simulated curve


@dataclass(frozen=True)
class Recalibration:
    """offset + on_model · model + on_plain · plain. For a chance, the same on the scale of log odds.

    A unit without a plain estimate keeps the model's.
    """

    offset: float = 0.0
    on_model: float = 1.0
    on_plain: float = 0.0
    is_chance: bool = False

    @property
    def of_figure(self) -> "Recalibration":
        """The step that weighs the two estimates of the figure."""
        return self

    def estimated(self, target: Target) -> Target:
        """What the model's estimate is of."""
        return target

    def __call__(self, model: Floats, plain: Floats, lost: Floats | float = 0.0) -> Floats:
        """`lost` is the variance that missed readings add to the model's error."""
        if self.is_chance:
            return scipy.special.expit(self.offset + self.on_model * _log_odds(model))
        line = self.offset + self.on_model * model
        return np.where(np.isnan(plain), model, line + self.on_plain * plain) if self.on_plain else line


# From the model's estimates for the training units.
Recalibrator = Callable[[Floats, Training], Recalibration]


def as_modelled(model: Floats, training: Training) -> Recalibration:
    return Recalibration()


def as_read(model: Floats, training: Training) -> Recalibration:
    return Recalibration(0.0, 0.0, 1.0)


def of_outcome(model: Floats, training: Training) -> Recalibration:
    """The blend with the plain estimate that has the least error, if that estimate is the better one."""
    model, training = _with_plain(model, training)
    shares = training.units.shares
    own = model - training.truths
    theirs = training.readings.plain - training.truths
    if not shares @ theirs**2 < _PLAIN_WINS * shares @ own**2:
        return Recalibration()
    share = float(np.clip(shares @ (own * (own - theirs)) / (shares @ (own - theirs) ** 2), 0, 1))
    return Recalibration(0.0, 1 - share, share)


def of_average(model: Floats, training: Training) -> Recalibration:
    """The same; but a few shared dates cannot teach weights, only a bias that is the same on all of them."""
    if not _takes_plain(model, training):
        return of_outcome(model, training)
    _, training = _with_plain(model, training)
    units = training.units
    assert units.dates is not None
    errors = training.readings.plain - training.truths
    bias = float(units.shares @ errors)
    dates = len(np.unique(units.dates))
    margin = scipy.special.stdtrit(dates - 1, 0.99) * mean_error(errors, units.weights, units.dates)
    return Recalibration(-bias if dates > 1 and abs(bias) > margin else 0.0, 0.0, 1.0)


def of_area(model: Floats, training: Training) -> Recalibration:
    """A skewed area is judged by its relative error, which a fit to the large ones alone leaves high for the small."""
    blend = of_average(model, training)
    estimates = blend(model, training.readings.plain)
    if _takes_plain(model, training) or not is_skewed(training.truths):
        return blend
    if estimates.min() <= 0 or not np.ptp(estimates):
        return blend
    slope, offset = np.polyfit(estimates, training.truths, 1, w=np.sqrt(training.units.weights) / estimates)
    return Recalibration(float(offset), float(slope * blend.on_model), float(slope * blend.on_plain))


def of_figure(model: Floats, training: Training) -> Recalibration:
    """The true values regressed on both estimates."""
    model, training = _with_plain(model, training)
    return _regression(model, np.nan_to_num(training.readings.plain), training)


def of_function(model: Floats, training: Training) -> Recalibration:
    """The same, but without the plain estimate unless that gains much."""
    options = _regression(model, np.zeros(len(model)), training), of_figure(model, training)
    without, both = (
        training.units.shares @ (one(model, training.readings.plain) - training.truths) ** 2
        for one in options
    )
    return options[1] if both < _FUNCTION_WINS * without else options[0]


def of_event(model: Floats, training: Training, *, has_slope: bool = True) -> Recalibration:
    """Logistic regression of the event on the model's log odds, pulled toward the model (or even odds).

    An event that exact readings show is certain, so only the other units count.
    """
    if not np.isin(training.truths, (0, 1)).all():  # an outcome of another kind
        return Recalibration()
    unseen = np.flatnonzero(~(training.readings.plain > 0) | (not training.is_exact))
    if not unseen.size:
        return Recalibration(0.0 if has_slope else -3.0, float(has_slope), is_chance=True)
    return logistic(model[unseen], training.truths[unseen], training.units.take(unseen), has_slope)


def of_answer(model: Floats, training: Training) -> Recalibration:
    """The same for a yes or no that no single reading settles."""
    return logistic(model, training.truths, training.units)


def logistic(chances: Floats, answers: Floats, units: Units, has_slope: bool = True) -> Recalibration:
    prior = np.array([0.0, 1.0 if has_slope else 0.0])
    design = np.column_stack([np.ones(len(chances)), _log_odds(chances) * prior[1]])
    pull = np.array([1.0 if has_slope else 0.2, 4.0])
    offset, slope = logistic_slopes(design, answers, units.shares * units.size, prior, pull)
    return Recalibration(float(offset), float(slope), is_chance=True)


def log_loss(chances: Floats, answers: Floats, units: Units) -> float:
    """Minus the log likelihood, of as many independent units as these are worth."""
    given = np.where(answers > 0, chances, 1 - chances)
    return float(-units.size * units.shares @ np.log(np.maximum(given, 1e-300)))


def _log_odds(chance: Floats) -> Floats:
    return scipy.special.logit(np.clip(chance, _LEAST_CHANCE, 1 - _LEAST_CHANCE))


def _with_plain(model: Floats, training: Training) -> tuple[Floats, Training]:
    """Of the units that have a plain estimate. Where most have none, of all units, and none has."""
    has_plain = ~np.isnan(training.readings.plain)
    if has_plain.mean() >= 0.5:
        return model[has_plain], training.take(np.flatnonzero(has_plain))
    return model, replace(training, readings=replace(training.readings, plain=np.full(len(model), np.nan)))


def _takes_plain(model: Floats, training: Training) -> bool:
    if not training.units.has_few_dates:
        return False
    model, training = _with_plain(model, training)
    own, theirs = (
        training.units.shares @ (one - training.truths) ** 2 for one in (model, training.readings.plain)
    )
    # A ratio to a signal that does not follow the target can be far worse than any fit.
    return bool(theirs <= (_MISLED * own if training.observation.alongside.size else np.inf))


def _regression(model: Floats, plain: Floats, training: Training) -> Recalibration:
    """The model's errors regressed on both estimates, and shrunk as if some more units had shown none."""
    units = training.units
    errors = training.truths - model
    if not errors.any():
        return Recalibration()
    if units.shares @ (training.truths - plain) ** 2 <= 1e-12 * units.shares @ errors**2:
        return Recalibration(0.0, 0.0, 1.0)
    # Large estimates err more, and must not decide the line alone.
    sizes = np.abs(errors)
    design = np.column_stack([np.ones(len(model)), model, plain])
    # What rounding leaves of an estimate that is the same for all must not pass for variation.
    varies = np.append(True, np.ptp(design[:, 1:], axis=0) > 1e-6 * sizes.max())
    usual = (
        np.polyval(np.polyfit(model - model.mean(), sizes, 1), model - model.mean())
        if varies[1]
        else sizes.mean()
    )
    weights = units.weights / np.maximum(usual, sizes.mean() / 2) ** 2
    weights = weights / weights.sum()
    centre = np.append(0, weights @ design[:, 1:])
    scale = np.where(varies, np.append(1, design[:, 1:].std(axis=0)), np.inf)
    standard = (design - centre) / scale
    gram = (standard.T * weights) @ standard
    slopes = np.linalg.pinv(gram, rcond=1e-9, hermitian=True) @ (standard.T @ (weights * errors))
    # James and Stein: as far as the three slopes exceed what chance would give.
    gained = float(slopes @ gram @ slopes)
    chance = 3 * max(float(weights @ errors**2) - gained, 0.0) / max(units.size - 3, 1)
    slopes *= gained / (gained + chance + 1e-300) / scale
    return Recalibration(float(slopes[0] - slopes @ centre), float(1 + slopes[1]), float(slopes[2]))
