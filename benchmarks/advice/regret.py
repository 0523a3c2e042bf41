"""The true value that a protocol chosen from 50 units loses against the best one."""

from argparse import Namespace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import obsval
from benchmarks.advice.processes import processes
from benchmarks.advice.table import show

UNITS, SIZE, READINGS = 50, 48, 4
PILOTS = {"mean": 12, "above:0.5": 6}


def regrets(name: str, truth: obsval.Model, target: str) -> list[dict[str, object]]:
    best = obsval.design(truth, target=target, readings=READINGS, search="exact")["searched"].model_value
    rows = []
    for number in range(PILOTS[target]):
        pilot = obsval.read(
            truth.simulate(UNITS, seed=np.random.default_rng([number, *name.encode()])), times=truth.times
        )
        ours = obsval.design(pilot, target=target, readings=READINGS)
        # The plug-in's search on all units does not depend on the folds, so one split will do.
        paper = obsval.design(pilot, target=target, readings=READINGS, estimator="plug-in", splits=1)
        chosen = {
            "even": ours.protocols[0],
            "plug-in search": paper["searched"],
            "obsval": ours[ours.recommended],
        }
        losses = {method: best - truth.value(target, one.actions) for method, one in chosen.items()}
        rows.append({"Process": name, "target": target, **losses})
    return rows


def run(options: Namespace) -> None:
    cases = [(name, truth, target) for name, truth in processes(SIZE).items() for target in PILOTS]
    parts = Parallel(options.jobs)(delayed(regrets)(*case) for case in cases)
    rows = pd.DataFrame([row for part in parts for row in part])
    means = rows.groupby(["target", "Process"], sort=False).mean()
    frame = pd.concat({target: means.loc[target] for target in PILOTS}, axis=1)
    frame.loc["over the plug-in's"] = (
        frame.sum() / frame.xs("plug-in search", axis=1, level=1).sum().repeat(3).to_numpy()
    )
    frame.columns = [f"{method}, {target}" for target, method in frame.columns]
    show(
        f"Mean regret: {READINGS} of {SIZE} times from {UNITS} units; pilots per process: {PILOTS}", frame, 3
    )
    print(
        f"Overall, obsval's regret is {rows['obsval'].sum() / rows['plug-in search'].sum():.3f} of the plug-in's."
    )
    print(f"At worst it is {(means['obsval'] - means['even']).max():.4f} below even spacing on average.\n")
