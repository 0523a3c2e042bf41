"""A horizon beyond the pilot: promises against long records that the pilot never saw."""

import json

import numpy as np
import pandas as pd
import pytest

import obsval
from obsval import InputError

DAYS = 56
PILOT = np.arange(150)
NEW = np.arange(150, 600)
MIDDLE = np.arange(24, 31)
HOURS = np.arange(24)
COLUMNS = {"unit": "id", "time": "time", "value": "x"}
RANDOM = np.random.default_rng(5)
STARTS = np.datetime64("2024-01-01") + RANDOM.integers(0, 700, 600)
IS_WEEKEND = (STARTS.astype(int)[:, None] + 3 + np.arange(DAYS)) % 7 >= 5


def fading(scale, count):
    lags = np.abs(np.arange(count)[:, None] - np.arange(count))
    return RANDOM.standard_normal((600, count)) @ np.linalg.cholesky(np.exp(-lags / scale)).T


LEVELS = RANDOM.standard_normal((600, 1))
INDEPENDENT = 10 + LEVELS + RANDOM.standard_normal((600, DAYS))
CORRELATED = 10 + LEVELS + 0.8 * fading(4, DAYS) + 0.4 * RANDOM.standard_normal((600, DAYS))
# Skewed, with a strong daily profile, and far noisier after noon.
HOURLY = (100 + 60 * np.sin(HOURS / 24 * 2 * np.pi)) * np.exp(
    0.2 * (CORRELATED[:, :, None] - 10)
    + np.where(HOURS < 12, 0.1, 0.4) * RANDOM.standard_normal((600, DAYS, 24))
)


def table(values, units=PILOT, days=range(7), hours=(0,)):
    values = values.reshape(600, DAYS, -1)[np.ix_(units, days)]
    offsets = (24 * np.array(days)[:, None] + np.array(hours)).astype("timedelta64[h]")
    times = STARTS[units, None, None] + offsets
    return pd.DataFrame({"id": np.repeat(units, offsets.size), "time": times.ravel(), "x": values.ravel()})


def compare(source, protocols="block:7", **options):
    return obsval.compare(
        source, protocols=protocols, **{"target": "mean", "horizon": "56d"} | COLUMNS | options
    )


def error(source, protocols="block:7", **options):
    return compare(source, protocols, **options).protocols[0].plain_error


def true_error(read, whole):
    return np.sqrt(np.mean((read.reshape(600, -1).mean(axis=1) - whole.reshape(600, -1).mean(axis=1)) ** 2))


def numbered(frame):
    return frame.assign(time=(frame["time"] - frame.groupby("id")["time"].transform("min")).dt.days + 1)


def test_the_range_holds_the_true_error_where_spearman_brown_falls_short():
    found = error(table(CORRELATED))
    true = true_error(CORRELATED[:, MIDDLE], CORRELATED)
    assert found.low < true < found.high
    assert found.rmse == pytest.approx(true, rel=0.25)
    assert found.spearman_brown < 0.6 * true


def test_independent_days_give_the_textbook_figure():
    found = error(table(INDEPENDENT))
    within = INDEPENDENT[PILOT, :7].var(axis=1, ddof=1).mean()
    assert found.spearman_brown == pytest.approx(np.sqrt(within * (1 / 7 - 1 / DAYS)))
    assert found.rmse == pytest.approx(found.spearman_brown, rel=0.15)


def test_nothing_is_held_out_and_the_json_says_what_is_assumed():
    found = json.loads(compare(table(CORRELATED), ["block:7", "even:7"]).to_json())
    block, even = found["protocols"]
    assert block["held_out"] is None and found["recommendation"]["held_out"] is None
    assert block["model_interval"][0] < block["model_value"] < block["model_interval"][1]
    assert even["plain_error"]["rmse"] < block["plain_error"]["rmse"]
    assert found["recommended"] == "even:7"
    assert found["horizon"]["pilot_days"] == 7 and "assume" in found["horizon"]["assumption"]
    assert found["horizon"]["by_days"]["middle"]["rmse"]["best"][6] == pytest.approx(
        block["plain_error"]["rmse"]
    )


@pytest.mark.parametrize(
    ("edit", "options"),
    [
        (lambda frame: frame, {"horizon": "8w"}),
        (lambda frame: frame, {"period": "7d"}),
        (lambda frame: frame, {"period": "day"}),
        (lambda frame: frame.assign(time=frame["time"] + pd.Timedelta(hours=7)), {}),
        (lambda frame: frame.sample(frac=1, random_state=0), {}),
    ],
)
def test_ways_to_write_the_same_pilot_agree(edit, options):
    pilot = table(CORRELATED)
    assert error(edit(pilot), **options).rmse == pytest.approx(error(pilot).rmse, rel=0.03)


