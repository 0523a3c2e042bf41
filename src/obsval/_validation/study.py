"""What every study can do, whatever its Process came from; and how its assessment of protocols becomes a result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from pathlib import Path
from typing import NamedTuple, Self, TypedDict

import numpy as np

from obsval._data.setup import Setup
from obsval._model import Floats, Objective, Target
from obsval._notation.protocols import Timeline
from obsval._options.analysis import ScoreOptions, SpaceOptions
from obsval._protocol.fitted import FittedProtocol
from obsval._resampling.agreement import HeldOut
from obsval._resampling.parallel import generator, one_thread
from obsval._results.comparison import Difference, ProtocolScore, Recommendation, TargetScores
from obsval._results.evidence import Alongside, OnModel, OnPilot
from obsval._results.fieldwork import Allowance, ClosedPlace
from obsval._results.robustness import Resolution, Stability, Timing
from obsval._validation.allowance import under_model
from obsval._validation.candidates import Candidates, Valuation, Valued
from obsval._validation.timing import timing

_TIMING_STREAM = 2


class BaseStudy(ABC):
    """A source with its targets. The costly work is done once, and `assess` may be asked often."""

    timeline: Timeline
    setup: Setup
    options: ScoreOptions
    targets: tuple[Target, ...]
    noise: float  # a future reading's error variance
    inputs: tuple[Path, ...]
    has_quick_ranges = False  # so that it is worth seeking the fewest readings that surely reach a goal

    @abstractmethod
    def valuations(self, seeks_detection: bool = False) -> list[Valuation]:
        """For each target, under the model of the whole source."""

    @abstractmethod
    def assess(self, candidates: Candidates) -> "Assessment": ...

    def kept(self) -> Self:
        """The same study, made ready for many assessments."""
        return self


class Expectation(NamedTuple):
    """What the recommended protocol is expected to reach for one target. `low` is the R² that it surely does."""

    r2: float
    low: float
    rmse: float
    relative_rmse: float | None
    is_share: bool
    held_out: HeldOut | None = None
    highest_rmse: float | None = None  # where the error has a range of its own


class Findings(TypedDict):
    """The fields of a result that depend on the kind of evidence."""

    units: int | None
    subjects: int | None
    differences: tuple[Difference, ...]
    recommendation: Recommendation
    alongside: Alongside | None
    basis: OnPilot | OnModel


@dataclass(frozen=True, eq=False)
class Assessment(ABC):
    """The candidates with their model values, and the one to use. A subclass adds what its evidence shows."""

    study: BaseStudy
    candidates: Candidates
    entries: list[Valued]
    choice: int

    @abstractmethod
    def _with_evidence(self, number: int, rows: list[ProtocolScore]) -> TargetScores:
        """For the target of this `number`, from the rows that the model alone gives."""

    @abstractmethod
    def findings(self) -> Findings: ...

    @abstractmethod
    def notes(self, notes: Sequence[str]) -> list[str]:
        """All the warnings, with those that are given in their place."""

    @abstractmethod
    def expectations(self) -> list[Expectation]:
        """Each one that a goal must meet, those of the first target first."""

    def robustness(self) -> tuple[Resolution | None, tuple[Stability, ...]]:
        """What a bootstrap resolves, if one was asked for; and how often other searches chose the searched times."""
        return None, ()

    def allowance_finder(self) -> Callable[[FittedProtocol, SpaceOptions], Allowance]:
        return partial(under_model, self.valuations, self.study.options.seed)

    def closed_places(self) -> tuple[ClosedPlace, ...]:
        """How well the recommended readings stand in for each place that they leave out."""
        return ()

    def with_size_chosen(self, among: Sequence[Self], least_r2: float) -> Self:
        """Allowing for the choice of this number of readings, as the first `among` others that reaches an R²."""
        return self

    @cached_property
    def valuations(self) -> list[Valuation]:
        return self.study.valuations(self.candidates.seeks_detection)

    @cached_property
    @one_thread()
    def targets(self) -> tuple[TargetScores, ...]:
        return tuple(
            self._labelled(self._with_evidence(number, self._rows(number)), target)
            for number, target in enumerate(self.study.targets)
        )

    def _labelled(self, scores: TargetScores, target: Target) -> TargetScores:
        setup = self.study.setup
        return replace(scores, words=setup.words(target), unit=setup.measure(target, scores.is_share).unit)

    def _rows(self, number: int) -> list[ProtocolScore]:
        valuation = self.valuations[number]
        best = max(
            *(entry.values[number] for entry in self.entries), *self.entries[-1].bests[number:][:1], -np.inf
        )
        return [
            ProtocolScore(
                name=entry.protocol.name,
                actions=entry.protocol.actions,
                labels=tuple(map(self.study.timeline.label, entry.protocol.actions)),
                cost=entry.protocol.cost,
                model_value=entry.values[number],
                held_out=None,
                simulation_error=valuation.error(entry.protocol.actions),
                given_up=best - entry.values[number] if len(entry.values) > 1 else None,
                starts=len(self.candidates.starts(entry.protocol)),
                timing=None if number else self._timing(entry),
            )
            for entry in self.entries
        ]

    def _timing(self, entry: Valued) -> Timing | None:
        options = self.study.options
        if options.jitter is None and options.miss_rate is None:
            return None
        return timing(
            self.valuations[0].objective,
            self.study.timeline,
            entry.protocol,
            jitter=options.jitter,
            miss_rate=options.miss_rate,
            random=generator(options.seed, _TIMING_STREAM),
            noise=self.valuations[0].reads(entry.protocol.actions)[1],
        )

    @property
    def correlation(self) -> Floats:
        """Between the times of the first target's signal."""
        size = self.study.timeline.grid.size
        first = int(self.study.targets[0].own_coordinates.argmax())
        return self.valuations[0].objective.correlation[first : first + size, first : first + size]

    @property
    def has_exact_values(self) -> bool:
        """Whether the search had one exact objective, so that it can prove its protocol best."""
        first, *others = self.valuations
        return not others and len(first.grid.channels.signals) < 2 and isinstance(first.objective, Objective)

    def search_notes(self) -> list[str]:
        found = self.entries[-1].found
        method = self.candidates.options.search
        if found is None or found.proven_optimal:
            return []
        if found.is_cut_short and method != "forward":
            return ["`time_limit=` stopped the search before it was done, so a better protocol may exist."]
        if method != "exact" or self.has_exact_values:
            return []
        return [
            "`search='exact'` needs exact values, and with several targets at most 300,000 protocols. Swaps were used, "
            "which prove nothing."
        ]


def ranked_pairs(scores: Sequence[float]) -> list[tuple[int, int]]:
    """Every pair of indices, the higher score first."""
    return list(combinations(sorted(range(len(scores)), key=lambda index: -scores[index]), 2))
