"""Stationary covariances with few parameters: mixtures of kernels, fitted to the sample's spectrum."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import scipy

from obsval._estimation.structured import StructuredFit, penalty
from obsval._model import Floats

_REWEIGHTINGS = 3
_MOST_CYCLES = 24


def kernel_mixtures(covariance: Floats, size: float) -> Iterator[StructuredFit]:
    """A mixture of a trait, noise and OU and Matérn kernels; and the same with the best rhythm added."""
    cosines, to_spectrum, decays, rhythms = _dictionary(len(covariance))
    observed = np.maximum(((covariance @ cosines) * cosines).sum(axis=0), 1e-12)
    plain = to_spectrum @ decays
    weights = _fit_spectrum(plain, observed)
    yield from _candidate(decays, weights, covariance, size)
    # The rhythm that best explains what is left, beyond what the kernels in use could.
    fitted = np.maximum(plain @ weights, 1e-12)[:, None]
    used = np.linalg.qr(plain[:, weights > 0] / fitted)[0]
    novel = to_spectrum @ rhythms / fitted
    novel -= used @ (used.T @ novel)
    best = int(((observed / fitted[:, 0] - 1) @ novel / (np.linalg.norm(novel, axis=0) + 1e-12)).argmax())
    kernels = np.column_stack([decays, rhythms[:, best]])
    yield from _candidate(kernels, _fit_spectrum(to_spectrum @ kernels, observed), covariance, size, extra=2)


@lru_cache(maxsize=2)
def _dictionary(p: int) -> tuple[Floats, Floats, Floats, Floats]:
    """The cosine basis, the map from lag correlations to its variances, and kernels as columns of lags."""
    lags = np.arange(p)[:, None]
    cosines = np.cos(np.pi * (lags + 0.5) * np.arange(p) / p)
    cosines /= np.linalg.norm(cosines, axis=0)
    overlaps = np.fft.irfft(np.abs(np.fft.rfft(cosines, 2 * p, axis=0)) ** 2, axis=0)[:p]
    to_spectrum = (overlaps * np.where(lags > 0, 2, 1)).T
    scaled = lags / np.geomspace(0.5, 4 * p, 16)
    decays = np.column_stack([np.ones(p), lags == 0, np.exp(-scaled), (1 + 2 * scaled) * np.exp(-2 * scaled)])
    waves = np.cos(2 * np.pi * lags * np.arange(1, min(p / 2, _MOST_CYCLES) + 1, 0.125) / p)
    rhythms = np.hstack([waves * np.exp(-lags / (share * p)) for share in (0.15, 0.3, 0.6, 1.2, 2.5, 10)])
    return cosines, to_spectrum, decays, rhythms


def _fit_spectrum(spectra: Floats, observed: Floats) -> Floats:
    """Non-negative weights by Whittle's likelihood: least squares relative to the fit itself."""
    fitted = observed
    for _ in range(_REWEIGHTINGS):
        scaled = spectra / fitted[:, None]
        norms = np.linalg.norm(scaled, axis=0)
        weights = (
            scipy.optimize.nnls(scaled / norms, observed / fitted, maxiter=50 * spectra.shape[1])[0] / norms
        )
        fitted = np.maximum(spectra @ weights, 1e-3 * observed)
    return weights


def _candidate(
    kernels: Floats, weights: Floats, covariance: Floats, size: float, extra: int = 0
) -> Iterator[StructuredFit]:
    matrix = scipy.linalg.toeplitz(kernels @ weights)
    try:
        factor = scipy.linalg.cho_factor(matrix, check_finite=False)
    except scipy.linalg.LinAlgError:
        return
    misfit = (
        np.log(np.diag(factor[0])).sum()
        + np.trace(scipy.linalg.cho_solve(factor, covariance, check_finite=False)) / 2
    )
    yield StructuredFit(-size * misfit - penalty(size) * (np.count_nonzero(weights) + extra), lambda: matrix)
