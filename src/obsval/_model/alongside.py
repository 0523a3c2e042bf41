"""A target of one signal, beside the signals that are known alongside it."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from obsval._model.arrays import Floats, Mask
from obsval._model.simulation import in_cache
from obsval._model.targets import Target

_PROBED_UNITS = 6
FEW_UNITS = 64
_LONG_UNITS = range(100, 400)  # times. Fewer save nothing, and more take too long to weigh one by one.


@dataclass(frozen=True)
class InEveryFold:
    """A target as the key of a cache. Each fold has its own copy of a formula, which differs only if it is delicate."""

    key: Hashable
    target: Target = field(compare=False)

    @classmethod
    def of(cls, target: Target) -> "InEveryFold":
        is_copy = target.kept_ranges is not None and not target.is_delicate
        return cls((target.name, target.scope) if is_copy else target, target)


def _used(target: Target) -> Mask:
    """Whether the target is of each channel."""
    return target.own_coordinates[:: target.scope.grid.size]


def own_channel(target: Target) -> int | None:
    """The one readable signal that the target is of. None with several, with places, or with nothing alongside."""
    channels = target.scope.grid.channels
    own = np.flatnonzero(_used(target)[: len(channels.readable)])
    return int(own[0]) if len(own) == 1 and channels.alongside and not channels.places else None


def used_alongside(target: Target) -> Mask:
    """Whether each signal alongside is part of the target, as the flow is of a load."""
    channels = target.scope.grid.channels
    return _used(target)[len(channels.readable) :][: len(channels.alongside)]


def counted(target: Target, values: Floats) -> Floats:
    """Whole records (m, width), without what the target takes from alongside at the times that its own signal lacks.

    The true load of a year with gaps is that of its recorded days. An estimate that knew the flow on the other days
    would answer another question, and be blamed for the difference.
    """
    channel = own_channel(target)
    if channel is None or not target.uses_alongside:
        return values
    by_channel = values.reshape(len(values), -1, target.scope.grid.size).copy()
    for other in len(target.scope.grid.channels.readable) + np.flatnonzero(used_alongside(target)):
        by_channel[:, other][np.isnan(by_channel[:, channel])] = np.nan
    return by_channel.reshape(values.shape)


def bridged(curves: Floats) -> Floats:
    """Curves (m, p) with a line across each gap. One with no value at all takes the mean of the others."""
    filled = curves.copy()
    steps = np.arange(curves.shape[1])
    for curve in filled:
        seen = ~np.isnan(curve)
        curve[:] = np.interp(steps, steps[seen], curve[seen]) if seen.any() else np.nanmean(curves)
    return filled


def figures_beside(target: Target, channel: int, curves: Floats, alongside: Floats) -> Floats:
    """Θ (m, n) of n curves (m, n, p) of the signal in each unit, beside the unit's own values alongside (m, ·)."""
    grid = target.scope.grid
    # What the target does not use must not pass for a gap in it.
    used = np.where(np.repeat(used_alongside(target), grid.size), alongside, 0.0)
    figures = np.empty(curves.shape[:2])
    for some in in_cache(len(curves), curves.shape[1] * grid.width):
        paths = np.zeros((*curves[some].shape[:2], grid.width))
        paths[..., channel * grid.size : (channel + 1) * grid.size] = curves[some]
        paths[..., grid.readable_width :] = used[some, None]
        figures[some] = target.of_paths(paths)
    return figures


def affine_figures(target: Target, channel: int, curves: Floats, alongside: Floats) -> Floats:
    """`figures_beside` for a target that `is_affine`. Long units are each reduced once to their weights."""
    # A delicate target is held within the pilot's range, which the probes leave.
    if curves.shape[2] not in _LONG_UNITS or target.is_delicate or target.form is not None:
        return figures_beside(target, channel, curves, alongside)
    forms = np.array(
        [_affine_form(InEveryFold.of(target), channel, own.tobytes()) for own in alongside.astype(float)]
    )
    return forms[:, :1] + (curves @ forms[:, 1:, None])[..., 0]


@lru_cache(maxsize=2 * FEW_UNITS)
def _affine_form(same: InEveryFold, channel: int, alongside: bytes) -> Floats:
    """The target of one unit where its signal is 0, then the weight of each time; shape (1 + p,)."""
    target = same.target
    size = target.scope.grid.size
    figures = figures_beside(
        target, channel, np.eye(size + 1, size, -1)[None], np.frombuffer(alongside)[None]
    )[0]
    return np.append(figures[0], figures[1:] - figures[0])


def is_affine(target: Target, channel: int, curves: Floats, alongside: Floats) -> bool:
    """Whether the target is linear in its signal once the rest is known, so that E Θ is Θ of the expected curve.

    It is tried on mixtures of units' curves (m, p), which reach from the lowest value of all to the highest.
    """
    if target.form is not None:
        return target.is_linear
    first = curves[:_PROBED_UNITS]
    ends = [np.roll(first, 1, axis=0)[:, ::-1], 0 * first + curves.min(), 0 * first + curves.max()]
    probes = np.stack([first, *ends, *(0.3 * first + 0.7 * end for end in ends)], axis=1)
    own, others, mixed = np.split(
        figures_beside(target, channel, probes, alongside[:_PROBED_UNITS]), [1, 4], axis=1
    )
    return bool(np.abs(0.3 * own + 0.7 * others - mixed).max() <= 1e-9 * np.abs(others).max())
