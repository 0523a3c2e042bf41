"""What the workers answer, without a server or a browser."""

import io
import json
import shlex
import subprocess
from contextlib import closing

import attrs
import pandas as pd
import pytest

import obsval
from obsval._app.calls import Asked, Question
from obsval._app.controls import described
from obsval._app.examples import EXAMPLES
from obsval._app.tasks import answer
from obsval._app.uploads import Uploads
from obsval._options.reading import ReadOptions


@pytest.fixture
def ask():
    """ask("read", {"source": path}, options, **details) gives the answer."""
    with closing(Uploads()) as uploads:

        def call(task, files, options=None, **details):
            keys = {name: uploads.admit(str(path)) for name, path in files.items()}
            asked = Asked(task=task, files=keys, options=options or {}, details=details)
            reply = answer(Question.of(asked, uploads))
            assert "answer" in reply, reply
            return json.loads(json.dumps(reply["answer"], allow_nan=False))

        yield call


def example(name, folder):
    path = folder / f"{name}.csv"
    path.write_text(EXAMPLES[name].csv())
    return path


def test_every_reading_option_has_a_control():
    flags = {field.name for field in attrs.fields(ReadOptions)} - {"times"}
    assert set(described()["takes"]["read"]) == flags
    assert all(control["label"] and control["help"] for control in described()["controls"].values())


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_can_be_planned(ask, tmp_path, name):
    files = {"source": example(name, tmp_path)}
    options = EXAMPLES[name].reading | EXAMPLES[name].question | {"splits": "1"}
    assert ask("read", files, options)["left_out_count"] == 0
    assert len(ask("target", files, options)["profile"]["times"]) > 1
    times = ask("study_times", files, options)
    allowed = [label for label, is_in in zip(times["labels"][0], times["allowed"][0], strict=True) if is_in]
    even = ask("even", files, options)
    assert len(even["labels"]) == int(options["readings"])
    assert set(even["labels"]) <= set(allowed)
    assert 0 < min(ask("gains", files, options, readings=even["labels"])["errors"].values()) < even["error"]


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        (
            "No,PatientID,Date,Clock,Glucose",
            "{number},{unit},2024-03-{day:02d},{hour:02d}:00,{value}",
            {"unit": "PatientID", "time": "Date,Clock", "value": "Glucose", "period": "day"},
        ),
        (
            "year,month,day,hour,name,O3",
            "2024,3,{day},{hour},s{unit},{value}",
            {"unit": "name", "time": "year,month,day,hour", "value": "O3", "period": "day"},
        ),
        (
            "ID,AGE,TIME,DV",
            "{unit},4{unit},{day}.{hour:02d},{value}",
            {"unit": "ID", "time": "TIME", "value": "DV", "period": ""},
        ),
        (
            "record,start,end,rhythm",
            "{unit},{number},{number}.5,N",
            {"unit": "record", "start": "start", "end": "end", "value": "rhythm", "period": ""},
        ),
        (
            "USUBJID,PCTPTNUM,PCSTRESN",
            "{unit}-{day},{hour},{value}",
            {"unit": "USUBJID", "time": "PCTPTNUM", "value": "PCSTRESN", "period": ""},
        ),
        (
            "id,y,after",
            "{unit}-{day},{value}.{number},{hour}",
            {"unit": "id", "time": "after", "value": "y", "period": ""},
        ),
        (
            "Year,DoY,Hour,Tair",
            "202{unit},{day},{hour},{value}",
            {"time": "Year,DoY,Hour", "value": "Tair", "period": "day"},
        ),
        (
            "---,Model Q,Pump,---\nid,Date,Time,Glucose",
            "p{unit},2024-03-{day:02d},{hour:02d}:00,{value}",
            {"skip": "1", "unit": "id", "time": "Date,Time", "value": "Glucose", "period": "day"},
        ),
        ("id,08:00,09:00,10:00", "{number},{value},{day},{hour}", {"period": ""}),
    ],
)
def test_columns_and_period_are_proposed(ask, tmp_path, header, row, expected):
    cells = [(unit, day, hour) for unit in range(4) for day in range(1, 5) for hour in range(24)]
    rows = [
        row.format(number=number, unit=unit, day=day, hour=hour, value=number * 7 % 31)
        for number, (unit, day, hour) in enumerate(cells)
    ]
    (tmp_path / "t.csv").write_text("\n".join([header, *rows]))
    assert ask("propose", {"source": tmp_path / "t.csv"}) == expected


def test_the_shade_begins_at_the_limit_and_the_hints_can_be_typed(ask, tmp_path):
    files = {"source": example("drug", tmp_path)}
    options = {"unit": "patient", "time": "time", "value": "concentration", "readings": "2"}
    hints = ask("read", files, options)["hints"]
    limits = {"allow": "0..8.5", "min_gap": hints["duration"], "include": hints["times"][8]}
    times = ask("search_times", files, options | limits)
    assert 8.5 not in times["edges"]
    assert times["closed"] == [[pytest.approx([8.5, times["axis"]["end"]], abs=0.03)]]


def test_names_stay_text_in_the_command_and_in_python(ask, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "-it's $(echo a) `b`.csv"
    column = '-c\'; "$HOME"'
    pd.read_csv(example("drug", tmp_path)).rename(columns={"concentration": column}).to_csv(name, index=False)
    options = {"unit": "patient", "time": "time", "value": column, "missing": "-1\n-2", "target": "auc"}
    shown = ask("scores", {"source": name}, options | {"protocols": "even:2"}, function="compare")
    # A real shell splits the command, into a function that only lists its arguments.
    script = f"obsval() {{ printf '%s\\0' \"$@\"; }}\n{shown['command']}"
    words = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout.split(
        "\0"
    )[:-1]
    assert words == shlex.split(shown["command"].replace("\\\n", ""))[1:]
    assert cli(*words, "--json").json["protocols"] == shown["protocols"]
    names = {}
    exec(shown["python"], names)
    assert json.loads(names["result"].to_json())["protocols"] == shown["protocols"]


@pytest.mark.parametrize(
    ("name", "options", "typed", "table"),
    [
        (
            "pressure",
            {"target": "SBP=mean", "protocols": "at:08:00,20:00"},
            ["80", "130", "", "141"],
            "person,time,SBP,DBP\nx,08:00,130,80\nx,20:00,141,",
        ),
        (
            "pressure",
            {
                "value": None,
                "place_columns": "SBP,DBP",
                "target": "mean",
                "protocols": "at:SBP@08:00,DBP@20:00",
            },
            ["130", "85"],
            "person,time,SBP,DBP\nx,08:00,130,\nx,20:00,,85",
        ),
        (
            "sleep",
            {"target": "state:REM", "protocols": "at:200,290,380"},
            ["REM", "another state", "REM"],
            "person,time,stage\nx,200,REM\nx,290,deep\nx,380,REM",
        ),
    ],
)
def test_typed_readings_give_the_estimate_of_a_file(ask, tmp_path, name, options, typed, table):
    saved = tmp_path / "saved.json"
    obsval.compare(example(name, tmp_path), **EXAMPLES[name].reading | options, splits=1).save(saved)
    assert len(ask("protocol", {"protocol": saved})["boxes"]) == len(typed)
    (expected,) = obsval.predict(saved, pd.read_csv(io.StringIO(table))).to_dict()["predictions"]
    found = ask("estimate", {"protocol": saved}, readings=typed, covariates=[])
    assert found["estimates"] == expected["estimates"]
