"""The result of `pilot_size`."""

import math
from dataclasses import dataclass
from typing import ClassVar

from scipy.special import stdtrit

from obsval._resampling.folds import MIN_UNITS
from obsval._results.result import Result

POWER = 0.8


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PilotSize(Result):
    """A resolution is the gap in R² between two protocols that `compare` detects four times in five.

    `subjects_now` and `resolution_now` are None for a model. For a series that is split by date,
    the subjects are its periods.
    """

    view: ClassVar[str] = "pilot_size"

    target: str
    readings: int
    resolution: float
    subjects_now: int | None
    resolution_now: float | None
    subjects_needed: int
    target_words: str
    spread: float  # the standard error of a difference, times √subjects
    noun: str

    def resolution_at(self, subjects: int) -> float:
        return resolved_gap(self.spread, subjects)


def resolved_gap(spread: float, subjects: int) -> float:
    return float(stdtrit(subjects - 1, 0.975) + stdtrit(subjects - 1, POWER)) * spread / math.sqrt(subjects)


def size_needed(spread: float, gap: float) -> int:
    many = 10**9
    subjects = max(MIN_UNITS, math.floor(many * (resolved_gap(spread, many) / gap) ** 2))
    while resolved_gap(spread, subjects) > gap:
        subjects += 1
    return subjects
