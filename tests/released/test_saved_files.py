"""Files that release 0.1.0 saved give the same estimates in every later release."""

import json

import pandas as pd
import pytest
from released.cases import MODEL, QUICK, SAMPLES, SAVED, call, saved_source

import obsval


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_file_gives_the_same_estimates(name, cli, tmp_path):
    saved, readings = SAMPLES / f"{name}.json", SAMPLES / f"{name}-readings.csv"
    expected = pd.read_csv(SAMPLES / f"{name}-estimates.csv")
    printed = cli("predict", saved, readings, "--json", "--csv", tmp_path / "out.csv").json
    for found in (
        obsval.predict(saved, readings).to_frame(),
        pd.DataFrame(printed["predictions"]),
        pd.read_csv(tmp_path / "out.csv"),
    ):
        pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False, rtol=0, atol=1e-9)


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
