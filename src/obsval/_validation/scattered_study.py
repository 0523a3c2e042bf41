"""A study of a few readings per unit at scattered times, which give a model and no held-out scores."""

from collections.abc import Sequence
from dataclasses import replace

from attrs import evolve

from obsval._data.overview import overview
from obsval._data.pilot import Pilot
from obsval._model import Protocol, Target
from obsval._options.analysis import ScoreOptions
from obsval._results.comparison import ProtocolScore
from obsval._sources.model import Model
from obsval._sources.scattered import ASSUMPTIONS, ScatteredModel
from obsval._validation.candidates import Candidates
from obsval._validation.model_study import ModelStudy


class ScatteredStudy(ModelStudy):
    def __init__(self, pilot: Pilot, targets: Sequence[Target], options: ScoreOptions) -> None:
        self.scattered = ScatteredModel.fit(pilot, targets, options.seed, options.jobs)
        super().__init__(self.scattered.model, targets, options)
        self.overview = overview(pilot, targets[0])
        self.setup = replace(pilot.setup, layout=evolve(pilot.setup.layout, outcome=None, min_coverage=None))
        self.reading_notes = pilot.notes
        notes = []
        if pilot.cohort.outcome is not None:
            notes.append(
                "With scattered readings, the target comes from a model of the signal, so the outcome column is not used."
            )
        notes.append(
            f"The units seldom have a protocol's readings, so there is no held-out score. {ASSUMPTIONS}"
        )
        self.source_notes = tuple(notes)

    def interval(self, target: Target, candidates: Candidates, row: ProtocolScore) -> tuple[float, float]:
        starts = candidates.starts(Protocol(row.name, row.actions))

        def value(model: Model) -> float:
            return self.valuation(model, target, candidates.seeks_detection).value(*starts)

        return self.scattered.interval(target, row.model_value, value, self.timeline.grid.rows(row.actions))
