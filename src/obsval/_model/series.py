"""Any other target: its jumps in closed form, and the continuous rest by a Hermite series."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from statistics import NormalDist

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats, Indices
from obsval._model.latent import LatentTarget
from obsval._model.steps import StepTarget

# (z, j) → g_j(z), with j along the last axis.
LatentFunction = Callable[[Floats, Indices], Floats]

_REACH = 11.0
# A kink costs the trapezoid rule about step²/30, and that must stay below 1e-6.
FINE_STEP = 0.002
_BLOCK = 32
_PAIRS_AT_ONCE = 480
_MAX_TERMS = 4096
_NEGLIGIBLE = 1e-12
_MAX_JUMPS = 8


@dataclass(frozen=True, eq=False)
class SeriesTarget(LatentTarget):
    """g_j = jumps_j + a continuous function, tabulated as table[kinds[j]] at the nodes."""

    jumps: StepTarget
    nodes: Floats
    table: Floats
    kinds: Indices  # times with the same g_j share a row of the table

    @classmethod
    def tabulate(
        cls, weights: Floats, function: LatentFunction, *, alike: bool, step: float, may_jump: bool
    ) -> "SeriesTarget":
        """Expand g_j on nodes `step` apart; `alike` says that every time has the same g_j."""
        kinds = np.zeros(len(weights), dtype=int) if alike else np.arange(len(weights))
        rows = np.arange(kinds.max() + 1)
        nodes = np.linspace(-_REACH, _REACH, 2 * round(_REACH / step) + 1)
        table = function(np.repeat(nodes[:, None], len(rows), axis=1), rows).T.copy()
        if not np.isfinite(table).all():
            raise InputError(
                "The target function is not finite for some values that the model allows. "
                "Define it for every number, for instance by clipping its argument."
            )
        cuts: Floats = np.zeros((len(rows), 0))
        heights = cuts
        if may_jump:
            cuts, heights = _find_jumps(function, nodes, table)
            for cut, height in zip(cuts.T, heights.T, strict=True):
                table -= height[:, None] * (nodes > cut[:, None])
        return cls(weights, StepTarget(weights, 0.0, cuts[kinds], heights[kinds]), nodes, table, kinds)

    def at(self, times: Indices, weights: Floats) -> "SeriesTarget":
        return SeriesTarget(weights, self.jumps.at(times, weights), self.nodes, self.table, self.kinds[times])

    @cached_property
    def _mass(self) -> Floats:
        density = np.exp(-(self.nodes**2) / 2)
        return density / density.sum()

    @cached_property
    def _centred(self) -> Floats:
        shifted = self.table - self.table[:, [len(self.nodes) // 2]]  # leaves a constant exactly 0
        return shifted - (shifted @ self._mass)[:, None]

    @cached_property
    def _continuous(self) -> Floats:
        """The continuous part's coefficients, until what is left of its variance is negligible."""
        variance = self._centred**2 @ self._mass
        left = variance.copy()
        blocks: list[Floats] = []
        basis = _weighted_hermite(self.nodes, self._mass)
        # The nodes must resolve the last polynomial, whose wavelength is 2π/√n.
        limit = min(_MAX_TERMS, (1 / (self.nodes[1] - self.nodes[0])) ** 2)
        while not blocks or (left.sum() > _NEGLIGIBLE * variance.sum() and len(blocks) * _BLOCK < limit):
            blocks.append(self._centred @ np.array(list(islice(basis, _BLOCK))).T)
            left -= (blocks[-1] ** 2).sum(axis=1)
        return np.hstack(blocks)[self.kinds]

    @cached_property
    def _series(self) -> tuple[Floats, Floats]:
        """The coefficients of g_j and of its jumps alone, each with one row per term."""
        jumps = self.jumps.coefficients(self._continuous.shape[1])
        return np.ascontiguousarray((self._continuous + jumps).T), np.ascontiguousarray(jumps.T)

    @cached_property
    def _remainder(self) -> Floats:
        """What the series leaves out of C_jk(1), by rows of the table."""
        first = np.unique(self.kinds, return_index=True)[1]
        stairs = np.zeros_like(self.table)
        for cut, height in zip(self.jumps.cuts[first].T, self.jumps.heights[first].T, strict=True):
            covered = np.clip((self.nodes - cut[:, None]) / (self.nodes[1] - self.nodes[0]) + 0.5, 0, 1)
            stairs += height[:, None] * covered
        weighted = self._centred * self._mass
        cross = weighted @ stairs.T
        whole, jumps = (part[:, first] for part in self._series)
        return weighted @ self._centred.T + cross + cross.T - (whole.T @ whole - jumps.T @ jumps)

    def coefficients(self, terms: int) -> Floats:
        result = self.jumps.coefficients(terms)
        known = self._continuous[:, :terms]
        result[:, : known.shape[1]] += known
        return result

    def covariance(self, j: Indices, k: Indices, r: Floats) -> Floats:
        whole, jumps = self._series
        has_jumps = self.jumps.cuts.size > 0
        total = self.jumps.covariance(j, k, r)
        # The omitted terms matter only next to r = 1, where their sum is known.
        close = np.flatnonzero(r > 1 - 10 / len(whole))
        total[close] += self._remainder[self.kinds[j[close]], self.kinds[k[close]]] * r[close] ** (
            2 * len(whole)
        )
        live = np.arange(len(r))
        power = np.ones(len(r))
        for first in range(0, len(whole), _BLOCK):
            block = slice(first, first + _BLOCK)
            ratio = r[live]
            for start in range(0, len(live), _PAIRS_AT_ONCE):
                some = slice(start, start + _PAIRS_AT_ONCE)
                left = j[live[some]]
                right = k[live[some]]
                products = whole[block].take(left, axis=1) * whole[block].take(right, axis=1)
                if has_jumps:
                    products -= jumps[block].take(left, axis=1) * jumps[block].take(right, axis=1)
                powers = np.cumprod(np.broadcast_to(ratio[some], products.shape), axis=0)
                total[live[some]] += power[some] * np.einsum("nm,nm->m", powers, products)
                power[some] *= powers[-1]
            matters = np.abs(power) > _NEGLIGIBLE
            live = live[matters]
            power = power[matters]
            if not live.size:
                break
        return total

    @property
    def entry_cost(self) -> int:
        return 3 * min(len(self._series[0]), 512) + self.jumps.entry_cost

    @property
    def _is_alike(self) -> bool:
        return not self.kinds.any()

    def expected(self, mean: Floats, variance: Floats) -> Floats:
        offsets, mass = _normal_rule()
        total = self.jumps.expected(mean, variance)
        for j in np.flatnonzero(self.weights):
            points = mean[:, [j]] + np.sqrt(max(variance[j], 0.0)) * offsets
            total += self.weights[j] * (np.interp(points, self.nodes, self.table[self.kinds[j]]) @ mass)
        return total


