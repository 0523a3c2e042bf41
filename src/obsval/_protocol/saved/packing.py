"""A covariance in a given number of bytes: whole if it fits, and else as a low-rank part and a banded autoregression."""

from typing import Self

import numpy as np
from pydantic import model_validator

from obsval._model import Floats, Indices, reciprocal
from obsval._protocol.saved.fields import Array, Strict

_FEWEST_TERMS = 16
_RIDGE = 1e-6


class WholeCovariance(Strict):
    triangle: Array  # the lower one, row by row

    @property
    def size(self) -> int:
        return int(np.sqrt(2 * self.triangle.size))

    def build(self, times: int) -> Floats:
        lower = np.zeros((self.size, self.size))
        lower[np.tril_indices(self.size)] = self.triangle
        return lower + np.tril(lower, -1).T

    @model_validator(mode="after")
    def _is_a_triangle(self) -> Self:
        if self.triangle.shape != (self.size * (self.size + 1) // 2,):
            raise ValueError("its covariance is no square")
        return self


class PackedCovariance(Strict):
    """The correlation is factor · factorᵀ + R, where R's coordinates each depend on the b before them in time."""

    sd: Array  # (n,)
    factor: Array  # (n, r)
    slopes: Array  # (n, b), on the b coordinates before, in order of time and then of channel
    innovations: Array  # (n,), variances

    @property
    def size(self) -> int:
        return int(self.sd.size)

    def build(self, times: int) -> Floats:
        band = self.slopes.shape[1]
        rest = np.zeros((self.size + band, self.size + band))
        for at, slopes in enumerate(self.slopes.astype(float), band):
            rest[at, :at] = rest[:at, at] = slopes @ rest[at - band : at, :at]
            rest[at, at] = slopes @ rest[at, at - band : at] + self.innovations[at - band]
        places = band + np.argsort(_by_time(self.size, times))
        factor = self.factor.astype(float)
        return (factor @ factor.T + rest[np.ix_(places, places)]) * np.outer(self.sd, self.sd)

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        if not all(one.ndim == 2 and len(one) == self.size for one in (self.factor, self.slopes)):
            raise ValueError("its covariance is no square")
        if not self.sd.shape == self.innovations.shape == (self.size,):
            raise ValueError("its covariance is no square")
        return self


def pack(
    covariance: Floats, times: int, read: Indices, most_bytes: int
) -> WholeCovariance | PackedCovariance:
    """The covariances of the coordinates that are `read` are kept exactly, as far as there is room."""
    size = len(covariance)
    terms = max(most_bytes // (4 * size), _FEWEST_TERMS)
    if size + 1 <= terms:
        return WholeCovariance(triangle=covariance[np.tril_indices(size)])
    sd = np.sqrt(np.maximum(np.diag(covariance), 0))
    correlation = covariance * np.outer(reciprocal(sd), reciprocal(sd))
    rank = 2 * terms // 3
    band = terms - rank
    factor = _partial_cholesky(correlation, rank, read)
    order = _by_time(size, times)
    rest = np.pad((correlation - factor @ factor.T)[np.ix_(order, order)], (band, 0))
    slopes = np.empty((size, band))
    innovations = np.empty(size)
    for at in range(size):
        local = rest[at : at + band + 1, at : at + band + 1]
        slopes[at] = np.linalg.solve(local[:-1, :-1] + _RIDGE * np.eye(band), local[:-1, -1])
        innovations[at] = max(local[-1, -1] - slopes[at] @ local[:-1, -1], 0.0)
    single = {"factor": factor, "slopes": slopes, "innovations": innovations}
    return PackedCovariance(sd=sd, **{name: array.astype(np.float32) for name, array in single.items()})


def _by_time(size: int, times: int) -> Indices:
    """The coordinates in order of time, and then of channel."""
    return np.argsort(np.arange(size) % times, kind="stable")


def _partial_cholesky(correlation: Floats, rank: int, first: Indices) -> Floats:
    """Pivots on `first` with up to half of its columns, and then on whichever coordinate has most variance left."""
    factor = np.zeros((len(correlation), rank))
    left = np.diag(correlation).copy()
    forced = first[:: 1 + 2 * (len(first) - 1) // rank].tolist()
    for column in range(rank):
        pivot = forced[column] if column < len(forced) else int(left.argmax())
        if left[pivot] > _RIDGE:
            factor[:, column] = (correlation[pivot] - factor @ factor[pivot]) / np.sqrt(left[pivot])
            left -= factor[:, column] ** 2
    return factor
