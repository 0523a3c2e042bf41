"""Find a yes/no covariate whose two sides vary at different times, and so need a covariance each."""

from collections.abc import Iterator

import numpy as np

from obsval._estimation.units import Units, effective_size
from obsval._model import Floats

_FEWEST_UNITS = 15
_FEWEST_GROUPS = 8
_CLEAR = 3.0  # times the difference that chance would give


def subgroups(residuals: Floats, units: Units) -> Iterator[tuple[int, float, float]]:
    """The column, its value, and the share of the estimate that this side's own model should have."""
    binary = [
        column
        for column, values in enumerate(units.covariates.T)
        if len(np.unique(values[~np.isnan(values)])) == 2
    ]
    contrasts = {column: _contrast(np.abs(residuals), units, column) for column in binary}
    column = max(contrasts, key=contrasts.__getitem__, default=None)
    if column is None or contrasts[column] < _CLEAR:
        return
    for value in _values(units, column):
        side = units.covariates[:, column] == value
        if side.sum() >= _FEWEST_UNITS and len(np.unique(units.groups[side])) >= _FEWEST_GROUPS:
            yield column, value, 1 - 1 / contrasts[column]


def _values(units: Units, column: int) -> tuple[float, float]:
    return float(np.nanmin(units.covariates[:, column])), float(np.nanmax(units.covariates[:, column]))


def _contrast(sizes: Floats, units: Units, column: int) -> float:
    """The squared distance between the two sides' profiles of spread, over what chance would give."""
    profiles = []
    chance = 0.0
    for value in _values(units, column):
        side = units.covariates[:, column] == value
        weights = units.weights[side]
        if side.sum() < 3:
            return 0.0
        profiles.append(np.average(sizes[side], axis=0, weights=weights))
        spread = np.average(((sizes[side] - profiles[-1]) ** 2).sum(axis=1), weights=weights)
        chance += float(spread) / (effective_size(weights) - 1)
    return float(np.sum((profiles[0] - profiles[1]) ** 2)) / max(chance, 1e-300)
