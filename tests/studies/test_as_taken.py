"""Readings at the times when they were really taken, and templates at other starts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import obsval

SAMPLES = Path(__file__).parent.parent / "samples"
LAYOUT = {"unit": "id", "time": "t", "value": "x"}
FINE = np.arange(0, 23.1, 0.5)
COVARIANCE = 100 * np.exp(-np.abs(FINE[:, None] - FINE) / 4)
PROFILE = 120 + 20 * np.sin(np.pi * FINE / 12)
PLANNED = np.array([3, 9, 15, 20])
PILOT, NEW = np.split(
    np.random.default_rng(0).multivariate_normal(PROFILE, COVARIANCE, 700, method="cholesky"), [300]
)
TRUTH = NEW[:, ::2].mean(axis=1)


def long(times, values, **more):
    ids = np.repeat(np.arange(len(values)), values.shape[1])
    columns = {
        name: np.broadcast_to(one, values.shape).ravel()
        for name, one in ({"t": times, "x": values} | more).items()
    }
    return pd.DataFrame({"id": ids} | columns)


def fit(target="mean", protocols="at:3,9,15,20", **options):
    return obsval.compare(
        long(FINE[::2], PILOT[:, ::2]), **LAYOUT, target=target, protocols=protocols, splits=1, **options
    )


@pytest.fixture(scope="module")
def result():
    return fit()


def as_taken(result, times):
    readings = long(np.array(times), NEW[:, np.searchsorted(FINE, times)])
    return obsval.predict(result, readings, as_taken=True).to_frame()


def covered(found, truth=TRUTH):
    return np.mean((found["low"] <= truth) & (truth <= found["high"]))


@pytest.mark.parametrize("target", ["mean", "above:130", "max"])
def test_readings_on_time_give_the_usual_estimates(target):
    result = fit(target)
    usual = obsval.predict(result, long(PLANNED, NEW[:, 2 * PLANNED])).to_frame()
    pd.testing.assert_frame_equal(as_taken(result, PLANNED), usual)


def test_late_readings_come_near_the_best_possible_estimate(result):
    taken = 2 * PLANNED + np.random.default_rng(1).integers(-5, 7, (len(NEW), 4)).clip(-5, [6, 6, 4, 6])
    values = np.take_along_axis(NEW, taken, axis=1)
    cross = COVARIANCE[::2].mean(axis=0)
    best = [
        PROFILE[::2].mean() + cross[at] @ np.linalg.solve(COVARIANCE[np.ix_(at, at)], own - PROFILE[at])
        for at, own in zip(taken, values, strict=True)
    ]
    found = obsval.predict(result, long(FINE[taken], values), as_taken=True).to_frame()
    assert np.mean((found["estimate"] - TRUTH) ** 2) < 1.05**2 * np.mean((best - TRUTH) ** 2)
    assert covered(found) > 0.91
    assert not found["missed"].any()


def test_the_interval_fits_the_times(result):
    bunched, planned, more = (
        as_taken(result, one) for one in ([1, 1.5, 2.5, 4], PLANNED, [1, 4.5, 7, 10.5, 13, 16, 19.5, 22])
    )
    widths = [(one["high"] - one["low"]).mean() for one in (bunched, planned, more)]
    assert widths[0] > 1.5 * widths[1] > 2 * widths[2]
    assert 0.91 < covered(bunched) < 0.99
    assert 0.91 < covered(more) < 0.99


def test_a_peak_is_not_below_any_reading():
    times = [2.5, 6, 7.5, 15, 21]
    found = as_taken(fit("max"), [2, 6, 7, 15, 21])
    assert (found["low"] >= NEW[:, [4, 12, 14, 30, 42]].max(axis=1) - 1e-9).all()
    assert covered(as_taken(fit("max"), times), NEW[:, ::2].max(axis=1)) > 0.85


def test_a_sample_between_the_times_of_a_sparse_plan_is_used_at_its_own():
    plan = np.array([0.5, 1, 2, 3, 5, 8, 12])
    doses = np.exp(np.random.default_rng(0).normal(4, 0.3, (60, 1)))
    result = obsval.compare(
        long(plan, doses * np.exp(-plan / 3)), **LAYOUT, target="auc", protocols="at:2", splits=1
    )
    late = long(np.array([2.3]), 50 * np.exp([[-2.3 / 3]]))
    truth = np.trapezoid(50 * np.exp(-plan / 3), plan)
    assert obsval.predict(result, late).to_frame()["estimate"][0] < 0.92 * truth
    assert obsval.predict(result, late, as_taken=True).to_frame()["estimate"][0] == pytest.approx(
        truth, rel=0.01
    )


def test_a_late_reading_is_paired_with_what_was_alongside_then():
    flow = np.exp(np.random.default_rng(0).normal(3, 0.5, (61, 14)))
    days = np.arange(14)
    result = obsval.compare(
        long(days, 2 * flow[:60], flow=flow[:60]),
        **LAYOUT,
        alongside="flow",
        target="mean",
        protocols="at:6",
        splits=1,
    )
    late = long(days, np.where(days == 7, 2 * flow[60:], np.nan), flow=flow[60:])
    for options in ({"within": "1"}, {"as_taken": True}):
        found = obsval.predict(result, late, **options).to_frame()
        assert found["estimate"][0] == pytest.approx(2 * flow[60].mean(), rel=1e-3)


def test_what_cannot_use_other_times_says_why(result):
    readings = long(PLANNED, NEW[:5, 2 * PLANNED])
    with pytest.raises(obsval.InputError, match="saved by an older version"):
        obsval.predict(SAMPLES / "format-1.json", SAMPLES / "format-1-readings.csv", as_taken=True)
    with pytest.raises(obsval.InputError, match="ridge predictor"):
        obsval.predict(fit(predictor="ridge"), readings, as_taken=True)
    with pytest.raises(obsval.InputError, match="whole windows"):
        obsval.predict(fit(protocols="at:2..5"), readings, as_taken=True)
    with pytest.raises(obsval.InputError, match="has no use"):
        obsval.predict(result, readings, as_taken=True, within="1")


def test_a_template_that_its_start_flatters_is_named():
    # The first day of each week is the only quiet one.
    random = np.random.default_rng(0)
    values = random.normal(size=(40, 1)) + random.normal(size=(40, 140)) * np.where(
        np.arange(140) % 7, 3, 0.5
    )
    one, every = (
        obsval.compare(values, target="mean", protocols="every:7", splits=1, any_start=moved)
        for moved in (False, True)
    )
    assert any("depends much on its start" in note for note in one.warnings)
    assert every["every:7"].starts == 7
    low, high = every["every:7"].rmse_by_start
    assert low == pytest.approx(one["every:7"].held_out.rmse)
    assert high > 1.5 * low
    steady = obsval.compare(PILOT, target="mean", protocols="even:6", splits=1)
    assert not any("its start" in note for note in steady.warnings)


def test_a_formula_pairs_two_signals_by_their_times():
    pilot = long(FINE[::2], PILOT[:, ::2], y=PILOT[::-1, ::2])
    layout = LAYOUT | {"value": "x,y"}
    result = obsval.compare(
        pilot, **layout, target="mean(y - x)", protocols="at:3,9,15", predictor="plain", splits=1
    )
    # The first unit has more readings of x, and the second as many of each, but at other times.
    x = np.array([[100, 110, 120], [100, 110, np.nan]])
    y = np.array([[105, np.nan, 127], [105, np.nan, 150]])
    found = obsval.predict(result, long(np.array([2.5, 9.5, 15.5]), x, y=y), as_taken=True).to_frame()
    np.testing.assert_allclose(found["estimate"], [6, 5])
