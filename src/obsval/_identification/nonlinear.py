"""Nonlinear targets, for which equal moments are not an equal law.

A permutation Ξ of times that keeps the realised rows, the weights and each time's marginal does give
ΞKΞᵀ the same law of (Y, Θ) as K, for every g.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain, combinations, permutations, product
from math import factorial, prod

import numpy as np

from obsval._identification.classes import is_member
from obsval._identification.evidence import Gap, Verdict
from obsval._identification.finding import Inquiry, Witness
from obsval._identification.invisible import invisible
from obsval._identification.readings import LatentReadings
from obsval._model import Floats, Indices, Objective
from obsval._model.latent import LatentTarget
from obsval._resampling.parallel import generator

_EXHAUSTIVE = 720
_SWAPS_PER_ROUND = 3000
_ROUNDS = 12
# Swaps are ranked by the mean's value, and this many of the best are valued exactly.
_SHORTLIST = 6
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class NonlinearQuestion(Inquiry):
    target: LatentTarget
    traits: Floats  # (k, p): times are exchangeable only if their columns are equal

    def value(self, readings: LatentReadings, covariance: Floats) -> float:
        return Objective(covariance, self.target, np.ones(len(covariance))).value(
            readings.rows, readings.noise
        )

    def why_identified(self, readings: LatentReadings) -> str | None:
        realised = self.evidence.realised.rows
        if readings.lies_within(realised):
            # Known Gaussian noise only multiplies the characteristic function, so it can be divided out.
            return "The alternative's readings are combinations of the realised ones, whose noise is known."
        if not invisible(self.evidence, realised).dimension:
            return "The realised readings alone fix every correlation in the assumed class."
        return None

    def gap(self, ahead: LatentReadings, behind: LatentReadings, *, quick: bool = False) -> Gap:
        def exact(order: Indices) -> float:
            matrix = self.member[np.ix_(order, order)]
            return sum(
                sign * self.value(readings, matrix)
                for sign, readings in ((1, ahead), (-1, behind))
                if readings
            )

        order = np.arange(self.evidence.size) if quick else self._best_order(exact, ahead, behind)
        highest = self.value(ahead, self.member) if self.why_identified(ahead) else ahead.ceiling(1.0)
        shared = behind if self.why_identified(behind) else behind.within(self.evidence.realised.rows)
        attained = exact(order)
        bound = highest - self.value(shared, self.member)
        return Gap(attained, max(attained, bound), self.member[np.ix_(order, order)])

    def with_readings(self, rows: Floats) -> "NonlinearQuestion":
        return replace(self, evidence=self.evidence.with_readings(rows, self.member))

    def _judge(self, lowest: Witness, highest: Witness, width: float) -> tuple[Verdict, str]:
        if highest.value - lowest.value > 1000 * _ROUNDING:
            return "not identified", (
                "Exchanging times that the realised readings and the target cannot tell apart leaves the "
                f"data's law as it is, and gives the values {lowest.value:.6f} and {highest.value:.6f}. "
                "These are attained; the whole range may be wider."
            )
        if width < _ROUNDING:
            return "identified", "The proven bounds meet."
        return "undetermined", (
            "No permutation of times that stays in the assumed class was found to change the value, and "
            "for a nonlinear target invisible directions prove nothing."
        )

    def _admits(self, order: Indices) -> bool:
        if not self.evidence.is_stationary:
            return True
        matrix = self.member
        # One row rules out nearly every permutation, at a fraction of the cost.
        if np.abs(matrix[order[:-1], order[1:]] - matrix[order[0], order[1]]).max() > 1e-12:
            return False
        return is_member(matrix[np.ix_(order, order)], self.evidence.assumption)

    def _best_order(
        self, exact: Callable[[Indices], float], ahead: LatentReadings, behind: LatentReadings
    ) -> Indices:
        columns = np.round(np.vstack([self.traits, self.evidence.realised.rows]), 13)
        kind = np.unique(columns, axis=1, return_inverse=True)[1].ravel()
        groups: list[Indices] = [np.flatnonzero(kind == index) for index in range(kind.max() + 1)]
        order = np.arange(len(kind))
        if prod(factorial(len(group)) for group in groups) > _EXHAUSTIVE:
            return self._swapped(exact, groups, ahead, behind)
        place = np.argsort(np.concatenate(groups))
        orders = (np.concatenate(parts)[place] for parts in product(*map(permutations, groups)))
        # Orders that put the same times under the protocols give the same values.
        rows = np.vstack([ahead.rows, behind.rows])
        distinct = {rows[:, np.argsort(order)].tobytes(): order for order in orders if self._admits(order)}
        return max([order, *distinct.values()], key=exact)

    def _swapped(
        self,
        exact: Callable[[Indices], float],
        groups: list[Indices],
        ahead: LatentReadings,
        behind: LatentReadings,
    ) -> Indices:
        """Climb by exchanging two times at once."""
        rows = np.vstack([ahead.rows, behind.rows])
        loading = self.evidence.loading
        role = np.unique(rows, axis=1, return_inverse=True)[1].ravel()
        pairs = chain.from_iterable(combinations(group, 2) for group in groups)
        swaps = np.array([pair for pair in pairs if role[pair[0]] != role[pair[1]]])
        random = generator(self.seed)
        order = np.arange(len(role))
        best = exact(order)

        def rough(order: Indices) -> float:
            place = np.argsort(order)
            first, second = (replace(side, rows=side.rows[:, place]) for side in (ahead, behind))
            return first.value(self.member, loading) - second.value(self.member, loading)

        for _ in range(_ROUNDS):
            trials = []
            for pair in random.permutation(swaps)[: _SWAPS_PER_ROUND * 16 // (16 + len(order))]:
                trial = order.copy()
                trial[pair] = order[pair[::-1]]
                if self._admits(trial):
                    trials.append(trial)
            scored = [(exact(trial), trial) for trial in sorted(trials, key=rough)[-_SHORTLIST:]]
            score, trial = max(scored, key=lambda item: item[0], default=(best, order))
            if score <= best + _ROUNDING:
                break
            best = score
            order = trial
        return order
