"""Turn a protocol's readings into an estimate of the target, whichever of them were taken."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from obsval._estimation.units import design_matrix
from obsval._model import Floats, Mask, Observation, Process, Target, patterns
from obsval._model.process import Conditional
from obsval._protocol.members import AnyComponent, JointMember, LinearMember, Member, SimulatedMember
from obsval._protocol.training import Readings

_DIRECTIONS = 4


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

    @property
    def can_complete(self) -> bool:
        """Whether it has a joint law of the readings. Files before format 3 keep their estimates, and do not use it."""
        first = self.members[0]
        return bool(self.components) and isinstance(first, JointMember) and first.is_in_users_units

    @property
    def _law(self) -> Conditional:
        member = self.members[0]
        assert isinstance(member, JointMember)
        return member.law

    def expected(self, readings: Readings) -> Floats:
        """The numbers (m, d), with each that is missing at its best linear prediction from the others."""
        law = self._law
        usual = self._design(readings) @ law.reading_slopes
        expected = readings.values.copy()
        for units, taken in patterns(readings.values):
            whitening = law.whitener(taken)
            scores = (readings.values[units] - usual[units])[:, taken] @ whitening
            own = usual[units] + scores @ whitening.T @ law.reading_covariance[taken]
            expected[units] = np.where(taken, readings.values[units], own)
        return expected

    def lost_variance(self, readings: Readings) -> Floats:
        """What each unit's missed readings add to the variance of its error, shape (m,)."""
        return readings.lost_variance(self.variance_beyond_plan)

    def lost_for_interval(self, readings: Readings) -> Floats:
        """The same with more care. A simulated figure's is that of a mean, but one reading may carry most of a peak."""
        if not (self.can_complete and isinstance(self.members[0], SimulatedMember)):
            return self.lost_variance(readings)
        return readings.lost_variance(
            lambda some: np.maximum(self.variance_beyond_plan(some), self._variance_over_missed(some))
        )

    def _variance_over_missed(self, readings: Readings) -> Floats:
        """Of the estimates (m,), as the missed readings move by a standard deviation along their main directions."""
        law = self._law
        filled = np.where(readings.planned, self.expected(readings), np.nan)
        variances = np.zeros(len(filled))
        for units, taken in patterns(readings.values):
            gain = law.whitener(taken).T @ law.reading_covariance[taken]
            unknown = law.reading_covariance - gain.T @ gain
            for unit in units:
                missed = np.flatnonzero(~taken & readings.planned[unit])
                sizes, directions = np.linalg.eigh(unknown[np.ix_(missed, missed)])
                moves = (directions * np.sqrt(np.maximum(sizes, 0))).T[-_DIRECTIONS:]
                moved = np.tile(filled[unit], (2 * len(moves), 1))
                moved[:, missed] += np.vstack([moves, -moves])
                up, down = np.split(self.predict(moved, readings.covariates[[unit] * len(moved)]), 2)
                variances[unit] = np.sum((up - down) ** 2) / 4
        return variances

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
