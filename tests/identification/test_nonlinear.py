from itertools import permutations

import numpy as np
import pytest
from identification_cases import ou

import obsval
from obsval import InputError, Model

THREE = np.array([[1, 0.6, 0], [0.6, 1, 0], [0, 0, 1]])


def identify(matrix, target="above:0", realised="at:0", alternative="at:1", assume="nothing", **model):
    source = Model.from_correlation(matrix, **model)
    return obsval.identify(source, target=target, realised=realised, alternative=alternative, assume=assume)


@pytest.mark.parametrize("target", ["above:0", "above:1", "outside:-1:1", "logistic:2", np.square])
def test_three_point_example(target):
    result = identify(THREE, target)
    assert result.verdict == "not identified"
    assert result.witnesses[0].covariance == pytest.approx(THREE[np.ix_([0, 2, 1], [0, 2, 1])])
    assert result.witnesses[1].covariance == pytest.approx(THREE)
    assert (result.low_bound, result.high_bound) == (0, 1)
    assert result.augmentation.times == (1,)


def test_three_point_values_in_closed_form():
    result, variance = identify(THREE), 3 * np.arcsin(1) + 2 * np.arcsin(0.6)
    assert result.low == pytest.approx(np.arcsin(1) / variance)
    assert result.high == pytest.approx((np.arcsin(1) + 2 * np.arcsin(0.6) + np.arcsin(0.36)) / variance)


def test_small_grids_try_every_permutation():
    matrix = np.corrcoef(np.random.default_rng(1).standard_normal((5, 9)))
    orders = [[0, *rest] for rest in permutations(range(1, 5))]
    values = [Model.from_correlation(matrix[np.ix_(o, o)]).value("above:0.5", "at:1,3") for o in orders]
    result = identify(matrix, "above:0.5", alternative="at:1,3")
    assert [result.low, result.high] == pytest.approx([min(values), max(values)])


def test_swaps_on_a_larger_grid_keep_the_readings_and_weights():
    matrix = np.corrcoef(np.random.default_rng(2).standard_normal((20, 40)))
    weights = np.repeat([1, 2], 10)
    result = identify(matrix, realised="at:0,2..6", alternative="at:0,4,12", weights=weights)
    assert result.verdict == "not identified"
    assert result.low_bound == pytest.approx(
        Model.from_correlation(matrix, weights=weights).value("above:0", "at:0")
    )
    for witness in result.witnesses:
        order = np.array(
            [np.abs(matrix.sum(axis=1) - total).argmin() for total in witness.covariance.sum(axis=1)]
        )
        assert witness.covariance == pytest.approx(matrix[np.ix_(order, order)])
        assert (order[0], set(order[2:6]), set(order[10:])) == (0, {2, 3, 4, 5}, set(range(10, 20)))


@pytest.mark.parametrize("model", [{"weights": [1, 2, 3]}, {"mean": [0, 0, 1]}, {"sd": [1, 1, 2]}])
def test_times_that_the_target_tells_apart_are_not_exchanged(model):
    assert identify(THREE, "above:0.5", **model).verdict == "undetermined"


@pytest.mark.parametrize("size", [4, 16])
def test_a_permutation_must_stay_in_the_class(size):
    assert identify(ou(size, 1), assume="stationary").verdict == "undetermined"


def test_the_target_row_identifies_only_a_linear_target():
    assert identify(THREE, "mean", "at:0,1", "at:2").verdict == "identified"
    assert identify(THREE, "above:0", "at:0,1", "at:2").verdict == "undetermined"


def test_readings_among_the_realised_are_identified():
    result = identify(ou(6, 2), realised="at:0,1,4", alternative="at:0..2,4")
    assert result.verdict == "identified"
    assert result.low_bound == result.high_bound == pytest.approx(result.model_value)
    with pytest.raises(InputError, match="linear target"):
        result.derivatives()


def test_a_stationary_signal_is_identified_once_every_lag_is_read():
    assert (
        identify(ou(4, 2), realised="at:0,1,3", alternative="at:2", assume="stationary").verdict
        == "identified"
    )


def test_only_the_readings_can_contradict_an_assumption():
    assert identify(THREE, realised="at:0,1,2", assume="stationary").verdict == "contradicted"
    assert identify(THREE, assume="stationary").verdict == "undetermined"
