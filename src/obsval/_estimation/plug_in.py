"""The paper's estimate: the sample covariance, less the pilot's noise, with a floor under its eigenvalues."""

import numpy as np

from obsval._model import Floats


def plug_in(covariance: Floats, noise: float, subjects: int, floor_scale: float = 1.0) -> Floats:
    """The floor is floor_scale · trace/(p · subjects). Times that never vary stay at 0."""
    varies = np.flatnonzero(np.diag(covariance) > 0)
    block = covariance[np.ix_(varies, varies)] - noise * np.eye(len(varies))
    # Noise may swamp the signal of a small sample, and a floor must stay above 0.
    trace = max(np.trace(block), 1e-3 * np.trace(covariance))
    result = np.zeros_like(covariance)
    result[np.ix_(varies, varies)] = floor_eigenvalues(
        block, floor_scale * trace / (len(covariance) * subjects)
    )
    return result


def floor_eigenvalues(matrix: Floats, floor: float) -> Floats:
    spectrum, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(spectrum, floor)) @ vectors.T
