import subprocess
import sys

import numpy as np
import pytest
from pilots import DAY_FLAGS, hourly_days
from released.cases import SAMPLES

MODEL = ["--model", "ou:tau=1", "--horizon", "10", "--grid", "128"]


@pytest.fixture
def pilot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hourly_days(15).to_csv("pilot.csv", index=False)
    return ["pilot.csv", *DAY_FLAGS]


def test_the_json_of_a_comparison(cli, pilot):
    protocols = ["--protocol", "even:2", "--protocol", "at:08:00..10:00,20:00"]
    result = cli("compare", *pilot, "--target", "mean", *protocols, "--json").json
    assert (result["format"], result["units"], result["subjects"], result["target"]) == (1, 30, 15, "mean")
    assert [one["times"] for one in result["protocols"]] == [[6, 18], [[8, 10], 20]]
    assert result["protocols"][1]["actions"][0] == {
        "start": 8, "end": 10, "repeats": 1, "noise": 0, "cost": 1, "label": "08:00..10:00", "place": None
    }  # fmt: skip
    (difference,) = result["differences"]
    r2 = {one["name"]: one["held_out"]["r2"] for one in result["protocols"]}
    assert difference["difference"] == pytest.approx(r2[difference["a"]] - r2[difference["b"]])
    assert result["recommended"] == max(r2, key=r2.get)


def test_a_model_has_no_held_out_score(cli):
    times = ",".join(map(str, np.linspace(0.5, 9.5, 12)[[2, 4, 7, 9]]))
    result = cli(
        "compare", *MODEL, "--noise", 0.4, "--target", "above:1.5", "--protocol", f"at:{times}", "--json"
    ).json
    assert result["protocols"][0]["held_out"] is None
    assert result["protocols"][0]["model_value"] == pytest.approx(0.3516, abs=5e-5)
    assert result["target_mean"] == pytest.approx(0.0668072)


def test_design_save_and_predict(cli, pilot):
    designed = cli(
        "design",
        *pilot,
        "--target",
        "above:120",
        "--readings",
        2,
        "--allow",
        "07:00..22:00",
        "--save",
        "p.json",
    )
    assert designed.status == 0 and "30 units of 15 subjects" in designed.out
    assert designed.out.split("\n\n")[0].count(":00") >= 2
    predictions = cli("predict", "p.json", "pilot.csv", "--json", "--csv", "out.csv").json["predictions"]
    assert len(predictions) == 30 and all(one["low"] <= one["estimate"] <= one["high"] for one in predictions)


def test_every_further_figure_prints(cli, pilot):
    extras = (
        "--resamples 20 --jitter 1h --miss-rate 0.1 --tolerance 5 --cutoff 110 --criterion linear --splits 1"
    )
    command = ["design", *pilot, "--target", "mean", "--reach", 0.8, *extras.split()]
    text = cli(*command).out
    for part in (
        "Regret bound",
        "early or late",
        "Within ±5",
        "Specificity",
        "target-aware",
        "An R² of 0.8 takes",
    ):
        assert part in " ".join(text.split())
    assert cli(*command, "--json").json["curve"][0]["readings"] == 1


def test_pilot_size(cli, pilot):
    flags = ["--target", "mean", "--readings", 2, "--resolution", 0.05, "--json"]
    result = cli("pilot-size", *pilot, *flags).json
    assert result["subjects_now"] == 15 < result["subjects_needed"] and result["resolution_now"] > 0.05
    assert cli("pilot-size", *MODEL[:4], "--grid", 12, *flags).json["subjects_now"] is None


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("design absent.csv {days} --target mean --readings 2", "absent.csv"),
        ("design empty.csv {days} --target mean --readings 2", "empty"),
        (
            "design pilot.csv --unit id --time time --value sugar --period day --target mean --readings 2",
            "level",
        ),
        ("design pilot.csv {days} --target above:9000 --readings 2", "for every unit"),
        ("design few.csv {days} --target mean --readings 2", "Too few units"),
        ("design pilot.csv {days} --target mean --readings 25", "--readings 25"),
        ("design pilot.csv {days} --target mean --budget 0.5", "--budget"),
        ("design pilot.csv {days} --target mean", "--readings"),
        ("design pilot.csv {days} --target median --readings 2", "not a target"),
        ("design pilot.csv {days} --target mean --readings two", "two"),
        ("design pilot.csv {days} --target mean --readings 2 --pilot-noise 1e6", "whole variance"),
        ("design pilot.csv {days} --target mean --readings 2 --estimator magic", "plug-in"),
        ("design pilot.csv {days} --target mean --readings 2 --save pilot.csv", "not overwritten"),
        (
            "design pilot.csv {days} --target mean --readings 2 --save p.json --report pilot.csv",
            "not overwritten",
        ),
        ("design pilot.csv {days} --target mean --readings 2 --save no/p.json", "does not exist"),
        ("design --covariance matrix.csv --target mean --readings 1", "no correlation"),
        (
            "design --model ou:tau=1 --horizon 1 --grid 4 --target mean --readings 1 --resamples 50",
            "assumed model",
        ),
        ("compare pilot.csv {days} --target mean --protocol at:25:00", "time of day"),
        ("predict pilot.csv pilot.csv", "not a saved protocol"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, pilot, tmp_path, command, cause):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "matrix.csv").write_text("1,0.9,-0.9\n0.9,1,0.9\n-0.9,0.9,1\n")
    hourly_days(2).to_csv("few.csv", index=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    outcome = cli(*command.format(days=" ".join(DAY_FLAGS)).split(), "--json")
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_demo_is_labelled_and_spares_other_files(cli, tmp_path):
    outcome = cli("demo", "--folder", tmp_path)
    assert outcome.status == 0 and outcome.out.startswith("SIMULATED")
    assert all(f"$ obsval {command} " in outcome.out for command in ("compare", "design", "predict"))
    (tmp_path / "pilot.csv").write_text("my own data")
    assert cli("demo", "--folder", tmp_path).status == 2
    assert (tmp_path / "pilot.csv").read_text() == "my own data"


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "scipy", "pandas", "pydantic", "matplotlib", "cvxpy", "sklearn", "joblib"}),
        (
            ["design", *MODEL, "--target", "above:0", "--readings", "2"],
            {"pandas", "pydantic", "matplotlib", "cvxpy"},
        ),
        (
            ["predict", *(str(SAMPLES / name) for name in ("threshold.json", "threshold-readings.csv"))],
            {"scipy.special", "scipy.linalg", "matplotlib", "cvxpy", "sklearn", "joblib", "obsval._search"},
        ),
    ],
)
def test_heavy_libraries_load_only_when_needed(arguments, unwanted):
    script = (
        f"import sys; from obsval._cli.main import run; assert run({arguments}) == 0; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not unwanted & set(loaded.splitlines()[-1].split())
