"""The flags that `compare`, `design` and `pilot-size` share."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

TargetFlag = Annotated[
    str,
    Parameter(
        help="mean, above:180, below:70, between:70:180, outside:70:180, state:AFIB or logistic:SLOPE:CENTRE."
    ),
]


@Parameter(name="*", group="Model and predictor")
@dataclass(frozen=True, kw_only=True)
class FitFlags:
    noise: float | None = None
    """A future reading's error variance, in squared data units. Default: the pilot's."""
    pilot_noise: float | None = None
    """The known error variance of the pilot's readings. Default: 0, or what --replicates show."""
    estimator: str | None = None
    """auto (default) smooths the covariance; plug-in is the paper's."""
    floor: float | None = None
    """Scale the plug-in's eigenvalue floor by this."""
    predictor: str | None = None
    """auto (default), bayes, linear (with best-linear model values) or ridge (the paper's)."""
    folds_by: str | None = None
    """subject or date. Default: subject, or date where there are under five subjects."""
    weighting: str | None = None
    """Give the same weight to each subject (default) or to each unit."""
    splits: int | None = None
    """How many times to split into five folds. Default: 3, or 2 from 150 units."""


@Parameter(name="*", group="Further figures")
@dataclass(frozen=True, kw_only=True)
class FigureFlags:
    tolerance: float | None = None
    """Report the share of estimates this close to the target. A share runs from 0 to 1."""
    cutoff: float | None = None
    """Report sensitivity and specificity for a target above this."""
    resamples: int | None = None
    """Bootstrap this often, say 100, for the uniform error, regret bounds, nested families and stability."""
    jitter: str | None = None
    """Report the value kept when readings come up to this early or late, such as 30min."""
    miss_rate: float | None = None
    """Report the value kept when this share of the readings is missed."""


def keywords(*groups: Any) -> dict[str, Any]:
    """The flags that were given, as keywords of the function behind a command."""
    given = {name: value for group in groups for name, value in vars(group).items()}
    return {name: value for name, value in given.items() if value is not None and value is not False}
