"""Protocols learned from sleep data, and how far they depend on who was in the sample."""

from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np

import obsval
from obsval._paper import held_out
from obsval._paper.nights import STAGES, TARGET, Nights
from obsval._paper.settings import RunSettings
from obsval._paper.tolerances import Array, over_replications, over_seeds, random
from obsval._resampling.parallel import generator, run_all
from obsval._results.reproduction import Experiment, Panel, Row

STAGE, BUDGET = "REM", 16
SUBSAMPLES = (1000, 10)  # in a full run, as in the paper, and in a quick one
SWEEP_SUBSAMPLES = 40
SWEEP_SIZES = [20, 40, 60]
_TRAINING_SUBJECTS = 80
_FLOORS = (0.5, 1.0, 2.0)
_METHODS = ("target-aware", "searched")  # as `design` names them when its criterion is kernel quadrature
_RIVALS = ("kernel quadrature", "even")
_SUBSAMPLE_STREAM, _SWEEP_STREAM, _BOOTSTRAP_STREAM = 30, 31, 32


def _design(pilot: obsval.Pilot, budget: int, seed: int, **options: Any) -> obsval.Design:
    usual: dict[str, Any] = {**held_out.PAPER, "criterion": "quadrature", "max_swaps": 3}
    return obsval.design(pilot, target=TARGET, readings=budget, seed=seed, **(usual | options))


def scores(pilot: obsval.Pilot, budget: int, seed: int, **options: Any) -> list[float]:
    """The held-out R² of the target-aware search and of kernel quadrature."""
    result = _design(pilot, budget, seed, **options)
    return [held_out.r2(result, name) for name in _METHODS]


def _contrasts(even: Any, target_aware: Any, quadrature: Any) -> Array:
    return np.array([target_aware - quadrature, target_aware - even])


def checks(pool: Nights, settings: RunSettings, seeds: list[int], on_all: Array) -> Experiment:
    """`on_all` holds the R² of even, target-aware and kernel quadrature, shape (seeds, 3)."""
    rows, panel = _subsamples(pool, settings)
    note = f"Subsamples: {SUBSAMPLES[settings.quick]:,}. "
    if settings.quick:
        note += "A quick run leaves out the sweep over selection size, the overlaps and the floor check."
        return Experiment("sleep", rows, [panel], [note])
    sweep_rows, sweep_panel = _sweep(pool, settings, seeds, _contrasts(*on_all.T).T)
    note += (
        "Chosen here, as the paper does not say: an overlap is the mean Jaccard index over the training "
        "folds at N = 16, and the floors are judged by target-aware minus kernel quadrature for REM."
    )
    rows += [*sweep_rows, *_overlaps(pool, settings, seeds)]
    return Experiment("sleep", rows, [panel, sweep_panel], [note])


def _subsamples(pool: Nights, settings: RunSettings) -> tuple[list[Row], Panel]:
    work, count = partial(_on_subsample, pool, settings.seed), SUBSAMPLES[settings.quick]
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


def _on_subsample(pool: Nights, seed: int, index: int) -> Array:
    source = generator(seed, _SUBSAMPLE_STREAM, index)
    pilot, fold_seed = pool.sample(0.8, source).pilot(STAGE), int(source.integers(2**31))
    even = held_out.estimates(pilot, TARGET, [held_out.even(pilot, BUDGET)], fold_seed)
    return _contrasts(held_out.pooled_r2(pilot, TARGET, even)[0], *scores(pilot, BUDGET, fold_seed))


def _folds(pilot: obsval.Pilot, seed: int) -> Array:
    folds = obsval.compare(pilot, target=TARGET, protocols="even:1", seed=seed, **held_out.PAPER).folds
    assert folds is not None
    return folds[0]


