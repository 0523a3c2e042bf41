"""An equation that was made elsewhere, as an estimate that is applied as it stands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from obsval._errors import InputError
from obsval._model import Action, Actions, Floats, Mask, Observation
from obsval._model.expressions import Expression, Operation, Term, evaluate, terms
from obsval._model.names import find_name
from obsval._notation.formulas import Compiler
from obsval._notation.numbers import parse_number
from obsval._notation.scopes import Scopes
from obsval._notation.syntax import Node, parse_formula
from obsval._protocol.covariates import Covariate
from obsval._protocol.fitted import Estimate
from obsval._protocol.training import Readings

_FUNCTIONS = ("log", "log10", "exp", "sqrt", "abs", "logistic")


@dataclass(frozen=True)
class _Reading(Term):
    coordinate: int

    @property
    def words(self) -> str:
        return "a reading"


@dataclass(frozen=True)
class _CovariateTerm(Term):
    """A number; or, with `among`, whether it is one of those. A category counts as the number of its level."""

    covariate: Covariate
    first_column: int
    among: tuple[float, ...] = ()

    @property
    def words(self) -> str:
        return self.covariate.name

    def of(self, covariates: Floats) -> Floats:
        count = len(self.covariate.columns)
        values = covariates[:, self.first_column :][:, :count] @ np.arange(1, count + 1)
        return np.where(np.isnan(values), np.nan, np.isin(values, self.among)) if self.among else values


@dataclass(frozen=True)
class PublishedEquation:
    text: str
    expression: Expression

    @classmethod
    def parse(cls, text: str, scopes: Scopes, covariates: Sequence[Covariate]) -> Self:
        timeline = scopes.timeline
        names = (*timeline.grid.channels.names, *(one.name for one in covariates))
        tree = parse_formula(text, timeline.axis.calendar == "year", names)
        expression = _EquationCompiler(scopes, text, text, covariates=tuple(covariates)).expression(tree)
        return cls(text, expression)

    def actions(self, scopes: Scopes, noise: float) -> "EquationActions":
        """One for each time and place that it reads. What is recorded alongside needs none."""
        grid = scopes.timeline.grid
        read = (term.coordinate for term in terms(self.expression) if isinstance(term, _Reading))
        places = grid.channels.places
        wanted = {
            (at % grid.size, places[at // grid.size] if places else "")
            for at in read
            if at < grid.readable_width
        }
        if not wanted:
            raise InputError(
                f'The equation "{self.text}" takes no reading. Write a reading at time 2 as x@2.'
            )
        actions = [
            Action(float(grid.times[at]), noise=noise, place=place or None) for at, place in sorted(wanted)
        ]
        return EquationActions.of(actions, self)

    def __call__(self, observation: Observation, readings: Readings) -> Floats:
        """Its value (m,) for each unit; NaN where something that it needs is missing, or it is not defined."""

        def value_of(term: _Reading | _CovariateTerm) -> Floats:
            if isinstance(term, _CovariateTerm):
                return term.of(readings.covariates)
            return readings.values[:, (observation.coordinates == term.coordinate).argmax()]

        values = evaluate(self.expression, value_of)
        return np.where(np.isfinite(values), values, np.nan)


class EquationActions(tuple[Action, ...]):
    """A protocol's actions with the equation that uses them.

    Studies keep their estimates by actions, and these are unequal to the same actions alone. So every fold scores
    the equation and its refit side by side, by the same code.
    """

    equation: PublishedEquation

    @classmethod
    def of(cls, actions: Sequence[Action], equation: PublishedEquation) -> Self:
        made = cls(actions)
        made.equation = equation
        return made

    def __eq__(self, other: object) -> bool:
        return isinstance(other, EquationActions) and self.equation.text == other.equation.text

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.equation.text)


@dataclass(frozen=True, eq=False)
class PublishedEstimate(Estimate):
    """The equation's own value, not even clipped. Where it has none, the refit at the same times stands in."""

    equation: PublishedEquation

    @property
    def published(self) -> str:
        return self.equation.text

    def stands_in(self, readings: Readings) -> Mask:
        return np.isnan(self.equation(self.observation, readings))

    def recalibrated(self, modelled: Floats, readings: Readings) -> Floats:
        refit = np.clip(super().recalibrated(modelled, readings), *super().limits(readings))
        own = self.equation(self.observation, readings)
        return np.where(np.isnan(own), refit, own)

    def limits(self, readings: Readings) -> tuple[float, float]:
        return -np.inf, np.inf


