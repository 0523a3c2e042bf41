"""Findings in the user's units and times: a range, the readings that would help, and a choice."""

from dataclasses import replace

import numpy as np

from obsval._api.identify.case import Case, Posed
from obsval._identification.augmentation import cheapest, narrowest
from obsval._identification.choice import least, regrets
from obsval._identification.finding import Finding, Inquiry
from obsval._identification.invisible import invisible
from obsval._model import Action, Protocol
from obsval._options.requests import IdentifyRequest
from obsval._results.identification import (
    Alternative,
    Augmentation,
    Choice,
    Dominance,
    ExtraReading,
    Pick,
    Range,
)


def find_range(case: Case, task: tuple[Posed, Protocol]) -> tuple[Range, Finding | None]:
    posed, protocol = task
    if posed.question is None:
        return case.without_question(posed, protocol.actions), None
    readings = case.readings(protocol.actions)
    finding = posed.question.find(readings)
    return case.completed(
        _described(case, posed.question, finding), posed.question, readings, finding
    ), finding


def _described(case: Case, question: Inquiry, finding: Finding) -> Range:
    ends = finding.lowest, finding.highest
    return Range(
        assume=question.evidence.assumption,
        verdict=finding.verdict,
        reason=finding.reason,
        invisible_dimension=invisible(question.evidence).dimension,
        low=finding.lowest.value,
        high=finding.highest.value,
        low_bound=finding.low_bound,
        high_bound=finding.high_bound,
        witnesses=tuple(replace(end, covariance=case.witness_scale * end.covariance) for end in ends),
    )


def alternative(
    case: Case, posed: Posed, protocol: Protocol, found: Range, ladder: list[Range], asked: IdentifyRequest
) -> Alternative:
    augmentation, extra_reading = _remedies(case, posed, protocol, found, asked.extra_reading, asked.jobs)
    return Alternative(
        protocol.name,
        protocol.actions,
        found,
        case.model_value(protocol.actions),
        augmentation,
        extra_reading,
        tuple(ladder),
    )


def _remedies(
    case: Case, posed: Posed, protocol: Protocol, found: Range, narrow: bool, jobs: int
) -> tuple[Augmentation | None, ExtraReading | None]:
    question = posed.question
    grid = case.timeline.grid
    if question is None:
        return None, None
    if found.verdict == "identified":
        return Augmentation(actions=(), times=(), cost=0.0, cheapest=True), None
    # One measurement identifies as much as its repeats do, since the noise is known.
    candidates = [
        replace(action, repeats=1, cost=action.cost / action.repeats) for action in protocol.actions
    ]
    candidates += [grid.point(index).with_default_noise(case.noise) for index in range(grid.size)]
    readings = case.readings(protocol.actions)
    rows = case.readings(candidates).rows
    costs = np.array([action.cost for action in candidates])
    chosen, is_cheapest = cheapest(question, readings, rows, costs)
    actions = tuple(sorted((candidates[index] for index in chosen), key=lambda action: action.start))
    augmentation = Augmentation(
        actions=actions,
        times=tuple(map(_time, actions)),
        cost=float(costs[chosen].sum()),
        cheapest=is_cheapest,
    )
    extra = None
    if narrow and (best := narrowest(question, readings, rows, jobs)):
        action = candidates[best[0]]
        left = _described(case, question.with_readings(rows[[best[0]]]), best[1])
        extra = ExtraReading(action=action, time=_time(action), range=left)
    return augmentation, extra


def _time(action: Action) -> float | tuple[float, float]:
    return (action.start, action.end) if action.end is not None and action.is_window else action.start


def choose(
    case: Case, question: Inquiry, results: tuple[Alternative, ...], findings: list[Finding], jobs: int
) -> Choice:
    readings = [case.readings(result.actions) for result in results]
    found = regrets(question, readings, findings, jobs)
    # What holds at a table's fitted moments need not hold at the true ones.
    is_exact = case.units is None

    def holds_for_the_population(i: int, j: int) -> bool:
        better = results[i].interval or (0, 1)
        worse = results[j].interval or (0, 1)
        return readings[i].can_imitate(readings[j]) or better[0] >= worse[1]

    lows, low_bounds = np.array([(finding.lowest.value, finding.low_bound) for finding in findings]).T
    safest, is_safest = least(-lows, -low_bounds)
    attained = found.attained.max(axis=1)
    bounds = found.bound.max(axis=1)
    calmest, is_calmest = least(attained, bounds)
    return Choice(
        dominance=tuple(
            Dominance(
                better=results[i].name,
                worse=results[j].name,
                proven=proven and (is_exact or holds_for_the_population(i, j)),
            )
            for i, j, proven in found.dominance()
        ),
        best_worst_case=Pick(
            name=results[safest].name, score=float(lows[safest]), proven=is_safest and is_exact
        ),
        minimax_regret=Pick(
            name=results[calmest].name, score=float(attained[calmest]), proven=is_calmest and is_exact
        ),
        regrets=tuple(attained.tolist()),
        regret_bounds=tuple(bounds.tolist()),
    )
