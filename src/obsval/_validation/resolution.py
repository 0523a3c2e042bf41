"""What a pilot resolves if its model is right: the uniform error of a family's values, by bootstrap."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple, TypeVar

import numpy as np

from obsval._errors import InputError
from obsval._model import Action, Actions, Floats, Objective, Protocol
from obsval._model.paced import pace_of
from obsval._notation.protocols import Timeline
from obsval._resampling.folds import bootstrap_counts
from obsval._resampling.parallel import generator, one_thread, run_all
from obsval._results.robustness import Family, Resolution, Stability
from obsval._search.constraints import Chosen
from obsval._search.space import Space
from obsval._validation.candidates import Candidates, Valuation, space_protocol
from obsval._validation.cross_validation import has_values
from obsval._validation.explicit_bound import explicit_bound
from obsval._validation.prepared import PreparedPilot
from obsval._validation.training_fit import PilotData

_RESAMPLE_STREAM = 3
_FAMILY_STREAM = 4
_LEVEL = 0.95
# How many random protocols stand for a large family, beside those that searches pick.
_SAMPLED = 100

Measured = TypeVar("Measured")


class _Searched(NamedTuple):
    """In one family, under one resample's model."""

    chosen: Chosen
    claimed: float
    sampled: Floats  # the values of the protocols that stand for the family


def resolve_fixed(study: PreparedPilot, candidates: Candidates) -> Resolution:
    fitted = _fixed_values(candidates, study.valuations()[0])
    draws, distance = _bootstrap(study, candidates, partial(_fixed_values, candidates))
    error = _upper(np.abs(np.array(draws) - fitted).max(axis=1))
    return _resolution(study, candidates, list(candidates.fixed), error, distance)


def _fixed_values(candidates: Candidates, valuation: Valuation) -> Floats:
    return np.array([valuation.value(*candidates.starts(protocol)) for protocol in candidates.fixed])


def resolve_space(study: PreparedPilot, candidates: Candidates) -> tuple[Resolution, list[Actions]]:
    """The resolution over the nested families, and the protocol that each resample's search found."""
    space = candidates.space
    assert space is not None
    valuation = study.valuations(candidates.seeks_detection)[0]
    goal = valuation.goal(space)
    spaces = space.families() | {"fine times": space}
    candidates = replace(candidates, repeats=2 * len(spaces) * (1 + study.options.resamples))
    random = generator(study.options.seed, _FAMILY_STREAM)
    with one_thread():
        found = [candidates.search([valuation], family) for family in spaces.values()]
        members = [
            [*family.sample(_SAMPLED, random), best.chosen]
            for family, best in zip(spaces.values(), found, strict=True)
        ]
    measure = partial(_search_families, candidates, list(spaces.values()), members)
    draws, distance = _bootstrap(study, candidates, measure)
    best = max(one.value for one in found)
    worst = np.zeros(len(draws))
    families = []
    for level, name in enumerate(spaces):
        picks, claimed, sampled = zip(*(draw[level] for draw in draws), strict=True)
        with one_thread():
            true_values = goal.values(picks)
            errors = np.abs(np.array(sampled) - goal.values(members[level])).max(axis=1)
        # A family holds the coarser ones, and a resample errs most where its search ends.
        worst = np.max([worst, errors, np.abs(claimed - true_values)], axis=0)
        error = _upper(worst)
        value = found[level].value
        families.append(
            Family(name, value, float(true_values.mean()), error, best - value, best - value + 2 * error)
        )
    protocols = [*candidates.fixed, space_protocol(space, found[-1].chosen)]
    resolution = replace(
        _resolution(study, candidates, protocols, error, distance),
        families=tuple(families),
        supported=max(families, key=lambda family: round(family.expected, 3)).name,
    )
    return resolution, [space_protocol(space, chosen).actions for chosen in picks]


def _search_families(
    candidates: Candidates, spaces: list[Space], members: list[list[Chosen]], valuation: Valuation
) -> list[_Searched]:
    found = [candidates.search([valuation], space) for space in spaces]
    goal = valuation.goal(spaces[-1])
    return [
        _Searched(one.chosen, one.value, goal.values(sets)) for one, sets in zip(found, members, strict=True)
    ]


def _bootstrap(
    study: PreparedPilot, candidates: Candidates, measure: Callable[[Valuation], Measured]
) -> tuple[list[Measured], float]:
    """`measure` of the model refitted to each resample of the groups, and the 95% point of ‖K* − K̂‖."""
    options = study.options
    fitted = study.valuations()[0].objective.correlation
    outcomes = run_all(
        partial(_resample, study.data, candidates.seeks_detection, fitted, measure),
        range(options.resamples),
        jobs=options.jobs,
        label="Resampling",
        way_out="Fewer `resamples=` are quicker.",
    )
    draws = [one for one in outcomes if one is not None]
    if len(draws) < _LEVEL * options.resamples:
        raise InputError("The target varies in too few subjects for a bootstrap. Leave out `resamples=`.")
    return [measured for measured, _ in draws], _upper(np.array([distance for _, distance in draws]))


def _resample(
    data: PilotData,
    seeks_detection: bool,
    fitted: Floats,
    measure: Callable[[Valuation], Measured],
    number: int,
) -> tuple[Measured, float] | None:
    random = generator(data.settings.seed, _RESAMPLE_STREAM, number)
    (fit,) = data.fit(data.units.resample(bootstrap_counts(int(data.units.groups.max()) + 1, random)))
    if fit is None or not has_values(fit):
        return None
    # An outcome's own coordinate is in some fits only.
    correlation = fit.method.objective.correlation
    size = min(len(fitted), len(correlation))
    change = correlation[:size, :size] - fitted[:size, :size]
    return measure(fit.valuation(seeks_detection)), float(np.abs(np.linalg.eigvalsh(change)).max())


def _upper(errors: Floats) -> float:
    return float(np.quantile(errors, _LEVEL, method="higher"))


def _resolution(
    study: PreparedPilot, candidates: Candidates, protocols: list[Protocol], error: float, distance: float
) -> Resolution:
    valuation = study.valuations(candidates.seeks_detection)[0]
    ranked = sorted(((valuation.value(*candidates.starts(one)), one.name) for one in protocols), reverse=True)
    resolved = tuple((a, b) for (high, a), (low, b) in combinations(ranked, 2) if high - low > 2 * error)
    bound = math.inf
    protocols = [one for one in protocols if pace_of(one.actions) is None]  # the bound is for fixed times
    if protocols and isinstance(valuation.objective, Objective):
        bound = explicit_bound(
            valuation.objective, [valuation.reads(one.actions) for one in protocols], distance
        )
    explicit = bound if math.isfinite(bound) else None
    return Resolution(study.options.resamples, error, 2 * error, resolved, explicit, bound >= 1)


def stability(searched: Protocol, others: Sequence[Actions], timeline: Timeline) -> tuple[Stability, ...]:
    """How often other searches read each of these times; near is a quarter of an even protocol's gap."""
    grid = timeline.grid
    near = grid.length / len(searched.actions) / 4

    def distance(action: Action, protocol: Actions) -> float:
        gaps = np.abs([other.start - action.start for other in protocol if other.place == action.place])
        return float((np.minimum(gaps, grid.length - gaps) if grid.cyclic else gaps).min(initial=np.inf))

    def share_within(action: Action, limit: float) -> float:
        return float(np.mean([distance(action, protocol) <= limit + grid.tolerance for protocol in others]))

    return tuple(
        Stability(timeline.label(action), share_within(action, 0), share_within(action, near), near)
        for action in searched.actions
    )
