"""What given protocols are worth."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from obsval._candidates.slide import positions_of
from obsval._evaluation.basis import Modelled, open_basis
from obsval._evaluation.on_model import on_model
from obsval._model import Protocol, even_indices
from obsval._notation.protocols import Timeline
from obsval._notation.templates import TEMPLATES
from obsval._options.analysis import ScoreOptions
from obsval._options.declare import takes
from obsval._options.idle import idle_in_fit
from obsval._options.requests import CompareRequest
from obsval._procedure.contest import Actions, Contest
from obsval._results.comparison import Comparison
from obsval._sources.protocols import is_file, listed_protocols, open_protocols

_MOST_STARTS = 96  # of more, so many evenly spread ones are scored


@takes(CompareRequest)
def compare(asked: CompareRequest) -> Comparison:
    """Value protocols on a pilot or a model, and say which differences are real."""
    wanted = listed_protocols(asked.protocols if asked.protocol is None else asked.protocol)
    basis = open_basis(asked.source, asked.target, asked, asked.only(ScoreOptions))
    protocols, notes = open_protocols(wanted, basis.timeline, basis.noise)
    contest = Contest(
        basis.timeline.grid,
        protocols,
        shifts=_shifts(protocols, basis.timeline, notes) if asked.any_start else {},
    )
    files = tuple(map(Path, filter(is_file, wanted)))
    if isinstance(basis, Modelled):
        result = on_model(Comparison, basis, contest, contest.entries(basis.objectives), notes)
    else:
        # These load slowly, and a model needs none of them.
        from obsval._evaluation.on_pilot import on_pilot
        from obsval._evaluation.resolution import resolve_fixed

        notes += [
            f"Only the times of {file} are used here: its predictor is refitted to these data, which hides "
            "any bias that the saved one has. To score the saved predictor as it is, use check."
            for file in files
        ]
        trial = basis.run(contest)
        result = on_pilot(
            Comparison, basis, trial, notes, resolve_fixed(basis, trial.contest) if asked.resamples else None
        )
    idle = idle_in_fit(asked, isinstance(basis, Modelled))
    return replace(result, inputs=result.inputs + files, notes=result.notes + idle)


def _shifts(
    protocols: Sequence[Protocol], timeline: Timeline, notes: list[str]
) -> dict[str, tuple[Actions, ...]]:
    """Each template at every start that fits. A protocol that names its own times keeps them."""
    shifts = {}
    for protocol in protocols:
        if protocol.name.partition(":")[0].strip().lower() not in TEMPLATES:
            notes.append(f"{protocol.name} names its own times, so `any_start=True` leaves it where it is.")
            continue
        moved = (
            sorted((action for action, _ in one), key=lambda action: action.start)
            for one in positions_of(protocol.actions, timeline)
        )
        starts = sorted(
            dict.fromkeys(map(tuple, moved)), key=lambda actions: [action.start for action in actions]
        ) or [protocol.actions]
        shifts[protocol.name] = tuple(
            starts[index] for index in even_indices(min(len(starts), _MOST_STARTS), len(starts))
        )
    return shifts
