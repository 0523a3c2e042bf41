"""Targets beyond the time average, alone and several at once."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from pilots import DAY_FLAGS, DAYS, hourly_days, model
from scipy.stats import ttest_ind

import obsval

BY_NUMPY = {
    "auc": lambda x: x.sum(axis=1),
    "auc@02:00..12:00": lambda x: np.trapezoid(x[:, 2:13], axis=1),
    "max": lambda x: x.max(axis=1),
    "min": lambda x: x.min(axis=1),
    "max@08:00..20:00": lambda x: x[:, 8:21].max(axis=1),
    "max:8h": lambda x: sliding_window_view(x, 8, axis=1).mean(axis=2).max(axis=1),
    "quantile:0.95": lambda x: np.quantile(x, 0.95, axis=1, method="inverted_cdf"),
    "quantile:0.5": lambda x: np.quantile(x, 0.5, axis=1, method="inverted_cdf"),
    "sd": lambda x: x.std(axis=1),
    "cv": lambda x: x.std(axis=1) / x.mean(axis=1),
    "any:above:180": lambda x: (x > 180).any(axis=1),
    "mean@22:00..06:00": lambda x: x[:, np.r_[:6, 22:24]].mean(axis=1),
    "above:120@06:00..12:00": lambda x: (x[:, 6:12] > 120).mean(axis=1),
    "contrast:06:00..22:00,22:00..06:00": lambda x: (
        x[:, 6:22].mean(axis=1) - x[:, np.r_[:6, 22:24]].mean(axis=1)
    ),
}


@pytest.mark.parametrize("grid", [None, 6])
@pytest.mark.parametrize("target", BY_NUMPY)
def test_a_target_comes_from_the_record_whatever_the_grid(target, grid):
    values = obsval.read(hourly_days(), **DAYS).readings()
    np.testing.assert_allclose(
        obsval.read(hourly_days(), **DAYS, grid=grid).targets(target), BY_NUMPY[target](values)
    )


def test_a_function_gets_a_units_times_and_values(tmp_path):
    def time_of_peak(times, values):
        return times[values.argmax()]

    pilot = obsval.read(hourly_days(), **DAYS)
    np.testing.assert_allclose(pilot.targets(time_of_peak), pilot.readings().argmax(axis=1))
    result = obsval.compare(pilot, target=lambda times, values: np.ptp(values), protocols="even:6", splits=1)
    result.save(tmp_path / "p.json")
    assert result.protocols[0].held_out.r2 > 0.5
    pd.testing.assert_frame_equal(
        *(obsval.predict(one, hourly_days(seed=1)).to_frame() for one in (result, tmp_path / "p.json"))
    )


ON_A_MODEL = {
    "max": BY_NUMPY["max"],
    "min": BY_NUMPY["min"],
    "max:3": lambda x: sliding_window_view(x, 3, axis=-1).mean(axis=-1).max(axis=-1),
    "quantile:0.75": lambda x: np.quantile(x, 0.75, axis=1, method="inverted_cdf"),
    "sd": BY_NUMPY["sd"],
    "cv": BY_NUMPY["cv"],
    "any:above:11.5": lambda x: (x > 11.5).any(axis=1),
    "auc": lambda x: np.trapezoid(x, axis=1),
    "mean@0..4": lambda x: x[:, :4].mean(axis=1),
    "contrast:0..4,4..12": lambda x: x[:, :4].mean(axis=1) - x[:, 4:].mean(axis=1),
}


@pytest.mark.parametrize("target", ON_A_MODEL)
def test_a_value_against_nested_monte_carlo(target):
    truth, read, random = (
        obsval.Model.from_kernel("matern:tau=3", horizon=12, grid=12, mean=10),
        [1, 5, 10],
        np.random.default_rng(0),
    )
    covariance, outer, inner = truth.correlation, truth.simulate(6000, seed=1), 40
    gain = np.linalg.solve(covariance[np.ix_(read, read)], covariance[read])
    others = truth.simulate(6000 * inner, seed=random)
    draws = ON_A_MODEL[target](
        others + (np.repeat(outer[:, read], inner, axis=0) - others[:, read]) @ gain
    ).reshape(-1, inner)
    expected = 1 - draws.var(axis=1, ddof=1).mean() / draws.var()
    assert truth.value(target, truth.times[read]) == pytest.approx(expected, abs=0.02)


def test_a_simulated_value_has_its_error_and_is_never_proven():
    first, again, other = (
        obsval.design(model(), target="max", readings=2, search="exact", seed=seed) for seed in (0, 0, 1)
    )
    one = first["searched"]
    assert not first.proven_optimal and first.upper_bound is None and 0 < one.simulation_error < 0.01
    assert (
        first.to_dict() == again.to_dict()
        and 0 < abs(other["even:2"].model_value - first["even:2"].model_value) < 6 * one.simulation_error
    )
    assert obsval.design(model(), target="auc", readings=2, search="exact").proven_optimal


def test_a_search_for_a_peak_keeps_the_constraints():
    result = obsval.design(
        hourly_days(),
        **DAYS,
        target="max",
        readings=3,
        allow="08:00..18:00",
        min_gap="3h",
        include="12:00",
        splits=1,
    )
    times = np.array(result["searched"].times)
    assert 12 in times and times.min() >= 8 and times.max() <= 18 and np.diff(times).min() >= 3


def test_several_targets_share_one_protocol(cli, tmp_path):
    hourly_days().to_csv(tmp_path / "pilot.csv", index=False)
    new = hourly_days(150, seed=1)
    new.to_csv(tmp_path / "new.csv", index=False)
    names = ["mean", "max", "cv", "any:above:180"]
    flags = [word for name in names for word in ("--target", name)]
    saving = ["--save", tmp_path / "p.json", "--report", tmp_path / "r.html", "--splits", 1]
    result = cli(
        "design", tmp_path / "pilot.csv", *DAY_FLAGS, *flags, "--readings", 4, *saving, "--json"
    ).json
    assert [one["target"] for one in result["targets"]] == names and result["protocols"] == result["targets"][
        0
    ]["protocols"]
    assert all(row["given_up"] >= 0 for one in result["targets"] for row in one["protocols"])
    rows = cli("predict", tmp_path / "p.json", tmp_path / "new.csv", "--json").json["predictions"]
    pilot = obsval.read(new, **DAYS)
    ends = {
        name: np.array(
            [[row["estimates"][name][end] for end in ("low", "estimate", "high")] for row in rows]
        ).T
        for name in names
    }
    covered = [
        (low <= pilot.targets(name)) & (pilot.targets(name) <= high) for name, (low, _, high) in ends.items()
    ]
    assert np.mean(covered) > 0.9
    times = [int(one["start"]) for one in json.loads((tmp_path / "p.json").read_text())["actions"]]
    highest = pilot.readings()[:, times].max(axis=1)
    assert (
        (ends["max"][0] >= highest).all()
        and (ends["cv"][0] >= 0).all()
        and (ends["any:above:180"][1][highest > 180] == 1).all()
    )
    assert ends["any:above:180"][1].mean() == pytest.approx(pilot.targets("any:above:180").mean(), abs=0.08)
    assert len(cli("check", tmp_path / "p.json", tmp_path / "new.csv", "--json").json["targets"]) == 4


def test_a_joint_protocol_has_the_least_total_loss():
    truth, targets = model(grid=10), ["mean@0..3", "mean@6..10"]
    result = obsval.design(truth, target=targets, readings=2)
    totals = [
        sum(truth.value(target, [a, b]) for target in targets)
        for a in truth.times
        for b in truth.times
        if a < b
    ]
    assert sum(one.protocols[-1].model_value for one in result.targets) == pytest.approx(max(totals))
    alone = obsval.design(truth, target=targets[0], readings=2, search="exact")["searched"].model_value
    assert result["searched"].given_up == pytest.approx(alone - result["searched"].model_value, abs=1e-6)


def test_design_for_detection_reads_where_events_happen():
    random = np.random.default_rng(3)
    values = random.normal(size=(120, 24)) * 0.1
    values[np.arange(80), random.choice([2, 3], 80)] = 5
    result = obsval.design(values, target="any:above:3", readings=2, criterion="detection", splits=1)
    assert result["searched"].times == [2, 3] and result.recommended == "searched"
    assert (
        result["searched"].detection.units,
        result["searched"].detection.share,
        result["even:2"].detection.share,
    ) == (80, 1, 0)


def test_relative_precision():
    pilot = obsval.read(hourly_days(60), **DAYS)
    result = obsval.design(pilot, target="auc", reach_error="4%", tolerance="5%", splits=1)
    scores = result[result.recommended].held_out
    errors = scores.estimates / pilot.targets("auc") - 1
    assert (scores.relative_bias, scores.within_tolerance) == pytest.approx(
        (errors.mean(), np.mean(abs(errors) <= 0.05))
    )
    by_count = {point.readings: point.held_out.relative_rmse for point in result.curve}
    assert by_count[result.reach.readings] <= 0.04 < by_count[result.reach.readings - 1]


@pytest.mark.parametrize("target", ["auc", "contrast:0..5,5..10", "mean@0..5"])
def test_identify_takes_linear_targets(target):
    truth = model(grid=8)
    result = obsval.identify(truth, target=target, realised="block:2", alternative="even:2")
    assert (
        result.low_bound - 1e-6
        <= result.low + 1e-9
        <= truth.value(target, "even:2") + 1e-8
        <= result.high + 1e-7
        <= result.high_bound + 1e-6
    )
    for one in result.witnesses:
        assert obsval.Model.from_correlation(one.covariance, horizon=10).value(
            target, "even:2"
        ) == pytest.approx(one.value, abs=1e-5)


def test_identify_explains_the_rest():
    with pytest.raises(obsval.InputError, match="law of the whole curve"):
        obsval.identify(model(), target="max", realised="block:2", alternative="even:2")


@pytest.mark.parametrize("target", ["max", "any:above:180", "auc"])
def test_the_other_commands_take_them(target, tmp_path):
    pilot = obsval.read(hourly_days(), **DAYS)
    assert obsval.inspect(pilot, target=target).to_dict()["target_mean"] == pytest.approx(
        pilot.targets(target).mean()
    )
    assert obsval.pilot_size(pilot, target=target, readings=2, resolution=0.05).subjects_needed > 5


@pytest.mark.parametrize("is_pilot", [False, True])
def test_a_trial_of_the_size_named_has_its_power(is_pilot, tmp_path):
    truth = model("ou:tau=1,trait=0.2")
    source = obsval.read(truth.simulate(4000, seed=1), times=truth.times) if is_pilot else truth
    result = obsval.trial_size(source, target="mean", effect=0.4, subject_cost=5)
    result.report(tmp_path / "r.html")
    arms = result.to_dict()["protocols"]
    assert [one["name"] for one in arms] == ["even:1", "even:2", "even:4", "even:8"]
    assert result.cheapest == min(arms, key=lambda one: one["cost"])["name"]
    for count, one in zip((1, 2, 4, 8), arms, strict=True):
        size = one["subjects_per_arm"]
        means = (
            truth.simulate(2 * 1500 * size, seed=2)[:, (2 * np.arange(count) + 1) * 12 // count]
            .mean(axis=1)
            .reshape(2, 1500, size)
        )
        assert np.mean(ttest_ind(means[0] + 0.4, means[1], axis=1).pvalue < 0.05) == pytest.approx(
            0.8, abs=0.04
        )
        assert one["cost"] == 2 * size * (5 + count)


def test_an_area_ends_where_the_plan_does():
    plan, values = [0, 0.5, 1, 2, 4, 8, 12], np.random.default_rng(0).random((20, 7))
    rows = [(unit, time, value) for unit in range(20) for time, value in zip(plan, values[unit], strict=True)]
    pilot = obsval.read(
        pd.DataFrame([*rows, (0, 48, 9.0)], columns=["id", "t", "c"]), unit="id", time="t", value="c"
    )
    np.testing.assert_allclose(pilot.targets("auc"), np.trapezoid(values, plan))
    np.testing.assert_allclose(pilot.targets("max"), values.max(axis=1))


def test_three_early_samples_give_mavoglurants_area(data):
    layout = {"unit": "ID,OCC", "time": "TIME", "value": "DV"}
    result = obsval.design(
        data / "pk" / "mavoglurant.csv",
        **layout,
        target="auc@0..24.2",
        readings=3,
        allow="0..4.3",
        tolerance="15%",
    )
    assert result.recommendation.held_out.within_tolerance > 0.76 and "estimate = " in str(result)
