"""Fit the power transform that makes each skewed signal nearly Gaussian."""

import numpy as np

from obsval._estimation.units import observed_mean
from obsval._model import BoxCox, Floats, Grid, Transform

_POWERS = np.arange(0.1, 1.0, 0.1)
_MOST_VALUES = 20_000


def fit_transform(values: Floats, grid: Grid) -> Transform:
    """From values (m, width). Places hold one signal, and so share one transform."""
    places = len(grid.channels.places)
    shared = [fit_box_cox(values[:, : places * grid.size])] * places if places else []
    firsts = range(places * grid.size, grid.width, grid.size)
    own = [fit_box_cox(values[:, first : first + grid.size]) for first in firsts]
    return Transform((*shared, *own), grid.size)


def fit_box_cox(readings: Floats) -> BoxCox | None:
    """The power that best removes the skew about each time's mean; None if chance explains the skew."""
    values = readings[:, :: 1 + readings.size // _MOST_VALUES]
    skew, error = _skew(values)
    if abs(skew) <= max(0.25, 2 * error):
        return None
    anchor = float(np.nanmin(readings) if skew > 0 else np.nanmax(readings))
    # The bend starts a little outside the data, or their extreme value would become an outlier.
    scale = 0.1 * (float(np.nanmean(readings)) - anchor)
    return min(
        (BoxCox(anchor, scale, float(power)) for power in _POWERS), key=lambda one: abs(_skew(one(values))[0])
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
