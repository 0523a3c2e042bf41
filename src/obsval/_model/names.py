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
    pattern = re.compile(re.escape(typed.strip().casefold()) + r"\s*[(\[].*[)\]]")
    return [name for name in names if typed.strip() and pattern.fullmatch(name.casefold())]
