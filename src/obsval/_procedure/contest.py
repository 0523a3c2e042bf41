"""The protocols that compete in a study: fixed ones, and those that a search finds."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from obsval._errors import InputError
from obsval._model import Action, Floats, Grid, Protocol, Worth, error_variances, joint
from obsval._options.analysis import SearchOptions
from obsval._procedure.device import Blur, width_of
from obsval._search.constraints import Chosen
from obsval._search.run import Found, search
from obsval._search.space import Space

SEARCHED = "searched"


Actions = tuple[Action, ...]


@dataclass(frozen=True, eq=False)
class Entry:
    protocol: Protocol
    values: tuple[float, ...]  # for each target, over the protocol's starts
    found: Found | None = None
    bests: tuple[float, ...] = ()  # what a search for each target alone reached

    @property
    def value(self) -> float:
        return sum(self.values) / len(self.values)


@dataclass(frozen=True, eq=False)
class Contest:
    grid: Grid
    fixed: tuple[Protocol, ...]
    space: Space | None = None
    options: SearchOptions = field(default_factory=SearchOptions)
    shifts: dict[str, tuple[Actions, ...]] = field(
        default_factory=dict
    )  # by name, where any start may be used
    blur: Blur = field(default_factory=dict)
    repeats: int = 1  # how often the analysis holds it; they share the time limit equally
    is_on_pilot: bool = False  # its models are fitted, so the last digits of a value mean nothing

    @classmethod
    def over(cls, space: Space, options: SearchOptions) -> "Contest":
        """The space's templates against its search."""
        templates = (space_protocol(space, chosen, name) for name, chosen in space.templates().items())
        return cls(space.grid, tuple(templates), space, options)

    @property
    def _criteria(self) -> dict[str, str]:
        """By the searched protocol's name. A comparator is shown beside the search for the target."""
        if self.space is None:
            return {}
        # Detection is sought through the objective.
        criterion = self.options.criterion.replace("detection", "target")
        return ({} if criterion == "target" else {"target-aware": "target"}) | {SEARCHED: criterion}

    @property
    def size(self) -> int:
        return len(self.fixed) + len(self._criteria)

    @property
    def actions(self) -> Iterator[Action]:
        """All that any entry may read."""
        yield from (action for protocol in self.fixed for start in self.starts(protocol) for action in start)
        yield from () if self.space is None else self.space.actions

    def repeated(self, times: int) -> "Contest":
        return replace(self, repeats=self.repeats * times)

    def starts(self, protocol: Protocol) -> tuple[Actions, ...]:
        """The protocol at each of its starts, some of them repeated so that every entry has as many."""
        own, most = (
            self.shifts.get(protocol.name, (protocol.actions,)),
            max(map(len, self.shifts.values()), default=1),
        )
        return tuple(own[index * len(own) // most] for index in range(most))

    def entries(self, parts: Sequence[Worth]) -> list[Entry]:
        """For one objective per target: the fixed protocols, simplest first, and then the searched ones."""
        entries = [
            Entry(protocol, tuple(self.value(part, protocol) for part in parts)) for protocol in self.fixed
        ]
        each = self.repeated(len(self._criteria) * (len(parts) + 1 if len(parts) > 1 else 1))
        for name, criterion in self._criteria.items():
            assert self.space is not None
            alone = [each.search(part, self.space) for part in parts] if len(parts) > 1 else []
            found = each.search(joint(parts), self.space, criterion, [one.chosen for one in alone])
            protocol = space_protocol(self.space, found.chosen, name)
            values = tuple(self.value(part, protocol) for part in parts) if alone else (found.value,)
            entries.append(Entry(protocol, values, found, tuple(one.value for one in alone)))
        return entries

    def resized(self, count: int) -> "Contest | None":
        """The contest for `count` readings, or None if the constraints allow no such protocol."""
        assert self.space is not None
        with suppress(InputError):
            return replace(
                Contest.over(self.space.with_readings(count), self.options),
                blur=self.blur,
                repeats=self.repeats,
            )
        return None

    def by_size(self, objective: Worth) -> dict[int, float]:
        """The value that swaps find, from one reading up to twice the contest's number."""
        size = len(self.fixed[0].actions)
        counts = {
            size,
            *(max(1, round(size * step / 4)) for step in range(1, 9)),
            *range(1, min(2 * size, 4) + 1),
        }
        quick = replace(self, options=SearchOptions(time_limit=self.options.time_limit)).repeated(len(counts))
        return {
            count: quick.search(objective, sized.space).value
            for count in sorted(counts)
            if (sized := quick.resized(count)) is not None and sized.space is not None
        }

    def blurs(self, actions: Sequence[Action]) -> Floats:
        return np.array(
            [self.blur.get(width_of(self.grid, one), 0.0) if one.is_window else 0.0 for one in actions]
        )

    def reads(self, actions: Sequence[Action]) -> tuple[Floats, Floats]:
        """The rows and the error variances, as the model sees them."""
        return self.grid.rows(actions), error_variances(actions) + self.blurs(actions)

    def value(self, objective: Worth, protocol: Protocol) -> float:
        starts = self.shifts.get(protocol.name, (protocol.actions,))
        return sum(objective.value(*self.reads(start)) for start in starts) / len(starts)

    def blurred(self, space: Space) -> Space:
        return replace(space, blur=self.blurs(space.actions)) if any(self.blur.values()) else space

    def search(
        self, objective: Worth, space: Space, criterion: str = "target", starts: Sequence[Chosen] = ()
    ) -> Found:
        rules = self.options
        return search(
            objective,
            self.blurred(space),
            method=rules.search,
            criterion=criterion,
            max_swaps=rules.max_swaps,
            time_limit=rules.time_limit and rules.time_limit / self.repeats,
            starts=starts,
            repeats=self.repeats,
            may_thin=self.is_on_pilot,
        )


def space_protocol(space: Space, chosen: Chosen, name: str = SEARCHED) -> Protocol:
    return Protocol(name, tuple(space.actions[index] for index in chosen))
