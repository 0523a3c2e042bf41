"""The rules that a protocol must obey, on candidate indices."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from obsval._model import Floats, Indices, Mask

Chosen = tuple[int, ...]

# Decimal costs are not exact in binary: 3 × 0.1 must fit a budget of 0.3.
_COST_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Quota:
    """From `low` to `high` of the chosen candidates are members. A required reading has low = 1."""

    name: str
    members: Mask
    low: int = 0
    high: float = math.inf


@dataclass(frozen=True, eq=False)
class Spacing:
    """Each candidate holds the stretch [start, end), and no two stretches may meet.

    This one form serves a minimum gap, no overlap and one variant per time. With a period,
    stretches lie on a circle of that length.
    """

    name: str
    starts: Floats
    ends: Floats
    period: float | None = None

    def clash(self, first: Indices, second: Indices) -> Mask:
        """Whether the stretches meet; the two index arrays broadcast."""
        lengths = self.ends - self.starts
        ahead = self.starts[second] - self.starts[first]
        if self.period is None:
            return (ahead < lengths[first]) & (-ahead < lengths[second])
        ahead -= self.period * np.floor(ahead / self.period)
        return (ahead < lengths[first]) | (self.period - ahead < lengths[second])

    def has_room(self, free: Mask, count: int) -> Mask:
        """Whether `count` of each row's free candidates might fit: take the earliest end each time."""
        order = np.argsort(self.ends, kind="stable")
        free = free[:, order]
        starts = self.starts[order]
        ends = self.ends[order]
        for _ in range(count - 1):
            free &= starts >= ends[free.argmax(axis=1), None]
        return np.count_nonzero(free, axis=1) > 0


@dataclass(frozen=True, eq=False)
class Constraints:
    """Exactly `readings` of the usable candidates, or any number of them within `budget`."""

    costs: Floats
    usable: Mask
    readings: int | None = None
    budget: float | None = None
    spacing: Spacing | None = None
    quotas: tuple[Quota, ...] = ()

    @property
    def spending_limit(self) -> float:
        return math.inf if self.budget is None else self.budget * (1 + _COST_ROUNDING)

    @property
    def has_trades(self) -> bool:
        """Whether readings differ in how much of the budget they take."""
        return self.budget is not None and bool(np.ptp(self.costs))

    @cached_property
    def membership(self) -> Floats:
        """1 where a candidate counts towards a quota, shape (c, quotas)."""
        columns = np.array([quota.members for quota in self.quotas], dtype=float)
        return columns.reshape(len(self.quotas), len(self.costs)).T

    @cached_property
    def lows(self) -> Indices:
        return np.array([quota.low for quota in self.quotas], dtype=int)

    @cached_property
    def highs(self) -> Floats:
        return np.array([quota.high for quota in self.quotas], dtype=float)

    @cached_property
    def kinds(self) -> Indices:
        """Candidates of one kind count towards the same quotas."""
        numbers: dict[bytes, int] = {}
        return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in self.membership])

    def _apart(self, eligible: Mask) -> Mask:
        """Some of the eligible quotas that share no member, small ones first."""
        taken = np.zeros(len(self.costs), dtype=bool)
        apart = np.zeros(len(self.quotas), dtype=bool)
        for at in np.argsort(self.membership.sum(axis=0), kind="stable").tolist():
            if eligible[at] and not (taken & self.quotas[at].members).any():
                taken = taken | self.quotas[at].members
                apart[at] = True
        return apart

    @cached_property
    def _reserves(self) -> Floats:
        """What to set aside for each reading that a quota lacks: a place, or its cheapest member's cost."""
        cheapest = np.where(self.membership, self.prices[:, None], self.prices.max()).min(axis=0)
        return cheapest * self._apart(self.lows > 0)

    @cached_property
    def prices(self) -> Floats:
        """What each candidate uses up: a place, or its cost."""
        return self.costs if self.readings is None else np.ones(len(self.costs))

    @cached_property
    def caps(self) -> Mask:
        """Quotas with an upper limit that share no member."""
        return self._apart(np.isfinite(self.highs))

    def affordable(self, counts: Floats, used: Floats, members: Floats, prices: Floats) -> Mask:
        """Which candidates leave enough for what the quotas lack, for counts (m, quotas) and used (m,)."""
        lacking = np.maximum(self.lows - counts, 0)
        left = (self.readings or self.spending_limit) - used - lacking @ self._reserves
        return prices - ((lacking > 0) * self._reserves) @ members.T <= left[:, None]

    def additions(self, sets: Indices) -> Mask:
        """Which candidates can join each of the sets (m, k) without breaking a rule, shape (m, c).

        Some of them may still lead to a dead end.
        """
        is_full = self.readings is not None and sets.shape[1] >= self.readings
        allowed = np.repeat(self.usable[None] & (not is_full), len(sets), axis=0)
        allowed[np.arange(len(sets))[:, None], sets] = False
        if self.budget is not None:
            allowed &= self.costs <= self.spending_limit - self.costs[sets].sum(axis=1)[:, None]
        if self.spacing is not None:
            held, place = np.unique(sets, return_inverse=True)
            clashes = self.spacing.clash(held[:, None], np.arange(len(self.costs)))
            for column in place.reshape(sets.shape).T:
                allowed &= ~clashes[column]
        if self.quotas:
            counts = self.membership[sets].sum(axis=1)
            allowed &= (counts >= self.highs) @ self.membership.T == 0
            allowed &= self.affordable(counts, self.prices[sets].sum(axis=1), self.membership, self.prices)
        return allowed

    def additions_to(self, chosen: Sequence[int]) -> Mask:
        return self.additions(np.array([chosen], dtype=int))[0]

    def takers(self, sets: Indices) -> Mask:
        """Which candidates make a feasible protocol of each set (m, k) that lacks one reading."""
        allowed = self.additions(sets)
        if self.quotas:
            allowed &= (self.membership[sets].sum(axis=1) < self.lows) @ (1 - self.membership.T) == 0
        return allowed

    def replacements(self, sets: Indices) -> Mask:
        """Which candidates can take each place of feasible sets (m, d), shape (m, d, c); its holder can."""
        (count, size) = sets.shape
        each = np.arange(len(sets))[:, None]
        if self.budget is None and self.spacing is None and not self.quotas:
            allowed = np.tile(self.usable, (count, size, 1))
            allowed[each, :, sets] = False
        else:
            others = np.nonzero(~np.eye(size, dtype=bool))[1]
            allowed = self.takers(sets[:, others].reshape(count * size, size - 1)).reshape(count, size, -1)
        allowed[each, np.arange(size), sets] = True
        return allowed

    def are_met(self, chosen: Sequence[int]) -> bool:
        index = np.array(chosen, dtype=int)
        if not len(index) or len(set(chosen)) < len(index) or self.readings not in (None, len(index)):
            return False
        if not self.usable[index].all() or self.costs[index].sum() > self.spending_limit:
            return False
        if self.spacing is not None and self.spacing.clash(index[:, None], index).sum() > len(index):
            return False
        counts = self.membership[index].sum(axis=0)
        return bool(((self.lows <= counts) & (counts <= self.highs)).all())
