"""Bounds on the gains of many candidates, from matrix products.

With s_j = v_j/√P_jj, a candidate gains Σ_n (ω∘sⁿ)ᵀ G_n (ω∘sⁿ), where each
G_n,jk = (P_jj P_kk)^(n/2) C_jk⁽ⁿ⁾(Q_jk)/n! is positive semidefinite. So any part of the sum is a lower
bound, and the diagonal of what is left bounds the rest.
"""

from functools import cached_property

import numpy as np

from obsval._model import Floats, Indices, reciprocal
from obsval._model.latent import LatentTarget
from obsval._search.posterior import Posterior

# Up to this many times, the whole of each G_n is cheaper than a sketch of it.
WHOLE = 36
# A time with less variance left than this is known. Its 21st power must not underflow.
KNOWN = 1e-13
_ENTRIES_AT_ONCE = 1 << 15
_SKETCH_RIDGE = 1e-8
# Rounding must never make a bracket too narrow.
_SLACK = 1e-7


class Expansion:
    """The gains at one Q = factorᵀ · factor, as a series in each candidate's v."""

    def __init__(self, target: LatentTarget, factor: Floats) -> None:
        explained = np.einsum("kn,kn->n", factor, factor)
        self.times = target.active[explained[target.active] < 1 - KNOWN]
        self._target = target
        self._factor = factor[:, self.times]
        self._explained = explained[self.times]
        self._weights = target.weights[self.times]
        self._unknown = 1 - self._explained

    @cached_property
    def _rest(self) -> tuple[Floats, Floats]:
        """Σ_n G_n,jj for the part of g that `taylor` describes, and the variance of the other part."""
        target = self._target
        times = self.times
        variances = target.variances[times]
        if target.taylor_length is None:
            return variances - target.covariance(times, times, self._explained), 0 * variances
        squares = target.leading_coefficients[: target.taylor_length, times] ** 2
        powers = np.cumprod(np.broadcast_to(self._explained, squares.shape), axis=0)
        return (squares * (1 - powers)).sum(axis=0), np.maximum(variances - squares.sum(axis=0), 0)

    def brackets(self, posterior: Posterior, candidates: Indices, terms: int, columns: int) -> Floats:
        """A lower and an upper bound on the gain in F of each candidate, shape (2, m)."""
        result = np.zeros((2, len(candidates)))
        if not len(self.times):
            return result
        is_whole = len(self.times) <= max(columns, WHOLE)
        matrices, diagonal, missed = self._whole(terms) if is_whole else self._sketch(terms, columns)
        rest, omitted = self._rest
        # As |s| ≤ 1, the terms beyond the last are at most s^(2 terms + 2) times their sum at s = 1.
        held = np.einsum("nj,nj->j", diagonal, self._unknown ** np.arange(1, terms + 1)[:, None])
        beyond = np.sqrt(np.maximum(rest - held, 0) / self._unknown ** (terms + 1))
        at_once = max(1, _ENTRIES_AT_ONCE // len(self.times))
        for first in range(0, len(candidates), at_once):
            low, high = result[:, first : first + at_once]
            v = posterior.directions(candidates[first : first + at_once])
            v = v if v.shape[1] == len(self.times) else v.take(self.times, axis=1)
            power = v * self._weights
            for n in range(terms):
                product = power @ matrices[n]
                low += np.einsum("mj,mj->m", product, power if is_whole else product)
                if missed is not None:
                    high += ((power if n % 2 else np.abs(power)) @ missed[n]) ** 2
                power *= v
            high += (np.abs(power, out=power) @ beyond) ** 2
            if omitted.any():
                high += self._omitted_gain(v, omitted)
        result[1] += result[0]
        return result * np.array([[1 - _SLACK], [1 + _SLACK]])

    def _omitted_gain(self, v: Floats, omitted: Floats) -> Floats:
        """A bound on what the Hermite terms beyond `taylor_length` gain."""
        squares = v * v
        length = self._target.taylor_length or 0
        share = np.minimum(squares / self._unknown, (self._explained + squares) ** (length + 1))
        return (np.sqrt(share) @ (self._weights * np.sqrt(omitted))) ** 2

    def _whole(self, terms: int) -> tuple[Floats, Floats, None]:
        """Each C⁽ⁿ⁾(Q)/n!, and its diagonal."""
        matrices = self._target.taylor(self.times[:, None], self.times, self._factor.T @ self._factor, terms)
        return matrices, np.diagonal(matrices, axis1=1, axis2=2), None

    def _sketch(self, terms: int, columns: int) -> tuple[Floats, Floats, Floats]:
        """L_n with C⁽ⁿ⁾(Q)/n! − L_n L_nᵀ positive semidefinite (Nyström's method).

        Also the diagonal of each matrix, and the square root of what the sketch misses of it.
        """
        times = self.times
        target = self._target
        # Columns lie densest where Q changes fastest from one time to the next.
        pace = np.sqrt((np.diff(self._factor, prepend=self._factor[:, :1]) ** 2).sum(axis=0) / self._unknown)
        way = np.cumsum(pace + pace.mean() + 1e-9)
        picked = sorted(set(np.searchsorted(way, (np.arange(columns) + 0.5) / columns * way[-1]).tolist()))
        # Each row's own entry goes along as a last column.
        others = np.column_stack([np.tile(times[picked], (len(times), 1)), times])
        block = np.column_stack([self._factor.T @ self._factor[:, picked], self._explained])
        at_once = max(1, _ENTRIES_AT_ONCE // (4 * len(picked)))
        strips = [slice(first, first + at_once) for first in range(0, len(times), at_once)]
        parts = np.hstack(
            [target.taylor(times[rows, None], others[rows], block[rows], terms) for rows in strips]
        )
        sketches = parts[:, :, :-1]
        diagonal = parts[:, :, -1]
        unit = reciprocal(np.sqrt(np.maximum(diagonal[:, picked], 0)))
        spectrum, vectors = np.linalg.eigh(sketches[:, picked] * unit[:, :, None] * unit[:, None, :])
        # The most negative eigenvalue shows the size of the rounding errors.
        ridge = _SKETCH_RIDGE + 1e6 * np.maximum(-spectrum[:, :1], 0)
        sketches = sketches @ (unit[:, :, None] * vectors / np.sqrt(np.abs(spectrum) + ridge)[:, None, :])
        missed = diagonal - np.einsum("njr,njr->nj", sketches, sketches)
        return sketches, diagonal, np.sqrt(np.maximum(missed, 0))
