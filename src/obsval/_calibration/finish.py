"""The last step of an estimate: the model's, weighed against the plain one and set right on the training units."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import scipy  # its submodules load on first use, which keeps predict quick to start

from obsval._calibration.sample import Sample
from obsval._model import Area, Event, Floats, RecordFunction, State, Target
from obsval._resampling.agreement import is_skewed
from obsval._resampling.scores import mean_error

if TYPE_CHECKING:
    from obsval._calibration.fit import Settings

# The plain estimate of an average joins in once its squared error is below this share of the model's.
_PLAIN_WINS = 0.95
_MISLED = 9.0
_LEAST_CHANCE = 0.004  # half of one simulated curve


@dataclass(frozen=True)
class Finish:
    """offset + on_model · model + on_plain · plain. For a chance, the same on the scale of log odds.

    A unit without a plain estimate keeps the model's.
    """

    offset: float = 0.0
    on_model: float = 1.0
    on_plain: float = 0.0
    is_chance: bool = False

    def __call__(self, model: Floats, plain: Floats) -> Floats:
        if self.is_chance:
            return scipy.special.expit(self.offset + self.on_model * _log_odds(model))
        line = self.offset + self.on_model * model
        return np.where(np.isnan(plain), model, line + self.on_plain * plain) if self.on_plain else line


def _log_odds(chance: Floats) -> Floats:
    return scipy.special.logit(np.clip(chance, _LEAST_CHANCE, 1 - _LEAST_CHANCE))


def fit_finish(
    model: Floats, plain: Floats, sample: Sample, settings: "Settings", target: Target, is_exact: bool
) -> Finish:
    """From both estimates of the training units. `is_exact` readings carry no noise beyond the record's own."""
    learner, has_plain, is_average = settings.learner, ~np.isnan(plain), target.form is not None
    if learner.is_plain:
        return Finish(0.0, 0.0, 1.0)
    if isinstance(settings.target, Event) and (learner.blends or isinstance(settings.target.g, State)):
        unseen = ~(plain > 0) | (not is_exact)
        if settings.has_outcome and not np.isin(sample.targets, (0, 1)).all():
            return Finish()
        return _chance(
            model[unseen], sample.take(np.flatnonzero(unseen)), not isinstance(settings.target.g, State)
        )
    if not learner.blends:
        return Finish()
    # A saved file cannot compute the plain estimate of a user's function.
    if has_plain.mean() < 0.5 or isinstance(target, RecordFunction):
        return Finish() if is_average else _regression(model, np.zeros(len(model)), sample)
    model, plain, sample = model[has_plain], plain[has_plain], sample.take(np.flatnonzero(has_plain))
    # A ratio to a signal that does not follow the target can be far worse than any fit.
    own, theirs = (sample.shares @ (one - sample.targets) ** 2 for one in (model, plain))
    is_misled = bool(settings.grid.channels.alongside) and theirs > _MISLED * own
    if sample.has_few_dates and is_average and not (settings.has_outcome or is_misled):
        return _plain_with_sure_bias(plain, sample)
    if isinstance(target, Area) and is_skewed(sample.targets):
        return _relative(model, plain, sample)
    return _no_worse_than_plain(model, plain, sample) if is_average else _regression(model, plain, sample)


def _relative(model: Floats, plain: Floats, sample: Sample) -> Finish:
    """An area is judged by its relative error, which a fit to the large ones alone leaves high for the small."""
    blend = _no_worse_than_plain(model, plain, sample)
    estimates = blend(model, plain)
    if estimates.min() <= 0 or not np.ptp(estimates):
        return blend
    slope, offset = np.polyfit(estimates, sample.targets, 1, w=np.sqrt(sample.weights) / estimates)
    return Finish(float(offset), float(slope * blend.on_model), float(slope * blend.on_plain))


def _no_worse_than_plain(model: Floats, plain: Floats, sample: Sample) -> Finish:
    own, theirs = model - sample.targets, plain - sample.targets
    if sample.shares @ theirs**2 >= _PLAIN_WINS * sample.shares @ own**2:
        return Finish()
    share = float(
        np.clip(sample.shares @ (own * (own - theirs)) / (sample.shares @ (own - theirs) ** 2), 0, 1)
    )
    return Finish(0.0, 1 - share, share)


def _plain_with_sure_bias(plain: Floats, sample: Sample) -> Finish:
    """A few dates cannot teach weights. They can only show a bias that is the same on all of them."""
    assert sample.dates is not None
    errors, count = plain - sample.targets, len(np.unique(sample.dates))
    bias = float(sample.shares @ errors)
    is_sure = count > 1 and abs(bias) > scipy.special.stdtrit(count - 1, 0.99) * mean_error(
        errors, sample.weights, sample.dates
    )
    return Finish(-bias * is_sure, 0.0, 1.0)


def _regression(model: Floats, plain: Floats, sample: Sample) -> Finish:
    """The model's errors regressed on both estimates, and shrunk as if some more units had shown none."""
    errors = sample.targets - model
    if not errors.any():
        return Finish()
    if sample.shares @ (sample.targets - plain) ** 2 <= 1e-12 * sample.shares @ errors**2:
        return Finish(0.0, 0.0, 1.0)
    # Large estimates err more, and must not decide the line alone.
    sizes = np.abs(errors)
    usual = (
        np.polyval(np.polyfit(model, sizes, 1), model) if np.ptp(model) > 1e-9 * sizes.max() else sizes.mean()
    )
    weights = sample.weights / np.maximum(usual, sizes.mean() / 2) ** 2
    weights = weights / weights.sum()
    design = np.column_stack([np.ones(len(model)), model, plain])
    centre, scale = np.append(0, weights @ design[:, 1:]), np.append(1, design[:, 1:].std(axis=0) + 1e-300)
    standard = (design - centre) / scale
    gram = (standard.T * weights) @ standard
    slopes = np.linalg.pinv(gram, rcond=1e-9, hermitian=True) @ (standard.T @ (weights * errors))
    # James and Stein: as far as the three slopes exceed what chance would give.
    gained = float(slopes @ gram @ slopes)
    chance = 3 * max(float(weights @ errors**2) - gained, 0.0) / max(sample.size - 3, 1)
    slopes *= gained / (gained + chance + 1e-300) / scale
    return Finish(float(slopes[0] - slopes @ centre), float(1 + slopes[1]), float(slopes[2]))


def _chance(model: Floats, sample: Sample, has_slope: bool) -> Finish:
    """Logistic regression of the event on the model's log odds, pulled toward the model (or even odds)."""
    prior = np.array([0.0, 1.0 * has_slope])
    if not len(model):
        return Finish(-3.0 * (not has_slope), prior[1], is_chance=True)
    design = np.column_stack([np.ones(len(model)), _log_odds(model) * has_slope])
    weights, pull, slopes = (
        sample.shares * sample.size,
        np.array([1.0 if has_slope else 0.2, 4.0]),
        prior.copy(),
    )
    for _ in range(25):
        chances = scipy.special.expit(design @ slopes)
        curvature = (design.T * (weights * chances * (1 - chances))) @ design + np.diag(pull)
        step = np.linalg.solve(
            curvature, design.T @ (weights * (sample.targets - chances)) - pull * (slopes - prior)
        )
        slopes += step / max(1.0, np.abs(step).max())
    return Finish(float(slopes[0]), float(slopes[1]), is_chance=True)
