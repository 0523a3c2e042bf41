"""Apply a saved protocol to new units."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from obsval._files import PathLike, write_text
from obsval._model.arrays import Floats
from obsval._procedure.covariates import encode
from obsval._procedure.fitted import FittedProtocol
from obsval._procedure.saved import load
from obsval._studies.comparison import Comparison
from obsval._studies.new_readings import cautions, read_units, take_readings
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
    layout, unless flags of `obsval.read` say otherwise; an array may have just one column per reading.
    With `within`, such as "30min", the nearest
    reading that close stands in for a missed one.
    """
    fitted = protocol._fitted if isinstance(protocol, Comparison) else load(protocol)
    units, predictor = read_units(readings, fitted, flags), fitted.predictor
    taken, warnings = take_readings(units.readings(predictor.target), fitted, within)
    covariates = encode(fitted.covariates, units._covariates, len(taken))
    estimates = predictor.predict(taken, covariates)
    margins = fitted.margins.half_widths(estimates, predictor.lost_variance(taken))
    bounded = np.clip([estimates, estimates - margins, estimates + margins], *_limits(fitted, taken))
    columns = (*bounded.tolist(), np.isnan(taken).sum(axis=1).tolist())
    return Predictions(
        target=predictor.target.name,
        predictions=tuple(map(Prediction, units.units, *columns)),
        warnings=(*units.warnings, *warnings, *cautions(taken, covariates, fitted)),
        _inputs=units._inputs + (protocol._inputs if isinstance(protocol, Comparison) else (Path(protocol),)),
        _fitted=fitted,
    )


def _limits(fitted: FittedProtocol, taken: Floats) -> tuple[float, float]:
    """What the target cannot pass: 0 and 1 for a share, and 0 for the mean of a signal that is never negative."""
    if fitted.predictor.is_share:
        return 0.0, 1.0
    is_amount = fitted.predictor.target.name == "mean" and not fitted.has_outcome
    return (
        0.0 if is_amount and min(fitted.signal_range[0], float(np.nanmin(taken))) >= 0 else -np.inf
    ), np.inf
