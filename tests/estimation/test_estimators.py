import numpy as np
import pytest
from pilots import model

import obsval
from obsval._estimation.autoregression import _lag_blocks, _nested_regressions
from obsval._estimation.estimators import PlugIn, Smoothed
from obsval._estimation.gaps import _fill
from obsval._estimation.robust import robust_weights
from obsval._estimation.sample_share import sample_share
from obsval._estimation.shrinkage import _sampling_error, shrink_profile
from obsval._estimation.skew import fit_box_cox
from obsval._estimation.smooth import smooth_covariance
from obsval._estimation.units import Units

RANDOM = np.random.default_rng


def fitted(readings, name="auto", noise=0.0):
    p = readings.shape[1]
    estimator = {"auto": Smoothed(), "plug-in": PlugIn()}[name]
    return estimator.fit(readings, Units.independent(len(readings)), noise).tuned(np.full(p, 1 / p))


def test_the_plug_in_is_the_papers_recipe():
    readings = model().simulate(30, noise=0.25, seed=1)
    raw = np.cov(readings.T) - 0.25 * np.eye(24)
    spectrum, vectors = np.linalg.eigh(raw)
    assert spectrum[0] < 0
    floored = vectors @ np.diag(np.maximum(spectrum, np.trace(raw) / (24 * 30))) @ vectors.T
    sd = np.sqrt(np.diag(floored))
    ours = obsval.calibrate(readings, estimator="plug-in", pilot_noise=0.25)
    assert ours.correlation == pytest.approx(floored / np.outer(sd, sd))


@pytest.mark.parametrize("kernel", ["ou:tau=2", "periodic:tau=8,period=2.5", "varying:tau=0.5,slope=0.35"])
def test_smoothing_beats_the_sample_covariance_on_small_pilots(kernel):
    truth = model(kernel)
    errors = np.zeros(2)
    for seed in range(5):
        readings = truth.simulate(30, seed=seed)
        for index, estimate in enumerate((fitted(readings).covariance, np.cov(readings.T))):
            errors[index] += np.sum((estimate - truth.correlation) ** 2)
    assert errors[0] < 0.7 * errors[1]


@pytest.mark.parametrize("name", ["auto", "plug-in"])
def test_a_large_pilot_recovers_a_covariance_with_no_order_in_time(name):
    root = RANDOM(2).standard_normal((16, 16)) / 4
    readings = RANDOM(3).standard_normal((20_000, 16)) @ root.T + np.sqrt(0.3) * RANDOM(4).standard_normal(
        (20_000, 16)
    )
    assert fitted(readings, name, 0.3).covariance == pytest.approx(root @ root.T, abs=0.06)


def test_an_exact_autoregression_is_left_as_it_is():
    truth = model().correlation
    assert smooth_covariance(truth, 100) == pytest.approx(truth, abs=2e-3)


def test_block_moments_and_nested_regressions_against_plain_algebra():
    covariance = np.cov(model().simulate(60, seed=5).T)
    lags, time = _lag_blocks(24)[1], 17
    blocks = np.zeros((4, 24))
    blocks[0, 17] = blocks[1, 16] = blocks[2, 15] = 1
    blocks[3, :15] = 1 / 15
    moments = blocks @ covariance @ blocks.T
    assert lags.moments(covariance)[time] == pytest.approx(moments)
    filters, variances = _nested_regressions(moments[None])
    for order in range(1, 4):
        slopes = np.linalg.solve(moments[1 : order + 1, 1 : order + 1], moments[1 : order + 1, 0])
        assert filters[0, order, 1 : order + 1] == pytest.approx(-slopes, abs=1e-6)
        assert variances[0, order] == pytest.approx(moments[0, 0] - slopes @ moments[1 : order + 1, 0])


def test_sampling_error_against_a_loop_over_groups():
    scores, shares, groups = (
        RANDOM(6).standard_normal((40, 3)),
        np.full(40, 1 / 40),
        RANDOM(7).integers(12, size=40),
    )
    observed, labels = scores.T @ scores / 40, np.unique(groups)
    plain = sum(
        np.sum((scores[groups == g].T @ scores[groups == g] / 40 - np.mean(groups == g) * observed) ** 2)
        for g in labels
    )
    assert _sampling_error(scores, shares, groups, observed) == pytest.approx(
        plain * len(labels) / (len(labels) - 1)
    )


def test_held_out_error_rejects_a_wrong_smooth_covariance_and_keeps_a_right_one():
    truth = model("periodic:tau=8,period=2.5")
    readings = truth.simulate(200, seed=8)
    arguments = (readings, np.ones(200), np.arange(200), np.full(24, 1 / 24))
    assert sample_share(truth.correlation, *arguments) == 0
    assert sample_share(model("ou:tau=5").correlation, *arguments) >= 0.6


def test_gaps_are_filled_by_the_conditional_law():
    truth = model().correlation
    readings = model().simulate(3, seed=9)
    readings[0, [2, 3, 20]] = readings[2, 5] = np.nan
    filled, hidden = _fill(readings, truth, np.ones(3))
    expected = np.zeros((24, 24))
    for row, result in zip(readings[::2], filled[::2], strict=True):
        gap = np.isnan(row)
        gain = np.linalg.solve(truth[np.ix_(~gap, ~gap)], truth[np.ix_(~gap, gap)])
        assert result[gap] == pytest.approx(row[~gap] @ gain, abs=1e-5)
        expected[np.ix_(gap, gap)] += (truth[np.ix_(gap, gap)] - truth[np.ix_(gap, ~gap)] @ gain) / 3
    assert hidden == pytest.approx(expected, abs=1e-5)


def test_a_pilot_with_no_complete_unit_gives_the_right_values():
    truth = model("matern:tau=3", mean=5 * np.sin(np.arange(24)))
    readings = truth.simulate(400, seed=10)
    readings[RANDOM(11).random(readings.shape) < 0.6] = np.nan
    estimate = obsval.calibrate(readings, min_coverage=0)
    for indices in ([4, 12, 20], [10, 11, 12]):
        assert estimate.value("mean", indices) == pytest.approx(
            truth.value("mean", truth.times[indices]), abs=0.04
        )


def test_only_units_that_really_differ_in_scale_are_weighted():
    readings = model().simulate(200, seed=12)
    scales = np.exp(RANDOM(13).normal(0, 0.7, 200))
    assert np.ptp(robust_weights(readings)) < 0.3
    assert np.corrcoef(np.log(robust_weights(readings * scales[:, None])), np.log(scales))[0, 1] < -0.9


def test_a_flat_profile_is_flattened_and_a_real_one_kept():
    truth = model()
    noise = truth.simulate(40, seed=14).mean(axis=0)
    wave = 2 * np.sin(np.arange(24))
    assert np.ptp(shrink_profile(noise, truth.correlation, 40)) < 0.5 * np.ptp(noise)
    assert shrink_profile(wave + noise, truth.correlation, 40) == pytest.approx(wave + noise, abs=0.02)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_warp_removes_skew_in_either_direction(sign):
    latent = model().simulate(100, seed=15)
    readings = sign * np.exp(0.8 * latent)
    warp = fit_box_cox(readings)
    assert abs(np.corrcoef(warp(readings).ravel(), latent.ravel())[0, 1]) > 0.99
    beyond = np.linspace(-50, 50, 101)
    assert np.all(np.diff(warp(beyond)) > 0)
    assert warp.inverse(warp(beyond)) == pytest.approx(beyond)
    assert fit_box_cox(latent) is None
