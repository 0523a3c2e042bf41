"""Targets made of thresholds, in closed form."""

import math
import operator
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import product

import numpy as np

from obsval._model.arrays import Floats, Indices
from obsval._model.curve import Arcsine, Curve
from obsval._model.latent import LatentTarget

# The normal tail beyond this underflows to 0, so it serves as infinity.
_FAR = 40.0
# Owen's formula divides by each threshold and by √(1 − r²); this takes the limit at 0.
_TINY = 1e-100
# Up to each |r|, so many Gauss–Legendre nodes match Owen's formula to 1e-11 for cuts within ±_NEAR.
_RULES = ((0.8, 12), (0.95, 20))
_NEAR = 6.0
# Owen's formula is slower for each entry, but has less overhead.
_FEW = 250
_FEW_PROBABILITIES = 4096


@dataclass(frozen=True, eq=False)
class StepTarget(LatentTarget):
    """g_j(z) = base + Σ_i heights[j, i] · 1{z > cuts[j, i]}."""

    base: float
    cuts: Floats
    heights: Floats

    @cached_property
    def _cuts(self) -> Floats:
        return np.clip(self.cuts, -_FAR, _FAR)

    def at(self, times: Indices, weights: Floats) -> "StepTarget":
        return StepTarget(weights, self.base, self.cuts[times], self.heights[times])

    def coefficients(self, terms: int) -> Floats:
        # h_n = φ(c) He_{n−1}(c)/√n!, by the recurrence of the normalised polynomials.
        cuts = self._cuts
        previous = np.zeros_like(cuts)
        current = self.heights * np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)
        result = np.empty((len(cuts), terms))
        for n in range(terms):
            result[:, n] = current.sum(axis=1) / np.sqrt(n + 1)
            previous, current = current, (cuts * current - np.sqrt(n) * previous) / np.sqrt(n + 1)
        return result

    def covariance(self, j: Indices, k: Indices, r: Floats) -> Floats:
        total = np.zeros(len(r))
        for first, second in product(range(self.cuts.shape[1]), repeat=2):
            height = self.heights[j, first] * self.heights[k, second]
            total += height * threshold_covariance(self._cuts[j, first], self._cuts[k, second], r)
        return total

    @property
    def entry_cost(self) -> int:
        return 100 * self.cuts.shape[1] ** 2

    @property
    def _is_alike(self) -> bool:
        cuts = self._cuts[self.active]
        heights = self.heights[self.active]
        return bool((cuts == cuts[:1]).all() and (heights == heights[:1]).all())

    @cached_property
    def curve(self) -> Curve | None:
        if self.active.size and self._is_alike and not self._cuts[self.active].any():
            return Arcsine(float(self.heights[self.active[0]].sum()))
        return super().curve

    @cached_property
    def taylor_length(self) -> int | None:
        return None

    def taylor(self, j: Indices, k: Indices, r: Floats, terms: int) -> Floats:
        parts = (
            threshold_taylor(
                self._cuts[j, a], self._cuts[k, b], r, self.heights[j, a] * self.heights[k, b], terms
            )
            for a, b in product(range(self.cuts.shape[1]), repeat=2)
        )
        return reduce(operator.iadd, parts)

    def expected(self, mean: Floats, variance: Floats) -> Floats:
        sd = np.sqrt(np.maximum(variance, _TINY))
        passed = _normal_cdf((mean[:, :, None] - self.cuts) / sd[:, None])
        return self.base + (passed * self.heights).sum(axis=2) @ self.weights


def _normal_cdf(x: Floats) -> Floats:
    """Φ(x). Loading SciPy takes longer than a whole search, so a few values do without it."""
    if x.size <= _FEW_PROBABILITIES:
        return np.array([math.erfc(one) for one in (-x / math.sqrt(2)).ravel().tolist()]).reshape(x.shape) / 2
    from scipy.special import ndtr

    return ndtr(x)


def threshold_covariance(a: Floats, b: Floats, r: Floats) -> Floats:
    """Cov(1{U > a}, 1{W > b}) for standard normals with correlation r."""
    if not a.any() and not b.any():
        return np.arcsin(r) / (2 * np.pi)
    if len(r) <= _FEW:
        return _by_owen(a, b, r)
    result = np.empty(len(r))
    size = np.abs(r)
    left = np.ones(len(r), dtype=bool)
    is_near = np.maximum(np.abs(a), np.abs(b)) <= _NEAR
    for limit, nodes in _RULES:
        if len(band := np.flatnonzero(left & is_near & (size <= limit))) > _FEW:
            result[band] = _by_quadrature(a[band], b[band], r[band], nodes)
            left[band] = False
    result[left] = _by_owen(a[left], b[left], r[left])
    return result


