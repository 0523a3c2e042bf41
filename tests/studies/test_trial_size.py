"""A trial of the size that `trial_size` names has the power that was asked for."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pilots import model
from scipy.stats import t as student
from trial_cases import CASES, HOURS, MEALS, PROTOCOLS, ROOT, Case, days, power, rows, scattered, share

import obsval

PILOT = days(4000, 0)
POPULATION = days(30_000, 1)
NOMINAL = pytest.approx(0.8, abs=0.08)


def powers(case, result, control=POPULATION, protocols=PROTOCOLS):
    random = np.random.default_rng(0)
    arms = control, case.treated(control)
    return [
        power(*case.endpoints(arms, hours, random), one.subjects_per_arm, random)
        for hours, one in zip(protocols, result.protocols, strict=True)
    ]


@pytest.mark.parametrize("name", CASES)
def test_the_power_for_every_kind_of_target(name):
    case = CASES[name]
    pilot = PILOT[:1000] if name == "max over a window" else PILOT  # the slowest to measure
    assert powers(case, case.size(pilot)) == [NOMINAL] * 3


@pytest.mark.parametrize("name", ["mean", "above", "above, with noise", "max", "sd", "any", "contrast"])
def test_the_power_under_an_assumed_model(name):
    truth = obsval.Model.from_correlation(ROOT @ ROOT.T, mean=95 + 45 * MEALS, sd=15 + 15 * MEALS)
    case = CASES[name]
    assert powers(case, case.size(truth), truth.simulate(30_000, seed=1)) == [NOMINAL] * 3


def test_the_power_from_scattered_readings():
    case = replace(CASES["above"], source=scattered)
    result = case.size(PILOT[:1500])
    assert any("scattered" in note for note in result.notes)
    assert powers(case, result) == [NOMINAL] * 3


def test_the_power_for_a_network_whose_places_all_shift():
    def network(own, seed):
        return np.stack([own, 0.5 * own + 0.4 * days(len(own), seed)])

    pilot, population = network(PILOT[:2000], 2), network(POPULATION, 3)
    flags = {"unit": "id", "time": "hour", "place_columns": "A,B"}
    result = obsval.trial_size(
        rows(A=pilot[0], B=pilot[1]), target="above:140", effect="8%", protocols="at:A@9,B@14,B@21", **flags
    )
    treated = population + result.assumed_effect.amount
    moved = np.mean(treated.mean(axis=0) > 140) - np.mean(population.mean(axis=0) > 140)
    endpoints = (np.mean(arm[[0, 1, 1], :, [9, 14, 21]] > 140, axis=0) for arm in (population, treated))
    assert moved == pytest.approx(0.08, abs=0.005)
    assert power(*endpoints, result.protocols[0].subjects_per_arm, np.random.default_rng(0)) == NOMINAL


def test_the_power_of_the_ratio_to_a_signal_alongside_that_the_treatment_leaves_alone():
    def beside(own):
        return own * np.random.default_rng(4).lognormal(0, 0.1, own.shape)

    flags = {"unit": "id", "time": "hour", "value": "own", "alongside": "free"}
    table = rows(own=PILOT[:2000], free=beside(PILOT[:2000]))
    (arm,) = obsval.trial_size(table, target="mean", effect=5, protocols=[3], **flags).protocols
    ratio = beside(POPULATION).mean(axis=1) / beside(POPULATION)[:, 3]
    endpoints = (ratio * (POPULATION[:, 3] + by) for by in (0, 5))
    assert power(*endpoints, arm.subjects_per_arm, np.random.default_rng(0)) == NOMINAL


def test_an_hour_at_which_the_level_is_seldom_crossed_is_not_the_cheapest():
    result = CASES["above"].size(PILOT, [[3], [13], PROTOCOLS[1]])
    night, noon, _ = result.protocols
    assert night.sd < noon.sd and night.difference < 0.02
    assert night.subjects_per_arm > 2 * noon.subjects_per_arm
    assert result.cheapest != night.name


def test_a_window_and_a_worn_device_see_the_change_in_the_raw_record():
    flags = {"target": "above:140", "effect": 0.08, "grid": 4, "protocols": "at:5.5..14.5"}
    (averaged,) = obsval.trial_size(PILOT, **flags).protocols
    worn = obsval.trial_size(PILOT, reading="record", **flags)
    arms = [values[:, 6:15] for values in (PILOT, PILOT + worn.assumed_effect.amount)]
    assert worn.protocols[0].difference == pytest.approx(
        np.mean(arms[1] > 140) - np.mean(arms[0] > 140), abs=1e-3
    )
    before, after = (np.mean(arm.mean(axis=1) > 140) for arm in arms)
    assert averaged.difference == pytest.approx(after - before, abs=1e-3)


def test_the_interval_holds_the_true_size():
    case, protocols = CASES["above"], PROTOCOLS[1:2]
    before, after = case.endpoints(
        (POPULATION, case.treated(POPULATION)), protocols[0], np.random.default_rng(0)
    )
    true = 7.85 * (before.var() + after.var()) / (after.mean() - before.mean()) ** 2 + 1
    arms = [case.size(days(100, 10 + seed), protocols).protocols[0] for seed in range(60)]
    assert np.mean([one.low <= true <= one.high for one in arms]) >= 0.88
    assert np.median([one.high / one.low for one in arms]) < 4


@pytest.mark.parametrize("is_model", [False, True])
def test_a_time_at_which_all_units_are_alike_gets_no_size(is_model):
    source = model(sd=HOURS) if is_model else PILOT[:50] * HOURS
    start = source.times[0] if is_model else 0
    result = obsval.trial_size(source, target="mean", effect=5, protocols=[[start], "even:2"])
    assert (result.protocols[0].subjects_per_arm, result.cheapest) == (None, "even:2")


def test_rounded_values_move_by_just_the_effect():
    result = obsval.trial_size((PILOT[:300] / 10).round(), target="above:14", effect=0.03, protocols=HOURS)
    assert result.protocols[0].difference == pytest.approx(0.03)
    assert 0 < result.assumed_effect.amount < 1


def test_a_heap_of_zeros_is_not_shifted_over_a_level_of_zero():
    steps = np.maximum(PILOT - 130, 0)
    result = obsval.trial_size(steps, target="above:0", effect=0.05, protocols=[[3], [13]])
    assert result.assumed_effect.change == "reweight"
    assert result.cheapest == result.protocols[1].name


@pytest.mark.parametrize("source", [PILOT[:60], model(mean=120, sd=20)], ids=["pilot", "model"])
@pytest.mark.parametrize("target", ["mean", "max"])
def test_the_seed_decides_nothing(source, target):
    size = partial(obsval.trial_size, source, target=target, effect=10, noise=900, protocols="even:2")
    assert size(seed=1).protocols == size(seed=2).protocols


def test_noise_adds_its_variance_to_a_mean():
    size = partial(
        obsval.trial_size, PILOT[:60], target="mean", effect=10, protocols="even:4", pilot_noise=100
    )
    own, noisier, quieter = size(), size(noise=900), size(noise=0)
    assert noisier.protocols[0].sd ** 2 - own.protocols[0].sd ** 2 == pytest.approx(800 / 4, rel=0.03)
    assert quieter.protocols == own.protocols
    assert any("cannot be taken out" in note for note in quieter.notes)


@pytest.mark.parametrize("name", ["mean", "above", "state"])
def test_the_power_of_an_analysis_of_covariance(name):
    def baseline(values):
        return values.mean(axis=1) + np.random.default_rng(6).normal(0, 9, len(values))

    case, hours, random = CASES[name], PROTOCOLS[1], np.random.default_rng(0)
    source = case.source(PILOT)[0] if case.source else PILOT
    size = partial(obsval.trial_size, source, target=case.target, effect=case.effect, protocols=hours)
    result = size(covariate={"baseline": baseline(PILOT)})
    count = result.protocols[0].subjects_per_arm
    assert count < 0.7 * size().protocols[0].subjects_per_arm
    assert "adjusted for baseline" in " ".join(str(result).split())

    endpoints = np.array(case.endpoints((POPULATION, case.treated(POPULATION)), hours, random))
    arm, drawn = np.repeat([0, 1], count), random.integers(len(POPULATION), size=(2000, 2 * count))
    design = np.stack(np.broadcast_arrays(1.0, arm, baseline(POPULATION)[drawn]), axis=-1)
    inverse = np.linalg.inv(design.swapaxes(1, 2) @ design)
    observed = endpoints[arm, drawn][..., None]
    slopes = inverse @ design.swapaxes(1, 2) @ observed
    variance = np.sum((observed - design @ slopes) ** 2, axis=(1, 2)) / (2 * count - 3)
    statistic = slopes[:, 1, 0] / np.sqrt(variance * inverse[:, 1, 1])
    assert np.mean(np.abs(statistic) > student.ppf(0.975, 2 * count - 3)) == NOMINAL


def test_covariates_of_pure_noise_save_no_subjects():
    size = partial(obsval.trial_size, target="mean", effect=5, protocols="even:4")
    ratios = []
    for seed in range(20):
        values, noise = days(40, seed), np.random.default_rng(100 + seed).normal(size=(40, 8))
        (arm,) = size(values, covariate=noise).protocols
        ratios.append(arm.adjusted_sd**2 / arm.sd**2)
    assert np.mean(ratios) == pytest.approx(1, abs=0.07)


def test_the_answer_states_the_assumed_effect(cli, tmp_path):
    pd.DataFrame(PILOT[:200]).to_csv(tmp_path / "pilot.csv", index_label="id")
    words = (
        "trial-size",
        tmp_path / "pilot.csv",
        "--target",
        "above:140",
        "--effect",
        "-5%",
        "--subject-cost",
        5,
    )
    printed = cli(*words, "--json", "--report", tmp_path / "page.html").json
    assumed = printed["assumed_effect"]
    assert (assumed["change"], printed["effect"]) == ("shift", 0.05)
    assert assumed["control_mean"] == pytest.approx(np.mean(PILOT[:200] > 140))
    assert assumed["treated_mean"] == pytest.approx(np.mean(PILOT[:200] + assumed["amount"] > 140), abs=1e-3)
    assert assumed["treated_mean"] == pytest.approx(assumed["control_mean"] - 0.05)
    for text in (cli(*words).out, (tmp_path / "page.html").read_text(encoding="utf-8")):
        assert "a fall of 5.0 percentage points" in " ".join(text.split())
        assert f"lowers every value, at all times alike, by {-assumed['amount']:.3g}" in " ".join(
            text.split()
        )
    arms = printed["protocols"]
    assert [one["cost"] for one in arms] == [
        2 * one["subjects_per_arm"] * (5 + len(one["labels"])) for one in arms
    ]
    assert printed["cheapest"] == min(arms, key=lambda one: one["cost"])["name"]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (PILOT, {"target": "above:140", "effect": "-60%"}, "cannot fall by 60 percentage points"),
        (
            PILOT,
            {"target": "between:70:130", "effect": "6%"},
            "rises by about 0.0.* at most.*change='spread'",
        ),
        (PILOT * np.exp(-HOURS / 3), {"target": np.log, "effect": -0.3}, "try `change='scale'`"),
        (PILOT, {"target": "sd", "effect": "-120%"}, "falls by about"),
        (PILOT, {"target": "sd", "effect": 1, "protocols": "even:1"}, "No protocol's plain estimate shows"),
        (PILOT - 120, {"target": "mean", "effect": 1, "change": "scale"}, "never negative"),
        (PILOT > 140, {"target": "state:1", "effect": 0.1, "change": "shift"}, "cannot move a state"),
    ],
)
def test_an_effect_that_cannot_be_had_is_refused(source, options, message):
    with pytest.raises(obsval.InputError, match=message):
        obsval.trial_size(source[:200].astype(float), **options)


@pytest.mark.parametrize(
    ("source", "options", "warning"),
    [
        (PILOT, {"target": "max", "effect": 10, "protocols": [3]}, "owes its size to the assumed change"),
        (PILOT * np.exp(-HOURS / 4), {"target": "mean", "effect": "-20%"}, "change='scale'"),
        (PILOT, {"target": "mean", "effect": -40, "change": "reweight"}, "extrapolated"),
    ],
)
def test_a_doubtful_assumption_draws_a_warning(source, options, warning):
    assert any(warning in note for note in obsval.trial_size(source[:200], **options).notes)


def test_a_figure_that_no_arithmetic_moves_is_sized_by_reweighting():
    result = obsval.trial_size(PILOT[:200], target=lambda times, values: times[values.argmax()], effect=1)
    assert result.assumed_effect.change == "reweight"


def test_real_glucose_below_70(data):
    pilot = obsval.read(data / "glucose", time="hora", value="glucemia", period="day", grid=96)
    result = obsval.trial_size(pilot, target="below:70", effect="5%", protocols="even:4")
    values = pilot.readings()
    whole = values[~np.isnan(values).any(axis=1)]
    # The dither lets whole numbers move by a fraction.
    control = np.tile(whole, (20, 1)) + np.random.default_rng(0).random((20 * len(whole), 1))
    case = Case("below:70", 0.05, share(lambda values: values < 70))
    assert powers(case, result, control, [[12, 36, 60, 84]]) == [NOMINAL]


def test_a_percentage_says_what_a_factor_would_need():
    hours = np.arange(24)
    levels = np.exp(0.3 * np.random.default_rng(0).standard_normal((200, 1))) * 100 * np.exp(-hours / 4)
    asked = {"target": "auc", "effect": "20%", "protocols": "at:0,2,6"}
    usual = obsval.trial_size(levels, **asked)
    scaled = obsval.trial_size(levels, change="scale", **asked)
    size = scaled.protocols[0].subjects_per_arm
    assert usual.protocols[0].subjects_per_arm > 2 * size
    assert any(f"needs {size} subjects per arm" in warning for warning in usual.warnings)
    assert not any("multiplies the values" in warning for warning in scaled.warnings)
