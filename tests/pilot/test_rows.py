"""Which rows and columns of a file are the record."""

import bz2
import datetime
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from obsval import InputError, read
from obsval._data.new_units import read_new
from obsval._options.reading import ReadOptions

FLAGS = {"unit": "id", "time": "t", "value": "x"}
PLAIN = "id,t,x\na,0,1\na,1,2\nb,0,3\nb,1,4\n"
READINGS = [[1, 2], [3, 4]]
KINDS = pd.DataFrame(
    {"id": "a", "t": [0, 0, 1, 1, 2, 2], "kind": ["cp", "pca"] * 3, "ok": [1, 1, 1, 1, 0, 1], "x": range(6)}
)


@pytest.fixture
def save(tmp_path):
    def write(text, name="a.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("where", "values"),
    [
        ("kind=CP", [0, 2, 4]),
        ("kind != cp", [1, 3, 5]),
        (["kind=cp,other", "ok>0"], [0, 2]),
        (["3=pca", "t<=1.0"], [1, 3]),
        (["ok=1.0", "x!=1,3"], [0, 2, 5]),
    ],
)
def test_where(save, where, values):
    for source in (KINDS, save(KINDS.to_csv(index=False)), save(KINDS.to_csv(index=False)).parent):
        assert read(source, where=where, **FLAGS).readings().tolist() == [values]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("kind", "not a condition"),
        ("kind=__import__('os')", 'holds "cp", "pca"'),
        ("knd=cp", '"kind"'),
        ("kind>1", "kind"),
    ],
)
def test_a_condition_that_cannot_hold_is_named(where, message):
    with pytest.raises(InputError, match=message):
        read(KINDS, where=where, **FLAGS)


def test_a_value_that_nearly_matches_is_named():
    table = KINDS.assign(kind=["cp", "pca", "ｃｐ", "pca", "cp.", "pca"])
    pilot = read(table, where="kind=cp", **FLAGS)
    assert pilot.readings().tolist() == [[0, 2]]
    assert '"cp."' in pilot.warnings[0]


def test_where_on_dates_wide_tables_and_new_units():
    days = pd.DataFrame({"t": pd.date_range("2024-01-01", periods=72, freq="h"), "x": 1})
    assert len(read(days, time="t", value="x", period="day", where="t>=2024-01-02").units) == 2
    wide = pd.DataFrame({"id": ["a", "b", "c"], "site": ["A", "B", "A"], "0": [1, 0, 3], "1": [2, 0, 4]})
    assert read(wide, where="site=A").readings().tolist() == READINGS
    setup = read(KINDS, where="kind=cp", **FLAGS).setup
    assert read_new(KINDS, setup, ReadOptions()).readings().tolist() == [[0, 2, 4]]
    new = read_new(KINDS[::2].drop(columns="kind"), setup, ReadOptions())
    assert "is not applied" in new.warnings[0]


def test_two_values_at_one_time_name_the_column_that_tells_them_apart(save):
    with pytest.raises(InputError, match="where='kind=cp'") as error:
        read(save(KINDS.to_csv()), **FLAGS)
    assert "replicates" not in str(error.value)
    assert '"kind"' in read(KINDS, replicates=True, **FLAGS).warnings[0]


def test_several_columns_name_the_unit_and_the_first_is_the_subject():
    table = pd.DataFrame(
        {"id": np.repeat([10, 2], 4), "occ": [1, 1, 2, 2] * 2, "t": [0, 1] * 4, "x": range(8)}
    )
    wide = table.pivot(index=["id", "occ"], columns="t", values="x").reset_index()
    weights = pd.DataFrame({"id": [2, 10], "kg": [60, 80]})
    for source, flags in ((wide, {}), (table, FLAGS)):
        pilot = read(source, **flags | {"unit": "id,occ"}, covariate="kg", units_table=weights)
        assert (pilot.units, pilot.subjects) == (("2 1", "2 2", "10 1", "10 2"), ("2", "2", "10", "10"))
        assert pilot.cohort.covariates["kg"].tolist() == [60, 60, 80, 80]
    assert pilot.cohort.index.table({"m": pilot.targets("mean")}).m[10, 2] == 2.5


