"""What those who take the readings must know: how punctual to be, and what the readings alone do not show."""

from dataclasses import dataclass

LOST_PRECISION = 0.1  # the share of 1 / MSE that early and late readings may cost


@dataclass(frozen=True)
class Allowance:
    """How much `earlier` and `later` each reading may be, in the unit of the source's times.

    No more than `LOST_PRECISION` is lost with one reading at an end of its range, or with all anywhere in theirs.
    If `is_replayed`, that is for the estimate as it stands, on the pilot's units. Otherwise it is under a model, for
    an estimate that knows the actual times.
    """

    earlier: tuple[float, ...]
    later: tuple[float, ...]
    is_replayed: bool


@dataclass(frozen=True)
class PlainBias:
    """The mean error of the plain estimate at the recommended times, with its 95% interval.

    All three are shares of the true value for a target whose errors are relative, and else in the target's unit.
    """

    bias: float
    low: float
    high: float


@dataclass(frozen=True)
class ClosedPlace:
    """A place that the recommended protocol never reads, and how well the others give its mean on held-out units."""

    place: str
    mean: float
    r2: float
    rmse: float
    relative_rmse: float | None  # where the target's errors are relative, and no such place comes near 0
