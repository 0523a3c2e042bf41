"""The search against plain NumPy and scikit-learn, each side timed in the same run.

python benchmarks/search.py [--quick] [--data FOLDER]

A baseline that would run too long is timed on a sample and scaled up, and its row says so. With --quick
that holds for all of them. The row for a real pilot needs the public data folder.
"""

import argparse
import compileall
import itertools
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr, owens_t

import obsval
from obsval._model.objective import Objective
from obsval._model.steps import threshold_covariance
from obsval._options.analysis import ScoreOptions, SpaceOptions
from obsval._search.building import build_space
from obsval._search.expansion import Expansion
from obsval._search.run import search
from obsval._validation.prepared import PreparedPilot

NOISE, PICKS = 0.4, 8
Covariance = Callable[[np.ndarray], np.ndarray]


def model_of(size: int) -> obsval.Model:
    return obsval.Model.from_kernel("ou:tau=1", horizon=10, grid=size)


def model_flags(size: int, target: str) -> str:
    return f"--model ou:tau=1 --horizon 10 --grid {size} --noise {NOISE} --target {target}"


# The command reports its own peak: the one that a parent is told includes the parent's memory.
COMMAND = """
import re, sys
from obsval._cli.main import run
status = run(sys.argv[1:])
if sys.platform == "linux":
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr)
else:
    print("nan", file=sys.stderr)
sys.exit(status)
"""


def command(flags: str, *source: Path, runs: int = 3) -> tuple[float, float, dict]:
    """The seconds of `obsval design` in a new process (the median), its peak MB and its searched protocol."""
    seconds = []
    for _ in range(runs):
        began = time.perf_counter()
        arguments = [sys.executable, "-c", COMMAND, "design", *map(str, source), *flags.split(), "--json"]
        done = subprocess.run(arguments, capture_output=True, text=True, check=False)
        seconds.append(time.perf_counter() - began)
        if done.returncode:
            raise SystemExit(done.stderr)
    searched = next(one for one in json.loads(done.stdout)["protocols"] if one["name"] == "searched")
    return float(np.median(seconds)), float(done.stderr.split()[-1]) / 1024, searched


def timed(work: Callable[[], object]) -> tuple[float, object]:
    began = time.perf_counter()
    outcome = work()
    return time.perf_counter() - began, outcome


def arcsine(r: np.ndarray) -> np.ndarray:
    return np.arcsin(r)  # its constant factor cancels in a value


def above_one(r: np.ndarray) -> np.ndarray:
    return ndtr(1) * ndtr(-1) - 2 * owens_t(1.0, np.sqrt((1 - r) / (1 + r)))


