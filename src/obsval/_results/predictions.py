"""The result of `predict`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from obsval._data.index import UnitIndex
from obsval._files import PathLike, write_text
from obsval._protocol.fitted import FittedProtocol
from obsval._resampling.decisions import Verdict, verdict_of
from obsval._results.result import Of, Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval. That of a yes or no is a probability, and has a `decision`."""

    estimate: float
    low: float
    high: float
    decision: Verdict | None = None

    @classmethod
    def of(cls, figures: Sequence[float], certainty: float | None) -> "Interval":
        estimate, low, high = figures
        return cls(estimate, low, high, None if certainty is None else verdict_of(estimate, certainty))


@dataclass(frozen=True)
class Prediction:
    """A unit's `estimates` by target, and how many readings it lacked. The rest is of the first target."""

    unit: str
    missed: int
    estimates: dict[str, Interval] = field(hash=False)
    unlike_pilot: bool = False  # its readings are far from those of every unit of the pilot
    missing_alongside: dict[str, float] = field(default_factory=dict, hash=False)  # each one's missing share

    estimate = Of[float]("first")
    low = Of[float]("first")
    high = Of[float]("first")
    decision = Of[Verdict | None]("first")

    @property
    def first(self) -> Interval:
        return next(iter(self.estimates.values()))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Predictions(Result):
    """Each new unit's estimate, in the order of the units' names.

    Attributes
    ----------
    target
        The first target.
    predictions
        For each `unit`: its `estimate` from `low` to `high`, how many readings it `missed`, whether it is
        `unlike_pilot`, and its `estimates` for every target. A true-or-false target also has its `decision`.
        `missing_alongside` is the share of the target's time for which each signal alongside is missing. If that is
        over half, and the target or the pace needs the signal, the estimate is NaN, and null in the JSON.
    """

    view: ClassVar[str] = "predictions"

    target: str
    predictions: tuple[Prediction, ...]
    fitted: FittedProtocol
    as_taken: bool = False  # every reading that was given is used, at its own time
    index: UnitIndex
    certainty: float | None = None  # at which a yes or no is decided

    def per_unit(self) -> "pd.DataFrame":
        """The table of `to_frame` on the caller's own index, so that it joins back on the readings."""
        return self.index.table(self.to_frame().to_dict("series"))

    def to_csv(self, path: PathLike) -> None:
        """Write one row per unit. A name that a spreadsheet would run as a formula is marked as text."""
        write_text(path, self._text_view.csv(self), self.inputs)
