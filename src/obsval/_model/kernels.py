"""Correlation kernels, and the check that a matrix is a correlation."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from obsval._errors import InputError
from obsval._model.arrays import Floats
from obsval._model.grid import check_size

_ROUNDING = 1e-8


class Kernel(ABC):
    """A correlation between times. Kernels mix as `0.2 * Trait() + 0.8 * OU(2)`."""

    @abstractmethod
    def matrix(self, times: Floats) -> Floats:
        """The correlation matrix at p times, shape (p, p)."""

    def _parts(self) -> tuple[tuple[float, "Kernel"], ...]:
        return ((1.0, self),)

    def __add__(self, other: "Kernel") -> "Kernel":
        return Mixture(self._parts() + other._parts())

    def __mul__(self, share: float) -> "Kernel":
        return Mixture(tuple((share * weight, kernel) for weight, kernel in self._parts()))

    __rmul__ = __mul__


@dataclass(frozen=True)
class OU(Kernel):
    """exp(−u/τ) at lag u."""

    tau: float

    def matrix(self, times: Floats) -> Floats:
        return np.exp(-_lags(times, self.tau, "tau"))


@dataclass(frozen=True)
class Matern(Kernel):
    """Matérn-3/2: (1 + 2u/τ) exp(−2u/τ) at lag u."""

    tau: float

    def matrix(self, times: Floats) -> Floats:
        scaled = 2 * _lags(times, self.tau, "tau")
        return (1 + scaled) * np.exp(-scaled)


@dataclass(frozen=True)
class Periodic(Kernel):
    """Damped periodic: exp(−u/τ) cos(2πu/period) at lag u."""

    tau: float
    period: float

    def matrix(self, times: Floats) -> Floats:
        return OU(self.tau).matrix(times) * np.cos(2 * np.pi * _lags(times, self.period, "period"))


@dataclass(frozen=True)
class Trait(Kernel):
    """A level that each unit keeps throughout: correlation 1 at every lag."""

    def matrix(self, times: Floats) -> Floats:
        return np.ones((len(times), len(times)))


@dataclass(frozen=True)
class TimeVarying(Kernel):
    """exp(−u/√(τ(s)τ(t))) between times s and t. Not every τ(·) gives a correlation."""

    tau: Callable[[Floats], Floats]

    def matrix(self, times: Floats) -> Floats:
        scales = np.broadcast_to(np.asarray(self.tau(times), dtype=float), times.shape)
        if not (np.isfinite(scales) & (scales > 1e-100)).all():
            raise InputError("The time scale tau must stay above 0 over the whole horizon.")
        matrix = np.exp(-_lags(times, 1.0, "tau") / np.sqrt(np.outer(scales, scales)))
        _check_semidefinite(matrix, "This time-varying kernel", "Let tau change more slowly.")
        return matrix


@dataclass(frozen=True)
class Mixture(Kernel):
    """A weighted average of kernels; the weights are scaled to sum to 1."""

    parts: tuple[tuple[float, Kernel], ...]

    def _parts(self) -> tuple[tuple[float, Kernel], ...]:
        return self.parts

    def matrix(self, times: Floats) -> Floats:
        weights = [weight for weight, _ in self.parts]
        if min(weights) < 0 or not 0 < sum(weights) < math.inf:
            raise InputError("A mixture's weights must be 0 or more, and at least one must be above 0.")
        total = np.zeros((len(times), len(times)))
        for weight, kernel in self.parts:
            total += weight / sum(weights) * kernel.matrix(times)
        return total


def _lags(times: Floats, unit: float, name: str) -> Floats:
    if not 1e-100 < unit < math.inf:
        raise InputError(f"A kernel's {name} must be above 0, not {unit}.")
    return np.abs(times[:, None] - times[None, :]) / unit


def as_correlation(values: ArrayLike) -> Floats:
    """The matrix as floats, or an error that says why it is no correlation."""
    try:
        matrix = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError("A correlation matrix must be p rows of p numbers.") from error
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"A correlation matrix has p rows of p numbers; this one has shape {matrix.shape}.")
    check_size(len(matrix))
    faults = (
        (~np.isfinite(matrix), "is not a number. Fill in every entry."),
        (np.abs(matrix - matrix.T) > 1e-6, "differs from its mirror image. Make the matrix symmetric."),
        (
            np.diag(np.abs(np.diag(matrix) - 1) > 1e-6),
            "is on the diagonal but is not 1. Divide a covariance by the standard deviations first.",
        ),
        (np.abs(matrix) > 1 + 1e-6, "is outside −1 to 1. Correct it."),
    )
    for where, fault in faults:
        if where.any():
            row, column = np.argwhere(where)[0]
            raise InputError(f"This is no correlation matrix: row {row + 1}, column {column + 1} {fault}")
    matrix = np.clip((matrix + matrix.T) / 2, -1, 1)
    np.fill_diagonal(matrix, 1.0)
    _check_semidefinite(matrix, "This", "If its entries were rounded, give more digits.")
    return matrix


def _check_semidefinite(matrix: Floats, subject: str, fix: str) -> None:
    try:
        np.linalg.cholesky(matrix + _ROUNDING * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        raise InputError(
            f"{subject} is no correlation matrix: it is not positive semidefinite (its smallest eigenvalue "
            f"is {np.linalg.eigvalsh(matrix)[0]:.3g}). {fix}"
        ) from None
