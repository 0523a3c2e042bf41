"""A true-or-false target: its values, its probabilities on new units, and what is said of them."""

import json

import numpy as np
import pandas as pd
import pytest
from pilots import model
from scipy.special import ndtr
from scipy.stats import multivariate_normal
from sklearn.metrics import roc_auc_score

import obsval
from obsval._notation.spelling import as_formula
from obsval._resampling.scores import Scorer

TRUTH = model("ou:tau=4", grid=12, mean=100, sd=10)
PILOT = TRUTH.simulate(80)
NEW = TRUTH.simulate(1500, seed=1)
HIGH = "mean(x) > 103"


def skewed(values):
    """With a strong daily profile."""
    return np.exp((values - 100) / 14) * (2 + 1.5 * np.sin(np.arange(12) / 2))


def chances(protocol, values, **options):
    return obsval.predict(protocol, values, **options).per_unit().estimate.to_numpy()


@pytest.fixture(scope="module")
def compared():
    return obsval.compare(PILOT, target=HIGH, protocols="at:1,5,10")


def test_the_value_of_a_decision_on_a_mean_has_its_closed_form():
    z = -3 / (10 * np.sqrt(TRUTH.correlation.mean()))
    r2 = TRUTH.value("mean", "even:3")
    both = multivariate_normal(cov=[[1, r2], [r2, 1]]).cdf([z, z])
    expected = (both - ndtr(z) ** 2) / (ndtr(z) * ndtr(-z))
    assert TRUTH.value(HIGH, "even:3") == pytest.approx(expected, abs=1e-4)
    assert TRUTH.value("mean(x) <= 103", "even:3") == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("missed", [[], [5, 10]])
def test_probabilities_are_near_the_true_conditional_ones(compared, missed):
    read = [at for at in (1, 5, 10) if at not in missed]
    covariance = 100 * TRUTH.correlation
    cross = covariance[read].mean(axis=1)
    slopes = np.linalg.solve(covariance[np.ix_(read, read)], cross)
    exact = ndtr(((NEW[:, read] - 100) @ slopes - 3) / np.sqrt(covariance.mean() - slopes @ cross))
    values = NEW.copy()
    values[:, missed] = np.nan
    assert np.abs(chances(compared, values) - exact).mean() < 0.06


@pytest.mark.parametrize(
    ("target", "answer"),
    [
        ("mean(x) < 2", lambda x: x.mean(axis=1) < 2),
        ("mean(x > 5) > 0", lambda x: (x > 5).any(axis=1)),
        ("mean(x > 2) >= 0.5", lambda x: (x > 2).sum(axis=1) >= 6),
        (
            "mean(x) > 2 and cv(x) < 0.7",
            lambda x: (x.mean(axis=1) > 2) & (x.std(axis=1) < 0.7 * x.mean(axis=1)),
        ),
        (lambda times, x: x.mean() > 2.5, lambda x: x.mean(axis=1) > 2.5),
    ],
)
def test_new_units_of_a_skewed_signal_are_decided_rightly_from_a_saved_file(target, answer, tmp_path):
    result = obsval.compare(skewed(PILOT), target=target, protocols="even:4", splits=1)
    result.save(tmp_path / "saved.json")
    new = skewed(NEW)
    found = obsval.predict(tmp_path / "saved.json", new).per_unit()
    assert found.estimate.to_numpy() == pytest.approx(chances(result, new))
    truth = answer(new)
    is_decided = (found.decision != "measure more").to_numpy()
    assert is_decided.mean() > 0.25
    assert np.mean(((found.decision == "yes") == truth)[is_decided]) > 0.93
    assert np.mean((found.estimate - truth) ** 2) < 0.65 * truth.var()


def test_a_peak_that_a_reading_shows_settles_the_answer():
    result = obsval.compare(PILOT, target="max(x) <= 115", protocols="at:2,8", splits=1)
    is_seen = NEW[:, [2, 8]].max(axis=1) > 115
    assert ((chances(result, NEW) == 0) == is_seen).all()


def test_check_counts_as_numpy_does(compared):
    found = chances(compared, NEW)
    truth = NEW.mean(axis=1) > 103
    called = found > 0.5
    is_decided = np.maximum(found, 1 - found) >= 0.8
    checked = obsval.check(compared, NEW, certainty=0.8)
    figures = checked.to_dict()["decision"]
    expected = {
        "sensitivity": called[truth].mean(),
        "specificity": 1 - called[~truth].mean(),
        "ppv": truth[called].mean(),
        "npv": 1 - truth[~called].mean(),
        "roc_auc": roc_auc_score(truth, found),
        "undecided": 1 - is_decided.mean(),
        "wrong_if_decided": (called != truth)[is_decided].mean(),
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)
    assert figures["counts"]["ppv"]["units"] == called.sum()
    assert checked.holds


def test_check_fails_decisions_that_have_become_wrong(compared):
    shifted = NEW + 9
    shifted[:, [1, 5, 10]] = NEW[:, [1, 5, 10]]
    assert "decisions" in obsval.check(compared, shifted).failures


def test_rates_over_splits_pool_the_calls_and_weigh_the_units():
    weights = np.array([1.0, 1, 2, 2])
    ids = np.arange(4)
    scorer = Scorer(np.array([1.0, 1, 0, 0]), weights, ids, ids, certainty=0.9)
    scores = scorer.decision(np.array([[0.95, 0.6, 0.92, 0.05], [0.95, 0.4, 0.3, 0.4]]))
    assert scores.ppv.share == pytest.approx(3 / 5)
    assert (scores.ppv.found, scores.ppv.units) == (1.5, 2)
    assert scores.wrong_if_decided.share == pytest.approx(2 / 6)


