"""Finding one model that fits the evidence, or proving that none does."""

import numpy as np

from obsval._identification import programs
from obsval._identification.certificates import missing_frequencies, proven_floor
from obsval._identification.classes import typical_member
from obsval._identification.compatible import Compatible, slack
from obsval._identification.evidence import Evidence
from obsval._model import Floats

REFINEMENTS = 12


def even_frequencies(space: Compatible) -> Floats:
    """The cosines to start from. With inequalities on the lags, each costs the solver far more."""
    lags = space.models.count
    return np.linspace(0, np.pi, (2 if len(space.models.inequalities) else 4) * lags + 1)


def find_member(evidence: Evidence) -> tuple[Floats | None, bool]:
    """A compatible K, if one is found, and whether it is proven that there is none."""
    space = Compatible.of(evidence)
    if space.mismatch > 1e-6:
        return None, True
    frequencies = even_frequencies(space)
    nothing = np.zeros((1, 1, space.count))
    for _ in range(REFINEMENTS):
        solution = programs.deepest(space, frequencies)
        if solution is None:
            break
        if evidence.region is not None:
            if space.holds(solution.point):
                return space.covariance(solution.point), False
        elif space.holds(point := space.aligned(solution.point)):
            return space.covariance(point), False
        # On any member, 0 would be at least the floor.
        if proven_floor(space, nothing, solution.multipliers)[0, 0] > 1e-9:
            return None, True
        if not space.is_spectral:
            break
        frequencies = np.append(frequencies, missing_frequencies(space, nothing, solution.multipliers))
    return None, False


def closest_member(evidence: Evidence) -> Floats | None:
    """The K of the class whose moments are nearest the centre of the evidence's region.

    It is moved a little inside the class, since solvers do poorly on a set with no interior.
    """
    space = Compatible.of(evidence)
    point = programs.closest(space, even_frequencies(space))
    if point is None or not point[0] > 0:
        return None
    models = space.models
    inside = point[0] * models.parameters(typical_member(evidence.size))
    parameters = point[: models.count]
    parameters = parameters - np.linalg.pinv(models.equalities) @ (models.equalities @ parameters)
    for share in (1e-5, 1e-4, 1e-3, 1e-2):
        mixed = (1 - share) * parameters + share * inside
        if slack(models.inequalities, models.blocks, mixed).min() > 0:
            return models.matrix(mixed)
    return None
