"""Splits that keep each independent group whole."""

import numpy as np

from obsval._model import Floats, Indices

FOLDS = 5
MIN_UNITS = 10
_FEWEST_BLOCKS = 10


def shuffled_folds(groups: Indices, strata: Indices, repeats: int, random: np.random.Generator) -> Indices:
    """Each unit's fold, shape (repeats, m): the groups are dealt out in turn, stratum by stratum."""
    count = groups.max() + 1
    stratum = strata[np.unique(groups, return_index=True)[1]]
    folds = np.empty((repeats, count), dtype=int)
    for row in folds:
        row[np.lexsort((random.permutation(count), stratum))] = np.arange(count) % FOLDS
    return folds[:, groups]


def contiguous_folds(blocks: Indices, repeats: int) -> Indices:
    """Each unit's fold, shape (repeats, m): runs of consecutive blocks, cut elsewhere in each repeat."""
    count = blocks.max() + 1
    shifts = np.arange(repeats) * count // (FOLDS * repeats)
    return (blocks + shifts[:, None]) % count * FOLDS // count


def time_blocks(dates: Floats) -> Indices:
    """Number the runs of consecutive dates: about √n runs, long enough to be nearly independent."""
    distinct, rank = np.unique(dates, return_inverse=True)
    count = min(len(distinct), max(_FEWEST_BLOCKS, FOLDS * round(np.sqrt(len(distinct)) / FOLDS)))
    return rank * count // len(distinct)


def bootstrap_counts(groups: int, random: np.random.Generator) -> Indices:
    """How often each group is drawn in one resample."""
    return np.bincount(random.integers(groups, size=groups), minlength=groups)
