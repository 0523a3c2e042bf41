"""What some chosen readings explain, kept as low-rank factors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from obsval._model import REDUNDANT, Floats, Indices, Objective, whitener
from obsval._search.space import Space

# Below this pivot a plain Cholesky factor is not trusted to reveal the rank.
_SAFE_PIVOT = 1e-8
_MAX_STORED_GRAM = 512


@dataclass(frozen=True, eq=False)
class Moments:
    """The covariances of all c candidates, given what the covariates say."""

    objective: Objective
    space: Space
    noise: Floats

    @cached_property
    def _prior(self) -> tuple[Floats, Floats]:
        sd = self.objective.sd
        known = self.objective.known_factor
        correlation = self.objective.correlation[: len(sd)]
        cross = self.space.read(correlation if (sd == 1).all() else sd[:, None] * correlation)
        variances = self.space.own(cross[:, : len(sd)], sd) + self.noise
        if known.size:
            cross -= self.space.read(sd[:, None] * known[: len(sd)]) @ known.T
        return cross, variances

    @property
    def cross(self) -> Floats:
        """Cov(Y, Z), shape (c, n)."""
        return self._prior[0]

    @cached_property
    def floor(self) -> Floats:
        """A candidate with no more variance left than this adds nothing."""
        return REDUNDANT * self._prior[1]

    @cached_property
    def variances(self) -> Floats:
        sd = self.objective.sd
        return self.space.own(self.cross[:, : len(sd)], sd) + self.noise

    @cached_property
    def gram(self) -> Floats:
        """Cov(Y, Y), shape (c, c)."""
        return self._gram_rows(np.arange(len(self.noise)))

    def gram_rows(self, chosen: Indices) -> Floats:
        is_worth_storing = len(self.noise) <= _MAX_STORED_GRAM
        return self.gram[chosen] if is_worth_storing else self._gram_rows(chosen)

    def _gram_rows(self, chosen: Indices) -> Floats:
        sd = self.objective.sd
        rows = np.ascontiguousarray(self.space.read((self.cross[chosen, : len(sd)] * sd).T).T)
        rows[np.arange(len(chosen)), chosen] += self.noise[chosen]
        return rows

    def given(self, chosen: Sequence[int]) -> "Posterior":
        index = np.array(chosen, dtype=int)
        rows = self.gram_rows(index)
        whitening = self.whiteners(rows[None, :, index], index[None])[0]
        return Posterior(self, tuple(chosen), whitening, whitening @ rows)

    def whiteners(self, covariances: Floats, sets: Indices) -> Floats:
        """For each covariance (m, d, d), the W with WᵀW a generalised inverse; unused rows are 0."""
        scale = self._prior[1][sets]
        # A reading that never varies is set apart, so that it does not spoil the plain factorisation.
        is_void = np.diagonal(covariances, axis1=1, axis2=2) <= REDUNDANT * scale
        try:
            apart = is_void[:, :, None] * np.eye(sets.shape[1]) if is_void.any() else None
            lower = np.linalg.cholesky(covariances if apart is None else covariances + apart)
            is_unsafe = (np.diagonal(lower, axis1=1, axis2=2) ** 2 < _SAFE_PIVOT * scale).any(axis=1)
            result = np.linalg.inv(lower)
            if apart is not None:
                result *= ~is_void[:, :, None] & ~is_void[:, None, :]
        except np.linalg.LinAlgError:
            result = np.zeros(covariances.shape)
            is_unsafe = np.ones(len(sets), dtype=bool)
        for at in np.flatnonzero(is_unsafe):
            exact = whitener(covariances[at], scale[at]).T
            result[at] = np.pad(exact, ((0, sets.shape[1] - len(exact)), (0, 0)))
        return result

    def covariances(self, sets: Indices) -> Floats:
        """Σ of each of the sets (m, d), shape (m, d, d)."""
        if "gram" in self.__dict__:
            return self.gram[sets[:, :, None], sets[:, None, :]]
        held, place = np.unique(sets, return_inverse=True)
        return self.gram_rows(held)[place.reshape(*sets.shape, 1), sets[:, None, :]]

    def factors(self, sets: Indices) -> Floats:
        """Uᵀ of each set, without the covariates' part, shape (m, d, n)."""
        return self.whiteners(self.covariances(sets), sets) @ self.cross[sets]


def own_scores(whitening: Floats) -> Floats:
    """Column i is the unit mix of scores that only reading i provides; 0 if it provides none."""
    return whitening / np.sqrt(np.maximum((whitening**2).sum(axis=-2, keepdims=True), 1e-300))


@dataclass(frozen=True, eq=False)
class Posterior:
    """The chosen readings as k independent standard scores `whitening` @ Y."""

    moments: Moments
    chosen: tuple[int, ...]
    whitening: Floats  # (k, d)
    loadings: Floats  # (k, c): each score's covariance with each candidate

    @cached_property
    def factor(self) -> Floats:
        """Uᵀ with Q = Q₀ + UUᵀ, shape (k, n)."""
        return self.whitening @ self.moments.cross[list(self.chosen)]

    @cached_property
    def left(self) -> Floats:
        """ℓᵀPℓ + r of each candidate, shape (c,)."""
        return self.moments.variances - np.einsum("kc,kc->c", self.loadings, self.loadings)

    @cached_property
    def scale(self) -> Floats:
        """1/√(ℓᵀPℓ + r), and 0 for a candidate that adds nothing."""
        return (self.left > self.moments.floor) / np.sqrt(np.maximum(self.left, 1e-300))

    def directions(self, candidates: Indices) -> Floats:
        """The v of each candidate, shape (m, n): adding it takes Q to Q + vvᵀ."""
        result = self.moments.cross[candidates]
        result -= self.loadings[:, candidates].T @ self.factor
        result *= self.scale[candidates, None]
        return result

    def add(self, candidate: int) -> "Posterior":
        """A rank-one update."""
        past = self.loadings[:, candidate]
        scale = self.scale[candidate]
        loading = (self.moments.gram_rows(np.array([candidate]))[0] - past @ self.loadings) * scale
        whitening = np.zeros((len(past) + 1, len(self.chosen) + 1))
        whitening[:-1, :-1] = self.whitening
        whitening[-1, :-1], whitening[-1, -1] = -scale * (past @ self.whitening), scale
        loadings = np.concatenate([self.loadings, loading[None]])
        return Posterior(self.moments, (*self.chosen, candidate), whitening, loadings)

    @cached_property
    def has_full_rank(self) -> bool:
        """Whether no reading that varies is a mix of the others. Downdates hold only then."""
        index = list(self.chosen)
        is_void = self.moments.variances[index] <= self.moments.floor[index]
        return bool((self.whitening.any(axis=0) | is_void).all())

    def without(self, place: int) -> "Posterior":
        """A rank-one downdate."""
        rest = self.chosen[:place] + self.chosen[place + 1 :]
        if not self.has_full_rank:
            return self.moments.given(rest)
        own = own_scores(self.whitening[:, [place]])[:, 0]
        whitening = np.delete(self.whitening - np.outer(own, own @ self.whitening), place, axis=1)
        return Posterior(self.moments, rest, whitening, self.loadings - np.outer(own, own @ self.loadings))
