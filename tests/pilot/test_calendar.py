"""Weeks, months and years by the calendar, and their days by name."""

import numpy as np
import pandas as pd
import pytest

from obsval import InputError, read
from obsval._data.new_units import read_new
from obsval._notation.spans import parse_spans
from obsval._options.reading import ReadOptions

FLAGS = {"unit": "id", "time": "t", "value": "x"}


def daily(hour=0):
    """Two stations that start in different months. The value spells the date: 315 on 15 March."""
    parts = [
        pd.DataFrame({"id": name, "t": pd.date_range(start, "2021-12-31") + pd.Timedelta(hours=hour)})
        for name, start in (("a", "2018-01-01"), ("b", "2018-07-10"))
    ]
    return pd.concat(parts).assign(x=lambda rows: 100 * rows.t.dt.month + rows.t.dt.day)


def reads(pilot, protocol):
    actions = pilot.timeline.parse_protocol(protocol, 0.0)[0].actions
    return [pilot.readings()[:, pilot.timeline.grid.support(one)].mean(axis=1).tolist() for one in actions]


@pytest.mark.parametrize("hour", [0, 18])
@pytest.mark.parametrize(("start", "frequency"), [(None, "YS"), ("10-01", "YS-OCT"), ("03-01", "YS-MAR")])
def test_years_agree_with_pandas_and_a_leap_day_moves_no_day(start, frequency, hour):
    table = daily(hour)
    pilot = read(table, period="year", period_start=start, min_coverage=1, **FLAGS)
    years = table.groupby(["id", pd.Grouper(key="t", freq=frequency)]).x.agg(["mean", "size"])
    years = years[years["size"] >= 365]
    np.testing.assert_allclose(pilot.targets("mean"), years["mean"])
    assert pd.to_datetime(pilot.cohort.dates, unit="D").tolist() == years.index.get_level_values(1).tolist()
    assert reads(pilot, "at:02-28,03-01,12-31") == [[day] * len(years) for day in (228, 301, 1231)]
    assert pilot.timeline.axis.label(pilot.times[0]) == (start or "01-01")


def test_months_have_their_own_lengths():
    table = daily()
    pilot = read(table[table.id == "a"], period="month", min_coverage=1, **FLAGS)
    np.testing.assert_allclose(pilot.targets("mean"), table[table.id == "a"].resample("MS", on="t").x.mean())
    assert (pilot.units[1], len(pilot.times)) == ("a 2018-02", 31)
    assert reads(pilot, "at:22nd")[0][:2] == [122, 222]


def test_monthly_values_in_a_year():
    table = daily()
    pilot = read(table[table.t.dt.day == 1], period="year", **FLAGS)
    assert [pilot.timeline.axis.label(time) for time in pilot.times] == [f"{m:02d}-01" for m in range(1, 13)]
    assert len(pilot.units) == 7


@pytest.mark.parametrize("flags", [{}, {"grid": 52}, {"grid": 12}, {"grid": 365}])
def test_a_label_names_the_day_that_is_read_and_new_data_land_on_it(flags):
    pilot = read(daily(), period="year", period_start="10-01", min_coverage=1, **FLAGS, **flags)
    labels = [pilot.timeline.axis.label(time) for time in pilot.times]
    assert [int(label.replace("-", "")) for label in labels] == pilot.readings()[0].tolist()
    visits = pd.DataFrame({"id": "c", "t": [f"2024-{labels[-3]}", f"2024-{labels[-1]}"], "x": [1, 2]})
    new = read_new(visits, pilot.setup, ReadOptions()).readings()
    assert (new[0, [-3, -1]].tolist(), np.isfinite(new).sum()) == ([1, 2], 2)


def test_weekdays():
    hours = pd.date_range("2024-01-01", periods=24 * 28, freq="h")
    table = pd.DataFrame({"id": "a", "t": hours, "x": 100 * hours.day_of_week + hours.hour})
    days = read(table[hours.hour == 9], period="week", **FLAGS)
    assert reads(days, "at:Mon,thursday") == [[9] * 4, [309] * 4]
    assert days.timeline.spell(map(days.timeline.grid.point, (0, 3))) == "at:Mon,Thu"
    weekend = parse_spans("Sat..Sun", days.timeline)[0]
    assert weekend.holds(days.times, days.times).tolist() == [False] * 5 + [True] * 2
    pilot = read(table, period="week", period_start="Sun 04:00", min_coverage=1, **FLAGS)
    assert reads(pilot, "at:Thu 08:00,Sun 02:00") == [[308] * 3, [602] * 3]
    assert pilot.timeline.axis.label(pilot.times[0]) == "Sun 04:00"
    hourly = read(table, period="week", **FLAGS)
    assert reads(hourly, "at:Thu,Sat..Sun") == [[311.5] * 4, [561.5] * 4]
    assert (
        hourly.timeline.spell(hourly.timeline.parse_protocol("at:Thu,Sat..Sun", 0)[0].actions)
        == "at:Thu,Sat..Sun"
    )


@pytest.mark.parametrize("period", ["MS", "1MS", "YS", "M"])
def test_a_frequency_of_pandas_names_the_period_to_use(period):
    with pytest.raises(InputError, match="period='month'"):
        read(daily(), period=period, **FLAGS)


def test_a_long_duration_says_where_it_starts():
    pilot = read(daily(), period="365d", **FLAGS)
    assert "--period year" in pilot.warnings[0]
    visit = pd.DataFrame({"id": ["c"], "t": "2023-02-01", "x": 1})
    assert "wrong ones" in read_new(visit, pilot.setup, ReadOptions()).warnings[0]
    records = pd.DataFrame({"id": ["c"], "start": "2023-01-01", "end": "2024-01-01"})
    assert read_new(visit, pilot.setup, ReadOptions(records=records)).readings()[0, 31] == 1


def test_episodes_by_month():
    table = pd.DataFrame(
        {"a": ["2024-02-01", "2024-02-22"], "b": ["2024-02-22", "2024-04-01"], "x": ["N", "AF"]}
    )
    pilot = read(table, start="a", end="b", value="x", period="month", min_coverage=1)
    assert pilot.targets("state:AF").tolist() == pytest.approx([8 / 29, 1])


@pytest.mark.parametrize(("unit", "scale"), [("s", 1), ("ms", 1000)])
def test_epoch_stamps_follow_the_local_clock(unit, scale):
    hours = pd.date_range("2024-03-09", "2024-03-11 23:00", freq="h", tz="America/New_York")
    table = pd.DataFrame({"t": [int(hour.timestamp()) * scale for hour in hours], "x": hours.day})
    pilot = read(table, time="t", value="x", period="day", time_unit=unit, timezone="America/New_York")
    assert pilot.targets("mean").tolist() == [9, 10, 11]
    assert "--timezone" in read(table, time="t", value="x", period="day", time_unit=unit).warnings[0]
