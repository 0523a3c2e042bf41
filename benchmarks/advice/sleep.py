"""The held-out R² of the REM share on Sleep-EDF."""

from argparse import Namespace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import obsval
from benchmarks.advice.table import show

SEEDS = range(5)
PAPER = {"estimator": "plug-in", "predictor": "ridge", "max_swaps": 3}


def nights(data: Path) -> obsval.Pilot:
    layout = {"relative": True, "close_gaps": True, "grid": 128, "covariate": ["study", "duration"]}
    return obsval.read(data / "sleep-edf", stratify="study", **layout)


def by_counting(pilot: obsval.Pilot, times: slice, folds: np.ndarray) -> float:
    """The R² of the share of REM readings, through a line that is fitted in each study."""
    counted, truth = np.nanmean(pilot.readings("state:REM")[:, times], axis=1), pilot.targets("state:REM")
    _, subjects, nights_each = np.unique(pilot.subjects, return_inverse=True, return_counts=True)
    weights, studies, errors = (
        1 / nights_each[subjects],
        pilot.cohort.covariates["study"],
        np.empty(folds.shape),
    )
    for row, numbers in zip(errors, folds, strict=True):
        for fold, study in product(np.unique(numbers), np.unique(studies)):
            new, known = ((studies == study) & side for side in (numbers == fold, numbers != fold))
            line = np.polyfit(counted[known], truth[known], 1, w=np.sqrt(weights[known]))
            row[new] = np.polyval(line, counted[new]) - truth[new]
    return 1 - np.average((errors**2).mean(axis=0), weights=weights) / np.cov(truth, aweights=weights, ddof=0)


def against_counting(pilot: obsval.Pilot, jobs: int) -> None:
    """Every eighth bin can start at any of eight; even:16 starts at the fifth."""
    starts = [slice(first, None, 8) for first in range(8)]
    result = obsval.compare(
        pilot, target="state:REM", protocols=[pilot.times[one] for one in starts], jobs=jobs
    )
    scores = {
        "obsval": [one.held_out.r2 for one in result.protocols],
        "counting": [by_counting(pilot, one, result.folds) for one in starts],
    }
    frame = pd.DataFrame(scores, index=pd.RangeIndex(1, 9, name="First bin"))
    frame.loc["mean"] = frame.mean()
    show("16 evenly spaced readings: held-out R²", frame.T.rename_axis("First bin"), 3)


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
    against_counting(pilot, options.jobs)
