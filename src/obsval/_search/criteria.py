"""What a search maximises: the target's value, or one of the paper's comparators."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from obsval._model import REDUNDANT, Floats, Indices, Mask
from obsval._search.constraints import Chosen
from obsval._search.posterior import Moments, Posterior, own_scores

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
        self.known_scores: dict[Chosen, float] = {}

    @abstractmethod
    def _scores_of(self, sets: Indices) -> Floats:
        """The score of each of a few sets (m, d)."""

    @abstractmethod
    def gains(self, posterior: Posterior, candidates: Indices) -> Floats:
        """What each candidate would add."""

    @property
    def scout(self) -> "Criterion":
        """A cheaper criterion with nearly the same gains, which finds good places to start from."""
        return self

    @property
    def linear_guides(self) -> list["Linear"]:
        """Linear criteria that favour similar protocols, and so suggest starts at almost no cost."""
        return []

    def scores(self, sets: Indices) -> Floats:
        at_once = max(1, _ENTRIES_AT_ONCE // (max(1, sets.shape[1]) * self.moments.cross.shape[1]))
        parts = [self._scores_of(sets[first : first + at_once]) for first in range(0, len(sets), at_once)]
        return np.concatenate([np.zeros(0), *parts])

    def score(self, chosen: Sequence[int]) -> float:
        key = tuple(sorted(chosen))
        if key not in self.known_scores:
            self.known_scores[key] = float(self._scores_of(np.array([key], dtype=int))[0])
        return self.known_scores[key]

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

    def best_swaps(self, sets: Indices, allowed: Mask) -> list[Chosen]:
        """The best protocol one exchange from each set (m, d), given who may take each place (m, d, c)."""
        found = []
        for chosen, takers in zip(map(tuple, sets.tolist()), allowed, strict=True):
            posterior = self.moments.given(chosen)
            best = chosen
            for place, holder in enumerate(chosen):
                rival = self.best(posterior.without(place), takers[place], holder=holder)
                swapped = exchange(chosen, place, rival)
                if self.score(swapped) > self.score(best) + TIE:
                    best = swapped
            found.append(best)
        return found


def exchange(chosen: Chosen, place: int, candidate: int) -> Chosen:
    return tuple(sorted((*chosen[:place], candidate, *chosen[place + 1 :])))


class Linear(Criterion):
    """The explained share of the variance of loadingᵀZ, or of `variance`: a candidate gains (loadingᵀv)²."""

    def __init__(self, moments: Moments, loading: Floats, variance: float | None = None) -> None:
        super().__init__(moments)
        objective = moments.objective
        variance = variance or float(loading @ objective.correlation @ loading)
        loading = loading / np.sqrt(max(variance, 1e-300))
        self._known = float(np.sum((loading @ objective.known_factor) ** 2))
        self._cross = moments.cross @ loading

    def _scores_of(self, sets: Indices) -> Floats:
        whitening = self.moments.whiteners(self.moments.covariances(sets), sets)
        return self._known + ((whitening @ self._cross[sets][:, :, None]) ** 2).sum(axis=(1, 2))

    def gains(self, posterior: Posterior, candidates: Indices) -> Floats:
        scores = posterior.whitening @ self._cross[list(posterior.chosen)]
        return ((self._cross - scores @ posterior.loadings) * posterior.scale)[candidates] ** 2

    def best_swaps(self, sets: Indices, allowed: Mask) -> list[Chosen]:
        """Every downdate and update of every set at once, as (m, d, c) arrays."""
        moments = self.moments
        rows = moments.gram_rows(sets.ravel()).reshape(allowed.shape)
        whitening = moments.whiteners(np.take_along_axis(rows, sets[:, None], axis=2), sets)
        loadings = whitening @ rows
        scores = whitening @ self._cross[sets][:, :, None]
        own = own_scores(whitening).transpose(0, 2, 1)
        # Without reading i, the target loses one score, and each candidate gets back a part of it.
        lost = own @ scores
        freed = own @ loadings
        variances = (
            freed * freed + (moments.variances - np.einsum("mkc,mkc->mc", loadings, loadings))[:, None]
        )
        changes = lost * freed + (self._cross - scores.transpose(0, 2, 1) @ loadings)
        changes *= changes
        changes /= np.where(variances > moments.floor, variances, np.inf)
        changes = ((changes - lost**2) * allowed).reshape(len(sets), -1)
        self.evaluated += int(np.count_nonzero(allowed)) - sets.size
        protocols = list(map(tuple, sets.tolist()))
        highest = changes.max(axis=1)
        self.known_scores.update(
            zip(protocols, (self._known + (scores**2).sum(axis=(1, 2))).tolist(), strict=True)
        )
        moves = (changes >= highest[:, None] - TIE / 2).argmax(axis=1).tolist()
        return [
            exchange(chosen, *divmod(move, allowed.shape[2])) if change > TIE else chosen
            for chosen, move, change in zip(protocols, moves, highest, strict=True)
        ]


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
