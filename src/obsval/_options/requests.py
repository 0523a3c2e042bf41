"""All the arguments of each public function, which are also those of its command."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from attrs import field, frozen

from obsval._options.analysis import (
    ABOVE_ZERO,
    AT_LEAST_ONE,
    AgreementOptions,
    CertaintyOptions,
    EstimatorOptions,
    FitOptions,
    NoiseOptions,
    RunOptions,
    ScoreOptions,
    SearchOptions,
    SpaceOptions,
)
from obsval._options.declare import Must, Options
from obsval._options.reading import ReadOptions, SourceOptions
from obsval._options.values import Amount, FittedResult, ProtocolLike, TargetLike, amount, targets, text

_REACH = Must("an R² between 0 and 1, such as 0.9", lambda x: 0 < x < 1)
_RESOLUTION = Must("a gap in R² from 0.0001 to 1, such as 0.05", lambda x: 1e-4 <= x < 1)


@frozen(slots=False)
class _Study(Options):
    source: Any = None
    """The pilot: a file or a folder. In Python also a frame, an array, a Pilot or a Model."""
    target: tuple[TargetLike, ...] = field(kw_only=True, converter=targets)
    """A formula, such as "max(x) - min(x)", "auc(TP * flow)" or "mean(x @ 22:00..06:00) >= 120", or a short form: mean,
    above:180, state:AFIB, auc, max:8h, cv and more. In Python also a function of one value, or of times and values.

    A formula has at most 1,000 characters and 30 levels, is never run as code, and is saved as text. Several signals
    count at the times when all have a value, and between its samples each follows `rule=`: a daily sample holds
    through a day of hourly flows, lines bridge a missed sample, and under equal only samples of the same moment are
    paired. The figures slope, first, last and iauc refuse a span that passes the end of the period, since its parts
    are of different nights; move the period with `period_start=`. Episodes have no sum, and their moving mean must
    stand alone in max, min or a comparison in any. On a pilot, the argument of a Python function of one value is kept
    within the pilot's range. With `outcome=`, the column of a true-or-false target holds 1 and 0.
    """


@frozen(slots=False)
class ReadRequest(ReadOptions):
    source: Any
    """A file or a folder. In Python also a frame, a Series, an xarray, or an array of units × times.

    In Stata, SAS and SPSS files, a column's format says whether it holds dates, clock times or durations. In a
    hypnogram, a stage without a duration lasts until the next. An xarray's coordinates give times and facts, and a
    Series' index gives times.
    """


@frozen(kw_only=True, slots=False)
class InspectRequest(ReadRequest, RunOptions):
    """Show how a file or folder is read: layout, units, span, step, coverage, and what is left out."""

    target: TargetLike | None = None
    """Also compute one target for each unit, such as above:180."""


@frozen(kw_only=True, slots=False)
class CalibrateRequest(ReadRequest, EstimatorOptions):
    """The arguments of `calibrate`, which has no command."""


@frozen(kw_only=True, slots=False)
class PrepareRequest(_Study, SourceOptions, ScoreOptions):
    """The arguments of `prepare`, which has no command."""


@frozen(kw_only=True, slots=False)
class CompareQuestion(Options):
    protocols: "ProtocolLike | os.PathLike[str] | Sequence[ProtocolLike | os.PathLike[str]]" = field(
        default=(), metadata={"flag": "--protocol", "is_optional": True}
    )
    """even:4, block:4, at:08:00,12:00..13:00 or a saved file. In Python also a list of times or Actions.

    Up to 200 can be compared. Of a saved file only the times are taken, and the estimate is fitted again.
    """
    any_start: bool = False
    """Score each template over all its starting positions, as in "any 7 days".

    At most 96 positions are tried, evenly spread; on a grid of over 128 times, at most 8, in one split. Without it,
    a warning says when other starts would make a template's error 1.3 times as large.
    """
    protocol: Any = None
    equations: "str | Sequence[str]" = field(default=(), metadata={"flag": "--equation", "is_optional": True})
    """Score this estimate as it stands, beside a refit at its times, such as "7.75 + 6.49*x@0 + 2.43*x@2".

    A time that the data do not have is an error. On an uneven plan, a sample counts for its nearest planned time,
    with a warning where it is far off. Units that lack a value which an equation needs are left out of every row, and
    listed; predict gives such a unit the refit's estimate, with a warning. In an equation's row, the model value is
    that of its times.
    """
    equation: Any = None


@frozen(kw_only=True, slots=False)
class CompareRequest(CompareQuestion, PrepareRequest):
    """Say what each protocol is worth, and which differences are real."""


@frozen(kw_only=True, slots=False)
class DesignQuestion(SpaceOptions, SearchOptions):
    readings: Annotated[int | None, AT_LEAST_ONE] = None
    """Choose exactly this many readings."""
    budget: Annotated[float | None, ABOVE_ZERO] = None
    """Or choose readings that cost at most this in all.

    Even spacing and a block then take the cheapest variant of each time, as many as fit.
    """
    reach: Annotated[float | None, _REACH] = None
    """Or choose the fewest readings that reach this held-out R².

    Up to 128 are tried.
    """
    reach_error: Amount | None = field(default=None, converter=amount)
    """Or the fewest whose held-out RMSE is at most this, which may be a percentage."""


@frozen(kw_only=True, slots=False)
class DesignRequest(DesignQuestion, PrepareRequest):
    """Find the best protocol for a number of readings, a budget, or an R² to reach."""


@frozen(kw_only=True, slots=False)
class PilotSizeRequest(_Study, SpaceOptions, SourceOptions, FitOptions):
    """Say how many subjects it takes to resolve a gap between protocols."""

    readings: Annotated[int, AT_LEAST_ONE]
    """How many readings the protocols have."""
    resolution: Annotated[float, _RESOLUTION]
    """The gap in R² that the pilot should detect, such as 0.05.

    Further subjects are taken to be like these, with as many units each. For one long series the answer counts
    periods, and for an assumed model 400 units are simulated.
    """
    resamples: Annotated[int, Must("left out for pilot_size", lambda x: x == 0)] = 0


@frozen(kw_only=True, slots=False)
class TrialSizeRequest(_Study, SourceOptions, NoiseOptions, RunOptions):
    """Say how many subjects a trial needs under each protocol, and which is the cheapest."""

    effect: Amount | None = field(converter=amount)
    """How far the treatment raises the true target; negative for a fall. 10% is of the target's mean, or for a
    share in percentage points.

    The smallest change of the records that reaches it is used. A shift can raise the time in a range only so far, and
    an effect beyond that is refused. Where rounded values cross a level in jumps, the treated arm mixes the two
    shifts on either side of the effect.
    """
    change: Literal["shift", "scale", "trend", "spread", "reweight"] | None = None
    """How the treatment acts: shift adds to every value, scale multiplies it, trend adds a straight line in time,
    spread multiplies its distance from the unit's mean, and reweight makes subjects like the pilot's higher or lower
    ones. Default: shift, where it can.

    Only the target's own signal is changed, at every place, and a contrast is shifted only in its first span. Where a
    shift does not move the target, the default is trend for a linear figure such as a slope, and spread for others.
    It is spread for sd and cv too. It is reweight for states, `outcome=`, a signal of two values, a level at a heap of
    values such as above:0, and a figure that nothing else moves.
    Reweighting gives each unit a weight that is exponential in its target, less what the covariates explain of it. It
    stops where the weights are worth a quarter of the pilot, and the rest of the effect is extrapolated along a line,
    with a warning.
    """
    protocols: "ProtocolLike | os.PathLike[str] | Sequence[ProtocolLike | os.PathLike[str]]" = field(
        default=(), metadata={"flag": "--protocol", "is_optional": True}
    )
    """A protocol to size the trial for. Default: even:1, even:2, even:4 and even:8."""
    power: Annotated[float, Must("from 0.5 to below 1, such as 0.8", lambda x: 0.5 <= x < 1)] = 0.8
    """The chance of detecting the effect. Default: 0.8."""
    alpha: Annotated[float, Must("above 0 and below 0.5, such as 0.05", lambda x: 0 < x < 0.5)] = 0.05
    """The level of the two-sided test. Default: 0.05."""
    subject_cost: Annotated[float, Must("0 or more", lambda x: 0 <= x < math.inf)] = 0.0
    """The cost of a subject, apart from the readings, which cost 1 each. Default: 0."""
    protocol: Any = None
    """Another name for `protocols=`."""


@frozen(slots=False)
class _Saved(Options):
    protocol: "str | os.PathLike[str] | FittedResult"
    """A saved protocol. In Python also a result of design or compare."""


@frozen(slots=False)
class PredictRequest(_Saved, ReadOptions, CertaintyOptions, RunOptions):
    """Apply a saved protocol to new units."""

    # The saved protocol fixes the first of these, the next serve only to fit or score one, and nothing is drawn.
    unlisted = (
        *("grid", "reading", "rule", "at_start", "weights", "covariate"),
        *("subject", "stratify", "outcome", "min_coverage"),
        *("seed", "jobs"),
    )

    readings: Any
    """The new units, laid out like the pilot unless options say otherwise."""
    within: str | None = field(default=None, converter=text, kw_only=True)
    """Let the nearest reading this close, such as 30min, stand in for a missed one.

    On an uneven plan a sample counts for the nearest planned time, with a warning if it is over a quarter of the way
    to the next. For a window or a bin, any readings inside it are averaged; if they cover under half of it, the
    interval is that of a missed reading.
    """
    as_taken: bool = field(default=False, kw_only=True)
    """Use every reading that is given, at the time when it was taken. A paced protocol always does.

    A reading may lie between the times of the pilot, and the interval is wider or narrower as the times are worse or
    better than planned. It does not apply to windows, the ridge predictor, a Python function of whole records, an
    equation, or a file from an older version.
    """


@frozen(slots=False)
class CheckRequest(_Saved, ReadOptions, AgreementOptions, RunOptions):
    """Say whether a saved protocol, with nothing refitted, still holds on new dense data."""

    dense: Any
    """Whole records of new units, laid out like the pilot unless options say otherwise."""
    target: Callable[..., Any] | None = field(default=None, kw_only=True, metadata={"flag": None})
    """The target, where that is a function of a unit's times and values, which a saved file does not hold."""


