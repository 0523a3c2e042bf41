"""How long a unit's departures last: what a short pilot's variogram says of it, and what it leaves open.

The daily mean is a sum of independent components: the unit's level, a new departure each day, a departure that fades
within the pilot, a drift that outlasts it, and the unit's own weekly pattern. Their variances are positive and add up
to the variance over units. Each choice of time scales is a linear model of the variogram, and the posterior over all
of them gives the best estimate and the range.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import log_ndtr, ndtri_exp

from obsval._estimation.variogram import Cells, Variogram, pair_shares
from obsval._model import Floats, Indices, Mask
from obsval._model.day_law import WEEK

LEVEL, DAILY, _WEEKDAY, _WAVE = range(4)  # the first components
_FADING = 5  # time scales, from under a day to the pilot's length
_DRIFTING = np.array([2.0, 4.0, 8.0, 20.0])  # time scales, in pilots' lengths
# Before the data speak: the chances of independent days, and of departures that only fade. The rest have a drift.
_INDEPENDENT = 0.3
_ONLY_FADING = 0.2
_ONLY_DRIFT = 0.4  # of those with a drift
# The scales of the half-normal priors. That of a drift is a share of the variance over units.
_DRIFT_SHARE = 0.4
# A unit's own weekly pattern is the scale of its weekend, and a further component with its scale. Each has a chance.
_WEEKLY = {(1.0, _WEEKDAY, 0.0): 1 / 3, (1.0, _WEEKDAY, 0.3): 1 / 3, (0.0, _WAVE, 0.7): 1 / 3}
# A pilot of one week cannot see a pattern come round. It would too readily take a drift for one, and promise
# too much. So there a wave can widen the range, but is no part of the best estimate.
_ONE_WEEK = WEEK + 1
_WEEKLY_UNSEEN = {(0.8, _WEEKDAY, 0.0): 0.48, (0.8, _WEEKDAY, 0.12): 0.48, (0.0, _WAVE, 0.5): 0.04}
_WITH_DRIFT = 0.4  # no pilot excludes a drift, so at least this share of the draws has one
_ABSENT = 1e-6
_MISFIT = 0.02  # no real variogram has just one of these shapes
_PROPOSALS = 48  # for each model


@dataclass(frozen=True, eq=False)
class Persistence:
    """The components' variances (N, B + 1), as multiples of the variance within a unit; the last is the weekend's.

    The first row is the best estimate. The others are draws.
    """

    correlations: Floats  # (B, H)
    is_lasting: Mask  # (B,)
    variances: Floats
    dispersion: float  # the variogram's sampling variance, over that for Gaussian units
    has_weeks: bool

    @classmethod
    def fit(
        cls, variogram: Variogram, horizon: int, weekly_chance: float, draws: int, random: np.random.Generator
    ) -> "Persistence":
        """`weekly_chance` is the prior chance that units have weekly patterns of their own."""
        cells = variogram.cells
        correlations, is_lasting = _components(cells.days, horizon)
        expected = cells.expected(correlations)
        within = pair_shares(cells) @ variogram.values
        values = variogram.values / within
        # A short pilot has fewer lags than there are components, which nnls cannot take in SciPy 1.13.
        trust = np.sqrt(cells.counts)
        rough = lsq_linear(trust[:, None] * expected, trust * values, (0, np.inf), method="bvls").x
        # The shape is fitted apart from the size, whose sampling error is far from normal in a skewed signal.
        to_shape = np.eye(len(values)) - np.outer(expected @ rough, pair_shares(cells))
        gaussian = to_shape @ cells.sampling_covariance(rough[:-1] @ correlations) @ to_shape.T
        observed = np.sum((variogram.influence @ to_shape.T / within) ** 2, axis=0)
        ratios = observed / np.maximum(np.diag(gaussian), 1e-12)
        dispersion = max(float(pair_shares(cells) @ ratios), 1.0)
        widening = np.sqrt(np.append(np.full(len(values) - 1, dispersion), max(ratios[-1], 1.0)))
        misfit = np.diag((_MISFIT * np.maximum(expected @ rough, 0.05)) ** 2)
        errors = gaussian * np.outer(widening, widening) + misfit
        models = _Models.of(is_lasting, values[-1], weekly_chance, cells.days)
        proposals, log_weights = _posterior(expected, values, errors, models, random)
        is_doubted = np.repeat(models.columns[:, 3] == _WAVE, _PROPOSALS) & (cells.days <= _ONE_WEEK)
        run_errors = proposals[:, :-1] @ _run_errors(correlations, cells.days)
        best = _central(proposals, _weights(np.where(is_doubted, -np.inf, log_weights)), run_errors)
        drifting = _weights(np.where(np.repeat(models.drifts, _PROPOSALS), log_weights, -np.inf))
        drawn = _resampled((1 - _WITH_DRIFT) * _weights(log_weights) + _WITH_DRIFT * drifting, draws, random)
        return cls(
            correlations, is_lasting, np.vstack([best, proposals[drawn]]), dispersion, weekly_chance > 0
        )

    @property
    def lag_covariances(self) -> Floats:
        """At the best estimate, without the weekend's part."""
        return self.variances[0, :-1] @ self.correlations

    def prospect(self, figures: Floats, days: int) -> Callable[[int, float], float]:
        """The variance of these figures (N − 1,), one for each draw, that a new pilot of so many days would leave.

        It is a function of that pilot's units, and of how many times as many those are as now. The figures are
        regressed on the variogram that each draw would show; what no variogram explains falls with the units alone.
        """
        cells = Cells.complete(days, 1, self.has_weeks)
        shares = pair_shares(cells)
        shown = self.variances @ cells.expected(self.correlations).T
        sampling = cells.sampling_covariance(self.lag_covariances / (shown[0] @ shares))
        shown /= (shown @ shares)[:, None]
        to_shape = (np.eye(len(shares)) - np.outer(shown[0], shares)) / shown[0][:, None]
        errors = self.dispersion * to_shape @ sampling @ to_shape.T
        misfit = _MISFIT**2 * np.eye(len(shares))
        joint = np.cov(np.column_stack([np.log(np.maximum(shown[1:], 1e-9)), figures]).T)
        cross = joint[:-1, -1]
        amounts = np.column_stack([np.ones(len(figures)), self.variances[1:]])
        squares = np.exp(figures - figures.mean())
        apart = float(
            np.var(squares - amounts @ np.linalg.lstsq(amounts, squares)[0]) / np.mean(squares) ** 2
        )

        def left_by(units: int, factor: float) -> float:
            left = float(
                joint[-1, -1] - cross @ np.linalg.solve(joint[:-1, :-1] + errors / units + misfit, cross)
            )
            return left - min(apart, left) * (1 - 1 / factor)

        return left_by


