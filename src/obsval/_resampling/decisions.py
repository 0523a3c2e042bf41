"""How well probabilities tell yes from no."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from obsval._model import Floats, Mask
from obsval._resampling.agreement import DecisionScores, Rate

CERTAINTY = 0.9
_BANDS = (0.1, 0.3, 0.5, 0.7, 0.9)  # of probability, for calibration
Verdict = Literal["yes", "no", "measure more"]


def decision_scores(
    chances: Floats,
    truths: Floats,
    weights: Floats,
    certainty: float,
    rate: Callable[[Mask, Mask], Rate | None],
) -> DecisionScores:
    """From probabilities (rows, m), a row for each split, and the true answers (m,), which are 0 or 1."""
    is_yes = truths > 0
    is_called = chances > 0.5
    is_right = is_called == is_yes
    is_decided = are_decided(chances, certainty)
    undecided = rate(~is_decided, np.ones_like(is_yes))
    assert undecided is not None
    areas = [_area(*roc_curve(row, truths, weights)) for row in chances] if np.ptp(truths) else []
    return DecisionScores(
        certainty=certainty,
        sensitivity=rate(is_right, is_yes),
        specificity=rate(is_right, ~is_yes),
        ppv=rate(is_right, is_called),
        npv=rate(is_right, ~is_called),
        roc_auc=float(np.mean(areas)) if areas else None,
        undecided=undecided,
        wrong_if_decided=rate(~is_right, is_decided),
        roc=roc_curve(chances, truths, weights) if areas else None,
        calibration=_calibration(chances, is_yes, weights, rate),
    )


def are_decided(chances: Floats, certainty: float) -> Mask:
    return np.asarray(np.maximum(chances, 1 - chances) >= certainty - 1e-12)


def verdict_of(chance: float, certainty: float) -> Verdict:
    if not are_decided(np.array(chance), certainty):
        return "measure more"
    return "yes" if chance > 0.5 else "no"


def roc_curve(chances: Floats, truths: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The shares of the noes, and of the yeses, whose probability (..., m) reaches each level, from the highest down."""
    level = np.unique(-chances.ravel(), return_inverse=True)[1]
    sides = (np.broadcast_to(weights * side, chances.shape).ravel() for side in (1 - truths, truths))
    noes, yeses = (np.append(0, np.bincount(level, side).cumsum()) for side in sides)
    return noes / noes[-1], yeses / yeses[-1]


def _area(across: Floats, up: Floats) -> float:
    return float(np.trapezoid(up, across))


def _calibration(
    chances: Floats, is_yes: Mask, weights: Floats, rate: Callable[[Mask, Mask], Rate | None]
) -> tuple[tuple[float, Rate], ...]:
    band = np.searchsorted(_BANDS, chances)
    found = ((band == one, rate(is_yes[None], band == one)) for one in np.unique(band))
    return tuple(
        (float(np.average(chances, weights=weights * among)), yeses)
        for among, yeses in found
        if yeses is not None
    )
