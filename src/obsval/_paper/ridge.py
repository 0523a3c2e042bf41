"""The author's ridge regression. obsval's own differs in its inner folds and in the scale of its penalty."""

import numpy as np

from obsval._paper.tolerances import Array
from obsval._paper.units import Binned

_PENALTIES = np.logspace(-6, 2, 25)
_INNER_FOLDS = 3
_INNER_SEED = 1009


def predict(training: Binned, new: Binned, bins: list[int], outer_fold: int) -> Array:
    """Estimates for the new units from these bins, with the penalty that is best on inner folds."""
    subjects, own = np.unique(training.subjects, return_inverse=True)
    order = np.random.default_rng(_INNER_SEED * outer_fold).permutation(len(subjects))
    folds = np.argsort(order)[own] % _INNER_FOLDS
    errors = np.zeros(len(_PENALTIES))
    for fold in range(_INNER_FOLDS):
        rest = training.take(folds != fold)
        part = training.take(folds == fold)
        errors += (paths(rest, part, bins, _PENALTIES) - part.targets) ** 2 @ part.weights
    return paths(training, new, bins, _PENALTIES[[errors.argmin()]])[0]


def paths(training: Binned, new: Binned, bins: list[int], penalties: Array) -> Array:
    """Shape (penalties, new units). The penalty is on the summed error, with weights of mean one."""
    weights = training.weights / training.weights.mean()
    readings = training.readings[:, bins]
    spread = np.sqrt(weights @ (readings - weights @ readings / len(weights)) ** 2 / len(weights))
    scale = np.where(np.ptp(readings, axis=0) > 0, spread, np.inf)
    slopes, left = training.regress(np.column_stack([readings / scale, training.targets]))
    moments = left.T * weights @ left
    spectrum, vectors = np.linalg.eigh(moments[:-1, :-1])
    coefficients = moments[:-1, -1] @ vectors / (spectrum + penalties[:, None]) @ vectors.T
    usual = new.design @ slopes
    return usual[:, -1] + coefficients @ (new.readings[:, bins] / scale - usual[:, :-1]).T
