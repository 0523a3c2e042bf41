"""Which signal or column a user means by a name."""

import re
from collections.abc import Iterable


def find_name(typed: str, names: Iterable[str]) -> str | None:
    """As it is written, or else in any letter case, or else without the unit in brackets at its end, if only one fits."""
    typed = typed.strip()
    names = list(dict.fromkeys(names))
    if typed in names:
        return typed
    found = [name for name in names if name.casefold() == typed.casefold()] or lengthened(typed, names)
    return found[0] if len(found) == 1 else None


def lengthened(typed: str, names: Iterable[str]) -> list[str]:
    """The names that are this one with something in brackets after it."""
    wanted = typed.strip().casefold()
    return [name for name in names if wanted and any(one.casefold() == wanted for one in shortened(name))]


def shortened(name: str) -> list[str]:
    """The name without what is in brackets at its end: "CO(GT) (mg/m³)" gives CO and CO(GT)."""
    if not name.endswith((")", "]")):
        return []
    return [name[: opening.start()].strip() for opening in re.finditer(r"[(\[]", name)]
