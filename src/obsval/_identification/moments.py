"""The covariance of a table with a few missing entries, and its bootstrap."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtrit

from obsval._model import Floats, Indices
from obsval._resampling.folds import bootstrap_counts

RESAMPLES = 1000
_ENTRIES_AT_ONCE = 1 << 23
_MOST_STEPS = 200


@dataclass(frozen=True, eq=False)
class EstimatedMoments:
    """An estimate (k, k) and its resamples (RESAMPLES, k, k), from this many independent groups."""

    estimate: Floats
    resamples: Floats
    groups: int

    @property
    def inflation(self) -> float:
        """A bootstrap over few groups is too narrow, by about the ratio of Student's quantile to the normal."""
        groups = self.groups
        return float(stdtrit(groups - 1, 0.975) / ndtri(0.975) * np.sqrt(groups / (groups - 1)))


def estimate_moments(table: Floats, groups: Indices, random: np.random.Generator) -> EstimatedMoments:
    """From a table (m, k) with NaN where missing, resampling the groups 0, 1, … that its rows belong to."""
    units, size = table.shape
    count = int(groups.max()) + 1
    seen = ~np.isnan(table)
    # A column of ones makes the means part of the second moments.
    rows = np.column_stack([np.where(seen, table - np.nanmean(table, axis=0), 0), np.ones(units)])
    patterns, pattern = np.unique(
        np.column_stack([seen, np.ones(units, dtype=bool)]), axis=0, return_inverse=True
    )
    totals = []
    for index in range(len(patterns)):
        members = np.flatnonzero(pattern.ravel() == index)
        present, place = np.unique(groups[members], return_inverse=True)
        products = (rows[members, :, None] * rows[members, None, :]).reshape(len(members), -1)
        totals.append(
            (present, sparse.csr_array((np.ones(len(place)), (place, np.arange(len(place))))) @ products)
        )

    def fitted(counts: Floats, start: Floats) -> Floats:
        sums = [(counts[:, present] @ total).reshape(-1, size + 1, size + 1) for present, total in totals]
        return _maximum_likelihood(sums, patterns, start)

    whole = fitted(np.ones((1, count)), np.diag(np.append(np.nanvar(table, axis=0), 1))[None])
    at_once = max(1, _ENTRIES_AT_ONCE // max(count, len(patterns) * (size + 1) ** 2))
    parts = [whole]
    for first in range(0, RESAMPLES, at_once):
        draws = [bootstrap_counts(count, random) for _ in range(min(at_once, RESAMPLES - first))]
        parts.append(fitted(np.array(draws, dtype=float), whole))
    second = np.concatenate(parts)
    covariances = (second[:, :-1, :-1] - second[:, :-1, -1:] * second[:, -1:, :-1]) * units / (units - 1)
    return EstimatedMoments(covariances[0], covariances[1:], count)


def _maximum_likelihood(sums: list[Floats], patterns: Floats, start: Floats) -> Floats:
    """Second moments by expectation–maximisation, from each pattern's sums of products."""
    units = sum(part[:, -1:, -1:] for part in sums)
    second = np.broadcast_to(start, sums[0].shape)
    for _ in range(1 if patterns.all() else _MOST_STEPS):
        total = np.zeros(second.shape)
        for part, pattern in zip(sums, patterns, strict=True):
            seen = np.flatnonzero(pattern)
            unseen = np.flatnonzero(pattern == 0)
            if not unseen.size:
                total += part
                continue
            known = second[:, seen[:, None], seen]
            cross = second[:, seen[:, None], unseen]
            slopes = np.linalg.solve(known + 1e-10 * np.eye(len(seen)), cross)
            fill = np.tile(np.eye(len(pattern)), (len(part), 1, 1))
            fill[:, seen[:, None], unseen] = slopes
            total += fill.mT @ part @ fill
            left = second[:, unseen[:, None], unseen] - cross.mT @ slopes
            total[:, unseen[:, None], unseen] += part[:, -1:, -1:] * left
        previous = second
        second = total / units
        if np.abs(second - previous).max() < (1e-9 if len(second) == 1 else 1e-4):
            break
    return second
