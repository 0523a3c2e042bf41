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
    """How many cores to use; -1 for all.

    The result does not depend on it, since each task has its own random stream and one BLAS thread. Another processor
    or BLAS may round differently. On macOS, obsval cannot limit the threads of Apple's Accelerate, so last digits may
    differ. Setting VECLIB_MAXIMUM_THREADS=1 should limit them, which is untested.
    """


@frozen(kw_only=True, slots=False)
class PilotNoiseOptions(Options):
    title = "Model and predictor"

    pilot_noise: Annotated[float | None, _VARIANCE] = None
    """The known error variance of the pilot's readings. Default: 0, or what `replicates=True` shows.

    Model values are for the signal without this error. Held-out scores and estimates are for the recorded target,
    which for a threshold is not the same.
    """


@frozen(kw_only=True, slots=False)
class NoiseOptions(PilotNoiseOptions):
    title = "Model and predictor"

    noise: Annotated[float | None, _VARIANCE] = None
    """A future reading's error variance, in squared data units. Default: the pilot's.

    What exceeds the pilot's is added to the held-out readings. Noise cannot be taken away, so for a better device
    only the model value improves. A trial's size averages over fixed draws of it, and does not depend on the seed.
    """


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
    """auto (default), bayes, linear, ridge (the paper's), or plain: the target's own formula, with nothing fitted.

    The default is a blend of the others. With linear, every model value is that of the best linear predictor too.
    """
    folds_by: Literal["auto", "subject", "date"] = "auto"
    """Hold out only subjects, or only dates. Default: subjects; and dates too, where the units move together."""
    weighting: Literal["subject", "unit"] = "subject"
    """Give the same weight to each subject (default) or to each unit."""
    splits: Annotated[int | None, Must("from 1 to 100", lambda x: 1 <= x <= 100)] = None
    """How many times to split into five folds. Default: 3, or 2 from 150 units.

    A pilot needs at least 10 units, in 5 subjects or on 5 dates.
    """
    leave_out: tuple[str, ...] = field(default=None, converter=marks)
    """Leave out the unit of this name.

    A warning names any unit that decides a score, but none is dropped unasked.
    """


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
    """Report the share of estimates this close to the target. 15% is relative, or for a share in percentage points.

    For a share, 1 or more without the % sign is refused. A plain number is for the first target only.
    """
    cutoff: Amount | None = field(default=None, converter=amount)
    """Report sensitivity and specificity for a target above this. For a share, write 0.7 or 70%.

    It is for the first target only. Where shrinkage alone would lift every estimate above it, as at 0, the figures
    are of the plain estimate.
    """


