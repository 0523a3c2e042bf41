"""The actions on offer: from flags, a table or Python."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from obsval._errors import InputError
from obsval._model import Action
from obsval._notation.numbers import parse_count, parse_number
from obsval._notation.protocols import Timeline
from obsval._notation.templates import fits, window_from
from obsval._options.values import ProtocolLike, typed

MAX_CANDIDATES = 16_384

_FIELDS = ("width", "repeats", "noise", "cost")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")

# An action, and the time that it is a variant of.
Offer = tuple[Action, float]


@dataclass(frozen=True)
class Variant:
    """A way to read the signal around any time. It costs 1 for each repeat unless `cost` is given."""

    width: float = 0.0
    repeats: int = 1
    noise: float | None = None
    cost: float | None = None

    @classmethod
    def from_fields(cls, fields: dict[str, str], timeline: Timeline) -> "Variant":
        given = {name: text.strip() for name, text in fields.items() if text.strip()}
        width = timeline.axis.parse_duration(given.get("width", 0))
        if width > timeline.grid.length + timeline.grid.tolerance:
            raise InputError(f"The width {given['width']} is longer than the period. Give a shorter one.")
        repeats = parse_count(given.get("repeats", "1").removesuffix(".0"), "repeats")
        noise, cost = (parse_number(given[name], name) if name in given else None for name in _FIELDS[2:])
        return cls(width, repeats, noise, cost)

    @classmethod
    def parse(cls, text: str, timeline: Timeline) -> "Variant":
        """From `width=1h,repeats=3,noise=0.2,cost=2`; each part may be left out."""
        parts = [part.partition("=") for part in text.split(",")]
        fields = {name.strip().lower(): value for name, _, value in parts}
        if len(fields) < len(parts) or not set(fields) <= set(_FIELDS) or not all(fields.values()):
            raise InputError(
                f"`variant={text!r}` is not understood. Write it like width=1h,repeats=3,noise=0.2,cost=2, "
                "with each part at most once."
            )
        return cls.from_fields(fields, timeline)

    def applied(self, action: Action) -> Action:
        cost = float(self.repeats) if self.cost is None else self.cost
        return replace(action, repeats=self.repeats, noise=self.noise, cost=cost)

    def around(self, time: float, timeline: Timeline, place: str | None = None) -> Offer:
        """This variant with its window centred on the time, and cut off at the ends of the period."""
        grid = timeline.grid
        point = timeline.place(Action(time, place=place))
        if not self.width:
            return self.applied(point), point.start
        start, end = time - self.width / 2, time + self.width / 2
        if not grid.cyclic:
            start, end = max(start, grid.start), min(end, grid.end)
        elif start < grid.start:
            start, end = start + grid.length, end + grid.length
        return self.applied(timeline.place(Action(start, end, place=place))), time


def offer(action: Action, timeline: Timeline) -> Offer:
    """The action as it is really read, with its centre."""
    grid = timeline.grid
    placed = timeline.place(action)
    centre = (placed.start + extent_end(placed, timeline)) / 2
    return placed, centre - grid.length if grid.cyclic and centre >= grid.end else centre


def extent_end(action: Action, timeline: Timeline) -> float:
    """When the reading ends, counted on from its start where it passes midnight."""
    end = action.start if action.end is None else action.end
    return end + timeline.grid.length if end < action.start else end


def offers_from_flags(
    timeline: Timeline, candidates: "ProtocolLike | None", variants: Sequence[Variant], noise: float
) -> tuple[list[Offer], list[str]]:
    """Each variant at each candidate time, and warnings. By default every time of the grid is one."""
    grid = timeline.grid
    if candidates is not None:
        protocol, warnings = timeline.parse_protocol(candidates, noise)
        check_count(len(protocol.actions) * len(variants))
        offers = [offer(action, timeline) for action in protocol.actions]
        if variants and any(action.is_window or action.repeats > 1 for action in protocol.actions):
            raise InputError(
                "`width=`, `repeats=` and `variant=` apply to candidates that are single points. "
                "Give `candidates=` as plain times, or list every action in a `catalogue=`."
            )
        return [
            one.around(time, timeline, action.place) for action, time in offers for one in variants
        ] or offers, warnings
    check_count(grid.size * len(variants) * max(len(grid.channels.places), 1))
    offers = []
    for variant in variants or [Variant()]:
        for time in grid.times.tolist():
            action = Action(time, noise=None if variants else noise)
            if variant.width:
                start = time - variant.width / 2
                is_early = start <= grid.times[0] - grid.length / grid.size + grid.tolerance
                action = window_from(grid, start + is_early * grid.length, variant.width)
                if not grid.cyclic and (is_early or not fits(grid, action)):
                    continue
            offers.append((variant.applied(action) if variants else action, time))
    return _at_each_place(offers, timeline), []


def _at_each_place(offers: list[Offer], timeline: Timeline) -> list[Offer]:
    """An action that names no place is on offer at all of them."""
    places = timeline.grid.channels.places
    return [
        (replace(one, place=place), time)
        for one, time in offers
        for place in ([one.place] if one.place or not places else places)
    ]


def offers_from_catalogue(catalogue: Any, timeline: Timeline) -> tuple[list[Offer], list[str]]:
    """The rows of a table (time, width, noise, repeats, cost), or a sequence of actions; and warnings."""
    if not isinstance(catalogue, str | os.PathLike) and not hasattr(catalogue, "columns"):
        actions = list(catalogue) if isinstance(catalogue, Sequence) else []
        if not actions or not all(isinstance(action, Action) for action in actions):
            raise InputError("A catalogue is a file, a DataFrame or a list of one or more obsval.Action.")
        check_count(len(actions))
        return [offer(action, timeline) for action in actions], timeline.parse_protocol(actions, 0.0)[1]
    from obsval._io.tables import find_column, has_column, read_table

    places = timeline.grid.channels.places
    table = read_table(catalogue, expected=() if places else ("time",))
    check_count(len(table))
    columns = {
        name: find_column(table, name)
        for name in ("time", *_FIELDS, *(["place"] if places else []))
        if has_column(table, name)
    }
    name = table.attrs["files"][0]
    offers = []
    asked: list[Action] = []
    if "place" not in columns:
        find_column(table, "time")
    for number, cells in zip(table.index, table[list(columns.values())].to_numpy(object), strict=True):
        fields = {
            field: _text(cell, is_name=field == "place") for field, cell in zip(columns, cells, strict=True)
        }
        try:
            offers += _at_each_place(_offers_from_row(fields, timeline, asked), timeline)
        except InputError as error:
            raise InputError(f"{name}, row {number}: {error}") from error
    check_count(len(offers))
    warnings = timeline.parse_protocol([replace(one, place=next(iter(places), None)) for one in asked], 0.0)[
        1
    ]
    if unused := [f'"{column}"' for column in table.columns if column not in columns.values()]:
        warnings.append(
            f"{name}: {', '.join(unused)} is not used. A catalogue's columns are time, {', '.join(_FIELDS)}."
        )
    return offers, warnings


def _offers_from_row(fields: dict[str, str], timeline: Timeline, points: list[Action]) -> list[Offer]:
    """A row with a place and no time offers every time there."""
    time = fields.pop("time", "")
    place = fields.pop("place", "") or None
    variant = Variant.from_fields(fields, timeline)
    if place and not time:
        return [variant.around(one, timeline, place) for one in timeline.grid.times.tolist()]
    if ".." in time and not variant.width:
        return [offer(variant.applied(replace(timeline.parse_when(time), place=place)), timeline)]
    centre = timeline.axis.parse_time(time)
    if not variant.width:
        points.append(Action(centre))
    return [variant.around(centre, timeline, place)]


def _text(cell: Any, is_name: bool) -> str:
    """A cell as it would be typed in a flag. No field holds a list, so a comma is a decimal one."""
    import pandas as pd

    if pd.isna(cell):
        return ""
    text = typed(cell)
    if is_name:
        return text
    if _THOUSANDS.fullmatch(text):
        raise InputError(f'"{text}" in the catalogue could mean two numbers. Write it without the comma.')
    return text.replace(",", ".")


def check_count(count: int) -> None:
    if count > MAX_CANDIDATES:
        raise InputError(
            f"There are {count:,} candidates, and the limit is {MAX_CANDIDATES:,}. "
            "Offer fewer times with `candidates=`, or fewer variants."
        )
