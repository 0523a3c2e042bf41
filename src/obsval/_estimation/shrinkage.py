"""Give back to a smooth covariance what the sample shows beyond chance, slow patterns first of all."""

import numpy as np
import scipy

from obsval._estimation.fine_grids import cosines
from obsval._estimation.units import effective_size
from obsval._model import Floats, Indices

_COARSEST = 6


def restore_modes(smooth: Floats, residuals: Floats, weights: Floats, groups: Indices) -> Floats:
    """Move the covariance of the slowest 6, 12, 24, … cosines toward the sample's.

    Each move is the Ledoit–Wolf share: the part of the distance that sampling error does not explain.
    The finest patterns come first, so that the slow ones, which matter most to a target, have the last word.
    """
    p = len(smooth)
    size = effective_size(weights)
    counts = {
        min(_COARSEST << step, p) for step in range(10) if _COARSEST << step <= max(size / 2, _COARSEST)
    }
    shares = weights / weights.sum() / (1 - 1 / size)
    slow = cosines(p, max(counts))
    # Each move has low rank, so the large matrix is read once and written once.
    cross = smooth @ slow
    moved = []
    moves = []
    for count in sorted(counts, reverse=True):
        spectrum, vectors = np.linalg.eigh(slow[:, :count].T @ cross[:, :count])
        carried = spectrum > 1e-9 * spectrum[-1]
        whitening = vectors[:, carried] / np.sqrt(spectrum[carried])
        modes = slow[:, :count] @ whitening
        scores = residuals @ modes
        observed = (scores.T * shares) @ scores
        excess = observed - np.eye(len(observed))
        # One standard deviation above its mean, so that chance alone seldom moves anything.
        chance = _sampling_error(scores, shares, groups, observed) * (1 + 2 / count)
        loadings = cross[:, :count] @ whitening
        move = max(0.0, 1 - chance / max(np.sum(excess**2), 1e-300)) * loadings @ excess
        cross = cross + move @ (loadings.T @ slow)
        moved.append(loadings)
        moves.append(move)
    restored = np.hstack(moves) @ np.hstack(moved).T
    restored += smooth
    return restored


def _sampling_error(scores: Floats, shares: Floats, groups: Indices, observed: Floats) -> float:
    """The expected squared distance of `observed` from its mean, with each group's units summed first."""
    order = np.argsort(groups, kind="stable")
    sizes = np.unique(groups, return_counts=True)[1]
    firsts = np.cumsum(sizes) - sizes
    total = 0.0
    overlaps = ((scores @ observed) * scores).sum(axis=1) * shares
    for size in np.unique(sizes):
        members = order[firsts[sizes == size, None] + np.arange(size)]
        rows = (np.sqrt(shares)[:, None] * scores)[members]
        weight = shares[members].sum(axis=1)
        # Either product has the norm of the group's own scatter; take the smaller.
        own = rows @ rows.mT if size < len(observed) else rows.mT @ rows
        total += (
            np.sum(own**2)
            - 2 * weight @ overlaps[members].sum(axis=1)
            + weight @ weight * np.sum(observed**2)
        )
    return float(total * len(sizes) / max(len(sizes) - 1, 1))


def _solve(covariance: Floats, right: Floats) -> Floats:
    """Solve with a slight ridge; by Cholesky's factor, at half the cost, unless rounding forbids it."""
    p = len(covariance)
    ridged = covariance.copy()
    ridge = 1e-9 * np.trace(covariance) / p
    ridged.flat[:: p + 1] += ridge
    try:
        factor = scipy.linalg.cho_factor(ridged.T, lower=True, overwrite_a=True, check_finite=False)
    except np.linalg.LinAlgError:
        return np.linalg.solve(covariance + ridge * np.eye(p), right)
    return scipy.linalg.cho_solve(factor, right, check_finite=False)


def shrink_profile(mean: Floats, covariance: Floats, size: float) -> Floats:
    """The James–Stein estimate of a mean profile: flat, but for what exceeds its sampling error."""
    departure = mean - mean.mean()
    against = _solve(covariance, np.column_stack([departure, np.ones(len(mean))]))
    level = against[:, 0].sum() / against[:, 1].sum()
    distance = size * (departure - level) @ (against[:, 0] - level * against[:, 1])
    return mean.mean() + max(0.0, 1 - max(len(mean) - 3, 0) / max(distance, 1e-300)) * departure
