"""Formulas through every analysis."""

import numpy as np
import pandas as pd
import pytest
from pilots import DAYS, hourly_days, model
from sklearn.base import clone

import obsval
from obsval.sklearn import ProtocolRegressor

QUICK = {"splits": 1, "jobs": 1}
HOURS = np.arange(24)


def days(count, seed):
    first, second = (model("matern:tau=3,trait=0.3").simulate(count, seed=seed + more) for more in (0, 100))
    return {
        "TP": np.exp(0.4 * first + 0.3 * second),
        "flow": np.exp(first),
        "SBP": (130 + 12 * first - 8 * np.cos(HOURS / 4)).round(),
        "DBP": (84 + 5 * first + 5 * second).round(),
        "level": np.exp(4.2 + 0.5 * second),
    }


def table(signals):
    count = len(signals["TP"])
    stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        (48 * np.arange(count)[:, None] + HOURS).ravel(), "h"
    )
    columns = {name: values.ravel() for name, values in signals.items()}
    return pd.DataFrame({"id": np.repeat(np.arange(count), 24), "time": stamps, **columns})


PILOT, NEW = days(60, 0), days(120, 1)
RIVER = {"value": "TP", "alongside": "flow"}
READ = {"unit": "id", "time": "time", "period": "day"}
CASES = {
    "auc(TP * flow)": (RIVER, lambda s: (s["TP"] * s["flow"]).sum(axis=1)),
    "mean(TP * flow) / mean(flow)": (RIVER, lambda s: np.average(s["TP"], axis=1, weights=s["flow"])),
    "1 - mean(SBP @ 00:00..06:00) / mean(SBP @ 09:00..21:00)": (
        {"value": "SBP"},
        lambda s: 1 - s["SBP"][:, :6].mean(axis=1) / s["SBP"][:, 9:21].mean(axis=1),
    ),
    "mean(SBP >= 140 or DBP >= 90)": (
        {"value": "SBP,DBP"},
        lambda s: ((s["SBP"] >= 140) | (s["DBP"] >= 90)).mean(axis=1),
    ),
    "mean(SBP - DBP) + 5": ({"value": "SBP,DBP"}, lambda s: (s["SBP"] - s["DBP"]).mean(axis=1) + 5),
    "sum(level > 50)": ({"value": "level"}, lambda s: (s["level"] > 50).sum(axis=1)),
    "auc((level - 40) * (level > 40) @ 08:00..20:00)": (
        {"value": "level"},
        lambda s: np.trapezoid((s["level"][:, 8:21] - 40).clip(0)),
    ),
    "10 * log10(mean(10 ^ (x / 10)))": (
        {"value": "DBP"},
        lambda s: 10 * np.log10((10 ** (s["DBP"] / 10)).mean(axis=1)),
    ),
    "mean(70 <= x <= 180) >= 0.7": (
        {"value": "level"},
        lambda s: 1.0 * (((s["level"] >= 70) & (s["level"] <= 180)).mean(axis=1) >= 0.7),
    ),
    "mean(abs(x - mean(x)))": (
        {"value": "SBP"},
        lambda s: np.abs(s["SBP"] - s["SBP"].mean(axis=1, keepdims=True)).mean(axis=1),
    ),
    "slope(log(x))": ({"value": "TP"}, lambda s: np.polyfit(HOURS, np.log(s["TP"]).T, 1)[0]),
}


@pytest.mark.parametrize("formula", CASES)
def test_a_formula_is_scored_saved_predicted_and_checked(formula, tmp_path):
    options, figure = CASES[formula]
    result = obsval.compare(table(PILOT), target=formula, protocols=["even:5"], **READ, **options, **QUICK)
    assert result.per_unit().target.to_numpy() == pytest.approx(figure(PILOT))
    result.save(tmp_path / "saved.json")
    found = obsval.predict(tmp_path / "saved.json", table(NEW)).per_unit()
    assert found.estimate.to_numpy() == pytest.approx(obsval.predict(result, table(NEW)).per_unit().estimate)
    truths = figure(NEW)
    r2 = 1 - np.mean((found.estimate - truths) ** 2) / truths.var()
    assert r2 > 0.5
    assert np.mean((found.low <= truths) & (truths <= found.high)) > 0.85
    assert obsval.check(tmp_path / "saved.json", table(NEW)).held_out.r2 == pytest.approx(r2, abs=0.02)


@pytest.mark.parametrize(
    ("short", "formula"),
    [
        ("above:120", "mean(x > 120)"),
        ("outside:90:130@22:00..06:00", "mean(x < 90 or 130 < level @ 22:00..06:00)"),
        ("max:8h", "max(moving(x, 8h))"),
        ("any:above:170", "any(x > 170)"),
        ("logistic:0.1:110", "mean(logistic(0.1 * (x - 110)))"),
        ("contrast:06:00..22:00,22:00..06:00", "mean(x @ 06:00..22:00) - mean(x @ 22:00..06:00)"),
    ],
)
def test_a_short_form_and_its_formula_give_the_very_same_results(short, formula):
    first, second = (
        obsval.compare(hourly_days(15), target=target, protocols=["even:3"], **DAYS, **QUICK)["even:3"]
        for target in (short, formula)
    )
    assert (first.model_value, first.held_out.rmse) == (second.model_value, second.held_out.rmse)


