"""More subjects, or more readings of each?"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from obsval._data.setup import Setup
from obsval._errors import InputError
from obsval._model import Action, Affine, Average, Mean, Protocol, Target
from obsval._notation.measures import Measure
from obsval._notation.protocols import Timeline
from obsval._options.analysis import ScoreOptions
from obsval._options.declare import takes
from obsval._options.requests import TrialSizeRequest
from obsval._options.values import listed, one_target
from obsval._results.trial_size import Arm, AssumedEffect, TrialSize
from obsval._sources.model import Model
from obsval._sources.protocols import is_file, listed_protocols, open_protocols
from obsval._validation.amounts import check_share
from obsval._validation.horizon.study import HorizonStudy
from obsval._validation.model_study import ModelStudy
from obsval._validation.opening import open_study
from obsval._validation.prepared import PreparedPilot
from obsval._validation.trials.effects import ControlArm, Treated, treat
from obsval._validation.trials.over_horizon import control_arm, horizon_endpoint
from obsval._validation.trials.power import Endpoint, endpoint, shifted_mean, subjects_per_arm
from obsval._validation.trials.units import RecordedUnits, SimulatedUnits

_FEW_SUBJECTS = 10
_NOTABLE_RATIO = 1.25  # between two sizes


@dataclass(frozen=True, eq=False, kw_only=True)
class _Source:
    """All that a trial's size needs of a pilot or a model."""

    control: ControlArm
    target: Target
    words: str
    mean: float
    is_share: bool
    setup: Setup
    timeline: Timeline
    noise: float
    inputs: tuple[Path, ...]
    notes: tuple[str, ...]
    can_be_edited: bool  # false for states and outcomes, which no arithmetic on the records moves
    covariates: tuple[str, ...] = ()
    endpoint: Callable[[ControlArm, Treated, Sequence[Action], float], Endpoint | None] = endpoint
    model: Model | None = None


@takes(TrialSizeRequest)
def trial_size(asked: TrialSizeRequest) -> TrialSize:
    """The subjects per arm that detect a difference with each protocol's plain estimate, and what that costs.

    The plain estimate is used because a fitted one is shrunk, and would show a smaller difference than there is.
    """
    source = _open(asked)
    control = source.control
    target = source.target
    given = listed(asked.protocols if asked.protocol is None else asked.protocol)
    usual = [f"even:{count}" for count in (1, 2, 4, 8) if count <= source.timeline.grid.size]
    wanted = listed_protocols(given or usual)
    protocols, notes = open_protocols(wanted, source.timeline, source.noise)
    effect = _effect(asked, source)
    treated = treat(control, _change(asked, source), effect)
    endpoints = _endpoints(source, treated, protocols, effect)
    arms = [_arm(one, found, source, asked) for one, found in zip(protocols, endpoints, strict=True)]
    sized = [
        (one.cost, at, found) for at, (one, found) in enumerate(zip(arms, endpoints, strict=True)) if found
    ]
    if not sized:
        raise InputError(
            f"No protocol's plain estimate shows a difference in {target.name}. Give protocols with more readings, "
            "inside its span."
        )
    _, best, found = min(sized)
    notes += [*source.notes, *treated.notes]
    if treated.change != "reweight" and found.slope * abs(effect) < found.difference / 2:
        notes.append(
            f"{arms[best].name} owes its size to the assumed change. Units that differ by the effect in the source "
            f"differ by only {max(found.slope, 0) * abs(effect) / found.difference:.0%} as much in its estimate as "
            "that change brings, so a treatment that acts at other times would be missed. `change='reweight'` sizes "
            "the trial for differences like those between the units."
        )
    if asked.change is None and treated.change == "shift":
        notes += _about_a_factor(asked, source, protocols[best], arms[best], effect)
    notes += _about_options(asked, source, protocols)
    words = treated.words
    if treated.change in ("shift", "trend"):
        shifted = Measure(source.setup.known_units.signals.get(target.scope.channel, ""))
        words = f"{words} {shifted.difference_unit}".rstrip()
    return TrialSize(
        target=target.name,
        effect=abs(effect),
        assumed_effect=AssumedEffect(
            treated.change, treated.amount, source.mean, source.mean + effect, words
        ),
        covariates=source.covariates,
        power=asked.power,
        alpha=asked.alpha,
        subject_cost=asked.subject_cost,
        protocols=tuple(arms),
        cheapest=arms[best].name,
        target_words=source.words,
        is_share=source.is_share,
        unit=source.setup.measure(target, source.is_share).unit,
        notes=tuple(notes),
        seed=asked.seed,
        inputs=source.inputs + tuple(map(Path, filter(is_file, wanted))),
    )


