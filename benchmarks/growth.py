"""Processor time of validated designs, and how it grows with channels and targets.

    python benchmarks/growth.py GLUCOSE_FOLDER

Run it with another checkout's src on PYTHONPATH for that checkout's times.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import obsval

_TEN_TARGETS = [
    "mean",
    "auc",
    *(f"above:{level}" for level in (-1, 0, 1)),
    "max",
    "min",
    "sd",
    "quantile:0.9",
    "any:above:2",
]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def simulated(times: int, seed: int = 0) -> np.ndarray:
    return obsval.Model.from_kernel("ou:tau=3,trait=0.2", horizon=24, grid=times).simulate(100, seed=seed)


def places(count: int) -> obsval.Pilot:
    index = pd.MultiIndex.from_product([range(100), range(96)], names=["id", "t"])
    columns = {f"p{at}": (simulated(96) + simulated(96, at + 1)).ravel() for at in range(count)}
    return obsval.read(
        pd.DataFrame(columns, index).reset_index(), unit="id", time="t", place_columns=list(columns)
    )


def main() -> None:
    design = partial(obsval.design, readings=4)
    design(simulated(12), target=_TEN_TARGETS[:6], splits=1)  # loads the libraries
    glucose = obsval.read(sys.argv[1], time="hora", value="glucemia", period="day")
    for targets in (["mean"], ["max"], ["between:70:180", "mean", "cv"]):
        print(f"glucose, {', '.join(targets)}: {seconds(partial(design, glucose, target=targets)):.1f} s")
    for target in ("mean", "above:140", "max") if hasattr(obsval, "prepare") else ():
        study = obsval.prepare(glucose, target=target)
        study.compare(protocols="even:4")
        protocol = "at:08:00,12:00,16:00,20:00"
        whole = seconds(partial(obsval.compare, glucose, target=target, protocols=protocol))
        ratio = whole / seconds(partial(study.compare, protocols=protocol))
        print(
            f"one more protocol for {target}: {ratio:.0f} times as fast as compare, which takes {whole:.1f} s"
        )
    values = simulated(96)
    one = seconds(partial(design, values, target="mean"), repeats=2)
    print(
        f"ten places: {seconds(partial(design, places(10), target='mean')) / one:.1f} times one place's time"
    )
    each = sum(seconds(partial(design, values, target=target)) for target in _TEN_TARGETS)
    together = seconds(partial(design, values, target=_TEN_TARGETS))
    print(f"ten targets: {10 * together / each:.1f} times the average target's time")
    print(f"max on 960 times: {seconds(partial(design, simulated(960), target='max')):.1f} s")


if __name__ == "__main__":
    main()
