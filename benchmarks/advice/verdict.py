"""How often `check` rejects a protocol on new units of the pilot's own process, and on those of a wider one."""

from argparse import Namespace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import obsval
from benchmarks.advice.table import show

_PILOTS = 100
_TRUTH = obsval.Model.from_kernel(
    "matern:tau=3,trait=0.3", horizon=10, grid=8, mean=np.sin(np.arange(8)), sd=0.5
)
# The target, the predictor, whether the signal is skewed, and the units of the pilot and of the check.
_CASES = [
    ("max", "plain", False, 50, 200),
    ("max", "plain", True, 40, 300),
    ("mean", "auto", False, 30, 30),
    ("mean", "auto", True, 30, 300),
    ("above:1.5", "auto", True, 60, 100),
    ("max", "auto", True, 60, 300),
]


def verdicts(
    target: str, predictor: str, is_skewed: bool, pilot: int, new: int, seed: int
) -> dict[str, object]:
    latent = _TRUTH.simulate(pilot + new, seed=seed)
    wider = _TRUTH.simulate(new, noise=0.25, seed=seed + _PILOTS)
    values, wider = (np.exp(one) if is_skewed else one for one in (latent, wider))
    saved = obsval.compare(values[:pilot], target=target, protocols="even:3", predictor=predictor, splits=1)
    return {
        "Case": f"{target}, {predictor}, {'skewed' if is_skewed else 'Gaussian'}, {pilot} and {new} units",
        "same process": not obsval.check(saved, values[pilot:]).holds,
        "twice the variance": not obsval.check(saved, wider).holds,
    }


def run(options: Namespace) -> None:
    rows = Parallel(options.jobs)(
        delayed(verdicts)(*case, seed) for case in _CASES for seed in range(_PILOTS)
    )
    frame = pd.DataFrame(rows).groupby("Case", sort=False).mean()
    frame.loc["all"] = frame.mean()
    show("The share of checks that fail", frame, 3)
