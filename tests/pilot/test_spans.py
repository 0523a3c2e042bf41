"""Which times a span holds, areas and totals, and the rules for the time between samples, against plain NumPy."""

import numpy as np
import pandas as pd
import pytest

import obsval
from obsval import InputError, read

PLAN = np.array([0.5, 1, 2, 4, 8, 12, 24])
PK = {"unit": "id", "time": "t", "value": "x"}
SERIES = {"time": "t", "value": "x"}


def long(times, values):
    times = np.broadcast_to(times, values.shape)
    ids = np.repeat(np.arange(len(values)), values.shape[1])
    return pd.DataFrame({"id": ids, "t": times.ravel(), "x": values.ravel()}).dropna()


def curves(count=12, times=PLAN, is_oral=True, seed=0):
    random = np.random.default_rng(seed)
    level = random.lognormal(2, 0.3, (count, 1))
    rate = random.lognormal(-2, 0.3, (count, 1))
    shape = np.exp(-rate * times) - is_oral * np.exp(-1.2 * times)
    return level * shape * random.lognormal(0, 0.05, shape.shape)


def series(start, end, freq, zone=None, seed=0):
    times = pd.date_range(start, end, freq=freq, tz=zone, inclusive="left")
    return pd.DataFrame({"t": times, "x": np.random.default_rng(seed).lognormal(3, 0.3, len(times))})


def log_down(times, values):
    total = 0.0
    for width, left, right in zip(np.diff(times), values, values[1:], strict=False):
        total += width * ((left - right) / np.log(left / right) if left > right > 0 else (left + right) / 2)
    return total


def agree(pilot, target, expected):
    """The exact target, the model's from the grid, and the plain estimate from every time of the grid."""
    parsed = pilot.parse(target)
    readings = pilot.readings(target)
    np.testing.assert_allclose(pilot.targets(target), expected)
    np.testing.assert_allclose(parsed.of_curves(readings), expected)
    np.testing.assert_allclose(parsed.plain(pilot.times, readings), expected)


def targets(source, target, **options):
    return obsval.inspect(source, target=target, **options).targets


VISITS = {
    "mean@2..3": (lambda x: x[:, 2:4].mean(axis=1), "from 2 to 3 (both included)"),
    "mean@2..2": (lambda x: x[:, 2], "only 2"),
    "mean@0.5..3.2": (lambda x: x[:, 1:4].mean(axis=1), "the times 1 to 3"),
    "max@0..2": (lambda x: x[:, :3].max(axis=1), "both included"),
    "sd@1..5": (lambda x: x[:, 1:].std(axis=1), "both included"),
    "above:0@3..5": (lambda x: (x[:, 3:] > 0).mean(axis=1), "both included"),
    "any:above:1@0..1": (lambda x: (x[:, :2] > 1).any(axis=1), "both included"),
    "auc": (lambda x: np.trapezoid(x), "from 0 to 5"),
    "auc@1..3": (lambda x: np.trapezoid(x[:, 1:4]), "from 1 to 3"),
    "contrast:0..2,2..5": (lambda x: x[:, :2].mean(axis=1) - x[:, 2:].mean(axis=1), "the times 0 to 1"),
    "contrast:2..5,0..2": (lambda x: x[:, 2:].mean(axis=1) - x[:, :2].mean(axis=1), "the times 0 to 1"),
    "contrast:4..5,0..1": (lambda x: x[:, 4:].mean(axis=1) - x[:, :2].mean(axis=1), "both included"),
    "contrast:5..5,0..0": (lambda x: x[:, 5] - x[:, 0], "only 0"),
}


@pytest.mark.parametrize("target", VISITS)
def test_a_span_in_plain_numbers_holds_both_ends_and_says_so(target):
    values = np.random.default_rng(0).normal(size=(12, 6))
    formula, words = VISITS[target]
    agree(read(values), target, formula(values))
    assert words in str(obsval.inspect(values, target=target))


