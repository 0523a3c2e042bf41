"""The functions g whose average over time is a target. For these, protocols have exact values."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats
from obsval._model.expressions import Expression, evaluate, is_condition, is_delicate, parts, with_ties
from obsval._model.latent import LatentTarget, LinearTarget
from obsval._model.marginals import Affine, Marginals
from obsval._model.series import FINE_STEP, SeriesTarget
from obsval._model.steps import StepTarget

TIE = 1e-10  # of the signal's spread: above rounding error, and below any instrument's resolution
_ROUGH_STEP = 0.04  # between the nodes of a table that gives four digits


@dataclass(frozen=True)
class TimeAverage(ABC):
    name: str  # as the user writes it

    @abstractmethod
    def __call__(self, values: Floats) -> Floats:
        """g of each value; NaN stays NaN."""

    @property
    def words(self) -> str:
        """The average in a sentence, such as "the share of time above 180"."""
        return f"the average of {self.name}"

    @property
    def is_share(self) -> bool:
        """Whether the average lies between 0 and 1."""
        return False

    def firm(self, spread: float) -> Self:
        """For a signal computed from readings, where rounding must not decide the side of one that equals a level."""
        return self

    def within(self, values: Floats) -> Self:
        """For a model of these values, which may stray to where g is not defined."""
        return self

    @abstractmethod
    def latent(self, weights: Floats, marginals: Marginals) -> LatentTarget:
        """The same target as a function of Z."""

    def _tabulated(
        self, weights: Floats, marginals: Marginals, step: float, may_jump: bool = False
    ) -> LatentTarget:
        alike = isinstance(marginals, Affine) and not (np.ptp(marginals.mean) or np.ptp(marginals.sd))
        return SeriesTarget.tabulate(
            weights,
            lambda z, at: self(marginals.from_latent(z, at)),
            alike=alike,
            step=step,
            may_jump=may_jump,
        )


@dataclass(frozen=True)
class Mean(TimeAverage):
    name: str = "mean"

    def __call__(self, values: Floats) -> Floats:
        return values

    @property
    def words(self) -> str:
        return "the mean"

    def latent(self, weights: Floats, marginals: Marginals) -> LatentTarget:
        if isinstance(marginals, Affine):
            return LinearTarget(weights, marginals.mean, marginals.sd)
        return self._tabulated(weights, marginals, step=0.05)


@dataclass(frozen=True)
class State(Mean):
    """The share of time in any of some states. Its signal is their indicator, so g is the identity."""

    states: tuple[str, ...] = ()

    @property
    def words(self) -> str:
        return f"the share of time in {' or '.join(self.states)}"

    @property
    def is_share(self) -> bool:
        return True


@dataclass(frozen=True)
class Step:
    """height · 1{x > level}, or 1{x ≥ level} if inclusive."""

    level: float
    inclusive: bool
    height: float


@dataclass(frozen=True)
class Thresholds(TimeAverage):
    """The share of time above, below, between or outside levels: g = base + its steps."""

    base: float
    steps: tuple[Step, ...]
    where: str  # such as "above 180"

    @property
    def words(self) -> str:
        return f"the share of time {self.where}"

    def __call__(self, values: Floats) -> Floats:
        result = np.where(np.isnan(values), np.nan, self.base)
        for step in self.steps:
            result += step.height * (values >= step.level if step.inclusive else values > step.level)
        return result

    @property
    def is_share(self) -> bool:
        return True

    def firm(self, spread: float) -> Self:
        steps = (
            replace(step, level=step.level + (-TIE if step.inclusive else TIE) * spread)
            for step in self.steps
        )
        return replace(self, steps=tuple(steps))

    def latent(self, weights: Floats, marginals: Marginals) -> LatentTarget:
        cuts = np.column_stack([marginals.cut(step.level, step.inclusive) for step in self.steps])
        heights = np.broadcast_to([step.height for step in self.steps], cuts.shape)
        return StepTarget(weights, self.base, cuts, heights)


@dataclass(frozen=True)
class Logistic(TimeAverage):
    """g(x) = 1/(1 + exp(−slope (x − centre)))."""

    slope: float
    centre: float

    def __call__(self, values: Floats) -> Floats:
        from scipy.special import expit  # slow to load, and other targets do not need it

        return expit(self.slope * (values - self.centre))

    @property
    def is_share(self) -> bool:
        return True

    def latent(self, weights: Floats, marginals: Marginals) -> LatentTarget:
        steepness = max(abs(self.slope) * float(marginals.sd.max()), 2.0)
        step = max(0.1 / steepness, FINE_STEP)
        return self._tabulated(weights, marginals, step)


@dataclass(frozen=True)
class Pointwise(TimeAverage):
    """A formula's expression of one signal. Where it is delicate, a model's values are kept near those `seen`."""

    expression: Expression
    seen: tuple[float, ...] | None = None  # a pilot's lowest and highest

    def __call__(self, values: Floats) -> Floats:
        if self.seen is None or not is_delicate(self.expression):
            return self._exact(values)
        return in_range(self._exact, np.ravel(values), *self.seen).reshape(np.shape(values))

    def _exact(self, values: Floats) -> Floats:
        return np.asarray(evaluate(self.expression, lambda signal: values))

    def firm(self, spread: float) -> Self:
        return replace(self, expression=with_ties(self.expression, TIE * spread))

    def latent(self, weights: Floats, marginals: Marginals) -> LatentTarget:
        step = FINE_STEP if self.seen is None else _ROUGH_STEP
        return self._tabulated(weights, marginals, step, any(map(is_condition, parts(self.expression))))


def in_range(
    function: Callable[[Floats], Floats], values: Floats, low: Floats | float, high: Floats | float
) -> Floats:
    """A function of each row of a model's values, which stray to where a logarithm or a ratio is not defined.

    They may pass the range that was seen by its width, but fall no further than halfway to 0. Where the function
    is still not defined, they are kept within the range.
    """
    width = high - low
    floor = np.where(np.greater_equal(low, 0), np.divide(low, 2), low - width)
    results = np.array(function(np.clip(values, floor, high + width)))
    if (is_undefined := ~np.isfinite(results)).any():
        results[is_undefined] = function(np.clip(values[is_undefined], low, high))
    return results


@dataclass(frozen=True)
class Function(TimeAverage):
    """Any square-integrable g, written for arrays or for single numbers."""

    function: Callable[[Any], Any]
    is_rough: bool = False  # values need only four digits, as on a pilot, and come far faster

    def __call__(self, values: Floats) -> Floats:
        result = np.full(np.shape(values), np.nan)
        seen = ~np.isnan(values)
        with np.errstate(all="ignore"):
            try:
                result[seen] = self._on_vector(values[seen])
            except (TypeError, ValueError, ArithmeticError) as error:
                raise InputError(
                    f"The target function failed: {error}. A function of one argument must turn any number into one "
                    "number. For a figure of a unit's whole record, give a function of two: its times and its values."
                ) from error
        return result

    def within(self, values: Floats) -> Self:
        clipped = partial(self._clipped, float(np.nanmin(values)), float(np.nanmax(values)))
        return replace(self, function=clipped, is_rough=True)

    def _clipped(self, low: float, high: float, values: Floats) -> Floats:
        return self(np.clip(values, low, high))

    def _on_vector(self, values: Floats) -> Floats:
        try:
            result = np.asarray(self.function(values.copy()), dtype=float)
        except (TypeError, ValueError):
            result = None
        if result is not None and result.ndim == 0 and len(values) > 1:
            raise ValueError("it sums up many values in one")
        if result is None or result.shape != values.shape:
            return np.array([self.function(value) for value in values.tolist()], dtype=float)
        if len(values) > 1 and not self._is_pointwise(values, result):
            raise ValueError(
                "its result for one value depends on the other values, as that of x - x.mean() does"
            )
        return result

    def _is_pointwise(self, values: Floats, result: Floats) -> bool:
        """Whether the extremes alone, and every other value in reverse, give what they gave among all."""
        size = np.abs(result[np.isfinite(result)]).max(initial=0)
        for part in ([values.argmin()], [values.argmax()], slice(None, None, -2)):
            try:
                alone = np.asarray(self.function(values[part].copy()), dtype=float).ravel()
            except (TypeError, ValueError, IndexError):
                return False
            if alone.shape != result[part].shape or not np.allclose(
                alone, result[part], 1e-6, 1e-9 * size, equal_nan=True
            ):
                return False
        return True

    def latent(self, weights: Floats, marginals: Marginals) -> LatentTarget:
        return self._tabulated(weights, marginals, _ROUGH_STEP if self.is_rough else FINE_STEP, may_jump=True)
