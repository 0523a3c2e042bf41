"""How many subjects it takes to tell two protocols apart."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
from scipy.special import chdtri, stdtrit

from obsval._errors import InputError
from obsval._model.actions import Protocol
from obsval._model.objective import Objective
from obsval._notation.targets import TargetLike, parse_target
from obsval._pilot.read import read
from obsval._procedure.contest import Contest, templates
from obsval._resampling.parallel import generator
from obsval._resampling.scores import Estimate
from obsval._studies.candidates.space import build_space
from obsval._studies.design import SPACE_OPTIONS
from obsval._studies.evaluation.options import Options, take
from obsval._studies.evaluation.study import MIN_UNITS, Study
from obsval._studies.evaluation.validation import calibrate_all, folds_of, validate
from obsval._studies.model import Model
from obsval._studies.result import Result
from obsval._studies.sources import open_source

POWER = 0.8
_RIVAL_STREAM = 5
_DRAWN, _RIVALS = 30, 10
_SIMULATED_UNITS = 400
# The pilot's own estimate of the error is raised to a limit that holds with this confidence.
_ASSURANCE = 0.8


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PilotSize(Result):
    """A resolution is the gap in R² between two protocols that `compare` detects four times in five.

    `subjects_now` and `resolution_now` are None for a model. For a series that is split by date,
    the subjects are its periods.
    """

    _view: ClassVar[str] = "pilot_size"

    target: str
    readings: int
    resolution: float
    subjects_now: int | None
    resolution_now: float | None
    subjects_needed: int
    _spread: float  # the standard error of a difference, times √subjects
    _noun: str

    def _resolution_at(self, subjects: int) -> float:
        return _resolution(self._spread, subjects)


def pilot_size(
    source: Any = None, *, target: TargetLike, readings: int, resolution: float, **options: Any
) -> PilotSize:
    """The number of subjects that resolves a gap in R² between protocols of `readings` readings.

    The other keywords are those of `design`.
    """
    if not 1e-4 <= resolution < 1:
        raise InputError(f"--resolution is a gap in R² from 0.0001 to 1, such as 0.05, not {resolution}.")
    parsed, settings, limits = parse_target(target), Options.take(options), take(options, SPACE_OPTIONS)
    settings.refuse(("tolerance", "cutoff", "resamples", "jitter", "miss_rate"), "pilot-size")
    opened = open_source(source, **options)
    is_model = isinstance(opened, Model)
    if isinstance(opened, Model):
        opened._objective(parsed).variance  # noqa: B018  (refuses a target that the model cannot have)
        noise = settings.pilot_noise or 0.0
        units = opened.simulate(_SIMULATED_UNITS, noise=noise, seed=settings.seed)
        pilot = read(units, times=opened.times, weights=opened._timeline.grid.weights)
    else:
        pilot = opened
    study = Study.prepare(pilot, parsed, settings)
    calibration = calibrate_all(study)
    contest, warnings = _rivals(study, calibration.objective, readings, limits)
    predictions = validate(study, calibration, contest, folds_of(study)).predictions
    errors = [_assured_error(study.scorer.difference(a, b)) for a, b in combinations(predictions, 2)]
    dates = pilot._dates if study.by_date else None
    now = study.groups if dates is None else len(np.unique(dates))
    spread = float(np.quantile(errors, 0.75)) * math.sqrt(now)
    needed = _needed(spread, resolution)
    if not is_model and needed > 20 * now:
        warnings.append(f"This extrapolates from {now} to {needed:,}; check it again as the pilot grows.")
    return PilotSize(
        target=parsed.name,
        readings=readings,
        resolution=resolution,
        subjects_now=None if is_model else now,
        resolution_now=None if is_model else _resolution(spread, now),
        subjects_needed=needed,
        warnings=(*pilot._warnings_for(parsed), *warnings),
        seed=settings.seed,
        _inputs=opened._inputs,
        _spread=spread,
        _noun="subject" if dates is None else "period",
    )


def _rivals(
    study: Study, objective: Objective, readings: int, limits: dict[str, Any]
) -> tuple[Contest, list[str]]:
    """The better of the templates and of some random protocols: those that a user might come to compare."""
    timeline = study.pilot._timeline
    space, warnings = build_space(timeline, noise=study.noise, readings=readings, **limits)
    drawn = space.sample(_DRAWN, generator(study.options.seed, _RIVAL_STREAM))
    if len(drawn) < 2:
        raise InputError(
            f"Only one protocol has {readings} readings here, so there is no gap to resolve. Ask for fewer."
        )
    rivals = [Protocol(str(chosen), tuple(space.actions[index] for index in chosen)) for chosen in drawn]
    entries = Contest(timeline.grid, (*templates(space), *rivals)).entries(objective)
    best = sorted(entries, key=lambda entry: -entry.value)[:_RIVALS]
    return Contest(timeline.grid, tuple(entry.protocol for entry in best)), warnings


def _assured_error(estimate: Estimate) -> float:
    return estimate.error * math.sqrt(estimate.freedom / chdtri(estimate.freedom, _ASSURANCE))


def _resolution(spread: float, subjects: int) -> float:
    return float(stdtrit(subjects - 1, 0.975) + stdtrit(subjects - 1, POWER)) * spread / math.sqrt(subjects)


def _needed(spread: float, gap: float) -> int:
    many = 10**9
    subjects = max(MIN_UNITS, math.floor(many * (_resolution(spread, many) / gap) ** 2))
    while _resolution(spread, subjects) > gap:
        subjects += 1
    return subjects
