"""A contest on an assumed model, where every value is exact."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from obsval._model.actions import Protocol
from obsval._model.targets import Target
from obsval._procedure.contest import Entry
from obsval._studies.comparison import Difference, Recommendation
from obsval._studies.evaluation.options import Options
from obsval._studies.evaluation.protocol_scores import protocol_scores, ranked_pairs
from obsval._studies.model import Model

if TYPE_CHECKING:
    from obsval._procedure.fitted import FittedProtocol

_TIE = 1e-9
_SIMULATED_UNITS = 4000


def on_model(model: Model, target: Target, entries: list[Entry], options: Options) -> dict[str, Any]:
    """The fields of a `Comparison`."""
    objective, values = (
        model._objective(target, options.predictor == "linear"),
        [one.value for one in entries],
    )
    choice = next(index for index, value in enumerate(values) if value >= max(values) - _TIE)
    differences = tuple(
        Difference(entries[a].protocol.name, entries[b].protocol.name, gap, gap, gap, gap > _TIE)
        for a, b in ranked_pairs(values)
        for gap in [values[a] - values[b]]
    )
    is_alone = sum(value >= max(values) - _TIE for value in values) == 1
    reason = (
        "it has the highest value under the model"
        if is_alone
        else "no other has a higher value under the model"
    )
    size = len(model.times)
    return {
        "units": None,
        "subjects": None,
        "target": target.name,
        "target_mean": float(model._objective(target).target.expected(np.zeros((1, size)), np.ones(size))[0]),
        "protocols": protocol_scores(entries, [None] * len(entries), objective, model._timeline, options),
        "differences": differences,
        "recommended": entries[choice].protocol.name,
        "recommendation": Recommendation(reason, is_alone, None),
        "seed": options.seed,
        "_inputs": model._inputs,
        "_timeline": model._timeline,
        "_objective": objective,
        "_options": options,
        "_study": None,
        "_source_name": model._name,
        "_is_share": target.is_share,
        "_fit": partial(_fit, model, target, entries[choice].protocol, options),
    }


def _fit(model: Model, target: Target, protocol: Protocol, options: Options) -> "FittedProtocol":
    """The model's own predictor, with intervals from its errors on simulated units."""
    from obsval._calibration.fit import Settings, known_calibration
    from obsval._calibration.intervals import Margins
    from obsval._calibration.sample import Sample
    from obsval._procedure.fitted import FittedProtocol
    from obsval._procedure.readings import Device
    from obsval._procedure.run import fit_protocol

    grid, marginals = model._timeline.grid, model._marginals
    readings, units = model.simulate(_SIMULATED_UNITS, seed=options.seed), np.arange(_SIMULATED_UNITS)
    targets, ones = target(readings) @ grid.weights, np.ones(len(units))
    sample = Sample(readings, targets, np.empty((len(units), 0)), ones, units, units)
    settings = Settings(target, grid.weights, predictor=options.predictor.replace("auto", "bayes"))
    calibration = known_calibration(sample, settings, model._objective(target), marginals.mean)
    predictor, errors = fit_protocol(calibration, Device(grid, 0.0, options.seed), protocol.actions)
    margins = Margins.from_errors(
        (targets + errors)[None], errors[None], np.zeros((1, len(units))), ones, units
    )
    span = (float(readings.min()), float(readings.max()))
    return FittedProtocol(protocol, model._timeline, predictor, margins, (), {}, span)
