"""The mean and covariance of one signal over the grid: a costly fit, and a cheap tuning of it for a target."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from obsval._estimation.gaps import complete, observed_size
from obsval._estimation.plug_in import floor_eigenvalues, plug_in
from obsval._estimation.robust import gaussian_size, robust_weights
from obsval._estimation.sample_share import sample_share
from obsval._estimation.shrinkage import restore_modes, shrink_profile
from obsval._estimation.smooth import smooth_covariance
from obsval._estimation.units import Units, effective_size, regress, scatter
from obsval._model import Floats

_FEWEST_ALIKE = 5  # readings that must agree before a time counts as never varying


@dataclass(frozen=True, eq=False)
class MeanAndCovariance:
    """X = design · slopes + a residual with this covariance, without the pilot's noise."""

    slopes: Floats  # (1 + q, p); the first row is the mean profile
    covariance: Floats  # (p, p)
    sample_share: float  # 0 for a wholly smoothed covariance, 1 for the plug-in


class Fit(ABC):
    residuals: Floats  # (m, p), with the gaps filled

    @abstractmethod
    def tuned(self, loading: Floats) -> MeanAndCovariance:
        """For a target that is about loadingᵀX. Targets that are tuned alike get the very same object."""


class Estimator(ABC):
    @abstractmethod
    def fit(self, values: Floats, units: Units, noise: float, like: Fit | None = None) -> Fit:
        """Fit the values (m, p) of these units, which were read with an error of variance `noise`.

        `like` is the fit of the same signal on another scale, which may spare some of the work.
        """


@dataclass(frozen=True, eq=False)
class FixedFit(Fit):
    """One that is the same for every target."""

    residuals: Floats
    moments: MeanAndCovariance

    def tuned(self, loading: Floats) -> MeanAndCovariance:
        return self.moments


@dataclass(frozen=True)
class PlugIn(Estimator):
    """The paper's estimate, with its eigenvalue floor scaled by `floor`."""

    floor: float = 1.0

    def fit(self, values: Floats, units: Units, noise: float, like: Fit | None = None) -> Fit:
        centred = _centre(values, units)
        covariance = scatter(centred.residuals, units.weights) + centred.hidden
        floored = plug_in(covariance, noise, len(np.unique(units.groups)), self.floor)
        return FixedFit(centred.residuals, MeanAndCovariance(centred.slopes, floored, 1.0))


class Smoothed(Estimator):
    """A blend of structured fits and the sample covariance."""

    def fit(self, values: Floats, units: Units, noise: float, like: Fit | None = None) -> Fit:
        centred = _centre(values, units, like.smooth if isinstance(like, _SmoothedFit) else None)
        residuals = centred.residuals
        variances = units.shares @ residuals**2 / (1 - units.shares @ units.shares)
        variance = variances.mean() + np.trace(np.atleast_2d(centred.hidden)) / len(variances)
        if not variance > 0:
            return FixedFit(residuals, MeanAndCovariance(centred.slopes, np.diag(variances), 1.0))
        size = observed_size(np.isnan(values), units.weights)
        size = max(size * units.size / effective_size(units.weights), 2.0)
        ties = np.mean(centred.filled == np.median(centred.filled, axis=0), axis=0)
        # A time at which nearly all units tie may vary more than the pilot shows; without this, one
        # new unit that differs there would count as a departure of many standard deviations.
        unseen = ties**4 * variance / size
        smooth = _smooth(values, centred, unseen, units, size)
        return _SmoothedFit(residuals, centred, unseen, smooth, _fixed_levels(values), units, size, noise)


class _Centred(NamedTuple):
    filled: Floats  # (m, p), the values with each gap at its conditional mean
    slopes: Floats
    residuals: Floats
    hidden: Floats | float  # (p, p), the covariance that the filling hides

    def covariance(self, residuals: Floats, weights: Floats, unseen: Floats) -> Floats:
        # In place: on a fine grid, copies cost more than the fit does.
        covariance = scatter(residuals, weights)
        covariance += self.hidden
        covariance[np.diag_indices(len(unseen))] += unseen
        return covariance


