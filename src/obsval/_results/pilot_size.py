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

    Attributes
    ----------
    target, readings, resolution
        As they were asked for.
    subjects_now, resolution_now
        The size of this pilot, and the gap that it resolves.
    subjects_needed
        The size that resolves the gap that was asked for.
    """

    view: ClassVar[str] = "pilot_size"

    target: str
    readings: int
    resolution: float
    subjects_now: int | None
    resolution_now: float | None
    subjects_needed: int
    target_words: str
    spread: float  # the standard error of a difference as large as `resolution`, times √subjects
    unexplained: float  # 1 − R² of the better protocol
    noun: str

    def resolution_at(self, subjects: int) -> float:
        return resolved_gap(self.spread**2 / (self.unexplained + self.resolution), self.unexplained, subjects)


def resolved_gap(noise: float, unexplained: float, subjects: int) -> float:
    """The gap g that is detected if its variance is noise · (unexplained + g) / subjects."""
    k = _standard_errors(subjects) ** 2 * noise / subjects
    return k / 2 + math.sqrt(k**2 / 4 + k * unexplained)


def size_needed(spread: float, gap: float) -> int:
    subjects = max(MIN_UNITS, math.floor((_standard_errors(10**9) * spread / gap) ** 2))
    while _standard_errors(subjects) * spread > gap * math.sqrt(subjects):
        subjects += 1
    return subjects


def _standard_errors(subjects: int) -> float:
    """How many of them a gap must span to be detected."""
    return float(stdtrit(subjects - 1, 0.975) + stdtrit(subjects - 1, POWER))
