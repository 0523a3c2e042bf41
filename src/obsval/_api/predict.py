"""Apply a saved protocol to new units."""

import numpy as np

from obsval._api.saved import certainties, open_saved
from obsval._options.declare import takes
from obsval._options.requests import PredictRequest
from obsval._protocol.doubts import doubts, shifted, strangers
from obsval._protocol.new_readings import if_late, read_units, take
from obsval._protocol.unrecorded import missing_shares, too_little
from obsval._results.predictions import Interval, Prediction, Predictions


@takes(PredictRequest)
def predict(asked: PredictRequest) -> Predictions:
    """Estimate each new unit's target from the protocol's readings.

    An array of readings may have a column for each time of the grid, or just one for each reading.
    """
    fitted, files = open_saved(asked.protocol)
    certainty = dict(
        zip((one.target.name for one in fitted.targets), certainties(fitted, asked.certainty), strict=True)
    )
    units = read_units(asked.readings, fitted.setup, fitted.observation, asked)
    notes = list(units.notes)
    if asked.seed:
        notes.append(
            "`seed=` has no effect on predict, since a saved protocol gives the same estimates every time."
        )
    advice = if_late(fitted, asked.within, asked.as_taken)
    intervals = {}
    missed = np.zeros(len(units.units), dtype=int)
    is_strange = np.zeros(len(units.units), dtype=bool)
    alongside = fitted.timeline.grid.channels.alongside
    gaps = np.zeros((len(units.units), len(alongside)))
    for calibrated in fitted.targets:
        readings, remarks = take(units, fitted, calibrated, asked.within, asked.as_taken)
        notes += [*remarks, *doubts(units, fitted, calibrated, readings, advice)]
        notes += [
            f"{how} The estimates may be biased and their intervals too narrow. To find out, give some whole "
            "records of such units to check."
            for how in shifted(units, fitted, calibrated, readings)
        ]
        is_lacking = too_little(calibrated.estimate, readings).any(axis=1)
        figures = np.where(is_lacking, np.nan, calibrated.predict_interval(readings))
        intervals[calibrated.target.name] = figures.T.tolist()
        gaps = np.maximum(gaps, missing_shares(calibrated.estimate, readings))
        missed = np.maximum(missed, readings.missed(fitted.observation.paid).sum(axis=1))
        is_strange |= strangers(fitted, calibrated, readings)
    predictions = tuple(
        Prediction(
            unit,
            int(missed[at]),
            {name: Interval.of(rows[at], certainty[name]) for name, rows in intervals.items()},
            bool(is_strange[at]),
            dict(zip(alongside, gaps[at].tolist(), strict=True)),
        )
        for at, unit in enumerate(units.units)
    )
    return Predictions(
        target=fitted.first.target.name,
        predictions=predictions,
        fitted=fitted.labelled_like(units.cohort.layout),
        certainty=next(filter(None, certainty.values()), None),
        as_taken=asked.as_taken or fitted.observation.follows_units,
        index=units.cohort.index,
        notes=tuple(dict.fromkeys(notes)),
        inputs=units.inputs + files,
    )
