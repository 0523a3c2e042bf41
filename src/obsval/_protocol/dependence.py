"""The method of a signal that depends on those alongside, and its share against the joint model of them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from obsval._errors import InputError
from obsval._estimation.dependent import fit_dependent
from obsval._estimation.units import Units, observed_mean
from obsval._model import AnyObjective, Floats, Grid, Indices, Mask, Observation, Target, even_indices
from obsval._model.alongside import InEveryFold, bridged, counted, figures_beside, is_affine, own_channel
from obsval._model.dependent import DependentProcess
from obsval._model.linearised import Linearised
from obsval._protocol import recalibration
from obsval._protocol.blend import fit_predictor, stack
from obsval._protocol.dependent import DependentComponent
from obsval._protocol.link import fit_link
from obsval._protocol.members import AnyComponent
from obsval._protocol.methods import Method
from obsval._protocol.training import Readings, Training

if TYPE_CHECKING:
    from obsval._estimation.signal_fit import SignalFit

_FEWEST_TIMES = 12  # below it, a unit has no recent past to speak of
_LONG = 100  # times
_RELATED = 0.1  # the share of the variance within the profile that the signals alongside explain
_INNER_FOLDS = 3
_TRIED_READINGS = (2, 6)
_MOST_EXAMPLES = 60  # units whose weights stand for all
_MOST_SLOPES = 400  # of one unit. On a finer grid, neighbouring times share one.
_SHIFTS = np.linspace(-1, 1, 9) / 24  # of the period
_SAMPLE_SHARE = 0.05  # what those shifts leave of the examples' own luck, for a search to flatter itself by

# The joint model's method, from a fit and its units' true values.
Joint = Callable[["SignalFit", Floats], Method]


@dataclass(frozen=True, eq=False, kw_only=True)
class DependentMethod(Method):
    """A member for each scale. The objective is of the scale that fits the units' whole records best."""

    scales: tuple[DependentProcess, ...]
    is_affine: bool
    seed: int
    values: Floats  # (m, width)
    truths: Floats
    units: Units

    @classmethod
    def fit(
        cls, target: Target, fit: "SignalFit", truths: Floats, channel: int, seed: int
    ) -> "DependentMethod":
        values = counted(target, fit.values)
        scales = fit_dependent(fit.grid, values, fit.units, channel)
        own = bridged(values[:, scales[0].coordinates])
        alongside = values[:, fit.grid.readable_width :]
        affine = is_affine(target, channel, own, alongside)
        on_grid = figures_beside(target, channel, own[:, None], alongside)[:, 0]
        return cls(
            target=target,
            processes=(),
            alongside=known_alongside(fit),
            blends=True,
            link=fit_link(np.where(np.isfinite(on_grid), on_grid, np.nan), truths, fit.units),
            recalibrator=recalibration.of_average if affine else recalibration.of_figure,
            scales=scales,
            is_affine=affine,
            seed=seed,
            values=values,
            truths=truths,
            units=fit.units,
        )

    @property
    def sample_share(self) -> float:
        return _SAMPLE_SHARE

    def components(self, training: Training) -> tuple[AnyComponent, ...]:
        return tuple(DependentComponent(process, self.is_affine, self.seed) for process in self.scales)

    @property
    def _alongside(self) -> Floats:
        return self.values[:, self.target.scope.grid.readable_width :]

    def _unread(self, process: DependentProcess) -> Floats:
        """Each unit's expected curve (m, p) before any reading."""
        means, sizes = process.moments(self._alongside, self.units.design)
        return process.scale.expected(means, process.covariance[0, 0] * sizes**2)

    def _misfit(self, curves: Floats) -> float:
        return float(np.nanmean((self.values[:, self.scales[0].coordinates] - curves) ** 2))

    @property
    def is_related(self) -> bool:
        """Whether what is alongside says clearly more of the signal than each time's own mean does."""
        profile = observed_mean(self.values[:, self.scales[0].coordinates], self.units.weights)
        return min(self._misfit(self._unread(one)) for one in self.scales) < (1 - _RELATED) * self._misfit(
            profile
        )

    def _objective(self) -> AnyObjective:
        process = min(self.scales, key=lambda one: self._misfit(self._unread(one)))
        shares = self.units.shares
        curves = self._unread(process)
        unread = figures_beside(self.target, process.channel, curves[:, None], self._alongside)[:, 0]
        unknown = np.nan_to_num(self.truths - self.link.offset - self.link.slope * unread)
        unknown -= shares @ unknown
        mean = float(shares @ self.truths)
        total = float(shares @ (self.truths - mean) ** 2)
        sd = process.scale.slope(curves) * process.moments(self._alongside, self.units.design)[1]
        examples = even_indices(min(_MOST_EXAMPLES, len(curves)), len(curves))
        slopes = np.array(
            [
                _slopes(InEveryFold.of(self.target), process.channel, self.values[unit].tobytes())
                for unit in examples
            ]
        )
        reachable = 1 - min(self.link.unexplained * total / max(float(shares @ unknown**2), 1e-300), 1.0)
        if not self.is_affine:
            departures = np.nan_to_num(self.values[:, process.coordinates] - curves)[examples]
            reachable *= _squared_correlation((slopes * departures).sum(axis=1), unknown[examples])
        if not slopes.any():
            slopes = np.broadcast_to(self.target.scope.weights, slopes.shape)
        # A flood's very day is luck, and its season is not.
        moves = np.unique(np.round(_SHIFTS * process.size).astype(int))
        weights = np.vstack([np.roll(slopes * sd[examples], move, axis=1) for move in moves]) * slopes.any(
            axis=0
        )
        return Linearised(
            covariance=process.covariance,
            weights=weights,
            sd=sd.mean(axis=0),
            coordinates=process.coordinates,
            width=self.values.shape[1],
            total=total,
            unknown=min(float(shares @ unknown**2) / total, 1.0),
            reachable=reachable,
            mean=mean,
        )


