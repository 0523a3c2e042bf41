"""The protocol's readings of new units, and what is doubtful about them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from obsval._errors import InputError
from obsval._model.arrays import Floats, Mask
from obsval._notation.times import duration_seconds, parse_clock
from obsval._pilot.layout import Layout
from obsval._pilot.pilot import Pilot
from obsval._pilot.read import read_new
from obsval._procedure.fitted import FittedProtocol
from obsval._procedure.readings import read_rows

# How far beyond the pilot's range a value may lie without remark, as a share of that range.
_SLACK = 0.05


def read_units(source: Any, fitted: FittedProtocol, flags: dict[str, Any]) -> Pilot:
    try:
        layout = Layout(**fitted.layout)
    except TypeError as error:
        raise InputError(f"The saved protocol's layout is damaged: {error}. Save it again.") from error
    _check_same_period(fitted, flags)
    actions, grid = fitted.protocol.actions, fitted.timeline.grid
    if (
        isinstance(source, np.ndarray)
        and source.shape[1:] == (len(actions),) != (grid.size,)
        and "times" not in flags
    ):
        # One column per reading of the protocol.
        source, columns = np.full((len(source), grid.size), np.nan), source
        for action, column in zip(actions, columns.T, strict=True):
            source[:, grid.support(action)] = column[:, None]
    return read_new(source, layout, fitted.timeline, **flags)


def _check_same_period(fitted: FittedProtocol, flags: dict[str, Any]) -> None:
    """The saved times count from the pilot's period start, so another one would read other clock times."""
    axis, grid = fitted.timeline.axis, fitted.timeline.grid
    start, period = flags.get("period_start"), flags.get("period")
    if start is not None and str(start) != str(fitted.layout.get("period_start")):
        clock = parse_clock(str(start))
        if axis.kind != "clock" or clock is None or abs(clock[1] % 24 - axis.origin) > 1e-9:
            raise InputError(
                "--period-start must be the pilot's, which the saved protocol keeps. Leave it out."
            )
    seconds = None if period is None else duration_seconds(str(period))
    if (
        seconds
        and axis.kind == "clock"
        and grid.cyclic
        and abs(seconds / 3600 - grid.length) > grid.tolerance
    ):
        raise InputError("--period must be the pilot's, which the saved protocol keeps. Leave it out.")


def take_readings(
    values: Floats, fitted: FittedProtocol, within: str | float | None
) -> tuple[Floats, list[str]]:
    """The readings (m, d) from values on the grid (m, p), and warnings."""
    timeline, actions = fitted.timeline, fitted.protocol.actions
    rows, warnings = timeline.grid.rows(actions), []
    taken = read_rows(values, rows, least=0.0)
    if (partial := np.isnan(read_rows(values, rows)) & ~np.isnan(taken)).any():
        warnings.append(
            f"In {_some(partial)}, a window was observed for under half its length. What is there counts as the "
            "window's average, and the intervals do not allow for that."
        )
    if within is not None and (moved := _take_nearest(taken, values, fitted, within)).any():
        warnings.append(
            f"In {_some(moved)}, a reading comes from another time within {within}. The intervals do not allow for that."
        )
    if np.isnan(taken).all():
        raise InputError(
            f"No unit has a reading at the protocol's times, {timeline.spell(actions)}. "
            "Check the times, or pass --within to accept readings that are a little early or late."
        )
    return taken, warnings


def _take_nearest(taken: Floats, values: Floats, fitted: FittedProtocol, within: str | float) -> Mask:
    """Fill missed point readings in place, using no reading twice; return which."""
    grid, actions = fitted.timeline.grid, fitted.protocol.actions
    limit = fitted.timeline.axis.parse_duration(within) + grid.tolerance
    distances = np.abs(np.array([action.start for action in actions])[:, None] - grid.times)
    missed = np.isnan(taken)
    for column, action in enumerate(actions):
        order = np.argsort(distances[column], kind="stable")
        for index in order[distances[column, order] <= limit]:
            if not action.is_window and distances[:, index].argmin() == column:
                taken[:, column] = np.where(np.isnan(taken[:, column]), values[:, index], taken[:, column])
    return missed & ~np.isnan(taken)


def cautions(taken: Floats, covariates: Floats, fitted: FittedProtocol) -> Iterator[str]:
    missed = np.isnan(taken)
    if missed.any():
        yield (
            f"In {_some(missed)}, a reading was missed, so the interval is wider. If it was only early or late, "
            "pass --within, such as --within 30min."
        )
    if (unread := missed.sum(axis=1, keepdims=True) == missed.shape[1]).any():
        yield f"In {_some(unread)}, every reading was missed: the estimate is only what is usual in the pilot."
    if np.isnan(covariates).any():
        yield (
            f"In {_some(np.isnan(covariates))}, a covariate is missing. The pilot's average stands in, and the "
            "intervals do not allow for that."
        )
    spans = [("a reading", taken, fitted.signal_range)]
    columns = [covariate for covariate in fitted.covariates for _ in covariate.columns]
    spans += [
        (one.name, covariates[:, [at]], one.span) for at, one in enumerate(columns) if one.span is not None
    ]
    for what, values, (low, high) in spans:
        if (strange := np.abs(values - (low + high) / 2) > (0.5 + _SLACK) * (high - low)).any():
            yield (
                f"In {_some(strange)}, {what} is outside the pilot's range of {low:.4g} to {high:.4g}. Check that "
                "the units of measurement are the same; such estimates are extrapolations."
            )


def _some(flagged: Mask) -> str:
    return f"{flagged.any(axis=1).sum():,} of {len(flagged):,} units" if len(flagged) > 1 else "this unit"
