"""A covariance from a few readings per unit, each unit at times of its own.

No two units share enough times for a sample covariance. The mean and the standard deviation are smooth curves, and
the correlation is a mixture of stationary kernels, fitted by maximum likelihood. Where the likelihood asks for it, one
daily shape is added whose size differs between units, as working days differ from Sundays.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from obsval._estimation.units import effective_size
from obsval._model import Floats, Grid, Indices, Mask, Records, expand, run_starts, split_covariance

# More add little, and cost in proportion.
_MOST_READINGS = 12
_MOST_UNITS = 4000
_BINS = 96
_BANDWIDTHS = (1 / 400, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 3, np.inf)  # shares of the period
_SHAPE_KNOTS = 13
_FLOOR = 1e-4  # of white noise, which keeps close readings from making a covariance singular


def _kernels(lags: Floats, length: float) -> Floats:
    """A trait, OU and Matérn kernels at several scales, and the period's own rhythm; shape (kernels, ...)."""
    share = lags / length
    rough = [np.exp(-share / scale) for scale in (1 / 64, 1 / 16, 1 / 4, 1)]
    smooth = [(1 + 2 * share / scale) * np.exp(-2 * share / scale) for scale in (1 / 24, 1 / 8, 1 / 3, 1)]
    return np.array([np.ones_like(share), *rough, *smooth, np.cos(2 * np.pi * share)])


@dataclass(frozen=True, eq=False)
class Components:
    kernels: Floats  # the variance of each, with white noise last
    shape: Floats  # its value at each knot; empty without one

    @property
    def shaped(self) -> float:
        """The shape's share of the variance."""
        own = float(self.shape @ self.shape) / _SHAPE_KNOTS
        return own / (own + float(self.kernels.sum()))


