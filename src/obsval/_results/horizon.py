"""What a pilot that is shorter than the horizon adds to a comparison."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from obsval._model import Floats, Mask
from obsval._results.evidence import OnModel


class Band(NamedTuple):
    """Best estimates, and the range that the pilot leaves for each."""

    best: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class ByDays:
    """The plain estimate from 1, 2, 3 … days that are laid out in one way."""

    layout: str  # "first", "middle" or "spread"
    rmse: Band
    reliability: Band  # its squared correlation with the target

    def fewest(self, goal: float, is_error: bool) -> tuple[int | None, int | None]:
        """The days from which on the best estimate meets the goal, and those from which on its whole range does."""
        if is_error:
            return _first_for_good(self.rmse.best <= goal), _first_for_good(self.rmse.high <= goal)
        return _first_for_good(self.reliability.best >= goal), _first_for_good(self.reliability.low >= goal)


def _first_for_good(is_met: Mask) -> int | None:
    return int(np.flatnonzero(~is_met).max(initial=-1)) + 2 if is_met[-1] else None


@dataclass(frozen=True)
class Weekend:
    """The errors of a run of so many `days`, with no weekend day and with one."""

    difference: float  # a weekend day less a weekday, on average
    days: int
    rmse_without: float
    rmse_with: float
    is_needed: bool | None  # None where the pilot leaves it open


@dataclass(frozen=True)
class LongerPilot:
    """A pilot that would about halve the range of the recommended protocol's error."""

    days: int
    subjects: int


@dataclass(frozen=True, eq=False)
class Outlook:
    """For the first target, with each day read as the recommended protocol reads its days."""

    layouts: tuple[ByDays, ...]
    independent_rmse: Floats  # by Spearman–Brown, for 1, 2, 3 … days
    independent_reliability: Floats
    correlation: Band  # between a unit's days, at the lags 0, 1, 2 …
    observed_correlation: Floats  # at the pilot's lags; NaN where it has no pair
    weekend: Weekend | None
    longer_pilot: LongerPilot | None

    def independent_fewest(self, goal: float, is_error: bool) -> int | None:
        return _first_for_good(
            self.independent_rmse <= goal if is_error else self.independent_reliability >= goal
        )


@dataclass(frozen=True, eq=False)
class OnHorizon(OnModel):
    """A "day" lasts `day` on the axis. Where that is no calendar day, it is called a step."""

    view: ClassVar[str] = "horizon"

    days: int
    pilot_days: int
    groups: int  # how many independent subjects, or runs of dates, the pilot holds
    day: float
    is_calendar_day: bool
    look_out: Callable[[], Outlook]

    @cached_property
    def outlook(self) -> Outlook:
        return self.look_out()
