"""Targets as the files of earlier releases mean them.

Then a span of steps never held its end, and an area never passed the last sample. A saved predictor was fitted to
that figure, so it keeps it: in its estimates, in its words, and in what `check` scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from obsval._data.setup import Setup
from obsval._model import Area, Average, Contrast, Floats, Records, Scope, Target
from obsval._notation.scopes import Scopes
from obsval._notation.targets import parse_target


class FormerScopes(Scopes):
    def of_samples(self, span: str) -> Scope:
        scope = super().of_samples(span)
        # On the grid, the times that a span of trapezoids passes between had a weight.
        return replace(scope, lines=self.timeline.grid.rule.lines) if span and not self.is_weighted else scope

    def of_extreme(self, span: str) -> Scope:
        return self.of_samples(span)

    def of_area(self, span: str) -> Scope:
        scope = super().of_area(span)
        # A grid of bins does not show when the samples were taken.
        return (
            scope
            if span or not scope.grid.is_view
            else replace(scope, words=" from the first sample to the last")
        )

    def _holds_end(self, span: str) -> bool:
        return self.timeline.grid.rule.lines is not None


@dataclass(frozen=True, eq=False)
class _FormerAverage(Average):
    """Its plain estimate takes only the readings inside the span."""

    def of_part(self, records: Records, units: int) -> Floats:
        return Target.of_part(self, records, units)


def as_saved(target: Target) -> Target:
    if not target.has_span:
        return target
    if isinstance(target, Contrast):
        return target.with_figures(as_saved)
    if isinstance(target, Average):
        return _FormerAverage(target.name, target.scope, target.function, target.is_weighted)
    return target


def outdated(targets: Sequence[Target], setup: Setup) -> tuple[str, ...]:
    """A warning for each target whose name now stands for another figure."""
    return tuple(
        f"An earlier release saved this protocol, so its {target.name} is {target.words}. Today that name means "
        f"{today}. To estimate that, design the protocol again."
        for target in targets
        if (today := _meaning_today(target, setup))
    )


def _meaning_today(target: Target, setup: Setup) -> str | None:
    grid = setup.timeline.grid
    layout = setup.layout
    if grid.rule.lines is not None or layout.outcome is not None:
        return None
    if isinstance(target, Area):
        if setup.sampling.usual_step is None:
            return None  # episodes
        scope = target.scope
        reaches_end = (
            not scope.closed or scope.stretches[-1][1] > grid.end - grid.record_step + grid.tolerance
        )
        if layout.rule == "step" or ((layout.period or layout.wrap) and reaches_end):
            return "the area under every step, the last one too"
        return None
    if not target.has_span:
        return None
    today = parse_target(target.name, setup.timeline, setup.weights is not None, names=None)
    differs = any(
        old.closed != new.closed if grid.is_view else not np.array_equal(old.weights > 0, new.weights > 0)
        for old, new in zip(target.scopes, today.scopes, strict=True)
    )
    return today.words if differs else None
