"""What the sheet and the headline tell those who take the readings, against new units and closed forms."""

import numpy as np
import pandas as pd
import pytest

import obsval
from obsval._estimation.units import Units
from obsval._results.fieldwork import LOST_PRECISION
from obsval._validation.closed_places import _held_out
from obsval._validation.cross_validation import folds_of

FINE = np.arange(0, 23.01, 1 / 12)  # every five minutes, of which a pilot holds the whole hours


def skewed_days(units, seed):
    """Log-normal, with a peak in the afternoon that is three times the night's level."""
    random = np.random.default_rng(seed)
    root = np.linalg.cholesky(0.15 + 0.1 * np.exp(-np.abs(FINE[:, None] - FINE) / 5))
    profile = 1 + 2 * np.exp(-(((FINE - 14) / 3) ** 2))
    return profile * np.exp(random.standard_normal((units, len(FINE))) @ root.T)


@pytest.fixture(scope="module")
def skewed():
    pilot = obsval.read(skewed_days(200, 0)[:, ::12], time_unit="h", measured_in="µmol/L")
    return obsval.compare(pilot, target="mean", protocols="at:5,11,17", splits=1)


def lost_precision(result, widening):
    """On new units, whose readings fall anywhere in their ranges and are taken for punctual ones."""
    days = skewed_days(3000, 1)
    truths = days[:, ::12].mean(axis=1)
    allowance = result.allowance
    delays = np.random.default_rng(2).uniform(np.negative(allowance.earlier), allowance.later, (len(days), 3))

    def squared_error(delays):
        columns = np.round(12 * (np.array([5, 11, 17]) + delays)).astype(int).clip(0, len(FINE) - 1)
        found = obsval.predict(result, np.take_along_axis(days, columns, axis=1)).per_unit()
        return np.mean((found["estimate"].to_numpy() / truths - 1) ** 2)

    return 1 - squared_error(0 * delays) / squared_error(widening * delays)


def test_readings_inside_their_ranges_keep_the_precision_and_those_far_outside_do_not(skewed):
    assert min(skewed.allowance.earlier + skewed.allowance.later) > 0
    assert lost_precision(skewed, 1) < LOST_PRECISION + 0.02
    assert lost_precision(skewed, 4) > LOST_PRECISION


def test_a_reading_on_a_steep_part_of_the_profile_has_less_room(skewed):
    flat, steep, _ = np.add(skewed.allowance.earlier, skewed.allowance.later)
    assert steep < flat


def test_under_a_model_a_lone_reading_may_move_as_far_as_the_closed_form_says():
    result = obsval.compare(model="ou:tau=1", horizon=4, grid=201, target="mean", protocols="at:2")
    times = np.linspace(2, 4, 2001)
    unexplained = 1 - (2 - np.exp(-times) - np.exp(times - 4)) ** 2 / (2 * (3 + np.exp(-4)))
    most = times[unexplained <= unexplained[0] / (1 - LOST_PRECISION)].max() - 2
    assert most - 0.2 < result.allowance.later[0] <= most


@pytest.mark.parametrize(
    ("rule", "is_kept"),
    [
        ({"allow": "9..15"}, lambda first, last: first.min() >= 9 and last.max() <= 15),
        ({"forbid": ["0..8.9", "15.1..23"]}, lambda first, last: first.min() > 8.9 and last.max() < 15.1),
        ({"min_gap": "15h"}, lambda first, last: first[1] - last[0] >= 15),
    ],
)
def test_the_ranges_keep_the_rules_of_the_search(rule, is_kept):
    pilot = obsval.read(skewed_days(200, 0)[:, ::12], time_unit="h")
    result = obsval.design(pilot, target="mean", readings=2, splits=1, **rule)
    times = np.array([one.start for one in result.fitted.protocol.actions])
    allowance = result.allowance
    assert any(allowance.earlier + allowance.later)
    assert is_kept(times - allowance.earlier, times + allowance.later)
    free = obsval.compare(pilot, target="mean", protocols=[list(times)], splits=1).allowance
    assert not is_kept(times - free.earlier, times + free.later)


