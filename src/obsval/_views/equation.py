"""A linear predictor as an equation in the user's units."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from obsval._model import Action, Floats
from obsval._protocol.fitted import FittedProtocol

# Rounding the coefficients may move an estimate by this share of its interval's half-width.
_ROUNDING = 0.005


def by_target(fitted: FittedProtocol) -> list[FittedProtocol]:
    """The protocol with each of its targets alone."""
    return [replace(fitted, targets=(one,)) for one in fitted.targets]


def limit(fitted: FittedProtocol) -> str:
    """Where `predict` would not let the equation's result stand, as with a peak below the highest reading."""
    estimate = fitted.first.estimate
    if estimate.published or estimate.outcome is not None or not estimate.is_exact:
        return ""
    # A limit that follows the plain estimate is the readings' own figure.
    low, high = (
        np.unique(end).size > 1 for end in estimate.target.limits(np.array([0.25, 0.5]), np.ones(2, bool))
    )
    if not (low or high):
        return ""
    return (
        f"If the readings themselves give a {'higher' if low else 'lower'} {estimate.target.name}, take that."
    )


def terms(fitted: FittedProtocol, label: Callable[[Action], str] | None = None) -> list[str]:
    """For the first target; none if its estimate is not linear in the readings. `label` names a reading."""
    estimate = fitted.first.estimate
    if estimate.published:
        return [f"estimate = {estimate.published}"]
    equation = fitted.equation()
    if equation is None:
        return []
    label = label or fitted.timeline.label
    readings = [f"reading({label(action)})" for action in fitted.observation.readings]
    covariates = [
        column if covariate.levels is None else f"[{column}]"
        for covariate in fitted.covariates
        for column in covariate.columns
    ]
    sizes: list[ArrayLike] = [
        [1.0],
        [max(map(abs, estimate.signal_range))] * len(readings),
        1 + 2 * abs(estimate.predictor.usual_covariates),
    ]
    intercept, *slopes = _rounded(
        np.hstack(equation), np.hstack(sizes), _ROUNDING * fitted.first.intervals.usual_width
    )
    rest = [
        f"{'−' if slope < 0 else '+'} {_number(abs(slope))} × {name}"
        for slope, name in zip(slopes, [*readings, *covariates], strict=True)
    ]
    return [f"estimate = {_number(intercept)}", *rest]


def _rounded(coefficients: Floats, sizes: Floats, allowed: float) -> list[float]:
    """To the fewest digits, from 3 to 10, that keep the estimate within `allowed` for terms of these sizes."""
    for digits in range(3, 11):
        rounded = [float(f"{value:.{digits}g}") for value in coefficients]
        if np.abs(coefficients - rounded) @ sizes <= allowed:
            break
    return rounded


def _number(value: float) -> str:
    return f"{value:z.10g}".replace("-", "−")
