"""The contract of a target: one class with one method serves every analysis."""

import numpy as np
import pytest
from pilots import model

import obsval
from obsval._model import Target, grouped_means


class Drift(Target, keyword="drift"):
    """The least-squares slope on time, which is as often below 0 as above."""

    def formula(self, records, units):
        def mean(values):
            return grouped_means(records.unit, records.length, values, units)

        centred = records.time - mean(records.time)[records.unit]
        spread = mean(centred**2)
        return mean(centred * records.value) / np.where(spread > 0, spread, np.nan)


TRUTH = model("matern:tau=4", grid=12, mean=50, sd=4)


def slopes(values):
    return np.polyfit(TRUTH.times, values.T, 1)[0]


def test_a_new_figure_is_compared_designed_saved_predicted_and_checked(tmp_path):
    pilot, new = TRUTH.simulate(120), TRUTH.simulate(400, seed=1)
    study = obsval.prepare(pilot, times=TRUTH.times, target="drift", splits=1)

    compared = study.compare(protocols=["even:2", "block:2"])
    assert compared.per_unit().target.to_numpy() == pytest.approx(slopes(pilot))
    assert compared.recommended == "even:2" and "the drift" in str(compared)

    designed = study.design(readings=2)
    designed.save(tmp_path / "drift.json")
    found = obsval.predict(tmp_path / "drift.json", new, times=TRUTH.times).per_unit()
    # The signal is always positive, and its slope must not be kept so.
    assert 0.3 < np.mean(found.estimate < 0) < 0.7
    assert np.mean((found.low <= slopes(new)) & (slopes(new) <= found.high)) > 0.9

    checked = obsval.check(tmp_path / "drift.json", new, times=TRUTH.times)
    read = [TRUTH.timeline.grid.nearest(time) for time in designed[designed.recommended].times]
    weights = slopes(np.eye(12))
    cross = TRUTH.correlation[read] @ weights
    best = cross @ np.linalg.solve(TRUTH.correlation[np.ix_(read, read)], cross)
    assert checked.holds
    assert checked.held_out.r2 == pytest.approx(best / (weights @ TRUTH.correlation @ weights), abs=0.04)


def test_a_new_figure_has_a_value_under_an_assumed_model():
    weights = slopes(np.eye(12))
    exact = (TRUTH.correlation[0] @ weights) ** 2 / (weights @ TRUTH.correlation @ weights)
    assert TRUTH.value("drift", TRUTH.times[:1]) == pytest.approx(exact, abs=0.02)
