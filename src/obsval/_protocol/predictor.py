"""Turn a protocol's readings into an estimate of the target, whichever of them were taken."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from obsval._estimation.units import design_matrix
from obsval._model import Floats, Mask, Observation, Process, Target
from obsval._protocol.members import AnyComponent, LinearMember, Member
from obsval._protocol.training import Readings


class Equation(NamedTuple):
    intercept: float
    on_readings: Floats
    on_covariates: Floats


@dataclass(frozen=True, eq=False)
class Predictor:
    """offset + Σ shares · the members' estimates, kept within 0 to 1 where the target is a share."""

    target: Target  # as a function of the signal that is modelled
    components: tuple[AnyComponent, ...]  # what the members were made from; files before format 3 hold none
    members: tuple[Member, ...]
    shares: Floats
    offset: float
    is_share: bool
    usual_covariates: Floats
    explained: float = 0.0  # the variance of the estimates that the readings bring
    specialists: tuple["Specialist", ...] = ()

    def predict(self, readings: Floats, covariates: Floats) -> Floats:
        """Estimates (m,) from readings (m, d) and covariates (m, q), either with NaN where missing."""
        return self.combine(self.member_estimates(readings, covariates), readings, covariates)

    def member_estimates(self, readings: Floats, covariates: Floats) -> Floats:
        design = design_matrix(covariates, self.usual_covariates)
        return np.array(
            [self._bounded(member.predict(self.target, readings, design)) for member in self.members]
        )

    def combine(self, member_estimates: Floats, readings: Floats, covariates: Floats) -> Floats:
        estimates = self._bounded(self.offset + self.shares @ member_estimates)
        for one in self.specialists:
            side = covariates[:, one.column] == one.value
            own = one.predictor.predict(readings[side], covariates[side])
            estimates[side] += one.share * (own - estimates[side])
        return estimates

    def _bounded(self, estimates: Floats) -> Floats:
        return np.clip(estimates, 0, 1) if self.is_share else estimates

    def lost_variance(self, readings: Readings) -> Floats:
        """What each unit's missed readings add to the variance of its error, shape (m,)."""
        return readings.lost_variance(self.variance_beyond_plan)

    def variance_beyond_plan(self, readings: Readings) -> Floats:
        """Under the model, the error's variance (m,) with the readings that were taken, less that with those due."""
        return self._explained(readings, readings.planned) - self._explained(
            readings, ~np.isnan(readings.values)
        )

    def variance_as_planned(self, readings: Readings) -> Floats:
        """Under the model, the error's variance (m,) with the readings that were due."""
        first = self.members[0]
        prior = first.prior_variance(self.target, readings.values, self._design(readings))
        return first.scale_for(readings.planned, self.explained) * prior - self._explained(
            readings, readings.planned
        )

    def _explained(self, readings: Readings, taken: Mask) -> Floats:
        first = self.members[0]
        explained = first.explained_variance(self.target, readings.values, self._design(readings), taken)
        return first.scale_for(readings.planned, self.explained) * explained

    def _design(self, readings: Readings) -> Floats:
        return design_matrix(readings.covariates, self.usual_covariates)

    def observing(
        self,
        observation: Observation,
        noise: Floats,
        change: Callable[[Process], Process] = lambda same: same,
    ) -> "Predictor":
        """With its members made anew for these numbers, whose error variances are `noise`, from changed processes."""
        components = tuple(one.changed(change) for one in self.components)
        return replace(
            self,
            components=components,
            members=tuple(one.member(self.target, observation, noise) for one in components),
            specialists=tuple(
                replace(one, predictor=one.predictor.observing(observation, noise, change))
                for one in self.specialists
            ),
        )

    @property
    def processes(self) -> list[Process]:
        """Its own, and those of its specialists."""
        own = [process for one in self.components for process in one.processes]
        return own + [process for one in self.specialists for process in one.predictor.processes]

    def equation(self) -> Equation | None:
        """None unless the estimate is linear in the readings and the covariates."""
        member, *others = self.members
        if others or self.specialists or not (isinstance(member, LinearMember) and member.is_linear):
            return None
        law = member.law
        whitening = law.whitener(np.ones(len(law.cross), dtype=bool))
        on_readings = self.shares[0] * whitening @ (law.cross[:, 0] @ whitening)
        on_design = self.shares[0] * law.slopes[:, 0] - law.reading_slopes @ on_readings
        intercept = self.offset + on_design[0] - on_design[1:] @ self.usual_covariates
        return Equation(float(intercept), on_readings, on_design[1:])


@dataclass(frozen=True, eq=False)
class Specialist:
    """A predictor that gives `share` of the estimate for units whose covariate in `column` has this value."""

    column: int
    value: float
    share: float
    predictor: Predictor
