"""The one table of features that do not go together."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from obsval._errors import InputError
from obsval._model import Target
from obsval._notation.measures import check_target_unit
from obsval._notation.protocols import Timeline
from obsval._notation.unit_names import known_units
from obsval._options.analysis import ScoreOptions, SearchOptions
from obsval._options.reading import Layout


class _Refusal(NamedTuple):
    feature: str
    words: str  # for the feature, to complete "does not apply to"
    excluded: tuple[str, ...]  # options, and the other features that `_FEATURES` names


_OF_FOLDS = (
    "estimator",
    "floor",
    "pilot_noise",
    "folds_by",
    "weighting",
    "splits",
    "tolerance",
    "cutoff",
    "resamples",
)
_OF_ONE_CHANNEL = ("jitter", "miss_rate", "record", "comparator")

REFUSALS = (
    _Refusal("assumed", "an assumed model, which has no pilot data", (*_OF_FOLDS, "leave_out")),
    _Refusal(
        "scattered",
        "a few readings at scattered times, which give no held-out scores",
        (*_OF_FOLDS, "covariate", "bins", "channels"),
    ),
    _Refusal(
        "horizon",
        "a horizon beyond the pilot, which gives no held-out scores",
        (*_OF_FOLDS, "covariate", "outcome", "stratify", "jitter", "miss_rate", "comparator"),
    ),
    _Refusal("alongside", "an analysis with `alongside=`", (*_OF_ONE_CHANNEL, "pilot_noise")),
    _Refusal("signals", "several signals", _OF_ONE_CHANNEL),
    _Refusal("signals", "several signals, whose errors have different units", ("pilot_noise",)),
    _Refusal("channels", "several places", _OF_ONE_CHANNEL),
    _Refusal("record", "`reading='record'`, which takes the record as it is", ("noise", "pilot_noise")),
    _Refusal("no decision", "a target that is not true or false, as 'mean(x) > 100' is", ("certainty",)),
    _Refusal("targets", "several targets", ("outcome", "resamples")),
    _Refusal(
        "no event", "a target that is no event, such as any:above:180 or any:state:AFIB", ("detection",)
    ),
)

# What a message calls each feature that is no single option, and what to do about it.
_FEATURES = {
    "bins": ("`reading=`", "Leave it out."),
    "channels": ("A further signal or place", "Give one signal at one place, with nothing alongside."),
    "record": ("`reading='record'`", "Use `reading='bin'`."),
    "comparator": ("A `criterion=` other than the target", "Leave it out."),
    "detection": ("`criterion='detection'`", "Leave it out."),
}


def refuse_combinations(
    source: Literal["assumed", "scattered", "dense", "horizon"] | None,
    timeline: Timeline,
    targets: Sequence[Target],
    options: ScoreOptions | SearchOptions,
    layout: Layout | None = None,
) -> None:
    """Raise for the first pair of features that the table excludes, so that no option is ever ignored."""
    if layout is not None:
        check_target_unit(targets, known_units(layout, timeline), layout.outcome)
    channels = timeline.grid.channels
    given = options.given(type(options)) | (layout.given(Layout) if layout else {})
    holds = {name: value is not False for name, value in given.items()} | {
        str(source): True,
        "bins": timeline.grid.binned,
        "channels": bool(channels),
        "signals": len(channels.signals) > 1,
        "alongside": bool(channels.alongside),
        "record": given.get("reading") == "record",
        "targets": len(targets) > 1,
        "no decision": not any(target.is_binary or target.needs_code for target in targets),
        "no event": not all(target.is_detectable for target in targets),
        "detection": given.get("criterion") == "detection",
        "comparator": given.get("criterion", "detection") != "detection",
    }
    for refusal in REFUSALS:
        for name in refusal.excluded:
            if holds.get(refusal.feature) and holds.get(name):
                subject, fix = _FEATURES.get(name, (f"`{name}=`", "Leave it out."))
                raise InputError(f"{subject} does not apply to {refusal.words}. {fix}")
