"""Timed records: what reading ends in, and what targets and grids are computed from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from obsval._model.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class Records:
    """Samples or episodes, each array of shape (n,). `value` is NaN where missing, or a state's index."""

    unit: Indices
    time: Floats
    length: Floats  # the time that each stands for
    value: Floats
    row: Indices  # its position in the source's table, or -1
    offset: Floats | None = None  # the local clock less `time`, where a zone is known
    channel: Indices | None = None  # the signal or place of each; None where there is only one
    planned: Floats | None = None  # the time that each sample was planned for, or else its own
    episodes: bool = False  # each holds its value for its whole length, and is not a sample at one moment

    def take(self, which: Indices | Mask) -> "Records":
        if which.dtype == bool and which.all():
            return self
        return replace(self, **{name: array[which] for name, array in self._arrays.items()})

    @property
    def _arrays(self) -> dict[str, Any]:
        return {name: array for name, array in vars(self).items() if isinstance(array, np.ndarray)}

    def in_order(self) -> "Records":
        """Sorted by unit, then time."""
        by_unit = self
        if (self.unit[1:] < self.unit[:-1]).any():
            by_unit = self.take(np.argsort(self.unit, kind="stable"))
        if ((by_unit.time[1:] < by_unit.time[:-1]) & by_unit.continues).any():
            return by_unit.take(np.lexsort((by_unit.time, by_unit.unit)))
        return by_unit

    def joined(self, other: "Records") -> "Records":
        arrays: dict[str, Any] = {
            name: np.concatenate([array, getattr(other, name)]) for name, array in self._arrays.items()
        }
        return replace(self, **arrays)

    @property
    def end(self) -> Floats:
        return self.time + self.length

    @property
    def planned_time(self) -> Floats:
        return self.time if self.planned is None else self.planned

    @property
    def continues(self) -> Mask:
        """Whether the next is of the same unit, shape (n − 1,)."""
        return self.unit[1:] == self.unit[:-1]

    def total(self, amounts: Floats, units: int) -> Floats:
        return np.bincount(self.unit, amounts, units).astype(float)

    def spans(self, units: int) -> Floats:
        """Each unit's first time and last end, shape (units, 2), for records in order; NaN if it has none."""
        spans = np.full((units, 2), np.nan)
        if len(self.unit):
            firsts = run_starts(self.unit)
            spans[self.unit[firsts], 0] = self.time[firsts]
            spans[self.unit[firsts], 1] = np.maximum.reduceat(self.end, firsts)
        return spans

    def split(self, cuts: Floats) -> "Records":
        """Episodes divided at each of some increasing times."""
        first = np.searchsorted(cuts, self.time, side="right")
        whole, within = expand(np.maximum(np.searchsorted(cuts, self.end) - first, 0) + 1)
        bounds = np.concatenate([[-np.inf], cuts, [np.inf]])
        cell = first[whole] + within
        return self.take(whole).clipped(bounds[cell], bounds[cell + 1])

    def clipped(self, low: Floats | float, high: Floats | float) -> "Records":
        """The part of each episode between two times; those with none go."""
        start = np.maximum(self.time, low)
        length = np.minimum(self.end, high) - start
        return replace(self, time=start, length=length).take(length > 0)


def grouped_means(group: Indices, weight: Floats, values: Floats, groups: int) -> Floats:
    """The weighted mean of the values in each group; NaN in a group with no weight."""
    # Averaging the differences from one member keeps a constant exact, which thresholds rely on.
    member = np.zeros(groups)
    member[group] = values
    total = np.bincount(group, weight, groups)
    spread = np.bincount(group, weight * (values - member[group]), groups)
    return member + np.divide(spread, total, out=np.full(groups, np.nan), where=total > 0)


def trapezoid_lengths(unit: Indices, time: Floats) -> Floats:
    """Half the time to each neighbour of the same unit, for samples in order."""
    halves = np.where(unit[1:] == unit[:-1], np.diff(time) / 2, 0.0)
    return (np.append(halves, 0) + np.append(0, halves))[: len(time)]


def run_starts(labels: Indices | Floats) -> Indices:
    """Where each run of equal neighbours begins."""
    return np.flatnonzero(np.concatenate([[True], labels[1:] != labels[:-1]])[: len(labels)])


def expand(counts: Indices) -> tuple[Indices, Indices]:
    """Each index i repeated counts[i] times, and beside it 0 … counts[i] − 1."""
    whole = np.repeat(np.arange(len(counts)), counts)
    return whole, np.arange(len(whole)) - (np.cumsum(counts) - counts)[whole]


def held_means(readings: Floats, holds: Mask) -> Floats:
    """Each unit's mean (m, k) of the readings (m, d) that each row of `holds` (k, d) marks; NaN where all were missed."""
    counts = ~np.isnan(readings) @ holds.T.astype(float)
    return np.nan_to_num(readings) @ holds.T / np.where(counts, counts, np.nan)


def row_means(values: Floats, rows: Floats, least: float = 0.5) -> Floats:
    """Each row's (d, p) average of values (m, p), shape (m, d); NaN if under `least` of it was observed."""
    used = np.flatnonzero(rows.any(axis=0))
    observed = ~np.isnan(values[:, used]) @ rows[:, used].T
    averages = np.nan_to_num(values[:, used]) @ rows[:, used].T / np.where(observed > 0, observed, 1.0)
    return np.where((observed > 0) & (observed >= least - 1e-9), averages, np.nan)
