"""Format 1, turned into format 2."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from obsval._data.weights import Weights
from obsval._notation.targets import parse_average
from obsval._protocol.saved.fields import Array, SavedAction, SavedGrid, Strict, digest
from obsval._protocol.saved.format_2 import SavedLaw, SavedPredictor

_TARGETS = ("mean", "above", "below", "between", "outside", "state", "logistic")  # all that there were


class _Format1(Strict):
    """The fields that its migration reads."""

    target: str
    actions: list[SavedAction]
    layout: dict[str, Any]
    grid: SavedGrid
    function: Array | None
    predictor: SavedPredictor

    @model_validator(mode="after")
    def _target_fits(self) -> Self:
        """It has no digest of its target, so only a change of kind shows. One threshold passes for another."""
        if self.function is not None:
            fits = self.target.startswith("function:")
        elif self.target.partition(":")[0].strip().lower() not in _TARGETS:
            fits = False
        else:
            is_share = parse_average(self.target).is_share
            members = [
                one for one in self.predictor.members if isinstance(one, SavedLaw) and one.weights is None
            ]
            levels = [level for one in members for row in one.slopes[:1] for level in row]
            # Ridge regression is not kept within 0 to 1, but its level is the pilot's mean.
            seems_share = self.predictor.is_share or all(-1 <= level <= 2 for level in levels)
            fits = (
                (seems_share or bool(self.layout.get("outcome"))) if is_share else not self.predictor.is_share
            )
        if not fits:
            raise ValueError("its predictor was fitted for another target")
        return self


def from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has one target and no promise. It keeps the sampling among the options, and weights only on the grid."""
    old = _Format1.model_validate(content)
    sampling = {name: old.layout.pop(name, None) for name in ("reach", "samples", "usual_step")}
    grid = old.grid.build()
    weights = None
    if grid.size > 1 and grid.weights.shape == grid.times.shape:
        apart = np.diff(grid.times)
        steps = np.minimum(np.append(apart, apart[-1]), np.append(apart[0], apart))
        halves = (np.append(apart, 0) + np.append(0, apart)) / 2
        # Weights that are just each time's step, or its part of a trapezoid, come from the records themselves.
        if not any(np.allclose(grid.weights, own / own.sum()) for own in (steps, halves)):
            steps = halves if grid.end == grid.times[-1] else steps
            weights = {
                name: list(part)
                for name, part in asdict(Weights.per_time(grid, grid.weights / steps)).items()
            }
    return content | {
        "format": 2,
        "layout": old.layout,
        "sampling": sampling,
        "weights": weights,
        "targets": [
            content | {"fitted_for": digest(old.target, map(dict, old.actions), old.predictor.shares)}
        ],
    }
