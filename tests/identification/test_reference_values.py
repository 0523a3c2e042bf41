"""Figures computed independently of the project."""

import numpy as np
import pytest
from identification_cases import ou, plain_value
from scipy.linalg import toeplitz

import obsval
from obsval import Model


def four_points(assume, realised="at:0", **options):
    model = Model.from_correlation(ou(4, 1))
    return obsval.identify(
        model, target="mean", realised=realised, alternative="at:1,2", assume=assume, **options
    )


@pytest.mark.parametrize(("assume", "low"), [("stationary", 0.680439), ("nothing", 0.429942)])
def test_four_point_range(assume, low):
    result = four_points(assume)
    assert result.verdict == "not identified"
    assert result.model_value == pytest.approx(0.747476, abs=1e-6)
    assert [result.low_bound, result.low] == pytest.approx([low, low], abs=2e-6)
    assert [result.high, result.high_bound] == pytest.approx([1, 1], abs=1e-5)


def test_the_stationary_direction_gives_the_published_pair():
    direction = (four_points("stationary").basis @ np.ones(1)).reshape(4, 4)
    direction /= direction[0, 1]
    assert direction == pytest.approx(toeplitz([0, 1, -2, 1]))
    values = [
        plain_value(ou(4, 1) + step * direction, np.full(4, 0.25), np.eye(4)[1:3])
        for step in (0.13207, -0.13207)
    ]
    assert values == pytest.approx([0.6817, 0.8274], abs=5e-5)


@pytest.mark.parametrize(
    ("assume", "realised", "dimension"),
    [
        ("stationary", "at:0", 1),
        ("stationary", "at:0,1", 0),
        ("nothing", "at:0", 4),
        ("nothing", "at:0,1", 2),
        ("nothing", "at:0,1,2", 0),
    ],
)
def test_four_point_dimensions(assume, realised, dimension):
    result = four_points(assume, realised)
    assert result.invisible_dimension == dimension
    assert (result.verdict == "identified") == (dimension == 0)


@pytest.mark.parametrize("size", range(2, 13))
def test_stationary_dimension(size):
    model = Model.from_correlation(ou(size, 1))
    result = obsval.identify(model, target="mean", realised="at:0", alternative="at:0", assume="stationary")
    assert result.invisible_dimension == max(0, size - 3)


@pytest.mark.parametrize(
    ("assume", "low", "high"),
    [("nothing", 0, 1), ("stationary", 0.75, 1), ("decreasing", 0.8451, 0.9802), ("convex", 0.8893, 0.9253)],
)
def test_twenty_four_points(assume, low, high):
    model = Model.from_correlation(ou(24, 6))
    result = obsval.identify(
        model, target="mean", realised="at:10,11,12,13", alternative="at:2,8,15,21", assume=assume
    )
    assert result.model_value == pytest.approx(0.902091, abs=1e-6)
    assert [result.low_bound, result.low, result.high] == pytest.approx([low, low, high], abs=1e-4)
    assert result.high <= result.high_bound < result.high + 0.002
