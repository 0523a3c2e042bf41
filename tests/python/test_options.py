"""Each option is declared once, and reaches callers, editors, type checkers and the command line from there."""

import ast
import inspect
import pickle
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mypy import api
from pilots import DAYS, hourly_days, model

import obsval
from obsval._app.server import serve
from obsval._errors import with_flags
from obsval._io import delimited
from obsval._model import Records

FUNCTIONS = [
    obsval.trial_size,
    obsval.read,
    obsval.inspect,
    obsval.calibrate,
    obsval.compare,
    obsval.design,
    obsval.predict,
    obsval.check,
    obsval.pilot_size,
    obsval.identify,
]
SOURCES = [
    ast.parse(path.read_text(encoding="utf-8"))
    for path in Path(obsval.__file__).parent.rglob("*.py")
    if "_cli" not in path.parts
]


def test_a_type_checker_rejects_slips_and_accepts_good_calls(tmp_path):
    lines = [
        "import datetime, obsval",
        'found = obsval.design("a.csv", target="mean", readings=4, min_gap=datetime.timedelta(hours=2), allow=["1..2"])',
        'obsval.predict(found, "b.csv", within="30min").predictions[0].estimate + found.evaluated',
        'obsval.design("a.csv", target="mean", min_gapp="2h")',
        'obsval.design("a.csv", target="mean", seed="abc")',
        'obsval.design("a.csv", target="mean", estimator="magic")',
        "obsval.desing()",
    ]
    (tmp_path / "script.py").write_text("\n".join(lines))
    cache = Path(__file__).parents[2] / ".mypy_cache"
    report = api.run([str(tmp_path / "script.py"), "--cache-dir", str(cache), "--ignore-missing-imports"])[0]
    assert re.findall(r"script.py:(\d+): error", report) == ["4", "5", "6", "7"]


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_help_explains_every_keyword(function):
    explained = set(re.findall(r"^(\w+)\n    \S", function.__doc__, re.MULTILINE))
    other_spellings = {"compare": {"protocol", "equation"}, "pilot_size": {"resamples"}}.get(
        function.__name__, set()
    )
    assert set(inspect.signature(function).parameters) - explained == other_spellings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_gapp": "2h"}, "no keyword `min_gapp=`. Did you mean `min_gap=`"),
        ({"seed": "abc"}, "`seed=` must be a whole number"),
        ({"readings": 2.5}, "`readings=` must be a whole number, not 2.5"),
        ({"readings": 0}, "at least 1"),
        ({"noise": np.nan}, "`noise=` must be a variance"),
        ({"search": "best"}, "`search=` is one of forward, swap, exact"),
        ({"min_gap": 6}, "No protocol meets `readings=3` and `min_gap='6'`"),
    ],
)
def test_errors_in_python_name_keywords(options, message):
    with pytest.raises(obsval.InputError, match=message):
        obsval.design(model(), **({"target": "mean", "readings": 3} | options))


def test_the_command_names_flags(cli):
    flags = "--model ou:tau=1 --horizon 10 --grid 24 --target mean --readings 3 --min-gap 6"
    assert "meets --readings 3 and --min-gap 6 together" in cli("design", *flags.split()).err
    said = "`relative=True`, `grid=`, `replace='< 5=2'` and `to_dict()`, but not `x`"
    assert with_flags(said) == "--relative, --grid, --replace '< 5=2' and --json, but not `x`"


def test_messages_name_only_options_that_exist_and_no_flags():
    texts = [
        node.value
        for tree in SOURCES
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    known = {
        name
        for function in (*FUNCTIONS, obsval.fetch, obsval.demo, serve)
        for name in inspect.signature(function).parameters
    }
    assert set(re.findall(r"`([a-z_]+)=", " ".join(texts))) - known == set()
    # The one exception explains the translation itself.
    assert re.findall(r"(?<= )--[a-z][a-z-]+", " ".join(text for text in texts if " " in text)) == [
        "--min-gap"
    ]


def test_no_name_stands_for_two_classes():
    names = Counter(node.name for tree in SOURCES for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_results_are_plain_data():
    table = hourly_days(10)
    designed = obsval.design(table, target="above:120", readings=2, splits=1, **DAYS)
    for result in (
        designed,
        obsval.predict(designed, table),
        obsval.check(designed, table),
        obsval.design(model(), target="mean", readings=2),
    ):
        copy = pickle.loads(pickle.dumps(result))
        assert (str(copy), copy.to_dict(), copy._repr_html_()) == (
            str(result),
            result.to_dict(),
            result._repr_html_(),
        )


def test_no_source_is_read_twice(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(delimited, "load_text", lambda path: opened.append(path.name) or path.read_bytes())
    table = hourly_days(30, 1)
    table.assign(lab=table.groupby("id")["level"].transform("mean"))[table.time.dt.hour % 8 == 4].to_csv(
        tmp_path / "sparse.csv"
    )
    obsval.identify(
        tmp_path / "sparse.csv",
        target="mean",
        outcome="lab",
        grid=6,
        realised="even:3",
        alternative="even:1",
        **DAYS,
    )
    pd.DataFrame({"id": ["a"], "06:00": 100, "18:00": 120}).to_csv(tmp_path / "wide.csv", index=False)
    obsval.predict(obsval.compare(table, target="mean", protocols="even:2", **DAYS), tmp_path / "wide.csv")
    assert opened == ["sparse.csv", "wide.csv"]


def test_records_carry_a_channel_through_sorting_and_splitting():
    records = Records(
        np.array([1, 0]),
        np.zeros(2),
        np.full(2, 2.0),
        np.array([5.0, 6.0]),
        np.arange(2),
        channel=np.array([7, 8]),
    )
    assert records.in_order().split(np.array([1.0])).channel.tolist() == [8, 8, 7, 7]
