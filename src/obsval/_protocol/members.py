"""The ways to get E[Θ | readings] from a Process: by a line, by a series, or by simulation."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import ClassVar, Literal, Self

import numpy as np

from obsval._model import (
    Affine,
    Conditional,
    Floats,
    Grid,
    Marginals,
    Mask,
    Observation,
    Process,
    Target,
    Transform,
    TransformedMarginals,
    figures_of,
    in_cache,
    patterns,
    precision_for,
)
from obsval._protocol.link import Regression
from obsval._protocol.logistic import logistic_slopes

_ROUNDING = 1e-10  # a variance below this share of another is none
_CURVE_STREAM = 8
_NOISE_STREAM = 9
_CURVES = 32  # each is used with both signs


class Member(ABC):
    """One model's estimate from a protocol's readings."""

    @abstractmethod
    def predict(self, target: Target, readings: Floats, design: Floats) -> Floats:
        """Estimates (m,) from readings (m, d), which are NaN where missed."""

    @abstractmethod
    def explained_variance(self, target: Target, readings: Floats, design: Floats, taken: Mask) -> Floats:
        """The part (m,) of each unit's `prior_variance` that its numbers would explain, had it those that are `taken`."""

    @abstractmethod
    def prior_variance(self, target: Target, readings: Floats, design: Floats) -> Floats:
        """The variance (m,) of the target, or of a linear form that is like it, before any reading."""

    def scale_for(self, planned: Mask, explained: float) -> float:
        """The factor on those variances at which the `planned` numbers (m, d) explain what they did in the pilot."""
        return 1.0


@dataclass(frozen=True, eq=False)
class JointMember(Member):
    """The readings, which `to_scale` brings to the scale of its `law`, are jointly Gaussian with what is hidden."""

    law: Conditional
    to_scale: Callable[[Floats], Floats]
    variance: float = field(
        default=0.0, kw_only=True
    )  # of the form in `_cross`; files before format 3 hold none

    @property
    def is_in_users_units(self) -> bool:
        return True

    def explained_variance(self, target: Target, readings: Floats, design: Floats, taken: Mask) -> Floats:
        explained = np.empty(len(taken))
        for units, own in patterns(np.where(taken, 0.0, np.nan)):
            explained[units] = self.explained(own)
        return explained

    def prior_variance(self, target: Target, readings: Floats, design: Floats) -> Floats:
        return np.full(len(readings), self.variance)

    def scale_for(self, planned: Mask, explained: float) -> float:
        whole = self.explained(planned[0])
        return explained / whole if whole > 0 else 0.0

    @property
    def _cross(self) -> Floats:
        """Each reading's covariance with the target, or with a linear form that is like it."""
        return self.law.cross[:, 0]

    def explained(self, taken: Mask) -> float:
        """The variance that these readings explain."""
        return float(np.sum((self._cross[taken] @ self.law.whitener(taken)) ** 2))


class LinearMember(JointMember):
    """The one hidden value is the estimate."""

    is_linear: ClassVar[bool] = True  # in the readings

    def predict(self, target: Target, readings: Floats, design: Floats) -> Floats:
        estimates = np.empty(len(readings))
        for posterior in self.law.given(self.to_scale(readings), design):
            estimates[posterior.units] = posterior.means[:, 0]
        return estimates


class PointwiseMember(LinearMember):
    """The same for g of the readings."""

    is_linear = False


@dataclass(frozen=True, eq=False)
class _OfRecords(JointMember):
    """The hidden values are the whole record, on the scale of `transform`. The target has these `weights` on it."""

    transform: Transform
    weights: Floats

    @property
    def is_in_users_units(self) -> bool:
        return self.transform.is_identity

    @property
    def _cross(self) -> Floats:
        return self.law.cross @ self.weights

    @property
    def _own(self) -> Mask:
        """The coordinates of the channels that the target is of."""
        by_channel = self.weights.reshape(max(len(self.transform.channels), 1), -1) != 0
        return np.repeat(by_channel.any(axis=1), by_channel.shape[1])

    @property
    def _spread(self) -> float:
        """About one standard deviation of the target's signal, in its own units."""
        return self._in_units(
            self.law.slopes[0, self._own].mean(), np.sqrt(self.law.variances[self._own].max())
        )

    def _in_units(self, centre: float, spread: float) -> float:
        ends = self.transform.inverse(centre + spread * np.array([-1.0, 1.0]), np.full(2, self._own.argmax()))
        return float(np.ptp(ends) / 2)


