"""Squared error on new units of real signals, against general-purpose peers."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from pysensors.basis import SVD
from pysensors.reconstruction import SSPOR
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import Ridge

import obsval
from benchmarks.advice.peers import READINGS, UNITS, draw_pilot, peers, simple_selections
from benchmarks.advice.sources import signal
from benchmarks.advice.table import show

PILOTS = 8
DEVELOPED_ON = {
    "Changping PM2.5": ["above:75"],
    "Changping O3": ["above:100"],
    "Changping TEMP": ["above:25"],
    "Huairou PM10": ["above:150"],
    "Huairou NO2": ["above:40"],
    "Huairou CO": ["above:1000"],
    "Dongsi O3": ["above:100"],
    "glucose": ["above:140", "between:80:120"],
    "medfly": ["above:0", "above:40"],
    "wind VAL": ["above:15"],
    "wind MAL": ["above:20"],
    "wind KIL": ["above:10"],
}
KEPT_APART = {
    "traffic": ["above:5000"],
    "wind DUB": ["above:15"],
    "wind ROS": ["above:15"],
    "wind BIR": ["above:10"],
    "glucose-days": ["above:120"],
    "Huairou SO2": ["above:20"],
    "Changping WSPM": ["above:3"],
}
MAIN_PEERS = ["even + ridge", "even + trees", "OMP + ridge", "OMP + trees"]


def cases(data: Path, kept_apart: bool = False) -> Iterator[tuple[str, np.ndarray, np.ndarray, list[str]]]:
    for name, shares in (KEPT_APART if kept_apart else DEVELOPED_ON).items():
        yield name, *signal(data, name), ["mean", *shares]


def selections(standard: np.ndarray, centred: np.ndarray, targets: np.ndarray) -> dict[str, np.ndarray]:
    sequential = SequentialFeatureSelector(Ridge(), n_features_to_select=READINGS, cv=5)
    sensors = SSPOR(SVD(READINGS, random_state=0), n_sensors=READINGS).fit(centred, quiet=True, seed=0)
    return {
        **simple_selections(standard, centred, targets),
        "pysensors": sensors.get_selected_sensors(),
        "sequential": sequential.fit(standard, targets).get_support(indices=True),
    }


def errors(
    name: str, values: np.ndarray, subjects: np.ndarray, target: str, number: int
) -> dict[str, object]:
    pilot, new = draw_pilot(name, subjects, number)
    targets = obsval.read(values).targets(target)
    result = obsval.design(values[pilot], subject=subjects[pilot], target=target, readings=READINGS)
    estimates = {"obsval": obsval.predict(result, values[new]).to_frame()["estimate"].to_numpy()}
    estimates |= peers(values, targets, pilot, new, target != "mean", selections)
    squared = {method: np.mean((guess - targets[new]) ** 2) for method, guess in estimates.items()}
    return {"Signal, target": f"{name}, {target}", **squared}


def run(options: Namespace) -> None:
    for kept_apart in (False, True):
        _run(options, kept_apart)


def _run(options: Namespace, kept_apart: bool) -> None:
    tasks = []
    for name, values, subjects, targets in cases(options.data, kept_apart):
        tasks += [(name, values, subjects, target, n) for target in targets for n in range(PILOTS)]
    rows = pd.DataFrame(Parallel(options.jobs)(delayed(errors)(*task) for task in tasks))
    means = rows.groupby("Signal, target", sort=False).mean()
    ratios = means.div(means[MAIN_PEERS].min(axis=1), axis=0)
    frame = ratios[["obsval", *MAIN_PEERS]].copy()
    for selector in ("pysensors", "sequential"):
        frame[selector] = ratios.filter(like=selector).min(axis=1)
    frame.loc["geometric mean"], frame.loc["worst"] = np.exp(np.log(frame).mean()), frame.max()
    which = "kept apart" if kept_apart else "developed on"
    show(f"Squared error over the best peer's, signals {which}: {PILOTS} pilots of {UNITS} units", frame, 2)
