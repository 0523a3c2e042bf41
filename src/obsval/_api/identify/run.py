"""`identify`: a verdict, a range and a remedy for each alternative, and a choice among them."""

import os
from functools import partial
from typing import Any, cast

from obsval._api.identify.answers import alternative, choose, find_range
from obsval._api.identify.case import Case, ModelCase, check_grid, form_of
from obsval._errors import InputError
from obsval._identification.evidence import ASSUMPTIONS, Assumption
from obsval._identification.finding import Finding
from obsval._identification.invisible import gradient
from obsval._identification.linear import LinearQuestion
from obsval._options.declare import takes
from obsval._options.requests import IdentifyRequest
from obsval._options.values import one_target
from obsval._resampling.parallel import one_thread, run_all
from obsval._results.identification import (
    Identification,
)
from obsval._sources.opening import is_model, open_model
from obsval._sources.protocols import open_protocol

MAX_ALTERNATIVES = 12


@takes(IdentifyRequest)
def identify(asked: IdentifyRequest) -> Identification:
    """Say whether data from the realised protocol determine an alternative's value, and what range is left.

    `source` is a Model with `realised`; a sparse table with `outcome`, `horizon` and `grid`; or a dense
    pilot with `realised`. Give one protocol as `alternative`, or several as `alternatives`.
    """
    wanted = _listed(asked.alternative, asked.alternatives)
    assumption = asked.assume
    ladder = asked.ladder
    seed = asked.seed
    jobs = asked.jobs
    with one_thread():
        case = _open(asked, ASSUMPTIONS[-1] if ladder else assumption)
        warnings = list(case.warnings)
        protocols = []
        for item in wanted:
            protocol, moves = open_protocol(item, case.timeline, case.noise)
            case.check(f"The alternative {protocol.name[:40]}", protocol.actions)
            protocols.append(protocol)
            warnings += moves
        rungs = {name: case.pose(name, seed) for name in (ASSUMPTIONS if ladder else (assumption,))}
        tasks = [(posed, protocol) for protocol in protocols for posed in rungs.values()]
        outcomes = iter(run_all(partial(find_range, case), tasks, jobs=jobs, label="Ranges"))
        table = [{name: next(outcomes) for name in rungs} for _ in protocols]
        posed = rungs[assumption]
        results = tuple(
            alternative(
                case,
                posed,
                protocol,
                row[assumption][0],
                [found for found, _ in row.values()] * ladder,
                asked,
            )
            for protocol, row in zip(protocols, table, strict=True)
        )
        question = posed.question
        findings = cast(list[Finding], [row[assumption][1] for row in table])
        return Identification(
            target=case.target.name,
            target_words=case.target.words,
            quantity="best-linear value" if case.units and case.realised else "value",
            times=case.timeline.grid.times,
            realised=case.realised,
            units=case.units,
            assumptions=tuple(case.assumptions(posed.evidence)),
            alternatives=results,
            choice=choose(case, question, results, findings, jobs) if question and len(results) > 1 else None,
            notes=tuple(
                dict.fromkeys([*warnings, *(note for rung in rungs.values() for note in rung.warnings)])
            ),
            seed=seed,
            inputs=case.inputs,
            timeline=case.timeline,
            invisible=case.hidden(posed),
            gradients=tuple(
                gradient(case.readings(result.actions), question.member, case.loading) / case.witness_scale
                for result in results
                if isinstance(question, LinearQuestion)
            ),
            narrowed=asked.extra_reading,
        )


def _listed(one: Any, alternatives: Any) -> list[Any]:
    listed = [alternatives] if isinstance(alternatives, str | os.PathLike) else list(alternatives)
    listed = listed if one is None else [one, *listed]
    if not 1 <= len(listed) <= MAX_ALTERNATIVES:
        raise InputError(
            f"Give from 1 to {MAX_ALTERNATIVES} alternatives, such as `alternative='even:4'`, not {len(listed)}."
        )
    return listed


def _open(asked: IdentifyRequest, assumption: Assumption) -> Case:
    target = one_target(asked.target)
    realised = asked.realised
    noise = asked.noise
    pilot_noise = asked.pilot_noise
    check_grid(asked.grid or 0, assumption)
    if is_model(asked.source, asked):
        model = open_model(asked.source, asked)
        if realised is None:
            raise InputError(
                "A model needs `realised=`, the protocol that gave the data at hand, such as block:4."
            )
        check_grid(len(model.times), assumption)
        protocol, warnings = open_protocol(realised, model.timeline, pilot_noise or 0.0)
        future = (pilot_noise or 0.0) if noise is None else noise
        form_of(parsed := model.parse(target))
        case = ModelCase.of(model, parsed, protocol.actions, future, warnings)
        case.check("The realised protocol", protocol.actions)
        return case
    # A model needs neither pandas nor these.
    from obsval._api.identify.scattered_case import ScatteredCase
    from obsval._api.identify.table import SparseTable, open_table
    from obsval._api.identify.table_case import TableCase

    table = open_table(asked, target)
    if not isinstance(table, SparseTable):
        return ScatteredCase.of(table, target, asked)
    check_grid(table.timeline.grid.size, assumption)
    return TableCase.of(table, noise, asked.seed)
