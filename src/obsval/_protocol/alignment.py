"""Make a Gaussian model pass a threshold at a heap of equal values as often as the pilot does."""

import numpy as np
import scipy

from obsval._estimation.units import Units, effective_size, observed_mean
from obsval._model import Floats, Marginals, Target, Thresholds

_HEAP = 0.1  # the share of all readings that one value must hold
# In standard deviations, the smallest first.
_SHIFTS = np.array(sorted(np.linspace(-4, 4, 161), key=abs))


def alignment(target: Target, marginals: Marginals, values: Floats, units: Units) -> Floats | float:
    """How far to move each coordinate's latent mean; 0 unless a threshold lies next to a heap.

    No transform makes a heap of zeros Gaussian: a level at the heap would seem to be passed half the time.
    """
    g = target.g
    own = target.own_coordinates
    if not isinstance(g, Thresholds) or not any(_is_at_heap(step.level, values[:, own]) for step in g.steps):
        return 0.0
    expected = np.full((len(_SHIFTS), len(own)), g.base)
    for step in g.steps:
        expected += step.height * scipy.special.ndtr(
            _SHIFTS[:, None] - marginals.cut(step.level, step.inclusive)
        )
    counts = effective_size(units.weights) * observed_mean(~np.isnan(values) * 1.0, units.weights)
    # A quarter of a unit that follows the model keeps a share of 0 from asking for an endless shift.
    observed = (counts * observed_mean(g(values), units.weights) + expected[0] / 4) / (counts + 0.25)
    # On this scale a share's sampling variance is 1/(4n), whatever the share.
    gaps = np.arcsin(np.sqrt(expected.clip(0, 1))) - np.arcsin(np.sqrt(observed.clip(0, 1)))
    misfit = np.mean((4 * counts * gaps[0] ** 2)[own])
    best = (np.abs(gaps) + 0.01 * np.abs(_SHIFTS)[:, None]).argmin(axis=0)
    return max(0.0, 1 - 1 / max(float(misfit), 1e-300)) * _SHIFTS[best] * own


def _is_at_heap(level: float, values: Floats) -> bool:
    values = values[~np.isnan(values)]
    below = values[values <= level].max(initial=-np.inf)
    above = values[values >= level].min(initial=np.inf)
    return any(np.mean(values == value) > _HEAP for value in (below, above))
