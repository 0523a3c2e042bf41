"""Each pair of features agrees with a plain calculation, or is refused from the one table."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pilots import model

import obsval

UNITS, TIMES = 30, 12
FIRST, SECOND, THIRD = (model("ou:tau=3", grid=TIMES).simulate(UNITS, seed=seed) for seed in range(3))
SIGNAL = np.exp(4.7 + 0.25 * FIRST)
GAPS = np.random.default_rng(0).random(SIGNAL.shape) < 0.04
GAPS[:, [0, -1]] = False
TABLE = pd.DataFrame(
    {
        "id": np.repeat([f"u{unit:02d}" for unit in range(UNITS)], TIMES),
        "t": np.tile(np.arange(TIMES), UNITS),
        "x": SIGNAL.ravel(),
        "y": (FIRST + SECOND).ravel(),
        "free": (FIRST + THIRD).ravel(),
        "age": np.repeat(SECOND[:, 0], TIMES),
        "person": np.repeat(np.arange(UNITS) // 2, TIMES),
        "lab": np.repeat(SIGNAL.mean(axis=1) + THIRD[:, 0], TIMES),
    }
)
FIGURES = {
    "mean": lambda values: np.nanmean(values, axis=1),
    "above:115": lambda values: np.nanmean(np.where(np.isnan(values), np.nan, values > 115), axis=1),
    "max": lambda values: np.nanmax(values, axis=1),
    "sd": lambda values: np.nanstd(values, axis=1),
}
FEATURES = {
    "share": {"target": "above:115"},
    "peak": {"target": "max"},
    "spread": {"target": "sd"},
    "two targets": {"also": "min"},
    "two signals": {"value": "x,y"},
    "alongside": {"alongside": "free"},
    "covariate": {"covariate": "age"},
    "subjects": {"subject": "person"},
    "outcome": {"outcome": "lab"},
    "gaps": {"gaps": True},
    "coarse grid": {"grid": 6},
    "record": {"grid": 4, "reading": "record"},
    "noise": {"noise": 30},
    "pilot noise": {"pilot_noise": 5},
    "plug-in": {"estimator": "plug-in"},
    "ridge": {"predictor": "ridge"},
    "linear": {"predictor": "linear"},
    "plain": {"predictor": "plain"},
    "jitter": {"jitter": 1},
}
PAIRS = [
    pair for pair in combinations(FEATURES, 2) if not FEATURES[pair[0]].keys() & FEATURES[pair[1]].keys()
]
REFUSED = [
    {"two signals", "record"},
    {"two signals", "pilot noise"},
    {"two signals", "jitter"},
    {"alongside", "record"},
    {"alongside", "pilot noise"},
    {"alongside", "jitter"},
    {"record", "noise"},
    {"record", "pilot noise"},
    {"two targets", "outcome"},
]


@pytest.mark.parametrize("pair", PAIRS, ids=" + ".join)
def test_a_pair_of_features(pair, tmp_path):
    flags = {"unit": "id", "time": "t", "value": "x", "target": "mean", "splits": 1}
    flags |= FEATURES[pair[0]] | FEATURES[pair[1]]
    values = np.where(GAPS, np.nan, SIGNAL) if flags.pop("gaps", False) else SIGNAL
    table, figure = TABLE.assign(x=values.ravel()), FIGURES[flags["target"]]
    names = filter(None, [flags["target"], flags.pop("also", None)])
    flags["target"] = [f"x={name}" if "," in flags["value"] else name for name in names]
    if set(pair) in REFUSED:
        with pytest.raises(obsval.InputError, match="does not apply to") as refusal:
            obsval.compare(table, protocols="even:3", **flags)
        assert refusal.traceback[-1].name == "refuse_combinations"
        return
    result = obsval.compare(table, protocols="at:1..3,5..7,9..11" if "grid" in flags else "at:1,5,9", **flags)
    (scores,) = result.protocols
    truth = TABLE.lab[::TIMES].to_numpy() if "outcome" in flags else figure(values)
    assert result.per_unit().target.to_numpy() == pytest.approx(truth)
    errors = scores.held_out.estimates[0] - truth
    assert scores.held_out.r2 == pytest.approx(1 - np.mean(errors**2) / truth.var())

    if not flags.keys() & {"noise", "alongside", "grid"}:
        assert scores.plain.estimates[0] == pytest.approx(figure(values[:, [1, 5, 9]]))
    elif "record" in pair:
        assert scores.plain.estimates[0] == pytest.approx(figure(values[:, [1, 2, 5, 6, 9, 10]]))

    result.save(tmp_path / "saved.json")
    own, saved = (obsval.predict(one, table).to_frame() for one in (result, tmp_path / "saved.json"))
    pd.testing.assert_frame_equal(own, saved)
    if "noise" not in flags:  # on its own units, the saved estimate does about as well as in the folds
        assert np.mean((saved.estimate - truth) ** 2) < 1.25 * np.mean(errors**2)
