"""Time against grid size, and the coverage of the interval from sparse tables.

python benchmarks/identification.py [time | coverage]
"""

import sys
import time
from dataclasses import dataclass

import numpy as np

import obsval
from obsval import Model

SIZES = (16, 32, 64, 128, 256)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: object) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def timing() -> None:
    """CPU seconds for the whole answer, and in brackets how far the proven bounds lie outside the attained ends."""

    def cell(size: int, assume: str, target: str = "mean") -> str:
        if assume == "decreasing" and size > 128:
            return "not run"
        model = Model.from_kernel("ou:tau=6", horizon=24, grid=size)
        began = time.process_time()
        result = obsval.identify(
            model, target=target, realised="block:4", alternative="even:4", assume=assume
        )
        seconds = f"{time.process_time() - began:.2f} s"
        slack = max(result.low - result.low_bound, result.high_bound - result.high)
        return f"{seconds} ({slack:.4f})" if target == "mean" else seconds

    cell(8, "stationary")  # loads CVXPY
    header("Target, assumption", *(f"p = {size}" for size in SIZES))
    for assume in ("nothing", "stationary", "decreasing", "convex"):
        row(f"mean, {assume}", *(cell(size, assume) for size in SIZES))
    row("above:0, nothing", *(cell(size, "nothing", "above:0") for size in SIZES))


@dataclass(frozen=True)
class Scenario:
    assume: str
    alternative: str
    units: int
    tables: int
    is_messy: bool = False


MODEL = Model.from_kernel("ou:tau=6", horizon=24, grid=12)
READ = [3, 4, 5]
SCENARIOS = (
    Scenario("nothing", "at:7,11", 30, 200),
    Scenario("nothing", "at:7,11", 300, 200),
    Scenario("nothing", "at:7,11", 300, 100, is_messy=True),
    Scenario("convex", "even:3", 50, 30),
    Scenario("convex", "even:3", 500, 30),
    Scenario("convex", "even:3", 500, 30, is_messy=True),
    Scenario("convex", "even:3", 5000, 15),
    Scenario("convex", "even:3", 50_000, 5),
)


def analyse(scenario: Scenario, seed: int) -> obsval.Identification:
    """A messy table has the same covariance, but skewed values, two units per subject and 5% missing."""
    random = np.random.default_rng(seed)
    shape, subjects = (scenario.units, len(MODEL.times)), np.arange(scenario.units)
    shocks = random.standard_normal(shape)
    if scenario.is_messy:
        subjects //= 2
        skewed = (random.gamma(2, size=(2, *shape)) - 2) / np.sqrt(2)
        shocks = (skewed[0] + skewed[1][subjects]) / np.sqrt(2)
    signal = shocks @ np.linalg.cholesky(MODEL.correlation).T
    readings = signal[:, READ]
    if scenario.is_messy:
        readings[random.random(readings.shape) < 0.05] = np.nan
    return obsval.identify(
        readings,
        times=MODEL.times[READ],
        outcome=signal.mean(axis=1),
        subject=subjects,
        horizon=24,
        grid=len(MODEL.times),
        target="mean",
        alternative=scenario.alternative,
        assume=scenario.assume,
        seed=seed,
    )


def coverage() -> None:
    header(
        "Assumption, alternative", "Data", "Units", "Covered", "Contradicted", "Mean interval", "True range"
    )
    for scenario in SCENARIOS:
        question = {"target": "mean", "alternative": scenario.alternative, "assume": scenario.assume}
        exact = obsval.identify(MODEL, realised=MODEL.times[READ].tolist(), **question)
        results = [analyse(scenario, seed) for seed in range(scenario.tables)]
        intervals = np.array([result.interval for result in results if result.interval])
        # Any value in the range could be the true one, so the interval must hold them all.
        covered = np.sum((intervals[:, 0] <= exact.low) & (exact.high <= intervals[:, 1]))
        row(
            f"{scenario.assume}, {scenario.alternative}",
            "messy" if scenario.is_messy else "Gaussian",
            f"{scenario.units:,}",
            f"{covered} of {scenario.tables}",
            sum(result.verdict == "contradicted" for result in results),
            "{:.3f} to {:.3f}".format(*intervals.mean(axis=0)),
            f"{exact.low:.3f} to {exact.high:.3f}",
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("time", "coverage"):
        {"time": timing, "coverage": coverage}[name]()
