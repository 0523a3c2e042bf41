"""A power transform that makes a skewed signal nearly Gaussian: the marginals of a Gaussian copula."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from obsval._calibration.sample import observed_mean
from obsval._model import Affine, Floats, Indices, TimeAverage

_POWERS = np.arange(0.1, 1.0, 0.1)
_MOST_VALUES = 20_000


@dataclass(frozen=True)
class Warp:
    """The Box–Cox transform of u = 1 + (x − anchor)/scale, straight below u = 1.

    The anchor is the end of the data away from their long tail; a negative scale mirrors a left skew.
    """

    anchor: float
    scale: float
    power: float

    def __call__(self, values: Floats) -> Floats:
        steps = (values - self.anchor) / self.scale
        bent = ((1 + np.maximum(steps, 0)) ** self.power - 1) / self.power
        return self.scale * (bent + np.minimum(steps, 0))

    def inverse(self, warped: Floats) -> Floats:
        steps = warped / self.scale
        unbent = (1 + self.power * np.maximum(steps, 0)) ** (1 / self.power) - 1
        return self.anchor + self.scale * (unbent + np.minimum(steps, 0))


# The signal as it was read, made nearly Gaussian, or turned into the target's own g(X).
Scale = Literal["raw", "target"] | Warp


def on_scale(scale: Scale, target: TimeAverage, values: Floats) -> Floats:
    return scale(values) if isinstance(scale, Warp) else target(values) if scale == "target" else values


def fit_warp(readings: Floats) -> Warp | None:
    """The power that best removes the skew about each time's mean; None if chance explains the skew."""
    values = readings[:, :: 1 + readings.size // _MOST_VALUES]
    skew, error = _skew(values)
    if abs(skew) <= max(0.25, 2 * error):
        return None
    anchor = float(np.nanmin(readings) if skew > 0 else np.nanmax(readings))
    # The bend starts a little outside the data, or their extreme value would become an outlier.
    scale = 0.1 * (float(np.nanmean(readings)) - anchor)
    return min(
        (Warp(anchor, scale, float(power)) for power in _POWERS), key=lambda w: abs(_skew(w(values))[0])
    )


def _skew(values: Floats) -> tuple[float, float]:
    """The pooled skewness, and the standard error that it would have for a symmetric signal."""
    centred = np.nan_to_num(values - observed_mean(values, np.ones(len(values))))
    count = np.count_nonzero(~np.isnan(values))
    variance = np.sum(centred**2) / max(int(count), 1)
    if not variance > 0:
        return 0.0, 0.0
    standard = centred / np.sqrt(variance)
    products = standard.T @ standard / len(values)
    chance = np.sqrt(6 * np.mean(products * products * products).clip(0) / len(values))
    return float(np.sum(standard * standard * standard) / count), float(chance)


@dataclass(frozen=True, eq=False)
class WarpedMarginals:
    """X_j = warp⁻¹(mean_j + sd_j Z_j)."""

    warp: Warp
    warped: Affine
    sd: Floats

    def from_latent(self, latent: Floats, at: Indices) -> Floats:
        return self.warp.inverse(self.warped.from_latent(latent, at))

    def cut(self, level: float, inclusive: bool) -> Floats:
        return self.warped.cut(float(self.warp(np.array(level))), inclusive)
