"""The AUC of mavoglurant from three early samples, against nested best-subset regression on the same folds."""

from argparse import Namespace
from itertools import combinations

import numpy as np
import pandas as pd

import obsval
from benchmarks.advice.table import show

LAYOUT = {"unit": "ID,OCC", "time": "TIME", "value": "DV", "where": "EVID=0"}
TARGET, LAST, SEEDS = "auc@0..24.2", 4.3, range(3)


def best_subset(readings: np.ndarray, truth: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """In each fold, the three columns with the least squared error. A missed sample takes the training mean."""
    estimates = np.empty(len(truth))
    for fold in np.unique(folds):
        training = folds != fold
        filled = np.where(np.isnan(readings), np.nanmean(readings[training], axis=0), readings)
        fits = []
        for columns in combinations(range(readings.shape[1]), 3):
            design = np.column_stack([np.ones(len(truth)), filled[:, columns]])
            fits.append(design @ np.linalg.lstsq(design[training], truth[training], rcond=None)[0])
        estimates[~training] = min(fits, key=lambda fit: np.sum((fit - truth)[training] ** 2))[~training]
    return estimates


def run(options: Namespace) -> None:
    pilot, rows = obsval.read(options.data / "pk" / "mavoglurant.csv", **LAYOUT), []
    for seed in SEEDS:
        result = obsval.design(
            pilot, target=TARGET, readings=3, allow=f"0..{LAST}", tolerance="15%", seed=seed
        )
        truth = pilot.targets(TARGET)
        readings, truth = pilot.readings()[~np.isnan(truth)][:, pilot.times <= LAST], truth[~np.isnan(truth)]
        theirs = np.array([best_subset(readings, truth, folds) for folds in result.folds])
        for method, estimates in (
            ("obsval", result.recommendation.held_out.estimates),
            ("best subset", theirs),
        ):
            errors = estimates / truth - 1
            rows.append(
                {
                    "Method": method,
                    "within ±15%": np.mean(np.abs(errors) <= 0.15),
                    "relative RMSE": np.sqrt(np.mean(errors**2)),
                }
            )
    show(
        f"The AUC to 24.2 h of {len(truth)} profiles, held out",
        pd.DataFrame(rows).groupby("Method", sort=False).mean(),
        3,
    )
