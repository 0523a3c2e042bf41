"""The files of Stata, SAS and SPSS."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from obsval import InputError, read

WRITERS = {".dta": pyreadstat.write_dta, ".sav": pyreadstat.write_sav, ".xpt": pyreadstat.write_xport}
DAYS = (pd.Timestamp("2024-03-11") - pd.Timestamp("1960-01-01")).days
SPSS_DAYS = DAYS + int((np.datetime64("1960-01-01") - np.datetime64("1582-10-14")).astype(int))
HOURS = np.arange(48.0)


@pytest.fixture
def save(tmp_path):
    def write(suffix, columns, **options):
        WRITERS[suffix](pd.DataFrame(columns), str(tmp_path / f"a{suffix}"), **options)
        return tmp_path / f"a{suffix}"

    return write


@pytest.mark.parametrize(
    ("suffix", "shown", "counts"),
    [
        (".xpt", "DATETIME18.", (DAYS * 24 + HOURS) * 3600),
        (".xpt", "E8601DT19.", (DAYS * 24 + HOURS) * 3600),
        (".sav", "DATETIME17", (SPSS_DAYS * 24 + HOURS) * 3600),
        (".dta", "%tcDDmonCCYY_HH:MM", (DAYS * 24 + HOURS) * 3.6e6),
        (".dta", "%tcHH:MM", (DAYS * 24 + HOURS) * 3.6e6),
    ],
)
def test_dates_with_times(save, suffix, shown, counts):
    pilot = read(
        save(suffix, {"t": counts, "x": HOURS}, variable_format={"t": shown}),
        time="t",
        value="x",
        period="day",
    )
    assert pilot.units == ("a 2024-03-11", "a 2024-03-12")
    assert pilot.readings().ravel().tolist() == HOURS.tolist()


@pytest.mark.parametrize(
    ("suffix", "date", "day", "clock", "hour"),
    [
        (".xpt", "YYMMDD10.", DAYS + HOURS // 24, "TIME5.", 3600),
        (".sav", "EDATE10", (SPSS_DAYS + HOURS // 24) * 86400, "TIME5", 3600),
        (".dta", "%tdDD/NN/CCYY", DAYS + HOURS // 24, "%tcHH:MM:SS", 3.6e6),
        (".dta", "%td", DAYS + HOURS // 24, "%tc", 3.6e6),
    ],
)
def test_a_date_beside_a_clock(save, suffix, date, day, clock, hour):
    path = save(
        suffix, {"d": day, "c": HOURS % 24 * hour, "x": HOURS}, variable_format={"d": date, "c": clock}
    )
    pilot = read(path, time="d,c", value="x", period="day")
    assert pilot.units == ("a 2024-03-11", "a 2024-03-12")
    assert pilot.readings().ravel().tolist() == HOURS.tolist()


@pytest.mark.parametrize(
    ("suffix", "shown", "hour"),
    [
        (".xpt", "TIME8.", 3600),
        (".sav", "DTIME11", 3600),
        (".sav", "TIME10", 3600),
        (".dta", "%tcHH:MM", 3.6e6),
    ],
)
def test_durations_pass_24_hours(save, suffix, shown, hour):
    times = np.array([-0.5, 4, 24, 96, np.nan])
    path = save(suffix, {"t": times * hour, "x": [1, 2, 3, 4, np.nan]}, variable_format={"t": shown})
    assert read(path, time="t", value="x").times.tolist() == [-0.5, 4, 24, 96]


def test_stata_months(save):
    path = save(".dta", {"t": 64 * 12 + np.arange(24.0), "x": np.arange(24.0)}, variable_format={"t": "%tm"})
    pilot = read(path, time="t", value="x", period="year")
    assert pilot.readings().tolist() == np.arange(24).reshape(2, 12).tolist()
    assert pilot.units[0].startswith("a 2024")


@pytest.mark.parametrize("suffix", [".dta", ".sav"])
def test_codes_with_one_label_are_one_state(save, suffix):
    labels = {"x": {1: "light", 3: "deep", 4: "deep"}}
    path = save(suffix, {"t": [0, 1, 2, 3], "x": [1, 3, 4, 4]}, variable_value_labels=labels)
    assert read(path, time="t", value="x").targets("state:deep").tolist() == [0.75]


def test_statas_short_floats_keep_their_decimals(tmp_path):
    pd.DataFrame({"t": [0, 1], "x": np.float32([3.9, 5.1])}).to_stata(tmp_path / "A.DTA")
    assert read(tmp_path / "A.DTA", time="t", value="x").readings().tolist() == [[3.9, 5.1]]


@pytest.mark.parametrize("rows", range(2, 12))
def test_a_transport_file_keeps_its_last_row(save, rows):
    path = save(".xpt", {"ID": "a", "T": HOURS[:rows], "X": HOURS[:rows]}, file_format_version=5)
    assert read(path, unit="id", time="t", value="x").readings().tolist() == [HOURS[:rows].tolist()]
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="cut short"):
        read(path, unit="id", time="t", value="x")
