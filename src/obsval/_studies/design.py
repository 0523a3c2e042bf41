"""The best protocol within a budget."""

import inspect
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from obsval._errors import InputError
from obsval._model.targets import Target
from obsval._notation.targets import TargetLike, parse_target
from obsval._procedure.contest import Contest, Entry
from obsval._studies.candidates.space import build_space
from obsval._studies.comparison import Design
from obsval._studies.evaluation.on_model import on_model
from obsval._studies.evaluation.options import Options, take
from obsval._studies.evaluation.reach import Budgets, model_curve, reach_on_model
from obsval._studies.model import Model
from obsval._studies.sources import open_source

if TYPE_CHECKING:
    from obsval._pilot.pilot import Pilot

SPACE_OPTIONS = tuple(
    name for name in inspect.signature(build_space).parameters if name not in ("timeline", "noise")
)


def design(
    source: Any = None,
    *,
    target: TargetLike,
    readings: int | None = None,
    budget: float | None = None,
    reach: float | None = None,
    search: str = "swap",
    criterion: str = "target",
    max_swaps: int | None = None,
    time_limit: float | None = None,
    **options: Any,
) -> Design:
    """Search for the best protocol, score the search on held-out units, and recommend what to use.

    Give one of `readings` (exactly so many), `budget` (their total cost) and `reach` (the fewest that
    reach this R²). The other keywords are the command's flags, with underscores: constraints such as
    `allow` and `min_gap`, and all that `compare` takes.
    """
    parsed, settings = parse_target(target), Options.take(options)
    limits = take(options, SPACE_OPTIONS)
    if sum(size is not None for size in (readings, budget, reach)) != 1 and ("slide" not in limits or reach):
        raise InputError(
            "Give exactly one of --readings (how many), --budget (their total cost) and --reach (the R² to reach)."
        )
    if reach is not None and not 0 < reach < 1:
        raise InputError(f"--reach is an R² between 0 and 1, such as 0.9, not {reach}.")
    opened = open_source(source, **options)
    rules = Contest(opened._timeline.grid, (), None, search, criterion, max_swaps, time_limit)
    budgets = Budgets(opened._timeline, rules, limits | {"readings": readings, "budget": budget})
    if isinstance(opened, Model):
        result = _design_on_model(opened, parsed, budgets, reach, settings)
    else:
        result = _design_on_pilot(opened, parsed, budgets, reach, settings)
    return replace(result, _inputs=result._inputs + budgets.files)


def _design_on_model(
    model: Model, target: Target, budgets: Budgets, goal: float | None, options: Options
) -> Design:
    options.refuse_for_model()
    objective, noise = model._objective(target, options.predictor == "linear"), options.noise or 0.0
    extras: dict[str, Any]
    if goal is None:
        contest, warnings = budgets.as_asked(noise)
        entries, extras = (
            contest.entries(objective),
            {"_make_curve": partial(model_curve, objective, contest)},
        )
    else:
        entries, warnings, extras = reach_on_model(objective, budgets, noise, goal)
    fields = on_model(model, target, entries, options)
    return Design(**fields, **_search_fields(entries[-1]), **extras, warnings=tuple(warnings))


def _design_on_pilot(
    pilot: "Pilot", target: Target, budgets: Budgets, goal: float | None, options: Options
) -> Design:
    from obsval._studies.evaluation.held_out_reach import reach_on_pilot
    from obsval._studies.evaluation.on_pilot import on_pilot
    from obsval._studies.evaluation.resolution import resolve_space, stability
    from obsval._studies.evaluation.study import Study
    from obsval._studies.evaluation.validation import calibrate_all, folds_of, validate

    study = Study.prepare(pilot, target, options)
    extras: dict[str, Any]
    if goal is None:
        contest, warnings = budgets.as_asked(study.noise)
        calibration = calibrate_all(study)
        validation = validate(study, calibration, contest, folds_of(study))
        extras = {"_make_curve": partial(model_curve, calibration.objective, contest)}
    else:
        calibration = calibrate_all(study)
        contest, validation, warnings, extras = reach_on_pilot(study, calibration, budgets, goal)
    searched = validation.plan.entries[-1]
    resolution, found = None, [outcome.last for outcome in validation.outcomes if outcome.last is not None]
    if options.resamples:
        resolution, found = resolve_space(study, calibration, contest)
    return Design(
        **on_pilot(study, calibration, contest, validation, warnings),
        **_search_fields(searched),
        **extras,
        resolution=resolution,
        stability=stability(searched.protocol, found, pilot._timeline),
    )


def _search_fields(searched: Entry) -> dict[str, Any]:
    assert searched.found is not None
    return {name: getattr(searched.found, name) for name in ("proven_optimal", "upper_bound", "evaluated")}
