"""What each part of the estimator is worth: the squared error on new units without it, over that with it."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from obsval._calibration.autoregression import autoregressions
from obsval._calibration.fit import calibrate
from obsval._calibration.stationary import kernel_mixtures
from obsval._evaluation.study import Study
from obsval._procedure.contest import Contest

import obsval
from benchmarks.advice import signals
from benchmarks.advice.peers import READINGS, draw_pilot
from benchmarks.advice.processes import processes
from benchmarks.advice.sleep import nights
from benchmarks.advice.table import show
from obsval._options.analysis import ScoreOptions, SearchOptions
from obsval._options.requests import DesignRequest
from obsval._search.building import build_space

_MOST_NEW = 400
# A name in obsval._calibration, and what takes its place.
PARTS = {
    "autoregressions": ("smooth._FAMILIES", (kernel_mixtures,)),
    "kernel mixtures": ("smooth._FAMILIES", (autoregressions,)),
    "less weight for rough units": ("signal.steadiness", lambda residuals: np.ones(len(residuals))),
    "less evidence from heavy tails": ("signal.gaussian_size", lambda centred, weights, size: size),
    "restoring slow patterns": ("signal.restore_modes", lambda smooth, *_: smooth),
    "blending in the sample covariance": ("signal.sample_share", lambda *_: 0.0),
    "shrinking the mean profile": ("signal.shrink_profile", lambda mean, *_: mean),
    "the power transform": ("fit.fit_warp", lambda _: None),
    "thresholds at a heap of equal values": ("alignment._is_at_heap", lambda *_: False),
    "a model for each subgroup": ("fit.subgroups", lambda *_: ()),
    "weighing the predictors": ("learners._stack", lambda errors, weights, prior: prior),
    "removing a sure bias": ("learners._sure_bias", lambda *_: 0.0),
}

Case = tuple[str, str, obsval.Pilot, str, int, int, int]  # kind, name, pilot, target, readings, units, draws


def cases(data: Path) -> Iterator[Case]:
    for name, values, subjects, targets in signals.cases(data):
        pilot = obsval.read(values, subject=subjects)
        for target in targets:
            yield "real means" if target == "mean" else "real shares", name, pilot, target, READINGS, 60, 12
    for name, truth in processes(48).items():
        pilot = obsval.read(truth.simulate(600, seed=1), times=truth.times)
        yield from (("simulated", name, pilot, target, READINGS, 50, 2) for target in ("mean", "above:0.5"))
    random = np.random.default_rng(0)
    jagged = random.normal(size=(600, 3)) @ random.normal(0.5, size=(3, 48))
    pilot = obsval.read(jagged + processes(48)["OU"].simulate(600, seed=1) / 2)
    yield "jagged", "three jagged shapes", pilot, "mean", READINGS, 60, 6
    yield "REM share", "sleep", nights(data), "state:REM", 16, 140, 8


def errors(case: Case) -> dict[str, object]:
    kind, name, pilot, target, readings, units, draws = case
    study = Study.prepare(pilot, [pilot.parse(target)], ScoreOptions(folds_by="subject"))
    space, _ = build_space(study.timeline, DesignRequest(source=pilot, target=target), 0.0, readings)
    procedure, aim = study.procedure(Contest.over(space, SearchOptions())), study.first

    def error(number: int) -> float:
        training, new = draw_pilot(name, aim.sample.groups, number, units)
        fitted = procedure.fit([calibrate(aim.sample.take(training), aim.task.settings)]).recommended()
        held_out = aim.sample.take(new[:: 1 + len(new) // _MOST_NEW])
        return np.mean(
            (fitted.predict(aim.task.take(held_out, fitted.protocol.actions)) - held_out.targets) ** 2
        )

    found = {}
    for part, change in {"": None, **PARTS}.items():
        with patch(f"obsval._calibration.{change[0]}", change[1]) if change else nullcontext():
            found[part] = np.mean([error(number) for number in range(draws)])
    return {"kind": kind, "case": f"{name}, {target}"} | {part: found[part] / found[""] for part in PARTS}


def run(options: Namespace) -> None:
    rows = Parallel(options.jobs)(delayed(errors)(case) for case in cases(options.data))
    ratios = pd.DataFrame(rows).set_index(["kind", "case"])
    frame = np.exp(np.log(ratios).groupby("kind", sort=False).mean()).T
    frame["lowest case"], frame["highest case"] = ratios.min(), ratios.max()
    show("Squared error without a part, over that with it", frame.rename_axis("Without"), 3)