@dataclass(frozen=True, eq=False)
class Scattered:
    """Readings as arrays (m, n), padded where a unit has fewer."""

    grid: Grid
    times: Floats
    values: Floats
    seen: Mask
    units: Indices  # (m,), each row's place in the pilot

    @classmethod
    def of(cls, records: Records, grid: Grid, random: np.random.Generator) -> "Scattered":
        records = records.take(np.lexsort((random.random(len(records.unit)), records.unit)))
        firsts = run_starts(records.unit)
        counts = np.minimum(np.diff(firsts, append=len(records.unit)), _MOST_READINGS)
        kept = np.sort(random.permutation(len(firsts))[:_MOST_UNITS])
        row, column = expand(counts[kept])
        times, values, seen = np.zeros((3, len(kept), counts.max()))
        chosen = firsts[kept][row] + column
        times[row, column] = records.time[chosen]
        values[row, column] = records.value[chosen]
        seen[row, column] = 1
        return cls(grid, times, values, seen > 0, records.unit[firsts[kept]])

    @cached_property
    def _components(self) -> Floats:
        """Each unit's covariance under each kernel and under white noise, shape (kernels + 1, m, n, n)."""
        both = self.seen[:, :, None] & self.seen[:, None]
        kernels = _kernels(np.abs(self.times[:, :, None] - self.times[:, None]), self.grid.length)
        return np.concatenate([kernels, np.broadcast_to(np.eye(both.shape[1]), (1, *both.shape))]) * both

    def _smooth(self, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """A local mean over time at the readings and on the grid, as wide as serves units that it has not seen."""
        grid = self.grid
        centres = np.unique(self.times[self.seen])
        if len(centres) > _BINS:
            centres = grid.start + (np.arange(_BINS) + 0.5) * grid.length / _BINS
        bins = np.searchsorted((centres[1:] + centres[:-1]) / 2, self.times)
        size = len(centres)
        fold = np.broadcast_to(np.arange(len(bins))[:, None] % 5, bins.shape)
        counted = self.seen * weights[:, None]
        totals, counts = (
            np.bincount((fold * size + bins).ravel(), part.ravel(), 5 * size).reshape(5, -1)
            for part in (counted * values, counted)
        )
        level = totals.sum() / counts.sum()

        def curve(bandwidth: float, totals: Floats, counts: Floats) -> Floats:
            near = np.exp(-(((centres[:, None] - centres) / (bandwidth * grid.length)) ** 2) / 2)
            return (totals @ near + 0.5 * level) / (counts @ near + 0.5)

        def error(bandwidth: float) -> float:
            guesses = curve(bandwidth, totals.sum(axis=0) - totals, counts.sum(axis=0) - counts)
            return float(np.sum(counts * guesses**2 - 2 * totals * guesses))

        best = curve(min(_BANDWIDTHS, key=error), totals.sum(axis=0), counts.sum(axis=0))
        return np.interp(self.times, centres, best), np.interp(grid.times, centres, best)

    def fit(self, weights: Floats, start: Components | None = None) -> "ScatteredFit":
        """With a weight for each row. `start` is an earlier fit's mixture, and decides whether there is a shape."""
        at_readings, mean = self._smooth(self.values, weights)
        residuals = (self.values - at_readings) * self.seen
        # Absolute values, since squares would let a few units set the profile.
        at_readings, sd = self._smooth(np.abs(residuals), weights)
        standard = residuals / np.maximum(at_readings, 1e-300)
        scale = np.sqrt(weights @ (standard**2).sum(axis=1) / (weights @ self.seen.sum(axis=1)))
        standard = standard / scale
        shares = weights / weights.sum()
        mixture = self._likeliest(standard, shares, start)[0] if start else self._chosen(standard, shares)
        times = self.grid.times
        kernels = mixture.kernels
        covariance = np.tensordot(kernels[:-1], _kernels(np.abs(times[:, None] - times), self.grid.length), 1)
        shape = self._tents(times)[:, : len(mixture.shape)] @ mixture.shape
        correlation, spread = split_covariance(
            covariance + (kernels[-1] + _FLOOR) * np.eye(len(times)) + np.outer(shape, shape)
        )
        return ScatteredFit(mixture, correlation, mean, sd * scale * spread)

    def _tents(self, times: Floats) -> Floats:
        """The weights (..., knots) that join values at evenly spaced knots by lines."""
        places = (times - self.grid.start) / self.grid.length * (_SHAPE_KNOTS - 1)
        return np.maximum(1 - np.abs(places[..., None] - np.arange(_SHAPE_KNOTS)), 0)

    def _chosen(self, standard: Floats, shares: Floats) -> Components:
        """With a shape only if the Bayesian information criterion prefers it."""
        count = len(self._components)
        plain, loss = self._likeliest(standard, shares, Components(np.full(count, 1 / count), np.zeros(0)))
        # The shape starts as the leading pattern of the products of two readings of one unit.
        tents = self._tents(self.times) * self.seen[..., None]
        pairs = np.einsum("m,mi,mj->mij", shares, standard, standard) * (1 - np.eye(standard.shape[1]))
        first = np.linalg.eigh(np.einsum("mik,mij,mjl->kl", tents, pairs, tents, optimize=True))[1][:, -1]
        shaped, lower = self._likeliest(
            standard, shares, Components(plain.kernels / 2, first * np.sqrt(_SHAPE_KNOTS / 2))
        )
        size = effective_size(shares)
        return shaped if size * (loss - lower) > _SHAPE_KNOTS * np.log(size) else plain

    def _likeliest(self, standard: Floats, shares: Floats, start: Components) -> tuple[Components, float]:
        """The mixture of the same form as `start`, and its mean of −2 log-likelihood."""
        components = self._components
        count = len(self._components)
        flat = components.reshape(count, -1)
        padding = np.eye(self.seen.shape[1]) * np.where(self.seen, _FLOOR, 1.0)[:, None]
        tents = (self._tents(self.times) * self.seen[..., None])[..., : len(start.shape)]

        def loss(point: Floats) -> tuple[float, Floats]:
            roots = point[:count]
            shape = tents @ point[count:]
            covariance = (
                (roots**2 @ flat).reshape(components.shape[1:]) + padding + shape[:, :, None] * shape[:, None]
            )
            inverse = np.linalg.inv(covariance)
            pulled = (inverse @ standard[..., None])[..., 0]
            value = shares @ (np.linalg.slogdet(covariance)[1] + (pulled * standard).sum(axis=1))
            slope = shares[:, None, None] * (inverse - pulled[:, :, None] * pulled[:, None])
            on_shape = np.einsum("mik,mi->k", tents, (slope @ shape[..., None])[..., 0])
            return float(value), 2 * np.append(roots * (flat @ slope.ravel()), on_shape)

        # A kernel that starts at 0 would stay there.
        point = np.append(np.sqrt(start.kernels + 1e-3), start.shape)
        best = scipy.optimize.minimize(
            loss, point, jac=True, method="L-BFGS-B", options={"maxiter": 60, "ftol": 1e-5}
        )
        return Components(best.x[:count] ** 2, best.x[count:]), float(best.fun)

    def transformed(self, values: Floats) -> "Scattered":
        return replace(self, values=np.where(self.seen, values, 0.0))


@dataclass(frozen=True, eq=False)
class ScatteredFit:
    mixture: Components
    correlation: Floats
    mean: Floats
    sd: Floats
