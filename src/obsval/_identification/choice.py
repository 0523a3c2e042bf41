"""Choosing among alternatives whose values are only bounded."""

from dataclasses import dataclass
from functools import partial
from itertools import permutations

import numpy as np

from obsval._identification.evidence import Gap
from obsval._identification.finding import SAME, Finding, Inquiry
from obsval._identification.readings import LatentReadings
from obsval._model import Floats
from obsval._resampling.parallel import run_all


@dataclass(frozen=True, eq=False)
class Regrets:
    """Entry (i, j) is the largest I(j) − I(i) over compatible models: attained, and a proven bound."""

    attained: Floats
    bound: Floats

    def dominance(self) -> list[tuple[int, int, bool]]:
        """Each (i, j) for which no model found prefers j, and whether no compatible model does."""
        pairs = permutations(range(len(self.bound)), 2)
        return [(i, j, bool(self.bound[i, j] <= SAME)) for i, j in pairs if self.attained[i, j] <= SAME]


def regrets(
    question: Inquiry, alternatives: list[LatentReadings], findings: list[Finding], jobs: int
) -> Regrets:
    count = len(alternatives)
    bound = np.zeros((count, count))
    for i, j in permutations(range(count), 2):
        bound[i, j] = findings[j].high_bound - findings[i].low_bound
        if alternatives[i].can_imitate(alternatives[j]):
            bound[i, j] = min(bound[i, j], 0)
    fixed = [finding.verdict == "identified" for finding in findings]
    # Against an identified value, the other's range already gives the answer.
    pairs = [
        (i, j) for i, j in permutations(range(count), 2) if bound[i, j] > SAME and not (fixed[i] or fixed[j])
    ]
    gaps = run_all(partial(_gap, question, alternatives), pairs, jobs=jobs, label="Regrets")
    for pair, gap in zip(pairs, gaps, strict=True):
        bound[pair] = min(bound[pair], gap.bound)
    witnesses = [gap.witness for gap in gaps]
    witnesses += [end.covariance for finding in findings for end in (finding.lowest, finding.highest)]
    values = np.array(
        [[question.value(readings, matrix) for readings in alternatives] for matrix in witnesses]
    )
    attained = (values[:, None, :] - values[:, :, None]).max(axis=0)
    return Regrets(attained, np.maximum(bound, attained))


def least(attained: Floats, bound: Floats) -> tuple[int, bool]:
    """The entry with the least loss, and whether that is proven, for losses between the two vectors."""
    best = int(np.lexsort((bound, np.round(attained, 6)))[0])
    return best, bool(bound[best] <= np.delete(attained, best).min() + SAME)


def _gap(question: Inquiry, alternatives: list[LatentReadings], pair: tuple[int, int]) -> Gap:
    return question.gap(alternatives[pair[1]], alternatives[pair[0]])
