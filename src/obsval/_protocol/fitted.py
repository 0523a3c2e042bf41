"""A protocol that is ready for new units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from attrs import evolve

from obsval._data.setup import Setup
from obsval._model import Floats, Mask, Observation, Protocol, Target, plain_estimate
from obsval._model.gauge import Gauge
from obsval._model.paced import observation_of
from obsval._notation.measures import Measure
from obsval._notation.protocols import Timeline
from obsval._options.reading import Layout
from obsval._protocol.blend import fit_predictor
from obsval._protocol.covariates import Covariate
from obsval._protocol.intervals import ConformalIntervals
from obsval._protocol.members import JointMember
from obsval._protocol.methods import Method
from obsval._protocol.predictor import Equation, Predictor
from obsval._protocol.promise import Promise
from obsval._protocol.recalibration import Recalibration
from obsval._protocol.training import Readings, Training
from obsval._protocol.usual import UsualReadings
from obsval._resampling.decisions import CERTAINTY


@dataclass(frozen=True, eq=False)
class Estimate:
    """How one target is estimated from a protocol's readings."""

    target: Target
    observation: Observation
    noise: Floats  # (d,), the numbers' error variances under the model
    predictor: Predictor
    recalibration: Recalibration
    signal_range: tuple[float, float]  # the pilot's lowest and highest reading of the target's signal
    is_exact: bool  # the readings are values of the very record that the target is of
    outcome: str | None  # the column that held the true values, if the records did not

    @classmethod
    def fit(
        cls,
        target: Target,
        method: Method,
        training: Training,
        signal_range: tuple[float, float],
        outcome: str | None,
    ) -> tuple["Estimate", Floats]:
        """With its estimates for the training units."""
        predictor, modelled = fit_predictor(method, training)
        readings = _with_lost(target, predictor, training.readings)
        recalibration = method.recalibrator(modelled, replace(training, readings=readings))
        fitted = cls(
            target,
            training.observation,
            training.noise,
            predictor,
            recalibration,
            signal_range,
            training.is_exact,
            outcome,
        )
        if (plain := fitted.completed(modelled, readings)) is not readings.plain:
            completed = replace(training, readings=replace(readings, plain=plain))
            fitted = replace(fitted, recalibration=method.recalibrator(modelled, completed))
        return fitted, fitted.finished(modelled, readings)

    @property
    def words(self) -> str:
        return self.outcome or self.target.words

    @property
    def is_share(self) -> bool:
        return self.predictor.is_share or self.recalibration.is_chance

    @property
    def published(self) -> str | None:
        """The text of the equation that gives it, if that was made elsewhere."""
        return None

    def stands_in(self, readings: Readings) -> Mask:
        """The units to which such an equation gives no number, so that a fitted estimate stands in."""
        return np.zeros(len(readings.values), dtype=bool)

    @property
    def needs_gauges(self) -> bool:
        """A joint law allows for gaps alongside, but only as far as the target is linear and the times are fixed."""
        is_joint = isinstance(self.predictor.members[0], JointMember)
        return self.target.uses_alongside or self.observation.follows_units or not is_joint

    @property
    def needs_code(self) -> bool:
        """Whether the estimates come from a Python function's own value on the readings."""
        return self.target.needs_code and bool(self.recalibration.on_plain)

    def own(self, values: Floats) -> Floats:
        """Of the numbers (m, d), the columns that read the same signal as the target is of."""
        paid = self.observation.paid
        return values[:, :paid][:, self.target.like_coordinates[self.observation.coordinates[:paid]]]

    def modelled(self, readings: Readings) -> Floats:
        return readings.modelled_by(self.predictor.predict)

    def recalibrated(self, modelled: Floats, readings: Readings) -> Floats:
        return self.recalibration(modelled, self.completed(modelled, readings), readings.lost)

    @property
    def completes_plain(self) -> bool:
        """The plain estimate's weight was learned on the planned readings, so it must be of what those would be."""
        last = self.recalibration.of_figure
        return bool(last.on_plain and last.on_model) and self.predictor.can_complete

    def plain_as_planned(self, modelled: Floats, filled: Floats, covariates: Floats) -> Floats:
        """From numbers (m, d) that are `filled` with expectations. A peak of those is too low, as the model's shows."""
        plain = plain_estimate(self.target.figure, self.observation, filled)
        return plain + modelled - self.predictor.predict(filled, covariates)

    def completed(self, modelled: Floats, readings: Readings) -> Floats:
        """The plain estimates (m,), as they would be without missed readings."""
        missed = readings.missed(self.observation.paid)
        units = np.flatnonzero(missed.any(axis=1))
        if not (units.size and self.completes_plain):
            return readings.plain
        some = readings.take(units)
        is_filled = np.pad(missed[units], ((0, 0), (0, len(self.observation.alongside))))
        filled = np.where(is_filled, self.predictor.expected(some), some.values)
        # A plain estimate from a worn record, or from other times, is not of these numbers.
        is_own = np.isclose(
            plain_estimate(self.target.figure, self.observation, some.values), some.plain, atol=0
        )
        plain = readings.plain.copy()
        plain[units[is_own]] = self.plain_as_planned(modelled[units], filled, some.covariates)[is_own]
        return plain

    def finished(self, modelled: Floats, readings: Readings) -> Floats:
        """For a probability, the readings must hold the variance that was `lost`."""
        return np.clip(self.recalibrated(modelled, readings), *self.limits(readings))

    def predict(self, readings: Readings) -> Floats:
        return self.finished(self.modelled(readings), _with_lost(self.target, self.predictor, readings))

    def limits(self, readings: Readings) -> tuple[Floats | float, Floats | float]:
        """What each unit's target cannot pass, given its own readings."""
        if self.outcome is not None or self.target.is_share != self.is_share:
            return (0.0, 1.0) if self.is_share else (-np.inf, np.inf)
        if readings.worn is not None and self.is_share and self.target.form is not None:
            seen = np.nan_to_num(readings.plain) * readings.worn
            return seen, np.minimum(seen + 1 - readings.worn, 1.0)
        is_used = (self.target.like_coordinates | self.target.own_coordinates)[self.observation.coordinates]
        lowest = np.nanmin(readings.values[:, is_used], axis=1, initial=0)
        is_positive = (self.signal_range[0] >= 0) & (lowest >= 0)
        return self.target.limits(readings.seen if self.is_exact else np.nan * readings.seen, is_positive)