DAYS = {
    "mean@08:00..20:00": lambda x: x[:, 8:20].mean(axis=1),
    "max@08:00..20:00": lambda x: x[:, 8:21].max(axis=1),
    "min@22:00..06:00": lambda x: x[:, np.r_[:7, 22:24]].min(axis=1),
    "any:above:30@08:00..10:00": lambda x: (x[:, 8:11] > 30).any(axis=1),
    "auc": lambda x: x.sum(axis=1),
    "auc@00:00..24:00": lambda x: x.sum(axis=1),
    "auc@12:00..24:00": lambda x: x[:, 12:].sum(axis=1),
    "auc@22:00..06:00": lambda x: x[:, np.r_[:6, 22:24]].sum(axis=1),
    "auc@08:00..20:00": lambda x: np.trapezoid(x[:, 8:21]),
}


@pytest.mark.parametrize("target", DAYS)
def test_clock_spans_and_a_days_area(target):
    table = series("2024-01-01", "2024-01-09", "h")
    expected = DAYS[target](table.x.to_numpy().reshape(-1, 24))
    agree(read(table, **SERIES, period="day"), target, expected)
    np.testing.assert_allclose(read(table, **SERIES, period="day", grid=4).targets(target), expected)


def test_a_span_before_the_days_first_sample_is_still_covered_whole():
    table = series("2024-01-01 00:30", "2024-01-05", "h")
    result = obsval.inspect(table, **SERIES, period="day", target="auc@00:00..06:00")
    np.testing.assert_allclose(result.targets, table.x.to_numpy().reshape(-1, 24)[:, :6].sum(axis=1))
    assert not result.warnings
    assert "from 22:00 to 06:00" in str(obsval.inspect(result.pilot, target="auc@22:00..06:00"))


def test_steps_that_were_asked_for_give_the_area_of_steps():
    table = series("2024-01-01", "2024-01-09", "h")
    hours = table.x.to_numpy().reshape(-1, 24)
    agree(read(table, **SERIES, period="day", rule="step"), "auc@08:00..20:00", hours[:, 8:20].sum(axis=1))
    agree(read(hours, rule="step"), "auc", hours.sum(axis=1))
    values = curves()
    agree(read(values, times=PLAN, rule="step"), "auc@0.5..24", values[:, :-1] @ np.diff(PLAN))


def test_a_wrapped_day_and_named_days_are_covered_whole():
    table = series("2024-01-01 09:20", "2024-01-02 09:20", "20min")
    np.testing.assert_allclose(targets(table, "auc", **SERIES, wrap="day"), 24 * table.x.mean())
    table = series("2024-01-01 12:00", "2024-01-29", "D")
    days = table.x.to_numpy().reshape(-1, 7)
    agree(read(table, **SERIES, period="week"), "auc@Mon..Fri", 24 * days[:, :5].sum(axis=1))
    agree(read(table, **SERIES, period="week"), "max@Mon..Fri", days[:, :5].max(axis=1))


@pytest.mark.parametrize(
    ("start", "end", "freq", "hours", "period", "key", "zone"),
    [
        ("2023-01-01", "2024-07-01", "D", 24, "month", "%Y-%m", None),
        ("2023-01-01", "2023-05-01", "h", 1, "month", "%Y-%m", "Europe/Paris"),
        ("2019-01-01", "2022-01-01", "D", 24, "year", "%Y", None),
        ("2024-03-29", "2024-04-03", "h", 1, "day", "%F", "Europe/Paris"),
        ("2024-11-01", "2024-11-06", "15min", 0.25, "day", "%F", "America/Chicago"),
        ("2024-10-14", "2024-11-04", "h", 1, "week", "%G-%V", "Europe/Paris"),
    ],
)
def test_a_total_covers_the_periods_real_length(start, end, freq, hours, period, key, zone):
    table = series(start, end, freq, zone)
    expected = hours * table.groupby(table.t.dt.strftime(key)).x.sum()
    np.testing.assert_allclose(targets(table, "auc", **SERIES, period=period), expected)
    written = table.assign(t=table.t.astype(str))
    np.testing.assert_allclose(targets(written, "auc", **SERIES, period=period), expected)


def test_only_a_span_that_holds_the_change_of_clocks_is_longer():
    table = series("2023-10-28", "2023-10-31", "h", "Europe/Paris").assign(x=100.0)
    pilot = read(table, **SERIES, period="day")
    np.testing.assert_allclose(pilot.targets("auc"), [2400, 2500, 2400])
    np.testing.assert_allclose(pilot.targets("auc@00:00..06:00"), [600, 700, 600])
    np.testing.assert_allclose(pilot.targets("auc@12:00..24:00"), 1200)


