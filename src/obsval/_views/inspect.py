"""An inspection as text, JSON and a table."""

from typing import Any

import numpy as np
import pandas as pd

from obsval._data.overview import Overview
from obsval._notation.measures import Measure
from obsval._results.inspection import Inspection
from obsval._views.layout import plural, sections, table
from obsval._views.wording import channels_words

_LISTED = 10


def facts(pilot: Overview) -> list[tuple[str, str]]:
    """What was understood, as labelled lines."""
    cohort = pilot.cohort
    summary = pilot.cohort.summary
    grid = pilot.timeline.grid
    axis = pilot.timeline.axis
    if pilot.values is not None:
        values = "from {low:.5g} to {high:.5g}, mean {mean:.5g}".format_map(pilot.values)
        values = Measure(pilot.unit).after(values)
    else:
        shares = [f"{name} {share:.1%}" for name, share in (pilot.states or {}).items()]
        values = ", ".join(shares[:_LISTED]) + (", …" if len(shares) > _LISTED else "")
    reading = "a bin's average" if grid.binned else "the nearest value"
    noise = cohort.replicate_noise
    subjects = plural(len(set(cohort.subjects)), "subject")
    ends = map(axis.label, grid.times[[0, -1]])
    signal = "mean over the places" if pilot.shown.scope.is_network else cohort.signal
    lines = {
        "Layout": f"{summary.layout}, {plural(summary.entries, 'episode' if summary.step is None else 'sample')}",
        "Signal": f"{signal}: {values}",
        "Channels": channels_words(grid.channels) if grid.channels else None,
        "Span": summary.span,
        "Step": summary.step,
        "Units": f"{len(cohort.names):,} of {subjects}; {len(cohort.left_out):,} left out",
        "Grid": f"{plural(grid.size, 'time')}, {' to '.join(ends)}; a reading is {reading}",
        "Coverage": f"median {np.median(cohort.coverage):.1%}, lowest {cohort.coverage.min():.1%}; "
        f"{np.isnan(pilot.profile).mean():.1%} of readings missing",
        "Covariates": ", ".join(cohort.covariates),
        "Replicates": None if noise is None else f"a mean's error variance is {noise:.4g}",
    }
    untimed = ("Span", "Grid") if grid.size == 1 and summary.span == "0 to 0" else ()
    return [(label, line) for label, line in lines.items() if line and label not in untimed]


def facts_with_target(result: Inspection) -> list[tuple[str, str]]:
    if (targets := result.targets) is None:
        return facts(result.overview)
    line = f"{result.target}: from {targets.min():.4g} to {targets.max():.4g}, mean {targets.mean():.4g}"
    shown = result.overview.shown
    says_times = any(scope.words for scope in shown.scopes) and result.overview.cohort.outcome is None
    meaning = [("It is", shown.words)] if says_times else []
    return [*facts(result.overview), ("Target", result.overview.measure.after(line)), *meaning]


def text(result: Inspection) -> str:
    left_out = result.overview.cohort.left_out
    listed = table(["Left out", "Why"], left_out[:_LISTED]) if left_out else ""
    if len(left_out) > _LISTED:
        listed += f"\nand {len(left_out) - _LISTED:,} more; `to_dict()` lists all."
    return sections("\n".join(f"{label:<12}{line}" for label, line in facts_with_target(result)), listed)


def as_dict(result: Inspection) -> dict[str, Any]:
    pilot = result.overview
    targets = result.targets
    return {
        "layout": pilot.cohort.summary.layout,
        "units": len(pilot.cohort.names),
        "subjects": len(set(pilot.cohort.subjects)),
        "signal": pilot.cohort.signal,
        **{kind: list(names) for kind, names in vars(pilot.timeline.grid.channels).items()},
        "measured_in": pilot.unit or None,
        "values": pilot.values,
        "states": pilot.states,
        "span": pilot.cohort.summary.span,
        "step": pilot.cohort.summary.step,
        "times": pilot.timeline.grid.times.tolist(),
        "coverage": float(pilot.cohort.coverage.mean()),
        "missing_readings": float(np.isnan(pilot.profile).mean()),
        "covariates": list(pilot.cohort.covariates),
        "replicate_noise": pilot.cohort.replicate_noise,
        "target": result.target,
        "target_mean": None if targets is None else float(targets.mean()),
        "per_unit": frame(result).to_dict("records"),
        "left_out": [item._asdict() for item in pilot.cohort.left_out],
    }


def frame(result: Inspection) -> pd.DataFrame:
    pilot = result.overview
    columns = {
        "unit": pilot.cohort.names,
        "subject": pilot.cohort.subjects,
        "coverage": pilot.cohort.coverage,
    }
    return pd.DataFrame(columns if result.targets is None else columns | {"target": result.targets})
