"""A contest on a model as a result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from attrs import evolve

from obsval._evaluation.basis import Modelled
from obsval._evaluation.protocol_scores import model_scores, ranked_pairs, search_notes
from obsval._model import Event, Simulated, Worth, joint
from obsval._pilot.overview import overview
from obsval._pilot.setup import Setup
from obsval._procedure.contest import Contest, Entry
from obsval._resampling.agreement import Rate
from obsval._results.comparison import (
    Difference,
    Kind,
    OnModel,
    ProtocolScore,
    Recommendation,
    Search,
    TargetScores,
)
from obsval._sources.model import Model

_TIE = 1e-9


def on_model(
    kind: type[Kind],
    basis: Modelled,
    contest: Contest,
    entries: list[Entry],
    notes: Sequence[str],
    search: Search | None = None,
) -> Kind:
    pilot, objectives = basis.pilot, basis.objectives
    targets = tuple(
        _target_scores(basis, contest, entries, number, worth) for number, worth in enumerate(objectives)
    )
    differences = tuple(
        _difference(*(targets[0].protocols[at] for at in pair))
        for pair in ranked_pairs([one.values[0] for one in entries])
    )
    top = max(entry.value for entry in entries)
    name = next(entry.protocol.name for entry in entries if entry.value >= top - _TIE)
    is_alone = sum(entry.value >= top - _TIE for entry in entries) == 1
    reason = (
        "it has the highest value under the model"
        if is_alone
        else "no other has a higher value under the model"
    )
    resolved = is_alone and all(one.distinguishable for one in differences if name in (one.a, one.b))
    notes = [*notes, *search_notes(contest, entries, joint(objectives))]
    if pilot is not None:
        from obsval._evaluation.scattered import ASSUMPTIONS

        outcome = ["The model is of the target itself, so the outcome column is not used."] * (
            pilot.cohort.outcome is not None
        )
        notes = [
            *pilot.notes,
            *notes,
            *outcome,
            f"The units seldom have a protocol's readings, so there is no held-out score. {ASSUMPTIONS}",
        ]
    setup = (
        Setup(basis.timeline)
        if pilot is None
        else replace(pilot.setup, layout=evolve(pilot.setup.layout, outcome=None, min_coverage=None))
    )
    return kind(
        units=None if pilot is None else len(pilot.units),
        subjects=None if pilot is None else len(set(pilot.subjects)),
        targets=targets,
        differences=differences,
        recommended=name,
        recommendation=Recommendation(reason, resolved, None),
        search=search,
        notes=tuple(notes),
        seed=basis.options.seed,
        inputs=basis.model.inputs,
        basis=OnModel(
            basis.model, basis.targets, setup, None if pilot is None else overview(pilot, basis.targets[0])
        ),
        timeline=basis.timeline,
        objective=joint(objectives),
        options=basis.options,
    )


def _target_scores(
    basis: Modelled, contest: Contest, entries: list[Entry], number: int, objective: Worth
) -> TargetScores:
    target, rows = basis.targets[number], []
    bayes = basis.model.objective(target, seed=basis.options.seed)
    for entry, row in zip(
        entries, model_scores(contest, entries, number, objective, basis.timeline, basis.options), strict=True
    ):
        if isinstance(target, Event) and isinstance(bayes, Simulated):
            row = replace(row, detection=_detection(bayes, contest, entry))
        if basis.scattered is not None:

            def worth(model: Model, entry: Entry = entry) -> float:
                return contest.value(basis.objective(model, target), entry.protocol)

            row = replace(
                row,
                model_interval=basis.scattered.interval(
                    target, row.model_value, worth, contest.grid.rows(row.actions)
                ),
            )
        rows.append(row)
    return TargetScores(target.name, basis.moments(target)[0], tuple(rows), target.words, target.is_share)


def _detection(simulated: Simulated, contest: Contest, entry: Entry) -> Rate:
    """Among simulated units. The interval is the simulation's alone."""
    draws, starts = simulated.reporting, contest.starts(entry.protocol)
    seen = [
        simulated.target.plain(
            np.array([contest.grid.centre(one) for one in start]),
            simulated.readings(draws, *contest.reads(start)),
        )
        > 0
        for start in starts
    ]
    return Rate.of(np.mean(seen, axis=0)[draws.truth > 0])


def _difference(a: ProtocolScore, b: ProtocolScore) -> Difference:
    gap = a.model_value - b.model_value
    margin = (
        1.96
        * float(np.hypot(a.simulation_error or 0, b.simulation_error or 0))
        * (set(a.actions) != set(b.actions))
    )
    if a.model_interval is not None and b.model_interval is not None:
        # Only held-out units can tell two protocols apart.
        (a_low, a_high), (b_low, b_high) = a.model_interval, b.model_interval
        return Difference(a.name, b.name, gap, a_low - b_high, a_high - b_low, False)
    return Difference(a.name, b.name, gap, gap - margin, gap + margin, gap - margin > _TIE)
