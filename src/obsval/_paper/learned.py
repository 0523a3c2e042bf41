"""Protocols learned from sleep data, and how far they depend on who was in the sample."""

from collections.abc import Callable
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np

from obsval._paper import held_out
from obsval._paper.choosing import TrainingMoments, learned_protocols
from obsval._paper.held_out import Bins
from obsval._paper.nights import GRID, STAGES, Nights
from obsval._paper.settings import RunSettings
from obsval._paper.tolerances import Array, near_folds, over_replications
from obsval._paper.units import FOLDS, Binned
from obsval._resampling.parallel import generator, run_all
from obsval._results.reproduction import Experiment, Panel, Row

STAGE = "REM"
BUDGET = 16
FOLD_SEED = 20260802
_SUBSAMPLE_SEED = 104729
SUBSAMPLES = (1000, 10)  # in a full run, as in the paper, and in a quick one
SWEEP_SUBSAMPLES = 40
SWEEP_SIZES = [20, 40, 60]
_TRAINING_SUBJECTS = 80
_FLOORS = (0.5, 1.0, 2.0)
_RIVALS = ("kernel quadrature", "even")
_SWEEP_STREAM = 31
_BOOTSTRAP_STREAM = 32


def scores(units: Binned, budget: int, seed: int) -> list[float]:
    """The held-out R² of the target-aware search and of kernel quadrature."""
    return held_out.pooled_r2(
        units, held_out.estimates(units, seed, partial(learned_protocols, budget=budget))
    ).tolist()


def _contrasts(even: Any, target_aware: Any, quadrature: Any) -> Array:
    return np.array([target_aware - quadrature, target_aware - even])


def checks(pool: Nights, settings: RunSettings, seeds: list[int], on_all: Array) -> Experiment:
    """`on_all` holds the R² of even, target-aware and kernel quadrature, shape (seeds, 3)."""
    rows, panel = _subsamples(pool, settings)
    note = f"Subsamples: {SUBSAMPLES[settings.quick]:,}. "
    if settings.quick:
        note += "A quick run leaves out the sweep over selection size, the overlaps and the floor check."
        return Experiment("sleep", rows, [panel], [note])
    sweep_rows, sweep_panel = _sweep(pool.units(STAGE), settings, _contrasts(*on_all.T).T)
    rows += [*sweep_rows, *_overlaps(pool, settings, seeds)]
    return Experiment("sleep", rows, [panel, sweep_panel], [note])


def _subsamples(pool: Nights, settings: RunSettings) -> tuple[list[Row], Panel]:
    work = partial(_on_subsample, pool.units(STAGE))
    count = SUBSAMPLES[settings.quick]
    contrasts = np.array(run_all(work, range(count), jobs=settings.jobs, label="Sleep: subsamples"))
    published = {
        "median": (50, "-0.014", "-0.012"),
        "low": (2.5, "-0.102", "-0.126"),
        "high": (97.5, "0.078", "0.097"),
    }
    source = generator(settings.seed, _BOOTSTRAP_STREAM)
    rows = [
        over_replications(
            f"subsamples: target-aware − {rival}, {name}",
            printed[index],
            partial(np.percentile, q=level),
            contrasts[:, index],
            SUBSAMPLES[0],
            source,
        )
        for index, rival in enumerate(_RIVALS)
        for name, (level, *printed) in published.items()
        if name == "median" or not settings.quick  # a few subsamples say nothing of the tails
    ]
    levels = [2.5, 10.0, 25.0, 50.0, 75.0, 90.0, 97.5]
    series = _by_rival(np.percentile(contrasts, levels, axis=0))
    return rows, Panel("REM, N = 16, on 80% subsamples", "percentile", "difference in R²", levels, series)


def _by_rival(contrasts: Array) -> dict[str, list[float]]:
    return {f"target-aware − {rival}": row.tolist() for rival, row in zip(_RIVALS, contrasts.T, strict=True)}


def _against_rivals(
    units: Binned, seed: int, few: Callable[[Binned], Binned] = lambda training: training
) -> Array:
    """In each fold, choose the bins on `few` of the training subjects, and fit the predictor on all."""
    even = held_out.even(GRID, BUDGET)
    estimated = held_out.estimates(
        units, seed, lambda training: [even, *learned_protocols(few(training), BUDGET)]
    )
    return _contrasts(*held_out.pooled_r2(units, estimated))


