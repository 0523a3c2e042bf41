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
from benchmarks.advice.sources import whole_units
from benchmarks.advice.table import show

PILOTS = 8
AIR = {
    ("Changping", "PM2.5"): 75,
    ("Changping", "O3"): 100,
    ("Changping", "TEMP"): 25,
    ("Huairou", "PM10"): 150,
    ("Huairou", "NO2"): 40,
    ("Huairou", "CO"): 1000,
    ("Dongsi", "O3"): 100,
}
MAIN_PEERS = ["even + ridge", "even + trees", "OMP + ridge", "OMP + trees"]


def cases(data: Path) -> Iterator[tuple[str, obsval.Pilot, list[str]]]:
    for (station, column), level in AIR.items():
        file = next((data / "air").glob(f"*{station}*.csv"))
        pilot = obsval.read(file, time="year,month,day,hour", value=column, period="day")
        yield f"{station} {column}", pilot, ["mean", f"above:{level}"]
    glucose = obsval.read(data / "glucose", time="hora", value="glucemia", period="day", grid=96)
    yield "glucose", glucose, ["mean", "above:140", "between:80:120"]
    flies = obsval.read(data / "medfly" / "medfly25.csv", unit="ID", time="Days", value="nEggs")
    yield "medfly", flies, ["mean", "above:0", "above:40"]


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
    tasks = []
    for name, pilot, targets in cases(options.data):
        values, subjects = whole_units(pilot)
        tasks += [(name, values, subjects, target, n) for target in targets for n in range(PILOTS)]
    rows = pd.DataFrame(Parallel(options.jobs)(delayed(errors)(*task) for task in tasks))
    means = rows.groupby("Signal, target", sort=False).mean()
    ratios = means.div(means[MAIN_PEERS].min(axis=1), axis=0)
    frame = ratios[["obsval", *MAIN_PEERS]].copy()
    for selector in ("pysensors", "sequential"):
        frame[selector] = ratios.filter(like=selector).min(axis=1)
    frame.loc["geometric mean"], frame.loc["worst"] = np.exp(np.log(frame).mean()), frame.max()
    show(
        f"Squared error over the best peer's: {READINGS} readings, {PILOTS} pilots of {UNITS} units", frame, 2
    )
