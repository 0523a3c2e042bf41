"""A protocol as users give it: in notation, or as a saved file."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import time, timedelta
from numbers import Real
from typing import Any

from obsval._errors import InputError
from obsval._model import Action, Protocol
from obsval._notation.protocols import Timeline

MAX_PROTOCOLS = 200


def is_file(protocol: Any) -> bool:
    if not isinstance(protocol, str):
        return isinstance(protocol, os.PathLike)
    return protocol.lower().endswith(".json") or os.path.isfile(protocol)  # noqa: PTH113


def open_protocol(protocol: Any, timeline: Timeline, noise: float) -> tuple[Protocol, list[str]]:
    """A protocol in notation, or the one in a saved file, placed on this timeline."""
    if not is_file(protocol):
        return timeline.parse_protocol(protocol, noise)
    from obsval._protocol.saved.file import load

    saved = load(protocol)
    there = saved.timeline.axis
    here = timeline.axis
    if not there.counts_like(here):
        raise InputError(
            f"The times in {protocol} are counted in another way than this source's. Read the source with the "
            f"same `period=`, `period_start=` and `relative=True`, "
            f"or pass {saved.timeline.spell(saved.protocol.actions)}."
        )
    # A saved reading with no error of its own takes this study's.
    actions = [replace(action, noise=action.noise or None) for action in saved.protocol.actions]
    placed, warnings = timeline.parse_protocol(actions, noise)
    return replace(placed, name=os.fspath(protocol)), warnings


def open_protocols(
    wanted: Sequence[Any], timeline: Timeline, noise: float
) -> tuple[tuple[Protocol, ...], list[str]]:
    """The distinct protocols, each with a name of its own; and warnings."""
    protocols: dict[str, Protocol] = {}
    warnings: list[str] = []
    for one in wanted:
        protocol, moves = open_protocol(one, timeline, noise)
        if not protocol.actions:
            raise InputError("A protocol needs at least one reading.")
        name = protocol.name
        copy = 1
        while protocols.get(name, protocol).actions != protocol.actions:
            copy += 1
            name = f"{protocol.name} ({copy})"
        protocols[name] = replace(protocol, name=name)
        warnings += moves
    return tuple(protocols.values()), warnings


def listed_protocols(given: Any, least: int = 1) -> list[Any]:
    wanted = [given] if isinstance(given, str | os.PathLike) else list(given)
    if wanted and all(isinstance(one, Real | Action | timedelta | time) for one in wanted):
        return [wanted]  # the readings of one protocol
    if not least <= len(wanted) <= MAX_PROTOCOLS:
        raise InputError(
            f"Give from 1 to {MAX_PROTOCOLS} protocols, such as `protocols='even:4'`; got {len(wanted)}."
        )
    return wanted
