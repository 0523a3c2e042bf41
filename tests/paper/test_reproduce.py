"""The command itself: its output, its refusals and its interruptions."""

from itertools import combinations

import numpy as np
import pytest

import obsval
from obsval._paper import calibration, design, identification, tolerances
from obsval._results.reproduction import Experiment, Panel


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def calls(monkeypatch):
    """Stand-ins for the simulations, which note that they ran, and are interrupted on demand."""
    made = {"ran": [], "interrupt": None}
    for name, module in {
        "identification": identification,
        "calibration": calibration,
        "design": design,
    }.items():

        def run(settings, name=name):
            if made["interrupt"] == name:
                raise KeyboardInterrupt
            made["ran"].append(name)
            rows = [
                tolerances.rounded("third", "0.33", 1 / 3),
                tolerances.exact("<b>seed</b>", 5, settings.seed),
            ]
            return Experiment(
                name, rows, [Panel("title", "x", "y", [1.0, 2.0], {"a": [0.1, 1 / 7]}, "xy")], ["note"]
            )

        monkeypatch.setattr(module, "run", run)
    return made


def test_without_data_the_simulations_run_and_the_rest_is_explained(cli, calls):
    outcome = cli("reproduce", "--json")
    assert calls["ran"] == ["identification", "calibration", "design"]
    assert "obsval fetch ltafdb" in outcome.err
    assert "obsval fetch sleep-edf" in outcome.err
    assert outcome.json["rows"][0] == {
        "experiment": "identification",
        "figure": "third",
        "published": 0.33,
        "ours": 1 / 3,
        "tolerance": 0.005,
        "agrees": True,
        "basis": "rounding",
        "defaults": None,
    }


def test_a_disagreement_and_a_quick_run_are_said_in_every_view(cli, calls, tmp_path):
    text = cli("reproduce", "design", "--quick", "--report", tmp_path / "paper.html").out
    page = (tmp_path / "paper.html").read_text(encoding="utf-8")
    for view in (text, page):
        assert all(words in " ".join(view.split()) for words in ("1 of 2 figures agree", "NO", "a quick run"))
    assert "<svg" in page
    assert "<b>seed" not in page
    result = obsval.reproduce("Design", seed=5)
    assert "2 of 2" in str(result)
    assert "quick" not in str(result)
    assert result.to_frame().agrees.all()
    assert len(result.plot().axes) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tables"], "not an experiment"),
        (["af"], "obsval fetch ltafdb"),
        (["--data", "nowhere"], "not a folder"),
        (["design", "--seed", "-1"], "--seed"),
        (["identification", "--jobs", "0"], "--jobs"),
    ],
)
def test_bad_input_is_refused_before_any_work(cli, calls, arguments, cause):
    outcome = cli("reproduce", *arguments)
    assert (outcome.status, calls["ran"]) == (2, [])
    assert cause in outcome.err


def test_the_advice_on_a_wrong_data_folder_can_be_pasted(cli, tmp_path):
    data = tmp_path.resolve() / "my data"
    (data / "ltafdb").mkdir(parents=True)
    assert f"obsval fetch ltafdb --data '{data}'" in cli("reproduce", "af", "--data", data).err
    assert f"folder above it: --data '{data}'" in cli("reproduce", "af", "--data", data / "ltafdb").err


def test_experiments_may_be_listed_with_commas(cli, calls):
    assert cli("reproduce", "design,identification,", "calibration").status == 0
    assert calls["ran"] == ["design", "identification", "calibration"]


def test_an_interrupted_run_keeps_its_finished_experiments(calls, cache):
    whole = obsval.reproduce()
    calls.update(ran=[], interrupt="design")
    with pytest.raises(KeyboardInterrupt):
        obsval.reproduce()
    assert calls["ran"] == ["identification", "calibration"]  # a run that ended left nothing behind
    calls.update(ran=[], interrupt=None)
    obsval.reproduce("calibration", seed=1)
    obsval.reproduce("calibration", quick=True)
    resumed = obsval.reproduce()
    assert calls["ran"] == ["calibration", "calibration", "design"]
    assert resumed.experiments == whole.experiments
    assert "calibration is taken from an interrupted run" in str(resumed)
    assert not list(cache.rglob("*.json"))


def test_a_cache_that_cannot_be_written_does_not_end_the_run(calls, cache):
    cache.touch()
    assert "could not be kept" in obsval.reproduce(["identification", "design"]).warnings[0]


def test_tolerances_cover_a_second_run_as_often_as_they_claim():
    source = np.random.default_rng(0)
    draws = source.standard_normal((3000, 6))
    agree = [tolerances.over_seeds("", f"{row[0]:.6f}", row[1:]).agrees for row in draws]
    assert np.mean(agree) == pytest.approx(0.99, abs=0.006)
    outcomes = source.standard_normal(50)
    row = tolerances.over_replications("", "0.000000", np.mean, outcomes, 200, source)
    assert row.tolerance == pytest.approx(2.68 * outcomes.std(ddof=1) * np.sqrt(1 / 50 + 1 / 200), rel=0.08)


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize("target", ["mean", "above:1"])
def test_values_of_a_family_are_those_of_each_protocol(target, linear):
    model = obsval.Model.from_kernel("ou:tau=2", horizon=10, grid=20, sd=2)
    readings = [1, 1.1, "3..6", "8x3", obsval.Action(5, noise=0)]
    family = [*combinations(readings, 2), "even:3", readings, [4, 4], []]
    for noise in (0, 0.3):
        each = [model.value(target, protocol, noise=noise, linear=linear) for protocol in family]
        assert model.values(target, family, noise=noise, linear=linear) == pytest.approx(each, abs=1e-9)
    assert model.values(target, []).shape == (0,)
