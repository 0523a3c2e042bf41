"""Whether the size that pilot-size names does resolve the gap."""

from argparse import Namespace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import obsval
from benchmarks.advice.processes import processes
from benchmarks.advice.table import show

SIZE, PILOTS = 24, 60
CASES = (("OU", "mean"), ("trait + OU", "above:0"), ("three meals", "mean"), ("Matérn", "above:0.5"))
GAPS = (0.04, 0.2)


def rival(truth: obsval.Model, target: str, random: np.random.Generator) -> str:
    """Three random times that fall clearly short of even spacing."""
    while True:
        times = np.sort(random.choice(truth.times, 3, replace=False))
        if GAPS[0] < truth.value(target, "even:3") - truth.value(target, times) < GAPS[1]:
            return "at:" + ",".join(map(str, times))


def trial(process: str, target: str, other: str | None, number: int) -> tuple[float, int, bool]:
    """Ask a pilot of 50 for the size that resolves a pair's true gap, and then try that size."""
    truth, random = processes(SIZE)[process], np.random.default_rng([number, *process.encode()])
    pair = ["even:3", other or rival(truth, target, random)]
    gap = abs(truth.value(target, pair[0]) - truth.value(target, pair[1]))
    pilot = obsval.read(truth.simulate(50, seed=random), times=truth.times)
    needed = obsval.pilot_size(pilot, target=target, readings=3, resolution=gap).subjects_needed
    larger = obsval.read(truth.simulate(needed, seed=random), times=truth.times)
    return gap, needed, obsval.compare(larger, target=target, protocols=pair).differences[0].distinguishable


def run(options: Namespace) -> None:
    for other in (None, "at:1,2,5"):
        rows = {}
        for process, target in CASES:
            trials = Parallel(options.jobs)(delayed(trial)(process, target, other, n) for n in range(PILOTS))
            rows[f"{process}, {target}"] = np.mean(trials, axis=0)
        frame = pd.DataFrame(rows, index=["true gap", "mean size named", "share resolved at that size"]).T
        frame.loc["all"] = frame.mean()
        show(f"pilot-size, even:3 against {other or 'random rivals'}: {PILOTS} pilots of 50 units", frame, 2)
