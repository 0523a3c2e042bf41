import tracemalloc

import numpy as np
import pytest
from identification_cases import ou, plain_directions, random_problem

import obsval
from obsval import InputError, Model


@pytest.mark.parametrize("assume", ["nothing", "stationary"])
@pytest.mark.parametrize("seed", range(4))
def test_the_basis_spans_the_plain_null_space_and_derivatives_match_differences(seed, assume):
    problem = random_problem(seed, size=8 + seed, realised=1 + seed % 2, alternative=2)
    size, result = len(problem.weights), problem.identify(assume)
    plain = plain_directions(problem, assume == "stationary").reshape(-1, size**2)
    basis = result.basis @ np.eye(result.invisible_dimension)
    assert len(plain) == np.linalg.matrix_rank(basis) == result.invisible_dimension
    assert np.linalg.matrix_rank(np.vstack([plain, basis.T]), tol=1e-9) == len(plain)
    probe = np.random.default_rng(seed).standard_normal(size**2)
    assert result.basis.T @ probe == pytest.approx(basis.T @ probe)
    steps = 1e-6 * basis.T.reshape(-1, size, size)
    differences = (problem.value(problem.matrix + steps) - problem.value(problem.matrix - steps)) / 2e-6
    assert result.derivatives() == pytest.approx(differences, abs=1e-6)
    assert result.derivative(1e6 * steps[0]) == pytest.approx(differences[0], abs=1e-6)
    with pytest.raises(InputError, match="invisible direction"):
        result.derivative(np.eye(size))


def test_a_large_basis_is_an_operator():
    model = Model.from_correlation(ou(128, 20))
    result = obsval.identify(model, target="mean", realised="block:4", alternative="block:4")
    assert result.invisible_dimension == 128 * 127 // 2 - 11
    tracemalloc.start()
    direction = (result.basis @ np.ones(result.invisible_dimension)).reshape(128, 128)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 8 * 128**3
    assert np.sum(direction**2) == pytest.approx(result.invisible_dimension)
    hidden = [np.diag(direction), direction[62:66, 62:66], direction[62:66].sum(axis=1), direction.sum()]
    assert max(np.abs(part).max() for part in hidden) < 1e-9