def _with_lost(target: Target, predictor: Predictor, readings: Readings) -> Readings:
    """Only a probability depends on the variance that missed readings add, which may be costly."""
    return replace(readings, lost=predictor.lost_variance(readings)) if target.is_binary else readings


@dataclass(frozen=True, eq=False)
class CalibratedEstimate:
    """An estimate with what units that it had not seen showed of it. Format 1 holds neither of the last two."""

    estimate: Estimate
    intervals: ConformalIntervals
    promise: Promise | None = None
    usual: UsualReadings | None = None
    without_code: "CalibratedEstimate | None" = (
        None  # what a file holds, where this one needs a Python function
    )
    gauges: tuple[
        Gauge, ...
    ] = ()  # of the signals alongside, unless the predictor allows for their gaps itself

    @property
    def target(self) -> Target:
        return self.estimate.target

    @property
    def is_relative(self) -> bool:
        """Whether its errors were promised as shares of the true value."""
        return self.promise is not None and self.promise.relative is not None

    @property
    def is_yes_or_no(self) -> bool:
        return self.intervals.scale == "binary" and (self.target.is_binary or self.target.needs_code)

    def certainty(self, asked: float | None) -> float | None:
        """The one asked for, or else the one that it was made with. None unless it estimates a yes or no."""
        if not self.is_yes_or_no:
            return None
        return asked or (self.promise and self.promise.certainty) or CERTAINTY

    @property
    def promised_bias(self) -> float | None:
        """Files before format 3 hold none. A fitted estimate has none to speak of, but a plain peak does."""
        if self.promise is not None and self.promise.bias is not None:
            return self.promise.bias
        return 0.0 if self.estimate.recalibration.on_model or self.estimate.recalibration.is_chance else None

    def predict_interval(self, readings: Readings) -> Floats:
        """The estimates, and the low and high ends of their 95% intervals; shape (3, m)."""
        estimate = self.estimate
        limits = estimate.limits(readings)
        values = readings.values
        # The intervals of format 1 are of errors before clipping, and take a window that was observed in part as whole.
        if self.usual is not None and readings.is_partial is not None:
            values = np.where(readings.is_partial, np.nan, values)
        lost = estimate.predictor.lost_for_interval(replace(readings, values=values))
        # Better times for the readings tell nothing of what was not recorded alongside.
        lost = np.maximum(lost + readings.unrecorded / readings.narrowing**2, 0)
        estimates = estimate.recalibrated(estimate.modelled(readings), replace(readings, lost=lost))
        if self.usual is not None:
            estimates = np.clip(estimates, *limits)
        ends = self.intervals.interval(estimates, lost, readings.narrowing)
        return np.clip([estimates, *ends], *limits)


@dataclass(frozen=True, eq=False)
class FittedProtocol:
    protocol: Protocol
    setup: Setup
    covariates: tuple[Covariate, ...]
    targets: tuple[CalibratedEstimate, ...]

    @property
    def first(self) -> CalibratedEstimate:
        return self.targets[0]

    @property
    def timeline(self) -> Timeline:
        return self.setup.timeline

    @cached_property
    def observation(self) -> Observation:
        return observation_of(self.timeline.grid, self.protocol.actions)

    @property
    def labels(self) -> list[str]:
        return [self.timeline.label(action) for action in self.protocol.actions]

    def measure(self, one: CalibratedEstimate) -> Measure:
        return self.setup.measure(one.target, one.estimate.is_share, one.is_relative)

    def words(self, one: CalibratedEstimate) -> str:
        return one.estimate.outcome or self.setup.words(one.target)

    def labelled_like(self, new: Layout) -> "FittedProtocol":
        """With the units of measure that new units were read with, which a saved protocol may lack."""
        layout = evolve(self.setup.layout, measured_in=self.setup.layout.measured_in or new.measured_in)
        return replace(self, setup=replace(self.setup, layout=layout))

    def with_estimates(self, estimates: list[Estimate]) -> "FittedProtocol":
        changed = (replace(one, estimate=own) for one, own in zip(self.targets, estimates, strict=True))
        return replace(self, targets=tuple(changed))

    def equation(self) -> Equation | None:
        """Of the first target, if its estimate is linear in the protocol's own readings and the covariates."""
        estimate = self.first.estimate
        last = estimate.recalibration
        count = self.observation.paid
        modelled = Equation(0.0, np.zeros(count), 0 * estimate.predictor.usual_covariates)
        own = estimate.predictor.equation() if last.on_model else modelled
        if own is None or estimate.published or last.is_chance or self.observation.alongside.size:
            return None
        plain: Floats = np.zeros(count)
        if last.on_plain:
            plain = plain_estimate(estimate.target, self.observation, np.eye(count)) - estimate.target.offset
            if (
                not estimate.target.is_linear
                or self.setup.layout.reading == "record"
                or np.isnan(plain).any()
            ):
                return None
        return Equation(
            last.offset + last.on_model * own.intercept + last.on_plain * estimate.target.offset,
            last.on_model * own.on_readings + last.on_plain * plain,
            last.on_model * own.on_covariates,
        )