def _normal_rule(size: int = 81) -> tuple[Floats, Floats]:
    """Evenly spaced nodes for a standard normal: unlike Gauss–Hermite ones, they cope with kinks."""
    offsets = np.linspace(1, -1, size) * NormalDist().inv_cdf(1e-9)
    density = np.exp(-(offsets**2) / 2)
    return offsets, density / density.sum()


def _weighted_hermite(nodes: Floats, mass: Floats) -> Iterator[Floats]:
    """mass · He_n/√n! at the nodes, for n = 1, 2, …"""
    previous = mass
    current = nodes * mass
    n = 1
    while True:
        yield current
        previous, current = current, (nodes * current - np.sqrt(n) * previous) / np.sqrt(n + 1)
        n += 1


def _find_jumps(function: LatentFunction, nodes: Floats, table: Floats) -> tuple[Floats, Floats]:
    """The place and height of each row's most important jumps; the series takes any others."""
    rises = np.diff(table, axis=1)
    trend = np.median([np.roll(rises, shift, axis=1) for shift in (-2, -1, 1, 2)], axis=0)
    oddness = np.abs(rises - trend) * np.exp(-(nodes[1:] ** 2) / 4)
    cells = np.argpartition(-oddness, _MAX_JUMPS, axis=1)[:, :_MAX_JUMPS].T
    rows = np.arange(len(table))
    low, high = nodes[cells], nodes[cells + 1]
    at_low = table[rows, cells]
    at_high = table[rows, cells + 1]
    slope = trend[rows, cells] / (high - low)
    for _ in range(40):
        middle = (low + high) / 2
        at_middle = function(middle, rows)
        smooth = slope * (middle - low)
        is_left = np.abs(at_middle - at_low - smooth) > np.abs(at_high - at_middle - smooth)
        high = np.where(is_left, middle, high)
        at_high = np.where(is_left, at_middle, at_high)
        low = np.where(is_left, low, middle)
        at_low = np.where(is_left, at_low, at_middle)
    heights = at_high - at_low
    is_jump = np.abs(heights) > 1e-6 * np.abs(rises[rows, cells]) + 1e-12 * np.abs(at_low)
    order = np.argsort(~is_jump, axis=0, kind="stable")[: is_jump.sum(axis=0).max()]
    return low[order, rows].T, (heights * is_jump)[order, rows].T
