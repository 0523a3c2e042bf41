"""New units whose signal alongside has gaps, or is in another unit of measure."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import toeplitz

import obsval
from obsval._protocol.usual import UsualReadings

DAYS = 104
LAYOUT = {"unit": "year", "time": "day", "value": "C", "alongside": "flow", "splits": 1}
LOAD = "sum(C * flow)"
DAY = np.arange(DAYS)


def river(years, seed):
    """A flow with a wet season in the middle, and a concentration that follows it closely."""
    random = np.random.default_rng(seed)
    level, residual = (
        random.multivariate_normal(0 * DAY, toeplitz(covariances), years, method="cholesky")
        for covariances in (0.5 * np.exp(-DAY / 5), 0.01 * np.exp(-DAY / 8))
    )
    level += np.sin(np.pi * DAY / DAYS)
    return 100 * np.exp(level), np.exp(0.5 * level + residual)


def table(flow, concentration):
    year, day = np.indices(flow.shape).reshape(2, -1)
    return pd.DataFrame({"year": year, "day": day, "flow": flow.ravel(), "C": concentration.ravel()})


PILOT = river(25, 0)
FLOW, C = river(60, 1)
READ = np.where(DAY % 20 == 10, C, np.nan)


def fitted(target, pilot=PILOT, protocol="at:10,30,50,70,90"):
    return obsval.compare(table(*pilot), **LAYOUT, target=target, protocols=protocol)


@pytest.fixture(scope="module")
def load():
    return fitted(LOAD)


@pytest.mark.parametrize(("target", "truths"), [(LOAD, (FLOW * C).sum(axis=1)), ("mean", C.mean(axis=1))])
def test_the_interval_allows_for_a_gap(load, target, truths, tmp_path):
    (load if target == LOAD else fitted(target)).save(tmp_path / "plan.json")
    result = obsval.predict(tmp_path / "plan.json", table(np.where(abs(DAY - 50) < 20, np.nan, FLOW), READ))
    found = result.to_frame()
    errors = found["estimate"] - truths
    assert np.mean((found["low"] <= truths) & (truths <= found["high"])) >= 0.9
    assert (found["high"] - found["low"]).mean() < 2 * 3.92 * np.sqrt(np.mean(errors**2))
    np.testing.assert_allclose(found["flow missing"], 39 / DAYS)
    assert "of flow missing" in str(result)


def test_a_unit_without_most_of_its_flow_gets_no_estimate(load, tmp_path):
    flow = FLOW[:2].copy()
    flow[1, 30:] = np.nan
    result = obsval.predict(load, table(flow, READ[:2]))
    whole, cut = json.loads(result.to_json())["predictions"]
    assert whole["estimate"] == pytest.approx((FLOW * C)[0].sum(), rel=0.2)
    assert (cut["estimate"], cut["low"], cut["high"]) == (None, None, None)
    assert "no estimate for 1 of 2 units (1), since flow is missing for 71%" in " ".join(result.warnings)
    result.report(tmp_path / "report.html")
    assert "<td>none" in (tmp_path / "report.html").read_text(encoding="utf-8").replace(' class="number"', "")


def test_the_rows_of_the_samples_alone_are_refused(load):
    new = table(FLOW[:1], READ[:1])
    with pytest.raises(obsval.InputError, match="flow is missing for 95%"):
        obsval.predict(load, new.dropna())
    with pytest.raises(obsval.InputError, match="flow is missing for 100%"):
        obsval.predict(load, new.rename(columns={"flow": "discharge"}))
    with pytest.raises(obsval.InputError, match="says which readings were due"):
        obsval.predict(fitted("mean", protocol="paced:flow:5"), new.dropna())


def test_only_the_span_of_the_target_needs_the_flow():
    result = fitted("sum(C * flow @ 0..40)")
    whole, cut = (
        obsval.predict(result, table(np.where(end > DAY, FLOW, np.nan)[:3], READ[:3])) for end in (DAYS, 45)
    )
    np.testing.assert_allclose(cut.to_frame()["estimate"], whole.to_frame()["estimate"], rtol=0.1)
    assert not any(one.missing_alongside["flow"] for one in cut.predictions)


def test_a_flow_in_another_unit_is_marked(load):
    result = obsval.predict(load, table(FLOW * np.where(np.arange(60) == 7, 0.0283, 1)[:, None], READ))
    assert [one.unit for one in result.predictions if one.unlike_pilot] == ["7"]
    assert "(7), the mean of flow is far" in " ".join(result.warnings)


def test_ordinary_units_with_many_readings_are_seldom_marked():
    pilot, new = np.split(np.random.default_rng(0).gamma(1.5, size=(2028, 24)), [28])
    pilot[np.arange(22), np.arange(22)] = np.nan
    usual = UsualReadings.of(pilot, np.ones(28), np.arange(28))
    assert usual.strangers(new).mean() < 0.01
    assert usual.strangers(10 * new).all()


def test_gaps_in_the_pilot_do_not_flatter_the_promise_or_the_check():
    def with_gaps(concentration):
        starts = np.random.default_rng(2).integers(0, DAYS, (len(concentration), 1))
        return np.where(((DAY - starts) % DAYS < 16) & (DAY % 20 != 10), np.nan, concentration)

    result = fitted(LOAD, (PILOT[0], with_gaps(PILOT[1])))
    errors = obsval.predict(result, table(FLOW, READ)).to_frame()["estimate"] - (FLOW * C).sum(axis=1)
    checked = obsval.check(result, table(FLOW, with_gaps(C)))
    whole = np.sqrt(np.mean(errors**2))
    assert 0.9 * whole < checked.to_dict()["held_out"]["rmse"] < 1.5 * whole
    assert result[result.recommended].held_out.rmse > 0.75 * whole
    assert "the record lacks up to 15% of C. " in " ".join(checked.warnings)
