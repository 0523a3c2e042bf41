"""Coverage on real signals, and from pilots of few subjects."""

from argparse import Namespace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import obsval
from benchmarks.advice.peers import draw_pilot
from benchmarks.advice.sources import signal
from benchmarks.advice.table import show

RUNS, SIZES = 40, (12, 20, 30, 60)
CASES = [
    ("Huairou NO2", "mean"),
    ("Changping O3", "above:100"),
    ("glucose", "mean"),
    ("medfly", "mean"),
    ("traffic", "mean"),
    ("wind VAL", "above:10"),
]


def one_case(
    name: str, target: str, values: np.ndarray, subjects: np.ndarray, size: int
) -> dict[str, object]:
    """A pilot has one unit of each of its subjects. The true R² is the mean over the runs, on all other subjects."""
    first = np.unique(subjects, return_index=True)[1]
    values, targets = values[first], obsval.read(values[first]).targets(target)
    ends, actual, covered = [], [], []
    for number in range(RUNS):
        pilot, new = draw_pilot(name, np.arange(len(values)), number, size)
        new = new[:400]
        result = obsval.compare(values[pilot], target=target, protocols="even:3", seed=number)
        found = obsval.predict(result, values[new]).to_frame()
        ends.append((result.protocols[0].held_out.low, result.protocols[0].held_out.high))
        actual.append(1 - np.mean((found["estimate"] - targets[new]) ** 2) / targets[new].var())
        covered.append(np.mean((found["low"] <= targets[new]) & (targets[new] <= found["high"])))
    (low, high), truth = np.array(ends).T, np.mean(actual)
    return {
        "Subjects": size,
        "held-out R²": np.mean((low <= truth) & (truth <= high)),
        "R² below its interval": np.mean(truth < low),
        "single units": np.mean(covered),
    }


def run(options: Namespace) -> None:
    signals = {name: signal(options.data, name) for name, _ in CASES}
    tasks = (
        delayed(one_case)(name, target, *signals[name], size) for size in SIZES for name, target in CASES
    )
    frame = 100 * pd.DataFrame(Parallel(options.jobs)(tasks)).groupby("Subjects").mean()
    show(
        f"Coverage of 95% intervals on {len(CASES)} real signals, in per cent of {RUNS} pilots each", frame, 1
    )
