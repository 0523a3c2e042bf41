"""A protocol as linear algebra: its rows, its noise, and what it shares with another."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space

from obsval._model import Floats, reciprocal, whitener

# Singular values below this count as 0, among rows of unit length.
RANK_TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class LatentReadings:
    """Y = rows · Z + noise, with rows (d, p) and error variances (d,)."""

    rows: Floats
    noise: Floats

    @classmethod
    def none(cls, size: int) -> "LatentReadings":
        return cls(np.zeros((0, size)), np.zeros(0))

    def __len__(self) -> int:
        return len(self.noise)

    def plus(self, rows: Floats) -> "LatentReadings":
        """These readings and further noiseless ones."""
        return LatentReadings(np.vstack([self.rows, rows]), np.pad(self.noise, (0, len(rows))))

    def joint(self, loading: Floats) -> Floats:
        """The rows of (Θ, Y) for Θ = loadingᵀZ, shape (1 + d, p)."""
        return np.vstack([loading, self.rows])

    def coefficients(self, covariance: Floats, loading: Floats) -> Floats:
        """β of the best linear predictor of Θ."""
        root = whitener(self.rows @ covariance @ self.rows.T + np.diag(self.noise))
        return root @ (root.T @ (self.rows @ (covariance @ loading)))

    def value(self, covariance: Floats, loading: Floats) -> float:
        """The R² of that predictor."""
        cross = covariance @ loading
        explained = self.coefficients(covariance, loading) @ (self.rows @ cross)
        return float(np.clip(explained / (loading @ cross), 0, 1))

    def combined(self, weights: Floats) -> "LatentReadings":
        """The combinations in the columns of `weights`, rotated so that their errors are independent."""
        noise, rotation = np.linalg.eigh(weights.T @ (self.noise[:, None] * weights))
        return LatentReadings((weights @ rotation).T @ self.rows, np.maximum(noise, 0))

    def independent(self) -> "LatentReadings":
        """The same information, without the readings that are exact combinations of others."""
        with_errors = np.hstack([self.rows, np.diag(self.noise > 0)])
        return self.combined(row_basis(with_errors.T).T)

    def weights_within(self, rows: Floats) -> Floats:
        """A basis (d, k) of the combinations of these readings that lie in the span of `rows`."""
        basis = row_basis(rows)
        outside = self.rows - self.rows @ basis.T @ basis
        left, spectrum, _ = np.linalg.svd(outside)
        return left[:, np.sum(spectrum > RANK_TOLERANCE * np.linalg.norm(self.rows)) :]

    def within(self, rows: Floats) -> "LatentReadings":
        return self.combined(self.weights_within(rows))

    def lies_within(self, rows: Floats) -> bool:
        return self.weights_within(rows).shape[1] == len(self)

    def can_imitate(self, other: "LatentReadings") -> bool:
        """Whether `other` is a combination of these plus noise, and so is never worth more."""
        if not other.lies_within(self.rows):
            return False
        mix = other.rows @ np.linalg.pinv(self.rows)
        noise = np.diag(self.noise)
        spare = null_space(self.rows.T)
        mix -= mix @ noise @ spare @ np.linalg.pinv(spare.T @ noise @ spare) @ spare.T
        room = np.diag(other.noise) - mix @ noise @ mix.T
        return bool(np.all(np.linalg.eigvalsh(room) >= -1e-12 * self.noise.max(initial=0)))

    def ceiling(self, variance: float) -> float:
        """No target gets a value above s/(1 + s), where s sums the readings' signal-to-noise ratios."""
        if np.any(self.noise <= 0):
            return 1.0
        ratio = variance * float(np.abs(self.rows).sum(axis=1) ** 2 @ (1 / self.noise))
        return 1 - 1 / (1 + ratio)


def row_basis(rows: Floats) -> Floats:
    """Orthonormal rows with the same span."""
    unit = rows * reciprocal(np.linalg.norm(rows, axis=1))[:, None]
    _, spectrum, basis = np.linalg.svd(unit, full_matrices=False)
    return basis[spectrum > RANK_TOLERANCE]
