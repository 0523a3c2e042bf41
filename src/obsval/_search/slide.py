"""One protocol at its best position: the space of its shifts in time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from obsval._errors import InputError
from obsval._model import Action
from obsval._notation.protocols import Timeline
from obsval._notation.templates import fits, window_from
from obsval._search.catalogue import Offer, check_count, extent_end, offer
from obsval._search.space import Space


def positions_of(actions: Sequence[Action], timeline: Timeline, most: int | None = None) -> list[list[Offer]]:
    """The actions moved together by each whole number of steps that fits, the smallest move first; `most` moves."""
    grid = timeline.grid
    if not actions:
        raise InputError("`slide=` needs a protocol with at least one reading, such as block:2h.")
    firsts = np.array(
        [grid.nearest(one.start) if not one.is_window else _first(one, timeline) for one in actions]
    )
    moves = range(grid.size) if grid.cyclic else range(-firsts.min(), grid.size - firsts.max())
    moved: dict[tuple[Action, int], Offer | None] = {}

    def place(action: Action, index: int) -> Offer | None:
        shape = replace(action, start=0.0, end=round(extent_end(action, timeline) - action.start, 12))
        if (shape, index) not in moved:
            time = float(grid.times[index])
            where = window_from(grid, time, shape.end) if shape.end else Action(time)
            is_inside = grid.cyclic or not shape.end or fits(grid, where)
            there = replace(action, start=where.start, end=where.end)
            moved[shape, index] = offer(there, timeline) if is_inside else None
        return moved[shape, index]

    positions = []
    for move in sorted(moves, key=lambda move: min(abs(move), grid.size - abs(move)))[:most]:
        placed = [place(one, (first + move) % grid.size) for one, first in zip(actions, firsts, strict=True)]
        if None not in placed:
            positions.append([one for one in placed if one is not None])
    return positions


def _first(window: Action, timeline: Timeline) -> int:
    grid = timeline.grid
    return int(np.searchsorted(grid.times, window.start - grid.tolerance)) % grid.size


def offers_of(
    positions: list[list[Offer]], readings: int | None, budget: float | None
) -> tuple[list[Offer], int]:
    if not positions or len(set(positions[0])) < len(positions[0]):
        raise InputError("`slide=` needs distinct readings that fit inside the period, such as block:2h.")
    size = len(positions[0])
    cost = sum(action.cost for action, _ in positions[0])
    if readings not in (None, size) or (budget is not None and cost > budget * (1 + 1e-9)):
        raise InputError(
            f"The protocol of `slide=` has {size} readings and costs {cost:g}. "
            "Leave out `readings=` and `budget=`."
        )
    offers = list(dict.fromkeys(one for position in positions for one in position))
    check_count(len(offers))
    return offers, size


def restricted(space: Space, positions: list[list[Offer]], name: str) -> Space:
    """Only the feasible positions. The one nearest to the template's own stands as the template."""
    index = {action: at for at, action in enumerate(space.actions)}
    placed = [tuple(sorted(index.get(action, -1) for action, _ in position)) for position in positions]
    listed = tuple(dict.fromkeys(one for one in placed if one[0] >= 0 and space.rules.are_met(one)))
    if not listed:
        rules = [rule.name for rule in (*space.rules.quotas, space.rules.spacing) if rule is not None]
        names = " and ".join(dict.fromkeys([*space.limits, *rules]))
        raise InputError(f"No position of `slide={name!r}` meets {names}. Relax one of them.")
    closed = replace(space.rules, usable=~space.rules.usable)
    name += "" if listed[0] == placed[0] else " (adapted)"
    return replace(space, rules=closed, listed=listed, fixed_templates={name: listed[0]})
