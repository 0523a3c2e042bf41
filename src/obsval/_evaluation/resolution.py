"""What a pilot resolves if its model is right: the uniform error of a family's values, by bootstrap."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from obsval._calibration.bounds import explicit_bound
from obsval._calibration.fit import Settings
from obsval._calibration.sample import Sample
from obsval._errors import InputError
from obsval._evaluation.study import Study
from obsval._model import Action, Objective, Protocol, Worth
from obsval._notation.protocols import Timeline
from obsval._procedure.contest import Contest, space_protocol
from obsval._procedure.cross_validation import calibrate_part
from obsval._resampling.folds import bootstrap_counts
from obsval._resampling.parallel import generator, one_thread, run_all
from obsval._results.robustness import Family, Resolution, Stability
from obsval._search.constraints import Chosen
from obsval._search.many import values
from obsval._search.space import Space

_RESAMPLE_STREAM, _FAMILY_STREAM = 3, 4
_LEVEL = 0.95
# How many random protocols stand for a large family, beside those that searches pick.
_SAMPLED = 100


def resolve_fixed(study: Study, contest: Contest) -> Resolution:
    fitted = _fixed_values(contest, study.first.calibration.worth)
    draws, distance = _bootstrap(study, partial(_fixed_values, contest))
    error = _upper(np.abs(np.array(draws) - fitted).max(axis=1))
    return _resolution(study, contest, list(contest.fixed), error, distance)


def _fixed_values(contest: Contest, objective: Worth) -> Any:
    return np.array([contest.value(objective, protocol) for protocol in contest.fixed])


def resolve_space(study: Study, contest: Contest) -> tuple[Resolution, list[Protocol]]:
    """The resolution over the nested families, and the protocol that each resample's search found."""
    space, objective = contest.space, study.first.calibration.worth
    assert space is not None
    spaces = space.families() | {"fine times": space}
    contest = replace(contest, repeats=2 * len(spaces) * (1 + study.options.resamples))
    random = generator(study.options.seed, _FAMILY_STREAM)
    with one_thread():
        found = [contest.search(objective, family) for family in spaces.values()]
        members = [
            [*family.sample(_SAMPLED, random), best.chosen]
            for family, best in zip(spaces.values(), found, strict=True)
        ]
        fitted = [values(objective, contest.blurred(space), protocols) for protocols in members]
    draws, distance = _bootstrap(study, partial(_search_families, contest, list(spaces.values()), members))
    worst, best, families = np.zeros(len(draws)), max(one.value for one in found), []
    for level, name in enumerate(spaces):
        picks, claimed, sampled = zip(*(draw[level] for draw in draws), strict=True)
        with one_thread():
            worth = values(objective, contest.blurred(space), picks)
        # A family holds the coarser ones, and a resample errs most where its search ends.
        worst = np.max(
            [worst, np.abs(np.array(sampled) - fitted[level]).max(axis=1), np.abs(claimed - worth)], axis=0
        )
        error, shortfall = _upper(worst), best - found[level].value
        families.append(
            Family(name, found[level].value, float(worth.mean()), error, shortfall, shortfall + 2 * error)
        )
    supported = max(families, key=lambda family: round(family.expected, 3)).name
    protocols = [*contest.fixed, space_protocol(space, found[-1].chosen)]
    resolution = _resolution(study, contest, protocols, error, distance, tuple(families), supported)
    return resolution, [space_protocol(space, chosen) for chosen in picks]


def _search_families(
    contest: Contest, spaces: list[Space], members: list[list[Chosen]], objective: Worth
) -> list[tuple[Chosen, float, Any]]:
    found = [contest.search(objective, space) for space in spaces]
    return [
        (one.chosen, one.value, values(objective, contest.blurred(spaces[-1]), sets))
        for one, sets in zip(found, members, strict=True)
    ]


def _bootstrap(study: Study, measure: Callable[[Worth], Any]) -> tuple[list[Any], float]:
    """`measure` of the model refitted to each resample of the groups, and the 95% point of ‖K* − K̂‖."""
    options = study.options
    if len(study.aims) > 1:
        raise InputError("`resamples=` is for one target at a time. Leave it out, or give one `target=`.")
    work = partial(
        _resample,
        study.first.sample,
        study.first.task.settings,
        study.first.calibration.worth.correlation,
        measure,
        options.seed,
    )
    draws = [
        one
        for one in run_all(
            work,
            range(options.resamples),
            jobs=options.jobs,
            label="Resampling",
            way_out="Fewer `resamples=` are quicker.",
        )
        if one
    ]
    if len(draws) < _LEVEL * options.resamples:
        raise InputError("The target varies in too few subjects for a bootstrap. Leave out `resamples=`.")
    return [measured for measured, _ in draws], _upper([distance for _, distance in draws])


def _resample(
    sample: Sample,
    settings: Settings,
    fitted: Any,
    measure: Callable[[Worth], Any],
    seed: int,
    number: int,
) -> tuple[Any, float] | None:
    counts = bootstrap_counts(int(sample.groups.max()) + 1, generator(seed, _RESAMPLE_STREAM, number))
    calibration = calibrate_part(sample.resample(counts), settings)
    if calibration is None:
        return None
    # An outcome's own coordinate is in some fits only.
    size = min(len(fitted), len(calibration.worth.correlation))
    change = calibration.worth.correlation[:size, :size] - fitted[:size, :size]
    return measure(calibration.worth), float(np.abs(np.linalg.eigvalsh(change)).max())


def _upper(errors: Any) -> float:
    return float(np.quantile(errors, _LEVEL, method="higher"))


def _resolution(
    study: Study,
    contest: Contest,
    protocols: list[Protocol],
    error: float,
    distance: float,
    *nested: Any,
) -> Resolution:
    objective = study.first.calibration.worth
    ranked = sorted(((contest.value(objective, one), one.name) for one in protocols), reverse=True)
    resolved = tuple((a, b) for (high, a), (low, b) in combinations(ranked, 2) if high - low > 2 * error)
    readings = [contest.reads(one.actions) for one in protocols]
    bound = explicit_bound(objective, readings, distance) if isinstance(objective, Objective) else math.inf
    explicit = bound if math.isfinite(bound) else None
    return Resolution(study.options.resamples, error, 2 * error, resolved, explicit, bound >= 1, *nested)


def stability(searched: Protocol, others: Sequence[Protocol], timeline: Timeline) -> tuple[Stability, ...]:
    """How often other searches read each of these times; near is a quarter of an even protocol's gap."""
    if not others:
        return ()
    grid = timeline.grid
    near = grid.length / len(searched.actions) / 4

    def distances(action: Action) -> Any:
        gaps = [
            np.abs([other.start - action.start for other in protocol.actions if other.place == action.place])
            for protocol in others
        ]
        return np.array(
            [(np.minimum(gap, grid.length - gap) if grid.cyclic else gap).min(initial=np.inf) for gap in gaps]
        )

    return tuple(
        Stability(
            timeline.label(action),
            float(np.mean(distances(action) <= grid.tolerance)),
            float(np.mean(distances(action) <= near + grid.tolerance)),
            near,
        )
        for action in searched.actions
    )
