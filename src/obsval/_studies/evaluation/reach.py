"""Value against the number of readings, and the fewest that reach a goal."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from obsval._errors import InputError
from obsval._model.objective import Objective
from obsval._notation.protocols import Timeline
from obsval._procedure.contest import Contest, Entry, templates
from obsval._studies.candidates.space import build_space
from obsval._studies.comparison import CurvePoint, Reach

MOST_READINGS = 128


@dataclass(frozen=True, eq=False)
class Budgets:
    """The user's candidates and constraints, at the size asked for or at any other."""

    timeline: Timeline
    rules: Contest  # how to search
    limits: dict[str, Any]  # the options of `build_space`

    @property
    def files(self) -> tuple[Path, ...]:
        catalogue = self.limits.get("catalogue")
        return (Path(catalogue),) if isinstance(catalogue, str | os.PathLike) else ()

    def as_asked(self, noise: float) -> tuple[Contest, list[str]]:
        space, warnings = build_space(self.timeline, noise=noise, **self.limits)
        return replace(self.rules, fixed=templates(space), space=space), warnings

    def smallest(self, noise: float) -> tuple[int, Contest, list[str]]:
        """The fewest readings that the constraints allow, as required ones may rule out 1."""
        errors = []
        for count in range(1, MOST_READINGS + 1):
            try:
                return count, *replace(self, limits=self.limits | {"readings": count}).as_asked(noise)
            except InputError as error:
                errors.append(error)
                if "include" not in self.limits and "count" not in self.limits:
                    break
        raise errors[0]


def resized(contest: Contest, count: int) -> Contest | None:
    """The contest for `count` readings, or None if the constraints allow no such protocol."""
    assert contest.space is not None
    with suppress(InputError):
        space = contest.space.with_readings(count)
        return replace(contest, fixed=templates(space), space=space)
    return None


def fewest(score: Callable[[int], float | None], first: int, goal: float) -> int:
    """The smallest count whose score reaches the goal, by growing steps and then bisection.

    `score` is None for a count that is too large to be feasible.
    """
    scores: dict[int, float] = {}
    low, high, count = first - 1, MOST_READINGS + 1, first
    while low + 1 < high:
        value = score(count)
        if value is not None:
            scores[count] = value
        low, high = (count, high) if value is not None and value < goal else (low, count)
        growing = high > MOST_READINGS
        count = min(count + max(1, count // 3), MOST_READINGS) if growing else (low + high) // 2
    if high not in scores:
        best = max(scores, key=scores.__getitem__)
        raise InputError(
            f"No protocol of up to {max(scores)} readings reaches an R² of {goal:g}; the best was "
            f"{scores[best]:.3f}, with {best}. Lower --reach, or allow better readings."
        )
    return high


def reach_on_model(
    objective: Objective, budgets: Budgets, noise: float, goal: float
) -> tuple[list[Entry], list[str], dict[str, Any]]:
    first, contest, warnings = budgets.smallest(noise)
    tried: dict[int, list[Entry]] = {}

    def score(count: int) -> float | None:
        if (sized := resized(contest, count)) is None:
            return None
        tried[count] = sized.entries(objective)
        return max(entry.value for entry in tried[count])

    needed = fewest(score, first, goal)
    curve = [CurvePoint(count, max(entry.value for entry in tried[count]), None) for count in sorted(tried)]
    return tried[needed], warnings, {"reach": Reach(goal, needed, needed), "_make_curve": curve_of(curve)}


def curve_of(points: list[CurvePoint]) -> Callable[[], tuple[CurvePoint, ...]]:
    return partial(tuple, points)


def model_curve(objective: Objective, contest: Contest) -> tuple[CurvePoint, ...]:
    """Model values from one reading up to twice the contest's number."""
    size = len(contest.fixed[0].actions)
    counts = sorted(
        {size, *(max(1, round(size * step / 4)) for step in range(1, 9)), *range(1, min(2 * size, 4) + 1)}
    )
    quick = replace(contest, method="swap", max_swaps=None)
    return tuple(
        CurvePoint(count, quick.search(objective, sized.space).value, None)
        for count in counts
        if (sized := resized(quick, count)) is not None and sized.space is not None
    )
