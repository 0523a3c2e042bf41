"""How far one protocol's value can exceed another's among compatible models.

Against no readings at all, this gives the highest value; with the two exchanged, the lowest.
"""

from dataclasses import replace

import numpy as np

from obsval._identification import programs
from obsval._identification.certificates import clipped, missing_frequencies, proven_floor
from obsval._identification.compatible import Compatible
from obsval._identification.evidence import Evidence, Gap
from obsval._identification.members import REFINEMENTS, even_frequencies
from obsval._identification.readings import LatentReadings
from obsval._model import Floats, whitener

_CLOSE = 1e-5


class Lead:
    """The largest I(ahead) − I(behind) among the models compatible with the evidence.

    A value is 1 − min over β of a form that is linear in x. So for a fixed β of `ahead`, the best x
    solves a convex program; the search alternates between the two, and a relaxation bounds it.
    """

    def __init__(
        self, evidence: Evidence, member: Floats, ahead: LatentReadings, behind: LatentReadings
    ) -> None:
        self._evidence = evidence
        self._member = member
        self._space = space = Compatible.of(evidence, ahead, behind)
        self._protocols = ahead, behind
        self._ahead = space.moments(ahead.independent())
        self._behind = space.moments(behind.independent())
        self._start = np.pad(space.point(member), (0, int(evidence.region is not None)))
        self._frequencies = even_frequencies(space)
        self._descent = self._program()
        self._found: list[tuple[float, Floats]] = [(self._gap(self._start), self._start)]
        self._rival_weights = np.outer(*2 * [_best_weights(self._behind @ self._start)])

    def solve(self, random: np.random.Generator, starts: int, prove: bool) -> Gap:
        ahead = self._protocols[0]
        bound = ahead.ceiling(self._evidence.variance_limit)
        if not len(ahead):
            bound = min(0.0, self._refine())
        else:
            # Where the relaxation is cheap it goes early, since it usually shows that no more starts are needed.
            is_cheap = self._space.count <= 40 and all(block.shape[0] <= 64 for block in self._space.blocks)
            for count in sorted({min(2, starts) if is_cheap else starts, starts}):
                self._search(random, count, bound)
                self._refine()
                if prove and self._best[0] < bound - 1e-4:
                    bound = min(bound, self._relax())
                if self._best[0] > bound - 2 * _CLOSE:
                    break
        if self._evidence.region is not None:
            return Gap(self._found[0][0], bound, self._member)
        gap = self._witness(bound)
        return replace(gap, bound=max(bound, gap.attained))

    def _program(self) -> programs.Descent:
        return programs.Descent(self._space, self._behind, self._frequencies, [self._start])

    @property
    def _best(self) -> tuple[float, Floats]:
        return max(self._found, key=lambda found: found[0])

    def _gap(self, point: Floats) -> float:
        ahead, behind = (_residual(forms @ point) for forms in (self._ahead, self._behind))
        return behind - ahead

    def _cost(self, weights: Floats) -> Floats:
        return np.einsum("i,ijn,j->n", weights, self._ahead, weights)

    def _step(self, weights: Floats) -> tuple[float, programs.Solution | None]:
        solution = self._descent.solve(self._cost(weights))
        if solution is None:
            return -np.inf, None
        gap = self._gap(solution.point)
        if gap >= self._best[0]:
            self._rival_weights = solution.rival_weights
        self._found.append((gap, solution.point))
        return gap, solution

    def _climb(self, weights: Floats, steps: int, enough: float) -> tuple[float, Floats]:
        """Alternate from these weights. Plain steps crawl along ridges, so they lengthen while that pays."""
        best = -np.inf
        stride = 1.0
        trial = weights
        for _ in range(steps):
            gap, solution = self._step(trial)
            if solution is None or gap < best + 2e-7:
                if stride <= 2 or solution is None:
                    break
                stride = 1.0
                trial = weights
                continue
            previous = weights
            best = gap
            weights = _best_weights(self._ahead @ solution.point)
            if best > enough - _CLOSE:
                break
            trial = weights + (stride - 1) * (weights - previous)
            stride = 2 * stride
        return best, weights

    def _search(self, random: np.random.Generator, starts: int, enough: float) -> None:
        frame = self._frame(self._start)
        ends = []
        for start in range(starts):
            shift = random.standard_normal(len(frame)) * (0.3, 1.0, 4.0)[start % 3] * (start > 0)
            shift[0] = 1
            ends.append(self._climb(frame @ shift, 3, enough))
            if self._best[0] > enough - _CLOSE:
                return
        for _, weights in sorted(ends, key=lambda end: -end[0])[: 1 + starts // 8]:
            self._climb(weights, 2 * starts + 4, enough)

    def _frame(self, point: Floats) -> Floats:
        """Columns: the best γ = (1, β) at this point, then changes of β of unit variance."""
        reference = (self._ahead @ self._start)[1:, 1:]
        spectrum, vectors = np.linalg.eigh(reference)
        changes = vectors / np.sqrt(np.maximum(spectrum, 1e-4))
        return np.column_stack([_best_weights(self._ahead @ point), np.pad(changes, ((1, 0), (0, 0)))])

    def _against_rival(self, forms: Floats, weights: Floats) -> Floats:
        """Forms whose least residual is at most I(behind) − I(ahead), for any weights Z ⪰ 0, Z₀₀ = 1."""
        weights = clipped(weights)
        forms = forms.copy()
        forms[0, 0] -= np.einsum("ij,ijn->n", weights / max(weights[0, 0], 1e-9), self._behind)
        return forms if weights[0, 0] > 1e-9 else np.zeros_like(forms) - self._space.variance

    def _refine(self) -> float:
        """Solve again at the best β, adding the cosines that are missed. Bounds the gap at that β."""
        space = self._space
        bound = np.inf
        for _ in range(REFINEMENTS if len(self._ahead) == 1 else 2 * space.is_spectral):
            weights = _best_weights(self._ahead @ self._best[1])
            gap, solution = self._step(weights)
            if solution is None:
                break
            objective = self._against_rival(self._cost(weights)[None, None], solution.rival_weights)
            bound = min(bound, -proven_floor(space, objective, solution.multipliers)[0, 0])
            if not space.is_spectral or bound < gap + _CLOSE:
                break
            missing = missing_frequencies(space, objective, solution.multipliers)
            if not missing.size:
                break
            self._frequencies = np.append(self._frequencies, missing)
            self._descent = self._program()
        return float(bound)

    def _relax(self) -> float:
        frame = self._frame(self._best[1])
        if np.abs(frame[:, 0]).max() > 30:
            frame = self._frame(self._start)
        forms = np.einsum("ia,ijn,jb->abn", frame, self._ahead, frame, optimize=True)
        objective = self._against_rival(forms, self._rival_weights)
        bound = np.inf
        for floor, moments in programs.relaxations(self._space, objective, self._best[1]):
            bound = min(bound, -floor)
            if self._evidence.region is None and self._best[0] < bound - 1e-4 and bound < 1:
                # The relaxation mixes several β; their mean and their widest spread are good starts.
                spectrum, vectors = np.linalg.eigh(moments - np.outer(moments[0], moments[0]))
                spread = np.sqrt(abs(spectrum[-1])) * vectors[:, -1]
                for sign in (0, -1, 1):
                    self._climb(frame @ (moments[0] + sign * spread), 6, bound)
            if bound < self._best[0] + 1e-3:
                break
        return bound

    def _witness(self, bound: float) -> Gap:
        """The best point found that still stands once it is repaired and checked as a matrix."""
        space = self._space
        evidence = self._evidence
        centre = self._start
        deepest = programs.deepest(space, even_frequencies(space))
        if deepest is not None:
            centre = (centre + space.repaired(deepest.point, centre)) / 2
        ahead, behind = (readings.value(self._member, evidence.loading) for readings in self._protocols)
        best = Gap(ahead - behind, bound, self._member)
        for hope, point in sorted(self._found, key=lambda found: -found[0])[:12]:
            for share in (0, 1e-6, 1e-4, 1e-2):
                if hope < best.attained + 1e-9:
                    return best
                mixed = (1 - share) * space.repaired(point, centre) + share * centre
                matrix = space.covariance(mixed)
                gap = self._checked_gap(matrix) if space.holds(mixed) else -np.inf
                if best.attained < gap <= bound + 1e-6:
                    best = Gap(gap, bound, matrix)
                    if gap > hope - 1e-5:
                        return best
        return best

    def _checked_gap(self, matrix: Floats) -> float:
        """The gap under a matrix, or −∞ if it fails a check."""
        evidence = self._evidence
        error = np.abs(evidence.rows @ matrix @ evidence.rows.T - evidence.moments).max()
        if error > 1e-7 or np.linalg.eigvalsh(matrix)[0] < -1e-8:
            return -np.inf
        values = []
        for readings in self._protocols:
            value = readings.value(matrix, evidence.loading)
            # Nearly equal readings can reveal the target through their rounding error alone.
            if _least_variance(readings, matrix) < 1e-7 * _least_variance(readings, self._member) - 1e-15:
                return -np.inf
            if value - replace(readings, noise=readings.noise + 1e-8).value(matrix, evidence.loading) > 2e-4:
                return -np.inf
            values.append(value)
        return values[0] - values[1]


def _least_variance(readings: LatentReadings, matrix: Floats) -> float:
    """The least variance of a combination of the readings that is not 0 under every model."""
    readings = readings.independent()
    return float(
        np.linalg.eigvalsh(readings.rows @ matrix @ readings.rows.T + np.diag(readings.noise)).min(initial=1)
    )


def _best_weights(moments: Floats) -> Floats:
    """γ = (1, −β) that minimises γᵀ · moments · γ."""
    root = whitener(moments[1:, 1:] + 1e-9 * np.eye(len(moments) - 1))
    return np.append(1.0, -root @ (root.T @ moments[1:, 0]))


def _residual(moments: Floats) -> float:
    weights = _best_weights(moments)
    return float(np.clip(weights @ moments @ weights / moments[0, 0], 0, 1))
