"""Extra readings, and the choice among alternatives."""

from itertools import combinations

import numpy as np
import pytest
from identification_cases import in_class, ou, plain_value
from scipy.linalg import toeplitz

import obsval
from obsval import Action, Model


def identify(size, realised, assume, **options):
    model = Model.from_correlation(ou(size, 2))
    return obsval.identify(model, target="mean", realised=realised, assume=assume, **options)


@pytest.mark.parametrize(
    ("size", "realised", "alternative", "assume", "times"),
    [
        (4, "at:0", "at:1,2", "stationary", (1,)),
        (4, "at:0", "at:1,2", "nothing", (1, 2)),
        (4, "at:0", "at:1,2,3", "nothing", (1, 2)),
        (12, "at:0", "at:0,4..8", "nothing", ((4, 8),)),
        (12, "at:0..3,4..7", "at:0..4,3..7", "nothing", ((0, 4),)),
        (12, "at:0", "at:0", "nothing", ()),
    ],
)
def test_cheapest_augmentation(size, realised, alternative, assume, times):
    result = identify(size, realised, assume, alternative=alternative)
    assert (result.augmentation.times, result.augmentation.cost) == (times, len(times))
    assert result.augmentation.cheapest
    richer = identify(size, [*result.realised, *result.augmentation.actions], assume, alternative=alternative)
    assert richer.verdict == "identified"


def test_no_smaller_set_identifies():
    remedy = identify(7, [0], "convex", alternative=[1, 3, 4, 5]).augmentation
    assert len(remedy.times) < 4
    for extra in combinations(range(1, 7), len(remedy.times) - 1):
        assert identify(7, [0, *extra], "convex", alternative=[1, 3, 4, 5]).verdict == "not identified"


def test_a_costly_reading_is_replaced_by_cheaper_ones():
    assert identify(8, [0], "nothing", alternative=[Action(2, 4, cost=5)]).augmentation.times == (2, 3)


def test_the_extra_reading_is_the_best_of_all():
    widths = {}
    for time in range(1, 10):
        result = identify(10, [0, time], "convex", alternative=[2, 5, 8])
        widths[time] = result.high - result.low
    extra = identify(10, [0], "convex", alternative=[2, 5, 8], extra_reading=True).extra_reading
    assert widths[extra.time] == pytest.approx(min(widths.values()), abs=1e-5)
    assert extra.range.high - extra.range.low == pytest.approx(widths[extra.time], abs=1e-5)


@pytest.mark.parametrize("assume", ["stationary", "decreasing"])
def test_choice_against_every_compatible_model(assume):
    options = [[1, 2], [0, 3], [0, 2], [1]]
    result = identify(4, [0], assume, alternatives=options, noise=0.2)
    matrices = ou(4, 2) + np.linspace(-1, 1, 40001)[:, None, None] * toeplitz([0, 1, -2, 1])
    matrices = matrices[in_class(matrices, assume, 0)]
    values = np.array([plain_value(matrices, np.full(4, 0.25), np.eye(4)[times], 0.2) for times in options])
    names, choice = [alternative.name for alternative in result.alternatives], result.choice
    regrets = (values.max(axis=0) - values).max(axis=1)
    assert choice.regrets == pytest.approx(regrets, abs=1e-3)
    assert np.all(choice.regret_bounds >= regrets - 1e-9)
    assert (choice.minimax_regret.name, choice.minimax_regret.proven) == (names[regrets.argmin()], True)
    assert (choice.best_worst_case.name, choice.best_worst_case.proven) == (
        names[values.min(axis=1).argmax()],
        True,
    )
    dominant = {
        (names[i], names[j]) for i, j in np.ndindex(4, 4) if i != j and np.all(values[i] >= values[j])
    }
    assert {(pair.better, pair.worse) for pair in choice.dominance} == dominant
    assert all(pair.proven for pair in choice.dominance)


def test_repeats_dominate_but_noisier_readings_do_not():
    options = [[Action(3, repeats=2)], [Action(3)], [Action(3, noise=2.0), Action(5)]]
    choice = identify(8, [0], "nothing", alternatives=options, noise=0.5).choice
    assert [(pair.better, pair.worse, pair.proven) for pair in choice.dominance] == [("at:3x2", "at:3", True)]


def test_a_nonlinear_choice_is_found_by_search():
    model = Model.from_correlation(ou(6, 2))
    choice = obsval.identify(model, target="above:0", realised=[0], alternatives=[[2], [1, 4], [1]]).choice
    proven = {(pair.better, pair.worse) for pair in choice.dominance if pair.proven}
    assert proven == {("at:1,4", "at:1")}
    assert not choice.minimax_regret.proven


def test_a_search_among_permutations_says_how_little_it_tried():
    model = obsval.Model.from_correlation([[1, 0.6, 0], [0.6, 1, 0], [0, 0, 1]])
    for target, is_limited in (("above:0", True), ("mean", False)):
        result = obsval.identify(model, target=target, realised="at:0", alternatives=["at:1", "at:2"])
        assert ("only exchanges of times" in " ".join(str(result).split())) == is_limited
