"""Units that share their dates, and units that seldom have a protocol's readings."""

import numpy as np
import pandas as pd
import pytest
from pilots import model

import obsval
from obsval._resampling import scores

YEARS = {
    "unit": "station",
    "time": "date",
    "period": "year",
    "period_start": "03-01",
    "grid": 52,
    "reading": "bin",
}


def stations(days, shared, seed=0):
    """Twelve series whose days have this share of their variance in common."""
    truth = model("ou:tau=1")
    values = np.sqrt(shared) * truth.simulate(days, seed=seed) + np.sqrt(1 - shared) * truth.simulate(
        12 * days, seed=seed + 1
    ).reshape(12, days, 24)
    stamps = pd.date_range("2024-01-01", periods=24 * days, freq="h")
    return pd.DataFrame(
        {"id": np.repeat(np.arange(12), len(stamps)), "time": np.tile(stamps, 12), "level": values.ravel()}
    )


def on_days(table, **more):
    return obsval.design(
        table, unit="id", time="time", value="level", period="day", target="mean", readings=3, **more
    )


def test_shared_dates_are_held_out_too_even_if_there_are_three():
    result, naive = on_days(stations(3, 0.9)), on_days(stations(3, 0.9), folds_by="subject")
    assert any("holds out both subjects and dates" in note for note in result.notes)
    assert any("these same dates only" in note for note in naive.notes)
    assert result.recommended == "even:3" and not any(one.distinguishable for one in result.differences)
    assert result["searched"].held_out.r2 < naive["searched"].held_out.r2 - 0.1


def test_independent_subjects_on_the_same_dates_keep_their_folds():
    assert not any("move together" in note for note in on_days(stations(3, 0.0), splits=1).notes)


def test_a_single_shared_period_is_said_to_be_one():
    assert any("for that period only" in note for note in on_days(stations(1, 0.9), splits=1).notes)


def test_an_annual_campaign_holds_in_the_next_year(data):
    table, covered, ours, plain = pd.read_csv(data / "air-daily" / "beijing-daily.csv"), [], [], []
    for year in range(2013, 2017):
        is_new = table.date.between(f"{year}-03-01", f"{year + 1}-02-29")
        result = obsval.design(table[~is_new], value="PM2.5", target="mean", readings=4, **YEARS)
        new, found = (
            obsval.read(table[is_new], value="PM2.5", **YEARS),
            obsval.predict(result, table[is_new]).to_frame(),
        )
        truth = new.targets("mean")
        covered += list((found.low <= truth) & (truth <= found.high))
        ours += list(found.estimate - truth)
        plain += list(np.nanmean(new.readings()[:, [6, 19, 32, 45]], axis=1) - truth)
    assert (
        len(covered) == 48
        and np.mean(covered) >= 0.85
        and np.linalg.norm(ours) <= 1.2 * np.linalg.norm(plain)
    )


TRUTH = obsval.Model.from_kernel(
    "matern:tau=3,trait=0.3", horizon=24, grid=48, mean=100 + 10 * np.sin(np.arange(48) / 8), sd=15
)


def scattered(hours=(0, 24), units=600):
    random = np.random.default_rng(2)
    columns = 2 * hours[0] + random.random((units, 2 * (hours[1] - hours[0]))).argsort(axis=1)[:, :5]
    values = np.take_along_axis(TRUTH.simulate(units, seed=3), columns, axis=1)
    minutes = 30 * columns + random.integers(10, 20, columns.shape)
    stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        (minutes + 1440 * np.arange(units)[:, None]).ravel(), "min"
    )
    return pd.DataFrame(
        {"id": np.repeat(np.arange(units), 5), "time": stamps, "level": values.ravel()}
    ).sort_values(["id", "time"])


SPARSE = {"unit": "id", "time": "time", "value": "level", "period": "day", "target": "mean"}


@pytest.mark.parametrize("grid", [48, None])
def test_scattered_readings_get_a_model_value_and_no_held_out_score(grid):
    result = obsval.compare(
        scattered(), **SPARSE, grid=grid, min_coverage=0, protocols=["even:12", "even:2", "at:11:00,12:00"]
    )
    for one in result.protocols:
        (low, high), truth = one.model_interval, TRUTH.value("mean", one.times)
        assert one.held_out is None and low <= truth <= high and abs(one.model_value - truth) < 0.04
    assert any("It assumes" in note for note in result.notes)
    assert result.to_dict()["protocols"][0]["model_interval"] == list(result.protocols[0].model_interval)


def test_the_message_that_leaves_scattered_units_out_says_how_to_keep_them():
    with pytest.raises(obsval.InputError, match="min_coverage=0"):
        obsval.compare(scattered(), **SPARSE, grid=48, protocols="even:2")


def test_no_target_comes_from_a_handful_of_readings():
    pilot = obsval.read(
        scattered(), unit="id", time="time", value="level", period="day", grid=48, min_coverage=0
    )
    assert np.isnan(pilot.targets("mean")).all()


