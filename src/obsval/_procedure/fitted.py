"""A protocol that is ready for new units."""

from dataclasses import dataclass
from typing import Any

from obsval._calibration.intervals import Margins
from obsval._calibration.predictor import Predictor
from obsval._model.actions import Protocol
from obsval._notation.protocols import Timeline
from obsval._procedure.covariates import Covariate


@dataclass(frozen=True, eq=False)
class FittedProtocol:
    protocol: Protocol
    timeline: Timeline
    predictor: Predictor
    margins: Margins
    covariates: tuple[Covariate, ...]
    layout: dict[str, Any]  # the pilot's source flags
    signal_range: tuple[float, float]  # the pilot's lowest and highest reading
    has_outcome: bool = False
