"""How much of the raw sample covariance to mix in, judged by held-out error on the target."""

import numpy as np

from obsval._model import Floats, Indices

_SHARES = np.array([0.0, 0.15, 0.35, 0.6, 0.9])
_PROBES = 24
_PROBE_SIZES = (3, 6)
_FOLDS = 5


def sample_share(
    smooth: Floats, residuals: Floats, weights: Floats, groups: Indices, loading: Floats
) -> float:
    """The smallest share whose error is within one standard error of the best.

    The error is that of predicting loadingᵀX from protocols spread over the period, on groups that
    the sample covariance has not seen. Smoothing that erases sharp structure shows up here.
    """
    group = np.unique(groups, return_inverse=True)[1]
    fold = group % _FOLDS
    p = len(smooth)
    values = np.column_stack([residuals, residuals @ loading])
    cross = smooth @ loading
    errors = np.zeros((len(_SHARES), len(values)))
    for probes in (_probes(p, min(size, p)) for size in _PROBE_SIZES):
        read = values[:, probes].transpose(1, 0, 2)
        prior = np.concatenate(
            [smooth[probes[:, :, None], probes[:, None]], cross[probes][:, :, None]], axis=2
        )
        both = np.concatenate([read, np.broadcast_to(values[:, -1:], (*read.shape[:2], 1))], axis=2)
        for held_out in (fold == number for number in np.unique(fold)):
            shares = weights * ~held_out / weights[~held_out].sum()
            mixed = prior + _SHARES[:, None, None, None] * ((read.transpose(0, 2, 1) * shares) @ both - prior)
            ridge = 1e-9 * np.trace(smooth) / p * np.eye(probes.shape[1])
            slopes = np.linalg.solve(mixed[..., :-1] + ridge, mixed[..., -1:])
            misses = (read[:, held_out] @ slopes)[..., 0] - values[held_out, -1]
            errors[:, held_out] += (misses**2).mean(axis=1)
    by_group = np.array([np.bincount(group, weights * row) for row in errors])
    behind = by_group - by_group[by_group.sum(axis=1).argmin()]
    return float(_SHARES[np.argmax(behind.sum(axis=1) <= behind.std(axis=1) * np.sqrt(behind.shape[1]))])


def _probes(p: int, size: int) -> Indices:
    """Protocols with one reading in each of `size` equal parts, placed by a low-discrepancy sequence."""
    steps = np.sqrt([2, 3, 5, 7, 11, 13][:size])
    places = np.outer(np.arange(1, _PROBES + 1), steps) % 1
    edges = np.arange(size + 1) * p // size
    return edges[:-1] + (places * np.diff(edges)).astype(int)
