import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pilots import DAYS, hourly_days, model

import obsval

SAMPLES = Path(__file__).parent.parent / "samples"


def columns(result):
    return result.to_frame()[["estimate", "low", "high"]].to_numpy().T


@pytest.fixture(scope="module")
def designed():
    return obsval.design(hourly_days(60), **DAYS, target="above:120", readings=3, splits=1)


def at_protocol_times(table, result):
    return table[table["time"].dt.hour.isin(result[result.recommended].times)]


def test_a_saved_protocol_predicts_as_the_result_does_and_from_its_own_times_alone(designed, tmp_path):
    designed.save(tmp_path / "p.json")
    new = hourly_days(8, seed=1)
    expected = columns(obsval.predict(designed, new))
    assert columns(obsval.predict(tmp_path / "p.json", new)) == pytest.approx(expected, abs=1e-12)
    assert columns(obsval.predict(tmp_path / "p.json", at_protocol_times(new, designed))) == pytest.approx(
        expected
    )


def test_unit_intervals_cover_with_and_without_a_missed_reading(designed):
    new = hourly_days(500, seed=2)
    truth = obsval.read(new, **DAYS).targets("above:120")
    sparse = at_protocol_times(new, designed)
    whole, missing = (
        obsval.predict(designed, sparse),
        obsval.predict(designed, sparse[np.arange(len(sparse)) % 3 != 1]),
    )
    widths = []
    for result in (whole, missing):
        _, low, high = columns(result)
        assert 0.92 <= np.mean((low <= truth) & (truth <= high)) <= 0.99
        widths.append(np.mean(high - low))
    assert widths[1] > widths[0]
    assert {one.missed for one in missing.predictions} == {1} and "a reading was missed" in " ".join(
        missing.warnings
    )


def test_a_late_reading_is_used_only_when_asked(designed):
    sparse = at_protocol_times(hourly_days(4, seed=3), designed)
    late = sparse.assign(time=sparse["time"] + pd.Timedelta("1h"))
    with pytest.raises(obsval.InputError, match="within="):
        obsval.predict(designed, late)
    assert columns(obsval.predict(designed, late, within="1h")) == pytest.approx(
        columns(obsval.predict(designed, sparse))
    )


def test_other_units_of_measurement_draw_a_warning(designed):
    new = hourly_days(3, seed=4)
    assert (
        "outside the pilot's range"
        in obsval.predict(designed, new.assign(level=new["level"] / 18)).warnings[-1]
    )


def test_a_function_and_a_category_survive_saving(tmp_path):
    table = hourly_days(40).assign(site=lambda t: np.where(t["id"].str[-1] < "5", "north", "south"))
    result = obsval.design(table, **DAYS, covariate="site", target=np.log, readings=2, splits=1)
    result.save(tmp_path / "p.json")
    saved = columns(obsval.predict(tmp_path / "p.json", table))
    assert saved == pytest.approx(columns(obsval.predict(result, table)), abs=1e-5)
    south = table["site"] == "south"
    assert columns(obsval.predict(tmp_path / "p.json", table[south]))[0] == pytest.approx(
        saved[0][south[::24]]
    )
    with pytest.raises(obsval.InputError, match="north, south"):
        obsval.predict(tmp_path / "p.json", table.assign(site="west"))


@pytest.mark.parametrize("target", ["mean", "above:0"])
def test_a_protocol_designed_on_a_model_predicts_its_units(target):
    truth = model()
    result = obsval.design(truth, target=target, readings=3, noise=0.3)
    clean = truth.simulate(3000, seed=5)
    noisy = clean + np.sqrt(0.3) * np.random.default_rng(6).standard_normal(clean.shape)
    estimate, low, high = columns(
        obsval.predict(result, pd.DataFrame(noisy, columns=truth.times).reset_index())
    )
    exact = obsval.read(clean).targets(target)
    assert 1 - np.mean((estimate - exact) ** 2) / exact.var() == pytest.approx(
        result["searched"].model_value, abs=0.03
    )
    assert 0.93 < np.mean((low <= exact) & (exact <= high)) < 0.97


def test_a_saved_file_is_a_protocol_to_compare(designed, tmp_path):
    designed.save(tmp_path / "p.json")
    result = obsval.compare(
        hourly_days(seed=7), **DAYS, target="mean", protocols=[tmp_path / "p.json"], splits=1
    )
    assert result.protocols[0].times == designed[designed.recommended].times
    with pytest.raises(obsval.InputError, match="is an input"):
        result.save(tmp_path / "p.json")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda saved: saved | {"format": 99}, "later release"),
        (lambda saved: saved | {"actions": saved["actions"][1:]}, "does not match"),
        (lambda saved: saved | {"layout": {"colour": "red"}}, "damaged"),
        (lambda saved: [saved], "not a saved protocol"),
    ],
)
def test_a_damaged_file_is_refused(designed, tmp_path, damage, cause):
    designed.save(path := tmp_path / "p.json")
    path.write_text(json.dumps(damage(json.loads(path.read_text()))))
    with pytest.raises(obsval.InputError, match=cause):
        obsval.predict(path, hourly_days(2))


