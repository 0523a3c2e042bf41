"""What a user is told about how a source was read."""

from collections import Counter
from typing import Any

import numpy as np

from obsval._notation.times import TimeAxis
from obsval._options.reading import Layout
from obsval._pilot.cohort import LeftOut, Summary
from obsval._pilot.schedule import Schedule
from obsval._pilot.steps import Steps
from obsval._reading.source import Source

_CODES = (-99999, -9999, -999.9, -999, -200, -99.9, -99, 999, 999.9, 9999, 99999)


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


def step_warnings(source: Source, steps: Steps, is_shared: bool) -> list[str]:
    if steps.slowest:
        return [
            f"The sampling rate varies, so each sample stands for the time to the next, up to "
            f"{_duration(source, steps.slowest)}. If the long steps are gaps, pass `step=` with the true step."
        ]
    if steps.longest and not is_shared:
        return [
            f"The samples are irregular, so each stands for the time to the next, up to "
            f"{_duration(source, steps.longest)}. `step=` sets that limit, and `rule='trapezoid'` joins them."
        ]
    return []


def partial_cover(schedule: Schedule, length: float, axis: TimeAxis) -> list[str]:
    if schedule.lengths.sum() >= (0.995 if schedule.gaps else 0.95) * length:
        return []
    return [
        f"The sample times, from {axis.label(schedule.times[0])} to {axis.label(schedule.times[-1])}, cover "
        f"{schedule.lengths.sum() / length:.0%} of the period. Targets and coverage are over that part."
        + " `rule='trapezoid'` bridges the pauses."
        * bool(schedule.gaps)
    ]


def suspect_codes(source: Source) -> list[str]:
    """A usual code for "no value" that lies far from all the other values."""
    values, notes = source.records.value, []
    for code in {float(np.nanmin(values)), float(np.nanmax(values))}.intersection(_CODES):
        others = (values != code) & ~np.isnan(values)
        low, high = values.min(where=others, initial=np.inf), values.max(where=others, initial=-np.inf)
        if others.any() and (code < 0 <= low or max(low - code, code - high) > high - low):
            notes.append(
                f'"{source.signal}" is {code:g} in {np.count_nonzero(values == code):,} places, far from its '
                f"other values. If that means no value, pass `missing={code:g}`."
            )
    return notes


def unknown_covariates(covariates: dict[str, Any]) -> list[str]:
    unknown = {name: np.isnan(x) if x.dtype.kind == "f" else x == "" for name, x in covariates.items()}
    return [
        f'The covariate "{name}" is unknown for {x.sum():,} of {x.size:,} units.'
        for name, x in unknown.items()
        if x.any()
    ]


def left_out_warning(left_out: tuple[LeftOut, ...], total: int, layout: Layout, is_thin: bool) -> str:
    """`is_thin`: some of them have only a few samples, at their own times."""
    counts = Counter(
        "low coverage" if item.reason.startswith("coverage") else item.reason for item in left_out
    )
    causes = ", ".join(f"{count:,} with {cause}" for cause, count in counts.items())
    unit, reason = left_out[0]
    text = f'Left out {len(left_out):,} of {total:,} units: {causes}. The first is "{unit}" ({reason}).'
    if is_thin and counts["low coverage"]:
        text += (
            " A few samples at a unit's own times are no whole record; `min_coverage=0` admits such units for a "
            "model-based answer."
        )
    if counts["low coverage"] <= total / 4:
        return text
    fixes = ["lower `min_coverage=`"]
    if layout.start is not None and layout.otherwise is None:
        fixes.append("pass `records=` and `otherwise=` if only some states are listed")
    if layout.period is None and not layout.relative:
        fixes.append("pass `relative=True` or `period=` if the records differ in length")
    if layout.start is None and layout.step is None and layout.time is not None:
        fixes.append("pass `step=` if a sample stands for longer than was found")
    return f"{text} To keep them, {', or '.join(fixes)}."
