"""The method for a decision: its figure's own predictor, with values and a last step that are the decision's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from obsval._model import AnyObjective, Cut, Decision, Floats, Mask, Objective, PlainlySimulated
from obsval._model.decision_values import SimulatedDecision, normal_decision, normal_share_of_yes
from obsval._model.latent import LinearTarget
from obsval._protocol.members import AnyComponent
from obsval._protocol.methods import Method, SimulationMethod
from obsval._protocol.probability import as_answered, of_margin
from obsval._protocol.training import Training

# An outcome column holds the answers themselves, and the figure's predictor is then a line through 0s and 1s.
OF_OUTCOMES = Cut(0.5, 1.0, inclusive=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class Deciding(Method):
    """Its `target` is the figure, which `estimating` predicts and `simulating` can draw."""

    decision: Decision
    estimating: Method
    simulating: SimulationMethod
    share_of_yes: float | None  # in the pilot, if there is one

    @classmethod
    def of(
        cls,
        decision: Decision,
        estimating: Method,
        simulating: SimulationMethod,
        share_of_yes: float | None = None,
        of_truths: Cut | None = None,
    ) -> "Deciding":
        """`of_truths` turns the training units' true values into answers, where the decision's own cut does not."""
        return cls(
            target=estimating.target,
            processes=estimating.processes,
            link=estimating.link,
            blends=estimating.blends,
            sides=estimating.sides,
            recalibrator=partial(of_margin, cut=of_truths or decision.cut, of_figure=estimating.recalibrator),
            decision=decision,
            estimating=estimating,
            simulating=simulating,
            share_of_yes=share_of_yes,
        )

    def _objective(self) -> AnyObjective:
        figure = self.estimating.objective
        if isinstance(figure, Objective) and isinstance(figure.target, LinearTarget):
            return normal_decision(
                figure, self.share_of_yes or normal_share_of_yes(figure, self.decision.cut)
            )
        own = replace(self.simulating, target=self.decision, valued_by=SimulatedDecision).objective
        assert isinstance(own, SimulatedDecision)
        return own if self.share_of_yes is None else own.with_share_of_yes(self.share_of_yes)

    def components(self, training: Training) -> tuple[AnyComponent, ...]:
        return self.estimating.components(training)

    def families(self, components: Sequence[AnyComponent]) -> list[tuple[float, Mask]]:
        return self.estimating.families(components)

    @property
    def sample_share(self) -> float:
        return self.estimating.sample_share

    def stays_a_share(self, truths: Floats) -> bool:
        return self.estimating.stays_a_share(truths)

    def plainly(self, of_truths: Cut | None = None) -> "DecidingPlainly":
        cut = self.decision.cut
        recalibrator = partial(as_answered, cut=cut, of_truths=of_truths or cut)
        return replace(DecidingPlainly(**vars(self)), recalibrator=recalibrator)


class DecidingPlainly(Deciding):
    """The answer is the one that the formula gives on the readings."""

    def _objective(self) -> AnyObjective:
        return replace(self.simulating, target=self.decision, valued_by=PlainlySimulated).objective