def _components(pilot: int, horizon: int) -> tuple[Floats, Mask]:
    """Their correlations (B, H) at each lag, and which of them outlast the pilot."""
    lags = np.arange(max(horizon, pilot))
    fading = lags / np.geomspace(0.7, pilot, _FADING)[:, None]
    # A device that smooths its figures over days, as for resting heart rate, gives a variogram that starts flat.
    smooth = (1 + 2 * fading[1:]) * np.exp(-2 * fading[1:])
    drifting = np.exp(-lags / (pilot * _DRIFTING[:, None]))
    correlations = np.vstack(
        [
            np.ones(len(lags)),
            lags == 0,
            lags % WEEK == 0,
            np.cos(2 * np.pi * lags / WEEK),
            np.exp(-fading),
            smooth,
            drifting,
        ]
    )
    place = np.arange(len(correlations))
    return correlations, (place == LEVEL) | (place >= len(correlations) - len(_DRIFTING))


@dataclass(frozen=True, eq=False)
class _Models:
    """M choices of six components, each with the scale of its prior."""

    columns: Indices  # (M, 6)
    scales: Floats  # (M, 6)
    chances: Floats  # (M,)
    drifts: Mask  # (M,)

    @classmethod
    def of(cls, is_lasting: Mask, total: float, weekly_chance: float, days: int) -> "_Models":
        """`total` is the variance over units, where that within a unit is 1."""
        fading = [int(one) for one in np.flatnonzero(~is_lasting) if one > _WAVE]
        drifting: list[int] = np.flatnonzero(is_lasting)[1:].tolist()
        with_drift = (1 - _INDEPENDENT - _ONLY_FADING) / len(drifting)
        # An absent component is a second copy of one that is always there, with a scale of 0.
        lagged = {(DAILY, LEVEL): _INDEPENDENT}
        lagged |= {(fades, LEVEL): _ONLY_FADING / len(fading) for fades in fading}
        lagged |= {(DAILY, drifts): with_drift * _ONLY_DRIFT for drifts in drifting}
        lagged |= dict.fromkeys(product(fading, drifting), with_drift * (1 - _ONLY_DRIFT) / len(fading))
        weekly = {(0.0, _WEEKDAY, 0.0): 1 - weekly_chance}
        if weekly_chance:
            patterns = _WEEKLY if days > _ONE_WEEK else _WEEKLY_UNSEEN
            weekly |= {pattern: weekly_chance * chance for pattern, chance in patterns.items()}
        columns = []
        scales = []
        for (fades, drifts), (of_weekend, further, of_further) in product(lagged, weekly):
            of_fading = 0.0 if fades == DAILY else min(total, 3.0)
            of_drift = 0.0 if drifts == LEVEL else _DRIFT_SHARE * total
            columns.append([fades, drifts, len(is_lasting), further, DAILY, LEVEL])
            scales.append([of_fading, of_drift, of_weekend, of_further, 1.0, total])
        chances = np.outer(list(lagged.values()), list(weekly.values())).ravel()
        return cls(np.array(columns), np.maximum(scales, _ABSENT), chances, np.array(scales)[:, 1] > 0)


