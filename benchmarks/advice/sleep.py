"""The held-out R² of the REM share on Sleep-EDF."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

import obsval
from benchmarks.advice.table import show

SEEDS = range(5)
PAPER = {"estimator": "plug-in", "predictor": "ridge", "max_swaps": 3}


def nights(data: Path) -> obsval.Pilot:
    layout = {"relative": True, "close_gaps": True, "grid": 128, "covariate": ["study", "duration"]}
    return obsval.read(data / "sleep-edf", stratify="study", **layout)


def run(options: Namespace) -> None:
    pilot = nights(options.data)
    rows = []
    for readings in (16, 64):
        for seed in SEEDS:
            study = {"target": "state:REM", "readings": readings, "seed": seed, "jobs": options.jobs}
            ours, paper = obsval.design(pilot, **study), obsval.design(pilot, **study, **PAPER)
            rows.append((readings, ours.recommendation.held_out.r2, paper["searched"].held_out.r2))
    scores = pd.DataFrame(rows, columns=["Readings", "obsval", "paper"]).groupby("Readings")
    frame = scores["obsval"].agg(["mean", "min", "max"]).add_prefix("obsval, ")
    frame["the paper's method, mean"] = scores["paper"].mean()
    show(f"REM share, {len(pilot.units)} nights: held-out R² over {len(SEEDS)} seeds", frame, 3)
