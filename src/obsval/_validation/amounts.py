"""Tolerances, cut-offs and errors as users give them, in the target's units."""

import numpy as np

from obsval._errors import InputError
from obsval._model import Floats
from obsval._options.values import Amount


def check_share(name: str, given: Amount, is_share: bool) -> None:
    """A share runs from 0 to 1, so 5 is a slip for 5%."""
    if is_share and not 0 <= abs(given.value) < 1:
        hint = (
            f"For {given.value:g} per cent, write `{name}='{given.value:g}%'`."
            if given.value < 100
            else "Give a smaller one."
        )
        raise InputError(
            f"The target is a share from 0 to 1, so `{name}=` of {given} means nothing. {hint * (not given.is_percent)}"
        )


def tolerance_of(
    given: Amount | None, targets: Floats, is_share: bool, is_first: bool
) -> Floats | float | None:
    """A plain number is in the first target's units, so only a percentage serves the others."""
    if given is None or not (is_first or given.is_percent):
        return None
    check_share("tolerance", given, is_share)
    if given.value < 0:
        raise InputError(f"`tolerance=` must be 0 or more, not {given}.")
    return given.value * np.abs(targets) if given.is_percent and not is_share else given.value


def cutoff_of(given: Amount | None, is_share: bool) -> float | None:
    if given is None:
        return None
    check_share("cutoff", given, is_share)
    if given.is_percent and not is_share:
        raise InputError(
            f"The target is no share, so `cutoff=` takes a number in its own units, not {given}."
        )
    return given.value