def test_a_water_year_with_a_leap_day():
    table = series("2018-10-01", "2021-10-01", "D")
    expected = 24 * table.groupby(table.t.dt.year + (table.t.dt.month >= 10)).x.sum()
    np.testing.assert_allclose(targets(table, "auc", **SERIES, period="year", period_start="10-01"), expected)


def test_a_gap_counts_at_the_units_mean_and_hours_that_none_has_do_not_count():
    table = series("2024-01-01", "2024-01-05", "h").drop([0, 1, 30, 95])
    by_day = table.groupby(table.t.dt.day).x
    np.testing.assert_allclose(targets(table, "auc", **SERIES, period="day"), 24 * by_day.mean())
    office = table[table.t.dt.hour.between(8, 17)]
    result = obsval.inspect(office, **SERIES, period="day", target="auc")
    np.testing.assert_allclose(result.targets, office.groupby(office.t.dt.day).x.sum())
    assert "from 08:00 to 18:00" in str(result)


@pytest.mark.parametrize("missing", [[0, 1], [22, 23], [0, 1, 2]])
def test_a_window_may_reach_into_a_gap_at_the_days_edge(missing):
    table = series("2024-01-01", "2024-01-05", "h")
    table.loc[[2, 3, 4, 20, 21], "x"] = 300
    table.loc[missing, "x"] = np.nan
    hours = pd.DataFrame(table.x.to_numpy().reshape(-1, 24).T)
    expected = hours.rolling(8, min_periods=6).mean()[7:].max()
    np.testing.assert_allclose(targets(table.dropna(), "max:8h", **SERIES, period="day"), expected)


@pytest.mark.parametrize("is_wide", [False, True])
@pytest.mark.parametrize("times", [PLAN, np.arange(7.0)])
def test_only_the_span_decides_whether_a_unit_is_usable(times, is_wide):
    values = curves(times=times)
    values[:4, 4:] = np.nan
    values[4, 3] = values[4, 4:] = np.nan
    source = read(values, times=times) if is_wide else read(long(times, values), **PK)
    span = f"{times[0]:g}..{times[3]:g}"
    kept = np.delete(values, 4, axis=0)[:, :4]
    assert len(source.units) == len(targets(source, "auc")) == 7
    np.testing.assert_allclose(targets(source, f"auc@{span}"), np.trapezoid(kept, times[:4]))
    last = f"{times[2]:g}..{times[3]:g}"
    np.testing.assert_allclose(targets(source, f"min@{last}"), kept[:, 2:].min(axis=1))


def test_a_span_needs_no_unit_to_be_whole():
    table = series("2024-01-01", "2024-01-07", "h")
    is_odd = table.t.dt.day % 2 == 1
    table = table[np.where(is_odd, table.t.dt.hour < 14, table.t.dt.hour >= 10)]
    noon = table[table.t.dt.hour.between(10, 13)]
    expected = noon.groupby(noon.t.dt.day).x.mean()
    np.testing.assert_allclose(targets(table, "mean@10:00..14:00", **SERIES, period="day"), expected)
    assert len(targets(table, "mean@00:00..12:00", **SERIES, period="day")) == 3
    with pytest.raises(InputError, match="No unit can be used"):
        targets(table, "mean", **SERIES, period="day")


@pytest.mark.parametrize("plan", [PLAN, np.arange(0, 28.0, 4)])
def test_a_sample_is_inside_a_span_if_its_planned_time_is(plan):
    values = curves(20, is_oral=False)
    times = plan + np.random.default_rng(1).uniform(-0.1, 0.1, values.shape).round(2) * (plan > 1)
    pilot = read(long(times, values), **PK)
    span = f"{plan[2]:g}..{plan[5]:g}"
    np.testing.assert_allclose(pilot.targets(f"min@{span}"), values[:, 2:6].min(axis=1))
    np.testing.assert_allclose(pilot.targets(f"max@{span}"), values[:, 2:6].max(axis=1))


def test_an_extreme_between_planned_times_takes_no_sample_beyond_its_span():
    values = curves()
    agree(read(values, times=PLAN), "min@1..10", values[:, 1:5].min(axis=1))


