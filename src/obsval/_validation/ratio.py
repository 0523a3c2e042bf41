"""The ratio estimate of a load, which is shown beside the others since it is the one that people know."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from obsval._model import Actions, Floats, row_means
from obsval._model.alongside import bridged, counted, figures_beside, is_affine, own_channel, used_alongside
from obsval._validation.cross_validation import CrossValidation
from obsval._validation.training_fit import PilotData


def ratio_estimates(
    pilot: PilotData, number: int, folds: CrossValidation, starts_of: Callable[[int], Sequence[Actions]]
) -> Floats | None:
    """The target, had the signal always been Σ x_i a_i / Σ a_i over the readings; shape (splits, m).

    None unless the target of this `number` is linear in its signal x, and uses one signal a alongside that is never
    negative. Each split has another of the starts. A unit with no reading is taken for a usual one.
    """
    data = pilot.targets[number]
    target = data.target
    grid = data.signal.grid
    channel = own_channel(target)
    if channel is None or used_alongside(target).sum() != 1 or data.outcome is not None:
        return None
    values = counted(target, data.signal.values)
    by_channel = values.reshape(len(values), -1, grid.size)
    weights = by_channel[:, len(grid.channels.readable) + used_alongside(target).argmax()]
    alongside = values[:, grid.readable_width :]
    if (weights < 0).any() or not is_affine(target, channel, bridged(by_channel[:, channel]), alongside):
        return None
    at_0, at_1 = figures_beside(
        target, channel, np.ones((len(values), 2, grid.size)) * [[0], [1]], alongside
    ).T

    @cache
    def of(actions: Actions) -> Floats:
        observation, readings = data.read(actions)
        is_own = observation.channels[: observation.paid] == channel
        own = readings.values[:, : observation.paid][:, is_own]
        beside = np.where(np.isnan(own), np.nan, row_means(weights, observation.time_rows[is_own]))
        total = np.nansum(beside, axis=1)
        level = np.nansum(own * beside, axis=1) / np.where(total > 0, total, np.nan)
        return np.nan_to_num(at_0 + level * (at_1 - at_0), nan=float(pilot.units.shares @ data.truths))

    estimates = np.empty((folds.folds[-1].split + 1, len(values)))
    for at, fold in enumerate(folds.folds):
        starts = starts_of(at)
        own = data.learned(
            starts[fold.split * len(starts) // len(estimates)], pilot.units.take(fold.training)
        )
        estimates[fold.split, fold.held_out] = of(own)[fold.held_out]
    return estimates
