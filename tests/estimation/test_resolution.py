"""The fast paths for fine grids, against plain matrix algebra."""

import numpy as np

from obsval._estimation.fine_grids import cosine_variances, cosines, from_cosine_variances
from obsval._estimation.shrinkage import _solve
from obsval._estimation.smooth import smooth_covariance


def test_cosine_transforms_match_products():
    random, basis = np.random.default_rng(0), cosines(37, 37)
    covariance, variances = np.cov(random.normal(size=(37, 50))), random.random(37)
    assert np.allclose(cosine_variances(covariance), np.diag(basis.T @ covariance @ basis))
    assert np.allclose(from_cosine_variances(variances), basis * variances @ basis.T)


def test_solve_matches_elimination_also_when_indefinite():
    for matrix in (np.array([[2.0, 1], [1, 2]]), np.array([[1.0, 2], [2, 1]])):
        assert np.allclose(_solve(matrix, np.eye(2)), np.linalg.inv(matrix))


def test_fine_fit_is_definite_and_nearer_the_truth_than_the_sample():
    times = np.arange(300)
    truth = np.exp(-np.abs(times[:, None] - times) / 20) + 0.1 * np.eye(300)
    sample = np.cov(np.linalg.cholesky(truth) @ np.random.default_rng(1).normal(size=(300, 60)))
    fitted = smooth_covariance(sample, 60)
    assert np.linalg.eigvalsh(fitted)[0] > 0.05
    assert np.linalg.norm(fitted - truth) < 0.5 * np.linalg.norm(sample - truth)