def test_a_whole_area_is_cut_at_the_plans_end():
    values = curves()
    times = np.tile(PLAN, (12, 1))
    times[0, -1] = 36
    cut = np.append(values[0, :-1], np.interp(24, times[0], values[0]))
    assert read(long(times, values), **PK).targets("auc")[0] == pytest.approx(np.trapezoid(cut, PLAN))


@pytest.mark.parametrize("rule", [None, "log-down"])
@pytest.mark.parametrize("at_start", ["zero", "back"])
@pytest.mark.parametrize("plan", [PLAN, np.array([0.25, 1, 3, 6, 24]), np.arange(2, 25.0, 2)])
def test_the_start_of_a_span(plan, at_start, rule):
    values = curves(times=plan, is_oral=at_start == "zero")
    back = values[:, 0] * (values[:, 0] / values[:, 1]) ** (plan[0] / (plan[1] - plan[0]))
    whole = np.column_stack([back * (at_start == "back"), values])
    times = np.append(0, plan)
    expected = np.array([log_down(times, one) if rule else np.trapezoid(one, times) for one in whole])
    pilot = read(long(plan, values), **PK, at_start=at_start, rule=rule)
    agree(pilot, "auc@0..24", expected)
    agree(pilot, "auc", expected)
    if pilot.timeline.grid.rule.lines is not None:
        agree(pilot, "mean@0..24", expected / 24)


def test_an_area_says_where_it_starts_and_at_start_says_when_it_is_idle():
    values = curves()
    result = obsval.inspect(values, times=PLAN, target="auc@0..24")
    assert "runs from 0.5" in result.warnings[-1] and "--at-start" in result.warnings[-1]
    assert "the area under the curve from 0.5 to 24" in str(result)
    result = obsval.inspect(values, times=PLAN, target="auc@2..12", at_start="zero")
    np.testing.assert_allclose(result.targets, np.trapezoid(values[:, 2:6], PLAN[2:6]))
    assert "no effect" in result.warnings[-1]


def test_zero_stands_in_for_a_lost_sample_at_the_start_but_for_no_later_one():
    plan = np.append(0, PLAN)
    values = curves(times=plan)
    lost = values.copy()
    lost[:3, 0] = lost[0, 1] = np.nan
    found = targets(long(plan, lost), "auc@0..24", **PK, at_start="zero")
    np.testing.assert_allclose(found, np.trapezoid(values[1:], plan))


def test_log_down_is_exact_for_an_exponential_and_straight_down_to_zero():
    rates = np.linspace(0.05, 0.3, 6)
    pilot = read(np.exp(-np.outer(rates, PLAN)), times=PLAN, rule="log-down")
    agree(pilot, "auc@3..10", (np.exp(-3 * rates) - np.exp(-10 * rates)) / rates)
    agree(pilot, "mean", (np.exp(-0.5 * rates) - np.exp(-24 * rates)) / rates / 23.5)
    values = curves()
    values[:, -1] = 0
    cut = np.column_stack([values[:, :-1], values[:, -2] / 2])
    expected = [log_down(PLAN[:-1], one[:-1]) + 6 * one[-2:].mean() for one in cut]
    agree(read(values, times=PLAN, rule="log-down"), "auc@0.5..18", expected)


@pytest.mark.parametrize("grid", [None, 7, 14])
def test_each_entry_of_a_diary_counts_once(grid):
    random = np.random.default_rng(0)
    rows = []
    for person in range(8):
        for day in range(7 if person else 4):
            for hour in (7, 20):
                first = pd.Timestamp("2024-03-04") + pd.Timedelta(
                    days=day + person, hours=hour + random.random()
                )
                repeats = range(random.integers(1, 4))
                rows += [
                    (person, first + pd.Timedelta(seconds=20 * k), random.normal(130, 9)) for k in repeats
                ]
    table = pd.DataFrame(rows, columns=["id", "t", "x"])
    result = obsval.inspect(table, **PK, period="7d", grid=grid, rule="equal", target="mean")
    by_person = table[table.id > 0].groupby("id").x
    np.testing.assert_allclose(result.targets, by_person.mean())
    np.testing.assert_allclose(result.pilot.targets("sd"), by_person.std(ddof=0))
    assert [one.reason for one in result.pilot.left_out] == ["coverage 57%, below 70%"]