def _endpoints(
    source: _Source, treated: Treated, protocols: Sequence[Protocol], effect: float
) -> list[Endpoint | None]:
    model = source.model
    is_normal = model is not None and isinstance(model.marginals, Affine)
    if model is not None and is_normal and source.target.is_mean and treated.change == "shift":
        return [shifted_mean(model, source.target, one.actions, effect) for one in protocols]
    return [source.endpoint(source.control, treated, one.actions, effect) for one in protocols]


def _about_a_factor(
    asked: TrialSizeRequest, source: _Source, protocol: Protocol, arm: Arm, effect: float
) -> Iterator[str]:
    """An effect in per cent may well mean a factor, which can need a very different trial."""
    if asked.effect is None or not asked.effect.is_percent or source.is_share:
        return
    try:
        (found,) = _endpoints(source, treat(source.control, "scale", effect), [protocol], effect)
    except InputError:  # a factor cannot bring this effect
        return
    own = arm.subjects_per_arm
    other = _arm(protocol, found, source, asked).subjects_per_arm
    if own and other and max(own / other, other / own) > _NOTABLE_RATIO:
        yield (
            f"These sizes take the treatment to add the same amount at all times. If it multiplies the values, as "
            f"is usual for a concentration, {protocol.name} needs {other:,} subjects per arm and not {own:,}. "
            "For that, pass `change='scale'`."
        )


def _open(asked: TrialSizeRequest) -> _Source:
    # The seed is not passed on, since no size may depend on it.
    options = ScoreOptions(noise=asked.noise, pilot_noise=asked.pilot_noise, jobs=asked.jobs)
    study = open_study(asked.source, [one_target(asked.target)], asked, options)
    if isinstance(study, HorizonStudy):
        return _beyond_pilot(study)
    if isinstance(study, ModelStudy):
        target = study.targets[0]
        is_state = target.is_of_states
        # A model's indicator of a state is Gaussian, and has the right variance only if it is not clipped to a share.
        units = SimulatedUnits.of(
            study.model, Average(target.name, target.scope, Mean()) if is_state and target.is_mean else target
        )
        ones = np.ones((len(units.paths), 1))
        scattered = (
            "The readings are scattered, so the sizes come from a model fitted to them, and have no interval."
        )
        return _Source(
            control=ControlArm(units, ones[:, 0] / len(ones), ones),
            target=target,
            words=study.setup.words(target),
            setup=study.setup,
            mean=study.moments(target)[0],
            is_share=target.is_share,
            timeline=study.timeline,
            noise=study.noise,
            inputs=study.model.inputs,
            notes=() if study.overview is None else (*study.reading_notes, scattered),
            can_be_edited=not is_state,
            model=study.model,
        )
    assert isinstance(study, PreparedPilot)
    pilot = study.pilot
    data = study.data.targets[0]
    target = data.target
    sample = study.data.units
    notes = list(pilot.notes_for(target))
    if sample.dates is not None:
        notes.append(
            "The subjects share their dates and move together, so they are not the independent ones that a "
            "trial needs. Take the sizes as rough."
        )
    if len(set(pilot.subjects)) < _FEW_SUBJECTS or pilot.cohort.is_one_series:
        notes.append(
            "The pilot has few subjects, so its spread is mostly that between periods. A trial's subjects may well "
            "differ more, and then it needs more of them than these sizes say."
        )
    recorded = RecordedUnits(target, pilot, study.pilot_noise)
    return _Source(
        control=ControlArm(
            recorded, sample.shares, sample.design, (sample.groups, study.independence.subjects)
        ),
        target=target,
        words=pilot.setup.layout.outcome or pilot.setup.words(target),
        setup=pilot.setup,
        mean=float(data.truths.mean()),
        is_share=data.is_share,
        timeline=study.timeline,
        noise=study.noise,
        inputs=pilot.inputs,
        notes=tuple(notes),
        can_be_edited=pilot.cohort.outcome is None and not target.is_of_states,
        covariates=tuple(pilot.cohort.covariates),
    )


