"""What each part of the estimator is worth: the squared error on new units without it, over that with it."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import obsval
from benchmarks.advice import channels, figures, signals
from benchmarks.advice.peers import READINGS, UNITS, draw_pilot
from benchmarks.advice.processes import processes
from benchmarks.advice.sleep import nights
from benchmarks.advice.sources import signal
from benchmarks.advice.table import show
from obsval._estimation.autoregression import autoregressions
from obsval._estimation.stationary import kernel_mixtures
from obsval._options.analysis import ScoreOptions, SearchOptions, SpaceOptions
from obsval._protocol.members import Component
from obsval._protocol.recalibration import as_modelled
from obsval._search.building import build_space
from obsval._validation.candidates import Candidates
from obsval._validation.prepared import PreparedPilot
from obsval._validation.recommend import select
from obsval._validation.training_fit import TargetFit

_MOST_NEW = 400
_AVERAGES = ("real means", "real shares", "simulated", "jagged", "REM share")
_CHANNELS = ("places", "alongside")


class Part(NamedTuple):
    name: str  # in obsval
    stand_in: Any
    kinds: tuple[str, ...] = _AVERAGES


def _last_process_alone(method, training):
    return (Component("simulation", method.processes[-1], seed=method.seed),)


PARTS = {
    "autoregressions": Part("_estimation.smooth._FAMILIES", (kernel_mixtures,)),
    "kernel mixtures": Part("_estimation.smooth._FAMILIES", (autoregressions,)),
    "less weight for rough units": Part(
        "_estimation.estimators.robust_weights", lambda rows: np.ones(len(rows))
    ),
    "less evidence from heavy tails": Part("_estimation.estimators.gaussian_size", lambda *given: given[-1]),
    "restoring slow patterns": Part("_estimation.estimators.restore_modes", lambda smooth, *_: smooth),
    "blending in the sample covariance": Part("_estimation.estimators.sample_share", lambda *_: 0.0),
    "shrinking the mean profile": Part("_estimation.estimators.shrink_profile", lambda mean, *_: mean),
    "the power transform": Part("_estimation.skew.fit_box_cox", lambda _: None),
    "thresholds at a heap of equal values": Part("_protocol.alignment._is_at_heap", lambda *_: False),
    "a model for each subgroup": Part("_estimation.signal_fit.subgroups", lambda *_: ()),
    "weighing the predictors": Part("_protocol.blend._stack", lambda errors, weights, prior: prior),
    "removing a sure bias": Part("_protocol.blend._sure_bias", lambda *_: 0.0, ("real shares", "windows")),
    "curves on the raw scale": Part(
        "_protocol.methods.SimulationMethod.components", _last_process_alone, ("figures",)
    ),
    "recalibrating a figure": Part("_protocol.recalibration.of_figure", as_modelled, ("figures",)),
    "recalibrating an event": Part("_protocol.recalibration.of_event", as_modelled, ("events",)),
    "moving channels toward the sample": Part(
        "_estimation.channels._toward_sample", lambda fit, *_: fit, _CHANNELS
    ),
}


class Case(NamedTuple):
    kind: str
    name: str
    pilot: obsval.Pilot
    target: str
    draws: int
    readings: int = READINGS
    units: int = UNITS
    width: float | None = None


def averages(data: Path) -> Iterator[Case]:
    for name, values, subjects, targets in signals.cases(data):
        pilot = obsval.read(values, subject=subjects)
        for target in targets:
            yield Case("real means" if target == "mean" else "real shares", name, pilot, target, 12)
        if name.startswith(("Changping", "Huairou")):
            yield Case("windows", name, pilot, targets[-1], 4, readings=2, width=4)
    for name, truth in processes(48).items():
        pilot = obsval.read(truth.simulate(600, seed=1), times=truth.times)
        yield from (Case("simulated", name, pilot, target, 2, units=50) for target in ("mean", "above:0.5"))
    random = np.random.default_rng(0)
    jagged = random.normal(size=(600, 3)) @ random.normal(0.5, size=(3, 48))
    pilot = obsval.read(jagged + processes(48)["OU"].simulate(600, seed=1) / 2)
    yield Case("jagged", "three jagged shapes", pilot, "mean", 6)
    yield Case("REM share", "sleep", nights(data), "state:REM", 8, readings=16, units=140)


def others(data: Path) -> Iterator[Case]:
    for name, targets in figures.DEVELOPED_ON.items():
        values, subjects = signal(data, name)
        pilot = obsval.read(values, subject=subjects)
        for target in targets:
            yield Case("events" if target.startswith("any") else "figures", name, pilot, target, 6)
    for own, other in channels.PAIRS:
        for kind, values, flags in (
            ("alongside", [("Dongsi", own), ("Dongsi", other)], {"value": "a", "alongside": "b"}),
            ("places", [(station, own) for station in channels.STATIONS], {"place_columns": "a,b,c"}),
        ):
            days = np.stack([channels.days(data, *one) for one in values], axis=1)
            table = channels.as_table(days[~np.isnan(days).any(axis=(1, 2))], list("abc")[: len(values)])
            pilot = obsval.read(table, unit="id", time="t", **flags)
            yield Case(
                kind, f"{own}, {kind}", pilot, "mean", 6, readings=2 if kind == "alongside" else READINGS
            )


def errors(case: Case) -> dict[str, object]:
    study = PreparedPilot(case.pilot, [case.pilot.parse(case.target)], ScoreOptions(folds_by="subject"))
    space, _ = build_space(study.timeline, SpaceOptions(width=case.width), 0.0, case.readings)
    data = study.data

    def error(number: int) -> float:
        training, new = draw_pilot(case.name, data.units.groups, number, case.units)
        new = new[:: 1 + len(new) // _MOST_NEW]
        (fit,) = data.fit(data.units.take(training))
        estimating = cache(TargetFit.estimate)
        entries, choice, _ = select([fit], Candidates.over(space, SearchOptions()), estimating)
        actions = entries[choice].protocol.actions
        estimates = estimating(fit, actions)[0].predict(fit.data.read(actions)[1].take(new))
        return np.mean((estimates - fit.data.truths[new]) ** 2)

    def mean_error(part: Part | None) -> float:
        with patch(f"obsval.{part.name}", part.stand_in) if part else nullcontext():
            return np.mean([error(number) for number in range(case.draws)])

    whole = mean_error(None)
    ratios = {words: mean_error(part) / whole for words, part in PARTS.items() if case.kind in part.kinds}
    return {"kind": case.kind, "case": f"{case.name}, {case.target}"} | ratios


def measure(cases: Iterator[Case], jobs: int) -> None:
    ratios = pd.DataFrame(Parallel(jobs)(delayed(errors)(case) for case in cases)).set_index(["kind", "case"])
    frame = np.exp(np.log(ratios).groupby("kind", sort=False).mean()).T
    frame["lowest case"], frame["highest case"] = ratios.min(), ratios.max()
    show("Squared error without a part, over that with it", frame.rename_axis("Without"), 3)


def run(options: Namespace) -> None:
    measure(averages(options.data), options.jobs)
    measure(others(options.data), options.jobs)
