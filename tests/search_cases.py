"""The paper's 25 design cases, and plain references for the search."""

import itertools

import numpy as np

import obsval
from obsval._studies.space import build_space

PAPER_TARGETS = ("mean", "above:0", "above:1.5", "outside:-1.2:1.2", "logistic:2")


def paper_settings():
    """Each setting's name, model and space."""
    times = (np.arange(128) + 0.5) * 10 / 128
    twelve = {"readings": 4, "candidates": list(np.linspace(0.5, 9.5, 12))}
    mixed = [
        obsval.Action(centre - width / 2, centre + width / 2, noise=1 + 0.2 * centre, cost=1 + 0.15 * width)
        for centre in 0.5 + 1.8 * np.arange(6)
        for width in (0, 1.5, 3.5)
    ]
    for name, kernel, weights, options in [
        ("stationary", "ou:tau=1", None, {"noise": 0.4, **twelve}),
        ("Matérn", "matern:tau=1", None, {"noise": 0.4, **twelve}),
        ("horizon-varying", lambda t: 0.5 + 0.35 * t, None, {"noise": 0.15, **twelve}),
        ("recency", "ou:tau=1", np.exp((times - 10) / 6), {"noise": 0.4, **twelve}),
        ("heterogeneous", "ou:tau=0.7", None, {"noise": 0, "budget": 4, "catalogue": mixed}),
    ]:
        model = obsval.Model.from_kernel(kernel, horizon=10, grid=128, weights=weights)
        yield name, model, build_space(model._timeline, **options)[0]


def plain_value(objective, space, chosen):
    """The value from a dense Q and one call of C for each entry."""
    factor = objective.factor(space.rows[list(chosen)], space.noise[list(chosen)])
    target, index = objective.target, np.arange(len(factor))
    j, k = np.repeat(index, len(index)), np.tile(index, len(index))
    entries = target.covariance(j, k, np.clip(factor @ factor.T, -1, 1).ravel())
    return float((target.weights[j] * target.weights[k]) @ entries) / objective.variance


def every_protocol(space):
    count = len(space.actions)
    sizes = [space.readings] if space.readings else range(1, count + 1)
    sets = (chosen for size in sizes for chosen in itertools.combinations(range(count), size))
    return [chosen for chosen in sets if space.is_feasible(chosen)]