def known_alongside(fit: "SignalFit") -> Indices:
    """The coordinates alongside that most units have."""
    is_recorded = np.isnan(fit.values).mean(axis=0) < 0.5
    return np.flatnonzero(is_recorded & (np.arange(fit.grid.width) >= fit.grid.readable_width))


def _squared_correlation(first: Floats, second: Floats) -> float:
    (own, shared), (_, other) = np.cov(first, second)
    return float(shared**2 / max(own * other, 1e-300))


@lru_cache(maxsize=4 * _MOST_EXAMPLES)
def _slopes(same: InEveryFold, channel: int, record: bytes) -> Floats:
    """How the target moves with each time (p,) of one unit's own record. Every fold asks for the same."""
    target = same.target
    grid = target.scope.grid
    values = np.frombuffer(record)[None]
    own = bridged(values[:, channel * grid.size : (channel + 1) * grid.size])
    runs = np.arange(grid.size) * min(_MOST_SLOPES, grid.size) // grid.size
    steps = (runs == np.arange(runs[-1] + 1)[:, None]) * (own.std() or 1.0)
    curves = (own + np.vstack([0 * own, steps]))[None]
    figures = figures_beside(target, channel, curves, values[:, grid.readable_width :])[0]
    return np.nan_to_num((figures[1:] - figures[0]) / steps.sum(axis=1), posinf=0, neginf=0)[runs]


