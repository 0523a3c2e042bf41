"""The shares of REM, N3 and wake in a night, from a few scored epochs (Sleep-EDF Expanded)."""

from functools import partial
from itertools import product

import numpy as np

from obsval._paper import held_out, learned, nights
from obsval._paper.held_out import BLOCK, DIFFERENCE, EVEN, HIGH, LOW
from obsval._paper.nights import STAGES, TARGET, Nights
from obsval._paper.settings import RunSettings
from obsval._paper.tolerances import Array, exact, near_folds, rounded
from obsval._resampling.parallel import run_all
from obsval._results.reproduction import Experiment, Panel, Row

BUDGETS = [4, 8, 16, 32, 64]
SEEDS = (10, 3)  # in a full run, and in a quick one
METHODS = ("block", "even", "target-aware", "kernel quadrature")
# By stage and budget, in the order of the methods.
_PUBLISHED = {
    ("REM", 4): ("0.648", "0.682", "0.617", "0.565"),
    ("REM", 16): ("0.659", "0.738", "0.694", "0.650"),
    ("REM", 64): ("0.863", "0.881", "0.885", "0.900"),
    ("N3", 16): ("0.605", "0.756"),
    ("wake", 16): ("0.950", "0.969"),
}
_DIFFERENCES = {
    "REM": ("0.079", "-0.010", "0.168"),
    "N3": ("0.151", "0.058", "0.290"),
    "wake": ("0.019", "0.005", "0.040"),
}
# Which nights are analysed, and what has equal weight.
_VARIANTS = ((("SC", "ST"), "subject"), (("SC", "ST"), "unit"), (("SC",), "subject"), (("ST",), "subject"))

Cell = tuple[str, int]


def run(settings: RunSettings) -> Experiment:
    pool = nights.load(settings.data)
    seeds = [learned.FOLD_SEED, *held_out.seeds(settings.seed, SEEDS[settings.quick] - 1)]
    cells = (
        [cell for cell in _PUBLISHED if cell[0] == "REM"] if settings.quick else [*product(STAGES, BUDGETS)]
    )
    in_parallel = partial(run_all, jobs=settings.jobs)
    templates = np.reshape(
        in_parallel(partial(_templates, pool), [*product(_VARIANTS, seeds, STAGES)], label="Sleep"),
        (len(_VARIANTS), len(seeds), len(STAGES), len(BUDGETS), -1),
    )
    searched = in_parallel(partial(_searched, pool), [*product(cells, seeds)], label="Sleep: searches")
    own = in_parallel(partial(_defaults, pool, settings.seed), cells, label="Sleep: defaults")
    # Each cell's R², shape (seeds, methods); a quick run searches in the published cells alone.
    scores = {
        (stage, budget): templates[0, :, row, column][:, [BLOCK, EVEN]]
        for (row, stage), (column, budget) in product(enumerate(STAGES), enumerate(BUDGETS))
    }
    for cell, more in zip(cells, np.reshape(searched, (len(cells), len(seeds), -1)), strict=True):
        scores[cell] = np.hstack([scores[cell], more])
    defaults = dict(zip(cells, own, strict=True))
    rows = [
        exact("nights", 197, len(pool.name)),
        exact("subjects", 100, len(set(pool.subject))),
        rounded("hours", "3818", pool.hours.sum()),
        *_score_rows(scores, defaults),
        *_range_rows(*templates),
    ]
    panels = [_panel(stage, scores, defaults) for stage in STAGES]
    notes = [
        _nights_used(pool),
        f"Tolerances come from {len(seeds)} draws of the folds.",
        held_out.NOTE,
    ]
    checks = learned.checks(pool, settings, seeds, scores[learned.STAGE, learned.BUDGET][:, EVEN:])
    return Experiment("sleep", rows + checks.rows, panels + checks.panels, notes + checks.notes)


def _templates(pool: Nights, task: tuple[tuple[tuple[str, ...], str], int, str]) -> Array:
    (studies, weighting), seed, stage = task
    units = pool.take(np.isin(pool.study, studies)).units(stage, weighting == "subject")
    return held_out.compare_templates(units, held_out.template_estimates(units, BUDGETS, seed), seed)


def _searched(pool: Nights, task: tuple[Cell, int]) -> list[float]:
    (stage, budget), seed = task
    return learned.scores(pool.units(stage), budget, seed)


def _defaults(pool: Nights, seed: int, cell: Cell) -> list[float]:
    return held_out.with_defaults(pool.units(cell[0]).pilot(), TARGET, cell[1], seed)


def _score_rows(scores: dict[Cell, Array], defaults: dict[Cell, list[float]]) -> list[Row]:
    rows = []
    for (stage, budget), published in _PUBLISHED.items():
        own = dict(zip(METHODS, defaults.get((stage, budget), ()), strict=False))
        rows += [
            near_folds(f"{stage}, N = {budget}: {method}", printed, draws, own.get(method))
            for method, printed, draws in zip(METHODS, published, scores[stage, budget].T, strict=False)
        ]
    return rows


def _range_rows(pooled: Array, by_night: Array, *studies: Array) -> list[Row]:
    """Each argument has the shape (seeds, stages, budgets, 5)."""
    rows = [
        near_folds(f"{stage}, N = 16: {name}", printed, draws)
        for index, (stage, published) in enumerate(_DIFFERENCES.items())
        for name, printed, draws in zip(
            held_out.DIFFERENCES, published, pooled[:, index, BUDGETS.index(16), DIFFERENCE:].T, strict=True
        )
    ]
    apart = np.concatenate(studies, axis=1)
    above = apart[..., LOW] > 0
    below = apart[..., HIGH] < 0
    counts = {
        "ranges above 0, of 15": ("9", pooled[..., LOW] > 0),
        "SC and ST apart: ranges above 0, of 30": ("10", above),
        "SC and ST apart: ranges below 0": ("5", below),
        "SC and ST apart: ranges that include 0": ("15", ~above & ~below),
        "weighting by night: signs kept, of 15": (
            "15",
            pooled[..., DIFFERENCE] * by_night[..., DIFFERENCE] > 0,
        ),
    }
    return rows + [near_folds(name, printed, met.sum(axis=(1, 2))) for name, (printed, met) in counts.items()]


def _panel(stage: str, scores: dict[Cell, Array], defaults: dict[Cell, list[float]]) -> Panel:
    means = [scores[stage, budget][0].tolist() for budget in BUDGETS]
    series = {
        method: list(values) for method, values in zip(METHODS, zip(*means, strict=False), strict=False)
    }
    if all((stage, budget) in defaults for budget in BUDGETS):
        series["searched, defaults"] = [defaults[stage, budget][-1] for budget in BUDGETS]
    return Panel(f"Share of {stage}", "readings", "held-out R²", [*map(float, BUDGETS)], series, "x")


def _nights_used(pool: Nights) -> str:
    whole = pool.study[~pool.trimmed]
    trimmed = pool.name[pool.trimmed]
    used = f"Nights used: {np.sum(whole == 'SC')} SC and {np.sum(whole == 'ST')} ST as published"
    if len(trimmed):
        used += f", and {len(trimmed)} in a form with less wake at the ends ({', '.join(trimmed)})"
    return used + (
        "." if len(whole) == 197 else ". The paper has all 197 as published, so expect some difference."
    )
