"""A fitted signal and a target as an `Objective`, which is all that a search sees."""

from dataclasses import replace

import numpy as np

from obsval._calibration.alignment import alignment
from obsval._calibration.link import Link, Regression
from obsval._calibration.sample import Sample, scatter
from obsval._calibration.signal import Signal
from obsval._calibration.warp import Warp, WarpedMarginals
from obsval._model import Affine, Floats, Marginals, Objective, TimeAverage, reciprocal, split_covariance


def linear_objective(sample: Sample, raw: Signal, regression: Regression) -> Objective:
    cross = raw.covariance @ regression.loading
    joint = np.block(
        [[raw.covariance, cross[:, None]], [cross, cross @ regression.loading + regression.error]]
    )
    known = _known(sample, np.column_stack([raw.slopes, regression.slopes]))
    return Objective.best_linear(joint + known @ known.T, known if known.size else None)


def bayes_objective(
    sample: Sample,
    target: TimeAverage,
    weights: Floats,
    raw: Signal,
    warped: tuple[Warp, Signal] | None,
    link: Link,
) -> Objective:
    warp, signal = warped or (None, raw)
    known = _known(sample, signal.slopes)
    correlation, sd = split_covariance(signal.covariance + known @ known.T)
    affine, raw_sd = Affine(signal.slopes[0], sd), np.sqrt(_variances(sample, raw))
    marginals: Marginals = affine if warp is None else WarpedMarginals(warp, affine, raw_sd)
    if signal.sample_share < 1:  # the paper's plug-in is left as the paper has it
        affine = Affine(affine.mean + sd * alignment(target, marginals, sample), sd)
        marginals = affine if warp is None else WarpedMarginals(warp, affine, raw_sd)
    latent = target.latent(weights, marginals)
    objective = Objective(
        correlation, latent, marginals.sd, known * reciprocal(sd)[:, None] if known.size else None
    )
    if not link.unexplained:
        return objective
    return replace(
        objective, unreachable=objective.variance * link.unexplained / max(1 - link.unexplained, 1e-6)
    )


def best_linear(objective: Objective, raw: Signal, link: Link) -> Regression:
    """The projection of a nonlinear target on the signal, under the model."""
    latent, p = objective.target, len(objective.target.weights)
    loading = link.slope * latent.weights * latent.coefficients(1)[:, 0] * reciprocal(objective.sd)
    slopes = raw.slopes @ loading
    slopes[0] = link.offset + link.slope * latent.expected(np.zeros((1, p)), np.ones(p))[0]
    return Regression(slopes, loading, 0.0)


def _variances(sample: Sample, signal: Signal) -> Floats:
    """Each time's whole variance, with the part that the covariates explain."""
    return np.diag(signal.covariance) + (_known(sample, signal.slopes) ** 2).sum(axis=1)


def _known(sample: Sample, slopes: Floats) -> Floats:
    """A factor (n, q) of the covariance that the covariates explain, from their slopes (1 + q, n)."""
    spectrum, vectors = np.linalg.eigh(scatter(sample.design[:, 1:], sample.weights))
    return slopes[1:].T @ (vectors * np.sqrt(np.maximum(spectrum, 0)))
