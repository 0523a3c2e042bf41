"""The options that `compare`, `design` and `pilot_size` share."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from obsval._errors import InputError
from obsval._model.actions import check_noise
from obsval._pilot.layout import flag

MAX_RESAMPLES = 100_000
_CHOICES = {
    "estimator": ("auto", "plug-in"),
    "predictor": ("auto", "bayes", "linear", "ridge"),
    "folds_by": ("auto", "subject", "date"),
    "weighting": ("subject", "unit"),
}
# What only a pilot can give a meaning to.
_PILOT_ONLY = (
    "estimator",
    "floor",
    "pilot_noise",
    "folds_by",
    "weighting",
    "tolerance",
    "cutoff",
    "resamples",
)


@dataclass(frozen=True, kw_only=True)
class Options:
    noise: float | None = None
    pilot_noise: float | None = None
    estimator: str = "auto"
    floor: float = 1.0
    predictor: str = "auto"
    folds_by: str = "auto"
    weighting: str = "subject"
    splits: int | None = None
    tolerance: float | None = None
    cutoff: float | None = None
    resamples: int = 0
    jitter: str | float | None = None
    miss_rate: float | None = None
    seed: int = 0
    jobs: int = 1

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f'{flag(name)} is one of {", ".join(choices)}, not "{getattr(self, name)}".')
        for name in ("noise", "pilot_noise"):
            check_noise(getattr(self, name) or 0.0, flag(name))
        faults = {
            "floor": (0 < self.floor < math.inf, "above 0"),
            "splits": (self.splits is None or 1 <= self.splits <= 100, "from 1 to 100"),
            "tolerance": (0 <= (self.tolerance or 0) < math.inf, "0 or more"),
            "cutoff": (math.isfinite(self.cutoff or 0), "a finite number"),
            "resamples": (self.resamples == 0 or 20 <= self.resamples <= MAX_RESAMPLES, "from 20 to 100,000"),
            "seed": (self.seed >= 0, "0 or more"),
            "jobs": (self.jobs >= 1 or self.jobs == -1, "at least 1, or -1 for every core"),
        }
        for name, (is_valid, allowed) in faults.items():
            if not is_valid:
                raise InputError(f"{flag(name)} must be {allowed}, not {getattr(self, name)}.")

    @classmethod
    def take(cls, given: dict[str, Any]) -> "Options":
        """Remove these options from keyword arguments."""
        for method in {"save", "report"} & set(given):
            raise InputError(f"In Python, {method} is a method of the result: call result.{method}(path).")
        return cls(**take(given, (field.name for field in fields(cls))))

    def refuse(self, names: Iterable[str], where: str) -> None:
        for name in names:
            if getattr(self, name) != getattr(Options, name):
                raise InputError(f"{flag(name)} does not apply to {where}. Leave it out.")

    def refuse_for_model(self) -> None:
        self.refuse((*_PILOT_ONLY, "splits"), "an assumed model, which has no pilot data")


def take(given: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    taken = {name: given.pop(name) for name in names if name in given}
    return {name: value for name, value in taken.items() if value is not None}
