"""Whole numbers on the command line, where Cyclopts would round 2.5."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from cyclopts import Token


def whole(_: Any, tokens: Sequence[Token]) -> int:
    token = tokens[-1]
    with suppress(ValueError):
        return int(token.value)
    with suppress(ValueError):
        if (number := float(token.value)).is_integer():
            return int(number)
    raise ValueError(f"it must be a whole number, not {token.value}.")
