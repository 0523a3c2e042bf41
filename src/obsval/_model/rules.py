"""How the time between samples counts: one small class for each rule."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from obsval._model.arrays import Floats
from obsval._model.lines import STRAIGHT, Lines, LogDown

RuleOption = Literal["step", "trapezoid", "log-down", "equal"]


@dataclass(frozen=True)
class Rule:
    name: ClassVar[str]  # in a saved file
    option: ClassVar[RuleOption] = "step"  # the value of `rule=` that stands for it
    lines: ClassVar[Lines | None] = None  # what joins samples in an average; None if each has a weight
    weighs_by_time: ClassVar[bool] = (
        True  # a sample stands for a stretch of time, and coverage is a share of time
    )
    holds_values: ClassVar[bool] = False  # a total takes the part of each step that lies in its span

    def area_lines(self, is_between_samples: bool) -> Lines | None:
        """What joins the samples of an area, or None where that is their mean times the span's length."""
        return self.lines

    def heights(self, times: Floats, weights: Floats) -> Floats:
        """What a reading at each time counts in a plain estimate: its weight, but for the mere length of its step."""
        return weights / np.minimum(np.diff(times, append=np.inf), np.diff(times, prepend=-np.inf))


class Even(Rule):
    """Samples a step apart, in no period. Each counts for its step, and an area runs from the first to the last."""

    name = "even"

    def area_lines(self, is_between_samples: bool) -> Lines:
        return STRAIGHT


class FullPeriod(Rule):
    """Samples whose steps fill a period. Only a span that has samples at both ends joins them for an area."""

    name = "periodic"

    def area_lines(self, is_between_samples: bool) -> Lines | None:
        return STRAIGHT if is_between_samples else None


class Stepped(Rule):
    """Each value holds until the next."""

    name = "step"
    holds_values = True


class Equal(Rule):
    """Each sample counts once, whenever it was taken."""

    name = option = "equal"
    weighs_by_time = False

    def heights(self, times: Floats, weights: Floats) -> Floats:
        return weights


class Trapezoid(Rule):
    name = option = "trapezoid"
    lines = STRAIGHT


class LinearUpLogDown(Rule):
    name = option = "log-down"
    lines = LogDown()


RULES = {rule.name: rule() for rule in (Even, FullPeriod, Stepped, Equal, Trapezoid, LinearUpLogDown)}
