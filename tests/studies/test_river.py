"""A signal that depends on one alongside, and protocols that are paced by it."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import toeplitz

import obsval
from obsval._estimation.dependent import _toeplitz_inverse, fit_dependent
from obsval._estimation.units import Units
from obsval._model import Action, Observation, Protocol
from obsval._model.dependent import PowerScale, decays
from obsval._model.linearised import Linearised
from obsval._model.paced import PacedAction, observation_of
from obsval._protocol.dependent import DependentComponent
from obsval._validation.recommend import _simple_unless_better

DAYS = 120
LAYOUT = {"unit": "year", "time": "day", "value": "C", "alongside": "flow"}
LOAD = LAYOUT | {"target": "sum(C * flow)"}


def river(years, seed=0):
    """A flashy flow, and a concentration that rises with it, more so on a rising limb."""
    random = np.random.default_rng(seed)
    lags = np.arange(DAYS)
    level, residual = (
        random.multivariate_normal(0 * lags, toeplitz(covariances), years, method="cholesky")
        for covariances in (np.exp(-lags / 5), 0.03 + 0.08 * np.exp(-lags / 8))
    )
    concentration = np.exp(0.5 * level + 0.2 * np.diff(level, prepend=level[:, :1]) + residual)
    return 100 * np.exp(1.2 * level), concentration


def table(flow, concentration):
    year, day = np.indices(flow.shape).reshape(2, -1)
    return pd.DataFrame({"year": year, "day": day, "flow": flow.ravel(), "C": concentration.ravel()})


def read_by_hand(flow, every, gap=0, allowed=range(DAYS)):
    """The rule as a technician would follow it."""
    read = np.zeros(flow.shape, dtype=bool)
    for year, values in enumerate(flow):
        total = 0.0
        next_due = every / 2
        last = -np.inf
        for day, value in enumerate(values):
            total += value
            if total >= next_due and day in allowed and day - last >= gap:
                read[year, day] = True
                last = day
                while next_due <= total:
                    next_due += every
    return read


FLOW, C = river(25)
NEW_FLOW, NEW_C = river(200, seed=1)
NEW_LOADS = (NEW_FLOW * NEW_C).sum(axis=1)


@pytest.fixture(scope="module")
def study():
    return obsval.prepare(table(FLOW, C), **LOAD, splits=1)


@pytest.fixture(scope="module")
def design(study):
    return study.design(readings=8)


def sampled(read):
    return table(NEW_FLOW, np.where(read, NEW_C, np.nan))


def rmse(estimates):
    return np.sqrt(np.mean((estimates - NEW_LOADS) ** 2))


def test_the_fast_inverse_is_the_inverse():
    covariances = np.array([0.3, 0.2, 0.5, 1.0, 0.1, 0.0]) @ decays(40)
    np.testing.assert_allclose(
        _toeplitz_inverse(covariances), np.linalg.inv(toeplitz(covariances)), atol=1e-9
    )


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_a_scale_gives_the_mean_of_its_inverse(power):
    scale = PowerScale(power, 0.1)
    draws = 0.4 + 0.6 * np.random.default_rng(0).standard_normal(400_000)
    assert scale.expected(np.array([0.4]), np.array([0.36]))[0] == pytest.approx(
        scale.inverse(draws).mean(), abs=0.005
    )


def test_a_member_conditions_as_the_textbook_does(study):
    grid = study.timeline.grid
    process = fit_dependent(grid, np.hstack([C, FLOW]), Units.independent(len(C)), 0)[0]
    days = np.array([10, 40, 41, 90])
    observation = Observation(grid, tuple(map(grid.point, days)))
    readings = np.hstack([NEW_C[:3, days], NEW_FLOW[:3]])
    readings[1, 2] = np.nan
    readings[2, :4] = np.nan
    design = np.ones((3, 1))
    means, sizes = process.moments(NEW_FLOW[:3], design)
    expected = []
    for unit in range(3):
        at = days[~np.isnan(readings[unit, :4])]
        covariance = process.covariance * np.outer(sizes[unit], sizes[unit])
        gain = np.linalg.solve(covariance[np.ix_(at, at)], covariance[at])
        centre = means[unit] + (process.scale(NEW_C[unit, at]) - means[unit, at]) @ gain
        left = np.diag(covariance - covariance[:, at] @ gain)
        expected.append((np.exp(centre + left / 2) - process.scale.shift) @ NEW_FLOW[unit])
    target = study._prepared.targets[0]
    for is_affine, tolerance in ((True, 1e-6), (False, 0.01)):
        member = DependentComponent(process, is_affine).member(target, observation, np.zeros(4 + DAYS))
        np.testing.assert_allclose(member.predict(target, readings, design), expected, rtol=tolerance)


def test_linearised_values_are_the_mean_share_of_variance_explained():
    random = np.random.default_rng(0)
    covariance = toeplitz(np.exp(-np.arange(10) / 3))
    weights = random.exponential(size=(7, 10))
    objective = Linearised(covariance, weights, np.ones(10), slice(0, 10), 20, 1.0, 1.0, 1.0, 0.0)
    sets = np.array([[0, 3, 7], [3, 5, 7], [3, 7, 9]])
    expected = []
    for at in sets:
        explained = covariance[:, at] @ np.linalg.solve(
            covariance[np.ix_(at, at)] + 0.2 * np.eye(3), covariance[at]
        )
        expected.append(
            np.trace(weights @ explained @ weights.T) / np.trace(weights @ covariance @ weights.T)
        )
    np.testing.assert_allclose(objective.scout(np.eye(10, 20), np.full(10, 0.2))(sets), expected, rtol=1e-6)


def test_even_readings_beat_the_usual_estimates_on_new_years(study):
    result = study.compare(protocols="even:8")
    days = np.array(result["even:8"].times, dtype=int)
    found = obsval.predict(result, sampled(np.isin(np.arange(DAYS), days))).to_frame()
    ratio = np.average(NEW_C[:, days], axis=1, weights=NEW_FLOW[:, days]) * NEW_FLOW.sum(axis=1)
    assert rmse(found["estimate"]) < 0.6 * rmse(ratio)
    assert np.mean((found["low"] <= NEW_LOADS) & (found["high"] >= NEW_LOADS)) >= 0.9
    own = np.average(C[:, days], axis=1, weights=FLOW[:, days]) * FLOW.sum(axis=1)
    np.testing.assert_allclose(result["even:8"].ratio.estimates[0], own)


def test_a_design_recommends_the_pace_and_keeps_its_promise(design, tmp_path):
    assert design.recommended == "paced:flow:8"
    every = FLOW.sum(axis=1).mean() / 8
    counts = read_by_hand(FLOW, every).sum(axis=1)
    row = next(one for one in design.to_dict()["protocols"] if one["name"] == "paced:flow:8")
    assert (row["times"], row["cost"]) == ([], pytest.approx(counts.mean()))
    assert row["pace"] == {
        "signal": "flow",
        "every": pytest.approx(every),
        "fewest": counts.min(),
        "most": counts.max(),
        "gap": 0,
    }
    assert f"from {counts.min()} to {counts.max()} readings" in " ".join(str(design).split())
    design.save(tmp_path / "plan.json")
    new = sampled(read_by_hand(NEW_FLOW, every))
    found = obsval.predict(tmp_path / "plan.json", new).to_frame()
    pd.testing.assert_frame_equal(found, obsval.predict(design, new).to_frame())
    assert not found["missed"].any()
    assert np.mean((found["low"] <= NEW_LOADS) & (found["high"] >= NEW_LOADS)) >= 0.9
    assert rmse(found["estimate"]) < 1.5 * design["paced:flow:8"].held_out.rmse
    checked = obsval.check(tmp_path / "plan.json", table(NEW_FLOW, NEW_C)).to_dict()
    assert checked["held_out"]["rmse"] == pytest.approx(rmse(found["estimate"]))


def test_each_fold_learns_its_pace_without_its_own_units(design):
    plain = np.empty(len(FLOW))
    for fold in np.unique(design.folds[0]):
        is_out = design.folds[0] == fold
        read = read_by_hand(FLOW, FLOW[~is_out].sum(axis=1).mean() / 8)
        for year in np.flatnonzero(is_out):
            plain[year] = (
                np.interp(np.arange(DAYS), np.flatnonzero(read[year]), C[year, read[year]]) @ FLOW[year]
            )
    np.testing.assert_allclose(design["paced:flow:8"].plain.estimates[0], plain)


def test_a_paced_protocol_waits_for_the_next_allowed_time(study):
    pace = study.design(readings=8, min_gap=4, allow="20..100")["paced:flow:8"].pace
    read = read_by_hand(FLOW, pace.every, 4, range(20, 101))
    assert (pace.fewest, pace.most, pace.average) == pytest.approx(
        (read.sum(axis=1).min(), read.sum(axis=1).max(), read.sum(axis=1).mean())
    )
    assert 7.8 < read.sum(axis=1).mean() <= 8
    np.testing.assert_array_equal(pace.example_readings, np.flatnonzero(read[int(pace.example)]))


def test_a_pace_that_cannot_reach_its_count_takes_all_that_it_can(study):
    grid = study.timeline.grid
    pace = PacedAction(0.0, signal="flow", count=8, gap=30.0)
    (learned,) = observation_of(grid, (pace,)).learned(np.hstack([C, FLOW]), np.full(25, 1 / 25))
    assert (read_by_hand(FLOW, learned.every, 30).sum(axis=1) == 4).all()


def test_gaps_in_the_flow_of_the_pilot_draw_a_warning_about_the_budget(design):
    is_gap = abs(np.arange(DAYS) - 60) < 10
    flow = np.where(is_gap & (np.arange(25)[:, None] > 0), np.nan, FLOW)
    result = obsval.compare(table(flow, C), **LOAD, protocols="paced:flow:8", splits=1)
    every = result["paced:flow:8"].pace.every
    assert every == pytest.approx(np.nansum(flow, axis=1).mean() / 8)
    whole = read_by_hand(pd.DataFrame(flow).interpolate(axis=1).to_numpy(), every).sum(axis=1)
    assert f"take {whole.mean():.1f} readings on average" in " ".join(result.warnings)
    assert "running sum" not in " ".join(design.warnings)


@pytest.mark.parametrize(("factor", "choice"), [(0.1, 1), (0.7, 0)])
def test_a_pace_that_few_units_cannot_prove_is_chosen_if_it_halves_the_squared_error(factor, choice):
    fixed = np.array([9.0, 1, 1, 1, 1])
    paced = np.array([9 * factor, 1, 1, 1, 1.1])
    protocols = [
        Protocol("even", (Action(0.0),)),
        Protocol("paced", (PacedAction(0.0, signal="a", count=1),)),
    ]
    entries = [SimpleNamespace(protocol=one, value=0.5) for one in protocols]
    assert _simple_unless_better(entries, np.array([fixed, paced]), Units.independent(5), 0.0) == choice


def test_no_gain_takes_an_r2_past_1(design):
    baseline = design.first.baseline
    assert baseline.low < baseline.added <= baseline.high <= 1 - baseline.held_out.r2
    assert all(one.high <= 1 - design[one.b].held_out.r2 for one in design.differences)


def test_a_paced_plan_names_its_start_and_its_unit(tmp_path):
    days = table(FLOW, C).query("day < 7").assign(date=pd.date_range("2020-01-05", periods=175))
    layout = {"time": "date", "period": "week", "period_start": "Sun", "measured_in": "flow=m³/s"}
    result = obsval.compare(
        days, **layout, value="C", alongside="flow", target="mean", protocols="paced:flow:2", splits=1
    )
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for words in ("each week, on Sunday.", " m³/s, and another", "Sum of flow (m³/s)"):
        assert words in page


def test_skipped_paced_readings_widen_the_interval(design):
    read = read_by_hand(NEW_FLOW, design["paced:flow:8"].pace.every)
    whole, half = (
        obsval.predict(design, sampled(one)).to_frame() for one in (read, read & (np.arange(DAYS) < 50))
    )
    np.testing.assert_array_equal(half["missed"], read[:, 50:].sum(axis=1))
    assert (half["high"] - half["low"]).mean() > 1.2 * (whole["high"] - whole["low"]).mean()
    assert np.mean((half["low"] <= NEW_LOADS) & (half["high"] >= NEW_LOADS)) >= 0.9


def test_a_gap_in_the_concentration_is_not_held_against_the_estimate():
    # With a concentration that never changes within a year, one reading tells the load of the recorded days.
    steady = np.where(np.median(FLOW) < FLOW, C[:, :1], np.where(np.arange(DAYS) % 2, np.nan, C[:, :1]))
    result = obsval.compare(
        table(FLOW, steady), **LOAD, protocols="at:10,60", splits=1, min_coverage=0.5, step=1
    )
    assert result["at:10,60"].plain.r2 == pytest.approx(1)


@pytest.mark.parametrize(
    ("protocol", "shift", "message"),
    [
        ("paced:rain:8", 0, "Choose among flow"),
        ("paced:8", 0, "like paced:flow:12"),
        ("paced:flow:500", 0, "only 120 times"),
        ("paced:flow:8", -50, "sometimes below 0"),
    ],
)
def test_a_pace_that_cannot_work_says_why(protocol, shift, message):
    with pytest.raises(obsval.InputError, match=message):
        obsval.compare(table(FLOW + shift, C), **LOAD, protocols=protocol, splits=1)


def test_analyses_of_fixed_times_refuse_a_pace():
    with pytest.raises(obsval.InputError, match="has no fixed times"):
        obsval.trial_size(table(FLOW, C), **LAYOUT, target="mean", protocols="paced:flow:8", effect=0.2)


def test_a_damaged_model_is_refused(design, tmp_path):
    path = tmp_path / "plan.json"
    design.save(path)
    content = json.loads(path.read_text())
    content["targets"][0]["predictor"]["components"][0]["process"]["slopes"].pop()
    path.write_text(json.dumps(content))
    with pytest.raises(obsval.InputError, match="does not match"):
        obsval.predict(path, table(NEW_FLOW, NEW_C))


def test_the_report_shows_an_example_unit(design, tmp_path):
    design.report(tmp_path / "report.html", curve=False)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "would have read in" in page
    assert "The protocol paced:flow:8 took a reading each time" in page


def test_a_bootstrap_ranks_a_pace_among_fixed_times():
    result = obsval.compare(
        table(FLOW[:, :8], C[:, :8]),
        **LAYOUT,
        target="mean",
        protocols=["even:2", "paced:flow:2"],
        resamples=20,
        splits=1,
    )
    assert 0 < result.resolution.uniform_error < 1


def test_further_samples_do_not_make_a_paced_unit_unlike_the_pilots():
    paced = obsval.compare(table(FLOW, C), protocols="paced:flow:6", splits=1, **LOAD)
    every_day = obsval.predict(paced, table(*river(30, seed=5)))
    assert [warning for warning in every_day.warnings if "unlike the pilot's" in warning] == []
