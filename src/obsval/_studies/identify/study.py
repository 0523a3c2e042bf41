"""`identify`: a verdict, a range and a remedy for each alternative, and a choice among them."""

import os
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from typing import Any, cast

import numpy as np

from obsval._errors import InputError
from obsval._identification.evidence import ASSUMPTIONS, Assumption
from obsval._identification.finding import Finding
from obsval._identification.invisible import gradient, invisible
from obsval._identification.linear import LinearQuestion
from obsval._model.actions import check_noise
from obsval._notation.protocols import ProtocolLike
from obsval._notation.targets import TargetLike, parse_target
from obsval._resampling.parallel import generator, one_thread, run_all
from obsval._studies.identify.answers import choose, find_range, remedies
from obsval._studies.identify.case import Case, ModelCase, check_grid
from obsval._studies.identify.result import (
    Alternative,
    Identification,
    Range,
)
from obsval._studies.model import Model
from obsval._studies.protocols import open_protocol
from obsval._studies.sources import open_source

MAX_ALTERNATIVES = 12


def identify(
    source: Any = None,
    *,
    target: TargetLike,
    alternative: ProtocolLike | None = None,
    alternatives: Sequence[ProtocolLike] = (),
    realised: ProtocolLike | None = None,
    assume: str = "nothing",
    noise: float | None = None,
    pilot_noise: float | None = None,
    ladder: bool = False,
    extra_reading: bool = False,
    seed: int = 0,
    jobs: int = 1,
    **flags: Any,
) -> Identification:
    """Say whether data from the realised protocol determine an alternative's value, and what range is left.

    `source` is a Model with `realised`; a sparse table with `outcome`, `horizon` and `grid`; or a dense
    pilot with `realised`, which is thinned to it. Give one protocol as `alternative`, or several as
    `alternatives`. `ladder` repeats the range under every assumption, and `extra_reading` looks for the one
    reading that narrows it most. The other keywords are those of `obsval.read`.
    """
    assumption = _assumption(assume)
    wanted = _listed(alternative, alternatives)
    generator(seed)
    flags = {name: value for name, value in flags.items() if value is not None and value is not False}
    strongest = ASSUMPTIONS[-1] if ladder else assumption
    with one_thread():
        case = _open(source, target, realised, noise, pilot_noise, strongest, seed, flags)
        warnings, protocols = list(case.warnings), []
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
            Alternative(
                **_fields(row[assumption][0]),
                name=protocol.name,
                actions=protocol.actions,
                model_value=case.model_value(protocol.actions),
                ladder=tuple(found for found, _ in row.values()) if ladder else (),
                **remedies(case, posed, protocol, row[assumption][0], extra_reading, jobs),
            )
            for protocol, row in zip(protocols, table, strict=True)
        )
        question = posed.question
        findings = cast(list[Finding], [row[assumption][1] for row in table])
        return Identification(
            **_fields(results[0]),
            target=case.target.name,
            quantity="value" if case.units is None else "best-linear value",
            times=case.timeline.grid.times,
            realised=case.realised,
            units=case.units,
            assumptions=tuple(case.assumptions(posed.evidence)),
            alternatives=results,
            choice=choose(case, question, results, findings, jobs) if question and len(results) > 1 else None,
            warnings=tuple(
                dict.fromkeys([*warnings, *(note for rung in rungs.values() for note in rung.warnings)])
            ),
            seed=seed,
            _inputs=case.inputs,
            _timeline=case.timeline,
            _invisible=invisible(posed.evidence),
            _gradients=tuple(
                gradient(case.readings(result.actions), question.member, case.loading) / case.witness_scale
                for result in results
                if isinstance(question, LinearQuestion)
            ),
            _narrowed=extra_reading,
        )


def _fields(found: Range) -> dict[str, Any]:
    return {field.name: getattr(found, field.name) for field in fields(found)}


def _assumption(assume: str) -> Assumption:
    name = str(assume).strip().lower().replace("_", "-").replace(" ", "-")
    if name not in ASSUMPTIONS:
        raise InputError(f'"{assume}" is not an assumption. Use {", ".join(ASSUMPTIONS)}.')
    return name


def _listed(alternative: Any, alternatives: Any) -> list[Any]:
    listed = [alternatives] if isinstance(alternatives, str | os.PathLike) else list(alternatives)
    listed = listed if alternative is None else [alternative, *listed]
    if not 1 <= len(listed) <= MAX_ALTERNATIVES:
        raise InputError(
            f"Give from 1 to {MAX_ALTERNATIVES} alternatives, such as --alternative even:4, not {len(listed)}."
        )
    return listed


def _open(
    source: Any,
    target: TargetLike,
    realised: ProtocolLike | None,
    noise: float | None,
    pilot_noise: float | None,
    assumption: Assumption,
    seed: int,
    flags: dict[str, Any],
) -> Case:
    parsed = parse_target(target)
    check_noise(noise or 0.0, "--noise")
    check_noise(pilot_noise or 0.0, "--pilot-noise")
    if isinstance(flags.get("grid"), int | np.integer):
        check_grid(flags["grid"], assumption)
    if source is None or isinstance(source, Model) or flags.keys() & {"model", "covariance"}:
        model = cast(Model, open_source(source, **flags))
        if realised is None:
            raise InputError(
                "A model needs --realised, the protocol that gave the data at hand, such as block:4."
            )
        check_grid(len(model.times), assumption)
        protocol, warnings = open_protocol(realised, model._timeline, pilot_noise or 0.0)
        future = (pilot_noise or 0.0) if noise is None else noise
        case = ModelCase.of(model, parsed, protocol.actions, future, warnings)
        case.check("The realised protocol", protocol.actions)
        return case
    from obsval._studies.identify.table import open_table  # a model needs neither pandas nor these
    from obsval._studies.identify.table_case import TableCase

    table = open_table(source, parsed, realised, pilot_noise, flags)
    check_grid(table.timeline.grid.size, assumption)
    return TableCase.of(table, parsed, noise, seed)