@cache
def _legendre_rule(nodes: int) -> list[tuple[float, float]]:
    """Nodes and weights on [0, 1]."""
    places, weights = np.polynomial.legendre.leggauss(nodes)
    return list(zip(((1 + places) / 2).tolist(), (weights / 2).tolist(), strict=True))


def _by_quadrature(a: Floats, b: Floats, r: Floats, nodes: int) -> Floats:
    """∫ exp(−(a + b)²(1 + u²)/8 − (a − b)²(1 + 1/u²)/8) / π(1 + u²) du from √((1 − r)/(1 + r)) to 1."""
    sign = np.where(r < 0, -1.0, 1.0)
    size = np.abs(r)
    together = -((a + sign * b) ** 2) / 8
    apart = -((a - sign * b) ** 2) / 8
    length = 1 - np.sqrt((1 - size) / (1 + size))
    total = np.zeros(len(r))
    square = np.empty(len(r))
    term = np.empty(len(r))
    for place, weight in _legendre_rule(nodes):
        np.multiply(length, -place, out=square)
        square += 1
        square *= square
        np.divide(apart, square, out=term)
        term += together
        square += 1
        term *= square
        np.exp(term, out=term)
        square /= weight
        term /= square
        total += term
    return sign * length * total / np.pi


def _by_owen(a: Floats, b: Floats, r: Floats) -> Floats:
    from scipy.special import ndtr, owens_t  # slow to load, and a threshold at 0 never needs it

    # Mirror both thresholds into the upper tail, where far ones keep their relative accuracy.
    sign = np.where((a < 0) == (b < 0), 1.0, -1.0)
    a = np.maximum(np.abs(a), _TINY)
    b = np.maximum(np.abs(b), _TINY)
    r = sign * r
    root = np.maximum(np.sqrt((1 - r) * (1 + r)), _TINY)
    tail_a = ndtr(-a)
    tail_b = ndtr(-b)
    owen_a = owens_t(a, (b - r * a) / (a * root))
    owen_b = owen_a if np.array_equal(a, b) else owens_t(b, (a - r * b) / (b * root))
    joint = (tail_a + tail_b) / 2 - owen_a - owen_b
    return sign * (r != 0) * (np.clip(joint, 0, np.minimum(tail_a, tail_b)) - tail_a * tail_b)


def threshold_taylor(a: Floats, b: Floats, r: Floats, height: Floats, terms: int) -> Floats:
    """height · C⁽ⁿ⁾(r)/n! for n = 1 … terms, on a new first axis.

    C′ is the normal density f = exp(−A/(1 + r) − B/(1 − r)) / 2π√(1 − r²), with A = (a + b)²/4 and
    B = (a − b)²/4. The Taylor coefficients of f′ = f · (log f)′ give those of f, one from the last.
    """
    poles = np.empty((2, *r.shape))  # −1/(1 + r) and 1/(1 − r)
    np.divide(-1.0, 1 + r, out=poles[0])
    np.divide(1.0, 1 - r, out=poles[1])
    result = np.empty((terms, *r.shape))
    density = np.sqrt(-poles[0] * poles[1], out=result[0])
    density *= height / (2 * np.pi)
    is_centred = not a.any() and not b.any()
    if not is_centred:
        pulls = poles * np.stack([(a + b) ** 2 / 4, -((a - b) ** 2) / 4])
        density *= np.exp(pulls[0] + pulls[1])
        pulls *= 2
    # Over the earlier coefficients, `single` is Σ poleᵐ f_{n−m} and `double` is Σ m poleᵐ f_{n−m}.
    single = np.zeros_like(poles)
    double = np.zeros_like(poles)
    both = np.empty_like(poles)
    for n in range(1, terms):
        single += result[n - 1]
        single *= poles
        if is_centred:
            np.add(single[0], single[1], out=result[n])
        else:
            double *= poles
            double += single
            np.multiply(pulls, double, out=both)
            both += single
            np.add(both[0], both[1], out=result[n])
        result[n] *= 0.5 / n
    for n in range(1, terms):
        result[n] *= 1 / (n + 1)
    return result
