"""The figures by which users judge whether estimates agree with the truth."""

from dataclasses import dataclass, field

import numpy as np

from obsval._model import Floats, Indices, Mask

_FEWEST_REPEATED = 5


@dataclass(frozen=True)
class Rate:
    """Of so many `units`, how many were `found` on average; that `share`, and its 95% interval."""

    units: int
    found: float
    share: float
    low: float
    high: float

    @classmethod
    def of(cls, hits: Floats, share: float | None = None, size: float | None = None) -> "Rate":
        """With Wilson's interval. `share` and `size` allow for weights, and for units that are alike."""
        share = float(hits.mean()) if share is None else share
        pull = 1.959964**2 / (size or len(hits))
        centre = (share + pull / 2) / (1 + pull)
        margin = float(np.sqrt(pull * share * (1 - share) + pull**2 / 4)) / (1 + pull)
        return cls(
            len(hits),
            float(hits.sum()),
            share,
            min(max(centre - margin, 0.0), share),
            max(min(centre + margin, 1.0), share),
        )


@dataclass(frozen=True, eq=False)
class DecisionScores:
    """How well probabilities tell yes from no. A figure is None where it has no units.

    The first four rates are of calling yes above a probability of ½. A unit is decided where the probability of yes,
    or of no, reaches the `certainty`.
    """

    sensitivity: Rate | None
    specificity: Rate | None
    ppv: Rate | None
    npv: Rate | None
    roc_auc: float | None
    certainty: float
    undecided: Rate
    wrong_if_decided: Rate | None
    roc: tuple[Floats, Floats] | None = field(repr=False)  # 1 − specificity, and sensitivity
    calibration: tuple[tuple[float, Rate], ...] = field(
        repr=False
    )  # by band: the mean probability, and the yeses


@dataclass(frozen=True, eq=False)
class HeldOut:
    """How the estimates for units left out of the fitting agree with their targets.

    An error is the estimate less the target.

    Attributes
    ----------
    r2, low, high
        The R², and its 95% interval.
    rmse, bias, limits_of_agreement
        In the target's units. The limits are the bias ± 1.96 standard deviations of the error.
    relative_rmse, relative_bias, relative_limits
        The same as shares of the true value, for a target that is always above 0.
    within_subject_r2
        The R² for changes within one subject.
    slope
        What a true difference of 1 becomes in the estimates.
    within_tolerance
        The share of estimates within `tolerance=` of the target.
    sensitivity, specificity, positives, negatives
        The rates at `cutoff=`, and the counts and intervals behind them.
    estimates
        In Python only: each unit's estimate, shape (splits, units).
    """

    r2: float
    low: float
    high: float
    rmse: float
    bias: float
    limits_of_agreement: tuple[float, float]
    within_subject_r2: float | None
    within_tolerance: float | None
    sensitivity: float | None
    specificity: float | None
    slope: float
    relative_bias: float | None
    relative_rmse: float | None
    relative_limits: tuple[float, float] | None  # of agreement
    positives: Rate | None  # the counts behind `sensitivity`
    negatives: Rate | None
    estimates: Floats = field(repr=False)  # (splits, units), in the pilot's order
    decision: DecisionScores | None = field(default=None, repr=False)


def weighted_mean(values: Floats | Mask, weights: Floats) -> float:
    """The mean of values (repeats, m) over both axes."""
    return float(np.mean(values @ weights) / weights.sum())


def limits_of_agreement(errors: Floats, weights: Floats) -> tuple[float, float]:
    """Bland and Altman's: the bias ± 1.96 standard deviations of the error."""
    bias = weighted_mean(errors, weights)
    margin = 1.96 * np.sqrt(weighted_mean((errors - bias) ** 2, weights))
    return float(bias - margin), float(bias + margin)


def is_skewed(targets: Floats) -> bool:
    """Whether a target is above 0, and so wide and lopsided that its errors are best seen as relative."""
    centred = targets - targets.mean()
    return bool(
        targets.min() > 0
        and centred.std() > 0.2 * targets.mean()
        and np.mean(centred**3) > 0.5 * centred.std() ** 3
    )


def is_relative(targets: Floats) -> bool:
    """Whether to show errors as relative."""
    return is_skewed(targets) and keeps_from_zero(targets)


def keeps_from_zero(targets: Floats) -> bool:
    """A unit near 0 would decide an average of relative errors alone."""
    return bool(targets.size and targets.min() > max(np.median(targets) / 20, 0))


def within_subject_r2(
    predictions: Floats, targets: Floats, weights: Floats, subjects: Indices
) -> float | None:
    """The R² of each unit's departure from its subject's mean; None if few subjects have several units."""
    counts = np.bincount(subjects)
    if len(counts) < 2 or np.sum(counts - 1) < _FEWEST_REPEATED:
        return None

    def departures(values: Floats) -> Floats:
        return values - (np.bincount(subjects, values) / counts)[subjects]

    truth = departures(targets)
    spread = weighted_mean(truth**2, weights)
    if not spread > 1e-12 * np.var(targets):
        return None
    return (
        1 - weighted_mean(np.array([departures(row) - truth for row in predictions]) ** 2, weights) / spread
    )
