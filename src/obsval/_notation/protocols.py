"""Protocols as users write them, placed on a grid."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import cycle
from typing import NoReturn

import numpy as np

from obsval._errors import InputError
from obsval._model import Action, Grid, Protocol
from obsval._model.names import find_name
from obsval._model.paced import PacedAction, pace_of
from obsval._notation.numbers import parse_count
from obsval._notation.templates import TEMPLATES, count_of_times
from obsval._notation.times import TimeAxis
from obsval._options.values import ProtocolLike, Time, typed

_FORMS = (
    "even:4, block:4, block:2h, windows:4x15min, every:6h, every:3d:1d, paced:flow:12, "
    "at:08:00,12:30 (a window is 08:00..09:00), or the name of a saved file"
)


@dataclass(frozen=True)
class Timeline:
    """A grid with the meaning of its times: all that is needed to read and write protocols."""

    grid: Grid
    axis: TimeAxis

    def parse_protocol(self, protocol: ProtocolLike, noise: float) -> tuple[Protocol, list[str]]:
        """The protocol with the times really read and each noise filled in, and warnings of large moves."""
        if isinstance(protocol, str):
            name = protocol.strip()
            wanted = self._parse_text(protocol)
        else:
            name = ""
            wanted = [self.parse_action(item) for item in protocol]
        actions = tuple(self.place(action).with_default_noise(noise) for action in wanted)
        if self.grid.channels.places and not all(action.place for action in actions):
            raise InputError("The source has places, so each reading needs one. Give each Action its place.")
        warnings = [
            f"There is no reading at {self.axis.label(asked.start)}; the nearest, "
            f"{self.axis.label(read.start)}, is used."
            for asked, read in zip(wanted, actions, strict=True)
            if abs(asked.start - read.start) > self._large_move
        ]
        return Protocol(name or self.spell(actions), actions), warnings

    def _parse_text(self, text: str) -> list[Action]:
        kind, _, rest = (part.strip() for part in text.partition(":"))
        kind = kind.lower()
        if kind == "at" and rest:
            return [self.parse_action(item) for item in rest.split(",")]
        if kind == "paced" and rest:
            return [self._parse_pace(rest, f'the protocol "{text}"')]
        if kind not in TEMPLATES or not rest:
            raise InputError(f'"{text}" is not a protocol. Use {_FORMS}.')
        actions = TEMPLATES[kind](rest, f'the protocol "{text}"', self.grid, self.axis)
        places = self.grid.channels.places
        # A template goes from place to place.
        return [
            replace(one, place=one.place or place) for one, place in zip(actions, cycle(places or [None]))
        ]

    def _parse_pace(self, text: str, where: str) -> PacedAction:
        signal, _, number = text.rpartition(":")
        if not signal.strip():
            raise InputError(f"Give {where} a signal alongside and a number of readings, like paced:flow:12.")
        count = count_of_times(number.strip(), where, self.grid)
        return PacedAction(self.grid.start, cost=float(count), signal=signal.strip(), count=count)

    def _placed_pace(self, pace: PacedAction) -> PacedAction:
        channels = self.grid.channels
        names = channels.alongside
        name = find_name(pace.signal, names) or find_name(pace.signal.strip("[]"), names)
        if name is None:
            offered = f"Choose among {', '.join(names)}." if names else "Name its column in `alongside=`."
            raise InputError(
                f'A paced protocol follows a signal alongside, and "{pace.signal}" is none. {offered}'
            )
        if channels.places:
            raise InputError("A paced protocol reads at one place. Choose it with `where=`.")
        if max(pace.barred, default=0) >= self.grid.size:
            raise InputError(
                f"The paced protocol waits for times of another grid. Give paced:{name}:{pace.count}."
            )
        return replace(pace, signal=name)

    def parse_action(self, item: "Action | Time") -> Action:
        """A point `08:00` or a window `08:00..09:00`; a suffix such as `x3` repeats the reading."""
        if isinstance(item, Action):
            return item
        if self.grid.channels.places:
            place, rest = self.split_place(item)
            if place is None or not (rest or self.grid.size == 1):
                example = self.label(replace(self.grid.point(0), place=place or self.grid.channels.places[0]))
                raise InputError(f'The reading "{item}" needs a place and a time, such as {example}.')
            return replace(self.parse_when(rest) if rest else self.grid.point(0), place=place)
        return self.parse_when(item)

    def split_place(self, item: "Time") -> tuple[str | None, str]:
        """`Dongsi@08:00` as its two parts. Either may be absent."""
        channels = self.grid.channels
        text = typed(item)
        if not channels.places:
            return None, text
        if (whole := channels.find(text)) is not None:
            return whole, ""
        if "@" in text or self.grid.size == 1:
            place, _, rest = text.rpartition("@") if "@" in text else (text, "", "")
            return channels.named(place), rest.strip()
        return None, text

    def parse_when(self, item: "Time") -> Action:
        when, times, count = typed(item).lower().partition("x")
        repeats = parse_count(count, f'the reading "{item}"') if times else 1
        when = self.axis.as_span(when)
        start, end = self.axis.parse_span(when) if ".." in when else (self.axis.parse_time(when), None)
        if start == end:
            raise InputError(f'The window "{item}" is empty. Give an end after its start.')
        return Action(start, end, repeats=repeats, cost=float(repeats))

    def place(self, action: Action) -> Action:
        """Move a point to the nearest time of the grid; check that a window holds one."""
        if isinstance(action, PacedAction):
            return self._placed_pace(action)
        grid = self.grid
        label = self.axis.label
        if action.place is not None:
            action = replace(
                action, place=grid.channels.named(action.place) if grid.channels.places else _no_places()
            )
        horizon = f"The times of this source run from {label(grid.times[0])} to {label(grid.times[-1])}."
        if action.end is None or not action.is_window:
            if not grid.start - self._step / 2 <= action.start <= grid.end + self._step / 2:
                raise InputError(f"The time {label(action.start)} is outside the period. {horizon}")
            return replace(action, start=float(grid.times[grid.nearest(action.start)]), end=None)
        window = f"The window {self._span_label(action.start, action.end)}"
        if action.end < action.start and not grid.cyclic:
            raise InputError(f"{window} ends before it starts. Put the earlier time first.")
        if max(action.start, action.end) < grid.start or min(action.start, action.end) > grid.end:
            raise InputError(f"{window} is outside the period. {horizon}")
        if not grid.support(action).size:
            raise InputError(f"{window} holds no time of the grid. Widen it, or use a finer `grid=`.")
        return action

    @property
    def _step(self) -> float:
        return self.grid.length / self.grid.size

    @property
    def _large_move(self) -> float:
        """More than half a usual step, or more than a fiftieth of the period."""
        usual = float(np.median(np.diff(self.grid.edges)))
        return min(usual / 2, self.grid.length / 50) + self.grid.tolerance

    def label(self, action: Action) -> str:
        """The action as a person reads it."""
        if isinstance(action, PacedAction):
            total = f"1/{action.count} of the usual total" if action.every is None else rounded(action.every)
            return f"each {total} of {action.signal}"
        if action.end is not None and action.is_window:
            when = self._span_label(action.start, action.end)
        elif self.grid.binned:
            index = self.grid.nearest(action.start)
            when = self._span_label(*self.grid.edges[index : index + 2])
        else:
            when = self.axis.label(action.start)
        if action.place is not None:
            when = action.place if self.grid.size == action.repeats == 1 else f"{action.place}@{when}"
        return when + (f"x{action.repeats}" if action.repeats > 1 else "")

    def _span_label(self, start: float, end: float) -> str:
        if self.grid.cyclic and self.grid.length == 24 and self.axis.kind == "clock":
            start, end = start % 24, end % 24
        return self.axis.span_label(start, end)

    def spell(self, actions: Iterable[Action]) -> str:
        """The actions as a protocol that `parse_protocol` reads back."""
        actions = list(actions)
        if (pace := pace_of(actions)) is not None:
            return f"paced:{pace.signal}:{pace.count}"
        return "at:" + ",".join(map(self.label, actions))


def _no_places() -> NoReturn:
    raise InputError("A reading names a place, but the source has none. Pass `place=` or `place_columns=`.")


def rounded(total: float) -> str:
    """To five digits, as a technician would enter it."""
    return f"{float(f'{total:.5g}'):,.12g}"
