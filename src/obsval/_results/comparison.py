"""The results of `compare` and `design`."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, TypeVar

from obsval._errors import InputError
from obsval._files import PathLike
from obsval._model import Action, Floats, Indices, Protocol, Target, Worth
from obsval._notation.protocols import Timeline
from obsval._options.analysis import ScoreOptions
from obsval._pilot.cohort import LeftOut
from obsval._pilot.overview import Overview
from obsval._pilot.setup import Setup
from obsval._procedure.contest import Contest
from obsval._resampling.agreement import HeldOut, Rate
from obsval._results.result import Of, Result
from obsval._results.robustness import Resolution, Stability, Timing
from obsval._search.run import Found
from obsval._sources.model import Model

if TYPE_CHECKING:
    import pandas as pd

    from obsval._procedure.fitted import FittedProtocol


@dataclass(frozen=True, eq=False)
class ProtocolScore:
    name: str
    actions: tuple[Action, ...]
    labels: tuple[str, ...]
    cost: float
    model_value: float
    held_out: HeldOut | None
    plain: HeldOut | None = None  # the scores of the target's own formula on the readings
    detection: Rate | None = None  # of the units with an event, those whose readings show it
    model_interval: tuple[float, float] | None = None  # where the pilot seldom has these readings
    simulation_error: float | None = None  # the standard error of a simulated model value
    given_up: float | None = None  # with several targets, the model value lost against this target's own best
    starts: int = 1  # how many starting positions the figures are over
    timing: Timing | None = field(default=None, repr=False)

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


@dataclass(frozen=True, eq=False)
class Alongside:
    """The recommended readings' scores with the signals that are recorded alongside, and `without` them."""

    signals: tuple[str, ...]
    held_out: HeldOut
    without: HeldOut


@dataclass(frozen=True, eq=False)
class CurvePoint:
    readings: int
    model_value: float
    held_out: HeldOut | None


@dataclass(frozen=True)
class Reach:
    """The fewest readings whose R² reaches the goal, and the fewest whose whole interval does (if tried).

    The goal is an R², or with `measure` "rmse" or "relative_rmse" that error.
    """

    goal: float
    readings: int
    surely: int | None
    measure: str = "r2"


@dataclass(frozen=True, eq=False)
class Search:
    """What a design adds to a comparison. `curve` is known only where a goal was to be reached."""

    contest: Contest
    found: Found
    stability: tuple[Stability, ...] = ()
    reach: Reach | None = None
    curve: tuple[CurvePoint, ...] = ()


@dataclass(frozen=True, eq=False)
class OnPilot:
    overview: Overview
    truths: Floats  # each unit's first target
    folds: Indices
    by_date: bool
    is_crossed: bool
    pilot_noise: float
    noise: float  # of a future reading
    fitted: "FittedProtocol"


@dataclass(frozen=True, eq=False)
class OnModel:
    model: Model
    targets: tuple[Target, ...]
    setup: Setup
    overview: Overview | None  # of the scattered readings that the model was fitted to


@dataclass(frozen=True, eq=False)
class TargetScores:
    """What each protocol is worth for one target."""

    target: str
    target_mean: float
    protocols: tuple[ProtocolScore, ...]
    words: str
    is_share: bool
    is_relative: bool = False  # always above 0 and skewed, so that its errors are shown as shares of it
    expected: HeldOut | None = None  # the recommended protocol's score, or the advice's if that is lower
    is_certain: bool = False  # an event that happens in every unit, which has a detection but no R²


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """What each protocol is worth, and which to use. `units` and `subjects` are None for a model.

    With several `targets`, the other attributes describe the first.
    """

    view: ClassVar[str] = "comparison"

    units: int | None
    subjects: int | None
    targets: tuple[TargetScores, ...]
    differences: tuple[Difference, ...]
    recommended: str
    recommendation: Recommendation
    resolution: Resolution | None = None
    alongside: Alongside | None = None
    search: Search | None
    basis: OnPilot | OnModel
    timeline: Timeline
    objective: Worth  # of all the targets together
    options: ScoreOptions

    target, target_mean, is_share = Of[str]("first"), Of[float]("first"), Of[bool]("first")
    protocols = Of[tuple[ProtocolScore, ...]]("first")

    @property
    def first(self) -> TargetScores:
        return self.targets[0]

    def __getitem__(self, name: str) -> ProtocolScore:
        return {protocol.name: protocol for protocol in self.protocols}[name]

    @property
    def on_pilot(self) -> OnPilot | None:
        return self.basis if isinstance(self.basis, OnPilot) else None

    @property
    def folds(self) -> Indices | None:
        """The fold in which each unit was held out, shape (splits, units); None for a model."""
        return None if self.on_pilot is None else self.on_pilot.folds.copy()

    @property
    def left_out(self) -> tuple[LeftOut, ...]:
        return () if self.basis.overview is None else self.basis.overview.cohort.left_out

    @cached_property
    def fitted(self) -> "FittedProtocol":
        """The recommended protocol with its predictor. A model's takes a simulation, so it is made on first use."""
        if self[self.recommended].starts > 1:
            raise InputError(
                "A predictor is for one start. To save or apply it, leave out `any_start=True` and give the times."
            )
        if isinstance(self.basis, OnPilot):
            return self.basis.fitted
        from obsval._procedure.assumed import fit_on_model

        basis, place = self.basis, self.protocols.index(self[self.recommended])
        protocol, values = (
            Protocol(self.recommended, self[self.recommended].actions),
            [one.protocols[place].model_value for one in self.targets],
        )
        return fit_on_model(basis.model, basis.targets, protocol, values, self.options, basis.setup)

    def details(self) -> str:
        """The text with every table. `print(result)` gives only the answer and what was asked for."""
        from obsval._views.comparison import details

        return self._with_warnings(details(self))

    def per_unit(self) -> "pd.DataFrame":
        """Each unit's target, and each protocol's held-out estimate in the first split; on the caller's index."""
        if self.on_pilot is None:
            raise InputError("A model has no units. Use to_frame() for the protocols.")
        estimates = {
            one.name: one.held_out.estimates[0] for one in self.protocols if one.held_out is not None
        }
        return self.on_pilot.overview.cohort.index.table(
            {"target": self.on_pilot.truths, "fold": self.on_pilot.folds[0]} | estimates
        )

    def save(self, path: PathLike) -> None:
        """Write the recommended protocol and its predictor, for `predict` and `check`."""
        self.fitted.save(path, self.inputs)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Design(Comparison):
    """A comparison of the searched protocol with simple ones."""

    search: Search

    @property
    def proven_optimal(self) -> bool:
        """Whether no protocol is better under the fitted or given model."""
        return self.search.found.proven_optimal

    @property
    def upper_bound(self) -> float | None:
        return self.search.found.upper_bound

    @property
    def evaluated(self) -> int:
        """How many protocols the search valued."""
        return self.search.found.evaluated

    @property
    def stability(self) -> tuple[Stability, ...]:
        return self.search.stability

    @property
    def reach(self) -> Reach | None:
        return self.search.reach

    @cached_property
    def curve(self) -> tuple[CurvePoint, ...]:
        """Value against the number of readings; with held-out scores where a goal was to be reached."""
        return self.search.curve or tuple(
            CurvePoint(count, value, None)
            for count, value in self.search.contest.by_size(self.objective).items()
        )


Kind = TypeVar("Kind", bound=Comparison)
