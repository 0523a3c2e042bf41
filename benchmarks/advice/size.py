"""Whether the size that pilot-size names does resolve the gap."""

from argparse import Namespace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import obsval
from benchmarks.advice.processes import processes
from benchmarks.advice.table import show

SIZE, PILOTS = 24, 30
PAIR = ["even:3", "at:1,2,5"]


def is_resolved(process: str, target: str, gap: float, number: int) -> tuple[int, bool]:
    """Ask a pilot of 50 for the size that resolves the pair's true gap, and then try that size."""
    truth, random = processes(SIZE)[process], np.random.default_rng([number, *process.encode()])
    pilot = obsval.read(truth.simulate(50, seed=random), times=truth.times)
    needed = obsval.pilot_size(pilot, target=target, readings=3, resolution=gap).subjects_needed
    larger = obsval.read(truth.simulate(needed, seed=random), times=truth.times)
    return needed, obsval.compare(larger, target=target, protocols=PAIR).differences[0].distinguishable


def run(options: Namespace) -> None:
    sizes = {}
    for process, target in (("OU", "mean"), ("trait + OU", "above:0"), ("three meals", "mean")):
        truth = processes(SIZE)[process]
        gap = abs(truth.value(target, PAIR[0]) - truth.value(target, PAIR[1]))
        trials = Parallel(options.jobs)(delayed(is_resolved)(process, target, gap, n) for n in range(PILOTS))
        sizes[f"{process}, {target}"] = [gap, *np.mean(trials, axis=0)]
    frame = pd.DataFrame(sizes, index=["true gap", "mean size named", "share resolved at that size"]).T
    show(f"pilot-size, from {PILOTS} pilots of 50 units", frame, 2)