def test_facts_on_a_baseline_row_and_on_a_doses_row(save):
    path = save("id,t,x,EVID,age,dose\na,,,,40,\na,-9,0,1,,5\na,0,1,0,,\na,1,2,0,,\n")
    pilot = read(path, covariate=["age", "dose"], **FLAGS)
    assert pilot.readings().tolist() == [[1, 2]]
    assert [values.tolist() for values in pilot.cohort.covariates.values()] == [[40], [5]]


@pytest.mark.parametrize("titles", [3, 59, 700])
def test_titles_of_any_length(save, titles):
    above = "".join(f"Setting {line},on\n" for line in range(titles))
    assert read(save(above + PLAIN), **FLAGS).readings().tolist() == READINGS
    assert read(save(above + "id,0,1,2,3\na,1,2,3,4\n")).readings().tolist() == [[1, 2, 3, 4]]


@pytest.mark.parametrize(
    "second", ["Meals\nid,t,x\na,0,9\n", "who,when,grams,note\na,0,9,tea\n", "dose,mg\n1,5\n"]
)
@pytest.mark.parametrize("gap", ["\n", ",,\n\n"])
def test_a_table_ends_where_another_begins(save, second, gap):
    pilot = read(save(PLAIN + gap + second), **FLAGS)
    assert pilot.readings().tolist() == READINGS
    assert f"--skip {5 + gap.count(chr(10))}" in pilot.warnings[0]


def test_values_that_stand_only_in_a_later_table_name_the_way_there(save):
    path = save("id,t,x\na,0,\na,1,\n\nSensor\n" + PLAIN)
    with pytest.raises(InputError, match=r"holds no values.*skip=4"):
        read(path, **FLAGS)
    assert read(path, skip=4, **FLAGS).readings().tolist() == READINGS


def test_empty_rows_and_a_repeated_header_end_no_table(save):
    path = save("id,t,x\na,0,1\n\na,1,2\n\nid,t,x\nb,Predose,BLQ\nb,1,4\n\nc,Predose,BLQ\nc,1,4\n")
    assert read(path, replace={"Predose": 0, "BLQ": 3}, **FLAGS).readings().tolist() == [*READINGS, [3, 4]]


def test_columns_by_position_and_rows_without_times(save):
    places = {"unit": 1, "time": 2, "value": 3}
    assert read(save(PLAIN), **places).readings().tolist() == READINGS
    assert read(save(PLAIN), skip=1, no_header=True, **places).readings().tolist() == READINGS
    with pytest.raises(InputError, match="no_header=True"):
        read(save(PLAIN), skip=1, **places)
    assert read(save(PLAIN), unit="id", value="x", step="1h").readings().tolist() == READINGS
    pilot = read(save("1\n1\n\n2\n"), no_header=True, value=1, step="6h", begin="2024-03-13", period="day")
    assert (pilot.times.tolist(), pilot.readings().tolist()) == ([0, 6, 18], [[1, 1, 2]])
    with pytest.raises(InputError, match="begin="):
        read_new(save("5\n"), pilot.setup, ReadOptions())
    assert read_new(save("5\n"), pilot.setup, ReadOptions(begin="2025-01-01 18:00")).readings()[0, 2] == 5


def test_new_units_need_not_have_the_pilots_titles(save):
    setup = read(save("id,t,x\nq,5,5\n\n" + PLAIN), skip=3, **FLAGS).setup
    assert read_new(save(PLAIN), setup, ReadOptions()).readings().tolist() == READINGS


