"""A signal's law given those alongside, as a saved file holds it: a few dozen numbers."""

from typing import Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt

from obsval._model import Process
from obsval._model.dependent import SPREAD_FEATURES, DependentProcess, Driver, PowerScale, decays, features
from obsval._model.gauge import Gauge, season_of
from obsval._protocol.dependent import DependentComponent
from obsval._protocol.saved.fields import Array, SavedGrid, Shapes, Strict


class _DependentProcess(Strict):
    channel: NonNegativeInt
    size: int
    is_cyclic: bool
    scale: PowerScale
    drivers: tuple[Driver, ...]
    slopes: Array
    on_covariates: Array
    spread: Array
    least_spread: float = Field(gt=0)
    variances: Array
    roughness: float = Field(ge=0)


class SavedDependent(Strict):
    kind: Literal["dependent"]
    process: _DependentProcess
    is_affine: bool
    seed: NonNegativeInt

    def build(self, processes: list[Process]) -> DependentComponent:
        fields: dict[str, Any] = dict(self.process)
        return DependentComponent(DependentProcess(**fields), self.is_affine, self.seed)

    def shapes(self, grid: SavedGrid, q: int) -> Shapes:
        process = self.process
        size = grid.times.size
        count = len(grid.channels.alongside)
        scales = [process.scale, *(driver.scale for driver in process.drivers)]
        is_sound = (
            (process.size, len(process.drivers)) == (size, count)
            and count > 0
            and process.channel < len(grid.channels.signals)
            and all(map(_is_sound, scales))
            and all(driver.sd > 0 for driver in process.drivers)
            and process.variances.min(initial=0) >= 0
            and process.variances.any()
        )
        if not is_sound:
            raise ValueError("its model of the signals alongside does not suit them")
        yield process.slopes, (len(features(process.drivers, np.ones((1, count, size)), process.is_cyclic)),)
        yield process.on_covariates, (q,)
        yield process.spread, (SPREAD_FEATURES,)
        yield process.variances, (len(decays(size)),)


def gauge_shapes(gauges: tuple[Gauge, ...], grid: SavedGrid) -> Shapes:
    for one in gauges:
        is_positive = min(one.driver.sd, one.least_spread) > 0 and min(one.variances, default=0) >= 0
        if not (is_positive and _is_sound(one.driver.scale) and len(gauges) == len(grid.channels.alongside)):
            raise ValueError("its model of the signals alongside does not suit them")
        yield one.slopes, (len(season_of(grid.build())),)
        yield one.spread, (SPREAD_FEATURES,)
        yield one.variances, (len(decays(grid.times.size)),)
        yield one.mixing, (len(gauges),)


def _is_sound(scale: PowerScale) -> bool:
    return scale.power == 1 or (scale.power in (0, 0.5) and scale.shift > 0)