@frozen(kw_only=True, slots=False)
class ScoreOptions(AgreementOptions, FitOptions):
    title = "Further figures"

    resamples: Annotated[int, _RESAMPLES] = 0
    """Bootstrap this often, say 100, for the uniform error, regret bounds, nested families and stability.

    Each resample costs about as much as a fold.
    """
    jitter: str | None = field(default=None, converter=text)
    """Report the value kept when readings come up to this early or late, such as 30min.

    Each reading moves uniformly and independently, and the value is a model value, averaged over 100 to 1,000
    stratified draws. It assumes that the real time of each reading is recorded and used. The answer also says how far
    each reading can move, with the others on time, before the value falls by 0.01. Such a move stops at the next
    reading, and takes no account of the constraints.
    """
    miss_rate: Annotated[float | None, _MISS_RATE] = None
    """Report the value kept when this share of the readings is missed.

    It is a model value, and assumes that a miss says nothing about the signal. The answer also gives the value
    without each reading.
    """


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
    """Find the best position of a fixed pattern, such as block:2h or every:3d:1d.

    It needs no `readings=`.
    """
    candidates: "ProtocolLike | None" = None
    """A protocol whose readings are the candidates, such as even:24. Default: every time.

    There can be 16,384 candidates at most.
    """
    catalogue: "TableLike | Sequence[Action] | None" = None
    """A table of candidates, with columns time, width, noise, repeats and cost.

    Only time is needed, and an empty cell takes the default. It is a reading's time, a window's centre, or a span
    such as 08:00..09:00. The width is 0 by default, and a window is cut off at the ends of the period. The noise is
    the error variance of one measurement, by default `noise=`. The repeats are averaged, and the cost of the whole
    row is by default its repeats. With a column place, a time is not needed.
    """
    width: tuple[Any, ...] = field(default=None, converter=several)
    """Offer an average over this long around each time; 0 is a single point.

    Once this, `repeats=` or `variant=` is given, only those kinds of reading are offered, so add a width of 0 to keep
    plain points. Windows are aligned to the grid. In a day or a week they wrap around, and elsewhere those that would
    stick out are left out.
    """
    repeats: tuple[Any, ...] = field(default=None, converter=several)
    """Offer each reading repeated this often, at a cost of 1 each.

    Three repeats have a third of the error variance.
    """
    variant: tuple[Any, ...] = field(default=None, converter=several)
    """Offer this at each time, like width=1h,repeats=3,noise=0.2,cost=2.

    Any part may be left out.
    """
    allow: list[str] | None = field(default=None, converter=_spans)
    """Read only within this span, such as 07:00..22:00.

    Both ends are included, a window must fit whole, and a span may cross midnight. In a period of several days, clock
    times hold on each day, and 1d+08:00..1d+12:00 names the second day alone. Like `forbid=` and `include=`, it also
    takes a place, or a place and hours such as Dongsi@08:00..12:00.
    """
    forbid: list[str] | None = field(default=None, converter=_spans)
    """Never read within this span, such as 23:00..06:00.

    Both ends are included, and no window may touch it.
    """
    include: tuple[Any, ...] = field(default=None, converter=several)
    """Always take this reading.

    It counts towards the readings or the budget. Any variant at that time serves, and if there is none, it is added
    to the candidates.
    """
    min_gap: str | None = field(default=None, converter=text)
    """Leave at least this long between readings, such as 2h.

    It runs from the end of one reading to the start of the next. In a day or a week, it also holds from the last
    reading to the next period's first.
    """
    count: tuple[Any, ...] = field(default=None, converter=several)
    """How many readings a span holds: 06:00..12:00=2, =1..2, =1.. or =..2.

    The span's end is left out, and a window counts where its centre is. In a period of several days, 00:00..24:00=1
    asks for one reading a day.
    """
    no_overlap: bool = False
    """No two readings cover the same time."""
    one_per_time: bool = False
    """Take at most one of the variants at each time."""


@frozen(kw_only=True, slots=False)
class SearchOptions(Options):
    title = "Search"

    search: Literal["forward", "swap", "exact"] = "swap"
    """forward, swap (default) or exact.

    The forward search adds the reading with the best gain until the protocol is full. The swap search then exchanges
    readings while that helps, and is exact where there are no more than about 3,000 protocols. The exact search
    proves the optimum under the model. It takes up to 4,096 candidates, and needs `time_limit=` where there are more
    than about 10⁹ protocols.
    """
    criterion: Literal[
        "target", "mutual-information", "posterior-variance", "linear", "quadrature", "detection"
    ] = "target"
    """target (default), mutual-information, posterior-variance, linear, quadrature; for any:, detection.

    With detection, the search seeks the readings in which most events are seen. The others are the paper's
    comparators, whose choice is still scored on the target, and listed beside the target-aware one. A reading ℓ with
    noise r adds vvᵀ to the explained covariance, where v = Pℓ/√(ℓᵀPℓ + r) and P is the covariance that is left. With
    the target's weights ω, its gain is ½ log((ℓᵀPℓ + r)/r) for mutual-information (without noise, the least
    predictable reading wins), Σ ω_j v_j² for posterior-variance, the rise in the mean's value for linear, and (ωᵀv)²
    with every r set to 0 for quadrature. Under a budget, all but posterior-variance are per cost.
    """
    max_swaps: Annotated[int | None, _NOT_NEGATIVE] = None
    """The paper's search: at most this many swaps, from the forward pick alone."""
    time_limit: Annotated[float | None, Must("a number of seconds above 0", lambda x: x > 0)] = None
    """The seconds that all searches together may take, those in the folds too. Each gives its best protocol so far.

    Reading and fitting come on top. The time is shared equally among the final search and those in the 10 or 15
    folds, and a forward pick is always completed. An exact search that runs out reports an upper bound. That is often
    loose, and for noiseless readings it is just the value of reading every candidate.
    """
