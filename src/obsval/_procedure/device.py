"""What a protocol would have read of some units."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from obsval._calibration.sample import Sample
from obsval._model import Action, Floats, Grid, Indices, Records, Target, error_variances
from obsval._pilot.pilot import Pilot
from obsval._pilot.weights import Weights
from obsval._procedure.tape import Tape, pooled, summary_of
from obsval._resampling.parallel import generator

_NOISE_STREAM = 1
_HALF = 0.5  # of a window must have been observed
_BLUR_EXAMPLES = 6


Blur = dict[float, float]  # by a window's width, the variance by which it departs from what its row reads


def width_of(grid: Grid, window: Action) -> float:
    start, end = grid.extent(window)
    return float(f"{end - start:.6g}")


def read_rows(values: Floats, rows: Floats, least: float = _HALF) -> Floats:
    """Each row's average of values (m, p), shape (m, d); missing if under `least` of it was observed."""
    observed = ~np.isnan(values) @ rows.T
    averages = np.nan_to_num(values) @ rows.T / np.where(observed > 0, observed, 1.0)
    return np.where((observed > 0) & (observed >= least - 1e-9), averages, np.nan)


@dataclass(frozen=True, eq=False)
class Device:
    """Takes future readings from dense records, adding whatever noise they have beyond the records' own.

    With a `tape`, windows come from the raw records. If it `keeps_records`, a reading is all that is in its window.
    """

    target: Target
    pilot_noise: float
    seed: int
    tape: Tape | None = None
    keeps_records: bool = False
    weights: Weights | None = None
    _windows: dict[tuple[str | None, float, float], tuple[Floats, Floats]] = field(
        default_factory=dict, init=False
    )

    @classmethod
    def on(cls, pilot: Pilot, target: Target, pilot_noise: float = 0.0, seed: int = 0) -> "Device":
        grid, keeps_records = pilot.timeline.grid, pilot.setup.layout.reading == "record"
        tape = None
        if grid.is_view or keeps_records:
            tape = Tape(pilot.of_signal(pilot.cohort.records, target).in_order(), len(pilot.units), grid)
        return cls(target, pilot_noise, seed, tape, keeps_records, pilot.setup.weights)

    @property
    def grid(self) -> Grid:
        return self.target.scope.grid

    @property
    def modelled(self) -> Target:
        """The target as a function of `signal`."""
        return pooled(self.target) if self.keeps_records else self.target

    def signal(self, pilot: Pilot) -> Floats:
        """What each time of the grid reads, shape (m, p)."""
        if not self.keeps_records:
            return pilot.readings(self.target)
        return np.column_stack([self.window(self.grid.point(index))[0] for index in range(self.grid.size)])

    def tape_for(self, action: Action) -> Tape:
        assert self.tape is not None
        return self.tape

    def window(self, action: Action) -> tuple[Floats, Floats]:
        key = (action.place, *self.grid.extent(action))
        if key not in self._windows:
            self._windows[key] = self.tape_for(action).read(
                *key[1:], summary_of(self.target) if self.keeps_records else None
            )
        return self._windows[key]

    def _own_noise(self, rows: Floats) -> Floats:
        return self.pilot_noise * (rows**2).sum(axis=1)

    def noise(self, actions: Sequence[Action]) -> Floats:
        """The error variances of `read`: noise can be added to the pilot, but not taken away."""
        return np.maximum(error_variances(actions), self._own_noise(self.grid.rows(actions)))

    def is_quieter_than_pilot(self, actions: Sequence[Action]) -> bool:
        return bool((error_variances(actions) < self.noise(actions) * (1 - 1e-9)).any())

    def adds_noise(self, actions: Sequence[Action]) -> bool:
        return bool((self.noise(actions) > self._own_noise(self.grid.rows(actions))).any())

    def observe(
        self, values: Floats, ids: Indices, actions: Sequence[Action], least: float = _HALF
    ) -> Floats:
        """Readings (m, d) as they were recorded, of the units `ids` whose signal is `values`."""
        readings = read_rows(values, self.grid.rows(actions), least)
        for column, action in enumerate(actions if self.tape is not None else ()):
            if action.is_window:
                own, observed = self.window(action)
                readings[:, column] = np.where(observed >= least - 1e-9, own, np.nan)[ids]
        return readings

    def read(self, sample: Sample, actions: Sequence[Action]) -> Floats:
        """Shape (m, d): a column for each of the grid's `numbers` of these actions."""
        numbers = self.grid.numbers(actions)
        return self.with_noise(self.observe(sample.values, sample.ids, numbers), numbers, sample.ids)

    def missed(self, sample: Sample, actions: Sequence[Action]) -> float:
        """The share of a protocol's own readings that these units lack."""
        return float(
            np.isnan(self.observe(sample.values, sample.ids, self.grid.numbers(actions, paid=True))).mean()
        )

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

    def plain(self, readings: Floats, ids: Indices, actions: Sequence[Action]) -> Floats:
        """The target's own formula on what was read, shape (m,); NaN where that gives nothing."""
        if self.tape is None or not self.keeps_records:
            extents = np.array([self.grid.extent(action) for action in actions])
            widths = np.diff(extents)[:, 0]
            times = np.array([self.grid.centre(action) for action in actions])
            return self.target.plain(times, readings, widths if widths.min() > 0 else None)
        worn = reduce(
            Records.joined, (self.tape.cut(*stretch) for stretch in _merged(map(self.grid.extent, actions)))
        ).in_order()
        worn = worn if self.weights is None else self.weights.applied(worn, worn.episodes)
        return self.target.of_part(worn, self.tape.units)[ids]

    def worn(self, ids: Indices, actions: Sequence[Action]) -> Floats | None:
        """The share of the period that each unit's kept records cover, where the target counts all of it alike."""
        if (
            self.tape is None
            or not self.keeps_records
            or self.weights is not None
            or self.target.scope.stretches
        ):
            return None
        longest = self.grid.record_step or np.inf
        times = [
            self.tape.observed(start, end, longest) * (end - start)
            for start, end in _merged(map(self.grid.extent, actions))
        ]
        return np.minimum(np.sum(times, axis=0) / self.grid.length, 1.0)[ids]

    def blur(self, sample: Sample, actions: Iterable[Action]) -> Blur:
        """By a window's width, the variance by which its record departs from its view on the grid.

        A strip of 30 seconds is a noisy reading of its six-hour bin, and the model must know how noisy.
        """
        by_width: dict[float, list[Action]] = {}
        for action in actions if self.tape is not None else ():
            if action.is_window:
                by_width.setdefault(width_of(self.grid, action), []).append(action)
        blur = {}
        for width, alike in by_width.items():
            some = [replace(action, noise=0.0) for action in alike[:: 1 + len(alike) // _BLUR_EXAMPLES]]
            real, viewed = (
                self.observe(sample.values, sample.ids, some),
                read_rows(sample.values, self.grid.rows(some)),
            )
            seen = ~np.isnan(real - viewed)
            if seen.sum() > 2:
                (own, shared), _ = np.cov(real[seen], viewed[seen])
                blur[width] = float(own - shared) if own - shared > 1e-3 * own else 0.0
        return blur


def _merged(stretches: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for start, end in sorted(stretches):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
