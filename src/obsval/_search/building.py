"""From the options of `design` to the space that it searches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from obsval._errors import InputError
from obsval._model import Action, Floats, Mask
from obsval._notation.protocols import Timeline
from obsval._notation.spans import Span, parse_quota, parse_spans
from obsval._options.analysis import SpaceOptions
from obsval._options.values import typed
from obsval._search.catalogue import (
    Offer,
    Variant,
    extent_end,
    offer,
    offers_from_catalogue,
    offers_from_flags,
)
from obsval._search.constraints import Constraints, Quota, Spacing
from obsval._search.slide import offers_of, positions_of, restricted
from obsval._search.space import Space


def build_space(
    timeline: Timeline, options: SpaceOptions, noise: float, readings: int | None, budget: float | None = None
) -> tuple[Space, list[str]]:
    """The space, and warnings. It needs one of `readings`, `budget` and the option `slide`."""
    slide = options.slide
    catalogue = options.catalogue
    candidates = options.candidates
    variants = _variants(timeline, options)
    if sum([catalogue is not None, slide is not None, candidates is not None or bool(variants)]) > 1:
        raise InputError(
            "The candidates are given twice. Use either `catalogue=`, or `slide=`, "
            "or `candidates=` with `width=`, `repeats=` and `variant=`."
        )
    positions: list[list[Offer]] = []
    if slide is not None:
        template, warnings = timeline.parse_protocol(slide, noise)
        positions = positions_of(template.actions, timeline)
        offers, readings = offers_of(positions, readings, budget)
    elif catalogue is not None:
        offers, warnings = offers_from_catalogue(catalogue, timeline)
    else:
        offers, warnings = offers_from_flags(timeline, candidates, variants, noise)
    hours = Hours.parse(timeline, options.allow or [], options.forbid or [])
    offers = hours.among([(action.with_default_noise(noise), time) for action, time in offers])
    required = [_required(item, offers, hours, noise, warnings) for item in _items(options.include, timeline)]
    offers += [one for _, ways in required for one in ways]
    by_action = dict(sorted(offers, key=lambda one: (one[1], one[0].place or "")))
    actions = tuple(by_action)
    times = np.array(list(by_action.values()))
    quotas = [Quota(name, np.array([one in dict(ways) for one in actions]), 1) for name, ways in required]
    for text in options.count:
        spans, low, high = parse_quota(str(text), timeline)
        quotas += [Quota(f"`count={text!r}`", span.counts(times), low, high) for span in spans]
    rules = Constraints(
        costs=np.array([action.cost for action in actions], dtype=float),
        usable=np.ones(len(actions), dtype=bool),
        readings=readings,
        budget=None if slide is not None else budget,
        spacing=_spacing(timeline, actions, times, options),
        quotas=tuple(quotas),
    )
    space = Space(timeline.grid, actions, times, rules, limits=hours.names)
    return (space.checked() if slide is None else restricted(space, positions, template.name)), warnings


def _variants(timeline: Timeline, options: SpaceOptions) -> list[Variant]:
    crossed = [
        Variant.from_fields({"width": typed(width), "repeats": str(times)}, timeline)
        for width in options.width or [0]
        for times in options.repeats or [1]
        if options.width or options.repeats
    ]
    return crossed + [Variant.parse(str(text), timeline) for text in options.variant]


def _extents(actions: Sequence[Action], timeline: Timeline) -> tuple[Floats, Floats]:
    return np.array([one.start for one in actions]), np.array([extent_end(one, timeline) for one in actions])


def _items(texts: Sequence[Any], timeline: Timeline) -> list[Any]:
    """Places may come several at a time, with commas between them."""
    channels = timeline.grid.channels
    return [
        part
        for text in texts
        for part in (
            text.split(",")
            if channels.places and isinstance(text, str) and not channels.find(text)
            else [text]
        )
    ]


def _by_place(texts: list[Any], timeline: Timeline) -> dict[str | None, Span]:
    spans: dict[str | None, list[Span]] = {}
    for text in _items(texts, timeline):
        place, rest = timeline.split_place(text)
        always = [Span(((-np.inf, np.inf),), timeline.grid.tolerance)]
        spans.setdefault(place, []).extend(
            parse_spans(text if place is None else rest, timeline) if rest or not place else always
        )
    return {place: Span.union(some) for place, some in spans.items()}


@dataclass(frozen=True)
class Hours:
    """When readings may be taken."""

    timeline: Timeline
    allowed: dict[str | None, Span]  # by place, or under None for all places
    forbidden: dict[str | None, Span]
    names: tuple[str, ...]

    @classmethod
    def parse(cls, timeline: Timeline, allow: list[Any], forbid: list[Any]) -> "Hours":
        names = [f"`allow={text!r}`" for text in allow] + [f"`forbid={text!r}`" for text in forbid]
        return cls(timeline, _by_place(allow, timeline), _by_place(forbid, timeline), tuple(names))

    def admit(self, actions: Sequence[Action]) -> Mask:
        """Allowed hours hold at every place, and allowed places at every hour."""
        starts, ends = _extents(actions, self.timeline)
        places = np.array([one.place or "" for one in actions])
        admitted = np.full(len(actions), not self.allowed.keys() - {None})
        for place, span in self.allowed.items():
            admitted |= place is not None and (places == place) & span.holds(starts, ends)
        if None in self.allowed:
            admitted &= self.allowed[None].holds(starts, ends)
        for place, span in self.forbidden.items():
            admitted &= ~(span.meets(starts, ends) & (place is None or places == place))
        return admitted

    def among(self, offers: list[Offer]) -> list[Offer]:
        if not offers:
            raise InputError("There is no candidate reading. Give `candidates=` at least one time.")
        kept = [one for one, ok in zip(offers, self.admit([one[0] for one in offers]), strict=True) if ok]
        if not kept:
            first, last = map(self.timeline.axis.label, self.timeline.grid.times[[0, -1]])
            raise InputError(
                f"No candidate is left by {' and '.join(self.names)}. The times of this source run from "
                f"{first} to {last}, and a window must lie wholly in the allowed times. Allow more."
            )
        return kept


def _required(
    item: Any, offers: list[Offer], hours: Hours, noise: float, warnings: list[str]
) -> tuple[str, list[Offer]]:
    """The name of a required reading, and the candidates that would each serve as it."""
    timeline = hours.timeline
    grid = hours.timeline.grid
    place, when = (None, "") if isinstance(item, Action) else timeline.split_place(item)
    if place is not None and not when:
        if not (there := [one for one in offers if one[0].place == place]):
            raise InputError(f"`include={place!r}` is ruled out: no reading there is on offer. Allow one.")
        return f"`include={place!r}`", there
    is_anywhere = bool(grid.channels.places) and place is None and not isinstance(item, Action)
    asked = (
        replace(timeline.parse_when(item), place=offers[0][0].place)
        if is_anywhere
        else timeline.parse_action(item)
    )
    offers = [one for one in offers if is_anywhere or one[0].place == asked.place]
    name = f"`include={timeline.label(asked) if isinstance(item, Action) else typed(item)!r}`"
    protocol, moves = timeline.parse_protocol([asked], noise)
    action, time = offer(protocol.actions[0], timeline)
    if not hours.admit([action])[0]:
        # An allowed time at the very edge can round to a time of the grid beyond it.
        around = np.argsort(np.abs(grid.times - asked.start), kind="stable")[:2]
        near = [replace(action, start=float(grid.times[index])) for index in around]
        if asked.is_window or not hours.admit([asked])[0] or not hours.admit(near).any():
            raise InputError(f"{name} is ruled out by {' and '.join(hours.names)}. Change one of them.")
        action, time = offer(near[int(hours.admit(near).argmax())], timeline)
    if isinstance(item, Action):
        ways = []
    elif asked.is_window or asked.repeats > 1:
        same = (one for one in offers if one[0].repeats == action.repeats)
        ways = [one for one in same if np.array_equal(grid.support(one[0]), grid.support(action))]
    else:
        ways = [one for one in offers if grid.nearest(one[1]) == grid.nearest(time)]
    warnings += moves
    return name, ways or [(action, time)]


def _spacing(
    timeline: Timeline, actions: Sequence[Action], times: Floats, options: SpaceOptions
) -> Spacing | None:
    """The strongest of the three rules, which implies the others."""
    grid = timeline.grid
    gap = timeline.axis.parse_duration(options.min_gap or 0)
    starts, ends = _extents(actions, timeline)
    period = grid.length if grid.cyclic else None
    if gap > 0 or options.no_overlap:
        # Stretches fall short by the tolerance, so that exactly the gap is allowed.
        ends = np.maximum(ends + gap - grid.tolerance, starts + grid.tolerance)
        around = " (also across the end of the period)" if grid.cyclic else ""
        return Spacing(
            f"`min_gap={options.min_gap!r}`{around}" if gap else "`no_overlap=True`", starts, ends, period
        )
    if options.one_per_time:
        stops = np.array([grid.times[grid.nearest(time)] for time in times])
        return Spacing("`one_per_time=True`", stops, stops + grid.tolerance)
    return None
