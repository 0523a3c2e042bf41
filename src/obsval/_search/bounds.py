"""Proven upper bounds on the value of many sets at once, and of the best one.

F = Σ_n a_nᵀ Q^∘n a_n with a_n = ω∘h_n, and every term is 0 or more.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from obsval._model import Floats, Indices, reciprocal
from obsval._model.latent import LinearTarget
from obsval._search.constraints import Constraints
from obsval._search.enumeration import most_readings
from obsval._search.posterior import Moments

# Rounding must never make a bound too low.
_SLACK = 1e-7
# A set with a smaller pivot is too close to singular for its bound to be trusted.
_SAFE_PIVOT = 1e-6
_LEVELS = 256
_ENTRIES_AT_ONCE = 1 << 16
_RELAXATION_STEPS = 30
_MAX_RELAXED = 1024


@dataclass(frozen=True, eq=False)
class SetBounds:
    moments: Moments

    @cached_property
    def _series(self) -> Floats:
        """a_n/√V, one row per term."""
        objective = self.moments.objective
        return objective.target.leading_coefficients * objective.target.weights / np.sqrt(objective.variance)

    def _tails(self, terms: int) -> Floats:
        """Σ_{n>terms} a_nj² q^(n − terms − 1) at q = 0, 1/256 … 1, shape (levels + 1, n); no less."""
        objective = self.moments.objective
        squares = self._series**2
        whole = objective.target.variances * objective.target.weights**2 / objective.variance
        later = np.vstack([squares[terms:], np.maximum(whole - squares.sum(axis=0), 0)])
        return np.linspace(0, 1, _LEVELS + 1)[:, None] ** np.arange(len(later)) @ later

    @cached_property
    def _quadratic(self) -> tuple[Floats, Floats]:
        """Weights b, and a share for each level of the largest Q_jj: terms n ≥ 2 ≤ share · tr((bQ)²)."""
        tails = self._tails(1)
        return np.sqrt(tails[-1]), (tails * reciprocal(tails[-1])).max(axis=1)

    @cached_property
    def _tables(self) -> tuple[Floats, Floats, Floats]:
        """Of the candidates: Cov(Y, a₁ᵀZ), then Cov(Y, Z) b Cov(Z, Y), and the same through Q₀ as b Q₀ b."""
        cross = self.moments.cross
        weights = self._quadratic[0]
        through = (cross * weights) @ self.moments.objective.known_factor
        return cross @ self._series[0], (cross * weights) @ cross.T, through

    @cached_property
    def _known(self) -> tuple[float, float, float]:
        """At Q₀: the first term, tr((bQ₀)²) and the largest entry."""
        known = self.moments.objective.known_factor
        square = (known.T * self._quadratic[0]) @ known
        return (
            float(np.sum((self._series[0] @ known) ** 2)),
            float(np.sum(square**2)),
            (known**2).sum(1).max(),
        )

    @cached_property
    def _crowding(self) -> Floats | None:
        """|Σ_ij|/√(r_i r_j). With λ a set's largest row sum, Q − Q₀ ⪯ (1 − 1/λ)(K − Q₀)."""
        if not (self.moments.noise > 0).all():
            return None
        unit = self.moments.noise**-0.5
        return np.abs(self.moments.gram) * np.outer(unit, unit)

    @property
    def is_linear(self) -> bool:
        return isinstance(self.moments.objective.target, LinearTarget)

    def rough(self, sets: Indices) -> Floats:
        """The first term exactly and the others by a trace, from d × d algebra on whole arrays of sets."""
        at_once = max(64, _ENTRIES_AT_ONCE // sets.shape[1] ** 2)
        parts = [
            self._rough(sets[first : first + at_once].T.copy()) for first in range(0, len(sets), at_once)
        ]
        return np.concatenate(parts) + _SLACK

    def _rough(self, sets: Indices) -> Floats:
        (loadings, overlaps, through) = self._tables
        (first, trace, largest) = self._known
        pairs = sets[:, None] * len(loadings) + sets
        gram = self.moments.gram.take(pairs)
        linear = loadings.take(sets)
        overlap = None if self.is_linear else overlaps.take(pairs)
        shared = through[sets]
        floors = _SAFE_PIVOT * self.moments.variances.take(sets)
        inverse = np.zeros(sets.shape)
        # Gaussian elimination makes the readings of each set independent.
        for k in range(len(sets)):
            np.divide(1.0, gram[k, k], out=inverse[k], where=gram[k, k] > floors[k])
            mix = gram[k + 1 :, k] * inverse[k]
            gram[k + 1 :, k + 1 :] -= mix[:, None] * gram[k, k + 1 :]
            linear[k + 1 :] -= mix * linear[k]
            if overlap is not None:
                overlap[k + 1 :] -= mix[:, None] * overlap[k]
                overlap[:, k + 1 :] -= overlap[:, k, None] * mix
                shared[k + 1 :] -= mix[:, :, None] * shared[k]
        bound = first + np.einsum("dm,dm,dm->m", linear, linear, inverse)
        if overlap is not None:
            overlap *= overlap
            traces = trace + np.einsum("dm,dm->m", np.einsum("dem,em->dm", overlap, inverse), inverse)
            if shared.size:
                traces += 2 * np.einsum("dmq,dmq,dm->m", shared, shared, inverse)
            if self._crowding is not None:
                level = 1 - (1 - largest) / self._crowding.take(pairs).sum(axis=1).max(axis=0)
                traces *= self._quadratic[1].take((level * _LEVELS).astype(int) + 1, mode="clip")
            bound += traces
        return np.where(((inverse > 0) | (floors <= 0)).all(axis=0), bound, np.inf)

    @cached_property
    def _cubic_tails(self) -> Floats:
        return np.sqrt(self._tails(3))

    def fine(self, sets: Indices) -> Floats:
        """Three terms exactly, and the others by their diagonal: (Σ_j √tail_j(Q_jj))²."""
        known = self.moments.objective.known_factor.T
        size = self._series.shape[1]
        rank = sets.shape[1] + len(known)
        left, right = np.triu_indices(rank)
        counted = np.where(left == right, 1.0, 2.0)
        at_once = max(1, _ENTRIES_AT_ONCE // (len(left) * size))
        parts = []
        whitening = self.moments.whiteners(self.moments.covariances(sets), sets)
        for first in range(0, len(sets), at_once):
            some = slice(first, first + at_once)
            factors = whitening[some] @ self.moments.cross[sets[some]]
            if known.size:
                factors = np.concatenate([np.broadcast_to(known, (len(factors), *known.shape)), factors], 1)
            products = factors.take(left, axis=1) * factors.take(right, axis=1)
            bound = ((factors @ self._series[0]) ** 2).sum(axis=1) + (
                products @ self._series[1]
            ) ** 2 @ counted
            bound += ((products @ (factors * self._series[2]).transpose(0, 2, 1)) ** 2).sum(axis=2) @ counted
            diagonal = np.einsum("mkn,mkn->mn", factors, factors)
            levels = np.minimum((diagonal * _LEVELS).astype(int) + 1, _LEVELS)
            tails = self._cubic_tails.take(levels * size + np.arange(size))
            parts.append(bound + np.einsum("mn,mn,mn->m", tails, diagonal, diagonal) ** 2)
        return np.concatenate(parts) + _SLACK

    def relaxed(self, rules: Constraints, everything: float) -> float:
        """A bound on every feasible set, given the value of reading every usable candidate.

        The terms n ≥ 2 are at most those of reading everything. For the first, with G = Σ − R and any
        y, bᵀΣ⁻¹b ≤ yᵀGy + Σ_{i∈S} (b − Gy)_i²/r_i. A good y comes from spreading the effort.
        """
        usable = np.flatnonzero(rules.usable & (self.moments.variances > self.moments.floor))
        noise = self.moments.noise[usable]
        if not 0 < len(usable) <= _MAX_RELAXED or not (noise > 0).all():
            return everything
        signal = self.moments.gram[np.ix_(usable, usable)] - np.diag(noise)
        loadings = self.moments.cross[usable] @ self._series[0]
        costs = np.ones(len(usable)) if rules.budget is None else rules.costs[usable]
        limit = most_readings(rules) if rules.budget is None else rules.spending_limit
        whitening = self.moments.given(usable.tolist()).whitening
        lowest = whole = float(np.sum((whitening @ loadings) ** 2))
        effort = np.full(len(usable), limit / costs.sum())
        for _ in range(_RELAXATION_STEPS):
            y = np.linalg.solve(signal + np.diag(noise / effort), loadings)
            rates = (loadings - signal @ y) ** 2 / noise / costs
            order = np.argsort(-rates)
            paid = np.clip(limit - (np.cumsum(costs[order]) - costs[order]), 0, costs[order])
            lowest = min(lowest, float(y @ signal @ y + rates[order] @ paid))
            effort = effort * np.sqrt(rates + 1e-300)
            effort = np.clip(effort * limit / (effort @ costs), 1e-9, 1)
        return everything - whole + lowest + _SLACK
