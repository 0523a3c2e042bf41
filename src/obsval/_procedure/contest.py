"""The protocols that compete in a study: fixed ones, and those that a search finds."""

from dataclasses import dataclass

from obsval._model.actions import Protocol, error_variances
from obsval._model.grid import Grid
from obsval._model.objective import Objective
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
    method: str = "swap"
    criterion: str = "target"
    max_swaps: int | None = None
    time_limit: float | None = None

    def entries(self, objective: Objective) -> list[Entry]:
        """The fixed protocols, simplest first, and then the searched ones."""
        entries = [Entry(protocol, self.value(objective, protocol)) for protocol in self.fixed]
        if self.space is not None:
            criteria = {} if self.criterion == "target" else {"target-aware": "target"}
            for name, criterion in (criteria | {SEARCHED: self.criterion}).items():
                found = self.search(objective, self.space, criterion)
                actions = tuple(self.space.actions[index] for index in found.chosen)
                entries.append(Entry(Protocol(name, actions), found.value, found))
        return entries

    def value(self, objective: Objective, protocol: Protocol) -> float:
        return objective.value(self.grid.rows(protocol.actions), error_variances(protocol.actions))

    def search(self, objective: Objective, space: Space, criterion: str = "target") -> Found:
        return search(
            objective,
            space,
            method=self.method,
            criterion=criterion,
            max_swaps=self.max_swaps,
            time_limit=self.time_limit,
        )


def templates(space: Space) -> tuple[Protocol, ...]:
    return tuple(
        Protocol(name, tuple(space.actions[index] for index in chosen))
        for name, chosen in space.templates().items()
    )
