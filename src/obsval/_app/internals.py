"""All that the app needs of the library beyond its public functions and the options' declarations."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from obsval._io.limits import MAX_BYTES, check_limit

if TYPE_CHECKING:
    import pandas as pd

    from obsval._notation.protocols import Timeline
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


def check_search(timeline: "Timeline", request: Any) -> None:
    """Raise what `design` would about its constraints, without the wait."""
    from obsval._search.building import build_space

    if request.readings or request.budget:
        build_space(timeline, request, 0.0, request.readings, request.budget)


def saved_protocol(path: Path) -> "FittedProtocol":
    from obsval._protocol.saved.file import load

    return load(path)
