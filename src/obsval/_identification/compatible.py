"""The models that fit the evidence, as a convex set of vectors x."""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt

import numpy as np
from scipy import sparse

from obsval._identification.classes import Lags, ModelClass, model_class
from obsval._identification.evidence import Evidence
from obsval._identification.readings import LatentReadings
from obsval._model import Floats

# Longer stationary grids are solved over mixtures of cosines rather than by a Toeplitz block.
_LARGEST_TOEPLITZ = 24
# Conditions weaker than this are left out, which can only widen the set.
_WEAK = 1e-8
# How far outside its class rounding may leave a witness, where the set has no interior.
_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Compatible:
    """x = τ · (θ, 1) for exact moments, and τ · (θ, 1, σ) for a region.

    A value is a ratio, so τ is free, and is chosen to make variance · x = 1.
    Members have equalities · x = 0, inequalities · x ≥ 0, every block · x ⪰ 0, and |x_j| ≤ limit.
    `mismatch` is how far the moments are from every matrix with the class's pattern of equal entries.
    """

    evidence: Evidence
    models: ModelClass
    equalities: Floats
    inequalities: Floats
    blocks: list[sparse.csr_array]
    limit: float
    mismatch: float

    @classmethod
    def of(cls, evidence: Evidence, *alternatives: LatentReadings) -> "Compatible":
        rows = np.vstack([evidence.rows[:0], *(readings.rows for readings in alternatives)])
        models = model_class(evidence, rows)
        region = evidence.region
        count = models.count + (1 if region is None else 2)
        common = np.eye(1, count)
        scale = np.eye(1, count, models.count)
        inequalities = [_widened(models.inequalities, count), scale]
        if evidence.caps_variance:
            inequalities.append(scale - common / evidence.variance_limit)
        blocks = [
            sparse.csr_array((block.data, block.indices, block.indptr), (block.shape[0], count))
            for block in models.blocks
        ]
        forms = models.forms(evidence.rows)
        if region is None:
            equalities, mismatch = _equalities(evidence, models, forms)
            largest_scale = 1.0
        else:
            equalities = _widened(models.equalities, count)
            mismatch = 0.0
            level = np.eye(1, count, count - 1)
            white = region.whitening
            moments = _widened(forms, count) + region.offset[:, :, None] * scale
            moments = np.einsum("ia,abn,jb->ijn", white, moments, white, optimize=True).reshape(-1, count)
            floor = np.eye(len(white)).reshape(-1, 1) * level
            blocks += [sparse.csr_array(moments - floor), sparse.csr_array(region.spread * floor - moments)]
            inequalities += [level - region.least * scale, region.most * scale - level]
            least_variance = region.least * np.sum(np.linalg.inv(white)[0] ** 2) - region.offset[0, 0]
            largest_scale = max(1.0, region.most) * evidence.moments[0, 0] / max(least_variance, 1e-12)
        limit = largest_scale * max(1.0, evidence.variance_limit) * (1 + 1e-6)
        return cls(evidence, models, equalities, np.vstack(inequalities), blocks, limit, mismatch)

    @property
    def count(self) -> int:
        return self.inequalities.shape[1]

    @property
    def is_spectral(self) -> bool:
        """Whether the class's own blocks, which come first, are too large for a solver."""
        models = self.models
        return isinstance(models, Lags) and models.count > _LARGEST_TOEPLITZ

    @cached_property
    def variance(self) -> Floats:
        return self.moments(LatentReadings.none(self.evidence.size))[0, 0]

    def moments(self, readings: LatentReadings) -> Floats:
        """S, shape (1 + b, 1 + b, count): S · x is the covariance of (Θ, Y), in units of Var Θ."""
        forms = _widened(self.models.forms(readings.joint(self.evidence.loading)), self.count)
        forms[1:, 1:, self.models.count] = np.diag(readings.noise)
        return forms / self.evidence.moments[0, 0]

    def point(self, covariance: Floats) -> Floats:
        """The x of a compatible K, for exact moments."""
        return np.append(self.models.parameters(covariance), 1.0)

    def covariance(self, point: Floats) -> Floats:
        return self.models.matrix(point[: self.models.count] / point[self.models.count])

    def slack(self, point: Floats) -> Floats:
        return slack(self.inequalities, self.blocks, point)

    def holds(self, point: Floats) -> bool:
        return bool(self.slack(point).min() >= -_TOLERANCE)

    def aligned(self, point: Floats) -> Floats:
        """The nearest point that meets the equalities to rounding error, for exact moments."""
        parameters = point[:-1] / point[-1]
        return np.append(
            parameters - self.equalities[:, :-1].T @ (self.equalities @ np.append(parameters, 1)), 1
        )

    def repaired(self, point: Floats, centre: Floats) -> Floats:
        """A member near a solver's point: aligned, then moved toward a member until it is one."""
        point = self.aligned(point)
        here = self.slack(point)
        there = self.slack(centre)

        def share(needed: float) -> float:
            # Slack is concave along the segment, so this much of the centre is enough.
            short = here < needed
            gains = np.maximum(there[short] - here[short], 1e-300)
            return float(np.max(np.minimum(needed - here[short], gains) / gains, initial=0))

        step = share(1e-13) if share(1e-13) < 1e-4 else share(-_TOLERANCE / 2)
        return point + step * (centre - point)


def slack(inequalities: Floats, blocks: list[sparse.csr_array], point: Floats) -> Floats:
    """How far inside each inequality and block a point lies."""
    least = [np.linalg.eigvalsh((block @ point).reshape(isqrt(block.shape[0]), -1))[0] for block in blocks]
    return np.concatenate([inequalities @ point, least])


def _widened(forms: Floats, count: int) -> Floats:
    return np.pad(forms, [(0, 0)] * (forms.ndim - 1) + [(0, count - forms.shape[-1])])


def _equalities(evidence: Evidence, models: ModelClass, forms: Floats) -> tuple[Floats, float]:
    """Conditions on x that are orthonormal in θ, and what they leave unmet."""
    upper = np.triu_indices(len(forms))
    known = np.eye(int(evidence.unit_variance), models.count)
    conditions = np.vstack([forms[upper], known, models.equalities])
    wanted = np.concatenate([evidence.moments[upper], np.ones(len(known)), np.zeros(len(models.equalities))])
    left, spectrum, right = np.linalg.svd(conditions, full_matrices=False)
    kept = spectrum > _WEAK
    levels = left[:, kept].T @ wanted / spectrum[kept]
    mismatch = np.abs(conditions @ (right[kept].T @ levels) - wanted).max()
    return np.column_stack([right[kept], -levels]), float(mismatch)
