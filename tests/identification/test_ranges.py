from dataclasses import replace

import numpy as np
import pytest
from identification_cases import CLASSES, Problem, exhaustive_range, in_class, ou, random_problem
from scipy.linalg import toeplitz

import obsval
from obsval import Action, InputError, Model
from obsval._identification import compatible, programs
from obsval._identification.classes import Pools


def check_witnesses(problem, result):
    assert [witness.value for witness in result.witnesses] == [result.low, result.high]
    for witness in result.witnesses:
        assert in_class(witness.covariance, result.assume, 1e-8)
        assert np.abs(problem.moments(witness.covariance - problem.matrix)).max() < 1e-7
        assert problem.value(witness.covariance) == pytest.approx(witness.value, abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_bounds_hold_and_tighten_with_assumptions_and_readings(seed):
    problem = random_problem(seed, size=5 + seed, realised=1 + seed % 2, alternative=1 + seed % 3)
    earlier = None
    for assume in CLASSES:
        result = problem.identify(assume)
        richer = problem.with_reading(seed % 5).identify(assume) if CLASSES[seed % 4] == assume else result
        check_witnesses(problem, result)
        assert result.low_bound - 1e-9 <= problem.value(problem.matrix) <= result.high_bound + 1e-9
        assert result.low_bound <= result.low < result.low_bound + 1e-5
        for before, after in [(earlier or result, result), (result, richer)]:
            assert after.low_bound >= before.low_bound - 1e-6
            assert after.high <= before.high_bound + 1e-6
        earlier = result


@pytest.mark.parametrize(
    ("seed", "size", "realised", "assume"),
    [(seed, 4 + seed % 2, 1, CLASSES[1 + seed % 3]) for seed in range(6)]
    + [(8, 3, 1, "nothing"), (9, 4, 2, "nothing")],
)
def test_ends_agree_with_exhaustive_search(seed, size, realised, assume):
    problem = random_problem(seed, size, realised, alternative=1 if size == 3 else 2)
    problem = replace(problem, realised=[Action(time) for time in range(realised)])
    result = problem.identify(assume)
    assert result.invisible_dimension in (1, 2)
    low, high = exhaustive_range(problem, assume)
    assert [result.low, result.high] == pytest.approx([low, high], abs=1e-3)
    assert result.low_bound <= low + 1e-9
    assert result.high_bound >= high - 1e-9


@pytest.mark.parametrize("assume", CLASSES)
@pytest.mark.parametrize("spectral", [False, True])
@pytest.mark.parametrize("error", [1e-4, 0.3])
def test_bounds_survive_a_solver_that_errs(monkeypatch, assume, spectral, error):
    problem = Problem(ou(4, 1), np.full(4, 0.25), [Action(0)], [Action(1), Action(2)], 0.3)
    exact, solve, random = problem.identify(assume), programs._solve, np.random.default_rng(0)

    def careless(program, largest):
        solved = solve(program, largest)
        for leaf in [*program.variables(), *(dual for c in program.constraints for dual in c.dual_variables)]:
            if leaf.value is not None:
                leaf.save_value(leaf.value * (1 + error * random.standard_normal(np.shape(leaf.value))))
        return solved

    monkeypatch.setattr(programs, "_solve", careless)
    monkeypatch.setattr(compatible, "_LARGEST_TOEPLITZ", 0 if spectral else 4)
    monkeypatch.setattr("obsval._identification.lead.REFINEMENTS", 2)
    result = problem.identify(assume)
    check_witnesses(problem, result)
    assert result.low_bound <= exact.low
    assert result.high_bound >= exact.high
    if error < 0.01:
        assert result.low_bound > exact.low - 0.02


@pytest.mark.parametrize("assume", ["stationary", "decreasing"])
def test_mixtures_of_cosines_agree_with_the_toeplitz_block(monkeypatch, assume):
    problem = random_problem(3, size=12, realised=2, alternative=2)
    block = problem.identify(assume)
    monkeypatch.setattr(compatible, "_LARGEST_TOEPLITZ", 0)
    mixture = problem.identify(assume)
    check_witnesses(problem, mixture)
    assert [mixture.low_bound, mixture.low] == pytest.approx([block.low, block.low], abs=3e-5)
    assert mixture.high == pytest.approx(block.high, abs=2e-3)


@pytest.mark.parametrize("weights", [[1, 1, 1, 1], [5, 1, 1], [4, 3, 2, 2, 1], [1, 1], [1, 4, 2, 3]])
@pytest.mark.parametrize("share", [0, 0.05, 0.7, 1])
def test_a_pool_expands_to_any_variance_that_its_average_can_have(weights, share):
    weights = np.array(weights) / sum(weights)
    least = max(2 * weights.max() - 1, 0) ** 2
    variance = least + share * (1 - least)
    matrix = Pools(weights[None]).matrix(np.array([1, variance]))
    assert in_class(matrix, "nothing", 1e-12)
    assert weights @ matrix @ weights == pytest.approx(variance, abs=1e-12)


def test_a_zero_derivative_proves_nothing():
    # The alternative is uncorrelated with the target, so its value is 0, the least possible.
    matrix = np.eye(4)
    matrix[1, 2:] = matrix[2:, 1] = -0.5
    result = Problem(matrix, np.full(4, 0.25), [Action(0)], [Action(1)], 0).identify("nothing")
    assert np.abs(result.derivatives()).max() < 1e-12
    assert result.verdict == "not identified"
    assert result.high > 0.5


def test_identified_outside_the_row_space():
    # By symmetry, a stationary signal's last time is worth what its first is.
    problem = Problem(ou(9, 2), np.full(9, 1 / 9), [Action(0)], [Action(8)], 0)
    result = problem.identify("stationary")
    assert (result.verdict, result.invisible_dimension) == ("identified", 6)
    assert result.low == result.high_bound == pytest.approx(problem.value(problem.matrix))
    assert problem.identify("nothing").verdict == "not identified"


@pytest.mark.parametrize("size", [4, 24])
def test_inequalities_identify_although_directions_remain(size):
    result = Problem(np.eye(size), np.full(size, 1 / size), [Action(0)], [Action(1), Action(2)], 0).identify(
        "decreasing"
    )
    assert (result.verdict, result.invisible_dimension) == ("identified", size - 3)
    assert [result.low_bound, result.high_bound] == pytest.approx([2 / size] * 2, abs=1e-5)


@pytest.mark.parametrize(
    ("matrix", "assume"),
    [
        (toeplitz((-0.5) ** np.arange(6)), "decreasing"),
        (toeplitz((-0.5) ** np.arange(40)), "decreasing"),
        (toeplitz(np.exp(-(np.arange(6) ** 2) / 4)), "convex"),
        (np.exp(-np.abs(np.subtract.outer(*2 * [np.arange(6.0) ** 2])) / 5), "stationary"),
    ],
)
def test_contradictions(matrix, assume):
    model = Model.from_correlation(matrix)
    result = obsval.identify(model, target="mean", realised="at:0,1,2", alternative="at:1", assume=assume)
    assert (result.verdict, result.low, result.witnesses, result.augmentation) == (
        "contradicted",
        None,
        (),
        None,
    )


def test_a_wrong_assumption_that_the_data_cannot_refute_is_flagged():
    matrix = ou(6, 2)
    matrix[3, 4] = matrix[4, 3] = 0.65
    problem = Problem(matrix, np.full(6, 1 / 6), [Action(0)], [Action(2), Action(4)], 0)
    result = problem.identify("stationary")
    check_witnesses(problem, result)
    assert "not stationary" in result.warnings[0]


def test_unequal_standard_deviations_and_noise_in_the_data_units():
    sd = np.array([10.0, 20, 30, 40])
    model = Model.from_correlation(ou(4, 1), sd=sd, mean=100)
    result = obsval.identify(model, target="mean", realised="at:0", alternative="at:1,2", noise=50)
    for witness in result.witnesses:
        other = Model.from_correlation(witness.covariance, sd=sd)
        assert other.value("mean", "at:1,2", noise=50) == pytest.approx(witness.value, abs=1e-7)
        assert sd @ witness.covariance @ sd == pytest.approx(sd @ ou(4, 1) @ sd)
    assert result.low < result.model_value < result.high < result.high_bound + 1e-9 < 1


@pytest.mark.parametrize(("size", "assume"), [(4000, "nothing"), (400, "convex")])
def test_a_fine_grid_is_refused(size, assume):
    with pytest.raises(InputError, match="Coarsen the grid"):
        obsval.identify(
            model="ou:tau=1",
            horizon=1,
            grid=size,
            target="mean",
            realised="block:2",
            alternative="even:2",
            assume=assume,
        )
