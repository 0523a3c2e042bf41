"""A protocol as users give it: in notation, or as a saved file."""

import os
from dataclasses import replace
from typing import Any

from obsval._errors import InputError
from obsval._files import PathLike
from obsval._model.actions import Protocol
from obsval._notation.protocols import Timeline


def is_file(text: PathLike) -> bool:
    return not isinstance(text, str) or text.lower().endswith(".json") or os.path.isfile(text)  # noqa: PTH113


def open_protocol(protocol: Any, timeline: Timeline, noise: float) -> tuple[Protocol, list[str]]:
    """A protocol in notation, or the one in a saved file, placed on this timeline."""
    if not isinstance(protocol, str | os.PathLike) or not is_file(protocol):
        return timeline.parse_protocol(protocol, noise)
    from obsval._procedure.saved import load

    saved = load(protocol)
    there, here = saved.timeline.axis, timeline.axis
    if (there.kind, there.origin) != (here.kind, here.origin):
        raise InputError(
            f"The times in {protocol} are counted in another way than this source's. Read the source with the "
            f"same --period, --period-start and --relative, or pass {saved.timeline.spell(saved.protocol.actions)}."
        )
    # A saved reading with no error of its own takes this study's.
    actions = [replace(action, noise=action.noise or None) for action in saved.protocol.actions]
    placed, warnings = timeline.parse_protocol(actions, noise)
    return replace(placed, name=os.fspath(protocol)), warnings
