"""A published equation, scored as it stands, saved, and applied."""

import numpy as np
import pandas as pd
import pytest
from pilots import model

import obsval

TRUTH = model("ou:tau=4", grid=8, mean=50, sd=10)
PILOT = TRUTH.simulate(60)
NEW = TRUTH.simulate(500, seed=1)
BIASED = "22 + 0.3*x@1 + 0.4*x@5"


def biased(values):
    return 22 + 0.3 * values[:, 1] + 0.4 * values[:, 5]


@pytest.fixture(scope="module")
def study():
    return obsval.prepare(PILOT, target="mean", tolerance="15%", splits=1)


def test_it_is_scored_as_it_stands_beside_a_refit(study):
    result = study.compare(equation=BIASED, protocols="even:3")
    errors = biased(PILOT) - PILOT.mean(axis=1)
    scores = result[BIASED].held_out
    assert [one.name for one in result.protocols] == [BIASED, "refit at:1,5", "even:3"]
    assert result[BIASED].times == [1, 5]
    assert result[BIASED].plain is None
    assert (scores.bias, scores.rmse) == pytest.approx((errors.mean(), np.sqrt(np.mean(errors**2))))
    assert scores.within_tolerance == pytest.approx(np.mean(np.abs(errors) <= 0.15 * PILOT.mean(axis=1)))
    assert result["refit at:1,5"].held_out.r2 == study.compare(protocols="at:1,5").protocols[0].held_out.r2
    assert result.fitted.protocol.name == "even:3"
    assert "too high here, beyond chance" in " ".join(str(result).split())


def test_alone_it_is_what_is_saved_though_the_refit_is_better(study, tmp_path):
    result = study.compare(equations=["x@1 * 2", BIASED])
    assert result.recommended == "refit at:1,5"
    path = tmp_path / "equation.json"
    result.save(path)
    found = obsval.predict(path, NEW).per_unit()
    assert found.estimate.to_numpy() == pytest.approx(biased(NEW))
    assert 0.9 < np.mean((found.low <= NEW.mean(axis=1)) & (NEW.mean(axis=1) <= found.high)) < 0.995
    checked = obsval.check(path, NEW)
    assert checked.held_out.bias == pytest.approx(np.mean(biased(NEW) - NEW.mean(axis=1)))
    assert checked.promised.rmse == result[BIASED].held_out.rmse
    path.write_text(path.read_text().replace('"equation": "22', '"equation": "15'))
    with pytest.raises(obsval.InputError, match="edited"):
        obsval.predict(path, NEW)


def test_units_that_lack_a_reading_are_named_and_never_scored_as_the_equations():
    values = PILOT.copy()
    values[:3, 5] = np.nan
    result = obsval.compare(values, target="mean", equation=BIASED, splits=1)
    assert (result.units, len(result.left_out)) == (57, 3)
    assert result[BIASED].held_out.estimates[0] == pytest.approx(biased(PILOT)[3:])
    assert obsval.check(result, values).units == 57
    found = obsval.predict(result, values)
    assert np.isfinite(found.per_unit().estimate).all()
    assert any("In 3 of 60 units" in one and "not the equation's" in one for one in found.warnings)


def test_it_takes_covariates_and_several_signals(tmp_path):
    other = TRUTH.simulate(60, seed=2)
    weight = np.linspace(50, 90, 60)
    sex = np.resize(["F", "M", "M"], 60)
    table = pd.DataFrame(
        {
            "id": np.arange(60).repeat(8),
            "t": np.tile(np.arange(8), 60),
            "a": PILOT.ravel(),
            "b": other.ravel(),
        }
    ).assign(weight=weight.repeat(8), sex=sex.repeat(8))
    text = "exp(0.9*log(a@2)) + b@6 / weight + 3*(sex in (F))"
    layout = {"unit": "id", "time": "t", "value": "a", "alongside": "b", "covariate": ["sex", "weight"]}
    result = obsval.compare(table, **layout, target="mean(a)", equation=text, splits=1)
    expected = PILOT[:, 2] ** 0.9 + other[:, 6] / weight + 3 * (sex == "F")
    assert result[text].times == [2]
    assert result[text].held_out.estimates[0] == pytest.approx(expected)
    result.save(tmp_path / "p.json")
    assert [one.estimate for one in obsval.predict(tmp_path / "p.json", table).predictions] == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 + x@1.5", "no reading at 1.5. The nearest times are"),
        ("x@99", "no reading at 99"),
        ("x@1 * age", "--covariate age"),
        ("mean(x)", "single readings"),
        ("7", "takes no reading"),
        ("log(-x@1)", "not defined"),
        ("y@1", 'no signal "y"'),
    ],
)
def test_a_bad_equation_is_refused_with_its_cause(study, text, message):
    with pytest.raises(obsval.InputError) as raised:
        study.compare(equation=text)
    assert message in obsval._errors.with_flags(str(raised.value))


def test_mavoglurant_against_numpy(data):
    path = data / "pk" / "mavoglurant.csv"
    text = "60 + 1.9*x@1.25 + 9*x@4.25"
    result = obsval.compare(path, unit="ID,OCC", time="TIME", value="DV", target="auc@0..24.2", equation=text)
    found = result.per_unit().dropna()
    found.index = pd.MultiIndex.from_tuples([tuple(map(int, name)) for name in found.index])
    samples = pd.read_csv(path).query("EVID == 0").groupby(["ID", "OCC", "TIME"]).DV.mean().unstack()
    expected = (60 + 1.9 * samples[1.25] + 9 * samples[4.25]).dropna()
    on_time = expected.index.intersection(found.index)
    assert len(on_time) > 100
    assert found[text][on_time].to_numpy() == pytest.approx(expected[on_time].to_numpy())
    by_subject = (found[text] - found.target).groupby(level=0).mean()
    assert result[text].held_out.bias == pytest.approx(by_subject.mean())


def test_the_verdict_on_a_refit_is_about_the_relative_errors_that_are_quoted():
    pilot = np.exp(model("ou:tau=8,trait=0.7", grid=8).simulate(80, seed=3))
    equation = "0.3 + 0.4*x@1 + 0.4*x@5"
    result = obsval.compare(pilot, target="mean", equation=equation)
    own, refit = (one.held_out for one in result.protocols)
    assert own.relative_rmse > 2 * refit.relative_rmse
    assert not result.differences[0].distinguishable
    assert "it is better than the equation, beyond chance" in " ".join(str(result).split())
