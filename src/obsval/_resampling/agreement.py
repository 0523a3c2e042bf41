"""The figures by which users judge whether estimates agree with the truth."""

from dataclasses import dataclass, field

import numpy as np

from obsval._model import Floats, Indices, Mask

_FEWEST_REPEATED = 5


@dataclass(frozen=True, eq=False)
class HeldOut:
    """How the estimates for units left out of the fitting agree with their targets.

    `low` and `high` are the 95% interval of `r2`. Errors are in the target's units. The last four figures
    are None unless subjects have several units, or a tolerance or a cut-off was given.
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
    estimates: Floats = field(repr=False)  # (splits, units), in the pilot's order


def weighted_mean(values: Floats | Mask, weights: Floats) -> float:
    """The mean of values (repeats, m) over both axes."""
    return float(np.mean(values @ weights) / weights.sum())


def limits_of_agreement(errors: Floats, weights: Floats) -> tuple[float, float]:
    """Bland and Altman's: the bias ± 1.96 standard deviations of the error."""
    bias = weighted_mean(errors, weights)
    margin = 1.96 * np.sqrt(weighted_mean((errors - bias) ** 2, weights))
    return float(bias - margin), float(bias + margin)


def hit_rate(called: Mask, among: Mask, weights: Floats) -> float | None:
    """The share of the units in `among` that were called; None if there is no such unit."""
    return weighted_mean(called[:, among], weights[among]) if among.any() else None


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
