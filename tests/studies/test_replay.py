"""A held-out score replays the protocol on the raw record."""

import numpy as np
import pandas as pd
import pytest
from pilots import DAYS, hourly_days, model
from sklearn.metrics import r2_score

import obsval

MINUTES = {"unit": "id", "time": "time", "value": "level", "period": "day"}


def long_table(values, step):
    stamps = pd.date_range("2024-01-01", periods=values.shape[1], freq=step)
    shifted = [stamps + pd.Timedelta(days=14 * unit) for unit in range(len(values))]
    return pd.DataFrame(
        {
            "id": np.repeat(np.arange(len(values)), len(stamps)),
            "time": np.concatenate(shifted),
            "level": values.ravel(),
        }
    )


@pytest.fixture(scope="module")
def paroxysmal(data):
    """The first day of the AF records with a burden under a half."""
    episodes, records = (
        pd.read_csv(data / f"ltafdb-{name}.csv", dtype={"record": str}) for name in ("episodes", "records")
    )
    kept = episodes[episodes.record.isin(records.record[records.af_burden < 0.5])]
    stamps = {
        name: pd.Timestamp("2020-01-01") + pd.to_timedelta(kept[f"{name}_s"], "s")
        for name in ("start", "end")
    }
    return kept.assign(**stamps), {
        "unit": "record",
        "start": "start",
        "end": "end",
        "value": "rhythm",
        "period": "day",
    }


def test_a_window_is_read_from_the_record_and_not_from_its_bin():
    values = model("ou:tau=0.3", grid=288).simulate(60, seed=1)
    result = obsval.compare(
        long_table(values, "5min"),
        **MINUTES,
        grid=4,
        reading="bin",
        target="mean",
        protocols=["at:03:00..03:10,15:00..15:10", "even:4"],
    )
    by_hand = values[:, [36, 37, 180, 181]].mean(axis=1)
    np.testing.assert_allclose(
        result.protocols[0].plain.estimates[0],
        by_hand,
        atol=1e-9,
    )
    assert result.protocols[0].held_out.r2 < 0.5 and result["even:4"].held_out.r2 > 0.999
    assert result.protocols[0].model_value < 0.5


def test_strips_of_ecg_are_not_six_hour_bins(paroxysmal):
    table, layout = paroxysmal
    result = obsval.compare(
        table, **layout, grid=4, reading="bin", target="state:AFIB", protocols=["windows:4x30s", "even:4"]
    )
    assert [one.held_out.r2 for one in result.protocols] == pytest.approx([0.61, 0.976], abs=0.06)


def test_one_instant_of_ecg_does_not_detect_all_af(paroxysmal):
    table, layout = paroxysmal
    scores = (
        obsval.compare(table, **layout, grid=96, target="state:AFIB", protocols="at:12:00", cutoff=0)
        .protocols[0]
        .held_out
    )
    assert scores.positives.units == 42 and 5 <= scores.positives.found <= 8
    assert scores.positives.low < scores.sensitivity < scores.positives.high < 0.35


def test_strips_at_any_start_find_the_published_share_of_af(paroxysmal):
    table, layout = paroxysmal
    strips = [f"windows:{count}x30s" for count in (1, 2, 4, 8, 24)]
    result = obsval.compare(
        table, **layout, grid=96, target="any:state:AFIB", protocols=strips, any_start=True, splits=1
    )
    assert [one.detection.share for one in result.protocols] == pytest.approx(
        [0.14, 0.28, 0.46, 0.62, 0.76], abs=0.02
    )
    assert result.recommended == strips[-1] and result.to_dict()["protocols"][0]["held_out"] is None


