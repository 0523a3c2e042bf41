"""A study of a model: one that is assumed, or fitted to readings on which no protocol can be replayed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from obsval._data.overview import Overview
from obsval._data.setup import Setup
from obsval._data.signal import Signal
from obsval._estimation.units import Units
from obsval._model import Actions, Decision, Floats, Objective, Observation, Simulated, Target, even_indices
from obsval._options.analysis import ScoreOptions
from obsval._protocol.fitted import CalibratedEstimate, Estimate, FittedProtocol
from obsval._protocol.intervals import ConformalIntervals
from obsval._protocol.promise import Promise
from obsval._protocol.training import Readings, Training
from obsval._protocol.usual import UsualReadings
from obsval._resampling.agreement import DecisionScores, Rate
from obsval._resampling.decisions import CERTAINTY
from obsval._resampling.parallel import one_thread
from obsval._resampling.scores import Scorer
from obsval._results.comparison import Difference, ProtocolScore, Recommendation, TargetScores
from obsval._results.evidence import OnModel
from obsval._sources.model import Model
from obsval._validation.candidates import Candidates, Valuation, Valued
from obsval._validation.study import Assessment, BaseStudy, Expectation, Findings, ranked_pairs

_TIE = 1e-9
_SIMULATED_UNITS = 4000
_MOST_STARTS = 4  # that a decision is simulated at


class ModelStudy(BaseStudy):
    """An assumed model, whose values are certain. A subclass for a fitted one says how far they may be off."""

    overview: Overview | None = None  # of the data that the model was fitted to
    reading_notes: tuple[str, ...] = ()
    source_notes: tuple[str, ...] = ()

    def __init__(self, model: Model, targets: Sequence[Target], options: ScoreOptions) -> None:
        self.model = model
        self.targets = tuple(targets)
        self.options = options
        self.timeline = model.timeline
        self.noise = options.noise or 0.0
        self.inputs = model.inputs
        self.setup = Setup(model.timeline)

    def valuation(self, model: Model, target: Target, seeks_detection: bool = False) -> Valuation:
        # Another model only shows how far a value moves, which takes fewer draws.
        method = model.method(
            target, self.options.predictor, self.options.seed, is_rough=model is not self.model
        )
        return Valuation(
            target.name, method.detection if seeks_detection else method.objective, self.timeline.grid
        )

    def valuations(self, seeks_detection: bool = False) -> list[Valuation]:
        return [self.valuation(self.model, target, seeks_detection) for target in self.targets]

    def interval(
        self, target: Target, candidates: Candidates, row: ProtocolScore
    ) -> tuple[float, float] | None:
        """The 95% interval of a protocol's model value."""
        return None

    def assess(self, candidates: Candidates) -> "ModelAssessment":
        entries = candidates.valued(self.valuations(candidates.seeks_detection))
        top = max(entry.value for entry in entries)
        choice = next(index for index, entry in enumerate(entries) if entry.value >= top - _TIE)
        return ModelAssessment(self, candidates, entries, choice)

    def moments(self, target: Target) -> tuple[float, float]:
        """The target's mean and standard deviation."""
        bayes = self.model.objective(target, seed=self.options.seed)
        assert isinstance(bayes, Simulated | Objective)
        return bayes.mean + target.offset, math.sqrt(bayes.variance)

    @one_thread()
    def fitted(self, entry: Valued) -> FittedProtocol:
        """The model's own predictor for each target, with intervals from simulated units."""
        estimates = (
            self._calibrated(target, entry.protocol.actions, r2)
            for target, r2 in zip(self.targets, entry.values, strict=True)
        )
        return FittedProtocol(entry.protocol, self.setup, (), tuple(estimates))

    @cached_property
    def _simulated(self) -> Floats:
        return self.model.simulate(_SIMULATED_UNITS, seed=self.options.seed)

    @one_thread()
    def decision(self, target: Target, starts: Sequence[Actions]) -> DecisionScores | None:
        """Among simulated units, so the intervals are the simulation's alone."""
        if not isinstance(target, Decision):
            return None
        fits = [
            self._estimate(target, starts[at])
            for at in even_indices(min(len(starts), _MOST_STARTS), len(starts))
        ]
        return self._decision(target, np.array([estimates for _, estimates, _ in fits]), fits[0][2])

    def _decision(self, target: Target, estimates: Floats, training: Training) -> DecisionScores | None:
        truths = target.of_figures(training.truths)
        if not target.is_yes_or_no(truths):
            return None
        units = training.units
        certainty = self.options.certainty or CERTAINTY
        return Scorer(truths, units.weights, units.groups, units.groups, certainty=certainty).decision(
            estimates
        )

    def _estimate(self, target: Target, actions: Actions) -> tuple[Estimate, Floats, Training]:
        """With its estimates for the simulated units, and those units."""
        values = self._simulated
        truths = target.figure.of_paths(values)
        signal = Signal(self.timeline.grid, values[np.isfinite(truths)], seed=self.options.seed)
        truths = truths[np.isfinite(truths)]
        units = Units.independent(len(truths))
        observation = Observation(self.timeline.grid, actions)
        read = signal.read(observation)
        readings = Readings(read, signal.plain(target.figure, observation, read), units.covariates)
        training = Training(
            units, truths, observation, readings, observation.errors, not observation.errors.any()
        )
        method = self.model.method(target, self.options.predictor, self.options.seed)
        signal_range = (float(values.min()), float(values.max()))
        return *Estimate.fit(target, method, training, signal_range, outcome=None), training

    def _calibrated(self, target: Target, actions: Actions, r2: float) -> CalibratedEstimate:
        estimate, estimates, training = self._estimate(target, actions)
        truths = target.of_figures(training.truths)
        units = training.units
        bias = float(np.mean(estimates - truths))
        rmse = self.moments(target)[1] * math.sqrt(1 - r2)
        return CalibratedEstimate(
            estimate,
            ConformalIntervals.fit(
                estimates[None], np.zeros((1, len(truths))), truths, units, estimate.is_share
            ),
            Promise(r2, rmse, bias=bias, bias_error=rmse / math.sqrt(len(truths))).deciding(
                self._decision(target, estimates[None], training)
            ),
            UsualReadings.of(training.readings.values, units.weights, units.groups),
        )


