"""How near a figure must come. No rule here looks at the gap between the published figure and ours.

Published figures are given as they were printed, since their digits say how they were rounded.
"""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from obsval._results.reproduction import Row

Array = NDArray[Any]

_UPPER = 0.995
_RESAMPLES = 1000


def _row(figure: str, printed: str, ours: Any, margin: float, basis: str, defaults: float | None) -> Row:
    decimals = -int(Decimal(printed).as_tuple().exponent)
    return Row(figure, float(printed), float(ours), margin + 0.5 * 10.0**-decimals, basis, defaults, decimals)


def rounded(
    figure: str, printed: str, ours: Any, inherited: float = 0.0, defaults: float | None = None
) -> Row:
    """No chance enters: half a unit of the last printed digit, plus what a rounded setting passes on."""
    return _row(figure, printed, ours, inherited, "rounding", defaults)


def exact(figure: str, published: int, ours: Any) -> Row:
    """A count, or a claim that holds (1) or fails (0)."""
    return Row(figure, published, float(ours), 0.0, "exact", None, 0)


def random(
    figure: str,
    printed: str,
    ours: Any,
    variance: float,
    runs: int,
    basis: str,
    defaults: float | None = None,
) -> Row:
    """The 99% interval of a difference whose variance was estimated from so many runs, plus rounding."""
    return _row(figure, printed, ours, float(stdtrit(runs - 1, _UPPER) * np.sqrt(variance)), basis, defaults)


def over_seeds(figure: str, printed: str, draws: ArrayLike, defaults: float | None = None) -> Row:
    """The paper made one random draw; ours is the mean of several."""
    values = np.asarray(draws, dtype=float)
    variance = values.var(ddof=1) * (1 + 1 / len(values))
    return random(figure, printed, values.mean(), variance, len(values), "seeds", defaults)


def near_folds(figure: str, printed: str, draws: ArrayLike, defaults: float | None = None) -> Row:
    """The first draw has the author's folds. His data may differ a little, so it may be off as other folds are."""
    values = np.asarray(draws, dtype=float)
    return random(figure, printed, values[0], values.var(ddof=1), len(values), "seeds", defaults)


def over_replications(
    figure: str,
    printed: str,
    statistic: Callable[[Array], Any],
    outcomes: Array,
    in_paper: int,
    source: np.random.Generator,
) -> Row:
    """A statistic of independent replications (the first axis), of which the paper made `in_paper`."""
    count = len(outcomes)
    draws = [statistic(outcomes[source.integers(count, size=count)]) for _ in range(_RESAMPLES)]
    variance = np.var(draws) * count / (count - 1) * (1 + count / in_paper)
    return random(figure, printed, statistic(outcomes), variance, count, "replications")
