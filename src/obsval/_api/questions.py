"""The two questions that a study answers: what given protocols are worth, and which is the best."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from obsval._errors import InputError
from obsval._model import Actions, Protocol
from obsval._notation.protocols import Timeline
from obsval._options.analysis import SearchOptions, SpaceOptions
from obsval._options.idle import idle_in_fit, idle_in_search
from obsval._options.requests import CompareQuestion, DesignQuestion
from obsval._options.values import Amount, several
from obsval._results.comparison import Comparison, Design, Search
from obsval._search.building import build_space
from obsval._sources.protocols import MAX_PROTOCOLS, is_file, listed_protocols, open_protocols
from obsval._validation.candidates import Candidates
from obsval._validation.curve import searched_curve, thinned_curve
from obsval._validation.model_study import ModelStudy
from obsval._validation.reach import MOST_COUNTS, MOST_READINGS, Requirement, reach
from obsval._validation.refusals import refuse_combinations
from obsval._validation.starts import is_template, starts_of
from obsval._validation.study import Assessment, BaseStudy


class Wanted(NamedTuple):
    protocols: list[Any]
    equations: list[str]
    any_start: bool

    @classmethod
    def of(cls, asked: CompareQuestion) -> "Wanted":
        """It is checked before any source is read."""
        equations = [*several(asked.equations), *several(asked.equation)]
        if not all(isinstance(one, str) for one in equations) or len(equations) > MAX_PROTOCOLS:
            raise InputError(
                f"Give up to {MAX_PROTOCOLS} equations as text, such as `equation='8 + 2.4*x@2'`."
            )
        if equations and asked.any_start:
            raise InputError(
                "An equation names its own times, so `any_start=True` does not apply. Leave it out."
            )
        given = asked.protocols if asked.protocol is None else asked.protocol
        protocols = listed_protocols(given, least=0 if equations else 1)
        return cls(
            protocols, list(dict.fromkeys(" ".join(one.split()) for one in equations)), asked.any_start
        )


def compare_in(study: BaseStudy, wanted: Wanted) -> Comparison:
    protocols, notes = open_protocols(wanted.protocols, study.timeline, study.noise)
    shifts = _shifts(protocols, study.timeline, notes) if wanted.any_start else {}
    files = tuple(map(Path, filter(is_file, wanted.protocols)))
    if not isinstance(study, ModelStudy):
        notes += [
            f"Only the times of {file} are used here: its predictor is refitted to these data, which hides "
            "any bias that the saved one has. To score the saved predictor as it is, use check."
            for file in files
        ]
    if wanted.equations:
        return _with_equations(study, wanted.equations, protocols, notes, files)
    assessment = study.assess(Candidates(protocols, shifts=shifts))
    return Comparison(**_fields(assessment, notes, files), resolution=assessment.robustness()[0])


def _with_equations(
    study: BaseStudy,
    texts: list[str],
    protocols: Sequence[Protocol],
    notes: list[str],
    files: tuple[Path, ...],
) -> Comparison:
    from obsval._validation.equations import (
        Equations,
    )  # it loads slowly, and an assumed model does without it

    equations = Equations.open(study, texts)
    assessment = equations.study.assess(Candidates(equations.among(protocols)))
    return Comparison(
        **_fields(assessment, notes + equations.notes(), files),
        equations=equations.scores(assessment),
        saved_equation=equations.to_save(assessment, are_alone=not protocols),
    )


def requirement_of(asked: DesignQuestion) -> Requirement | None:
    """None where the size is given."""
    goal = None
    if asked.reach_error:
        goal = Requirement(asked.reach_error, is_error=True)
    elif asked.reach:
        goal = Requirement(Amount(asked.reach), is_error=False)
    sizes = (asked.readings, asked.budget, asked.reach, asked.reach_error)
    if sum(size is not None for size in sizes) != 1 and (asked.slide is None or goal):
        raise InputError(
            "Give exactly one of `readings=` (how many), `budget=` (their total cost), `reach=` (the R² to reach) and "
            "`reach_error=` (the error to come within)."
        )
    if goal and not goal.amount.value > 0:
        raise InputError(f"`reach_error=` must be above 0, not {goal.amount}.")
    return goal


def design_in(study: BaseStudy, asked: DesignQuestion, goal: Requirement | None) -> Design:
    options = asked.only(SearchOptions)
    refuse_combinations(None, study.timeline, study.targets, options)
    candidates, notes = _smallest(study, asked, goal)
    if asked.time_limit:  # resamples get half of it
        candidates = candidates.repeated((MOST_COUNTS if goal else 1) * (2 if study.options.resamples else 1))
    assessment, reached, curve = (
        reach(study, candidates, goal) if goal else (study.assess(candidates), None, ())
    )
    searched = assessment.entries[-1]
    found = searched.found
    assert found is not None
    resolution, stability = assessment.robustness()
    notes += idle_in_search(
        options, found.proven_optimal or (assessment.has_exact_values and not asked.time_limit)
    )
    catalogue = (Path(asked.catalogue),) if isinstance(asked.catalogue, str | os.PathLike) else ()
    search = Search(
        proven_optimal=found.proven_optimal,
        upper_bound=found.upper_bound,
        evaluated=found.evaluated,
        stability=stability,
        reach=reached,
        curve=curve,
        search_curve=partial(searched_curve, assessment.candidates, assessment.valuations),
        thin_curve=partial(thinned_curve, searched.protocol, assessment.valuations),
        options=options,
        constraints=asked.only(SpaceOptions),
        budget=asked.budget,
    )
    return Design(**_fields(assessment, notes, catalogue), resolution=resolution, search=search)


def _fields(assessment: Assessment, notes: list[str], files: tuple[Path, ...]) -> dict[str, Any]:
    """Those that a comparison and a design share."""
    study = assessment.study
    idle = idle_in_fit(study.options, isinstance(study, ModelStudy))
    return {
        **assessment.findings(),
        "targets": assessment.targets,
        "recommended": assessment.entries[assessment.choice].protocol.name,
        "closed_places": assessment.closed_places(),
        "find_allowance": assessment.allowance_finder(),
        "correlation": assessment.correlation,
        "timeline": study.timeline,
        "options": study.options,
        "notes": tuple(dict.fromkeys([*assessment.notes(notes), *idle])),
        "seed": study.options.seed,
        "inputs": study.inputs + files,
    }


def _smallest(
    study: BaseStudy, asked: DesignQuestion, goal: Requirement | None
) -> tuple[Candidates, list[str]]:
    """At the size asked for. With a goal to reach, at the fewest readings that the constraints allow."""
    most = MOST_READINGS if asked.include or asked.count else 1
    errors = []
    for count in [asked.readings] if goal is None else range(1, most + 1):
        try:
            space, warnings = build_space(study.timeline, asked, study.noise, count, asked.budget)
            return Candidates.over(space, asked.only(SearchOptions)), warnings
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _shifts(
    protocols: Sequence[Protocol], timeline: Timeline, notes: list[str]
) -> dict[str, tuple[Actions, ...]]:
    """Each template at every start that fits. A protocol that names its own times keeps them."""
    shifts = {}
    for protocol in protocols:
        if is_template(protocol):
            shifts[protocol.name] = starts_of(protocol, timeline)
        else:
            notes.append(f"{protocol.name} names its own times, so `any_start=True` leaves it where it is.")
    return shifts