def test_day_numbers_take_a_plain_horizon_or_one_with_a_unit():
    pilot = numbered(table(CORRELATED))
    plain = compare(pilot, horizon=56).protocols[0]
    assert plain.labels == tuple(map(str, MIDDLE + 1))
    assert error(pilot, time_unit="d") == plain.plain_error
    wide = obsval.compare(CORRELATED[PILOT, :7], target="mean", protocols="block:7", horizon=56)
    assert wide.protocols[0].plain_error.rmse == pytest.approx(plain.plain_error.rmse)


def test_whole_days_of_a_record_are_their_daily_figures():
    hourly = error(table(HOURLY, hours=HOURS), reading="record", target="above:130")
    assert hourly.rmse == pytest.approx(error(table((HOURLY > 130).mean(axis=2))).rmse, rel=1e-6)


@pytest.mark.parametrize("hours", [[6], [8, 20], [14]])
def test_times_of_day_keep_their_own_bias_and_noise(hours):
    protocol = "at:" + ",".join(f"{day}d+{hour:02d}:00" for day in MIDDLE for hour in hours)
    found = error(table(HOURLY, hours=HOURS), protocol)
    assert found.rmse == pytest.approx(true_error(HOURLY[:, MIDDLE][:, :, hours], HOURLY), rel=0.15)


def test_a_diary_has_its_own_times_of_day():
    diary = HOURLY[:, :, [7, 21]]
    pilot = table(diary, hours=[7, 21]).sample(frac=0.9, random_state=0)
    pilot["time"] += pd.to_timedelta(RANDOM.integers(-45, 46, len(pilot)), "min")
    result = compare(pilot, "at:24d..31d")
    found = result.protocols[0].plain_error
    assert result.timeline.grid.size == 2 * DAYS
    assert found.low < true_error(diary[:, MIDDLE], diary) < found.high


def test_a_year_of_hourly_data_is_thinned_with_a_warning():
    result = compare(table(HOURLY, units=PILOT[:30], hours=HOURS), "block:7d", horizon="1y")
    assert result.timeline.grid.size == 365 * 8
    assert any("every 3 hours" in one for one in result.warnings)


def test_a_weekend_day_is_needed_only_where_weekends_differ():
    def weekend(values):
        return compare(table(values), "block:4").to_dict()["horizon"]["weekend"]

    found = weekend(INDEPENDENT + 2.5 * IS_WEEKEND)
    assert found["is_needed"] and found["difference"] == pytest.approx(2.5, abs=0.3)
    # Four weekdays miss the 2/7 of the difference that the mean holds.
    assert found["rmse_without"] == pytest.approx(np.sqrt(1 / 4 - 1 / DAYS + (2.5 * 2 / 7) ** 2), rel=0.12)
    assert not weekend(INDEPENDENT)["is_needed"]


@pytest.mark.parametrize(
    ("added", "word"),
    [(1.5 * (np.arange(DAYS) == 0), "first-day"), (0.2 * np.arange(DAYS), "trend"), (0, None)],
)
def test_a_trend_and_a_first_day_effect_are_named(added, word):
    warnings = compare(table(INDEPENDENT + added)).warnings
    assert [word in one for one in warnings] == ([True] if word else [])


def test_a_first_day_effect_does_not_pass_for_a_weekly_pattern():
    shifted = error(table(CORRELATED - 3 * (np.arange(DAYS) == 0)))
    assert shifted.rmse == pytest.approx(error(table(CORRELATED, days=range(1, 7))).rmse, rel=0.1)


def test_units_that_share_one_week_of_weather_draw_a_warning():
    frame = table(INDEPENDENT + 2 * fading(2, DAYS)[:1], units=PILOT[:20])
    frame["time"] = np.tile(pd.date_range("2024-03-04", periods=7), 20)
    assert any("move together" in one for one in compare(frame).warnings)


@pytest.mark.parametrize("goal", [{"reach_error": 0.35}, {"reach": 0.9}])
def test_reach_gives_the_fewest_days_and_the_fewest_that_surely_do(goal):
    study = obsval.prepare(table(CORRELATED), target="mean", horizon="56d", **COLUMNS)
    reach = study.design(**goal).reach

    def meets(count):
        found = study.design(readings=count)
        row = found[found.recommended]
        if "reach" in goal:
            return row.model_value >= 0.9, row.model_interval[0] >= 0.9
        return row.plain_error.rmse <= 0.35, row.plain_error.high <= 0.35

    assert meets(reach.readings)[0] and not meets(reach.readings - 1)[0]
    assert meets(reach.surely)[1] and not meets(reach.surely - 1)[1]


def test_the_advised_pilot_about_halves_the_range():
    first = compare(table(CORRELATED, units=PILOT[:60]))
    advised = first.to_dict()["horizon"]["longer_pilot"]
    second = compare(table(CORRELATED, units=NEW[: advised["subjects"]], days=range(advised["days"])))
    before, after = (one.protocols[0].plain_error for one in (first, second))
    assert 0.3 < np.log(after.high / after.low) / np.log(before.high / before.low) < 0.65


