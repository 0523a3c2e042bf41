"""The result of `identify`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from obsval._errors import InputError
from obsval._identification.evidence import Assumption, Verdict
from obsval._identification.finding import Witness
from obsval._identification.invisible import Invisible
from obsval._model import Action, Floats
from obsval._notation.protocols import Timeline
from obsval._results.result import Of, Result

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


@dataclass(frozen=True, eq=False, kw_only=True)
class Range:
    """What can be said of a value under one assumption. The numbers are None if that is contradicted.

    `low` and `high` are attained by the two witnesses, and the bounds are proven. `interval` includes
    sampling error, and is None for a model.
    """

    assume: Assumption
    verdict: Verdict
    reason: str
    invisible_dimension: int
    low: float | None = None
    high: float | None = None
    low_bound: float | None = None
    high_bound: float | None = None
    interval: tuple[float, float] | None = None
    witnesses: tuple[Witness, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Augmentation:
    """Extra readings on the same units that identify the value, whatever they turn out to read.

    `cheapest` says that every cheaper set of points and of the alternative's readings was tried.
    """

    actions: tuple[Action, ...]
    times: tuple[float | tuple[float, float], ...]
    cost: float
    cheapest: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class ExtraReading:
    """The one extra reading that narrows the range most, and the range that it would leave."""

    action: Action
    time: float | tuple[float, float]
    range: Range


class Ranged:
    """Shows the attributes of its `range` as its own."""

    assume = Of[Assumption]("range")
    verdict = Of[Verdict]("range")
    reason = Of[str]("range")
    invisible_dimension = Of[int]("range")
    low, high = Of[float | None]("range"), Of[float | None]("range")
    low_bound = Of[float | None]("range")
    high_bound = Of[float | None]("range")
    interval = Of[tuple[float, float] | None]("range")
    witnesses = Of[tuple[Witness, ...]]("range")


@dataclass(frozen=True, eq=False)
class Alternative(Ranged):
    """A protocol that was never run. `model_value` is its value under the model that was given, if any."""

    name: str
    actions: tuple[Action, ...]
    range: Range
    model_value: float | None
    augmentation: Augmentation | None
    extra_reading: ExtraReading | None
    ladder: tuple[Range, ...]


@dataclass(frozen=True, kw_only=True)
class Dominance:
    """No compatible model prefers `worse`; unless `proven`, a search merely found none."""

    better: str
    worse: str
    proven: bool


@dataclass(frozen=True, kw_only=True)
class Pick:
    """The best alternative by one rule, its score, and whether it is proven to be the best."""

    name: str
    score: float
    proven: bool


@dataclass(frozen=True, kw_only=True)
class Choice:
    """`regrets` and `regret_bounds` give each alternative's largest regret, attained and proven."""

    dominance: tuple[Dominance, ...]
    best_worst_case: Pick
    minimax_regret: Pick
    regrets: tuple[float, ...]
    regret_bounds: tuple[float, ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Identification(Result, Ranged):
    """The first alternative's findings, with those of all in `alternatives`.

    `quantity` is "value", or "best-linear value" for a table. `assumptions` states in words what the
    figures rest on. `choice` is None for a single alternative.

    Attributes
    ----------
    verdict, reason, assume
        The verdict, the reason for it, and the class of models that was assumed.
    name, realised, target, units
        The alternative, the protocol behind the data, the target, and a table's size.
    low, high, witnesses
        The ends that are attained, and the two models that attain them, each with a `value` and a `covariance`.
    low_bound, high_bound
        The proven bounds. These and the ends are null where no model fits.
    interval
        For a table, the range with sampling error.
    model_value
        For a model, the value under it.
    invisible_dimension
        The number of invisible directions, ignoring inequalities.
    augmentation
        The `times` and `cost` of extra readings that identify the value. It is `cheapest` if every cheaper set was
        tried.
    extra_reading, ladder
        When asked for: a `time` with the range that it leaves, and the range under each assumption.
    choice
        With several alternatives: `dominance`, `best_worst_case`, `minimax_regret`, and each one's `regrets` and
        `regret_bounds`.
    """

    view = "identify"

    target: str
    target_words: str
    quantity: str
    times: Floats
    realised: tuple[Action, ...]
    units: int | None
    assumptions: tuple[str, ...]
    alternatives: tuple[Alternative, ...]
    choice: Choice | None
    timeline: Timeline
    invisible: Invisible
    gradients: tuple[Floats, ...]
    narrowed: bool

    name = Of[str]("first")
    actions = Of[tuple[Action, ...]]("first")
    range = Of[Range]("first")
    ladder = Of[tuple[Range, ...]]("first")
    model_value = Of[float | None]("first")
    augmentation = Of[Augmentation | None]("first")
    extra_reading = Of[ExtraReading | None]("first")

    @property
    def first(self) -> Alternative:
        return self.alternatives[0]

    @property
    def data_words(self) -> str:
        return self.timeline.spell(self.realised) if self.realised else "scattered times"

    @property
    def basis(self) -> "LinearOperator":
        """The invisible directions as an operator of shape (p², invisible_dimension).

        `(basis @ coordinates).reshape(p, p)` is a direction Δ. The basis is never stored as a matrix.
        """
        from scipy.sparse.linalg import LinearOperator

        space = self.invisible
        size = len(self.times)
        return LinearOperator(
            (size**2, space.dimension),
            matvec=lambda coordinates: space.direction(np.ravel(coordinates)).ravel(),
            rmatvec=lambda entries: space.pairings(np.reshape(entries, (size, size))),
            dtype=float,
        )

    def derivatives(self, alternative: int = 0) -> Floats:
        """The derivative of an alternative's value along each basis direction, at the given or fitted model."""
        return self.invisible.pairings(self._gradient(alternative))

    def derivative(self, direction: ArrayLike, alternative: int = 0) -> float:
        """The same along any invisible direction, shape (p, p). A derivative of 0 proves nothing."""
        gradient = self._gradient(alternative)
        matrix = np.asarray(direction, dtype=float)
        if matrix.shape != gradient.shape or not self.invisible.contains(matrix):
            raise InputError(
                f"Expected an invisible direction of shape {gradient.shape}. "
                "Make one with (result.basis @ coordinates).reshape(p, p)."
            )
        return float(np.sum(gradient * matrix))

    def _gradient(self, alternative: int) -> Floats:
        if not self.gradients:
            raise InputError(
                "Derivatives need a linear target, such as mean, and a model that fits the data."
            )
        return self.gradients[alternative]
