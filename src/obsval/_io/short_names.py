"""Columns that are named without the unit in their header, such as PM2.5 for "PM2.5 (µg/m³)"."""

from collections.abc import Callable
from typing import Any, TypeVar

from attrs import evolve

from obsval._io.conditions import parse_conditions
from obsval._io.tables import NoColumn
from obsval._model.names import find_name
from obsval._options.reading import ReadOptions

Read = TypeVar("Read")

_OF_COLUMNS = (
    *("unit", "time", "value", "place", "place_columns", "alongside", "start", "end"),
    *("since", "subject", "stratify", "covariate", "outcome"),
)


def by_full_names(read: Callable[[ReadOptions], Read], typed: ReadOptions) -> Read:
    """Where `read` misses a column that one header gives with a unit, it begins again with that header in the options.

    So the unit is known to all that follows, and a saved protocol refuses a later column in another unit.
    """
    options = typed.only(ReadOptions)
    missed: set[str] = set()
    while True:
        try:
            return read(options)
        except NoColumn as error:
            header = find_name(error.name, error.headers)
            changes = {} if header is None else _renamed(options, error.name.strip(), header)
            if not changes or error.name in missed:
                raise
            missed |= {error.name, header or ""}
            options = evolve(options, **changes)


def _renamed(options: ReadOptions, short: str, header: str) -> dict[str, Any]:
    """The options that change."""

    def full(names: str) -> str:
        parts = [names] if names.strip() == short else names.split(",")
        return ",".join(header if part.strip() == short else part for part in parts)

    found: dict[str, Any] = {}
    for name in _OF_COLUMNS:
        given = getattr(options, name)
        if isinstance(given, str):
            found[name] = full(given)
        elif isinstance(given, tuple) and all(isinstance(one, str) for one in given):
            found[name] = tuple(map(full, given))
    if any(one.column == short for one in parse_conditions(options)):
        found["where"] = tuple(full(one.column) + one.sign + one.value for one in parse_conditions(options))
    return {name: value for name, value in found.items() if value != getattr(options, name)}
