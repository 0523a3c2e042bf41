"""Saved options that leave out new units say so, and columns are found without their unit."""

import numpy as np
import pandas as pd
import pytest

import obsval
from obsval import InputError

LONG = {"unit": "id", "time": "t", "value": "x"}


def _table(units=30, times=(0, 1, 2, 3)):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.repeat(np.arange(units), len(times)), "t": np.tile(times, units)})
    level = np.repeat(random.normal(10, 2, units), len(times))
    return table.assign(x=level + random.normal(size=len(table)), flow=random.uniform(1, 2, len(table)))


def _fitted(table, target="mean", **options):
    return obsval.compare(table, target=target, protocols="even:2", splits=1, **options)


@pytest.mark.parametrize("more", [{}, {"alongside": "flow"}])
def test_a_saved_filter_says_how_many_units_it_leaves_out(more):
    table = _table()
    saved = _fitted(table, where="id<20", **LONG, **more)
    for result in (obsval.predict(saved, table), obsval.check(saved, table)):
        (warning,) = (one for one in result.warnings if "saved with" in one)
        assert "10 of the 30 units" in warning
        assert "pass --where ''," in warning
    lifted = obsval.predict(saved, table, where="")
    assert len(lifted.predictions) == 30
    for quiet in (lifted, obsval.predict(saved, table[table.id < 20])):
        assert not any("saved with" in one for one in quiet.warnings)
    with pytest.raises(InputError, match=r"saved with the filter.*No row is left.*To lift it"):
        obsval.predict(saved, table[table.id >= 20])


def test_a_saved_filter_counts_the_periods_that_it_leaves_out():
    table = _table(times=range(24)).assign(t=pd.date_range("2024-01-01", periods=720, freq="h"))
    saved = _fitted(table, time="t", value="x", period="day", where="t<2024-01-24")
    assert "7 of the 30 units" in obsval.predict(saved, table).warnings[0]


def test_a_saved_filter_counts_units_that_have_only_another_signal():
    table = _table().assign(kind="plasma")
    mixed = pd.concat([table[table.id < 27], table.assign(kind="urine", x=table.flow)])
    saved = _fitted(table, where="kind=plasma", **LONG)
    assert "3 of the 30 units" in obsval.predict(saved, mixed).warnings[0]


def test_a_saved_least_coverage_is_named():
    table = _table(times=range(10))
    saved = _fitted(table, min_coverage=0.95, **LONG)
    warnings = obsval.check(saved, table.drop([4, 14])).warnings
    assert any("saved with --min-coverage 0.95, which leaves out 2 " in one for one in warnings)


def test_a_target_without_a_span_is_named_where_it_costs_units():
    table = _table(times=(0, 1, 2, 4, 8, 24))
    table = table[(table.id >= 4) | (table.t < 24)]
    result = _fitted(table, ["auc@0..8", "max"], **LONG)
    assert result.units == 26
    assert any("4 would do for auc@0..8" in one and "--target max@0..8" in one for one in result.warnings)
    assert _fitted(table, ["auc@0..8", "max@0..8"], **LONG).units == 30


HEADERS = {"t": "t (h)", "x": "x (mg/L)", "flow": "flow [m³/s]", "age": "age (years)"}


@pytest.mark.parametrize(
    "options",
    [
        {"covariate": "age", "where": "age>22"},
        {"alongside": "flow", "measured_in": "flow=m³/s"},
        {"value": "x,flow", "target": "x=mean"},
    ],
)
def test_a_column_is_found_without_its_unit(tmp_path, options):
    table = _table().assign(age=lambda table: 20 + table.id)
    table.rename(columns=HEADERS).to_csv(tmp_path / "pilot.csv", index=False)
    short = _fitted(tmp_path / "pilot.csv", **LONG | options)
    assert short.first.expected.r2 == pytest.approx(_fitted(table, **LONG | options).first.expected.r2)
    assert short.first.unit == "mg/L"
    # The whole header is saved, so times in another unit are not taken for hours.
    with pytest.raises(InputError):
        obsval.predict(short, table.rename(columns=HEADERS | {"t": "t (min)"}))


def test_short_names_do_not_make_the_space_before_a_unit_the_separator(tmp_path):
    (tmp_path / "a.csv").write_text("t (h),x (mg/L)\n0,1\n1,2\n")
    (tmp_path / "b.csv").write_text("t (h),x (mg/L)\n0,3\n1,4\n")
    assert obsval.read(tmp_path, time="t", value="x").readings().tolist() == [[1, 2], [3, 4]]
    (tmp_path / "b.csv").write_text("t (h),x (mmol/L)\n0,3\n1,4\n")
    with pytest.raises(InputError, match=r"b\.csv has no column"):
        obsval.read(tmp_path, time="t", value="x")


def test_saved_lines_to_skip_are_named_where_no_header_shows_them(tmp_path):
    rows = _table().to_csv(index=False, header=False)
    (tmp_path / "pilot.csv").write_text("A\nB\nC\nD\n" + rows)
    (tmp_path / "new.csv").write_text(rows)
    saved = _fitted(tmp_path / "pilot.csv", skip=4, no_header=True, unit="1", time="2", value="3")
    assert any("saved with --skip 4" in one for one in obsval.predict(saved, tmp_path / "new.csv").warnings)
    assert len(obsval.predict(saved, tmp_path / "new.csv", skip=0).predictions) == 30


def test_a_short_name_in_a_wide_table():
    wide = pd.DataFrame({"id": ["a", "b"], "age (years)": [30, 40], "0": [1, 2], "1": [3, 4]})
    assert obsval.read(wide, covariate="age").cohort.covariates["age (years)"].tolist() == [30, 40]


def test_a_short_name_must_fit_one_column_and_gives_way_to_a_whole_one():
    table = _table().rename(columns={"x": "x (mg/L)", "flow": "x (mmol/L)"})
    with pytest.raises(InputError, match='no column "x"'):
        obsval.read(table, **LONG)
    assert (obsval.read(table.assign(x=7), **LONG).readings() == 7).all()


def test_a_refusal_names_the_signal_alongside():
    with pytest.raises(InputError, match="`jitter=` does not apply to an analysis with `alongside=`"):
        _fitted(_table(), alongside="flow", jitter=1, **LONG)
