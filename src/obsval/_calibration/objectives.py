"""A fitted signal and a target as an `Objective`, which is all that a search sees."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import scipy

from obsval._calibration.alignment import alignment
from obsval._calibration.link import Link, Regression
from obsval._calibration.sample import Sample, scatter
from obsval._calibration.signal import Signal
from obsval._calibration.warp import Warp, WarpedMarginals
from obsval._model import (
    Affine,
    Detection,
    Floats,
    Indices,
    Marginals,
    Objective,
    PlainlySimulated,
    Simulated,
    Target,
    TimeAverage,
    Worth,
    reciprocal,
    split_covariance,
)

if TYPE_CHECKING:
    from obsval._calibration.fit import Settings

_MOST_EXAMPLES = 6000


def linear_objective(sample: Sample, raw: Signal, regression: Regression) -> Objective:
    cross = raw.covariance @ regression.loading
    joint = np.block(
        [[raw.covariance, cross[:, None]], [cross, cross @ regression.loading + regression.error]]
    )
    known = _known(sample, np.column_stack([raw.slopes, regression.slopes]))
    return Objective.best_linear(joint + known @ known.T, known if known.size else None)


def _copula(
    sample: Sample, g: TimeAverage, raw: Signal, warped: tuple[Warp, Signal] | None
) -> tuple[Floats, Marginals, Floats | None]:
    """The latent correlation, each time's marginal, and the factor of the correlation that covariates explain."""
    warp, signal = warped or (None, raw)
    known = _known(sample, signal.slopes)
    correlation, sd = split_covariance(signal.covariance + known @ known.T)
    affine, raw_sd = Affine(signal.slopes[0], sd), np.sqrt(_variances(sample, raw))
    marginals: Marginals = affine if warp is None else WarpedMarginals(warp, affine, raw_sd)
    if signal.sample_share < 1:  # the paper's plug-in is left as the paper has it
        affine = Affine(affine.mean + sd * alignment(g, marginals, sample), sd)
        marginals = affine if warp is None else WarpedMarginals(warp, affine, raw_sd)
    return correlation, marginals, known * reciprocal(sd)[:, None] if known.size else None


def simulated_objective(
    sample: Sample, settings: "Settings", raw: Signal, warped: tuple[Warp, Signal] | None, link: Link
) -> Worth:
    correlation, marginals, known = _copula(sample, settings.target.g, raw, warped)
    kind = PlainlySimulated if settings.learner.is_plain else Simulated
    simulated = kind(
        correlation,
        marginals,
        settings.target,
        settings.seed,
        known=known,
        reachable=max(1 - link.unexplained, 1e-6),
    )
    return Detection.of(simulated) if settings.seeks_detection else simulated


def detection_in_pilot(sample: Sample, target: Target, raw: Signal) -> Detection:
    """The units that have the event serve as examples, also moved in time as far as other units' events bear out."""
    filled = np.nan_to_num(target.g(sample.values)) * (target.scope.support > 0)
    happens, size = sample.targets > 0, filled.shape[1]
    examples, weights = filled[happens], sample.weights[happens]
    shifts = _plausible_shifts(examples, sample.groups[happens])
    # A pilot of many units needs few copies of each.
    shifts = shifts[:: 1 + len(shifts) * len(examples) // _MOST_EXAMPLES]
    moved = np.vstack([np.roll(examples, shift, axis=1) for shift in shifts]).reshape(-1, size) * (
        target.scope.support > 0
    )
    shares = np.tile(weights, len(shifts))
    return Detection(
        split_covariance(raw.covariance)[0],
        moved,
        shares / shares.sum(),
        float(np.average(happens, weights=sample.weights)),
    )


def _plausible_shifts(examples: Floats, groups: Indices) -> Indices:
    """The widest moves under which the times of other subjects' events are, within chance, likeliest for each."""
    size = examples.shape[1]
    when = examples * reciprocal(examples.sum(axis=1))[:, None]
    by_group = np.zeros((groups.max(initial=0) + 1, size))
    np.add.at(by_group, groups, when)
    others = when.sum(axis=0) - by_group[groups] + 1 / size
    options = [
        np.arange(size),
        *(np.arange(-reach, reach + 1) for reach in (size // 6, size // 16, size // 48)),
    ]
    scores = []
    for shifts in options:
        smooth = scipy.ndimage.uniform_filter1d(others, len(shifts), axis=1, mode="wrap")
        scores.append((when * np.log(smooth / smooth.sum(axis=1, keepdims=True))).sum(axis=1))
    behind = scores[int(np.sum(scores, axis=1).argmax())] - np.array(scores)
    return options[int(np.argmax(behind.sum(axis=1) <= behind.std(axis=1) * np.sqrt(len(examples))))]


def bayes_objective(
    sample: Sample,
    target: TimeAverage,
    weights: Floats,
    raw: Signal,
    warped: tuple[Warp, Signal] | None,
    link: Link,
) -> Objective:
    correlation, marginals, known = _copula(sample, target, raw, warped)
    latent = target.latent(weights, marginals)
    objective = Objective(correlation, latent, marginals.sd, known)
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