@dataclass(frozen=True, eq=False, kw_only=True)
class BothModels(Method):
    """The joint model's values. The dependent one gives `share` of each estimate, and the joint one the rest."""

    joint: Method
    dependent: DependentMethod
    share: float

    @cached_property
    def objective(self) -> AnyObjective:
        """The joint method's is already given what is alongside."""
        return self._objective()

    def _objective(self) -> AnyObjective:
        return self.joint.objective

    @property
    def most_units(self) -> int | None:
        return None if self.sides else self.joint.most_units

    def components(self, training: Training) -> tuple[AnyComponent, ...]:
        return self.joint.components(training) + self.dependent.components(training)

    def families(self, components: Sequence[AnyComponent]) -> list[tuple[float, Mask]]:
        is_dependent = np.arange(len(components)) >= len(components) - len(self.dependent.scales)
        return [(1 - self.share, ~is_dependent), (self.share, is_dependent)]


def method_with_alongside(
    target: Target, fit: "SignalFit", truths: Floats, joint: Joint, seed: int
) -> Method:
    """The dependent model, the joint one, or both in the shares that units left out of both ask for.

    A few long units show the joint model nothing but a stationary and linear pattern, which the dependent one holds too.
    So it is not fitted where the times outnumber the units four to one. It stands alone where nothing alongside matters.
    """
    grid = fit.grid
    channel = own_channel(target)
    is_plain_figure = not (target.is_binary or target.is_of_states or target.needs_code)
    if channel is None or not is_plain_figure or grid.size < _FEWEST_TIMES or fit.units.has_few_dates:
        return joint(fit, truths)
    dependent = DependentMethod.fit(target, fit, truths, channel, seed)
    if not (target.uses_alongside or dependent.is_related):
        return joint(fit, truths)
    if grid.size > max(_LONG, 4 * len(truths)):
        return dependent
    whole = joint(fit, truths)
    share = _held_out_share(
        fit, truths, (joint, lambda some, own: DependentMethod.fit(target, some, own, channel, seed))
    )
    if share < 0.05:
        return whole
    return BothModels(
        target=whole.target,
        processes=whole.processes,
        link=whole.link,
        recalibrator=whole.recalibrator,
        blends=True,
        alongside=whole.alongside,
        joint=whole,
        dependent=dependent,
        share=share,
    )


def _held_out_share(fit: "SignalFit", truths: Floats, rivals: tuple[Joint, Joint]) -> float:
    """The second rival's share in the blend with the least error, for even readings of units that neither had seen."""
    units = fit.units
    folds = np.unique(units.groups, return_inverse=True)[1] % _INNER_FOLDS
    observations = [_even(fit.grid, count) for count in _TRIED_READINGS]
    errors = np.zeros((len(rivals), len(observations), len(truths)))
    for fold in np.unique(folds):
        kept = np.flatnonzero(folds != fold)
        left_out = np.flatnonzero(folds == fold)
        if len(kept) < 4 or not np.ptp(truths[kept]):
            return 0.0
        some = replace(fit, values=fit.values[kept], units=units.take(kept))
        try:
            methods = [rival(some, truths[kept]) for rival in rivals]
        except InputError:
            return 0.0
        for row, observation in enumerate(observations):
            values = counted(methods[0].target, fit.values)[:, observation.coordinates]
            readings = Readings(values, np.full(len(values), np.nan), units.covariates)
            everyone = Training(
                units, truths, observation, readings, np.zeros(values.shape[1]), is_exact=True
            )
            for own, method in zip(errors, methods, strict=True):
                predictor = fit_predictor(method, everyone.take(kept))[0]
                own[row, left_out] = (
                    predictor.predict(values[left_out], units.covariates[left_out]) - truths[left_out]
                )
    errors /= np.sqrt((errors**2 @ units.shares).min(axis=0) + 1e-18 * truths.var())[:, None]
    # Fits to two thirds of the units only hint at which whole fit is better, so the errors count for half.
    weights = np.tile(units.weights, len(observations))
    return float(stack(errors.reshape(len(rivals), -1), weights, np.full(2, 0.5), units.size / 2)[1])


def _even(grid: Grid, count: int) -> Observation:
    return Observation(grid, tuple(map(grid.point, even_indices(count, grid.size))))