def test_the_headline_says_how_far_the_plain_reading_is_off():
    pilot = skewed_days(200, 0)[:, ::12]
    profile = 1 + 2 * np.exp(-(((np.arange(24) - 14) / 3) ** 2))
    result = obsval.compare(pilot, target="mean", protocols="at:14", splits=1)
    found = result.first.plain_bias
    assert found.low < profile[14] / profile.mean() - 1 < found.high
    assert f"{found.bias:.0%} too high" in " ".join(str(result).split())
    assert (
        obsval.compare(pilot / profile, target="mean", protocols="at:14", splits=1).first.plain_bias is None
    )


def test_design_predict_and_check_give_one_error_in_one_way(skewed, tmp_path):
    skewed.save(tmp_path / "protocol.json")
    new = skewed_days(100, 3)[:, ::12]
    checked = obsval.check(tmp_path / "protocol.json", new)
    predicted = obsval.predict(tmp_path / "protocol.json", new)
    error = f"{skewed.first.expected.relative_rmse:.1%}"
    assert f"an error of about {error}" in " ".join(str(skewed).split())
    assert f"an error of about {error}" in " ".join(str(predicted).split())
    row = next(line for line in str(checked).splitlines() if line.startswith("Error"))
    assert row.split()[-2:] == [f"{checked.held_out.relative_rmse:.1%}", error]
    assert "Estimate (µmol/L)" in str(predicted)
    assert checked.holds
    for result in (checked, skewed):
        assert result.to_dict()["errors_are_relative"]
    assert checked.plot().axes[1].get_ylabel() == "(Estimate − true) / true"


def test_new_units_in_another_unit_of_measure_are_refused(skewed):
    with pytest.raises(obsval.InputError, match="for readings in µmol/L, not in mg/dL"):
        obsval.predict(skewed, np.ones((2, 3)), measured_in="mg/dL")


def test_a_header_gives_a_saved_protocol_its_unit(tmp_path):
    values = (
        100 + np.random.default_rng(0).normal(size=(20, 1)) + np.random.default_rng(1).normal(size=(20, 4))
    )
    frame = (
        pd.DataFrame(values)
        .rename_axis(index="id", columns="t")
        .stack()
        .rename("Glucose (mg/dL)")
        .reset_index()
    )
    options = {"unit": "id", "time": "t", "value": "Glucose (mg/dL)", "time_unit": "h", "splits": 1}
    result = obsval.compare(frame, target=["mean", "auc", "above:100"], protocols="even:2", **options)
    headline = " ".join(str(result).split("\n\n")[0].split())
    for part in ("for mean of", "for auc of", "for above:100 of", " mg/dL × h", " percentage points"):
        assert part in headline
    result.save(tmp_path / "protocol.json")
    other = frame.rename(columns={"Glucose (mg/dL)": "Glucose (mmol/L)"})
    predicted = obsval.predict(tmp_path / "protocol.json", other, value="Glucose (mmol/L)")
    assert "auc (mg/dL × h)" in str(predicted)
    assert any("in mmol/L, but they are taken to be in mg/dL" in one for one in predicted.warnings)


def test_a_closed_place_has_the_error_that_new_days_would_show():
    random = np.random.default_rng(0)
    values = random.normal(size=(1500, 1)) + 0.5 * random.normal(size=(1500, 4))
    values[:, 3] = random.normal(size=1500)
    frame = pd.DataFrame(values, columns=list("ABCD")).assign(day=pd.date_range("2020-01-01", periods=1500))
    options = {"time": "day", "place_columns": "A,B,C,D", "period": "day", "splits": 1}
    shared, apart = obsval.compare(frame, target="mean", protocols="at:A,B", **options).closed_places
    # Two readings leave the common part a variance of 1 / (1 + 2 / 0.25).
    assert (shared.place, shared.rmse) == ("C", pytest.approx((0.25 + 1 / 9) ** 0.5, rel=0.05))
    assert (apart.place, apart.r2) == ("D", pytest.approx(0, abs=0.02))


def test_a_closed_place_is_estimated_without_the_unit_itself():
    readings, truths = np.random.default_rng(0).normal(size=(2, 30, 3))
    truths = readings.sum(axis=1) + truths[:, 0]
    folds = folds_of(np.arange(30)[None] % 5)
    before, after = (
        _held_out(readings, one, Units.independent(30), folds) for one in (truths, truths + 9 * np.eye(30)[0])
    )
    assert after[0] == before[0]
    assert after[1] != before[1]