class SeriesMember(_OfRecords):
    """The Bayes predictor Σ ω_j E[g(X_j) | readings]."""

    def predict(self, target: Target, readings: Floats, design: Floats) -> Floats:
        # One common scale for all times, so that g is expanded once.
        profile = self.law.slopes[0, self._own]
        centre = profile.mean()
        spread = float(np.sqrt(self.law.variances[self._own].max()) + np.ptp(profile) / 4) or 1.0
        latent = target.g.firm(self._spread).latent(self.weights, self._marginals(centre, spread))
        estimates = np.empty(len(readings))
        for posterior in self.law.given(self.to_scale(readings), design):
            left = self.law.variances - (posterior.gain**2).sum(axis=0)
            left = np.where(left > _ROUNDING * self.law.variances, left, 0.0)
            estimates[posterior.units] = latent.expected(
                (posterior.means - centre) / spread, left / spread**2
            )
        return estimates

    def _marginals(self, centre: float, spread: float) -> Marginals:
        ones = np.ones(len(self.weights))
        affine = Affine(centre * ones, spread * ones)
        if self.transform.is_identity:
            return affine
        return TransformedMarginals(self.transform, affine, self._in_units(centre, spread) * ones)


@dataclass(frozen=True, eq=False)
class SimulatedMember(_OfRecords):
    """The target's mean over curves that agree with the readings."""

    draws: Floats  # (n, width + d), residuals and their readings
    precision: type = np.float64

    def predict(self, target: Target, readings: Floats, design: Floats) -> Floats:
        target = target.firm(self._spread)
        curves, read = np.split(self.draws, [len(self.weights)], axis=1)
        estimates = np.empty(len(readings))
        for posterior in self.law.given(self.to_scale(readings), design):
            unknown = curves - read[:, posterior.taken] @ posterior.whitening @ posterior.gain
            unknown = np.vstack([unknown, -unknown]).astype(self.precision)
            means: Floats = posterior.means.astype(self.precision)
            figures = np.empty((len(means), len(unknown)))
            for some in in_cache(len(means), unknown.size):
                paths = means[some, None] + self._scaled(unknown, posterior.scores[some])
                figures[some] = self._figures(target, paths, readings[posterior.units[some]])
            estimates[posterior.units] = defined_means(figures)
        return estimates

    def _scaled(self, unknown: Floats, scores: Floats) -> Floats:
        """What the readings leave unknown, for units with these whitened readings. It is the same for all of them."""
        return unknown

    def _figures(self, target: Target, paths: Floats, readings: Floats) -> Floats:
        """Of paths (m, n, width). A signal alongside enters as it was recorded, and only its gaps are simulated."""
        if not target.uses_alongside:
            return figures_of(target, self.transform, paths)
        first = target.scope.grid.readable_width
        curves = self.transform.inverse(paths)
        known = readings[:, None, first - paths.shape[-1] :]
        np.copyto(curves[..., first:], known, where=~np.isnan(known))
        return target.of_paths(curves)


def defined_means(figures: Floats) -> Floats:
    """Each row's mean, without the curves for which the figure is not defined."""
    is_defined = np.isfinite(figures)
    return np.where(is_defined, figures, 0).sum(axis=1) / np.maximum(is_defined.sum(axis=1), 1)


@dataclass(frozen=True, eq=False)
class ExampleMember(_OfRecords):
    """A regression on simulated readings and their target, a `table` (n, d + 1). It stands in for a function's code."""

    table: Floats

    def predict(self, target: Target, readings: Floats, design: Floats) -> Floats:
        estimates = np.empty(len(readings))
        for posterior in self.law.given(self.to_scale(readings), design):
            examples = _summaries(self.table[:, :-1][:, posterior.taken])
            new = _summaries(readings[np.ix_(posterior.units, posterior.taken)])
            centre = examples.mean(axis=0)
            scale = examples.std(axis=0) + 1e-300
            own, new = (
                _with_products((one - centre) / scale, posterior.taken.sum()) for one in (examples, new)
            )
            estimates[posterior.units] = self._regressed(own, new)
        return estimates

    def _regressed(self, own: Floats, new: Floats) -> Floats:
        gram = own.T @ own + 1e-4 * len(own) * np.diag(np.arange(own.shape[1]) > 0)
        return new @ np.linalg.solve(gram, self.table[:, -1] @ own)


class AnswerMember(ExampleMember):
    """The same by logistic regression, for a function that says only yes or no."""

    def _regressed(self, own: Floats, new: Floats) -> Floats:
        pull = np.where(np.arange(own.shape[1]) > 0, 1.0, 0.01)
        slopes = logistic_slopes(own, self.table[:, -1], np.ones(len(own)), 0 * pull, pull)
        return (1 + np.tanh(new @ slopes / 2)) / 2


def _summaries(readings: Floats) -> Floats:
    """Features (n, 2d + 1) in which most figures are nearly linear: the readings, sorted too, and their spread."""
    if not readings.shape[1]:
        return readings
    return np.column_stack([readings, np.sort(readings, axis=1), readings.std(axis=1)])


def _with_products(features: Floats, count: int) -> Floats:
    """With an intercept, and with the products of a few readings, which are held in so as not to run away."""
    first, second = np.triu_indices(count if count <= 8 else 0)
    bounded = features.clip(-4, 4)
    return np.column_stack([np.ones(len(features)), features, bounded[:, first] * bounded[:, second]])


