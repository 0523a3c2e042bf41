"""The page's controls, made from the options' declarations. A new option appears by itself, under its own name."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

import attrs

from obsval._options import requests
from obsval._options.declare import documented, is_repeatable, kind_of

REQUESTS: dict[str, Any] = {
    "read": requests.ReadRequest,
    "prepare": requests.PrepareRequest,
    "design": requests.DesignRequest,
    "compare": requests.CompareRequest,
    "trial_size": requests.TrialSizeRequest,
    "pilot_size": requests.PilotSizeRequest,
    "identify": requests.IdentifyRequest,
    "predict": requests.PredictRequest,
    "check": requests.CheckRequest,
}
# The app starts from data and not from an assumed model, and shares out the cores itself.
_WITHHELD = ("model", "covariance", "jobs", "protocol")

_LABELS = {
    "unit": "Person or series",
    "time": "Time",
    "value": "Measurement",
    "period": "Period",
    "place": "Place",
    "place_columns": "Columns of places",
    "alongside": "Signal known all the time",
    "start": "Episode's start",
    "end": "Episode's end",
    "where": "Keep only rows where",
    "skip": "Lines above the table",
    "no_header": "The table has no header",
    "begin": "Time of the first row",
    "period_start": "A period begins at",
    "wrap": "Fold onto the clock",
    "relative": "Relative time",
    "since": "Count time since",
    "otherwise": "State of unlisted time",
    "grid": "Number of bins",
    "reading": "What a reading is",
    "stratify": "Groups to balance",
    "covariate": "Known about each unit",
    "outcome": "Column with the true figure",
    "min_coverage": "Least coverage",
    "missing": "Codes for no value",
    "replace": "Replace marks",
    "below_limit": "Values below a limit",
    "replicates": "Average repeated values",
    "decimal": "Decimal mark",
    "date_order": "Order of dates",
    "timezone": "Time zone",
    "time_unit": "Unit of time",
    "stamp": "A time marks its step's",
    "step": "Step between samples",
    "rule": "Time between samples",
    "at_start": "Value before the first sample",
    "records": "Table of starts and ends",
    "units_table": "Table of units",
    "weights": "Table of weights",
    "target": "Formula",
    "readings": "Number of readings",
    "reach": "R² to reach",
    "reach_error": "Typical error to reach",
    "allow": "Allowed times",
    "forbid": "Forbidden times",
    "include": "Always read at",
    "min_gap": "Least time between readings",
    "count": "Readings within a span",
    "slide": "Pattern to slide",
    "width": "Width of a window",
    "noise": "Error variance of a reading",
    "pilot_noise": "Error variance in the pilot",
    "floor": "Eigenvalue floor",
    "cutoff": "Cut-off",
    "jitter": "Early or late by",
    "miss_rate": "Share of readings missed",
    "effect": "Difference to detect",
    "change": "How the treatment acts",
    "alpha": "Significance level",
    "subject_cost": "Cost of a subject",
    "resolution": "Gap in R² to detect",
    "alternatives": "Protocols that were never run",
    "realised": "Protocol that gave the data",
    "equations": "Equations",
    "measured_in": "Unit of measure",
    "ladder": "Try every assumption",
    "extra_reading": "Find the best extra reading",
    "within": "Accept readings within",
    "as_taken": "Use readings as they were taken",
}
# Where a declaration speaks of flags and frames.
_HELP = {
    "unit": "The column that says whose row it is.",
    "time": "The column of dates, times or days. Choose several if they are split.",
    "value": "What was measured. Choose several if one visit reads them all.",
    "period": "What one figure sums up. Each such stretch of a series is called a unit.",
    "equations": "Such as 7.75 + 6.49*x@08:00 + 2.43*x@14:00, where x@14:00 is the reading at that time.",
    "change": "This can change the size several times over. Unless it is stated, it adds to every value where it can.",
    "time_unit": "What a plain number of time counts. Areas and slopes get their unit from it.",
    "grid": "Readings are offered at the middles of these. A day's 144 give times such as 07:05, without seconds. "
    "Empty keeps the data's own times.",
    "slide": "Find the best position of a fixed pattern, such as block:3.",
    "skip": "How many lines stand above the row with the columns' names.",
    "measured_in": "Optional. It labels the figures. Add a line such as flow=m³/s for a further signal, "
    "or target=t for a figure whose unit does not follow.",
    "date_order": "Needed only where the dates leave it open.",
    "realised": "Leave it empty for a sparse table. A dense pilot is thinned to this protocol.",
    "assume": "What the correlation between times is taken to be like. Each choice includes those above it.",
    "protocols": "Such as even:4, or at:08:00,13:00.",
    "alternatives": "Such as even:4, or at:08:00,13:00.",
}
_CHOICES = {
    "dmy": "day, month, year",
    "mdy": "month, day, year",
    "ymd": "year, month, day",
    "shift": "adds to every value",
    "scale": "multiplies every value",
    "trend": "adds a straight line in time",
    "spread": "widens or narrows the swings",
    "reweight": "makes subjects like others in the pilot",
}
_COLUMN = ("place", "start", "end", "since", "subject", "stratify", "outcome")
_COLUMNS = ("unit", "time", "value", "place_columns", "alongside", "covariate")
_READING_GROUPS = {
    "Columns": "start end place place_columns alongside subject covariate stratify outcome",
    "The file": "sheet skip no_header where decimal",
    "Values": "missing replace below_limit replicates otherwise measured_in",
    "Dates and times": "date_order timezone time_unit stamp step begin since",
    "Periods and coverage": "period_start wrap relative close_gaps grid reading rule at_start min_coverage",
}


@dataclass(frozen=True)
class Control:
    name: str
    label: str
    help: str
    kind: str  # text, whole, number, switch, choice, column, columns or file
    is_list: bool
    choices: dict[str, str]  # the words for each
    default: str
    group: str
    flag: str


def _is_file(field: "attrs.Attribute[Any]") -> bool:
    return not field.kw_only or any(word in str(field.type) for word in ("Frame", "TableLike"))


def _kind(field: "attrs.Attribute[Any]") -> str:
    kind = kind_of(field.type)
    if _is_file(field):
        return "file"
    if field.name in (*_COLUMN, *_COLUMNS):
        return "column" if field.name in _COLUMN else "columns"
    if get_origin(kind) is Literal:
        return "choice"
    return {bool: "switch", int: "whole", float: "number"}.get(kind, "text")


def _default(field: "attrs.Attribute[Any]") -> str:
    if isinstance(field.default, str):
        return field.default
    return f"{field.default:g}" if type(field.default) in (int, float) else ""


def _controls(request: Any) -> Iterator[Control]:
    for field, group, text, _ in documented(request):
        flag = field.metadata.get("flag", "")
        if flag is None or field.name in _WITHHELD or not field.kw_only:
            continue
        kind = kind_of(field.type)
        yield Control(
            name=field.name,
            label=_LABELS.get(field.name, field.name.replace("_", " ").capitalize()),
            help=_HELP.get(field.name, text.partition(" In Python")[0]),
            kind=_kind(field),
            is_list=is_repeatable(field),
            choices={one: _CHOICES.get(one, one) for one in get_args(kind) if get_origin(kind) is Literal},
            default=_default(field),
            group=next(
                (title for title, names in _READING_GROUPS.items() if field.name in names.split()), group
            ),
            flag=flag or "--" + field.name.replace("_", "-"),
        )


_OF_FUNCTION = {function: list(_controls(request)) for function, request in REQUESTS.items()}
CONTROLS = {control.name: control for controls in _OF_FUNCTION.values() for control in controls}
# By function, the arguments that are files: first those that go by position.
FILES = {
    function: [field.name for field in attrs.fields(request) if _is_file(field)]
    for function, request in REQUESTS.items()
}


def described() -> dict[str, Any]:
    """For the page: every control, and the names of those that each function takes."""
    order = [*_READING_GROUPS, *dict.fromkeys(control.group for control in CONTROLS.values())]
    controls = sorted(CONTROLS.values(), key=lambda control: order.index(control.group))
    return {
        "controls": {control.name: vars(control) for control in controls},
        "takes": {function: [one.name for one in some] for function, some in _OF_FUNCTION.items()},
    }
