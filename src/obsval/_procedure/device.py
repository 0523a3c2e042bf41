"""What a protocol would have read of the pilot's units."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from obsval._calibration.sample import Sample
from obsval._model import Action, Floats, Grid, Indices, error_variances
from obsval._resampling.parallel import generator

_NOISE_STREAM = 1


def read_rows(values: Floats, rows: Floats, least: float = 0.5) -> Floats:
    """Each row's average of values (m, p), shape (m, d); missing if under `least` of it was observed."""
    observed = ~np.isnan(values) @ rows.T
    averages = np.nan_to_num(values) @ rows.T / np.where(observed > 0, observed, 1.0)
    return np.where((observed > 0) & (observed >= least - 1e-9), averages, np.nan)


@dataclass(frozen=True, eq=False)
class Device:
    """Takes future readings from the pilot's, adding whatever noise they have beyond the pilot's own."""

    grid: Grid
    pilot_noise: float
    seed: int

    def _own_noise(self, rows: Floats) -> Floats:
        return self.pilot_noise * (rows**2).sum(axis=1)

    def noise(self, actions: Sequence[Action]) -> Floats:
        """The error variances of `read`: noise can be added to the pilot, but not taken away."""
        return np.maximum(error_variances(actions), self._own_noise(self.grid.rows(actions)))

    def is_quieter_than_pilot(self, actions: Sequence[Action]) -> bool:
        return bool((error_variances(actions) < self.noise(actions) * (1 - 1e-9)).any())

    def read(self, sample: Sample, actions: Sequence[Action]) -> Floats:
        """Readings (m, d)."""
        return self.with_noise(read_rows(sample.values, self.grid.rows(actions)), actions, sample.ids)

    def with_noise(self, readings: Floats, actions: Sequence[Action], ids: Indices) -> Floats:
        """A unit's error at an action is the same in every protocol and fold."""
        rows, readings = self.grid.rows(actions), readings.copy()
        seen: Counter[int] = Counter()
        for column, excess in enumerate(self.noise(actions) - self._own_noise(rows)):
            key = zlib.crc32(np.flatnonzero(rows[column]).astype("<i8").tobytes())
            seen[key] += 1
            if excess > 0:
                draws = generator(self.seed, _NOISE_STREAM, key, seen[key]).standard_normal(ids.max() + 1)
                readings[:, column] += np.sqrt(excess) * draws[ids]
        return readings
