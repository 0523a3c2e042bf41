"""The result of `trial_size`."""

from dataclasses import dataclass
from typing import ClassVar

from obsval._notation.measures import Measure
from obsval._results.result import Result


@dataclass(frozen=True)
class Arm:
    """One protocol. `sd` is that of its plain estimate over subjects, in which the effect shows as `difference`.

    `sd` is pooled over the two arms, and `adjusted_sd` is what the covariates leave of it, if there are any.
    `low` and `high` are the 95% interval of `subjects_per_arm`, from the pilot's sampling error. The sizes
    and the cost are None where the plain estimate cannot show the effect, as one reading cannot show an sd.
    """

    name: str
    labels: tuple[str, ...]
    sd: float | None = None
    difference: float | None = None
    subjects_per_arm: int | None = None
    low: int | None = None
    high: int | None = None
    cost: float | None = None  # of both arms
    adjusted_sd: float | None = None


@dataclass(frozen=True)
class AssumedEffect:
    """How the treatment is taken to move the true target from `control_mean` to `treated_mean`.

    `amount` is what a shift adds, or the factor of a scale or a spread. `description` completes "The treatment …".
    """

    change: str
    amount: float | None
    control_mean: float
    treated_mean: float
    description: str


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrialSize(Result):
    """The size and the cost of a trial with two equal arms and one unit per subject, under each protocol.

    Attributes
    ----------
    target, effect, power, alpha, subject_cost, covariates
        As they were asked for. The effect is in the target's units, without its sign.
    assumed_effect
        The `change`, its `amount` (what is added, or the factor; null for reweight), the target's `control_mean` and
        `treated_mean`, and a `description`.
    protocols
        For each: `name`, `labels`, the estimate's `sd` pooled over both arms, its `adjusted_sd` after any covariates,
        the `difference` that shows, `subjects_per_arm` from `low` to `high`, and the `cost` of both arms. The figures
        are null where the estimate does not show the effect, as one reading does not show an sd. For an assumed model
        or scattered readings, up to 50,000 simulated units stand in for the pilot, and there is no interval.
    cheapest
        A protocol's name.
    """

    view: ClassVar[str] = "trial_size"

    target: str
    effect: float  # its size; `assumed_effect` has its direction
    assumed_effect: AssumedEffect
    covariates: tuple[str, ...]
    power: float
    alpha: float
    subject_cost: float
    protocols: tuple[Arm, ...]
    cheapest: str
    target_words: str
    is_share: bool
    unit: str = ""  # of measure

    @property
    def measure(self) -> Measure:
        return Measure(self.unit, self.is_share)