def test_a_held_out_unit_teaches_its_own_probability_nothing(compared):
    changed = PILOT.copy()
    changed[0, [0, 2, 3, 7]] += 60
    other = obsval.compare(changed, target=HIGH, protocols="at:1,5,10")
    before, after = (one.protocols[0].held_out.estimates for one in (compared, other))
    assert after[:, 0] == pytest.approx(before[:, 0])
    assert np.abs(after - before).max() > 0.01


def test_the_certainty_is_saved_and_can_be_changed(tmp_path):
    obsval.compare(PILOT, target=HIGH, protocols="even:3", certainty=0.75, splits=1).save(tmp_path / "p.json")
    for asked, level in ((None, 0.75), (0.99, 0.99)):
        result = obsval.predict(tmp_path / "p.json", NEW[:200], certainty=asked)
        result.to_csv(tmp_path / "p.csv")
        table = pd.read_csv(tmp_path / "p.csv")
        expected = np.select(
            [table.estimate >= level, table.estimate <= 1 - level], ["yes", "no"], "measure more"
        )
        assert list(table.decision) == list(expected)
        assert [one["decision"] for one in result.to_dict()["predictions"]] == list(expected)


def test_a_model_scores_decisions_on_simulated_units():
    result = obsval.design(TRUTH, target=HIGH, readings=3)
    promised = result[result.recommended]
    checked = obsval.check(result, NEW, times=TRUTH.times)
    assert checked.held_out.r2 == pytest.approx(promised.model_value, abs=0.05)
    assert checked.decision.undecided.share == pytest.approx(promised.decision.undecided.share, abs=0.04)


def test_the_readings_go_where_the_answer_is_in_doubt():
    # Late in the day the share varies most, but only an early reading can tell whether it passes a half.
    early = np.arange(12) < 6
    correlation = np.where(early[:, None] == early, 0.9, 0.0) + 0.1 * np.eye(12)
    signal = obsval.Model.from_correlation(correlation, mean=np.where(early, -1.2, 0.0))
    for_share = obsval.design(signal, target="mean(x > 0)", readings=1)
    for_decision = obsval.design(signal, target="mean(x > 0) > 0.55", readings=1)
    assert for_share["searched"].times[0] >= 6 > for_decision["searched"].times[0]


def test_an_outcome_gives_the_answers():
    answers = (PILOT.mean(axis=1) > 97).astype(float)
    result = obsval.compare(PILOT, target=HIGH, outcome=answers, protocols="even:4", splits=1)
    assert np.mean((chances(result, NEW) > 0.5) == (NEW.mean(axis=1) > 97)) > 0.85
    with pytest.raises(obsval.InputError, match="column of 1 and 0"):
        obsval.compare(PILOT, target=HIGH, outcome=PILOT.mean(axis=1), protocols="even:4")


def test_the_plain_answer_is_the_formula_on_the_readings(tmp_path):
    obsval.compare(PILOT, target=HIGH, protocols="at:2,8", predictor="plain", splits=1).save(
        tmp_path / "p.json"
    )
    assert (chances(tmp_path / "p.json", NEW) == (NEW[:, [2, 8]].mean(axis=1) > 103)).all()


def test_only_a_yes_or_no_has_these_figures():
    result = obsval.compare(PILOT, target=["mean", HIGH, "any:above:115"], protocols="even:3", splits=1)
    content = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert [one["protocols"][0]["decision"] is None for one in content["targets"]] == [True, False, False]
    with pytest.raises(obsval.InputError, match="not true or false"):
        obsval.compare(PILOT, target="mean", protocols="even:3", certainty=0.9)


def test_a_cutoff_names_the_formula_that_designs_for_it():
    result = obsval.compare(PILOT, target="above:105", protocols="even:3", cutoff="25%", splits=1)
    assert "'mean(x > 105) > 0.25'" in " ".join(str(result).split())


@pytest.mark.parametrize(
    "name", ["auc@2..8", "outside:90:110", "quantile:95%", "max:3", "logistic:0.2:100", "contrast:0..4,6..11"]
)
def test_the_named_formula_is_of_the_same_figure(name):
    pilot = obsval.read(PILOT)
    assert pilot.targets(as_formula(name)) == pytest.approx(pilot.targets(name))


def test_the_text_and_the_report_show_the_decisions(compared, tmp_path):
    assert "At a certainty of 90%" in " ".join(str(compared).split())
    assert "Negative predictive value" in str(compared)
    compared.report(tmp_path / "report.html")
    assert "Share that are truly yes" in (tmp_path / "report.html").read_text()


def test_a_unit_with_no_reading_gets_the_pilots_share_of_yes():
    pilot = skewed(TRUTH.simulate(400, seed=2)) ** 1.5
    level = np.median(pilot.mean(axis=1))
    result = obsval.compare(pilot, target=f"mean(x) > {level}", protocols="at:1,5,10", splits=1)
    new = np.vstack([pilot[0], np.full(12, np.nan)])
    new[1, 0] = 1.0  # at a time that the protocol does not read
    assert chances(result, new)[1] == pytest.approx(0.5, abs=0.075)


def test_a_saved_probability_that_lacks_a_part_is_refused(compared, tmp_path):
    path = tmp_path / "decision.json"
    compared.save(path)
    content = json.loads(path.read_text())
    del content["targets"][0]["recalibration"]["errors"]["scores"]
    path.write_text(json.dumps(content))
    with pytest.raises(obsval.InputError, match="is damaged"):
        obsval.predict(path, NEW)
