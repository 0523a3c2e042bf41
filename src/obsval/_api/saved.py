"""The protocol that `predict` and `check` are given."""

import os
from pathlib import Path

from obsval._errors import InputError
from obsval._protocol.fitted import FittedProtocol
from obsval._protocol.saved.file import load
from obsval._protocol.saved.format_3 import as_stored


def open_saved(given: object) -> tuple[FittedProtocol, tuple[Path, ...]]:
    """From a file or a result; with the files that it came from."""
    if isinstance(given, str | os.PathLike):
        return load(given), (Path(given),)
    from obsval._results.comparison import Comparison  # a file does without it

    if not isinstance(given, Comparison):
        raise InputError(
            f"The protocol comes first: a saved file or a result of design, not {type(given).__name__}."
        )
    return as_stored(given.fitted), given.inputs


def certainties(fitted: FittedProtocol, asked: float | None) -> list[float | None]:
    """For each target; None for one that is no yes or no."""
    found = [one.certainty(asked) for one in fitted.targets]
    if asked is not None and not any(found):
        raise InputError(
            f"`certainty=` does not apply to {fitted.first.target.name}, which is not true or false. Leave it out."
        )
    return found