def _beyond_pilot(study: HorizonStudy) -> _Source:
    target = study.targets[0]
    horizon = study.timeline.axis.duration_label(study.timeline.grid.length)
    assumed = (
        "The pilot's records are shorter than the horizon. The sizes assume that their patterns carry on, and the "
        "intervals also cover the lags that the pilot cannot see."
    )
    return _Source(
        control=control_arm(study),
        target=target,
        words=f"{study.setup.words(target)} over a horizon of {horizon}",
        setup=study.setup,
        mean=study.moments(target)[0],
        is_share=target.is_share,
        timeline=study.timeline,
        noise=study.noise,
        inputs=study.inputs,
        notes=(*study.reading_notes, *study.source_notes, assumed),
        can_be_edited=not target.is_of_states,
        endpoint=partial(horizon_endpoint, study),
    )


def _effect(asked: TrialSizeRequest, source: _Source) -> float:
    """The treated arm's mean less the control arm's, in the target's units."""
    assert asked.effect is not None
    check_share("effect", asked.effect, source.is_share)
    effect = asked.effect.value
    if asked.effect.is_percent and not source.is_share:
        effect *= abs(source.mean)
    if not effect:
        raise InputError("`effect=` is the difference to detect, and must not be 0.")
    if source.is_share and not 0 <= source.mean + effect <= 1:
        raise InputError(
            f"{source.target.name} is {source.mean:.1%} on average, so it cannot {'rise' if effect > 0 else 'fall'} by "
            f"{100 * abs(effect):g} percentage points. Give a smaller `effect=`, or for a "
            f"{'fall' if effect > 0 else 'rise'} write `effect='{-100 * effect:g}%'`."
        )
    return effect


def _change(asked: TrialSizeRequest, source: _Source) -> str | None:
    if source.can_be_edited:
        return asked.change
    if asked.change not in (None, "reweight"):
        raise InputError(f"`change='{asked.change}'` cannot move a state or an outcome. Leave it out.")
    return "reweight"


def _arm(protocol: Protocol, found: Endpoint | None, source: _Source, asked: TrialSizeRequest) -> Arm:
    labels = tuple(map(source.timeline.label, protocol.actions))
    if found is None:
        return Arm(protocol.name, labels)
    ratio = found.adjusted_variance / found.difference**2
    factor = math.exp(min(found.margin, 20))
    columns = source.control.design.shape[1] - 1
    size, low, high = (
        subjects_per_arm(ratio * by, asked.power, asked.alpha, columns) for by in (1, 1 / factor, factor)
    )
    return Arm(
        protocol.name,
        labels,
        sd=math.sqrt(found.variance),
        difference=found.difference,
        subjects_per_arm=size,
        low=low,
        high=high,
        cost=2 * size * (asked.subject_cost + protocol.cost),
        adjusted_sd=math.sqrt(found.adjusted_variance) if source.covariates else None,
    )


def _about_options(asked: TrialSizeRequest, source: _Source, protocols: Sequence[Protocol]) -> Iterator[str]:
    if any(source.control.units.recorded.is_noisier_than(one.actions) for one in protocols):
        yield "Noise cannot be taken out of the pilot's readings, so the sizes are for readings as noisy as those."
    if not asked.subject_cost:
        yield (
            "A subject is taken to cost nothing, which favours few readings. Give its cost, in readings, as "
            "`subject_cost=`."
        )
