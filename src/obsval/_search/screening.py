"""The value of a nonlinear target as a criterion: exact sums only where bounds cannot decide."""

import math
from functools import cached_property

import numpy as np

from obsval._model import Floats, Indices, Mask
from obsval._search.criteria import TIE, Criterion, Linear
from obsval._search.expansion import KNOWN, WHOLE, Expansion
from obsval._search.posterior import Moments, Posterior

# The (terms, columns) of each stage of screening, by the number of times: each stage is finer and
# dearer than the last, and sees only the candidates that remain.
_STAGES = ((WHOLE, ((7, 12),)), (400, ((6, 12), (20, 24))), (math.inf, ((2, 8), (8, 16), (20, 32))))
_SCOUT_STAGE = (3, 12)
_SCOUT_CANDIDATES = 64
_FEW = 3


class Screened(Criterion):
    def __init__(self, moments: Moments) -> None:
        super().__init__(moments)
        self._target = moments.objective.target
        self._variance = moments.objective.variance
        self._known = moments.objective.known_factor.T
        # The time that an entry of an exact sum takes, in entries of a sketch.
        self._entry_work = 0.1 if self._target.curve is not None else 1.3

    @cached_property
    def scout(self) -> Criterion:
        scout = Truncated(self.moments)
        scout.known_scores = self.known_scores
        return scout

    @property
    def linear_guides(self) -> list[Linear]:
        """The target's linear part; and, where that misses most of it, the mean weighted by its spread."""
        target = self._target
        slopes = target.leading_coefficients[0]
        spreads = np.sqrt(np.maximum(target.variances, 0))
        is_weak = target.weights @ slopes**2 < 0.5 * (target.weights @ spreads**2)
        return [Linear(self.moments, target.weights * part) for part in (slopes, spreads)[: 1 + int(is_weak)]]

    def _with_known(self, factors: Floats) -> Floats:
        if not self._known.size:
            return factors
        return np.concatenate([np.broadcast_to(self._known, (len(factors), *self._known.shape)), factors], 1)

    def _scores_of(self, sets: Indices) -> Floats:
        return self._target.totals(self._with_known(self.moments.factors(sets))) / self._variance

    def gains(self, posterior: Posterior, candidates: Indices) -> Floats:
        return np.array([self._gain(posterior, int(candidate)) for candidate in candidates])

    def _factor_with(self, posterior: Posterior, candidate: int) -> Floats:
        direction = posterior.directions(np.array([candidate]))
        return self._with_known(np.concatenate([posterior.factor, direction])[None])

    def _grown(self, posterior: Posterior, candidate: int) -> float:
        """The exact score with the candidate added."""
        key = tuple(sorted((*posterior.chosen, candidate)))
        if key not in self.known_scores:
            total = self._target.totals(self._factor_with(posterior, candidate))[0]
            self.known_scores[key] = float(total) / self._variance
        return self.known_scores[key]

    def _gain(self, posterior: Posterior, candidate: int) -> float:
        factor = self._factor_with(posterior, candidate)
        active = self._target.active
        moved = active[np.abs(factor[0, -1, active]) > KNOWN]
        if 2 * len(moved) >= len(active):
            return self._grown(posterior, candidate) - self.score(posterior.chosen)
        before, after = (self._target.totals(part, moved)[0] for part in (factor[:, :-1], factor))
        return float(after - before) / self._variance

    def contenders(self, posterior: Posterior, candidates: Indices, costs: Floats) -> Indices:
        state = Expansion(self._target, self._with_known(posterior.factor[None])[0])
        high = np.full(len(candidates), np.inf)
        for terms, columns in next(stages for most, stages in _STAGES if len(state.times) <= most):
            # A few exact sums can be cheaper than another stage.
            if (
                len(candidates) * len(state.times) * self._entry_work <= terms * columns
                and len(candidates) < 8
            ):
                break
            low, high = state.brackets(posterior, candidates, terms, columns) / (costs * self._variance)
            alive = high >= low.max() - TIE
            candidates = candidates[alive]
            costs = costs[alive]
            low = low[alive]
            high = high[alive]
            if len(candidates) == 1 or high.max() - low.min() <= TIE:
                return candidates
        if len(candidates) <= _FEW and not np.ptp(costs):
            # With equal costs the totals decide, which spares the sum before the addition.
            rates = np.array([self._grown(posterior, candidate) for candidate in candidates.tolist()])
            return candidates[rates >= rates.max() - TIE * costs[0]]
        rates = np.full(len(candidates), -np.inf)
        for at in np.argsort(-high, kind="stable").tolist():
            if high[at] < rates.max() - TIE:
                break
            rates[at] = self._gain(posterior, int(candidates[at])) / costs[at]
        return candidates[rates >= rates.max() - TIE]


class Truncated(Screened):
    """Ranks candidates by the middle of a rough bracket. Its scores are still exact."""

    def best(
        self, posterior: Posterior, allowed: Mask, *, per_cost: bool = False, holder: int | None = None
    ) -> int:
        """On a fine grid, look only near the holder and at a thinned set of the other candidates."""
        stride = len(allowed) // _SCOUT_CANDIDATES
        if holder is not None and stride > 1:
            distance = np.arange(len(allowed)) - holder
            allowed = allowed & ((distance % stride == 0) | (np.abs(distance) < stride))
        return super().best(posterior, allowed, per_cost=per_cost, holder=holder)

    def contenders(self, posterior: Posterior, candidates: Indices, costs: Floats) -> Indices:
        state = Expansion(self._target, self._with_known(posterior.factor[None])[0])
        rates = state.brackets(posterior, candidates, *_SCOUT_STAGE).mean(axis=0) / (costs * self._variance)
        return candidates[rates >= rates.max() - TIE]
