"""What must change nothing, for every kind of target and source."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from pilots import model

import obsval

TARGETS = ["mean", "above:120", "auc", "max", "cv", "any:above:170", "quantile:0.8"]
LONG = {"unit": "id", "time": "t"}


def table(units=40, times=24, seed=0):
    """Two related signals of very different scale, and a third that is known for free."""
    first, second, third = (
        model("ou:tau=3", grid=times).simulate(units, seed=3 * seed + at) for at in range(3)
    )
    signals = {
        "a": np.exp(4.7 + 0.25 * first + 0.15 * np.sin(np.arange(times) / 3)),
        "b": 0.001 * np.exp(0.4 * (first + second)),
        "c": first + third,
    }
    index = {"id": np.repeat(np.arange(units), times), "t": np.tile(np.arange(times), units)}
    return pd.DataFrame(index | {name: values.ravel() for name, values in signals.items()})


def scattered():
    return table(80).groupby("id").sample(4, random_state=0)


SOURCES = {
    "dense": (table, LONG | {"value": "a", "splits": 1}, ["even:3", "at:2..6,15"]),
    "bins": (table, LONG | {"value": "a", "grid": 6, "splits": 1}, ["even:2", "at:5..7,15..17"]),
    "record": (table, LONG | {"value": "a", "grid": 4, "reading": "record", "splits": 1}, ["at:5..7,15..17"]),
    "alongside": (table, LONG | {"value": "a", "alongside": "c", "grid": 8, "splits": 1}, ["even:2"]),
    "scattered": (scattered, LONG | {"value": "a", "min_coverage": 0, "grid": 6}, ["even:2"]),
    "model": (lambda: model(grid=6, mean=120, sd=25), {}, ["even:2"]),
}


def figures(scores):
    return [
        figure
        for one in scores.protocols
        for figure in (one.model_value, *([one.held_out.r2, one.held_out.rmse] if one.held_out else []))
    ]


@pytest.mark.parametrize("source", SOURCES)
def test_a_targets_scores_do_not_depend_on_the_other_targets(source):
    make, flags, protocols = SOURCES[source]
    targets = [one for one in TARGETS if source != "scattered" or one in ("mean", "above:120", "max")]
    forward, backward = (
        obsval.compare(make(), target=order, protocols=protocols, **flags)
        for order in (targets, targets[::-1])
    )
    assert forward.recommended == backward.recommended
    for own, reverse in zip(forward.targets, backward.targets[::-1], strict=True):
        assert figures(own) == pytest.approx(figures(reverse), abs=1e-9)
    if source == "scattered":  # one model serves all its targets, and a mean among them rules out a transform
        return
    alone = obsval.compare(make(), target="above:120", protocols=protocols, **flags)
    assert figures(alone.first) == pytest.approx(figures(forward.targets[1]), abs=1e-9)


@pytest.mark.parametrize("source", ["bins", "record", "model"])
def test_a_design_does_not_depend_on_the_order_of_the_targets(source):
    make, flags, _ = SOURCES[source]
    targets = ["mean", "above:120", "max"]
    forward, backward = (
        obsval.design(make(), target=order, readings=2, **flags) for order in (targets, targets[::-1])
    )
    assert (forward.recommended, forward["searched"].times) == (
        backward.recommended,
        backward["searched"].times,
    )
    assert figures(forward.first) == pytest.approx(figures(backward.targets[-1]), abs=1e-9)


@pytest.mark.parametrize("target", ["a=mean", "b=mean", "a=above:120", "b=max"])
def test_the_order_of_the_signals_changes_nothing(target):
    flags = LONG | {"grid": 6, "width": 2, "readings": 2, "target": target, "splits": 1}
    forward, backward = (obsval.design(table(), value=order, **flags) for order in ("a,b", "b,a"))
    assert figures(forward.first) == pytest.approx(figures(backward.first), abs=1e-9)
    # Each signal's windows have their own discretisation variance, so the other's scale does no harm.
    alone = obsval.design(table(), value=target[0], **flags | {"target": target[2:]})
    assert forward.protocols[0].model_value == pytest.approx(alone.protocols[0].model_value, abs=0.1)


@pytest.mark.parametrize("target", ["a=mean", "a=above:120", "a=max"])
def test_another_signals_unit_of_measure_changes_nothing(target):
    flags = LONG | {"value": "a,b", "grid": 6, "protocols": "at:5..7,15", "target": target, "splits": 1}
    own, scaled = (
        obsval.compare(one, **flags) for one in (table(), table().assign(b=lambda rows: 1e7 * rows.b))
    )
    assert figures(own.first) == pytest.approx(figures(scaled.first), rel=1e-4)


@pytest.mark.parametrize("source", ["dense", "bins", "alongside"])
def test_a_protocols_scores_do_not_depend_on_the_other_protocols(source):
    make, flags, _ = SOURCES[source]
    study = obsval.prepare(make(), target="above:120", **flags)
    alone, among = (
        study.compare(protocols=["at:5..7", *others]) for others in ([], ["at:0..2,16..18", "even:2"])
    )
    assert figures(alone.first) == pytest.approx(figures(among.first)[:3], abs=1e-12)


@pytest.mark.parametrize("source", ["dense", "bins", "record", "alongside"])
def test_a_units_interval_does_not_depend_on_the_other_rows(source):
    make, flags, protocols = SOURCES[source]
    targets = [one for one in TARGETS if one != "cv"]
    saved = obsval.compare(make(), target=targets, protocols=protocols[:1], **flags)
    new = table(3, seed=1)
    new["a"] *= np.repeat([0.02, 1, -1], 24)
    together, alone = (obsval.predict(saved, rows).to_frame() for rows in (new, new[new.id == 0]))
    pd.testing.assert_frame_equal(alone, together.iloc[:1], rtol=1e-6)


def test_a_signal_alongside_is_judged_on_the_same_times_with_it_and_without():
    make, flags, _ = SOURCES["alongside"]
    result = obsval.design(make(), target="mean", readings=2, **flags)
    times = [result[result.recommended].actions]
    for found, alongside in ((result.alongside.held_out, "c"), (result.alongside.without, None)):
        fixed = obsval.compare(make(), target="mean", protocols=times, **flags | {"alongside": alongside})
        assert found.r2 == pytest.approx(fixed.protocols[0].held_out.r2, abs=1e-9)


@pytest.mark.parametrize("source", SOURCES)
def test_a_prepared_study_gives_the_functions_results(source):
    make, flags, protocols = SOURCES[source]
    flags = flags | {"target": ["above:120", "max"], "seed": 3}
    study = obsval.prepare(make(), **flags)
    for own, function in (
        (study.design(readings=2), obsval.design(make(), readings=2, **flags)),
        (study.compare(protocols=protocols), obsval.compare(make(), protocols=protocols, **flags)),
    ):
        assert json.loads(own.to_json()) == json.loads(function.to_json())
    assert study.values(protocols) == pytest.approx([one.model_value for one in own.protocols])


def test_a_prepared_study_fits_nothing_again(monkeypatch):
    make, flags, protocols = SOURCES["dense"]
    study = obsval.prepare(make(), target=["mean", "above:120", "max"], **flags)
    monkeypatch.delattr("obsval._estimation.estimators.smooth_covariance")
    assert study.compare(protocols=protocols).recommended in protocols
    with pytest.raises(obsval.InputError, match="`splits=` is fixed for a prepared study"):
        study.design(readings=2, splits=2)


def test_a_study_can_be_pickled_and_says_what_it_has_fixed():
    pilot = obsval.Model.from_kernel("ou:tau=3", horizon=8, grid=8).simulate(30)
    study = obsval.prepare(pilot, target=["above:0", "max(x) - min(x)"], splits=1)
    again = pickle.loads(pickle.dumps(study))
    assert again.design(readings=2).to_dict() == study.design(readings=2).to_dict()
    with pytest.raises(TypeError, match=r"Pass it to obsval\.prepare"):
        study.compare(protocols="even:2", noise=1)
