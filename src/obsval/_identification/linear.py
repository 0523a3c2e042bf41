"""Linear targets, for which the data fix exactly the second moments of the readings and the target."""

from dataclasses import dataclass, replace

import numpy as np

from obsval._identification.classes import is_member
from obsval._identification.evidence import Gap, Verdict
from obsval._identification.finding import DIFFERENT, SAME, Inquiry, Witness
from obsval._identification.free import free_gap
from obsval._identification.invisible import invisible
from obsval._identification.readings import LatentReadings
from obsval._model import Floats
from obsval._resampling.parallel import generator


@dataclass(frozen=True, eq=False)
class LinearQuestion(Inquiry):
    def value(self, readings: LatentReadings, covariance: Floats) -> float:
        return readings.value(covariance, self.evidence.loading)

    def why_identified(self, readings: LatentReadings) -> str | None:
        evidence = self.evidence
        if readings.lies_within(evidence.rows):
            return (
                "Each of the alternative's readings is a combination of the realised readings and the target."
            )
        directions = invisible(evidence)
        if not directions.dimension:
            return "No invisible direction is left: one model of the assumed class alone fits the data."
        if directions.fixes(readings.joint(evidence.loading)):
            return "No invisible direction moves the covariance of the alternative's readings and the target."
        return None

    def gap(self, ahead: LatentReadings, behind: LatentReadings, *, quick: bool = False) -> Gap:
        evidence = self.evidence
        if evidence.frees_variances:
            return free_gap(evidence, self.member, ahead, behind)
        from obsval._identification.lead import Lead  # CVXPY takes a second to load

        is_costly = evidence.size > 32 and evidence.assumption == "decreasing"
        starts = 24 if evidence.size <= 8 else 3 if is_costly else 9
        if quick or evidence.region is not None:
            starts = 2
        return Lead(evidence, self.member, ahead, behind).solve(generator(self.seed), starts, not quick)

    def with_readings(self, rows: Floats) -> "LinearQuestion":
        return replace(self, evidence=self.evidence.with_readings(rows, self.member))

    def _judge(self, lowest: Witness, highest: Witness, width: float) -> tuple[Verdict, str]:
        # Rounding at the edge of the class can move a value by its square root; inside, it cannot.
        inside = all(
            np.linalg.eigvalsh(matrix)[0] > 0 and is_member(matrix, self.evidence.assumption, tolerance=0)
            for matrix in (lowest.covariance, highest.covariance)
        )
        if highest.value - lowest.value > (SAME / 10 if inside else DIFFERENT):
            return "not identified", (
                "Two models of the assumed class give the same realised data, and the values "
                f"{lowest.value:.6f} and {highest.value:.6f}."
            )
        if width <= SAME:
            return (
                "identified",
                f"The proven bounds meet, to within {SAME:g}, though invisible directions remain.",
            )
        return (
            "undetermined",
            "No two compatible models with different values were found, and the bounds do not meet.",
        )
