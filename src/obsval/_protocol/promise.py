"""The scores that a saved protocol promises."""

import math
from dataclasses import dataclass, replace

import numpy as np

from obsval._estimation.units import Units
from obsval._model import Floats, Mask
from obsval._resampling.agreement import DecisionScores, HeldOut
from obsval._resampling.scores import mean_error


@dataclass(frozen=True)
class RelativeErrors:
    """The fields of a `Promise` of these names, with each error taken as a share of the true value."""

    rmse: float
    bias: float
    bias_error: float
    mse_error: float


@dataclass(frozen=True)
class Promise:
    """The scores to expect on new units. The standard errors say how far the pilot left them uncertain."""

    r2: float
    rmse: float
    bias_error: float = 0.0  # of the predictor's level, in the target's units
    mse_error: float = 0.0  # of log(rmse²)
    coverage_error: float = 0.0  # of the share that the intervals cover
    by_date: bool = False
    by_subject: bool = True  # each subject has the same weight
    pilot_noise: float = 0.0
    date_error: float = 0.0  # the standard deviation of one date's bias, where units of a date move together
    bias: float | None = None  # a plain peak falls short, and is known to; None in files of format 2
    groups: int | None = None  # how many independent ones the standard errors come from
    certainty: float | None = None  # for a yes or no, with the two shares that it gave
    undecided: float | None = None
    wrong_if_decided: float | None = None
    relative: RelativeErrors | None = None  # only where the errors were given as shares of the true value

    @classmethod
    def of(
        cls, scores: HeldOut, errors: Floats, covered: Mask, units: Units, relative_to: Floats | None = None
    ) -> "Promise":
        """From held-out errors (rows, m), and whether the intervals covered them. `relative_to` are the true values."""

        def standard_error(rows: Floats) -> float:
            return float(np.mean([mean_error(row, units.weights, units.groups) for row in rows]))

        relative = None
        if relative_to is not None and scores.relative_rmse and scores.relative_bias is not None:
            shares = errors / relative_to
            relative = RelativeErrors(
                rmse=scores.relative_rmse,
                bias=scores.relative_bias,
                bias_error=standard_error(shares),
                mse_error=standard_error(shares**2) / scores.relative_rmse**2,
            )
        date_error = 0.0
        if units.dates is not None:
            by_date = np.bincount(units.dates, errors.mean(axis=0)) / np.bincount(units.dates)
            date_error = float(np.sqrt(np.mean(by_date**2)))
        return cls(
            r2=scores.r2,
            rmse=scores.rmse,
            bias=scores.bias,
            bias_error=standard_error(errors),
            mse_error=standard_error(errors**2) / max(scores.rmse**2, 1e-300),
            coverage_error=max(
                standard_error(covered.mean(axis=0)[None]), math.sqrt(0.05 * 0.95 / units.size)
            ),
            date_error=date_error,
            groups=len(np.unique(units.groups)),
            relative=relative,
        ).deciding(scores.decision)

    def in_shares(self) -> "Promise":
        """The same promise with its relative errors in the place of the others."""
        assert self.relative is not None
        return replace(
            self, **vars(self.relative), date_error=self.date_error * self.relative.rmse / self.rmse
        )

    def deciding(self, scores: DecisionScores | None) -> "Promise":
        if scores is None:
            return self
        wrong = None if scores.wrong_if_decided is None else scores.wrong_if_decided.share
        return replace(
            self, certainty=scores.certainty, undecided=scores.undecided.share, wrong_if_decided=wrong
        )
