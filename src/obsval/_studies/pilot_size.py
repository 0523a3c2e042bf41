"""How many subjects it takes to tell two protocols apart."""

import math

import numpy as np

from obsval._candidates.space import build_space
from obsval._errors import InputError
from obsval._evaluation.study import Study
from obsval._evaluation.usable import is_scattered
from obsval._model import Floats
from obsval._options.analysis import FitOptions, ScoreOptions, SearchOptions
from obsval._options.declare import takes
from obsval._options.idle import idle_in_fit
from obsval._options.requests import PilotSizeRequest
from obsval._options.values import one_target
from obsval._pilot.read import read
from obsval._procedure.contest import Contest, space_protocol
from obsval._resampling.parallel import generator
from obsval._resampling.scores import Scorer
from obsval._results.pilot_size import PilotSize, resolved_gap, size_needed
from obsval._sources.model import Model
from obsval._sources.opening import open_source

_RIVAL_STREAM = 5
_DRAWN, _RIVALS = 30, 10
_SIMULATED_UNITS = 400


@takes(PilotSizeRequest)
def pilot_size(asked: PilotSizeRequest) -> PilotSize:
    """The number of subjects that resolves a gap in R² between protocols of `readings` readings."""
    opened, is_model = open_source(asked.source, asked), False
    if isinstance(opened, Model):
        target, is_model = opened.parse(one_target(asked.target)), True
        _ = opened.objective(target).variance  # refuses a target that the model cannot have
        units = opened.simulate(_SIMULATED_UNITS, noise=asked.pilot_noise or 0.0, seed=asked.seed)
        pilot = read(
            units, times=opened.times, weights=opened.timeline.grid.weights if opened.is_weighted else None
        )
    elif is_scattered(pilot := opened):
        raise InputError(
            "Scattered readings give no held-out scores to size a pilot by. Use a model from calibrate as the source."
        )
    study = Study.prepare(
        pilot, [pilot.parse(one_target(asked.target))], ScoreOptions(**asked.given(FitOptions))
    )
    (contest, warnings), pilot, parsed = _rivals(study, asked), study.pilot, study.first.target
    noise, unexplained = _noise(study.first.scorer, study.run(contest).validations[0].estimates)
    dates = pilot.cohort.dates if study.independence.by_date else None
    now = len(set(pilot.subjects)) if dates is None else len(np.unique(dates))
    spread = math.sqrt(noise * now * (unexplained + asked.resolution))
    needed = size_needed(spread, asked.resolution)
    if not is_model and needed > 20 * now:
        warnings.append(f"This extrapolates from {now} to {needed:,}; check it again as the pilot grows.")
    return PilotSize(
        target=parsed.name,
        readings=asked.readings,
        resolution=asked.resolution,
        subjects_now=None if is_model else now,
        resolution_now=None if is_model else resolved_gap(noise * now, unexplained, now),
        subjects_needed=needed,
        notes=(*pilot.notes_for(parsed), *warnings, *idle_in_fit(asked, is_model=False)),
        seed=asked.seed,
        inputs=opened.inputs,
        target_words=parsed.words,
        spread=spread,
        unexplained=unexplained,
        noun="subject" if dates is None else "period",
    )


def _rivals(study: Study, asked: PilotSizeRequest) -> tuple[Contest, list[str]]:
    """The better of the templates and of some random protocols: those that a user might come to compare."""
    timeline = study.pilot.timeline
    space, warnings = build_space(timeline, asked, study.noise, asked.readings)
    drawn = space.sample(_DRAWN, generator(study.options.seed, _RIVAL_STREAM))
    if len(drawn) < 2:
        raise InputError(
            f"Only one protocol has {asked.readings} readings here, so there is no gap to resolve. Ask for fewer."
        )
    rivals = (
        *Contest.over(space, SearchOptions()).fixed,
        *(space_protocol(space, one, str(one)) for one in drawn),
    )
    entries = Contest(timeline.grid, rivals).entries([study.first.calibration.worth])
    best = sorted(entries, key=lambda entry: -entry.value)[:_RIVALS]
    return Contest(timeline.grid, tuple(entry.protocol for entry in best)), warnings


def _noise(scorer: Scorer, estimates: Floats) -> tuple[float, float]:
    """The usual variance of a rival's gap to the first protocol, over the rival's 1 − R²; and the first one's 1 − R²."""
    best, *rivals = (max(1 - scorer.r2(one)[0], 1e-12) for one in estimates)
    variances = [scorer.difference(estimates[0], one).error ** 2 for one in estimates[1:]]
    return float(np.median(np.divide(variances, rivals))), best
