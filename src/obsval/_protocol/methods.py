"""A method values protocols for one target, and gives its predictor's parts: linear, series or simulation."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from obsval._model import (
    AnyObjective,
    Detection,
    Floats,
    Indices,
    Mask,
    Objective,
    Process,
    Simulated,
    Target,
    reciprocal,
)
from obsval._protocol.link import Link, Regression
from obsval._protocol.members import AnyComponent, Component
from obsval._protocol.recalibration import Recalibrator, as_modelled
from obsval._protocol.ridge import ridge
from obsval._protocol.training import Training

_EXAMPLES = 1500
_SIMULATED_UNITS = 120


class SideMethod(NamedTuple):
    """The method of the `members`, whose covariate in `column` has this value. It gives `share` of their estimates."""

    column: int
    value: float
    share: float
    members: Indices
    method: "Method"


@dataclass(frozen=True, eq=False, kw_only=True)
class Method(ABC):
    target: Target
    processes: tuple[
        Process, ...
    ]  # on the scale of the readings, then on the transformed one if there is one
    link: Link = Link()  # noqa: RUF009  (from the components' estimate to Θ; it is frozen)
    blends: bool = False  # its estimate weighs all the processes, and not only the last
    recalibrator: Recalibrator = as_modelled
    sides: tuple[SideMethod, ...] = ()
    alongside: Indices = field(default_factory=lambda: np.zeros(0, dtype=int))  # known before any reading

    @cached_property
    def objective(self) -> AnyObjective:
        """All that a search sees. It is worked out on first use, since scoring a fixed protocol needs none."""
        own = self._objective()
        return own.given(self.alongside) if self.alongside.size else own

    @cached_property
    def detection(self) -> AnyObjective:
        """The objective of seeing an event."""
        return self.objective

    @abstractmethod
    def _objective(self) -> AnyObjective: ...

    @abstractmethod
    def components(self, training: Training) -> tuple[AnyComponent, ...]: ...

    def families(self, components: Sequence[AnyComponent]) -> list[tuple[float, Mask]]:
        """Sets of components, each with its share of the estimate. Within a set, the training units weigh them."""
        return [(1.0, np.ones(len(components), dtype=bool))]

    @property
    def sample_share(self) -> float:
        """How far the objective rests on the sample's own covariance, by which a search flatters itself."""
        return max(process.sample_share for process in self.processes)

    @property
    def most_units(self) -> int | None:
        """How many training units it takes to weigh and recalibrate the estimates, where more would cost much."""
        return None

    def stays_a_share(self, truths: Floats) -> bool:
        """Whether estimates are kept within 0 to 1."""
        return self.target.stays_a_share(truths)


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearMethod(Method):
    """The target is a `regression` on the signal, and its values are best-linear ones."""

    regression: Regression

    def _objective(self) -> AnyObjective:
        process = self.processes[0]
        cross = process.covariance @ self.regression.loading
        variance = cross @ self.regression.loading + self.regression.error
        joint = np.block([[process.covariance, cross[:, None]], [cross, variance]])
        known = process.explained_factor(np.column_stack([process.slopes, self.regression.slopes]))
        return Objective.best_linear(joint + known @ known.T, known)

    def components(self, training: Training) -> tuple[AnyComponent, ...]:
        return (Component("linear", self.processes[0], self.regression),)


@dataclass(frozen=True, eq=False, kw_only=True)
class Episodic(LinearMethod):
    """An event that no Gaussian model describes, such as one in a state. It is valued on the pilot's own examples."""

    examples: Detection

    def _objective(self) -> AnyObjective:
        return self.examples


