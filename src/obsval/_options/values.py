"""The forms that an option's value may take in Python, each turned into what a user would type."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import time, timedelta
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

from obsval._errors import InputError

if TYPE_CHECKING:
    from numpy import timedelta64

    from obsval._model import Action

Time: TypeAlias = "str | float | timedelta | timedelta64 | time"  # a moment or a length
TargetLike: TypeAlias = str | Callable[..., Any]
ProtocolLike: TypeAlias = "str | Sequence[Action | Time]"
_MOST_TARGETS = 12


class FittedResult(Protocol):
    """A result of compare or design."""

    @property
    def recommended(self) -> str: ...


class Frame(Protocol):
    """A table of pandas, polars or Arrow."""

    @property
    def columns(self) -> Any: ...


TableLike: TypeAlias = str | os.PathLike[str] | Frame


def native(value: Any) -> Any:
    """A NumPy scalar as Python's own, and anything else as it is."""
    kind = getattr(getattr(value, "dtype", None), "kind", None)
    if getattr(value, "shape", None) != () or kind not in ("b", "i", "u", "f", "U"):
        return value
    # By way of its text, a float32 of 0.1 stays 0.1.
    return float(str(value)) if kind == "f" else value.item()


def listed(value: Any) -> Any:
    """An array or a pandas Index as a list, and anything else as it is."""
    return list(value) if getattr(value, "ndim", 0) else value


def typed(value: Any) -> str:
    """A Timedelta of 90 minutes as 90min, a time of day as 08:00:00, and anything else as its text."""
    if type(value).__name__ == "timedelta64":
        value = value.astype("timedelta64[us]").item()
    if not isinstance(value, timedelta):
        return str(value)
    seconds = value.total_seconds()
    size, unit = next(
        (one for one in ((86400, "d"), (3600, "h"), (60, "min")) if seconds % one[0] == 0), (1, "s")
    )
    return f"{seconds / size:.15g}{unit}"


def text(value: "Time | None") -> str | None:
    return None if value is None else typed(value)


def columns(names: str | int | Iterable[str] | None) -> str | None:
    """One column's name, or several with commas between them."""
    if names is None:
        return None
    names = listed(names)
    return ",".join(map(str, names)) if isinstance(names, list | tuple) else str(names)


def several(values: "Time | Action | Iterable[Time | Action] | None") -> tuple[Any, ...]:
    """One value, or several."""
    if values is None:
        return ()
    return tuple(values) if isinstance(values, Iterable) and not isinstance(values, str) else (values,)


def marks(values: str | float | Iterable[str | float] | Mapping[str, str | float] | None) -> tuple[str, ...]:
    if isinstance(values, Mapping):
        return tuple(f"{mark}={number}" for mark, number in values.items())
    return tuple(dict.fromkeys(map(str, several(values))))


def per_unit(values: str | Iterable[Any] | None) -> Any:
    """A column's name, or the values themselves. Reading puts a name in the place of values."""
    return values


def covariates(values: str | Iterable[Any] | None) -> Any:
    """The names of columns as a tuple, or else the values themselves."""
    is_named = isinstance(values, list | tuple) and all(isinstance(one, str) for one in values)
    return marks(values) if is_named or isinstance(values, str | None) else values


class Amount(NamedTuple):
    """A number in the target's units, or with `is_percent` the share that was written as a percentage."""

    value: float
    is_percent: bool = False

    def __str__(self) -> str:
        return f"{100 * self.value:g}%" if self.is_percent else f"{self.value:g}"


def amount(given: str | float | Amount | None) -> Amount | None:
    if given is None or isinstance(given, Amount):
        return given
    number = str(given).strip()
    with suppress(ValueError):
        if math.isfinite(value := float(number.removesuffix("%"))):
            return Amount(value / 100, True) if number.endswith("%") else Amount(value)
    raise InputError(f'"{given}" is neither a number nor a percentage. Write it like 2.5 or 15%.')


def targets(given: TargetLike | Sequence[TargetLike]) -> tuple[TargetLike, ...]:
    wanted = listed(given)
    distinct = tuple(dict.fromkeys(map(native, wanted))) if isinstance(wanted, list | tuple) else (wanted,)
    if not 1 <= len(distinct) <= _MOST_TARGETS:
        raise InputError(f"Give from 1 to {_MOST_TARGETS} targets, not {len(distinct)}.")
    return distinct


def one_target(given: Sequence[TargetLike]) -> TargetLike:
    if len(given) > 1:
        raise InputError("This takes one `target=` at a time. Run it for each.")
    return given[0]
