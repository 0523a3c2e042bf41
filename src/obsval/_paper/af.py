"""Atrial-fibrillation burden from a few stretches of a Holter record (Long-Term AF Database)."""

from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import obsval
from obsval._paper import held_out, holter
from obsval._paper.held_out import BLOCK, DIFFERENCE, EVEN, HIGH, LOW
from obsval._paper.settings import RunSettings
from obsval._paper.sources import EPISODES
from obsval._paper.tolerances import Array, exact, over_seeds, rounded
from obsval._paper.units import Binned
from obsval._resampling.parallel import run_all
from obsval._results.reproduction import Experiment, Panel, Row

TARGET = "state:AFIB"
GRID = 96
BUDGETS = [1, 2, 4, 8, 16, 32]
FOLD_SEED = 2
BOOTSTRAPS = (20, 4)  # in a full run, and in a quick one
# Who belongs, the published number of records, and the published R² of block and even by budget.
COHORTS: dict[str, tuple[Callable[[Array], Array], int, dict[int, tuple[str, str]]]] = {
    "all": (np.isfinite, 84, {4: ("0.696", "0.971"), 16: ("0.851", "0.998")}),
    "0 < burden < 1": (lambda x: (x > 0) & (x < 1), 71, {4: ("0.596", "0.958"), 16: ("0.748", "0.998")}),
    "burden 0.05 to 0.95": (
        lambda x: (x >= 0.05) & (x <= 0.95),
        33,
        {4: ("0.180", "0.829"), 16: ("0.430", "0.990")},
    ),
}
_DIFFERENCES = {
    1: ("-0.061", "-0.299", "0.164"),
    4: ("0.274", "0.143", "0.458"),
    16: ("0.148", "0.076", "0.249"),
}
_CHECK_GRIDS = (64, 128, 256)
# How many evenly spread windows, and the hours of each in a record of 24.
_CHECK_WINDOWS = {
    "1 h block": (1, 1.0),
    "6 h block": (1, 6.0),
    "4 × 15 min": (4, 0.25),
    "8 × 15 min": (8, 0.25),
}


def run(settings: RunSettings) -> Experiment:
    table = settings.data / EPISODES
    path = table if table.is_file() else settings.data / "ltafdb"
    read = _reader(path)
    minutes = holter.load(path)
    everyone = holter.binned(minutes, GRID)
    burden = everyone.targets
    cohorts = [everyone.take(belongs(burden)) for belongs, _, _ in COHORTS.values()]
    seeds = held_out.seeds(settings.seed, BOOTSTRAPS[settings.quick])
    draws = [_score(cohort, seeds) for cohort in cohorts]
    pilots = [_pilot(read, cohort.subjects) for cohort in cohorts]
    shown = [4, 16] if settings.quick else BUDGETS
    work = partial(_defaults, settings.seed)
    cells = list(product(pilots, shown))
    defaults = np.reshape(
        run_all(work, cells, jobs=settings.jobs, label="AF: defaults"), (len(pilots), len(shown), -1)
    )
    rows = [
        rounded("hours", "1934", sum(map(len, minutes.values())) / 60),
        rounded("mean burden", "0.531", burden.mean()),
        rounded("median burden", "0.417", np.median(burden)),
    ]
    panels = []
    for name, cohort, scores, own in zip(COHORTS, cohorts, draws, defaults, strict=True):
        rows += _cohort_rows(name, cohort, scores[0], dict(zip(shown, own.tolist(), strict=True)))
        series = {"block": scores[0, :, BLOCK], "even": scores[0, :, EVEN]}
        if shown == BUDGETS:
            series["searched, defaults"] = own[:, -1]
        lists = {method: values.tolist() for method, values in series.items()}
        panels.append(
            Panel(
                f"AF burden; records: {name}", "readings", "held-out R²", [*map(float, BUDGETS)], lists, "x"
            )
        )
    for budget, published in _DIFFERENCES.items():
        names = [f"all, N = {budget}: {one}" for one in held_out.DIFFERENCES]
        cell = draws[0][:, BUDGETS.index(budget)]
        rows += [
            rounded(names[0], published[0], cell[0, DIFFERENCE]),
            over_seeds(names[1], published[1], cell[:, LOW]),
            over_seeds(names[2], published[2], cell[:, HIGH]),
        ]
    values = np.array([_best_linear_values(holter.binned(minutes, grid)) for grid in _CHECK_GRIDS])
    # The author gives a bound, which he rounds up.
    rows.append(
        rounded("grid check: largest move", "0.0073", np.ceil(1e4 * np.ptp(values, axis=0).max()) / 1e4)
    )
    by_windows = dict(zip(_CHECK_WINDOWS, values.T.tolist(), strict=True))
    panels.append(
        Panel("Grid check", "bins", "best-linear value", [*map(float, _CHECK_GRIDS)], by_windows, "x")
    )
    note = f"Read {len(burden)} records from {path.name}. The ends of a range are means over {len(seeds)} bootstraps."
    return Experiment("af", rows, panels, [note, held_out.NOTE])


def _reader(path: Path) -> Callable[..., obsval.Pilot]:
    columns: dict[str, Any] = {"unit": "record", "start": "start_s", "end": "end_s", "value": "rhythm"}
    return partial(obsval.read, path, relative=True, reading="bin", **(columns if path.is_file() else {}))


def _pilot(read: Any, records: Array) -> obsval.Pilot:
    """A record with no subject is left out."""
    return read(
        grid=GRID, units_table=pd.DataFrame({"record": records, "patient": records}), subject="patient"
    )


def _score(cohort: Binned, seeds: list[int]) -> Array:
    """Shape (bootstraps, budgets, 5)."""
    estimated = held_out.template_estimates(cohort, BUDGETS, FOLD_SEED, np.floor)
    return np.array([held_out.compare_templates(cohort, estimated, seed) for seed in seeds])


def _defaults(seed: int, task: tuple[obsval.Pilot, int]) -> list[float]:
    return held_out.with_defaults(task[0], TARGET, task[1], seed)


def _cohort_rows(name: str, cohort: Binned, scores: Array, defaults: dict[int, list[float]]) -> list[Row]:
    _, records, published = COHORTS[name]
    return [exact(f"{name}: records", records, len(cohort.targets))] + [
        rounded(
            f"{name}, N = {budget}: {method}",
            printed[column],
            scores[BUDGETS.index(budget), column],
            defaults=defaults[budget][column],
        )
        for budget, printed in published.items()
        for method, column in (("block", BLOCK), ("even", EVEN))
    ]


def _best_linear_values(units: Binned) -> list[float]:
    """cᵀΣ⁺c / Var Θ on all records. A window takes the part of each bin that it overlaps."""
    bins = units.readings
    burden = units.targets
    edges = np.linspace(0, 1, bins.shape[1] + 1)
    values = []
    for count, hours in _CHECK_WINDOWS.values():
        centres = (np.arange(count)[:, None] + 0.5) / count
        overlap = np.diff(np.clip(edges, centres - hours / 48, centres + hours / 48))
        joint = np.cov(overlap @ bins.T, burden)
        cross = joint[-1, :-1]
        values.append(cross @ np.linalg.pinv(joint[:-1, :-1], rcond=1e-10) @ cross / joint[-1, -1])
    return values
