"""Predictors of a figure that has no formula: its mean over simulated curves that agree with the readings."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from obsval._calibration.predictor import ROUNDING, Member, patterns
from obsval._calibration.warp import Warp
from obsval._model import Event, Floats, Mask, Simulated, Target, Thresholds, root_of, summaries
from obsval._resampling.parallel import generator

if TYPE_CHECKING:
    from obsval._calibration.fit import Calibration
    from obsval._calibration.signal import Signal

_CURVE_STREAM = 8
_CURVES = 32  # each is used with both signs
_ENTRIES_AT_ONCE = 1 << 21
_EXAMPLES = 1500
_GAUSSIAN = 1e6  # degrees of freedom


@dataclass(frozen=True, eq=False)
class Curves:
    """A model whose hidden values are the signal, with draws (n, p + d) of its residuals and their readings.

    Units differ in how much they swing. Their scale follows Student's t with this `freedom`, and the readings update it.
    """

    model: Member
    draws: Floats
    freedom: float

    def predict(self, target: Target, readings: Floats, design: Floats) -> Floats:
        estimates, size = np.empty(len(readings)), len(self.model.variances)
        at_once = max(1, _ENTRIES_AT_ONCE // self.draws.size)
        if isinstance(target, Event) and isinstance(target.condition, Thresholds):
            target = replace(target, condition=target.condition.firm(self.model.spread))
        for alike, taken in patterns(readings):
            means, white, scores = self.model.conditioned(target.g, readings[alike], design[alike], taken)
            unknown = self.draws[:, :size] - self.draws[:, size:][:, taken] @ white @ (
                white.T @ self.model.cross[taken]
            )
            unknown = np.vstack([unknown, -unknown])
            scales = np.sqrt(
                (self.freedom - 2 + (scores**2).sum(axis=1)) / (self.freedom - 2 + scores.shape[1])
            )
            for first in range(0, len(alike), at_once):
                some = slice(first, first + at_once)
                paths = means[some, None] + scales[some, None, None] * unknown
                paths = self.model.scale.inverse(paths) if isinstance(self.model.scale, Warp) else paths
                estimates[alike[some]] = target.of_paths(paths).mean(axis=1)
        return estimates

    def explained(self, taken: Mask) -> float:
        return self.model.explained(taken)


def curves(model: Member, signal: "Signal", rows: Floats, calibration: "Calibration") -> Curves:
    settings = calibration.settings
    random = generator(settings.seed, _CURVE_STREAM)
    # An event needs more of them, since each says only yes or no.
    normal = random.standard_normal(
        (_CURVES * (2 if settings.target.is_share else 1), len(signal.covariance))
    )
    residuals = normal @ root_of(signal.covariance).T
    noise = np.diag(model.reading_covariance - rows @ signal.covariance @ rows.T)
    noise = np.where(noise > ROUNDING * np.diag(model.reading_covariance), noise, 0.0)
    recorded = residuals + np.sqrt(signal.noise) * random.standard_normal(residuals.shape)
    read = residuals @ rows.T + np.sqrt(noise) * random.standard_normal((len(rows), len(normal))).T
    return Curves(model, np.hstack([recorded, read]), _freedom(signal))


def _freedom(signal: "Signal") -> float:
    """From how far a unit's swing in one half of some spread-out times tells its swing in the other half."""
    size = len(signal.covariance)
    times = np.unique(np.linspace(0, size - 1, 12).round().astype(int))
    if len(times) < 4 or len(signal.residuals) > 3000:
        return _GAUSSIAN
    covariance = signal.covariance[np.ix_(times, times)] + signal.noise * np.eye(len(times))
    squares = np.linalg.solve(root_of(covariance), signal.residuals[:, times].T) ** 2
    first, second = (part.mean(axis=0) for part in (squares[::2], squares[1::2]))
    # Under a scale s² of inverse gamma law, Var s² = 2/(freedom − 4).
    shared = float(np.mean(first * second) / max(first.mean() * second.mean(), 1e-300)) - 1
    return 4 + 2 / max(shared, 2 / _GAUSSIAN)


@dataclass(frozen=True, eq=False)
class Examples:
    """Simulated readings and their target, shape (n, d + 1). They stand in for a function's code."""

    model: Member
    table: Floats

    def predict(self, target: Target, readings: Floats, design: Floats) -> Floats:
        estimates, truth = np.empty(len(readings)), self.table[:, -1]
        for alike, taken in patterns(readings):
            known = self.table[:, :-1][:, taken]
            own, new = (summaries(one) for one in (known, readings[np.ix_(alike, taken)]))
            centre, scale = own.mean(axis=0), own.std(axis=0) + 1e-300
            own, new = (_with_products((one - centre) / scale, known.shape[1]) for one in (own, new))
            gram = own.T @ own + 1e-4 * len(own) * np.diag(np.arange(own.shape[1]) > 0)
            estimates[alike] = new @ np.linalg.solve(gram, truth @ own)
        return estimates

    def explained(self, taken: Mask) -> float:
        return self.model.explained(taken)


def _with_products(features: Floats, count: int) -> Floats:
    """With an intercept, and with the products of a few readings, which are held in so as not to run away."""
    first, second = np.triu_indices(count if count <= 8 else 0)
    bounded = features.clip(-4, 4)
    return np.column_stack([np.ones(len(features)), features, bounded[:, first] * bounded[:, second]])


def examples(model: Member, simulated: Simulated, rows: Floats, noise: Floats) -> Examples:
    draws = simulated.searching
    return Examples(model, np.column_stack([simulated.readings(draws, rows, noise), draws.truth])[:_EXAMPLES])
