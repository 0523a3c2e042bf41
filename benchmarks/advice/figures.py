"""Peaks, quantiles, spread and events on new units of real signals: the error against peers, and coverage."""

import time
from argparse import Namespace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import obsval
from benchmarks.advice.peers import READINGS, UNITS, draw_pilot, even_times, peers
from benchmarks.advice.sources import signal
from benchmarks.advice.table import show

PILOTS = 4
DEVELOPED_ON = {
    "Dongsi O3": ["max", "max:8", "any:above:160", "sd"],
    "Dongsi PM2.5": ["max", "quantile:0.5", "cv"],
    "Dongsi TEMP": ["min"],
    "Dongsi NO2": ["quantile:0.9", "any:above:100"],
    "Dongsi PM10": ["sd"],
    "glucose": ["cv", "max", "any:above:160"],
    "medfly": ["max", "sd"],
}
KEPT_APART = {
    "traffic": ["max", "quantile:0.9", "sd", "any:above:6500"],
    "wind VAL": ["max", "quantile:0.9", "sd", "any:above:22"],
    "glucose-days": ["max", "quantile:0.1", "cv", "any:above:160"],
    "Huairou O3": ["max:8", "any:above:200"],
    "Changping CO": ["max", "sd"],
}
KINDS = {"max": "peak", "min": "peak", "quantile": "quantile", "sd": "spread", "cv": "spread", "any": "event"}


def one_pilot(
    name: str, values: np.ndarray, subjects: np.ndarray, target: str, number: int
) -> dict[str, object]:
    pilot, new = draw_pilot(name, subjects, number)
    kind, targets = KINDS[target.partition(":")[0]], obsval.read(values).targets(target)
    new = new[~np.isnan(targets[new])][:600]
    result = obsval.design(values[pilot], subject=subjects[pilot], target=target, readings=READINGS)
    ours = obsval.predict(result, values[new]).to_frame()
    estimates = {"obsval": ours["estimate"].to_numpy()} | peers(values, targets, pilot, new, kind == "event")
    # A window of hours means nothing among four readings, so their peak stands for it.
    plain = obsval.read(values[:, even_times(values.shape[1])]).targets(
        "max" if target.startswith("max") else target
    )
    line = np.polyval(np.polyfit(plain[pilot], targets[pilot], int(np.ptp(plain[pilot]) > 0)), plain[new])
    estimates["plain + line"] = line.clip(0, 1) if kind == "event" else line
    squared = {method: np.mean((guess - targets[new]) ** 2) for method, guess in estimates.items()}
    covered = np.mean((ours["low"] <= targets[new]) & (targets[new] <= ours["high"]))
    return {"Signal, target": f"{name}, {target}", "kind": kind, "covered": covered, **squared}


def measure(title: str, cases: dict[str, list[str]], options: Namespace) -> pd.DataFrame:
    signals = {name: signal(options.data, name) for name in cases}
    tasks = [
        (name, *signals[name], target, number)
        for name in cases
        for target in cases[name]
        for number in range(PILOTS)
    ]
    rows = pd.DataFrame(Parallel(options.jobs)(delayed(one_pilot)(*task) for task in tasks))
    means = rows.drop(columns="kind").groupby("Signal, target", sort=False).mean()
    ratio = means["obsval"] / means.drop(columns=["obsval", "covered"]).min(axis=1)
    frame = pd.DataFrame({"error over the best peer's": ratio, "covered": means["covered"]})
    frame.loc["geometric mean"], frame.loc["worst"] = (
        [np.exp(np.log(ratio).mean()), np.nan],
        [ratio.max(), np.nan],
    )
    show(f"{title}: {READINGS} readings, {PILOTS} pilots of {UNITS} units", frame, 2)
    return rows


def run(options: Namespace) -> None:
    rows = pd.concat(
        [measure("Developed on", DEVELOPED_ON, options), measure("Kept apart", KEPT_APART, options)]
    )
    show(
        "Coverage of 95% intervals, in per cent",
        100 * rows.groupby("kind", sort=False)[["covered"]].mean(),
        1,
    )
    values, seconds = signal(options.data, "glucose")[0][:100], {}
    for target in ("mean", "above:140", "max"):  # the first loads the code
        start = time.process_time()
        obsval.design(values, target=target, readings=READINGS, jobs=1)
        seconds[target] = time.process_time() - start
    print(
        f"On 100 × 96, a design for max takes {seconds['max'] / seconds['above:140']:.1f} times one for above.\n"
    )
