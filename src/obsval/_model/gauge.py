"""The law of a signal alongside, by which the gaps in its record are filled with what it may have been."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # its submodules load on first use, which keeps predict quick to start

from obsval._model.arrays import Floats
from obsval._model.dependent import SPREAD_FEATURES, Driver, decays, features
from obsval._model.grid import Grid

_STREAM = 10
DRAWS = 100


@dataclass(frozen=True)
class Gauge:
    """The `driver`'s standard value is slopes · the season + s_t e_t, where s and e are as in a `DependentProcess`.

    The chance in e is a mixture, with the weights in `mixing`, of that of each earlier signal alongside and its own.
    """

    driver: Driver
    slopes: tuple[float, ...]
    spread: tuple[float, ...]
    least_spread: float
    variances: tuple[float, ...]
    mixing: tuple[float, ...]


def season_of(grid: Grid) -> Floats:
    """The features (k, 1, p) that need no signal."""
    return features((), np.empty((1, 0, grid.size)), grid.cyclic)


@dataclass(frozen=True, eq=False)
class _Filler:
    gauge: Gauge
    season: Floats  # (k, p)
    normals: Floats  # (draws, p)

    @cached_property
    def _residuals(self) -> tuple[Floats, Floats]:
        """Draws of e, and its precision matrix."""
        size = self.season.shape[1]
        covariance = scipy.linalg.toeplitz(self.gauge.variances @ decays(size)) + 1e-4 * np.eye(size)
        return self.normals @ np.linalg.cholesky(covariance).T, np.linalg.inv(covariance)

    def __call__(self, record: Floats) -> Floats:
        """Draws (draws, p) that agree with a record (p,), and stay within the pilot's range in its gaps."""
        filled = np.tile(record, (len(self.normals), 1))
        gaps = np.isnan(record)
        if not gaps.any():
            return filled
        gauge = self.gauge
        driver = gauge.driver
        means = gauge.slopes @ self.season
        sizes = np.maximum(gauge.spread @ self.season[:SPREAD_FEATURES], gauge.least_spread)
        draws, precision = self._residuals
        misfit = ((driver.standard(record[None]) - means) / sizes - draws)[:, ~gaps]
        shift = np.linalg.solve(precision[np.ix_(gaps, gaps)], precision[np.ix_(gaps, ~gaps)] @ misfit.T)
        standard = (means[gaps] + sizes[gaps] * (draws[:, gaps] - shift.T)).clip(driver.low, driver.high)
        filled[:, gaps] = driver.scale.inverse(driver.centre + driver.sd * standard)
        return filled


class Completions:
    """What the whole records alongside may have been, given the parts that were recorded."""

    def __init__(self, gauges: tuple[Gauge, ...], grid: Grid) -> None:
        # NumPy keeps this generator's stream the same in every version, as a saved protocol needs.
        normals = np.random.RandomState(_STREAM).standard_normal((len(gauges), DRAWS // 2, grid.size))
        normals = np.hstack([normals, -normals])
        season = season_of(grid)[:, 0]
        self._fillers = [_Filler(one, season, np.tensordot(one.mixing, normals, 1)) for one in gauges]

    def of(self, alongside: Floats) -> Floats:
        """From one unit's values (signals · p,), with NaN in the gaps; shape (DRAWS, signals · p)."""
        records = alongside.reshape(len(self._fillers), -1)
        return np.hstack([fill(record) for fill, record in zip(self._fillers, records, strict=True)])
