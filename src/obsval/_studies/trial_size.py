"""More subjects, or more readings of each?"""

from pathlib import Path

from obsval._errors import InputError
from obsval._evaluation.amounts import check_share
from obsval._evaluation.basis import Modelled, open_basis
from obsval._evaluation.power import arm, endpoint_on_model, endpoint_on_pilot
from obsval._options.analysis import ScoreOptions
from obsval._options.declare import takes
from obsval._options.requests import TrialSizeRequest
from obsval._options.values import one_target
from obsval._results.trial_size import TrialSize
from obsval._sources.protocols import is_file, listed_protocols, open_protocols


@takes(TrialSizeRequest)
def trial_size(asked: TrialSizeRequest) -> TrialSize:
    """The subjects per arm that detect a difference with each protocol's plain estimate, and what that costs.

    The plain estimate is used because a fitted one is shrunk, and would show a smaller difference than there is.
    """
    options = ScoreOptions(noise=asked.noise, pilot_noise=asked.pilot_noise, seed=asked.seed, jobs=asked.jobs)
    basis = open_basis(asked.source, [one_target(asked.target)], asked, options)
    given = asked.protocols if asked.protocol is None else asked.protocol
    wanted = listed_protocols(
        given or [f"even:{count}" for count in (1, 2, 4, 8) if count <= basis.timeline.grid.size]
    )
    protocols, notes = open_protocols(wanted, basis.timeline, basis.noise)
    if isinstance(basis, Modelled):
        target, inputs = basis.targets[0], basis.model.inputs
        mean, is_share = basis.moments(target)[0], target.is_share
        endpoints = [endpoint_on_model(basis, protocol) for protocol in protocols]
        notes += (
            []
            if basis.pilot is None
            else [
                *basis.pilot.notes,
                "The readings are scattered, so the sizes come from a model fitted to them, and have no interval.",
            ]
        )
    else:
        target, inputs = basis.first.target, basis.pilot.inputs
        mean, is_share = float(basis.first.sample.targets.mean()), basis.first.is_share
        endpoints = [endpoint_on_pilot(basis, protocol) for protocol in protocols]
        notes += basis.pilot.notes_for(target)
        if basis.first.sample.dates is not None:
            notes.append(
                "The subjects share their dates and move together, so they are not the independent ones that a "
                "trial needs. Take the sizes as rough."
            )
        if len(set(basis.pilot.subjects)) < 10 or basis.pilot.cohort.is_one_series:
            notes.append(
                "The pilot has few subjects, so its spread is mostly that between periods. Subjects may well differ more."
            )
    assert asked.effect is not None
    check_share("effect", asked.effect, is_share)
    effect = abs(asked.effect.value * (mean if asked.effect.is_percent and not is_share else 1))
    if not effect > 0:
        raise InputError("`effect=` is the difference to detect, and must not be 0.")
    arms = tuple(
        arm(protocol, basis.timeline, endpoint, effect, asked)
        for protocol, endpoint in zip(protocols, endpoints, strict=True)
    )
    costs = {one.name: one.cost for one in arms if one.cost is not None}
    if not costs:
        raise InputError(
            f"No protocol's plain estimate shows a difference in {target.name}. Give protocols with more readings, "
            "inside its span."
        )
    if not asked.subject_cost:
        notes.append(
            "A subject is taken to cost nothing, which favours few readings. Give its cost, in readings, as "
            "`subject_cost=`."
        )
    return TrialSize(
        target=target.name,
        effect=effect,
        power=asked.power,
        alpha=asked.alpha,
        subject_cost=asked.subject_cost,
        protocols=arms,
        cheapest=min(costs, key=costs.__getitem__),
        target_words=target.words,
        is_share=is_share,
        notes=tuple(notes),
        seed=asked.seed,
        inputs=inputs + tuple(map(Path, filter(is_file, wanted))),
    )
