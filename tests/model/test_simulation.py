"""The fast paths of simulation, against plain references."""

import numpy as np
import pytest
from pilots import model

from obsval._model import BoxCox, Transform, figures_of, whitener
from obsval._model.scouting import RegressionScout


@pytest.mark.parametrize("scale", [3.0, -3.0])
@pytest.mark.parametrize("target", ["max", "min@2..6", "quantile:0.3", "sd", "max:3"])
def test_a_figure_of_transformed_paths(target, scale):
    parsed, power = model().parse(target), BoxCox(1.0, scale, 0.3)
    values = 4 * model().simulate(50).reshape(5, 10, 24)
    assert figures_of(parsed, Transform((power,), 24), power(values)) == pytest.approx(
        parsed.of_paths(values)
    )


@pytest.mark.parametrize("count", [1, 4, 12])
def test_the_scout_is_a_regression_on_the_readings_sorted_too_and_their_spread(count):
    values = np.exp(model().simulate(2000) / 2)
    truth = values.max(axis=1)
    sets = np.array([np.random.default_rng(seed).permutation(24)[:count] for seed in range(3)])
    expected = []
    for chosen in sets:
        read = values[:, chosen]
        design = np.column_stack([np.ones(2000), read, np.sort(read, axis=1), read.std(axis=1)])
        errors = truth - design @ np.linalg.lstsq(design, truth, rcond=None)[0]
        expected.append(1 - errors.var() / truth.var() / (1 - 2 * count / 2000))
    assert RegressionScout.of(values, truth, model().parse("max")).r2(sets) == pytest.approx(
        expected, abs=2e-3
    )


def test_the_whitener_of_many_readings_with_repeats():
    rows = np.eye(50)[[*range(50), 3, 3, 17]]
    covariance = rows @ model(grid=50).correlation @ rows.T
    whitening = whitener(covariance)
    assert whitening.shape == (53, 50)
    assert covariance @ whitening @ whitening.T @ covariance == pytest.approx(covariance)