def _on_subsample(units: Binned, index: int) -> Array:
    return _against_rivals(
        units.sample(0.8, np.random.default_rng(_SUBSAMPLE_SEED * index)), FOLD_SEED + index
    )


def _sweep(units: Binned, settings: RunSettings, on_all: Array) -> tuple[list[Row], Panel]:
    work = partial(_chosen_on_few, units, settings.seed)
    tasks = list(product(SWEEP_SIZES, range(SWEEP_SUBSAMPLES)))
    contrasts = np.reshape(
        run_all(work, tasks, jobs=settings.jobs, label="Sleep: selection size"),
        (len(SWEEP_SIZES), SWEEP_SUBSAMPLES, len(_RIVALS)),
    )
    rows = []
    source = generator(settings.seed, _BOOTSTRAP_STREAM)
    for index, (rival, few, all_) in enumerate(
        zip(_RIVALS, ("-0.006", "-0.004"), ("0.044", "-0.044"), strict=True)
    ):
        name = f"subjects: target-aware − {rival}"
        draws = contrasts[0, :, index]
        rows += [
            over_replications(
                f"chosen on {SWEEP_SIZES[0]} {name}", few, np.mean, draws, SWEEP_SUBSAMPLES, source
            ),
            near_folds(f"chosen on {_TRAINING_SUBJECTS} {name}", all_, on_all[:, index]),
        ]
    series = _by_rival(np.vstack([contrasts.mean(axis=1), on_all[0]]))
    x = [*map(float, SWEEP_SIZES), _TRAINING_SUBJECTS]
    return rows, Panel("REM, N = 16, by selection size", "subjects", "difference in R²", x, series)


def _chosen_on_few(units: Binned, seed: int, task: tuple[int, int]) -> Array:
    source = generator(seed, _SWEEP_STREAM, *task)
    return _against_rivals(
        units, FOLD_SEED, lambda training: training.sample(task[0] / _TRAINING_SUBJECTS, source)
    )


def _overlaps(pool: Nights, settings: RunSettings, seeds: list[int]) -> list[Row]:
    published = {
        "overlap of the three targets, lowest": "0.06",
        "overlap of the three targets, highest": "0.09",
        "weighting by night: overlap": "0.14",
        "floors: overlap": "0.33",
        "floors: largest move": "0.0074",
    }
    draws = np.array(run_all(partial(_sensitivity, pool), seeds, jobs=settings.jobs, label="Sleep: overlap"))
    return [near_folds(*figure, column) for figure, column in zip(published.items(), draws.T, strict=True)]


def _sensitivity(pool: Nights, seed: int) -> list[float]:
    folds = pool.units().folds(seed)

    def fit(floor: float = 1.0, by_subject: bool = True) -> list[TrainingMoments]:
        """For each stage, and within it each fold."""
        stages = (pool.units(stage, by_subject) for stage in STAGES)
        return [
            TrainingMoments.of(units.take(folds != fold), floor) for units in stages for fold in range(FOLDS)
        ]

    def forward(fits: list[TrainingMoments]) -> list[Bins]:
        return [one.best(BUDGET, swaps=0) for one in fits]

    fits = {floor: fit(floor) for floor in _FLOORS}
    usual = forward(fits[1])
    swapped = [one.best(BUDGET) for one in fits[1]]
    by_stage = [swapped[first : first + FOLDS] for first in range(0, len(swapped), FOLDS)]
    between = [overlaps(*pair).mean() for pair in combinations(by_stage, 2)]
    by_night = overlaps(usual, forward(fit(by_subject=False))).min()
    floors = min(overlaps(usual, forward(fits[floor])).min() for floor in _FLOORS if floor != 1)
    even = held_out.even(GRID, BUDGET)
    block = held_out.block(GRID, BUDGET)
    leads = [[one.value(even) - one.value(block) for one in some] for some in fits.values()]
    moves = np.ptp(np.reshape(leads, (len(_FLOORS), len(STAGES), FOLDS)).mean(axis=2), axis=0)
    return [min(between), max(between), by_night, floors, moves.max()]


def overlaps(first: list[Bins], second: list[Bins]) -> Array:
    """The Jaccard index of each pair of protocols."""
    return np.array([len({*a} & {*b}) / len({*a, *b}) for a, b in zip(first, second, strict=True)])
