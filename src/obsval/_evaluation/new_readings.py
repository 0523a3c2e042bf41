"""The protocol's readings of new units, and what is doubtful about them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from obsval._errors import InputError
from obsval._model import Floats, Mask
from obsval._options.reading import ReadOptions
from obsval._pilot.new_units import read_new
from obsval._pilot.pilot import Pilot
from obsval._procedure.device import read_rows
from obsval._procedure.fitted import FittedProtocol

# How far beyond the pilot's range a value may lie without remark, as a share of that range.
_SLACK = 0.05


def read_units(source: Any, fitted: FittedProtocol, typed: ReadOptions) -> Pilot:
    actions, grid = fitted.protocol.actions, fitted.timeline.grid
    if (
        isinstance(source, np.ndarray)
        and source.shape[1:] == (len(actions),) != (grid.size,)
        and typed.times is None
    ):
        # One column per reading of the protocol.
        source, columns = np.full((len(source), grid.size), np.nan), source
        for action, column in zip(actions, columns.T, strict=True):
            source[:, grid.support(action)] = column[:, None]
    return read_new(source, fitted.setup, typed)


def take_readings(values: Floats, fitted: FittedProtocol, within: str | None) -> tuple[Floats, list[str]]:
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
            "Check the times, or pass `within=` to accept readings that are a little early or late."
        )
    return taken, warnings


def _take_nearest(taken: Floats, values: Floats, fitted: FittedProtocol, within: str) -> Mask:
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
            "pass `within=`, such as `within='30min'`."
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
