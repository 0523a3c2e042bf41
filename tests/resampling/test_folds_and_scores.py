import numpy as np
import pytest
from sklearn.metrics import r2_score

from obsval._resampling.agreement import limits_of_agreement, within_subject_r2
from obsval._resampling.folds import contiguous_folds, shuffled_folds, time_blocks
from obsval._resampling.scores import Scorer, holm


def test_folds_keep_groups_whole_and_balance_strata():
    groups = np.repeat(np.arange(50), np.arange(50) % 3 + 1)
    folds = shuffled_folds(groups, (groups < 10).astype(int), 3, np.random.default_rng(0))
    assert not np.array_equal(folds[0], folds[1])
    for row in folds:
        assert len(set(zip(groups, row, strict=True))) == 50
        assert [len(set(groups[(row == fold) & (groups < 10)])) for fold in range(5)] == [2] * 5


def test_a_long_series_is_cut_into_contiguous_runs():
    dates = np.random.default_rng(1).permutation(400) + 7000.0
    folds = contiguous_folds(time_blocks(dates), 2)[:, dates.argsort()]
    assert folds[0].tolist() == np.repeat(np.arange(5), 80).tolist()
    assert np.count_nonzero(np.diff(folds[1])) == 5


def test_the_pooled_r2_against_scikit_learn():
    random = np.random.default_rng(2)
    targets, weights = random.standard_normal(30), random.random(30)
    good, poor = targets + 0.3 * random.standard_normal(30), -targets
    scorer = Scorer(targets, weights, np.arange(30) // 2, np.arange(30) // 2)
    scores = [r2_score(targets, rows, sample_weight=weights) for rows in (good, poor)]
    value, low, high = scorer.r2(good[None])
    assert low < value == pytest.approx(scores[0]) and value < high < 1
    assert scorer.r2(poor[None])[0] == pytest.approx(scores[1]) and scores[1] < 0
    assert scorer.difference(good[None], poor[None]).value == pytest.approx(scores[0] - scores[1])
    assert scorer.difference(good[None], good[None]).p_value == 1


def test_copies_of_a_unit_do_not_narrow_the_interval():
    random = np.random.default_rng(3)
    targets = random.standard_normal(40)
    predictions = targets + random.standard_normal((1, 40))
    once = Scorer(targets, np.ones(40), np.arange(40), np.arange(40)).r2(predictions)
    copied = Scorer(targets.repeat(5), np.ones(200), *[np.arange(200) // 5] * 2).r2(
        predictions.repeat(5, axis=1)
    )
    assert copied == pytest.approx(once)


def test_holm():
    assert holm([0.04, 0.01, 0.02]) == [True, True, True]
    assert holm([0.04, 0.01, 0.03]) == [False, True, False]


def test_agreement_by_hand():
    targets, ones = np.array([1.0, 3, 11, 13, 21, 23, 31, 33, 41, 43]), np.ones(10)
    subjects = np.arange(10) // 2
    level_only = np.repeat([2.0, 12, 22, 32, 42], 2)[None]
    assert within_subject_r2(level_only, targets, ones, subjects) == pytest.approx(0)
    assert within_subject_r2(targets[None] + 5 * subjects, targets, ones, subjects) == pytest.approx(1)
    assert within_subject_r2(level_only, targets, ones, np.arange(10)) is None
    assert limits_of_agreement(level_only - targets + 2, ones) == pytest.approx((0.04, 3.96))
    scorer = Scorer(targets, ones, np.arange(len(ones)), np.arange(len(ones)))
    assert scorer.rate(level_only > 12.5, targets > 12.5).share == pytest.approx(6 / 7)
    assert scorer.rate(level_only > 99, targets > 99) is None


def test_relative_errors_are_told_apart_where_a_few_large_units_blur_the_r2():
    def tested(seed, spread):
        random = np.random.default_rng(seed)
        targets = random.lognormal(0, 1.5, 50)
        first, second = targets * (1 + random.normal(0, [[0.05], [spread]], (2, 50)))
        scorer = Scorer(targets, np.ones(50), np.arange(50), np.arange(50))
        relative = scorer.relative_difference(first, second)
        squared = [np.mean((one / targets - 1) ** 2) for one in (first, second)]
        assert relative.value == pytest.approx(np.log(squared[1] / squared[0]))
        return relative.p_value < 0.05, scorer.difference(first, second).p_value < 0.05

    equal, unequal = (
        np.mean([tested(seed, spread) for seed in range(400)], axis=0) for spread in (0.05, 0.1)
    )
    assert equal[0] < 0.07
    assert unequal[0] > 0.9 > 0.5 > unequal[1]
