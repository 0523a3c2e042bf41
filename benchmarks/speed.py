"""Processor time of a validated design, beside peers and as the job grows: python -m benchmarks.speed GLUCOSE_FOLDER"""

import resource
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from pysensors.basis import SVD
from pysensors.reconstruction import SSPOR
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import Ridge, RidgeCV, orthogonal_mp
from sklearn.model_selection import RepeatedKFold
from threadpoolctl import threadpool_limits

import obsval
from benchmarks.advice.table import show

READINGS = 4
TEN_TARGETS = [
    "mean",
    "auc",
    "max",
    "min",
    "sd",
    "quantile:0.9",
    "any:above:2",
    *(f"above:{at}" for at in (-1, 0, 1)),
]
design = partial(obsval.design, readings=READINGS, splits=3, jobs=1)


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def simulated(units: int = 100, times: int = 96, seed: int = 0) -> np.ndarray:
    return obsval.Model.from_kernel("ou:tau=3,trait=0.2", horizon=24, grid=times).simulate(units, seed=seed)


def places(count: int) -> obsval.Pilot:
    index = pd.MultiIndex.from_product([range(100), range(96)], names=["id", "t"])
    columns = {f"p{at}": (simulated() + simulated(seed=at + 1)).ravel() for at in range(count)}
    table = pd.DataFrame(columns, index).reset_index()
    return obsval.read(table, unit="id", time="t", place_columns=list(columns))


def by_pursuit(values: np.ndarray, targets: np.ndarray) -> np.ndarray:
    standard = (values - values.mean(axis=0)) / np.linalg.norm(values - values.mean(axis=0), axis=0)
    return np.flatnonzero(orthogonal_mp(standard, targets - targets.mean(), n_nonzero_coefs=READINGS))


def by_pysensors(values: np.ndarray, targets: np.ndarray) -> np.ndarray:
    sensors = SSPOR(SVD(READINGS, random_state=0), n_sensors=READINGS)
    return sensors.fit(values - values.mean(axis=0), quiet=True, seed=0).get_selected_sensors()


def in_sequence(values: np.ndarray, targets: np.ndarray) -> np.ndarray:
    selector = SequentialFeatureSelector(Ridge(), n_features_to_select=READINGS, cv=5)
    return selector.fit(values, targets).get_support(indices=True)


PEERS = {
    "OMP with ridge regression": (by_pursuit, RidgeCV()),
    "pysensors with ridge regression": (by_pysensors, RidgeCV()),
    "OMP with extra trees": (by_pursuit, ExtraTreesRegressor(100, random_state=0)),
    "scikit-learn's sequential selector": (in_sequence, RidgeCV()),
}


def validated(select: Callable, learner: RidgeCV | ExtraTreesRegressor, values: np.ndarray) -> None:
    """Choose and fit on all units and in each of 15 folds, as a design does."""
    targets = values.mean(axis=1)
    everyone = np.arange(len(values))
    for training, held_out in [
        (everyone, everyone),
        *RepeatedKFold(n_repeats=3, random_state=0).split(values),
    ]:
        times = select(values[training], targets[training])
        learner.fit(values[training][:, times], targets[training]).predict(values[held_out][:, times])


def beside_peers() -> None:
    values = simulated()
    times = {
        f"obsval, {one}": seconds(partial(design, values, target=one), 2)
        for one in ("mean", "above:0", "max")
    }
    times |= {name: seconds(partial(validated, *peer, values)) for name, peer in PEERS.items()}
    frame = pd.DataFrame({"Seconds": times})
    show("100 units × 96 times", frame.assign(Ratio=frame["Seconds"] / times["obsval, mean"]), 2)


def growth() -> None:
    sources = {
        "100 units × 96 times": simulated(),
        "1,000 units": simulated(units=1000),
        "960 times": simulated(times=960),
        "10 places": places(10),
    }
    rows = {
        name: {one: seconds(partial(design, source, target=one)) for one in ("mean", "above:0", "max")}
        for name, source in sources.items()
    }
    frame = pd.DataFrame(rows).T
    show("Time over that of the first row", frame / frame.iloc[0], 1)
    each = np.mean([seconds(partial(design, simulated(), target=one)) for one in TEN_TARGETS])
    together = seconds(partial(design, simulated(), target=TEN_TARGETS))
    print(f"Ten targets take {together / each:.1f} times as long as the average one.")
    for count in (1440, 4032):
        taken = seconds(partial(design, simulated(times=count), target="mean"))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024**2
        print(f"The mean on {count:,} times takes {taken:.1f} s, and the process has held {peak:.1f} GB.")


def second_question(folder: str) -> None:
    glucose = obsval.read(folder, time="hora", value="glucemia", period="day")
    protocol = "at:08:00,12:00,16:00,20:00"
    rows = {}
    for target in ("mean", "above:140", "max"):
        study = obsval.prepare(glucose, target=target, jobs=1)
        study.compare(protocols="even:4")
        whole = seconds(partial(obsval.compare, glucose, target=target, protocols=protocol, jobs=1))
        prepared = seconds(partial(study.compare, protocols=protocol))
        rows[target] = {"compare": whole, "prepared": prepared, "times as fast": whole / prepared}
    show("Seconds for one more protocol on the glucose data", pd.DataFrame(rows).T, 2)


if __name__ == "__main__":
    with threadpool_limits(1):
        design(simulated(times=12), target=TEN_TARGETS, splits=1)  # loads the libraries
        beside_peers()
        second_question(sys.argv[1])
        growth()