def plain_forward(
    correlation: np.ndarray, weights: np.ndarray, covariance: Covariance, noise: float, sample: int | None
) -> tuple[float, float | None, str]:
    """Score one candidate at a time: the seconds, the value if all were scored, and a note."""
    size, chosen, scored = len(correlation), [], 0
    explained, seconds = np.zeros((size, size)), 0.0
    for _ in range(PICKS):
        left = correlation - explained
        free = [index for index in range(size) if index not in chosen]
        totals, began = {}, time.perf_counter()
        for index in (
            free if sample is None else free[len(free) // (2 * sample) :: len(free) // sample][:sample]
        ):
            v = left[index] / np.sqrt(left[index, index] + noise)
            totals[index] = weights @ covariance(explained + np.outer(v, v)) @ weights
        seconds += (time.perf_counter() - began) * len(free) / len(totals)
        best = max(totals, key=totals.__getitem__)
        explained += np.outer(left[best], left[best]) / (left[best, best] + noise)
        chosen, scored = [*chosen, best], scored + len(totals)
    if sample is not None:
        return seconds, None, f"scaled from {scored} of {sum(range(size - PICKS + 1, size + 1)):,} candidates"
    return seconds, totals[best] / (weights @ covariance(correlation) @ weights), "run whole"


def plain_enumeration(sample: int | None) -> tuple[float, float | None, str]:
    """Value sets of 4 of 64 one by one."""
    correlation, weights, errors = model_of(128).correlation, np.full(128, 1 / 128), NOISE * np.eye(4)
    sets = list(itertools.combinations(range(1, 128, 2), 4))
    some = sets if sample is None else sets[:: len(sets) // sample]
    best, began = 0.0, time.perf_counter()
    for chosen in map(list, some):
        cross = correlation[chosen]
        best = max(
            best, weights @ arcsine(cross.T @ np.linalg.solve(cross[:, chosen] + errors, cross)) @ weights
        )
    seconds = (time.perf_counter() - began) * len(sets) / len(some)
    if sample is not None:
        return seconds, None, f"scaled from {len(some):,} of {len(sets):,} sets"
    return seconds, best / (weights @ arcsine(correlation) @ weights), "run whole"


def row(case: str, ours: float, baseline: tuple[float, float | None, str], value: float) -> list[str]:
    seconds, plain_value, note = baseline
    if plain_value is not None and not math.isclose(value, plain_value, abs_tol=1e-9):
        raise SystemExit(f"{case}: the values differ, {value} and {plain_value}.")
    return [case, f"{ours:.2f} s", f"{seconds:,.1f} s", f"{seconds / ours:,.1f}×", note]


def model_rows(quick: bool) -> Iterable[list[str]]:
    correlation, weights = model_of(1024).correlation, np.full(1024, 1 / 1024)
    for target, covariance, sample in (
        ("above:0", arcsine, 24 if quick else None),
        ("above:1", above_one, 2),
    ):
        ours, _, found = command(f"{model_flags(1024, target)} --readings {PICKS} --search forward")
        baseline = plain_forward(correlation, weights, covariance, NOISE, sample)
        yield row(f"Forward, 8 of 1024, `{target}`, whole command", ours, baseline, found["model_value"])
    ours, _, found = command(
        f"{model_flags(128, 'above:0')} --readings 4 --candidates even:64 --search exact"
    )
    baseline = plain_enumeration(10_000 if quick else None)
    yield row("Exact, 4 of 64, p = 128, `above:0`, whole command", ours, baseline, found["model_value"])


def pilot_row(data: Path) -> list[str]:
    """The search alone, since the command also reads, fits and validates."""
    pilot = obsval.read(data / "glucose", time="hora", value="glucemia", period="day", grid=288)
    objective = PreparedPilot(pilot, [pilot.parse("above:140")], ScoreOptions()).fits[0].method.objective
    space = build_space(pilot.timeline, SpaceOptions(), 0.0, PICKS)[0]
    ours, found = timed(lambda: search(objective, space, method="forward"))
    cuts = objective.target.cuts[:, 0]
    a, b = np.repeat(cuts, len(cuts)), np.tile(cuts, len(cuts))

    def covariance(r: np.ndarray) -> np.ndarray:
        return threshold_covariance(a, b, np.clip(r, -1, 1).ravel()).reshape(r.shape)

    baseline = plain_forward(objective.correlation, objective.target.weights, covariance, 0.0, 12)
    return row("Forward, 8 of 288, glucose days, `above:140`, the search alone", ours, baseline, found.value)


def write_pilot(folder: Path, units: int) -> tuple[Path, np.ndarray]:
    readings, path = model_of(128).simulate(units, noise=0.1), folder / f"{units}.csv"
    pd.DataFrame(readings).round(4).to_csv(path, index_label="unit")
    return path, readings


def selector_rows(folder: Path) -> Iterable[list[str]]:
    from sklearn.feature_selection import SequentialFeatureSelector
    from sklearn.linear_model import Ridge

    path, readings = write_pilot(folder, 200)
    selector = SequentialFeatureSelector(Ridge(), n_features_to_select=PICKS, cv=5)
    # The selector's time does not depend on the target.
    baseline = (
        timed(lambda: selector.fit(readings, (readings > 0).mean(axis=1)))[0],
        None,
        "one fit, with ridge",
    )
    for target in ("mean", "above:0"):
        case = f"Validated design, 200 × 128, 8 readings, `{target}`"
        in_python = min(
            timed(lambda t=target: obsval.design(path, target=t, readings=PICKS))[0] for _ in range(2)
        )
        yield row(f"{case}, in Python", in_python, baseline, 0.0)
        yield row(
            f"{case}, whole command",
            command(f"--target {target} --readings 8", path, runs=1)[0],
            baseline,
            0.0,
        )


def product_share() -> str:
    """The operations in the screening's matrix products, over the whole time of a forward search."""
    model, operations, brackets = model_of(1024), [0.0], Expansion.brackets
    objective: Objective = model.objective("above:0")
    space = build_space(model.timeline, SpaceOptions(), NOISE, PICKS)[0]

    def counting(state: Expansion, posterior, candidates: np.ndarray, terms: int, columns: int) -> np.ndarray:
        width = len(posterior.chosen) + terms * columns
        operations[0] += 2 * len(state.times) * (len(candidates) * width + terms * columns**2)
        return brackets(state, posterior, candidates, terms, columns)

    Expansion.brackets = counting
    search(objective, space, method="forward")
    Expansion.brackets = brackets
    seconds = min(timed(lambda: search(objective, space, method="forward"))[0] for _ in range(3))
    peak = 2 * 1024**3 / min(timed(lambda: model.correlation @ model.correlation)[0] for _ in range(5))
    rate = operations[0] / seconds
    return (
        f"The forward search at p = 1024 takes {seconds:.2f} s and does {rate / 1e9:.1f} GFLOP/s in matrix "
        f"products, {rate / peak:.0%} of this machine's {peak / 1e9:.0f} GFLOP/s. In that time the machine could "
        f"do {seconds * peak / (2 * 1024**3):.0f} products of two 1024 × 1024 matrices."
    )


def scaling_rows(folder: Path) -> Iterable[list[str]]:
    for size in (128, 256, 512, 1024, 2048):
        seconds, peak, _ = command(f"{model_flags(size, 'above:0')} --readings {PICKS}", runs=1)
        yield [f"Model, p = {size}", f"{seconds:.2f} s", f"{peak:.0f} MB"]
    for units in (200, 2000):
        seconds, peak, _ = command(
            f"--target above:0 --readings {PICKS}", write_pilot(folder, units)[0], runs=1
        )
        yield [f"Pilot, {units} units × 128, validated", f"{seconds:.2f} s", f"{peak:.0f} MB"]


def show(header: list[str], rows: Iterable[list[str]]) -> None:
    for line in itertools.chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(line) + " |", flush=True)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--data", type=Path, default=os.environ.get("OBSVAL_DATA"))
    given = parser.parse_args()
    # An installed package has its bytecode, and a checkout may not.
    compileall.compile_dir(Path(obsval.__file__).parent, quiet=2)
    with tempfile.TemporaryDirectory() as name:
        real = map(pilot_row, [given.data] if given.data else [])
        rows = itertools.chain(model_rows(given.quick), real, selector_rows(Path(name)))
        show(["Case", "obsval", "Baseline", "Ratio", "Baseline's timing"], rows)
        print(product_share(), end="\n\n")
        show(
            ["Default search, 8 readings, `above:0`", "Whole command", "Peak memory"],
            scaling_rows(Path(name)),
        )


if __name__ == "__main__":
    main()