def test_a_missing_column_lists_all_or_the_nearest():
    def table(count):
        return pd.DataFrame(columns=["id", "t", *(f"c{n}" for n in range(count)), "xx"], index=[0])

    for count in (60, 600):
        with pytest.raises(InputError, match='"xx"'):
            read(table(count), **FLAGS)


def test_packed_and_statistical_files(tmp_path):
    for suffix, module in ((".gz", gzip), (".bz2", bz2), (".xz", lzma), (".GZ", gzip), (".BZ2", bz2)):
        (tmp_path / f"{'b' if suffix.isupper() else 'a'}.csv{suffix}").write_bytes(
            module.compress(PLAIN.encode())
        )
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", PLAIN)
        archive.writestr("__MACOSX/._a.csv", "")
    table = pd.read_csv(tmp_path / "a.csv.gz")
    table.to_stata(tmp_path / "a.dta", write_index=False)
    pyreadstat.write_sav(table, tmp_path / "a.sav")
    pyreadstat.write_xport(table, tmp_path / "a.xpt", file_format_version=5)
    for path in tmp_path.iterdir():
        pilot = read(path, **FLAGS)
        assert (pilot.times.tolist(), pilot.readings().tolist()) == ([0, 1], READINGS), path
        path.write_bytes(path.read_bytes()[:30])
        with pytest.raises(InputError, match=path.name):
            read(path, **FLAGS)


def test_excel_clock_times_past_midnight(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    book = openpyxl.Workbook()
    book.active.append(["t", "x"])
    for hour in range(22, 27):
        book.active.append([hour / 24, hour])
        book.active.cell(hour - 20, 1).number_format = "hh:mm"
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx", time="t", value="x").times.tolist() == list(range(22, 27))


@pytest.mark.parametrize("spelling", ["%d%b%Y:%H:%M:%S", "%d%b%y:%H:%M", "%d%b%Y %H:%M"])
def test_sas_dates(spelling):
    hours = [datetime.datetime(2024, 3, 13, hour).strftime(spelling).upper() for hour in range(24)]
    pilot = read(pd.DataFrame({"t": hours, "x": range(24)}), time="t", value="x", period="day")
    assert (pilot.units, pilot.readings().tolist()) == (("series 2024-03-13",), [list(range(24))])


@pytest.mark.parametrize(
    ("headers", "times"),
    [
        ("10:00,11:00,8:00,9:00", [8, 9, 10, 11]),
        ("22:00,2:00,6:00", [22, 26, 30]),
        ("12:00,18:00,0:00,6:00", [12, 18, 24, 30]),
        ("18:00,12:00,6:00,0:00", [0, 6, 12, 18]),
        ("8:00,20:00,8:00,20:00", [8, 20, 32, 44]),
    ],
)
def test_clock_headers_are_sorted_unless_they_cross_midnight(save, headers, times):
    assert read(save(f"id,{headers}\na{',1' * len(times)}\n")).times.tolist() == times


def test_a_guessed_order_of_dates_is_named(save, tmp_path):
    flags = {"time": "t", "value": "x", "period": "week", "min_coverage": 0}
    with pytest.raises(InputError, match="date_order='ymd'"):
        read(save("t,x\n24-03-11,1\n24-03-12,2\n"), **flags)
    assert "--date-order ymd" in read(save("t,x\n13/03/24,1\n14/03/24,2\n"), **flags).warnings[0]
    save("t,x\n13/03/2024,1\n14/03/2024,2\n")
    save("t,x\n04/03/2024,1\n05/03/2024,2\n", "b.csv")
    assert '"b.csv" shows whether' in read(tmp_path, **flags).warnings[0]


def test_a_year_mistyped_by_one_is_named():
    ends = ["2024-03-13 12:00", "2025-03-14 00:00"]
    table = pd.DataFrame({"a": ["2024-03-13 00:00", ends[0]], "b": ends, "x": ["N", "AF"]})
    assert "row 2" in read(table, start="a", end="b", value="x", period="day").warnings[0]
