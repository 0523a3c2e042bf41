"""New units are read as the pilot was, onto its grid."""

import dataclasses
import json

import attrs
import numpy as np
import pandas as pd
import pytest

from obsval import InputError, read
from obsval._data.new_units import read_new
from obsval._options.reading import Layout, ReadOptions

FLAGS = {"unit": "id", "time": "t", "value": "x"}
DENSE = pd.concat(
    pd.DataFrame({"id": unit, "t": pd.date_range("2024-01-01", periods=192, freq="15min"), "y": 1, "age": 40})
    for unit in "abc"
).assign(x=np.random.default_rng(0).normal(size=576))


def again(pilot, source, **overrides):
    layout = Layout(**json.loads(json.dumps(attrs.asdict(pilot.setup.layout))))
    assert layout == pilot.setup.layout
    return read_new(source, dataclasses.replace(pilot.setup, layout=layout), ReadOptions(**overrides))


def filled(pilot):
    readings = pilot.readings()
    return [{float(pilot.times[j]): row[j] for j in np.flatnonzero(~np.isnan(row))} for row in readings]


def few(*times, unit="n"):
    return pd.DataFrame({"id": unit, "t": [f"2025-05-05 {time}" for time in times], "x": range(len(times))})


@pytest.mark.parametrize("grid", [{}, {"grid": 24}, {"grid": 24, "reading": "bin"}, {"grid": 250}])
@pytest.mark.parametrize(
    "time", [{"period": "day"}, {"period": "day", "stamp": "end"}, {"relative": True}, {}]
)
def test_whole_records_give_the_pilots_readings(grid, time):
    table = DENSE.reset_index(drop=True).drop([20, 21, 22, 300])
    pilot = read(table, **FLAGS, **grid, **time)
    new = again(pilot, table)
    rows = [new.units.index(unit) for unit in pilot.units]
    np.testing.assert_array_equal(new.readings()[rows], pilot.readings())
    np.testing.assert_allclose(new.targets("mean")[rows], pilot.targets("mean"))


def test_a_few_readings_fill_only_their_own_times():
    pilot = read(DENSE, period="day", outcome="y", subject="y", stratify="y", **FLAGS)
    new = again(pilot, pd.concat([few("03:00", "09:04", "14:56", "21:00"), few("12:00", unit="one")]))
    assert new.units == ("n 2025-05-05", "one 2025-05-05")
    assert filled(new) == [{3: 0, 9: 1, 15: 2, 21: 3}, {12: 0}]
    assert filled(again(pilot, few("12:00"))) == [{12: 0}]


def test_a_lone_stamp_at_a_steps_end_moves_by_the_pilots_step():
    pilot = read(DENSE, period="day", stamp="end", **FLAGS)
    assert filled(again(pilot, few("08:15", "20:15"))) == [{8: 0, 20: 1}]


def test_the_new_file_may_have_another_layout(tmp_path):
    pilot = read(DENSE, period="day", covariate="age", **FLAGS)
    expected = [{8: 5, 20: 6}]
    for headers in (["08:00", "20:00"], ["8", "20"]):
        new = again(pilot, pd.DataFrame([["p", 5, 6, 33]], columns=["who", *headers, "age"]))
        assert (new.units, filled(new), new.cohort.covariates["age"].tolist()) == (("p",), expected, [33])
    table = pd.DataFrame({"id": "p", "at": ["08:00", "20:00"], "mg": [5, 6], "age": 33})
    assert filled(again(pilot, table, time="at", value="mg")) == expected
    table.drop(columns="id").to_csv(tmp_path / "p.csv")
    assert filled(again(pilot, tmp_path, time="at", value="mg")) == expected
    assert filled(again(pilot, [[5, 6]], times=["08:00", "20:00"], covariate={"age": [3]})) == expected
    np.testing.assert_array_equal(
        again(pilot, pilot.readings(), covariate={"age": [3] * 6}).readings(), pilot.readings()
    )
    wide = read(pd.DataFrame(np.eye(24), columns=[f"{hour}:00" for hour in range(24)]))
    assert filled(again(wide, table, unit="id", time="at", value="mg")) == expected
    with pytest.raises(InputError, match='no column "t"'):
        again(pilot, table)
    with pytest.raises(InputError, match='no column "age"'):
        again(pilot, few("08:00"))
    with pytest.raises(InputError, match="`grid=` cannot change"):
        again(pilot, DENSE, grid=12)


def test_samples_outside_the_horizon_get_a_warning():
    new = again(read(np.eye(5)), pd.DataFrame({"id": ["a", "b"], "2": [1, np.nan], "9": [2, 3]}))
    assert (filled(new), new.left_out) == ([{2: 1}], (("b", "no values"),))
    assert "outside" in new.warnings[0]


def test_relative_time_needs_records_or_whole_records():
    pilot = read(DENSE, relative=True, grid=10, **FLAGS)
    with pytest.raises(InputError, match="records="):
        again(pilot, few("02:30", "07:30"))
    records = pd.DataFrame({"id": ["n"], "start": "2025-05-05 00:00", "end": "2025-05-05 10:00"})
    assert filled(again(pilot, few("02:30", "07:30"), records=records)) == [{0.25: 0, 0.75: 1}]


def test_records_of_several_days_need_their_start_too():
    pilot = read(DENSE, **FLAGS)
    with pytest.raises(InputError, match="records="):
        again(pilot, few("08:00"))
    records = pd.DataFrame({"id": ["n"], "start": "2025-05-04", "end": "2025-05-06"})
    assert filled(again(pilot, few("08:00"), records=records)) == [{32: 0}]


def test_the_state_need_not_occur_in_new_units():
    pilot = read(np.array([["N", "AFIB"]]))
    assert again(pilot, np.array([["N", "N"]])).readings("state:AFIB").tolist() == [[0, 0]]
