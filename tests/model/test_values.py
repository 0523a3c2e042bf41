"""Values against reference figures, quadrature and simulation."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import expit, ndtr

import obsval
from obsval._model.marginals import Affine
from obsval._model.steps import threshold_covariance
from obsval._notation.targets import parse_average

OU = obsval.Model.from_kernel("ou:tau=1", horizon=10, grid=128)
FOUR_OF_TWELVE = np.linspace(0.5, 9.5, 12)[[2, 4, 7, 9]]


@pytest.mark.parametrize(
    ("target", "expected"),
    [("mean", 0.4993), ("above:0", 0.4595), ("above:1.5", 0.3516), ("logistic:2", 0.4898)],
)
def test_reference_values(target, expected):
    assert OU.value(target, FOUR_OF_TWELVE, noise=0.4) == pytest.approx(expected, abs=5e-5)


def stationary(lags):
    index = np.arange(len(lags))
    return obsval.Model.from_correlation(np.asarray(lags)[abs(index[:, None] - index)])


def test_reference_values_without_noise():
    lags, shift = np.exp(-np.arange(4)), 0.13207 * np.array([0, 1, -2, 1])
    assert stationary(lags).value("mean", "at:1,2") == pytest.approx(0.747476, abs=1e-6)
    shifted = sorted(stationary(lags + sign * shift).value("mean", "at:1,2") for sign in (1, -1))
    assert shifted == pytest.approx([0.6817, 0.8274], abs=5e-5)
    assert stationary(np.exp(-np.arange(24) / 6)).value("mean", "at:2,8,15,21") == pytest.approx(
        0.902091, abs=1e-6
    )


def plackett(a, b, r):
    def density(angle):
        return math.exp(-((a - b) ** 2 + 2 * a * b * (1 - math.sin(angle))) / (2 * math.cos(angle) ** 2))

    return quad(density, 0, math.asin(r), epsabs=0, epsrel=1e-11, limit=300)[0] / (2 * math.pi)


@pytest.mark.parametrize(
    ("a", "b"), [(0, 0), (0, 1), (-1, 0), (1.5, 1.5), (-0.7, 2), (-2, -3), (7, 7), (-8, -7.5)]
)
@pytest.mark.parametrize("r", [-1, -0.999, -0.4, 0, 0.3, 0.95, 0.99999, 1])
def test_threshold_covariance_against_quadrature(a, b, r):
    scale = math.sqrt(ndtr(-abs(a)) * ndtr(-abs(b)))
    ours = threshold_covariance(np.array([a], float), np.array([b], float), np.array([r], float))[0]
    assert ours == pytest.approx(plackett(a, b, r), abs=1e-9 * scale)


@pytest.mark.parametrize("level", [1.0, 4.0, 8.0, -8.0])
def test_far_thresholds_with_noiseless_readings(level):
    model = obsval.Model.from_kernel("ou:tau=4", horizon=10, grid=10)
    read = [2, 7]
    matrix = model.correlation
    explained = matrix[:, read] @ np.linalg.solve(matrix[np.ix_(read, read)], matrix[read])
    explained[read, read] = 1
    top, bottom = (sum(plackett(level, level, r) for r in m.ravel()) for m in (explained, matrix))
    assert model.value(f"above:{level}", model.times[read]) == pytest.approx(top / bottom, abs=1e-6)


UNEQUAL = obsval.Model.from_kernel(
    "matern:tau=3,trait=0.1",
    horizon=10,
    grid=12,
    mean=100 + 15 * np.sin(np.arange(12)),
    sd=np.linspace(10, 30, 12),
    weights=np.linspace(0, 2, 12),
)
TARGETS = [
    "mean",
    "above:120",
    "below:80",
    "between:85:125",
    "outside:85:125",
    "logistic:0.2:110",
    lambda x: np.maximum(x - 110, 0),
    lambda x: x if x > 105 else 0.0,
]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("noise", [0.0, 80.0])
def test_values_against_simulation(target, noise):
    """Two trajectories that share their readings have targets whose correlation is the Bayes value."""
    random, count = np.random.default_rng(1), 200_000
    rows = np.zeros((3, 12))
    rows[0, 3] = rows[1, 10] = 1
    rows[2, 5:8] = 1 / 3
    errors = np.array([noise, noise / 2, noise])
    covariance = UNEQUAL.correlation * np.outer(UNEQUAL.marginals.sd, UNEQUAL.marginals.sd)
    gain = np.linalg.solve(rows @ covariance @ rows.T + np.diag(errors), rows @ covariance)
    first, other = (UNEQUAL.simulate(count, seed=random) for _ in range(2))
    read, other_read = (
        x @ rows.T + np.sqrt(errors) * random.standard_normal((count, 3)) for x in (first, other)
    )
    twin = other + (read - other_read) @ gain
    truth, twin_truth = (parse_average(target)(x) @ UNEQUAL.timeline.grid.weights for x in (first, twin))
    protocol = [UNEQUAL.times[3], obsval.Action(UNEQUAL.times[10], repeats=2), obsval.Action(4.2, 6.6)]

    bayes, linear = (UNEQUAL.value(target, protocol, noise=noise, linear=flag) for flag in (False, True))
    assert bayes == pytest.approx(np.corrcoef(truth, twin_truth)[0, 1], abs=0.006)
    design = np.column_stack([np.ones(count), read])
    assert linear == pytest.approx(1 - np.linalg.lstsq(design, truth)[1][0] / count / truth.var(), abs=0.006)
    assert linear <= bayes + 1e-12


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda x: x > 120, "above:120"),
        (lambda x: 85 <= x <= 125, "between:85:125"),
        (lambda x: 3 * x - 7, "mean"),
        (lambda x: expit(0.2 * (x - 110)), "logistic:0.2:110"),
    ],
)
def test_a_function_equals_the_target_that_it_spells(function, named):
    assert UNEQUAL.value(function, "even:3") == pytest.approx(UNEQUAL.value(named, "even:3"), abs=1e-7)


def relu_covariance(r):
    return (np.sqrt(1 - r**2) + r * (np.pi - np.arccos(r)) - 1) / (2 * np.pi)


def probit_covariance(slope):
    return lambda r: np.arcsin(r * slope**2 / (1 + slope**2)) / (2 * np.pi)


@pytest.mark.parametrize(
    ("function", "covariance"),
    [
        (lambda z: np.maximum(z, 0), relu_covariance),
        (np.exp, lambda r: np.e * np.expm1(r)),
        (np.square, lambda r: 2 * r**2),
        (lambda z: ndtr(30 * z), probit_covariance(30)),
        (
            lambda z: np.maximum(z, 0) + (z > 0),
            lambda r: relu_covariance(r) + np.arcsin(r) / (2 * np.pi) + r / np.sqrt(2 * np.pi),
        ),
    ],
)
@pytest.mark.parametrize("kernel", ["ou:tau=1", "matern:tau=4", "periodic:tau=9,period=3"])
def test_functions_against_closed_forms(function, covariance, kernel):
    model = obsval.Model.from_kernel(kernel, horizon=10, grid=48)
    read, matrix = [6, 20, 41], model.correlation
    explained = matrix[:, read] @ np.linalg.solve(matrix[np.ix_(read, read)], matrix[read])
    expected = covariance(np.clip(explained, -1, 1)).sum() / covariance(matrix).sum()
    assert model.value(function, model.times[read]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("target", TARGETS)
def test_the_bayes_predictor_is_the_conditional_mean(target):
    parsed, marginals = parse_average(target), Affine(np.array([100.0, 120.0]), np.array([20.0, 10.0]))
    mean, variance = np.array([[0.4, -1.0]]), np.array([0.5, 0.0])
    quantiles = np.linspace(-8, 8, 400_001)
    mass = np.exp(-(quantiles**2) / 2)
    draws = marginals.from_latent(mean + np.sqrt(variance) * quantiles[:, None], np.arange(2))
    expected = np.average(parsed(draws).mean(axis=1), weights=mass)
    latent = parsed.latent(np.full(2, 0.5), marginals)
    assert latent.expected(mean, variance)[0] == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("target", ["mean", "above:1", "logistic:2"])
def test_ends_of_the_scale(target):
    model = obsval.Model.from_kernel("ou:tau=1", horizon=10, grid=16)
    assert model.value(target, []) == 0
    assert model.value(target, "even:16") == pytest.approx(1, abs=1e-6)
    assert model.value(target, "at:3,3,7") == pytest.approx(model.value(target, "at:3,7"), abs=1e-7)
    assert model.value(target, "at:3x2", noise=1) == pytest.approx(model.value(target, "at:3,3", noise=1))


def test_a_time_that_never_varies_adds_nothing():
    model = obsval.Model.from_correlation(np.eye(3), sd=[0, 1, 1])
    for target in ("mean", "above:0", "below:0", "logistic:1"):
        assert model.value(target, "at:0") == pytest.approx(0)
        assert model.value(target, "at:0,1") == pytest.approx(0.5)


@pytest.mark.parametrize("target", [lambda z: 1.3 + 0 * z, "above:1000", "logistic:0"])
def test_a_constant_target_has_no_value(target):
    with pytest.raises(obsval.InputError, match="same for every unit"):
        OU.value(target, "even:2")


@pytest.mark.parametrize("function", TARGETS[-2:])
def test_a_rough_function_is_close_to_the_fine_one(function):
    rough = replace(parse_average(function), is_rough=True)
    assert UNEQUAL.value(rough, "even:3") == pytest.approx(UNEQUAL.value(function, "even:3"), abs=1e-4)
