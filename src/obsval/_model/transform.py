"""Power transforms that make skewed signals nearly Gaussian: the marginals of a Gaussian copula."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from obsval._model.arrays import Floats, Indices
from obsval._model.marginals import Affine


@dataclass(frozen=True)
class BoxCox:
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

    def inverse(self, transformed: Floats) -> Floats:
        # Simulation spends most of its time here, so the steps work in place and avoid a general power.
        steps = np.asarray(transformed / self.scale)
        result = np.maximum(steps, 0, out=np.empty_like(steps))
        steps -= result
        result *= self.power
        result += 1
        np.log(result, out=result)
        result /= self.power
        np.exp(result, out=result)
        result += steps
        result -= 1
        result *= self.scale
        result += self.anchor
        return result


@dataclass(frozen=True)
class Transform:
    """Each channel's Box–Cox transform, or None for one that is left as it is. `times` is the size of a channel."""

    channels: tuple[BoxCox | None, ...] = ()
    times: int = 1

    @property
    def is_identity(self) -> bool:
        return not any(self.channels)

    def __call__(self, values: Floats, at: Indices | None = None) -> Floats:
        """`at` gives the coordinate of each entry along the last axis. Without it, all are there in order."""
        return self._apply(BoxCox.__call__, values, at)

    def inverse(self, transformed: Floats, at: Indices | None = None) -> Floats:
        return self._apply(BoxCox.inverse, transformed, at)

    def _apply(
        self, function: Callable[[BoxCox, Floats], Floats], values: Floats, at: Indices | None
    ) -> Floats:
        if self.is_identity:
            return values
        first, *others = self.channels
        if first is not None and all(other == first for other in others):
            return function(first, values)
        result = values.copy()
        for channel, own in enumerate(self.channels):
            if own is not None:
                first_time = channel * self.times
                part = (
                    slice(first_time, first_time + self.times) if at is None else at // self.times == channel
                )
                result[..., part] = function(own, values[..., part])
        return result


@dataclass(frozen=True, eq=False)
class TransformedMarginals:
    """X_j = transform⁻¹(mean_j + sd_j Z_j). `sd` is that of X itself."""

    transform: Transform
    transformed: Affine
    sd: Floats

    def from_latent(self, latent: Floats, at: Indices) -> Floats:
        return self.transform.inverse(self.transformed.from_latent(latent, at), at)

    def cut(self, level: float, inclusive: bool) -> Floats:
        return self.transformed.cut(self.transform(np.full(len(self.sd), level)), inclusive)
