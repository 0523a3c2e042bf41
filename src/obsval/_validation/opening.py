"""From a source to the kind of study that it allows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from obsval._data.pilot import Pilot
from obsval._model import Target
from obsval._options.analysis import ScoreOptions
from obsval._options.reading import SourceOptions
from obsval._options.values import TargetLike
from obsval._sources.model import Model
from obsval._sources.opening import is_model, open_source
from obsval._validation.model_study import ModelStudy
from obsval._validation.refusals import refuse_combinations
from obsval._validation.study import BaseStudy
from obsval._validation.usable import is_scattered, without_named


def open_study(
    source: Any, given: Sequence[TargetLike], reading: SourceOptions, options: ScoreOptions
) -> BaseStudy:
    if reading.horizon is not None and not is_model(source, reading):
        return _beyond_pilot(source, given, reading, options)
    opened = open_source(source, reading)
    targets = _targets(opened, given)
    if isinstance(opened, Model):
        refuse_combinations("assumed", opened.timeline, targets, options)
        return ModelStudy(opened, targets, options)
    # These load slowly, and an assumed model needs neither.
    from obsval._validation.held_out import PilotStudy
    from obsval._validation.scattered_study import ScatteredStudy

    if not is_scattered(opened):
        refuse_combinations("dense", opened.timeline, targets, options, opened.setup.layout)
        return PilotStudy(opened, targets, options)
    refuse_combinations("scattered", opened.timeline, targets, options, opened.setup.layout)
    pilot = without_named(opened, options.leave_out).as_points()
    return ScatteredStudy(pilot, _targets(pilot, given), options)


def _beyond_pilot(
    source: Any, given: Sequence[TargetLike], reading: SourceOptions, options: ScoreOptions
) -> BaseStudy:
    from obsval._data.short_pilot import read_short
    from obsval._io.short_names import by_full_names
    from obsval._validation.horizon.study import HorizonStudy

    assert reading.horizon is not None
    reading.refuse(["weights", "relative", "wrap", "at_start"], "a horizon beyond the pilot")
    short = by_full_names(partial(read_short, source, horizon=reading.horizon), reading)
    short = short.keeping(without_named(short.pilot, options.leave_out))
    targets = _targets(short.pilot, given)
    refuse_combinations("horizon", short.pilot.timeline, targets, options, short.pilot.setup.layout)
    return HorizonStudy(short, targets, options)


def _targets(source: Pilot | Model, given: Sequence[TargetLike]) -> tuple[Target, ...]:
    targets: dict[str, Target] = {}
    for one in given:
        target = source.parse(one)
        if callable(one) and target.name in targets:  # two lambdas have one name
            target = replace(target, name=f"{target.name} ({len(targets) + 1})")
        targets[target.name] = target
    return tuple(targets.values())