class AnyComponent(ABC):
    """A fitted law with a way to estimate the target under it. It becomes a `Member` once the readings are known."""

    kind: str

    @abstractmethod
    def member(self, target: Target, observation: Observation, noise: Floats) -> Member:
        """For numbers whose error variances (d,) are `noise`."""

    @abstractmethod
    def between_times(self, grid: Grid) -> tuple[Floats, Floats]:
        """Each coordinate's mean, and its variance about the line through its neighbours, in the user's units."""

    @property
    def processes(self) -> tuple[Process, ...]:
        """The joint laws that it holds, which are large and which others may share."""
        return ()

    def changed(self, change: Callable[[Process], Process]) -> Self:
        """With each of those processes changed."""
        return self


@dataclass(frozen=True, eq=False)
class Component(AnyComponent):
    """Of a joint `Process`.

    "pointwise" is a line in g of the readings, under a process of g(X). The process of "readings" is that of one
    protocol's own numbers and the target.
    """

    kind: Literal["linear", "pointwise", "readings", "series", "simulation", "examples", "answers"]
    process: Process
    regression: Regression | None = None  # of the target on the process, for the first two kinds
    table: Floats | None = None  # for the last two kinds
    seed: int = 0

    @property
    def processes(self) -> tuple[Process, ...]:
        return (self.process,)

    def changed(self, change: Callable[[Process], Process]) -> Self:
        return replace(self, process=change(self.process))

    def between_times(self, grid: Grid) -> tuple[Floats, Floats]:
        return self.process.transform.inverse(self.process.slopes[0]), self.process.roughness(grid.times)

    def member(self, target: Target, observation: Observation, noise: Floats) -> Member:
        member = self._member(target, observation, noise)
        if self.kind == "readings":
            return member
        loading = target.loading if self.regression is None else self.regression.loading
        return replace(member, variance=float(loading @ self.process.covariance @ loading))

    def _member(self, target: Target, observation: Observation, noise: Floats) -> JointMember:
        process = self.process
        if self.kind == "readings":
            law = process.conditional(np.eye(process.size)[:-1], np.zeros(process.size - 1))
            return LinearMember(_projected(law, process.slopes[:, -1], np.eye(process.size)[-1]), Transform())
        between = observation.between_variances(partial(process.roughness, observation.grid.times))
        noise = between + (0 * noise if self.kind == "pointwise" else noise)
        law = process.conditional(observation.rows, noise)
        to_scale = partial(process.transform, at=observation.coordinates)
        if self.regression is not None:
            law = _projected(law, self.regression.slopes, self.regression.loading)
            if self.kind == "linear":
                return LinearMember(law, to_scale)
            is_own = target.own_coordinates[observation.coordinates]
            return PointwiseMember(law, partial(pointwise, target, is_own=is_own))
        channels = process.size // observation.grid.size
        transform = Transform(process.transform.channels or (None,) * channels, observation.grid.size)
        if self.kind == "series":
            return SeriesMember(law, to_scale, transform, target.loading)
        if self.table is not None:
            regression = AnswerMember if self.kind == "answers" else ExampleMember
            return regression(law, to_scale, transform, target.loading, self.table)
        draws = self._draws(target, observation.rows, process.on_own_scale(observation.rows, noise))
        own = target.own_coordinates
        precision = precision_for(target, process.slopes[0, own], np.sqrt(law.variances[own]))
        return SimulatedMember(law, to_scale, transform, target.loading, draws, precision=precision)

    def _draws(self, target: Target, rows: Floats, noise: Floats) -> Floats:
        # An event needs more of them, since each says only yes or no.
        count = 2 * _CURVES if target.is_binary else _CURVES
        own, of_record = _normals(self.seed, _CURVE_STREAM, (2, count, self.process.size))
        residuals = own @ self.process.root.T
        read = residuals @ rows.T + np.sqrt(noise) * _normals(self.seed, _NOISE_STREAM, (len(rows), count)).T
        return np.hstack([residuals + np.sqrt(self.process.noise) * of_record, read])


@lru_cache(maxsize=8)
def _normals(seed: int, stream: int, shape: tuple[int, ...]) -> Floats:
    # NumPy keeps this generator's stream the same in every version, as a saved protocol needs.
    return np.random.RandomState(np.random.MT19937([seed, stream])).standard_normal(shape)


def pointwise(target: Target, values: Floats, is_own: Mask) -> Floats:
    """g of the columns that are of the target's own signal, and the others as they are."""
    return np.where(is_own, target.g(values), values)


def _projected(law: Conditional, slopes: Floats, loading: Floats) -> Conditional:
    """With one hidden value: design · slopes + loading · the residual."""
    return replace(law, cross=law.cross @ loading[:, None], slopes=slopes[:, None], variances=np.zeros(1))
