"""The protocols that compete in a study: fixed ones, and those that a search finds."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from obsval._errors import InputError
from obsval._model import Grid, Objective, Protocol, error_variances
from obsval._options.analysis import SearchOptions
from obsval._search.constraints import Chosen
from obsval._search.run import Found, search
from obsval._search.space import Space

SEARCHED = "searched"


@dataclass(frozen=True, eq=False)
class Entry:
    protocol: Protocol
    value: float
    found: Found | None = None


@dataclass(frozen=True, eq=False)
class Contest:
    grid: Grid
    fixed: tuple[Protocol, ...]
    space: Space | None = None
    options: SearchOptions = field(default_factory=SearchOptions)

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
        criterion = self.options.criterion
        return ({} if criterion == "target" else {"target-aware": "target"}) | {SEARCHED: criterion}

    @property
    def size(self) -> int:
        return len(self.fixed) + len(self._criteria)

    def entries(self, objective: Objective) -> list[Entry]:
        """The fixed protocols, simplest first, and then the searched ones."""
        entries = [Entry(protocol, self.value(objective, protocol)) for protocol in self.fixed]
        for name, criterion in self._criteria.items():
            assert self.space is not None
            found = self.search(objective, self.space, criterion)
            entries.append(Entry(space_protocol(self.space, found.chosen, name), found.value, found))
        return entries

    def resized(self, count: int) -> "Contest | None":
        """The contest for `count` readings, or None if the constraints allow no such protocol."""
        assert self.space is not None
        with suppress(InputError):
            return Contest.over(self.space.with_readings(count), self.options)
        return None

    def by_size(self, objective: Objective) -> dict[int, float]:
        """The value that swaps find, from one reading up to twice the contest's number."""
        size = len(self.fixed[0].actions)
        counts = {
            size,
            *(max(1, round(size * step / 4)) for step in range(1, 9)),
            *range(1, min(2 * size, 4) + 1),
        }
        quick = replace(self, options=SearchOptions(time_limit=self.options.time_limit))
        return {
            count: quick.search(objective, sized.space).value
            for count in sorted(counts)
            if (sized := quick.resized(count)) is not None and sized.space is not None
        }

    def value(self, objective: Objective, protocol: Protocol) -> float:
        return objective.value(self.grid.rows(protocol.actions), error_variances(protocol.actions))

    def search(self, objective: Objective, space: Space, criterion: str = "target") -> Found:
        rules = self.options
        return search(
            objective,
            space,
            method=rules.search,
            criterion=criterion,
            max_swaps=rules.max_swaps,
            time_limit=rules.time_limit,
        )


def space_protocol(space: Space, chosen: Chosen, name: str = SEARCHED) -> Protocol:
    return Protocol(name, tuple(space.actions[index] for index in chosen))
