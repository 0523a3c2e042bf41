"""The real power of the trials that trial-size plans: PYTHONPATH=tests python benchmarks/trials.py [DATA]"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from trial_cases import CASES, PROTOCOLS, Case, days, power, scattered

import obsval

LARGE_PILOT = 10_000
SMALL_PILOT = 200
SMALL_PILOTS = 20


def simulated(case: Case) -> dict[str, str]:
    """The power of each protocol's size from a large pilot, and that of four readings over many small pilots."""
    random = np.random.default_rng(0)
    control = days(100_000, 1)
    arms = control, case.treated(control)
    endpoints = [case.endpoints(arms, hours, random) for hours in PROTOCOLS]
    sizes = [one.subjects_per_arm for one in case.size(days(LARGE_PILOT, 0)).protocols]
    row = {
        f"{len(hours)} readings": f"{power(*both, size, random, 10_000):.0%} ({size})"
        for hours, both, size in zip(PROTOCOLS, endpoints, sizes, strict=True)
    }
    small = [
        case.size(days(SMALL_PILOT, 2 + seed), PROTOCOLS[1:2]).protocols[0] for seed in range(SMALL_PILOTS)
    ]
    planned, high = (
        np.quantile([power(*endpoints[1], getattr(one, end), random, 1000) for one in small], [0.1, 0.5, 0.9])
        for end in ("subjects_per_arm", "high")
    )
    return row | {
        "small pilots": "{1:.0%} ({0:.0%} to {2:.0%})".format(*planned),
        "at the high end": f"{high[0]:.0%}",
    }


def from_scattered(case: Case) -> list[str]:
    """The power of each protocol's size from a model that was fitted to scattered readings."""
    random = np.random.default_rng(0)
    control = days(100_000, 1)
    arms = control, case.treated(control)
    to_signal = case.source or (lambda values: (values, {}))
    sized = replace(case, source=lambda values: scattered(to_signal(values)[0])).size(days(1500, 0))
    return [
        f"{power(*case.endpoints(arms, hours, random), one.subjects_per_arm, random, 10_000):.0%}"
        for hours, one in zip(PROTOCOLS, sized.protocols, strict=True)
    ]


def glucose(folder: Path, level: int, effect: float) -> dict[str, str]:
    """Trials drawn from the pilot's own days, which are shifted for the treated arm."""
    flags = {"time": "hora", "value": "glucemia", "period": "day"}
    pilot = obsval.read(folder / "glucose", grid=96, **flags)
    records = obsval.read(folder / "glucose", grid=288, **flags).readings()
    sign, target = (1, f"above:{level}") if level > 100 else (-1, f"below:{level}")
    random = np.random.default_rng(0)
    # Each subject is drawn as often as any other. The dither lets whole numbers move by a fraction.
    _, subject, counts = np.unique(pilot.subjects, return_inverse=True, return_counts=True)
    drawn = random.choice(len(subject), 40_000, p=1 / counts[subject] / len(counts))
    dither = random.random((len(drawn), 1))

    def shares(values: np.ndarray, by: float) -> np.ndarray:
        return np.sum(sign * (values + np.floor(by + dither) - level) > 0, axis=1) / np.sum(
            ~np.isnan(values), axis=1
        )

    whole = records[drawn]
    wanted = shares(whole, 0).mean() + effect
    by = brentq(lambda by: shares(whole, by).mean() - wanted, -40, 40, xtol=1e-3)
    row = {}
    for one in obsval.trial_size(pilot, target=target, effect=effect).protocols:
        count = len(one.labels)
        readings = np.nan_to_num(
            pilot.readings()[drawn][:, (2 * np.arange(count) + 1) * 48 // count], nan=np.inf
        )
        kept = np.isfinite(readings).all(axis=1)
        both = (shares(readings, shift)[kept] for shift in (0, by))
        row[one.name] = f"{power(*both, one.subjects_per_arm, random):.0%} ({one.subjects_per_arm})"
    return row


if __name__ == "__main__":
    print(pd.DataFrame({name: simulated(case) for name, case in CASES.items()}).T.to_string())
    for name in ("mean", "above", "below", "max", "sd", "any", "state"):
        print(f"From scattered readings, {name}:", *from_scattered(CASES[name]))
    for data in sys.argv[1:]:
        asked = ((70, 0.02), (70, -0.02), (140, 0.05), (140, -0.03))
        print(pd.DataFrame({one: glucose(Path(data), *one) for one in asked}).T.to_string())
