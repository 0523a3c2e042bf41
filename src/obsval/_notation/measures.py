"""How the amounts of one target are written: with its unit of measure, as a share, or relative to the true value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from obsval._errors import InputError
from obsval._model import Average, Decision, Event, Target, Thresholds
from obsval._model.dimensions import KnownUnits, spelled
from obsval._notation.unit_names import in_header


@dataclass(frozen=True)
class Measure:
    """Where a method takes a `scale`, the amount is given to three digits of that, and otherwise to three of its own."""

    unit: str = ""  # empty for a pure number, and where it is not known
    is_share: bool = False  # it lies from 0 to 1, and is written in per cent
    is_relative: bool = False  # it is above 0 and skewed, so that its errors are written as shares of it

    @classmethod
    def of(
        cls, target: Target, known: KnownUnits, outcome: str | None, is_share: bool, is_relative: bool = False
    ) -> "Measure":
        """An `outcome` column need not be in the signal's unit, so only its own header gives it one."""
        unit = spelled(target.dimension(known)) if outcome is None else in_header(outcome)
        return cls("" if is_share else unit or known.target, is_share, is_relative)

    def number(self, value: float, scale: float | None = None) -> str:
        """For a cell under a title that has the unit."""
        if self.is_share:
            return f"{100 * value:z.{1 if abs(scale or value) >= 0.005 else 2}f}%"
        size = abs(scale or value) or 1.0
        if 1e-5 < size < 1e12:
            return f"{value:z,.{max(0, 2 - math.floor(math.log10(size)))}f}"
        return f"{value:.3g}"

    def amount(self, value: float, scale: float | None = None) -> str:
        return self.after(self.number(value, scale))

    def after(self, numbers: str) -> str:
        """The text with the unit after it."""
        return numbers + (self.unit if self.unit == "%" else f" {self.unit}".rstrip())

    def difference(self, value: float, scale: float | None = None) -> str:
        """One between two percentages is in percentage points."""
        return f"{self.number(value, scale).rstrip('%')} {self.difference_unit}".rstrip()

    @property
    def difference_unit(self) -> str:
        return "percentage points" if self.is_share or self.unit == "%" else self.unit

    def error_cell(self, absolute: float, relative: float | None, scale: float | None = None) -> str:
        """An error or a bias in the one way in which this target's are given, under an `error_title`."""
        if self.is_relative and relative is not None:
            return f"{relative:z.1%}"
        return self.number(absolute, scale).rstrip("%")  # a sign of per cent marks a relative error

    def error(self, absolute: float, relative: float | None, scale: float | None = None) -> str:
        """The same for a sentence."""
        if self.is_relative and relative is not None:
            return self.error_cell(absolute, relative)
        return self.difference(absolute, scale)

    def title(self, name: str) -> str:
        """Of a column or an axis."""
        return f"{name} ({self.unit})" if self.unit else name

    def error_title(self, name: str) -> str:
        return f"{name} ({self.difference_unit})" if self.difference_unit and not self.is_relative else name

    @property
    def error_words(self) -> str:
        """Completes "The error is the RMSE, …"."""
        if self.is_relative:
            return "as a share of the true value"
        return "in " + (self.difference_unit or "the target's own unit")


def check_target_unit(targets: Sequence[Target], known: KnownUnits, outcome: str | None) -> None:
    """A stated unit labels the one target that has none, since it converts nothing."""
    if not known.target:
        return
    unstated = replace(known, target="")
    names = [
        one.name
        for one in targets
        if not (one.is_share or one.is_binary or Measure.of(one, unstated, outcome, False).unit)
    ]
    stated = f"`measured_in={'target=' + known.target!r}`"
    if not names:
        raise InputError(
            f"{stated} is for a target whose unit is not known, and there is none here. Nothing is converted, so "
            "leave it out, or put the factor that converts the target in its formula."
        )
    if names[1:]:
        raise InputError(
            f"{stated} could mean {' or '.join(names)}. Keep one of these targets, or leave it out."
        )


def target_words(target: Target, known: KnownUnits) -> str:
    """With the unit of a threshold, as in "the share of time above 140 mg/dL"."""
    noun = target.noun
    dimension = None
    if isinstance(target, Average | Event) and isinstance(target.g, Thresholds) and noun[-1].isdigit():
        dimension = known.of(target.scope.channel)
    elif isinstance(target, Decision) and target.level and noun.endswith(f" {target.level:.12g}"):
        dimension = target.figure.dimension(known)
    return target.words.replace(noun, Measure(spelled(dimension)).after(noun), 1)
