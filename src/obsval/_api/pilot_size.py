"""How many subjects it takes to tell two protocols apart."""

import math

import numpy as np

from obsval._data.read import read
from obsval._errors import InputError
from obsval._model import Floats
from obsval._options.analysis import FitOptions, ScoreOptions, SearchOptions
from obsval._options.declare import takes
from obsval._options.idle import idle_in_fit
from obsval._options.requests import PilotSizeRequest
from obsval._options.values import one_target
from obsval._resampling.parallel import generator, one_thread
from obsval._resampling.scores import Scorer
from obsval._results.pilot_size import PilotSize, resolved_gap, size_needed
from obsval._search.building import build_space
from obsval._sources.model import Model
from obsval._sources.opening import open_source
from obsval._validation.candidates import Candidates, space_protocol
from obsval._validation.cross_validation import CrossValidation
from obsval._validation.prepared import PreparedPilot
from obsval._validation.refusals import refuse_combinations
from obsval._validation.usable import is_scattered

_RIVAL_STREAM = 5
_DRAWN = 30
_RIVALS = 10
_SIMULATED_UNITS = 400


@takes(PilotSizeRequest)
def pilot_size(asked: PilotSizeRequest) -> PilotSize:
    """The number of subjects that resolves a gap in R² between protocols of `readings` readings."""
    opened = open_source(asked.source, asked)
    is_model = isinstance(opened, Model)
    if isinstance(opened, Model):
        target = opened.parse(one_target(asked.target))
        _ = opened.objective(target).variance  # refuses a target that the model cannot have
        units = opened.simulate(_SIMULATED_UNITS, noise=asked.pilot_noise or 0.0, seed=asked.seed)
        pilot = read(
            units, times=opened.times, weights=opened.timeline.grid.weights if opened.is_weighted else None
        )
    elif is_scattered(pilot := opened):
        raise InputError(
            "Scattered readings give no held-out scores to size a pilot by. Use a model from calibrate as the source."
        )
    parsed = pilot.parse(one_target(asked.target))
    options = ScoreOptions(**asked.given(FitOptions))
    refuse_combinations("dense", pilot.timeline, [parsed], options, pilot.setup.layout)
    study = PreparedPilot(pilot, [parsed], options)
    pilot = study.pilot
    rivals, warnings = _rivals(study, asked)
    folds = CrossValidation.run(study.data, study.folds, rivals, (), options.jobs)
    noise, unexplained = _noise(
        study.scorers[0], [folds.fixed(0, one.actions).estimates for one in rivals.fixed]
    )
    dates = pilot.cohort.dates if study.independence.by_date else None
    now = len(set(pilot.subjects)) if dates is None else len(np.unique(dates))
    spread = math.sqrt(noise * now * (unexplained + asked.resolution))
    needed = size_needed(spread, asked.resolution)
    if not is_model and needed > 20 * now:
        noun = "subjects" if dates is None else "periods"
        warnings.append(
            f"The size that is needed extrapolates from {now} {noun} to {needed:,}, "
            "so it is rough. Run this again as the pilot grows."
        )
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
        target_words=parsed.words if pilot.setup.layout.outcome else pilot.setup.words(parsed),
        spread=spread,
        unexplained=unexplained,
        noun="subject" if dates is None else "period",
    )


def _rivals(study: PreparedPilot, asked: PilotSizeRequest) -> tuple[Candidates, list[str]]:
    """The better of the templates and of some random protocols: those that a user might come to compare."""
    timeline = study.pilot.timeline
    space, warnings = build_space(timeline, asked, study.noise, asked.readings)
    drawn = space.sample(_DRAWN, generator(study.options.seed, _RIVAL_STREAM))
    if len(drawn) < 2:
        raise InputError(
            f"Only one protocol has {asked.readings} readings here, so there is no gap to resolve. Ask for fewer."
        )
    rivals = (
        *Candidates.over(space, SearchOptions()).fixed,
        *(space_protocol(space, one, str(one)) for one in drawn),
    )
    with one_thread():
        entries = Candidates(rivals).valued(study.valuations())
    best = sorted(entries, key=lambda entry: -entry.value)[:_RIVALS]
    return Candidates(tuple(entry.protocol for entry in best)), warnings


def _noise(scorer: Scorer, estimates: list[Floats]) -> tuple[float, float]:
    """The usual variance of a rival's gap to the first protocol, over the rival's 1 − R²; and the first one's 1 − R²."""
    best, *rivals = (max(1 - scorer.r2(one)[0], 1e-12) for one in estimates)
    variances = [scorer.difference(estimates[0], one).error ** 2 for one in estimates[1:]]
    return float(np.median(np.divide(variances, rivals))), best
