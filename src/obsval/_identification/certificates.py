"""Bounds from multipliers. Whatever a solver returns, the bound computed here holds."""

from dataclasses import dataclass

import numpy as np

from obsval._identification.compatible import Compatible
from obsval._model import Floats

_FREQUENCIES = 1 << 20
# Covers the rounding of the sums below, relative to the size of their terms.
_ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class Multipliers:
    """An m × m matrix for each condition of a compatible set; m is 1 for a linear objective.

    `levels` (1 + e, m, m) go with the variance and the equalities, `inequalities` is (g, m, m), and a
    block of side k has a (km, km) matrix, or None if it was left out.
    """

    levels: Floats
    inequalities: Floats
    blocks: list[Floats | None]


def proven_floor(space: Compatible, objective: Floats, multipliers: Multipliers) -> Floats:
    """A matrix W with objective · x ⪰ W for every member x; the objective is (m, m, count).

    Clipped to be ⪰ 0, the multipliers write the objective as W, plus terms that vanish or are ⪰ 0 on
    the set, plus a remainder. The remainder is charged in full, at the largest size of x.
    """
    remainder, magnitude = _remainder(space, objective, multipliers)
    conditions = np.vstack([space.variance, space.equalities])
    levels = multipliers.levels.reshape(len(conditions), -1)
    side = len(objective)
    has_spectrum = space.is_spectral and side == 1
    if not has_spectrum:
        levels = np.linalg.lstsq(conditions.T, remainder)[0]
    remainder = remainder - conditions.T @ levels
    sizes = np.linalg.norm(remainder, axis=1)
    if has_spectrum:
        lags = space.models.count
        charge = sizes[lags:].sum() + min(sizes[:lags].sum(), _spectral_dip(remainder[:lags, 0]))
    else:
        charge = sizes.sum()
    charge += _ROUNDING * (magnitude + np.sum(np.abs(conditions.T) @ np.abs(levels)))
    floor = levels[0].reshape(side, side)
    return (floor + floor.T) / 2 - charge * space.limit * np.eye(side)


def least_residual(floor: Floats) -> float:
    """min over β of (1, β)ᵀ W (1, β)."""
    if len(floor) > 1 and np.linalg.eigvalsh(floor[1:, 1:])[0] <= 1e-10 * np.abs(floor).max():
        return -np.inf
    return float(floor[0, 0] - floor[0, 1:] @ np.linalg.solve(floor[1:, 1:], floor[1:, 0]))


def missing_frequencies(space: Compatible, objective: Floats, multipliers: Multipliers) -> Floats:
    """Where the remainder's cosine series dips below 0: a solver does better with these cosines."""
    conditions = np.vstack([space.variance, space.equalities])
    remainder = _remainder(space, objective, multipliers)[0][:, 0] - conditions.T @ multipliers.levels.ravel()
    series = np.fft.rfft(remainder[: space.models.count], _FREQUENCIES // 8).real
    padded = np.pad(series, 1, mode="reflect")
    dips = np.flatnonzero((series < -1e-8) & (series <= padded[:-2]) & (series <= padded[2:]))
    return np.pi * dips / (len(series) - 1)


def clipped(matrices: Floats) -> Floats:
    """The nearest matrices that are ⪰ 0."""
    spectrum, vectors = np.linalg.eigh((matrices + np.swapaxes(matrices, -1, -2)) / 2)
    return (vectors * np.maximum(spectrum, 0)[..., None, :]) @ np.swapaxes(vectors, -1, -2)


def _remainder(space: Compatible, objective: Floats, multipliers: Multipliers) -> tuple[Floats, float]:
    """The objective less the terms that are ⪰ 0, shape (count, m²), and the size of all the terms."""
    side = len(objective)
    remainder = objective.reshape(side**2, -1).T
    magnitude = np.abs(remainder).sum()
    terms = [(space.inequalities, clipped(multipliers.inequalities).reshape(-1, side**2))]
    for block, matrix in zip(space.blocks, multipliers.blocks, strict=True):
        if matrix is not None:
            parts = clipped(matrix).reshape(len(matrix) // side, side, -1, side)
            terms.append((block, parts.transpose(0, 2, 1, 3).reshape(-1, side**2)))
    for conditions, weights in terms:
        remainder = remainder - conditions.T @ weights
        magnitude += np.sum(abs(conditions).T @ np.abs(weights))
    return remainder, float(magnitude)


def _spectral_dip(coefficients: Floats) -> float:
    """How far Σ c_k cos kφ can fall below 0, between the frequencies that are checked too.

    A stationary ρ is a mixture of cosines of total weight ρ₀, so Σ c_k ρ_k ≥ −ρ₀ times this.
    """
    curvature = np.arange(len(coefficients)) ** 2 @ np.abs(coefficients)
    between = curvature * (2 * np.pi / _FREQUENCIES) ** 2 / 8
    return max(0.0, float(between - np.fft.rfft(coefficients, _FREQUENCIES).real.min()))