def test_format_1_still_opens():
    """The sample was saved from a simulated pilot, and must give these estimates in every release."""
    expected = pd.read_csv(SAMPLES / "format-1-estimates.csv")
    result = obsval.predict(SAMPLES / "format-1.json", SAMPLES / "format-1-readings.csv").to_frame()
    pd.testing.assert_frame_equal(result, expected, check_dtype=False, atol=1e-9)


@pytest.mark.parametrize("kind", ["figures", "record", "signals", "places"])
def test_format_2_still_opens(kind):
    folder = SAMPLES / "format-2"
    result = obsval.predict(folder / f"{kind}.json", folder / "readings.csv").to_frame()
    pd.testing.assert_frame_equal(
        result, pd.read_csv(folder / f"{kind}-estimates.csv"), check_dtype=False, atol=1e-9
    )


def test_names_stay_text_in_a_spreadsheet(designed, tmp_path):
    new = hourly_days(2, days=1).replace({"id": {"p0": "=1+1", "p1": "Zoë"}})
    obsval.predict(designed, new).to_csv(tmp_path / "out.csv")
    names = pd.read_csv(tmp_path / "out.csv", encoding="utf-8-sig")["unit"]
    assert sorted(name.split()[0] for name in names) == ["'=1+1", "Zoë"]


def covered(result, new, truth, **flags):
    _, low, high = columns(obsval.predict(result, new, **flags))
    return np.mean((low <= truth) & (truth <= high))


def test_intervals_are_not_too_wide_with_many_days_of_few_subjects():
    truth = model()
    result = obsval.compare(
        truth.simulate(240, seed=8), subject=np.arange(240) // 20, target="mean", protocols=[4, 12, 20]
    )
    new = truth.simulate(3000, seed=9)
    assert 0.92 < covered(result, new[:, [4, 12, 20]], new.mean(axis=1)) < 0.98


def test_gaps_in_the_pilot_do_not_widen_a_complete_units_interval():
    truth = model("ou:tau=4")
    readings, new = truth.simulate(300, seed=10), truth.simulate(3000, seed=11)
    outcome = readings.mean(axis=1)
    readings[np.random.default_rng(12).random(readings.shape) < 0.2] = np.nan
    result = obsval.compare(readings, outcome=outcome, target="mean", protocols="even:3", splits=1)
    assert 0.92 < covered(result, new, new.mean(axis=1)) < 0.98


@pytest.mark.parametrize("flags", [{"period_start": "04:00"}, {"period": "week"}])
def test_another_period_is_refused(designed, flags):
    with pytest.raises(obsval.InputError, match="the saved protocol fixes it"):
        obsval.predict(designed, hourly_days(2), **flags)
    assert len(obsval.predict(designed, hourly_days(2), period="24h", period_start="00:00").predictions) == 4


def test_a_covariate_far_from_the_pilots_draws_a_warning():
    readings = model().simulate(30, seed=13)
    result = obsval.compare(
        readings, covariate={"age": np.arange(30.0, 60)}, target="mean", protocols="even:2", splits=1
    )
    assert "age is outside" in obsval.predict(result, readings[:1], covariate={"age": [500.0]}).warnings[-1]


def test_the_mean_of_counts_is_never_negative():
    counts = np.random.default_rng(14).poisson(np.exp(model().simulate(60, seed=14) - 2.5))
    result = obsval.compare(counts, target="mean", protocols="even:2", splits=1)
    assert columns(obsval.predict(result, counts))[1].min() == 0


def test_a_peak_and_its_decision_allow_for_the_reading_that_carries_them():
    hours = np.arange(12)
    profile = 1 + 4 * np.exp(-((hours - 6) ** 2) / 6)
    law = obsval.Model.from_kernel("ou:tau=6", horizon=12, grid=12)
    pilot, new = (profile * np.exp(0.4 * law.simulate(count, seed=count)) for count in (200, 1500))
    result = obsval.compare(pilot, target=["max", "max(x) > 6"], protocols="at:1,6,10", splits=1)
    peaks = new.max(axis=1)
    new[:, 6] = np.nan
    found = [one.estimates for one in obsval.predict(result, new).predictions]
    for name, truths in (("max", peaks), ("max(x) > 6", peaks > 6)):
        estimates, low, high = np.array(
            [(one[name].estimate, one[name].low, one[name].high) for one in found]
        ).T
        assert abs(np.mean(estimates - truths)) < 0.2 * truths.std()
        assert np.mean((low <= truths) & (truths <= high)) > 0.9
