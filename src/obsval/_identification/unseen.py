"""Readings at scattered times: the correlations that no unit shows, and how far they can move a value."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from obsval._identification.finding import Witness
from obsval._identification.invisible import Invisible, gradient
from obsval._identification.readings import LatentReadings
from obsval._model import Floats, Indices, Mask

_BARRIERS = (1e-3, 1e-4, 1e-5)
_OUTSIDE = 1e3  # the loss of a matrix that is no covariance


@dataclass(frozen=True, eq=False)
class Unseen(Invisible):
    labels: Indices  # (p, p): the coordinate that moves each entry, or −1 for one that is known
    size: int
    dimension: int

    @classmethod
    def of(cls, seen: Mask, is_stationary: bool) -> "Unseen":
        """`seen` (p, p) marks the pairs that some unit shows. If stationary, each speaks for all as far apart."""
        rows, columns = np.indices(seen.shape)
        keys = (
            np.abs(rows - columns)
            if is_stationary
            else np.minimum(rows, columns) * len(seen) + np.maximum(rows, columns)
        )
        is_free = ~np.isin(keys, keys[seen]) & (rows != columns)
        free = np.unique(keys[is_free])
        return cls(np.where(is_free, np.searchsorted(free, keys), -1), len(seen), len(free))

    def direction(self, coordinates: Floats) -> Floats:
        return np.append(coordinates, 0.0)[self.labels]

    def pairings(self, matrix: Floats) -> Floats:
        return np.bincount(self.labels.ravel() + 1, matrix.ravel(), self.dimension + 1)[1:].astype(float)

    def contains(self, matrix: Floats) -> bool:
        return bool(
            np.allclose(self.direction(self.pairings(matrix) / self.pairings(np.ones_like(matrix))), matrix)
        )

    def fixes(self, rows: Floats) -> bool:
        used = np.flatnonzero(rows.any(axis=0))
        return bool((self.labels[np.ix_(used, used)] < 0).all())

    def furthest(
        self, correlation: Floats, readings: LatentReadings, loading: Floats, sign: float
    ) -> Witness:
        """A matrix that differs only where nothing was seen, with the highest (sign 1) or lowest value found."""

        def loss(coordinates: Floats, barrier: float) -> tuple[float, Floats]:
            matrix = correlation + self.direction(coordinates)
            spectrum, vectors = np.linalg.eigh(matrix)
            if spectrum[0] <= 0:
                return _OUTSIDE, np.zeros(self.dimension)
            share = 1 - readings.value(matrix, loading)
            # `gradient` is that of the explained variance over a fixed total, and here the total moves too.
            slope = gradient(readings, matrix, loading) - (1 - share) * np.outer(loading, loading) / (
                loading @ matrix @ loading
            )
            value = sign * share - barrier * np.log(spectrum).sum()
            return float(value), -self.pairings(sign * slope + barrier * (vectors / spectrum) @ vectors.T)

        # The optimiser's first step has length 1, which would leave the class.
        scale = float(np.linalg.eigvalsh(correlation)[0]) / self.size**0.5
        scaled = np.zeros(self.dimension)

        def scaled_loss(point: Floats, barrier: float) -> tuple[float, Floats]:
            value, slope = loss(scale * point, barrier)
            return value, scale * slope

        found = [correlation]
        for barrier in _BARRIERS:
            scaled = minimize(
                scaled_loss, scaled, (barrier,), "L-BFGS-B", True, options={"maxiter": 60, "gtol": 0.0}
            ).x
            found.append(correlation + self.direction(scale * scaled))
        witnesses = [
            Witness(readings.value(one, loading), one) for one in found if np.linalg.eigvalsh(one)[0] > 0
        ]
        return max(witnesses, key=lambda one: sign * one.value)
