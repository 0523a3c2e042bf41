"""The target's own value as a criterion."""

import numpy as np

from obsval._model.arrays import Floats, Indices
from obsval._search.criteria import Criterion
from obsval._search.posterior import Posterior


class Screened(Criterion):
    def _totals(self, factors: Floats) -> Floats:
        objective = self.moments.objective
        known = objective.known_factor
        totals = [objective.target.explained(np.hstack([known, factor.T])) for factor in factors]
        return np.array(totals) / objective.variance

    def _scores_of(self, sets: Indices) -> Floats:
        return self._totals(self.moments.factors(sets))

    def gains(self, posterior: Posterior, candidates: Indices) -> Floats:
        grown = np.array([np.vstack([posterior.factor, v]) for v in posterior.directions(candidates)])
        return self._totals(grown) - self.score(posterior.chosen)