def _sweep(pool: Nights, settings: RunSettings, seeds: list[int], on_all: Array) -> tuple[list[Row], Panel]:
    """The subsamples are shared out among the draws of the folds, so that both spreads can be seen."""
    sizes, each = SWEEP_SIZES, SWEEP_SUBSAMPLES // len(seeds)
    tasks = list(product(sizes, seeds, range(each)))
    contrasts = np.reshape(
        run_all(partial(_chosen_on_few, pool), tasks, jobs=settings.jobs, label="Sleep: selection size"),
        (len(sizes), len(seeds), each, len(_RIVALS)),
    )
    rows = []
    for index, (rival, few, all_) in enumerate(
        zip(_RIVALS, ("-0.006", "-0.004"), ("0.044", "-0.044"), strict=True)
    ):
        draws = contrasts[0, :, :, index]
        within, of_means = draws.var(axis=1, ddof=1).mean(), draws.mean(axis=1).var(ddof=1)
        # The paper has one draw of the folds, but averages over all of its subsamples.
        variance = max(of_means - within / each, 0) + within / SWEEP_SUBSAMPLES + of_means / len(seeds)
        name = f"subjects: target-aware − {rival}"
        rows += [
            random(f"chosen on {sizes[0]} {name}", few, draws.mean(), variance, len(seeds), "seeds"),
            over_seeds(f"chosen on {_TRAINING_SUBJECTS} {name}", all_, on_all[:, index]),
        ]
    series = _by_rival(np.vstack([contrasts.mean(axis=(1, 2)), on_all.mean(axis=0)]))
    x = [*map(float, sizes), _TRAINING_SUBJECTS]
    return rows, Panel("REM, N = 16, by selection size", "subjects", "difference in R²", x, series)


def _chosen_on_few(pool: Nights, task: tuple[int, int, int]) -> Array:
    """In each fold, choose the times on some of the training subjects, and fit the predictor on all."""
    size, seed, _ = task
    source, pilot = generator(seed, _SWEEP_STREAM, *task), pool.pilot(STAGE)
    folds, protocols = _folds(pilot, seed), [held_out.even(pilot, BUDGET)]
    for fold in np.unique(folds):
        few = pool.take(folds != fold).sample(size / _TRAINING_SUBJECTS, source)
        result = _design(few.pilot(STAGE), BUDGET, seed)
        protocols += [[action.start for action in result[name].actions] for name in _METHODS]
    estimated = held_out.estimates(pilot, TARGET, protocols, seed)
    # Each night is estimated by the protocols that were chosen without it.
    own = estimated[1:].reshape(-1, len(_METHODS), len(folds))[folds, :, np.arange(len(folds))].T
    return _contrasts(*held_out.pooled_r2(pilot, TARGET, np.vstack([estimated[0], own])))


def _overlaps(pool: Nights, settings: RunSettings, seeds: list[int]) -> list[Row]:
    published = {
        "overlap of the three targets, lowest": "0.06",
        "overlap of the three targets, highest": "0.09",
        "weighting by night: overlap": "0.14",
        "floors: overlap": "0.33",
        "floors: largest move": "0.0074",
    }
    draws = np.array(run_all(partial(_sensitivity, pool), seeds, jobs=settings.jobs, label="Sleep: overlap"))
    return [over_seeds(*figure, column) for figure, column in zip(published.items(), draws.T, strict=True)]


def _sensitivity(pool: Nights, seed: int) -> list[float]:
    pilot = pool.pilot(STAGE)
    folds = _folds(pilot, seed)

    def learn(stage: str = STAGE, **options: Any) -> list[set[obsval.Action]]:
        pilots = (pool.take(folds != fold).pilot(stage) for fold in np.unique(folds))
        return [
            set(_design(one, BUDGET, seed, criterion="target", **options)["searched"].actions)
            for one in pilots
        ]

    by_stage = {stage: learn(stage) for stage in STAGES}
    between = [overlap(*pair) for pair in combinations(by_stage.values(), 2)]
    usual = by_stage[STAGE]
    floors = float(np.mean([overlap(usual, learn(floor=floor)) for floor in _FLOORS if floor != 1]))
    contrasts = [np.diff(scores(pilot, BUDGET, seed, floor=floor)) for floor in _FLOORS]
    return [min(between), max(between), overlap(usual, learn(weighting="unit")), floors, np.ptp(contrasts)]


def overlap(first: list[set[Any]], second: list[set[Any]]) -> float:
    """The mean Jaccard index of pairs of protocols."""
    return float(np.mean([len(a & b) / len(a | b) for a, b in zip(first, second, strict=True)]))
