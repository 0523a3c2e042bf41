"""The value of a protocol for a decision: the R² of the probability of yes, which is Brier's skill score."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from obsval._model.arrays import Floats
from obsval._model.decision import Cut, Decision
from obsval._model.latent import LinearTarget
from obsval._model.objective import Objective
from obsval._model.records import Records
from obsval._model.simulation import Scout, Simulated
from obsval._model.steps import StepTarget
from obsval._model.targets import Target

# A search sees the answer rise smoothly across the level, over the range that holds this share of the units.
_NEAR = 0.15


def normal_decision(figure: Objective, share_of_yes: float) -> Objective:
    """The exact objective of a yes or no on a linear figure. It ranks protocols as the figure's own does.

    A value of R² for the figure becomes (Φ₂(z, z; R²) − π²) / (π − π²), where π = Φ(z) is the share of yes.
    """
    assert isinstance(figure.target, LinearTarget)
    loading = figure.target.loading / np.sqrt(figure.variance)
    cross = figure.correlation @ loading
    correlation = np.block([[figure.correlation, cross[:, None]], [cross, 1.0]])
    only_last = np.append(0 * cross, 1.0)
    cuts = np.full((len(only_last), 1), NormalDist().inv_cdf(np.clip(1 - share_of_yes, 1e-15, 1 - 1e-15)))
    known = np.vstack([figure.known_factor, loading @ figure.known_factor])
    return Objective(correlation, StepTarget(only_last, 0.0, cuts, np.ones_like(cuts)), figure.sd, known)


def normal_share_of_yes(figure: Objective, cut: Cut) -> float:
    return NormalDist().cdf(cut.sign * (figure.mean - cut.level) / np.sqrt(figure.variance))


@dataclass(frozen=True, eq=False)
class _Softened(Target):
    """A decision whose answer passes from −1 to 1 over about `width` on either side of its level."""

    decision: Decision
    width: float

    @property
    def support(self) -> Floats:
        return self.decision.support

    def formula(self, records: Records, units: int) -> Floats:
        return self._softly(self.decision.margin.formula(records, units))

    def of_paths(self, paths: Floats) -> Floats:
        return self._softly(self.decision.margin.of_paths(paths))

    def _softly(self, margins: Floats) -> Floats:
        return np.tanh(self.decision.cut.distances(margins) / self.width)


class SimulatedDecision(Simulated):
    """Values are of the yes or no. A search sees a softened one, since simulated 0s and 1s are too noisy to climb."""

    target: Decision

    @cached_property
    def _margins(self) -> Floats:
        return self.target.margin.of_paths(self.paths(self.searching, np.arange(len(self.correlation))))

    @cached_property
    def _softened(self) -> Simulated:
        _ = self.variance  # refuses a decision that always goes one way
        decision = self.target
        distances = np.abs(decision.cut.distances(self._margins))
        width = float(np.quantile(distances[distances > 0], _NEAR))
        softened = _Softened(decision.name, decision.scope, decision, width)
        return Simulated(self.correlation, self.marginals, softened, self.known, self.seed, self.count)

    @cached_property
    def guides(self) -> list[Objective]:
        return self._softened.guides

    def scout(self, rows: Floats, noise: Floats) -> Scout:
        return self._softened.scout(rows, noise)

    def closer(self, rows: Floats, noise: Floats) -> float:
        return self._softened.closer(rows, noise)

    def with_share_of_yes(self, share: float) -> "SimulatedDecision":
        """With the level moved to where the model says yes as often as a pilot does."""
        decision = self.target
        margins = decision.sign * self._margins
        margins = margins[np.isfinite(margins)]
        level = float(np.quantile(margins, 1 - share, method="nearest"))
        # Many curves may have that very value, as with a share of 0.
        inclusive = abs(np.mean(margins >= level) - share) < abs(np.mean(margins > level) - share)
        inclusive = level > margins.min() and (inclusive or level == margins.max())
        return replace(self, target=replace(decision, level=decision.sign * level, inclusive=bool(inclusive)))
