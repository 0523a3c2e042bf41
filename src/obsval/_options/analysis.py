"""The options that the analyses share."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from attrs import field, frozen

from obsval._errors import InputError
from obsval._options.declare import Must, Options
from obsval._options.values import Amount, ProtocolLike, TableLike, Time, amount, marks, several, text, typed

if TYPE_CHECKING:
    from obsval._model import Action

ABOVE_ZERO = Must("above 0", lambda x: 0 < x < math.inf)
AT_LEAST_ONE = Must("a whole number of at least 1", lambda x: x >= 1)
_NOT_NEGATIVE = Must("0 or more", lambda x: 0 <= x < math.inf)
_VARIANCE = Must("a variance of 0 or more", _NOT_NEGATIVE.holds)
_RESAMPLES = Must("from 20 to 100,000", lambda x: x == 0 or 20 <= x <= 100_000)
_CERTAINTY = Must("a probability from 0.5 to below 1, such as 0.9 for 90%", lambda x: 0.5 <= x < 1)
_MISS_RATE = Must("a share from 0 to below 1, such as 0.1 for 10%", lambda x: 0 <= x < 1)


@frozen(kw_only=True, slots=False)
class RunOptions(Options):
    title = "Running"

    seed: Annotated[int, _NOT_NEGATIVE] = 0
    """The same seed gives the same result."""
    jobs: Annotated[int, Must("at least 1, or -1 for every core", lambda x: x >= 1 or x == -1)] = 1
    """How many cores to use; -1 for all."""


@frozen(kw_only=True, slots=False)
class PilotNoiseOptions(Options):
    title = "Model and predictor"

    pilot_noise: Annotated[float | None, _VARIANCE] = None
    """The known error variance of the pilot's readings. Default: 0, or what `replicates=True` shows."""


@frozen(kw_only=True, slots=False)
class NoiseOptions(PilotNoiseOptions):
    title = "Model and predictor"

    noise: Annotated[float | None, _VARIANCE] = None
    """A future reading's error variance, in squared data units. Default: the pilot's."""


@frozen(kw_only=True, slots=False)
class EstimatorOptions(PilotNoiseOptions):
    title = "Model and predictor"

    estimator: Literal["auto", "plug-in"] = "auto"
    """auto (default) smooths the covariance; plug-in is the paper's."""


@frozen(kw_only=True, slots=False)
class FitOptions(EstimatorOptions, NoiseOptions, RunOptions):
    title = "Model and predictor"

    floor: Annotated[float, ABOVE_ZERO] = 1.0
    """Scale the plug-in's eigenvalue floor by this."""
    predictor: Literal["auto", "bayes", "linear", "ridge", "plain"] = "auto"
    """auto (default), bayes, linear, ridge (the paper's), or plain: the target's own formula, with nothing fitted."""
    folds_by: Literal["auto", "subject", "date"] = "auto"
    """Hold out only subjects, or only dates. Default: subjects; and dates too, where the units move together."""
    weighting: Literal["subject", "unit"] = "subject"
    """Give the same weight to each subject (default) or to each unit."""
    splits: Annotated[int | None, Must("from 1 to 100", lambda x: 1 <= x <= 100)] = None
    """How many times to split into five folds. Default: 3, or 2 from 150 units."""
    leave_out: tuple[str, ...] = field(default=None, converter=marks)
    """Leave out the unit of this name."""


@frozen(kw_only=True, slots=False)
class CertaintyOptions(Options):
    title = "Further figures"

    certainty: Annotated[float | None, _CERTAINTY] = None
    """For a true-or-false target: a unit is decided where the probability of yes, or of no, reaches this. Default: 0.9,
    or what a saved protocol was made with."""


@frozen(kw_only=True, slots=False)
class AgreementOptions(CertaintyOptions):
    title = "Further figures"

    tolerance: Amount | None = field(default=None, converter=amount)
    """Report the share of estimates this close to the target. 15% is relative, or for a share in percentage points."""
    cutoff: Amount | None = field(default=None, converter=amount)
    """Report sensitivity and specificity for a target above this. For a share, write 0.7 or 70%."""


@frozen(kw_only=True, slots=False)
class ScoreOptions(AgreementOptions, FitOptions):
    title = "Further figures"

    resamples: Annotated[int, _RESAMPLES] = 0
    """Bootstrap this often, say 100, for the uniform error, regret bounds, nested families and stability."""
    jitter: str | None = field(default=None, converter=text)
    """Report the value kept when readings come up to this early or late, such as 30min."""
    miss_rate: Annotated[float | None, _MISS_RATE] = None
    """Report the value kept when this share of the readings is missed."""


def _spans(spans: "Time | Iterable[Time] | None") -> list[str] | None:
    if isinstance(spans, tuple) and len(spans) == 2 and ".." not in f"{spans[0]} {spans[1]}":
        raise InputError(
            f'Write a span like `allow="{typed(spans[0])}..{typed(spans[1])}"`, or two single times as a list.'
        )
    return [typed(span) for span in several(spans)] or None


@frozen(kw_only=True, slots=False)
class SpaceOptions(Options):
    title = "Candidates and constraints"

    slide: "ProtocolLike | None" = None
    """Find the best position of a fixed pattern, such as block:2h or every:3d:1d."""
    candidates: "ProtocolLike | None" = None
    """A protocol whose readings are the candidates, such as even:24. Default: every time."""
    catalogue: "TableLike | Sequence[Action] | None" = None
    """A table of candidates, with columns time, width, noise, repeats and cost."""
    width: tuple[Any, ...] = field(default=None, converter=several)
    """Offer an average over this long around each time; 0 is a single point."""
    repeats: tuple[Any, ...] = field(default=None, converter=several)
    """Offer each reading repeated this often, at a cost of 1 each."""
    variant: tuple[Any, ...] = field(default=None, converter=several)
    """Offer this at each time, like width=1h,repeats=3,noise=0.2,cost=2."""
    allow: list[str] | None = field(default=None, converter=_spans)
    """Read only within this span, such as 07:00..22:00."""
    forbid: list[str] | None = field(default=None, converter=_spans)
    """Never read within this span, such as 23:00..06:00."""
    include: tuple[Any, ...] = field(default=None, converter=several)
    """Always take this reading."""
    min_gap: str | None = field(default=None, converter=text)
    """Leave at least this long between readings, such as 2h."""
    count: tuple[Any, ...] = field(default=None, converter=several)
    """How many readings a span holds: 06:00..12:00=2, =1..2, =1.. or =..2."""
    no_overlap: bool = False
    """No two readings cover the same time."""
    one_per_time: bool = False
    """Take at most one of the variants at each time."""


@frozen(kw_only=True, slots=False)
class SearchOptions(Options):
    title = "Search"

    search: Literal["forward", "swap", "exact"] = "swap"
    """forward, swap (default) or exact."""
    criterion: Literal[
        "target", "mutual-information", "posterior-variance", "linear", "quadrature", "detection"
    ] = "target"
    """target (default), mutual-information, posterior-variance, linear, quadrature; for any:, detection."""
    max_swaps: Annotated[int | None, _NOT_NEGATIVE] = None
    """The paper's search: at most this many swaps, from the forward pick alone."""
    time_limit: Annotated[float | None, Must("a number of seconds above 0", lambda x: x > 0)] = None
    """The seconds that all searches together may take, those in the folds too. Each gives its best protocol so far."""
