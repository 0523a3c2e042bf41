"""The paper's way to score protocols on real data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import obsval
from obsval._paper.tolerances import Array, over_seeds
from obsval._resampling.parallel import generator
from obsval._results.reproduction import Row

PAPER: dict[str, Any] = {"estimator": "plug-in", "predictor": "ridge", "splits": 1}
EVEN_NOTE = (
    "The paper's even runs from the first bin to the last, as its AF result for one reading shows. "
    "The defaults column has obsval's even:N, the centres of N equal parts."
)
# The columns of `compare_templates`.
BLOCK, EVEN, DIFFERENCE, LOW, HIGH = range(5)
_RESAMPLES = 2000
_FOLD_STREAM, _PAIR_STREAM = 20, 21


def fold_seeds(seed: int, count: int) -> list[int]:
    return generator(seed, _FOLD_STREAM).integers(2**31, size=count).tolist()


def even(pilot: obsval.Pilot, budget: int) -> list[float]:
    return pilot.times[np.linspace(0, len(pilot.times) - 1, budget).round().astype(int)].tolist()


def r2(result: obsval.Comparison, name: str) -> float:
    scores = result[name].held_out
    assert scores is not None
    return scores.r2


def estimates(pilot: obsval.Pilot, target: str, protocols: Sequence[Any], seed: int, **options: Any) -> Array:
    """Each protocol's held-out estimates, shape (protocols, units)."""
    # `compare` lists a protocol once, however often it is given.
    keys = [protocol if isinstance(protocol, str) else tuple(protocol) for protocol in protocols]
    distinct = list(dict.fromkeys(keys))
    result = obsval.compare(pilot, target=target, protocols=distinct, seed=seed, **PAPER, **options)
    rows = [one.held_out.estimates[0] for one in result.protocols if one.held_out is not None]
    by_key = dict(zip(distinct, rows, strict=True))
    return np.array([by_key[key] for key in keys])


def pooled_r2(
    pilot: obsval.Pilot,
    target: str,
    estimated: Array,
    counts: Array | None = None,
    weighting: str = "subject",
) -> Array:
    """The R² of each row of estimates; with `counts` (resamples, subjects), of each in each resample."""
    _, subjects, sizes = np.unique(pilot.subjects, return_inverse=True, return_counts=True)
    weights = (np.ones(len(sizes)) if counts is None else counts)[..., subjects]
    if weighting == "subject":
        weights = weights / sizes[subjects]
    targets = pilot.targets(target)
    centred = targets - targets.mean()
    spread = weights @ centred**2 - (weights @ centred) ** 2 / weights.sum(axis=-1)
    return 1 - (estimated - targets) ** 2 @ weights.T / spread


def compare_templates(
    pilot: obsval.Pilot, target: str, budgets: list[int], seed: int, weighting: str = "subject"
) -> Array:
    """For each budget: the R² of block and of even, their difference, and its 95% range over subjects."""
    protocols = [*(f"block:{budget}" for budget in budgets), *(even(pilot, budget) for budget in budgets)]
    estimated = estimates(pilot, target, protocols, seed, weighting=weighting)
    size = len(set(pilot.subjects))
    counts = generator(seed, _PAIR_STREAM).multinomial(size, np.full(size, 1 / size), _RESAMPLES)
    blocks, evens = np.split(pooled_r2(pilot, target, estimated, None, weighting), 2)
    block_draws, even_draws = np.split(pooled_r2(pilot, target, estimated, counts, weighting), 2)
    ends = np.percentile(even_draws - block_draws, [2.5, 97.5], axis=1)
    return np.column_stack([blocks, evens, evens - blocks, *ends])


def difference_rows(cell: str, published: tuple[str, str, str], draws: Array) -> list[Row]:
    """Even minus block and the ends of its range, from draws of shape (seeds, 5)."""
    names = (f"{cell}: even − block{end}" for end in ("", ", low", ", high"))
    return [over_seeds(*row) for row in zip(names, published, draws[:, DIFFERENCE:].T, strict=True)]


def with_defaults(pilot: obsval.Pilot, target: str, budget: int, seed: int) -> list[float]:
    """The held-out R² of block, even and the searched protocol, with every option left as it is."""
    result = obsval.design(pilot, target=target, readings=budget, seed=seed)
    return [r2(result, name) for name in (f"block:{budget}", f"even:{budget}", "searched")]
