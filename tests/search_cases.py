"""The paper's 25 design cases, and plain references for the search."""

import contextlib
import itertools
from dataclasses import replace

import numpy as np

import obsval
from obsval._model.grid import Grid
from obsval._notation.protocols import Timeline
from obsval._notation.times import TimeAxis
from obsval._options.analysis import SpaceOptions
from obsval._search.building import build_space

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
        yield name, model, space_from(model.timeline, **options)[0]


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
    return [chosen for chosen in sets if is_feasible(space, chosen)]


def plain_forward(objective, space):
    """Value every addition from which a feasible protocol can still be reached."""
    protocols, chosen, value = list(map(set, every_protocol(space))), [], plain_value(objective, space, [])
    while options := sorted(set().union(*(one for one in protocols if one >= set(chosen))) - set(chosen)):
        grown = np.array([plain_value(objective, space, [*chosen, option]) for option in options])
        rates = (grown - value) / (space.costs[options] if space.budget else 1)
        best = int((rates >= rates.max() - 1e-9).argmax())
        chosen, value = [*chosen, options[best]], grown[best]
    return chosen


def timeline_of(size, cyclic=False):
    return Timeline(Grid.midpoints(size, 0, size, cyclic=cyclic), TimeAxis())


TARGETS = ["above:0", "above:0.8", "between:-0.5:1", "logistic:3", abs, lambda x: x * (x > 0.3), "mean"]


def random_objective(random, size, linear=True):
    """Any kind of target, with zero weights, constant times, covariates and unequal marginals at times."""
    kernel = random.choice(["ou:tau=3", "matern:tau=4", "periodic:tau=6,period=4", "ou:tau=1,trait=0.4"])
    prior = obsval.Model.from_kernel(str(kernel), horizon=10, grid=size)
    sample = prior.simulate(random.choice([8, 60]), seed=random)
    is_alike = random.random() < 0.3
    model = obsval.Model.from_correlation(
        np.corrcoef(sample.T),
        weights=random.random(size) * (random.random(size) > 0.1),
        mean=0 if is_alike else random.normal(0, 0.6, size),
        sd=1 if is_alike else random.uniform(0.5, 2, size) * (random.random(size) > 0.1),
    )
    target = TARGETS[random.integers(len(TARGETS) - (not linear))]
    objective = model.objective(target)
    if random.random() < 0.3:
        objective = replace(objective, known=objective.correlation[:, [0]] * 0.6, unreachable=0.01)
    return objective.linearised() if linear and random.random() < 0.2 else objective


def random_options(random, size):
    """Options of `build_space` that may or may not be feasible."""
    catalogue = [
        obsval.Action(
            start + 0.5 * (width == 0),
            start + width if width else None,
            noise=random.choice([0, 0.1, 0.7]),
            cost=random.choice([1, 1.3, 2]),
        )
        for start, width in zip(
            random.integers(size - 2, size=11), random.choice([0, 0, 2, 3], 11), strict=True
        )
    ]
    ends = random.integers(size + 1, size=(3, 2))
    counts = random.choice(["1", "2", "1..", "..1", "1..2"], 2)
    optional = {
        "catalogue": catalogue,
        "forbid": "{}..{}".format(*ends[0]),
        "include": float(random.integers(size)) + 0.5,
        "min_gap": int(random.integers(1, 4)),
        "count": [f"{start}..{end}={count}" for (start, end), count in zip(ends[1:], counts, strict=True)],
        "no_overlap": True,
        "one_per_time": True,
    }
    options = {name: value for name, value in optional.items() if random.random() < 0.4}
    limit = (
        {"budget": random.uniform(2, 4.5)} if random.random() < 0.4 else {"readings": random.integers(1, 5)}
    )
    return {"noise": random.choice([0, 0.3]), **limit, **options}


def random_space(random, size):
    while True:
        with contextlib.suppress(obsval.InputError):
            return space_from(timeline_of(size, random.random() < 0.5), **random_options(random, size))[0]


def is_feasible(space, chosen):
    return space.rules.are_met(chosen) or tuple(sorted(chosen)) in space.listed


def space_from(timeline, *, noise, readings=None, budget=None, **options):
    return build_space(timeline, SpaceOptions(**options), noise, readings, budget)
