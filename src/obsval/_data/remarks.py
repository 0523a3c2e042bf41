"""What a user is told about how a source was read."""

from collections import Counter
from typing import Any

import numpy as np

from obsval._data.cohort import LeftOut, Summary
from obsval._data.schedule import Schedule
from obsval._data.steps import Steps
from obsval._io.source import DAY, Source
from obsval._notation.times import TimeAxis
from obsval._options.reading import Layout


def _duration(source: Source, length: float) -> str:
    return TimeAxis(unit_seconds=source.unit_seconds if source.kind == "number" else 1.0).duration_label(
        length
    )


def describe(source: Source, steps: Steps | None) -> Summary:
    records = source.records
    ends = np.array([records.time.min(), (records.end if source.episodes else records.time).max()])
    if source.kind == "dated":
        ends += (
            0 if records.offset is None else records.offset[[records.time.argmin(), records.time.argmax()]]
        )
        labels = [
            text.replace("T", " ") for text in np.datetime_as_string(ends.astype("datetime64[s]"), unit="m")
        ]
    elif source.kind == "clock":
        labels = [TimeAxis.clock().label(end / 3600) for end in ends]
    else:
        labels = [TimeAxis().label(end) for end in ends]
    step = None if steps is None else _duration(source, steps.usual)
    entries = int(np.count_nonzero(~np.isnan(records.value)))
    return Summary(source.layout, entries, " to ".join(labels), step)


def step_warnings(source: Source, steps: Steps, is_shared: bool, layout: Layout) -> list[str]:
    if steps.slowest:
        return [
            f"The sampling rate varies, so each sample stands for the time to the next, up to "
            f"{_duration(source, steps.slowest)}. If the long steps are gaps, pass `step=` with the true step."
        ]
    if steps.longest and not is_shared:
        others = "" if layout.rule else ", `rule='trapezoid'` joins them, and `rule='equal'` counts each once"
        return [
            f"The samples are irregular, so each stands for the time to the next, up to "
            f"{_duration(source, steps.longest)}. `step=` sets that limit{others}."
        ]
    return []


def partial_cover(schedule: Schedule, length: float, axis: TimeAxis, layout: Layout) -> list[str]:
    if schedule.lengths.sum() >= (0.995 if schedule.gaps else 0.95) * length:
        return []
    can_bridge = schedule.gaps and layout.rule is None and layout.step is None
    return [
        f"The sample times, from {axis.label(schedule.times[0])} to {axis.label(schedule.times[-1])}, cover "
        f"{schedule.lengths.sum() / length:.0%} of the period. Targets and coverage are over that part."
        + (" `rule='trapezoid'` bridges the pauses." if can_bridge else "")
    ]


def unknown_covariates(covariates: dict[str, Any]) -> list[str]:
    unknown = {name: np.isnan(x) if x.dtype.kind == "f" else x == "" for name, x in covariates.items()}
    return [
        f'The covariate "{name}" is unknown for {x.sum():,} of {x.size:,} units.'
        for name, x in unknown.items()
        if x.any()
    ]


def left_out_warning(
    left_out: tuple[LeftOut, ...], total: int, layout: Layout, is_thin: bool, has_steps: bool
) -> str:
    """`is_thin`: some have only a few samples, at their own times. `has_steps`: each sample stands for a step."""
    counts = Counter(
        "low coverage" if item.reason.startswith("coverage") else item.reason for item in left_out
    )
    causes = ", ".join(f"{count:,} with {cause}" for cause, count in counts.items())
    unit, reason = left_out[0]
    text = f'Left out {len(left_out):,} of {total:,} units: {causes}. The first is "{unit}" ({reason}).'
    if any(cause.startswith("no value at the") for cause in counts):
        text += " A whole record needs a value at both ends of the time over which most units were sampled."
    if counts["low coverage"]:
        text += " Coverage is the share of a unit's time that its values cover."
    if is_thin and counts["low coverage"]:
        text += f" A few samples at a unit's own times are no whole record. {thin_advice(layout)}"
    if counts["low coverage"] <= total / 4 or (is_thin and layout.may_have_channels):
        return text
    fixes = ["lower `min_coverage=`"]
    if layout.start is not None and layout.otherwise is None:
        fixes.append("pass `records=` and `otherwise=` if only some states are listed")
    if not (layout.period or layout.relative or layout.wrap):
        flags = "`period=`" if layout.since else "`relative=True` or `period=`"
        fixes.append(f"pass {flags} if the records differ in length")
    if layout.rule == "equal":
        fixes.append("use fewer bins with `grid=`")
    elif has_steps and layout.step is None and layout.time is not None:
        fixes.append("pass `step=` if a sample stands for longer than was found")
        if layout.rule is None:
            fixes.append("pass `rule='equal'` if each sample counts once, as in a diary")
    return f"{text} To keep them, {', or '.join(fixes)}."


def thin_advice(layout: Layout) -> str:
    """What can be done with units that hold a few scattered samples each."""
    if layout.may_have_channels:
        return "Such units give an answer only for one signal at one place, with nothing alongside."
    if layout.min_coverage == 0:
        return (
            "Most units must be of one kind: whole records, or scattered readings for a model-based answer."
        )
    return "`min_coverage=0` admits such units for a model-based answer."


def fewer_times_advice(layout: Layout, axis: TimeAxis, length: float) -> str:
    """For a grid that is too large. Long series need cutting, which no smaller grid makes up for."""
    is_long = axis.unit_seconds is not None and length * axis.unit_seconds > 2 * DAY
    if is_long and not (layout.period or layout.wrap or layout.relative):
        cut = "Each whole series is one unit. Cut it with `period=`, such as `period='day'`."
        is_network = layout.place or layout.place_columns
        return cut if is_network else f"{cut} If it is meant to be one, pass `grid=`, such as `grid=96`."
    return "Pass a smaller `grid=`." if layout.grid else "Pass `grid=`, such as `grid=24`."
