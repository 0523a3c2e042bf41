"""Files that a release saved give the same estimates in every later release."""

import json

import pandas as pd
import pytest
from released import second_cases, shapes, third_cases
from released.cases import MODEL, QUICK, SAMPLES, SAVED, call, saved_source

import obsval

FILES = [SAMPLES / name for name in SAVED] + [
    release.SAMPLES / name for release in (second_cases, third_cases) for name in release.SAVED
]


@pytest.mark.parametrize("stem", FILES, ids=lambda stem: f"{stem.parent.name}/{stem.name}")
def test_a_saved_file_gives_the_same_estimates(stem, cli, tmp_path):
    saved, readings = f"{stem}.json", f"{stem}-readings.csv"
    expected = pd.read_csv(f"{stem}-estimates.csv")
    printed = cli("predict", saved, readings, "--json", "--csv", tmp_path / "out.csv").json
    first_target = ["unit", "estimate", "low", "high", "missed"]
    # Format 3 simulates in single precision, whose last digits depend on the processor.
    tolerances = {"rtol": 1e-5 if stem.parent == third_cases.SAMPLES else 0, "atol": 1e-9}
    for found, columns in (
        (obsval.predict(saved, readings).to_frame(), expected.columns),
        (pd.read_csv(tmp_path / "out.csv"), expected.columns),
        (pd.DataFrame(printed["predictions"]), first_target),
    ):
        pd.testing.assert_frame_equal(found[columns], expected[columns], check_dtype=False, **tolerances)


@pytest.mark.parametrize(
    "name", [name for name, case in second_cases.SAVED.items() if "noise" not in case.flags]
)
def test_a_saved_file_scores_the_same_on_dense_data(name, records):
    case = second_cases.SAVED[name]
    found = obsval.check(second_cases.SAMPLES / f"{name}.json", case.dense(), **case.check_options())
    assert shapes.checked(found) == pytest.approx(records[2]["checks"][name], abs=1e-9)


@pytest.mark.parametrize("name", SAVED)
def test_compare_opens_a_saved_file_as_a_protocol(name, cli, tmp_path):
    saved, (table, flags) = SAMPLES / f"{name}.json", saved_source(name)
    table.to_csv(tmp_path / "pilot.csv", index=False)
    source, flags = ((), MODEL) if name == "model" else ((tmp_path / "pilot.csv",), flags | QUICK)
    words = call("compare", *source, target="state:AF" if name == "state" else "mean", **flags).words()
    (opened,) = cli(*words, "--protocol", saved, "--json").json["protocols"]
    actions = json.loads(saved.read_text(encoding="utf-8"))["actions"]
    for found, action in zip(opened["actions"], actions, strict=True):
        action["end"] = action["start"] if action["end"] is None else action["end"]
        for field in ("start", "end", "repeats", "cost"):
            assert found[field] == pytest.approx(action[field])
