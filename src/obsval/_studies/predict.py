"""Apply a saved protocol to new units."""

import numpy as np

from obsval._evaluation.new_readings import open_saved, read_units, take, unlike_pilot
from obsval._options.declare import takes
from obsval._options.requests import PredictRequest
from obsval._results.predictions import Interval, Prediction, Predictions


@takes(PredictRequest)
def predict(asked: PredictRequest) -> Predictions:
    """Estimate each new unit's target from the protocol's readings.

    An array of readings may have a column for each time of the grid, or just one for each reading.
    """
    fitted, files = open_saved(asked.protocol)
    units, everyone = read_units(asked.readings, fitted, asked), (fitted, *fitted.others)
    read = [take(units, one, asked.within) for one in everyone]
    taken, notes = read[0]
    notes += [
        f"{how} The estimates may be biased and their intervals too narrow; check tells, from some whole records."
        for how in unlike_pilot(taken.readings, units, fitted)
    ]
    intervals = {
        one.target.name: one.predict_interval(own).T.tolist()
        for one, (own, _) in zip(everyone, read, strict=True)
    }
    predictions = [
        Prediction(unit, missed, {name: Interval(*rows[at]) for name, rows in intervals.items()})
        for at, (unit, missed) in enumerate(
            zip(units.units, np.isnan(fitted.paid(taken.readings)).sum(axis=1).tolist(), strict=True)
        )
    ]
    return Predictions(
        target=fitted.target.name,
        predictions=tuple(predictions),
        fitted=fitted,
        index=units.cohort.index,
        notes=(*units.notes, *notes),
        inputs=units.inputs + files,
    )
