"""How the author chooses the bins of a night from training data."""

from dataclasses import dataclass

import numpy as np

from obsval._paper.held_out import Bins
from obsval._paper.swaps import search
from obsval._paper.tolerances import Array
from obsval._paper.units import Binned

SWAPS = 3


@dataclass(frozen=True)
class TrainingMoments:
    """Of the readings and the target, once the covariates are taken out."""

    covariance: Array
    cross: Array
    variance: float
    varies: Array

    @classmethod
    def of(cls, units: Binned, floor: float = 1.0) -> "TrainingMoments":
        left = units.regress(np.column_stack([units.readings, units.targets]))[1]
        joint = left.T * units.weights @ left / units.weights.sum()
        spectrum, vectors = np.linalg.eigh(joint[:-1, :-1])
        lowest = floor * spectrum.mean() / len(set(units.subjects))
        covariance = vectors * np.maximum(spectrum, lowest) @ vectors.T
        return cls(covariance, joint[:-1, -1], joint[-1, -1], np.ptp(units.readings, axis=0) > 0)

    def for_quadrature(self) -> "TrainingMoments":
        """The same matrix as a correlation, for the plain mean of the bins that vary."""
        sd = np.sqrt(np.diag(self.covariance))
        weights = self.varies / self.varies.sum()
        correlation = self.covariance / np.outer(sd, sd)
        return TrainingMoments(
            correlation, correlation @ weights, weights @ correlation @ weights, self.varies
        )

    def value(self, bins: Bins) -> float:
        """The best-linear value."""
        cross = self.cross[bins]
        return float(cross @ np.linalg.solve(self.covariance[np.ix_(bins, bins)], cross) / self.variance)

    def extended(self, bins: Bins) -> Array:
        rows = self.covariance[bins]
        is_open = self.varies.copy()
        slopes = np.linalg.solve(rows[:, bins], rows)
        is_open[bins] = False
        unexplained = np.diag(self.covariance) - (rows * slopes).sum(axis=0)
        gains = (self.cross - self.cross[bins] @ slopes) ** 2 / np.where(is_open, unexplained, 1)
        return np.where(is_open, self.value(bins) + gains / self.variance, -np.inf)

    def best(self, budget: int, swaps: int = SWAPS) -> Bins:
        return search(self.extended, budget, swaps).chosen


def learned_protocols(training: Binned, budget: int) -> list[Bins]:
    """The target-aware one, and kernel quadrature's."""
    moments = TrainingMoments.of(training)
    return [moments.best(budget), moments.for_quadrature().best(budget)]