@dataclass(frozen=True, eq=False)
class _SmoothedFit(Fit):
    residuals: Floats
    centred: _Centred
    unseen: Floats  # (p,), variance that the pilot may have failed to show
    smooth: Floats
    fixed_levels: Floats  # (p,), the value of a time that never varies, and else NaN
    units: Units
    size: float  # how many complete, independent units the values are worth
    noise: float
    _by_share: dict[float, MeanAndCovariance] = field(default_factory=dict)

    def tuned(self, loading: Floats) -> MeanAndCovariance:
        units = self.units
        share = 0.0
        if not units.has_few_dates:
            share = sample_share(self.smooth, self.residuals, units.weights, units.groups, loading)
        if share not in self._by_share:
            self._by_share[share] = self._blended(share)
        return self._by_share[share]

    def _blended(self, share: float) -> MeanAndCovariance:
        covariance = self.smooth
        if share:
            covariance = self.centred.covariance(self.residuals, self.units.weights, self.unseen)
            covariance *= share
            covariance += (1 - share) * self.smooth
        slopes = self.centred.slopes.copy()
        slopes[0] = shrink_profile(slopes[0], covariance, self.size)
        if self.noise:
            typical = np.trace(covariance) / len(covariance)
            covariance = floor_eigenvalues(covariance - self.noise * np.eye(len(covariance)), 1e-6 * typical)
        # Smoothing lends variance to a time that has none, and there it must not stay.
        varies = np.isnan(self.fixed_levels)
        if not varies.all():
            slopes[0, ~varies] = self.fixed_levels[~varies]
            covariance = covariance * np.outer(varies, varies)
        return MeanAndCovariance(slopes, covariance, share)


def _centre(values: Floats, units: Units, like: Floats | None = None) -> _Centred:
    filled, hidden = complete(values, units.design, units.weights, like)
    slopes = regress(units.design, filled, units.weights)
    residuals = filled - units.design @ slopes
    # What rounding leaves of a time that never varies must not pass for variance.
    residuals[:, np.abs(residuals).max(axis=0) <= 1e-12 * np.abs(filled).max(axis=0)] = 0
    return _Centred(filled, slopes, residuals, hidden)


def _smooth(values: Floats, centred: _Centred, unseen: Floats, units: Units, size: float) -> Floats:
    """The structured fits to a robust covariance, with the slow patterns given back."""
    missing = np.isnan(values)
    weights = units.weights
    # Units of a 0/1 signal that never change are typical, not precise.
    is_mostly_flat = values.shape[1] == 1 or np.mean(np.diff(values, axis=1) == 0) > 0.5
    if not is_mostly_flat:
        weights = weights * robust_weights(np.where(missing, np.nan, centred.residuals))
    residuals = centred.residuals - np.average(centred.residuals, axis=0, weights=weights)
    residuals *= np.sqrt(_spread(centred.residuals, units.weights) / _spread(residuals, weights))
    evidence = gaussian_size(residuals, weights, size)
    if is_mostly_flat:  # it shows its dynamics only in its rare changes
        evidence = gaussian_size(np.diff(residuals, axis=1), weights, evidence)
    smooth = smooth_covariance(centred.covariance(residuals, weights, unseen), evidence)
    # Filled gaps would pass for evidence of too little variance.
    if missing.mean() < 0.1 and not units.has_few_dates:
        return restore_modes(smooth, residuals, weights, units.groups)
    return smooth


def _fixed_levels(values: Floats) -> Floats:
    highest = np.fmax.reduce(values, axis=0)
    is_fixed = (highest == np.fmin.reduce(values, axis=0)) & (
        (~np.isnan(values)).sum(axis=0) >= _FEWEST_ALIKE
    )
    return np.where(is_fixed, highest, np.nan)


def _spread(centred: Floats, weights: Floats) -> float:
    return max(float(np.average((centred**2).sum(axis=1), weights=weights)), 1e-300)