@dataclass(frozen=True, eq=False, kw_only=True)
class SeriesMethod(Method):
    """An average of g(X) over time, whose Bayes values are exact."""

    shift: Floats | float = 0.0  # see alignment
    pointwise: Process | None = None  # of g(X) as a signal of its own

    def _objective(self) -> Objective:
        process = self.processes[-1]
        marginals = process.marginals(self.shift)
        latent = self.target.g.latent(self.target.loading, marginals)
        objective = Objective(process.correlation, latent, marginals.sd, process.known)
        if not (unexplained := self.link.unexplained):
            return objective
        return replace(objective, unreachable=objective.variance * unexplained / max(1 - unexplained, 1e-6))

    def components(self, training: Training) -> tuple[AnyComponent, ...]:
        components = [Component("series", one) for one in self.processes[0 if self.blends else -1 :]]
        # g of a window's mean, or of a noisier reading, is not the g(X) that the pilot shows.
        are_points = (np.count_nonzero(training.observation.paid_rows, axis=1) == 1).all()
        if self.pointwise is not None and are_points and (training.noise <= self.processes[0].noise).all():
            mean = Link().regression(self.pointwise, self.target.loading)
            components.append(Component("pointwise", self.pointwise, mean))
        return tuple(components)


class BestLinear(SeriesMethod):
    """The projection of such an average on the signal, under the model."""

    def _objective(self) -> Objective:
        return self._bayes.linearised()

    @cached_property
    def _bayes(self) -> Objective:
        return super()._objective()

    def components(self, training: Training) -> tuple[AnyComponent, ...]:
        process = self.processes[0]
        latent = self._bayes.target
        loading = latent.weights * latent.coefficients(1)[:, 0] * reciprocal(self._bayes.sd)
        slopes = process.slopes @ loading
        slopes[0] = self._bayes.mean
        return (Component("linear", process, Regression(slopes, loading, 0.0)),)


@dataclass(frozen=True, eq=False, kw_only=True)
class SimulationMethod(Method):
    """Any figure of whole curves. `valued_by` says of which predictor the values are."""

    shift: Floats | float = 0.0
    seed: int = 0
    draws: int = 2000
    valued_by: type[Simulated] = Simulated

    def _objective(self) -> Simulated:
        process = self.processes[-1]
        reachable = max(1 - self.link.unexplained, 1e-6)
        marginals = process.marginals(self.shift)
        return self.valued_by(
            process.correlation, marginals, self.target, process.known, self.seed, self.draws, reachable
        )

    @cached_property
    def detection(self) -> AnyObjective:
        return Detection.of(self._objective())

    @property
    def most_units(self) -> int | None:
        return None if self.sides or self.target.is_binary else _SIMULATED_UNITS

    def components(self, training: Training) -> tuple[AnyComponent, ...]:
        used = self.processes[0 if self.blends else -1 :]
        return tuple(Component("simulation", process, seed=self.seed) for process in used)


class ByExample(SimulationMethod):
    """A Python function of whole records. A saved file holds no code, so simulated examples stand in for it."""

    @cached_property
    def _simulated(self) -> Simulated:
        return super()._objective()

    def _objective(self) -> Simulated:
        return self._simulated

    def components(self, training: Training) -> tuple[AnyComponent, ...]:
        draws = self._simulated.searching
        readings = self._simulated.readings(draws, training.observation.rows, training.noise)
        table = np.column_stack([readings, draws.truth])[:_EXAMPLES]
        if self.target.is_yes_or_no(draws.truth):
            return (Component("answers", self.processes[-1], table=table),)
        return (Component("examples", self.processes[-1], table=table),)


@dataclass(frozen=True, eq=False, kw_only=True)
class _ValuedByAnother(Method):
    valuing: Method

    def _objective(self) -> AnyObjective:
        return self.valuing.objective

    @cached_property
    def detection(self) -> AnyObjective:
        return self.valuing.detection


@dataclass(frozen=True, eq=False, kw_only=True)
class Paired(_ValuedByAnother):
    """One method's values with another's estimates."""

    estimating: Method

    def components(self, training: Training) -> tuple[AnyComponent, ...]:
        return self.estimating.components(training)


class Ridge(_ValuedByAnother):
    """Another method's values, with the paper's predictor: a regression on the readings alone."""

    def components(self, training: Training) -> tuple[AnyComponent, ...]:
        return (Component("readings", ridge(training.readings.values, training.truths, training.units)),)

    def stays_a_share(self, truths: Floats) -> bool:
        return False
