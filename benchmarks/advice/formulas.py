"""Slopes, ratios, ranges and excesses on new units of real signals: the error against peers, coverage and speed."""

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
DEVELOPED_ON = ["Dongsi O3", "Dongsi PM2.5", "Dongsi NO2", "glucose", "wind MAL"]
KEPT_APART = ["traffic", "wind VAL", "glucose-days", "Huairou PM10", "Changping CO"]
SHORT_FORMS = {"mean": "mean(x)", "above:140": "mean(x > 140)", "max": "max(x)"}


def formulas(values: np.ndarray) -> dict[str, str]:
    """The same four for every signal. The ratio is of the first quarter to the second half."""
    size = values.shape[1]
    level = f"{np.quantile(values, 0.7):.2g}"
    return {
        "slope": "slope(x)",
        "ratio": f"mean(x @ 0..{size // 4 - 1}) / mean(x @ {size // 2}..{size - 1})",
        "range": "max(x) - min(x)",
        "excess": f"mean((x - {level}) * (x > {level}))",
    }


def one_pilot(
    name: str, values: np.ndarray, subjects: np.ndarray, kind: str, number: int
) -> dict[str, object]:
    pilot, new = draw_pilot(name, subjects, number)
    target = formulas(values)[kind]
    targets = obsval.read(values).targets(target)
    pilot = pilot[~np.isnan(targets[pilot])]
    new = new[~np.isnan(targets[new])][:600]
    result = obsval.design(values[pilot], subject=subjects[pilot], target=target, readings=READINGS, jobs=1)
    ours = obsval.predict(result, values[new]).to_frame()
    estimates = {"obsval": ours["estimate"].to_numpy()} | peers(values, targets, pilot, new, False)
    plain = _plain(values, target)
    line = np.polyfit(plain[pilot], targets[pilot], int(np.ptp(plain[pilot]) > 0))
    estimates["plain + line"] = np.polyval(line, plain[new])
    squared = {method: np.mean((guess - targets[new]) ** 2) for method, guess in estimates.items()}
    covered = np.mean((ours["low"] <= targets[new]) & (targets[new] <= ours["high"]))
    return {"Signal": name, "kind": kind, "covered": covered, **squared}


def _plain(values: np.ndarray, target: str) -> np.ndarray:
    """The formula on even readings, each of which stands for its quarter."""
    size = values.shape[1]
    held = values[:, even_times(size)[np.arange(size) * READINGS // size]]
    plain = obsval.read(held).targets(target)
    return np.where(np.isnan(plain), np.nanmedian(plain), plain)


def measure(title: str, names: list[str], options: Namespace) -> pd.DataFrame:
    signals = {name: signal(options.data, name) for name in names}
    tasks = [
        (name, values, subjects, kind, number)
        for name, (values, subjects) in signals.items()
        for kind in formulas(values)
        for number in range(PILOTS)
    ]
    rows = pd.DataFrame(Parallel(options.jobs)(delayed(one_pilot)(*task) for task in tasks))
    means = rows.drop(columns="covered").groupby(["Signal", "kind"], sort=False).mean()
    ratios = (means["obsval"] / means.drop(columns="obsval").min(axis=1)).unstack(sort=False)
    overall = (
        f"geometric mean {np.exp(np.log(ratios).mean(axis=None)):.2f}, worst {ratios.max(axis=None):.2f}"
    )
    ratios.loc["geometric mean"] = np.exp(np.log(ratios).mean())
    ratios.loc["covered, in per cent"] = 100 * rows.groupby("kind")["covered"].mean()
    show(
        f"{title}: squared error over the best peer's, {PILOTS} pilots of {UNITS} units; {overall}", ratios, 2
    )
    return rows


def speed(options: Namespace) -> None:
    values = signal(options.data, "glucose")[0][:100]

    def seconds(target: str) -> float:
        start = time.process_time()
        obsval.design(values, target=target, readings=READINGS, jobs=1)
        return time.process_time() - start

    start = time.process_time()
    obsval.read(values).targets("mean(x)")
    print(
        f"The first formula of a run takes {time.process_time() - start:.2f} s, with building the grammar.\n"
    )
    best = {
        short: np.min([[seconds(short), seconds(formula)] for _ in range(3)], axis=0)
        for short, formula in SHORT_FORMS.items()
    }
    frame = pd.DataFrame(best, index=["short form", "formula"]).T
    show("Processor seconds for a design on 100 × 96, the best of three", frame, 2)


def run(options: Namespace) -> None:
    speed(options)
    measure("Developed on", DEVELOPED_ON, options)
    measure("Kept apart", KEPT_APART, options)
