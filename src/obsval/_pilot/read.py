"""Reading a pilot, and reading new units as a pilot was read."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from obsval._errors import InputError
from obsval._notation.protocols import Timeline
from obsval._pilot.build import build
from obsval._pilot.layout import LEARNED, Layout, flag
from obsval._pilot.load import is_annotations, is_table
from obsval._pilot.pilot import Pilot
from obsval._pilot.series import is_folder, is_path
from obsval._pilot.tables import NoColumn
from obsval._pilot.workbooks import WORKBOOKS

_EXTRAS = ("records", "units_table", "weights", "times")
FLAGS = (*(field.name for field in fields(Layout) if field.name not in LEARNED), *_EXTRAS)

_COLUMNS = ("unit", "time", "value", "start", "end")
# These describe how one kind of file spells things, and mean nothing for another kind.
_SPELLING = (
    "sheet",
    "time_unit",
    "timezone",
    "stamp",
    "step",
    "replicates",
    "otherwise",
    "decimal",
    "date_order",
)


def read(
    source: Any,
    *,
    unit: str | None = None,
    time: str | Sequence[str] | None = None,
    value: str | None = None,
    start: str | None = None,
    end: str | None = None,
    times: Any = None,
    sheet: str | int | None = None,
    period: str | float | None = None,
    period_start: str | float | None = None,
    relative: bool = False,
    close_gaps: bool = False,
    since: str | None = None,
    records: Any = None,
    otherwise: str | None = None,
    grid: int | None = None,
    reading: str | None = None,
    subject: Any = None,
    stratify: Any = None,
    covariate: Any = None,
    outcome: Any = None,
    units_table: Any = None,
    min_coverage: float | None = None,
    weights: Any = None,
    missing: str | float | Sequence[str | float] | None = None,
    replace: str | Sequence[str] | Mapping[str, float | str] | None = None,
    replicates: bool = False,
    decimal: str | None = None,
    date_order: str | None = None,
    timezone: str | None = None,
    time_unit: str | None = None,
    stamp: str | None = None,
    step: str | float | None = None,
) -> Pilot:
    """Read a pilot from a file, a folder, a DataFrame or an array of shape (units, times).

    Each keyword is the command's flag of the same name; docs/reading.md describes them. `records`,
    `units_table` and `weights` take a file or a DataFrame, and `weights` also one number per time. With an
    array, the times are 0 … p − 1 unless `times` gives them, and `subject`, `stratify`, `outcome` and
    `covariate` take a value per unit (`covariate` also a matrix, or a dictionary by name).
    """
    flags = dict(locals())
    del flags["source"]
    plain, extras = _separate(flags)
    return _guarded(source, Layout(**plain), extras)


def read_new(source: Any, layout: Layout, timeline: Timeline, **overrides: Any) -> Pilot:
    """New units on a saved timeline, read with the pilot's layout but for the flags given.

    Every unit with a value is kept, and no subject, stratum or outcome is needed.
    """
    check_flags(overrides)
    given, extras = _separate({name: value for name, value in overrides.items() if value is not None})
    grid = timeline.grid
    fixed = {"grid": grid.size, "reading": "bin" if grid.binned else "point"}
    for name in ("grid", "reading", "weights", "min_coverage"):
        if overrides.get(name) is not None and (name not in fixed or overrides[name] != fixed[name]):
            raise InputError(
                f"{flag(name)} cannot change for new units: the saved protocol fixes it. Leave it out."
            )
    saved = replace(layout, subject=None, stratify=None, outcome=None, min_coverage=None)
    wide = replace(saved, **_unset(*_COLUMNS, *_SPELLING))
    if not (is_table(source) or is_annotations(source)):
        if extras.get("times") is None and np.shape(source)[1:] == (grid.size,):
            return _on_own_grid(source, replace(wide, **given), extras, timeline)
        saved = replace(wide, since=None)
    elif "time" in given and saved.time is None:
        saved = replace(saved, **_unset("start", "end", "otherwise"))
    elif "start" in given and saved.start is None:
        saved = replace(saved, **_unset("time", "stamp", "step", "replicates"))
    if not (is_folder(source) or (is_path(source) and str(source).lower().endswith(WORKBOOKS))):
        saved = replace(saved, sheet=None)
    try:
        return _guarded(source, replace(saved, **given), extras, timeline)
    except NoColumn as error:
        # The saved columns are not there: the file may be wide, or the folder's files may name the units.
        if set(given) & {"time", "start", "value"} and not is_folder(source):
            raise
        other = replace(saved, unit=None) if is_folder(source) else wide
        try:
            return _guarded(source, replace(other, **given), extras, timeline)
        except InputError:
            raise error from None


def _on_own_grid(array: Any, layout: Layout, extras: dict[str, Any], timeline: Timeline) -> Pilot:
    """An array with a column for each time of the grid."""
    plain = replace(layout, **_unset("period", "period_start", "relative", "close_gaps", "since", "reach"))
    numbers = replace(timeline, axis=type(timeline.axis)())
    return replace(
        _guarded(array, plain, extras | {"times": timeline.grid.times}, numbers), _timeline=timeline
    )


def _unset(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names)


def check_flags(flags: Mapping[str, Any]) -> None:
    for name in flags.keys() - set(FLAGS):
        raise InputError(f"{flag(name)} is not a flag for reading data. Use {', '.join(map(flag, FLAGS))}.")


def _guarded(source: Any, layout: Layout, extras: dict[str, Any], onto: Timeline | None = None) -> Pilot:
    try:
        return build(source, layout, extras, onto)
    except MemoryError as error:
        raise InputError(
            "There is not enough memory for these data. Keep fewer units, or pass a smaller --grid."
        ) from error


def _separate(flags: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The flags that a layout holds, with a name in place of each array; and the files and arrays."""
    plain = {name: value for name, value in flags.items() if name not in _EXTRAS}
    arrays = {}
    for name in ("subject", "stratify", "outcome"):
        if not isinstance(plain.get(name), str | None):
            arrays[name], plain[name] = np.asarray(plain[name]), name
    covariate = plain.get("covariate")
    if isinstance(covariate, Mapping) or hasattr(covariate, "columns"):
        named = {str(name): np.asarray(values) for name, values in covariate.items()}  # type: ignore[union-attr]
    elif isinstance(covariate, str | None) or (
        isinstance(covariate, list | tuple) and all(isinstance(x, str) for x in covariate)
    ):
        named = {}
    elif np.ndim(covariate) == 2:
        named = {f"covariate{index}": column for index, column in enumerate(np.asarray(covariate).T, 1)}
    else:
        named = {"covariate1": np.asarray(covariate)}
    if named or isinstance(covariate, Mapping):
        plain["covariate"] = tuple(named)
    return plain, {name: flags.get(name) for name in _EXTRAS} | {"facts": arrays | named}
