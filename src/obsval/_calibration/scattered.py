"""A covariance from a few readings per unit, each unit at times of its own.

No two units share enough times for a sample covariance. The mean and the standard deviation are smooth curves, and
the correlation is a mixture of stationary kernels, fitted by maximum likelihood.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from obsval._model import Floats, Grid, Indices, Mask, Records, expand, run_starts

_MOST_READINGS, _MOST_UNITS = 12, 4000  # more add little, and cost in proportion
_BINS = 96
_BANDWIDTHS = (1 / 400, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 3, np.inf)  # shares of the period
_FLOOR = 1e-4  # of white noise, which keeps close readings from making a covariance singular


def _kernels(lags: Floats, length: float) -> Floats:
    """A trait, OU and Matérn kernels at several scales, and the period's own rhythm; shape (kernels, ...)."""
    share = lags / length
    rough = [np.exp(-share / scale) for scale in (1 / 64, 1 / 16, 1 / 4, 1)]
    smooth = [(1 + 2 * share / scale) * np.exp(-2 * share / scale) for scale in (1 / 24, 1 / 8, 1 / 3, 1)]
    return np.array([np.ones_like(share), *rough, *smooth, np.cos(2 * np.pi * share)])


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
        times[row, column], values[row, column], seen[row, column] = (
            records.time[chosen],
            records.value[chosen],
            1,
        )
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
        bins, size = np.searchsorted((centres[1:] + centres[:-1]) / 2, self.times), len(centres)
        fold, counted = (
            np.broadcast_to(np.arange(len(bins))[:, None] % 5, bins.shape),
            self.seen * weights[:, None],
        )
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

    def fit(self, weights: Floats, start: Floats | None = None) -> "ScatteredFit":
        """With a weight for each row. `start` is an earlier fit's mixture."""
        at_readings, mean = self._smooth(self.values, weights)
        residuals = (self.values - at_readings) * self.seen
        # Absolute values, since squares would let a few units set the profile.
        at_readings, sd = self._smooth(np.abs(residuals), weights)
        standard = residuals / np.maximum(at_readings, 1e-300)
        scale = np.sqrt(weights @ (standard**2).sum(axis=1) / (weights @ self.seen.sum(axis=1)))
        mixture = self._likeliest(standard / scale, weights / weights.sum(), start)
        times = self.grid.times
        covariance = np.tensordot(mixture[:-1], _kernels(np.abs(times[:, None] - times), self.grid.length), 1)
        return ScatteredFit(
            mixture,
            (covariance + (mixture[-1] + _FLOOR) * np.eye(len(times))) / (mixture.sum() + _FLOOR),
            mean,
            sd * scale * np.sqrt(mixture.sum()),
        )

    def _likeliest(self, standard: Floats, shares: Floats, start: Floats | None) -> Floats:
        components = self._components
        flat, padding = (
            components.reshape(len(components), -1),
            np.eye(self.seen.shape[1]) * np.where(self.seen, _FLOOR, 1.0)[:, None],
        )

        def loss(roots: Floats) -> tuple[float, Floats]:
            covariance = (roots**2 @ flat).reshape(components.shape[1:]) + padding
            inverse = np.linalg.inv(covariance)
            pulled = (inverse @ standard[..., None])[..., 0]
            value = shares @ (np.linalg.slogdet(covariance)[1] + (pulled * standard).sum(axis=1))
            slope = shares[:, None, None] * (inverse - pulled[:, :, None] * pulled[:, None])
            return float(value), 2 * roots * (flat @ slope.ravel())

        # A kernel that starts at 0 would stay there.
        roots = np.sqrt(np.full(len(flat), 1 / len(flat)) if start is None else start + 1e-3)
        return (
            scipy.optimize.minimize(
                loss, roots, jac=True, method="L-BFGS-B", options={"maxiter": 60, "ftol": 1e-5}
            ).x
            ** 2
        )

    def transformed(self, values: Floats) -> "Scattered":
        return replace(self, values=np.where(self.seen, values, 0.0))


@dataclass(frozen=True, eq=False)
class ScatteredFit:
    mixture: Floats
    correlation: Floats
    mean: Floats
    sd: Floats
