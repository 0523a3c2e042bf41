"""What a protocol is worth under the law of a horizon: at the best estimate, and over the pilot's range."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from obsval._errors import InputError
from obsval._estimation.day_fit import DayFit
from obsval._model import Action, Floats, Grid, Objective, Target, error_variances, split_covariance, whitener
from obsval._model.day_law import DayLaw
from obsval._model.latent import LinearTarget
from obsval._results.horizon import Band
from obsval._search.joint import Goal
from obsval._search.space import Space
from obsval._validation.candidates import Valuation

_ENDS = (0.035, 0.965)


def band(figures: Floats) -> Band:
    """From figures (..., N) under each version of a law."""
    best = figures[..., 0]
    low, high = np.quantile(figures[..., 1:], _ENDS, axis=-1)
    return Band(best, np.minimum(low, best), np.maximum(high, best))


class Accuracy(NamedTuple):
    """Of K estimates under N versions of a law; each array is (K, N)."""

    bias: Floats
    error_variance: Floats
    variance: Floats  # of the estimate, over units
    target_variance: Floats

    @classmethod
    def of(cls, means: Floats, variances: Floats, noise: Floats) -> "Accuracy":
        """From the moments (2K + 1, N) of the K errors, the K estimates and the target, and the noise (K, 1)."""
        count = len(noise)
        return cls(means[:count], variances[:count] + noise, variances[count:-1] + noise, variances[-1:])

    @property
    def squared_error(self) -> Floats:
        return self.bias**2 + self.error_variance

    @property
    def reliability(self) -> Floats:
        """The squared correlation of the estimate with the target."""
        covariance = (self.variance + self.target_variance - self.error_variance) / 2
        return np.clip(covariance**2 / np.maximum(self.variance * self.target_variance, 1e-300), 0, 1)


@dataclass(frozen=True, eq=False)
class HorizonTarget:
    """A target that is a weighted mean of g(X), with the law of g(X) over the horizon."""

    target: Target
    fit: DayFit
    grid: Grid
    is_of_values: bool  # a window gives the mean of g(X), and not just that of X
    is_plain: bool  # values are those of the plain estimate, and not of the best linear one

    @property
    def law(self) -> DayLaw:
        return self.fit.law

    @cached_property
    def weights(self) -> Floats:
        return self.target.loading

    @cached_property
    def mean(self) -> float:
        return float(self.weights @ self.law.mean)

    @cached_property
    def variance(self) -> float:
        return float(self.law.covariance_of(self.weights[None])[0, 0])

    def rows(self, actions: Sequence[Action]) -> Floats:
        if not self.is_of_values and any(one.is_window or one.error_variance for one in actions):
            raise InputError(
                f"A window's mean, or a reading with `noise=`, does not give {self.target.words} over a horizon. Use "
                "single readings as exact as the pilot's, or whole stretches with `reading='record'`."
            )
        return self.grid.rows(actions)

    def plain_weights(self, actions: Sequence[Action]) -> Floats | None:
        """Those (d,) of the plain estimate; None where no reading lies in the target's span."""
        widths = np.array([np.diff(self.grid.extent(one))[0] for one in actions])
        inside = self.target.scope.holds(np.array([self.grid.centre(one) for one in actions]))
        weights = inside * (widths if widths.min() > 0 else 1.0)
        return weights / weights.sum() if weights.any() else None

    def best_weights(self, actions: Sequence[Action]) -> tuple[Floats, float]:
        """Those (d,) of the best linear estimate, and its R²."""
        joint = self.law.covariance_of(np.vstack([self.rows(actions), self.weights]))
        whitening = whitener(joint[:-1, :-1] + np.diag(error_variances(actions)))
        scores = joint[-1, :-1] @ whitening
        return whitening @ scores, float(np.clip(scores @ scores / joint[-1, -1], 0, 1))

    def accuracy(
        self, starts: Sequence[Sequence[Action]], weights: Sequence[Floats], law: DayLaw
    ) -> Accuracy:
        """Of the estimate with these weights on each start's readings."""
        pairs = list(zip(starts, weights, strict=True))
        estimates = np.array([own @ self.rows(actions) for actions, own in pairs])
        noise = np.array([[own**2 @ error_variances(actions)] for actions, own in pairs])
        sums = np.vstack([estimates - self.weights, estimates, self.weights])
        means, variances = law.moments(sums.reshape(len(sums), law.days, law.slots))
        return Accuracy.of(means, variances, noise)

    def plain(self, starts: Sequence[Sequence[Action]], law: DayLaw) -> Accuracy | None:
        """Over the starts that give a plain estimate."""
        found = [(actions, own) for actions in starts if (own := self.plain_weights(actions)) is not None]
        return self.accuracy([one[0] for one in found], [one[1] for one in found], law) if found else None

    def values(self, starts: Sequence[Sequence[Action]]) -> Floats:
        """The R² (N,) over the starts. Each version of the law scores the estimate that the best one gives."""
        if not self.is_plain:
            weights = [self.best_weights(actions)[0] for actions in starts]
            return self.accuracy(starts, weights, self.law).reliability.mean(axis=0)
        plain = self.plain(starts, self.law)
        if plain is None:
            return np.zeros(len(self.law.variances))
        return np.maximum(1 - plain.squared_error / plain.target_variance, 0).mean(axis=0)

    def value(self, starts: Sequence[Sequence[Action]]) -> float:
        if self.is_plain:
            return float(self.values(starts)[0])
        return float(np.mean([self.best_weights(actions)[1] for actions in starts]))

    @cached_property
    def objective(self) -> Objective:
        """On all the times at once, which only a search needs."""
        correlation, sd = split_covariance(self.law.covariance())
        return Objective(correlation, LinearTarget(self.weights, self.law.mean, sd), sd)

    @cached_property
    def valuation(self) -> Valuation:
        only_target = Objective.best_linear(np.array([[self.variance]]))
        return _HorizonValuation(self.target.name, only_target, self.grid, is_fitted=True, owner=self)


@dataclass(frozen=True, eq=False, kw_only=True)
class _HorizonValuation(Valuation):
    """Its own `objective` holds just the target's variance, so that fixed protocols need no matrix of all times."""

    owner: HorizonTarget

    def value(self, *starts: Sequence[Action]) -> float:
        return self.owner.value(starts)

    def goal(self, space: Space) -> Goal:
        self.owner.rows([one for one in space.actions if one.is_window or one.error_variance][:1])
        return Valuation.goal(replace(self, objective=self.owner.objective), space)
