"""The protocols that compete in a study, fixed ones and those that a search finds, and their model values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from obsval._errors import InputError
from obsval._model import Action, Actions, AnyObjective, Floats, Grid, Protocol, error_variances, readings_of
from obsval._model.paced import pace_of
from obsval._options.analysis import SearchOptions
from obsval._results.comparison import SEARCHED
from obsval._search.constraints import Chosen
from obsval._search.joint import Goal, Joint
from obsval._search.run import Found, search
from obsval._search.space import Space


def _exactly_on_grid(readings: Sequence[Action]) -> Floats:
    return np.zeros(len(readings))


@dataclass(frozen=True, eq=False)
class Valuation:
    """What protocols are worth for one target. `discretisation` gives the variances that the grid adds to readings."""

    name: str
    objective: AnyObjective
    grid: Grid
    discretisation: Callable[[Sequence[Action]], Floats] = _exactly_on_grid
    is_fitted: bool = False  # so that the last digits of a value mean nothing
    # The R² in the units of the fit, for a protocol whose times differ from unit to unit. An assumed model has none.
    replayed: Callable[[Actions], float] | None = None

    def reads(self, actions: Sequence[Action]) -> tuple[Floats, Floats]:
        """The rows and the error variances, as the model sees them."""
        readings = readings_of(self.grid, actions)
        return self.grid.rows(readings), error_variances(readings) + self.discretisation(readings)

    def value(self, *starts: Sequence[Action]) -> float:
        """Of a protocol, or the mean over its starts."""
        if self.replayed is not None and pace_of(starts[0]) is not None:
            return max(self.replayed(tuple(starts[0])), 0.0)
        return float(np.mean([self.objective.value(*self.reads(actions)) for actions in starts]))

    def error(self, actions: Actions) -> float | None:
        """The standard error of a value that is simulated."""
        return self.objective.error(*self.reads(actions)) if pace_of(actions) is None else None

    def goal(self, space: Space) -> Goal:
        signals = max(len(self.grid.channels.signals), 1)
        readings = readings_of(self.grid, space.actions) if signals > 1 else space.actions
        extra = self.discretisation(readings)
        if signals == 1 and not extra.any():
            return Goal(self.objective, space)
        return Goal(self.objective, replace(space, actions=readings, discretisation=extra), signals)


@dataclass(frozen=True, eq=False)
class Valued:
    protocol: Protocol
    values: tuple[float, ...]  # for each target, over the protocol's starts
    found: Found | None = None
    bests: tuple[float, ...] = ()  # what a search for each target alone reached

    @property
    def value(self) -> float:
        return float(np.mean(sorted(self.values)))


@dataclass(frozen=True, eq=False)
class Candidates:
    fixed: tuple[Protocol, ...]
    space: Space | None = None
    options: SearchOptions = field(default_factory=SearchOptions)
    shifts: dict[str, tuple[Actions, ...]] = field(
        default_factory=dict
    )  # by name, where any start may be used
    repeats: int = 1  # how often the analysis searches them; the searches share the time limit equally
    # A search for each target alone shows what it gave up, and is one more start. A fold does without.
    searches_alone: bool = True

    @classmethod
    def over(cls, space: Space, options: SearchOptions) -> "Candidates":
        """The space's templates against its search."""
        templates = (space_protocol(space, chosen, name) for name, chosen in space.templates().items())
        return cls(tuple(templates), space, options)

    @property
    def seeks_detection(self) -> bool:
        return self.options.criterion == "detection"

    @property
    def criteria(self) -> dict[str, str]:
        """By the searched protocol's name. A comparator is shown beside the search for the target."""
        if self.space is None:
            return {}
        if self.options.criterion in ("target", "detection"):  # detection is sought through the objective
            return {SEARCHED: "target"}
        return {"target-aware": "target", SEARCHED: self.options.criterion}

    def repeated(self, times: int) -> "Candidates":
        return replace(self, repeats=self.repeats * times)

    def starts(self, protocol: Protocol) -> tuple[Actions, ...]:
        return self.shifts.get(protocol.name, (protocol.actions,))

    def valued(self, valuations: Sequence[Valuation]) -> list[Valued]:
        """The fixed protocols, simplest first, and then the searched ones."""
        entries = [
            Valued(protocol, tuple(one.value(*self.starts(protocol)) for one in valuations))
            for protocol in self.fixed
        ]
        return entries + [
            self._searched(valuations, name, criterion) for name, criterion in self.criteria.items()
        ]

    def _searched(self, valuations: Sequence[Valuation], name: str, criterion: str) -> Valued:
        assert self.space is not None
        if len(valuations) == 1:
            found = self.repeated(len(self.criteria)).search(valuations, self.space, criterion)
            return Valued(space_protocol(self.space, found.chosen, name), (found.value,), found)
        each = self.repeated(len(self.criteria) * (len(valuations) + 1))
        alone = [each.search([one], self.space, criterion) for one in valuations if self.searches_alone]
        found = each.search(valuations, self.space, criterion, sorted({one.chosen for one in alone}))
        protocol = space_protocol(self.space, found.chosen, name)
        values = tuple(one.value(protocol.actions) for one in valuations)
        return Valued(protocol, values, found, tuple(one.value for one in alone))

    def search(
        self,
        valuations: Sequence[Valuation],
        space: Space,
        criterion: str = "target",
        starts: Sequence[Chosen] = (),
    ) -> Found:
        # By name, so that the order in which the targets were given decides no tie.
        ordered = sorted(valuations, key=lambda one: one.name)
        return search(
            Joint(tuple(one.goal(space) for one in ordered)),
            space,
            method=self.options.search,
            criterion=criterion,
            max_swaps=self.options.max_swaps,
            time_limit=self.options.time_limit and self.options.time_limit / self.repeats,
            starts=starts,
            repeats=self.repeats,
            may_thin=ordered[0].is_fitted,
        )

    def resized(self, count: int) -> "Candidates | None":
        """Those of `count` readings, or None if the constraints allow no such protocol."""
        assert self.space is not None
        try:
            return replace(
                Candidates.over(self.space.with_readings(count), self.options), repeats=self.repeats
            )
        except InputError:
            return None


def space_protocol(space: Space, chosen: Chosen, name: str = SEARCHED) -> Protocol:
    return Protocol(name, tuple(space.actions[index] for index in chosen))