def _posterior(
    expected: Floats, values: Floats, errors: Floats, models: _Models, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draws (M · proposals, B + 1) of the variances, and the logarithms of their weights.

    Under a model they are normal, cut off at 0. The Geweke–Hajivassiliou–Keane sampler draws each given those before.
    """
    whitening = np.linalg.inv(np.linalg.cholesky(errors))
    design = np.moveaxis((whitening @ expected)[:, models.columns], 0, 1) * models.scales[:, None]
    count, size = models.columns.shape
    covariance = np.linalg.inv(np.swapaxes(design, 1, 2) @ design + np.eye(size))
    scores = (whitening @ values) @ design
    centre = np.einsum("mjk,mk->mj", covariance, scores)
    root = np.linalg.cholesky(covariance)
    diagonal = np.diagonal(root, axis1=1, axis2=2)
    evidence = np.sum(scores * centre, axis=1) / 2 + np.log(diagonal).sum(axis=1) + np.log(models.chances)
    log_weights = np.tile(evidence[:, None], _PROPOSALS)
    normals = np.zeros((count, _PROPOSALS, size))
    for at in range(size):
        lowest = (
            -(centre[:, None, at] + np.einsum("mpk,mk->mp", normals, root[:, at])) / diagonal[:, None, at]
        )
        log_chance = log_ndtr(-lowest)
        log_weights += log_chance
        strata = random.permuted(np.tile(np.arange(_PROPOSALS) + 0.5, (count, 1)), axis=1) / _PROPOSALS
        normals[:, :, at] = -ndtri_exp(log_chance + np.log(strata))
    amounts = np.maximum(centre[:, None] + normals @ np.swapaxes(root, 1, 2), 0) * models.scales[:, None]
    variances = amounts @ np.eye(expected.shape[1])[models.columns]
    return variances.reshape(-1, expected.shape[1]), log_weights.ravel()


def _weights(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def _resampled(weights: Floats, count: int, random: np.random.Generator) -> Indices:
    return random.permutation(np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count))


def _run_errors(correlations: Floats, days: int) -> Floats:
    """What each component (B,) adds to the squared error of the first days' mean, as an estimate of the horizon's."""
    horizon = correlations.shape[1]
    run = min(days, max(horizon // 2, 1))
    weights = (np.arange(horizon) < run) / run - 1 / horizon
    products = np.correlate(weights, weights, "full")[horizon - 1 :]
    return 2 * correlations @ products - products[0]


def _central(proposals: Floats, weights: Floats, errors: Floats) -> Floats:
    """The mean of the draws whose error is in the middle half. That of all would follow a small chance of much drift."""
    order = np.argsort(errors, kind="stable")
    middle = np.diff(np.cumsum(weights[order]).clip(0.25, 0.75), prepend=0.25)
    return 2 * middle @ proposals[order]