@pytest.mark.parametrize("target", ["between:-1:1", "mean", "max", "max:30h", "sd", "quantile:0.9"])
def test_wearing_the_sensor_every_day_gives_the_target(target):
    values = model("ou:tau=0.2,trait=0.3", grid=120).simulate(30, seed=2)
    options = {
        **MINUTES,
        "period": "5d",
        "grid": 5,
        "target": target,
        "protocols": ["even:5", "block:2"],
        "splits": 1,
    }
    table = long_table(values, "h").assign(time=lambda rows: rows.time - pd.to_timedelta(4 * rows.id, "D"))
    worn = obsval.compare(table, reading="record", **options)
    assert worn["even:5"].plain.r2 == pytest.approx(1) and worn["even:5"].held_out.r2 > 0.999
    assert worn["even:5"].model_value > 0.99
    assert worn["block:2"].held_out.r2 < 0.95
    if target == "between:-1:1":
        assert any(
            "--reading record" in note for note in obsval.compare(table, reading="bin", **options).warnings
        )


def test_any_start_scores_every_position():
    values = model("ou:tau=4", grid=21).simulate(300, seed=3)
    central, anywhere = (
        obsval.compare(values, target="mean", protocols="block:7", any_start=moved, splits=1)
        for moved in (False, True)
    )
    truth = values.mean(axis=1)
    by_hand = np.mean([r2_score(truth, values[:, start : start + 7].mean(axis=1)) for start in range(15)])
    assert anywhere.protocols[0].plain.r2 == pytest.approx(by_hand)
    assert anywhere.protocols[0].held_out.r2 < central.protocols[0].held_out.r2 - 0.04
    with pytest.raises(obsval.InputError, match="one start"):
        _ = anywhere.fitted


def test_the_plain_estimate_is_unshrunk_and_can_be_saved(tmp_path):
    values = model("ou:tau=1").simulate(300, seed=4)
    result = obsval.compare(values, target="mean", protocols="at:5,17", splits=1)
    one, truth, plain = result.protocols[0], values.mean(axis=1), values[:, [5, 17]].mean(axis=1)
    assert (one.plain.r2, one.plain.slope) == pytest.approx(
        (r2_score(truth, plain), np.polyfit(truth, plain, 1)[0])
    )
    assert one.held_out.slope < 0.6 and "To compare groups" in " ".join(str(result).split())
    obsval.compare(values, target="mean", protocols="at:5,17", predictor="plain", splits=1).save(
        tmp_path / "p.json"
    )
    np.testing.assert_allclose(obsval.predict(tmp_path / "p.json", values).to_frame().estimate, plain)


@pytest.mark.parametrize("target", ["mean", "above:0", "max", "sd"])
def test_the_default_is_never_clearly_worse_than_the_plain_estimate(target):
    values = model("matern:tau=2").simulate(25, seed=5)
    for one in obsval.compare(
        values, target=target, protocols=["even:3", "even:12", "even:24"], splits=1
    ).protocols:
        assert one.held_out.rmse <= 1.15 * one.plain.rmse + 1e-9


def test_a_share_takes_per_cent_and_refuses_a_slip():
    options = {**DAYS, "target": "above:120", "protocols": "even:4", "splits": 1}
    for slip in ({"tolerance": 5}, {"cutoff": 70}):
        with pytest.raises(obsval.InputError, match="per cent, write"):
            obsval.compare(hourly_days(), **options, **slip)
    written, plain = (
        obsval.compare(hourly_days(), **options, tolerance=a, cutoff=b).protocols[0].held_out
        for a, b in (("5%", "70%"), (0.05, 0.7))
    )
    assert (written.within_tolerance, written.sensitivity) == (plain.within_tolerance, plain.sensitivity)
    assert 0 < written.within_tolerance < 1


def test_the_unit_that_decides_a_score_is_named_and_kept(data):
    options = {
        "time": "year,month,day,hour",
        "value": "O3",
        "period": "day",
        "target": "mean",
        "protocols": "at:09:00,17:00",
    }
    file = next((data / "air").glob("*Dongsi*"))
    result = obsval.compare(file, **options)
    (note,) = (note for note in result.notes if "leave_out" in note)
    assert "2013-08-1" in note
    without = obsval.compare(file, **options, leave_out=note.split("leave_out='")[1].split("'")[0])
    before, after = (one.protocols[0].held_out for one in (result, without))
    assert without.units == result.units - 1 and after.high - after.low < (before.high - before.low) / 2


