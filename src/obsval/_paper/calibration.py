"""What a pilot of m units can resolve: uniform error, selection regret and nested families."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, combinations, product
from typing import Any

import numpy as np

import obsval
from obsval._paper.settings import RunSettings
from obsval._paper.tolerances import Array, exact, over_replications, rounded
from obsval._resampling.parallel import generator, run_all
from obsval._results.reproduction import Experiment, Panel, Row

HORIZON = 20
READINGS = 4
SIZES = [25, 50, 100, 250, 500, 1000]
# The replications in the paper, and in a quick run.
REPLICATIONS = {"uniform": (200, 8), "regret": (200, 3), "nested": (30, 8)}
_REGRET_KERNELS = {"trait": "ou:tau=2,trait=0.2", "mixture": "ou:tau=0.5+ou:tau=6"}
_REGRET_TARGETS = ("mean", "above:0", "above:1")
_ERROR = 0
_REGRET = 1
_PILOT_STREAM = 10
_BOOTSTRAP_STREAM = 11

Family = Sequence[Sequence[Any]]
Parts = tuple[list[Row], Panel]


@dataclass(frozen=True)
class Simulation:
    """Pilots from a known model. The nested families are the first so many protocols of `family`."""

    kernel: str
    grid: int
    targets: tuple[str, ...]
    family: Family
    noise: float
    pilot_noise: float = 0.0
    nested: tuple[int | None, ...] = (None,)

    @cached_property
    def model(self) -> obsval.Model:
        return obsval.Model.from_kernel(self.kernel, horizon=HORIZON, grid=self.grid)

    def values(self, model: obsval.Model) -> Array:
        return np.array([model.values(target, self.family, noise=self.noise) for target in self.targets])

    def replicate(self, truth: Array, source: np.random.Generator) -> Array:
        """ε and the regret against the best of all, shape (2, targets, nested families, sizes)."""
        outcome = np.empty((2, len(self.targets), len(self.nested), len(SIZES)))
        for column, size in enumerate(SIZES):
            pilot = self.model.simulate(size, noise=self.pilot_noise, seed=source)
            fitted = obsval.calibrate(pilot, estimator="plug-in", pilot_noise=self.pilot_noise)
            # The paper takes the signal as standardised, and estimates its correlation alone.
            estimates = self.values(obsval.Model.from_correlation(fitted.correlation, horizon=HORIZON))
            for row, count in enumerate(self.nested):
                chosen = truth[np.arange(len(truth)), estimates[:, :count].argmax(axis=1)]
                outcome[_ERROR, :, row, column] = np.abs(estimates - truth)[:, :count].max(axis=1)
                outcome[_REGRET, :, row, column] = truth.max(axis=1) - chosen
        return outcome

    def run(self, settings: RunSettings, part: str, stream: int) -> Array:
        count = REPLICATIONS[part][settings.quick]
        sources = [generator(settings.seed, _PILOT_STREAM, stream, index) for index in range(count)]
        work = partial(self.replicate, self.values(self.model))
        return np.array(run_all(work, sources, jobs=settings.jobs, label=f"Calibration: {part}"))


def run(settings: RunSettings) -> Experiment:
    parts = [_uniform_error(settings), _regret(settings), _nested_families(settings), _exponents()]
    counts = ", ".join(f"{part} {counts[settings.quick]}" for part, counts in REPLICATIONS.items())
    notes = [
        f"Replications: {counts}.",
        "Chosen here, as the paper does not say: evenly spaced points are the centres of equal parts; the "
        "eigenvalue floor is trace/(p·m).",
    ]
    rows = [row for some, _ in parts for row in some]
    return Experiment("calibration", rows, [panel for _, panel in parts], notes)


def slope(x: Sequence[float] | Array, y: Array) -> Array:
    """The least-squares slope of log y on log x, along the last axis of y."""
    centred = np.log(x) - np.log(x).mean()
    return np.log(y) @ centred / (centred @ centred)


def _centres(count: int) -> list[float]:
    return [(index + 0.5) * HORIZON / count for index in range(count)]


def _rows(
    settings: RunSettings, part: str, outcomes: Array, figures: list[tuple[str, str, Any]]
) -> list[Row]:
    source = generator(settings.seed, _BOOTSTRAP_STREAM)
    in_paper = REPLICATIONS[part][0]
    return [over_replications(*figure, outcomes, in_paper, source) for figure in figures]


def _panel(title: str, y_label: str, series: dict[str, Array], log: str = "xy") -> Panel:
    lists = {name: values.tolist() for name, values in series.items()}
    return Panel(title, "pilot size", y_label, list(map(float, SIZES)), lists, log)


def _uniform_error(settings: RunSettings) -> Parts:
    targets = ("mean", "above:0")
    family = list(combinations(_centres(12), READINGS))
    simulation = Simulation("ou:tau=1", 128, targets, family, noise=0.5, pilot_noise=0.25)
    errors = simulation.run(settings, "uniform", 0)[:, _ERROR, :, 0]

    def mean_slope(target: int, first: int, some: Array) -> Array:
        return slope(SIZES[first:], some[:, target, first:].mean(axis=0))

    figures = [
        ("uniform error: slope, mean", "-0.4134", partial(mean_slope, 0, 0)),
        ("uniform error: slope, above 0", "-0.4142", partial(mean_slope, 1, 0)),
        ("uniform error: slope from m = 250, mean", "-0.4618", partial(mean_slope, 0, 3)),
        ("uniform error: slope from m = 250, above 0", "-0.4637", partial(mean_slope, 1, 3)),
    ]
    series = dict(zip(targets, errors.mean(axis=0), strict=True))
    return _rows(settings, "uniform", errors, figures), _panel("Uniform error", "mean ε", series)


def _regret(settings: RunSettings) -> Parts:
    windows = [f"{centre - 1.5}..{centre + 1.5}" for centre in (5, 15)]
    family = list(combinations([*range(1, 20, 2), *windows, "2x3", "18x3"], READINGS))
    runs = [
        Simulation(kernel, 128, _REGRET_TARGETS, family, noise=0.5).run(settings, "regret", stream)
        for stream, kernel in enumerate(_REGRET_KERNELS.values(), 1)
    ]
    outcomes = np.concatenate(runs, axis=2)[:, :, :, 0]  # (replications, 2, cells, sizes)

    def ratios(some: Array) -> Array:
        return some[:, _REGRET] / (2 * some[:, _ERROR])

    def mean_slope(kind: int, some: Array) -> float:
        return float(slope(SIZES, some[:, kind].mean(axis=0)).mean())

    figures = [
        ("regret: m = 25", "0.0419", lambda some: some[:, _REGRET, :, 0].mean()),
        ("regret: m = 1000", "0.0014", lambda some: some[:, _REGRET, :, -1].mean()),
        ("regret: ε, m = 25", "0.221", lambda some: some[:, _ERROR, :, 0].mean()),
        ("regret: ε, m = 1000", "0.036", lambda some: some[:, _ERROR, :, -1].mean()),
        ("regret: mean slope of ε", "-0.49", partial(mean_slope, _ERROR)),
        ("regret/2ε: median", "0.024", lambda some: np.median(ratios(some))),
    ]
    if not settings.quick:  # a few replications can have no regret at all, and say nothing of an extreme
        figures += [
            ("regret: mean slope", "-0.94", partial(mean_slope, _REGRET)),
            ("regret/2ε: maximum", "0.37", lambda some: ratios(some).max()),
        ]
    rows = _rows(settings, "regret", outcomes, figures)
    rows.append(exact(f"regret above 2ε, of {ratios(outcomes).size:,}", 0, (ratios(outcomes) > 1).sum()))
    means = outcomes.mean(axis=0)
    cells = [f"{kernel}, {target}" for kernel, target in product(_REGRET_KERNELS, _REGRET_TARGETS)]
    series = {"2ε, all cells": 2 * means[_ERROR].mean(axis=0)} | dict(zip(cells, means[_REGRET], strict=True))
    return rows, _panel("Selection regret and its bound", "mean regret", series)


def nested_simulation() -> Simulation:
    grid = 64
    times = np.array(_centres(grid))
    fine = _centres(12)

    def placed(protocol: Sequence[float]) -> tuple[float, ...]:
        """The author gives a time that lies midway to the earlier grid point, and obsval to the later."""
        return tuple(times[np.abs(np.subtract.outer(protocol, times)).round(9).argmin(axis=1)].tolist())

    layers: list[Family] = [
        [fine[4:8], _centres(READINGS)],
        [[start + 1, start + 3, start + 5, start + 7] for start in (0, 6, 12)],
        list(combinations(_centres(8), READINGS)),
        list(combinations(fine, READINGS)),
    ]
    families = [list(dict.fromkeys(map(placed, some))) for some in accumulate(layers, lambda a, b: [*a, *b])]
    # τ reaches 3 at the last grid time.
    kernel = f"varying:tau=0.3,slope={2.7 / times[-1]},trait=0.15"
    return Simulation(kernel, grid, ("above:0",), families[-1], noise=0.4, nested=tuple(map(len, families)))


def _nested_families(settings: RunSettings) -> Parts:
    simulation = nested_simulation()
    outcomes = simulation.run(settings, "nested", 3)[:, :, 0]

    def mean(kind: int, layer: int, size: int, some: Array) -> float:
        return float(some[:, kind, layer, size].mean())

    figures = [
        ("nested: regret, finest, m = 25", "0.0375", partial(mean, _REGRET, -1, 0)),
        ("nested: regret, coarsest, m = 25", "0.0510", partial(mean, _REGRET, 0, 0)),
        ("nested: regret, coarsest, m = 1000", "0.0371", partial(mean, _REGRET, 0, -1)),
        ("nested: ε, finest, m = 25", "0.2255", partial(mean, _ERROR, -1, 0)),
        ("nested: ε, finest, m = 1000", "0.0371", partial(mean, _ERROR, -1, -1)),
    ]
    names = [f"{count} protocols" for count in simulation.nested]
    series = dict(zip(names, outcomes[:, _REGRET].mean(axis=0), strict=True))
    return _rows(settings, "nested", outcomes, figures), _panel("Nested families", "mean regret", series, "x")


def _exponents() -> Parts:
    """How the value of one noiseless reading moves when its correlation with the target's time falls by δ."""
    steps = np.logspace(-10, -6, 5)

    def change(target: str, correlation: float) -> Array:
        values = [
            obsval.Model.from_correlation([[1, r], [r, 1]], weights=[0, 1]).value(target, [0])
            for r in (correlation, *(correlation - steps))
        ]
        return values[0] - np.array(values[1:])

    changes = {
        "threshold, at correlation 1": ("0.500", change("above:0", 1.0)),
        "threshold, at correlation 0.5": ("1.000", change("above:0", 0.5)),
        "smooth target, at correlation 1": ("1.000", change("logistic:2", 1.0)),
    }
    rows = [rounded(f"exponent: {name}", printed, slope(steps, y)) for name, (printed, y) in changes.items()]
    series = {name: y.tolist() for name, (_, y) in changes.items()}
    return rows, Panel(
        "The sharp exponent", "fall in correlation", "fall in value", steps.tolist(), series, "xy"
    )
