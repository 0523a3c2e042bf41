"""Held-out scores must be honest."""

from dataclasses import replace

import numpy as np
import pytest
from pilots import DAYS, hourly_days, model

import obsval


@pytest.mark.parametrize(
    "options",
    [
        {"target": "above:1.2", "noise": 0.05},
        {"target": "mean"},
        {"target": "mean", "estimator": "plug-in", "predictor": "ridge"},
    ],
)
@pytest.mark.parametrize("has_outcome", [False, True])
def test_no_held_out_unit_influences_its_own_prediction(options, has_outcome):
    """Change all that a subject shows but the readings that its prediction may use."""
    random = np.random.default_rng(0)
    readings, subjects = np.exp(model().simulate(40, seed=0)), np.arange(40) // 2
    readings[random.random(readings.shape) < 0.03] = np.nan
    outcome, age = np.nanmean(readings, axis=1), random.normal(size=40)
    candidates = [1, 5, 9, 13, 17, 21]

    def estimates(readings, outcome):
        result = obsval.design(
            readings,
            readings=2,
            candidates=candidates,
            subject=subjects,
            covariate={"age": age},
            outcome=outcome if has_outcome else None,
            splits=1,
            **options,
        )
        scores = [*(one.held_out for one in result.protocols), result.recommendation.held_out]
        return np.array([one.estimates[0] for one in scores])

    changed, other_outcome = readings.copy(), outcome.copy()
    changed[0, np.setdiff1d(np.arange(24), candidates)] = 60
    changed[1] = 45  # the same subject's other unit
    other_outcome[:2] = 1000
    before, after = estimates(readings, outcome), estimates(changed, other_outcome)
    assert np.array_equal(before[:, 0], after[:, 0])
    assert not np.allclose(before[:, 2:], after[:, 2:])


@pytest.mark.parametrize(
    "options",
    [
        {"target": "mean"},
        {"target": "above:0"},
        {"target": "mean", "estimator": "plug-in", "predictor": "ridge"},
    ],
)
def test_an_outcome_that_ignores_the_readings_scores_about_zero_or_below(options):
    results = [
        obsval.design(
            model().simulate(60, seed=seed),
            outcome=np.random.default_rng(100 + seed).random(60),
            readings=4,
            splits=1,
            **options,
        )
        for seed in range(5)
    ]
    assert np.mean([result["searched"].held_out.r2 for result in results]) < 0
    assert all(result.recommendation.held_out.low < 0 for result in results)
    assert "Do not rely on these readings" in str(results[0])


def test_an_outcome_that_hangs_on_one_time_is_found():
    readings = model("ou:tau=0.5").simulate(150, seed=1)
    result = obsval.design(readings, outcome=3 * readings[:, 20] + 7, target="mean", readings=1)
    assert result[result.recommended].times == [20]
    assert result.recommendation.held_out.r2 > 0.98


@pytest.mark.parametrize("target", ["mean", "above:0.5"])
@pytest.mark.parametrize("noise", [{}, {"noise": 0.5}, {"pilot_noise": 0.2, "noise": 0.5}])
def test_a_large_pilot_gives_the_true_values(target, noise):
    truth = model("ou:tau=3")
    readings = truth.simulate(3000, noise=noise.get("pilot_noise", 0), seed=2)
    protocol = obsval.compare(
        readings, target=target, protocols=["at:4,11..14,20x2"], splits=1, **noise
    ).protocols[0]
    times = truth.times
    actions = [times[4], obsval.Action(times[11], times[14]), obsval.Action(times[20], repeats=2)]
    expected = truth.value(target, actions, noise=noise.get("noise", 0))
    assert protocol.model_value == pytest.approx(expected, abs=0.02)
    # Held-out scores are for the recorded signal, of which the pilot's own noise is a part.
    own = noise.get("pilot_noise", 0)
    recorded = obsval.Model.from_correlation(
        (truth.correlation + own * np.eye(24)) / (1 + own), horizon=10, sd=np.sqrt(1 + own)
    )
    excess = np.array([1, 1, 0.5]) * noise.get("noise", 0) - own * np.array([1, 1 / 3, 1])
    actions = [obsval.Action(times[4]), actions[1], obsval.Action(times[20])]
    actions = [replace(action, noise=more) for action, more in zip(actions, excess, strict=True)]
    assert protocol.held_out.r2 == pytest.approx(recorded.value(target, actions), abs=0.03)


def test_covariates_count_in_both_values():
    age = np.random.default_rng(3).standard_normal(1500)
    truth = model("ou:tau=1")
    readings = truth.simulate(1500, seed=3) + age[:, None]
    own = truth.correlation.mean()
    expected = 1 - own * (1 - truth.value("mean", "even:2")) / (own + 1)
    protocol = obsval.compare(readings, target="mean", protocols="even:2", covariate={"age": age}).protocols[
        0
    ]
    assert (protocol.model_value, protocol.held_out.r2) == pytest.approx((expected, expected), abs=0.015)


def test_intervals_cover_the_truth_and_equal_protocols_are_rarely_told_apart():
    truth, runs = model(grid=12), 60
    value = truth.value("mean", truth.times[[2, 7]])
    results = [
        obsval.compare(truth.simulate(60, seed=seed), target="mean", protocols=["at:2,7", "at:4,9"], splits=1)
        for seed in range(runs)
    ]
    # Fitting on 48 units costs about 4% more squared error.
    expected = 1 - 1.04 * (1 - value)
    assert sum(r.protocols[0].held_out.low < expected < r.protocols[0].held_out.high for r in results) >= 53
    assert sum(result.differences[0].distinguishable for result in results) <= 6


def test_the_result_depends_on_the_seed_but_not_on_the_jobs():
    def run(**options):
        return obsval.design(
            hourly_days(15), **DAYS, target="above:120", readings=2, noise=9, splits=1, **options
        ).to_json()

    assert run(jobs=1) == run(jobs=2) != run(seed=1)
