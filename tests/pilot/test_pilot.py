"""Targets, facts, weights and limits, and the sources that are not data."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import obsval
from obsval import InputError, read
from obsval._io import delimited
from obsval._options.reading import SourceOptions
from obsval._sources.opening import open_source

VALUES = np.array([[70, 180, 181, 69], [100, np.nan, 100, 200.0]])
LONG = {"unit": "id", "time": "t", "value": "x"}


def long(values=VALUES, **columns):
    rows, size = values.shape
    table = {"id": np.repeat(np.arange(rows), size), "t": np.tile(np.arange(size), rows), "x": values.ravel()}
    return pd.DataFrame(table | {name: np.repeat(column, size) for name, column in columns.items()})


def test_targets_are_over_observed_time_and_ranges_include_both_ends():
    for pilot in (read(VALUES), read(long(), grid=2, **LONG)):
        assert pilot.targets("between:70:180").tolist() == pytest.approx([0.5, 2 / 3])
        assert pilot.targets("above:180").tolist() == pytest.approx([0.25, 1 / 3])
        assert pilot.targets(np.log) == pytest.approx(np.nanmean(np.log(VALUES), axis=1))
    with pytest.raises(InputError, match="not finite at 70"):
        read(VALUES).targets(lambda x: np.log(x - 70))


def test_a_constant_stays_exact():
    pilot = read(np.full((3, 21), 0.1), times=np.arange(21) / 7, grid=3, reading="bin")
    assert (pilot.readings() == 0.1).all()
    assert (pilot.targets("mean") == 0.1).all()


def test_states_and_numbers_do_not_mix():
    stages = read(np.array([["W", "2", "r", "R"], ["w", "?", "2", "2"]]))
    assert stages.targets("state:R").tolist() == [0.5, 0]
    np.testing.assert_array_equal(stages.readings("state:w"), [[1, 0, 0, 0], [1, np.nan, 0, 0]])
    with pytest.raises(InputError, match=r"N3 never occurs.*2, R, W"):
        stages.targets("state:N3")
    with pytest.raises(InputError, match="needs numbers"):
        stages.readings()
    with pytest.raises(InputError, match="holds measurements"):
        read(VALUES / 7).targets("state:10")
    with pytest.raises(InputError, match='"HI"'):
        read(np.array([["1", "2", "HI"]]))


def test_facts_come_from_columns_a_second_table_or_arrays(tmp_path):
    (tmp_path / "people.csv").write_text("People\n\nAge;Code;Sex\n61,5;1;f\n;0;F\n30;01;m\n")
    table = long(family=["x", "x"], y=[1.5, 2.5])
    flags = {"subject": "family", "outcome": "y", "covariate": ["age", "sex"], "stratify": "family"}
    pilot = read(table, units_table=tmp_path / "people.csv", **flags, **LONG)
    assert pilot.subjects == ("x", "x")
    assert pilot.targets("above:0").tolist() == [1.5, 2.5]
    np.testing.assert_array_equal(pilot.cohort.covariates["age"], [np.nan, 61.5])
    assert pilot.cohort.covariates["sex"].tolist() == ["F", "F"]
    assert pilot.warnings == ('The covariate "age" is unknown for 1 of 2 units.',)
    assert pilot.inputs == (tmp_path / "people.csv",)
    arrays = read(VALUES, subject=[7, 7], outcome=[1, np.nan], covariate=np.eye(2))
    assert (arrays.subjects, arrays.left_out) == (("7",), (("1", "no outcome"),))
    assert list(arrays.cohort.covariates) == ["covariate1", "covariate2"]
    with pytest.raises(InputError, match=r"row 2.*one value per unit"):
        read(table, covariate="x", **LONG)
    with pytest.raises(InputError, match=r'no column "age".*"family"'):
        read(table, covariate="age", **LONG)


def test_a_sparse_table_with_an_outcome_keeps_its_own_times():
    late = np.random.default_rng(0).integers(0, 300, 20)
    times = [
        pd.Timestamp(2024, 1, day + 1, hour) + pd.Timedelta(seconds=late[day])
        for day in range(20)
        for hour in (7, 8, 10)
    ]
    table = pd.DataFrame({"t": times, "x": np.arange(60), "y": np.repeat(np.arange(20), 3)}).drop([1, 2])
    pilot = read(table, time="t", value="x", period="day", outcome="y")
    assert pilot.times.tolist() == [7, 8, 10]
    assert pilot.targets("mean").tolist() == list(range(20))
    assert pilot.readings()[1].tolist() == [3, 4, 5]


def test_replicates_give_their_mean_and_its_error_variance():
    random = np.random.default_rng(0)
    truth = random.normal(size=(100, 10))
    table = pd.concat([long(truth + random.normal(0, 0.6, truth.shape)) for _ in range(3)])
    pilot = read(table, replicates=True, **LONG)
    assert pilot.cohort.replicate_noise == pytest.approx(0.36 / 3, rel=0.08)
    assert np.var(pilot.readings() - truth) == pytest.approx(0.36 / 3, rel=0.12)


def test_weights_hold_until_the_next_row_and_wrap_round_a_day(tmp_path):
    (tmp_path / "w.csv").write_text("Time,Weight\n07:00,0\n22:00,1\n")
    table = pd.DataFrame({"t": pd.date_range("2024-01-01", periods=24, freq="h"), "x": range(24)})
    for grid in (None, 24, 8):
        pilot = read(table, time="t", value="x", period="day", grid=grid, weights=tmp_path / "w.csv")
        assert pilot.targets("mean") == pytest.approx([np.mean([*range(7), 22, 23])])
    assert pilot.timeline.grid.weights * 9 == pytest.approx([3, 3, 1, 0, 0, 0, 0, 2])
    assert read(VALUES, weights=[1, 1, 0, 2]).targets("mean") == pytest.approx([97, 500 / 3])


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("absent.csv", {}, "does not exist"),
        (None, {}, "no source"),
        (VALUES, {"colour": 1}, "no keyword `colour=`"),
        (VALUES, {"horizon": 1}, "`horizon=`"),
        (VALUES, {"unit": "id"}, "`unit=` does not apply"),
        (VALUES, {"otherwise": "N"}, "`otherwise=` does not apply"),
        (VALUES, {"period": 2, "relative": True}, "exclude each other"),
        (VALUES, {"period_start": "04:00"}, "needs `period=`"),
        (VALUES, {"min_coverage": 70}, "from 0 to 1"),
        (VALUES, {"grid": 10**9}, "4096"),
        (VALUES, {"subject": [1]}, "Expected 2 values"),
        (VALUES, {"weights": [1]}, "Expected 4 weights"),
        (VALUES, {"times": [0, 2, 1, 3]}, "must increase"),
        (VALUES, {"model": "ou:tau=1"}, "not both"),
        (VALUES[0], {}, "shape"),
        (VALUES * np.inf, {}, "not a finite number"),
        (VALUES * np.nan, {}, "no values"),
        (np.ones((2, 5000)), {}, "Pass `grid=`"),
        (np.ones((20_000, 2)), {"grid": 4096}, "Too many units × times"),
        (read(VALUES), {"grid": 2}, "`grid=` does not apply"),
        (None, {"model": "ou:tau=1", "grid": 8}, "needs `horizon=`"),
        (None, {"model": "ou:tau=1", "grid": 8, "horizon": 1, "time": "t"}, "`time=` does not apply"),
        (None, {"covariance": np.eye(3), "grid": 8}, "3 times"),
    ],
)
def test_bad_flags_are_refused(source, flags, message):
    with pytest.raises(InputError, match=message):
        obsval.compare(source, target="mean", protocols="even:1", **flags)


def test_too_many_rows_are_refused_before_they_are_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROWS", 5)
    long().to_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match="Too many rows"):
        read(tmp_path / "a.csv", **LONG)


@pytest.mark.parametrize(
    "text", ["1,.5\n.5,1\n", "K\n1;0,5\n\n0,5;1", " 1.0   5e-1\n 0.5   1\n", "1\t0,5\n0,5\t1\n"]
)
def test_a_covariance_file_with_weights(tmp_path, text):
    (tmp_path / "k.csv").write_text(text)
    (tmp_path / "w.csv").write_text("time,weight\n0,1\n1,3\n")
    model = open_source(None, SourceOptions(covariance=tmp_path / "k.csv", weights=tmp_path / "w.csv"))
    assert model.correlation.tolist() == [[1, 0.5], [0.5, 1]]
    assert model.timeline.grid.weights == pytest.approx([0.25, 0.75])
    assert len(model.inputs) == 2


def test_a_model_needs_no_pandas():
    code = (
        "import sys; from obsval._sources.opening import SourceOptions, open_source; "
        "open_source(None, SourceOptions(model='ou:tau=1', horizon=1, grid=2, weights=[1, 2])); "
        "sys.exit('pandas' in sys.modules or 'pydantic' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_inspect_shows_what_was_understood(cli, tmp_path):
    long(np.vstack([VALUES, [1, -200, -200, -200]])).to_csv(tmp_path / "a.csv")
    command = (
        "inspect",
        tmp_path / "a.csv",
        "--unit",
        "id",
        "--time",
        "t",
        "--value",
        "x",
        "--missing",
        "-200",
    )
    result = cli(*command, "--target", "above:180", "--json").json
    assert (result["layout"], result["units"], result["step"]) == ("long table", 2, "1")
    assert [unit["coverage"] for unit in result["per_unit"]] == [1, 0.75]
    assert result["left_out"] == [{"unit": "2", "reason": "coverage 25%, below 70%"}]
    assert result["target_mean"] == pytest.approx(7 / 24)
    assert "2 of 2 subjects; 1 left out" in cli(*command).out
    assert cli(*command, "--period", "fortnight").status == 2
