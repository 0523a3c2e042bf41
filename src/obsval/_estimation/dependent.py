"""Fit a signal to those alongside, on each scale that suits it. All times of all units share the few coefficients."""

import numpy as np
import scipy  # its submodules load on first use, which keeps predict quick to start

from obsval._estimation.units import Units
from obsval._model import Floats, Grid, Indices
from obsval._model.dependent import SPREAD_FEATURES, DependentProcess, Driver, PowerScale, decays, features
from obsval._model.gauge import Gauge, season_of

_SHIFT = 0.05  # of the mean: it keeps values near 0 from ruling a logarithm
_LEAST_SPREAD = 0.3  # of the usual size of a residual
_MOST_VALUES = 200_000  # further units would add time and memory, and nothing to so few coefficients


def fit_dependent(grid: Grid, values: Floats, units: Units, channel: int) -> tuple[DependentProcess, ...]:
    """From values (m, width) with NaN where missing. A signal that is never negative has three scales, and others one."""
    used = _enough_units(grid, len(values))
    by_channel = values[used].reshape(len(used), -1, grid.size)
    own = by_channel[:, channel]
    alongside = by_channel[:, grid.readable_width // grid.size :]
    drivers = tuple(map(_driver, alongside.swapaxes(0, 1)))
    covariates = units.design[used, 1:].T[:, :, None] * np.ones(grid.size)
    known = np.concatenate([features(drivers, alongside, grid.cyclic), covariates])
    # Where a signal alongside was only bridged, the pair says little.
    weights = (~np.isnan(own) & ~np.isnan(alongside).any(axis=1)) * units.weights[used, None]
    bends = own[:, 1:-1] - (own[:, :-2] + own[:, 2:]) / 2
    bends = bends[~np.isnan(bends)]
    processes = []
    for scale in _scales(own):
        slopes, spread, least, variances = _fit(known, np.nan_to_num(scale(own)), weights)
        count = len(known) - len(covariates)
        processes.append(
            DependentProcess(
                channel=channel,
                size=grid.size,
                is_cyclic=grid.cyclic,
                scale=scale,
                drivers=drivers,
                slopes=slopes[:count],
                on_covariates=slopes[count:],
                spread=spread,
                least_spread=least,
                variances=variances,
                roughness=float(bends.var()) if bends.size else 0.0,
            )
        )
    return tuple(processes)


def fit_gauges(grid: Grid, values: Floats, units: Units) -> tuple[Gauge, ...]:
    """The law of each signal alongside, from the same values."""
    used = _enough_units(grid, len(values))
    alongside = values[used, grid.readable_width :].reshape(len(used), -1, grid.size).swapaxes(0, 1)
    season = season_of(grid).repeat(len(used), axis=1)
    laws = []
    residuals = []
    for own in alongside:
        driver = _driver(own)
        standard = driver.standard(own)
        slopes, spread, least, variances = _fit(season, standard, ~np.isnan(own) * units.weights[used, None])
        laws.append(
            (driver, tuple(slopes.tolist()), tuple(spread.tolist()), least, tuple(variances.tolist()))
        )
        residuals.append((standard - np.tensordot(slopes, season, 1)).ravel())
    root = np.linalg.cholesky(np.atleast_2d(np.cov(residuals)) + 1e-9 * np.eye(len(laws)))
    mixing = root / np.linalg.norm(root, axis=1, keepdims=True)
    return tuple(Gauge(*law, tuple(row)) for law, row in zip(laws, mixing.tolist(), strict=True))


def _enough_units(grid: Grid, count: int) -> Indices:
    return np.unique(np.linspace(0, count - 1, max(_MOST_VALUES // grid.size, 50)).astype(int))


def _scales(values: Floats) -> list[PowerScale]:
    seen = values[~np.isnan(values)]
    if not seen.size or seen.min() < 0 or not seen.any():
        return [PowerScale()]
    shift = _SHIFT * float(seen.mean())
    return [PowerScale(0.0, shift), PowerScale(0.5, shift), PowerScale()]


def _driver(values: Floats) -> Driver:
    """On the log scale, if it is never negative."""
    scale = _scales(values)[0]
    seen = scale(values[~np.isnan(values)])
    if not seen.size or not np.ptp(seen):
        return Driver(scale, float(seen[0]) if seen.size else 0.0, 1.0, 0.0, 0.0)
    centre = float(seen.mean())
    sd = float(seen.std())
    return Driver(scale, centre, sd, float(seen.min() - centre) / sd, float(seen.max() - centre) / sd)


def _fit(known: Floats, scaled: Floats, weights: Floats) -> tuple[Floats, Floats, float, Floats]:
    """Least squares, and then generalised least squares with the sizes and the covariance that its residuals show."""
    slopes = _solve(known * weights, known, scaled)
    spread, least, sizes, variances = _residual_law(known, scaled - np.tensordot(slopes, known, 1), weights)
    size = scaled.shape[1]
    precision = _toeplitz_inverse(variances @ decays(size) + 1e-3 * np.eye(1, size)[0])
    # With the gaps at 0 on both sides, these are still unbiased estimating equations.
    factors = np.sqrt(weights) / sizes
    whitened = ((known * factors).reshape(-1, size) @ precision).reshape(known.shape)
    slopes = _solve(whitened * factors, known, scaled)
    spread, least, _, variances = _residual_law(known, scaled - np.tensordot(slopes, known, 1), weights)
    return slopes, spread, least, variances


def _toeplitz_inverse(covariances: Floats) -> Floats:
    """Of the matrix with these covariances by lag, in p² steps by Trench's recursion."""
    first = scipy.linalg.solve_toeplitz(covariances, np.eye(1, len(covariances))[0])
    last = np.append(0, first[:0:-1])
    inverse = (np.outer(first, first) - np.outer(last, last)) / first[0]
    for row in range(1, len(inverse)):
        inverse[row, 1:] += inverse[row - 1, :-1]
    return inverse


def _solve(instruments: Floats, known: Floats, values: Floats) -> Floats:
    """The slopes whose residuals are orthogonal to the instruments. Features that repeat others share a slope."""
    left = instruments.reshape(len(known), -1)
    gram = left @ known.reshape(len(known), -1).T
    norms = np.sqrt(np.abs(np.diag(gram)))
    norms = np.where(norms > 1e-10 * norms[0], norms, np.inf)
    inverse = np.linalg.pinv(gram / np.outer(norms, norms), rcond=1e-10, hermitian=True)
    return inverse @ (left @ values.ravel() / norms) / norms


def _residual_law(known: Floats, residuals: Floats, weights: Floats) -> tuple[Floats, float, Floats, Floats]:
    """The slopes of the residuals' size, its floor, its values (m, p), and the variances of the decays."""
    first = known[:SPREAD_FEATURES]
    spread = _solve(first * weights, first, np.abs(residuals))
    least = max(_LEAST_SPREAD * float(np.sum(weights * np.abs(residuals)) / weights.sum()), 1e-100)
    sizes = np.maximum(np.tensordot(spread, first, 1), least)
    roots = np.sqrt(weights)
    pairs = np.maximum(_lagged_sums(roots), 1e-9 * weights.sum())
    covariances = _lagged_sums(roots * residuals / sizes) / pairs
    # Short lags decide what a reading says of its neighbours, and are few among all lags.
    trust = np.sqrt(pairs / pairs[0] / (1 + np.arange(len(pairs))))
    variances = scipy.optimize.nnls((decays(len(pairs)) * trust).T, covariances * trust, maxiter=1000)[0]
    variances[0] += 1e-6
    return spread, least, sizes, variances


def _lagged_sums(values: Floats) -> Floats:
    """Σ over units and times of v_t v_(t+h), for each lag h."""
    size = values.shape[1]
    return np.fft.irfft((np.abs(np.fft.rfft(values, 2 * size)) ** 2).sum(axis=0))[:size]
