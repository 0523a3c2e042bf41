"""The fast sums of a horizon's law, and the variogram's sampling error, against plain references."""

from dataclasses import replace

import numpy as np
import pytest

from obsval._estimation.day_fit import DayFit, DaySample
from obsval._estimation.variogram import Variogram, lag_matrix
from obsval._model.day_law import positive_part


def fitted(slots, has_dates):
    random = np.random.default_rng(slots)
    values = random.standard_normal((40, 1, slots)) + random.standard_normal((40, 10, 1)).cumsum(axis=1)
    values += np.arange(1, slots + 1) * random.standard_normal(values.shape)
    weekdays = random.integers(0, 7, 40)
    values += 2 * ((weekdays[:, None] + np.arange(10)) % 7 >= 5)[:, :, None]
    starts = np.bincount(weekdays, minlength=7) / 40
    sample = DaySample(values, np.arange(40), weekdays, starts, True, has_dates, np.full(slots, 1 / slots))
    return DayFit.of(sample, 23, random).law


@pytest.mark.parametrize(("slots", "has_dates"), [(1, True), (3, True), (3, False)])
def test_moments_equal_those_of_the_whole_matrix(slots, has_dates):
    law = fitted(slots, has_dates)
    law = replace(law, own=np.array([positive_part(one) for one in law.own]))
    rows = np.random.default_rng(0).standard_normal((5, law.days * slots))
    expected = rows @ law.covariance() @ rows.T
    means, variances = law.moments(rows.reshape(5, law.days, slots))
    assert variances[:, 0] == pytest.approx(np.diag(expected))
    assert means[:, 0] == pytest.approx(rows @ law.mean)
    assert law.covariance_of(rows) == pytest.approx(expected)
    assert np.linalg.eigvalsh(law.covariance()).min() > -1e-9


def test_the_variogram_has_the_mean_and_the_covariance_of_repeated_pilots():
    random = np.random.default_rng(1)
    correlations = np.exp(-np.arange(9) / 3)
    root = np.linalg.cholesky(correlations[lag_matrix(9)])
    weekdays = np.arange(50) % 2
    pilots = [
        Variogram.of(random.standard_normal((50, 9)) @ root.T, np.arange(50), weekdays, True)
        for _ in range(600)
    ]
    values = np.array([one.values for one in pilots])[:, :-1]
    cells = pilots[0].cells
    assert values.mean(axis=0) == pytest.approx(cells.expected(correlations[None])[:-1, 0], rel=0.03)
    expected = cells.sampling_covariance(correlations)[:-1, :-1]
    scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    assert np.abs((np.cov(values.T) - expected) / scale).max() < 0.2
