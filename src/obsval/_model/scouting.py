"""A quick stand-in for a simulated value: the R² of a regression on the readings, for many protocols at once."""

from dataclasses import dataclass

import numpy as np

from obsval._model.arrays import Floats, Indices
from obsval._model.targets import Target

_ENTRIES_AT_ONCE = 1 << 18
_FEW_TO_SORT = 10  # up to here, exchanging whole rows is quicker than a sort


@dataclass(frozen=True, eq=False)
class RegressionScout:
    """Most figures are nearly linear in the readings, the same sorted, and their spread.

    The arrays hold n simulated units, standardised and in single precision, with a row for each candidate.
    """

    readings: Floats  # (candidates, n)
    passes: Floats | None  # (candidates, n), whether the reading shows the event
    expected: Floats | None  # (candidates, n), what is known beforehand of the reading
    last_rows: Floats  # (1 or 2, n): what is known beforehand of the target, if anything; and the target

    @classmethod
    def of(
        cls, readings: Floats, truth: Floats, target: Target, known: tuple[Floats, Floats] | None = None
    ) -> "RegressionScout":
        """From the readings (n, candidates). `known` holds what covariates alone would make of them and of Θ."""
        passes = _single(target.g(readings).T) if target.is_share else None
        if known is None:
            return cls(_standard(readings.T), passes, None, _standard(truth[None]))
        last_rows = np.vstack([_standard(known[1][None]), _standard(truth[None])])
        return cls(_standard(readings.T), passes, _standard(known[0].T), last_rows)

    def r2(self, sets: Indices) -> Floats:
        """For each set of candidates (c, d)."""
        at_once = max(1, _ENTRIES_AT_ONCE // (3 * (sets.shape[1] + 1) * self.readings.shape[1]))
        return np.concatenate(
            [self._r2(sets[first : first + at_once]) for first in range(0, len(sets), at_once)]
        )

    def _r2(self, sets: Indices) -> Floats:
        readings = self.readings[sets]
        ordered = _sorted(readings)
        # The sorted readings have the same sum as the readings, so one of them is left out.
        parts = [readings, ordered[:, 1:], _spread(readings)]
        if self.passes is not None:
            parts.append(self.passes[sets].max(axis=1, keepdims=True))
        if self.expected is not None:
            parts.append(self.expected[sets])
        parts.append(np.broadcast_to(self.last_rows, (len(sets), *self.last_rows.shape)))
        features = np.concatenate(parts, axis=1)
        features -= features.mean(axis=2, keepdims=True)
        moments = (features @ features.mT).astype(float) / features.shape[2]
        gram = moments[:, :-1, :-1]
        cross = moments[:, :-1, -1:]
        # The ridge lies above the rounding of single precision.
        ridge = np.eye(gram.shape[1]) * (1e-5 * gram + 1e-12)
        explained = (cross * np.linalg.solve(gram + ridge, cross)).sum(axis=(1, 2))
        return np.asarray(1 - (1 - explained) / (1 - min(gram.shape[1] / features.shape[2], 0.5)))


def _spread(readings: Floats) -> Floats:
    """The root of the sum of squares about the mean, along the middle axis of (c, d, n)."""
    centred = readings - readings.mean(axis=1, keepdims=True)
    return np.sqrt(np.einsum("cdn,cdn->cn", centred, centred))[:, None]


def _single(values: Floats) -> Floats:
    return np.ascontiguousarray(values, dtype=np.float32)


def _standard(values: Floats) -> Floats:
    """With one centre and one scale for all rows, which keeps their order."""
    values = values.astype(float)
    return _single((values - values.mean()) / (values.std() or 1.0))


def _sorted(readings: Floats) -> Floats:
    """Along the middle axis of (c, d, n)."""
    size = readings.shape[1]
    if size > _FEW_TO_SORT:
        return np.sort(readings, axis=1)
    ordered = readings.copy()
    for sweep in range(size):
        low = ordered[:, sweep % 2 : size - 1 : 2]
        high = ordered[:, sweep % 2 + 1 :: 2]
        lower = np.minimum(low, high)
        np.maximum(low, high, out=high)
        low[:] = lower
    return ordered
