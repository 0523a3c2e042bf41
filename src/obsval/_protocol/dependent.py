"""E[Θ | readings] under a `DependentProcess`. Only a protocol's own few readings are conditioned on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from obsval._model import Floats, Grid, Indices, Mask, Observation, Target
from obsval._model.alongside import FEW_UNITS, affine_figures, figures_beside
from obsval._model.dependent import DependentProcess
from obsval._protocol.members import AnyComponent, Member, defined_means

_CURVE_STREAM = 9
_CURVES = 24  # each is used with both signs
_MOST_ENTRIES = 1 << 21  # of the gains that are held at once
_STEP = 0.5  # of a standard deviation, over which a slope of the target is taken


class _Posterior(NamedTuple):
    """Of the residual's part in m `units`, each of which has at most r readings."""

    units: Indices
    means: Floats  # (m, p), on the scale
    sizes: Floats  # (m, p)
    taken: Indices  # (m, r), among the signal's own readings
    whitening: Floats  # (m, r, r), with zeros for the readings that a unit lacks
    gain: Floats  # (m, r, p), what each whitened reading adds to the residual
    errors: Floats  # (m, r), the readings' error variances on the residual's scale


@dataclass(frozen=True, eq=False)
class DependentMember(Member):
    """The target of the expected curve where it `is_affine` in the signal, and else its mean over drawn curves."""

    process: DependentProcess
    observation: Observation
    noise: Floats  # (d,), in the user's units
    is_affine: bool
    seed: int

    @cached_property
    def _own(self) -> Indices:
        """The numbers that read the process's signal."""
        return np.flatnonzero(self.observation.channels == self.process.channel)

    @cached_property
    def _rows(self) -> Floats:
        return self.observation.paid_rows[self._own, self.process.coordinates]

    def _read(self, curves: Floats) -> Floats:
        """curves @ rowsᵀ, with no product spent where each row reads one time."""
        return curves @ self._rows.T if self._points is None else curves[..., self._points]

    @cached_property
    def _points(self) -> Indices | None:
        return self._rows.argmax(axis=1) if (self._rows.max(axis=1, initial=0) == 1).all() else None

    @cached_property
    def _cross(self) -> Floats:
        return np.ascontiguousarray(self._read(self.process.covariance).T)

    @cached_property
    def _among(self) -> Floats:
        return self._read(self._cross)

    def predict(self, target: Target, readings: Floats, design: Floats) -> Floats:
        scale = self.process.scale
        estimates = np.empty(len(readings))
        for posterior in self._given(readings, design, ~np.isnan(readings)):
            if self.is_affine:
                left = np.maximum(
                    self.process.covariance[0, 0] - np.einsum("mrp,mrp->mp", posterior.gain, posterior.gain),
                    0,
                )
                curves = scale.expected(posterior.means, left * posterior.sizes**2)[:, None]
            else:
                curves = scale.inverse(posterior.means[:, None] + self._unknown(posterior))
            estimates[posterior.units] = defined_means(
                self._figures(target, curves, readings, posterior.units)
            )
        return estimates

    def explained_variance(self, target: Target, readings: Floats, design: Floats, taken: Mask) -> Floats:
        explained = np.empty(len(readings))
        for prior in self._unsurprised(readings, design, taken):
            explained[prior.units] = np.sum(self._slopes(target, prior, prior.gain, readings) ** 2, axis=1)
        return explained

    def prior_variance(self, target: Target, readings: Floats, design: Floats) -> Floats:
        variances = np.empty(len(readings))
        for prior in self._unsurprised(readings, design, np.zeros(readings.shape, dtype=bool)):
            variances[prior.units] = np.mean(
                self._slopes(target, prior, self._draws[0], readings) ** 2, axis=1
            )
        return variances

    def _unsurprised(self, readings: Floats, design: Floats, taken: Mask) -> Iterator[_Posterior]:
        """Had each reading been what was expected, since a variance must not depend on which values are there."""
        means = self.process.moments(readings[:, self.observation.paid :], design)[0]
        usual = readings.copy()
        usual[:, self._own] = self.process.scale.inverse(self._read(means))
        return self._given(usual, design, taken)

    def _slopes(self, target: Target, prior: _Posterior, directions: Floats, readings: Floats) -> Floats:
        """Of the target about each unit's mean curve, along n directions (n, p) or (m, n, p) of the residual."""
        steps = np.pad(_STEP * directions * prior.sizes[:, None], ((0, 0), (1, 0), (0, 0)))
        figures = self._figures(
            target, self.process.scale.inverse(prior.means[:, None] + steps), readings, prior.units
        )
        return np.nan_to_num(figures[:, 1:] - figures[:, :1], posinf=0, neginf=0) / _STEP

    def _given(self, readings: Floats, design: Floats, taken: Mask) -> Iterator[_Posterior]:
        """All units are conditioned together, each with its own readings first and blanks after them."""
        process = self.process
        means, sizes = process.moments(readings[:, self.observation.paid :], design)
        values = readings[:, self._own]
        read_sizes = self._read(sizes)
        residuals = (process.scale(values) - self._read(means)) / read_sizes
        errors = self.noise[self._own] / (process.scale.slope(values) * read_sizes) ** 2
        taken = taken[:, self._own]
        most = int(taken.sum(axis=1).max(initial=0))
        step = max(_MOST_ENTRIES // (max(most, 2 * _CURVES) * self.observation.grid.width), 1)
        for first in range(0, len(values), step):
            units = np.arange(first, min(first + step, len(values)))
            order = np.argsort(~taken[units], axis=1, kind="stable")[:, :most]
            is_real = taken[units[:, None], order]
            own_errors = np.where(is_real, errors[units[:, None], order] + 1e-9, 1.0)
            among = self._among[order[:, :, None], order[:, None]] * (is_real[:, :, None] & is_real[:, None])
            root = np.linalg.cholesky(among + own_errors[:, :, None] * np.eye(most))
            whitening = np.linalg.inv(root) * is_real[:, None]
            gain = whitening @ self._cross.take(order, axis=0)
            scores = whitening @ np.where(is_real, residuals[units[:, None], order], 0)[:, :, None]
            centre = means[units] + sizes[units] * (scores.swapaxes(1, 2) @ gain)[:, 0]
            yield _Posterior(units, centre, sizes[units], order, whitening, gain, own_errors)

    @cached_property
    def _draws(self) -> tuple[Floats, Floats]:
        """Residuals (n, p), and standard errors of their readings (n, own)."""
        # NumPy keeps this generator's stream the same in every version, as a saved protocol needs.
        random = np.random.RandomState(np.random.MT19937([self.seed, _CURVE_STREAM]))
        residuals = random.standard_normal((_CURVES, self.process.size)) @ self.process.root.T
        return residuals, random.standard_normal((len(self._own), _CURVES)).T

    def _unknown(self, posterior: _Posterior) -> Floats:
        """Draws (m, 2n, p) of what the readings leave unknown, on the scale."""
        residuals, normal = self._draws
        read = self._read(residuals).T[posterior.taken]
        read += normal.T[posterior.taken] * np.sqrt(posterior.errors)[:, :, None]
        unknown = residuals - (posterior.whitening @ read).swapaxes(1, 2) @ posterior.gain
        return np.hstack([unknown, -unknown]) * posterior.sizes[:, None]

    def _figures(self, target: Target, curves: Floats, readings: Floats, units: Indices) -> Floats:
        figures = affine_figures if self.is_affine and len(readings) <= FEW_UNITS else figures_beside
        return figures(target, self.process.channel, curves, readings[units, self.observation.paid :])


@dataclass(frozen=True, eq=False)
class DependentComponent(AnyComponent):
    kind: Literal["dependent"] = field(default="dependent", init=False)
    process: DependentProcess
    is_affine: bool
    seed: int = 0

    def member(self, target: Target, observation: Observation, noise: Floats) -> Member:
        noise = noise + observation.between_variances(lambda: self.between_times(observation.grid)[1])
        return DependentMember(self.process, observation, noise, self.is_affine, self.seed)

    def between_times(self, grid: Grid) -> tuple[Floats, Floats]:
        return np.zeros(grid.width), np.full(grid.width, self.process.roughness)
