"""One covariance for several channels: K = Σ a_k a_kᵀ ⊗ K_k, over components a_k of the channels."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, solve_triangular

from obsval._estimation.estimators import Estimator, Fit, FixedFit, MeanAndCovariance, Smoothed
from obsval._estimation.plug_in import floor_eigenvalues
from obsval._estimation.units import Units, observed_mean, regress, scatter
from obsval._model import Floats, Grid, reciprocal, root_of, split_covariance

_FILLINGS = 4
# The units per coordinate from which the sample covariance may correct the structure. In the benchmark that gains 3%
# for places with a small pilot, and loses 7% for different signals.
_PLACES_DEPART = 0.25
_SIGNALS_DEPART = 2.0
_SHRINKAGES = (0.0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class ByComponent(Estimator):
    """Smooths each component over time, so that no fit is larger than one channel's."""

    grid: Grid

    def fit(self, values: Floats, units: Units, noise: float, like: Fit | None = None) -> Fit:
        times = self.grid.size
        level = observed_mean(values, units.weights).reshape(-1, times)
        centred = values.reshape(len(values), -1, times) - level
        by_channel = centred.swapaxes(1, 2).reshape(len(values) * times, -1)
        scale = np.sqrt(observed_mean(by_channel**2, np.repeat(units.weights, times)))
        standard = _filled(centred * reciprocal(scale)[:, None], units.shares)
        # A channel's usual level is taken out, and its profile over time is left to be smoothed.
        is_seen = ~np.isnan(centred).all(axis=0)
        usual = observed_mean(np.where(is_seen, level, np.nan).T, np.ones(times))
        profile = np.where(is_seen, level - usual[:, None], 0.0) * reciprocal(scale)[:, None]
        scaling = _Scaling(np.repeat(usual, times), np.repeat(scale, times), noise)
        residuals = (standard + profile).reshape(len(values), -1)
        residuals = residuals - units.design @ regress(units.design, residuals, units.weights)
        if times == 1:
            slopes = regress(units.design, standard[:, :, 0], units.weights)
            return FixedFit(
                residuals * scaling.scales, scaling.undone(_at_one_time(slopes, residuals, units))
            )
        axes = _slow_and_fast(standard, units.shares)
        scores = np.einsum("ka,mat->kmt", np.linalg.inv(axes), standard + profile)
        fits = [Smoothed().fit(component, units, 0.0) for component in scores]
        # Filled gaps would pass for a departure from the structure.
        fewest = values.shape[1] * (_PLACES_DEPART if self.grid.channels.places else _SIGNALS_DEPART)
        may_depart = np.isnan(values).mean() < 0.1 and units.size > fewest and not units.has_few_dates
        departures = residuals if may_depart else None
        return _ComponentFit(residuals * scaling.scales, departures, axes, fits, scaling, units)


