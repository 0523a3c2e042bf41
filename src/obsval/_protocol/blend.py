"""Weigh a method's members on the training units."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from obsval._estimation.units import effective_size
from obsval._model import Floats
from obsval._protocol.methods import Method
from obsval._protocol.predictor import Predictor, Specialist
from obsval._protocol.training import Training

# Before the data speak, g(X) as a signal of its own gets a quarter, and the Bayes predictors share the rest.
_POINTWISE_SHARE = 0.25
# The prior's weight, as a number of units.
_PRIOR_STRENGTH = 8.0


def fit_predictor(method: Method, training: Training) -> tuple[Predictor, Floats]:
    """The predictor, and its estimates for the training units."""
    units = training.units
    link = method.link
    components = method.components(training)
    is_pointwise = np.array([one.kind == "pointwise" for one in components])
    bayes_share = (1 - _POINTWISE_SHARE * is_pointwise.any()) / np.count_nonzero(~is_pointwise)
    mix = np.where(is_pointwise, _POINTWISE_SHARE, bayes_share)
    predictor = Predictor(
        target=method.target,
        components=components,
        members=tuple(one.member(method.target, training.observation, training.noise) for one in components),
        shares=mix,
        offset=link.offset,
        is_share=method.stays_a_share(training.truths),
        usual_covariates=units.usual_covariates,
    )
    estimates = predictor.member_estimates(training.readings.values, units.covariates)
    if method.blends:
        errors = link.offset + link.slope * estimates - training.truths
        size = effective_size(units.weights)
        for share, own in method.families(components):
            mix[own] = share * stack(errors[own], units.weights, mix[own] / mix[own].sum(), size)
        predictor = replace(predictor, offset=link.offset - _sure_bias(mix @ errors, units.weights))
    specialists = tuple(
        Specialist(
            side.column, side.value, side.share, fit_predictor(side.method, training.take(side.members))[0]
        )
        for side in method.sides
    )
    explained = float(np.cov(link.slope * mix @ estimates, aweights=units.weights))
    predictor = replace(predictor, shares=link.slope * mix, explained=explained, specialists=specialists)
    return predictor, predictor.combine(estimates, training.readings.values, units.covariates)


def stack(errors: Floats, weights: Floats, prior: Floats, size: float) -> Floats:
    """The shares ≥ 0 with sum 1 that minimise the squared error of `size` units, plus a pull toward the prior."""
    if len(prior) == 1:
        return prior
    gram = (errors * weights) @ errors.T
    gram *= size / max(np.diag(gram).min(), 1e-12 * np.trace(gram), 1e-300)
    # With shares that sum to 1, the pull is a quadratic form too.
    departures = np.eye(len(prior)) - prior[:, None]
    gram += _PRIOR_STRENGTH * departures.T @ departures + 1e-9 * np.eye(len(prior))
    best = prior
    for size in range(1, len(prior) + 1):
        for used in map(list, combinations(range(len(prior)), size)):
            shares = np.zeros(len(prior))
            shares[used] = np.linalg.solve(gram[np.ix_(used, used)], np.ones(size))
            shares /= shares.sum()
            if shares.min() >= 0 and shares @ gram @ shares < best @ gram @ best:
                best = shares
    return best


def _sure_bias(errors: Floats, weights: Floats) -> float:
    """The mean error, shrunk to 0 as far as chance explains it. It matters where a skewed signal is read in windows."""
    mean = np.average(errors, weights=weights)
    chance = np.average((errors - mean) ** 2, weights=weights) / effective_size(weights)
    return float(mean**3 / max(mean**2 + chance, 1e-300))
