"""The directions in which K can move without changing the realised data."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, null_space, qr, toeplitz

from obsval._identification.classes import lag_forms
from obsval._identification.evidence import Evidence
from obsval._identification.readings import RANK_TOLERANCE, LatentReadings, row_basis
from obsval._model import Floats, Indices


class Invisible(ABC):
    """The symmetric Δ of a class with GΔGᵀ = 0, through a basis that is never stored as matrices."""

    size: int
    dimension: int

    @abstractmethod
    def direction(self, coordinates: Floats) -> Floats:
        """Σ coordinates_i Δ_i, shape (p, p)."""

    @abstractmethod
    def pairings(self, matrix: Floats) -> Floats:
        """tr(matrixᵀ Δ_i) for each i: the adjoint of `direction`."""

    @abstractmethod
    def fixes(self, rows: Floats) -> bool:
        """Whether rows · Δ · rowsᵀ = 0 for every invisible Δ."""

    def contains(self, matrix: Floats) -> bool:
        projection = self.direction(self._coordinates(matrix))
        return bool(np.abs(matrix - projection).max() <= 1e-8 * np.abs(matrix).max())

    def _coordinates(self, matrix: Floats) -> Floats:
        return self.pairings(matrix)


def invisible(evidence: Evidence, rows: Floats | None = None) -> Invisible:
    """The invisible directions of the evidence's class, for its own rows unless others are given."""
    seen = row_basis(evidence.rows if rows is None else rows)
    if evidence.is_stationary:
        return _Stationary(seen, evidence.unit_variance)
    size = evidence.size
    # Columns span the combinations of the diagonal that may not move.
    if evidence.frees_variances:
        held = np.zeros((size, 0))
    else:
        held = np.eye(size) if evidence.unit_variance else null_space(np.ones((1, size)))
    return _General(seen, held)


def gradient(readings: LatentReadings, covariance: Floats, loading: Floats) -> Floats:
    """The matrix whose pairing with an invisible Δ is D(Δ) = (2ωᵀΔBᵀβ − βᵀBΔBᵀβ) / ωᵀKω."""
    residual = loading - readings.rows.T @ readings.coefficients(covariance, loading)
    return (np.outer(loading, loading) - np.outer(residual, residual)) / (loading @ covariance @ loading)


class _Stationary(Invisible):
    """Toeplitz directions; the basis is orthonormal in the lag covariances."""

    def __init__(self, seen: Floats, unit_variance: bool) -> None:
        self.size = seen.shape[1]
        forms = lag_forms(seen)[np.triu_indices(len(seen))]
        held = np.vstack([forms, np.eye(int(unit_variance), self.size)])
        self._lags = null_space(np.linalg.qr(held, mode="r"), rcond=RANK_TOLERANCE)
        self.dimension = self._lags.shape[1]

    def direction(self, coordinates: Floats) -> Floats:
        return toeplitz(self._lags @ coordinates)

    def pairings(self, matrix: Floats) -> Floats:
        lag = toeplitz(np.arange(self.size))
        return np.bincount(lag.ravel(), matrix.ravel()) @ self._lags

    def _coordinates(self, matrix: Floats) -> Floats:
        return matrix[0] @ self._lags

    def fixes(self, rows: Floats) -> bool:
        return bool(np.abs(lag_forms(row_basis(rows)) @ self._lags).max(initial=0) < 10 * RANK_TOLERANCE)


class _General(Invisible):
    """Any direction whose diagonal is held; the basis is orthonormal in the Frobenius norm.

    In a frame whose first vectors span the rows of G, Δ is 0 in the leading block. Holding the diagonal
    adds at most p conditions on the other entries, and Householder reflections remove those.
    """

    def __init__(self, seen: Floats, held: Floats) -> None:
        self._seen = seen
        (rank, self.size) = seen.shape
        self._projector = seen.T @ seen
        spectrum, vectors = np.linalg.eigh(held.T @ (np.eye(self.size) - self._projector**2) @ held)
        kept = spectrum > 1e-12
        # With their leading blocks removed, the diagonal matrices of these columns are orthonormal.
        self._diagonals = held @ vectors[:, kept] / np.sqrt(spectrum[kept])
        self.dimension = (self.size * (self.size + 1) - rank * (rank + 1)) // 2 - int(kept.sum())

    def _unseen(self, matrix: Floats) -> Floats:
        return matrix - self._seen.T @ (self._seen @ matrix @ self._seen.T) @ self._seen

    def fixes(self, rows: Floats) -> bool:
        basis = row_basis(rows)
        for first, second in zip(*np.triu_indices(len(basis)), strict=True):
            form = np.outer(basis[first], basis[second])
            form = self._unseen(form + form.T)
            form -= self._unseen(np.diag(self._diagonals @ (self._diagonals.T @ np.diag(form))))
            if np.abs(form).max() > 10 * RANK_TOLERANCE:
                return False
        return True

    @cached_property
    def _frame(self) -> Floats:
        return np.hstack([self._seen.T, null_space(self._seen)])

    @cached_property
    def _entries(self) -> tuple[Indices, Indices, Floats]:
        """The row, column and Frobenius weight of each entry outside the leading block."""
        row, column = np.triu_indices(self.size)
        row = row[column >= len(self._seen)]
        column = column[column >= len(self._seen)]
        return row, column, np.where(row == column, 1.0, np.sqrt(2))

    @cached_property
    def _reflections(self) -> tuple[Floats, Floats]:
        row, column, weight = self._entries
        frame = self._frame
        conditions = [weight * ((frame.T * diagonal) @ frame)[row, column] for diagonal in self._diagonals.T]
        return qr(np.array(conditions).T, mode="raw", overwrite_a=True)[0]

    def _reflect(self, vector: Floats, transpose: str) -> Floats:
        if not self._diagonals.size:
            return vector
        return lapack.dormqr("L", transpose, *self._reflections, vector[:, None], 1)[0][:, 0]

    def direction(self, coordinates: Floats) -> Floats:
        row, column, weight = self._entries
        inner = np.zeros((self.size, self.size))
        entries = self._reflect(np.pad(coordinates, (self._diagonals.shape[1], 0)), "N")
        inner[row, column] = inner[column, row] = entries / weight
        return self._frame @ inner @ self._frame.T

    def pairings(self, matrix: Floats) -> Floats:
        row, column, weight = self._entries
        inner = self._frame.T @ (matrix + matrix.T) @ self._frame / 2
        return self._reflect(weight * inner[row, column], "T")[self._diagonals.shape[1] :]