def test_identify_says_what_scattered_times_determine():
    options = {**SPARSE, "grid": 48, "min_coverage": 0, "alternative": "even:4"}
    everywhere, daytime = (
        obsval.identify(scattered(), **options),
        obsval.identify(scattered((8, 20)), **options),
    )
    assert (
        everywhere.verdict == "identified"
        and everywhere.interval[0] < TRUTH.value("mean", "even:4") < everywhere.interval[1]
    )
    assert daytime.verdict == "not identified" and daytime.high - daytime.low > 0.1
    first, second = (one.covariance for one in daytime.witnesses)
    np.testing.assert_allclose(first[16:40, 16:40], second[16:40, 16:40])
    assert min(np.linalg.eigvalsh(first)[0], np.linalg.eigvalsh(second)[0]) > 0


def test_the_refitting_allowances_are_what_makes_small_pilots_cover(monkeypatch):
    """With ridge on 12 units. The truth is the R² on new units of fits to a training fold's worth."""
    truth, runs = model("ou:tau=2"), 60
    results = [
        obsval.compare(
            truth.simulate(15, seed=run),
            target="mean",
            protocols="even:3",
            predictor="ridge",
            seed=run,
            splits=2,
        )
        for run in range(runs)
    ]
    errors = np.mean([one.protocols[0].held_out.rmse ** 2 for one in results])
    actual = 1 - errors / truth.simulate(20_000).mean(axis=1).var()

    def covered():
        units = np.arange(15)
        scorers = (
            scores.Scorer(one.on_pilot.truths, np.ones(15), units, units, is_erratic=True) for one in results
        )
        ends = np.array(
            [
                scorer.r2(one.protocols[0].held_out.estimates)[1:]
                for scorer, one in zip(scorers, results, strict=True)
            ]
        )
        return np.mean((ends[:, 0] <= actual) & (actual <= ends[:, 1]))

    assert covered() >= 0.93
    for name in ("_SHARED_BY_R2", "_REFITTING", "_SHARED_IF_ERRATIC", "_REFITTING_IF_ERRATIC"):
        monkeypatch.setattr(scores, name, 0.0)
    assert covered() < 0.93


def test_the_refitting_allowances_keep_equal_protocols_from_being_told_apart():
    """Each fold fits a regression, so errors share their training units. Plain NumPy makes many pilots cheap."""
    truth, units, random = model("ou:tau=2"), np.arange(15), np.random.default_rng(0)
    errors, ends, gaps = [], [], []
    for _ in range(1200):
        values = truth.simulate(15, seed=random)
        targets, estimates = values.mean(axis=1), np.empty((2, 3, 15))
        for split in range(3):
            for held_out in random.permutation(15).reshape(5, 3):
                training = np.delete(units, held_out)
                for which, times in enumerate(([2, 9, 15], [8, 14, 21])):
                    design = np.column_stack([np.ones(15), values[:, times]])
                    estimates[which, split, held_out] = (
                        design[held_out] @ np.linalg.lstsq(design[training], targets[training], rcond=None)[0]
                    )
        scorer = scores.Scorer(targets, np.ones(15), units, units)
        errors.append(np.mean((estimates - targets) ** 2))
        ends.append(scorer.r2(estimates[0])[1:])
        gaps.append(scorer.difference(*estimates).p_value)
    actual, (low, high) = 1 - np.mean(errors) / truth.simulate(20_000).mean(axis=1).var(), np.array(ends).T
    assert np.mean((low <= actual) & (actual <= high)) >= 0.93 and np.mean(np.array(gaps) < 0.05) <= 0.05


def test_whole_series_of_the_same_dates_are_one_period_too():
    result = obsval.compare(
        stations(2, 0.9), unit="id", time="time", value="level", target="mean", protocols="even:2", splits=1
    )
    assert any("for that period only" in note for note in result.notes)


def test_scattered_readings_on_a_lattice_follow_a_mean_that_jumps():
    truth = model("matern:tau=3", mean=5 * np.sin(np.arange(24)))
    values = np.where(
        np.random.default_rng(0).random((600, 24)).argsort(axis=1) < 5, truth.simulate(600), np.nan
    )
    found = obsval.compare(values, min_coverage=0, target="mean", protocols="at:4,12,20").protocols[0]
    assert found.model_value == pytest.approx(truth.value("mean", truth.times[[4, 12, 20]]), abs=0.02)


def test_scattered_readings_show_a_shape_that_changes_sign():
    """Working days are high by day and low by night, which no stationary kernel can say."""
    shape = 0.4 - 1.1 * np.cos(2 * np.pi * TRUTH.times / 24)
    covariance = np.outer(shape, shape) + 0.3 * TRUTH.correlation
    sd = np.sqrt(np.diag(covariance))
    truth = obsval.Model.from_correlation(covariance / np.outer(sd, sd), horizon=24, sd=sd)
    values = truth.simulate(600, seed=1)
    values[np.random.default_rng(1).random(values.shape).argsort(axis=1) >= 5] = np.nan
    protocols = [[3.25], [12.25], [3.25, 12.25, 21.25]]
    result = obsval.compare(values, times=truth.times, target="mean", protocols=protocols, min_coverage=0)
    for one, times in zip(result.protocols, protocols, strict=True):
        (low, high), value = one.model_interval, truth.value("mean", times)
        assert low <= value <= high and abs(one.model_value - value) < 0.15
