"""The result of `check`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from obsval._data.cohort import LeftOut
from obsval._data.index import UnitIndex
from obsval._model import Floats
from obsval._options.analysis import AgreementOptions
from obsval._protocol.fitted import CalibratedEstimate, FittedProtocol
from obsval._protocol.promise import Promise
from obsval._resampling.agreement import DecisionScores, HeldOut
from obsval._results.result import Of, Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, kw_only=True)
class TargetCheck:
    """`failures` may hold "bias", "error" (larger than promised), "coverage" (of the 95% intervals, too low) and
    "decisions" (wrong more often than the certainty allows)."""

    fitted: CalibratedEstimate
    truths: Floats
    held_out: HeldOut
    coverage: float
    failures: tuple[str, ...]
    bias_interval: tuple[float, float]
    # Where the errors were promised, and so were tested, as shares of the true value.
    relative_bias_interval: tuple[float, float] | None = None

    @property
    def target(self) -> str:
        return self.fitted.target.name

    @property
    def target_mean(self) -> float:
        return float(self.truths.mean())

    @property
    def promised(self) -> Promise | None:
        return self.fitted.promise


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Check(Result):
    """How a saved protocol does on new dense data. It `holds` unless the data show a failure for some target.

    The figures are of the first of `targets`. `promised` is None for a file that does not hold it.

    Attributes
    ----------
    holds, failures
        Whether it holds, and which of bias, error, coverage and decisions are worse than was promised, beyond chance.
    held_out, bias_interval
        The HeldOut scores on the new units, and the interval of their bias.
    coverage
        The share of the saved 95% intervals that hold the true value.
    decision
        For a true-or-false target, as in a ProtocolScore.
    promised
        The `r2`, `rmse` and `bias` that the pilot gave. A file of format 1 has none.
    units, subjects, left_out, target, target_mean, targets
        As in a Comparison.
    """

    view: ClassVar[str] = "check"

    units: int
    subjects: int
    left_out: tuple[LeftOut, ...]
    targets: tuple[TargetCheck, ...]
    protocol: FittedProtocol
    index: UnitIndex
    options: AgreementOptions

    target = Of[str]("first")
    target_mean = Of[float]("first")
    held_out = Of[HeldOut]("first")
    coverage = Of[float]("first")
    promised = Of[Promise | None]("first")
    failures = Of[tuple[str, ...]]("first")
    bias_interval = Of[tuple[float, float]]("first")

    @property
    def first(self) -> TargetCheck:
        return self.targets[0]

    @property
    def decision(self) -> DecisionScores | None:
        return self.held_out.decision

    @property
    def holds(self) -> bool:
        return not any(one.failures for one in self.targets)

    def per_unit(self) -> "pd.DataFrame":
        """Each unit's target and estimate, on the caller's own index."""
        return self.index.table({"target": self.first.truths, "estimate": self.held_out.estimates[0]})