def as_published(refit: Estimate, actions: Actions) -> Estimate:
    """The estimate that these actions call for: their equation if they have one, and else the fitted one."""
    if not isinstance(actions, EquationActions):
        return refit
    return PublishedEstimate(**vars(refit), equation=actions.equation)


@dataclass(frozen=True)
class _EquationCompiler(Compiler):
    """A formula's arithmetic, on single readings and covariates."""

    covariates: tuple[Covariate, ...] = ()

    def expression(self, node: Node, span: str = "") -> Expression:
        with self._at(node):
            if node.kind == "at":
                return self._reading(node.arguments[0], node.text)
            if node.kind == "name":
                return self._number(node.text)
            if node.kind == "states":
                wanted = [one.strip() for one in node.text.split(",")]
                return Operation(">", (self._among(node.arguments[0].text, wanted), 0.5))
            is_of_several = node.text in ("max", "min") and len(node.arguments) > 1
            if node.kind == "moving" or (
                node.kind == "call" and node.text not in _FUNCTIONS and not is_of_several
            ):
                raise InputError(
                    f"An equation takes single readings, such as x@2, and the functions {', '.join(_FUNCTIONS)}, "
                    "max(a, b) and min(a, b)."
                )
        return super().expression(node, span)

    def _reading(self, name: Node, when: str) -> _Reading:
        grid = self.scopes.timeline.grid
        axis = self.scopes.timeline.axis
        channel = self._variable(name).channel
        if channel is None and grid.channels.places:
            raise InputError(f"A reading needs its place, as in [{grid.channels.places[0]}]@{when}.")
        time = axis.parse_time(when)
        index = grid.nearest(time)
        labels = [axis.label(one) for one in grid.times[max(index - 1, 0) : index + 2]]
        if abs(grid.times[index] - time) > grid.tolerance and axis.label(time) != axis.label(
            grid.times[index]
        ):
            advice = " Leave out `grid=` to use the data's own times." if grid.is_view else ""
            raise InputError(
                f"The data have no reading at {when}. The nearest times are {', '.join(labels)}. To accept one of "
                f"them in its place, write that time in the equation.{advice}"
            )
        return _Reading(index + grid.size * (0 if channel is None else grid.channels.names.index(channel)))

    def _covariate(self, name: str) -> _CovariateTerm:
        column = 0
        meant = find_name(name, (one.name for one in self.covariates))
        for covariate in self.covariates:
            if covariate.name == meant:
                return _CovariateTerm(covariate, column)
            column += len(covariate.columns)
        raise InputError(
            f'"{name}" is not a covariate of these data. If it is a column, pass `covariate={name!r}`. If it is a '
            f"signal, give the time of its reading, as in {name}@2."
        )

    def _number(self, name: str) -> _CovariateTerm:
        term = self._covariate(name)
        if term.covariate.levels is not None:
            raise InputError(
                f'The covariate "{name}" holds categories. ({name} in ({term.covariate.levels[-1]})) is 1 for that '
                "category and 0 for the others."
            )
        return term

    def _among(self, name: str, wanted: list[str]) -> _CovariateTerm:
        term = self._covariate(name)
        levels = term.covariate.levels
        if levels is None:
            return replace(term, among=tuple(parse_number(one, "the equation") for one in wanted))
        numbers = {level.casefold(): at for at, level in enumerate(levels)}
        numbers |= {level: at for at, level in enumerate(levels)}
        found = [numbers.get(one, numbers.get(one.casefold(), -1)) for one in wanted]
        if -1 in found:
            raise InputError(
                f'The covariate "{name}" is never "{wanted[found.index(-1)]}". It holds {", ".join(levels)}.'
            )
        return replace(term, among=tuple(found))
