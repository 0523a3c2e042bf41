"""The mean and covariance of one signal over the grid."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from obsval._calibration.blend import sample_share
from obsval._calibration.gaps import complete, observed_size
from obsval._calibration.plug_in import floor_eigenvalues, plug_in
from obsval._calibration.sample import Sample, effective_size, regress, scatter
from obsval._calibration.scale import gaussian_size, steadiness
from obsval._calibration.shrinkage import restore_modes, shrink_profile
from obsval._calibration.smooth import smooth_covariance
from obsval._model import Floats

_FEWEST_ALIKE = 5  # readings that must agree before a time counts as never varying


@dataclass(frozen=True, eq=False)
class Signal:
    """X = design · slopes + a residual with this covariance, read by the pilot with an error of `noise`."""

    slopes: Floats  # (1 + q, p); the first row is the mean profile
    covariance: Floats  # (p, p)
    noise: float
    residuals: Floats  # (m, p), gaps filled
    sample_share: float  # 0 for a wholly smoothed covariance, 1 for the plug-in


class Estimator(ABC):
    """A way to estimate a signal's mean and covariance."""

    refines: ClassVar[bool]  # whether the model may go beyond the paper's, with transforms and subgroups

    @abstractmethod
    def fit(self, values: Floats, sample: Sample, noise: float, loading: Floats) -> Signal:
        """Fit values (m, p) of the sample's units, for a target that is about loadingᵀX."""


@dataclass(frozen=True)
class PlugIn(Estimator):
    """The paper's estimate, with its eigenvalue floor scaled by `floor`."""

    refines = False
    floor: float = 1.0

    def fit(self, values: Floats, sample: Sample, noise: float, loading: Floats) -> Signal:
        _, slopes, residuals, hidden = _centre(values, sample)
        covariance, subjects = scatter(residuals, sample.weights) + hidden, len(np.unique(sample.groups))
        return Signal(slopes, plug_in(covariance, noise, subjects, self.floor), noise, residuals, 1.0)


class Smoothed(Estimator):
    """A blend of structured fits and the sample covariance."""

    refines = True

    def fit(self, values: Floats, sample: Sample, noise: float, loading: Floats) -> Signal:
        weights, (filled, slopes, residuals, hidden) = sample.weights, _centre(values, sample)
        # Matrices are changed in place: on a fine grid, copies cost more than the fit does.
        covariance = scatter(residuals, weights)
        covariance += hidden
        if not covariance.any():
            return Signal(slopes, covariance, noise, residuals, 1.0)
        missing = np.isnan(values)
        size = observed_size(missing, weights)
        if sample.dates is not None:
            size = max(size * sample.size / effective_size(weights), 2.0)
        ties = np.mean(filled == np.median(filled, axis=0), axis=0)
        # A time at which nearly all units tie may vary more than the pilot shows; without this, one
        # new unit that differs there would count as a departure of many standard deviations.
        unseen = ties**4 * np.trace(covariance) / len(covariance) / size
        diagonal = np.diag_indices(len(covariance))
        # Units of a 0/1 signal that never change are typical, not precise.
        is_mostly_flat = np.mean(np.diff(values, axis=1) == 0) > 0.5 if values.shape[1] > 1 else True
        steady = weights if is_mostly_flat else weights * steadiness(np.where(missing, np.nan, residuals))
        centred = residuals - np.average(residuals, axis=0, weights=steady)
        centred *= np.sqrt(weights @ (residuals**2).sum(axis=1) / weights.sum() / _spread(centred, steady))
        evidence = gaussian_size(centred, steady, size)
        if is_mostly_flat:  # it shows its dynamics only in its rare changes
            evidence = gaussian_size(np.diff(centred, axis=1), steady, evidence)
        smooth = scatter(centred, steady)
        smooth += hidden
        smooth[diagonal] += unseen
        smooth = smooth_covariance(smooth, evidence)
        # Filled gaps would pass for evidence of too little variance.
        if missing.mean() < 0.1 and not sample.has_few_dates:
            smooth = restore_modes(smooth, centred, steady, sample.groups)
        share = (
            0.0 if sample.has_few_dates else sample_share(smooth, residuals, weights, sample.groups, loading)
        )
        blended = smooth
        if share:
            covariance[diagonal] += unseen
            covariance *= share
            blended *= 1 - share
            blended += covariance
        slopes[0] = shrink_profile(slopes[0], blended, size)
        if noise:
            typical = np.trace(blended) / len(blended)
            blended = floor_eigenvalues(blended - noise * np.eye(len(blended)), 1e-6 * typical)
        # Smoothing lends variance to a time that has none, and there it must not stay.
        highest = np.fmax.reduce(values, axis=0)
        fixed = (highest == np.fmin.reduce(values, axis=0)) & ((~missing).sum(axis=0) >= _FEWEST_ALIKE)
        slopes[0, fixed] = highest[fixed]
        blended[fixed] = blended[:, fixed] = 0
        return Signal(slopes, blended, noise, residuals, share)


def _centre(values: Floats, sample: Sample) -> tuple[Floats, Floats, Floats, Floats]:
    """The values with gaps filled, their slopes on the design, the residuals, and the covariance that filling hides."""
    filled, hidden = complete(values, sample.design, sample.weights)
    slopes = regress(sample.design, filled, sample.weights)
    residuals = filled - sample.design @ slopes
    # What rounding leaves of a time that never varies must not pass for variance.
    residuals[:, np.abs(residuals).max(axis=0) <= 1e-12 * np.abs(filled).max(axis=0)] = 0
    return filled, slopes, residuals, hidden


def _spread(centred: Floats, weights: Floats) -> float:
    return max(float(np.average((centred**2).sum(axis=1), weights=weights)), 1e-300)
