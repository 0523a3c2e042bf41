"""Six ways to choose a protocol, against the exhaustive optimum, in five settings and for five targets."""

from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np

import obsval
from obsval._paper.settings import RunSettings
from obsval._paper.swaps import search
from obsval._paper.tolerances import Array, exact, rounded
from obsval._resampling.parallel import run_all
from obsval._results.reproduction import Experiment, Panel, Row

HORIZON = 10
GRID = 128
SIZE = 4
TARGETS = ("mean", "above:0", "above:1.5", "outside:-1.2:1.2", "logistic:2")
# The kernel, and the published lowest efficiency of forward search and of swaps.
SETTINGS = {
    "stationary": ("ou:tau=1", "0.992", "1.000"),
    "Matérn": ("matern:tau=1", None, "0.994"),
    "horizon-varying": ("varying:tau=0.5,slope=0.35", "0.982", "1.000"),
    "recency": ("ou:tau=1", "0.987", "0.987"),
    "heterogeneous": ("ou:tau=0.7", "0.912", "1.000"),
}
_MAX_SWAPS = 3
_SWAPS = {"search": "swap", "max_swaps": _MAX_SWAPS}
# The options of `design`, and the published minimum, mean and median efficiency.
METHODS: dict[str, tuple[dict[str, Any], tuple[str, str, str]]] = {
    "mutual information": ({"criterion": "mutual-information"}, ("0.601", "0.864", "0.852")),
    "posterior variance": ({"criterion": "posterior-variance"}, ("0.802", "0.947", "0.987")),
    "linear target": (
        {"criterion": "linear", "search": "swap", "max_swaps": 20},
        ("0.767", "0.982", "1.000"),
    ),
    "kernel quadrature": ({"criterion": "quadrature"}, ("0.231", "0.899", "0.988")),
    "forward": ({}, ("0.912", "0.992", "1.000")),
    "with swaps": (_SWAPS, ("0.987", "0.999", "1.000")),
}


@dataclass(frozen=True)
class _Case:
    efficiencies: list[float]  # by method
    feasible: int
    evaluated: int  # by the author's search with swaps


def run(settings: RunSettings) -> Experiment:
    cases = run_all(_solve, list(product(SETTINGS, TARGETS)), jobs=settings.jobs, label="Design")
    efficiency = np.reshape([case.efficiencies for case in cases], (len(SETTINGS), len(TARGETS), -1))
    shares = np.reshape([case.evaluated / case.feasible for case in cases], (len(SETTINGS), -1)).mean(axis=1)
    rows = [
        *_efficiency_rows(efficiency),
        exact("heterogeneous: feasible protocols", 802, cases[-1].feasible),
        rounded("share of sets evaluated, lowest", "0.09", min(shares)),
        rounded("share of sets evaluated, highest", "0.23", max(shares)),
    ]
    alone, after = _gains_that_grow()
    rows.append(exact("the value is not submodular (1 = yes)", 1, after > alone + 1e-9))
    series = dict(zip(METHODS, efficiency.min(axis=1).T.tolist(), strict=True))
    panel = Panel("Lowest efficiency over five targets", "setting", "efficiency", list(SETTINGS), series)
    note = (
        f"Not submodular: with the target Z₀, Z₂ independent of it and Z₁ = (Z₀ + Z₂)/√2, reading Z₂ gains "
        f"{alone:.3f} alone and {after:.3f} after Z₁."
    )
    chosen = (
        "The searches are obsval's, where a tie goes to the earlier candidate. The author's rounding errors decide his "
        "ties, so mutual information and quadrature differ. Sets are counted for his search, which takes the first "
        "swap that improves."
    )
    meaning = "Efficiency is the value of a method's protocol, as a share of the best feasible one's."
    return Experiment("design", rows, [panel], [meaning, note, chosen])


def _efficiency_rows(efficiency: Array) -> list[Row]:
    rows = [
        rounded(f"{name}: {method}, lowest efficiency", printed, ours)
        for (name, (_, *published)), lowest in zip(SETTINGS.items(), efficiency.min(axis=1), strict=True)
        for method, printed, ours in zip(list(METHODS)[-2:], published, lowest[-2:], strict=True)
        if printed is not None
    ]
    summaries: dict[str, Any] = {"minimum": np.min, "mean": np.mean, "median": np.median}
    return rows + [
        rounded(f"{method}, {name} efficiency", printed, summary(efficiency[..., index]))
        for index, (method, (_, published)) in enumerate(METHODS.items())
        for (name, summary), printed in zip(summaries.items(), published, strict=True)
    ]


def pose(setting: str) -> tuple[obsval.Model, list[obsval.Action], dict[str, int]]:
    """A setting's model, its candidates, and its limit as `design` takes it."""
    times = (np.arange(GRID) + 0.5) * HORIZON / GRID
    weights = np.exp(-(HORIZON - times) / 6) if setting == "recency" else None
    model = obsval.Model.from_kernel(SETTINGS[setting][0], horizon=HORIZON, grid=GRID, weights=weights)
    if setting == "heterogeneous":
        return model, _points_and_windows(), {"budget": SIZE}
    noise = 0.15 if setting == "horizon-varying" else 0.4
    points = [obsval.Action(time, noise=noise) for time in np.linspace(0.5, 9.5, 12).tolist()]
    return model, points, {"readings": SIZE}


def _solve(case: tuple[str, str]) -> _Case:
    setting, target = case
    model, actions, limit = pose(setting)
    sizes = range(1, SIZE + 1) if "budget" in limit else [SIZE]
    subsets = (some for size in sizes for some in combinations(actions, size))
    feasible = [some for some in subsets if sum(action.cost for action in some) <= SIZE]
    optimum = model.values(target, feasible).max()
    shared: dict[str, Any] = {"target": target, "catalogue": actions, "search": "forward", **limit}
    designs = [obsval.design(model, **(shared | options)) for options, _ in METHODS.values()]
    efficiencies = [design["searched"].model_value / optimum for design in designs]
    return _Case(efficiencies, len(feasible), _trials(model, target, actions))


def _trials(model: obsval.Model, target: str, actions: list[obsval.Action]) -> int:
    costs = np.array([action.cost for action in actions])

    def extended(chosen: list[int]) -> Array:
        fits = [at for at in range(len(actions)) if at not in chosen and costs[[*chosen, at]].sum() <= SIZE]
        values = np.full(len(actions), -np.inf)
        values[fits] = model.values(target, [[actions[one] for one in (*chosen, at)] for at in fits])
        return values

    return search(extended, SIZE, _MAX_SWAPS, costs).trials


def _points_and_windows() -> list[obsval.Action]:
    return [
        obsval.Action(
            max(centre - width / 2, 0),
            min(centre + width / 2, HORIZON),
            noise=1 + 0.2 * centre,
            cost=1 + 0.15 * width,
        )
        for centre in (0.5 + 1.8 * step for step in range(6))
        for width in (0, 1.5, 3.5)
    ]


def _gains_that_grow() -> tuple[float, float]:
    """The gain of a reading that is unrelated to the target: alone, and once it can clean up another."""
    half = np.sqrt(0.5)
    model = obsval.Model.from_correlation([[1, half, 0], [half, 1, half], [0, half, 1]], weights=[1, 0, 0])
    last, middle, both = model.values("mean", [[2], [1], [1, 2]])
    return last, both - middle
