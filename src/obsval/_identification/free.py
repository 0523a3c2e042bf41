"""Ranges in closed form when nothing is assumed of unread times, not even their variance.

The data then fix exactly the combinations of readings that lie in the span of the realised rows and
the target. Any other combination may be unrelated to the target, or a multiple of it.
"""

import numpy as np
from scipy.linalg import null_space

from obsval._identification.evidence import Evidence, Gap
from obsval._identification.readings import LatentReadings, row_basis
from obsval._model import Floats

# With noise, a value of 1 is approached as a variance grows; the witness stops this close to it.
_SHORTFALL = 1e-4


def free_member(rows: Floats, moments: Floats) -> Floats:
    """A K with these moments G K Gᵀ, in which all that G cannot see is independent."""
    inverse = np.linalg.pinv(rows)
    return inverse @ moments @ inverse.T + np.diag(moments).max() * _unseen(rows)


def free_gap(evidence: Evidence, member: Floats, ahead: LatentReadings, behind: LatentReadings) -> Gap:
    loading = evidence.loading
    seen = row_basis(evidence.rows)
    silent = _unknown_rows(behind.independent(), seen)
    loud = _loudest(ahead, np.vstack([seen, silent]))
    scale = np.diag(evidence.moments).max()
    variances = np.maximum(scale * np.sum(loud.rows**2, axis=1), loud.noise / _SHORTFALL)
    multiples = np.sqrt(variances / evidence.moments[0, 0])
    wanted = np.vstack([seen, np.zeros_like(silent), np.outer(multiples, loading)])
    change = np.linalg.pinv(np.vstack([seen, silent, loud.rows])) @ wanted
    witness = change @ member @ change.T + scale * _unseen(np.vstack([seen, loud.rows]))
    witness = (witness + witness.T) / 2
    attained = ahead.value(witness, loading) - behind.value(witness, loading)
    highest = ahead.value(member, loading) if ahead.lies_within(seen) else 1.0
    return Gap(attained, max(attained, highest - behind.within(seen).value(member, loading)), witness)


def _unseen(rows: Floats) -> Floats:
    basis = row_basis(rows)
    return np.eye(rows.shape[1]) - basis.T @ basis


def _unknown_rows(readings: LatentReadings, seen: Floats) -> Floats:
    """The combinations that the data do not fix, with errors independent of those that they do."""
    known = readings.weights_within(seen)
    others = null_space(known.T) if known.size else np.eye(len(readings))
    weighted = known.T * readings.noise
    others -= known @ np.linalg.pinv(weighted @ known) @ weighted @ others
    return others.T @ readings.rows


def _loudest(readings: LatentReadings, fixed: Floats) -> LatentReadings:
    """The reading that lies furthest outside the span of these rows; none if all lie inside."""
    if readings.lies_within(fixed):
        return LatentReadings.none(fixed.shape[1])
    best = [np.linalg.norm(readings.rows @ _unseen(fixed), axis=1).argmax()]
    return LatentReadings(readings.rows[best], readings.noise[best])
