"""The law of the signals on the coordinates, and how to condition it on readings. It knows no target and no protocol."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from obsval._model.arrays import Floats, Indices, Mask
from obsval._model.marginals import Affine, Marginals
from obsval._model.objective import reciprocal, root_of, split_covariance, whitener
from obsval._model.transform import Transform, TransformedMarginals


@dataclass(frozen=True, eq=False)
class Process:
    """transform(X) = design · slopes + a residual with this covariance, on n coordinates (channel × time).

    A unit's design is 1 and its q covariates, less their usual values.
    """

    slopes: Floats  # (1 + q, n); the first row is the mean profile
    covariance: Floats  # (n, n)
    transform: Transform = Transform()  # noqa: RUF009  (it is frozen)
    stretch: Floats | None = None  # (n,), how many times as wide a transform makes each coordinate
    noise: float = 0.0  # the error variance with which whole records are read
    covariate_root: Floats | None = None  # (q, q), a factor of the covariates' own covariance
    sample_share: float = 0.0  # 0 for an assumed or wholly smoothed covariance, 1 for the sample's own

    @classmethod
    def of(cls, correlation: Floats, marginals: Affine | TransformedMarginals) -> "Process":
        """With no covariates."""
        if isinstance(marginals, TransformedMarginals):
            stretch = marginals.transformed.sd * reciprocal(marginals.sd)
            return replace(
                cls.of(correlation, marginals.transformed), transform=marginals.transform, stretch=stretch
            )
        sd = marginals.sd
        return cls(marginals.mean[None], correlation if (sd == 1).all() else correlation * np.outer(sd, sd))

    @property
    def size(self) -> int:
        return len(self.covariance)

    @cached_property
    def root(self) -> Floats:
        return root_of(self.covariance)

    def explained_factor(self, slopes: Floats) -> Floats:
        """A factor (k, q) of the covariance that the covariates explain, of k values with these slopes (1 + q, k)."""
        if self.covariate_root is None:
            return np.zeros((slopes.shape[1], 0))
        return slopes[1:].T @ self.covariate_root

    @cached_property
    def _over_covariates(self) -> tuple[Floats, Floats]:
        explained = self.explained_factor(self.slopes)
        return split_covariance(
            self.covariance + explained @ explained.T if explained.size else self.covariance
        )

    @property
    def correlation(self) -> Floats:
        """K, the correlation over all units, whatever their covariates."""
        return self._over_covariates[0]

    @property
    def known(self) -> Floats:
        """The factor (n, q) of K that the covariates explain."""
        return self.explained_factor(self.slopes) * reciprocal(self._over_covariates[1])[:, None]

    def marginals(self, shift: Floats | float = 0.0) -> Marginals:
        """The maps from the latent scale to the user's units, with each mean moved by `shift` standard deviations."""
        sd = self._over_covariates[1]
        affine = Affine(self.slopes[0] + shift * sd, sd)
        if self.stretch is None:
            return affine
        return TransformedMarginals(self.transform, affine, sd * reciprocal(self.stretch))

    def on_own_scale(self, rows: Floats, noise: Floats) -> Floats:
        """The error variances (d,) of these rows, from the user's units to the transformed scale."""
        return noise if self.stretch is None else noise * (rows @ self.stretch) ** 2

    def roughness(self, times: Floats) -> Floats:
        """Each coordinate's variance (n,) about the line through its two neighbours in time, in the user's units.

        The first and the last time of a channel have their neighbour's.
        """
        size = len(times)
        if size < 3:
            return np.diag(self.covariance) / (1.0 if self.stretch is None else self.stretch**2)
        inner = np.arange(size).clip(1, size - 2)
        later = (times[inner] - times[inner - 1]) / (times[inner + 1] - times[inner - 1])
        weights = np.tile(np.column_stack([later - 1, np.ones(size), -later]), (self.size // size, 1))
        at = (np.arange(0, self.size, size)[:, None] + inner).reshape(-1, 1) + np.arange(-1, 2)
        variances = np.einsum("na,nab,nb->n", weights, self.covariance[at[:, :, None], at[:, None]], weights)
        return variances if self.stretch is None else variances * reciprocal(self.stretch) ** 2

    def conditional(self, rows: Floats, noise: Floats) -> "Conditional":
        """Of whole records, given readings with these rows (d, n) and error variances (d,) in the user's units."""
        used = np.flatnonzero(rows.any(axis=0))
        cross = rows[:, used] @ self.covariance[used]
        return Conditional(
            reading_slopes=self.slopes @ rows.T,
            reading_covariance=cross[:, used] @ rows[:, used].T + np.diag(self.on_own_scale(rows, noise)),
            cross=cross,
            slopes=self.slopes,
            variances=np.diag(self.covariance) + self.noise,
        )


@dataclass(frozen=True, eq=False)
class Conditional:
    """The joint Gaussian law of d readings and k hidden values."""

    reading_slopes: Floats  # (1 + q, d)
    reading_covariance: Floats  # (d, d)
    cross: Floats  # (d, k)
    slopes: Floats  # (1 + q, k)
    variances: Floats  # (k,)

    def whitener(self, taken: Mask) -> Floats:
        """W with WWᵀ a generalised inverse of the covariance of the readings that were taken."""
        return (
            self._whole_whitener if taken.all() else whitener(self.reading_covariance[np.ix_(taken, taken)])
        )

    @cached_property
    def _whole_whitener(self) -> Floats:
        return whitener(self.reading_covariance)

    def given(self, readings: Floats, design: Floats) -> Iterator["Conditioned"]:
        """For each set of units that missed the same readings (m, d), which are NaN."""
        for units, taken in patterns(readings):
            whitening = self.whitener(taken)
            scores = (readings[units] - design[units] @ self.reading_slopes)[:, taken] @ whitening
            gain = whitening.T @ self.cross[taken]
            means = design[units] @ self.slopes + scores @ gain
            yield Conditioned(units, taken, whitening, scores, gain, means)


@dataclass(frozen=True, eq=False)
class Conditioned:
    """What the readings that were `taken` say of the hidden values of m `units`. The readings have rank r."""

    units: Indices
    taken: Mask
    whitening: Floats  # (taken, r)
    scores: Floats  # (m, r), the readings' residuals, whitened
    gain: Floats  # (r, k), what each score adds to the hidden values
    means: Floats  # (m, k)


def patterns(readings: Floats) -> Iterator[tuple[Indices, Mask]]:
    """The units that have the same readings, and which those are."""
    taken = ~np.isnan(readings)
    is_whole = taken.all(axis=1)
    if is_whole.any():
        yield np.flatnonzero(is_whole), np.ones(readings.shape[1], dtype=bool)
    alike: dict[bytes, list[int]] = {}
    for unit in np.flatnonzero(~is_whole).tolist():
        alike.setdefault(taken[unit].tobytes(), []).append(unit)
    for units in alike.values():
        yield np.array(units), taken[units[0]]
