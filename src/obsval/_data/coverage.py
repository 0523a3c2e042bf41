"""How much of a target's span each unit was observed for. What lies outside the span does not count."""

import numpy as np

from obsval._data.cohort import Cohort
from obsval._data.gridding import Gridded
from obsval._data.setup import Sampling
from obsval._data.steps import WHOLE
from obsval._model import Floats, Grid, Records, Scope


def filled_share(gridded: Gridded, grid: Grid, units: int, weights: Floats) -> Floats:
    """The share of these weights at which each unit has a reading."""
    is_read = np.bincount(gridded.cell, minlength=units * grid.size).reshape(units, -1).astype(bool)
    return is_read @ weights / (weights.sum() or 1.0)


def relative_lengths(odd: Floats, scope: Scope) -> Floats:
    """Each unit's real time in the scope, over that of a usual period; shape (units,)."""
    starts, ends, signs = odd.transpose(2, 0, 1)
    extra = np.zeros(len(odd))
    for stretch in scope.recorded:
        extra += (signs * (ends.clip(*stretch) - starts.clip(*stretch))).sum(axis=1)
    return 1 + extra / (scope.length or 1.0)


def span_coverage(
    cohort: Cohort, records: Records, gridded: Gridded, sampling: Sampling, scope: Scope, is_new: bool
) -> Floats:
    """Shape (m,). `records` are the cohort's, with the times that they were planned for."""
    units = len(cohort.names)
    grid = scope.grid
    extent = cohort.extent
    if sampling.plan is not None and not cohort.episodes:
        return _of_plan(records, np.array(sampling.plan), scope, units)
    real = np.maximum(relative_lengths(cohort.odd, scope), 1e-9)
    if not grid.rule.weighs_by_time:
        return filled_share(gridded, grid, units, (scope.weights > 0).astype(float)) / real
    if extent is None or extent.is_scattered:
        return cohort.coverage
    part = scope.cut(records)
    expected = scope.length
    if extent.read is not None:
        expected = (
            extent.read.lengths[scope.holds(extent.read.times)].clip(max=records.length.max(initial=0)).sum()
        )
    if expected <= 0:
        return cohort.coverage  # the span lies between two samples
    coverage = part.total(part.length, units) / (expected * real)
    if is_new:
        # A few readings a day cover their own times in full, but not the pilot's.
        filled = filled_share(gridded, grid, units, scope.weights)
        coverage = np.minimum(coverage, filled / (real * max(sampling.filled, 1e-9)))
    is_thin = (
        cohort.is_irregular and extent.schedule is None and np.bincount(records.unit, minlength=units) < WHOLE
    )
    return np.where(is_thin, cohort.coverage, coverage)


def _of_plan(records: Records, plan: Floats, scope: Scope, units: int) -> Floats:
    """The share of the span's planned times that each unit has. Without lines, it must have the first and the last."""
    wanted = plan[scope.holds(plan)]
    if scope.at_start is not None:
        wanted = wanted[wanted > scope.stretches[0][0] + scope.grid.tolerance]
    if len(plan) <= 2 or not wanted.size:
        return np.ones(units) if scope.lines else scope.is_spanned(records, units).astype(float)
    part = scope.cut(records)
    coverage = np.minimum(np.bincount(part.unit, minlength=units) / len(wanted), 1.0)
    for end in wanted[[0, -1]] if scope.lines is None else ():
        coverage *= np.bincount(part.unit[part.planned_time == end], minlength=units) > 0
    return coverage
