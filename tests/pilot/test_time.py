"""Time as it really is: gaps, uneven sampling, zones, periods and events."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import obsval
from obsval import InputError, read

DAYS = {"time": "t", "value": "x", "period": "day"}
UNITS = {"unit": "id", "time": "t", "value": "x"}


def series(times, values=None):
    return pd.DataFrame({"t": times, "x": np.arange(len(times), dtype=float) if values is None else values})


def hours(count, start="2024-01-01", **options):
    return pd.date_range(start, periods=count, freq="h", **options)


@pytest.mark.parametrize("share", [0.05, 0.3, 0.6])
@pytest.mark.parametrize("grid", [None, 24, 6])
def test_absent_rows_are_the_same_as_empty_cells(share, grid):
    random = np.random.default_rng(1)
    values = np.where(random.random(960) < share, np.nan, random.normal(size=960))
    table = series(hours(960), values)
    empty, absent = (read(rows, grid=grid, min_coverage=0.1, **DAYS) for rows in (table, table.dropna()))
    np.testing.assert_array_equal(empty.readings(), absent.readings())
    for pilot in (empty, absent):
        np.testing.assert_allclose(pilot.targets("mean"), np.nanmean(values.reshape(40, 24), axis=1))
        np.testing.assert_allclose(pilot.cohort.coverage, 1 - np.isnan(values).reshape(40, 24).mean(axis=1))


def test_a_long_gap_is_not_bridged_and_a_thin_day_is_left_out():
    table = series(hours(72), np.tile(np.arange(24) == 5, 3)).drop([*range(6, 12), *range(30, 46)])
    pilot = read(table, **DAYS)
    np.testing.assert_allclose(pilot.targets("mean"), [1 / 18, 1 / 24])
    assert np.isnan(pilot.readings()[0]).nonzero()[0].tolist() == list(range(6, 12))
    assert pilot.left_out == (("series 2024-01-02", "coverage 33%, below 70%"),)
    assert "Left out 1 of 3" in pilot.warnings[0]


@pytest.mark.parametrize("grid", [None, 24])
@pytest.mark.parametrize("moving", [False, True])
def test_faster_sampling_while_high_does_not_bias_the_share(grid, moving):
    times, values = [], []
    for day in range(8):
        low = 360 + 60 * day * moving
        minutes = np.union1d(np.arange(0, 1440, 15), np.arange(low, low + 360, 5))
        times += list(pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes + 1440 * day, "min"))
        values += list(np.where((minutes >= low) & (minutes < low + 360), 200, 100))
    pilot = read(series(times, values), grid=grid, **DAYS)
    np.testing.assert_allclose(pilot.targets("above:180"), np.full(8, 0.25))
    np.testing.assert_allclose((pilot.readings() > 180) @ pilot.timeline.grid.weights, 0.25, atol=0.01)
    assert any("rate varies" in warning for warning in pilot.warnings)


def test_people_with_slower_devices_are_kept():
    parts = [
        series(pd.date_range("2024-01-01", "2024-01-02 23:59", freq=step)).assign(id=step)
        for step in ("5min", "15min")
    ]
    assert read(pd.concat(parts), unit="id", grid=96, **DAYS).cohort.coverage.tolist() == pytest.approx(
        [1] * 4
    )


def test_units_that_take_turns_keep_their_own_times_and_gaps():
    table = pd.concat([series(np.arange(12) * 2 + unit % 2).assign(id=unit) for unit in range(6)])
    pilot = read(table, **UNITS)
    assert pilot.times.tolist() == list(range(24))
    assert np.isnan(pilot.readings()[0]).tolist() == [False, True] * 12


def test_a_slower_rate_at_night_covers_the_whole_day():
    minutes = np.array([*range(0, 420, 60), *range(420, 1320, 20), 1320, 1380])
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.append(minutes, minutes + 1440), "min")
    pilot = read(series(times, np.tile((minutes < 420) | (minutes >= 1320), 2)), **DAYS)
    assert pilot.targets("mean").tolist() == pytest.approx([9 / 24] * 2)
    assert pilot.readings() @ pilot.timeline.grid.weights == pytest.approx([9 / 24] * 2)


def test_an_uneven_schedule_gives_the_trapezoid_rule():
    times = [0, 0.5, 1, 2, 4, 8, 12, 24]
    values = np.random.default_rng(0).normal(size=(5, 8))
    pilot = read(values, times=times)
    np.testing.assert_allclose(pilot.targets("mean"), np.trapezoid(values, times) / 24)
    np.testing.assert_allclose(pilot.targets("mean"), values @ pilot.timeline.grid.weights)


def test_a_hole_in_every_unit_is_a_gap_and_is_reported():
    times = [*range(8), *range(16, 24)]
    pilot = read(np.arange(32.0).reshape(2, 16), times=times)
    assert pilot.targets("mean").tolist() == [7.5, 23.5]
    assert "cover 67%" in pilot.warnings[0]


def test_daytime_records_are_measured_against_their_own_hours():
    table = series(hours(96))
    pilot = read(table[table.t.dt.hour.between(8, 19)], **DAYS)
    assert pilot.times.tolist() == list(range(8, 20))
    assert pilot.targets("mean").tolist() == [13.5, 37.5, 61.5, 85.5]
    assert "cover 50%" in pilot.warnings[0]


def test_jitter_keeps_the_round_times():
    late = pd.to_timedelta(np.random.default_rng(0).integers(-90, 90, 480), "s")
    pilot = read(series(hours(480, "2024-01-01 00:30") + late), **DAYS)
    assert pilot.times.tolist() == [hour + 0.5 for hour in range(24)]
    assert pilot.readings().ravel().tolist() == list(range(480))


def test_irregular_times_are_usable_on_a_grid():
    random = np.random.default_rng(0)
    times = random.uniform(0, 10, (60, 25))
    table = pd.DataFrame({"id": np.repeat(np.arange(60), 25), "t": times.ravel(), "x": times.ravel()})
    pilot = read(table, grid=20, min_coverage=0.3, **UNITS)
    assert len(pilot.units) == 60
    assert np.nanmax(np.abs(pilot.readings() - pilot.times)) < 0.5
    assert 0.1 < np.isnan(pilot.readings()).mean() < 0.45
    assert pilot.targets("mean").mean() == pytest.approx(5, abs=0.3)


def test_a_bin_reads_the_nearest_sample_or_its_mean():
    table = series(hours(24))
    assert read(table, grid=4, **DAYS).readings().tolist() == [[3, 9, 15, 21]]
    assert read(table, grid=8, **DAYS).readings()[0, :2].tolist() == [2, 5]
    assert read(table, grid=4, reading="bin", **DAYS).readings().tolist() == [[2.5, 8.5, 14.5, 20.5]]
    finer = read(table.drop(2), grid=96, **DAYS).readings()[0]
    np.testing.assert_array_equal(finer[:13], [0, 0, 1, 1, 1, 1, 1, 1, np.nan, np.nan, 3, 3, 3])


@pytest.mark.parametrize(("start", "length"), [("2024-03-30", 23), ("2024-10-26", 25)])
@pytest.mark.parametrize("spelling", ["aware", "offsets", "utc", "local", "local, newest first"])
def test_days_of_23_and_25_hours(start, length, spelling):
    times = hours(48 + length, start, tz="Europe/Madrid")
    written = {"aware": times, "offsets": times.astype(str), "utc": times.tz_convert("UTC").astype(str)}
    table = series(written.get(spelling, times.tz_localize(None)))
    zone = None if spelling in ("aware", "offsets") else "Europe/Madrid"
    pilot = read(table[::-1] if "newest" in spelling else table, timezone=zone, min_coverage=1, **DAYS)
    assert pilot.targets("mean").tolist() == pytest.approx([11.5, 23.5 + length / 2, 35.5 + length])
    assert pilot.readings()[1, 12] == 12 + length


def test_the_repeated_hour_names_the_flag():
    with pytest.raises(InputError, match=r"(?s)two different values.*timezone="):
        read(series(hours(73, "2024-10-26", tz="Europe/Madrid").tz_localize(None)), **DAYS)


def test_stamps_that_mark_the_end_of_an_hour():
    table = pd.DataFrame({"date": np.repeat(["2024-01-01", "2024-01-02"], 24), "hour": [*range(1, 25)] * 2})
    flags = DAYS | {"time": "date,hour"}
    pilot = read(table.assign(x=range(48)), stamp="end", **flags)
    assert pilot.readings().ravel().tolist() == list(range(48))
    assert "--stamp end" in read(table.assign(x=range(48)), **flags).warnings[0]


def test_other_periods():
    late = read(series(hours(72)), period_start="04:00", min_coverage=1, **DAYS)
    assert late.readings()[:, 0].tolist() == [4, 28]
    assert late.timeline.axis.label(late.times[0]) == "04:00"
    weeks = read(series(hours(24 * 20, "2024-01-03")), **DAYS | {"period": "week"})
    assert weeks.units == ("series 2024-01-01", "series 2024-01-08", "series 2024-01-15")
    assert np.diff(weeks.cohort.dates).tolist() == [7, 7]
    assert weeks.cohort.is_dated
    assert read(series(hours(24)), **DAYS | {"period": "8h"}).targets("mean").tolist() == [3.5, 11.5, 19.5]
    assert read(series(np.arange(30) / 10), **DAYS | {"period": 1}).readings()[:, 0].tolist() == [0, 10, 20]
    minutes = series(np.arange(48) * 60)
    assert read(minutes, time_unit="min", **DAYS).targets("mean").tolist() == [11.5, 35.5]
    with pytest.raises(InputError, match="time_unit="):
        read(minutes, **DAYS)


def test_bare_clock_times_wrap_into_new_days():
    pilot = read(series([f"{hour}:00" for hour in [*range(18, 24), *range(24), *range(24)]]), **DAYS)
    assert pilot.units == ("series day 2", "series day 3")
    assert pilot.readings()[:, 0].tolist() == [6, 30]
    assert not pilot.cohort.is_dated


def test_time_since_an_event_and_since_the_start():
    doses = pd.to_datetime(["2024-01-01 08:10", "2024-02-03 15:45", "2024-03-01 23:00"])
    parts = [
        series(hours(6, dose - pd.Timedelta("1h"))).assign(id=i, dose=dose) for i, dose in enumerate(doses)
    ]
    table = pd.concat(parts)
    assert read(table, since="dose", **UNITS).times.tolist() == [-1, 0, 1, 2, 3, 4]
    side = pd.DataFrame({"id": range(3), "given": doses})
    assert read(table, since="given", units_table=side, **UNITS).readings().tolist() == [list(range(6))] * 3
    plain = read(table, **UNITS)
    assert plain.times.tolist() == list(range(6))
    assert "hours from each one's start" in plain.warnings[0]


def test_dated_nights_keep_their_clock_when_the_first_rows_are_absent():
    table = pd.concat([series(hours(10, f"2024-01-0{day} 23:00")).assign(id=day) for day in range(1, 6)])
    pilot = read(table.iloc[2:], **UNITS)
    assert pilot.times.tolist() == list(range(23, 33))
    np.testing.assert_array_equal(pilot.readings()[0], [np.nan, np.nan, *range(2, 10)])


def test_relative_time_aligns_units_of_any_length():
    table = pd.concat([series(np.arange(n) + 5.0, np.arange(n) >= n / 2).assign(id=n) for n in (8, 40, 400)])
    pilot = read(table, relative=True, grid=16, **UNITS)
    assert pilot.readings().tolist() == [[0] * 8 + [1] * 8] * 3
    assert pilot.targets("state:1").tolist() == pytest.approx([0.5] * 3)


@pytest.mark.parametrize("stray", ["1970-01-01", "2099-06-01"])
@pytest.mark.parametrize("flags", [{"period": "day"}, {"relative": True, "grid": 24}, {}])
def test_a_stray_date_costs_little_and_is_reported(stray, flags):
    table = pd.concat([series(hours(24)).assign(id=unit) for unit in range(6)])
    table = pd.concat([table, series([pd.Timestamp(stray)]).assign(id=0)])
    tracemalloc.start()
    pilot = read(table, **UNITS, **flags)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
    assert pilot.readings()[-5:].tolist() == [list(range(24))] * 5
    assert pilot.warnings


@pytest.mark.parametrize("seconds", [2, 35, 59])
def test_a_repeated_upload_within_a_minute_changes_nothing(seconds):
    stamps = pd.date_range("2024-01-01", periods=3 * 288, freq="5min")
    clean = pd.DataFrame({"time": stamps, "value": np.random.default_rng(0).normal(size=len(stamps))})
    again = clean.iloc[1::2].assign(time=stamps[1::2] + pd.Timedelta(seconds=seconds))
    first, second = (
        obsval.inspect(table, time="time", value="value", period="day", target="above:0").to_dict()
        for table in (clean, pd.concat([clean, again]).sort_values("time"))
    )
    assert [second[name] for name in ("step", "times", "per_unit")] == [
        first[name] for name in ("step", "times", "per_unit")
    ]
