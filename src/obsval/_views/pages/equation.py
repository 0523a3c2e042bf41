"""A linear predictor as an equation in the user's units."""

import numpy as np
from numpy.typing import ArrayLike

from obsval._model import Floats, State
from obsval._procedure.fitted import FittedProtocol
from obsval._views.page import Formula, Section

# Rounding the coefficients may move an estimate by this share of its interval's half-width.
_ROUNDING = 0.005
_TITLE = "From readings to an estimate"


def section(fitted: FittedProtocol, otherwise: str = "") -> Section:
    """`otherwise` stands in where the predictor is not linear."""
    predictor = fitted.predictor
    equation = predictor.equation()
    if equation is None:
        return Section(_TITLE, [otherwise])
    readings = [f"reading({fitted.timeline.label(action)})" for action in fitted.protocol.actions]
    covariates = [
        column if covariate.levels is None else f"[{column}]"
        for covariate in fitted.covariates
        for column in covariate.columns
    ]
    sizes: list[ArrayLike] = [
        [1.0],
        [max(map(abs, fitted.signal_range))] * len(readings),
        1 + 2 * abs(predictor.usual_covariates),
    ]
    intercept, *slopes = _rounded(np.hstack(equation), np.hstack(sizes), _ROUNDING * fitted.usual_margin)
    terms = [
        f"{'−' if slope < 0 else '+'} {_number(abs(slope))} × {name}"
        for slope, name in zip(slopes, [*readings, *covariates], strict=True)
    ]
    return Section(_TITLE, [Formula([f"estimate = {_number(intercept)}", *terms]), _key(fitted)])


def _rounded(coefficients: Floats, sizes: Floats, allowed: float) -> list[float]:
    """To the fewest digits, from 3 to 10, that keep the estimate within `allowed` for terms of these sizes."""
    for digits in range(3, 11):
        rounded = [float(f"{value:.{digits}g}") for value in coefficients]
        if np.abs(coefficients - rounded) @ sizes <= allowed:
            break
    return rounded


def _number(value: float) -> str:
    return f"{value:z.10g}".replace("-", "−")


def _key(fitted: FittedProtocol) -> str:
    predictor, target = fitted.predictor, fitted.predictor.target
    if isinstance(target, State):
        states = " or ".join(target.states)
        sentences = [
            f"A reading is 1 in {states} and 0 otherwise; for a window, the share of it in {states}."
        ]
    else:
        sentences = [
            "Readings are in the data's own units; a window or a repeated reading gives its average."
        ]
    if any(covariate.levels for covariate in fitted.covariates):
        sentences.append("A term in square brackets is 1 where it is true and 0 otherwise.")
    if predictor.is_share:
        sentences.append("The estimate is a share: take a result below 0 as 0, and one above 1 as 1.")
    sentences.append("The equation needs every reading; obsval predict also allows for missed ones.")
    return " ".join(sentences)
