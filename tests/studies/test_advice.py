"""The advice says what it means."""

import numpy as np
import pandas as pd
import pytest
from pilots import DAYS, hourly_days, model

import obsval
from obsval._estimation.units import Units
from obsval._model import Protocol
from obsval._validation.recommend import lowest_error


def test_readings_of_pure_noise_are_not_credited_with_a_covariates_r2():
    random = np.random.default_rng(0)
    weight = random.normal(size=150)
    outcome = weight + 0.4 * random.normal(size=150)
    result = obsval.compare(
        random.normal(size=(150, 8)),
        target="mean",
        protocols="even:1",
        outcome=outcome,
        covariate={"weight": weight},
        splits=1,
    )
    found = result.to_dict()
    assert found["baseline"]["r2"] == pytest.approx(np.corrcoef(weight, outcome)[0, 1] ** 2, abs=0.02)
    assert found["added"]["low"] < 0.005 and abs(found["added"]["r2"]) < 0.02
    assert "does not show that they are worth taking" in " ".join(str(result).split())


@pytest.mark.parametrize("target", ["mean", "above:0", "max"])
@pytest.mark.parametrize("predictor", ["auto", "ridge", "plain"])
def test_the_baseline_of_a_signal_alongside(target, predictor):
    reference, own = (model(grid=8).simulate(100, seed=seed) for seed in (0, 1))
    table = pd.DataFrame(
        {"id": np.repeat(np.arange(100), 8), "t": np.tile(np.arange(8), 100), "ref": reference.ravel()}
    ).assign(x=(reference + own).ravel())
    flags = {"unit": "id", "time": "t", "value": "x", "target": target, "predictor": predictor, "splits": 1}
    result = obsval.compare(table, alongside="ref", protocols="even:4", **flags)
    # Half of the signal's variance is known for free.
    assert 0.1 < result.baseline.r2 < 0.6
    assert obsval.compare(table, protocols="even:4", **flags).to_dict()["baseline"] is None


def peak_time(times, values):
    return times[np.argmax(values)]


def test_the_fitted_estimate_of_a_function_is_no_worse_than_the_plain_one(tmp_path):
    values = model("matern:tau=3", grid=8).simulate(100)
    result = obsval.compare(values, target=peak_time, protocols="even:8", splits=1)
    assert result["even:8"].plain.r2 == pytest.approx(1) and result["even:8"].held_out.r2 > 0.999
    new = model("matern:tau=3", grid=8).simulate(200, seed=1)
    assert obsval.predict(result, new).per_unit().estimate.to_numpy() == pytest.approx(new.argmax(axis=1))

    # A file cannot hold the function. It says so, and promises only what it can do without.
    assert any("holds no code" in warning for warning in result.warnings)
    result.save(tmp_path / "peak.json")
    checked = obsval.check(tmp_path / "peak.json", new, target=peak_time)
    assert checked.holds and checked.promised.r2 < 0.9 and checked.coverage > 0.9


@pytest.mark.parametrize("seed", range(6))
def test_compare_gives_the_reason_that_its_table_shows(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(25, 3)) @ random.normal(0.5, size=(3, 24)) + random.normal(size=(25, 24))
    result = obsval.compare(
        values, target="mean", protocols=["at:0,6,12,18", "at:0,3,6,9,12,15,18,21", "even:2"]
    )
    leader = max(result.protocols, key=lambda one: one.held_out.r2)
    assert result.recommended == "at:0,3,6,9,12,15,18,21"
    assert ("is the highest" in result.recommendation.reason) == (leader.name == result.recommended)


def test_more_readings_lose_only_if_they_add_nothing_or_are_clearly_worse():
    fewer, fuller = (Protocol(str(count), tuple(map(obsval.Action, range(count)))) for count in (2, 4))
    own = np.random.default_rng(0).chisquare(1, 50)
    wobble = np.tile([0.3, -0.29], 25)
    choices = [
        lowest_error([fewer, fuller], np.array([own, other]), Units.independent(50))
        for other in (own + wobble, own + wobble + 1, own, own / 2)
    ]
    assert choices == [(1, 0), (0, 0), (0, 0), (1, 1)]


def test_further_readings_that_add_nothing_have_their_cost_stated():
    values = np.repeat(np.random.default_rng(0).normal(size=(30, 1)), 6, axis=1)
    result = obsval.compare(values, target="mean", protocols=["at:1,4", "at:1"], predictor="plain", splits=1)
    assert result.recommended == "at:1" and "at:1,4 cost 1" in result.recommendation.reason


@pytest.mark.parametrize("seed", range(4))
def test_the_protocol_that_reach_recommends_meets_the_goal(seed):
    values = np.exp(0.6 * model("ou:tau=2,trait=0.2", grid=12).simulate(25, seed=seed))
    result = obsval.design(values, target="mean", reach=0.85, splits=1)
    chosen = result[result.recommended]
    assert len(chosen.actions) == result.reach.readings
    assert min(chosen.held_out.r2, result.first.expected.r2) >= 0.85


