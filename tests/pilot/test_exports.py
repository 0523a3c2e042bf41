"""What devices and spreadsheets put beside the samples does not change the result."""

import numpy as np
import pandas as pd
import pytest

import obsval
from obsval import InputError, read
from obsval._model.grid import MAX_GRID, Grid
from obsval._notation.times import TimeAxis

TIMES = pd.date_range("2024-03-13", periods=96, freq="30min")
VALUES = np.random.default_rng(0).integers(60, 260, (2, 48))
ROWS = "".join(f"{time},{value}\n" for time, value in zip(TIMES, VALUES.ravel(), strict=True))
FLAGS = {"time": "time", "value": "value", "period": "day"}


@pytest.fixture
def save(tmp_path):
    def write(text, name="pilot.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def assert_clean(pilot):
    np.testing.assert_array_equal(pilot.times, np.arange(48) / 2)
    np.testing.assert_array_equal(pilot.readings(), VALUES)
    np.testing.assert_allclose(pilot.targets("mean"), VALUES.mean(axis=1))


@pytest.mark.parametrize("every", [1, 7, 40])
def test_events_between_samples_are_no_gaps(save, every):
    events = "".join(f"{t + pd.Timedelta(minutes=1 + i * 11 % 28)},\n" for i, t in enumerate(TIMES[::every]))
    pilot = read(save("time,value\n" + ROWS + events), **FLAGS)
    assert_clean(pilot)
    assert not pilot.warnings


def test_a_doses_row_still_gives_its_covariate(save):
    path = save("id,t,c,kg\na,0,1,\na,0.1,,70\na,1,2,\na,2,3,\nb,0,1,\nb,0.1,,80\nb,1,2,\nb,2,3,\n")
    assert read(path, unit="id", time="t", value="c", covariate="kg").cohort.covariates["kg"].tolist() == [
        70,
        80,
    ]


@pytest.mark.parametrize(
    ("above", "below", "warning"),
    [
        (",200\n,80\n", "", "alarm levels"),
        (",mg/dL\n", "", "units"),
        ("yyyy-mm-dd,[ppb]\n", "", "units"),
        ("", "N,96\nMean,150\nCV%,30\nMin,60\nMax,259\n", "summary"),
        ("", "Mittelwert,150\n", "summary"),
    ],
)
def test_rows_that_are_no_samples(save, above, below, warning):
    pilot = read(save("time,value\n" + above + ROWS + below), **FLAGS)
    assert_clean(pilot)
    assert warning in pilot.warnings[0]


def test_names_that_look_like_asides_are_kept(save):
    assert read(save("id,0,1\nH,n/a,n/a\nAnn,1,2\nMax,3,4\nMean,2,3\n")).units == ("Ann", "Max")
    assert read(save("# made today\n#,0,1\n#1,1,2\n#2,3,4\n")).readings().tolist() == [[1, 2], [3, 4]]
    short = save("id,t,v,note\n#1,0,5\n# a remark, in passing\n#1,1,7,ok\n#1,2,9,ok\n")
    assert read(short, unit="id", time="t", value="v").readings().tolist() == [[5, 7, 9]]


@pytest.mark.parametrize("spelling", ["%H.%M", "%H.%M.%S", "%H%M", "bare", "span", "decimal"])
def test_clocks_beside_a_date(save, spelling):
    clocks = {
        "bare": TIMES.hour * 100 + TIMES.minute,
        "span": TIMES.strftime("%H:%M-") + (TIMES + pd.Timedelta("30min")).strftime("%H:%M"),
        "decimal": [f"{time.hour + time.minute / 60:05.2f}" for time in TIMES],
    }.get(spelling, TIMES.strftime(spelling))
    table = pd.DataFrame({"date": TIMES.date, "clock": clocks, "value": VALUES.ravel()})
    assert_clean(read(save(table.to_csv()), **FLAGS | {"time": "date,clock"}))


@pytest.mark.parametrize("spelling", ["%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_stamps_of_digits_only(save, spelling):
    table = pd.DataFrame({"time": TIMES.strftime(spelling).astype(int), "value": VALUES.ravel()})
    assert_clean(read(table, **FLAGS))
    assert_clean(read(save(table.to_csv()), **FLAGS))


@pytest.mark.parametrize("spelling", ["%H%M", "X%H.%M"])
def test_clocks_as_headers(save, spelling):
    assert_clean(read(save(pd.DataFrame(VALUES, columns=TIMES[:48].strftime(spelling)).to_csv())))


def test_headers_with_a_word_and_a_unit(save):
    assert read(save("id,C_0h,C_30min,C_1h\na,1,2,3\n")).times.tolist() == [0, 0.5, 1]


def test_a_folder_reads_text_exports_and_names_its_subfolders(save, tmp_path):
    save("time,value\n" + ROWS, "a.txt")
    save("The value is glucose, and the time is local.\n", "README.txt")
    (tmp_path / "later").mkdir()
    save("time,value\n" + ROWS, "later/b.csv")
    pilot = read(tmp_path, **FLAGS)
    assert_clean(pilot)
    assert "later (a folder)" in pilot.warnings[0]


@pytest.mark.parametrize(("code", "warned"), [(-999, True), (9999, True), (400, False)])
def test_a_code_for_no_value_gets_a_warning(save, code, warned):
    path = save(f"time,value\n2024-03-13 00:00,{code}\n" + ROWS.partition("\n")[2])
    assert any(f"--missing {code}" in text for text in read(path, **FLAGS).warnings) == warned
    assert not read(path, missing=code, **FLAGS).warnings


@pytest.mark.parametrize(
    ("end", "length", "refusal"),
    [
        ("Duration", "02:24:00", None),
        ("Duration (min)", "144", None),
        ("length_s", "8640", None),
        ("seconds", "8640", None),
        ("durationInMillis", "8640000", None),
        ("minutesAsleep", "144", None),
        ("lasted", "2.4h", None),
        ("lasted", "144", "unit of time"),
        ("Duration", "144", "unit of time"),
        ("Duration", "02:24", "no clear duration"),
    ],
)
def test_episodes_with_a_duration(save, end, length, refusal):
    flags = {"unit": "id", "start": "onset", "end": end, "value": "rhythm", "otherwise": "N"}
    flags |= {"records": save("id,start,end\na,09:00,09:00\n", "worn.csv"), "relative": True}
    path = save(f"id,onset,{end},rhythm\na,23:00,{length},AF\n")
    if refusal:
        with pytest.raises(InputError, match=refusal):
            read(path, **flags)
    else:
        np.testing.assert_allclose(read(path, **flags).targets("state:AF"), [0.1])


def test_a_state_that_never_occurs_gets_a_warning(save):
    pilot = read(save("id,0,1,2\na,AFIB,N,AFL\n"))
    assert pilot.notes_for("state:afib,AFL") == ()
    assert "AFLL never occurs" in pilot.notes_for("state:AFIB,AFLL")[0]


def test_relative_labels_read_back_on_the_finest_grid():
    grid, axis = Grid.midpoints(MAX_GRID, 0, 1), TimeAxis("relative")
    assert [grid.nearest(axis.parse_time(axis.label(time))) for time in grid.times] == list(range(MAX_GRID))


def test_a_doses_row_at_a_samples_time_keeps_its_facts(save):
    path = save("id,t,c,dose,kg\na,8,1,.,.\na,8,.,8,70\na,9,2,.,.\na,10,3,.,.\n")
    pilot = read(path, unit="id", time="t", value="c", since="dose", covariate="kg")
    assert pilot.times.tolist() == [0, 1, 2]
    assert pilot.readings().tolist() == [[1, 2, 3]]
    assert pilot.cohort.covariates["kg"].tolist() == [70]


@pytest.mark.parametrize("delay", [0.005, 0.02, 0.05])
def test_actual_times_count_as_the_planned_ones(delay):
    plan, rng = np.array([0, 0.5, 1, 2, 4, 8, 12, 24]), np.random.default_rng(1)
    actual, levels = plan * rng.normal(1, delay, (30, 8)), rng.uniform(1, 9, (30, 8))
    table = pd.DataFrame({"id": np.repeat(range(30), 8), "t": actual.round(2).ravel(), "c": levels.ravel()})
    pilot = read(table, unit="id", time="t", value="c")
    np.testing.assert_allclose(pilot.times, plan)
    np.testing.assert_array_equal(pilot.readings(), levels)
    actual = actual.round(2)
    np.testing.assert_allclose(pilot.targets("mean"), np.trapezoid(levels, actual) / actual[:, -1])


def test_bare_clocks_with_the_newest_first_get_a_warning(save):
    path = save("t,v\n" + "".join(f"{hour}:00,{hour}\n" for hour in range(23, 0, -1)))
    assert "newest row" in read(path, time="t", value="v").warnings[0]


def test_jittered_times_keep_their_gaps():
    minutes = np.random.default_rng(0).integers(0, 60, (40, 3)) + np.array([420, 540, 660])
    rows = [
        (unit, f"{at // 60:02d}:{at % 60:02d}", 1.0 * at) for unit, row in enumerate(minutes) for at in row
    ]
    table = pd.DataFrame(rows, columns=["id", "time", "x"])
    pilot = obsval.read(table, unit="id", time="time", value="x", period="day", min_coverage=0)
    assert np.diff(pilot.times).tolist() == [2, 2]


def test_a_row_of_units_under_a_repeated_header(save):
    lines = ROWS.splitlines(keepends=True)
    top = "time,value\nyyyy-mm-dd,mg/dL\n"
    for gap in ("", "\n"):
        assert_clean(read(save(top + "".join(lines[:40]) + gap + top + "".join(lines[40:])), **FLAGS))


@pytest.mark.parametrize("marker", [" M", "M", " E", "*"])
def test_markers_beside_values(save, marker):
    rows = [line + marker * (at % 9 == 1) + "\n" for at, line in enumerate(ROWS.splitlines())]
    pilot = read(save("time,value\n" + "".join(rows)), **FLAGS)
    assert_clean(pilot)
    assert "marker (11)" in pilot.warnings[0]
    bare = "".join(row.partition(",")[2] for row in rows)
    assert_clean(read(save(bare), no_header=True, value=1, step="30min", begin="2024-03-13", period="day"))


@pytest.mark.parametrize(
    "names",
    [
        "Year,DoY,Hour",
        "yr,jday,hhmm",
        "year,day,hour",
        "YEAR,Day of year,clock",
        "year,yday,hr,mn",
        "Year,DOY",
    ],
)
def test_a_year_and_its_day(save, names):
    hours = TIMES.hour + TIMES.minute / 60
    clocks = {"hhmm": TIMES.hour * 100 + TIMES.minute, "clock": TIMES.strftime("%H:%M"), "hr": TIMES.hour}
    year, day, *others = names.split(",")
    table = pd.DataFrame({year: 2024, day: TIMES.day_of_year + (0 if others else hours / 24)})
    table = table.assign(
        **{name: clocks.get(name, TIMES.minute if name == "mn" else hours) for name in others}
    )
    pilot = read(save(table.assign(value=VALUES.ravel()).to_csv()), **FLAGS | {"time": names})
    assert_clean(pilot)
    assert pilot.units == ("pilot 2024-03-13", "pilot 2024-03-14")


def test_a_day_that_the_year_lacks(save):
    with pytest.raises(InputError, match=r"row 3.*no day of the year 2023"):
        read(save("year,doy,value\n2023,365,1\n2023,400,1\n"), time="year,doy", value="value")


@pytest.mark.parametrize("origin", ["1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01"])
def test_a_clock_that_carries_a_programs_first_day(save, origin):
    table = pd.DataFrame(
        {"date": TIMES.date, "clock": TIMES.strftime(f"{origin} %H:%M"), "value": VALUES.ravel()}
    )
    for names in ("date,clock", "clock,date"):
        assert_clean(read(save(table.to_csv()), **FLAGS | {"time": names}))


@pytest.mark.parametrize("lag", [-2, 0, 1, 120, 200])
@pytest.mark.parametrize("newest_first", [False, True])
def test_the_repeated_hour_in_a_sorted_file(lag, newest_first):
    moments = pd.date_range("2023-10-29 00:01:30", periods=300, freq="5min", tz="Europe/Berlin")
    moments += pd.to_timedelta(lag * (np.arange(300) >= 36), unit="s")
    table = pd.DataFrame({"time": moments.tz_localize(None), "value": np.arange(300.0)})
    table = table.sort_values("time", kind="stable")[:: -1 if newest_first else 1]
    pilot = read(table, timezone="Europe/Berlin", **FLAGS)
    assert pilot.targets("mean") == pytest.approx([149.5], abs=0.6)
    assert pilot.targets("below:35.5") == pytest.approx([0.12], abs=0.003)
