"""`check` scores a saved protocol as it stands."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pilots import DAY_FLAGS, DAYS, hourly_days, model

import obsval

TRUTH = model("matern:tau=2,trait=0.2", mean=100, sd=15)


def fitted_on(values, target="mean", **options):
    return obsval.compare(values, target=target, protocols="even:3", **options)


@pytest.fixture(scope="module")
def saved():
    return fitted_on(TRUTH.simulate(150))


def test_the_figures_are_those_of_predict_against_the_whole_records(saved):
    new = TRUTH.simulate(200, seed=1)
    result, estimates, truth = (
        obsval.check(saved, new, tolerance=3),
        obsval.predict(saved, new).to_frame(),
        new.mean(axis=1),
    )
    errors, scores = estimates.estimate - truth, result.held_out
    assert (scores.bias, scores.rmse**2) == pytest.approx((errors.mean(), (errors**2).mean()))
    assert scores.low < scores.r2 == pytest.approx(1 - (errors**2).mean() / truth.var())
    assert scores.within_tolerance == pytest.approx((errors.abs() <= 3).mean())
    assert result.coverage == pytest.approx(((estimates.low <= truth) & (truth <= estimates.high)).mean())
    assert (result.promised.r2, result.promised.rmse) == (
        saved["even:3"].held_out.r2,
        saved["even:3"].held_out.rmse,
    )


def test_units_like_the_pilots_seldom_fail_or_draw_a_warning():
    failed = warned = 0
    for seed in range(40):
        saved, new = fitted_on(TRUTH.simulate(50, seed=seed), splits=1), TRUTH.simulate(600, seed=100 + seed)
        failed += not obsval.check(saved, new).holds
        warned += any("unlike" in text for text in obsval.predict(saved, new).warnings)
    assert failed <= 5 and warned <= 2


def test_each_kind_of_failure_is_found(saved):
    new, unread = TRUTH.simulate(300, seed=2), np.ones(24)
    unread[[4, 12, 20]] = 0
    assert obsval.check(saved, new + 2 * unread).failures[0] == "bias"
    wobble = np.repeat([[-5.0], [5.0]], 150, axis=0) * unread
    result = obsval.check(saved, new + wobble)
    assert (result.holds, result.failures) == (False, ("error", "coverage"))
    assert "does not hold here" in str(result)


@pytest.mark.parametrize(
    ("change", "how"),
    [
        (lambda x: x + 10, "the reading at"),
        (lambda x: x + 5 * np.sign(np.arange(24) - 12), "less the unit's mean reading"),
        (
            lambda x: x + 0.8 * (x[:, 4::8].mean(axis=1, keepdims=True) - 100),
            "distance from the pilot's usual level",
        ),
    ],
)
def test_predict_warns_of_readings_unlike_the_pilots(saved, change, how):
    warnings = obsval.predict(saved, change(TRUTH.simulate(100, seed=3))).warnings
    assert any("unlike the pilot's" in text and how in text for text in warnings)


def test_the_command_and_what_compare_says_of_a_saved_file(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hourly_days(20).to_csv("pilot.csv")
    hourly_days(25, seed=1).to_csv("new.csv")
    study = (*DAY_FLAGS, "--target", "above:120")
    assert cli("design", "pilot.csv", *study, "--readings", 3, "--save", "p.json").status == 0
    found = cli("check", "p.json", "new.csv", "--json", "--report", "check.html").json
    assert (found["format"], found["units"], found["holds"], set(found["promised"])) == (
        1,
        50,
        True,
        {"r2", "rmse", "bias", "relative_rmse"},
    )
    assert "holds here" in Path("check.html").read_text(encoding="utf-8")
    assert (
        "refitted" in (said := cli("compare", "new.csv", *study, "--protocol", "p.json").err)
        and "use check" in said
    )
    assert "not overwritten" in cli("check", "p.json", "new.csv", "--report", "p.json").err


def test_weights_subjects_and_covariates_are_the_saved_ones(tmp_path):
    def table(seed):
        return hourly_days(20, seed=seed).assign(
            age=lambda rows: rows.id.str[1:].astype(int), home=lambda rows: rows.age // 2
        )

    weights = pd.DataFrame({"time": ["00:00", "07:00"], "weight": [0, 1]})
    fitted_on(table(0), weights=weights, grid=6, subject="home", covariate="age", **DAYS).save(
        tmp_path / "p.json"
    )
    new = table(1)
    result = obsval.check(tmp_path / "p.json", new)
    assert result.subjects == 10 and result.target_mean == pytest.approx(
        new.level[new.time.dt.hour >= 7].mean()
    )
    assert 'no column "home"' in obsval.check(tmp_path / "p.json", new.drop(columns="home")).warnings[0]


def test_an_outcome_is_needed_where_the_protocol_estimates_one():
    values = TRUTH.simulate(80)
    saved = fitted_on(values[:40], outcome=2 * values[:40].mean(axis=1))
    assert obsval.check(
        saved, values[40:], outcome=2 * values[40:].mean(axis=1)
    ).target_mean == pytest.approx(2 * values[40:].mean())
    for dense in (values[40:], obsval.read(values[40:])):
        with pytest.raises(obsval.InputError, match="outcome"):
            obsval.check(saved, dense)


def test_a_few_readings_are_not_taken_for_whole_records():
    saved, new = fitted_on(hourly_days(15), **DAYS), hourly_days(15, seed=1)
    for sparse in (new[new.time.dt.hour % 8 == 4], new[new.time.dt.hour < 12]):
        for given in (sparse, obsval.read(sparse, **DAYS)):
            with pytest.raises(obsval.InputError, match="low coverage"):
                obsval.check(saved, given)
    with pytest.raises(obsval.InputError, match="Too few units"):
        obsval.check(saved, new[:48])


def test_a_models_promise_is_exact_and_its_noise_is_added():
    saved = obsval.compare(TRUTH, target="mean", protocols="even:3", noise=100)
    result = obsval.check(
        saved,
        TRUTH.simulate(4000, seed=9),
    )
    assert result.holds and result.promised.r2 == saved["even:3"].model_value
    assert result.held_out.rmse == pytest.approx(result.promised.rmse, rel=0.04)


@pytest.mark.parametrize("name", ["even", "even-weighted", "uneven", "uneven-weighted"])
def test_a_file_of_format_1_promises_nothing_and_keeps_its_target(name):
    values = model(grid=6).simulate(60)
    path = Path(__file__).parents[1] / "samples" / "format-1" / f"times-{name}.json"
    content = json.loads(path.read_text())
    result = obsval.check(path, values[30:])
    assert result.promised is None and result.to_dict()["promised"] is None
    np.testing.assert_allclose(result.per_unit().target, values[30:] @ content["grid"]["weights"])


def test_no2_does_not_carry_over_to_another_station(data):
    options = {"time": "year,month,day,hour", "value": "NO2", "period": "day"}
    here, there = (next((data / "air").glob(f"*{name}*")) for name in ("Dongsi", "Huairou"))
    saved = obsval.design(here, target="mean", readings=2, allow="08:00..18:00", splits=1, **options)
    result = obsval.check(saved, there)
    assert "bias" in result.failures and abs(result.held_out.bias) > 2
    assert any("unlike" in text for text in obsval.predict(saved, there).warnings)


def test_less_bias_than_was_promised_is_no_failure():
    plain_peak = fitted_on(TRUTH.simulate(150), target="max", predictor="plain")
    new = TRUTH.simulate(300, seed=1)
    level = new.mean(axis=1, keepdims=True)
    result = obsval.check(plain_peak, level + 0.3 * (new - level))
    assert result.promised.bias < 2 * result.held_out.bias < 0
    assert result.holds


def test_a_missed_reading_draws_no_advice_that_only_predict_could_take(saved):
    new = TRUTH.simulate(30, seed=1)
    new[0, saved.fitted.observation.coordinates[0]] = np.nan
    checked, predicted = (" ".join(call(saved, new).warnings) for call in (obsval.check, obsval.predict))
    assert "was missed" in checked and "--as-taken" not in checked
    assert "--as-taken" in predicted