def test_equal_counts_an_uneven_plans_samples_alike():
    values = curves()
    pilot = read(values, times=PLAN, rule="equal")
    agree(pilot, "mean", values.mean(axis=1))
    agree(pilot, "mean@1..8", values[:, 1:5].mean(axis=1))


@pytest.mark.parametrize("per_day", [3, 30])
@pytest.mark.parametrize("start", ["00:00", "04:00"])
def test_a_value_that_is_held_past_the_periods_end_counts_for_both(per_day, start):
    random = np.random.default_rng(0)
    minutes = np.unique(np.arange(6)[:, None] * 1440 + random.integers(420, 1200, (6, per_day)))
    times = pd.Timestamp(f"2024-02-05 {start}") + pd.to_timedelta([0, *minutes], "min")
    table = pd.DataFrame({"t": times, "x": random.normal(20, 2, len(times))})
    held = table.x.to_numpy()[np.searchsorted([0, *minutes], np.arange(6 * 1440), side="right") - 1].reshape(
        6, -1
    )
    pilot = read(table, **SERIES, period="day", period_start=start, step="48h", grid=24)
    np.testing.assert_allclose(pilot.targets("mean"), held.mean(axis=1))
    np.testing.assert_allclose(pilot.targets("auc"), 24 * held.mean(axis=1))
    np.testing.assert_allclose(
        pilot.targets(f"mean@{start}..10:00"), held[:, : 600 - 60 * int(start[:2])].mean(axis=1)
    )
    np.testing.assert_allclose(pilot.readings(), held[:, 30::60])


@pytest.mark.parametrize("visits", [6, 25])
def test_lines_join_visits_at_each_units_own_times(visits):
    random = np.random.default_rng(0)
    times = np.sort(random.uniform(0, 40, (12, visits)), axis=1)
    times += 20 * (times > 20)
    times[:, 0] = 0
    times[:, -1] = 60
    values = random.lognormal(size=times.shape)
    pilot = read(long(times, values), **PK, rule="trapezoid", grid=12)
    np.testing.assert_allclose(pilot.targets("auc"), np.trapezoid(values, times))
    weights = pilot.parse("auc").form.weights
    assert weights.sum() == pytest.approx(60) and not weights[np.isnan(pilot.readings()).all(axis=0)].any()


@pytest.mark.parametrize("period", ["90d", "month", "15d"])
def test_a_period_far_longer_than_every_series_is_refused(period):
    table = pd.concat(series("2024-01-01", "2024-01-08", "h").assign(id=one) for one in range(3))
    with pytest.raises(InputError, match=r"over twice as long as every series: the longest lasts 7d"):
        read(table, **PK, period=period)
    assert "over twice as long" in " ".join(read(table, **PK, period=period, min_coverage=0).warnings)
    assert len(read(table[table.t < "2024-01-01 06:00"], **PK, period="day").units) == 3
    assert len(read(table[table.t < "2024-01-06"], **PK, period="week").units) == 3


def test_advice_names_only_flags_that_can_help():
    random = np.random.default_rng(0)
    table = long(random.uniform(0, 24, (40, 3)).round(2), random.normal(size=(40, 3))).assign(y=1.0)
    for least in (None, 0):
        with pytest.raises(InputError, match="nothing alongside") as refusal:
            obsval.design(table, **PK, alongside="y", min_coverage=least, target="mean", readings=2)
        assert "coverage=" not in str(refusal.value)
    hourly = series("2024-01-01", "2024-03-01", "h")
    network = pd.concat(hourly.assign(site=site) for site in "ABC")
    with pytest.raises(InputError, match="period=") as refusal:
        read(network, **SERIES, place="site")
    assert "grid=" not in str(refusal.value)
    sittings = np.arange(56) * 720 + random.integers(0, 120, 56)
    minutes = pd.to_timedelta(np.add.outer(sittings, [0, 1]).ravel(), "min")
    with pytest.raises(InputError, match="rule='equal'"):
        read(
            pd.DataFrame({"t": pd.Timestamp("2024-03-04 07:00") + minutes, "x": 1.0}), **SERIES, period="week"
        )
    with pytest.raises(InputError, match="does not apply"):
        read(hourly, **SERIES, relative=True, period_start="04:00")
    with pytest.raises(InputError, match=r"Add units\.$"):
        obsval.design(hourly[:72], **SERIES, period="day", target="mean", readings=2)
