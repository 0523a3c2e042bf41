"""Random identification problems, and plain references for them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import null_space, toeplitz

import obsval
from obsval import Action, Model

CLASSES = ("nothing", "stationary", "decreasing", "convex")


def ou(size, tau):
    return toeplitz(np.exp(-np.arange(size) / tau))


def rows_of(actions, size):
    """The rows of actions on the times 0 … size − 1."""
    times = np.arange(size)
    inside = np.array(
        [times == a.start if a.end is None else (times >= a.start) & (times < a.end) for a in actions],
        dtype=float,
    )
    return inside / inside.sum(axis=1, keepdims=True)


def plain_value(matrices, weights, rows, noise=0.0):
    """cᵀΣ⁺c / V, for one matrix or a stack."""
    cross = rows @ matrices @ weights
    inverse = np.linalg.pinv(
        rows @ matrices @ rows.T + noise * np.eye(len(rows)), rcond=1e-12, hermitian=True
    )
    return np.einsum("...i,...ij,...j->...", cross, inverse, cross) / (matrices @ weights @ weights)


def in_class(matrices, assume, tolerance):
    """For correlation matrices, or a stack of them."""
    good = np.linalg.eigvalsh(matrices)[..., 0] >= -tolerance
    good &= np.abs(np.einsum("...ii->...i", matrices) - 1).max(axis=-1) <= max(tolerance, 1e-12)
    lags = matrices[..., 0, :]
    if assume in CLASSES[1:]:
        shifted = matrices[..., 1:, 1:] - matrices[..., :-1, :-1]
        good &= np.abs(shifted).max(axis=(-1, -2)) <= max(tolerance, 1e-12)
    if assume in CLASSES[2:]:
        good &= (np.diff(lags, append=0) <= tolerance).all(axis=-1)
    if assume == "convex":
        good &= (np.diff(lags, 2) >= -tolerance).all(axis=-1)
    return good


@dataclass(frozen=True)
class Problem:
    matrix: np.ndarray
    weights: np.ndarray
    realised: list
    alternative: list
    noise: float

    def identify(self, assume, **options):
        return obsval.identify(
            Model.from_correlation(self.matrix, weights=self.weights),
            target="mean",
            realised=self.realised,
            alternative=self.alternative,
            noise=self.noise,
            assume=assume,
            **options,
        )

    def value(self, matrices):
        return plain_value(matrices, self.weights, rows_of(self.alternative, len(self.weights)), self.noise)

    def moments(self, matrix):
        rows = np.vstack([self.weights, rows_of(self.realised, len(self.weights))])
        return rows @ matrix @ rows.T

    def with_reading(self, time):
        return replace(self, realised=[*self.realised, Action(time)])


def random_actions(random, size, count):
    starts = random.choice(size, count, replace=False).tolist()
    return [Action(at, at + 2) if at < size - 1 and random.random() < 0.25 else Action(at) for at in starts]


def random_problem(seed, size, realised, alternative):
    """A convex stationary model, which belongs to every class."""
    random = np.random.default_rng(seed)
    shares = random.dirichlet(np.ones(3))
    matrix = (
        shares[0]
        + shares[1] * ou(size, random.uniform(0.3, 2))
        + shares[2] * ou(size, random.uniform(2, size + 2))
    )
    weights = random.dirichlet(np.full(size, 3.0)) if random.random() < 0.4 else np.full(size, 1 / size)
    np.fill_diagonal(matrix, 1)
    actions = random_actions(random, size, realised), random_actions(random, size, alternative)
    return Problem(matrix, weights, *actions, noise=float(random.choice([0, 0.3])))


def plain_directions(problem, stationary):
    """The invisible directions, from the null space of the whole linear system."""
    size = len(problem.weights)
    if stationary:
        units = np.array([toeplitz(row) for row in np.eye(size)[1:]])
    else:
        pairs = zip(*np.triu_indices(size, 1), strict=True)
        units = np.array([np.outer(np.eye(size)[j], np.eye(size)[k]) for j, k in pairs])
        units = units + units.mT
    free = null_space(problem.moments(units).reshape(len(units), -1).T, rcond=1e-10)
    return np.einsum("nd,njk->djk", free, units)


def exhaustive_range(problem, assume):
    """The extremes over a lattice of one or two invisible directions, zoomed in on each end."""
    directions = plain_directions(problem, assume != "nothing")
    count = 2001 if len(directions) == 1 else 161
    axes = np.meshgrid(*len(directions) * [np.linspace(-1, 1, count)])
    lattice = np.stack(axes, axis=-1).reshape(-1, len(directions))
    ends = []
    for sign in (1, -1):
        centre, reach = np.zeros(len(directions)), 4.0
        for _ in range(6):
            points = centre + reach * lattice
            matrices = problem.matrix + np.einsum("nd,djk->njk", points, directions)
            good = in_class(matrices, assume, 0)
            values = sign * problem.value(matrices[good])
            centre = points[good][values.argmin()]
            reach = min(reach / 4, np.ptp(points[good], axis=0).max() + reach / 20)
        ends.append(sign * values.min())
    return ends
