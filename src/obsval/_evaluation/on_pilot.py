"""A trial on a pilot as a result."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from obsval._calibration.intervals import Margins
from obsval._calibration.learners import stays_a_share
from obsval._evaluation.cautions import cautions
from obsval._evaluation.protocol_scores import protocol_scores, ranked_pairs
from obsval._evaluation.study import Study, Trial
from obsval._model import Floats
from obsval._pilot.overview import overview
from obsval._procedure.contest import Entry
from obsval._procedure.fitted import FittedProtocol
from obsval._procedure.promise import Likeness, Promise
from obsval._resampling.agreement import HeldOut
from obsval._resampling.scores import holm, mean_error
from obsval._results.comparison import Difference, Kind, OnPilot, Recommendation, Search
from obsval._results.robustness import Resolution


def on_pilot(
    kind: type[Kind],
    study: Study,
    trial: Trial,
    warnings: Sequence[str],
    resolution: Resolution | None,
    search: Search | None = None,
) -> Kind:
    pilot, sample, target, objective = (
        study.pilot,
        study.sample,
        study.settings.target,
        study.calibration.objective,
    )
    entries, choice = trial.selection.entries, trial.selection.choice
    scores = [study.scorer.held_out(rows) for rows in trial.validation.estimates]
    protocols = protocol_scores(entries, scores, objective, pilot.timeline, study.options)
    differences = _differences(study, entries, trial.validation.estimates)
    name, actions = entries[choice].protocol.name, set(entries[choice].protocol.actions)
    beaten = {one.b for one in differences if one.a == name and one.distinguishable}
    rivals = {entry.protocol.name for entry in entries if set(entry.protocol.actions) != actions}
    leads = [one for one in differences if one.b == name]
    choosing = study.scorer.held_out(trial.validation.chosen)
    outcome = pilot.setup.layout.outcome
    notes = [*pilot.notes_for(target), *warnings, *cautions(study, protocols, choice, leads)]
    return kind(
        units=len(sample.targets),
        subjects=int(study.subjects.max()) + 1,
        target=target.name,
        target_mean=float(sample.targets.mean()),
        protocols=protocols,
        differences=differences,
        recommended=name,
        recommendation=Recommendation(_reason(trial, leads), rivals <= beaten, choosing),
        resolution=resolution,
        search=search,
        notes=tuple(dict.fromkeys(notes)),
        seed=study.options.seed,
        inputs=pilot.inputs,
        basis=OnPilot(
            overview(pilot, target),
            sample.targets,
            study.folds,
            study.by_date,
            study.settings.pilot_noise,
            study.noise,
            _ready(study, trial, min(scores[choice], choosing, key=lambda one: one.r2)),
        ),
        target_words=target.words if outcome is None else f"the outcome {outcome}",
        is_share=stays_a_share(target, sample.targets),
        timeline=pilot.timeline,
        objective=objective,
        options=study.options,
    )


def _differences(study: Study, entries: Sequence[Entry], predictions: Floats) -> tuple[Difference, ...]:
    """Every pair, the better first."""
    pairs = ranked_pairs([study.scorer.r2(rows)[0] for rows in predictions])
    estimates = [study.scorer.difference(predictions[a], predictions[b]) for a, b in pairs]
    real = holm([estimate.p_value for estimate in estimates])
    return tuple(
        Difference(
            entries[a].protocol.name,
            entries[b].protocol.name,
            estimate.value,
            estimate.value - estimate.margin,
            estimate.value + estimate.margin,
            is_real and abs(estimate.value) > 1e-9,
        )
        for (a, b), estimate, is_real in zip(pairs, estimates, real, strict=True)
    )


def _reason(trial: Trial, leads: Sequence[Difference]) -> str:
    entries, choice = trial.selection.entries, trial.selection.choice
    if trial.contest.space is None:
        reason = "its errors on the pilot's units are the smallest"
    elif choice:
        reason = f"it is expected to beat {entries[0].protocol.name} on new units, even allowing for the fit's optimism"
    elif set(entries[0].protocol.actions) == set(entries[-1].protocol.actions):
        reason = "the search found nothing better"
    else:
        reason = "the searched times are not expected to do better on new units, allowing for the search's optimism"
    if leads and leads[0].difference > 0.001 and not any(lead.distinguishable for lead in leads):
        return f"{reason} (the higher held-out R² of {leads[0].a} is within chance)"
    return reason


def _ready(study: Study, trial: Trial, expected: HeldOut) -> FittedProtocol:
    """The recommended protocol, with intervals from its held-out errors, and what it remembers of the pilot."""
    sample, fitted, choice = study.sample, trial.selection.recommended, trial.selection.choice
    estimates, lost = trial.validation.estimates[choice], trial.validation.lost[choice]
    errors, design = estimates - sample.targets, (sample.weights, sample.groups)
    margins = Margins.from_errors(estimates, errors, lost, *design)
    covered = np.abs(errors) <= margins.half_widths(estimates, lost)
    promise = Promise(
        r2=expected.r2,
        rmse=expected.rmse,
        # The level is uncertain by the pilot's own sampling error, and the folds may show a bias besides.
        bias_error=math.hypot(np.mean([mean_error(row, *design) for row in errors]), expected.bias),
        mse_error=float(np.mean([mean_error(row**2, *design) for row in errors]))
        / max(expected.rmse**2, 1e-300),
        coverage_error=max(
            mean_error(covered.mean(axis=0), *design), math.sqrt(0.05 * 0.95 / len(sample.targets))
        ),
        by_date=study.by_date,
        by_subject=study.options.weighting == "subject",
        pilot_noise=study.settings.pilot_noise,
    )
    likeness = Likeness.of(study.device.read(sample, fitted.protocol.actions), *design)
    return replace(fitted, margins=margins, promise=promise, likeness=likeness)