def _slow_and_fast(standard: Floats, shares: Floats) -> Floats:
    """The components of the channels (m, channels, times), as columns, from the slowest to change to the fastest."""

    def moments(values: Floats) -> Floats:
        own = np.einsum("m,mat,mbt->ab", shares, values, values, optimize=True) / values.shape[2]
        return own + 1e-8 * np.eye(len(own))

    lag = max(standard.shape[2] // 8, 1)
    total = moments(standard)
    axes = total @ eigh(moments(standard[..., lag:] - standard[..., :-lag]), total)[1]
    return axes / np.linalg.norm(axes, axis=0)


class _Scaling(NamedTuple):
    """How the channels were standardised, by coordinate; and the pilot's noise."""

    usual: Floats
    scales: Floats
    noise: float

    def undone(self, standard: MeanAndCovariance) -> MeanAndCovariance:
        slopes = standard.slopes * self.scales
        slopes[0] += self.usual
        covariance = standard.covariance * np.outer(self.scales, self.scales)
        if self.noise:
            floor = 1e-6 * np.mean(self.scales**2)
            covariance = floor_eigenvalues(covariance - self.noise * np.eye(len(covariance)), floor)
        return MeanAndCovariance(slopes, covariance, standard.sample_share)


@dataclass(frozen=True, eq=False)
class _ComponentFit(Fit):
    residuals: Floats
    standard_residuals: Floats | None  # None where they cannot show that the structure is wrong
    axes: Floats  # (channels, components)
    fits: list[Fit]
    scaling: _Scaling
    units: Units
    _by_components: dict[tuple[MeanAndCovariance, ...], MeanAndCovariance] = field(default_factory=dict)

    def tuned(self, loading: Floats) -> MeanAndCovariance:
        own = self.axes.T @ (loading * self.scaling.scales).reshape(len(self.axes), -1)
        # A component that the target does not load on is judged by its mean.
        own[np.abs(own).max(axis=1) <= 1e-9 * np.abs(own).max()] = 1.0
        components = tuple(fit.tuned(row) for fit, row in zip(self.fits, own, strict=True))
        if components not in self._by_components:
            joined = self._joined(components)
            if self.standard_residuals is not None:
                joined = _toward_sample(joined, self.standard_residuals, self.units)
            self._by_components[components] = self.scaling.undone(joined)
        return self._by_components[components]

    def _joined(self, components: tuple[MeanAndCovariance, ...]) -> MeanAndCovariance:
        covariances = np.array([one.covariance for one in components])
        width = len(self.scaling.scales)
        slopes = np.einsum("ak,knt->nat", self.axes, [one.slopes for one in components])
        covariance = np.einsum("ak,bk,kst->asbt", self.axes, self.axes, covariances, optimize=True)
        sizes = np.einsum("ktt->k", covariances) + 1e-300
        share = np.average([one.sample_share for one in components], weights=sizes)
        return MeanAndCovariance(slopes.reshape(-1, width), covariance.reshape(width, width), float(share))


def _toward_sample(fit: MeanAndCovariance, residuals: Floats, units: Units) -> MeanAndCovariance:
    """Moved toward the sample covariance, as far as that differs by more than sampling error.

    Without this, a large pilot would keep the bias of the structure.
    """
    white = solve_triangular(
        root_of(fit.covariance + 1e-9 * np.eye(len(fit.covariance))), residuals.T, lower=True
    ).T
    moments = scatter(white, units.weights)
    chance = (units.shares @ (white**2).sum(axis=1) ** 2 - np.sum(moments**2)) / units.size
    distance = float(np.sum((moments - np.eye(len(moments))) ** 2))
    share = max(0.0, 1 - float(chance) / max(distance, 1e-300))
    covariance = (1 - share) * fit.covariance + share * scatter(residuals, units.weights)
    return MeanAndCovariance(fit.slopes, covariance, fit.sample_share + share * (1 - fit.sample_share))


def _filled(centred: Floats, shares: Floats) -> Floats:
    """Gaps (m, channels, times) as their expectation under a covariance of channels ⊗ times, whose inverse is cheap."""
    gaps = np.isnan(centred)
    filled = np.nan_to_num(centred)
    if not gaps.any():
        return filled
    count, channels, times = filled.shape
    for _ in range(_FILLINGS):
        across = _precision(np.einsum("m,mat,mbt->ab", shares, filled, filled, optimize=True), count * times)
        along = _precision(
            np.einsum("m,mas,mat->st", shares, filled, filled, optimize=True), count * channels
        )
        for unit in np.flatnonzero(gaps.any(axis=(1, 2))):
            channel, time = np.nonzero(gaps[unit])
            pull = (across @ np.nan_to_num(centred[unit]) @ along)[channel, time]
            precision = across[np.ix_(channel, channel)] * along[np.ix_(time, time)]
            filled[unit, channel, time] = -np.linalg.solve(precision, pull)
    return filled


def _precision(moments: Floats, size: float) -> Floats:
    """The inverse of moments from `size` values, after scaling them and shrinking them toward the identity."""
    count = len(moments)
    share = max(0.01, 0.25 * count / (count + size))
    scaled = moments / max(np.trace(moments) / count, 1e-300)
    return np.linalg.inv((1 - share) * scaled + share * np.eye(count))


def _at_one_time(slopes: Floats, residuals: Floats, units: Units) -> MeanAndCovariance:
    """The sample covariance, shrunk toward one common factor as far as the likelihood of left-out units asks."""
    folds = units.groups % 5
    ridge = 1e-9 * np.eye(residuals.shape[1])
    losses = np.zeros(len(_SHRINKAGES))
    for left_out in (folds == fold for fold in np.unique(folds)):
        if np.count_nonzero(~left_out) < 2:
            continue
        own = scatter(residuals[~left_out], units.weights[~left_out])
        for at, share in enumerate(_SHRINKAGES):
            covariance = _shrunk(own, share) + ridge
            distances = (np.linalg.solve(covariance, residuals[left_out].T).T * residuals[left_out]).sum(
                axis=1
            )
            losses[at] += units.weights[left_out] @ (np.linalg.slogdet(covariance)[1] + distances)
    share = _SHRINKAGES[int(losses.argmin())]
    return MeanAndCovariance(slopes, _shrunk(scatter(residuals, units.weights), share), 1 - share)


def _shrunk(covariance: Floats, share: float) -> Floats:
    correlation, sd = split_covariance(covariance)
    spectrum, vectors = np.linalg.eigh(correlation)
    factor = vectors[:, -1] * np.sqrt(spectrum[-1] - spectrum[:-1].sum() / max(len(sd) - 1, 1))
    simple = np.outer(factor, factor) + np.diag(1 - factor**2)
    return ((1 - share) * correlation + share * simple) * np.outer(sd, sd)
