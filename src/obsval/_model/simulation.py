"""The value of a protocol for a target that has no formula, by simulation from a Gaussian copula."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats, Indices
from obsval._model.latent import LinearTarget
from obsval._model.marginals import Marginals
from obsval._model.objective import Objective, known_with, root_of, whitener
from obsval._model.scouting import RegressionScout
from obsval._model.targets import Target
from obsval._model.transform import Transform, TransformedMarginals

_ENTRIES = 1 << 22  # of the curves that one value simulates
_ENTRIES_IN_CACHE = 1 << 17
_MOST_SEARCHED = 4000
_STREAM = 7

Scout = Callable[[Indices], Floats]  # from sets of candidates (c, d), a figure for each


class Approximate(ABC):
    """Stands in for an `Objective` where values are not exact, so that no search can prove anything."""

    correlation: Floats

    @property
    @abstractmethod
    def variance(self) -> float: ...

    @property
    @abstractmethod
    def guides(self) -> list[Objective]:
        """Exact objectives that favour similar protocols, for a search to start from."""

    @abstractmethod
    def value(self, rows: Floats, noise: Floats) -> float: ...

    @abstractmethod
    def error(self, rows: Floats, noise: Floats) -> float | None:
        """The standard error that simulation leaves in `value`."""

    def given(self, coordinates: Indices) -> Self:
        """With these coordinates known exactly, before any reading."""
        return self

    def scout(self, rows: Floats, noise: Floats) -> Scout:
        """For candidates with these rows: a quick figure that ranks sets of them nearly as `value` does."""
        return lambda sets: np.array([self.closer(rows[one], noise[one]) for one in sets])

    def closer(self, rows: Floats, noise: Floats) -> float:
        """`value` from other draws, so that a search does not choose by the luck of those that are reported."""
        return self.value(rows, noise)


# What a protocol is valued by: exactly, or else by simulation.
AnyObjective = Objective | Approximate


class _Draws(NamedTuple):
    expected: Floats  # (n, p), the part of Z that is known before any reading
    latent: Floats  # (n, p), the rest of Z
    truth: Floats  # (n,)
    errors: np.random.SeedSequence


@dataclass(frozen=True, eq=False)
class Simulated(Approximate):
    """The Bayes value. `known` is as in `Objective`, and `reachable` is the share of Θ that the grid carries."""

    correlation: Floats
    marginals: Marginals
    target: Target
    known: Floats
    seed: int = 0
    count: int = 2000
    reachable: float = 1.0

    def given(self, coordinates: Indices) -> Self:
        return replace(self, known=known_with(self.correlation, self.known, coordinates))

    @cached_property
    def _residual(self) -> Floats:
        return self.correlation - self.known @ self.known.T

    @cached_property
    def _precision(self) -> type:
        return precision_for(self.target, self._curves(np.zeros(len(self.correlation))), self.marginals.sd)

    @cached_property
    def _root(self) -> Floats:
        return root_of(self._residual + 1e-9 * np.eye(len(self._residual))).astype(self._precision)

    def _curves(self, latent: Floats) -> Floats:
        return self.marginals.from_latent(latent, np.arange(len(self.correlation)))

    def _figures(self, latent: Floats) -> Floats:
        marginals = self.marginals
        if not isinstance(marginals, TransformedMarginals):
            return self.target.of_paths(self._curves(latent))
        paths = marginals.transformed.from_latent(latent, np.arange(len(self.correlation)))
        return figures_of(self.target, marginals.transform, paths)

    def paths(self, draws: _Draws, at: Indices) -> Floats:
        """The values (n, k) of these coordinates, in the user's units."""
        return self.marginals.from_latent(draws.expected[:, at] + draws.latent[:, at], at)

    def _draw(self, stream: int, count: int) -> _Draws:
        size = len(self.correlation)
        count = min(count, max(_ENTRIES // size, 500))
        of_known, of_rest = _normals(self.seed, stream, count, self.known.shape[1], size, self._precision)
        expected: Floats = np.broadcast_to(np.zeros(1, self._precision), (count, size))
        if self.known.size:
            expected = (of_known @ self.known.T).astype(self._precision)
        latent = of_rest @ self._root.T
        truth = np.concatenate(
            [self._figures(expected[some] + latent[some]) for some in in_cache(count, size)]
        )
        truth = truth.astype(float)
        is_undefined = ~np.isfinite(truth)
        if is_undefined.mean() > 0.05:
            raise InputError(
                f"The target {self.target.name} is not defined for many curves of the model. Guard its edge cases."
            )
        truth[is_undefined] = np.median(truth[~is_undefined])
        return _Draws(
            expected, latent, truth, np.random.SeedSequence(self.seed, spawn_key=(_STREAM, stream, 1))
        )

    @cached_property
    def searching(self) -> _Draws:
        return self._draw(0, min(self.count, _MOST_SEARCHED))

    @cached_property
    def reporting(self) -> _Draws:
        return self._draw(1, self.count)

    @property
    def variance(self) -> float:
        return self._variance_of(self.reporting) / self.reachable

    def _variance_of(self, draws: _Draws) -> float:
        if not np.ptp(draws.truth) > 1e-9 * np.abs(draws.truth).max():
            raise InputError(
                "The target is the same for every unit under this model, so no protocol has a value. "
                "Choose a target that varies, such as a threshold that the signal crosses in some units only."
            )
        return float(draws.truth.var())

    @property
    def mean(self) -> float:
        return float(self.reporting.truth.mean())

    @cached_property
    def _projection(self) -> Floats:
        """The loading (p,) of the target's best linear form in the part of Z that is not known."""
        draws = self.searching
        cross = (draws.truth - draws.truth.mean()).astype(self._precision) @ draws.latent / len(draws.truth)
        return np.linalg.solve(self._residual + 0.05 * np.eye(len(cross)), cross)

    @cached_property
    def guides(self) -> list[Objective]:
        """The mean over the target's times, and the target's own projection on the signal."""
        sd = self.marginals.sd
        zero = np.zeros(len(sd))
        forms = [LinearTarget(self.target.support, zero, sd)]
        if self._projection.any():
            forms.append(LinearTarget(np.abs(self._projection), zero, np.sign(self._projection)))
        return [Objective(self.correlation, form, sd, self.known) for form in forms]

    def _errors(self, draws: _Draws, noise: Floats) -> Floats | float:
        if not noise.any():
            return 0.0
        normal = np.random.default_rng(draws.errors).standard_normal((len(noise), len(draws.truth)))
        return normal.T * np.sqrt(noise)

    def readings(self, draws: _Draws, rows: Floats, noise: Floats) -> Floats:
        used = np.flatnonzero(rows.any(axis=0))
        return _read(self.paths(draws, used), rows[:, used]) + self._errors(draws, noise)

    def scout(self, rows: Floats, noise: Floats) -> Scout:
        draws = self.searching
        readings = self.readings(draws, rows, noise)
        if not self.known.size:
            return RegressionScout.of(readings, draws.truth, self.target).r2
        usual = self._curves(draws.expected)
        prior = np.nan_to_num(self.target.of_paths(usual))
        return RegressionScout.of(readings, draws.truth, self.target, (_read(usual, rows), prior)).r2

    def _losses(self, draws: _Draws, rows: Floats, noise: Floats) -> Floats:
        """Unbiased for each draw's squared error under the best predictor: half that of curves with the same readings."""
        latent_rows = rows * self.marginals.sd
        cross = _read(self._residual, latent_rows)
        whitening = whitener(latent_rows @ cross + np.diag(noise))
        scores = (_read(draws.latent, latent_rows) + self._errors(draws, noise)) @ whitening
        scores = scores.astype(self._precision)
        gain: Floats = (cross @ whitening).T.astype(self._precision)
        losses = np.zeros(len(scores))
        for some in in_cache(len(scores), len(self.correlation)):
            centre = draws.expected[some] + scores[some] @ gain
            # What the readings leave unknown is independent of them, so another draw's serves, with either sign.
            before = np.arange(len(scores))[some] - 1
            unknown = draws.latent[before] - scores[before] @ gain
            for twin in (centre + unknown, centre - unknown):
                losses[some] += (self._figures(twin) - draws.truth[some]) ** 2 / 4
        return np.where(np.isfinite(losses), losses, 0.0)

    def _share(self, losses: Floats, draws: _Draws) -> float:
        return self.reachable * float(np.clip(1 - losses.mean() / self._variance_of(draws), 0, 1))

    def value(self, rows: Floats, noise: Floats) -> float:
        return self._share(self._losses(self.reporting, rows, noise), self.reporting)

    def closer(self, rows: Floats, noise: Floats) -> float:
        return self._share(self._losses(self.searching, rows, noise), self.searching)

    def error(self, rows: Floats, noise: Floats) -> float:
        truth = self.reporting.truth
        losses = self._losses(self.reporting, rows, noise)
        influence = (losses - losses.mean() * (truth - truth.mean()) ** 2 / truth.var()) / truth.var()
        # Neighbouring draws share a curve.
        variance = influence.var() + 2 * max(float(influence @ np.roll(influence, 1)) / len(truth), 0.0)
        return self.reachable * float(np.sqrt(variance / len(truth)))


class LinearlySimulated(Simulated):
    """The best-linear value."""

    scout = Approximate.scout

    def _losses(self, draws: _Draws, rows: Floats, noise: Floats) -> Floats:
        readings = self.readings(draws, rows, noise)
        readings = readings - readings.mean(axis=0)
        truth = draws.truth - draws.truth.mean()
        errors = truth - readings @ np.linalg.lstsq(readings, truth, rcond=1e-6)[0]
        return errors**2 / (1 - min(len(rows) / len(truth), 0.5))


class PlainlySimulated(Simulated):
    """The R² of the plain estimate, which may be negative."""

    scout = Approximate.scout

    def _losses(self, draws: _Draws, rows: Floats, noise: Floats) -> Floats:
        grid = self.target.scope.grid
        times = np.array([np.median(grid.times[np.flatnonzero(row) % grid.size]) for row in rows])
        channels = (rows != 0).argmax(axis=1) // grid.size
        readings = self.readings(draws, rows, noise)
        if self.target.uses_alongside:
            free = np.arange(grid.readable_width, grid.width)
            times = np.append(times, grid.times[free % grid.size])
            channels = np.append(channels, free // grid.size)
            readings = np.hstack([readings, self.paths(draws, free)])
        plain = self.target.of_readings(times, channels, readings, np.zeros(len(times)))
        return (np.where(np.isnan(plain), draws.truth.mean(), plain) - draws.truth) ** 2

    def _share(self, losses: Floats, draws: _Draws) -> float:
        return self.reachable * float(1 - losses.mean() / self._variance_of(draws))


def figures_of(target: Target, transform: Transform, paths: Floats) -> Floats:
    """Θ of paths (..., width) that are on the scale of the transform."""
    if not target.is_order_statistic:
        return target.of_paths(transform.inverse(paths))
    # The transform keeps the order of the values, so it need only be undone for the one that is picked.
    return transform.inverse(
        target.of_paths(paths)[..., None], target.own_coordinates.argmax(axis=0, keepdims=True)
    )[..., 0]


@lru_cache(maxsize=2)
def _normals(
    seed: int, stream: int, count: int, known: int, size: int, precision: type
) -> tuple[Floats, Floats]:
    """Shapes (count, known) and (count, size). Every fold and every target draws the same ones."""
    random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_STREAM, stream, 0)))
    return random.standard_normal((count, known)), random.standard_normal((count, size)).astype(precision)


def precision_for(target: Target, levels: Floats, sd: Floats) -> type:
    """Single precision halves the time of a simulation. It serves unless rounding could show in the target."""
    is_far_from_zero = np.abs(levels).max() > 1000 * sd.max()
    return np.float64 if is_far_from_zero or target.has_jumps else np.float32


def in_cache(count: int, size: int) -> list[slice]:
    """Runs of `count` items of `size` entries each, short enough to stay in the processor's cache."""
    step = max(1, _ENTRIES_IN_CACHE // size)
    return [slice(first, first + step) for first in range(0, count, step)]


def _read(paths: Floats, rows: Floats) -> Floats:
    """paths @ rowsᵀ, with no product spent on coordinates that no row reads."""
    if rows.size and (np.count_nonzero(rows, axis=1) == 1).all():
        return paths[:, (rows != 0).argmax(axis=1)] * rows.sum(axis=1)
    used = np.flatnonzero(rows.any(axis=0))
    return paths[:, used] @ rows[:, used].T
