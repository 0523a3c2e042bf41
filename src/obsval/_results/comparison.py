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
    """What one protocol is worth for one target.

    Attributes
    ----------
    name, times, actions, cost
        A window's time is its start and its end. The `actions` also hold each reading's channel, repeats and cost.
    model_value, simulation_error
        The R² if the fitted or assumed model were exact, and its standard error where it is simulated.
    model_interval
        The range of the model value, where the pilot seldom has these readings or is shorter than the horizon. There
        is then no held-out score.
    held_out, plain, ratio
        The HeldOut scores of the fitted estimate, of the target's own formula on the readings, and, for a target such
        as a load, of the ratio estimate.
    plain_error
        With `horizon=`: the plain estimate's `rmse`, its range from `low` to `high`, and the `spearman_brown` figure.
    decision
        For a true-or-false target: `sensitivity`, `specificity`, `ppv` and `npv` at a probability of a half, `roc_auc`,
        the share `undecided` at the `certainty`, and the share `wrong_if_decided`. The JSON has each share's units and
        interval under `counts`.
    detection
        Of the `units` with an event, those `found` by a reading, and their `share` from `low` to `high`.
    pace
        For a paced protocol: the `signal`, the total `every` between readings, the least `gap`, and the `fewest` and
        `most` readings of a pilot unit. It has no times, and its cost is the average.
    given_up
        With several targets, the model value that is lost against this target's own best protocol.
    starts, rmse_by_start
        How many starting positions the figures are over, and the lowest and highest held-out error among them.
    timing
        With `jitter=` or `miss_rate=`: the model value as `planned` and as `expected`, and for each of the `readings`
        how much `earlier` or `later` it may be, and the `value_if_missed`.
    """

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
    is_clear: (
        bool  # the readings add something beyond chance, to the R² or to the relative error that is quoted
    )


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
    differences: tuple[Difference, ...] = ()  # on held-out units
    # Where errors are relative, the protocols whose errors are larger than the recommended one's beyond chance.
    relatively_beaten: tuple[str, ...] = ()

    def named(self, name: str) -> ProtocolScore:
        return {protocol.name: protocol for protocol in self.protocols}[name]

    @property
    def measure(self) -> Measure:
        return Measure(self.unit, self.is_share, self.is_relative)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """What each protocol is worth, and which to use. With several `targets`, the rest describes the first.

    Attributes
    ----------
    units, subjects, left_out
        How many were used, and each unit that was left out, with the reason. A model has none.
    target, target_mean, targets
        The first target and its mean over the units. Each of the `targets` has these two and its own `protocols`.
    protocols
        A ProtocolScore for each. In Python, `result["even:4"]` gives one by its name.
    differences
        For each pair `a` and `b`, the better first: the `difference` in R² from `low` to `high`, and whether they are
        `distinguishable`, allowing for the number of pairs.
    recommended, recommendation
        A protocol's name. Then the `reason`, whether its lead over all others is `resolved`, and the `held_out` scores
        when each fold follows its own advice.
    baseline
        The HeldOut scores with no reading at all, where there are covariates or a signal alongside.
    alongside
        The `signals` alongside, and the scores of the recommended times with them (`held_out`) and `without`.
    equations
        For each published equation: its `name`, the protocol that is its `refit`, the `bias_interval` and the
        `relative_bias_interval`. Where errors are relative, a `refit_gain_interval` above 0 shows a better refit.
    closed_places
        For each `place` that is not read: its `mean`, and the held-out `r2`, `rmse` and `relative_rmse` of that mean.
    resolution
        With `resamples=`: the `uniform_error`, the `regret_bound`, the `resolved` pairs, the `explicit_bound` and whether
        it is `vacuous`, the nested `families`, and the finest that is `supported`.

    In the JSON only
    ----------------
    measured_in, errors_are_relative
        The target's unit of measure, and whether the text gives its errors as shares of the true value.
    added
        The `r2`, from `low` to `high`, that the readings add to the baseline.
    plain_bias
        The plain estimate's `bias` at the recommended times, from `low` to `high`, where it is notable.
    horizon
        With `horizon=`: its `days` and the `pilot_days`, the `assumption`, the `longer_pilot` that would halve the
        range, what a `weekend` day changes, and the error and reliability `by_days`.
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
    find_allowance: Callable[[FittedProtocol, SpaceOptions], Allowance]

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
        rules = self.search.constraints if isinstance(self, Design) else SpaceOptions()
        return self.find_allowance(self.fitted, rules)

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
    """A Comparison of the protocol named searched with simple ones.

    Attributes
    ----------
    proven_optimal, upper_bound, evaluated
        Under the fitted or assumed model: whether no protocol is better, what none can pass, and how many were valued.
    stability
        For each searched time, the share of other searches that chose the `same` one, and one `close` to it.
    reach
        With `reach=` or `reach_error=`: the `goal` and its `measure`, the `readings` that reach it, and those that
        `surely` do, over the whole interval.
    curve
        For each number of `readings`, its `model_value` and `held_out` scores. The JSON has it only with a goal.
    """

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
        """Write a self-contained HTML page. With `curve`, it shows what more readings would bring.

        Where readings² × times is over 150,000, that chart thins the searched protocol instead of searching again.
        """
        Result.report(self.with_curve() if curve else self, path, command=command)

    def with_curve(self) -> "Design":
        if (
            self.search.curve
            or len(self.protocols[-1].actions) ** 2 * self.timeline.grid.size <= _QUICK_SEARCHES
        ):
            return replace(self, search=replace(self.search, curve=self.curve))
        return replace(self, search=replace(self.search, curve=self.search.thin_curve(), is_thinned=True))
