"""The results of `compare` and `design`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from obsval._data.cohort import LeftOut
from obsval._errors import InputError
from obsval._files import PathLike, write_text
from obsval._model import Action, Floats, Indices
from obsval._notation.measures import Measure
from obsval._notation.protocols import Timeline
from obsval._options.analysis import ScoreOptions, SearchOptions, SpaceOptions
from obsval._protocol.fitted import FittedProtocol
from obsval._resampling.agreement import DecisionScores, HeldOut, Rate
from obsval._results.equations import EquationScore
from obsval._results.evidence import Alongside, OnModel, OnPilot
from obsval._results.fieldwork import Allowance, ClosedPlace, PlainBias
from obsval._results.pacing import Pacing
from obsval._results.result import Of, Result
from obsval._results.robustness import Resolution, Stability, Timing

if TYPE_CHECKING:
    import pandas as pd

SEARCHED = "searched"
# Readings² × times, which a search's time grows with. Beyond it a report does not wait for more searches.
_QUICK_SEARCHES = 150_000


@dataclass(frozen=True)
class PlainError:
    """The plain estimate's RMSE over a horizon beyond the pilot, its range, and what independent days would give."""

    rmse: float
    low: float
    high: float
    spearman_brown: float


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
    plain_error: PlainError | None = None
    decision: DecisionScores | None = None  # on held-out units, or else on a model's simulated ones
    ratio: HeldOut | None = None  # the scores of the ratio estimate, for a target such as a load
    rmse_by_start: tuple[float, float] | None = None  # the lowest and highest held-out error of its starts
    pace: Pacing | None = None  # for a paced protocol, which has no actions and whose cost is the average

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
class Baseline:
    """The scores of what is `known` of a unit with no reading at all, and the R² that the recommended readings add."""

    known: tuple[str, ...]
    held_out: HeldOut
    added: float
    low: float
    high: float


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
    """What a design adds to a comparison. `curve` is known only where a goal was to be reached, or it was asked for."""

    proven_optimal: bool
    upper_bound: float | None
    evaluated: int
    stability: tuple[Stability, ...]
    reach: Reach | None
    curve: tuple[CurvePoint, ...]
    search_curve: Callable[[], tuple[CurvePoint, ...]]
    thin_curve: Callable[[], tuple[CurvePoint, ...]]
    options: SearchOptions
    constraints: SpaceOptions
    budget: float | None
    is_thinned: bool = False  # the curve is of parts of the searched protocol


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
    why_lower: str = ""  # where `expected` is not the score in the table
    baseline: Baseline | None = None
    is_certain: bool = False  # an event that happens in every unit, which has a detection but no R²
    unit: str = ""  # of measure; empty for a pure number, and where it is not known
    plain_bias: PlainBias | None = None  # at the recommended times, where it is notable and beyond chance

    def named(self, name: str) -> ProtocolScore:
        return {protocol.name: protocol for protocol in self.protocols}[name]

    @property
    def measure(self) -> Measure:
        return Measure(self.unit, self.is_share, self.is_relative)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """What each protocol is worth, and which to use. `units` and `subjects` are None for a model.

    With several `targets`, the other attributes describe the first.
    """

    view = Of[str]("basis")

    units: int | None
    subjects: int | None
    targets: tuple[TargetScores, ...]
    differences: tuple[Difference, ...]
    recommended: str
    recommendation: Recommendation
    resolution: Resolution | None = None
    alongside: Alongside | None = None
    equations: tuple[EquationScore, ...] = ()
    saved_equation: FittedProtocol | None = None  # where `save` writes one of them
    basis: OnPilot | OnModel
    timeline: Timeline
    correlation: Floats  # between the times of the first target's signal
    options: ScoreOptions
    closed_places: tuple[ClosedPlace, ...] = ()
    find_allowance: Callable[[FittedProtocol], Allowance]

    target = Of[str]("first")
    target_mean = Of[float]("first")
    is_share = Of[bool]("first")
    protocols = Of[tuple[ProtocolScore, ...]]("first")

    @property
    def first(self) -> TargetScores:
        return self.targets[0]

    def __getitem__(self, name: str) -> ProtocolScore:
        return self.first.named(name)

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

    @property
    def baseline(self) -> HeldOut | None:
        """The scores with no reading at all, where there are covariates or a signal alongside."""
        return None if self.first.baseline is None else self.first.baseline.held_out

    @property
    def fitted(self) -> FittedProtocol:
        """The recommended protocol with its predictor; or, if only equations were compared, the best of them."""
        if self[self.recommended].starts > 1:
            raise InputError(
                "A predictor is for one start. To save or apply it, leave out `any_start=True` and give the times."
            )
        return self.saved_equation or self.basis.fitted

    @cached_property
    def allowance(self) -> Allowance | None:
        """How early or late each of the `fitted` readings may be, for the sampling sheet. It is found on first use."""
        chosen = self[self.recommended]
        if chosen.starts > 1 or not chosen.actions or self.timeline.grid.size == 1:
            return None
        return self.find_allowance(self.fitted)

    def details(self) -> str:
        """The text with every table. `print(result)` gives only the answer and what was asked for."""
        return self._with_warnings(self._text_view.details(self))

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
        from obsval._protocol.saved.file import dumps  # pydantic is slow to load

        write_text(path, dumps(self.fitted), self.inputs)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Design(Comparison):
    """A comparison of the searched protocol with simple ones."""

    search: Search

    proven_optimal = Of[bool]("search")  # whether no protocol is better under the fitted or given model
    upper_bound = Of[float | None]("search")
    evaluated = Of[int]("search")  # how many protocols the search valued
    stability = Of[tuple[Stability, ...]]("search")
    reach = Of[Reach | None]("search")

    @cached_property
    def curve(self) -> tuple[CurvePoint, ...]:
        """Value against the number of readings. Unless a goal was to be reached, that takes some more searches."""
        return self.search.curve or self.search.search_curve()

    def report(self, path: PathLike, *, command: str | None = None, curve: bool = True) -> None:
        """Write a self-contained HTML page. With `curve`, it shows what more readings would bring."""
        Result.report(self.with_curve() if curve else self, path, command=command)

    def with_curve(self) -> "Design":
        if (
            self.search.curve
            or len(self.protocols[-1].actions) ** 2 * self.timeline.grid.size <= _QUICK_SEARCHES
        ):
            return replace(self, search=replace(self.search, curve=self.curve))
        return replace(self, search=replace(self.search, curve=self.search.thin_curve(), is_thinned=True))