@dataclass(frozen=True, eq=False)
class ModelAssessment(Assessment):
    study: ModelStudy

    def _with_evidence(self, number: int, rows: list[ProtocolScore]) -> TargetScores:
        target = self.study.targets[number]
        protocols = tuple(
            replace(
                row,
                detection=self._detection(target, entry),
                decision=self.study.decision(target, self.candidates.starts(entry.protocol)),
                model_interval=self.study.interval(target, self.candidates, row),
            )
            for entry, row in zip(self.entries, rows, strict=True)
        )
        return TargetScores(
            target.name, self.study.moments(target)[0], protocols, target.words, target.is_share
        )

    def _detection(self, target: Target, entry: Valued) -> Rate | None:
        """Among simulated units. The interval is the simulation's alone."""
        simulated = self.study.model.objective(target, seed=self.study.options.seed)
        if not (target.is_detectable and isinstance(simulated, Simulated)):
            return None
        grid = self.study.timeline.grid
        draws = simulated.reporting
        seen = [
            target.plain(
                np.array([grid.centre(action) for action in start]),
                simulated.readings(draws, *self.valuations[0].reads(start)),
            )
            > 0
            for start in self.candidates.starts(entry.protocol)
        ]
        return Rate.of(np.mean(seen, axis=0)[draws.truth > 0])

    def findings(self) -> Findings:
        rows = self.targets[0].protocols
        pairs = ranked_pairs([row.model_value for row in rows])
        differences = tuple(_difference(rows[a], rows[b]) for a, b in pairs)
        chosen = self.entries[self.choice]
        is_alone = sum(entry.value >= chosen.value - _TIE for entry in self.entries) == 1
        reason = "it has the highest value" if is_alone else "no other has a higher value"
        is_ahead = all(one.distinguishable for one in differences if chosen.protocol.name in (one.a, one.b))
        overview = self.study.overview
        return Findings(
            units=None if overview is None else len(overview.cohort.names),
            subjects=None if overview is None else len(set(overview.cohort.subjects)),
            differences=differences,
            recommendation=Recommendation(f"{reason} under the model", is_alone and is_ahead, None),
            alongside=None,
            basis=OnModel(self.study.model.name, overview, partial(self.study.fitted, chosen)),
        )

    def notes(self, notes: Sequence[str]) -> list[str]:
        return [*self.study.reading_notes, *notes, *self.search_notes(), *self.study.source_notes]

    def expectations(self) -> list[Expectation]:
        found = []
        for target, scores in zip(self.study.targets, self.targets, strict=True):
            row = scores.protocols[self.choice]
            mean, sd = self.study.moments(target)
            rmse = sd * math.sqrt(1 - row.model_value)
            low = row.model_value if row.model_interval is None else row.model_interval[0]
            found.append(
                Expectation(row.model_value, low, rmse, rmse / mean if mean > 0 else None, target.is_share)
            )
        return found


def _difference(a: ProtocolScore, b: ProtocolScore) -> Difference:
    gap = a.model_value - b.model_value
    if a.model_interval is not None and b.model_interval is not None:
        # Only held-out units can tell two protocols apart.
        low = a.model_interval[0] - b.model_interval[1]
        high = a.model_interval[1] - b.model_interval[0]
        return Difference(a.name, b.name, gap, low, high, False)
    margin = 0.0
    if set(a.actions) != set(b.actions):
        margin = 1.96 * math.hypot(a.simulation_error or 0, b.simulation_error or 0)
    return Difference(a.name, b.name, gap, gap - margin, gap + margin, gap - margin > _TIE)
