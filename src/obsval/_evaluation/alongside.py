"""What a signal that is recorded alongside is worth."""

from dataclasses import replace

import numpy as np

from obsval._evaluation.study import Study, Trial
from obsval._procedure.contest import Contest
from obsval._results.comparison import Alongside, TargetScores

_NEARLY_THE_TARGET = 0.95


def worth_of_alongside(
    study: Study, trial: Trial, scores: TargetScores, notes: list[str]
) -> Alongside | None:
    """For the first target: the recommended readings with it and without it, on the same folds."""
    grid, choice, aim = study.timeline.grid, trial.selection.choice, study.first
    own = scores.protocols[choice].held_out
    if not grid.channels.alongside or own is None:
        return None
    pilot = study.pilot.without_alongside()
    target = replace(aim.target, scope=replace(aim.target.scope, grid=pilot.timeline.grid))
    bare = Study.prepare(pilot, [target], study.options)
    protocol = trial.selection.entries[choice].protocol
    contest = Contest(
        pilot.timeline.grid,
        (protocol,),
        shifts={name: one for name, one in trial.contest.shifts.items() if name == protocol.name},
    )
    estimates = bare.run(contest, study.folds).validations[0].estimates[0]
    alone = (
        aim.calibration.worth.value(np.zeros((0, grid.width)), np.zeros(0))
        if not aim.task.settings.learner.is_plain
        else 0.0
    )
    if alone > _NEARLY_THE_TARGET:
        notes.append(
            f"With no reading at all, {' and '.join(grid.channels.alongside)} gives a model value of {alone:.3f}, "
            "so it nearly is the target. Check that it is not computed from the same measurements, and that it "
            "will be there in the study."
        )
    return Alongside(
        grid.channels.alongside,
        own,
        replace(aim.scorer, starts=len(contest.starts(protocol))).held_out(estimates),
    )
