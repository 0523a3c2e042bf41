"""Made-up files in the shapes of real exports. CASES.csv holds the answers, worked out with NumPy and pandas."""

import csv
import shlex
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent / "cases"
CASES = list(csv.DictReader((FOLDER / "CASES.csv").read_text().splitlines()))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_case(cli, case):
    outcome = cli("inspect", FOLDER / case["file"], *shlex.split(case["flags"]), "--json")
    if case["message"]:
        said = outcome.err if outcome.status else " ".join(outcome.json["warnings"])
        assert case["message"].lower() in said.lower()
        return
    assert outcome.status == 0, outcome.err
    result = outcome.json
    assert result["units"] == int(case["units"])
    if case["mean"]:
        assert result["target_mean"] == pytest.approx(float(case["mean"]), abs=float(case["tolerance"]))
    if case["times"]:
        assert len(result["times"]) == int(case["times"])
