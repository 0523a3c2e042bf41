"""The source flags that say how to read a file. A saved protocol keeps them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from obsval._errors import InputError
from obsval._model.grid import check_size

_CHOICES = {
    "reading": ("point", "bin"),
    "stamp": ("start", "end"),
    "date_order": ("dmy", "mdy", "ymd"),
    "decimal": ("point", "comma"),
}
LEARNED = ("reach", "samples", "usual_step")
_SWITCHES = ("relative", "close_gaps", "replicates")
_LISTS = ("covariate", "missing", "replace")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Plain values only: no paths and no data. See `obsval.read` for their meaning."""

    unit: str | None = None
    time: str | None = None
    value: str | None = None
    start: str | None = None
    end: str | None = None
    sheet: str | None = None
    period: str | None = None
    period_start: str | None = None
    relative: bool = False
    close_gaps: bool = False
    since: str | None = None
    otherwise: str | None = None
    grid: int | None = None
    reading: str | None = None
    subject: str | None = None
    stratify: str | None = None
    covariate: tuple[str, ...] = ()
    outcome: str | None = None
    min_coverage: float | None = None
    missing: tuple[str, ...] = ()
    replace: tuple[str, ...] = ()
    replicates: bool = False
    decimal: str | None = None
    date_order: str | None = None
    timezone: str | None = None
    time_unit: str | None = None
    stamp: str | None = None
    step: str | None = None
    # Not flags, but what the reading of new units needs to know of the pilot.
    reach: float | None = None  # the longest step that one sample filled several bins for, on the axis
    samples: int | None = None  # in a usual unit, to tell a whole record from a few readings
    usual_step: float | None = None  # in the source's time, to find where a lone sample's step began

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, _plain(field.name, getattr(self, field.name)))
        for first, second in (("period", "relative"), ("since", "relative"), ("time", "start")):
            if getattr(self, first) and getattr(self, second):
                raise InputError(f"{flag(first)} and {flag(second)} exclude each other. Pass only one.")
        for first, second in (("start", "end"), ("end", "start"), ("close_gaps", "relative")):
            if getattr(self, first) and not getattr(self, second):
                raise InputError(f"{flag(first)} needs {flag(second)}. Pass both.")

    def refuse(self, names: Iterable[str], source: str) -> None:
        """Raise if any of these flags is set: none is ever ignored."""
        for name in names:
            if getattr(self, name) not in (None, False, ()):
                raise InputError(f"{flag(name)} does not apply to {source}. Leave it out.")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _plain(name: str, given: Any) -> Any:
    """A flag's value in its one stored form."""
    if name in _SWITCHES:
        return bool(given)
    if name in _LISTS:
        if isinstance(given, Mapping):
            return tuple(f"{mark}={number}" for mark, number in given.items())
        single = isinstance(given, str) or not isinstance(given, Iterable)
        return () if given is None else tuple(dict.fromkeys(map(str, [given] if single else given)))
    if given is None or name in LEARNED:
        return given
    if name == "grid":
        if not isinstance(given, Integral):
            raise InputError(f"--grid is a whole number of bins, such as 96, not {given!r}.")
        check_size(int(given))
        return int(given)
    if name == "min_coverage":
        if not isinstance(given, Real) or not (math.isfinite(given) and 0 <= float(given) <= 1):
            raise InputError(f"--min-coverage is a share from 0 to 1, such as 0.7, not {given!r}.")
        return float(given)
    if name in _CHOICES:
        choice = {".": "point", ",": "comma"}.get(str(given), str(given).strip().lower())
        if choice not in _CHOICES[name]:
            raise InputError(f'{flag(name)} is {" or ".join(_CHOICES[name])}, not "{given}".')
        return choice
    return ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
