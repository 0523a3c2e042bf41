"""Apply a saved protocol to new units."""

import numpy as np

from obsval._evaluation.new_readings import cautions, open_saved, read_units, take_readings, unlike_pilot
from obsval._options.declare import takes
from obsval._options.requests import PredictRequest
from obsval._procedure.covariates import encode
from obsval._results.predictions import Prediction, Predictions


@takes(PredictRequest)
def predict(asked: PredictRequest) -> Predictions:
    """Estimate each new unit's target from the protocol's readings.

    An array of readings may have a column for each time of the grid, or just one for each reading.
    """
    fitted, files = open_saved(asked.protocol)
    units, target = read_units(asked.readings, fitted, asked), fitted.predictor.target
    taken, warnings = take_readings(units.readings(target), fitted, asked.within)
    covariates = encode(fitted.covariates, units.cohort.covariates, len(taken))
    warnings += [
        f"{how} The estimates may be biased and their intervals too narrow; check tells, from some whole records."
        for how in unlike_pilot(taken, units, fitted)
    ]
    columns = (*fitted.predict_interval(taken, covariates).tolist(), np.isnan(taken).sum(axis=1).tolist())
    return Predictions(
        target=target.name,
        predictions=tuple(map(Prediction, units.units, *columns)),
        fitted=fitted,
        index=units.cohort.index,
        notes=(*units.notes, *warnings, *cautions(taken, covariates, fitted)),
        inputs=units.inputs + files,
    )
