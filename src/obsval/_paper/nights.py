"""The nights of Sleep-EDF Expanded, as arrays from which any subset makes a pilot."""

from contextlib import suppress
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError

import obsval
from obsval._paper.sources import TRIMMED_NIGHTS
from obsval._paper.tolerances import Array
from obsval._paper.units import Binned

STAGES = {"REM": "state:REM,R", "N3": "state:N3", "wake": "state:W"}
TARGET = "state:1"  # of the pilots made here, whose signal is one stage's indicator
GRID = 128
_GRIDDING: dict[str, Any] = {"relative": True, "close_gaps": True, "grid": GRID, "min_coverage": 0}
_EPOCH_HOURS = 30 / 3600


@dataclass(frozen=True)
class Nights:
    """Each field has a row for each night."""

    name: Array
    indicators: Array  # (m, stages, p)
    shares: Array  # (m, stages), over the whole scored record
    hours: Array
    treated: Array
    trimmed: Array

    @property
    def study(self) -> Array:
        return self.name.astype("U2")

    @property
    def subject(self) -> Array:
        return self.name.astype("U5")

    def take(self, chosen: Array) -> "Nights":
        return Nights(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def units(self, stage: str = "REM", by_subject: bool = True) -> Binned:
        index = list(STAGES).index(stage)
        (_, own, sizes) = np.unique(self.subject, return_inverse=True, return_counts=True)
        ones = np.ones(len(self.name))
        design = np.column_stack([ones, self.study == "ST", self.hours, self.treated])
        weights = 1 / sizes[own] if by_subject else ones
        return Binned(
            self.indicators[:, index], self.shares[:, index], design, self.subject, self.study, weights
        )


def load(data: Path) -> Nights:
    """The published hypnograms, and a trimmed copy of any night that they lack."""
    folder = data / "sleep-edf"
    derived = data / TRIMMED_NIGHTS
    treated = _temazepam_nights(folder)
    nights = _nights(partial(obsval.read, folder, **_GRIDDING), treated, trimmed=False)
    if derived.is_file():
        runs = pd.read_csv(derived).query("stage != '?'")
        runs = runs[~runs.record.isin(nights.name)]
        if len(runs):
            runs = runs.assign(
                start=runs.start_epoch * _EPOCH_HOURS, end=(runs.start_epoch + runs.n_epochs) * _EPOCH_HOURS
            )
            read = partial(
                obsval.read, runs, unit="record", start="start", end="end", value="stage", **_GRIDDING
            )
            parts = nights, _nights(read, treated, trimmed=True)
            nights = Nights(
                *(np.concatenate([getattr(part, one.name) for part in parts]) for one in fields(Nights))
            )
    return nights.take(np.argsort(nights.name))


def _nights(read: Any, treated: list[str], trimmed: bool) -> Nights:
    pilot = read()
    hours = read(outcome="duration").targets(STAGES["wake"])
    stages = _middle_epochs(pilot, np.round(hours / _EPOCH_HOURS))
    return Nights(
        np.array(pilot.units),
        np.stack([np.isin(stages, one.removeprefix("state:").split(",")) for one in STAGES.values()], axis=1)
        * 1.0,
        np.stack([pilot.targets(stage) for stage in STAGES.values()], axis=1),
        hours,
        np.isin(pilot.units, treated),
        np.full(len(pilot.units), trimmed),
    )


def _middle_epochs(pilot: obsval.Pilot, epochs: Array) -> Array:
    """Each night's stages, shape (m, p). Edges are round(jn/p), and the epoch read is the floor of two edges' mean."""
    edges = np.round(np.outer(epochs, np.arange(GRID + 1)) / GRID)
    records = pilot.cohort.records
    times = ((edges[:, :-1] + edges[:, 1:]) // 2 + 0.5) / epochs[:, None]
    # Relative times are below 1, so adding the night's number keeps the nights apart.
    found = np.searchsorted(records.unit + records.time, np.arange(len(epochs))[:, None] + times) - 1
    return np.array(pilot.cohort.states)[records.value[found].astype(int)]


def _temazepam_nights(folder: Path) -> list[str]:
    """From a table with a row per night, or from the publisher's workbook with a row per subject."""
    table = folder / "ST-subjects.csv"
    workbook = folder / "ST-subjects.xls"
    with suppress(OSError, ValueError, KeyError, CalamineError):
        if table.is_file():
            nights = pd.read_csv(table)
            return nights["record"][nights["drug"] == "temazepam"].tolist()
        # Subject, age, sex, then the night's number and lights off for placebo, and for temazepam.
        cells = pd.read_excel(workbook, header=None, engine="calamine").reindex(columns=[0, 3, 5])
        numbers = cells.apply(pd.to_numeric, errors="coerce").dropna().astype(int).to_numpy()
        if len(numbers) and (np.sort(numbers[:, 1:]) == [1, 2]).all():
            return [f"ST7{subject:02}{night}" for subject, _, night in numbers]
    raise obsval.InputError(
        f"{folder} has no readable ST-subjects.xls or ST-subjects.csv, which say who took temazepam. "
        "Run obsval fetch sleep-edf."
    )
