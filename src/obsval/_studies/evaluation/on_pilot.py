"""A contest on a pilot, where held-out units have the last word."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from obsval._calibration.fit import Calibration
from obsval._calibration.intervals import Margins
from obsval._calibration.stacking import stays_a_share
from obsval._procedure.contest import Contest, Entry
from obsval._procedure.fitted import FittedProtocol
from obsval._procedure.run import Plan
from obsval._studies.comparison import Difference, HeldOut, Recommendation
from obsval._studies.evaluation.cautions import cautions
from obsval._studies.evaluation.protocol_scores import protocol_scores
from obsval._studies.evaluation.scoring import held_out, held_out_differences
from obsval._studies.evaluation.study import Study
from obsval._studies.evaluation.validation import Validation


def on_pilot(
    study: Study, calibration: Calibration, contest: Contest, validation: Validation, warnings: Sequence[str]
) -> dict[str, Any]:
    """The fields of a `Comparison`."""
    sample, timeline, entries = study.sample, study.pilot._timeline, validation.plan.entries
    scores = [held_out(study, rows) for rows in validation.predictions]
    differences = held_out_differences(study, entries, validation.predictions)
    choice, reason = _recommend(validation.plan, scores, differences, contest)
    name, actions = entries[choice].protocol.name, set(entries[choice].protocol.actions)
    beaten = {
        difference.b for difference in differences if difference.a == name and difference.distinguishable
    }
    rivals = {entry.protocol.name for entry in entries if set(entry.protocol.actions) != actions}
    protocols = protocol_scores(entries, scores, calibration.objective, timeline, study.options)
    reading = study.pilot._warnings_for(study.settings.target)
    return {
        "units": len(sample.targets),
        "subjects": int(study.subjects.max()) + 1,
        "target": study.settings.target.name,
        "target_mean": float(sample.targets.mean()),
        "protocols": protocols,
        "differences": differences,
        "recommended": name,
        "recommendation": Recommendation(reason, rivals <= beaten, held_out(study, validation.chosen)),
        "warnings": tuple(dict.fromkeys([*reading, *warnings, *cautions(study, protocols, choice)])),
        "seed": study.options.seed,
        "_inputs": study.pilot._inputs,
        "_timeline": timeline,
        "_objective": calibration.objective,
        "_options": study.options,
        "_study": study,
        "_source_name": study.pilot._signal,
        "_is_share": stays_a_share(study.settings.target, sample.targets),
        "_fit": partial(_fit, study, validation, choice),
    }


def _recommend(
    plan: Plan, scores: list[HeldOut], differences: Sequence[Difference], contest: Contest
) -> tuple[int, str]:
    entries = plan.entries
    best = max(
        range(len(entries)), key=lambda index: (round(scores[index].r2, 9), -entries[index].protocol.cost)
    )
    if contest.space is None:
        return best, "it has the highest held-out R²"
    planned = entries[plan.choice]
    place = {entry.protocol.name: index for index, entry in enumerate(entries)}
    leads = [difference for difference in differences if difference.b == planned.protocol.name]
    for lead in leads:
        # Any protocol wins by a clear lead; a simpler one needs only about one standard error.
        if lead.distinguishable or (
            place[lead.a] < plan.choice and 4 * lead.difference > lead.high - lead.low
        ):
            return place[
                lead.a
            ], f"on held-out units it does better than {lead.b}, which the fitted model prefers"
    behind = (
        f" (the higher held-out R² of {leads[0].a} is within chance)"
        if leads and leads[0].difference > 0.001
        else ""
    )
    return plan.choice, _planned_reason(entries, planned) + behind


def _planned_reason(entries: list[Entry], planned: Entry) -> str:
    if planned is not entries[0]:
        return f"it is expected to beat {entries[0].protocol.name} on new units, even allowing for the fit's optimism"
    if set(planned.protocol.actions) == set(entries[-1].protocol.actions):
        return "the search found nothing better"
    return "the searched times are not expected to do better on new units, once the search's optimism is allowed for"


def _fit(study: Study, validation: Validation, choice: int) -> FittedProtocol:
    sample, plan = study.sample, validation.plan
    predictions, lost = validation.predictions[choice], validation.lost[choice]
    return FittedProtocol(
        plan.entries[choice].protocol,
        study.pilot._timeline,
        plan.predictors[choice],
        Margins.from_errors(predictions, predictions - sample.targets, lost, sample.weights, sample.groups),
        study.covariates,
        asdict(study.pilot._layout),
        (float(np.nanmin(sample.readings)), float(np.nanmax(sample.readings))),
        study.settings.has_outcome,
    )
