"""Decide when to measure: value, compare and design temporal observation protocols.

The names listed here are the whole public API. They load on first use, so that the command starts fast.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from obsval._cli.demo import demo as demo
    from obsval._errors import InputError as InputError
    from obsval._model.actions import Action as Action
    from obsval._paper.fetch import fetch as fetch
    from obsval._paper.run import reproduce as reproduce
    from obsval._pilot.pilot import Pilot as Pilot
    from obsval._pilot.read import read as read
    from obsval._resampling.parallel import cluster as cluster
    from obsval._studies.calibrate import calibrate as calibrate
    from obsval._studies.compare import compare as compare
    from obsval._studies.comparison import Comparison as Comparison
    from obsval._studies.comparison import Design as Design
    from obsval._studies.design import design as design
    from obsval._studies.identify.result import Identification as Identification
    from obsval._studies.identify.study import identify as identify
    from obsval._studies.inspect import inspect as inspect
    from obsval._studies.model import Model as Model
    from obsval._studies.pilot_size import PilotSize as PilotSize
    from obsval._studies.pilot_size import pilot_size as pilot_size
    from obsval._studies.predict import Predictions as Predictions
    from obsval._studies.predict import predict as predict
    from obsval._studies.reproduction import Reproduction as Reproduction

__version__ = "0.1.0"

_HOMES = {
    "Action": "_model.actions",
    "Comparison": "_studies.comparison",
    "Design": "_studies.comparison",
    "Identification": "_studies.identify.result",
    "InputError": "_errors",
    "Model": "_studies.model",
    "Pilot": "_pilot.pilot",
    "PilotSize": "_studies.pilot_size",
    "Predictions": "_studies.predict",
    "Reproduction": "_studies.reproduction",
    "calibrate": "_studies.calibrate",
    "cluster": "_resampling.parallel",
    "compare": "_studies.compare",
    "demo": "_cli.demo",
    "design": "_studies.design",
    "fetch": "_paper.fetch",
    "identify": "_studies.identify.study",
    "inspect": "_studies.inspect",
    "pilot_size": "_studies.pilot_size",
    "predict": "_studies.predict",
    "read": "_pilot.read",
    "reproduce": "_paper.run",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'obsval' has no attribute {name!r}")
    return getattr(import_module(f"obsval.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