def test_rounding_noise_is_no_target():
    values = model().simulate(40, seed=6)
    with pytest.raises(obsval.InputError, match="rounding noise"):
        obsval.compare(
            (values - values.mean(axis=1, keepdims=True)).round(2), target="mean", protocols="even:2"
        )


def test_a_weighted_mean_is_called_one():
    result = obsval.compare(
        model().simulate(30), weights=np.arange(24), target="mean", protocols="even:2", splits=1
    )
    assert "the weighted mean" in str(result)


def test_a_proven_search_on_a_useless_pilot_is_explained():
    result = obsval.design(
        np.random.default_rng(7).normal(size=(20, 48)), target="mean", readings=1, search="exact"
    )
    text = " ".join(str(result).split())
    assert (
        result.proven_optimal and "Do not rely" in text and "shows only that the search was complete" in text
    )
    assert "proven to be the best" not in text


def test_a_bin_that_was_hardly_observed_widens_the_interval():
    table = long_table(model("ou:tau=0.1", grid=96).simulate(80), "15min")
    saved = obsval.compare(
        table, **MINUTES, grid=4, reading="bin", target="mean", protocols="even:2", splits=1
    )
    whole, thin = (
        obsval.predict(saved, table),
        obsval.predict(saved, table[table.time.dt.strftime("%H%M").isin(["0600", "1800"])]),
    )
    assert not whole.notes and any("under half its length" in note for note in thin.notes)
    wide, narrow = (one.to_frame().eval("high - low") for one in (thin, whole))
    assert (wide > 1.2 * narrow).all()


def test_a_sample_far_from_its_planned_time_is_named():
    plan = np.array([0, 0.5, 1, 2, 4, 8, 12])
    saved = obsval.compare(model(grid=7).simulate(30), times=plan, target="auc", protocols="at:1,4", splits=1)
    late, punctual = (
        obsval.predict(saved, pd.DataFrame({"t": [1, time], "c": [0.1, 0.2]}), time="t", value="c")
        for time in (5.5, 4.1)
    )
    assert any("up to 1.5 early or late" in note for note in late.notes) and not punctual.notes


def test_a_share_from_kept_records_stays_within_what_they_show():
    table = long_table(model("ou:tau=1").simulate(150), "h")
    saved = obsval.compare(
        table, **MINUTES, grid=4, reading="record", target="above:0", protocols="block:3", splits=1
    )
    found, seen = (
        obsval.predict(saved, table).to_frame(),
        (table.level.to_numpy().reshape(-1, 24)[:, :18] > 0).sum(axis=1) / 24,
    )
    assert (found.low >= seen - 1e-9).all() and (found.high <= seen + 0.25 + 1e-9).all()


def test_a_plain_peak_promises_its_bias():
    pilot = model().simulate(80)
    saved = obsval.compare(pilot, target="max", protocols="even:3", predictor="plain", splits=1)
    own = obsval.check(saved, pilot)
    assert own.promised.bias == pytest.approx(np.mean(pilot[:, [4, 12, 20]].max(axis=1) - pilot.max(axis=1)))
    assert own.holds and "To compare groups" not in str(saved)
    assert "bias" in obsval.check(saved, 2 * model().simulate(200, seed=1)).failures


def test_amounts_in_one_targets_units_are_not_applied_to_another():
    result = obsval.compare(
        hourly_days(),
        **DAYS,
        target=["mean", "above:120"],
        protocols="even:3",
        tolerance=10,
        cutoff=100,
        splits=1,
    )
    first, second = (one.protocols[0].held_out for one in result.targets)
    assert first.within_tolerance > 0 and (second.within_tolerance, second.specificity) == (None, None)
