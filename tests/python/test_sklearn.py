"""The scikit-learn estimator, used as scikit-learn's own are."""

import numpy as np
import pandas as pd
import pytest
from pilots import model
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import obsval
from obsval.sklearn import ProtocolRegressor

X = 100 + 15 * model("matern:tau=2,trait=0.2").simulate(80, seed=3)


@pytest.mark.filterwarnings("ignore:.*is more than the")
@parametrize_with_checks([ProtocolRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("target", ["mean", "above:110"])
def test_it_is_the_procedure_that_design_scores(target):
    result = obsval.design(X, target=target, readings=3, splits=1)
    estimator = ProtocolRegressor(target, 3)
    held_out = cross_val_predict(estimator, X, cv=PredefinedSplit(result.folds[0]))
    np.testing.assert_allclose(held_out, result.recommendation.held_out.estimates[0], atol=1e-9)
    assert estimator.fit(X).times_.tolist() == result[result.recommended].times
    np.testing.assert_allclose(estimator.predict(X), obsval.predict(result, X).to_frame().estimate)


def test_only_the_chosen_columns_count_and_rows_keep_their_order():
    estimator = ProtocolRegressor(readings=3).fit(X)
    support = estimator.get_support()
    np.testing.assert_array_equal(estimator.transform(X), X[:, support])
    sparse = np.where(support, X, np.nan)[::-1]
    np.testing.assert_allclose(estimator.predict(sparse), estimator.predict(X)[::-1])
    sparse[1] = np.nan
    assert estimator.predict(sparse)[1] == pytest.approx(X.mean(), abs=0.5)


def test_the_score_is_against_the_rows_own_target_or_the_outcome():
    estimator, truth = ProtocolRegressor("above:110", 3).fit(X[:50]), (X[50:] > 110).mean(axis=1)
    expected = 1 - np.mean((estimator.predict(X[50:]) - truth) ** 2) / truth.var()
    assert estimator.score(X[50:]) == pytest.approx(expected)
    outcome = 3 * X[:, 5] + 7
    fitted = ProtocolRegressor(readings=1).fit(X, outcome)
    assert fitted.times_.tolist() == [5] and fitted.score(X, outcome) > 0.95
    with pytest.raises(obsval.InputError, match="needs y"):
        fitted.score(X)


def test_pipelines_and_searches():
    search = GridSearchCV(
        make_pipeline(FunctionTransformer(np.log), ProtocolRegressor()),
        {"protocolregressor__readings": [1, 5]},
        cv=3,
    )
    assert search.fit(X).best_params_ == {"protocolregressor__readings": 5}
    selected = make_pipeline(ProtocolRegressor(readings=4), LinearRegression())
    assert cross_val_score(selected, X, X.mean(axis=1), cv=3).min() > 0.8


def test_a_search_over_numpy_numbers():
    grid = {"readings": np.arange(1, 6, 4), "noise": np.array([0.5], dtype=np.float32), "seed": np.arange(1)}
    search = GridSearchCV(ProtocolRegressor(), grid, cv=2, error_score="raise").fit(X)
    plain = ProtocolRegressor(readings=5, noise=0.5).fit(X)
    np.testing.assert_array_equal(search.predict(X), plain.predict(X))


@pytest.mark.filterwarnings("ignore:The sample times are uneven")
@pytest.mark.parametrize("pattern", ["{}", "{}h", "C{}"])
def test_a_word_among_the_times_is_refused_until_the_times_are_given(pattern):
    times = [0, 0.5, 1, 2, 4, 8, 24]
    frame = pd.DataFrame(X[:, :7], columns=["Predose", *map(pattern.format, times[1:])])
    with pytest.raises(obsval.InputError, match=r'"Predose" is not a time.*`times=`'):
        ProtocolRegressor("auc", 3).fit(frame)
    areas = (X[:, 1:7] + X[:, :6]) @ np.diff(times) / 2
    estimates = ProtocolRegressor("auc", 3, times=times).fit(frame).predict(frame)
    assert estimates.mean() == pytest.approx(areas.mean(), rel=0.01)


def test_headers_that_are_all_words_count_as_evenly_spaced_with_a_warning():
    frame = pd.DataFrame(X[:, :3], columns=["before", "peak", "after"])
    with pytest.warns(UserWarning, match="taken as 0, 1, 2"):
        assert ProtocolRegressor(readings=3).fit(frame).times_.tolist() == [0, 1, 2]


def test_a_frames_headers_are_its_times():
    frame = pd.DataFrame(X, columns=[f"{hour:02d}:00" for hour in range(24)], index=np.arange(80) % 7)
    estimator = ProtocolRegressor(readings=2, allow="07:00..12:00", min_gap=pd.Timedelta("3h")).fit(frame)
    assert estimator.get_feature_names_out().tolist() == estimator.labels_
    assert 7 <= estimator.times_[0] <= estimator.times_[1] - 3 <= 9
