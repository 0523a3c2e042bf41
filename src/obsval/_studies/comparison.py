"""The results of `compare` and `design`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from obsval._files import PathLike, write_text
from obsval._model.actions import Action
from obsval._model.arrays import Floats, Indices
from obsval._model.objective import Objective
from obsval._notation.protocols import Timeline
from obsval._studies.evaluation.options import Options
from obsval._studies.result import Result

if TYPE_CHECKING:
    from obsval._pilot.pilot import LeftOut
    from obsval._procedure.fitted import FittedProtocol
    from obsval._studies.evaluation.resolution import Resolution
    from obsval._studies.evaluation.study import Study
    from obsval._studies.evaluation.timing import Timing


@dataclass(frozen=True, eq=False)
class HeldOut:
    """How the estimates for units left out of the fitting agree with their targets.

    `low` and `high` are the 95% interval of `r2`. Errors are in the target's units. The last four figures
    are None unless subjects have several units, or a tolerance or a cut-off was given.
    """

    r2: float
    low: float
    high: float
    rmse: float
    bias: float
    limits_of_agreement: tuple[float, float]
    within_subject_r2: float | None
    within_tolerance: float | None
    sensitivity: float | None
    specificity: float | None
    estimates: Floats = field(repr=False)  # (splits, units), in the pilot's order


@dataclass(frozen=True, eq=False)
class ProtocolScore:
    name: str
    actions: tuple[Action, ...]
    labels: tuple[str, ...]
    cost: float
    model_value: float
    held_out: HeldOut | None
    _timing: "Timing | None" = field(default=None, repr=False)

    @property
    def times(self) -> list[float | list[float]]:
        """Each reading's time, or a window's start and end."""
        return [one.start if one.end is None else [one.start, one.end] for one in self.actions]


@dataclass(frozen=True)
class Difference:
    """The R² of `a` less that of `b`. `distinguishable` allows for the number of pairs compared."""

    a: str
    b: str
    difference: float
    low: float
    high: float
    distinguishable: bool


@dataclass(frozen=True, eq=False)
class Recommendation:
    """`held_out` scores the act of choosing: each fold follows its own recommendation."""

    reason: str
    resolved: bool  # whether it is distinguishably better than every other protocol
    held_out: HeldOut | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """What each protocol is worth, and which to use. `units` and `subjects` are None for a model."""

    _view: ClassVar[str] = "comparison"

    units: int | None
    subjects: int | None
    target: str
    target_mean: float
    protocols: tuple[ProtocolScore, ...]
    differences: tuple[Difference, ...]
    recommended: str
    recommendation: Recommendation
    resolution: "Resolution | None" = None
    _timeline: Timeline
    _objective: Objective
    _options: Options
    _study: "Study | None"
    _source_name: str
    _is_share: bool
    _fit: Callable[[], "FittedProtocol"]

    def __getitem__(self, name: str) -> ProtocolScore:
        return {protocol.name: protocol for protocol in self.protocols}[name]

    @property
    def folds(self) -> Indices | None:
        """The fold in which each unit was held out, shape (splits, units); None for a model."""
        return None if self._study is None else self._study.folds.copy()

    @property
    def left_out(self) -> tuple["LeftOut", ...]:
        return () if self._study is None else self._study.pilot.left_out

    @cached_property
    def _fitted(self) -> "FittedProtocol":
        return self._fit()

    def save(self, path: PathLike) -> None:
        """Write the recommended protocol and its predictor, for `predict`."""
        from obsval._procedure.saved import dumps

        write_text(path, dumps(self._fitted), self._inputs)


@dataclass(frozen=True)
class Stability:
    """The share of resamples whose search read this time, and the share that read within `near` of it."""

    label: str
    same: float
    close: float
    near: float


@dataclass(frozen=True, eq=False)
class CurvePoint:
    readings: int
    model_value: float
    held_out: HeldOut | None


@dataclass(frozen=True)
class Reach:
    """The fewest readings whose R² reaches the goal, and the fewest whose whole interval does (if tried)."""

    goal: float
    readings: int
    surely: int | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Design(Comparison):
    """A comparison of the searched protocol with simple ones.

    `proven_optimal` and `upper_bound` speak of the fitted or given model; `evaluated` counts the
    protocols that the search valued. `stability` is for the searched protocol's times.
    """

    proven_optimal: bool
    upper_bound: float | None
    evaluated: int
    stability: tuple[Stability, ...] = ()
    reach: Reach | None = None
    _make_curve: Callable[[], tuple[CurvePoint, ...]]

    @cached_property
    def curve(self) -> tuple[CurvePoint, ...]:
        """Value against the number of readings; with held-out scores where a goal was to be reached."""
        return self._make_curve()
