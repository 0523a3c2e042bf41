"""The criterion of a name, and exact values of many protocols at once."""

from collections.abc import Sequence

import numpy as np

from obsval._model import AnyObjective, Floats, Objective
from obsval._model.latent import LinearTarget
from obsval._search.criteria import Criterion, Linear, MutualInformation, PosteriorVariance
from obsval._search.posterior import Moments
from obsval._search.screening import Screened
from obsval._search.space import Space


def make_criterion(objective: Objective, space: Space, name: str = "target") -> Criterion:
    moments = Moments(objective, space, space.noise)
    if name == "target":
        if isinstance(objective.target, LinearTarget):
            return Linear(moments, objective.target.loading, objective.variance)
        return Screened(moments)
    # The comparators know the grid's weights, but not the target.
    unread = (0, len(objective.correlation) - len(objective.sd))
    weights = np.pad(np.resize(space.grid.weights, space.grid.width) * (objective.sd > 0), unread)
    match name:
        case "mutual-information":
            return MutualInformation(Moments(objective, space, MutualInformation.usable_noise(moments)))
        case "posterior-variance":
            return PosteriorVariance(moments, weights)
        case "linear":
            return Linear(moments, weights * np.pad(objective.sd, unread))
        case "quadrature":
            return Linear(Moments(objective, space, 0 * space.noise), weights)
    raise ValueError(f"no criterion {name}")


def values(objective: AnyObjective, space: Space, protocols: Sequence[Sequence[int]]) -> Floats:
    """The value of each protocol, given as candidate indices. Their sizes may differ."""
    if not isinstance(objective, Objective):
        return np.array([objective.value(space.rows[list(one)], space.noise[list(one)]) for one in protocols])
    return np.clip(scores(make_criterion(objective, space), protocols), 0, 1)


def scores(criterion: Criterion, protocols: Sequence[Sequence[int]]) -> Floats:
    sizes = np.array([len(chosen) for chosen in protocols])
    result = np.empty(len(protocols))
    for size in set(sizes.tolist()):
        alike = np.flatnonzero(sizes == size)
        result[alike] = criterion.scores(np.array([protocols[at] for at in alike.tolist()], dtype=int))
    return result
