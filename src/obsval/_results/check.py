"""The result of `check`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from obsval._model import Floats
from obsval._options.analysis import AgreementOptions
from obsval._pilot.cohort import LeftOut
from obsval._pilot.index import UnitIndex
from obsval._procedure.fitted import FittedProtocol
from obsval._procedure.promise import Promise
from obsval._resampling.agreement import HeldOut
from obsval._results.result import Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Check(Result):
    """How a saved protocol does on new dense data. It `holds` unless the data show one of `failures`.

    Those are "bias", "error" (larger than promised) and "coverage" (of the 95% intervals, too low).
    `promised` is None for a file that does not hold it.
    """

    view: ClassVar[str] = "check"

    units: int
    subjects: int
    left_out: tuple[LeftOut, ...]
    target: str
    target_mean: float
    held_out: HeldOut
    coverage: float
    promised: Promise | None
    failures: tuple[str, ...]
    bias_interval: tuple[float, float]
    targets: Floats
    index: UnitIndex
    fitted: FittedProtocol
    options: AgreementOptions

    @property
    def holds(self) -> bool:
        return not self.failures

    def per_unit(self) -> "pd.DataFrame":
        """Each unit's target and estimate, on the caller's own index."""
        return self.index.table({"target": self.targets, "estimate": self.held_out.estimates[0]})
