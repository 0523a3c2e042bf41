"""Model values from five random times per unit, against the held-out R² that the dense data give."""

from argparse import Namespace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import obsval
from benchmarks.advice.sources import signal
from benchmarks.advice.table import show

UNITS, READINGS, THINNINGS = 600, 5, 3
PROTOCOLS = ["even:1", "even:2", "even:4", "even:8", "block:4"]
DEVELOPED_ON = ["Dongsi O3", "Dongsi PM2.5", "Dongsi NO2", "glucose", "medfly", "traffic"]
KEPT_APART = [
    "Huairou PM10",
    "Changping CO",
    "Changping TEMP",
    "Huairou O3",
    "Changping WSPM",
    "wind VAL",
    "glucose-days",
]


def thinned(values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Where there are fewer units than are wanted, each is thinned several times."""
    chosen = values[random.permutation(max(UNITS, len(values)))[:UNITS] % len(values)]
    return np.where(random.random(chosen.shape).argsort(axis=1) < READINGS, chosen, np.nan)


def one_signal(name: str, values: np.ndarray, share: bool) -> list[dict[str, object]]:
    target = f"above:{np.median(values):g}" if share else "mean"
    dense = obsval.compare(values, target=target, protocols=PROTOCOLS, splits=1)
    rows = []
    for number in range(THINNINGS):
        sparse = thinned(values, np.random.default_rng([number, *name.encode()]))
        found = obsval.compare(sparse, target=target, protocols=PROTOCOLS, min_coverage=0, seed=number)
        for ours, theirs in zip(found.protocols, dense.protocols, strict=True):
            (low, high), truth = ours.model_interval, theirs.held_out.r2
            figures = {
                "error": abs(ours.model_value - truth),
                "covered": low <= truth <= high,
                "width": high - low,
            }
            rows.append({"Signal": name, "target": "share" if share else "mean", **figures})
    return rows


def run(options: Namespace) -> None:
    for title, names in (("Developed on", DEVELOPED_ON), ("Kept apart", KEPT_APART)):
        tasks = [(name, signal(options.data, name)[0], share) for name in names for share in (False, True)]
        rows = pd.DataFrame(
            [
                row
                for part in Parallel(options.jobs)(delayed(one_signal)(*task) for task in tasks)
                for row in part
            ]
        )
        frame = (
            rows.pivot_table(index="Signal", columns="target", sort=False)
            .astype(float)
            .sort_index(axis=1, level=1)
        )
        frame.columns = [f"{figure}, {target}" for figure, target in frame.columns]
        frame.loc["all"] = frame.mean()
        show(
            f"{title}: {READINGS} random times in {UNITS} units, {THINNINGS} times over, {len(PROTOCOLS)} protocols",
            frame,
            3,
        )
