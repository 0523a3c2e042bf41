"""Apply a saved protocol to new units."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from obsval._errors import InputError
from obsval._files import PathLike, write_text
from obsval._model.arrays import Floats
from obsval._pilot.layout import Layout
from obsval._pilot.read import read_new
from obsval._procedure.covariates import encode
from obsval._procedure.fitted import FittedProtocol
from obsval._procedure.readings import read_rows
from obsval._procedure.saved import load
from obsval._studies.comparison import Comparison
from obsval._studies.result import Result


@dataclass(frozen=True)
class Prediction:
    """A unit's estimate, its 95% interval, and how many of the protocol's readings it lacked."""

    unit: str
    estimate: float
    low: float
    high: float
    missed: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Predictions(Result):
    _view: ClassVar[str] = "predictions"

    target: str
    predictions: tuple[Prediction, ...]
    _fitted: FittedProtocol

    def to_csv(self, path: PathLike) -> None:
        """Write one row per unit. A name that a spreadsheet would run as a formula is marked as text."""
        from obsval._views.predictions import csv

        write_text(path, csv(self), self._inputs)


def predict(
    protocol: PathLike | Comparison, readings: Any, *, within: str | float | None = None, **flags: Any
) -> Predictions:
    """Estimate each new unit's target from the protocol's readings.

    `protocol` is a saved file, or a result of `design` or `compare`. The readings have the pilot's
    layout, unless flags of `obsval.read` say otherwise. With `within`, such as "30min", the nearest
    reading that close stands in for a missed one.
    """
    fitted = protocol._fitted if isinstance(protocol, Comparison) else load(protocol)
    timeline, predictor = fitted.timeline, fitted.predictor
    try:
        layout = Layout(**fitted.layout)
    except TypeError as error:
        raise InputError(f"The saved protocol's layout is damaged: {error}. Save it again.") from error
    units = read_new(readings, layout, timeline, **flags)
    values, rows = units.readings(predictor.target), timeline.grid.rows(fitted.protocol.actions)
    taken = read_rows(values, rows, least=0.0)
    warnings = [*units.warnings, *(f"{one.unit} was left out: {one.reason}." for one in units.left_out)]
    partial = np.isnan(read_rows(values, rows)) & ~np.isnan(taken)
    if partial.any():
        warnings.append(
            f"{partial.sum()} windows were observed for under half their length; "
            "what is there counts as the window's average."
        )
    if within is not None and (moved := _take_nearest(taken, values, fitted, within)):
        warnings.append(
            f"{moved} readings were taken from another time within {within}; the intervals do not allow for that."
        )
    if np.isnan(taken).all():
        raise InputError(
            f"No unit has a reading at the protocol's times, {timeline.spell(fitted.protocol.actions)}. "
            "Check the times, or pass --within to accept readings that are a little early or late."
        )
    covariates = encode(fitted.covariates, units._covariates, len(taken))
    estimates = predictor.predict(taken, covariates)
    margins = fitted.margins.half_widths(estimates, predictor.lost_variance(taken))
    low, high = (
        np.clip(end, 0, 1) if predictor.is_share else end
        for end in (estimates - margins, estimates + margins)
    )
    columns = (estimates, low, high, np.isnan(taken).sum(axis=1))
    return Predictions(
        target=predictor.target.name,
        predictions=tuple(map(Prediction, units.units, *(column.tolist() for column in columns))),
        warnings=(*warnings, *_cautions(taken, covariates, fitted)),
        _inputs=units._inputs + (protocol._inputs if isinstance(protocol, Comparison) else (Path(protocol),)),
        _fitted=fitted,
    )


def _take_nearest(taken: Floats, values: Floats, fitted: FittedProtocol, within: str | float) -> int:
    """Fill missed point readings in place, using no reading twice; return how many."""
    grid, actions = fitted.timeline.grid, fitted.protocol.actions
    limit = fitted.timeline.axis.parse_duration(within) + grid.tolerance
    distances = np.abs(np.array([action.start for action in actions])[:, None] - grid.times)
    missed = np.isnan(taken).sum()
    for column, action in enumerate(actions):
        order = np.argsort(distances[column], kind="stable")
        for index in order[distances[column, order] <= limit]:
            if not action.is_window and distances[:, index].argmin() == column:
                taken[:, column] = np.where(np.isnan(taken[:, column]), values[:, index], taken[:, column])
    return int(missed - np.isnan(taken).sum())


def _cautions(taken: Floats, covariates: Floats, fitted: FittedProtocol) -> Iterator[str]:
    if incomplete := np.isnan(taken).any(axis=1).sum():
        yield (
            f"{incomplete} of {len(taken)} units missed a reading, so their intervals are wider. If it was only "
            "early or late, pass --within, such as --within 30min."
        )
    if lacking := np.isnan(covariates).any(axis=1).sum():
        yield f"{lacking} units lack a covariate. The pilot's average stands in; their intervals do not allow for that."
    low, high = fitted.signal_range
    if (
        strange := ((taken < low - 0.05 * (high - low)) | (taken > high + 0.05 * (high - low)))
        .any(axis=1)
        .sum()
    ):
        yield (
            f"{strange} units have a reading outside the pilot's range of {low:.4g} to {high:.4g}. Check that "
            "the units of measurement are the same; such estimates are extrapolations."
        )