@frozen(kw_only=True, slots=False)
class IdentifyRequest(_Study, SourceOptions, NoiseOptions, RunOptions):
    """Say whether the data at hand determine a protocol's value, and what range they leave."""

    alternative: "ProtocolLike | os.PathLike[str] | None" = field(default=None, metadata={"flag": None})
    """A protocol that was never run, such as even:4."""
    alternatives: "Sequence[ProtocolLike | os.PathLike[str]]" = field(
        default=(), metadata={"flag": "--alternative"}
    )
    """Protocols that were never run, such as even:4."""
    realised: "ProtocolLike | os.PathLike[str] | None" = field(default=None, metadata={"alias": "--realized"})
    """The protocol that gave the data. A sparse table's is its own times; a dense pilot is thinned to it.

    In a sparse table, a reading counts for the nearest time that many units share (their median), within 1/48 of the
    period, or 30 minutes of a day. Others are left out with a warning, and more than a tenth is an error unless this
    names the times to keep. Readings that average a window have `start=` and `end=`, or are named here, as in
    at:08:00..10:00,20:00.
    """
    assume: Literal["nothing", "equal-variance", "stationary", "decreasing", "convex"] = "nothing"
    """nothing (default), equal-variance, stationary, decreasing or convex.

    Under nothing, a model's variances are known, and a table's unread times are wholly free. Under equal-variance and
    the stronger classes, readings with clearly unequal variances are contradicted. If all readings are windows, the
    variance of a single time is held below 100 times theirs.
    """
    ladder: bool = False
    """Also give the range under each assumption."""
    extra_reading: bool = False
    """Also find the one extra reading that narrows the range most.

    It solves a range for each candidate, so use `jobs=` on a fine grid. For a table it rests on the fitted model's
    guess about unread times.
    """
