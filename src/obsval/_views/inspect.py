"""An inspection as text, JSON and a table."""

from typing import Any

import numpy as np
import pandas as pd

from obsval._pilot.pilot import Pilot
from obsval._studies.inspect import Inspection
from obsval._views.layout import plural, sections, table

_LISTED = 10


def _state_shares(pilot: Pilot) -> dict[str, float]:
    """Each state's share of all observed time, the largest first."""
    states, whole = pilot._states or (), pilot._whole
    shares = np.bincount(whole.value.astype(int), whole.weight, len(states)) / whole.weight.sum()
    return {
        states[index]: float(shares[index]) for index in np.argsort(-shares, kind="stable") if shares[index]
    }


def _numbers(pilot: Pilot) -> dict[str, float]:
    whole = pilot._whole
    mean = np.average(whole.value, weights=whole.weight)
    return {"low": float(whole.value.min()), "mean": float(mean), "high": float(whole.value.max())}


def _missing_share(pilot: Pilot) -> float:
    read = np.bincount(pilot._gridded.group, minlength=len(pilot.units) * len(pilot.times))
    return float(np.mean(read == 0))


def facts(result: Inspection) -> list[tuple[str, str]]:
    """What was understood, as labelled lines."""
    pilot = result.pilot
    summary, grid, axis = pilot._summary, pilot._timeline.grid, pilot._timeline.axis
    if pilot._states is None:
        values = "from {low:.5g} to {high:.5g}, mean {mean:.5g}".format(**_numbers(pilot))
    else:
        shares = list(_state_shares(pilot).items())
        values = ", ".join(f"{name} {share:.1%}" for name, share in shares[:_LISTED]) + ", …" * (
            len(shares) > _LISTED
        )
    reading = "a bin's average" if grid.binned else "the nearest value"
    lines = [
        (
            "Layout",
            f"{summary.layout}, {plural(summary.entries, 'episode' if summary.episodes else 'sample')}",
        ),
        ("Signal", f"{pilot._signal}: {values}"),
        ("Span", summary.span),
        ("Step", summary.step or ""),
        (
            "Units",
            f"{len(pilot.units):,} of {plural(len(set(pilot.subjects)), 'subject')}; "
            f"{len(pilot.left_out):,} left out",
        ),
        (
            "Grid",
            f"{plural(grid.size, 'time')}, {axis.label(grid.times[0])} to "
            f"{axis.label(grid.times[-1])}; a reading is {reading}",
        ),
        (
            "Coverage",
            f"median {np.median(pilot._coverage):.1%}, lowest {pilot._coverage.min():.1%}; "
            f"{_missing_share(pilot):.1%} of readings missing",
        ),
        ("Covariates", ", ".join(pilot._covariates)),
        (
            "Replicates",
            ""
            if pilot._replicate_noise is None
            else f"a mean's error variance is {pilot._replicate_noise:.4g}",
        ),
    ]
    if (targets := result.targets) is not None:
        lines.append(
            (
                "Target",
                f"{result.target}: from {targets.min():.4g} to {targets.max():.4g}, mean "
                f"{targets.mean():.4g}",
            )
        )
    return [(label, line) for label, line in lines if line]


def text(result: Inspection) -> str:
    left_out = result.pilot.left_out
    listed = table(["Left out", "Why"], left_out[:_LISTED]) if left_out else ""
    if len(left_out) > _LISTED:
        listed += f"\nand {len(left_out) - _LISTED:,} more; --json lists all."
    return sections("\n".join(f"{label:<12}{line}" for label, line in facts(result)), listed)


def as_dict(result: Inspection) -> dict[str, Any]:
    pilot, targets = result.pilot, result.targets
    return {
        "layout": pilot._summary.layout,
        "units": len(pilot.units),
        "subjects": len(set(pilot.subjects)),
        "signal": pilot._signal,
        "values": _numbers(pilot) if pilot._states is None else None,
        "states": None if pilot._states is None else _state_shares(pilot),
        "span": pilot._summary.span,
        "step": pilot._summary.step,
        "times": pilot.times.tolist(),
        "coverage": float(pilot._coverage.mean()),
        "missing_readings": _missing_share(pilot),
        "covariates": list(pilot._covariates),
        "replicate_noise": pilot._replicate_noise,
        "target": result.target,
        "target_mean": None if targets is None else float(targets.mean()),
        "per_unit": frame(result).to_dict("records"),
        "left_out": [item._asdict() for item in pilot.left_out],
    }


def frame(result: Inspection) -> pd.DataFrame:
    pilot = result.pilot
    columns = {"unit": pilot.units, "subject": pilot.subjects, "coverage": pilot._coverage}
    return pd.DataFrame(columns if result.targets is None else columns | {"target": result.targets})
