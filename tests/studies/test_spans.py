"""Spans, areas and rules through compare, design, save, predict and check."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import obsval

PLAN = np.array([0.5, 1, 2, 4, 8, 12, 24])
PK = {"unit": "id", "time": "t", "value": "x"}


def patients(count, seed):
    random = np.random.default_rng(seed)
    rate = random.lognormal(-2, 0.35, (count, 1))
    values = (
        random.lognormal(2, 0.3, (count, 1)) * np.exp(-rate * PLAN) * random.lognormal(0, 0.05, (count, 7))
    )
    return pd.DataFrame(
        {"id": np.repeat(np.arange(count), 7), "t": np.tile(PLAN, count), "x": values.ravel()}
    )


def estimates(protocol, source):
    return obsval.predict(protocol, source).to_frame()["estimate"].to_numpy()


def test_one_visit_does_not_give_the_mean_of_two():
    random = np.random.default_rng(0)
    values = np.sqrt(0.6) * random.normal(size=(400, 1)) + np.sqrt(0.4) * random.normal(size=(400, 4))
    result = obsval.compare(values, target="mean@2..3", protocols=["at:2", "at:2,3"], splits=1)
    # With a correlation ρ between visits, one of two explains (1 + ρ) / 2 of their mean.
    assert result["at:2"].held_out.r2 == pytest.approx(0.8, abs=0.04)
    assert result["at:2"].model_value == pytest.approx(0.8, abs=0.04)
    assert result["at:2,3"].held_out.r2 > 0.999
    assert "from 2 to 3 (both included)" in " ".join(str(result).split())


def test_low_patients_who_lack_their_last_sample_are_kept(tmp_path):
    table = patients(80, 0)
    censored = table[(table.t < 24) | (table.x > table.x[table.t == 24].median())]
    options = {"target": "auc@0.5..12", "readings": 2, "allow": "0..12", "splits": 1}
    result = obsval.design(censored, **PK, **options)
    assert result.to_dict()["units"] == 80 and not result.to_dict()["left_out"]
    result.save(tmp_path / "p.json")
    new = patients(100, 1)
    new = new[new.t < 24]
    truth = np.trapezoid(new.x.to_numpy().reshape(-1, 6), PLAN[:6])
    r2 = 1 - np.mean((estimates(tmp_path / "p.json", new) - truth) ** 2) / truth.var()
    assert r2 == pytest.approx(result.recommendation.held_out.r2, abs=0.03)
    for protocol in (result, tmp_path / "p.json"):
        checked = obsval.check(protocol, new).to_dict()
        assert checked["units"] == 100 and checked["held_out"]["r2"] == pytest.approx(r2)


@pytest.mark.parametrize(
    ("rule", "at_start"), [(None, "zero"), (None, "back"), ("log-down", "back"), ("equal", None)]
)
def test_a_saved_protocol_keeps_the_rule_and_the_start(rule, at_start, tmp_path):
    options = {"rule": rule, "at_start": at_start}
    target = "auc@0..24" if at_start else "mean"
    result = obsval.compare(
        patients(60, 0), **PK, **options, target=target, protocols="at:0.5,2,12", splits=1
    )
    result.save(tmp_path / "p.json")
    new = patients(100, 1)
    truth = obsval.read(new, **PK, **options).targets(target)
    found = estimates(tmp_path / "p.json", new[new.t.isin([0.5, 2, 12])])
    np.testing.assert_allclose(found, estimates(result, new))
    r2 = 1 - np.mean((found - truth) ** 2) / truth.var()
    assert r2 > 0.95 and abs(np.mean(found / truth) - 1) < 0.02
    assert obsval.check(tmp_path / "p.json", new).to_dict()["held_out"]["r2"] == pytest.approx(r2)
    with pytest.raises(obsval.InputError, match="`at_start=` cannot change"):
        obsval.predict(tmp_path / "p.json", new, at_start="back" if at_start == "zero" else "zero")


@pytest.mark.parametrize("predictor", ["plain", None])
def test_a_few_readings_give_the_total_of_a_short_month(predictor, tmp_path):
    days = pd.date_range("2015-01-01", "2022-12-31")
    levels = np.random.default_rng(0).normal(10, 0.5, 96)
    flow = levels[(days.year - 2015) * 12 + days.month - 1] + np.random.default_rng(1).normal(
        0, 0.01, len(days)
    )
    options = {"time": "t", "value": "x", "period": "month", "target": "auc", "splits": 1}
    options |= {"predictor": predictor} if predictor else {}
    result = obsval.compare(pd.DataFrame({"t": days, "x": flow}), **options, protocols="at:5th,20th")
    assert result.recommendation.held_out.r2 > 0.99
    result.save(tmp_path / "p.json")
    new = pd.DataFrame(
        {"t": pd.to_datetime(["2023-02-05", "2023-02-20", "2023-03-05", "2023-03-20"]), "x": 10.0}
    )
    np.testing.assert_allclose(estimates(tmp_path / "p.json", new), [28 * 240, 31 * 240], rtol=0.003)


@pytest.mark.parametrize("is_dated", [True, False])
def test_new_diaries_count_each_entry_once(is_dated, tmp_path):
    random = np.random.default_rng(0)
    hours = np.repeat(np.arange(14) * 12 + 7 + random.random((30, 14)), 3, axis=1) + np.tile(
        [0, 0.005, 0.1], 14
    )
    hours[:, 0] = 0
    hours[:, -1] = 167
    values = random.normal(130, 9, (30, 1)) + random.normal(0, 9, hours.shape)
    times = pd.Timestamp("2024-03-04") + pd.to_timedelta(hours.ravel(), "h") if is_dated else hours.ravel()
    table = pd.DataFrame({"id": np.repeat(np.arange(30), 42), "t": times, "x": values.ravel()})
    options = {"rule": "equal", "grid": 14, "reading": "bin", "period": "7d" if is_dated else None}
    result = obsval.compare(
        table, **PK, **options, target="mean", protocols="even:14", predictor="plain", splits=1
    )
    result.save(tmp_path / "p.json")
    np.testing.assert_allclose(estimates(tmp_path / "p.json", table), values.mean(axis=1))
    assert obsval.check(tmp_path / "p.json", table).to_dict()["held_out"]["rmse"] < 1e-9


def test_a_loggers_protocol_reads_its_records_and_spot_readings_alike(tmp_path):
    random = np.random.default_rng(0)
    minutes = np.unique(np.arange(40)[:, None] * 1440 + random.integers(0, 1440, (40, 20)))
    values = random.normal(20, 2, 40)[minutes // 1440] + random.normal(size=len(minutes))
    table = pd.DataFrame({"t": pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min"), "x": values})
    options = {"time": "t", "value": "x", "period": "day", "step": "12h", "grid": 24}
    result = obsval.compare(table, **options, target="mean", protocols="at:06:30,18:30", splits=1)
    result.save(tmp_path / "p.json")
    at = (np.arange(40)[:, None] * 1440 + [390, 1110]).ravel()
    spots = table.iloc[np.searchsorted(minutes, at, side="right") - 1]
    spots = spots.assign(t=pd.Timestamp("2024-01-01") + pd.to_timedelta(at + 1, "min"))
    np.testing.assert_allclose(estimates(tmp_path / "p.json", spots), estimates(tmp_path / "p.json", table))
    assert obsval.check(tmp_path / "p.json", table).to_dict()["units"] == 40


# Saved, with their estimates, by the last release in which a span of steps left out its end.
FORMER = {
    "visits": (lambda x: x.reshape(-1, 4)[:, 2], "the mean from 2 to 3 (only 2)"),
    "days": (lambda x: np.trapezoid(x.reshape(-1, 4), dx=6), "the area under the curve from 00:00 to 18:00"),
    "plan": (lambda x: np.trapezoid(x.reshape(-1, 7)[:, 2:6], PLAN[2:6]) / 10, None),
}


@pytest.mark.parametrize("name", FORMER)
def test_an_earlier_file_keeps_the_figure_that_it_was_fitted_for_and_says_so(name):
    folder = Path(__file__).parent / "former"
    protocol = folder / f"{name}.json"
    table = pd.read_csv(folder / f"{name}.csv")
    formula, words = FORMER[name]
    found = estimates(protocol, table)
    np.testing.assert_allclose(found, pd.read_csv(folder / f"{name}-estimates.csv")["estimate"])
    checked = obsval.check(protocol, table)
    rmse = np.sqrt(np.mean((found - formula(table.x.to_numpy())) ** 2))
    assert checked.to_dict()["held_out"]["rmse"] == pytest.approx(rmse)
    for result in (checked, obsval.predict(protocol, table)):
        said = [words in warning for warning in result.warnings if "earlier release" in warning]
        assert said == ([True] if words else [])
