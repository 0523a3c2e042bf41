"""The candidates, and the protocols that may be made of them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

import numpy as np

from obsval._errors import InputError
from obsval._model import Action, Floats, Grid, Indices, Mask, error_variances
from obsval._search.completion import complete, conflict, random_protocol
from obsval._search.constraints import Chosen, Constraints
from obsval._search.enumeration import estimated_sets, feasible_sets, most_sets
from obsval._search.layouts import Layouts

_FEW_PROTOCOLS = 20_000
_MAX_BATCHES = 10_000
_MAX_RESTARTS = 16
_RESTART_WORK = 100_000
_TRIES_PER_SAMPLE = 2


@dataclass(frozen=True, eq=False)
class Space:
    """Candidates in order of time. A protocol is a sorted tuple of their indices.

    The space holds every protocol that meets `rules`, and those in `listed`.
    """

    grid: Grid
    actions: tuple[Action, ...]
    times: Floats  # the time that each candidate is a variant of: a window's centre
    rules: Constraints
    listed: tuple[Chosen, ...] = ()
    fixed_templates: dict[str, Chosen] = field(default_factory=dict)
    limits: tuple[str, ...] = ()  # the options that narrowed the candidates, for messages
    discretisation: Floats | float = (
        0.0  # the variance by which each candidate departs from what its row reads
    )

    @property
    def readings(self) -> int | None:
        return self.rules.readings

    @property
    def budget(self) -> float | None:
        return self.rules.budget

    @property
    def costs(self) -> Floats:
        return self.rules.costs

    @cached_property
    def noise(self) -> Floats:
        """Each candidate's error variance, shape (c,)."""
        return error_variances(self.actions) + self.discretisation

    @cached_property
    def rows(self) -> Floats:
        """What each candidate reads, shape (c, p)."""
        return self.grid.rows(self.actions)

    @cached_property
    def _nearest(self) -> Indices:
        return np.array(
            [self.grid.first_of(action) + self.grid.nearest(action.start) for action in self.actions]
        )

    @cached_property
    def _windows(self) -> tuple[Indices, Floats]:
        index = np.flatnonzero([action.is_window for action in self.actions])
        return index, self.grid.rows([self.actions[at] for at in index])

    def read(self, matrix: Floats) -> Floats:
        """rows @ matrix for a matrix (p, m), with no product spent on points."""
        result = matrix[self._nearest]
        (windows, rows) = self._windows
        if windows.size:
            result[windows] = rows @ matrix
        return result

    def own(self, matrix: Floats, scale: Floats) -> Floats:
        """What candidate i reads of scale ∘ matrix[i], for a matrix (c, p); shape (c,)."""
        windows, rows = self._windows
        result = matrix[np.arange(len(matrix)), self._nearest] * scale[self._nearest]
        result[windows] = np.einsum("cp,cp,p->c", rows, matrix[windows], scale)
        return result

    @cached_property
    def is_open(self) -> bool:
        """Whether the rules admit any protocol, beside the listed ones."""
        return complete(self.rules) is not None

    def checked(self) -> "Space":
        """This space, or an error that names the constraints that cannot be met."""
        if self.listed or self.is_open:
            return self
        limits = f" with {' and '.join(self.limits)}" if self.limits else ""
        if self.readings is not None and self.readings > len(self.actions):
            raise InputError(
                f"`readings={self.readings}` is more than the {len(self.actions)} candidates{limits}. "
                "Ask for fewer readings, or offer more times."
            )
        if self.costs.min() > self.rules.spending_limit:
            raise InputError(
                f"`budget={self.budget:g}` buys no reading: the cheapest{limits} costs "
                f"{self.costs.min():g}. Raise the budget."
            )
        size = f"`budget={self.budget:g}`" if self.readings is None else f"`readings={self.readings}`"
        names = " and ".join([size, *conflict(self.rules), *self.limits])
        raise InputError(f"No protocol meets {names} together. Relax one of them.")

    def with_readings(self, count: int) -> "Space":
        """The same candidates and constraints, for exactly `count` readings."""
        if self.fixed_templates and count != self.readings:
            raise InputError("`slide=` fixes the number of readings. Leave out `readings=` and `reach=`.")
        if count < 1:
            raise InputError(f"`readings=` must be at least 1, not {count}.")
        if count == self.readings:
            return self
        return replace(self, rules=replace(self.rules, readings=count, budget=None), listed=()).checked()

    @cached_property
    def _layouts(self) -> Layouts:
        return Layouts(self.grid, self.actions, self.times, self.rules)

    @cached_property
    def _templates(self) -> dict[str, Chosen]:
        return self.fixed_templates or self._layouts.templates()

    def templates(self) -> dict[str, Chosen]:
        """The simple protocols that obey the constraints, simplest first."""
        return dict(self._templates)

    @cached_property
    def _families(self) -> dict[str, "Space"]:
        templates = tuple(dict.fromkeys(self._templates.values()))
        nothing = np.zeros(len(self.actions), dtype=bool)
        families = {"layouts": self._narrowed(nothing, templates)}
        if not self.fixed_templates:
            phases = tuple(dict.fromkeys([*templates, *self._layouts.phases(len(templates[0]))]))
            families["phases"] = self._narrowed(nothing, phases)
            families["coarse bins"] = self._narrowed(self._layouts.coarse(len(templates[0])), phases)
        return families

    def families(self) -> dict[str, "Space"]:
        """Nested parts of this space, smallest first. They share its candidate indices."""
        return dict(self._families)

    def _narrowed(self, usable: Mask, listed: tuple[Chosen, ...]) -> "Space":
        rules = replace(self.rules, usable=usable)
        return replace(self, rules=rules, listed=listed, fixed_templates=self._templates)

    def sample(self, count: int, random: np.random.Generator) -> list[Chosen]:
        """Distinct random feasible protocols; all of them where there are no more than `count`."""
        drawn: dict[Chosen, None] = {}
        if most_sets(self.rules) > _FEW_PROTOCOLS and self.is_open:
            for _ in range(_TRIES_PER_SAMPLE * count):
                drawn[random_protocol(self.rules, random)] = None
                if len(drawn) == count:
                    return list(drawn)
        known = drawn | dict.fromkeys(self.listed)
        for batch in islice(feasible_sets(self.rules), _MAX_BATCHES):
            known |= dict.fromkeys(map(tuple, batch.tolist()))
            if len(known) > max(count, _FEW_PROTOCOLS):
                break
        protocols = sorted(known)
        return [protocols[at] for at in np.sort(random.permutation(len(protocols))[:count])]

    def size_exceeds(self, count: int) -> bool:
        """Whether there are, by estimate, more than `count` feasible protocols."""
        return most_sets(self.rules) > count and estimated_sets(self.rules) > count

    @cached_property
    def scattered(self) -> tuple[Chosen, ...]:
        """Random starts for swaps, the same on every run: fewer where each climb costs more."""
        size = len(next(iter(self._templates.values())))
        count = min(
            _MAX_RESTARTS * (4 if self.rules.has_trades else 1),
            _RESTART_WORK // (size**2 * len(self.actions)),
        )
        random = np.random.default_rng(0)
        return tuple(random_protocol(self.rules, random) for _ in range(count))
