"""The result of `reproduce`."""

from dataclasses import dataclass
from typing import ClassVar

from obsval._results.result import Result


@dataclass(frozen=True)
class Row:
    """A published figure beside ours. `basis` says where the tolerance comes from.

    `defaults` is what obsval reaches on the same data with its own estimator and predictor.
    """

    figure: str
    published: float
    ours: float
    tolerance: float
    basis: str
    defaults: float | None = None
    decimals: int = 3

    @property
    def agrees(self) -> bool:
        return abs(self.ours - self.published) <= self.tolerance


@dataclass(frozen=True)
class Panel:
    """The numbers behind one plot: each series has a value for each `x`, which are numbers or names."""

    title: str
    x_label: str
    y_label: str
    x: list[float] | list[str]
    series: dict[str, list[float]]
    log: str = ""  # the axes that are logarithmic: "x" or "xy"


@dataclass(frozen=True)
class Experiment:
    """`notes` state the data that were used, and the settings that the paper leaves open."""

    name: str
    rows: list[Row]
    panels: list[Panel]
    notes: list[str]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reproduction(Result):
    """The paper's experiments, rerun. A `quick` run has fewer replications, and so wider tolerances."""

    view: ClassVar[str] = "reproduction"

    experiments: tuple[Experiment, ...]
    quick: bool