@pytest.mark.parametrize(
    ("values", "hours", "options"),
    [(CORRELATED, [0], {}), (HOURLY, HOURS, {"reading": "record", "target": "above:130"})],
)
def test_a_saved_protocol_serves_a_week_alone_and_holds_on_long_records(values, hours, options, tmp_path):
    path = tmp_path / "week.json"
    compare(table(values, hours=hours), **options).save(path)
    whole = table(values, NEW, range(DAYS), hours)
    check = obsval.check(path, whole)
    assert check.coverage > 0.9 and not check.targets[0].failures
    alone, within = (
        obsval.predict(path, one).to_frame() for one in (table(values, NEW, MIDDLE, hours), whole)
    )
    assert alone["estimate"].to_numpy() == pytest.approx(within["estimate"].to_numpy())


def test_a_long_record_with_a_gap_is_not_moved():
    whole = table(CORRELATED, NEW[:5], [day for day in range(DAYS) if day != 26])
    found = obsval.predict(compare(table(CORRELATED)), whole)
    assert not any("first day of the record" in one for one in found.warnings)
    assert any("missed" in one for one in found.warnings)


def test_a_trial_of_a_mean_has_the_spread_of_long_records():
    found = obsval.trial_size(
        table(CORRELATED), target="mean", horizon="56d", effect=0.5, protocols="even:7", **COLUMNS
    )
    arm = found.protocols[0]
    assert arm.difference == 0.5 and arm.low < arm.subjects_per_arm < arm.high
    assert arm.sd == pytest.approx(CORRELATED[:, 4::8].mean(axis=1).std(), rel=0.15)


def test_a_trial_of_a_share_sees_only_what_its_times_of_day_do():
    protocol = "at:" + ",".join(f"{day}d+22:00" for day in MIDDLE)
    found = obsval.trial_size(
        table(HOURLY, hours=HOURS),
        target="above:130",
        horizon="56d",
        effect="5%",
        protocols=protocol,
        **COLUMNS,
    )
    before, after = (
        (HOURLY + shift > 130)[:, MIDDLE, 22].mean(axis=1) for shift in (0, found.assumed_effect.amount)
    )
    arm = found.protocols[0]
    assert arm.difference == pytest.approx(after.mean() - before.mean(), rel=0.3)
    assert arm.sd == pytest.approx(np.sqrt((before.var() + after.var()) / 2), rel=0.2)


def test_the_text_and_the_report_state_the_limits(tmp_path):
    result = obsval.design(table(CORRELATED), target="mean", horizon="56d", reach_error=0.4, **COLUMNS)
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for text in (" ".join(result.details().split()), page):
        assert all(words in text for words in ("No score is held out", "Spearman–Brown", "halve", "surely"))
    assert "Error against days" in page and "Correlation against lag" in page


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (table(CORRELATED), {"target": "max"}, "a mean or a share of time"),
        (table(CORRELATED), {"target": "mean(x) + 1"}, "a mean or a share of time"),
        (table(CORRELATED), {"horizon": 56}, "needs its unit"),
        (table(CORRELATED), {"horizon": "3 months"}, "is not a horizon"),
        (table(CORRELATED), {"horizon": "-5d"}, "negative"),
        (table(CORRELATED), {"horizon": "20y"}, "at most 4,096"),
        (table(CORRELATED), {"protocols": "at:Sat,Sun"}, "names a day of the week"),
        (table(CORRELATED), {"resamples": 50}, "does not apply to a horizon"),
        (table(CORRELATED), {"relative": True}, "does not apply to a horizon"),
        (table(CORRELATED), {"target": "above:10", "protocols": "at:1d..4d"}, "reading='record'"),
        (table(CORRELATED, days=range(2)), {}, "at least 3 days"),
        (table(CORRELATED, units=PILOT[:3]), {}, "Too few units"),
        (table(CORRELATED), {"target": "above:99"}, "shows no error"),
        (numbered(table(CORRELATED)), {}, "time_unit="),
        (
            table(HOURLY, PILOT[:9], hours=HOURS),
            {"target": "above:130", "reading": "bin"},
            "reading='record'",
        ),
    ],
)
def test_what_cannot_be_answered_is_refused_with_a_reason(source, options, message):
    with pytest.raises(InputError, match=message):
        compare(source, **options)


def test_a_model_keeps_its_plain_horizon():
    asked = {"model": "ou:tau=1", "grid": 8, "target": "mean", "protocols": "even:2"}
    found = obsval.compare(horizon="10", **asked)
    assert found.timeline.grid.length == 10 and found.to_dict()["protocols"][0]["plain_error"] is None
    with pytest.raises(InputError, match="must be a number"):
        obsval.compare(horizon="10d", **asked)
