"""The part of the period that a target is of, in a unit's record and on the grid."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from obsval._model.arrays import Floats, Mask
from obsval._model.grid import Grid
from obsval._model.records import Records, trapezoid_lengths

# A unit reaches an end of the span if it comes this close, as a share of the span: half an hour in a day.
_NEAR_END = 1 / 48


@dataclass(frozen=True, eq=False)
class Scope:
    grid: Grid
    stretches: tuple[tuple[float, float], ...] = ()  # in order and apart; none for the whole period
    words: str = ""  # such as " from 22:00 to 06:00"
    least: float = 0.7  # of the usual observed time in the stretches, below which a unit has no target
    channel: str | None = None  # None for a lone signal, and for the mean over places

    @property
    def mix(self) -> Floats:
        """The target's signal as a mixture of the channels."""
        return self.grid.channels.mix(self.channel) if self.grid.channels else np.ones(1)

    @property
    def is_network(self) -> bool:
        return self.mix.max() < 1

    def on_coordinates(self, weights: Floats) -> Floats:
        return np.kron(self.mix, weights)

    @property
    def support(self) -> Floats:
        """Each coordinate's share of the target's times and channels."""
        return self.on_coordinates(self.weights)

    def gathered(self, paths: Floats) -> Floats:
        """The target's signal (..., p) from the values of all coordinates."""
        if not self.grid.channels:
            return paths
        by_channel = paths.reshape(*paths.shape[:-1], -1, self.grid.size)
        return by_channel[..., self.mix > 0, :].mean(axis=-2)

    def holds(self, times: Floats, closed: bool = False) -> Mask:
        """A stretch holds its start. It holds its end only if `closed`, or under the trapezoid rule."""
        if not self.stretches:
            return np.ones(len(times), dtype=bool)
        slack = self.grid.tolerance
        last = slack if closed or self.grid.trapezoid else -slack
        return reduce(
            np.logical_or, ((times >= start - slack) & (times <= end + last) for start, end in self.stretches)
        )

    def cut(self, records: Records) -> Records:
        """The records in the stretches, as they were recorded."""
        if not self.stretches:
            return records
        if records.episodes:
            return reduce(
                Records.joined, (records.clipped(*stretch) for stretch in self.stretches)
            ).in_order()
        return records.take(self.holds(records.time))

    def bridged(self, records: Records) -> Records:
        """Samples with trapezoid weights, and with a value on the line between two samples where a stretch ends."""
        pieces = []
        for start, end in self.stretches or ((-np.inf, np.inf),):
            piece = records.take((records.time >= start) & (records.time <= end))
            for cut in (start, end):
                before = np.flatnonzero(
                    records.continues & (records.time[:-1] < cut) & (records.time[1:] > cut)
                )
                left, right = records.take(before), records.take(before + 1)
                value = left.value + (right.value - left.value) * (cut - left.time) / (right.time - left.time)
                piece = piece.joined(replace(left, time=np.full(len(before), cut), value=value))
            piece = piece.in_order()
            pieces.append(replace(piece, length=trapezoid_lengths(piece.unit, piece.time)))
        return reduce(Records.joined, pieces).in_order()

    def is_covered(self, part: Records, units: int) -> Mask:
        """Whether each unit was observed for enough of the stretches."""
        observed = part.total(part.length, units)
        usual = np.median(observed[observed > 0]) if observed.any() and self.stretches else 0.0
        return (observed > 0) & (observed >= self.least * usual * (1 - 1e-9))

    def is_spanned(self, bridged: Records, units: int) -> Mask:
        """Whether each unit's samples reach as far, at both ends, as those of a usual unit."""
        ends = replace(bridged, length=np.zeros(len(bridged.time))).spans(units)
        if np.isnan(ends).all():
            return np.zeros(units, dtype=bool)
        first, last = np.nanmedian(ends, axis=0)
        slack = _NEAR_END * (last - first) + self.grid.tolerance
        return (ends[:, 0] <= first + slack) & (ends[:, 1] >= last - slack)

    @cached_property
    def weights(self) -> Floats:
        """Each time's share of the target's time; all 0 if the stretches hold none."""
        grid = self.grid
        if not self.stretches:
            return grid.weights
        if grid.trapezoid or grid.is_view:
            share = self.areas / Scope(grid).areas if grid.trapezoid else self._overlaps / np.diff(grid.edges)
        else:
            share = self.holds(grid.times).astype(float)
        weights = grid.weights * share
        return weights / (weights.sum() or 1.0)

    @property
    def _overlaps(self) -> Floats:
        edges = self.grid.edges
        return np.sum(
            [np.diff(edges.clip(*stretch)) for stretch in self.stretches or ((-np.inf, np.inf),)], axis=0
        )

    @cached_property
    def areas(self) -> Floats:
        """The weights that give the integral over the stretches from the values on the grid."""
        times, size = self.grid.times, self.grid.size
        if self.grid.binned or self.grid.is_view or size == 1:
            return self._overlaps
        areas = np.zeros(size)
        for stretch in self.stretches or ((-np.inf, np.inf),):
            ends = times.clip(*stretch)
            # The integral over part of an interval is its length times the line's value at its middle.
            lengths, place = np.diff(ends), ((ends[1:] + ends[:-1]) / 2 - times[:-1]) / np.diff(times)
            areas += np.append(lengths * (1 - place), 0) + np.append(0, lengths * place)
        return areas
