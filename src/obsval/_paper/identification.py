"""Data from one protocol need not determine the value of another."""

from typing import Any

import numpy as np
from scipy.linalg import toeplitz

import obsval
from obsval._paper.design import TARGETS
from obsval._paper.settings import RunSettings
from obsval._paper.tolerances import exact, rounded
from obsval._results.reproduction import Experiment, Panel, Row

_REALISED = [0]
_ALTERNATIVE = [1, 2]
_STEP = 0.1321
_STEP_ROUNDING = 0.00005


def run(settings: RunSettings) -> Experiment:
    rows = [*_four_points(), *_dimensions(), *_permutation()]
    steps = np.linspace(-_STEP, _STEP, 9)
    series = {
        name: [_model(step).value("mean", protocol) for step in steps]
        for name, protocol in (("realised: Z₀", _REALISED), ("alternative: Z₁, Z₂", _ALTERNATIVE))
    }
    panel = Panel(
        "Four points: models with the same data", "step along (1, −2, 1)", "value", steps.tolist(), series
    )
    return Experiment("identification", rows, [panel], [])


def _model(step: float) -> obsval.Model:
    """ρ(k) = e^(−k), moved along the one direction that the realised data cannot see."""
    return obsval.Model.from_correlation(toeplitz(np.exp(-np.arange(4)) + step * np.array([0, 1, -2, 1])))


def _identify(model: obsval.Model, realised: list[int], assume: Any = "stationary") -> obsval.Identification:
    return obsval.identify(model, target="mean", realised=realised, alternative=_ALTERNATIVE, assume=assume)


def _four_points() -> list[Row]:
    models = [_model(_STEP), _model(-_STEP)]
    moments = np.array([[model.correlation[0].mean(), model.correlation.mean()] for model in models])
    return [
        rounded("four points: Cov(Y, Θ)", "0.388250", moments[0, 0]),
        rounded("four points: Var Θ", "0.428012", moments[0, 1]),
        exact("four points: both models share them (1 = yes)", 1, np.ptp(moments, axis=0).max() < 1e-15),
        _value_row("lower", "0.6817", _STEP),
        _value_row("higher", "0.8274", -_STEP),
    ]


def _value_row(name: str, printed: str, step: float) -> Row:
    """The paper prints the step rounded too, which moves the value by more than a tenth of its last digit."""
    value, moved = (_model(one).value("mean", _ALTERNATIVE) for one in (step, step + _STEP_ROUNDING))
    return rounded(f"four points: {name} value", printed, value, abs(moved - value))


def _dimensions() -> list[Row]:
    before = _identify(_model(0), _REALISED)
    after = _identify(_model(0), [*_REALISED, 1])
    rows = [
        exact("four points: not identified (1 = yes)", 1, before.verdict == "not identified"),
        exact("four points: invisible dimension", 1, before.invisible_dimension),
        exact("with Z₁ added: invisible dimension", 0, after.invisible_dimension),
        exact("with Z₁ added: identified (1 = yes)", 1, after.verdict == "identified"),
    ]
    p = 8
    d = 2
    model = obsval.Model.from_kernel("ou:tau=1", horizon=p, grid=p)
    free = p * (p - 1) // 2 - d * (d + 1) // 2 - d - 1
    return [
        *rows,
        exact(
            f"p = {p}, stationary: dimension p − 3", p - 3, _identify(model, _REALISED).invisible_dimension
        ),
        exact(
            f"p = {p}, {d} readings: dimension ≥ {free} (1 = yes)",
            1,
            _identify(model, [0, 4], "equal-variance").invisible_dimension >= free,
        ),
    ]


def _permutation() -> list[Row]:
    """Z₀ is read, and is correlated with one of two other times; nothing says with which."""
    matrix = np.eye(3)
    matrix[0, 1] = matrix[1, 0] = 0.8
    swap = [0, 2, 1]
    first, second = (obsval.Model.from_correlation(one) for one in (matrix, matrix[np.ix_(swap, swap)]))
    differ = [abs(first.value(target, [1]) - second.value(target, [1])) > 1e-6 for target in TARGETS]
    verdicts = [
        obsval.identify(first, target=target, realised=[0], alternative=[1], assume="equal-variance").verdict
        for target in TARGETS
    ]
    return [
        exact(f"permutation: targets whose values differ, of {len(TARGETS)}", len(TARGETS), sum(differ)),
        exact("permutation: targets not identified", len(TARGETS), verdicts.count("not identified")),
    ]
