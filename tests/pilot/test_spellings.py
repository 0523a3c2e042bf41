"""A file as people save it gives the clean result, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest

from obsval import InputError, read
from obsval._io import stamps

FLAGS = {"unit": "person", "time": "time", "value": "glucose", "period": "day"}
TIMES = pd.date_range("2024-03-12", periods=24, freq="2h")
PEOPLE = ["007", "7", "Žofé"]
VALUES = np.random.default_rng(0).uniform(3, 14, (6, 12)).round(1)
CLEAN = pd.DataFrame({"person": np.repeat(PEOPLE, 24), "time": np.tile(TIMES, 3), "glucose": VALUES.ravel()})
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = TEXT.splitlines(keepends=True)


@pytest.fixture
def save(tmp_path):
    def write(content, name="pilot.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def assert_clean(pilot):
    assert pilot.units == tuple(f"{person} 2024-03-{day}" for person in PEOPLE for day in (12, 13))
    assert pilot.subjects == tuple(np.repeat(PEOPLE, 2))
    np.testing.assert_array_equal(pilot.times, np.arange(0, 24, 2))
    np.testing.assert_array_equal(pilot.readings(), VALUES)
    np.testing.assert_allclose(pilot.targets("mean"), VALUES.mean(axis=1))


def dated(spelling):
    return CLEAN.to_csv(index=False, date_format=spelling)


FORMS = {
    "clean": TEXT,
    "semicolons": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "spaces": CLEAN.to_csv(index=False, sep=" "),
    "padded": TEXT.replace(",", " , "),
    "padded quotes": CLEAN.to_csv(index=False, quoting=1).replace(",", ", "),
    "mark": TEXT.encode("utf-8-sig"),
    "windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "old line ends": TEXT.replace("\n", "\r"),
    "decomposed accent": TEXT.replace("é", "e\u0301", 5),
    "titles": "Export, made on Monday\n\nDevice,X2,,\n" + TEXT,
    "empty rows": HEADER + "\n,,\n".join(ROWS) + "\n\n",
    "trailing separators": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "header case": TEXT.replace("person,time,glucose", " Person ,TIME,Glu cose"),
    "shuffled": CLEAN.sample(frac=1, random_state=0).to_csv(index=False),
    "overlapping exports": HEADER + "".join(ROWS[:50]) + HEADER + "".join(ROWS[30:]),
    "remark": TEXT + "End of export\n",
    "total": TEXT + "Total,,612.4\n",
    "day first": dated("%d/%m/%Y %H:%M"),
    "dotted": dated("%d.%m.%y %H.%M"),
    "month first, 12 hours": dated("%m/%d/%Y %I:%M:%S %p"),
    "narrow space": dated("%m/%d/%Y, %I:%M\u202f%p"),
    "month names": dated("%a %d %b %Y %H:%M"),
    "offset": dated("%Y-%m-%dT%H:%M:%S.%f+05:30"),
    "bare midnight": dated("%d/%m/%Y %H:%M").replace(" 00:00", ""),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(save, form):
    assert_clean(read(save(FORMS[form]), **FLAGS))


def test_times_split_in_slices_agree(save, monkeypatch):
    monkeypatch.setattr(stamps, "_SLICE", 5)
    assert_clean(read(save(FORMS["day first"]), **FLAGS))


def test_frames_parquet_and_excel(tmp_path):
    assert_clean(read(CLEAN, **FLAGS))
    assert_clean(read(CLEAN.set_index(["person", "time"]), **FLAGS))
    CLEAN.astype({"glucose": "float32", "person": "category"}).to_parquet(tmp_path / "a.parquet")
    assert_clean(read(tmp_path / "a.parquet", **FLAGS))
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["a trial"]}).to_excel(book, sheet_name="Notes")
        CLEAN.to_excel(book, sheet_name="Week 1", index=False, startrow=2, startcol=1)
        CLEAN.assign(glucose=1).to_excel(book, sheet_name="Week 2", index=False)
    assert_clean(read(tmp_path / "a.xlsx", sheet="week 1", **FLAGS))
    assert_clean(read(tmp_path / "a.xlsx", sheet=2, **FLAGS))
    with pytest.raises(InputError, match='`sheet=` with one of "Week 1", "Week 2"'):
        read(tmp_path / "a.xlsx", **FLAGS)


@pytest.mark.parametrize(
    "columns",
    [
        {"date": "%d/%m/%Y", "clock": "%I:%M %p"},
        {"clock": "%H:%M", "date": "%Y%m%d"},
        {"date": "%Y-%m-%d", "h": "%H"},
        {"y": "%Y", "m": "%m", "d": "%d", "h": "%H", "mi": "%M"},
        {"day": "%d", "month": "%m", "year": "%Y", "hour": "%H"},
    ],
)
def test_time_in_several_columns(save, columns):
    table = CLEAN.assign(**{name: CLEAN.time.dt.strftime(form) for name, form in columns.items()})
    assert_clean(read(save(table.drop(columns="time").to_csv()), **FLAGS | {"time": ",".join(columns)}))


def test_a_folder_names_series_by_file_and_says_what_it_skips(tmp_path):
    parts = [part.drop(columns="person") for _, part in CLEAN.groupby("person")]
    parts[0].to_csv(tmp_path / "007.csv", sep=";", decimal=",")
    parts[1].rename(columns=str.upper).to_csv(tmp_path / "7.tsv", sep="\t")
    parts[2].to_excel(tmp_path / "Žofé.xlsx")
    for name in ("SOURCES.txt", "people.csv", "~$Žofé.xlsx"):
        (tmp_path / name).write_text("name,age\nx,1\n")
    pilot = read(tmp_path, **FLAGS | {"unit": None})
    assert_clean(pilot)
    assert "people.csv (other columns)" in pilot.warnings[0]
    (tmp_path / "8.csv").write_text("time,glucose\n2024-03-12,4\n\n2024-03-13,HI\n")
    with pytest.raises(InputError, match=r'8\.csv, row 4: "HI"'):
        read(tmp_path, **FLAGS | {"unit": None})


def with_value(text):
    return "Title\n" + HEADER + "\n" + ROWS[0].rpartition(",")[0] + f",{text}\n" + "".join(ROWS[1:])


@pytest.mark.parametrize("mark", ["HI", ">5", "5 mmol", "inf"])
def test_words_among_numbers_name_the_row_and_the_flags(save, mark):
    path = save(with_value(mark))
    with pytest.raises(InputError, match=f'(?s)row 4: "{mark}" in column "glucose".*replace=.*missing='):
        read(path, **FLAGS)
    assert read(path, replace=f"{mark.lower()}=22.2", **FLAGS).readings()[0, 0] == 22.2
    assert np.isnan(read(path, missing=mark, **FLAGS).readings()[0, 0])


def test_a_missing_code_matches_however_it_is_spelled(save):
    for text in ("-200", "-200.0", '"-200,0"', "−200"):
        assert np.isnan(read(save(with_value(text)), missing=-200, **FLAGS).readings()[0, 0])


def test_ambiguous_dates_need_the_flag(save):
    path = save(dated("%d/%m/%Y %H:%M").replace("13/03", "11/03"))
    with pytest.raises(InputError, match=r"row 2.*12/03/2024.*date_order='dmy'"):
        read(path, **FLAGS)
    assert read(path, date_order="dmy", **FLAGS).units[0] == "007 2024-03-11"
    assert read(path, date_order="mdy", **FLAGS).units[0] == "007 2024-11-03"
    with pytest.raises(InputError, match=r"day first.*month first"):
        read(save(dated("%d/%m/%Y %H:%M").replace("13/03", "03/13", 1)), **FLAGS)


@pytest.mark.parametrize(
    ("cells", "flags", "expected"),
    [
        ("1.234;2.345", {}, [1.234, 2.345]),
        ("1,234;2,345", {}, [1.234, 2.345]),
        ("1.234;987,5", {}, [1234, 987.5]),
        ("1,234;987.5", {}, [1234, 987.5]),
        ("1 234,5;0,125", {}, [1234.5, 0.125]),
        ("1.234;987", {"decimal": "comma"}, [1234, 987]),
        ("1,234;987", {"decimal": "comma"}, [1.234, 987]),
        ("1.234;987", {}, None),
        ("1,234;987", {}, None),
    ],
)
def test_decimals_and_thousands(save, cells, flags, expected):
    path = save(f"id;0;1\na;{cells}\n")
    if expected is None:
        with pytest.raises(InputError, match=r"row 2.*decimal="):
            read(path, **flags)
    else:
        assert read(path, **flags).readings().tolist() == [expected]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        (HEADER, "no rows"),
        (b"\x89PNG\0\0\1\2", "not a text table"),
        (TEXT.replace("glucose", "sugar"), 'no column "glucose".*"sugar".*value='),
        (TEXT + "7,2024-03-12 02:00:00,99\n", r"(?s)row 74.*two different values.*row 27.*replicates=True"),
        (TEXT + "7,2024-03-14 00:00:00,5,6\n", "row 74 has more cells"),
        (TEXT + "7,,5\n", "row 74 has a value but no time"),
        (TEXT + ",2024-03-14,5\n", "row 74 has a value but no unit"),
        (TEXT + "7,2024-02-30 00:00,5\n", "row 74.*not a date"),
        (TEXT + "7,2024-03-14 00:00Z,5\n", "row 2.*no offset"),
        (TEXT.replace("\n7,", '\n"7,', 1), "row 26"),
    ],
    ids=range(11),
)
def test_faults_are_named(save, content, message):
    with pytest.raises(InputError, match=message):
        read(save(content), **FLAGS)


@pytest.mark.parametrize(
    ("headers", "times"),
    [
        ("0,1,2", [0, 1, 2]),
        ("day1,day2,day3", [1, 2, 3]),
        ("8:00 AM,9:00 AM,10:00 AM", [8, 9, 10]),
        ("23:00,00:00,01:00", [23, 24, 25]),
        ("0min,30min,1h", [0, 0.5, 1]),
        ("2024-01-01,2024-01-02,2024-01-03", [0, 24, 48]),
    ],
)
def test_wide_headers(save, headers, times):
    pilot = read(save(f"A title\n,{headers},Age\nb,4,5,6,30\na,1,2,3,40\n"), covariate="age")
    assert pilot.units == ("a", "b")
    assert pilot.times.tolist() == times
    assert pilot.readings().tolist() == [[1, 2, 3], [4, 5, 6]]
    assert pilot.cohort.covariates["age"].tolist() == [40, 30]


def test_a_wide_table_needs_headers_that_are_times(save):
    with pytest.raises(InputError, match=r'(?s)header "age".*covariate='):
        read(save("id,age,0,1\na,40,1,2\n"))
    with pytest.raises(InputError, match="row of headers"):
        read(save("0.5,0.1,0.7\n0.2,0.3,0.4\n"))
    for headers in (range(12), range(-6, 6), [f"t{index}" for index in range(12)]):
        assert read(pd.DataFrame(VALUES, columns=headers)).readings().tolist() == VALUES.tolist()
