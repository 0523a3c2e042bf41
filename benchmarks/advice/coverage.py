"""How often 95% intervals cover, and how often equal protocols are told apart."""

from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import obsval
from benchmarks.advice.processes import processes
from benchmarks.advice.table import show

RUNS, FITS, SIZE, NEW_UNITS = 150, 50, 24, 1000
# Mirror images, and so of equal value under a stationary process.
MIRRORED = ["at:1,4,6.5", "at:3.5,6,9"]


class Case(NamedTuple):
    process: str
    target: str
    units: int
    is_design: bool
    options: dict[str, Any]


CASES = {
    "compare: OU, mean, 30 units": Case("OU", "mean", 30, False, {}),
    "compare: Matérn, above 1, 50 units": Case("Matérn", "above:1", 50, False, {}),
    "compare: two time scales, mean, 120 units": Case("two time scales", "mean", 120, False, {}),
    "compare: trait + OU, ridge, 40 units": Case("trait + OU", "mean", 40, False, {"predictor": "ridge"}),
    "design: three meals, mean, 50 units": Case("three meals", "mean", 50, True, {}),
    "design: periodic, mean, 40 units": Case("periodic, out of step", "mean", 40, True, {}),
}


def analyse(case: Case, readings: np.ndarray, times: np.ndarray, **more: Any) -> obsval.Comparison:
    pilot, options = obsval.read(readings, times=times), {"target": case.target, **case.options, **more}
    if case.is_design:
        return obsval.design(pilot, readings=3, **options)
    return obsval.compare(pilot, protocols=MIRRORED, **options)


def actual_r2(
    case: Case, truth: obsval.Model, new: np.ndarray, targets: np.ndarray, random: np.random.Generator
) -> list[float]:
    """One draw of what the intervals are for: the R² on new units of a fit to a training fold's worth."""
    training = truth.simulate(case.units * 4 // 5, seed=random)
    pilot, scores = obsval.read(training, times=truth.times), []
    protocols = analyse(case, training, truth.times, splits=1).protocols
    for one in (protocols[0], protocols[-1]):
        fitted = obsval.compare(pilot, target=case.target, protocols=[one.actions], splits=1, **case.options)
        estimates = obsval.predict(fitted, new, times=truth.times).to_frame()["estimate"].to_numpy()
        scores.append(1 - np.mean((estimates - targets) ** 2) / targets.var())
    return scores


def one_run(name: str, number: int) -> dict[str, Any]:
    case, random = CASES[name], np.random.default_rng([number, *name.encode()])
    truth = processes(SIZE)[case.process]
    result = analyse(case, truth.simulate(case.units, seed=random), truth.times, seed=number)
    new = truth.simulate(NEW_UNITS, seed=random)
    targets = obsval.read(new).targets(case.target)
    intervals = obsval.predict(result, new, times=truth.times).to_frame()

    first, last = result.protocols[0], result.protocols[-1]
    actual = actual_r2(case, truth, new, targets, random) if number < FITS else [np.nan, np.nan]
    pair = next(d for d in result.differences if {d.a, d.b} == {first.name, last.name})
    return {
        "Case": name,
        "actual": actual,
        "r2": [(one.held_out.low, one.held_out.high) for one in (first, last)],
        "difference": (pair.low, pair.high) if pair.a == first.name else (-pair.high, -pair.low),
        "units": np.mean((intervals["low"] <= targets) & (targets <= intervals["high"])),
        "told apart": np.nan if case.is_design else pair.distinguishable,
    }


def summarise(runs: pd.DataFrame) -> pd.Series:
    expected = np.nanmean(runs["actual"].tolist(), axis=0)
    r2, difference = np.array(runs["r2"].tolist()), np.array(runs["difference"].tolist())
    gap = expected[0] - expected[1]
    shares = {
        "held-out R²": np.mean((r2[..., 0] <= expected) & (expected <= r2[..., 1])),
        "difference": np.mean((difference[:, 0] <= gap) & (gap <= difference[:, 1])),
        "single units": runs["units"].mean(),
        "equals told apart": runs["told apart"].astype(float).mean(),
    }
    return 100 * pd.Series(shares)


def run(options: Namespace) -> None:
    tasks = (delayed(one_run)(name, number) for name in CASES for number in range(RUNS))
    runs = pd.DataFrame(Parallel(options.jobs)(tasks))
    frame = runs.groupby("Case", sort=False).apply(summarise, include_groups=False)
    frame.loc["all"] = frame.mean()
    show(f"Coverage of 95% intervals, and false alarms, in per cent of {RUNS} pilots each", frame, 1)
