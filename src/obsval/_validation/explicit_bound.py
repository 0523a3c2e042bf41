"""The paper's explicit bound on the error of every value in a family, given the error of K."""

import math
from collections.abc import Sequence

import numpy as np

from obsval._model import Floats, Objective, reciprocal
from obsval._model.latent import LatentTarget
from obsval._model.series import SeriesTarget
from obsval._model.steps import StepTarget

_TERMS = 4096


def explicit_bound(objective: Objective, family: Sequence[tuple[Floats, Floats]], error: float) -> float:
    """L(L_Q^β + 1)e^β / (V − Le^β), or infinity where its conditions fail.

    `family` holds each protocol's rows and error variances, and `error` is e = ‖K̂ − K‖ in the spectral norm. V is the
    target's variance, and `continuity` gives β and L. Q moves by at most L_Q·e, where L_Q = 4x + 2x² and x = ‖K‖‖A‖²/λ,
    for λ the smallest eigenvalue of the readings' covariance. The bound needs e ≤ λ/(2‖A‖²).
    """
    correlation = objective.correlation
    spread = 0.0
    floor = math.inf
    explained = 0.0
    for rows, noise in family:
        latent = objective.latent_rows(rows)
        unit = reciprocal(np.linalg.norm(latent, axis=1))
        latent = latent * unit[:, None]
        spread = max(spread, float(np.linalg.norm(latent, 2) ** 2))
        floor = min(floor, np.linalg.eigvalsh(latent @ correlation @ latent.T + np.diag(noise * unit**2))[0])
        explained = max(explained, float((objective.factor(rows, noise) ** 2).sum(axis=1).max()))
    if not floor > 0 or error * 2 * spread > floor:
        return math.inf
    ratio = (np.linalg.eigvalsh(correlation)[-1] + error) * spread / floor
    amplification = 4 * ratio + 2 * ratio**2
    largest = max(
        np.abs(correlation - np.eye(len(correlation))).max() + error, explained + amplification * error
    )
    bounds = [math.inf]
    for exponent, constant in continuity(objective.target, largest):
        shift = constant * error**exponent
        if shift < objective.variance:
            bounds.append((amplification**exponent + 1) * shift / (objective.variance - shift))
    return float(min(bounds))


def continuity(target: LatentTarget, largest: float) -> list[tuple[float, float]]:
    """Pairs (β, L) for which Σ ω_j ω_k |C_jk(r) − C_jk(r′)| ≤ L|r − r′|^β while |r|, |r′| ≤ largest."""
    if isinstance(target, StepTarget):
        heights = np.abs(target.heights)
        pairs = [(0.5, float(target.weights @ heights.sum(axis=1)) ** 2 / math.sqrt(8))]
        if largest < 1:
            density = (heights * np.exp(-(target.cuts**2) / (2 + 2 * largest))).sum(axis=1)
            pairs.append(
                (1.0, float(target.weights @ density) ** 2 / (2 * math.pi * math.sqrt(1 - largest**2)))
            )
        return pairs
    if isinstance(target, SeriesTarget) and target.jumps.cuts.size:
        return []
    slopes = np.sqrt(target.coefficients(_TERMS) ** 2 @ np.arange(1, _TERMS + 1))
    return [(1.0, float(target.weights @ slopes) ** 2)]
