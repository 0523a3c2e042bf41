"""All that is learned from a set of training units: each target's method, its values, and its estimates."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from obsval._data.signal import Signal
from obsval._estimation.estimators import Estimator
from obsval._estimation.signal_fit import SignalFit
from obsval._estimation.units import Units, observed_mean
from obsval._model import Actions, Floats, Observation, Target, even_indices
from obsval._model.paced import observation_of
from obsval._protocol.choice import Settings, fitted_method
from obsval._protocol.fitted import Estimate
from obsval._protocol.methods import Method
from obsval._protocol.published import as_published
from obsval._protocol.training import Readings, Training
from obsval._resampling.agreement import is_relative
from obsval._resampling.parallel import one_thread
from obsval._validation.candidates import Valuation

_KEPT_ENTRIES = 1 << 24  # of replayed readings

# `TargetFit.estimate`, or the same with a memory.
Estimating = Callable[["TargetFit", Actions], tuple[Estimate, Floats]]


@dataclass(frozen=True, eq=False)
class TargetData:
    """One target in all the pilot's units. Targets of one signal share the object."""

    target: Target
    signal: Signal
    truths: Floats
    figures: Floats  # the true values of the target's figure
    covariates: Floats
    outcome: str | None = None
    _replays: dict[Actions, tuple[Observation, Readings]] = field(default_factory=dict, init=False)

    @property
    def is_share(self) -> bool:
        return self.target.stays_a_share(self.truths)

    @property
    def is_relative(self) -> bool:
        return not self.is_share and is_relative(self.truths)

    @property
    def is_certain(self) -> bool:
        return self.target.is_certain(self.truths)

    def read(self, actions: Actions) -> tuple[Observation, Readings]:
        """What a protocol would have read. A unit's readings depend on its own record alone, so all folds share them."""
        if actions not in self._replays:
            observation = observation_of(self.signal.grid, actions)
            values, due = self.signal.replay(self.target, observation, self.signal.read(observation))
            if (
                len(self._replays) * max(values.size, values.shape[1] * self.signal.grid.width)
                > _KEPT_ENTRIES
            ):
                self._replays.clear()
            plain = self.signal.plain(self.target.figure, observation, values)
            worn = self.signal.worn(self.target, observation)
            self._replays[actions] = observation, Readings(values, plain, self.covariates, worn=worn, due=due)
        return self._replays[actions]

    def learned(self, actions: Actions, units: Units) -> Actions:
        """With what the protocol learns from these units alone, such as its pace."""
        return observation_of(self.signal.grid, actions).learned(self.signal.values[units.ids], units.shares)

    def missed(self, actions: Actions) -> float:
        """The share of a protocol's own readings that the units lack."""
        observation, readings = self.read(self.learned(actions, Units.independent(len(self.truths))))
        due = readings.planned[:, : observation.paid]
        return float(readings.missed(observation.paid).sum() / max(due.sum(), 1))


@dataclass(frozen=True, eq=False)
class PilotData:
    """A pilot as arrays. It is all that a fold's work needs."""

    targets: tuple[TargetData, ...]
    units: Units
    estimator: Estimator
    settings: Settings

    @one_thread()
    def fit(self, units: Units) -> list["TargetFit | None"]:
        """Nothing of other units enters. None for a target that does not vary in these, as a rare one may not."""
        signals = {
            one.signal: SignalFit(
                one.signal.grid, one.signal.values[units.ids], units, self.estimator, one.signal.noise
            )
            for one in self.targets
        }
        fits: list[TargetFit | None] = []
        for one in self.targets:
            truths = one.truths[units.ids]
            if np.ptp(truths) > 0 or one.target.is_certain(truths):
                method = fitted_method(
                    one.signal.modelled(one.target),
                    signals[one.signal],
                    one.figures[units.ids],
                    self.settings,
                )
                fits.append(TargetFit(one, units, method))
            else:
                fits.append(None)
        return fits


@dataclass(frozen=True, eq=False)
class TargetFit:
    data: TargetData
    units: Units
    method: Method

    def valuation(self, seeks_detection: bool = False, estimating: Estimating | None = None) -> Valuation:
        objective = self.method.detection if seeks_detection else self.method.objective
        signal = self.data.signal
        discretisation = partial(signal.discretisation, units=self.units.ids)
        return Valuation(
            self.data.target.name,
            objective,
            signal.grid,
            discretisation,
            is_fitted=True,
            replayed=partial(self.own_r2, estimating=estimating),
        )

    @property
    def sample_share(self) -> float:
        return self.method.sample_share

    def read(self, actions: Actions) -> tuple[Observation, Readings]:
        """What a protocol reads of all the pilot's units, once it has learned from the training ones."""
        return self.data.read(self.data.learned(actions, self.units))

    def own_r2(self, actions: Actions, estimating: Estimating | None = None) -> float:
        """Of a protocol's estimates, in the units that they were fitted to."""
        plain = self.read(actions)[1].plain[self.units.ids]
        estimates = (estimating or TargetFit.estimate)(self, actions)[1]
        own = losses(self.data, self.units, estimates, plain, seeks_detection=False)
        return 1 - float(observed_mean(own[:, None], self.units.weights)[0])

    def estimate(self, actions: Actions) -> tuple[Estimate, Floats]:
        """A protocol's estimate, and what it gives for the training units; NaN for any that it had no need of."""
        data = self.data
        ids = self.units.ids
        observation, readings = self.read(actions)
        added = data.signal.added_noise(observation)
        noise = (
            data.signal.own_noise(observation) + added + data.signal.discretisation(observation.readings, ids)
        )
        training = Training(
            self.units,
            data.figures[ids],
            observation,
            readings.take(ids),
            observation.with_alongside(noise),
            is_exact=not added.any() and not data.target.scope.is_network,
        )
        used = even_indices(min(self.method.most_units or len(ids), len(ids)), len(ids))
        estimates = np.full(len(ids), np.nan)
        estimate, estimates[used] = Estimate.fit(
            data.target, self.method, training.take(used), self._signal_range, data.outcome
        )
        return as_published(estimate, actions), estimates

    @cached_property
    def _signal_range(self) -> tuple[float, float]:
        own = self.data.signal.values[np.ix_(self.units.ids, self.data.target.like_coordinates)]
        return float(np.nanmin(own)), float(np.nanmax(own))


def losses(data: TargetData, units: Units, estimates: Floats, plain: Floats, seeks_detection: bool) -> Floats:
    """Each unit's squared error over the target's variance; or where an event is to be seen, its miss."""
    truths = data.truths[units.ids]
    mean = float(units.shares @ truths)
    if seeks_detection or data.target.is_certain(truths):
        return truths * ~(plain > 0) / mean
    return (estimates - truths) ** 2 / max(float(units.shares @ (truths - mean) ** 2), 1e-300)
