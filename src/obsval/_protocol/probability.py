"""The last step for a decision: from its figure's estimate, and that estimate's errors, to the probability of yes."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy  # its submodules load on first use, which keeps predict quick to start

from obsval._model import Cut, Floats, Target
from obsval._protocol.intervals import independent_errors, usual_sizes
from obsval._protocol.recalibration import Recalibration, Recalibrator, log_loss, logistic
from obsval._protocol.training import Training

_QUANTILES = 40
# Each error is drawn in by the first factor and blurred by the second, which keeps their variance.
_KEPT = 0.8
_BLURRED = 0.6
_FREEDOM = 6  # of the blur, whose heavy tails allow for errors larger than the pilot's
_SHAPE_QUANTILES = 12
_SHAPE_KEPT = 0.95
_CLEAR_GAIN = 3.0  # in log likelihood, which two coefficients reach by chance once in twenty


@dataclass(frozen=True)
class ErrorLaw:
    """The true figure is its estimate + the usual size of an error there × (one of the `scores` + a blur).

    The `sizes` are at some `estimates`, and interpolated in between. What missed readings would have added to the
    estimate has the `shape` of the pilot's own estimates, so that a unit with no reading gets the pilot's share of yes.
    """

    estimates: tuple[float, ...]
    sizes: tuple[float, ...]
    scores: tuple[float, ...]
    blur: float
    shape: tuple[float, ...]  # quantiles of the standardised estimates

    def __post_init__(self) -> None:
        has_sizes = len(self.estimates) == len(self.sizes) > 0
        if not (self.scores and self.shape and has_sizes and min(*self.sizes, self.blur) > 0):
            raise ValueError("the law of its errors needs scores, and a size above 0 for each estimate")

    @classmethod
    def fit(cls, estimates: Floats, training: Training) -> "ErrorLaw":
        """From the training units' own errors, widened by as much as fitting to those units has narrowed them."""
        units = training.units
        errors = training.truths - estimates
        lost = np.broadcast_to(training.readings.lost, errors.shape)
        squared = float(units.shares @ errors**2)
        least = 1e-9 * (float(np.ptp(training.truths)) or 1.0)
        complete = max(squared - float(units.shares @ lost), squared / 4, least**2)
        errors = errors * np.sqrt(complete / (complete + lost))
        count = min(independent_errors(errors, units.weights, units.groups), units.size)
        knots, sizes = usual_sizes(estimates, np.abs(errors) + least, units.shares, count)
        scores = errors / np.interp(estimates, knots, sizes)
        levels = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        quantiles = np.quantile(scores, levels, weights=units.shares, method="inverted_cdf")
        spread = max(float(np.sqrt(units.shares @ scores**2)), 1.0)
        # Akaike's final prediction error. With many readings, a smoothed covariance fits far fewer numbers.
        fitted = min(2 + units.covariates.shape[1] + min(len(training.noise), count / 6), count / 2)
        sizes = sizes * np.sqrt((count + fitted) / (count - fitted))
        return cls(
            tuple(knots.tolist()),
            tuple(sizes.tolist()),
            tuple((_KEPT * quantiles).tolist()),
            _BLURRED * spread,
            tuple(_shape(estimates, units.shares).tolist()),
        )

    def chance(self, cut: Cut, estimates: Floats, lost: Floats | float) -> Floats:
        """That the true figure is on the side of yes. `lost` is the variance that missed readings add."""
        sizes = np.interp(estimates, self.estimates, self.sizes)
        chances = self._chance(cut, estimates, sizes, 0.0)
        lost = np.broadcast_to(lost, estimates.shape)
        missed = lost > 0
        if missed.any():
            # The estimate no longer says that this is one of the easy units.
            sizes = np.maximum(sizes[missed], np.mean(self.sizes))[:, None]
            variances = lost[missed][:, None]
            shape = np.array(self.shape)
            complete = estimates[missed][:, None] + np.sqrt(variances) * shape
            chances[missed] = self._chance(cut, complete, sizes, (1 - shape.var()) * variances).mean(axis=1)
        return chances

    def _chance(self, cut: Cut, estimates: Floats, sizes: Floats, variances: Floats | float) -> Floats:
        """With these `variances` added to that of the blur."""
        scales = np.sqrt(((self.blur * sizes) ** 2 + variances) * (_FREEDOM - 2) / _FREEDOM)
        distances = cut.distances(estimates[..., None] + sizes[..., None] * self.scores)
        return np.asarray(scipy.special.stdtr(_FREEDOM, distances / scales[..., None]).mean(axis=-1))