@pytest.mark.parametrize("seed", range(4))
def test_the_headline_is_no_higher_than_the_score_of_the_very_times(seed):
    values = np.exp(model("ou:tau=1", grid=12, sd=np.linspace(0.2, 1.5, 12)).simulate(25, seed=seed))
    study = obsval.prepare(values, target="mean", splits=1)
    result = study.design(readings=2)
    own = study.compare(protocols=[result[result.recommended].actions]).protocols[0].held_out
    assert result.first.expected.r2 <= own.r2 + 1e-9


def test_check_seldom_fails_units_of_the_pilots_own_process():
    truth = model("matern:tau=3,trait=0.3", grid=8, mean=np.sin(np.arange(8)), sd=0.6)
    holds = []
    for seed in range(30):
        pilot = np.exp(truth.simulate(30, seed=seed))
        saved = obsval.compare(pilot, target="max", protocols="even:3", predictor="plain", splits=1)
        holds.append(obsval.check(saved, np.exp(truth.simulate(300, seed=100 + seed))).holds)
    assert np.mean(holds) >= 0.9
    assert not obsval.check(saved, np.exp(3 * truth.simulate(300, seed=0))).holds


def test_predict_names_the_units_that_are_unlike_the_pilots():
    times = np.array([0, 0.5, 1, 2, 4, 8, 12])
    random = np.random.default_rng(0)

    def profiles(count):
        dose, rate = random.lognormal([2, -1.8], [0.5, 0.3], (count, 2)).T[..., None]
        return dose * (np.exp(-rate * times) - np.exp(-2 * times)) * random.lognormal(0, 0.1, (count, 7))

    saved = obsval.compare(profiles(60), times=times, target="auc", protocols="at:1,4", splits=1)
    new = pd.DataFrame(profiles(200), columns=times).assign(id=[f"p{number}" for number in range(200)])
    new.loc[7, times] = 0
    result = obsval.predict(saved, new, unit="id")
    assert [one.unit for one in result.predictions if one.unlike_pilot] == ["p7"]
    assert any("(p7) are far from those of every unit" in warning for warning in result.warnings)
    assert result.to_frame().unlike_pilot.sum() == 1


def test_control_codes_in_names_reach_no_file(tmp_path):
    table = hourly_days(12)
    saved = obsval.compare(table, **DAYS, target="mean", protocols="even:3", splits=1)
    result = obsval.predict(saved, table.assign(id="\x1b[2J\u202e" + table["id"]))
    result.to_csv(tmp_path / "out.csv")
    result.report(tmp_path / "out.html")
    for name in ("out.csv", "out.html"):
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert "\x1b" not in text and "\u202e" not in text and r"\x1b[2J" in text


def test_numpy_numbers_in_an_action_reach_the_json():
    action = obsval.Action(np.int64(1), cost=np.int64(2), repeats=np.int64(1))
    assert '"cost": 2' in obsval.compare(model(), target="mean", protocols=[[action]]).to_json()


@pytest.mark.parametrize("predose", [0.0, 0.25])
def test_a_bolus_is_extended_back_over_its_predose_sample(predose):
    times = np.array([0, 1, 2, 4, 8])
    dose, rate = np.random.default_rng(0).lognormal([4, -1.5], 0.2, (20, 2)).T[..., None]
    values = np.where(times > 0, dose * np.exp(-rate * times), predose)
    pilot = obsval.read(values, times=times, rule="log-down", at_start="back")
    exact = (dose / rate * (1 - np.exp(-8 * rate))).ravel()
    assert pilot.targets("auc@0..8") == pytest.approx(exact)
    assert pilot.parse("auc@0..8").of_paths(values) == pytest.approx(exact)


def test_omitting_values_below_the_limit_draws_a_warning():
    table = hourly_days(3).astype({"level": str})
    table.loc[5, "level"] = "<40"
    warnings = {rule: obsval.read(table, **DAYS, below_limit=rule).warnings for rule in ("omit", "half")}
    assert "too high" in " ".join(warnings["omit"]) and "too high" not in " ".join(warnings["half"])


def test_predict_names_a_unit_whose_covariate_is_far_out():
    weight = np.random.default_rng(0).uniform(50, 110, 40)
    values = model(grid=6).simulate(40) + weight[:, None] / 20
    saved = obsval.compare(values, target="mean", protocols="even:2", covariate={"weight": weight}, splits=1)
    result = obsval.predict(saved, values[:3], covariate={"weight": [75, 750, 115]})
    assert [one.unlike_pilot for one in result.predictions] == [False, True, False]


def test_each_targets_leads_are_named_whatever_their_order():
    pilot = obsval.Model.from_kernel("ou:tau=3", horizon=12, grid=12).simulate(100)
    targets = ["mean@0..5", "mean@6..11"]
    for order in (targets, targets[::-1]):
        result = obsval.compare(pilot, target=order, protocols=["at:2", "at:9"], splits=1)
        won, lost = targets if result.recommended == "at:2" else targets[::-1]
        text = " ".join(str(result).split())
        assert f"Its lead for {won} over" in text
        assert f"did better for {lost} on held-out units" in text