def test_the_plain_load_joins_the_readings_and_takes_the_whole_flow():
    result = obsval.compare(
        table(PILOT),
        target="auc(TP * flow)",
        protocols=["at:04:00,15:00"],
        predictor="plain",
        **READ,
        **RIVER,
        **QUICK,
    )
    joined = np.array([np.interp(HOURS, [4, 15], row[[4, 15]]) for row in NEW["TP"]])
    found = obsval.predict(result, table(NEW)).per_unit()
    assert found.estimate.to_numpy() == pytest.approx((joined * NEW["flow"]).sum(axis=1))
    assert result[result.recommended].model_value > 0.5


def test_a_signal_alongside_enters_the_estimate_exactly():
    formula = "max(flow) + TP@12:00 / 1000"
    result = obsval.compare(
        table(PILOT), target=formula, protocols=["at:12:00"], predictor="bayes", **READ, **RIVER, **QUICK
    )
    found = obsval.predict(result, table(NEW)).per_unit()
    assert found.estimate.to_numpy() == pytest.approx(
        NEW["flow"].max(axis=1) + NEW["TP"][:, 12] / 1000, rel=1e-6
    )


def test_a_unit_without_a_finite_figure_is_left_out_and_listed():
    values = PILOT["TP"].copy()
    values[3, 5] = 0
    values[4, 5] = -1
    result = obsval.compare(values, target="mean(log(x))", protocols=["even:3"], **QUICK)
    assert result.per_unit().target.isna().tolist() == [at in (3, 4) for at in range(60)]
    assert any("Left out 2 of 60" in warning and "not defined" in warning for warning in result.warnings)


def test_a_linear_formula_has_its_exact_value_and_level_under_a_model():
    truth = model("matern:tau=4", grid=12, mean=50, sd=4)
    formula = "100 + 3 * slope(x) - mean(x) / 2"
    weights = 3 * np.polyfit(truth.times, np.eye(12), 1)[0] - 1 / 24
    exact = (truth.correlation[0] @ weights) ** 2 / (weights @ truth.correlation @ weights)
    assert truth.value(formula, truth.times[:1]) == pytest.approx(exact)
    result = obsval.design(truth, target=formula, readings=3)
    new = truth.simulate(300, seed=3)
    found = obsval.predict(result, new, times=truth.times).per_unit()
    assert found.estimate.mean() == pytest.approx(100 + (new @ weights).mean(), abs=0.1)
    assert "75" in str(result)


def test_a_printed_equation_holds_the_formulas_constant():
    result = obsval.compare(
        PILOT["SBP"], target="mean(x) - 100", protocols=["at:3,9"], predictor="plain", **QUICK
    )
    equation = result.fitted.equation()
    assert (equation.intercept, *equation.on_readings) == pytest.approx((-100, 0.5, 0.5))


def test_identify_takes_a_linear_formula_and_refuses_others():
    truth = model(grid=6)
    asked = {"realised": "even:2", "alternatives": ["even:3"]}
    plain, moved = (obsval.identify(truth, target=one, **asked) for one in ("mean", "3 - 2 * mean(x)"))
    assert moved.alternatives[0].verdict == plain.alternatives[0].verdict
    assert moved.alternatives[0].range.low == pytest.approx(plain.alternatives[0].range.low, abs=1e-4)
    with pytest.raises(obsval.InputError, match="identify takes"):
        obsval.identify(truth, target="max(x) - min(x)", **asked)


def test_the_sizes_inspect_the_estimator_and_the_report_take_a_formula(tmp_path):
    formula = "1 - mean(x @ 0..5) / mean(x @ 9..20)"
    values = PILOT["SBP"]
    assert "1 minus (the mean from 0 to 5" in str(obsval.inspect(values, target=formula))
    trial = obsval.trial_size(values, target=formula, effect=0.03, protocols=["even:8"])
    assert "lowers every value from 0 to 5" in str(trial)
    truth = model("matern:tau=3", grid=8, mean=50, sd=4)
    assert "slope" in str(obsval.pilot_size(truth, target="slope(x)", readings=2, resolution=0.1, jobs=1))
    fitted = clone(ProtocolRegressor(target=formula, readings=4)).fit(values)
    truths = 1 - NEW["SBP"][:, :6].mean(axis=1) / NEW["SBP"][:, 9:21].mean(axis=1)
    assert fitted.score(NEW["SBP"], truths) > 0.7
    designed = obsval.design(values, target="max(x) - mean(x < 120)", readings=2, **QUICK)
    designed.report(tmp_path / "report.html")
    assert "the highest value minus (the share of time below 120)" in (tmp_path / "report.html").read_text()