def _shape(estimates: Floats, shares: Floats) -> Floats:
    """Some standardised quantiles, drawn in a little so that the blur has the rest of their variance."""
    levels = (np.arange(_SHAPE_QUANTILES) + 0.5) / _SHAPE_QUANTILES
    quantiles = np.quantile(estimates, levels, weights=shares, method="inverted_cdf")
    return _SHAPE_KEPT * (quantiles - quantiles.mean()) / max(float(quantiles.std()), 1e-300)


@dataclass(frozen=True, kw_only=True)
class _OfFigure(Recalibration):
    cut: Cut
    is_chance: bool = True

    def estimated(self, target: Target) -> Target:
        return target.figure


@dataclass(frozen=True, kw_only=True)
class Probability(_OfFigure):
    """`line` finishes the figure's estimate, and `errors` turn it into a chance, which is recalibrated as an event's."""

    line: Recalibration
    errors: ErrorLaw
    kind: Literal["probability"] = "probability"

    @property
    def of_figure(self) -> Recalibration:
        return self.line

    def __call__(self, model: Floats, plain: Floats, lost: Floats | float = 0.0) -> Floats:
        return super().__call__(self.errors.chance(self.cut, self.line(model, plain), lost), plain)


@dataclass(frozen=True, kw_only=True)
class PlainAnswer(_OfFigure):
    """The yes or no of the plain estimate. A unit that has none gets the pilot's `share` of yes."""

    share: float
    kind: Literal["plain answer"] = "plain answer"

    def __call__(self, model: Floats, plain: Floats, lost: Floats | float = 0.0) -> Floats:
        return np.where(np.isnan(plain), self.share, self.cut.answers(plain))


def of_margin(model: Floats, training: Training, *, cut: Cut, of_figure: Recalibrator) -> Recalibration:
    """The training's truths are the figure's, so that each unit gives its whole value and not one bit."""
    line = of_figure(model, training)
    estimates = line(model, training.readings.plain)
    errors = ErrorLaw.fit(estimates, training)
    answers = cut.answers(training.truths)
    cut = _between_ties(cut, training.truths)
    chances = errors.chance(cut, estimates, training.readings.lost)
    # No smooth law of errors describes a heap of values at the level, such as shares of 0. The answers then show it.
    refit = logistic(chances, answers, training.units)
    before, after = (
        log_loss(one(chances, chances), answers, training.units)
        for one in (Recalibration(is_chance=True), refit)
    )
    last = refit if before - after > _CLEAR_GAIN else Recalibration()
    return Probability(offset=last.offset, on_model=last.on_model, cut=cut, line=line, errors=errors)


def as_answered(model: Floats, training: Training, *, cut: Cut, of_truths: Cut) -> Recalibration:
    return PlainAnswer(cut=cut, share=float(training.units.shares @ of_truths.answers(training.truths)))


def _between_ties(cut: Cut, figures: Floats) -> Cut:
    """Where figures lie at the very level, as counts do, it moves halfway to the nearest on the other side."""
    answers = cut.answers(figures)
    is_tied = answers != replace(cut, inclusive=not cut.inclusive).answers(figures)
    others = figures[answers != cut.inclusive]
    if not is_tied.any() or not others.size:
        return cut
    return replace(cut, level=float(cut.level + others[np.abs(others - cut.level).argmin()]) / 2)
