"""Make a Gaussian model pass a threshold at a heap of equal values as often as the pilot does."""

import numpy as np
from scipy.special import ndtr

from obsval._calibration.sample import Sample, effective_size, observed_mean
from obsval._model import Floats, Marginals, Thresholds, TimeAverage

_HEAP = 0.1  # the share of all readings that one value must hold
# In standard deviations, the smallest first.
_SHIFTS = np.array(sorted(np.linspace(-4, 4, 161), key=abs))


def alignment(target: TimeAverage, marginals: Marginals, sample: Sample) -> Floats:
    """How far to move each time's latent mean, shape (p,); 0 unless a level lies next to a heap.

    No transform makes a heap of zeros Gaussian: a level at the heap would seem to be passed half the time.
    """
    p = sample.values.shape[1]
    if not isinstance(target, Thresholds) or not any(
        _is_at_heap(step.level, sample) for step in target.steps
    ):
        return np.zeros(p)
    expected = np.full((len(_SHIFTS), p), target.base)
    for step in target.steps:
        expected += step.height * ndtr(_SHIFTS[:, None] - marginals.cut(step.level, step.inclusive))
    counts = effective_size(sample.weights) * observed_mean(~np.isnan(sample.values) * 1.0, sample.weights)
    # A quarter of a unit that follows the model keeps a share of 0 from asking for an endless shift.
    observed = (counts * observed_mean(target(sample.values), sample.weights) + expected[0] / 4) / (
        counts + 0.25
    )
    angles, goal = np.arcsin(np.sqrt(expected.clip(0, 1))), np.arcsin(np.sqrt(observed.clip(0, 1)))
    # On this scale a share's sampling variance is 1/(4n), whatever the share.
    misfit = np.mean(4 * counts * (angles[0] - goal) ** 2)
    best = (np.abs(angles - goal) + 0.01 * np.abs(_SHIFTS)[:, None]).argmin(axis=0)
    return max(0.0, 1 - 1 / max(float(misfit), 1e-300)) * _SHIFTS[best]


def _is_at_heap(level: float, sample: Sample) -> bool:
    values = sample.values[~np.isnan(sample.values)]
    beside = values[values <= level].max(initial=-np.inf), values[values >= level].min(initial=np.inf)
    return any(np.mean(values == value) > _HEAP for value in beside)
