import numpy as np
import pytest

import obsval
from obsval._model.actions import Action
from obsval._model.grid import Grid, block_indices, even_indices
from obsval._model.objective import whitener

TIMES = (np.arange(8) + 0.5) / 2
LAG = np.abs(TIMES[:, None] - TIMES)
SCALE = 1 + 0.3 * TIMES


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("ou:tau=2", np.exp(-LAG / 2)),
        ("matern:tau=2", (1 + LAG) * np.exp(-LAG)),
        ("periodic:tau=5,period=2", np.exp(-LAG / 5) * np.cos(np.pi * LAG)),
        ("ou:tau=2,trait=0.2", 0.2 + 0.8 * np.exp(-LAG / 2)),
        ("1*ou:tau=1+3*ou:tau=6", 0.25 * np.exp(-LAG) + 0.75 * np.exp(-LAG / 6)),
        ("varying:tau=1,slope=0.3", np.exp(-LAG / np.sqrt(np.outer(SCALE, SCALE)))),
        (lambda t: 1 + 0.3 * t, np.exp(-LAG / np.sqrt(np.outer(SCALE, SCALE)))),
    ],
)
def test_kernels_against_their_formulas(kernel, expected):
    model = obsval.Model.from_kernel(kernel, horizon=4, grid=8)
    assert model.times == pytest.approx(TIMES)
    assert model.correlation == pytest.approx(expected)


def test_a_time_scale_that_gives_no_correlation_is_refused():
    with pytest.raises(obsval.InputError, match="not positive semidefinite"):
        obsval.Model.from_kernel(lambda t: np.where(np.arange(len(t)) == 4, 1e4, 0.01), horizon=4, grid=8)


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        ([[1, 0.5, 0], [0.5, 1, 0]], "p rows of p numbers"),
        ([[1, 0.5], [0.4, 1]], "symmetric"),
        ([[2, 0.5], [0.5, 1]], "diagonal"),
        ([[1, np.nan], [np.nan, 1]], "not a number"),
        ([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]], "smallest eigenvalue"),
    ],
)
def test_a_matrix_that_is_no_correlation(matrix, cause):
    with pytest.raises(obsval.InputError, match=cause):
        obsval.Model.from_correlation(matrix)


def test_templates():
    assert even_indices(4, 96).tolist() == [12, 36, 60, 84]
    assert even_indices(3, 25).tolist() == [4, 12, 20]
    assert block_indices(4, 96).tolist() == [46, 47, 48, 49]


def test_a_tie_goes_to_the_later_time():
    grid = Grid.midpoints(10, 0, 1)
    assert [grid.nearest(time) for time in (-1, 0.1, 0.3, 0.7, 0.349, 2)] == [0, 1, 3, 7, 3, 9]


def test_a_window_holds_its_start_but_not_its_end_and_may_wrap():
    day = Grid(np.arange(24.0), np.full(24, 1 / 24), 0, 24, cyclic=True)
    assert day.support(Action(8, 10)).tolist() == [8, 9]
    assert day.support(Action(22, 2)).tolist() == [0, 1, 22, 23]
    assert len(day.support(Action(0, 24))) == 24


def test_the_whitener_inverts_a_singular_covariance():
    root = np.random.default_rng(0).standard_normal((7, 4)) * np.logspace(-3, 3, 7)[:, None]
    covariance = root @ root.T
    white = whitener(covariance)
    assert white.shape == (7, 4)
    assert covariance @ white @ white.T @ covariance == pytest.approx(covariance, rel=1e-8)
