"""A few readings per unit, each unit at times of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from obsval._api.identify.case import Case, Posed, check_grid, form_of
from obsval._data.pilot import Pilot
from obsval._identification.evidence import Assumption, Evidence
from obsval._identification.finding import DIFFERENT
from obsval._identification.unseen import Unseen
from obsval._model import Action, Mask, Mean, error_variances
from obsval._options.requests import IdentifyRequest
from obsval._options.values import TargetLike
from obsval._results.identification import Range
from obsval._sources.model import Model
from obsval._sources.scattered import ASSUMPTIONS, ScatteredModel

_PARTS = 24


@dataclass(frozen=True, eq=False, kw_only=True)
class ScatteredCase(Case):
    fitted: ScatteredModel
    seen: Mask  # (p, p): whether some unit was read near both times

    @classmethod
    def of(cls, pilot: Pilot, given: TargetLike, asked: IdentifyRequest) -> "ScatteredCase":
        asked.refuse(["pilot_noise", "extra_reading"], "a few readings at scattered times")
        pilot = pilot.as_points()
        target = pilot.parse(given)
        grid = pilot.timeline.grid
        records = pilot.cohort.records
        form_of(target)
        check_grid(grid.size, asked.assume)
        fitted = ScatteredModel.fit(pilot, [target], asked.seed, asked.jobs)
        parts = min(_PARTS, grid.size)
        read, own = (
            ((times - grid.start) / grid.length * parts).astype(int).clip(0, parts - 1)
            for times in (records.time, grid.times)
        )
        counts = csr_array((np.ones(len(read)), (records.unit, read)), shape=(len(pilot.units), parts))
        # A reading makes no pair with itself.
        together = (counts.T @ counts).toarray() - np.diag(counts.sum(axis=0))
        unit = float(fitted.model.marginals.sd.max())
        return cls(
            timeline=pilot.timeline,
            realised=(),
            target=target,
            sd=fitted.model.marginals.sd / unit,
            unit=unit,
            noise=asked.noise or 0.0,
            inputs=pilot.inputs,
            warnings=pilot.notes_for(target),
            units=len(pilot.units),
            fitted=fitted,
            seen=(together > 0)[np.ix_(own, own)],
        )

    def pose(self, assumption: Assumption, seed: int) -> Posed:
        nothing = self.readings([self.timeline.grid.point(0)])
        return Posed(Evidence(self.loading, nothing, np.eye(2), assumption, unit_variance=True), None)

    def hidden(self, posed: Posed) -> Unseen:
        return Unseen.of(self.seen, posed.evidence.is_stationary)

    def assumptions(self, evidence: Evidence) -> list[str]:
        parts = min(_PARTS, len(self.seen))
        return [
            f"The period is cut into {parts} parts, and two parts count as known together if some unit was read in both. "
            f"That holds for {self.seen.mean():.0%} of the pairs. The verdict is for unlimited units that are read "
            "as these were.",
            *super().assumptions(evidence),
            ASSUMPTIONS,
        ]

    def _worth(self, model: Model, actions: Sequence[Action]) -> float:
        return model.objective(self.target).value(self.timeline.grid.rows(actions), error_variances(actions))

    def without_question(self, posed: Posed, actions: Sequence[Action]) -> Range:
        hidden = self.hidden(posed)
        readings = self.readings(actions)
        assumption = posed.evidence.assumption
        model = self.fitted.model
        value = self._worth(model, actions)
        low, high = self.fitted.interval(
            self.target, value, lambda refit: self._worth(refit, actions), self.timeline.grid.rows(actions)
        )
        found = Range(
            assume=assumption,
            verdict="undetermined",
            reason="The value depends on pairs of times that no unit shows together. Read some units at those pairs.",
            invisible_dimension=hidden.dimension,
            low=value,
            high=value,
            low_bound=0.0,
            high_bound=1.0,
            interval=(low, high),
        )
        if hidden.fixes(readings.joint(self.loading)):
            reason = (
                "Every pair of times that the value depends on is seen together in some units, so enough such units "
                "would give it."
            )
            return replace(found, verdict="identified", reason=reason, low_bound=value, high_bound=value)
        if type(self.target.g) is not Mean or assumption in ("decreasing", "convex"):
            return found
        lowest, highest = ends = tuple(
            hidden.furthest(model.correlation, readings, self.loading, sign) for sign in (-1.0, 1.0)
        )
        return replace(
            found,
            verdict="not identified" if highest.value - lowest.value > DIFFERENT else "undetermined",
            low=lowest.value,
            high=highest.value,
            interval=(min(low, lowest.value), max(high, highest.value)),
            witnesses=ends,
        )
