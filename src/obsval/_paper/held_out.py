"""The paper's way to score protocols on real data."""

from collections.abc import Callable, Sequence

import numpy as np

import obsval
from obsval._paper import ridge
from obsval._paper.tolerances import Array
from obsval._paper.units import FOLDS, Binned
from obsval._resampling.parallel import generator

NOTE = (
    "Ours has the author's bins, folds and ridge regression, and his even spacing from the first bin to the last. "
    "The defaults column has obsval's own, where even:N is the centres of N equal parts."
)
# The columns of `compare_templates`.
BLOCK, EVEN, DIFFERENCE, LOW, HIGH = range(5)
DIFFERENCES = ("even − block", "even − block, low", "even − block, high")
_RESAMPLES = 2000
_SEED_STREAM = 20
_PAIR_STREAM = 21

Bins = list[int]


def seeds(seed: int, count: int) -> list[int]:
    return generator(seed, _SEED_STREAM).integers(2**31, size=count).tolist()


def block(size: int, budget: int) -> Bins:
    return list(range((size - budget) // 2, (size + budget) // 2))


def even(size: int, budget: int, whole: Callable[[Array], Array] = np.round) -> Bins:
    return whole(np.linspace(0, size - 1, budget)).astype(int).tolist()


def estimates(units: Binned, seed: int, choose: Callable[[Binned], Sequence[Bins]]) -> Array:
    """Held-out estimates, shape (protocols, units), for the protocols chosen on each fold's training units."""
    folds = units.folds(seed)
    parts = []
    for fold in range(FOLDS):
        training = units.take(folds != fold)
        new = units.take(folds == fold)
        parts.append([ridge.predict(training, new, bins, fold) for bins in choose(training)])
    return np.hstack(parts)[:, np.argsort(np.argsort(folds, kind="stable"))]


def pooled_r2(units: Binned, estimated: Array, counts: Array | None = None) -> Array:
    """The R² of each row of estimates; with `counts` (resamples, subjects), of each in each resample."""
    weights = units.weights
    if counts is not None:
        weights = weights * counts[:, np.unique(units.subjects, return_inverse=True)[1]]
    centred = units.targets - units.targets.mean()
    spread = weights @ centred**2 - (weights @ centred) ** 2 / weights.sum(axis=-1)
    return 1 - (estimated - units.targets) ** 2 @ weights.T / spread


def compare_templates(units: Binned, estimated: Array, seed: int) -> Array:
    """From the estimates of blocks, then of as many evens: each pair's R², difference and its 95% range."""
    size = len(set(units.subjects))
    counts = generator(seed, _PAIR_STREAM).multinomial(size, np.full(size, 1 / size), _RESAMPLES)
    blocks, evens = np.split(pooled_r2(units, estimated), 2)
    block_draws, even_draws = np.split(pooled_r2(units, estimated, counts), 2)
    ends = np.percentile(even_draws - block_draws, [2.5, 97.5], axis=1)
    return np.column_stack([blocks, evens, evens - blocks, *ends])


def template_estimates(
    units: Binned, budgets: list[int], seed: int, whole: Callable[[Array], Array] = np.round
) -> Array:
    size = units.readings.shape[1]
    protocols = [*(block(size, one) for one in budgets), *(even(size, one, whole) for one in budgets)]
    return estimates(units, seed, lambda _: protocols)


def with_defaults(pilot: obsval.Pilot, target: str, budget: int, seed: int) -> list[float]:
    """The held-out R² of block, even and the searched protocol, with every option left as it is."""
    result = obsval.design(pilot, target=target, readings=budget, seed=seed)
    scores = (result[name].held_out for name in (f"block:{budget}", f"even:{budget}", "searched"))
    return [one.r2 for one in scores if one is not None]
