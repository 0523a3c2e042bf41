"""What a search maximises: the target's value, or one of the paper's comparators."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from obsval._model.arrays import Floats, Indices, Mask
from obsval._model.objective import REDUNDANT
from obsval._search.constraints import Chosen
from obsval._search.posterior import Moments, Posterior

# Scores closer than this are tied, and the earlier candidate wins.
TIE = 1e-11
_ENTRIES_AT_ONCE = 1 << 19


class Criterion(ABC):
    """A score of sets of candidates that never falls when one is added, on a scale of about 1."""

    # Whether, under a budget, forward selection divides gains by costs.
    per_cost = True

    def __init__(self, moments: Moments) -> None:
        self.moments = moments
        self.evaluated = 0
        self._scores: dict[Chosen, float] = {}

    @abstractmethod
    def _scores_of(self, sets: Indices) -> Floats:
        """The score of each of a few sets (m, d)."""

    @abstractmethod
    def gains(self, posterior: Posterior, candidates: Indices) -> Floats:
        """What each candidate would add."""

    def scores(self, sets: Indices) -> Floats:
        at_once = max(1, _ENTRIES_AT_ONCE // (max(1, sets.shape[1]) * self.moments.cross.shape[1]))
        parts = [self._scores_of(sets[first : first + at_once]) for first in range(0, len(sets), at_once)]
        return np.concatenate([np.zeros(0), *parts])

    def score(self, chosen: Sequence[int]) -> float:
        key = tuple(sorted(chosen))
        if key not in self._scores:
            self._scores[key] = float(self._scores_of(np.array([key], dtype=int))[0])
        return self._scores[key]

    def contenders(self, posterior: Posterior, candidates: Indices, costs: Floats) -> Indices:
        """Those of the candidates that tie for the best gain per cost."""
        rates = self.gains(posterior, candidates) / costs
        return candidates[rates >= rates.max() - TIE]

    def best(
        self, posterior: Posterior, allowed: Mask, *, per_cost: bool = False, holder: int | None = None
    ) -> int:
        """The best addition. A tie goes to the place's `holder`, and otherwise to the earliest."""
        candidates: Indices = np.flatnonzero(allowed)
        self.evaluated += len(candidates) - (holder is not None)
        if len(candidates) > 1:
            costs = self.moments.space.costs[candidates] if per_cost else np.ones(len(candidates))
            candidates = self.contenders(posterior, candidates, costs / costs.min())
        return holder if holder is not None and holder in candidates else int(candidates[0])

    def best_swap(self, chosen: Chosen, allowed: Mask) -> Chosen:
        """The best protocol one exchange away, given who may take each place (d, c)."""
        posterior, best = self.moments.given(chosen), chosen
        for place, holder in enumerate(chosen):
            rival = self.best(posterior.without(place), allowed[place], holder=holder)
            swapped = exchange(chosen, place, rival)
            if self.score(swapped) > self.score(best) + TIE:
                best = swapped
        return best


def exchange(chosen: Chosen, place: int, candidate: int) -> Chosen:
    return tuple(sorted((*chosen[:place], candidate, *chosen[place + 1 :])))


class Linear(Criterion):
    """The explained share of the variance of loadingᵀZ: a candidate gains (loadingᵀv)²."""

    def __init__(self, moments: Moments, loading: Floats) -> None:
        super().__init__(moments)
        objective = moments.objective
        loading = loading / np.sqrt(max(float(loading @ objective.correlation @ loading), 1e-300))
        self._known = float(np.sum((loading @ objective.known_factor) ** 2))
        self._cross = moments.cross @ loading

    def _scores_of(self, sets: Indices) -> Floats:
        whitening = self.moments.whiteners(self.moments.covariances(sets), sets)
        return self._known + ((whitening @ self._cross[sets][:, :, None]) ** 2).sum(axis=(1, 2))

    def _explained(self, posterior: Posterior) -> tuple[Floats, Floats]:
        """The target's covariance with each score, and what is left of that with each candidate."""
        scores = posterior.whitening @ self._cross[list(posterior.chosen)]
        return scores, self._cross - scores @ posterior.loadings

    def gains(self, posterior: Posterior, candidates: Indices) -> Floats:
        return (self._explained(posterior)[1] * posterior.scale)[candidates] ** 2

    def best_swap(self, chosen: Chosen, allowed: Mask) -> Chosen:
        """Every downdate and update at once, as (d, c) arrays."""
        posterior = self.moments.given(chosen)
        scores, left = self._explained(posterior)
        self._scores[chosen] = self._known + float(scores @ scores)
        lost, freed = scores @ posterior.own_scores, posterior.own_scores.T @ posterior.loadings
        variances = posterior.left + freed**2
        usable = allowed & (variances > self.moments.floor)
        changes = (left + lost[:, None] * freed) ** 2 / np.where(usable, variances, np.inf)
        changes -= lost[:, None] ** 2
        self.evaluated += int(allowed.sum()) - len(chosen)
        if changes.max() <= TIE:
            return chosen
        place, rival = divmod(int((changes >= changes.max() - TIE / 2).argmax()), changes.shape[1])
        return exchange(chosen, place, rival)


class PosteriorVariance(Criterion):
    """The weighted fall in the variance of Z: a candidate gains Σ ω_j v_j²."""

    per_cost = False

    def __init__(self, moments: Moments, weights: Floats) -> None:
        super().__init__(moments)
        self._weights = weights

    def _scores_of(self, sets: Indices) -> Floats:
        return (self.moments.factors(sets) ** 2).sum(axis=1) @ self._weights

    def gains(self, posterior: Posterior, candidates: Indices) -> Floats:
        return posterior.directions(candidates) ** 2 @ self._weights


class MutualInformation(Criterion):
    """The information on Z: a candidate gains ½ log((ℓᵀPℓ + r)/r). Its noise r must be above 0."""

    @staticmethod
    def usable_noise(moments: Moments) -> Floats:
        """Noiseless readings as the limit of a small common noise: the least predictable one wins."""
        return np.maximum(moments.noise, max(np.sqrt(REDUNDANT) * moments.variances.max(), 1e-300))

    @cached_property
    def _log_noise(self) -> Floats:
        return np.log(self.moments.noise)

    def _scores_of(self, sets: Indices) -> Floats:
        return (np.linalg.slogdet(self.moments.covariances(sets))[1] - self._log_noise[sets].sum(axis=1)) / 2

    def gains(self, posterior: Posterior, candidates: Indices) -> Floats:
        return (np.log(np.maximum(posterior.left, self.moments.noise)) - self._log_noise)[candidates] / 2
