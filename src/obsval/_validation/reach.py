"""The fewest readings that reach an R², or come within an error."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from obsval._errors import InputError
from obsval._options.values import Amount
from obsval._resampling.pace import Pace
from obsval._results.comparison import CurvePoint, Reach
from obsval._validation.amounts import check_share
from obsval._validation.candidates import Candidates
from obsval._validation.study import Assessment, BaseStudy, Expectation

MOST_READINGS = 128
MOST_COUNTS = 26  # that are tried on the way
_SETTING_UP = 4  # the work that any count takes, in readings
_WAY_OUT = "It looks to need many readings. Ask for less, or try one number with `readings=`."
# Counts beyond the answer, as multiples of it, that show what more readings would bring.
_BEYOND = (1.25, 1.5, 2.0)


@dataclass(frozen=True)
class Requirement:
    """An R² to reach, or an error not to pass. Every target must meet it."""

    amount: Amount
    is_error: bool

    def measure(self, is_share: bool) -> str:
        if not self.is_error:
            return "r2"
        return "relative_rmse" if self.amount.is_percent and not is_share else "rmse"

    def against_need(self, expected: Expectation, surely: bool) -> tuple[float, float]:
        """The R² that is expected, or that surely is reached, and the one that is needed."""
        if not surely:
            return expected.r2, self.needed_r2(expected)
        if self.is_error and expected.highest_rmse and expected.rmse:
            return 1 - (1 - expected.r2) * (expected.highest_rmse / expected.rmse) ** 2, self.needed_r2(
                expected
            )
        return expected.low, self.needed_r2(expected)

    def is_surely_met(self, expected: Expectation) -> bool:
        reached, needed = self.against_need(expected, surely=True)
        return reached >= needed

    def needed_r2(self, expected: Expectation) -> float:
        """The R² that meets it, for a target whose errors are in these proportions."""
        if not self.is_error:
            return self.amount.value
        check_share("reach_error", self.amount, expected.is_share)
        error = expected.rmse if self.measure(expected.is_share) == "rmse" else expected.relative_rmse
        if error is None:
            raise InputError(
                "A percentage in `reach_error=` needs a target that is always above 0. Give it in the target's units."
            )
        return 1 - (1 - expected.r2) * (self.amount.value / error) ** 2 if error else 1.0


def reach(
    study: BaseStudy, smallest: Candidates, goal: Requirement
) -> tuple[Assessment, Reach, tuple[CurvePoint, ...]]:
    """The assessment of the fewest readings that meet the goal, and each number that was tried."""
    study = study.kept()
    assessed: dict[int, Assessment] = {}
    expected: dict[int, list[Expectation]] = {}

    def score(count: int, surely: bool = False) -> tuple[float, float] | None:
        if count not in assessed:
            if (sized := smallest.resized(count)) is None:
                return None
            assessed[count] = study.assess(sized)
            expected[count] = assessed[count].expectations()
        return min(
            (goal.against_need(one, surely) for one in expected[count]), key=lambda pair: pair[0] - pair[1]
        )

    needed = fewest(score, smallest, goal)
    if study.has_quick_ranges:
        with suppress(InputError):  # no number surely does
            fewest(partial(score, surely=True), smallest, goal)
    elif any(one.low < one.r2 for one in expected[needed]):
        for factor in _BEYOND:
            score(int(np.ceil(factor * needed)))
    counts = sorted(assessed)
    if goal.is_error:  # a relative error is noisy, so a lucky dip must not count
        short = [count for count in counts if any(one.r2 < goal.needed_r2(one) for one in expected[count])]
        needed = next((count for count in counts if count > max(short, default=0)), needed)
    sure = (count for count in counts if all(map(goal.is_surely_met, expected[count])))
    curve = tuple(
        CurvePoint(
            count, assessed[count].entries[assessed[count].choice].values[0], expected[count][0].held_out
        )
        for count in counts
    )
    least = min(map(goal.needed_r2, expected[needed]))
    chosen = assessed[needed].with_size_chosen([assessed[count] for count in counts], least)
    measure = goal.measure(expected[needed][0].is_share)
    return chosen, Reach(goal.amount.value, needed, next(sure, None), measure), curve


def fewest(
    score: Callable[[int], tuple[float, float] | None], smallest: Candidates, goal: Requirement
) -> int:
    """The smallest count whose R² is what the goal needs, by growing steps and then bisection.

    `score` gives that R² and the one needed, or None for a count that is too large to be feasible.
    """
    assert smallest.space is not None
    surplus: dict[int, float] = {}
    most = min(len(smallest.space.actions), MOST_READINGS)
    pace = Pace("Reaching this goal", _WAY_OUT)
    count = len(smallest.fixed[0].actions)
    low = count - 1
    high = MOST_READINGS + 1
    while low + 1 < high:
        began = time.monotonic()
        if (found := score(count)) is not None:
            surplus[count] = found[0] - found[1]
        if surplus.get(count, 0) < 0:
            low = count
        else:
            high = count
        if found is not None and high > MOST_READINGS:
            pace.foresee((time.monotonic() - began) * _work_ahead(count, *found, most))
        count = _after(count) if high > MOST_READINGS else (low + high) // 2
    if high not in surplus:
        best = max(surplus, key=surplus.__getitem__)
        raise InputError(
            f"No protocol of up to {max(surplus)} readings reaches {'an error' if goal.is_error else 'an R²'} of "
            f"{goal.amount}; the best was {-surplus[best]:.3f} short in R², with {best}. Ask for less, or allow "
            "better readings."
        )
    return high


def _after(count: int) -> int:
    return min(count + max(1, count // 3), MOST_READINGS)


def _work_ahead(count: int, r2: float, needed: float, most: int) -> float:
    """As a multiple of the work on this count, if the squared error falls as 1/count and the work grows with it."""
    likely = min(count * (1 - r2) / max(1 - needed, 1e-9), most)
    work = 0.0
    tried = count
    while tried < likely:
        tried = _after(tried)
        work += (_SETTING_UP + tried) / (_SETTING_UP + count)
    return work
