"""All that the app needs of the library beyond its public functions and the options' declarations."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import evolve

from obsval import InputError
from obsval._io.limits import MAX_BYTES, check_limit

if TYPE_CHECKING:
    import pandas as pd

    from obsval._model import Floats, Mask, Target
    from obsval._notation.protocols import Timeline
    from obsval._options.reading import Layout
    from obsval._protocol.fitted import FittedProtocol
    from obsval._search.space import Space


def check_size(size: int, name: str) -> None:
    check_limit(size, MAX_BYTES, f"bytes in {name}", "Keep only the columns in use.")


def first_table(path: Path) -> Path | None:
    """The file itself, or a folder's first table. None for annotations, which are no table."""
    from obsval._io.annotations import SUFFIXES
    from obsval._io.series import files_in
    from obsval._io.tables import FOLDER_TABLES

    if not path.is_dir():
        return None if path.suffix.lower() in SUFFIXES else path
    if files_in(path, SUFFIXES):
        return None
    tables = files_in(path, FOLDER_TABLES) or [one for one in sorted(path.iterdir()) if one.is_file()]
    return next(iter(tables), None)


def table(path: Path, options: dict[str, Any]) -> "pd.DataFrame":
    """The cells as the readers find them."""
    from obsval._io.series import placement
    from obsval._io.tables import read_table
    from obsval._options.reading import Layout

    layout = Layout(**{name: options.get(name) for name in ("skip", "no_header", "decimal", "sheet")})
    return read_table(path, sheet=layout.sheet, place=placement(layout))


def space(timeline: "Timeline", options: dict[str, Any], readings: int) -> "Space":
    """The single readings at the allowed times, and the simple protocols of so many of them."""
    from obsval._options.analysis import SpaceOptions
    from obsval._search.building import build_space

    hours = SpaceOptions(allow=options.get("allow"), forbid=options.get("forbid"))
    return build_space(timeline, hours, 0.0, readings)[0]


def admitted(timeline: "Timeline", options: dict[str, Any], times: "Floats", place: str | None) -> "Mask":
    """Whether each time is an allowed one, be it on the grid or not."""
    from obsval._search.building import Hours

    hours = Hours.parse(timeline, options.get("allow", []), options.get("forbid", []))
    point = replace(timeline.grid.point(0), end=None, place=place)
    return hours.admit([replace(point, start=time) for time in times.tolist()])


def check_search(timeline: "Timeline", request: Any) -> None:
    """Raise what `design` would about its goal and its constraints, without the wait."""
    from obsval._api.questions import requirement_of
    from obsval._search.building import build_space

    if request.reach is not None or request.reach_error is not None:
        requirement_of(request)
    timeline.axis.parse_duration(request.jitter or 0)
    if request.readings or request.budget or request.slide:
        build_space(timeline, request, 0.0, request.readings, request.budget)
    else:  # the number is still open, so only the spelling of the other constraints can be judged
        build_space(timeline, evolve(request, include=None, count=None), 0.0, 1)


def check_precision(request: Any, target: "Target", values: "Floats") -> None:
    """The same about the error to reach, for one target with these values in the pilot."""
    from obsval._validation.amounts import check_share

    check_share("reach_error", request.reach_error, target.is_share)
    if request.reach_error.is_percent and not target.is_share and (values <= 0).any():
        raise InputError("This figure is not always above 0, so give `reach_error=` without a per cent sign.")


def time_unit(layout: "Layout", timeline: "Timeline") -> str:
    """What follows a time that is a plain number; empty where that is not known."""
    from obsval._notation.unit_names import known_units

    unit = known_units(layout, timeline).time if timeline.axis.kind == "number" else ""
    return f"× {unit}" if unit[:1].isdigit() else unit


def as_on_sheet(time: float, timeline: "Timeline") -> str:
    """Such as "35 min" for 0.583 h. Empty where the number says it as well."""
    from obsval._views.elapsed import spoken

    seconds = timeline.axis.unit_seconds
    is_plain = timeline.axis.kind != "number" or seconds != 3600 or time % 1 == 0
    return "" if is_plain else f"({spoken(3600 * time, is_rounded=True)})"


def reading_units(layout: "Layout", timeline: "Timeline") -> dict[str | None, str]:
    from obsval._notation.unit_names import known_units

    return dict(known_units(layout, timeline).signals)


def report(result: Any, command: str, caution: str) -> str:
    from obsval._views.report import document

    return document(result, command, caution)


def saved_protocol(path: Path) -> "FittedProtocol":
    from obsval._protocol.saved.file import load

    return load(path)
