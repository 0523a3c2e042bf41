"""A trial on a pilot as a result."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from obsval._errors import InputError
from obsval._evaluation.alongside import worth_of_alongside
from obsval._evaluation.cautions import cautions, influential
from obsval._evaluation.promising import ready
from obsval._evaluation.protocol_scores import model_scores, ranked_pairs, search_notes
from obsval._evaluation.scattered import ASSUMPTIONS, ScatteredModel
from obsval._evaluation.study import Study, Trial
from obsval._model import Event, Floats, Protocol, joint
from obsval._pilot.overview import overview
from obsval._procedure.contest import Entry
from obsval._resampling.agreement import HeldOut, is_relative
from obsval._resampling.scores import Scorer, holm
from obsval._results.comparison import Difference, Kind, OnPilot, Recommendation, Search, TargetScores
from obsval._results.robustness import Resolution
from obsval._sources.model import Model

# A protocol gets no held-out score if the units have under this share of its readings.
_SELDOM = 0.45


def on_pilot(
    kind: type[Kind],
    study: Study,
    trial: Trial,
    notes: Sequence[str],
    resolution: Resolution | None,
    search: Search | None = None,
) -> Kind:
    pilot, first, entries, choice = study.pilot, study.first, trial.selection.entries, trial.selection.choice
    scorers = [
        replace(aim.scorer, starts=len(trial.contest.starts(entries[0].protocol))) for aim in study.aims
    ]
    scored = [_is_replayable(study, trial, entry) for entry in entries]
    targets = tuple(
        _target_scores(study, trial, number, scorer, scored) for number, scorer in enumerate(scorers)
    )
    validation, objective = trial.validations[0], joint([aim.calibration.worth for aim in study.aims])
    compared = np.nan_to_num(validation.plain) if first.is_certain else validation.estimates
    differences = _differences(
        scorers[0], {entries[at].protocol.name: compared[at] for at in np.flatnonzero(scored)}
    )
    name, actions = entries[choice].protocol.name, set(entries[choice].protocol.actions)
    beaten = {one.b for one in differences if one.a == name and one.distinguishable}
    rivals = {entry.protocol.name for entry in entries if set(entry.protocol.actions) != actions}
    leads = [one for one in differences if one.b == name and len(targets) == 1]
    choosing = (
        _scores(scorers[0], validation.chosen, validation.chosen_plain) if targets[0].expected else None
    )
    notes = [
        *(note for aim in study.aims for note in pilot.notes_for(aim.target)),
        *notes,
        *search_notes(trial.contest, entries, objective),
    ]
    notes += [*study.independence.notes, *cautions(study, targets, choice, leads)]
    if unscored := [
        entry.protocol.name for entry, is_scored in zip(entries, scored, strict=True) if not is_scored
    ]:
        notes.append(
            f"The units seldom have the readings of {', '.join(unscored)}, so that has no held-out score. {ASSUMPTIONS}"
        )
    for aim, scorer, one in zip(study.aims, scorers, trial.validations, strict=True):
        if aim.is_certain:
            notes.append(
                f"{aim.target.name} happens in every unit of the pilot, so there is nothing to predict and no R². "
                "Its model values, and their differences, are the share of units in which it is seen."
            )
            continue
        notes += influential(study, aim, scorer, one.estimates[choice]) if scored[choice] else []
        if scorer.calls(one.estimates[choice], one.plain[choice]) is not None:
            notes.append(
                f"A fitted estimate is above the cut-off of {scorer.cutoff:g} even where the readings show nothing, "
                "since it is shrunk toward the mean. Sensitivity and specificity are therefore those of the plain "
                "estimate: what the readings really show."
            )
    alongside = worth_of_alongside(study, trial, targets[0], notes)
    fitted, *others = (ready(study, trial, number, one.expected) for number, one in enumerate(targets))
    return kind(
        units=len(pilot.units),
        subjects=len(set(pilot.subjects)),
        targets=targets,
        differences=differences,
        recommended=name,
        recommendation=Recommendation(_reason(study, trial, leads), rivals <= beaten, choosing),
        resolution=resolution,
        alongside=alongside,
        search=search,
        notes=tuple(dict.fromkeys(notes)),
        seed=study.options.seed,
        inputs=pilot.inputs,
        basis=OnPilot(
            overview=overview(pilot, first.target),
            truths=first.sample.targets,
            folds=study.fold_numbers,
            by_date=study.independence.by_date,
            is_crossed=study.independence.is_crossed,
            pilot_noise=first.task.settings.pilot_noise,
            noise=study.noise,
            fitted=replace(fitted, others=tuple(others)),
        ),
        timeline=pilot.timeline,
        objective=objective,
        options=study.options,
    )


def _is_replayable(study: Study, trial: Trial, entry: Entry) -> bool:
    aim, starts = study.first, set(trial.contest.starts(entry.protocol))
    return bool(1 - np.mean([aim.task.device.missed(aim.sample, start) for start in starts]) >= _SELDOM)


def _scores(scorer: Scorer, estimates: Floats, plain: Floats) -> HeldOut:
    return scorer.held_out(estimates, scorer.calls(estimates, plain))


def _target_scores(
    study: Study, trial: Trial, number: int, scorer: Scorer, scored: list[bool]
) -> TargetScores:
    aim, validation, pilot, contest = (
        study.aims[number],
        trial.validations[number],
        study.pilot,
        trial.contest,
    )
    entries, truth, target, rows = trial.selection.entries, aim.sample.targets, aim.target, []
    scattered = cache(lambda: ScatteredModel.fit(pilot, [target], study.options.seed, study.options.jobs))
    for at, row in enumerate(
        model_scores(contest, entries, number, aim.calibration.worth, pilot.timeline, study.options)
    ):
        plain, protocol = validation.plain[at], entries[at].protocol
        if not scored[at]:
            interval = (0.0, 1.0)
            with suppress(InputError):  # with too little to fit that model to, nothing is known

                def worth(model: Model, protocol: Protocol = protocol) -> float:
                    return contest.value(model.objective(target, is_rough=True), protocol)

                interval = scattered().interval(
                    target, row.model_value, worth, contest.grid.rows(row.actions)
                )
            rows.append(replace(row, model_interval=interval))
            continue
        if isinstance(target, Event):
            row = replace(row, detection=scorer.rate(plain > 0, truth > 0))
        if aim.is_certain:
            rows.append(row)
            continue
        row = replace(row, held_out=_scores(scorer, validation.estimates[at], plain))
        if np.isnan(plain).mean() < 0.5:
            # A unit with no reading at all can only be taken for a usual one.
            filled = np.where(np.isnan(plain), aim.sample.shares @ truth, plain)
            row = replace(row, plain=scorer.held_out(filled, np.nan_to_num(plain, nan=-np.inf)))
        rows.append(row)
    own, expected = rows[trial.selection.choice].held_out, None
    if own is not None:
        expected = min(
            own, _scores(scorer, validation.chosen, validation.chosen_plain), key=lambda one: one.r2
        )
    outcome = pilot.setup.layout.outcome
    words = target.words if outcome is None else f"the outcome {outcome}"
    return TargetScores(
        target.name,
        float(truth.mean()),
        tuple(rows),
        words,
        aim.is_share,
        not aim.is_share and is_relative(truth),
        expected,
        aim.is_certain,
    )


def _differences(scorer: Scorer, estimates: dict[str, Floats]) -> tuple[Difference, ...]:
    """Every pair, the better first."""
    names = list(estimates)
    pairs = [
        (names[a], names[b]) for a, b in ranked_pairs([scorer.r2(rows)[0] for rows in estimates.values()])
    ]
    gaps = [scorer.difference(estimates[a], estimates[b]) for a, b in pairs]
    return tuple(
        Difference(
            a, b, gap.value, gap.value - gap.margin, gap.value + gap.margin, is_real and abs(gap.value) > 1e-9
        )
        for (a, b), gap, is_real in zip(pairs, gaps, holm([gap.p_value for gap in gaps]), strict=True)
    )


def _reason(study: Study, trial: Trial, leads: Sequence[Difference]) -> str:
    entries, choice = trial.selection.entries, trial.selection.choice
    if trial.contest.space is None:
        reason = (
            "it misses the fewest of the pilot's units"
            if study.first.is_certain
            else "its errors on the pilot's units are the smallest"
        )
    elif study.first.sample.has_few_dates:
        reason = "a search on so few shared periods would only learn their own ups and downs"
    elif choice:
        reason = f"it is expected to beat {entries[0].protocol.name} on new units, even allowing for the fit's optimism"
    elif set(entries[0].protocol.actions) == set(entries[-1].protocol.actions):
        reason = "the search found nothing better"
    else:
        reason = "the searched times are not expected to do better on new units, allowing for the search's optimism"
    if leads and leads[0].difference > 0.001 and not any(lead.distinguishable for lead in leads):
        return f"{reason} (the higher held-out R² of {leads[0].a} is within chance)"
    return reason
