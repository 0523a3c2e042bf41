"""The value of a protocol for a target that has no formula, by simulation from a Gaussian copula."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats
from obsval._model.latent import LinearTarget
from obsval._model.marginals import Marginals
from obsval._model.objective import Objective, reciprocal, whitener
from obsval._model.targets import Target

_ENTRIES = 1 << 22  # of the curves that one value simulates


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

    @property
    def is_exact(self) -> bool:
        """Whether `value` has no error, so that trying every protocol is a proof."""
        return False

    def error(self, rows: Floats, noise: Floats) -> float | None:
        """The standard error that simulation leaves in `value`."""
        return None

    def rough(self, rows: Floats, noise: Floats) -> float:
        """A quick figure that ranks protocols nearly as `value` does."""
        return self.value(rows, noise)

    def closer(self, rows: Floats, noise: Floats) -> float:
        """`value` from other draws, so that a search does not choose by the luck of those that are reported."""
        return self.value(rows, noise)


def root_of(covariance: Floats) -> Floats:
    """L with LLᵀ = the covariance, which is unique and so gives a seed the same draws everywhere."""
    jitter = 1e-9 * max(float(np.trace(covariance)) / len(covariance), 1e-300)
    try:
        return np.linalg.cholesky(covariance + jitter * np.eye(len(covariance)))
    except np.linalg.LinAlgError:
        spectrum, vectors = np.linalg.eigh(covariance)
        return (vectors * np.sqrt(np.maximum(spectrum, 0))) @ vectors.T


def summaries(readings: Floats) -> Floats:
    """Features (n, 2d + 1) in which most figures are nearly linear: the readings, sorted too, and their spread."""
    if not readings.shape[1]:
        return readings
    return np.column_stack([readings, np.sort(readings, axis=1), readings.std(axis=1)])


class _Draws(NamedTuple):
    known: Floats  # (n, q), the covariates
    latent: Floats  # (n, p), what they leave of Z
    paths: Floats  # (n, p)
    truth: Floats  # (n,)
    errors: np.random.SeedSequence


@dataclass(frozen=True, eq=False)
class Simulated(Approximate):
    """The Bayes value, or if `is_linear` the best-linear one. `reachable` is the share of Θ that the grid carries."""

    correlation: Floats
    marginals: Marginals
    target: Target
    seed: int = 0
    count: int = 2000
    known: Floats | None = None
    reachable: float = 1.0
    is_linear: bool = False

    @cached_property
    def _known(self) -> Floats:
        return np.zeros((len(self.correlation), 0)) if self.known is None else self.known

    @cached_property
    def _residual(self) -> Floats:
        return self.correlation - self._known @ self._known.T

    @cached_property
    def _root(self) -> Floats:
        return root_of(self._residual)

    def _curves(self, latent: Floats) -> Floats:
        return self.marginals.from_latent(latent, np.arange(len(self.correlation)))

    def _draw(self, stream: int, count: int) -> _Draws:
        own, errors = np.random.SeedSequence(self.seed, spawn_key=(7, stream)).spawn(2)
        random, size = np.random.default_rng(own), len(self.correlation)
        count = min(count, max(_ENTRIES // size, 500))
        known, latent = (
            random.standard_normal((count, self._known.shape[1])),
            random.standard_normal((count, size)) @ self._root.T,
        )
        paths = self._curves(latent + known @ self._known.T)
        truth = self.target.of_paths(paths)
        if np.isnan(truth).mean() > 0.05:
            raise InputError(
                f"The target {self.target.name} is not defined for many curves of the model. Guard its edge cases."
            )
        return _Draws(known, latent, paths, np.where(np.isnan(truth), np.nanmedian(truth), truth), errors)

    @cached_property
    def searching(self) -> _Draws:
        return self._draw(0, min(self.count, 4000))

    @cached_property
    def reporting(self) -> _Draws:
        return self._draw(1, self.count)

    @cached_property
    def variance(self) -> float:
        truth = self.reporting.truth
        if not np.ptp(truth) > 1e-9 * np.abs(truth).max():
            raise InputError(
                "The target is the same for every unit under this model, so no protocol has a value. "
                "Choose a target that varies, such as a threshold that the signal crosses in some units only."
            )
        return float(truth.var()) / self.reachable

    @property
    def mean(self) -> float:
        return float(self.reporting.truth.mean())

    @cached_property
    def guides(self) -> list[Objective]:
        """The mean over the target's times, and the target's own projection on the signal."""
        draws, sd, zero = self.searching, self.marginals.sd, np.zeros(len(self.correlation))
        guides = [
            Objective(self.correlation, LinearTarget(self.target.scope.support, zero, sd), sd, self.known)
        ]
        cross = (draws.truth - draws.truth.mean()) @ draws.latent / len(draws.truth)
        loading = np.linalg.solve(self._residual + 0.05 * np.eye(len(cross)), cross)
        if loading.any():
            guides.append(
                Objective(
                    self.correlation, LinearTarget(np.abs(loading), zero, np.sign(loading)), sd, self.known
                )
            )
        return guides

    def _errors(self, draws: _Draws, noise: Floats) -> Floats | float:
        if not noise.any():
            return 0.0
        return np.random.default_rng(draws.errors).standard_normal(
            (len(noise), len(draws.truth))
        ).T * np.sqrt(noise)

    def readings(self, draws: _Draws, rows: Floats, noise: Floats) -> Floats:
        used = np.flatnonzero(rows.any(axis=0))
        return draws.paths[:, used] @ rows[:, used].T + self._errors(draws, noise)

    def _regression_losses(self, draws: _Draws, rows: Floats, noise: Floats) -> Floats:
        readings = self.readings(draws, rows, noise)
        features = np.column_stack([draws.known, readings if self.is_linear else summaries(readings)])
        if not self.is_linear and self.target.is_share and len(noise):
            features = np.column_stack([features, self.target.g(readings).max(axis=1)])
        features, truth = features - features.mean(axis=0), draws.truth - draws.truth.mean()
        gram = features.T @ features
        slopes = np.linalg.solve(gram + np.diag(1e-9 * np.diag(gram) + 1e-300), truth @ features)
        return (truth - features @ slopes) ** 2 / (1 - min(features.shape[1] / len(truth), 0.5))

    def _losses(self, draws: _Draws, rows: Floats, noise: Floats) -> Floats:
        """Unbiased for each draw's squared error under the best predictor: half that of curves with the same readings."""
        if self.is_linear:
            return self._regression_losses(draws, rows, noise)
        latent_rows = rows * self.marginals.sd
        cross = self._residual @ latent_rows.T
        white = whitener(latent_rows @ cross + np.diag(noise))
        explained = (draws.latent @ latent_rows.T + self._errors(draws, noise)) @ white @ (cross @ white).T
        # What the readings leave unknown is independent of them, so another draw's serves, with either sign.
        centre, other = explained + draws.known @ self._known.T, np.roll(draws.latent - explained, 1, axis=0)
        twins = [self.target.of_paths(self._curves(centre + sign * other)) for sign in (1, -1)]
        return np.nan_to_num(np.mean([(twin - draws.truth) ** 2 for twin in twins], axis=0)) / 2

    def _share(self, losses: Floats, truth: Floats) -> float:
        return self.reachable * float(np.clip(1 - losses.mean() * reciprocal(np.array(truth.var())), 0, 1))

    def value(self, rows: Floats, noise: Floats) -> float:
        _ = self.variance
        return self._share(self._losses(self.reporting, rows, noise), self.reporting.truth)

    def error(self, rows: Floats, noise: Floats) -> float:
        truth, losses = self.reporting.truth, self._losses(self.reporting, rows, noise)
        influence = (losses - losses.mean() * (truth - truth.mean()) ** 2 / truth.var()) / truth.var()
        # Neighbouring draws share a curve.
        variance = influence.var() + 2 * max(float(influence @ np.roll(influence, 1)) / len(truth), 0.0)
        return self.reachable * float(np.sqrt(variance / len(truth)))

    def rough(self, rows: Floats, noise: Floats) -> float:
        return self._share(self._regression_losses(self.searching, rows, noise), self.searching.truth)

    def closer(self, rows: Floats, noise: Floats) -> float:
        return self._share(self._losses(self.searching, rows, noise), self.searching.truth)


class PlainlySimulated(Simulated):
    """The R² of the plain estimate, which may be negative."""

    def _losses(self, draws: _Draws, rows: Floats, noise: Floats) -> Floats:
        grid = self.target.scope.grid
        times = np.array([np.median(grid.times[np.flatnonzero(row) % grid.size]) for row in rows])
        own = rows @ self.target.scope.on_coordinates(np.ones(grid.size)) > 0
        plain = (
            self.target.plain(times[own], self.readings(draws, rows, noise)[:, own]) if own.any() else np.nan
        )
        return (np.where(np.isnan(plain), draws.truth.mean(), plain) - draws.truth) ** 2

    _regression_losses = _losses

    def _share(self, losses: Floats, truth: Floats) -> float:
        return self.reachable * float(1 - losses.mean() * reciprocal(np.array(truth.var())))
