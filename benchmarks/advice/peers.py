"""General-purpose ways to choose readings and to estimate from them."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV, orthogonal_mp

UNITS, READINGS = 60, 4


def draw_pilot(
    name: str, subjects: np.ndarray, number: int, units: int = UNITS
) -> tuple[np.ndarray, np.ndarray]:
    """One random pilot of whole subjects, and all other subjects' units."""
    codes = np.unique(subjects, return_inverse=True)[1]
    order = np.random.default_rng([number, *name.encode()]).permutation(codes.max() + 1)
    pilot = np.argsort(order[codes], kind="stable")[:units]
    return pilot, np.flatnonzero(~np.isin(codes, codes[pilot]))


def even_times(size: int) -> np.ndarray:
    return (2 * np.arange(READINGS) + 1) * size // (2 * READINGS)


def simple_selections(
    standard: np.ndarray, centred: np.ndarray, targets: np.ndarray
) -> dict[str, np.ndarray]:
    chosen = np.flatnonzero(orthogonal_mp(standard, targets - targets.mean(), n_nonzero_coefs=READINGS))
    return {"even": even_times(standard.shape[1]), "OMP": chosen}


def peers(
    values: np.ndarray,
    targets: np.ndarray,
    pilot: np.ndarray,
    new: np.ndarray,
    is_share: bool,
    select: Callable[..., dict[str, np.ndarray]] = simple_selections,
) -> dict[str, np.ndarray]:
    """The estimates for the new units, by each selection with ridge regression and with extra trees."""
    centred = values - values[pilot].mean(axis=0)
    standard = centred / np.where(np.ptp(values[pilot], axis=0) > 0, values[pilot].std(axis=0), 1)
    with warnings.catch_warnings(action="ignore"):
        chosen = select(standard[pilot], centred[pilot], targets[pilot])
    estimates = {}
    for selector, times in chosen.items():
        learners = {
            "ridge": RidgeCV(np.logspace(-3, 3, 13)),
            "trees": ExtraTreesRegressor(100, random_state=0),
        }
        for learner, regression in learners.items():
            guess = regression.fit(standard[pilot][:, times], targets[pilot]).predict(standard[new][:, times])
            estimates[f"{selector} + {learner}"] = guess.clip(0, 1) if is_share else guess
    return estimates
