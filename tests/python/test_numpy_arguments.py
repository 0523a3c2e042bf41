"""NumPy's scalars and arrays count as Python's numbers and lists."""

import numpy as np
import pandas as pd
import pytest
from pilots import model

import obsval

VALUES = model(grid=8, mean=100, sd=10).simulate(30)
QUICK = {"estimator": "plug-in", "splits": 1}
CALLS = {
    "compare": {"target": "mean", "protocols": [1, 3], "tolerance": 0.1, "cutoff": 100, "noise": 0.1}
    | {"jitter": False, "relative": False, **QUICK},
    "design": {
        "target": ["mean", "above:100"],
        "readings": 2,
        "include": 1,
        "min_gap": 2.0,
        "repeats": [1, 2],
    }
    | {"seed": 1, "grid": 4, "leave_out": 3, **QUICK},
    "trial_size": {"target": "mean", "protocols": ["even:2", "even:3"], "effect": 3.1, "power": 0.9},
}


def as_numpy(value):
    return np.array(value, dtype=np.float32 if isinstance(value, float) else None)


@pytest.mark.parametrize("convert", [as_numpy, lambda value: as_numpy(value)[()]], ids=["arrays", "scalars"])
@pytest.mark.parametrize("name", CALLS)
def test_the_result_is_the_same(name, convert):
    function = getattr(obsval, name)
    converted = {keyword: convert(value) for keyword, value in CALLS[name].items()}
    assert function(VALUES, **converted).to_json() == function(VALUES, **CALLS[name]).to_json()


def test_a_frames_own_index_of_columns_names_them():
    frame = pd.DataFrame(VALUES[:, :3], columns=["A", "B", "C"]).reset_index()
    pilot = obsval.read(frame, place_columns=frame.columns[1:])
    assert pilot.targets("mean") == pytest.approx(VALUES[:, :3].mean(axis=1))
