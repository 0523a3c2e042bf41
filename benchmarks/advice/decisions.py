"""Decisions on new units of real signals: the Brier score against peers, and how often the decided units are right."""

from argparse import Namespace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import obsval
from benchmarks.advice.peers import READINGS, UNITS, draw_pilot, peers
from benchmarks.advice.sources import signal
from benchmarks.advice.table import show

PILOTS = 4
PROFILED = "skewed, with a profile"


def mean_above_100(times: np.ndarray, values: np.ndarray) -> bool:
    return values.mean() > 100


def peak_above_160(times: np.ndarray, values: np.ndarray) -> bool:
    return values.max() > 160


DEVELOPED_ON = {
    "Dongsi O3": ["max(x) > 160", "mean(x > 100) > 0", "mean(x) > 80"],
    "Dongsi PM2.5": ["mean(x) > 75", "mean(x > 75) > 0.5", "mean(x) > 75 and cv(x) < 0.4"],
    "Dongsi NO2": ["quantile(x, 0.9) > 100"],
    "glucose": ["mean(x) > 100", "mean(70 <= x <= 140) > 0.9", "cv(x) > 0.2"],
    "medfly": ["mean(x) > 30", "max(x) > 80"],
    "wind VAL": ["mean(x) > 12"],
}
KEPT_APART = {
    "traffic": ["mean(x) > 3500", "max(x) > 6500"],
    "wind DUB": ["mean(x) < 9", "sum(x > 15) >= 5"],
    "glucose-days": ["mean(x) >= 105", "mean(x > 140) > 0.05"],
    "Huairou O3": ["max(moving(x, 8)) > 160"],
    "Changping CO": ["mean(x) > 1500", "mean(x) > 1500 or max(x) > 2500"],
    "Huairou PM10": ["mean(x) > 150"],
    PROFILED: ["mean(x) > 40", "max(x) > 150", "mean(x > 60) >= 0.25"],
}
FUNCTIONS = {"Huairou O3": [peak_above_160], "Changping PM10": [mean_above_100]}


def profiled() -> tuple[np.ndarray, np.ndarray]:
    """Lognormal days whose median is twelve times as high at the peak as at the trough."""
    latent = obsval.Model.from_kernel("ou:tau=4,trait=0.3", horizon=24, grid=24).simulate(700)
    return 20 * np.exp(0.7 * latent + 1.25 * np.sin(np.arange(24) * np.pi / 12)), np.arange(700)


def one_pilot(
    name: str, values: np.ndarray, subjects: np.ndarray, target: object, number: int
) -> dict[str, object]:
    pilot, new = draw_pilot(name, subjects, number)
    answers = obsval.read(values).targets(target)
    new = new[:600]
    splits = 1 if callable(target) else None  # a function is slow, and the splits change no probability
    result = obsval.design(
        values[pilot], subject=subjects[pilot], target=target, readings=READINGS, splits=splits
    )
    ours = obsval.predict(result, values[new]).per_unit()
    estimates = {"obsval": ours["estimate"].to_numpy()} | peers(values, answers, pilot, new, is_share=True)
    is_decided = ours["decision"] != "measure more"
    return {
        "Signal, decision": f"{name}, {getattr(target, '__name__', target)}",
        "decided": is_decided.mean(),
        "right": np.mean(is_decided & ((ours["decision"] == "yes") == answers[new])),
        "covered": np.mean((ours["low"] <= answers[new]) & (answers[new] <= ours["high"])),
        **{method: np.mean((guess - answers[new]) ** 2) for method, guess in estimates.items()},
    }


def measure(title: str, cases: dict[str, list], options: Namespace) -> None:
    signals = {name: profiled() if name == PROFILED else signal(options.data, name) for name in cases}
    tasks = [
        (name, *signals[name], target, number)
        for name in cases
        for target in cases[name]
        for number in range(PILOTS)
    ]
    rows = pd.DataFrame(Parallel(options.jobs)(delayed(one_pilot)(*task) for task in tasks))
    means = rows.groupby("Signal, decision", sort=False).mean()
    ratio = means["obsval"] / means.filter(like="+").min(axis=1)
    shares = means[["decided", "right", "covered"]].assign(right=means["right"] / means["decided"])
    frame = pd.concat([ratio.rename("Brier score over the best peer's"), shares], axis=1)
    frame.loc["mean (geometric, of the ratio)"] = [np.exp(np.log(ratio).mean()), *shares.mean()]
    frame.loc["worst"] = [ratio.max(), *shares.min()]
    show(f"{title}: {READINGS} readings, {PILOTS} pilots of {UNITS} units", frame, 3)


def run(options: Namespace) -> None:
    measure("Developed on", DEVELOPED_ON, options)
    measure("Kept apart", KEPT_APART, options)
    measure("Python functions that give only True or False", FUNCTIONS, options)
