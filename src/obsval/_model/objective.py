"""The value of a protocol: I = F/V."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats, Indices
from obsval._model.latent import LatentTarget, LinearTarget

# A reading adds nothing once this share of its variance is all that the others leave unexplained.
REDUNDANT = 1e-12
_FEW_READINGS = 32


@dataclass(frozen=True, eq=False)
class Objective:
    """A latent correlation K and a target, which together give every protocol its value.

    The first p of the n coordinates are the grid's times, with standard deviations `sd` in the
    user's units; any others cannot be read. `known` (n, q) is a factor of the Q that covariates give
    before any reading. `unreachable` is variance of the target that no time of the grid carries.
    """

    correlation: Floats
    target: LatentTarget
    sd: Floats
    known: Floats | None = None
    unreachable: float = 0.0

    @classmethod
    def best_linear(cls, covariance: Floats, known: Floats | None = None) -> "Objective":
        """cᵀΣ⁺c / Var Θ, from the joint covariance of (X₁ … X_p, Θ) and a factor of its known part."""
        correlation, sd = split_covariance(covariance)
        only_last = (np.arange(len(sd)) == len(sd) - 1).astype(float)
        if known is not None:
            known = known * reciprocal(sd)[:, None]
        return cls(correlation, LinearTarget(only_last, np.zeros(len(sd)), sd), sd[:-1], known)

    def linearised(self) -> "Objective":
        """The objective of this model's best-linear values."""
        if isinstance(self.target, LinearTarget):
            return self
        loading = self.target.weights * self.target.coefficients(1)[:, 0]
        cross = self.correlation @ loading
        scale = np.append(np.pad(self.sd, (0, len(loading) - len(self.sd))), 1.0)
        joint = np.block([[self.correlation, cross[:, None]], [cross, self.variance]])
        known = None if self.known is None else np.vstack([self.known, loading @ self.known]) * scale[:, None]
        return replace(Objective.best_linear(joint * np.outer(scale, scale), known), sd=self.sd)

    def thinned(self, count: int) -> "Objective":
        """With the target's times in `count` runs, each stood for by a new coordinate that cannot be read.

        That correlates with everything as its run does on average, so no time of the run gains by being its middle.
        """
        runs = np.array_split(self.target.active, count)
        size = len(self.correlation)
        shares = np.zeros((count, size))
        for row, run in zip(shares, runs, strict=True):
            row[run] = self.target.weights[run]
        weights = np.pad(shares.sum(axis=1), (size, 0))
        shares /= weights[size:, None]
        cross = shares @ self.correlation
        correlation = np.block([[self.correlation, cross.T], [cross, cross @ shares.T]])
        np.fill_diagonal(correlation, 1.0)
        target = self.target.at(np.append(np.arange(size), [run[len(run) // 2] for run in runs]), weights)
        known = None if self.known is None else np.vstack([self.known, shares @ self.known])
        return Objective(correlation, target, self.sd, known, self.unreachable)

    @cached_property
    def variance(self) -> float:
        """V, the variance of the target."""
        variance = self.target.total(self.correlation) + self.unreachable
        ceiling = (np.abs(self.target.weights) @ np.sqrt(np.maximum(self.target.variances, 0))) ** 2
        if not variance > 1e-12 * ceiling:
            raise InputError(
                "The target is the same for every unit under this model, so no protocol has a value. "
                "Choose a target that varies, such as a threshold that the signal crosses."
            )
        return variance

    @property
    def mean(self) -> float:
        size = len(self.correlation)
        return float(self.target.expected(np.zeros((1, size)), np.ones(size))[0])

    @property
    def known_factor(self) -> Floats:
        return np.zeros((len(self.correlation), 0)) if self.known is None else self.known

    def latent_rows(self, rows: Floats) -> Floats:
        """Rows (d, p) that read X, as rows (d, n) that read Z with the same noise."""
        return np.pad(rows * self.sd, ((0, 0), (0, len(self.correlation) - len(self.sd))))

    def factor(self, rows: Floats, noise: Floats) -> Floats:
        """U with Q = UUᵀ, shape (n, q + rank), for rows (d, p) and error variances (d,)."""
        latent = self.latent_rows(rows)
        known = self.known_factor
        used = np.flatnonzero(latent.any(axis=0))
        prior = (latent[:, used] @ self.correlation[used]).T
        cross = prior - known @ (latent @ known).T
        variances = np.einsum("dn,nd->d", latent, prior) + noise
        return np.hstack([known, cross @ whitener(latent @ cross + np.diag(noise), variances)])

    def given(self, coordinates: Indices) -> "Objective":
        """With these coordinates known exactly, before any reading."""
        return replace(self, known=known_with(self.correlation, self.known_factor, coordinates))

    def error(self, rows: Floats, noise: Floats) -> None:
        """An exact value has no standard error."""

    def value(self, rows: Floats, noise: Floats) -> float:
        """The R² of the best predictor of the target from these readings."""
        return float(np.clip(self.target.explained(self.factor(rows, noise)) / self.variance, 0, 1))


def known_with(correlation: Floats, known: Floats, coordinates: Indices) -> Floats:
    """The factor (n, q + rank) of the Q that the covariates and these exact coordinates give together."""
    cross = correlation[:, coordinates] - known @ known[coordinates].T
    return np.hstack([known, cross @ whitener(cross[coordinates], np.ones(len(coordinates)))])


def whitener(covariance: Floats, variances: Floats | None = None) -> Floats:
    """W, shape (d, rank), with WWᵀ a generalised inverse of the covariance.

    A pivoted Cholesky factorisation finds the rank, relative to `variances` (the diagonal by default).
    """
    size = len(covariance)
    unit = reciprocal(np.sqrt(np.maximum(np.diag(covariance) if variances is None else variances, 0)))
    scaled = covariance * np.outer(unit, unit)
    if size > _FEW_READINGS:
        return unit[:, None] * _whitener_by_lapack(scaled)
    left = np.diag(scaled).copy()
    lower = np.zeros((size, size))
    inverse = np.zeros((size, size))
    rank = 0
    while rank < size and left[pivot := int(left.argmax())] > REDUNDANT:
        root = np.sqrt(left[pivot])
        past = lower[pivot, :rank].copy()
        lower[:, rank] = (scaled[:, pivot] - lower[:, :rank] @ past) / root
        inverse[:, rank] = -(inverse[:, :rank] @ past) / root
        inverse[pivot, rank] += 1 / root
        left -= lower[:, rank] ** 2
        left[pivot] = 0
        rank += 1
    return unit[:, None] * inverse[:, :rank]


def _whitener_by_lapack(scaled: Floats) -> Floats:
    from scipy.linalg import lapack  # slow to load, and a few readings do without it

    lower, pivots, rank, _ = lapack.dpstrf(scaled, tol=REDUNDANT, lower=True)
    whitening = np.zeros((len(scaled), rank))
    if rank:
        whitening[pivots[:rank] - 1] = lapack.dtrtri(np.tril(lower[:rank, :rank]), lower=True)[0].T
    return whitening


def root_of(covariance: Floats) -> Floats:
    """L with LLᵀ = the covariance, which is unique and so gives a seed the same draws everywhere."""
    # In proportion to each variance, so that the unit of measure of one channel changes nothing.
    variances = np.diag(covariance)
    jitter = 1e-9 * np.where(variances > 0, variances, 1e-280)
    try:
        return np.linalg.cholesky(covariance + np.diag(jitter))
    except np.linalg.LinAlgError:
        spectrum, vectors = np.linalg.eigh(covariance)
        return (vectors * np.sqrt(np.maximum(spectrum, 0))) @ vectors.T


def split_covariance(covariance: Floats) -> tuple[Floats, Floats]:
    """The correlation and the standard deviations. A coordinate that never varies stands alone."""
    sd = np.sqrt(np.maximum(np.diag(covariance), 0))
    if (sd == 1).all():
        return covariance, sd
    unit = reciprocal(sd)
    correlation = np.clip(covariance * np.outer(unit, unit), -1, 1)
    np.fill_diagonal(correlation, 1.0)
    return correlation, sd


def reciprocal(values: Floats) -> Floats:
    """1/x, and 0 where x is not above 0."""
    return np.divide(1.0, values, out=np.zeros(np.shape(values)), where=values > 0)
