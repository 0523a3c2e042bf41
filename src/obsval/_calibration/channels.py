"""One covariance for several channels: K = Σ a_k a_kᵀ ⊗ K_k, over components a_k of the channels."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, solve_triangular

from obsval._calibration.plug_in import floor_eigenvalues
from obsval._calibration.sample import Sample, observed_mean, regress, scatter
from obsval._calibration.signal import Estimator, Signal
from obsval._model import Floats, reciprocal, root_of, split_covariance

_FILLINGS = 4
_SHRINKAGES = (0.0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class Rotated(Estimator):
    """Fits each component over time with `inner`, so that no fit is larger than one channel's."""

    refines = True
    inner: Estimator
    times: int
    is_ordered: (
        bool  # later channels may drive earlier ones, as a signal alongside does; places are all alike
    )

    def fit(self, values: Floats, sample: Sample, noise: float, loading: Floats) -> Signal:
        shape, weights = (len(values), -1, self.times), sample.weights
        level = observed_mean(values, weights)
        centred = (values - level).reshape(shape)
        scale = np.sqrt(
            observed_mean(
                centred.swapaxes(1, 2).reshape(len(values) * self.times, -1) ** 2,
                np.repeat(weights, self.times),
            )
        )
        # A channel's usual level is taken out, and its profile over time is left to be smoothed.
        is_seen = ~np.isnan(values).all(axis=0).reshape(-1, self.times)
        usual = observed_mean(np.where(is_seen, level.reshape(-1, self.times), np.nan).T, np.ones(self.times))
        profile = (
            np.where(is_seen, level.reshape(-1, self.times) - usual[:, None], 0.0)
            * reciprocal(scale)[:, None]
        )
        standard = _filled(centred * reciprocal(scale)[:, None], sample.shares)
        scales = np.repeat(scale, self.times)
        if self.times == 1:
            fit = _at_one_time(standard[:, :, 0], sample)
        else:
            own = (loading * scales).reshape(-1, self.times)
            fits = [
                self._by_component(axes, standard + profile, sample, own)
                for axes in self._bases(standard, sample.shares)
            ]
            fit = _toward_sample(fits, sample, is_whole=np.isnan(values).mean() < 0.1)
        slopes, covariance = fit.slopes * scales, fit.covariance * np.outer(scales, scales)
        slopes[0] += np.repeat(usual, self.times)
        if noise:
            covariance = floor_eigenvalues(
                covariance - noise * np.eye(len(scales)), 1e-6 * np.mean(scales**2)
            )
        return Signal(slopes, covariance, noise, fit.residuals * scales, fit.sample_share)

    def _bases(self, standard: Floats, shares: Floats) -> list[Floats]:
        """Ways to split the channels into components, as columns. None is right for every signal, so all are averaged.

        They are the principal components, those that change slowest and fastest, and each channel's part that later
        ones do not explain within a unit.
        """

        def moments(values: Floats) -> Floats:
            own = np.einsum("m,mat,mbt->ab", shares, values, values, optimize=True) / values.shape[2]
            return own + 1e-8 * np.eye(len(own))

        lag, total = max(self.times // 8, 1), moments(standard)
        bases = [
            np.linalg.eigh(total)[1],
            total @ eigh(moments(standard[..., lag:] - standard[..., :-lag]), total)[1],
        ]
        if self.is_ordered:
            bases.append(
                np.linalg.cholesky(moments(standard - standard.mean(axis=2, keepdims=True))[::-1, ::-1])[::-1]
            )
        return [axes / np.linalg.norm(axes, axis=0) for axes in bases]

    def _by_component(self, axes: Floats, values: Floats, sample: Sample, loading: Floats) -> Signal:
        scores, own = np.einsum("ka,mat->kmt", np.linalg.inv(axes), values), axes.T @ loading
        # A component that the target does not load on is judged by its mean.
        fits = [
            self.inner.fit(one, sample, 0.0, at if at.any() else np.ones(self.times))
            for one, at in zip(scores, own, strict=True)
        ]
        covariances = np.array([fit.covariance for fit in fits])
        slopes, residuals = (
            np.einsum("ak,knt->nat", axes, [getattr(fit, name) for fit in fits]).reshape(-1, loading.size)
            for name in ("slopes", "residuals")
        )
        covariance = np.einsum("ak,bk,kst->asbt", axes, axes, covariances, optimize=True).reshape(
            loading.size, -1
        )
        share = np.average(
            [fit.sample_share for fit in fits], weights=np.einsum("ktt->k", covariances) + 1e-300
        )
        return Signal(slopes, covariance, 0.0, residuals, float(share))


def _toward_sample(fits: list[Signal], sample: Sample, is_whole: bool) -> Signal:
    """The fits' average, moved toward the sample covariance as far as that differs by more than sampling error.

    Without this, a large pilot would keep the bias of the structure. Filled gaps would pass for such a difference.
    """
    slopes, covariance, residuals = (
        np.mean([getattr(fit, name) for fit in fits], axis=0)
        for name in ("slopes", "covariance", "residuals")
    )
    own, share = float(np.mean([fit.sample_share for fit in fits])), 0.0
    if is_whole and sample.size > len(covariance) / 4 and not sample.has_few_dates:
        white = solve_triangular(root_of(covariance), residuals.T, lower=True).T
        moments = scatter(white, sample.weights)
        chance = (sample.shares @ (white**2).sum(axis=1) ** 2 - np.sum(moments**2)) / sample.size
        share = max(
            0.0, 1 - float(chance) / max(float(np.sum((moments - np.eye(len(moments))) ** 2)), 1e-300)
        )
    return Signal(
        slopes,
        (1 - share) * covariance + share * scatter(residuals, sample.weights),
        0.0,
        residuals,
        own + share * (1 - own),
    )


def _filled(centred: Floats, shares: Floats) -> Floats:
    """Gaps (m, channels, times) as their expectation under a covariance of channels ⊗ times, whose inverse is cheap."""
    gaps, filled = np.isnan(centred), np.nan_to_num(centred)
    for _ in range(_FILLINGS * bool(gaps.any())):
        across, along = (
            np.linalg.inv(
                _toward_identity(
                    np.einsum(terms, shares, filled, filled, optimize=True), len(shares) * others
                )
            )
            for terms, others in (("m,mat,mbt->ab", filled.shape[2]), ("m,mas,mat->st", filled.shape[1]))
        )
        for unit in np.flatnonzero(gaps.any(axis=(1, 2))):
            channel, time = np.nonzero(gaps[unit])
            pull = (across @ np.nan_to_num(centred[unit]) @ along)[channel, time]
            filled[unit, channel, time] = -np.linalg.solve(
                across[np.ix_(channel, channel)] * along[np.ix_(time, time)], pull
            )
    return filled


def _toward_identity(moments: Floats, size: float) -> Floats:
    share = max(0.01, 0.25 * len(moments) / (len(moments) + size))
    return (1 - share) * moments / max(np.trace(moments) / len(moments), 1e-300) + share * np.eye(
        len(moments)
    )


def _at_one_time(values: Floats, sample: Sample) -> Signal:
    """The sample covariance, shrunk toward one common factor as far as the likelihood of left-out units asks."""
    slopes = regress(sample.design, values, sample.weights)
    residuals, folds = values - sample.design @ slopes, sample.groups % 5
    losses = np.zeros(len(_SHRINKAGES))
    for fold in np.unique(folds):
        own, kept = folds == fold, folds != fold
        for at, share in enumerate(_SHRINKAGES if kept.sum() > 1 else ()):
            covariance = _shrunk(scatter(residuals[kept], sample.weights[kept]), share) + 1e-9 * np.eye(
                values.shape[1]
            )
            distances = (np.linalg.solve(covariance, residuals[own].T).T * residuals[own]).sum(axis=1)
            losses[at] += sample.weights[own] @ (np.linalg.slogdet(covariance)[1] + distances)
    share = _SHRINKAGES[int(losses.argmin())]
    return Signal(slopes, _shrunk(scatter(residuals, sample.weights), share), 0.0, residuals, 1 - share)


def _shrunk(covariance: Floats, share: float) -> Floats:
    correlation, sd = split_covariance(covariance)
    spectrum, vectors = np.linalg.eigh(correlation)
    factor = vectors[:, -1] * np.sqrt(spectrum[-1] - spectrum[:-1].sum() / max(len(sd) - 1, 1))
    simple = np.outer(factor, factor) + np.diag(1 - factor**2)
    return ((1 - share) * correlation + share * simple) * np.outer(sd, sd)
