"""Results keep the JSON fields, attributes, tables and figures of both releases. They may gain more."""

import json
from functools import cache

import pandas as pd
import pytest
from matplotlib.figure import Figure
from released import second_cases, shapes
from released.cases import SCORES, SEARCHES
from released.second_cases import EXACT, RESULTS

import obsval

DEFAULT_SLACK = 0.04  # in R², well inside the sampling error of these pilots of 30 units
CLASSES = {
    "compare": "Comparison",
    "design": "Design",
    "predict": "Predictions",
    "pilot_size": "PilotSize",
    "trial_size": "TrialSize",
    "check": "Check",
    "identify": "Identification",
    "reproduce": "Reproduction",
}


@cache
def result_of(name):
    return RESULTS[name].run()


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_keeps_its_fields_attributes_and_columns(name, records, cli):
    result = result_of(name)
    printed = cli(*RESULTS[name].words(), "--json").json
    assert printed == json.loads(result.to_json()) == json.loads(json.dumps(result.to_dict()))
    assert printed["format"] == 1
    assert result.seed == RESULTS[name].keywords.get("seed", 0)
    if RESULTS[name].function in CLASSES:
        assert isinstance(result, getattr(obsval, CLASSES[RESULTS[name].function]))
    for record in records.values():
        if name in record["results"]:
            assert_shape(result, record["results"][name])


def assert_shape(result, recorded):
    found = shapes.fields(json.loads(result.to_json()))
    for kinds, paths in recorded["json"].items():
        allowed = set(kinds.split(" or ")) | ({"integer"} if "number" in kinds else set())
        assert [path for path in paths if path not in found] == []
        if kinds != "null":  # what did not apply may come to
            assert [path for path in paths if not shapes.types(found[path]) <= allowed] == [], kinds
    for path in recorded["attributes"]:
        assert shapes.attribute(result, path) == found[path], path

    frame = result.to_frame()
    assert [column for column in frame.columns if column in recorded["columns"]] == recorded["columns"]
    pd.testing.assert_index_equal(frame.index, pd.RangeIndex(len(frame)))


@pytest.mark.parametrize("name", {call.function: name for name, call in RESULTS.items()}.values())
def test_a_result_can_be_shown_and_not_changed(name):
    result = result_of(name)
    assert "\n" in str(result)
    assert isinstance(result.plot(), Figure)
    with pytest.raises(AttributeError):
        result.seed = 5


def test_the_members_of_a_comparison(tmp_path):
    result = result_of("compare a pilot")
    assert result["even:3"].name == "even:3"
    assert result.folds.shape == result["even:3"].held_out.estimates.shape == (1, result.units)
    assert result_of("compare a model").folds is None
    result.save(path=tmp_path / "saved.json")
    obsval.predict(tmp_path / "saved.json", "marked.csv").to_csv(path=tmp_path / "estimates.csv")
    assert len(pd.read_csv(tmp_path / "estimates.csv")) == 30


def test_results_give_each_units_figures_and_their_details():
    compared = result_of("compare far apart")
    assert {"target", "fold", "even:3", "at:0"} <= set(compared.per_unit())
    assert {"target", "estimate"} <= set(result_of("check").per_unit())
    assert {"estimate", "low", "high", "missed"} <= set(result_of("predict several").per_unit())
    assert len(compared.details()) > len(str(compared))
    assert len(result_of("predict").notes) == len(result_of("predict").warnings)
    assert list(result_of("predict several").predictions[0].estimates) == ["mean", "below:100.05"]


def test_reports(tmp_path):
    result_of("predict").report(path=tmp_path / "page.html", command="obsval predict some-file.json")
    assert "some-file.json" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "</" in result_of("predict")._repr_html_()


def test_the_members_of_a_design():
    result = result_of("design on a model")
    assert isinstance(result, obsval.Comparison)
    points = {point.readings: point for point in result.curve}
    assert points[1].model_value < points[2].model_value <= result["searched"].model_value + 1e-9
    assert points[1].held_out is None


def test_the_members_of_an_inspection():
    result = result_of("inspect numbers")
    assert isinstance(result.pilot, obsval.Pilot)
    assert result.targets == pytest.approx(result.pilot.targets("above:115"))
    assert result_of("inspect states").targets is None


def test_the_members_of_an_identification():
    result = result_of("identify a model")
    assert result.basis.shape == (16, 1)
    direction = (result.basis @ [1.0]).reshape(4, 4)
    assert result.derivatives() == pytest.approx([result.derivative(direction)])
    second = result.derivative(direction=direction, alternative=1)
    assert result.derivatives(alternative=1) == pytest.approx([second])
    assert [action.start for action in result.realised] == [0]
    assert result.times.tolist() == [0, 1, 2, 3]
    assert (result.low, result.high) == pytest.approx((0.680439, 1), abs=1e-4)
    assert result.extra_reading.range.verdict == result.to_dict()["extra_reading"]["verdict"]


def test_the_members_of_a_reproduction():
    result = result_of("reproduce")
    (experiment,), printed = result.experiments, result.to_dict()
    assert experiment.name == "identification"
    assert list(experiment.notes) == list(printed["notes"]["identification"])
    for group, names in (
        ("rows", ("figure", "published", "ours", "tolerance", "agrees", "basis", "defaults")),
        ("panels", ("title", "x_label", "y_label", "x", "series")),
    ):
        for name in names:
            assert [getattr(one, name) for one in getattr(experiment, group)] == [
                one[name] for one in printed[group]
            ]


@pytest.mark.parametrize("name", SCORES)
def test_model_values_and_held_out_scores_do_not_move(name, records):
    # The default estimator may be improved. The mathematics and the paper's fit may not change.
    slack = {"mean": DEFAULT_SLACK, "threshold": DEFAULT_SLACK, "every option": 0.003}.get(name, 1e-6)
    assert shapes.scores(SCORES[name].run()) == pytest.approx(records[1]["scores"][name], abs=slack)


@pytest.mark.parametrize("name", second_cases.SCORES)
def test_the_default_methods_scores_stay_close(name, records):
    assert shapes.scores(result_of(name)) == pytest.approx(records[2]["scores"][name], abs=DEFAULT_SLACK)


@pytest.mark.parametrize("name", EXACT)
def test_figures_that_follow_from_a_formula_do_not_move(name, records):
    assert shapes.exact_figures(EXACT[name].run()) == pytest.approx(records[2]["exact"][name], abs=1e-6)


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_finds_the_same_value(name, records, cli):
    printed = {one["name"]: one for one in cli(*SEARCHES[name].words(), "--json").json["protocols"]}
    for value in (SEARCHES[name].run()["searched"].model_value, printed["searched"]["model_value"]):
        assert value == pytest.approx(records[1]["searches"][name], abs=1e-9)
