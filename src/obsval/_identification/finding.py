"""What is found about one alternative, and the questions that any kind of target can answer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from obsval._identification.evidence import Evidence, Gap, Verdict
from obsval._identification.readings import LatentReadings
from obsval._model import Floats

# Witnesses whose values differ by more than this prove that the value is not identified.
DIFFERENT = 1e-4
# Bounds this close have met.
SAME = 1e-5


@dataclass(frozen=True, eq=False)
class Witness:
    """A compatible covariance matrix, shape (p, p), and the alternative's value under it."""

    value: float
    covariance: Floats


@dataclass(frozen=True, eq=False)
class Finding:
    """The witnesses attain the ends of a range, and no compatible model lies outside the bounds."""

    verdict: Verdict
    reason: str
    lowest: Witness
    highest: Witness
    low_bound: float
    high_bound: float


@dataclass(frozen=True, eq=False)
class Inquiry(ABC):
    """The evidence, and one model that is compatible with it."""

    evidence: Evidence
    member: Floats
    seed: int

    @abstractmethod
    def value(self, readings: LatentReadings, covariance: Floats) -> float: ...

    @abstractmethod
    def why_identified(self, readings: LatentReadings) -> str | None:
        """A reason that holds whatever the data are, if there is one."""

    @abstractmethod
    def gap(self, ahead: LatentReadings, behind: LatentReadings, *, quick: bool = False) -> Gap:
        """The largest I(ahead) − I(behind). A quick answer searches less and proves less."""

    @abstractmethod
    def with_readings(self, rows: Floats) -> "Inquiry":
        """The question after further readings of the same units, were `member` the truth."""

    @abstractmethod
    def _judge(self, lowest: Witness, highest: Witness, width: float) -> tuple[Verdict, str]:
        """The verdict from the witnesses and the distance between the bounds."""

    def find(self, readings: LatentReadings, *, quick: bool = False) -> Finding:
        if reason := self.why_identified(readings):
            only = Witness(self.value(readings, self.member), self.member)
            return Finding("identified", reason, only, only, only.value, only.value)
        nothing = LatentReadings.none(self.evidence.size)
        low, high = self.gap(nothing, readings, quick=quick), self.gap(readings, nothing, quick=quick)
        ends = Witness(abs(low.attained), low.witness), Witness(high.attained, high.witness)
        lowest, highest = sorted(ends, key=lambda witness: witness.value)
        low_bound = min(max(0.0, -low.bound), lowest.value)
        high_bound = max(min(1.0, high.bound), highest.value)
        verdict, reason = self._judge(lowest, highest, high_bound - low_bound)
        return Finding(verdict, reason, lowest, highest, low_bound, high_bound)
