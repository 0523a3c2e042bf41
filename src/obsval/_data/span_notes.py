"""What a user is told about a target's span."""

from collections.abc import Iterator

import numpy as np

from obsval._model import AtStart, Floats, Mean, Target
from obsval._notation.times import TimeAxis

_START_ADVICE = (
    " To begin earlier, pass `at_start='zero'`, as after a dose by mouth, "
    "or `at_start='back'`, as after a bolus."
)


def about_span(target: Target, axis: TimeAxis, at_start: AtStart | None, scales: Floats) -> Iterator[str]:
    """`at_start` is the option, and `scales` each unit's real length over the period's."""
    for scope in target.scopes:
        if scope.lines is None or not scope.stretches:
            continue
        start = max(scope.stretches[0][0], 0.0) if scope.grid.cyclic else scope.stretches[0][0]
        first, last = scope.ends
        if first > start + scope.grid.tolerance:
            can_start = type(target.g) is Mean
            yield (
                f"{target.name} runs from {axis.label(first)}, where the first sample is, and not from "
                f"{axis.label(start)}." + (_START_ADVICE if can_start and at_start is None else "")
            )
        if last < scope.stretches[-1][1] - scope.grid.tolerance and not scope.grid.cyclic:
            yield f"{target.name} ends at {axis.label(last)}, where the last sample is."
    if at_start is not None and all(scope.at_start is None for scope in target.scopes):
        yield (
            f"`at_start=` has no effect on {target.name}. It is for an area or a mean of joined samples whose span "
            "begins before the first of them, such as auc@0..24."
        )
    if np.abs(scales - 1).max(initial=0) > 1e-9:
        shortest, longest, usual = (
            axis.duration_label(share * target.scope.length) for share in (scales.min(), scales.max(), 1.0)
        )
        yield (
            f"{target.name} covers each unit's real length, from {shortest} to {longest}. An estimate, and any "
            f"equation, first multiplies a unit's readings by its length over {usual}."
        )
